"""A watcher's records and blocks. They are held in memory until saved, so a full disk stops nothing.

A record is open until its action has been carried out, and is then settled. Sinks are told in the order of settling,
which is that of the ids unless an action is slow. A record's place in that order is its turn.
"""

import math
import time
from dataclasses import dataclass
from itertools import islice

from tocsin.core.units import DAY
from tocsin.respond.live.record import BLOCK, RATE_LIMIT, InForce, Record
from tocsin.respond.live.state.store import INCIDENT_OF, Store

SLOW = 1.0  # seconds for which later records wait for an action
AT_HAND, MOST_UNSAVED, MOST_KEPT = 2000, 100_000, 200_000


@dataclass
class _Open:
    record: Record
    since: float
    done: bool = False


class Ledger:
    def __init__(self, store: Store):
        self.store, db = store, store.db
        (self.last_id,) = db.execute("SELECT coalesce(max(id), 0) FROM decision").fetchone()
        (self.last_turn,) = db.execute("SELECT coalesce(max(settled), 0) FROM decision").fetchone()
        rows = db.execute("SELECT source, action, decision, until, sink FROM block")
        self.blocks = {(row[0], row[1]): InForce(*row) for row in rows}
        self._actions = {BLOCK, RATE_LIMIT, *(action for _, action in self.blocks)}
        self._first_end = 0.0
        self._open: dict[int, _Open] = {}
        self._latest: dict[int, Record] = {}  # by turn
        self._unsaved: dict[int, tuple[Record, int]] = {}
        self._changed: set[tuple[str, str]] = set()
        self._pruned_id, self._pruned_at = self.last_id, 0.0

    @property
    def is_saved(self) -> bool:
        return not self._unsaved and not self._changed

    def unsettled(self) -> list[Record]:
        """What the last run left open."""
        rows = self.store.db.execute("SELECT body FROM decision WHERE settled = 0 ORDER BY id")
        return [Record.from_json(body) for (body,) in rows]

    def note(self, record: Record, *, done: bool) -> None:
        """Open a record, or replace it by its outcome."""
        own = self._open.setdefault(record.id, _Open(record, time.monotonic()))
        own.record, own.done, self._unsaved[record.id] = record, done, (record, 0)

    def settle(self) -> list[Record]:
        """Give their turns to the records that are done."""
        settled, now = [], time.monotonic()
        for own in self._open.values():
            if own.done:
                settled.append(own.record)
            elif now - own.since < SLOW:
                break
        for record in settled:
            del self._open[record.id]
            self.last_turn += 1
            self._latest[self.last_turn], self._unsaved[record.id] = record, (record, self.last_turn)
        for key in list(islice(self._unsaved, max(0, len(self._unsaved) - MOST_UNSAVED))):
            self._latest.pop(self._unsaved.pop(key)[1], None)
        return settled

    def after(self, turn: int) -> list[tuple[int, Record]]:
        """Some of the settled records that come next."""
        if turn + 1 not in self._latest:
            query = "SELECT settled, body FROM decision WHERE settled > ? ORDER BY settled LIMIT ?"
            if rows := self.store.db.execute(query, (turn, AT_HAND)).fetchall():
                return [(own, Record.from_json(body)) for own, body in rows]
            turn = next(iter(self._latest), turn + 1) - 1
        turns = range(turn + 1, min(turn + AT_HAND, self.last_turn) + 1)
        return [(own, self._latest[own]) for own in turns if own in self._latest]

    def hold(self, block: InForce) -> None:
        self.blocks[block.source, block.action] = block
        self._actions.add(block.action)
        self._first_end = min(self._first_end, block.until)
        self._changed.add((block.source, block.action))

    def lift(self, source: str) -> list[InForce]:
        keys = [(source, action) for action in self._actions if (source, action) in self.blocks]
        self._changed.update(keys)
        return [self.blocks.pop(key) for key in keys]

    def expire(self, now: float) -> None:
        if now < self._first_end:
            return
        for key in [key for key, block in self.blocks.items() if block.until <= now]:
            del self.blocks[key]
            self._changed.add(key)
        self._first_end = min((block.until for block in self.blocks.values()), default=math.inf)

    def save(self) -> None:
        """Write, inside the caller's transaction. Call `saved` once that has committed."""
        self.store.db.executemany(
            "INSERT INTO decision (id, seconds, settled, body) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (id) DO UPDATE SET settled = excluded.settled, body = excluded.body",
            ((record.id, record.seconds, turn, record.to_json()) for record, turn in self._unsaved.values()),
        )
        self.store.db.executemany(
            "DELETE FROM block WHERE source = ? AND action = ?",
            (key for key in self._changed if key not in self.blocks),
        )
        self.store.db.executemany(
            "REPLACE INTO block (source, action, decision, until, sink) VALUES (?, ?, ?, ?, ?)",
            (self.blocks[key] for key in self._changed if key in self.blocks),
        )

    def saved(self) -> None:
        self._unsaved, self._changed = {}, set()
        for turn in list(islice(self._latest, max(0, len(self._latest) - AT_HAND))):
            del self._latest[turn]

    def prune(self, before: float, offset: float, told: int) -> None:
        """Drop the records from before this time, and the oldest past a number, if every sink has been `told`.

        Those that are marked stay, and those behind a block. Incidents go likewise; their clock is `offset` ahead.
        """
        many = self.last_id - self._pruned_id > max(AT_HAND, min(self.last_id, MOST_KEPT) // 10)
        if many or abs(before - self._pruned_at) > DAY:
            self._pruned_id, self._pruned_at = self.last_id, before
            self.store.db.execute(
                "DELETE FROM decision WHERE (seconds < ? OR id <= ?) AND id < ? AND +settled BETWEEN 1 AND ? "
                "AND mark IS NULL AND id NOT IN (SELECT decision FROM block)",
                (before, self.last_id - MOST_KEPT, self.last_id, min(told, self.last_turn - 1)),
            )
            self.store.db.execute(
                "DELETE FROM incident WHERE id < (SELECT max(id) FROM incident) AND id NOT IN "
                f"(SELECT coalesce({INCIDENT_OF}, 0) FROM decision INDEXED BY marked WHERE mark IS NOT NULL) "
                "AND (alarmed < ? OR id <= (SELECT max(id) FROM incident) - ?)",
                (before + offset, MOST_KEPT),
            )
