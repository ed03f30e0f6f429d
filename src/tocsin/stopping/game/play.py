"""Two strategies played against each other, in one compiled loop."""

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.compiled import inlined, kernel
from tocsin.core.errors import TocsinError
from tocsin.core.parallel import parallel_map
from tocsin.core.rng import draw, stream_of
from tocsin.stopping.dynamics import ENDED, ENDS, Dynamics, observe, transition
from tocsin.stopping.game.model import StoppingGame
from tocsin.stopping.game.responses import finite_odds
from tocsin.stopping.game.strategies import Attacker, Defender
from tocsin.stopping.model import INTRUSION, QUIET
from tocsin.stopping.simulation import CUT, EARLY, EXPECTED, LENGTH, RETURN, Simulated, chunks


@inlined
def _below(rows: Floats, row: int, value: float) -> int:
    """How many entries of a sorted row are below the value."""
    low, size = 0, rows.shape[1]
    while size > 1:
        half = size >> 1
        low += half if rows[row, low + half - 1] < value else 0
        size -= half
    return low + (1 if rows[row, low] < value else 0)


@kernel
def _neighbour(points: Floats, odds: float, state: int, chance: float) -> int:
    """The attacker's draw between the two points around these odds: `Grid.shares`, given the state."""
    cell = min(max(_below(points, 0, odds) - 1, 0), points.shape[1] - 2)
    low, high = points[0, cell], points[0, cell + 1]
    up = (odds - low) / (high - low) * (high / odds if state == INTRUSION else 1.0)
    return cell + (1 if chance < up else 0)


@kernel
def _games(
    dynamics: Dynamics,
    defender: tuple[Floats, Floats, Floats, Floats],
    attacker: tuple[Floats, Floats, Floats],
    shared: bool,
    seed: int,
    horizon: int,
    outcomes: Floats,
) -> None:
    rules, cumulative, guide, ratios, _, _, discount = dynamics
    (stops, aims, edges, aim_odds), (starts, leaves, points) = defender, attacker
    chances = np.empty(7)
    for episode in range(len(outcomes)):
        stream = stream_of(seed, episode)
        level, state, node, own = len(rules) - 1, QUIET, 0, 0
        total, weight, step, early = 0.0, 1.0, 0, 0
        while step < horizon:
            for k in range(7):
                stream, chances[k] = draw(stream)
            stop = 1 if chances[0] < stops[level, node] else 0
            start, leave = starts[level, own], leaves[level, own]
            switch = chances[1] < (start if state == QUIET else leave)
            reward, after = transition(rules, level, state, stop, switch, chances[2])
            total, early, state = total + weight * reward, early + stop * (1 - state), after
            step, weight = step + 1, weight * discount
            if state == ENDED:
                break
            ratio = ratios[observe(cumulative, guide, state, chances[3])]
            aim = min(int(aims[level, node] + chances[4]), aim_odds.shape[1] - 1)
            node = _below(edges, level - stop, aim_odds[0, aim] * ratio)
            if shared:
                own = node
            else:
                odds = (start + points[0, own] * (1 - leave) * (1 - rules[level, stop, ENDS])) / (1 - start)
                aim = _neighbour(points, min(odds, 1e150), state, chances[5])
                own = _neighbour(points, min(points[0, aim] * ratio, 1e150), state, chances[6])
            level -= stop
        row = outcomes[episode]
        row[RETURN], row[EXPECTED], row[LENGTH], row[EARLY], row[CUT] = (
            total,
            total,
            step,
            early,
            state != ENDED,
        )


def run_games(
    dynamics: Dynamics,
    defender: Defender,
    attacker: Attacker,
    count: int,
    seed: int,
    *,
    shared: bool = False,
    horizon: int | None = None,
) -> Floats:
    """A row a game. With `shared`, the attacker reads the defender's node in place of keeping its own."""
    outcomes = np.empty((count, 5))
    first = (defender.stop, defender.aim, defender.edges, finite_odds(defender.grid)[None])
    second = (attacker.start, attacker.leave, finite_odds(attacker.grid)[None])
    _games(dynamics, first, second, shared, seed, dynamics.horizon(horizon), outcomes)
    return outcomes


def play(
    game: StoppingGame, defender: Defender, attacker: Attacker, episodes: int = 100_000, seed: int = 0
) -> Simulated:
    """Simulate the two strategies. The value is the defender's."""
    if not len(defender.stop) == len(attacker.start) == game.stops:
        raise TocsinError(f"the strategies are not for a game with {game.stops} stops")
    dynamics = Dynamics.of(game.model)
    parts = parallel_map(
        lambda chunk: run_games(dynamics, defender, attacker, *chunk), chunks(episodes, seed), threads=True
    )
    return Simulated.of(np.concatenate(parts))
