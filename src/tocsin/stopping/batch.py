"""Many episodes moved a step at a time, for policies that live outside the compiled loop."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.compiled import kernel
from tocsin.core.rng import draw, new_streams
from tocsin.core.seeds import generator
from tocsin.stopping.belief import advance_odds
from tocsin.stopping.dynamics import ENDED, ENDS, Dynamics, check_count, faded, observe, transition
from tocsin.stopping.model import INTRUSION, QUIET, StoppingModel
from tocsin.stopping.simulation import CUT, EARLY, LENGTH, RETURN, Simulated, chunks

# The columns of a batch's table. From TOTALS on come each counter's sum, then the counts of the latest steps.
STATE, AGE, ODDS, REWARD, BELIEF, LEFT, STEP, TOTALS = range(8)
BY_ONSET = -1  # in place of an attacker's action
MAX_MEMORY = 64
MAX_BATCH = 1_000_000


@kernel
def _step(
    dynamics: tuple[Any, ...], decay: float, table: Floats, streams: NDArray[np.uint64], actions: Ints
) -> None:
    rules, cumulative, guide, ratios, sizes, onset, _ = dynamics
    counters = len(sizes)
    for i in range(len(table)):
        state, level, stop = int(table[i, STATE]), int(table[i, LEFT]) - 1, 1 if actions[0, i] else 0
        if state == ENDED:
            table[i, REWARD] = 0.0
            continue
        stream, fate = draw(streams[i])
        streams[i], sight = draw(stream)
        switch = (state == QUIET and fate < onset) if actions[1, i] == BY_ONSET else actions[1, i] != 0
        reward, after = transition(rules, level, state, stop, switch, fate)
        if stop and state == INTRUSION and decay > 0.0 and not switch:
            reward *= faded(table[i, AGE], decay)
        table[i, STATE], table[i, REWARD] = after, reward
        table[i, AGE] += state
        table[i, LEFT] -= stop
        table[i, STEP] += 1
        if after == ENDED:
            continue
        seen = observe(cumulative, guide, after, sight)
        odds = advance_odds(table[i, ODDS] * (1.0 - rules[level, stop, ENDS]), ratios[seen], onset)
        table[i, ODDS], table[i, BELIEF] = odds, odds / (1.0 + odds)
        for column in range(table.shape[1] - 1, TOTALS + 2 * counters - 1, -1):
            table[i, column] = table[i, column - counters]
        for counter in range(counters - 1, -1, -1):
            count = seen % sizes[counter] if counter else seen
            seen = seen // sizes[counter] if counter else 0
            table[i, TOTALS + counter] += count
            table[i, TOTALS + counters + counter] = count


class Batch:
    """`size` episodes, a row each of `table`. It remembers the counts of the latest `memory` steps.

    Set `actions[0]` to the defender's stops and call `step`. In a game, also set `actions[1]` to the
    attacker's. An episode that has ended stays so, and earns nothing, until it is restarted.
    """

    def __init__(self, model: StoppingModel | Dynamics, size: int, memory: int = 4, decay: float = 0.0):
        dynamics = self.dynamics = model if isinstance(model, Dynamics) else Dynamics.of(model)
        self.counters = len(dynamics.sizes)
        self.fresh = np.zeros(TOTALS + self.counters * (1 + check_count(memory, "memory", MAX_MEMORY)))
        self.fresh[LEFT] = len(dynamics.rules)
        self.table = np.tile(self.fresh, (check_count(size, "episodes", MAX_BATCH), 1))
        self.streams = np.zeros(size, np.uint64)
        self.actions = np.tile([[0], [BY_ONSET]], size)
        # Numba takes a microsecond longer over a named tuple, which is a third of one episode's step.
        self._fixed = tuple(dynamics), float(decay)

    def seed(self, rng: np.random.Generator) -> None:
        self.streams[:] = new_streams(rng, len(self.streams))

    def step(self) -> None:
        _step(*self._fixed, self.table, self.streams, self.actions)

    def keep(self, rows: Bools) -> None:
        """Drop the other episodes."""
        self.table, self.streams = self.table[rows], self.streams[rows]
        self.actions = np.ascontiguousarray(self.actions[:, rows])

    @property
    def counts(self) -> Floats:
        """The latest step's counts, a column a counter."""
        return self.table[:, TOTALS + self.counters : TOTALS + 2 * self.counters]


def simulate_rule(
    model: StoppingModel | Dynamics,
    rule: Callable[[Batch, np.random.Generator], Bools | Ints],
    episodes: int = 100_000,
    seed: int = 0,
    *,
    memory: int = 4,
    horizon: int | None = None,
    decay: float = 0.0,
) -> Simulated:
    """`simulate` for any policy: `rule(batch, rng)` says which of the running episodes stop."""
    dynamics = model if isinstance(model, Dynamics) else Dynamics.of(model)
    parts = []
    for size, own_seed in chunks(episodes, seed):
        batch, rng = Batch(dynamics, size, memory, decay), generator(own_seed)
        batch.seed(rng)
        outcomes, running = np.zeros((size, 5)), np.arange(size)
        for step in range(dynamics.horizon(horizon)):
            batch.actions[0] = rule(batch, rng)
            outcomes[running, EARLY] += (batch.actions[0] != 0) & (batch.table[:, STATE] == QUIET)
            batch.step()
            outcomes[running, RETURN] += dynamics.discount**step * batch.table[:, REWARD]
            outcomes[running, LENGTH] = step + 1
            going = batch.table[:, STATE] != ENDED
            batch.keep(going)
            running = running[going]
            if not running.size:
                break
        outcomes[running, CUT] = 1
        parts.append(outcomes)
    return Simulated.of(np.concatenate(parts))
