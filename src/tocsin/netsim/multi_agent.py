"""A PettingZoo environment, in which red learns too. The game is zero-sum.

Both sides choose at once, and red's action is played first. Natural spread and the earning of zero-days go on
as in the mode; its likelihoods, targeting and sine wave give way to red's own choices.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from tocsin.netsim.batch import Batch, Networks, Reward
from tocsin.netsim.board import Observation
from tocsin.netsim.engine import state as s
from tocsin.netsim.engine.state import Array
from tocsin.netsim.engine.views import red_options
from tocsin.netsim.envs import first_seed, observation_space, shaped
from tocsin.netsim.files.modes import ModeSource

RED_FEATURES = ("compromised", "in_reach", "location", "entry", "vulnerability", "high_value", "target")
Each = dict[str, Any]


class DuelEnv(ParallelEnv):  # type: ignore[misc]
    """Each agent's observation is a dict of `observation` and `action_mask`. `red_actions` names red's actions.

    Red sees RED_FEATURES for each node, the last three only where it holds the node or has it in reach, and then
    whether it has a zero-day. An action that the mask rules out does nothing.
    """

    metadata = {"name": "tocsin_duel_v0", "render_modes": [], "is_parallelizable": True}  # noqa: RUF012
    render_mode = None

    def __init__(
        self,
        mode: ModeSource = "standard",
        network: Networks = "office",
        *,
        observation: Observation = "matrix",
        reward: Reward | None = None,
    ) -> None:
        self.batch = Batch(mode, network, observation=observation, reward=reward)
        board, attacker = self.batch.board, self.batch.mode.attacker
        allowed: set[str] = {"do_nothing", *(name for name, weight in attacker.actions.items() if weight)}
        allowed |= {"zero_day"} if attacker.zero_days else set()
        self._orders = np.array(
            [
                kind * board.slots + node
                for kind, name in enumerate(s.RED_ACTIONS)
                if name in allowed
                for node in range(board.slots if kind in (s.BASIC_ATTACK, s.MOVE, s.ZERO_DAY) else 1)
            ]
        )
        self.red_actions = [
            (s.RED_ACTIONS[order // board.slots], int(order % board.slots)) for order in self._orders
        ]
        self.possible_agents = ["red", "blue"]
        self.agents: list[str] = []
        sizes = {"red": len(self._orders), "blue": board.actions}
        red_space = spaces.Box(0, 1, (board.slots * len(RED_FEATURES) + 1,), np.float32)
        self.action_spaces: Each = {side: spaces.Discrete(size) for side, size in sizes.items()}
        self.observation_spaces = {
            side: spaces.Dict({"observation": space, "action_mask": spaces.MultiBinary(sizes[side])})
            for side, space in (("red", red_space), ("blue", observation_space(board)))
        }
        self._seeded = False

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Each | None = None) -> tuple[Each, Each]:
        self.batch.reset(seed if self._seeded else first_seed(self.batch, seed))
        self._seeded, self.agents = True, self.possible_agents[:]
        return self._observe(), {"red": {}, "blue": {}}

    def step(self, actions: Each) -> tuple[Each, Each, Each, Each, Each]:
        if not self.agents:
            raise gymnasium.error.ResetNeeded("no game is under way; call reset()")
        red = actions["red"]
        self.batch.orders[1, 0] = self._orders[red if 0 <= red < len(self._orders) else 0]
        reward = float(self.batch.step(actions["blue"])[0])
        over, won = bool(self.batch.over[0]), bool(self.batch.won[0])
        infos = {"red": {"won": not won}, "blue": {"won": won}} if over else {"red": {}, "blue": {}}
        self.agents = [] if over else self.agents
        both = self.possible_agents
        rewards = {"red": -reward, "blue": reward}
        return self._observe(), rewards, dict.fromkeys(both, over), dict.fromkeys(both, False), infos

    def _observe(self) -> Each:
        batch = self.batch
        options = np.zeros((1, len(s.RED_ACTIONS), batch.board.slots), np.bool_)
        options[0, [s.WAIT, s.SPREAD, s.INFECT]] = True
        red_options(batch.tables, options)
        blue = shaped(batch.board, batch.observe()[0])
        return {
            "red": {
                "observation": self._red_view(options[0, s.BASIC_ATTACK]),
                "action_mask": options.ravel()[self._orders].view(np.int8),
            },
            "blue": {"observation": blue, "action_mask": batch.masks()[0].view(np.int8)},
        }

    def _red_view(self, in_reach: Array) -> Array:
        game, nodes, places = self.batch.games[0], self.batch.nodes[0], np.arange(len(in_reach))
        known = nodes["compromised"] | in_reach
        columns = (
            nodes["compromised"],
            in_reach,
            places == game["location"],
            nodes["entry"],
            nodes["vulnerability"] * known,
            nodes["high_value"] & known,
            (places == self.batch.board.rules["target"][0]) & known,
        )
        return np.append(np.column_stack(columns), game["zero_days"] > 0).astype(np.float32)
