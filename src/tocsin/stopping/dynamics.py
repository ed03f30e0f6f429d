"""One step of the stopping model and of the game, as pure functions of the state and a random number.

The model is the game against an attacker who starts with chance `onset` and never leaves, so both use the
same tables and the same step. Each episode has its own stream of random numbers, and a step always uses the
same number of them. Two policies under one seed therefore meet the same onsets and the same observations.
"""

import math
from typing import NamedTuple

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.core.compiled import inlined
from tocsin.core.errors import TocsinError
from tocsin.stopping.belief import CERTAIN
from tocsin.stopping.model import CONTINUE, INTRUSION, QUIET, StoppingModel

ENDED = 2  # the state after the last step
ENDS = 2  # the column of `rules` that follows the two rewards
MAX_EPISODES = 100_000_000
MAX_HORIZON = 100_000_000


@inlined
def transition(
    rules: Floats, level: int, state: int, stop: int, switch: bool, chance: float
) -> tuple[float, int]:
    """The defender's reward and the next state. `switch` is the attacker's stop: it starts, or it leaves."""
    if state == INTRUSION and switch:
        return rules[level, CONTINUE, QUIET], ENDED
    reward = rules[level, stop, state]
    if stop > level or (state == INTRUSION and chance < rules[level, stop, ENDS]):
        return reward, ENDED
    return reward, INTRUSION if switch else state


@inlined
def faded(age: int, decay: float) -> float:
    """The share of a true stop's reward that is left, `age` steps after the onset."""
    return math.pow(max(1.0, age), -decay)


@inlined
def observe(cumulative: Floats, guide: Ints, state: int, chance: float) -> int:
    """Invert the distribution of this state. The guide says where to start looking."""
    observation: int = guide[state, int(chance * guide.shape[1])]
    while cumulative[state, observation] <= chance:
        observation += 1
    return observation


class Dynamics(NamedTuple):
    """What the kernels read. `rules` has, by level and action, the two rewards and the chance of an end."""

    rules: Floats
    cumulative: Floats
    guide: Ints
    ratios: Floats
    sizes: Ints
    onset: float
    discount: float

    @classmethod
    def of(cls, model: StoppingModel) -> "Dynamics":
        rules = np.concatenate([model.reward_table, model.end_table[:, :, None]], axis=2)
        cumulative = np.cumsum([model.quiet, model.intrusion], axis=1)
        cumulative /= cumulative[:, -1:]
        starts = np.arange(4096) / 4096 if model.quiet.size < 4096 else np.arange(1 << 18) / (1 << 18)
        guide = np.stack([np.searchsorted(row, starts, side="right") for row in cumulative])
        ratios = np.exp(model.log_ratios.clip(max=math.log(CERTAIN) * 2))
        sizes = np.array(model.counter_sizes)
        return cls(rules, cumulative, guide, ratios, sizes, float(model.onset), float(model.discount))

    def horizon(self, given: int | None = None) -> int:
        """The steps after which an episode is cut: by default, more than a policy that ever stops will need."""
        if given is not None:
            return check_count(given, "horizon", MAX_HORIZON)
        waiting = 2000 + 40 / self.onset if self.onset else math.inf
        counting = math.log(1e-7) / math.log(self.discount) if self.discount < 1 else math.inf
        return math.ceil(min(waiting, counting, MAX_HORIZON))


def check_count(count: int, name: str, most: int = MAX_EPISODES) -> int:
    """Refuse a number of episodes, steps or seeds that is out of range."""
    if not 1 <= count <= most:
        raise TocsinError(f"found {count}; expected a whole number from 1 to {most:,}", place=name)
    return int(count)
