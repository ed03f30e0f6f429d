"""Episodes of a POMDP that is given as tables."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Floats, Ints
from tocsin.core.errors import TocsinError
from tocsin.core.intervals import Estimate, estimate
from tocsin.core.rng import Stream, draw, new_streams
from tocsin.core.seeds import generator
from tocsin.planning.model import Pomdp
from tocsin.planning.observed import ended, optimal_values
from tocsin.planning.policy import Policy

MAX_EPISODES, MAX_STEPS = 1_000_000, 100_000


class TableSimulator:
    """A `Simulator` whose states are indices. Past the planner's depth, it takes the state to be seen."""

    def __init__(self, model: Pomdp) -> None:
        self.discount, self._model, self._values = model.discount, model, optimal_values(model)
        self._moves, self._sights = _ladder(model.transitions), _ladder(model.emissions)

    def step(self, states: Ints, actions: Ints, streams: Stream) -> tuple[Floats, Ints]:
        rewards, (_, n_states, width) = self._model.rewards[actions, states], self._model.emissions.shape
        streams, fate = draw(streams)
        states[:] = _pick(self._moves, actions * n_states + states, fate) % n_states
        return rewards, _pick(self._sights, actions * n_states + states, draw(streams)[1]) % width

    def candidates(self, states: Ints) -> Ints:
        return np.tile(np.arange(len(self._values)), (len(states), 1))

    def returns(self, states: Ints, actions: Ints, streams: Stream) -> Floats:
        return self._values[actions, states]


def _ladder(table: Floats) -> Ints:
    """Each row's cumulative chances in units of 2^-36, on top of those before it, so one search serves all rows."""
    sums = table.reshape(-1, table.shape[-1]).cumsum(axis=1)
    return np.ravel((sums / sums[:, -1:] * 2**36).astype(np.int64) + (np.arange(len(sums))[:, None] << 36))


def _pick(ladder: Ints, rows: Ints, chances: ArrayLike) -> Ints:
    return np.asarray(
        np.searchsorted(ladder, (rows << 36) + np.multiply(chances, 2**36).astype(np.int64), "right")
    )


@dataclass(frozen=True, eq=False)
class Step:
    """A row for each of the `episodes` still running: the state and belief, the action, and what came of it."""

    episodes: Ints
    states: Ints
    beliefs: Floats
    actions: Ints
    rewards: Floats
    observations: Ints


def play(policy: Policy, episodes: int, rng: np.random.Generator) -> Iterator[Step]:
    """Episodes side by side, until they end or the discount leaves a millionth."""
    model, over = policy.model, ended(policy.model)
    simulator, running = TableSimulator(model), np.arange(episodes)
    states = rng.choice(len(model.states), episodes, p=model.start)
    beliefs = np.tile(model.start, (episodes, 1))
    steps = math.log(1e-6) / math.log(max(model.discount, 1e-9)) if model.discount < 1 else math.inf
    for _ in range(math.ceil(min(steps, MAX_STEPS))):
        actions, after = policy.action(beliefs), states.copy()
        rewards, observations = simulator.step(after, actions, new_streams(rng, len(after)))
        yield Step(running, states, beliefs, actions, rewards, observations)
        if not (going := ~over[after]).any():
            break
        running, states = running[going], after[going]
        beliefs = model.update(beliefs[going], actions[going], observations[going])


def simulate(policy: Policy, episodes: int = 10_000, seed: int = 0) -> Estimate:
    """The policy's mean discounted reward from the model's start."""
    if not 1 <= episodes <= MAX_EPISODES:
        raise TocsinError(f"found {episodes:,}; expected 1 to {MAX_EPISODES:,}", place="episodes")
    totals, rng = np.zeros(episodes), generator(seed, "pomdp")
    size = max(1, 2**21 // max(policy.vectors.shape))
    for first in range(0, episodes, size):
        for t, step in enumerate(play(policy, min(size, episodes - first), rng)):
            totals[first + step.episodes] += policy.model.discount**t * step.rewards
    return estimate(totals)
