"""Rollout: improve a base policy by looking one step ahead.

At a belief, try each action and then follow the base policy, in simulation. Take the action that did better.
With exact action values the result is never worse than the base; with simulated ones, nearly never.
"""

import math

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.parallel import parallel_map
from tocsin.core.seeds import spawn_seeds
from tocsin.stopping.dynamics import Dynamics, check_count
from tocsin.stopping.model import CONTINUE, INTRUSION, QUIET, STOP, StoppingModel
from tocsin.stopping.policy import BeliefPolicy, to_belief
from tocsin.stopping.simulation import RETURN, Start, run_episodes, switch_odds
from tocsin.stopping.solvers.exact import sign_changes
from tocsin.stopping.solvers.grid import Grid
from tocsin.stopping.solvers.spsa import typical_length

EPISODES = 2048
_STEPS = 250_000  # in those episodes; where they are long, there are fewer by default


class Rollout:
    """Decides online, from `episodes` simulated futures for each action and state.

    The same futures serve every decision, so the policy is a fixed function of the belief and the stops left.

    >>> from tocsin.stopping import load_model
    >>> late = BeliefPolicy.from_thresholds([0.99])
    >>> Rollout(load_model("single-stop-uniform"), late).stops(log_odds=0.0, stops_left=1)
    True
    """

    def __init__(self, model: StoppingModel, base: BeliefPolicy, episodes: int | None = None, seed: int = 0):
        affordable = min(EPISODES, max(64, round(_STEPS / typical_length(model))))
        episodes = affordable if episodes is None else episodes
        self.model, self.episodes = model, check_count(episodes, "episodes", 1_000_000)
        self._dynamics, self._switches = Dynamics.of(model), switch_odds(model, base)
        self._seed = spawn_seeds(seed, 1, "rollout")[0]

    def action_values(self, log_odds: float, stops_left: int) -> Floats:
        """The value of continuing and of stopping, when the base policy then takes over."""
        level, odds = (
            check_count(stops_left, "stops_left", self.model.stops) - 1,
            math.exp(min(log_odds, 300)),
        )
        values = np.zeros(2)
        for state, weight in zip((QUIET, INTRUSION), to_belief([-log_odds, log_odds]), strict=True):
            for action in (CONTINUE, STOP) if weight else ():
                start = Start(level, state, odds, action)
                outcomes = run_episodes(
                    self._dynamics, self._switches, self.episodes, self._seed, start=start
                )
                values[action] += weight * outcomes[:, RETURN].mean()
        return values

    def stops(self, log_odds: float, stops_left: int) -> bool:
        """Whether to stop now."""
        going, stopping = self.action_values(log_odds, stops_left)
        return bool(stopping > going)

    def tabulated(self) -> BeliefPolicy:
        """The decisions on a grid of beliefs, as a policy that can be valued exactly."""
        grid = Grid.spaced(self.model.onset, 0.4, top=6.0)

        def switches(left: int) -> tuple[float, ...]:
            going, stopping = np.array([self.action_values(x, left) for x in grid.log_odds]).T
            return sign_changes(grid, stopping - going - 1e-300)

        return BeliefPolicy(tuple(parallel_map(switches, range(1, self.model.stops + 1), threads=True)))
