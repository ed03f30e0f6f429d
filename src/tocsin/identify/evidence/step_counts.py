"""Alerts counted by step, and Hammar and Stadler's count model as a kind of evidence."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.config import Config
from tocsin.identify.counts import CountModel
from tocsin.identify.evidence.base import Entities, Evidence, Reasons
from tocsin.identify.records import STEP, Keys, Records, reason

MIN_DRIFT = 1e-3
COUNT = reason("count")


def step_sums(times: Floats, values: Floats) -> Floats:
    """The sum of the values over each step that has any."""
    starts = np.flatnonzero(np.diff(times // STEP, prepend=-1))
    return np.add.reduceat(values, starts, dtype=np.float64) if len(times) else np.zeros(0)


def count_histogram(stretches: Iterable[Records], seconds: float) -> tuple[Floats, Floats]:
    """The counts that steps had, and how many steps had each, over `seconds` in all."""
    sums = np.concatenate(
        [np.zeros(0), *(step_sums(events["time"], events["count"]) for events in stretches)]
    )
    counts, steps = np.unique(sums, return_counts=True)
    return np.append(0.0, counts), np.append(max(1.0, seconds / STEP - len(sums)), steps)


def drift_of(model: CountModel) -> float:
    """The evidence against an intrusion that an empty step brings."""
    return max(MIN_DRIFT, -float(model.log_ratio([0])[0]))


class StepCounts(Evidence[Config]):
    """The log-likelihood ratio of each step's count, given bit by bit as the count grows."""

    def __init__(self, counts: CountModel, entities: Entities):
        super().__init__(Config(), entities)
        self.counts = counts
        self.state["step"] = np.zeros(2)  # its number, and its count so far

    def score(self, events: Records, keys: Keys, values: Floats, reasons: Reasons) -> None:
        state: Any = self.state["step"]
        steps, counts = np.append(state[0], events["time"] // STEP), np.append(state[1], events["count"])
        totals = counts.cumsum()
        totals -= np.maximum.accumulate((totals - counts) * (np.diff(steps, prepend=-1) != 0))
        state[:] = steps[-1], totals[-1]
        distinct, inverse = np.unique([totals[1:], totals[1:] - counts[1:]], return_inverse=True)
        after, before = self.counts.log_ratio(distinct)[inverse].reshape(2, -1)
        values[:], reasons[:] = after - before, COUNT
