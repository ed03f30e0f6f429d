"""Simulated worlds, in which methods can be scored because the truth can be computed."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from tocsin.causal.methods.acquisition import candidates, maximise
from tocsin.causal.models.model import Observations, Schedule, Values
from tocsin.causal.models.sets import mis
from tocsin.causal.problem import Problem
from tocsin.causal.space import Setting, Space
from tocsin.core.arrays import Floats, Ints
from tocsin.core.errors import TocsinError
from tocsin.core.seeds import generator

_SCORING_RUNS = 2000
_AT_ONCE = 1_000_000  # places times runs


class World(Protocol):
    """A schedule covers the slices up to the one being decided, or for a total all of them."""

    @property
    def problem(self) -> Problem: ...

    def observe(self, series: int | None, seed: int) -> Observations | None:
        """Undisturbed series. With None, those that a study starts with, if any."""

    def trial(self, schedule: Sequence[Setting], seed: int, number: int) -> tuple[float, float | None]:
        """An outcome, and its standard error if that is known. `seed` is the replicate's."""

    def truth(self, schedule: Sequence[Setting]) -> Floats:
        """The target, with a row a run and a column a slice, on fixed randomness that no trial has seen."""

    def optimum(self, chosen: Sequence[Setting], *, greedy: bool = False) -> list[Setting]:
        """The best schedule that follows the choices: one slice longer if `greedy`, else for the total."""


class ModelWorld:
    """The world of a problem's own equations."""

    def __init__(self, problem: Problem) -> None:
        if problem.simulation is None:
            raise TocsinError(
                "this problem has no `simulation` to run trials in. For an experiment of your own, use: "
                "tocsin study new"
            )
        self.problem, self.simulation = problem, problem.simulation
        self.model = problem.simulation.model(problem.slices)

    def observe(self, series: int | None, seed: int) -> Observations | None:
        if not (count := self.simulation.series if series is None else series):
            return None
        data = self.model.sample(count, seed)
        for values in data.values():
            values[:, list(self.simulation.missing)] = np.nan
        return data

    def trial(self, schedule: Sequence[Setting], seed: int, number: int) -> tuple[float, float | None]:
        runs = self.simulation.runs
        outcomes = self._targets(schedule, self._noises(generator(seed, "trial", number), runs))
        each = np.atleast_1d(sum(outcomes) if self.problem.is_total else outcomes[-1])
        se = float(each.std(ddof=1)) / runs**0.5 if len(each) >= 10 else None  # fewer would mislead
        return float(each.mean()), se if runs else 0.0

    def truth(self, schedule: Sequence[Setting]) -> Floats:
        return np.column_stack(
            [np.broadcast_to(y, self._runs) for y in self._targets(schedule, self._scoring)]
        )

    def optimum(self, chosen: Sequence[Setting], *, greedy: bool = False) -> list[Setting]:
        problem = (
            self.problem.changed(objective="greedy") if greedy and self.problem.is_total else self.problem
        )
        if isinstance(problem.sets, str):  # the problem's own graph may be wrong
            space = Space(
                problem, mis(self.model.graph, problem.target, [*problem.controls], lagged=not greedy)
            )
        else:
            space = Space(problem)

        def score(groups: Ints, u: Floats) -> Floats:
            scores = np.empty(len(groups))
            for group in set(groups.tolist()):
                rows = np.flatnonzero(groups == group)
                for part in np.array_split(rows, 1 + len(rows) * self._runs // _AT_ONCE):
                    schedule = space.schedule([*chosen, space.values(group, u[part, None])])
                    targets = self._targets(schedule, self._scoring)
                    outcome = sum(targets) if problem.is_total else targets[-1]
                    scores[part] = -problem.sign * np.atleast_2d(outcome).mean(axis=1)
            return scores

        rng = generator(0, "optimum")
        groups, u = candidates(space, rng, 100 if self.simulation.runs else 1000)
        steps = tuple(np.geomspace(0.2, 1e-5, 18))
        group, place, _ = maximise(space, score, (groups, u, score(groups, u)), rng, steps, cloud=40)
        return space.schedule([*chosen, space.setting(group, place)])

    @property
    def _runs(self) -> int:
        return _SCORING_RUNS if self.simulation.runs else 1

    @cached_property
    def _scoring(self) -> list[Values]:
        return self._noises(generator(0, "scoring"), self._runs if self.simulation.runs else 0)

    def _noises(self, rng: np.random.Generator, runs: int) -> list[Values]:
        return [self.model.draw_noise(rng, runs, t) if runs else {} for t in range(self.problem.slices)]

    def _targets(self, schedule: Schedule, noises: Sequence[Values]) -> list[Floats]:
        states = self.model.do([self.problem.coded(each) for each in schedule]).run(noises[: len(schedule)])
        return [state[self.problem.target] for state in states]
