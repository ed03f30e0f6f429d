"""The configuration file of `watch`. Every key is optional."""

from contextlib import suppress
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from tocsin.core.config import Config, Duration, Rate
from tocsin.core.units import DAY, HOUR, MINUTE
from tocsin.respond.guards import GuardSettings
from tocsin.respond.policy.model import ActionName


def _url(text: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(text.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return text.strip()
    raise ValueError("expected an address that starts with http:// or https://")


def _header(text: str) -> str:
    if not (text.strip().isascii() and text.strip().isprintable()):
        raise ValueError("expected one line of ASCII")
    return text.strip()


def _secret(given: object, check: ValidatorFunctionWrapHandler) -> object:
    """An address alone will do. A fault is told without the value, which may hold a password."""
    try:
        return check({"url": given} if isinstance(given, str) else given)
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"{step}: " for step in fault["loc"])
        raise ValueError(place + fault["msg"].removeprefix("Value error, ")) from None


def _listed(given: object) -> object:
    return given if isinstance(given, list | tuple) else [] if given is None else [given]


class Webhook(Config):
    """Each decision is POSTed here as JSON. After so many `retries` it is a health alarm, and trying goes on."""

    url: Annotated[str, AfterValidator(_url)] = Field(repr=False)
    timeout: Duration = 5
    retries: int = Field(3, ge=0, le=10)
    headers: dict[str, Annotated[str, AfterValidator(_header)]] = Field(default_factory=dict, repr=False)


class Notify(Config):
    """An address in Apprise's form, and which decisions go there."""

    url: Annotated[str, AfterValidator(str.strip)] = Field(repr=False)
    name: str | None = Field(None, pattern=r"^[\w .-]{1,40}$")
    kinds: list[Literal["alarm", "health", "manual", "fleet"]] = ["alarm", "health"]  # noqa: RUF012
    actions: list[ActionName] | None = None


class Fleet(Config):
    """The Redis server through which watchers share blocks, and the limits on what this one takes from it."""

    url: Annotated[str, AfterValidator(str.strip)] = Field(repr=False)
    stream: str = Field("tocsin", min_length=1)
    max_blocks_per_hour: int = Field(100_000, ge=0)
    longest: Duration = 30 * DAY


class Nftables(Config):
    """Where blocks go, and how many new connections a limited source may open."""

    table: str = Field("tocsin", pattern=r"^tocsin[a-z0-9_]{0,24}$")
    rate_limit: Annotated[Rate, Field(ge=1 / HOUR, le=1e4)] = 2 / MINUTE


class DenyList(Config):
    """The file that nginx includes, and the command that reloads it. With `all`, it takes the firewall's blocks too."""

    file: str
    reload: list[str] = Field(["nginx", "-s", "reload"], min_length=1)
    all: bool = False


class Metrics(Config):
    host: str = "127.0.0.1"
    port: int = Field(9469, ge=0, le=65535)


class Adapt(Config):
    """Learn again this often, from this much of the past."""

    every: Duration = 6 * HOUR
    window: Duration = 7 * DAY


class WatchConfig(GuardSettings):
    """See docs/reference/watch.md."""

    max_blocks_per_hour: int = Field(200, ge=0)
    max_age: Duration = 5 * MINUTE
    silent_after: Duration | None = HOUR
    no_events_after: Duration | None = DAY
    keep: Duration = 30 * DAY
    retry_for: Duration = 3 * DAY
    webhook: Annotated[Webhook | None, WrapValidator(_secret)] = None
    notify: Annotated[list[Annotated[Notify, WrapValidator(_secret)]], BeforeValidator(_listed)] = Field(
        default_factory=list
    )
    fleet: Annotated[Fleet | None, WrapValidator(_secret)] = None
    commands: dict[ActionName, Annotated[list[str], Field(min_length=1)]] = Field(default_factory=dict)
    command_timeout: Duration = 30
    nftables: Nftables = Nftables()
    deny_list: DenyList | None = None
    metrics: Metrics | None = Metrics()
    adapt: Adapt | None = None
