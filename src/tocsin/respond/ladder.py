"""From evidence to alarms: the belief filter, and the ladder of stops on top of it.

The filter is the stopping model's. In odds R, a step with log-likelihood ratio z gives
R' = e^z (R + p) / (1 - p), for the onset chance p. Empty steps have z = -d, and draw R towards a resting
value R*, the prior. The level x = ln(R / R*) after n of them is ln(1 + g^n (e^x - 1)), with
g = e^-d / (1 - p). So silence costs nothing to compute, and an alarm comes with the event that causes it.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.compiled import kernel, rule
from tocsin.core.units import DAY, HOUR, MINUTE
from tocsin.identify.records import STEP, Records, append, chunks
from tocsin.identify.table import Table, claim

HOLD = 30 * MINUTE
MAX_BELIEFS = 1_100_000

BELIEF = np.dtype(
    [
        ("level", "f8"),
        ("unspoofable", "f8"),  # the level without evidence that could be forged
        ("time", "f8"),
        ("alarmed", "f8"),
        ("doubted", "f8"),  # the last alarm that needed forgeable evidence
        ("used", "i1"),  # stops
        ("scope", "i1"),
    ],
    align=True,
)
ALARM = np.dtype([("row", "i8"), ("rung", "i8"), ("level", "f8")])
PEAK = np.dtype([("time", "f8"), ("level", "f8"), ("scope", "i8")])
# Alarms that are off the ladder, and only ever notify.
NOTICE, FORGEABLE = -1, -2


class Mode(IntEnum):
    """How a rule's evidence adds up."""

    BELIEF = 0
    CUSUM = 1
    STATISTIC = 2


_BELIEF, _CUSUM = int(Mode.BELIEF), int(Mode.CUSUM)


@dataclass(frozen=True)
class Filter:
    """How one rule's level moves. `drift` is d, and `onset` is p. Each scope adds its extra drift to d."""

    mode: Mode
    drift: float = 0.0
    onset: float = 0.0
    extra_drifts: tuple[float, ...] = (0.0,)

    @property
    def decay(self) -> float:
        """-ln g."""
        return self.drift + math.log1p(-self.onset)

    @property
    def decays(self) -> Floats:
        """-ln g of each scope."""
        return np.asarray(self.decay + np.array(self.extra_drifts))

    @property
    def prior(self) -> float:
        """ln R*, the log-odds at level 0."""
        return math.log(self.onset) - math.log(math.expm1(self.decay))


@rule
def _moved(mode: int, decay: float, level: float, before: float, now: float, value: float) -> float:
    fall = decay * (math.floor(now / STEP) - math.floor(before / STEP))
    if mode == _CUSUM:
        return max(0.0, level - fall) + value
    if mode != _BELIEF:
        return value
    if fall > 0.0 and level > 0.0:
        excess = level + math.log(-math.expm1(-level)) - fall
        level = max(excess, 0.0) + math.log1p(math.exp(-abs(excess)))
    return max(0.0, level + value)


@rule
def belief_key(scope: Any, entity: Any) -> Any:
    return np.uint64(entity) ^ (np.uint64(scope) << np.uint64(56))


@kernel
def _climb(
    evidence: Records,
    beliefs: Any,
    settings: Any,
    thresholds: Floats,
    limits: Floats,
    levels: Floats,
    alarms: Records,
) -> int:
    """On the way in, `limits` holds each row's shift; on the way out, its threshold."""
    mode, decays, hold, refill = settings
    count, top = 0, len(thresholds) - 1
    for i in range(len(evidence)):
        row = evidence[i]
        now, value, decay = row["time"], float(row["value"]), decays[row["scope"]]
        slot = claim(beliefs[0], beliefs[1], belief_key(row["scope"], row["key"]), now)
        own = beliefs[1][slot]
        level = sure = _moved(mode, decay, own["level"], own["time"], now, value)
        if row["spoofable"] or own["unspoofable"] != own["level"]:
            sure = _moved(
                mode, decay, own["unspoofable"], own["time"], now, 0.0 if row["spoofable"] else value
            )
        own["level"], own["unspoofable"], own["time"], own["scope"] = level, sure, now, row["scope"]
        levels[i] = level
        if now - own["alarmed"] >= (refill if own["used"] > top else DAY):
            own["used"] = 0
        beliefs[0][slot]["worth"] += HOUR * min(sure, 24.0) + DAY * own["used"]
        rung = min(own["used"], top)
        threshold = limits[i] = max(1e-6, thresholds[rung] + limits[i])
        if row["reason"] < 0:
            rung = NOTICE
        elif sure >= threshold:
            own["level"] = own["unspoofable"] = 0.0
            repeat = own["used"] > top or top == 0
            if repeat and now - own["alarmed"] < hold:
                continue
            own["used"], own["alarmed"] = rung + 1, now
        elif level >= threshold:
            own["level"] = sure
            if now - max(own["doubted"], own["alarmed"]) < hold:
                continue
            rung, own["doubted"] = FORGEABLE, now
        else:
            continue
        alarms[count]["row"], alarms[count]["rung"], alarms[count]["level"] = i, rung, level
        count += 1
    return count


