"""The loop of `watch`: read, decide with the one engine, save, act."""

import logging
import sqlite3
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

import polars as pl

from tocsin.core.config import load_config
from tocsin.core.database import transaction
from tocsin.core.errors import TocsinError
from tocsin.identify.records import Records, joined
from tocsin.logs import ReadOptions
from tocsin.respond.clock import LATE, WILD
from tocsin.respond.decider import NOTIFY, Decision
from tocsin.respond.engine import Engine
from tocsin.respond.live import adapt, snapshot
from tocsin.respond.live.budget import false_alarms
from tocsin.respond.live.config import WatchConfig
from tocsin.respond.live.health import Health
from tocsin.respond.live.inputs.feeds import LiveFeed, ReplayFeed
from tocsin.respond.live.manage import State
from tocsin.respond.live.record import Record
from tocsin.respond.live.responder import Responder
from tocsin.respond.live.store import lock
from tocsin.respond.policy import Policy, load_policy
from tocsin.respond.windows import stamp

File = str | PathLike[str]
log = logging.getLogger("tocsin")

IDLE = 0.05
CHORES, CHECKPOINT, HEARTBEAT = 0.5, 2.0, 10.0
PATIENCE = 2.0  # seconds for which an event from the past waits for a next line to vouch for its time
TRACE = 720


