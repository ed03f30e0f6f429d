"""From a decision to a deed: the guards, the firewall, and the outlets."""

import logging
import secrets
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from tocsin.core.errors import TocsinError
from tocsin.core.units import HOUR
from tocsin.respond.decider import NOTIFY, Decision
from tocsin.respond.live.config import WatchConfig
from tocsin.respond.live.firewall import Firewall
from tocsin.respond.live.guard import Guard
from tocsin.respond.live.outlets import Courier, DecisionLog, post, run_command
from tocsin.respond.live.record import FIREWALL_ACTIONS, Record
from tocsin.respond.live.store import Store
from tocsin.respond.policy import Policy

log = logging.getLogger("tocsin")

FIREWALL_CHECK = 30.0


class Responder:
    """A record is planned, saved, carried out and saved again. What a kill cuts short is done at the next start."""

    def __init__(
        self,
        store: Store,
        policy: Policy,
        config: WatchConfig,
        enforce: bool,
        decisions: Path | None,
        now: Callable[[], float],
        speed: float,
    ):
        self.store, self.config, self.enforce, self.now, self.speed = store, config, enforce, now, speed
        self.guard = Guard(config.protect, strict=enforce) if policy.per == "source" else None
        self.firewall = self._firewall(policy) if enforce else None
        self.failures, self._checked = 0, time.monotonic()
        self.watcher: str = store.get("watcher") or secrets.token_hex(8)
        store.set("watcher", self.watcher)
        (self.last_id,) = store.db.execute("SELECT coalesce(max(id), 0) FROM decision").fetchone()
        self._recent: deque[float] = deque(store.get("recent blocks", []))
        self.unsaved: dict[int, tuple[Record, bool]] = {}
        self.log = decisions and DecisionLog(decisions, self.watcher, store.get("logged", 0))
        self.couriers: dict[str, Courier] = {}
        if enforce and config.webhook:
            self.couriers["webhook"] = Courier(
                "webhook", store.folder, partial(post, config.webhook), once=False
            )
        if enforce and config.commands:
            self.couriers["command"] = Courier(
                "command", store.folder, lambda r, _: run_command(config, r), once=True
            )

    def _firewall(self, policy: Policy) -> Firewall | None:
        own = {rung.action for rung in policy.ladder} - {NOTIFY, *self.config.commands}
        if missing := own - set(FIREWALL_ACTIONS):
            raise TocsinError(
                f"the policy's action {min(missing)!r} has no entry under `commands` in the configuration"
            )
        if not own:
            return None
        firewall = Firewall(self.config.nftables)
        self.store.set("nftables", self.config.nftables.table)
        try:
            self._reinstate(firewall)
        except TocsinError as error:
            raise TocsinError(f"cannot enforce, which takes root or CAP_NET_ADMIN: {error}") from error
        return firewall

    def _reinstate(self, firewall: Firewall) -> None:
        """Put back the blocks that a reboot or a flush removed, and lift those on addresses now protected."""
        now, changes = self.now(), list[tuple[str, str, float | None]]()
        for source, action, until in self.store.db.execute(
            "SELECT source, action, until FROM block"
        ).fetchall():
            if until > now and self.guard and self.guard.protects(source):
                self.store.db.execute("DELETE FROM block WHERE source = ?", (source,))
                changes.append((source, action, None))
            elif until > now:
                changes.append((source, action, (until - now) / self.speed))
        firewall.apply(changes)

    def resume(self) -> list[Record]:
        """Finish what the last run left undone, and return the records that it had not carried out."""
        reached = [courier.done for courier in self.couriers.values()] + (
            [self.log.written] if self.log else []
        )
        query = "SELECT body FROM decision WHERE settled AND id > ? ORDER BY id"
        self._send(
            [
                Record.from_json(body)
                for (body,) in self.store.db.execute(query, (min(reached, default=2**62),))
            ]
        )
        planned = [
            Record.from_json(body)
            for (body,) in self.store.db.execute("SELECT body FROM decision WHERE NOT settled")
        ]
        return self.carry_out(
            [r if self.enforce else replace(r, enforced=False, until=None) for r in planned]
        )

    def plan(self, decision: Decision, block_seconds: float, backlog: bool, kind: str = "alarm") -> Record:
        """Apply the guards. `backlog` says that the line was in the log before this state first saw it."""
        self.last_id += 1
        now = self.now()
        old = now - decision.seconds > self.config.max_age
        record = Record(
            **vars(decision),
            id=self.last_id,
            kind=kind,
            watcher=self.watcher,
            deliver=self.enforce and not (old and backlog),
        )
        if decision.action != NOTIFY:
            if withheld := self._objection(decision, old, now):
                record = replace(record, action=NOTIFY, wanted=decision.action, withheld=withheld)
            elif self.enforce:
                self._recent.append(now)
                record = replace(
                    record, enforced=True, until=now + block_seconds if decision.source else None
                )
        self.unsaved[record.id] = record, False
        return record

    def _objection(self, decision: Decision, old: bool, now: float) -> str | None:
        try:
            if self.guard and decision.source and (why := self.guard.protects(decision.source)):
                return f"the source is {why}"
        except TocsinError as error:
            return f"this host's own addresses are not known: {error}"
        if not self.enforce:
            return None
        if old:
            return "the line is too old"
        while self._recent and self._recent[0] <= now - HOUR:
            self._recent.popleft()
        return "the hourly cap is reached" if len(self._recent) >= self.config.max_blocks_per_hour else None

    def _is_firewalled(self, record: Record) -> bool:
        return record.until is not None and record.action not in self.config.commands

    def carry_out(self, records: Sequence[Record]) -> list[Record]:
        """Change the firewall, then tell the outlets what came of it."""
        now, done = self.now(), list(records)
        changes = [
            (r.source, r.action, (r.until - now) / self.speed)
            for r in records
            if self._is_firewalled(r) and r.source and r.until and r.until > now
        ]
        try:
            if changes and self.firewall:
                self.firewall.apply(changes)
        except TocsinError as error:
            self.failures += 1
            log.error("cannot block: %s", error)
            failed = {"enforced": False, "until": None, "withheld": f"the firewall failed: {error}"}
            done = [replace(r, **failed) if self._is_firewalled(r) else r for r in records]  # type: ignore[arg-type]
        self.unsaved |= {record.id: (record, True) for record in done}
        self._send(done)
        return done

    def _send(self, records: Sequence[Record]) -> None:
        if self.log:
            self.log.write(records)
        for record in (record for record in records if record.deliver):
            if "webhook" in self.couriers:
                self.couriers["webhook"].put(record)
            if "command" in self.couriers and record.action in self.config.commands:
                self.couriers["command"].put(record)

    def save(self) -> None:
        """Write the records, inside the caller's transaction. Clear `unsaved` once that has committed."""
        self.store.db.executemany(
            "INSERT INTO decision VALUES (?, ?, ?, ?, NULL) "
            "ON CONFLICT DO UPDATE SET settled = excluded.settled, body = excluded.body",
            ((r.id, r.seconds, settled, r.to_json()) for r, settled in self.unsaved.values()),
        )
        self.store.db.executemany(
            "REPLACE INTO block VALUES (?, ?, ?, ?)",
            ((r.source, r.action, r.id, r.until) for r in self._settled() if self._is_firewalled(r)),
        )
        self.store.db.execute("DELETE FROM block WHERE until < ?", (self.now(),))
        self.store.set("recent blocks", list(self._recent))
        # Without a file there is nothing to catch up on when one is given later.
        self.store.set("logged", self.log.written if self.log else self.last_id)

    def _settled(self) -> Iterable[Record]:
        return (record for record, settled in self.unsaved.values() if settled)

    def maintain(self) -> None:
        """Retry the log, and notice when someone has flushed the ruleset."""
        if self.log:
            self.log.write([])
        if self.firewall and time.monotonic() - self._checked > FIREWALL_CHECK:
            self._checked = time.monotonic()
            try:
                if not self.firewall.exists():
                    log.warning("the nftables table was removed; putting the blocks back")
                    self._reinstate(self.firewall)
            except (TocsinError, sqlite3.Error) as error:
                log.error("cannot check the firewall: %s", error)

    def close(self, patience: float) -> None:
        for courier in self.couriers.values():
            courier.close(patience)
