"""The model-predictive controller: rollout in the identified simulator, on top of the learned policy."""

from dataclasses import dataclass

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.core.rng import Stream, derive, new_streams
from tocsin.planning import Planner
from tocsin.twin.loop import site as s
from tocsin.twin.loop.games import Games, step
from tocsin.twin.loop.hosts import CLEAN
from tocsin.twin.loop.policy import NetworkPolicy, beliefs, limited
from tocsin.twin.loop.simulator import Simulator

_DOUBT, _RIVALS = (
    0.05,
    4,
)  # it plans when a host's chance of not being clean is this high; and the changes tried


@dataclass(frozen=True, eq=False)
class Rollout:
    """A rule, and the planner's `Simulator`. To the planner, action 0 is the policy's choice, and any other
    number changes that on one host.
    """

    policy: NetworkPolicy
    rng: np.random.Generator
    samples: int = 64
    horizon: int = 12
    discount = 1.0

    def __call__(self, games: Games) -> Ints:
        doubtful = np.flatnonzero(self.policy.follow(games)[..., CLEAN].min(axis=1) < 1 - _DOUBT)
        changes = np.zeros(len(games.levels), np.int64)
        for rows in np.array_split(doubtful, 1 + len(doubtful) // 32) if len(doubtful) else ():
            worlds = self._imagine(games.take(np.repeat(rows, self.samples)))
            streams = new_streams(self.rng, (len(rows), self.samples))
            changes[rows] = Planner(rounds=3, caution=2).choose(self, worlds, streams)
        return self._changed(games, changes)

    def _imagine(self, worlds: Games) -> Games:
        """Replace the truth with a draw from the belief."""
        rows, wiring, hosts = np.arange(len(worlds.levels)), self.policy.site.flows, worlds.hosts
        worlds.levels[:] = (self.rng.random((len(rows), 1)) > worlds.odds.cumsum(axis=1)[:, :-1]).sum(axis=1)
        chances = hosts["belief"][rows, :, worlds.levels].cumsum(axis=2)
        state = (self.rng.random((*hosts.shape, 1)) >= chances).sum(axis=2)
        hosts["held"], hosts["known"], hosts["wary"] = state < 2, np.isin(state, (0, 2)), False
        hosts["held"][:, -1], hosts["aim"], hosts["shunned"] = False, -1, -1
        scripts = np.minimum(wiring.source, hosts.shape[1] - 1)
        aimed = worlds.flows["belief"][rows, :, worlds.levels]
        games, flows = (self.rng.random(aimed.shape) * chances[:, scripts, 1] < aimed).nonzero()
        hosts["aim"][games, scripts[flows]] = flows
        return worlds

    def _changed(self, games: Games, changes: Ints) -> Ints:
        gains = self.policy.gains(beliefs(self.policy.site, games))
        actions, urgency, rows = gains.argmax(axis=2), gains.max(axis=2), np.flatnonzero(changes)
        hosts, wanted = np.divmod(changes[rows] - 1, len(s.ACTIONS))
        actions[rows, hosts], urgency[rows, hosts] = wanted, np.where(wanted == s.WAIT, 0, np.inf)
        return limited(actions, urgency, self.policy.site.scenario.at_once)

    def candidates(self, states: Games) -> Ints:
        """On the most doubtful host, the actions that the policy likes next best."""
        belief, rows = beliefs(self.policy.site, states), np.arange(len(states.levels))
        host = belief[..., CLEAN].argmin(axis=1)
        rivals = np.argsort(-self.policy.gains(belief)[rows, host], axis=1, kind="stable")[:, 1 : 1 + _RIVALS]
        return np.column_stack([0 * rows, 1 + host[:, None] * len(s.ACTIONS) + rivals])

    def step(self, states: Games, actions: Ints, streams: Stream) -> tuple[Floats, Ints]:
        world = Simulator(self.policy.site, self.policy.model)
        costs = step(world, states, self._changed(states, actions), streams)
        self.policy.follow(states)
        keys = derive(np.arange(states.flows.shape[1], dtype=np.uint64), 1).view(np.int64)
        return -costs, states.flows["symbol"] @ keys

    def returns(self, states: Games, actions: Ints, streams: Stream) -> Floats:
        total = self.step(states, actions, streams)[0]
        for _ in range(1, self.horizon):
            total += self.step(states, 0 * actions, streams := derive(streams, 1))[0]
        return total