class Ladder:
    """Raises alarms on each entity. `thresholds` are levels, the first rung first.

    After an alarm the level returns to 0. The top rung can repeat, once in `hold` seconds. The stops refill
    `refill` seconds after the top rung, or a day after another.
    """

    def __init__(self, filter: Filter, thresholds: list[float], hold: float = HOLD, refill: float = DAY):
        self.filter, self.thresholds = filter, np.array(thresholds, np.float64)
        refill = max(refill, hold) if len(thresholds) > 1 else refill
        self._settings = int(filter.mode), filter.decays, float(hold), float(refill)
        self.beliefs = Table(BELIEF, MAX_BELIEFS)

    def highest(self, now: float, shifts: Floats) -> float:
        """The level, less its scope's shift, of the entity that is nearest to an alarm at this time."""
        rows = self.beliefs.values
        rows = rows[rows["time"] > now - HOUR] if len(rows) > 1000 else rows
        fall = self.filter.decays.take(rows["scope"], mode="clip") * (now - rows["time"]).clip(0) / STEP
        levels = np.logaddexp(0, rows["level"] - fall + np.log(-np.expm1(-rows["level"].clip(1e-300))))
        return float((levels - shifts.take(rows["scope"], mode="clip")).max(initial=0.0))

    def climb(self, evidence: Records, limits: Floats) -> tuple[Records, Floats]:
        """The alarms, and the level after each row. `limits` gives each row's shift, and gets its threshold."""
        levels, alarms = np.empty(len(evidence)), np.empty(len(evidence), ALARM)
        beliefs = self.beliefs.open(len(evidence))
        count = _climb(evidence, beliefs, self._settings, self.thresholds, limits, levels, alarms)
        return alarms[:count].copy(), levels


_EPISODE = np.dtype([("level", "f8"), ("time", "f8"), ("peak", "f8"), ("peak_time", "f8"), ("scope", "i8")])


@kernel
def _peaks(evidence: Records, episodes: Any, mode: int, decays: Floats, span: float, ended: Records) -> int:
    count = 0
    for i in range(len(evidence)):
        row = evidence[i]
        now = row["time"]
        own = episodes[1][claim(episodes[0], episodes[1], belief_key(row["scope"], row["key"]), now)]
        decay, since = decays[row["scope"]], now - own["peak_time"]
        fallen = _moved(mode, decay, own["level"], own["time"], now, 0.0) < own["peak"] / 2
        if own["peak"] and since > span and (fallen or since > 8 * span):
            peak = ended[count]
            peak["time"], peak["level"], peak["scope"] = own["peak_time"], own["peak"], own["scope"]
            own["level"], own["peak"], count = 0.0, 0.0, count + 1
        own["level"] = _moved(mode, decay, own["level"], own["time"], now, float(row["value"]))
        own["time"], own["scope"] = now, row["scope"]
        if own["level"] > own["peak"]:
            own["peak"], own["peak_time"] = own["level"], now
    return count


def peaks(evidence: Records, filter: Filter, span: float) -> Records:
    """The highest level of each episode. It lasts `span` beyond its peak, and on while the level is high."""
    episodes, found = Table(_EPISODE, 5 * MAX_BELIEFS), np.zeros(0, PEAK)
    for _, rows in chunks(evidence):
        ended = np.zeros(len(rows), PEAK)
        append(
            found,
            ended[: _peaks(rows, episodes.open(len(rows)), int(filter.mode), filter.decays, span, ended)],
        )
    still = episodes.values[episodes.values["peak"] > 0]
    append(found, still[["peak_time", "peak", "scope"]].astype(PEAK))
    return found
