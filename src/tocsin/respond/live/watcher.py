"""The loop of `watch`: read, decide with the one engine, save, act, and look at what came of it."""

import logging
import math
import sqlite3
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

import polars as pl

from tocsin.core.config import load_config
from tocsin.core.database import transaction
from tocsin.core.errors import TocsinError
from tocsin.logs import ReadOptions
from tocsin.respond.engine import Engine
from tocsin.respond.live.config import Adapt, WatchConfig
from tocsin.respond.live.health import Health
from tocsin.respond.live.inputs.feeds import LiveFeed, ReplayFeed
from tocsin.respond.live.record import BLOCK, FLEET, MANUAL, NOTIFY, UNBLOCK, Record
from tocsin.respond.live.responder import Responder
from tocsin.respond.live.running import LiveEngine, check_fit
from tocsin.respond.live.sinks.base import Sink
from tocsin.respond.live.sinks.fleet import Listener
from tocsin.respond.live.sinks.local import DecisionLog
from tocsin.respond.live.state import requests
from tocsin.respond.live.state.manage import State
from tocsin.respond.live.state.store import HEARTBEAT, lock
from tocsin.respond.policy.builtin import policy_named
from tocsin.respond.policy.model import Policy

File = str | PathLike[str]
log = logging.getLogger("tocsin")

IDLE, CHORES, CHECKPOINT = 0.05, 0.5, 2.0
PARTING = 3.0  # seconds that the sinks get at a stop. What is left goes out after the next start


def read_settings(policy: Policy | File, config: WatchConfig | File | None) -> tuple[Policy, WatchConfig]:
    settings = load_config(config, WatchConfig) if isinstance(config, str | PathLike) else config
    return policy_named(policy), settings or WatchConfig()


