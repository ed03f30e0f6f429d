"""The stopping game, solved between certified bounds (one-sided games: Horak, Bosansky and Pechoucek).

The attacker comes from strategy iteration on a grid of beliefs: solve each node's step, value the defender's
best response, and repeat. The tangents of that upper bound are promises. The defender is the controller that
comes closest to keeping them. Both are then given to their best responses, and the grid is refined until the
two values meet.
"""

import logging
import time
from dataclasses import dataclass

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.stopping.game.model import StoppingGame
from tocsin.stopping.game.responses import GridGame, attacker_values, defend_level
from tocsin.stopping.game.stage import Stage, attack, defend, interpolated, keep
from tocsin.stopping.game.strategies import Attacker, Defender
from tocsin.stopping.model import CONTINUE, QUIET
from tocsin.stopping.solvers.grid import Grid, one_thread

MAX_POINTS = 1200


@dataclass(frozen=True, eq=False)
class GameSolution:
    """Two strategies. `lower_bound` is what the defender earns against its best response, and `upper_bound`
    what the attacker concedes against its own. The value of the game lies between them."""

    defender: Defender
    attacker: Attacker
    lower_bound: float
    upper_bound: float
    seconds: float

    @property
    def value(self) -> float:
        """The middle of the bounds."""
        return (self.lower_bound + self.upper_bound) / 2

    @property
    def exploitability(self) -> float:
        return max(self.upper_bound - self.lower_bound, 0.0)


@dataclass(frozen=True, eq=False)
class FictitiousPlay(GameSolution):
    """The average strategies that were least exploitable, and both best-response values at each iteration."""

    lower_bounds: Floats
    upper_bounds: Floats


def game_grid(game: StoppingGame, points: int) -> Grid:
    """Even steps in the arcsine of the belief's root, which crowd towards the beliefs 0 and 1."""
    return Grid(np.tan(np.linspace(0, np.pi / 2, points)[1:-1]) ** 2, 1.0)


def _attacker(gridded: GridGame, guess: Floats, precision: float) -> tuple[Attacker, Floats, list[Stage]]:
    """Strategy iteration, a level at a time. Returns the values, and the last steps that were solved."""
    attacker = Attacker(gridded.grid, np.zeros(guess.shape), np.zeros(guess.shape))
    values, later, stages = guess.copy(), np.zeros(gridded.grid.size), []
    for level in range(gridded.stops):
        stopped = interpolated(gridded, later)
        for _ in range(60):
            stage = Stage(gridded, level, np.stack([interpolated(gridded, values[level]), stopped]))
            attacker.start[level], attacker.leave[level] = attack(stage)
            before, values[level] = values[level].copy(), defend_level(gridded, attacker, level, later)
            if np.abs(values[level] - before).max() <= precision:
                break
        later = values[level]
        stages.append(Stage(gridded, level, np.stack([interpolated(gridded, later), stopped])))
    return attacker, values, stages


def _edges(grid: Grid, promises: Floats) -> Floats:
    """The odds at which each node's promise becomes better than the one before."""
    fall, rise = np.diff(promises)
    with np.errstate(divide="ignore", invalid="ignore"):
        crossing = np.where(rise > 0, -fall / rise, 0.0)
    return np.asarray(crossing.clip(grid.odds[:-1], grid.odds[1:]).clip(1e-100, 1e100))


def _defender(gridded: GridGame, stages: list[Stage]) -> Defender:
    rows, stopped = [], np.zeros((2, gridded.grid.size))
    for stage in stages:
        promises = defend(stage)
        edges = _edges(gridded.grid, promises)
        going = np.einsum("sjk,sk->sj", gridded.landings(edges), promises)
        rows.append((*keep(Stage(gridded, stage.level, np.stack([going, stopped])), promises), edges))
        stopped = going
    return Defender(gridded.grid, *(np.array(column) for column in zip(*rows, strict=True)))


def default_tolerance(game: StoppingGame) -> float:
    """0.005; but where a step's stake is under 1 or over 10, between 0.05% and 0.5% of that stake."""
    sizes = np.abs(game.model.reward_table)
    stake = float(sizes[:, CONTINUE].max() or sizes.max() or 1.0)
    return min(max(0.005, 0.0005 * stake), 0.005 * stake)


def solve_game(
    game: StoppingGame, tolerance: float | None = None, max_points: int = MAX_POINTS
) -> GameSolution:
    """Find strategies whose exploitability is at most `tolerance`, by default `default_tolerance`.

    If `max_points` points are too few for that, the bounds still hold, and a warning says how wide they are.
    """
    tolerance = default_tolerance(game) if tolerance is None else tolerance
    if not tolerance > 0:
        raise TocsinError(f"found the tolerance {tolerance}; expected a number above 0")
    with one_thread():
        started = time.perf_counter()
        points, beliefs, values = min(48, max_points), np.array([0.0, 1.0]), np.zeros((game.stops, 2))
        while True:
            gridded = GridGame(game, game_grid(game, points))
            guess = np.array([np.interp(gridded.grid.weights[1], beliefs, row) for row in values])
            attacker, values, stages = _attacker(gridded, guess, tolerance / 50)
            defender = _defender(gridded, stages)
            lower, upper = float(attacker_values(gridded, defender)[-1, QUIET, 0]), float(values[-1, 0])
            excess = (upper - lower) / tolerance
            if excess <= 1 or points >= max_points:
                break
            # The gap falls with the square of the number of points.
            points = min(int(points * np.clip(1.15 * np.sqrt(excess), 1.5, 4)), max_points)
            beliefs = gridded.grid.weights[1]
    if excess > 1:
        logging.getLogger("tocsin").warning(
            "the bounds hold, but are %.2g apart at the limit of %d grid points", upper - lower, max_points
        )
    return GameSolution(defender, attacker, lower, upper, time.perf_counter() - started)
