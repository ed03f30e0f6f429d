"""What passes between the defender and a twin at each step, and where both look for the IDS."""

from dataclasses import dataclass
from pathlib import Path

from tocsin.core.arrays import Bools, Ints

MODSECURITY = Path("/usr/lib/nginx/modules/ngx_http_modsecurity_module.so")
RULES = Path("/usr/share/modsecurity-crs/rules")


@dataclass(frozen=True)
class Start:
    """Begin an episode, against the intruder of this level."""

    seed: int
    level: int


@dataclass(frozen=True)
class Orders:
    """The flows to block and to divert, and by host: which are down, which to act on, and which scripts hold back."""

    blocked: Bools
    diverted: Bools
    down: Bools
    restore: Bools
    rotate: Bools
    wary: Bools


@dataclass(frozen=True)
class Report:
    """A step's log lines, which are all that a defender may see, and the truth.

    `held` and `known` have a row for just after the orders, and one for the step's end. By script, `roles` is -1 for
    one that could not act, `options` counts the flows of each lure if it chose one, and `aims` is its flow or -1.
    `modes`, `worked` and `failed` (the clients' requests) are by flow.
    """

    log: bytes
    held: Bools
    known: Bools
    roles: Ints
    options: Ints
    aims: Ints
    modes: Ints
    worked: Bools
    failed: Ints
