"""The causal prior: what the fitted model expects of each intervention, and how sure it is.

Whole mechanisms are drawn from their posteriors, and each drawn model is run on the same noises. That gives draws
of the function x -> E[loss | do(x)]. Their mean is the prior's, and their covariance ties together points, sets
and slices; its diagonal is the s(x)^2 of Aglietti et al. The draws are made on a design, and interpolated.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tocsin.causal.models.model import NOISE, Mechanism, StructuralModel, Values
from tocsin.causal.models.regression import Regression
from tocsin.causal.space import Setting, Space
from tocsin.core.arrays import Floats
from tocsin.core.seeds import generator

DRAWS, NOISES = 40, 12


def matern(squared: Floats) -> Floats:
    """The Matern 5/2 correlation, from squared distances."""
    r = np.sqrt(5 * squared)
    return np.asarray((1 + r + squared * (5 / 3)) * np.exp(-r))


@dataclass(frozen=True)
class _Surface:
    """Interpolates each draw between the places of a design."""

    places: Floats
    level: Floats
    weights: Floats
    length: float

    @classmethod
    def through(cls, places: Floats, draws: Floats, knobs: int) -> "_Surface":
        length, level = 0.5 * max(knobs, 1), draws.mean(axis=0)
        gram = _correlation(places, places, length) + 1e-7 * np.eye(len(places))
        return cls(places, level, np.linalg.solve(gram, draws - level), length)

    def __call__(self, u: Floats) -> Floats:
        return self.level + _correlation(u, self.places, self.length) @ self.weights


def _correlation(a: Floats, b: Floats, length: float) -> Floats:
    squared = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
    return matern(np.maximum(squared, 0) / length**2)


class CausalPrior:
    """`history` is the live list of settings chosen so far. With None, earlier slices run undisturbed."""

    def __init__(
        self, space: Space, model: StructuralModel, history: Sequence[Setting] | None, seed: int
    ) -> None:
        self.space, self.history, self.seed = space, history, seed
        rng = generator(seed, "prior")
        drawn = {name: [_drawn(each, rng) for each in own] for name, own in model.mechanisms.items()}
        self.model = replace(model, mechanisms=drawn)
        self._noises = [self.model.draw_noise(rng, NOISES, t) for t in range(model.slices)]
        self._states: list[Values] = [{}]  # before each slice
        self._surfaces: dict[tuple[int, int], _Surface] = {}
        self._known: dict[tuple[int, int], bool] = {}

    def knows(self, stage: int, group: int) -> bool:
        """Whether the observations identify this effect, by the regressions that were fitted."""
        if (stage, group) not in self._known:
            problem, members = self.space.problem, self.space.members(group)
            do = (
                [members] * problem.slices
                if problem.is_total
                else [*map(self._chosen, range(stage)), members]
            )
            found = self.model.graph.obstacle([problem.target], do, throughout=problem.is_total)
            self._known[stage, group] = found is None
        return self._known[stage, group]

    def draws(self, stage: int, group: int, u: Floats) -> Floats:
        """A row a place and a column a draw. An effect that is not known is flat, at the undisturbed level."""
        core = self.space.core(group) if self.knows(stage, group) else 0
        mask = self.space.mask(core)
        if (stage, core) not in self._surfaces:
            knobs = int(mask.sum())
            places = self.space.design(
                core, min(32 * max(knobs, 1), 160), generator(self.seed, "design", core)
            )
            self._surfaces[stage, core] = _Surface.through(places, self._simulate(stage, core, places), knobs)
        return self._surfaces[stage, core](u * mask)

    def _chosen(self, stage: int) -> Setting:
        return {} if self.history is None else self.space.problem.coded(self.history[stage])

    def _simulate(self, stage: int, group: int, places: Floats) -> Floats:
        """Arrays have three axes: draws, places and noises."""
        while (t := len(self._states) - 1) < stage:
            self._states.append(self.model.step(t, self._states[t], self._chosen(t), self._noises[t]))
        problem, state = self.space.problem, self._states[stage]
        loss = np.zeros((DRAWS, len(places)))
        for t, do in enumerate(self.space.schedule([self.space.values(group, places[None, :, None])]), stage):
            state = self.model.step(t, state, do, self._noises[t])
            loss += problem.sign * state[problem.target].mean(axis=2)
        return loss.T


def _drawn(mechanism: Mechanism, rng: np.random.Generator) -> Mechanism:
    """A mechanism for all draws at once, whose "noise" is the number of a layer of the residuals."""
    fit = mechanism.function
    assert isinstance(fit, Regression)
    weights, (centres, layers) = fit.draw(rng, DRAWS), fit.strata(NOISES)

    def function(layer: Any, *inputs: Any) -> Any:
        f = fit.evaluate(weights, [each if each.ndim else each.reshape(1, 1, 1) for each in inputs])
        f = f if inputs else f.reshape(-1, 1, 1)
        group = np.searchsorted((centres[1:] + centres[:-1]) / 2, f) if len(centres) > 1 else 0
        return np.clip(f + layers[group, layer.astype(int)], *fit.bounds)

    return Mechanism((NOISE, *mechanism.inputs), function, _shuffled, mechanism.unset)


def _shuffled(rng: np.random.Generator, size: int) -> Floats:
    return rng.permutation(size).astype(np.float64)
