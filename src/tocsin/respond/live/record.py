"""A decision as `watch` keeps and writes it, and the blocks that come of it."""

import ipaddress
import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from tocsin.core.errors import TocsinError
from tocsin.core.units import format_duration
from tocsin.respond.decider import NOTIFY as NOTIFY
from tocsin.respond.decider import Decision
from tocsin.respond.incidents.incident import Clue

BLOCK, RATE_LIMIT, UNBLOCK = "block", "rate-limit", "unblock"
ALARM, HEALTH, MANUAL, FLEET = "alarm", "health", "manual", "fleet"


@dataclass(frozen=True, kw_only=True)
class Record(Decision):
    """`action` is what was done. If a guard turned it into a notice, `wanted` is what the policy asked for.

    `kind` says who decided: the policy (alarm), the watcher (health), an engineer (manual) or another watcher
    (fleet). `backlog` marks an old line that was in the log before this state first saw it. `deliver` says whether
    the webhook and commands hear of it. `made` and `until`, when a block ends, are on this host's clock.
    """

    __slots__ = ("_json",)  # outside `vars`. A record is saved, logged and sent, and encoded once

    id: int
    kind: str = ALARM
    enforced: bool = False
    until: float | None = None
    deliver: bool = False
    backlog: bool = False
    made: float = 0.0
    watcher: str = ""

    def summary(self) -> str:
        """What was done, in a few words."""
        where = f" {self.source}" if self.source else ""
        if self.kind == HEALTH:
            return "health alarm"
        if self.withheld:
            return f"did not {self.wanted or self.action}{where}: {self.withheld}"
        if self.action == NOTIFY:
            return f"alarm on {self.source or self.host or 'the site'}"
        length = f" for {format_duration(self.until - self.made)}" if self.until else ""
        return f"{self.action}{where}{length}{' (dry run)' * (not self.enforced)}"

    def to_json(self) -> str:
        text: str | None = getattr(self, "_json", None)
        if text is None:
            text = json.dumps({**vars(self), "evidence": [vars(clue) for clue in self.evidence]})
            object.__setattr__(self, "_json", text)
        return text

    @classmethod
    def from_json(cls, text: str) -> "Record":
        stored: dict[str, Any] = json.loads(text)
        stored.setdefault("made", stored["seconds"])
        evidence = tuple(Clue(**clue) for clue in stored["evidence"])
        return cls(**{**stored, "evidence": evidence, "hosts": tuple(stored.get("hosts", ()))})


class InForce(NamedTuple):
    """An action on an address or a range, which lasts `until` a Unix time, and the sink that holds it."""

    source: str
    action: str
    decision: int
    until: float
    sink: str


class Order(NamedTuple):
    """What an engineer or another watcher asks for. An unblock without a source is of everything."""

    action: str
    source: str | None
    seconds: float
    why: str
    made: float = 0.0  # when an engineer gave it


def target_of(text: str) -> str:
    """The one spelling of an address or a range. An IPv6 address stands for its /64.

    >>> [target_of(text) for text in ("192.0.2.7/32", "192.0.2.7/24", "2001:DB8::7", "::ffff:192.0.2.7")]
    ['192.0.2.7', '192.0.2.0/24', '2001:db8::/64', '192.0.2.7']
    """
    if _PLAIN.fullmatch(text):
        return text
    try:
        network = ipaddress.ip_network(text.strip(), strict=False)
    except ValueError:
        raise TocsinError(
            f"found {text!r}; expected an IP address, or a range such as 192.0.2.0/24"
        ) from None
    if isinstance(network, ipaddress.IPv4Network):
        return str(network).removesuffix("/32")
    if mapped := network.network_address.ipv4_mapped:
        return target_of(f"{mapped}/{network.prefixlen - 96}")
    return str(
        ipaddress.IPv6Network((int(network.network_address), min(network.prefixlen, 64)), strict=False)
    )


_PLAIN = re.compile(
    r"\.".join([r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"] * 4)
)  # far faster than parsing
