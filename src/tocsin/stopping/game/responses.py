"""Each player's best response to the other's controller, by dynamic programming.

The attacker sees the state and the defender's node, so its best response solves an MDP, and bounds the value
of the game from below. A defender who is shown the attacker's node also solves an MDP, which bounds the value
from above. Exploitability is the difference. Nothing here depends on how the strategies were found.
"""

from functools import cached_property

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.stopping.game.model import StoppingGame
from tocsin.stopping.game.strategies import Attacker, Defender, around
from tocsin.stopping.model import CONTINUE, INTRUSION, QUIET, STOP
from tocsin.stopping.solvers.grid import Grid, distinct_ratios, one_thread
from tocsin.stopping.value import solve_values

MAX_RATIOS = 20_000
_ROWS = 64  # of the grid at a time, which bounds the memory


class GridGame:
    """A game on a grid: what observations do to each aim."""

    def __init__(self, game: StoppingGame, grid: Grid):
        self.grid, self.stops, self.discount = grid, game.stops, game.discount
        self.rewards, self.prevention = game.model.reward_table, game.model.end_table[:, CONTINUE]
        self.channel = distinct_ratios(game.quiet, game.intrusion)
        if self.channel.shape[1] > MAX_RATIOS:
            raise TocsinError(
                f"found {self.channel.shape[1]:,} distinct likelihood ratios; a game may have {MAX_RATIOS:,}",
                place="observations",
            )

    @cached_property
    def splits(self) -> Floats:
        """The weight that each aim gives to each node, once the observation is seen."""
        blocks = np.array_split(self.grid.weights, -(-self.grid.size // _ROWS), axis=1)
        return np.vstack([self.grid.split(rows[:, :, None] * self.channel[:, None, :]) for rows in blocks])

    def landings(self, edges: Floats) -> Floats:
        """The chance that the defender goes from each aim to each node, in each state."""
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            ratios = (self.channel[INTRUSION] / self.channel[QUIET]).clip(max=1e300)
            # Observations are sorted by ratio, so those that lead to one node are a run.
            passed = np.searchsorted(ratios, edges / finite_odds(self.grid)[:, None], side="right")
        sums = np.c_[np.zeros(2), self.channel.cumsum(axis=1)]
        return np.asarray(np.diff(sums[:, passed], prepend=0.0, append=1.0, axis=2))


def finite_odds(grid: Grid) -> Floats:
    """The grid's odds, with 0 and infinity moved in so that they can be multiplied by any ratio."""
    return grid.odds.clip(1e-150, 1e150)


def best_of(going: Floats, leaving: Floats, moves: Floats) -> Floats:
    """Solve v = max(going + moves v, leaving) by policy iteration."""
    goes = np.ones(going.size, dtype=bool)
    while True:
        values = solve_values(np.where(goes, going, leaving), moves, goes)
        gain = going + moves @ values - leaving
        wrong = np.where(goes, -gain, gain) > 1e-12 * np.abs(values).max() + 1e-300
        if not wrong.any():
            return values
        goes = goes ^ wrong


def defend_level(gridded: GridGame, attacker: Attacker, level: int, later: Floats) -> Floats:
    """The best defender's value at each node of a level, when the next level's nodes are worth `later`."""
    quiet, intrusion = gridded.grid.weights
    rewards, leaving = gridded.rewards[level], intrusion * attacker.leave[level]
    earned = rewards @ [quiet, intrusion - leaving] + leaving * rewards[CONTINUE, QUIET]
    cell, lower, upper = gridded.grid.shares(attacker.pairs(level, gridded.prevention[level]))
    moves = gridded.discount * (
        lower[:, None] * gridded.splits[cell] + upper[:, None] * gridded.splits[cell + 1]
    )
    return best_of(earned[CONTINUE], earned[STOP] + moves @ later, moves)


def defender_values(gridded: GridGame, attacker: Attacker) -> Floats:
    """What the best defender earns against this attacker, by level and node."""
    values = [np.zeros(gridded.grid.size)]
    for level in range(gridded.stops):
        values.append(defend_level(gridded, attacker, level, values[-1]))
    return np.array(values[1:])


def attacker_values(gridded: GridGame, defender: Defender) -> Floats:
    """What the best attacker leaves to this defender, by level, state and node."""
    size = gridded.grid.size
    values, later = np.zeros((gridded.stops, 2, size)), np.zeros((2, size))
    for level, rewards in enumerate(gridded.rewards):
        stop, landings = defender.stop[level], gridded.landings(defender.edges[level])
        cell, up = around(defender.aim[level], size)
        moves = (1 - up[:, None]) * landings[:, cell] + up[:, None] * landings[:, cell + 1]
        moves *= gridded.discount * (1 - stop[:, None])
        after = gridded.discount * stop * ((1 - up) * later[:, cell] + up * later[:, cell + 1])
        earned = np.outer(rewards[CONTINUE], 1 - stop) + np.outer(rewards[STOP], stop)
        going = 1 - gridded.prevention[level]
        stay, leave = earned[INTRUSION] + going * after[INTRUSION], np.full(size, rewards[CONTINUE, QUIET])
        during = -best_of(-stay, -leave, going * moves[INTRUSION])
        wait, start = earned[QUIET] + after
        values[level] = -best_of(-wait, -start - moves[INTRUSION] @ during, moves[QUIET]), during
        later = np.einsum("sjk,sk->sj", landings, values[level])
    return values


def best_responses(game: StoppingGame, defender: Defender, attacker: Attacker) -> tuple[float, float]:
    """The least that this defender earns against any attacker; and the most that any earns against this one."""
    with one_thread():
        lower = attacker_values(GridGame(game, defender.grid), defender)[-1, QUIET, 0]
        return float(lower), float(defender_values(GridGame(game, attacker.grid), attacker)[-1, 0])
