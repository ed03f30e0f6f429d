"""Defenders by name. A defender is a compiled one's name, or a function from a Batch to an action a game."""

from collections.abc import Callable
from pathlib import Path

from numpy.typing import ArrayLike

from tocsin.core.errors import TocsinError, unknown
from tocsin.netsim.batch import Batch, Networks, Reward
from tocsin.netsim.board import Observation
from tocsin.netsim.files.modes import ModeSource
from tocsin.netsim.learned import TRAINING_STEPS, load_defender, train_defender
from tocsin.netsim.rollout import Rollout

Defender = str | Callable[[Batch], ArrayLike]
DEFENDERS = ("random", "idle", "heuristic", "rollout", "ppo")


def check_name(name: str) -> None:
    if name not in DEFENDERS and Path(name).suffix.lower() != ".json":
        raise TocsinError(unknown("defender", name, DEFENDERS) + ", or a .json file from --save-defender")


def make_defender(
    defender: Defender,
    mode: ModeSource,
    network: Networks,
    seed: int = 0,
    reward: Reward | None = None,
    training_steps: int = TRAINING_STEPS,
    discount: float | None = None,
) -> Defender:
    """Make a named defender ready to play: "ppo" is trained, and a file is loaded."""
    if not isinstance(defender, str):
        return defender
    check_name(defender)
    if defender == "ppo":
        return train_defender(mode, network, training_steps, seed=seed, reward=reward, discount=discount)
    return (
        Rollout() if defender == "rollout" else defender if defender in DEFENDERS else load_defender(defender)
    )


def name_of(defender: Defender) -> str:
    if isinstance(defender, str):
        return defender
    name = getattr(defender, "__name__", type(defender).__name__)
    return {"Rollout": "rollout", "PpoDefender": "ppo"}.get(name, name)


def observation_of(defender: Defender) -> Observation:
    """The layout that `batch.observe()` gives this defender: its own `observation`, if it has one."""
    observation: Observation = getattr(defender, "observation", "matrix")
    return observation


def play(batch: Batch, defender: Defender, steps: int) -> None:
    """Play `steps` more steps, or until every game is over."""
    if isinstance(defender, str):
        batch.play(defender, steps)
        return
    for _ in range(steps):
        if batch.over.all():
            break
        batch.step(defender(batch))
