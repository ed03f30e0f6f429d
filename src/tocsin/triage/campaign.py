"""Spend one budget with one strategy, and measure as it goes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.triage.consensus.answers import Answers
from tocsin.triage.learner import Learner
from tocsin.triage.team import Crowd

_GROWTH = 0.15
_SMALLEST_BATCH = 4


@dataclass(frozen=True)
class Campaign:
    """At each cost of the grid, the `accuracy` and the criteria's `weights`; and at the end, all the answers."""

    accuracy: Floats
    weights: Floats
    answers: Answers


def run_campaign(
    learner: Learner,
    crowd: Crowd,
    grid: Floats,
    measure: Callable[[Learner], float],
    batch: int | None = None,
) -> Campaign:
    """Buy answers in batches, retraining after each. Every question is paid for, refusals and audits too.

    The accuracy at a cost comes only from answers that this much has paid for. Without `batch`, a batch grows
    with the answers so far.
    """
    rows: list[tuple[int, int, int]] = []
    spent, accuracy, weights = 0.0, [], []
    waiting: tuple[int, int] | None = None  # crosses a point of the grid, and is asked once that is measured
    for limit in grid + 1e-9:
        while waiting is None or spent + learner.costs[waiting[1]] <= limit:
            before = len(rows)
            settled = learner.beliefs.settled() if learner.strategy.teach else {}
            size = batch or max(_SMALLEST_BATCH, round(_GROWTH * before))
            plan = learner.plan(crowd.allowed, 1 - spent / grid[-1])
            plan.drop(waiting[:1] if waiting else [])
            while len(rows) - before < size:
                waiting = waiting or plan.take(spent + learner.costs <= grid[-1] + 1e-9)
                if waiting is None or spent + learner.costs[waiting[1]] > limit:
                    break
                spent += learner.costs[waiting[1]]
                rows.append((*waiting, crowd.ask(*waiting, waiting[0] in settled)))
                waiting = None
            if len(rows) == before:
                break
            learner.update(Answers.of(rows))
        accuracy.append(measure(learner))
        weights.append(list(learner.weights.values()))
    return Campaign(np.array(accuracy), np.array(weights), Answers.of(rows))
