"""The engine as a watcher runs it: taken up from the state, corrected, adapted and saved."""

from collections.abc import Callable
from typing import Any

import polars as pl

from tocsin.core.errors import TocsinError
from tocsin.identify.records import Records, joined
from tocsin.respond.clock import LATE, WILD
from tocsin.respond.decider import Decision
from tocsin.respond.engine import Engine
from tocsin.respond.live import adapt
from tocsin.respond.live.config import Adapt
from tocsin.respond.live.state import snapshot
from tocsin.respond.live.state.budget import false_alarms
from tocsin.respond.live.state.manage import State
from tocsin.respond.policy.model import Policy

PATIENCE = 2.0  # seconds for which an event from the past waits for a next line to vouch for its time
TRACE = 720


def check_fit(state: State, policy: Policy, replay: bool) -> Policy | None:
    """Refuse a state that is of another kind of run. Returns the policy file that it last knew."""
    if state.get("replay", replay) != replay:
        raise TocsinError("a replay and a live run cannot share a state; give another --state", state.folder)
    known = state.policy(number) if (number := state.get("file policy")) else None
    if known and known.per != policy.per:
        raise TocsinError(f"this state is of a policy per {known.per}; give another --state", state.folder)
    return known


class LiveEngine:
    """`dirty` says that the engine has moved since it was saved."""

    def __init__(self, state: State, policy: Policy, replay: bool, now: Callable[[], float]):
        self.state, self.replay, self.now, self.dirty = state, replay, now, False
        self.take_up(policy)
        state.set("replay", replay)
        self.number: int = state.get("running policy", state.get("active policy"))
        self.engine = snapshot.restore(state, state.policy(self.number))
        Engine(policy).warm_up()
        self.adapter: adapt.Adapter | None = None
        self.false_alarms = false_alarms(state, self.engine.policy, self.engine.intake.clock.now)
        self._since: float | None = state.get("watching since")
        self._trace: list[list[float]] = state.get("trace", [])
        self._unsaved: list[Records] = []
        self._moved_at = now()
        self.correct()

    @property
    def log_time(self) -> float:
        return self.engine.intake.clock.read("now")

    def take_up(self, policy: Policy) -> None:
        """Put the policy file in force, if it has changed."""
        if check_fit(self.state, policy, self.replay) != policy:
            self.state.add_policy(policy, "file", self.now())

    def set_adaptation(self, settings: Adapt | None) -> None:
        if self.adapter and settings:
            self.adapter.settings = settings
        else:
            due = self.state.get("adapt at")
            self.adapter = adapt.Adapter(self.state.folder, settings, due, self.replay) if settings else None

    def correct(self) -> None:
        """Take up what the engineer, or adaptation, has changed in the state."""
        if (active := self.state.get("active policy")) != self.number:
            self.engine, self.number, self.dirty = self.engine.under(self.state.policy(active)), active, True
        self.engine.intake.tuning = self.engine.policy.tuning + self.state.tuning()
        self.engine.maintenance = list(self.state.maintenance().values())

    def step(self, table: pl.DataFrame, now: float, ended: bool) -> list[Decision]:
        decisions: list[Decision] = []
        if not self.replay and self.log_time > now + LATE:  # no live event is ahead of the host's clock
            self.engine.intake.clock.turn_back(now)
            self._moved_at = now
        if len(table):
            decisions += self._decide(
                self.engine.intake.take(table, self._vouches(table["time"][-1].timestamp(), now))
            )
            self._moved_at = now
        if ended:
            decisions += self._decide(self.engine.intake.release()) + self.engine.finish()
        elif not self.replay and not len(table):
            decisions += self._idle(now)
        self.dirty |= bool(decisions)
        return decisions

    def _vouches(self, seconds: float, now: float) -> bool:
        """Whether the wall clock bears out a time: it is the present, or the log's clock has kept pace with it."""
        expected = self.log_time + now - self._moved_at
        return not self.replay and (now - WILD < seconds < now + LATE or abs(seconds - expected) < LATE)

    def _idle(self, now: float) -> list[Decision]:
        if (waiting := self.engine.intake.clock.waiting) is not None:
            due = waiting < now and now - self._moved_at > PATIENCE
            return self._decide(self.engine.intake.release()) if due else []
        # The log's clock goes on with the wall's, and brings due the news of open incidents.
        return self.engine.tick(self.log_time + now - self._moved_at)

    def _decide(self, events: Records) -> list[Decision]:
        if not len(events):
            return []
        self.dirty = True
        if self.adapter:
            self.adapter.due = self.adapter.due or float(events["time"][0]) + self.adapter.settings.every
            self._unsaved = [*self._unsaved[-1000:], events]
        self._since = self._since or float(events["time"][0])
        return self.engine.decide(events)

    def save(self) -> None:
        """Write, inside the caller's transaction. Call `saved` once that has committed."""
        state, decider = self.state, self.engine.decider
        if self.log_time:
            belief, decider.highest = max(self._belief(), decider.belief(decider.highest)), 0.0
            self._trace = [*self._trace[1 - TRACE :], [self.log_time, belief]]
        snapshot.save(state, self.engine)
        state.set("running policy", self.number)
        state.set("trace", self._trace)
        if self._since:
            state.set("watching since", self._since)
        if self.adapter and self._unsaved:
            adapt.collect(state, joined(*self._unsaved), self.adapter.settings)
            state.set("adapt at", self.adapter.due)
        self.false_alarms = false_alarms(state, self.engine.policy, self.engine.intake.clock.now)

    def saved(self) -> None:
        snapshot.saved(self.engine)
        self.dirty, self._unsaved = False, []

    def _belief(self) -> float:
        decider = self.engine.decider
        return decider.belief(decider.ladder.highest(self.engine.intake.clock.now, decider.shifts))

    def status(self) -> dict[str, Any]:
        engine, decider = self.engine, self.engine.decider
        return {
            "late_events": int(engine.intake.clock.read("late")),
            "belief": self._belief(),
            "threshold": decider.belief(engine.response.thresholds[0]),
            "sources": len(decider.ladder.beliefs) * decider.scopes[0].acts,
            "incidents": decider.correlator.last_id,
            "false_alarms": vars(self.false_alarms),
            "policy": self.number,
            "clock_seconds": self.log_time,
        }

    def close(self) -> None:
        if self.adapter:
            self.adapter.close()
