"""The calls behind the page that examines a policy: which files make the subject, and a view of its steps."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from fastapi import APIRouter
from pydantic import Field

from tocsin.console.examine import subjects
from tocsin.console.examine.episodes import network_episode
from tocsin.console.examine.steps import Examination, Move, View
from tocsin.console.folder import Folder
from tocsin.core.config import Config, read_config
from tocsin.core.errors import TocsinError
from tocsin.core.examples import EXAMPLES
from tocsin.respond.policy.builtin import BUILTIN
from tocsin.respond.policy.choice import suited_policies
from tocsin.twin.jobs import LOGS

MODELS = sorted(
    path.stem for path in (EXAMPLES / "stopping").glob("*.yaml") if "onset" in path.read_text("utf-8")
)


class Examined(Config):
    """`path` is a log or a trace, which need a `policy`; a model or its name; a POMDP's policy; an episode.

    `incidents` is a file of labels, or "" for none; by default, one that is named after the log. With the `version`
    of an earlier view, a log that has grown since is not read again.
    """

    kind: Literal["log", "trace", "model", "pomdp", "episode"]
    path: str
    policy: str = ""
    incidents: str | None = None
    seed: int = Field(0, ge=0, lt=2**63)
    version: str = ""


class Question(Config, defer_build=False):
    subject: Examined
    move: Move = Move()


def _named_files(part: object) -> Iterator[str]:
    """The other files that a model file draws on."""
    for key, value in part.items() if isinstance(part, dict) else ():
        yield from (
            [str(value)]
            if key in ("histograms", "identified") and isinstance(value, str)
            else _named_files(value)
        )


def _files(folder: Folder, subject: Examined) -> tuple[Path, ...]:
    if subject.kind == "model" and subject.path in MODELS:
        return (EXAMPLES / "stopping" / f"{subject.path}.yaml",)
    own = folder.find(subject.path, subject.kind)
    for name in _named_files(read_config(own)) if subject.kind == "model" else ():
        folder.file(str(own.parent / name))
    if subject.kind in ("model", "pomdp", "episode"):
        return (own,)
    if not subject.policy:
        raise TocsinError("no policy here suits this log; choose one, or make one with `tocsin learn`")
    logs = [folder.file(str(own.with_name(name))) for name in LOGS] if subject.kind == "trace" else [own]
    return folder.policy(subject.policy), *logs


def _labels(folder: Folder, subject: Examined) -> str:
    """A file that merely lies beside a log may be about another."""
    if subject.incidents is not None or subject.kind not in ("log", "trace"):
        return subject.incidents or ""
    own = Path(subject.path)
    name = "incidents.csv" if subject.kind == "trace" else f"{own.name.partition('.')[0]}-incidents.csv"
    return path if folder.entry(path := own.with_name(name).as_posix()) else ""


@lru_cache(2)
def _examination(
    kind: str, files: tuple[Path, ...], labels: Path | None, seed: int, _version: str
) -> Examination:
    if kind == "model":
        return Examination(subjects.stopping_episode(files[0], seed))
    if kind == "pomdp":
        return Examination(subjects.pomdp_episode(files[0], seed))
    if kind == "episode":
        return Examination(network_episode(files[0]))
    return Examination(subjects.policy_on_logs(files[0], files[1:], labels, complete=kind == "trace"))


def examine_api(folder: Folder) -> APIRouter:
    api = APIRouter()

    @api.post("/examine")
    def examine(question: Question) -> View:
        """Step through a log, a twin's trace or a simulated episode."""
        subject = question.subject
        with folder.naming_files():
            files, name = _files(folder, subject), _labels(folder, subject)
            labels = folder.find(name, "incidents") if name else None
            stats = [file.stat() for file in (*files, labels) if file and file.exists()]
            now = " ".join(f"{own.st_ino}:{own.st_size}:{own.st_mtime_ns}" for own in stats)
            read = subject.version or now
            view = _examination(subject.kind, files, labels, subject.seed, read).view(question.move)
        return replace(view, incidents=name, version=read, outdated=read != now)

    @api.get("/policies")
    def policies(log: str) -> list[str]:
        """The folder's policies that suit a log, the likeliest first. `builtin` may be among them."""
        names = {folder.file(e.path): e.path for e in folder.contents()[0] if e.kind == "policy"}
        with folder.naming_files():
            return [names.get(own, BUILTIN) for own in suited_policies(folder.log(log), names)]

    return api
