"""CAGE-2 as Gymnasium environments. Importing this registers `tocsin/Cage2-v0`.

Observations, actions and rewards are those of the challenge's ChallengeWrapper. An episode is cut after `steps`.
"""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from tocsin.cage2.batch import Batch
from tocsin.cage2.scenario import ACTIONS, OBSERVATION_SIZE

Info = dict[str, Any]
Attackers = str | Sequence[str]


class Cage2VectorEnv(VectorEnv[Any, Any, Any]):
    """Many games, which end together and start again on the next step, as is Gymnasium's default."""

    def __init__(
        self,
        attacker: Attackers = ("b-line", "meander"),
        num_envs: int = 256,
        steps: int = 100,
        render_mode: None = None,
    ) -> None:
        self.batch = Batch(attacker, num_envs, self.np_random)
        self.num_envs, self.steps, self._left = num_envs, steps, -1
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_action_space = spaces.Discrete(len(ACTIONS))
        self.single_observation_space = spaces.Box(0, 1, (OBSERVATION_SIZE,), np.uint8)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self.batch.rng, self._left = self.np_random, self.steps
        self.batch.reset()
        return self.batch.observe(), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        if self._left < 0:
            raise gymnasium.error.ResetNeeded("no game is under way; call reset()")
        never = np.zeros(self.num_envs, np.bool_)
        if self._left == 0:
            return self.reset()[0], np.zeros(self.num_envs), never, never.copy(), {}
        rewards = self.batch.step(actions)
        self._left -= 1
        return self.batch.observe(), rewards, never, never | (self._left == 0), {}


class Cage2Env(gymnasium.Env[Any, Any]):
    """One game.

    >>> env = Cage2Env("meander", steps=30)
    >>> observation, info = env.reset(seed=0)
    >>> env.step(ACTIONS.index("Restore User1"))[1:4]
    (-1.0, False, False)
    """

    def __init__(
        self, attacker: Attackers = ("b-line", "meander"), steps: int = 100, render_mode: None = None
    ) -> None:
        self.batch, self.steps, self._left = Batch(attacker, 1, self.np_random), steps, 0
        self.action_space = spaces.Discrete(len(ACTIONS))
        self.observation_space = spaces.Box(0, 1, (OBSERVATION_SIZE,), np.uint8)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self.batch.rng, self._left = self.np_random, self.steps
        self.batch.reset()
        return self.batch.observe()[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        if self._left <= 0:
            raise gymnasium.error.ResetNeeded("no game is under way; call reset()")
        reward = float(self.batch.step(np.reshape(action, -1))[0])
        self._left -= 1
        return self.batch.observe()[0], reward, False, self._left == 0, {}


gymnasium.register("tocsin/Cage2-v0", f"{__name__}:Cage2Env", vector_entry_point=f"{__name__}:Cage2VectorEnv")
