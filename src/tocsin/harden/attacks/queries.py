"""An evasion of any model, by asking it alone. It proves nothing: the true cost may be lower.

Starts come from greedy moves down the model's score, and from the nearest rows that it lets through. Each
start is then made cheaper by batches of trial rows, of which the cheapest that still evades is kept.
"""

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.harden.attacks.found import Found
from tocsin.harden.constraints import Space
from tocsin.harden.models.model import Model

ROUNDS = 30  # of refinement at an effort of 1
_BATCH = 192
_MOST_FEATURES = 256  # tried in one greedy step
_STEPS = np.geomspace(1e-3, 1, 7)


class QueryAttack:
    method, threads = "queries", False

    def __init__(self, model: Model, space: Space, x: Floats, effort: float) -> None:
        self.model, self.space, self.rounds = model, space, max(1, int(ROUNDS * effort))
        self.passed = x[~model.flags(x)][: min(5000, 5_000_000 // x.shape[1])]

    def __call__(self, row: Floats, seed: int, slack: float) -> Found:
        rng = np.random.default_rng(seed)
        starts = [start for start in (self._descend(row, rng), self._borrow(row, rng)) if start is not None]
        if not starts:
            return Found()
        ends = np.array([self._refine(row, start, rng, self.rounds // 3) for start in starts])
        best = self._refine(row, ends[self.space.cost(row, ends).argmin()], rng, self.rounds)
        if slack:  # a verdict on the very boundary can depend on the size of the batch
            best = self.space.repair(row, (row + (1 + slack) * (best - row))[None])[0]
        return Found(best, float(self.space.cost(row, best)))

    def _best(self, row: Floats, trials: Floats) -> Floats | None:
        passing = trials[~self.model.flags(trials)] if len(trials) else trials
        return passing[self.space.cost(row, passing).argmin()] if len(passing) else None

    def _borrow(self, row: Floats, rng: np.random.Generator) -> Floats | None:
        near = self.space.repair(row, self.passed)
        found = self._best(row, near[np.argsort(self.space.cost(row, near))[:_BATCH]])
        if found is not None:
            return found
        low, high = self.space.limits(row)
        anywhere = low + (high - low) * rng.choice([0, 1, *rng.random(3)], (4 * _BATCH, len(row)))
        return self._best(row, self.space.repair(row, np.vstack([near, anywhere])))

    def _moves(self, row: Floats, at: Floats, rng: np.random.Generator) -> Floats:
        """Rows that differ from `at` in one feature or one choice."""
        space, (low, high) = self.space, self.space.limits(row)
        chosen = rng.permutation(np.flatnonzero((low < high) & ~space.chosen))[:_MOST_FEATURES]
        steps = np.concatenate([np.outer(_STEPS, (edge - at)[chosen]) for edge in (low, high)])
        steps = np.where(space.integer[chosen], np.sign(steps) * np.ceil(np.abs(steps)), steps)
        moves = np.unique(
            np.column_stack([np.tile(chosen, len(steps)), steps.ravel()])[steps.ravel() != 0], axis=0
        )
        trials, features = np.tile(at, (len(moves), 1)), moves[:, 0].astype(int)
        trials[np.arange(len(moves)), features] += moves[:, 1]
        for choice in space.choices:
            switched = np.tile(at, (min(len(choice.options), _MOST_FEATURES), 1))
            switched[:, choice.features] = rng.permutation(choice.options)[:_MOST_FEATURES]
            trials = np.vstack([trials, switched])
        return space.repair(row, trials)

    def _descend(self, row: Floats, rng: np.random.Generator) -> Floats | None:
        at, best = row, None
        for _ in range(self.rounds):
            trials = self._moves(row, at, rng)
            if best is not None:
                trials = trials[self.space.cost(row, trials) < self.space.cost(row, best)]
            if not len(trials):
                break
            margins = self.model.margin(np.vstack([at, trials]))
            if (found := self._best(row, trials[margins[1:] <= 0])) is not None:
                best = found
            # The square root favours long strides, of which fewer are needed.
            worth = (
                (margins[0] - margins[1:]) * (margins[1:] > 0) / np.sqrt(self.space.cost(at, trials) + 1e-300)
            )
            if worth.max() <= 0:
                break
            at = trials[worth.argmax()]
        return best

    def _refine(self, row: Floats, best: Floats, rng: np.random.Generator, rounds: int) -> Floats:
        space, shape = self.space, (_BATCH, len(row))
        for _ in range(rounds):
            change, cost = np.nan_to_num(best - row), float(space.cost(row, best))
            # Take back all or part of some changes, and spend some of the saving on one feature.
            share = 10 ** rng.uniform(-np.log10(2 * np.count_nonzero(change)), 0, (_BATCH, 1))
            taken = np.minimum(1, 10 ** rng.uniform(-3, 1, (_BATCH, 1))) * (rng.random(shape) < share)
            for choice in space.choices:
                taken[:, choice.features] = taken[:, choice.features[:1]]
            trials = row + change * (1 - taken)
            odds = 1 / len(row) + (change != 0) / np.count_nonzero(change)
            lever = rng.choice(len(row), _BATCH, p=odds / odds.sum())
            way = np.where(change[lever] != 0, np.sign(change[lever]), rng.choice([-1, 1], _BATCH))
            spend = (cost - space.cost(row, trials)) * rng.uniform(-0.5, 1, _BATCH).clip(0)
            trials[np.arange(_BATCH), lever] += way * spend / space.price[lever]
            trials = space.repair(row, trials)
            if (found := self._best(row, trials[space.cost(row, trials) < cost])) is not None:
                best = found
        return best
