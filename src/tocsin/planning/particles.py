"""A particle filter for any simulator whose states are the rows or records of an array."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.core.rng import Stream, derive, new_streams
from tocsin.planning.planner import Simulator

_RETRY = 16


@dataclass(frozen=True, eq=False)
class Particles:
    """A belief: distinct states, with weights that sum to 1."""

    states: Any
    weights: Floats

    @classmethod
    def of(cls, states: Any, weights: Floats | None = None) -> "Particles":
        """Equal states are merged, by a 64-bit hash of their bytes."""
        raw = np.ascontiguousarray(states).view(np.uint8).reshape(len(states), -1)
        words = (np.pad(raw, ((0, 0), (0, -raw.shape[1] % 8))) if raw.shape[1] % 8 else raw).view(np.uint64)
        hashes = derive(words, 0) @ (derive(np.arange(words.shape[1], dtype=np.uint64), 1) | np.uint64(1))
        _, first, place = np.unique(hashes, return_index=True, return_inverse=True)
        merged = np.bincount(place, weights)
        return cls(states.take(first, axis=0), merged / merged.sum())

    def update(
        self, model: Simulator, action: int, observation: int, rng: np.random.Generator, samples: int = 2000
    ) -> "Particles | None":
        """The belief after a step, from the simulated steps that showed this observation. None if none did.

        Half of the samples go by weight, and half evenly, so that an unlikely state is not lost by chance.
        """
        for effort in (samples, _RETRY * samples):
            wanted = effort * (self.weights + 1 / len(self.weights)) / 2
            rows = _systematic(wanted, rng)
            states = self.states.take(rows, axis=0)
            fits = (
                model.step(states, np.full(len(rows), action), new_streams(rng, len(rows)))[1] == observation
            )
            if fits.sum() >= (1 if effort > samples else _RETRY):
                return Particles.of(
                    states.take(np.flatnonzero(fits), axis=0), (self.weights / wanted)[rows[fits]]
                )
        return None

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Any, Stream]:
        """Equally likely states in random order, and their streams, as `Planner.choose` takes them."""
        rows = rng.permutation(_systematic(count * self.weights, rng))
        return self.states.take(rows, axis=0), new_streams(rng, (1, len(rows)))


def _systematic(wanted: Floats, rng: np.random.Generator) -> Ints:
    """Each index as often as `wanted` says, rounded up or down at random."""
    ends = wanted.cumsum()
    return np.searchsorted(ends[:-1], rng.random() + np.arange(round(ends[-1])), side="right")
