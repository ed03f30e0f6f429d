"""The one engine: events in, decisions out. Calibration, `backtest` and `watch` all run these stages.

    table -> Intake (keys, clock) -> Detector (evidence on each entity) -> Decider (beliefs, incidents)

No stage looks ahead, and none depends on where one batch ends and the next begins.
"""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from tocsin.identify.encode import Encoder, source_key
from tocsin.identify.records import CHUNK, EVENT, Records
from tocsin.respond.decider import Decider, Decision, Response
from tocsin.respond.detector import Detector
from tocsin.respond.guards import Guard, GuardSettings
from tocsin.respond.guards.guard import never_blocked
from tocsin.respond.incidents.incident import Incident
from tocsin.respond.intake import Intake
from tocsin.respond.policy.model import Policy
from tocsin.respond.rules import rules
from tocsin.respond.windows import Window, covered


class Engine:
    """Runs a policy, or one of its baselines, over a stream."""

    def __init__(
        self,
        policy: Policy,
        baseline: str | None = None,
        encoder: Encoder | None = None,
        settings: GuardSettings | None = None,
    ):
        self.policy, self.encoder = policy, encoder or Encoder()
        self.settings = settings or GuardSettings()
        self.intake = Intake(self.encoder, policy.tuning, settings)
        self.maintenance: Sequence[Window] = ()
        self.rule = rules(policy.scopes, policy.models, policy.model)[baseline or policy.model]
        actions = [rung.action for rung in policy.ladder]
        if baseline:
            thresholds, actions = [policy.baselines[baseline]], actions[-1:]
        else:
            prior = self.rule.filter(policy.onset).prior
            thresholds = [max(1e-6, rung.log_odds - prior) for rung in policy.ladder]
        self.response = Response(thresholds, actions, policy.onset, policy.block_seconds)
        self.detector = Detector(self.rule, self.encoder)
        self.decider = Decider(self.rule, self.response, self.encoder)
        if "source" in policy.scopes and not baseline:
            self.decider.guard = Guard(self.settings, self.encoder, policy.scopes["source"])

    @property
    def incidents(self) -> list[Incident]:
        """The incidents that are open."""
        now = self.intake.clock.now
        return [case.incident for case in self.decider.correlator.cases.values() if case.is_open(now)]

    def under(self, policy: Policy) -> "Engine":
        """An engine that goes on from here under another policy. This one must not be used again."""
        engine = Engine(policy, encoder=self.encoder, settings=self.settings)
        engine.intake.clock, engine.maintenance = self.intake.clock, self.maintenance
        engine.detector.inherit(self.detector)
        new, old = engine.decider, self.decider
        new.correlator, new.events_seen = old.correlator, old.events_seen
        if new.guard and old.guard:
            new.guard.state = old.guard.state
        if list(engine.rule.terms) == list(self.rule.terms):
            new.ladder.beliefs, new.trail = old.ladder.beliefs, old.trail
        return engine

    def use(self, settings: GuardSettings) -> None:
        """Go on under other settings."""
        self.settings, self.intake.proxies = settings, settings.proxy_ranges()
        if guard := self.decider.guard:
            guard.settings, guard.protected = settings, never_blocked(settings)

    def warm_up(self) -> None:
        """Load the compiled stages, so that the first real event does not wait. The engine is then spent."""
        events = np.ones(1, EVENT)
        events["source"] = events["destination"] = source_key("192.0.2.1")
        events["service"] = 0
        self.decide(self.intake.clock.advance(events, vouched=True))
        if self.decider.guard:
            self.decider.guard.sentence("192.0.2.1", 1, 0.0, 1.0, 0)

    def step(self, table: pl.DataFrame, vouched: bool = False) -> list[Decision]:
        """Decide on the next batch of events. `vouched` says that the wall clock bears out the last one."""
        starts = range(0, len(table), CHUNK)
        taken = (self.intake.take(table.slice(k, CHUNK), vouched and k == starts[-1]) for k in starts)
        return [decision for events in taken for decision in self.decide(events)]

    def release(self) -> list[Decision]:
        """Decide on an event that waits for a next line, without that line."""
        return self.decide(self.intake.release())

    def tick(self, seconds: float) -> list[Decision]:
        """The news of incidents that has fallen due by this time on the log's clock."""
        return self.decider.release(seconds + self.intake.clock.read("offset"))

    def finish(self) -> list[Decision]:
        """Decide on whatever waits, at the end of the input."""
        return self.release() + self.tick(math.inf)

    def decide(self, events: Records) -> list[Decision]:
        """Decide on events that have passed the intake."""
        if not len(events):
            return []
        keep = ~covered(self.maintenance, events, self.encoder) if self.maintenance else None
        return list(self.decider.decide(events, self.detector.score(events, keep)))
