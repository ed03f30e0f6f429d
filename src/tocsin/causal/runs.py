"""Run methods in a simulated world, over replicates, and score them against the truth."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from tocsin.causal.methods.registry import CAUSAL, method_space, most_trials
from tocsin.causal.models.model import Observations
from tocsin.causal.problem import Problem, ProblemSource, load_problem
from tocsin.causal.space import Setting
from tocsin.causal.study import Study
from tocsin.causal.worlds import ModelWorld, World
from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.core.intervals import Estimate, estimate
from tocsin.core.parallel import parallel_map
from tocsin.core.seeds import small_seed, spawn_seeds

MAX_TRIALS = 5_000_000  # over all slices and replicates


@dataclass(frozen=True)
class Replicate:
    """`curve` and `costs` have a row a stage and a column a trial: the regret of the best so far, and the cost
    spent in that stage. `played` is the regret of each trial itself, for bandits. The rest go by slice."""

    schedule: list[Setting]
    values: Floats
    regret: Floats
    curve: Floats
    costs: Floats
    played: Floats | None
    observed: int
    seconds: float


@dataclass(frozen=True)
class Result:
    method: str
    replicates: list[Replicate]

    @property
    def regret(self) -> list[Estimate]:
        return [_estimate(each) for each in np.transpose([run.regret for run in self.replicates])]

    @property
    def total_regret(self) -> Estimate:
        return _estimate([run.regret.sum() for run in self.replicates])

    @property
    def total(self) -> Estimate:
        """The target, summed over the slices."""
        return _estimate([run.values.sum() for run in self.replicates])

    @property
    def cost(self) -> float:
        return float(np.mean([run.costs[:, -1].sum() for run in self.replicates]))

    @property
    def seconds(self) -> float:
        """CPU time for a replicate, with its experiments but without the scoring."""
        return float(np.mean([run.seconds for run in self.replicates]))

    @property
    def typical(self) -> Replicate:
        """The replicate with the median regret."""
        return sorted(self.replicates, key=lambda run: run.regret.sum())[len(self.replicates) // 2]


@dataclass(frozen=True)
class Comparison:
    """`results` starts with the method that was asked for. `observations` are the first replicate's.

    For a total, `optimum` and `greedy` are the true totals of the best schedule and of the best greedy one,
    and `greedy_se` is the standard error that the scoring leaves in their difference.
    """

    problem: Problem
    trials: int
    results: Mapping[str, Result]
    observations: Observations | None
    optimum: float | None = None
    greedy: float | None = None
    greedy_se: float = 0.0

    @property
    def result(self) -> Result:
        return next(iter(self.results.values()))

    @property
    def gain(self) -> Estimate | None:
        """For a total, how much better the schedule is than the best greedy one."""
        if self.greedy is None:
            return None
        total = self.result.total
        return Estimate(self.problem.sign * (self.greedy - total.mean), math.hypot(total.se, self.greedy_se))


def _estimate(samples: ArrayLike) -> Estimate:
    """Replicates often agree exactly, and rounding must not pass for a standard error."""
    found = estimate(samples)
    return Estimate(found.mean, 0.0) if found.se < 1e-12 * abs(found.mean) else found


def intervene(
    problem: ProblemSource | World,
    method: str = "dcbo",
    *,
    trials: int | None = None,
    replicates: int = 20,
    against: Sequence[str] = (),
    seed: int = 0,
) -> Comparison:
    """Run `method`, and those it is compared `against`, with `trials` a slice and the same observations.

    >>> intervene("stationary", trials=8, replicates=2).result.total_regret.mean < 0.1
    True
    """
    world: World = problem if hasattr(problem, "optimum") else ModelWorld(load_problem(problem))  # type: ignore[assignment]
    methods, stages = list(dict.fromkeys([method, *against])), world.problem.stages
    trials = (30 if world.problem.is_total else 10) if trials is None else trials
    for each in methods:
        method_space(world.problem, each)
        if not 1 <= trials <= most_trials(each):
            raise TocsinError(f"found {trials:,} trials a slice; {each} allows 1 to {most_trials(each):,}")
    most = min(MAX_TRIALS // (trials * stages), 10_000)
    if not 1 <= replicates <= most:
        raise TocsinError(f"found {replicates:,} replicates; with these trials, expected 1 to {most:,}")
    seeds = spawn_seeds(seed, replicates, "intervene")
    observations = world.observe(None, small_seed(seeds[0], "observe"))
    first = world.optimum([], greedy=not world.problem.is_total)  # the same for all, so found once
    jobs = [(each, own) for each in methods for own in seeds]
    runs = parallel_map(lambda job: replicate(world, job[0], trials, job[1], first), jobs, label="Replicates")
    if world.problem.is_total:
        runs = _against_one_optimum(runs, world.problem.sign)
    results = {
        each: Result(each, runs[k * replicates : (k + 1) * replicates]) for k, each in enumerate(methods)
    }
    if not world.problem.is_total:
        return Comparison(world.problem, trials, results, observations)
    greedy: list[Setting] = []
    while len(greedy) < world.problem.slices:
        greedy = world.optimum(greedy, greedy=True)
    best, myopic = (world.truth(schedule).sum(axis=1) for schedule in (first, greedy))
    se = estimate(myopic - best).se if len(best) > 1 else 0.0
    optimum = float((runs[0].values - world.problem.sign * runs[0].regret).sum())
    return Comparison(world.problem, trials, results, observations, optimum, float(myopic.mean()), se)


def _against_one_optimum(runs: list[Replicate], sign: float) -> list[Replicate]:
    """Where a run beat the search, its find is the optimum for all, so that regret ranks as the total does."""
    optima = [sign * run.values - run.regret for run in runs]
    lowest = min(optima, key=np.sum)
    return [
        replace(run, regret=run.regret + own - lowest, curve=run.curve + (own - lowest).sum())
        for run, own in zip(runs, optima, strict=True)
    ]


def replicate(world: World, method: str, trials: int, seed: int, first: list[Setting]) -> Replicate:
    """One run. `first` is the optimum of the first stage."""
    world.trial(first, seed, 0)  # so that loading a simulator is not timed
    problem, started = world.problem, time.thread_time()
    data = world.observe(None, small_seed(seed, "observe")) if method in CAUSAL else None
    study = Study(problem, data, method=method, seed=seed)
    costs, leaders, observed = np.zeros((problem.stages, trials)), [], 0
    for stage in range(problem.stages):
        before = study.cost
        for number in range(trials):
            while (asked := study.ask()).kind == "observe":
                observed += 1
                study.observe(world.observe(asked.series, small_seed(seed, "observe", observed)) or {})
            outcome, se = world.trial(asked.schedule, seed, stage * trials + number)
            study.tell(outcome, se=se)
            costs[stage, number] = study.cost - before
            leaders.append(study.best().setting)
        study.advance()
    seconds = time.thread_time() - started

    chosen, regret, curves, played = study.known.chosen, [], [], []
    for stage in range(problem.stages):
        own = slice(stage * trials, (stage + 1) * trials)
        tried = [trial.setting for trial in study.known.trials[own]] if method == "bandit" else []
        best = world.optimum(chosen[:stage], greedy=True) if stage else first
        gaps = _regrets(world, study, stage, [*leaders[own], *tried], best)
        regret += list(gaps[trials - 1])
        curves.append(gaps[:trials].sum(axis=1))
        played.append(gaps[trials:].sum(axis=1))
    values = world.truth(study.schedule).mean(axis=0)
    pulls = np.array(played) if method == "bandit" else None
    return Replicate(
        study.schedule, values, np.array(regret), np.array(curves), costs, pulls, observed, seconds
    )


def _regrets(world: World, study: Study, stage: int, settings: list[Setting], best: list[Setting]) -> Floats:
    """A row a setting, and a column for each slice of the stage."""
    keys = [tuple(setting.items()) for setting in settings]
    schedules = {key: study.space.schedule([*study.known.chosen[:stage], dict(key)]) for key in keys}

    def loss(schedule: list[Setting]) -> Floats:
        return np.asarray(world.problem.sign * world.truth(schedule).mean(axis=0)[stage:])

    losses = {key: loss(each) for key, each in schedules.items()}
    # Should a method ever beat the search for the optimum, its own find is the optimum.
    lowest = min(loss(best), *losses.values(), key=np.sum)
    return np.array([losses[key] - lowest for key in keys])
