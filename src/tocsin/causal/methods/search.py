"""BO, CBO and DCBO: one search, by expected improvement per unit cost, that differs in what its GP is told."""

from functools import cached_property

import numpy as np

from tocsin.causal.fitting import fit_problem
from tocsin.causal.methods.acquisition import candidates, maximise
from tocsin.causal.methods.prior import DRAWS, CausalPrior
from tocsin.causal.methods.surrogate import Outcomes, Points, Surrogate, expected_improvement
from tocsin.causal.models.sets import pomis
from tocsin.causal.records import Choice, Knowledge, Trial
from tocsin.causal.space import Setting, Space
from tocsin.core.arrays import Floats, Ints
from tocsin.core.intervals import Estimate
from tocsin.core.seeds import generator

_DISCOUNT = 0.8  # off the expected improvement of a dominated set
_UNSEEN_NOISE, _FEWEST_FOR_NOISE = 0.25, 6  # as a share of the outcomes' spread; in trials
_CARRIED = 30  # how many trials of earlier slices stay in the GP


def causal_prior(space: Space, known: Knowledge, dynamic: bool, seed: int) -> CausalPrior | None:
    if known.observations is None:
        return None
    model = fit_problem(space.problem, known.observations)
    return CausalPrior(space, model, known.chosen if dynamic else None, seed)


class Search:
    """With `causal` the GP has the graph and the prior. With `dynamic` it has the earlier choices and trials."""

    def __init__(self, space: Space, known: Knowledge, seed: int, *, causal: bool, dynamic: bool) -> None:
        self.space, self.known, self.seed, self.causal, self.dynamic = space, known, seed, causal, dynamic
        self._places: dict[int, tuple[int, Floats]] = {}
        self._grids: dict[int, Points] = {}
        self._fits: dict[tuple[int, int], tuple[Surrogate, Points]] = {}

    @cached_property
    def prior(self) -> CausalPrior | None:
        return causal_prior(self.space, self.known, self.dynamic, self.seed) if self.causal else None

    @cached_property
    def _dominated(self) -> list[int]:
        """The sets that are no POMIS. They can be best only if a range is too narrow, or the graph is wrong."""
        space, problem = self.space, self.space.problem
        if not self.causal or problem.is_total:
            return []
        possible = set(map(space.group, pomis(problem.graph, problem.target, space.names)))
        return list(set(map(space.core, space.groups)) - possible)

    def propose(self, may_observe: bool) -> Setting | None:
        if may_observe and self.causal and self.prior is None:
            return None
        rng = generator(self.seed, "propose", self.known.stage, len(self.known.trials))
        surrogate, tried = self._fit() if self._relevant() else (None, None)
        gain = None
        if surrogate and tried and self.known.current():
            group, place, gain = self._improve(surrogate, tried, rng)
        else:
            group, place, _ = self._open(surrogate, rng)
        if may_observe and self.prior and self._worth_observing(surrogate, gain):
            return None
        return self.space.setting(group, place)

    def _open(self, surrogate: Surrogate | None, rng: np.random.Generator) -> tuple[int, Floats, float]:
        """With nothing to improve on yet, take what looks best, and among equals something cheap, at random."""
        tie, grid = 1e-6 * (surrogate.scale if surrogate else self._guess() or 1.0), self._grid()

        def score(at: Points) -> Floats:
            mean = surrogate.predict(at)[0] if surrogate else at.mean
            return -mean - tie * (self.space.cost(at.group) / self.space.cost(0) + rng.random(len(mean)))

        return maximise(
            self.space, lambda *at: score(self._points(*at)), (grid.group, grid.u, score(grid)), rng
        )

    def _improve(
        self, surrogate: Surrogate, tried: Points, rng: np.random.Generator
    ) -> tuple[int, Floats, float]:
        means, grid = surrogate.samples(tried)[0], self._grid()
        best, leader = means.min(axis=1, keepdims=True), (surrogate.weights @ means).argmin()

        def score(at: Points) -> Floats:
            doubted = 1 - _DISCOUNT * surrogate.trust * np.isin(at.core, self._dominated)
            return np.asarray(surrogate.improvement(at, best) * doubted / self.space.cost(at.group))

        groups, u, scores = grid.group, grid.u, score(grid)
        if (
            tried.group[leader] in self.space.groups
        ):  # in many dimensions, no candidate lies near the best trial
            near = np.full(32, tried.group[leader])
            places = self.space.snap(near, tried.u[leader] + _nudges(rng, len(near), u.shape[1]))
            groups, u = np.append(groups, near), np.concatenate([u, places])
            scores = np.append(scores, score(self._points(near, places)))
        return maximise(self.space, lambda *at: score(self._points(*at)), (groups, u, scores), rng)

    def best(self) -> Choice:
        trials, sign = self.known.current(), self.space.problem.sign
        if all(trial.se == 0 for trial in trials) or len(trials) == 1:
            return best_seen(trials, sign)
        surrogate, tried = self._fit()
        mean, sd = surrogate.predict(tried)
        at = int(mean.argmin())
        se = float(sd[at])
        if trials[at].se is None and len({frozenset(each.setting.items()) for each in trials}) == len(trials):
            # With no repeat, the GP cannot tell noise from a rough curve, and often finds none.
            se = max(se, _UNSEEN_NOISE * surrogate.scale) if len(trials) >= _FEWEST_FOR_NOISE else np.nan
        return Choice(trials[at].setting, Estimate(sign * float(mean[at]), se))

    def _relevant(self) -> list[Trial]:
        earlier = [trial for trial in self.known.trials if self.dynamic and trial.stage < self.known.stage]
        return earlier[-_CARRIED:] + self.known.current()

    def _fit(self) -> tuple[Surrogate, Points]:
        """The posterior, and the points of this stage's trials."""
        key = self.known.stage, len(self.known.trials)
        if key not in self._fits:
            trials = self._relevant()
            for trial in trials:
                if trial.number not in self._places:
                    self._places[trial.number] = self.space.locate(trial.setting)
            groups, u = map(np.array, zip(*(self._places[trial.number] for trial in trials), strict=True))
            points = self._points(groups, u, np.array([trial.stage for trial in trials]))
            loss = self.space.problem.sign * np.array([trial.outcome for trial in trials])
            data = Outcomes(points, loss, np.array([trial.se for trial in trials], np.float64))
            surrogate = Surrogate(data, self.causal, self._guess(), generator(self.seed, "fit", *key))
            self._fits = {key: (surrogate, points[points.stage == self.known.stage])}
        return self._fits[key]

    def _grid(self) -> Points:
        stage = self.known.stage
        if stage not in self._grids:
            self._grids = {stage: self._points(*candidates(self.space, generator(self.seed, "grid", stage)))}
        return self._grids[stage]

    def _guess(self) -> float:
        """How much the loss varies between interventions, by the prior."""
        if self.prior is None:
            return 0.0
        grid = self._grid()
        guess = float(grid.mean.var() + grid.spread.var(axis=0).sum()) ** 0.5
        return guess if guess > 1e-9 * float(np.linalg.norm(grid.spread[0])) else 0.0

    def _points(self, groups: Ints, u: Floats, stages: Ints | None = None) -> Points:
        stages = np.full(len(groups), self.known.stage) if stages is None else stages
        cores, known = groups.copy(), np.zeros(len(groups), bool)
        draws = np.zeros((len(groups), DRAWS if self.prior else 1))
        for stage, group in set(zip(stages.tolist(), groups.tolist(), strict=True)) if self.causal else ():
            rows = (groups == group) & (stages == stage)
            cores[rows] = self.space.core(group)
            if self.prior:
                draws[rows], known[rows] = (
                    self.prior.draws(stage, group, u[rows]),
                    self.prior.knows(stage, group),
                )
        mean = draws.mean(axis=1)
        spread = (draws - mean[:, None]) / DRAWS**0.5
        return Points(stages, groups, u, cores, u * self.space.mask(cores), mean, spread, known)

    def _worth_observing(self, surrogate: Surrogate | None, trial_gain: float | None) -> bool:
        """Whether more observations promise more improvement per unit cost than the best trial.

        Adding b series to n settles a share b / (n + b) of the prior's doubt, but only where observations fall.
        """
        offer, data, grid = self.space.problem.observe, self.known.observations, self._grid()
        assert offer is not None
        assert data is not None
        mean, sd = surrogate.predict(grid) if surrogate else (grid.mean, np.inf)
        gap = mean.min() - mean
        doubt = np.minimum(sd, np.linalg.norm(grid.spread - grid.spread[mean.argmin()], axis=1))
        covered = grid.known.copy()
        for group in self.space.groups:
            rows = grid.group == group
            for knob, values in self.space.values(self.space.core(group), grid.u[rows]).items():
                seen = data[self.space.knobs[knob][0]]
                covered[rows] &= (np.nanmin(seen) <= values) & (values <= np.nanmax(seen))
        share = offer.series / (offer.series + len(data[self.space.problem.target]))
        settled = covered * doubt * (share * (surrogate.trust if surrogate else 1.0)) ** 0.5
        if trial_gain is None:
            trial_gain = float((expected_improvement(gap, doubt) / self.space.cost(grid.group)).max())
        return bool(expected_improvement(gap, settled).max() / offer.cost > trial_gain)


