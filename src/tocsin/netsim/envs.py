"""Gymnasium environments, in which blue learns against the mode's scripted red.

Both ends of a game belong to its rules, and pay their own reward, so both are `terminated`; `won` in the info
tells them apart.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from tocsin.core.arrays import Bools
from tocsin.netsim.batch import Batch, Networks, Reward
from tocsin.netsim.board import Board, Observation
from tocsin.netsim.engine.state import Array
from tocsin.netsim.engine.step import LOOK, RESTART, STEP, STEP_OR_RESTART
from tocsin.netsim.files.modes import ModeSource

Info = dict[str, Any]


def observation_space(board: Board) -> spaces.Space[Any]:
    if board.observation != "nodes":
        return spaces.Box(0, 1, (board.layout.size,), np.float32)
    parts = shaped(board, np.zeros(board.layout.size, np.float32))
    tops = {name: board.slots if name == "edges" else 1 for name in parts}
    return spaces.Dict(
        {name: spaces.Box(0, tops[name], part.shape, part.dtype) for name, part in parts.items()}
    )


def shaped(board: Board, rows: Array) -> Any:
    """Observations as the environments give them. Those of the "nodes" layout are split into their tables."""
    if board.observation != "nodes":
        return rows
    layout, games = board.layout, rows.shape[:-1]
    table = board.slots * layout.stride
    parts = {"nodes": rows[..., :table].reshape(*games, board.slots, layout.stride)}
    if layout.summary:
        parts["summary"] = rows[..., table : table + len(layout.summary)]
    if layout.starts.get("edges", layout.size) < layout.size:
        triples = rows[..., layout.starts["edges"] :].reshape(*games, -1, 3)
        parts |= {"edges": triples[..., :2].astype(np.int32), "up": triples[..., 2]}
    return parts


def first_seed(batch: Batch, seed: int | None) -> int:
    """An environment that nobody seeds uses the mode's seed or, as Gymnasium asks, a fresh one."""
    seed = batch.mode.seed if seed is None else seed
    return int(np.random.default_rng().integers(2**63)) if seed is None else seed


class NetworkEnv(gymnasium.Env[Any, Any]):
    """One game. With the same seed it plays as the first game of a NetworkVectorEnv.

    >>> env = NetworkEnv("standard", "office")
    >>> observation, info = env.reset(seed=0)
    >>> observation, reward, terminated, truncated, info = env.step(env.action_space.sample(info["action_mask"]))
    """

    def __init__(
        self,
        mode: ModeSource = "standard",
        network: Networks = "office",
        *,
        observation: Observation = "matrix",
        reward: Reward | None = None,
        render_mode: None = None,
    ) -> None:
        self.batch = Batch(mode, network, observation=observation, reward=reward)
        self.batch.new_observations()  # refuses one that is too large
        self.action_space = spaces.Discrete(self.batch.board.actions)
        self.observation_space = observation_space(self.batch.board)
        self._seeded = self._playing = False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        seed = seed if self._seeded else first_seed(self.batch, seed)
        super().reset(seed=seed)
        self.batch.reset(seed)
        self._seeded = self._playing = True
        return self._run(LOOK)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        if not self._playing:
            raise gymnasium.error.ResetNeeded("no game is under way; call reset()")
        if isinstance(action, int | np.integer):
            self.batch.orders[0, 0] = action
        else:
            self.batch.order(action)
        observation, info = self._run(STEP)
        game = self.batch.games[0]
        if over := bool(game["over"]):
            self._playing, info["won"] = False, bool(game["won"])
        return observation, float(game["reward"]), over, False, info

    def action_masks(self) -> Bools:
        """The name that sb3-contrib's MaskablePPO looks for."""
        return np.asarray(self.batch.masks()[0])

    def _run(self, job: int) -> tuple[Any, Info]:
        batch = self.batch
        rows, masks = batch.new_observations(), batch.new_masks()
        batch.run(job, rows, masks)
        return shaped(batch.board, rows[0]), {"action_mask": masks[0].view(np.int8)}


class NetworkVectorEnv(VectorEnv[Any, Any, Any]):
    """Many games, in any of Gymnasium's three modes of autoreset. Each step returns new arrays."""

    def __init__(
        self,
        mode: ModeSource = "standard",
        network: Networks = "office",
        num_envs: int = 256,
        *,
        observation: Observation = "matrix",
        reward: Reward | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: None = None,
    ) -> None:
        self.batch = Batch(mode, network, num_envs, observation=observation, reward=reward)
        self.batch.new_observations()  # refuses those that are too large
        self.num_envs = num_envs
        self.metadata = {"autoreset_mode": AutoresetMode(autoreset_mode)}
        self.single_action_space = spaces.Discrete(self.batch.board.actions)
        self.single_observation_space = observation_space(self.batch.board)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self._seeded = False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """`options={"reset_mask": mask}` resets only those games."""
        seed = seed if self._seeded else first_seed(self.batch, seed)
        super().reset(seed=seed)
        self.batch.reset(seed, (options or {}).get("reset_mask"))
        self._seeded = True
        rows, masks = self.batch.new_observations(), self.batch.new_masks()
        self.batch.run(LOOK, rows, masks)
        return shaped(self.batch.board, rows), self._info(masks)

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, Info]:
        batch, autoreset = self.batch, self.metadata["autoreset_mode"]
        if not self._seeded or (autoreset == AutoresetMode.DISABLED and batch.games["over"].any()):
            raise gymnasium.error.ResetNeeded("a game is not under way; call reset()")
        batch.order(actions)
        rows, masks = batch.new_observations(), batch.new_masks()
        batch.run(STEP_OR_RESTART, rows, masks)
        rewards, over = batch.games["reward"].copy(), batch.games["over"].copy()
        info = self._info(masks)
        ending = {"won": batch.games["won"].copy(), "_won": over.copy()}
        if autoreset != AutoresetMode.SAME_STEP:
            info |= ending
        elif over.any():
            final = np.full(self.num_envs, None)
            for game in np.flatnonzero(over):
                final[game] = shaped(batch.board, rows[game].copy())
            info |= {
                "final_obs": final,
                "_final_obs": over.copy(),
                "final_info": ending,
                "_final_info": over.copy(),
            }
            batch.run(RESTART, rows, masks)
        return shaped(batch.board, rows), rewards, over, np.zeros(self.num_envs, np.bool_), info

    def action_masks(self) -> Bools:
        return self.batch.masks()

    def _info(self, masks: Array) -> Info:
        return {"action_mask": masks.view(np.int8), "_action_mask": np.ones(self.num_envs, np.bool_)}


gymnasium.register(
    "tocsin/Network-v0", f"{__name__}:NetworkEnv", vector_entry_point=f"{__name__}:NetworkVectorEnv"
)
