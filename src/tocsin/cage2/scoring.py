"""The challenge's score: the sum of the mean rewards over 30, 50 and 100 steps, against each of three attackers."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from tocsin.cage2.baselines import BASELINES
from tocsin.cage2.batch import Batch
from tocsin.cage2.defender import Defender
from tocsin.cage2.rollout import PlanningDefender
from tocsin.cage2.scenario import ACTIONS, ATTACKERS, LENGTHS
from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.intervals import Estimate, estimate
from tocsin.core.parallel import parallel_map
from tocsin.core.seeds import generator, small_seed

_AGENTS: dict[str, Callable[[int], "Agent"]] = {"tocsin": Defender, "planner": PlanningDefender}
DEFENDERS = (*_AGENTS, *BASELINES)
MAX_EPISODES = 1_000_000
WINNER = Estimate(-54.57, 0.43)  # CardiffUni, on the challenge's leaderboard
_AT_ONCE, _ONE_BY_ONE = 10_000, 100  # episodes in a piece of work


class Agent(Protocol):
    """What the challenge's evaluation asks of a defender."""

    def get_action(self, observation: Any, action_space: Any) -> Any: ...

    def end_episode(self) -> None: ...


@dataclass(frozen=True)
class Score:
    """`rewards[attacker][steps]` is a mean reward. `seconds_per_decision` is CPU time, the simulator's included."""

    total: Estimate
    rewards: dict[str, dict[int, Estimate]]
    episodes: int
    seconds_per_decision: float


def score(defender: str | Callable[[], Agent] = "tocsin", episodes: int = 100, seed: int = 0) -> Score:
    """Score a built-in defender, or the agents that a class of yours makes, in our simulator.

    A defender is not told the length, so each episode of 100 steps also serves for 30 and 50.

    >>> round(score("restore", 2000).total.mean, -1)
    -200.0
    """
    if isinstance(defender, str) and defender not in DEFENDERS:
        raise TocsinError(unknown("defender", defender, DEFENDERS))
    if not 1 <= episodes <= MAX_EPISODES:
        raise TocsinError(f"found {episodes:,}; expected 1 to {MAX_EPISODES:,}", place="episodes")
    size = _AT_ONCE if defender in BASELINES else _ONE_BY_ONE
    parts = [(name, range(episodes)[at : at + size]) for name in ATTACKERS for at in range(0, episodes, size)]
    work = partial(_play, defender, seed)
    played = parallel_map(work, parts, label="episodes") if defender in _AGENTS else list(map(work, parts))
    totals = np.concatenate([rewards for rewards, _ in played]).reshape(
        len(ATTACKERS), episodes, len(LENGTHS)
    )
    sums = [estimate(each.sum(axis=1)) for each in totals]
    return Score(
        Estimate(sum(each.mean for each in sums), math.hypot(*(each.se for each in sums))),
        {
            name: dict(zip(LENGTHS, map(estimate, each.T), strict=True))
            for name, each in zip(ATTACKERS, totals, strict=True)
        },
        episodes,
        sum(seconds for _, seconds in played) / (len(ATTACKERS) * episodes * LENGTHS[-1]),
    )


def _play(defender: str | Callable[[], Agent], seed: int, part: tuple[str, range]) -> tuple[Floats, float]:
    """Each episode's reward up to each of the lengths, and the time that they took."""
    attacker, episodes = part
    rng = generator(seed, "cage2", attacker, episodes.start)
    if isinstance(defender, str) and defender in _AGENTS:
        defender = partial(_AGENTS[defender], small_seed(seed, attacker, episodes.start))
        warm, game = defender(), Batch(attacker, 1, generator(0))
        for _ in range(2):  # compiling is no part of the time
            game.step([warm.get_action(game.observe()[0], None)])
    started, rewards = time.process_time(), np.empty((len(episodes), LENGTHS[-1]))
    if isinstance(defender, str):
        batch = Batch(attacker, len(episodes), rng)
        for t in range(LENGTHS[-1]):
            rewards[:, t] = batch.step(BASELINES[defender](batch.observe(), rng))
    else:
        batch, own = Batch(attacker, 1, rng), defender()
        for row in rewards:
            for t in range(LENGTHS[-1]):
                action = own.get_action(batch.observe()[0].astype(np.int64), len(ACTIONS))
                row[t] = batch.step(np.reshape(action, -1))[0]
            own.end_episode()
            batch.reset()
    return rewards.cumsum(axis=1)[:, np.array(LENGTHS) - 1], time.process_time() - started
