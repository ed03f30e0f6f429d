"""The last word on each alarm about an address."""

import ipaddress
import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.core.compiled import kernel
from tocsin.core.units import DAY
from tocsin.identify.encode import WEB_LOGINS, Encoder
from tocsin.identify.records import Records, distinct
from tocsin.identify.table import Table, claim
from tocsin.respond.guards import sharing
from tocsin.respond.guards.settings import PRIVATE, GuardSettings, Ranges, cdns, protected
from tocsin.respond.policy.model import Watched

log = logging.getLogger("tocsin")

UNKNOWN = 8  # the mark of an alert from a service that the policy has no model of
SPARED = {
    sharing.OFFICE: "several working accounts share the address",
    sharing.GATEWAY: "the address carries many ordinary visitors",
    UNKNOWN: "the policy has no model of this service",
}
MAX_ROWS = 300_000
FORGOTTEN_AFTER = 30 * DAY  # since an offender's last block ended

OFFENDER = np.dtype([("until", "f8"), ("seconds", "f8"), ("members", "f8"), ("counted_at", "f8")])


@dataclass(frozen=True)
class BlockTerm:
    """How long a block lasts, and the range that is blocked with it, if any."""

    seconds: float
    range: str | None = None
    range_seconds: float = 0.0


@kernel
def _sentence(offenders: Any, key: Any, now: float, first: float, factor: float, longest: float) -> float:
    """Block a key, and return for how long. An alarm during a block, as in a dry run, is no new offence."""
    row = offenders[1][claim(offenders[0], offenders[1], key, now)]
    if now - row["until"] > FORGOTTEN_AFTER or not row["seconds"]:
        row["seconds"] = first
    elif now >= row["until"]:
        row["seconds"] = max(first, min(row["seconds"] * factor, longest))
    row["until"] = now + row["seconds"]
    return float(row["seconds"])


@kernel
def _offend(
    offenders: Any, ranges: Any, source: Any, now: float, first: float, factor: float, longest: float
) -> tuple[float, Any, float, bool]:
    """Block a source, and count it among its range's offenders of the day.

    Returns the block's length, and the range's key, its count and whether it is blocked.
    """
    seconds = _sentence(offenders, source, now, first, factor, longest)
    key = sharing.range_key(source)
    own = offenders[1][claim(offenders[0], offenders[1], source, now)]
    row = ranges[1][claim(ranges[0], ranges[1], key, now)]
    if now - row["counted_at"] > DAY:
        row["counted_at"], row["members"] = now, 0.0
    if own["counted_at"] != row["counted_at"]:
        own["counted_at"] = row["counted_at"]
        row["members"] += 1
    return seconds, key, row["members"], now < row["until"]


def never_blocked(settings: GuardSettings) -> Ranges:
    """The addresses that only ever get a notice, each with what it is."""
    named = protected(settings.protect)
    named += [(text, "a declared proxy") for text in settings.proxies if text not in cdns()]
    named += [(text, f"in a published range of {name}") for name, own in cdns().items() for text in own]
    named += [(text, "a private address") for text in PRIVATE if not settings.block_private]
    return Ranges(named)


def range_of(source: str) -> str:
    return str(ipaddress.ip_network((source.partition("/")[0], 48 if ":" in source else 24), strict=False))


class Guard:
    """The guards of one stream. `learned` is the policy's scope of sources."""

    def __init__(self, settings: GuardSettings, encoder: Encoder, learned: Watched):
        self.settings, self.protected = settings, never_blocked(settings)
        self._encoder, self._services, self._told = encoder, learned.gains, set[int]()
        logins: Any = learned.evidence["logins"]
        self._inhabited = {range_of(source) for source in {pair.source for pair in logins.trusted}}
        self.state: dict[str, Any] = {
            "addresses": Table(sharing.ADDRESS, MAX_ROWS),
            "ranges": Table(sharing.RANGE, MAX_ROWS),
            "offenders": Table(OFFENDER, MAX_ROWS),
            "offending ranges": Table(OFFENDER, MAX_ROWS),
        }

    def mark(self, events: Records) -> NDArray[np.uint8]:
        """For each event, what speaks against a block: a key of `SPARED`, or that its range is inhabited."""
        marks = np.zeros(len(events), np.uint8)
        sharing.mark(
            events, self.state["addresses"].open(len(events)), self.state["ranges"].open(len(events)), marks
        )
        if not self._services:  # a policy of format 1 does not say which it learned
            return marks
        for key in distinct(events["service"]):
            if (name := self._encoder.name("service", key) or "") not in self._services:
                own = events["service"] == key
                marks |= (own & (events["outcome"] == 0) & (events["request"] == 0)) * np.uint8(UNKNOWN)
                if key not in self._told and len(self._services) > 1 and name not in ("", WEB_LOGINS):
                    self._told.add(key)
                    log.warning(
                        "the policy has not seen %s: the built-in model judges its logins and requests, and its other "
                        "alerts only notify. Learn again with this log",
                        name,
                    )
        return marks

    def sentence(self, source: str, key: int, now: float, seconds: float, marks: int) -> BlockTerm:
        """Note a block that the policy would make this long."""
        offenders, ranges = self.state["offenders"].open(1), self.state["offending ranges"].open(1)
        terms = now, float(seconds), float(self.settings.repeat_factor), float(self.settings.longest_block)
        own, range_key, members, blocked = _offend(offenders, ranges, np.uint64(key), *terms)
        if blocked or marks & sharing.INHABITED or members < (self.settings.range_after or np.inf):
            return BlockTerm(own)
        if (whole := range_of(source)) in self._inhabited or self.protected.find(whole):
            return BlockTerm(own)
        return BlockTerm(own, whole, _sentence(ranges, np.uint64(range_key), *terms))
