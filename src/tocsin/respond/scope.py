"""Scopes: the kinds of entity that a belief is kept about, and the evidence and actions that apply to each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tocsin.core.arrays import Bools
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.units import DAY, HOUR
from tocsin.identify.evidence import probes
from tocsin.identify.evidence.rarity.kernel import DRIFT
from tocsin.identify.records import Records
from tocsin.identify.visits import ordinary


@dataclass(frozen=True)
class Scope:
    field: str | None
    """The field of an event that names its entity. With None there is one entity, the site."""
    evidence: tuple[str, ...]
    """Kinds from `tocsin.identify.evidence.KINDS`. Their terms add up."""
    per: str = "site"
    """The policies that watch it."""
    share: float = 1.0
    """Its weight in the budget. With none, it has the threshold of the policy's other scopes."""
    drift: float = DRIFT
    """The evidence that an hour takes away. A policy has that of its first scope."""
    memory: float = 3 * HOUR
    """How far back an alarm's evidence is told."""
    outlying: float = 15.0
    """No lower peak of quiet time is ever suspected to be an attack."""
    acts: bool = False
    """Each alarm is an action on this entity, such as a block, and each entity an incident of its own."""
    notice: str | None = None
    """With this note, its alarms only notify."""
    ordinary: Callable[[Records], Bools] | None = None
    """Where logs are always full of attacks: the events on which an alarm is known to be false."""


SCOPES = {
    "host": Scope("host", ("rarity", "flood", "variety")),
    "user": Scope("user", ("rarity",), share=0.5),
    "site": Scope(None, ("rarity", "flood", "spread"), memory=HOUR),
    "source": Scope(
        "source",
        ("logins", "probes", "unusual"),
        "source",
        drift=probes.DRIFT,
        memory=DAY,
        outlying=8,
        acts=True,
        ordinary=ordinary,
    ),
    "addresses": Scope(
        None, ("crowd",), "source", 0, memory=HOUR, outlying=8, notice="guessing spread over many addresses"
    ),
}


def described(names: Iterable[str]) -> str:
    """What these scopes keep a belief about.

    >>> described(scopes_of("site"))
    'each host, each user and the site'
    """
    fields = dict.fromkeys(SCOPES[name].field for name in names if not SCOPES[name].notice)
    *others, last = (f"each {field}" if field else "the site" for field in fields)
    return f"{', '.join(others)} and {last}" if others else last


def scopes_of(per: str) -> dict[str, Scope]:
    """The scopes that a policy per site, or per source, watches."""
    if not (found := {name: scope for name, scope in SCOPES.items() if scope.per == per}):
        raise TocsinError(unknown("--per", per, dict.fromkeys(scope.per for scope in SCOPES.values())))
    return found
