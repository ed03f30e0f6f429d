"""The level at which a rule meets a false-alarm budget, from a replay of quiet time that it did not fit to.

Showing one false alarm a week takes three clean weeks, and users bring days. So the replay is backed by a
tail: above the k-th highest declustered peak u, peaks are taken to fall off as exp(-(h - u) / s).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.intervals import prediction_interval
from tocsin.core.units import DAY, WEEK
from tocsin.identify.encode import Encoder
from tocsin.identify.records import STEP, Records
from tocsin.respond.decider import NOTIFY, Decider, Response
from tocsin.respond.detector import DetectionRule
from tocsin.respond.ladder import HOLD, Filter, peaks
from tocsin.respond.policy.model import Rate

TAIL_PEAKS = 20
ENOUGH_ALARMS = 3  # that the budget allows in the replay, for the replay alone to show it
OUTLIER_CHANCE = 0.02
HEADROOM = 2.0  # the drift is at least this many times the evidence that quiet time brings
USUAL_EVIDENCE = 5.0  # more than this at once is no steady trickle


@dataclass(frozen=True)
class Tail:
    """`count` peaks lie above `start`, by `scale` on average; on a logarithmic scale if `heavy`."""

    start: float
    scale: float
    count: int
    heavy: bool

    @classmethod
    def fit(cls, levels: Floats, count: int, heavy: bool) -> "Tail":
        ordered = np.sort(np.append(np.log1p(levels) if heavy else levels, 0.0))[::-1]
        count = min(count, len(ordered) - 1)
        excess = ordered[:count] - ordered[count]
        return cls(float(ordered[count]), max(float(excess.mean()) if count else 0.0, 0.05), count, heavy)

    def level(self, expected: float) -> float:
        """The level that this many peaks are expected to reach."""
        level = self.start + self.scale * math.log(max(self.count / expected, 1.0))
        return math.expm1(min(level, 40.0)) if self.heavy else level

    def above(self, level: float, widen: float = 0.0) -> float:
        """The peaks expected at or above a level, with the tail `widen` standard errors heavier."""
        depth = max(0.0, (math.log1p(level) if self.heavy else level) - self.start) / self.scale
        error = widen / math.sqrt(max(self.count, 1))
        # The errors of the count and of the scale are independent; share the widening between them.
        share = math.hypot(1.0, depth)
        return max(self.count, 1) * math.exp(error / share - depth * math.exp(-error * depth / share))


@dataclass(frozen=True)
class Replay:
    """A rule's evidence over `seconds` of quiet time. Each block is its events, and their evidence."""

    blocks: Sequence[tuple[Records, Records]]
    seconds: float
    rule: DetectionRule
    response: Response
    encoder: Encoder = field(repr=False)
    entity_hours: int = 0
    """Where a scope acts: the hours in which each of its entities was active, summed."""

    @property
    def filter(self) -> Filter:
        return self.rule.filter(self.response.onset)

    def shifted(self, shifts: Mapping[str, float]) -> "Replay":
        return replace(self, rule=replace(self.rule, shifts=shifts))

    def steadied(self) -> "Replay":
        """With the drift at which each scope's level keeps falling back to 0 in quiet time."""
        extra = {}
        for number, (name, scope) in enumerate(zip(self.rule.terms, self.rule.scopes, strict=True)):
            if scope.field is None and scope.share:
                own = (rows["value"][rows["scope"] == number] for _, rows in self.blocks)
                rate = (
                    sum(float(values.clip(0, USUAL_EVIDENCE).sum()) for values in own) * STEP / self.seconds
                )
                extra[name] = round(max(0.0, HEADROOM * rate - self.rule.drift), 6)
        return replace(self, rule=replace(self.rule, extra_drifts=extra))

    def decider(self, thresholds: list[float]) -> Decider:
        response = replace(self.response, thresholds=thresholds, actions=[NOTIFY] * len(thresholds))
        return Decider(self.rule, response, self.encoder)

    def incidents(self, thresholds: list[float], most: float = math.inf) -> list[int]:
        """How many incidents would have reached each rung. Counting stops once the first has over `most`."""
        reached: list[set[tuple[int, int | None]]] = [set() for _ in thresholds]
        for block, (events, evidence) in enumerate(self.blocks):
            for decision in self.decider(thresholds).decide(events, evidence):
                if decision.rung:
                    reached[decision.rung - 1].add((block, decision.incident))
                if len(reached[0]) > most:
                    return [len(own) for own in reached]
        return [len(own) for own in reached]

    @cached_property
    def _peaks(self) -> list[Records]:
        span = DAY / 4 if self.rule.scopes[0].acts else HOLD
        return [peaks(evidence, self.filter, span) for _, evidence in self.blocks]

    def peaks(self, scope: int | None = None) -> Floats:
        """One scope's peak levels, or all scopes' less their shifts. Those close in time count as one."""
        found = [np.zeros(0)]
        for rows in self._peaks:
            rows = rows if scope is None else rows[rows["scope"] == scope]
            levels = rows["level"] - self.rule.scope_shifts[rows["scope"]] * (scope is None)
            found.append(levels if self.rule.scopes[0].acts else _declustered(rows["time"], levels))
        return np.concatenate(found).clip(0)


