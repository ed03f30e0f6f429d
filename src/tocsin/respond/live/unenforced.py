"""Actions that were decided but did not take effect: in a dry run, on an old line, past the cap, or by a fault.

The engine keeps quiet about a source for as long as its block would last. So for that long, the source's next
event brings the action back.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import polars as pl

from tocsin.respond.decider import Decision
from tocsin.respond.live.record import ALARM, NOTIFY, Record, target_of
from tocsin.respond.live.state.store import Store

MOST, FIRST_PAUSE = 20_000, 1.0


@dataclass
class _Pending:
    decision: Decision
    seconds: float
    ends: float
    tries: int = 0
    not_before: float = 0.0


class Unenforced:
    def __init__(self) -> None:
        self._pending: dict[str, _Pending] = {}

    def load(self, store: Store, now: float, seconds: float) -> None:
        query = "SELECT body, mark FROM decision ORDER BY id DESC LIMIT ?"
        for body, mark in store.db.execute(query, (MOST,)).fetchall()[::-1]:
            record = Record.from_json(body)
            if record.source and (record.enforced or mark == "false" or record.action == "unblock"):
                self.forget(record.source)
            elif (
                record.kind == ALARM and record.rung and (action := record.wanted or record.action) != NOTIFY
            ):
                self.add(record, record.block_seconds or seconds, record.seconds, action)
        self.expire(now)

    def add(self, decision: Decision, seconds: float, since: float, action: str | None = None) -> None:
        """The action would have lasted so many `seconds`, `since` this time on the host's clock."""
        if not decision.source:
            return
        plain: dict[str, Any] = {own.name: getattr(decision, own.name) for own in fields(Decision)} | {
            "wanted": None,
            "withheld": None,
        }
        pending = _Pending(
            replace(Decision(**plain), action=action or decision.action), seconds, since + seconds
        )
        if (before := self._pending.pop(decision.source, None)) and before.tries:
            # A sink that goes on failing is tried ever less often.
            pending.tries, pending.not_before = before.tries, since + FIRST_PAUSE * 2 ** min(before.tries, 6)
        self._pending[decision.source] = pending
        if len(self._pending) > MOST:
            del self._pending[next(iter(self._pending))]

    def tried(self, source: str | None) -> None:
        pending = self._pending[source or ""]
        pending.tries, pending.not_before = pending.tries + 1, pending.ends

    def forget(self, source: str | None) -> None:
        """One source, or all."""
        if source is None:
            self._pending.clear()
        self._pending.pop(source or "", None)

    def expire(self, now: float) -> None:
        self._pending = {source: pending for source, pending in self._pending.items() if pending.ends > now}

    def due(self, events: pl.DataFrame, since: float, now: float) -> Iterator[tuple[Decision, float]]:
        """The actions pending for the sources of these events, from `since` on, and how long each lasts."""
        if not self._pending:
            return
        fresh = pl.col("time").to_physical() >= since * 1e6
        hostile = events.filter(fresh & ~pl.col("spoofable") & pl.col("outcome").ne_missing("success"))
        for source in dict.fromkeys(
            map(target_of, hostile["source"].drop_nulls().unique(maintain_order=True))
        ):
            if (pending := self._pending.get(source)) and pending.not_before <= now < pending.ends:
                yield pending.decision, pending.seconds
