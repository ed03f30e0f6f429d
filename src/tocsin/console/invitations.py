"""The private links by which people sign in to a desk."""

from collections.abc import Iterable
from dataclasses import dataclass

from tocsin.console.tokens import digest, link, new_token
from tocsin.core.errors import TocsinError
from tocsin.triage.desk import Project


@dataclass(frozen=True)
class Invitation:
    """The token is not stored, so this is the only copy."""

    name: str
    token: str
    link: str


def check_url(url: str) -> str:
    """The address of a desk's page. It ends in a slash, since the page's own links are relative."""
    if not url.lower().startswith(("http://", "https://")):
        raise TocsinError(f"found the URL {url!r}; expected one like https://desk.example/triage/")
    return url.rstrip("/") + "/"


def invite(project: Project, names: Iterable[str], url: str) -> list[Invitation]:
    """Give each of these people a new token, and a link to the desk at `url`. Their old ones stop working."""
    url, tokens = check_url(url), {name: new_token() for name in names}
    with project.writing():
        for name, token in tokens.items():
            project.set_digest(name, digest(token))
    return [Invitation(name, token, link(url, token)) for name, token in tokens.items()]
