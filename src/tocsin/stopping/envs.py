"""The stopping model as Gymnasium environments. Importing this registers `tocsin/Stopping-v0`.

The actions are 0, continue, and 1, stop. Rewards are not discounted. What the agent sees is set by `observe`:

- "belief": P(intrusion), and the stops left.
- "counts": ln(1 + x) of the stops left, the step, each counter's sum, and the counts of the latest steps.
"""

from os import PathLike
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError, unknown
from tocsin.stopping.batch import BELIEF, LEFT, REWARD, STATE, STEP, Batch
from tocsin.stopping.dynamics import ENDED
from tocsin.stopping.files.models import load_model
from tocsin.stopping.model import StoppingModel

Seen = NDArray[np.float32]
Source = StoppingModel | str | PathLike[str]


def history(table: Floats) -> Seen:
    """What an agent that sees counts is shown, from rows of a batch's table."""
    return np.log1p(table[..., LEFT:].astype(np.float32))


def history_space(batch: Batch, horizon: int) -> Any:
    """The bounds of `history`."""
    sizes = batch.dynamics.sizes
    recent = np.resize(sizes, batch.fresh.size - STEP - 1 - sizes.size)
    most = np.r_[batch.fresh[LEFT], horizon, horizon * sizes, recent]
    return gymnasium.spaces.Box(0, np.log1p(most + 1).astype(np.float32))


def _belief(table: Floats) -> Seen:
    return table[..., BELIEF : LEFT + 1].astype(np.float32)


def bad_action(action: object) -> TocsinError:
    return TocsinError(f"found the action {action!r}; expected 0 (continue) or 1 (stop)")


class _Episodes:
    """What the single and the vector environment share."""

    def _build(
        self, model: Source, size: int, observe: str, memory: int, horizon: int | None, decay: float
    ) -> Any:
        if observe not in ("belief", "counts"):
            raise TocsinError(unknown("observation", observe, ("belief", "counts")))
        self.model = model if isinstance(model, StoppingModel) else load_model(model)
        self.batch = Batch(self.model, size, memory if observe == "counts" else 1, decay)
        self.horizon = self.batch.dynamics.horizon(horizon)
        self._seeded = False
        self._show = history if observe == "counts" else _belief
        if observe == "counts":
            return history_space(self.batch, self.horizon)
        return gymnasium.spaces.Box(0, np.array([1, self.model.stops], np.float32))

    def _seed(self, seed: int | None, rng: np.random.Generator) -> None:
        if seed is not None or not self._seeded:
            self.batch.seed(rng)
            self._seeded = True


class StoppingEnv(_Episodes, gymnasium.Env[Seen, Any]):
    """One episode at a time. `info["intrusion"]` tells the hidden state, for analysis.

    >>> env = StoppingEnv("single-stop-uniform")
    >>> env.reset(seed=0)[0].tolist(), env.step(1)[1:3]
    ([0.0, 1.0], (-100.0, True))
    """

    def __init__(
        self,
        model: Source = "three-stops",
        observe: str = "belief",
        memory: int = 4,
        horizon: int | None = None,
        decay: float = 0.0,
        render_mode: None = None,
    ):
        self.observation_space = self._build(model, 1, observe, memory, horizon, decay)
        self.action_space = gymnasium.spaces.Discrete(2)
        self._over = True

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Seen, dict[str, Any]]:
        super().reset(seed=seed)
        self._seed(seed, self.np_random)
        self.batch.table[0], self._over = self.batch.fresh, False
        return self._show(self.batch.fresh), {"intrusion": False}

    def step(self, action: int) -> tuple[Seen, float, bool, bool, dict[str, Any]]:
        if self._over:
            raise gymnasium.error.ResetNeeded("no episode is running; call reset")
        if action != 0 and action != 1:
            raise bad_action(action)
        batch = self.batch
        batch.actions[0, 0] = action
        batch.step()
        row = batch.table[0]
        state = row.item(STATE)
        ended = state == ENDED
        self._over = ended or row.item(STEP) >= self.horizon
        return self._show(row), row.item(REWARD), ended, self._over and not ended, {"intrusion": state == 1}


class StoppingVectorEnv(_Episodes, VectorEnv[Any, Any, Any]):
    """Many episodes in one compiled step. Gymnasium's observation wrappers need its default mode of autoreset."""

    def __init__(
        self,
        model: Source = "three-stops",
        num_envs: int = 1,
        observe: str = "belief",
        memory: int = 4,
        horizon: int | None = None,
        decay: float = 0.0,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: None = None,
    ):
        self.num_envs, self.metadata = num_envs, {"autoreset_mode": AutoresetMode(autoreset_mode)}
        self._over = np.zeros(num_envs, np.bool_)
        self.single_observation_space = self._build(model, num_envs, observe, memory, horizon, decay)
        self.single_action_space = gymnasium.spaces.Discrete(2)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Seen, dict[str, Any]]:
        super().reset(seed=seed)
        self._seed(seed, self.np_random)
        chosen = (options or {}).get("reset_mask", slice(None))
        self.batch.table[chosen], self._over[chosen] = self.batch.fresh, False
        return self._show(self.batch.table), {}

    def step(self, actions: Any) -> tuple[Seen, Floats, Any, Any, dict[str, Any]]:
        autoreset = self.metadata["autoreset_mode"]
        if not self._seeded or (autoreset == AutoresetMode.DISABLED and self._over.any()):
            raise gymnasium.error.ResetNeeded("no episode is running; call reset")
        batch, table, given = self.batch, self.batch.table, np.asarray(actions)
        if given.shape != (self.num_envs,):
            raise TocsinError(f"found actions of shape {given.shape}; expected ({self.num_envs},)")
        if (wrong := (given != 0) & (given != 1)).any():
            raise bad_action(given[wrong][0].item())
        batch.actions[0] = given
        batch.step()
        table[self._over] = batch.fresh
        rewards, ended = table[:, REWARD].copy(), table[:, STATE] == ENDED
        over = ended | (table[:, STEP] >= self.horizon)
        if autoreset != AutoresetMode.SAME_STEP:
            self._over = over
            return self._show(table), rewards, ended, over & ~ended, {}
        last, rows = self._show(table), np.flatnonzero(over)
        seen = last.copy()
        table[rows], seen[rows] = batch.fresh, self._show(batch.fresh)
        info = {"final_obs": last, "_final_obs": over, "final_info": {}, "_final_info": over}
        return seen, rewards, ended, over & ~ended, info if rows.size else {}


gymnasium.register(
    "tocsin/Stopping-v0", f"{__name__}:StoppingEnv", vector_entry_point=f"{__name__}:StoppingVectorEnv"
)
