"""The stopping game as a PettingZoo environment, in which both players move at once.

Each has the actions 0, continue, and 1, stop. The defender sees counts, as in `envs`; a belief would depend on
the attacker's strategy. The attacker sees the state, 0 or 1, and then all that the defender does.
"""

from os import PathLike
from typing import Any, ClassVar

import gymnasium
import numpy as np
from pettingzoo import ParallelEnv

from tocsin.stopping.batch import REWARD, STATE, STEP, Batch
from tocsin.stopping.dynamics import ENDED
from tocsin.stopping.envs import Seen, bad_action, history, history_space
from tocsin.stopping.files.models import load_game
from tocsin.stopping.game.model import StoppingGame
from tocsin.stopping.model import INTRUSION

PLAYERS = ("defender", "attacker")


class StoppingGameEnv(ParallelEnv):  # type: ignore[misc]
    """Rewards are not discounted. `pettingzoo.utils.parallel_to_aec` gives the turn-based form.

    >>> env = StoppingGameEnv("seven-stop-game")
    >>> _ = env.reset(seed=0)
    >>> env.step({"defender": 0, "attacker": 1})[0]["attacker"][0].item()
    1.0
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "tocsin_stopping_game_v0", "render_modes": []}
    render_mode = None

    def __init__(
        self,
        game: StoppingGame | str | PathLike[str] = "seven-stop-game",
        memory: int = 4,
        horizon: int | None = None,
        decay: float = 0.0,
    ):
        self.game = game if isinstance(game, StoppingGame) else load_game(game)
        self.batch = Batch(self.game.model, 1, memory, decay)
        self.batch.seed(np.random.default_rng())
        self.horizon = self.batch.dynamics.horizon(horizon)
        self.possible_agents: list[str] = list(PLAYERS)
        self.agents: list[str] = []
        seen = history_space(self.batch, self.horizon)
        self.state_space = gymnasium.spaces.Box(0, np.r_[1, seen.high].astype(np.float32))
        self.observation_spaces = {"defender": seen, "attacker": self.state_space}
        self.action_spaces: dict[str, Any] = {player: gymnasium.spaces.Discrete(2) for player in PLAYERS}

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def state(self) -> Seen:
        row = self.batch.table[0]
        return np.concatenate([[row[STATE] == INTRUSION], history(row)], dtype=np.float32)

    def _seen(self) -> dict[str, Seen]:
        state = self.state()
        return {"defender": state[1:].copy(), "attacker": state}

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Seen], dict[str, Any]]:
        if seed is not None:
            self.batch.seed(np.random.default_rng(seed))
        self.batch.table[0], self.agents = self.batch.fresh, list(PLAYERS)
        return self._seen(), {player: {} for player in PLAYERS}

    def step(self, actions: dict[str, int]) -> tuple[dict[str, Any], ...]:
        if not self.agents:
            raise gymnasium.error.ResetNeeded("no game is running; call reset")
        for seat, player in enumerate(PLAYERS):
            if actions.get(player) not in (0, 1):
                raise bad_action(actions.get(player))
            self.batch.actions[seat] = actions[player]
        self.batch.step()
        row = self.batch.table[0]
        ended, reward = row.item(STATE) == ENDED, row.item(REWARD)
        cut = not ended and row.item(STEP) >= self.horizon
        if ended or cut:
            self.agents = []
        flags = dict.fromkeys(PLAYERS, ended), dict.fromkeys(PLAYERS, cut)
        return (
            self._seen(),
            {"defender": reward, "attacker": -reward},
            *flags,
            {player: {} for player in PLAYERS},
        )
