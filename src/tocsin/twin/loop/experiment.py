"""The twin as the slow experiment of `intervene`: which settings of a threshold rule defend a site best?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tocsin.causal.models.model import Observations
from tocsin.causal.problem import Problem, load_problem
from tocsin.causal.space import Setting
from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.seeds import generator, small_seed
from tocsin.twin.loop import site as s
from tocsin.twin.loop.emulation import emulate
from tocsin.twin.loop.learning import mean_cost
from tocsin.twin.loop.policy import NetworkPolicy
from tocsin.twin.loop.rules import Threshold, play, steps
from tocsin.twin.loop.simulator import Simulator

CONTROLS = {"limit": (1.0, 6.0), "memory": (0.0, 0.95)}
_EDGES = [f"{control} -> {effect} -> cost" for control in CONTROLS for effect in ("actions", "compromise")]
_SERIES, _SCORING = 40, 200  # simulated settings to observe, and episodes to score one


@dataclass(frozen=True, eq=False)
class TwinExperiment:
    """A `causal.World`. Trials are episodes in the twin. The cheap observations, and the truth by which regret is
    judged, come from the policy's simulator.
    """

    policy: NetworkPolicy
    action: str = "block"
    episodes: int = 4

    def __post_init__(self) -> None:
        if self.action not in s.ACTIONS[1:]:
            raise TocsinError(unknown("action", self.action, s.ACTIONS[1:]))
        if not (4 <= self.episodes <= 10_000 and self.episodes % len(s.LEVELS) == 0):
            raise TocsinError(f"found {self.episodes} episodes; expected an even number from 4 to 10,000")

    @cached_property
    def problem(self) -> Problem:
        edges = [*_EDGES, "actions -> compromise"]
        return load_problem(
            {
                "target": "cost",
                "controls": {name: list(ends) for name, ends in CONTROLS.items()},
                "edges": edges,
                "sets": [list(CONTROLS)],
            }
        )

    @property
    def _simulator(self) -> Simulator:
        return Simulator(self.policy.site, self.policy.model)

    def _rule(self, setting: Setting) -> Threshold:
        limit, memory = (float(setting[name]) for name in CONTROLS)
        return Threshold(self.policy.site, s.ACTIONS.index(self.action), limit, memory)

    def observe(self, series: int | None, seed: int) -> Observations:
        rng, values, rows = generator(seed, "observe"), self.policy.site.values, []
        for _ in range(series or _SERIES):
            setting = {name: rng.uniform(*ends) for name, ends in CONTROLS.items()}
            totals = np.zeros(3)
            for _, games, costs in steps(self._simulator, self._rule(setting), self.episodes, rng):
                hosts = games.hosts[:, :-1]
                totals += np.count_nonzero(hosts["action"]), (hosts["held"] @ values).sum(), costs.sum()
            rows.append([*setting.values(), *totals / self.episodes])
        return dict(
            zip([*CONTROLS, "actions", "compromise", "cost"], np.array(rows).T[..., None], strict=True)
        )

    def trial(self, schedule: Sequence[Setting], seed: int, number: int) -> tuple[float, None]:
        with emulate(self.policy.site, min(4, self.episodes)) as twin:
            costs = play(twin, self._rule(schedule[0]), self.episodes, small_seed(seed, "trial", number))
        return mean_cost(costs).mean, None

    def truth(self, schedule: Sequence[Setting]) -> Floats:
        return play(self._simulator, self._rule(schedule[0]), _SCORING, purpose="scoring")[:, None]

    def optimum(self, chosen: Sequence[Setting], *, greedy: bool = False) -> list[Setting]:
        limits, memories = (np.linspace(*ends, 6).tolist() for ends in CONTROLS.values())
        grid: list[list[Setting]] = [
            [{"limit": limit, "memory": memory}] for limit in limits for memory in memories
        ]
        return min(grid, key=lambda schedule: self.truth(schedule).mean())
