"""The twin and its simulator as Gymnasium environments, with the same spaces."""

from contextlib import ExitStack
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tocsin.core.arrays import Ints
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.files import AnyPath
from tocsin.core.rng import new_streams
from tocsin.twin.loop import site as s
from tocsin.twin.loop.emulation import emulate
from tocsin.twin.loop.games import Games, World, step
from tocsin.twin.loop.policy import NetworkPolicy, load_policy
from tocsin.twin.loop.sensors import SIGNS
from tocsin.twin.loop.simulator import Simulator
from tocsin.twin.loop.site import AnySite, load_site

FEATURES = (*(f"{sign} {side} it" for side in ("on", "from") for sign in SIGNS), "down", "blocked sources")


class _DefenceEnv(gymnasium.Env[Any, Any]):
    """An observation has FEATURES for each host in turn, as counts of flows. The reward is minus the cost.

    Action 0 waits, and 1 + 5h + k takes response k on host h. With `at_once` above 1, an action is that many of those.
    """

    _games: Games

    def __init__(self, world: World, at_once: int, level: str | None):
        if level not in (None, *s.LEVELS):
            raise TocsinError(unknown("level", level, s.LEVELS))
        self.world, self._level, self._left, hosts = world, level, 0, len(world.site.values)
        choices = 1 + (len(s.ACTIONS) - 1) * hosts
        self.action_space = (
            spaces.Discrete(choices) if at_once == 1 else spaces.MultiDiscrete([choices] * at_once)
        )
        self.observation_space = spaces.Box(0, hosts + s.OUTSIDERS, (hosts * len(FEATURES),), np.float32)
        wiring, places = world.site.flows, np.arange(hosts)[:, None]
        self._on, self._from = (wiring.target == places).astype(np.float32), wiring.source == places

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        level = s.LEVELS.index(self._level) if self._level else self.np_random.integers(len(s.LEVELS))
        self._games = self.world.start(new_streams(self.np_random, 1), np.array([level]))
        self._left = self.world.site.scenario.steps
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._left:
            raise gymnasium.error.ResetNeeded("no episode is running; call reset")
        if np.asarray(action) not in self.action_space:
            raise TocsinError(f"found the action {action!r}; expected one of {self.action_space}")
        chosen: Ints = np.ravel(action).astype(np.int64)
        hosts, responses = np.divmod(chosen[chosen > 0] - 1, len(s.ACTIONS) - 1)
        actions = np.zeros((1, len(self._on)), np.int64)
        actions[0, hosts] = 1 + responses
        cost = step(self.world, self._games, actions, new_streams(self.np_random, 1))[0]
        self._left -= 1
        return (
            self._observe(),
            -float(cost),
            False,
            not self._left,
            {"held": self._games.hosts["held"][0, :-1].copy()},
        )

    def _observe(self) -> Any:
        flows, down = self._games.flows[0], self._games.hosts["down"][0, :-1] > 1
        signs = (flows["symbol"][:, None] >> np.arange(len(SIGNS)) & 1).astype(np.float32)
        columns = self._on @ signs, self._from @ signs, down, self._on @ (flows["timer"] > 1)
        return np.column_stack(columns).astype(np.float32).ravel()


class SimulatedEnv(_DefenceEnv):
    """The model that a policy, or its file, was learned on. Without a `level`, each episode draws one."""

    def __init__(self, policy: NetworkPolicy | AnyPath, at_once: int = 1, level: str | None = None):
        policy = policy if isinstance(policy, NetworkPolicy) else load_policy(policy)
        super().__init__(Simulator(policy.site, policy.model), at_once, level)


class TwinEnv(_DefenceEnv):
    """A running twin. It ends with `close`, or with the thread that made it."""

    def __init__(self, site: AnySite = None, at_once: int = 1, level: str | None = None):
        with ExitStack() as stack:
            super().__init__(stack.enter_context(emulate(load_site(site))), at_once, level)
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()
