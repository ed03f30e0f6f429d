"""A causal bandit: Thompson sampling, with an arm for each set and each choice of its levels.

Arms are normal, with one variance that is learned. An effect that the observations identify starts from the
causal prior, which counts for at most a few pulls, so that a wrong graph is soon outvoted.
"""

import math
from itertools import product

import numpy as np

from tocsin.causal.methods.search import causal_prior
from tocsin.causal.records import Choice, Knowledge
from tocsin.causal.space import Setting, Space
from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.core.intervals import Estimate
from tocsin.core.seeds import generator

MAX_ARMS = 10_000
_MOST_PULLS = 10  # that the prior is worth


class Bandit:
    def __init__(self, space: Space, known: Knowledge, seed: int) -> None:
        self.space, self.known, self.seed = space, known, seed
        if ranged := [name for name, control in space.problem.controls.items() if not control.levels]:
            raise TocsinError(f"a bandit needs `levels` for every control, and {ranged[0]} has a range")
        counts = np.array([len(control.levels or ()) for control in space.controls])
        sizes = {group: np.where(space.mask(group), counts, 1).tolist() for group in space.groups}
        if (arms := sum(map(math.prod, sizes.values()))) > MAX_ARMS:
            raise TocsinError(f"found {arms:,} arms; the limit is {MAX_ARMS:,}. Use cbo, or fewer levels")
        self.places = {
            g: np.array(list(product(*map(range, own)))) / (counts - 1) for g, own in sizes.items()
        }
        self._offered = [space.setting(group, u) for group, places in self.places.items() for u in places]
        self.prior = causal_prior(space, known, True, seed)
        self._stage = -1

    def propose(self, may_observe: bool) -> Setting:
        mean, sd = self._posterior()
        rng = generator(self.seed, "pull", self._read)
        count = len(self._offered)
        unknown = np.flatnonzero(np.isinf(sd[:count]))
        if len(unknown):
            return self.arms[int(rng.choice(unknown))]
        return self.arms[int((mean[:count] + sd[:count] * rng.standard_normal(count)).argmin())]

    def best(self) -> Choice:
        """The arm with the best pessimistic estimate, as one lucky pull proves little."""
        mean, sd = self._posterior()
        arm = int(np.where(self._sums[0] > 0, mean + sd, np.inf).argmin())
        return Choice(self.arms[arm], Estimate(self.space.problem.sign * float(mean[arm]), float(sd[arm])))

    def _start_stage(self) -> None:
        self._stage, self._read = self.known.stage, 0
        self.arms = list(self._offered)
        self._numbers = {frozenset(arm.items()): number for number, arm in enumerate(self.arms)}
        # Rows: pulls, their mean and their squared deviations; the prior's mean, and its precision.
        self._sums = np.zeros((5, len(self.arms)))
        start = 0
        for group, places in self.places.items():
            if self.prior and self.prior.knows(self._stage, group):
                draws = self.prior.draws(self._stage, group, places)
                self._sums[3:, start : start + len(places)] = draws.mean(1), 1 / (draws.var(1) + 1e-100)
            start += len(places)

    def _posterior(self) -> tuple[Floats, Floats]:
        if self._stage != self.known.stage:
            self._start_stage()
        for trial in self.known.trials[self._read :]:
            if trial.stage == self._stage:
                self._count(trial.setting, self.space.problem.sign * trial.outcome)
        self._read = len(self.known.trials)
        pulls, mean, squares, expected, precision = self._sums
        # The spread between arms counts as two more pulls, so that a few equal outcomes do not end all doubt.
        hints = np.concatenate([mean[pulls > 0], expected[precision > 0]])
        between = float(hints.var()) if len(hints) else 0.0
        variance = (squares.sum() + 2 * between) / (np.maximum(pulls - 1, 0).sum() + 2) or 1.0
        worth = np.minimum(variance * precision, _MOST_PULLS)
        weight = np.maximum(pulls + worth, 1e-300)
        sd = np.where(pulls + worth > 0, variance**0.5 / np.sqrt(weight), np.inf)
        return (pulls * mean + worth * expected) / weight, sd

    def _count(self, setting: Setting, loss: float) -> None:
        arm = self._numbers.setdefault(frozenset(setting.items()), len(self.arms))
        if arm == len(self.arms):  # the user's own idea
            self.arms.append(setting)
            self._sums = np.column_stack([self._sums, np.zeros(5)])
        pulls, mean, squares = self._sums[:3]
        step = loss - mean[arm]
        pulls[arm] += 1
        mean[arm] += step / pulls[arm]
        squares[arm] += step * (loss - mean[arm])
