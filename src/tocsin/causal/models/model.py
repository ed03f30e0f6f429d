"""Structural models: V = f(parents) + noise for each variable V, slice after slice.

In the first slice, a value from the previous one is 0.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tocsin.causal.models.graph import CausalGraph, is_lagged, unprimed
from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.core.intervals import Estimate, estimate
from tocsin.core.seeds import generator

NOISE = "noise"
Values = Mapping[str, Any]  # numbers, or arrays that broadcast together
Schedule = Sequence[Values]  # what is set in each slice
Observations = dict[str, Floats]  # a row a series and a column a slice; NaN is a gap


@dataclass(frozen=True)
class Normal:
    sd: float = 1.0
    mean: float = 0.0

    def __call__(self, rng: np.random.Generator, size: int) -> Floats:
        return rng.normal(self.mean, self.sd, size)


@dataclass(frozen=True)
class Mechanism:
    """`function` takes an array for each of `inputs`. Noise is added, unless "noise" is among them.

    Inputs in `unset` are read as they would have been had nobody set them. A fitted mechanism uses them as
    evidence of a confounder, and not as causes.
    """

    inputs: tuple[str, ...]
    function: Callable[..., Any]
    noise: Callable[[np.random.Generator, int], Floats] = field(default_factory=Normal)
    unset: frozenset[str] = frozenset()


@dataclass(frozen=True)
class StructuralModel:
    """`mechanisms` has one for each slice, of which the last also serves all later slices.

    A variable with a mechanism that is not in the graph is a hidden confounder, and comes before its effects.
    """

    graph: CausalGraph
    mechanisms: Mapping[str, Sequence[Mechanism]]
    slices: int = 1
    fitted: bool = False
    schedule: Schedule = ()

    def do(self, setting: Values | Schedule) -> Self:
        """The model with these variables set: in every slice, or slice by slice if given a list."""
        added = [setting] * self.slices if isinstance(setting, Mapping) else list(setting)
        if len(added) > self.slices:
            raise TocsinError(f"found settings for {len(added)} slices; the model has {self.slices}")
        self.graph.check(name for each in added for name in each)
        added += [{}] * (self.slices - len(added))
        return replace(self, schedule=[{**self._fixed(t), **each} for t, each in enumerate(added)])

    def sample(self, series: int, seed: int = 0, variables: Collection[str] | None = None) -> Observations:
        """Draw series of all variables, or of those named."""
        names = self._answerable(variables)
        rng = generator(seed, "sample")
        states = list(self.run(self.draw_noise(rng, series, t) for t in range(self.slices)))
        return {v: np.stack([np.broadcast_to(state[v], series) for state in states], 1) * 1.0 for v in names}

    def mean(self, variable: str, series: int = 10_000, seed: int = 0) -> list[Estimate]:
        """A variable's mean in each slice. The standard errors are those of the sampling alone."""
        return [estimate(column) for column in self.sample(series, seed, [variable])[variable].T]

    def counterfactual(
        self, facts: Mapping[str, ArrayLike], do: Values | Schedule, variables: Collection[str] | None = None
    ) -> dict[str, Floats]:
        """What one series would have been under `do`. `facts` has each variable's value in each slice.

        The facts reveal each additive noise, which is then replayed. They arose under this model's own settings.
        """
        other = self.do(do)
        names = other._answerable(variables)
        series = {name: self._fact(facts, name) for name in self.mechanisms}
        noises = []
        for t in range(self.slices):
            now = {name: values[t] for name, values in series.items()}
            before = {name: values[t - 1] for name, values in series.items()} if t else {}
            noises.append({name: self._reveal(name, t, now, before) for name in self.mechanisms})
        states = list(other.run(noises))
        return {name: np.array([float(state[name]) for state in states]) for name in names}

    def mechanism(self, name: str, t: int) -> Mechanism:
        return self.mechanisms[name][min(t, len(self.mechanisms[name]) - 1)]

    def draw_noise(self, rng: np.random.Generator, size: int, t: int) -> Values:
        return {name: self.mechanism(name, t).noise(rng, size) for name in self.mechanisms}

    def run(self, noises: Iterable[Values]) -> Iterator[Values]:
        """The state of each slice, given its noises."""
        state: Values = {}
        for t, noise in enumerate(noises):
            state = self.step(t, state, self._fixed(t), noise)
            yield state

    def step(self, t: int, before: Values, do: Values, noise: Values) -> Values:
        """The state of slice t. A variable that is missing from `noise` has none."""
        now: dict[str, Any] = {}
        unset: dict[str, Any] = {}
        watched = {u for name in self.mechanisms for u in self.mechanism(name, t).unset}
        for name in self.mechanisms:
            if name not in do or name in watched:
                mechanism, own = self.mechanism(name, t), noise.get(name, 0.0)
                seen = {**now, **{each: unset[each] for each in mechanism.unset}, NOISE: own}
                value = _apply(mechanism, seen, before)
                unset[name] = value if NOISE in mechanism.inputs else value + own
            now[name] = np.asarray(do[name], np.float64) if name in do else unset[name]
        return now

    def _fixed(self, t: int) -> Values:
        return self.schedule[t] if t < len(self.schedule) else {}

    def _answerable(self, variables: Collection[str] | None) -> Collection[str]:
        names = self.graph.variables if variables is None else variables
        self.graph.check(names)
        if self.fitted and (pair := self.graph.obstacle(names, self.schedule, throughout=True)):
            raise TocsinError(
                f"the fitted model cannot tell the effect of setting {pair[0]} on {pair[1]}, "
                "as unobserved confounders join them; it takes a trial"
            )
        return names

    def _fact(self, facts: Mapping[str, ArrayLike], name: str) -> Floats:
        values = np.asarray(facts.get(name, ()), np.float64).ravel()
        if len(values) != self.slices or not np.isfinite(values).all():
            raise TocsinError(f"a counterfactual needs the value of {name} in each of {self.slices} slices")
        return values

    def _reveal(self, name: str, t: int, now: Values, before: Values) -> float:
        mechanism = self.mechanism(name, t)
        if NOISE in mechanism.inputs:
            raise TocsinError(f"a counterfactual needs additive noise, which {name} does not have")
        if name in self._fixed(t):
            if self.fitted and len(self.graph.district(name)) > 1:
                raise TocsinError(f"{name} was set, so the facts say nothing of its unobserved confounder")
            return 0.0
        return float(now[name] - _apply(mechanism, now, before))


def _apply(mechanism: Mechanism, now: Values, before: Values) -> Any:
    inputs = (before.get(unprimed(name), 0.0) if is_lagged(name) else now[name] for name in mechanism.inputs)
    return mechanism.function(*(np.asarray(value, np.float64) for value in inputs))