class Watcher:
    """Runs a policy on logs. Use it in a `with` block, and call `run`, or `poll` in a loop of your own.

    `sinks` are added to those of the configuration. `now` is the wall clock, and `speed` how many of its seconds pass
    in a real one; an emulation changes both.
    """

    def __init__(
        self,
        policy: Policy | File,
        logs: File | Sequence[File],
        *,
        config: WatchConfig | File | None = None,
        state: File | None = None,
        enforce: bool = False,
        replay: bool = False,
        decisions: File | None = None,
        from_end: bool = False,
        adapt: bool = False,
        options: ReadOptions | None = None,
        sinks: Sequence[Sink] = (),
        now: Callable[[], float] = time.time,
        speed: float = 1.0,
    ):
        self._files, self._adapts = (policy, config), adapt
        policy, config = read_settings(policy, config)
        names = [fspath(name) for name in ([logs] if isinstance(logs, str | PathLike) else logs)]
        if replay and enforce:
            log.warning("a replay never enforces, so this is a dry run")
        self.replay, self.now, self.counts = replay, now, Counter[str]()
        self.listener: Listener | None = None
        self._fleet_place = (
            "fleet" if enforce else "fleet, in a dry run"
        )  # what a dry run heard is not in force
        self.metrics: Any = None
        self._wake, self._taken = threading.Event(), set[Path]()
        self._unsaveable = self._refusal = ""
        self._places: object = None
        self._chores_at = self._saved_at = time.monotonic()
        with ExitStack() as stack:
            folder = Path(state or stack.enter_context(tempfile.TemporaryDirectory(prefix="tocsin-")))
            stack.enter_context(lock(folder))
            self.state = stack.enter_context(State(folder, create=True))
            with self.state.explaining():
                self.running = LiveEngine(self.state, policy, replay, now)
            stack.callback(self.running.close)
            saved, options = self.state.get("feed", {}), options or ReadOptions()
            self.feed = (
                ReplayFeed(names, options, saved) if replay else LiveFeed(names, options, saved, from_end)
            )
            stack.callback(self.feed.close)
            self._backlog: bool = self.state.get("backlog", True)
            self._inputs = self.feed.inputs if isinstance(self.feed, LiveFeed) else []
            self.health, local = Health(self._inputs, now()), list(sinks)
            self.responder = Responder(
                self.state, local, enforce and not replay, replay, now, speed, self._wake.set
            )
            local += [DecisionLog(Path(decisions), self.responder.watcher)] if decisions else []
            stack.callback(self._close_outside)
            self._configure(policy, config, WatchConfig(metrics=None))
            self.responder.resume(policy.block_seconds)
            self._save()
            self._stack = stack.pop_all()

    @property
    def engine(self) -> Engine:
        return self.running.engine

    def _configure(self, policy: Policy, config: WatchConfig, before: WatchConfig) -> None:
        self.responder.configure(policy, config)
        self.config, self._published = config, self.status()
        self.engine.use(config)
        self.running.set_adaptation(config.adapt or (Adapt() if self._adapts else None))
        if (fleet := config.fleet) != before.fleet and not self.replay:
            cursor = self._stop_listening() or self.state.get(self._fleet_place, "0")
            self.listener = Listener(fleet, self.responder.watcher, cursor, self._wake.set) if fleet else None
        if config.metrics != before.metrics and not self.replay:
            from tocsin.respond.live.metrics import serve

            self._stop_serving()
            self.metrics = config.metrics and serve(config.metrics, lambda: self._published)

    def _stop_listening(self) -> str | None:
        if self.listener:
            self.listener.close()
        return self.listener.cursor if self.listener else None

    def _stop_serving(self) -> None:
        if self.metrics:
            self.metrics.shutdown()
            self.metrics.server_close()
        self.metrics = None

    def _close_outside(self) -> None:
        self._stop_listening()
        self._stop_serving()
        self.responder.sinks.close()

    def reload(self) -> None:
        """Read the policy and the configuration again. If either is refused, the old ones stay, and health says so."""
        try:
            policy, config = read_settings(*self._files)
            check_fit(self.state, policy, self.replay)
            self._configure(policy, config, self.config)
            self.running.take_up(policy)
            self.running.correct()
        except (TocsinError, OSError, sqlite3.Error) as error:
            self._refusal = f"the reload failed, so the watcher goes on as it was: {error}"
        else:
            self._refusal = ""
            log.warning("the policy and the configuration are reloaded")
        self._chores_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._stack:
            # After an error the engine may stand between two batches; the last checkpoint is sound.
            if failure is None:
                self._drain(PARTING)
                self._save(stopped=True)
                if self.replay and self._unsaveable:
                    raise TocsinError(self._unsaveable)

    def run(
        self,
        stop: threading.Event | None = None,
        each: Callable[[Record], None] | None = None,
        alive: Callable[[], None] = lambda: None,
    ) -> None:
        """Watch until the input ends or `stop` is set. Calls `each` with every record, and `alive` every round."""
        stop = stop or threading.Event()
        while not stop.is_set():
            for record in self.poll(patience=0):
                if each:
                    each(record)
            alive()
            if self.feed.ended and not self.responder.sinks.is_working:
                if self.replay:
                    self.responder.sinks.require_delivered()
                return
            if self.feed.ended or not self.feed.behind:
                self._wake.wait(IDLE)

    def poll(self, patience: float = 10.0) -> list[Record]:
        """Deal with whatever has arrived, and return what was settled. The sinks get so many seconds for it."""
        self._wake.clear()
        ended, now = self.feed.ended, self.now()
        self._obey()
        if not ended:
            self._judge(self._read(now), now)
        if time.monotonic() - self._chores_at > CHORES:
            self._chores(now)
        settled = self._advance() + self._drain(patience)
        adapter, clock = self.running.adapter, self.engine.intake.clock
        if adapter and adapter.due and clock.now >= adapter.due:
            self._save()  # learning reads the window and the alarms from the state
            adapter.start(clock.now)
            self.running.correct()
        return settled

    def _read(self, now: float) -> pl.DataFrame:
        if isinstance(self.feed, LiveFeed):
            return self.feed.poll(now, min(now, self.running.log_time))
        if adapter := self.running.adapter:
            # Cut at the due time, so that where the policy changes does not depend on the batches.
            return self.feed.poll(until=(adapter.due or 0.0) - self.engine.intake.clock.read("offset"))
        return self.feed.poll()

    def _judge(self, table: pl.DataFrame, now: float) -> None:
        present = now - self.feed.lag  # on the log's clock
        for decision in self.running.step(table, now, self.feed.ended):
            seconds, age = (
                decision.block_seconds or self.engine.policy.block_seconds,
                present - decision.seconds,
            )
            self.responder.plan(decision, seconds, age=age, backlog=self._backlog)
        self._backlog &= self.feed.behind
        if len(table) and not any(window.start <= now < window.end for window in self.engine.maintenance):
            self.responder.retry(table, present)

    def _obey(self) -> None:
        """The orders of an engineer, and of the fleet."""
        for path, order in requests.waiting(self.state.folder).items():
            if path in self._taken:
                continue
            self._taken.add(path)
            self._saved_at = -math.inf
            if order.action == requests.RELOAD:
                self.reload()
            elif order.action == requests.FORGIVE:
                self.responder.unenforced.forget(order.source)
            else:
                self.responder.obey(order, MANUAL)
        for order in self.listener.take() if self.listener else ():
            self.responder.obey(order, FLEET)

    def _chores(self, now: float) -> None:
        self._chores_at, responder = time.monotonic(), self.responder
        with suppress(sqlite3.OperationalError):  # the next save reports it
            self.running.correct()
        responder.review()
        if not self.replay:
            rate = self.running.false_alarms
            faults = responder.faults() | {
                "state": self._unsaveable and f"{self._unsaveable}. Watching goes on, and so does trying",
                "reload": self._refusal,
                "listener": self.listener and self.listener.problem and f"the fleet {self.listener.problem}",
                "rate": f"false alarms: {rate}" * rate.parted,
            }
            present, before = {key: text for key, text in faults.items() if text}, self.health.faults.keys()
            for fault in self.health.check(self.config, self._inputs, present, responder.repairs(), now):
                responder.announce(fault)
            if before != self.health.faults.keys():
                self._saved_at = -math.inf  # so that `manage status` shows it at once
        self._published = self.status()

    def _advance(self) -> list[Record]:
        """Nothing is sent or done before it has been saved, or saving has at least been tried."""
        settled = self.responder.advance()
        self.counts.update(record.action for record in settled)
        self.counts["(withheld)"] += sum(record.withheld is not None for record in settled)
        waited, places = time.monotonic() - self._saved_at, self.responder.sinks.save()
        urgent = not self._unsaveable and (not self.responder.ledger.is_saved or places != self._places)
        if urgent or waited > (CHECKPOINT if self.running.dirty or self._unsaveable else HEARTBEAT):
            self._save(engine=self.running.dirty)
        self.responder.sinks.launch()
        return settled

    def _drain(self, patience: float) -> list[Record]:
        deadline, settled = time.monotonic() + patience, list[Record]()
        while self.responder.sinks.is_working and time.monotonic() < deadline:
            self._wake.wait(IDLE)
            self._wake.clear()
            settled += self._advance()
        return settled

    def _save(self, engine: bool = True, stopped: bool = False) -> None:
        """Decisions and the position in the logs go into one transaction, so a kill loses both or neither."""
        self._saved_at, state, responder = time.monotonic(), self.state, self.responder
        try:
            if state.detached:
                state.attach()
            with transaction(state.db):
                responder.save()
                if engine:
                    self.running.save()
                    state.set("feed", self.feed.save())
                    state.set("backlog", self._backlog)
                if self.listener:
                    state.set(self._fleet_place, self.listener.cursor)
                latest, offset = self.running.log_time or self.now(), self.engine.intake.clock.read("offset")
                responder.ledger.prune(latest - self.config.keep, offset, responder.sinks.told())
                self._published = self.status()
                state.set("status", {**self._published, "saved": time.time(), "stopped": stopped})
        except sqlite3.Error as error:
            self.counts["(state)"] += 1
            self._unsaveable = f"{state.folder}: cannot save the state ({error})"
            return
        self._unsaveable, self._places = "", responder.sinks.save()
        responder.ledger.saved()
        if engine:
            self.running.saved()
        while self._taken:
            self._taken.pop().unlink(missing_ok=True)

    def status(self) -> dict[str, Any]:
        """The figures behind the metrics."""
        stats, counts, sinks = self.feed.stats, dict(self.counts), self.responder.sinks.deliveries
        failures = {name: own.failures for name, own in sinks.items()} | {"state": counts.pop("(state)", 0)}
        failures["firewall"] = failures.pop("nftables", 0)
        adapter = self.running.adapter
        return {
            "healthy": int(not self.health.faults),
            "faults": list(self.health.faults.values()),
            "reload_refused": self._refusal,
            "enforcing": int(self.responder.enforce),
            "lines": {own.name: own.lines for own in stats},
            "events": {own.name: own.events for own in stats},
            "broken_lines": {own.name: own.broken for own in stats},
            "log_healthy": {name: int(pulse.healthy) for name, pulse in self.health.pulses.items()},
            "withheld": counts.pop("(withheld)", 0),
            "decisions": counts,
            "actions": sorted({NOTIFY, BLOCK, UNBLOCK, *(rung.action for rung in self.engine.policy.ladder)}),
            "blocks": len(self.responder.ledger.blocks),
            "undelivered": {name: len(own.queue) + len(own.sending) for name, own in sinks.items()},
            "failures": failures | {"adapt": adapter.failures if adapter else 0},
            **self.running.status(),
        }


def watch(policy: Policy | File, logs: File | Sequence[File], **settings: Any) -> list[Record]:
    """Run a `Watcher` until its input ends, as a replay's does, and return its records."""
    records: list[Record] = []
    with Watcher(policy, logs, **settings) as watcher:
        watcher.run(each=records.append)
    return records
