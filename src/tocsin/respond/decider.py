"""From evidence to decisions: the ladder raises alarms, and incidents say which are worth telling."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tocsin.core.arrays import Bools, Floats
from tocsin.core.units import DAY
from tocsin.identify.encode import Encoder
from tocsin.identify.evidence.logins.kernel import LOGIN_AFTER_FAILURES
from tocsin.identify.evidence.rarity.kernel import NEVER_SEEN
from tocsin.identify.records import CRITICAL, REASONS, Records, chunks
from tocsin.respond.detector import ALWAYS, DetectionRule
from tocsin.respond.guards.guard import SPARED, Guard
from tocsin.respond.incidents.correlation import OPEN_FOR, STANDS_OUT, Case, Correlator
from tocsin.respond.incidents.incident import Clue, heaviest, listed
from tocsin.respond.incidents.trail import TRAIL, Trail
from tocsin.respond.ladder import FORGEABLE, HOLD, NOTICE, Ladder, Mode
from tocsin.respond.scope import Scope
from tocsin.respond.windows import stamp

NOTIFY = "notify"
MOST_HOSTS = 100  # listed in a decision
_NOTES = {LOGIN_AFTER_FAILURES: "a login after a run of failures", ALWAYS: "a rule that always alarms"}


@dataclass(frozen=True)
class Decision:
    """An alarm, or news of its incident. `rung` counts from 1; what is off the ladder has None, and notifies.

    `source` is the address to act on. `host` and `user` are where to look first, `hosts` is all that the incident
    has reached, and `evidence` and `story` are the incident's so far.
    """

    time: str
    seconds: float
    source: str | None
    action: str
    rung: int | None
    belief: float | None
    evidence: tuple[Clue, ...]
    note: str | None = None
    host: str | None = None
    user: str | None = None
    incident: int | None = None
    hosts: tuple[str, ...] = ()
    story: str = ""
    wanted: str | None = None
    """What the policy asked for, if a guard made it a notice for the reason `withheld`."""
    withheld: str | None = None
    block_seconds: float | None = None
    forwarded: bool = False
    """The source is behind a proxy, where a packet filter cannot stop it."""


@dataclass(frozen=True)
class Response:
    """The level of each rung, its action, and how long the top one lasts."""

    thresholds: Sequence[float]
    actions: Sequence[str]
    onset: float
    block_seconds: float


class Decider:
    """Decides on one stream under one rule."""

    def __init__(self, rule: DetectionRule, response: Response, encoder: Encoder):
        self.rule, self.actions, self.encoder = rule, response.actions, encoder
        self.filter, self.scopes, self.shifts = rule.filter(response.onset), rule.scopes, rule.scope_shifts
        acts, block = self.scopes[0].acts, response.block_seconds
        hold, refill = (min(rule.hold, block), block) if acts else (HOLD, DAY)
        self.ladder = Ladder(self.filter, list(response.thresholds), hold, refill)
        self.correlator, self.block_seconds = Correlator(), block
        self.guard: Guard | None = None
        self.trail, self.events_seen = np.zeros(0, TRAIL), 0
        self.highest = 0.0  # the highest level, less its scope's shift, since someone last cleared this

    def climb(self, events: Records, evidence: Records) -> Iterator[tuple[Records, Records, Floats, Floats]]:
        """The ladder alone. For each chunk of evidence: its rows, its alarms, and each row's level and threshold."""
        for _, rows in chunks(evidence):
            limits = self.shifts[rows["scope"]]
            if self.rule.draws:
                limits += self.rule.draws.draw(events["log_time"][rows["event"]], rows["key"])
            yield rows, *self.ladder.climb(rows, limits), limits

    def decide(self, events: Records, evidence: Records, only: Bools | None = None) -> Iterator[Decision]:
        """The decisions on these events, given their evidence. With `only`, alarms on other events are dropped."""
        trail = Trail(self.encoder, self.trail, events, self.events_seen)
        marks = self.guard.mark(events) if self.guard else None
        if marks is not None:  # like forgeable evidence, this leads to a notice and never to a block
            spared = (marks & sum(SPARED) > 0)[evidence["event"]] & (evidence["value"] > 0)
            if spared.any():
                evidence = evidence.copy()
                evidence["spoofable"] |= spared
        for rows, alarms, levels, _ in self.climb(events, evidence):
            self.highest = max(self.highest, float((levels - self.shifts[rows["scope"]]).max()))
            trail.extend(rows, levels)
            if only is not None:
                alarms = alarms[only[rows["event"][alarms["row"]]]]
            done = 0
            for place, rung, level in alarms.tolist():
                yield from self._absorb(trail, done, place)
                yield from self.release(rows["time"].item(place))
                for decision in self._alarm(trail, place, rung, level):
                    if marks is None or not decision.source:
                        yield decision
                    else:
                        row = rows["event"].item(place)
                        yield from self._guarded(decision, events[row], marks.item(row), rung == FORGEABLE)
                done = place + 1
            yield from self._absorb(trail, done, len(rows))
        self.trail, self.events_seen = trail.remembered(), self.events_seen + len(events)
        if len(events):
            yield from self.release(events["time"].item(-1))

    def release(self, now: float) -> list[Decision]:
        """The news that fell due before this time on the engine's clock."""
        due = self.correlator.due(now) if self.correlator.waiting else ()
        return [self._report(case, case.due, note=_news(case)) for case in due]

    def _absorb(self, trail: Trail, start: int, stop: int) -> Iterator[Decision]:
        cases = self.correlator.cases
        if not cases or not self.rule.explains or self.scopes[0].acts:
            return
        rows = trail.evidence[start:stop]
        until = next(reversed(cases.values())).alarmed + OPEN_FOR
        places = np.flatnonzero(
            ((rows["value"] >= STANDS_OUT) | (rows["reason"] == NEVER_SEEN)) & (rows["time"] < until)
        )
        events, names = trail.events.take(rows["event"][places]), self.encoder.names
        hosts, users = self.correlator.holds("host"), self.correlator.holds("user")
        columns = (events[name].tolist() for name in ("time", "host", "user", "severity"))
        for place, now, host, user, severity in zip(places.tolist(), *columns, strict=True):
            if severity == CRITICAL or names["host"][host] in hosts or names["user"][user] in users:
                yield from self.release(now)
                self.correlator.absorb(trail.hit(start + place))

    def _alarm(self, trail: Trail, place: int, rung: int, level: float) -> Iterator[Decision]:
        row = trail.evidence[place]
        scope, reason = self.scopes[row["scope"]], int(row["reason"])
        if reason == ALWAYS:
            scope, hits = Scope(None, ()), [trail.hit(place)]
        elif self.rule.explains:
            hits = trail.behind(place, scope.memory, whole=rung == NOTICE)
        else:
            hits = [trail.hit(place)]
        if not (case := self.correlator.alarm(scope, hits)):
            return
        # What a packet's sender can forge must not lead to a block. It is still news about a host.
        rung = 0 if rung == FORGEABLE and not scope.acts and self.actions[0] == NOTIFY else rung
        note = "the evidence could be spoofed" if rung == FORGEABLE else scope.notice
        note = _NOTES.get(reason, REASONS.get(reason)) if rung == NOTICE else note
        rung = -1 if scope.notice else rung
        deed = rung >= 0 and self.actions[rung] != NOTIFY and bool(case.new_hosts)
        if scope.acts or not case.reports or rung > case.rung or deed:
            case.rung = max(case.rung, rung)
            source = hits[-1].source if scope.acts else None
            yield self._report(case, hits[-1].time, note, rung, level - self.shifts[row["scope"]], source)

    def _guarded(self, decision: Decision, event: Any, marks: int, doubted: bool) -> Iterator[Decision]:
        """A decision about an address, after the guards; and one about its range, if that is blocked with it."""
        assert self.guard
        assert decision.source
        if doubted and (why := next((text for mark, text in SPARED.items() if marks & mark), None)):
            yield replace(decision, note=None, wanted=self.actions[-1], withheld=why)
        elif decision.action == NOTIFY:
            yield decision
        elif why := self.guard.protected.find(decision.source):
            yield replace(
                decision, action=NOTIFY, rung=None, wanted=decision.action, withheld=f"the source is {why}"
            )
        elif decision.rung != len(self.actions):
            yield replace(decision, block_seconds=self.block_seconds, forwarded=bool(event["forwarded"]))
        else:
            sentence = self.guard.sentence(
                decision.source, event["source"], event["time"], self.block_seconds, marks
            )
            yield (
                decision := replace(
                    decision, block_seconds=sentence.seconds, forwarded=bool(event["forwarded"])
                )
            )
            if sentence.range and decision.action == "block":
                note = "many sources in this range, and no ordinary user"
                yield replace(
                    decision, source=sentence.range, block_seconds=sentence.range_seconds, note=note
                )

    def _report(
        self,
        case: Case,
        now: float,
        note: str | None,
        rung: int = -1,
        level: float | None = None,
        source: str | None = None,
    ) -> Decision:
        incident, seconds, (host, user) = case.incident, round(now - case.offset, 6), case.subject()
        self.correlator.reported(case, now)
        believes = level is not None and self.filter.mode == Mode.BELIEF
        told = self.rule.explains
        return Decision(
            time=stamp(seconds),
            seconds=seconds,
            source=source,
            action=self.actions[rung] if rung >= 0 else NOTIFY,
            rung=rung + 1 if rung >= 0 else None,
            belief=round(self.belief(level or 0.0), 6) if believes else None,
            evidence=incident.clues() if told else (),
            note=note,
            host=host,
            user=user,
            incident=incident.id,
            hosts=tuple(heaviest(incident.hosts)[:MOST_HOSTS]),
            story=incident.story() if told else "",
        )

    def belief(self, level: float) -> float:
        """P(intrusion) at this level."""
        return 1 / (1 + math.exp(-max(-700.0, level + self.filter.prior)))


def _news(case: Case) -> str:
    hosts = [f"on {listed(case.new_hosts)}"] * bool(case.new_hosts)
    return "now also: " + "; ".join([*hosts, *dict.fromkeys(case.news)])