def _nudges(rng: np.random.Generator, count: int, knobs: int) -> Floats:
    """Steps of all sizes, most of them along a few knobs."""
    moved = rng.random((count, knobs)) < max(0.3, 1.5 / knobs)
    return np.asarray(moved * rng.standard_normal((count, knobs)) * np.geomspace(0.005, 0.5, count)[:, None])


def best_seen(trials: list[Trial], sign: float) -> Choice:
    """The best of noisy outcomes was lucky too, so it is drawn towards the mean of all, by empirical Bayes."""
    trial = min(trials, key=lambda each: sign * each.outcome)
    if trial.se and len(trials) > 1:
        outcomes = np.array([each.outcome for each in trials])
        luck = min(1.0, trial.se**2 / (outcomes.var(ddof=1) + 1e-300))
        return Choice(
            trial.setting, Estimate(float(trial.outcome + luck * (outcomes.mean() - trial.outcome)), trial.se)
        )
    return Choice(trial.setting, Estimate(trial.outcome, np.nan if trial.se is None else trial.se))


class RandomSearch:
    """A set at random, and values at random."""

    def __init__(self, space: Space, known: Knowledge, seed: int) -> None:
        self.space, self.known, self.seed = space, known, seed

    def propose(self, may_observe: bool) -> Setting:
        rng = generator(self.seed, "propose", len(self.known.trials))
        group = self.space.groups[rng.integers(len(self.space.groups))]
        return self.space.setting(group, self.space.uniform(group, rng.random(len(self.space.knobs))))

    def best(self) -> Choice:
        return best_seen(self.known.current(), self.space.problem.sign)
