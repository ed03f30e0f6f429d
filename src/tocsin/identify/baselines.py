"""The simple statistics that a policy is compared with, as kinds of evidence."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.core.arrays import Floats
from tocsin.core.compiled import kernel
from tocsin.core.config import Config
from tocsin.identify.evidence.base import Entities, Evidence, Reasons
from tocsin.identify.evidence.rarity import RarityModel
from tocsin.identify.evidence.step_counts import COUNT
from tocsin.identify.records import NO_KEY, STEP, Keys, Records, joined
from tocsin.identify.table import claim, find
from tocsin.logs.normalise.tactics import TACTICS

Weigh = Callable[[Records], NDArray[Any]]

MAX_KEYS = 5_000_000
SEVERITY_SCORE = np.array([25, 5, 25, 50, 75, 100])  # none, then info to critical
QUEUED = np.dtype([("time", "f8"), ("key", "u8"), ("item", "u4"), ("weight", "f4")])
TOTAL = np.dtype([("total", "f8")])
SEEN = np.dtype([("at", "f8", len(TACTICS))])


@kernel
def _slide(
    queue: Records, first: int, span: float, distinct: bool, totals: Any, items: Any, sums: Floats
) -> int:
    """Write the sums of the rows from `first` on, and return the oldest row still in the window."""
    oldest = 0
    for i in range(first, len(queue)):
        while True:
            leaving = queue[oldest]["time"] <= queue[i]["time"] - span
            row, change = queue[oldest if leaving else i], -1.0 if leaving else 1.0
            total = totals[1][claim(totals[0], totals[1], row["key"], row["time"])]
            present = 0.0
            if distinct:
                pair = (row["key"] << np.uint64(32)) | np.uint64(row["item"])
                item = items[1][claim(items[0], items[1], pair, row["time"])]
                item["total"] += change
                present = item["total"] - (not leaving)
            if not present:
                total["total"] += change * row["weight"]
            if not leaving:
                break
            oldest += 1
        sums[i - first] = total["total"]
    return oldest


class SlidingWindow(Evidence[Config]):
    """The weight of an entity's events in a sliding window or, with `distinct`, of its distinct signatures.

    Weights are multiples of 1/64, so that their sums are exact however the batches fall.
    """

    def __init__(self, span: float, weigh: Weigh, entities: Entities, distinct: bool = False):
        super().__init__(Config(), entities)
        self.span, self.weigh, self.distinct, self._queue = span, weigh, distinct, np.zeros(0, QUEUED)
        self.table("totals", TOTAL, MAX_KEYS)
        self.table("items", TOTAL, MAX_KEYS)

    def score(self, events: Records, keys: Keys, values: Floats, reasons: Reasons) -> None:
        weights = self.weigh(events)
        counted = np.flatnonzero((keys != NO_KEY) & (weights > 0))
        rows, sums = np.zeros(len(counted), QUEUED), np.zeros(len(counted))
        rows["time"], rows["key"], rows["weight"] = events["time"][counted], keys[counted], weights[counted]
        rows["item"] = events["signature"][counted]
        queue = joined(self._queue, rows)
        tables = self.open("totals", len(rows)), self.open("items", len(rows) * self.distinct)
        self._queue = queue[_slide(queue, len(self._queue), self.span, self.distinct, *tables, sums) :]
        values[counted], reasons[counted] = sums, COUNT


@kernel
def _count_tactics(events: Records, keys: Keys, seen: Any, span: float, counts: Floats) -> None:
    for i in range(len(events)):
        now, bits = events[i]["time"], events[i]["tactics"]
        row = seen[1][claim(seen[0], seen[1], keys[i], now) if bits else find(seen[0], keys[i])]
        for k in range(len(row["at"])):
            if bits >> k & 1:
                row["at"][k] = now
            counts[i] += now - row["at"][k] < span


class Tactics(SlidingWindow):
    """An entity's distinct signatures in a window, once that holds at least `least` tactics."""

    def __init__(self, span: float, least: int, entities: Entities):
        super().__init__(span, ones, entities, distinct=True)
        self.least = least
        self.table("seen", SEEN, MAX_KEYS)

    def score(self, events: Records, keys: Keys, values: Floats, reasons: Reasons) -> None:
        super().score(events, keys, values, reasons)
        tactics = np.zeros(len(events))
        _count_tactics(events, keys, self.open("seen", len(events)), self.span, tactics)
        reasons[tactics < self.least] = 0


class Counts(Evidence[Config]):
    """Each alert as it comes: the increments of a CUSUM."""

    def score(self, events: Records, keys: Keys, values: Floats, reasons: Reasons) -> None:
        values[:], reasons[:] = events["count"], COUNT


def ones(events: Records) -> Floats:
    return np.ones(len(events))


def alerts(events: Records) -> NDArray[Any]:
    return events["count"]


def severity_scores(events: Records) -> NDArray[Any]:
    return np.asarray(SEVERITY_SCORE[events["severity"]] * events["count"])


def rarity(model: RarityModel, entities: Entities) -> Weigh:
    """Weigh a signature by minus the logarithm of the share of quiet hours in which it fired."""

    def weight(name: str) -> float:
        hours = sum(model.signatures[name].hours) if name in model.signatures else 0.0
        return round(64 * max(0.0, math.log((model.hours + 1) / (hours + 0.5)))) / 64

    return lambda events: entities.by_signature(events, weight)


def cusum_allowance(counts: Floats, steps: Floats) -> float:
    """The usual choice: half a standard deviation above the mean count of a quiet step."""
    mean = float(np.average(counts, weights=steps))
    return mean + math.sqrt(np.average((counts - mean) ** 2, weights=steps)) / 2 + STEP * 1e-6
