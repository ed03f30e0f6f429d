"""Online planning over a belief of particles, for any model with a compiled step.

The planner tries each action that can matter on the same particles with the same random numbers, so that luck
cancels between actions. It looks `depth` observations ahead, choosing again for each group of particles that
observed alike, and leaves the rest of the future to the model's own estimate: a rollout, or a learned value.
All work on states is the model's, on whole arrays, so the planner compiles nothing and serves many beliefs at once.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tocsin.core.arrays import Floats, Ints
from tocsin.core.errors import TocsinError
from tocsin.core.rng import Stream, derive

_FIRST_ROUND = 8  # particles, at least
_HOPE = 1.5  # an action goes on to the next round while it is within this many standard errors of the default
_TIE = 1e-9
States = Any
"""An array with a row or a record a state, or anything else with its `take(rows, axis=0)`, which copies."""


class Simulator(Protocol):
    """A model, on many states at once. State i takes `actions[i]`, and draws its luck from `streams[i]`."""

    @property
    def discount(self) -> float: ...

    def step(self, states: States, actions: Ints, streams: Stream) -> tuple[Floats, Ints]:
        """Move the states on in place. Returns the rewards, and each observation as one whole number."""

    def candidates(self, states: States) -> Ints:
        """For each state, a row of the actions that can matter, with the default first. Repeats are harmless."""

    def returns(self, states: States, actions: Ints, streams: Stream) -> Floats:
        """An estimate of all that follows from each action, its own reward included. May spoil the states."""


@dataclass(frozen=True)
class Planner:
    """With several `rounds`, each takes as many particles as all before it, and then the worse half of the actions
    is dropped, with any that have no hope. The default action is left only for a gain of `caution` standard errors.
    """

    depth: int = 0
    rounds: int = 1
    caution: float = 0.0

    def __post_init__(self) -> None:
        if not (0 <= self.depth <= 8 and self.rounds >= 1 and self.caution >= 0):
            raise TocsinError(
                f"found {self}; expected a depth of 0 to 8, a round or more, and no negative caution"
            )

    def choose(
        self, model: Simulator, states: States, streams: Stream, weights: Floats | None = None
    ) -> Ints:
        """An action for each belief. `streams` and `weights` have a row a belief, and a column for each particle.

        `states` holds the particles of one belief after another. They are equally likely by default.
        """
        count, width = streams.shape
        streams, shares = streams.ravel(), np.ones(streams.size) if weights is None else weights.ravel()
        ends = sorted({min(width, max(_FIRST_ROUND, width >> later)) for later in range(self.rounds)})
        firsts = np.arange(count * width).reshape(count, width)[:, : ends[0]].ravel()
        options = model.candidates(states.take(firsts, axis=0))
        chosen = options[:: ends[0], 0].copy()
        belief, action = _pairs(firsts // width, options)
        gains = np.zeros((len(action), width))
        for start, end in pairwise([0, *ends]):
            rows, default = (
                (belief[:, None] * width + np.arange(start, end)).ravel(),
                action == chosen[belief],
            )
            pair = np.repeat(np.arange(len(action)), end - start)
            found = _outcomes(
                model, states.take(rows, axis=0), pair, action, streams[rows], shares[rows], self.depth
            )
            found = found.reshape(len(action), -1)
            gains[:, start:end] = found - found[default][np.unique(belief, return_inverse=True)[1]]
            weight = shares.reshape(count, width)[belief, :end]
            weight = weight / weight.sum(axis=1, keepdims=True)
            mean = (weight * gains[:, :end]).sum(axis=1)
            error = np.sqrt((weight**2 * (gains[:, :end] - mean[:, None]) ** 2).sum(axis=1))
            if end == width:
                best = _ranks(belief, np.where(default, _TIE, mean - self.caution * error)) == 0
                chosen[belief[best]] = action[best]
                break
            better_half = _ranks(belief, np.where(default, -np.inf, mean)) < np.bincount(belief)[belief] // 2
            rivals = better_half & (mean + _HOPE * error > _TIE)
            if not rivals.any():
                break
            kept = rivals | (default & np.isin(belief, belief[rivals]))
            belief, action, gains = belief[kept], action[kept], gains[kept]
        return np.asarray(chosen)


def _pairs(belief: Ints, options: Ints) -> tuple[Ints, Ints]:
    """Each belief with each candidate of any of its particles, once, in order."""
    least, span = options.min(), np.ptp(options) + 1
    pairs = np.unique(belief[:, None] * span + (options - least))
    return pairs // span, pairs % span + least


def _ranks(belief: Ints, scores: NDArray[Any]) -> Ints:
    """Each pair's place among those of its belief, from 0 for the highest score."""
    ranks = np.empty_like(belief)
    ranks[np.lexsort((-scores, belief))] = np.arange(len(belief)) - np.searchsorted(belief, belief)
    return ranks


def _outcomes(
    model: Simulator, states: States, pair: Ints, actions: Ints, streams: Stream, shares: Floats, depth: int
) -> Floats:
    """The return of each particle, which takes the action of its pair, and then what its group finds best."""
    if depth == 0:
        return model.returns(states, actions[pair], streams)
    rewards, observations = model.step(states, actions[pair], streams)
    seen = np.unique(observations, return_inverse=True)[1]
    group = np.unique(pair * len(seen) + seen, return_inverse=True)[1]
    belief, action = _pairs(group, model.candidates(states))
    widths = np.bincount(belief)[group]
    rows = np.repeat(np.arange(len(group)), widths)
    trial = np.searchsorted(belief, group)[rows] + np.arange(len(rows)) - (widths.cumsum() - widths)[rows]
    found = _outcomes(
        model, states.take(rows, axis=0), trial, action, derive(streams, 0)[rows], shares[rows], depth - 1
    )
    best = _ranks(belief, np.bincount(trial, shares[rows] * found)) == 0
    return np.asarray(rewards + model.discount * found[best[trial]])