def _declustered(times: Floats, levels: Floats) -> Floats:
    """The highest level of each half hour, unless a neighbour has a higher one."""
    periods, where = np.unique(times // HOLD, return_inverse=True)
    highest = np.full(len(periods), -np.inf)
    np.maximum.at(highest, where, levels)
    adjacent = np.diff(periods) == 1
    beaten = np.zeros(len(periods), np.bool_)
    beaten[1:] |= adjacent & (highest[:-1] >= highest[1:])
    beaten[:-1] |= adjacent & (highest[1:] > highest[:-1])
    return highest[~beaten]


def _aim(allowed: float) -> float:
    """One standard error short, so that new data meets the budget more often than not."""
    return allowed * math.exp(-1 / math.sqrt(allowed + 1))


def tail_level(replay: Replay, scope: int, per_second: float, share: float) -> float:
    """The level at which the tail of one scope's peaks keeps within this share of the budget."""
    allowed = per_second * replay.seconds
    return Tail.fit(replay.peaks(scope), max(TAIL_PEAKS, round(3 * allowed)), False).level(
        _aim(allowed) * share
    )


def share_budget(
    replay: Replay, per_second: float, floors: Mapping[str, float]
) -> tuple[dict[str, float], float]:
    """The shifts at which each scope has its share of the budget, and the level that the floors then ask for."""
    levels = {}
    total = sum(scope.share for scope in replay.rule.scopes)
    for number, (name, scope) in enumerate(zip(replay.rule.terms, replay.rule.scopes, strict=True)):
        if scope.share:
            levels[name] = max(floors[name], tail_level(replay, number, per_second, scope.share / total))
    shifts = {name: round(levels.get(name, 0) and levels[name] - min(levels.values()), 3) for name in floors}
    return shifts, max(floors[name] - shifts[name] for name in floors)


def meet_budget(replay: Replay, per_second: float, floor: float = 0.0) -> float:
    """The lowest level, from `floor` up, at which both the replay and its tail keep within the budget."""
    allowed, levels = per_second * replay.seconds, replay.peaks()
    low = max(floor, 1e-6)
    if allowed < TAIL_PEAKS:
        tail = Tail.fit(levels, max(TAIL_PEAKS, round(3 * allowed)), replay.rule.heavy)
        low = max(low, tail.level(_aim(allowed)) + 1e-6)
    elif len(levels) > 3 * allowed:
        low = max(low, float(np.sort(levels)[-round(3 * allowed)]))
    limit = round(allowed) if allowed < TAIL_PEAKS else math.floor(_aim(allowed))

    def too_many(level: float) -> bool:
        return replay.incidents([level], limit)[0] > limit

    if not too_many(low):
        return low
    high = max(low, levels.max(initial=0)) * 1.001
    while too_many(high):
        low, high = high, 2 * high
    while high > low * 1.01:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if too_many(middle) else (low, middle)
    return high


def false_alarm_rates(
    replay: Replay, thresholds: list[float], budget: float | None, suspected: int
) -> list[Rate]:
    """Each rung's rate, and its interval on later logs as long as these.

    The first is read from the tail where the replay is too short to show it. The `suspected` episodes may have been
    harmless, and may come again, so the upper end counts them.
    """
    weeks = replay.seconds / WEEK
    rates: list[Rate] = []
    for rung, count in enumerate(replay.incidents(thresholds)):
        short = count < ENOUGH_ALARMS and (budget is None or budget * replay.seconds < ENOUGH_ALARMS)
        expected = float(count)
        if short and rung == 0:
            expected = Tail.fit(replay.peaks(), TAIL_PEAKS, replay.rule.heavy).above(thresholds[0])
        low = prediction_interval(count)[0]
        high = prediction_interval(max(count, expected) + suspected)[1]
        per_week, least, most = (
            float(f"{round(n / weeks, 6):.3g}") for n in (expected, min(low, expected), high)
        )
        rates.append(Rate(per_week=per_week, low=least, high=most, replayed=count, extrapolated=short))
    return rates


def outlier_level(levels: Floats, most: int) -> float:
    """The level above which a peak does not belong with the others. The `most` highest cannot lift it."""
    ordered = np.sort(np.append(levels, 0.0))[::-1][: most + TAIL_PEAKS + 1]
    count = len(ordered) - 1
    most = min(most, count // 2)
    if count < 4:
        return 0.0
    scale = (ordered[:-1].clip(max=ordered[most]) - ordered[-1]).sum() / (count - most)
    return float(ordered[-1] + scale * math.log(count / OUTLIER_CHANCE))