class Watcher:
    """Runs a policy on logs. Use it in a `with` block, and call `run`, or `poll` in a loop of your own.

    `now` is the wall clock, and `speed` how many of its seconds pass in a real one; an emulation changes both.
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
        options: ReadOptions | None = None,
        now: Callable[[], float] = time.time,
        speed: float = 1.0,
    ):
        policy = policy if isinstance(policy, Policy) else load_policy(policy)
        config = load_config(config, WatchConfig) if isinstance(config, str | PathLike) else config
        names = [fspath(name) for name in ([logs] if isinstance(logs, str | PathLike) else logs)]
        if replay and enforce:
            log.warning("a replay never enforces, so this is a dry run")
        self.config, self.replay, self.now = config or WatchConfig(), replay, now
        self.counts: Counter[str] = Counter()
        self._unsaved: list[Records] = []
        self._dirty = self._failing = False
        self._chores_at = self._saved_at = time.monotonic()
        self._moved_at = now()
        with ExitStack() as stack:
            folder = Path(state or stack.enter_context(tempfile.TemporaryDirectory(prefix="tocsin-")))
            stack.enter_context(lock(folder))
            self.state = stack.enter_context(State(folder, create=True))
            self._load(policy)
            saved, options = self.state.get("feed", {}), options or ReadOptions()
            self.feed = (
                ReplayFeed(names, options, saved) if replay else LiveFeed(names, options, saved, from_end)
            )
            stack.callback(self.feed.close)
            path = Path(decisions) if decisions else None
            self.responder = Responder(
                self.state, policy, self.config, enforce and not replay, path, now, speed
            )
            stack.callback(self.responder.close, 5.0)
            self.health = Health(self.config, self.feed.stats, now())
            settings = self.config.adapt
            self.adapter = settings and adapt.Adapter(
                folder, settings, self.state.get("adapt at"), wait=replay
            )
            if self.adapter:
                stack.callback(self.adapter.close)
            self._corrections()
            self._resumed = self.responder.resume()
            self._save()
            self.metrics = None if replay else self._serve_metrics(stack)
            self._stack = stack.pop_all()

    def _load(self, policy: Policy) -> None:
        state = self.state
        if state.get("replay", self.replay) != self.replay:
            raise TocsinError(
                "a replay and a live run cannot share a state; give another --state", state.folder
            )
        known = state.get("file policy") and state.policy(state.get("file policy"))
        if known and known.per != policy.per:
            raise TocsinError(
                f"this state is of a policy per {known.per}; give another --state", state.folder
            )
        if known != policy:
            state.add_policy(policy, "file", self.now())
        state.set("replay", self.replay)
        self._running: int = state.get("running policy", state.get("active policy"))
        self.engine = snapshot.restore(state, state.policy(self._running))
        Engine(policy).warm_up()
        self._since: float | None = state.get("watching since")
        self._false_alarms = false_alarms(state, self.engine.policy, self.engine.intake.clock.now)
        self._parted = self._false_alarms.parted
        self._backlog: bool = state.get("backlog", True)
        self._trace: list[list[float]] = state.get("trace", [])

    def _serve_metrics(self, stack: ExitStack) -> Any:
        if self.config.metrics is None:
            return None
        from tocsin.respond.live.metrics import serve

        if server := serve(self.config.metrics, self.status):
            stack.callback(server.server_close)
            stack.callback(server.shutdown)
        return server

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._stack:
            # After an error the engine may stand between two batches; the last checkpoint is sound.
            if failure is None:
                self._save(stopped=True)

    def run(self, stop: threading.Event | None = None, each: Callable[[Record], None] | None = None) -> None:
        """Watch until the input ends or `stop` is set, and call `each` with every record."""
        stop = stop or threading.Event()
        while not stop.is_set():
            for record in self.poll():
                if each:
                    each(record)
            if self.feed.ended:
                return
            if not self.feed.behind:
                stop.wait(IDLE)

    def poll(self) -> list[Record]:
        """Deal with whatever has arrived, and return what was decided."""
        engine, table, now = self.engine, self._read(), self.now()
        decisions: list[Decision] = []
        if len(table):
            decisions += self._decide(
                engine.intake.take(table, self._vouches(table["time"][-1].timestamp(), now))
            )
            self._moved_at = now
        if self.feed.ended:
            decisions += self._decide(self.engine.intake.release()) + self.engine.finish()
        elif not self.replay and not len(table):
            decisions += self._idle(now)
        seconds = self.engine.policy.block_seconds
        planned = [self.responder.plan(decision, seconds, self._backlog) for decision in decisions]
        self._backlog &= self.feed.behind
        if time.monotonic() - self._chores_at > CHORES:
            planned += self._chores(now)
        done, self._resumed = self._resumed, []
        if planned:
            self._save()
            done += self.responder.carry_out(planned)
            self._save(engine=False)
            self.counts.update(record.action for record in done)
            self.counts["(withheld)"] += sum(record.withheld is not None for record in done)
        elif time.monotonic() - self._saved_at > (CHECKPOINT if self._dirty else HEARTBEAT):
            self._save(engine=self._dirty)
        if self.adapter:
            self._adapt(self.adapter)
        return done

    def _vouches(self, shown: float, now: float) -> bool:
        """Whether the wall clock bears out a time: it is the present, or the log's clock has kept pace with it."""
        expected = self.engine.intake.clock.read("now") + now - self._moved_at
        return not self.replay and (now - WILD < shown < now + LATE or abs(shown - expected) < LATE)

    def _idle(self, now: float) -> list[Decision]:
        clock = self.engine.intake.clock
        if clock.waiting is not None:
            due = clock.waiting < now and now - self._moved_at > PATIENCE
            return self._decide(self.engine.intake.release()) if due else []
        # The log's clock goes on with the wall's, and brings due the news of open incidents.
        news = self.engine.tick(clock.read("now") + now - self._moved_at)
        self._dirty |= bool(news)
        return news

    def _decide(self, events: Records) -> list[Decision]:
        if not len(events):
            return []
        self._dirty = True
        if self.adapter:
            self.adapter.due = self.adapter.due or float(events["time"][0]) + self.adapter.settings.every
            self._unsaved.append(events)
        self._since = self._since or float(events["time"][0])
        return self.engine.decide(events)

    def _adapt(self, adapter: adapt.Adapter) -> None:
        clock = self.engine.intake.clock
        if adapter.due and (now := clock.now) >= adapter.due:
            self._save()  # learning reads the window and the alarms from the state
            adapter.start(now)
            self._corrections()

    def _read(self) -> pl.DataFrame:
        if isinstance(self.feed, ReplayFeed) and self.adapter:
            # Cut at the due time, so that where the policy changes does not depend on the batches.
            due = self.adapter.due or 0.0
            return self.feed.poll(until=due - self.engine.intake.clock.read("offset"))
        return self.feed.poll()

    def _chores(self, now: float) -> list[Record]:
        self._chores_at = time.monotonic()
        self._corrections()
        self.responder.maintain()
        faults = [] if self.replay else self.health.check(self.feed.stats, now)
        if self._false_alarms.parted > self._parted and not self.replay:
            faults.append(f"false alarms: {self._false_alarms}")
        self._parted = self._false_alarms.parted
        for fault in faults:
            log.error("%s", fault)
        notices = [Decision(stamp(now), now, None, NOTIFY, None, None, (), fault) for fault in faults]
        return [self.responder.plan(notice, 0, False, "health") for notice in notices]

    def _corrections(self) -> None:
        """Take up what the engineer, or adaptation, has changed in the state."""
        if (active := self.state.get("active policy")) != self._running:
            self.engine, self._running, self._dirty = (
                self.engine.under(self.state.policy(active)),
                active,
                True,
            )
        self.engine.intake.tuning = self.engine.policy.tuning + self.state.tuning()
        self.engine.maintenance = list(self.state.maintenance().values())

    def _save(self, engine: bool = True, stopped: bool = False) -> None:
        """Decisions and the position in the logs go into one transaction, so a kill loses both or neither."""
        self._saved_at, state = time.monotonic(), self.state
        engine |= self._failing
        status = self.status()
        if engine and status["clock_seconds"]:
            decider = self.engine.decider
            belief, decider.highest = max(status["belief"], decider.belief(decider.highest)), 0.0
            self._trace = [*self._trace[1 - TRACE :], [status["clock_seconds"], belief]]
        try:
            with transaction(state.db):
                self.responder.save()
                if engine:
                    snapshot.save(state, self.engine)
                    position = {
                        "feed": self.feed.save(),
                        "running policy": self._running,
                        "backlog": self._backlog,
                    } | ({"watching since": self._since} if self._since else {})
                    for name, value in {**position, "trace": self._trace}.items():
                        state.set(name, value)
                    if self.adapter and self._unsaved:
                        adapt.collect(state, joined(*self._unsaved), self.adapter.settings)
                        state.set("adapt at", self.adapter.due)
                self._false_alarms = false_alarms(state, self.engine.policy, self.engine.intake.clock.now)
                status["false_alarms"] = vars(self._false_alarms)
                state.set("status", {**status, "saved": time.time(), "stopped": stopped})
        except sqlite3.Error as error:
            self.counts["(state)"] += 1
            if not self._failing:
                log.error(
                    "%s: cannot save the state (%s). Watching goes on, and so does trying",
                    state.folder,
                    error,
                )
            self._failing, self._unsaved = True, self._unsaved[-100:]
            return
        self.responder.unsaved.clear()
        self._failing = False
        if engine:
            snapshot.saved(self.engine)
            self._dirty, self._unsaved = False, []

    def status(self) -> dict[str, Any]:
        """The figures behind the metrics."""
        engine, stats, counts = self.engine, self.feed.stats, dict(self.counts)
        clock, decider = engine.intake.clock, engine.decider
        failures = {name: courier.failures for name, courier in self.responder.couriers.items()}
        failures |= {"state": counts.pop("(state)", 0), "firewall": self.responder.failures}
        return {
            "lines": {own.name: own.lines for own in stats},
            "events": {own.name: own.events for own in stats},
            "broken_lines": {own.name: own.broken for own in stats},
            "log_healthy": {name: int(not pulse.faults) for name, pulse in self.health.pulses.items()},
            "late_events": int(clock.read("late")),
            "withheld": counts.pop("(withheld)", 0),
            "decisions": counts,
            "failures": failures | ({"adapt": self.adapter.failures} if self.adapter else {}),
            "belief": decider.belief(decider.ladder.highest(clock.now, decider.shifts)),
            "threshold": decider.belief(engine.response.thresholds[0]),
            "sources": len(decider.ladder.beliefs) * decider.scopes[0].acts,
            "incidents": decider.correlator.last_id,
            "false_alarms": vars(self._false_alarms),
            "policy": self._running,
            "enforcing": int(self.responder.enforce),
            "clock_seconds": clock.read("now"),
        }


def watch(policy: Policy | File, logs: File | Sequence[File], **settings: Any) -> list[Record]:
    """Run a `Watcher` until its input ends, as a replay's does, and return its records."""
    records: list[Record] = []
    with Watcher(policy, logs, **settings) as watcher:
        watcher.run(each=records.append)
    return records
