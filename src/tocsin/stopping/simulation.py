"""Whole episodes of a policy that acts on the belief, in one compiled loop."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.compiled import inlined, kernel
from tocsin.core.errors import TocsinError
from tocsin.core.intervals import Estimate, estimate
from tocsin.core.parallel import parallel_map
from tocsin.core.rng import draw, stream_of
from tocsin.core.seeds import spawn_seeds
from tocsin.stopping.belief import CERTAIN, advance_odds
from tocsin.stopping.dynamics import (
    ENDED,
    ENDS,
    Dynamics,
    check_count,
    faded,
    observe,
    transition,
)
from tocsin.stopping.model import INTRUSION, QUIET, StoppingModel
from tocsin.stopping.policy import BeliefPolicy

STEEPNESS = 20  # of the papers' smooth threshold
_CHUNK = 1 << 15
RETURN, EXPECTED, LENGTH, EARLY, CUT = range(5)


@dataclass(frozen=True)
class Simulated:
    """Means over episodes. `false_stops` are those of an episode made while quiet; `cut` hit the horizon."""

    value: Estimate
    length: Estimate
    false_stops: Estimate
    steps: int
    cut: int

    @classmethod
    def of(cls, outcomes: Floats) -> "Simulated":
        means = (estimate(outcomes[:, column]) for column in (RETURN, LENGTH, EARLY))
        value, length, early = means
        return cls(value, length, early, int(outcomes[:, LENGTH].sum()), int(outcomes[:, CUT].sum()))


class Start(NamedTuple):
    """Where episodes begin. `action`, unless it is -1, overrides the policy in the first step."""

    level: int
    state: int = QUIET
    odds: float = 0.0
    action: int = -1


@inlined
def _stops(switches: Floats, level: int, odds: float, smooth: bool, chance: float) -> int:
    if smooth:
        # 1 / (1 + [b(1-a) / (a(1-b))]^-20) is a power of the ratio of the two odds.
        power = min(odds / switches[level, 0], 1e9) ** STEEPNESS
        return 1 if chance * (1.0 + power) < power else 0
    stop = 0
    for k in range(switches.shape[1]):
        stop ^= 1 if odds >= switches[level, k] else 0
    return stop


@kernel
def _episodes(
    dynamics: Dynamics,
    decay: float,
    switches: Floats,
    smooth: bool,
    start: Start,
    seed: int,
    horizon: int,
    outcomes: Floats,
) -> None:
    rules, cumulative, guide, ratios, _, onset, discount = dynamics
    for episode in range(len(outcomes)):
        stream = stream_of(seed, episode)
        level, state, odds, first = start
        total = expected = 0.0
        weight, step, age, early = 1.0, 0, 0, 0
        while state != ENDED and step < horizon:
            stream, choice = draw(stream)
            stream, fate = draw(stream)
            stream, sight = draw(stream)
            stop = first if step == 0 and first >= 0 else _stops(switches, level, odds, smooth, choice)
            reward, after = transition(rules, level, state, stop, state == QUIET and fate < onset, fate)
            if stop and state == INTRUSION and decay > 0.0:
                reward *= faded(age, decay)
            total += weight * reward
            expected += (
                weight * (rules[level, stop, QUIET] + odds * rules[level, stop, INTRUSION]) / (1 + odds)
            )
            early += stop * (1 - state)
            if after != ENDED:
                ratio = ratios[observe(cumulative, guide, after, sight)]
                odds = advance_odds(odds * (1.0 - rules[level, stop, ENDS]), ratio, onset)
            level, state, age, step, weight = level - stop, after, age + state, step + 1, weight * discount
        row = outcomes[episode]
        row[RETURN], row[EXPECTED], row[LENGTH], row[EARLY] = total, expected, step, early
        row[CUT] = state != ENDED


def switch_odds(model: StoppingModel, policy: BeliefPolicy) -> Floats:
    """The policy's switches as odds, a row a level, padded with a value that is never reached."""
    if len(policy.switches) != model.stops:
        raise TocsinError(f"the policy has {len(policy.switches)} levels; the model has {model.stops} stops")
    table = np.full((model.stops, max(1, *map(len, policy.switches))), np.inf)
    for row, switches in zip(table, policy.switches, strict=True):
        row[: len(switches)] = np.minimum(np.exp(np.minimum(switches, 700.0)), CERTAIN)
    return table


def run_episodes(
    dynamics: Dynamics,
    switches: Floats,
    count: int,
    seed: int,
    *,
    smooth: bool = False,
    start: Start | None = None,
    horizon: int | None = None,
    decay: float = 0.0,
) -> Floats:
    """A row an episode. EXPECTED adds up the rewards that the belief expects: the same mean, less noise."""
    outcomes = np.empty((count, 5))
    begin = start._replace(odds=float(start.odds)) if start else Start(len(switches) - 1)
    _episodes(dynamics, float(decay), switches, smooth, begin, seed, dynamics.horizon(horizon), outcomes)
    return outcomes


def chunks(episodes: int, seed: int) -> list[tuple[int, int]]:
    """Sizes and seeds that split the episodes in the same way on any number of cores."""
    sizes = np.diff(np.r_[0 : check_count(episodes, "episodes") : _CHUNK, episodes]).tolist()
    return list(zip(sizes, spawn_seeds(seed, len(sizes), "episodes"), strict=True))


def simulate(
    model: StoppingModel,
    policy: BeliefPolicy,
    episodes: int = 100_000,
    seed: int = 0,
    *,
    horizon: int | None = None,
    decay: float = 0.0,
) -> Simulated:
    """Run a policy from a quiet start. A true stop earns 1 / max(1, steps since onset)^`decay` of its reward.

    >>> from tocsin.stopping import load_model
    >>> result = simulate(load_model("single-stop-uniform"), BeliefPolicy.from_thresholds([5 / 14]))
    >>> low, high = result.value.interval(0.999)
    >>> low < -17.5 < high
    True
    """
    dynamics, switches = Dynamics.of(model), switch_odds(model, policy)
    parts = parallel_map(
        lambda chunk: run_episodes(dynamics, switches, *chunk, horizon=horizon, decay=decay),
        chunks(episodes, seed),
        threads=True,
    )
    return Simulated.of(np.concatenate(parts))
