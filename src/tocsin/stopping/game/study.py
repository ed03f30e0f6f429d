"""Run a method on a game, beside the exact solution, and check the result by simulation."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tocsin.core.errors import TocsinError, unknown
from tocsin.stopping.game.equilibrium import GameSolution, default_tolerance, solve_game
from tocsin.stopping.game.model import StoppingGame

if TYPE_CHECKING:
    from tocsin.stopping.simulation import Simulated

METHODS = ("exact", "t-fp")


@dataclass(frozen=True, eq=False)
class GameStudy:
    """What the method `found`. `floor` is T-FP's: see `threshold_floor`."""

    game: StoppingGame
    method: str
    exact: GameSolution
    found: GameSolution
    simulated: "Simulated | None"
    floor: float | None
    tolerance: float

    @property
    def converged(self) -> bool:
        return self.found.exploitability <= self.tolerance


def study_game(
    game: StoppingGame,
    method: str = "exact",
    *,
    tolerance: float | None = None,
    iterations: int | None = None,
    clip: float | None = None,
    episodes: int = 20_000,
    seed: int = 0,
) -> GameStudy:
    """Solve a game, and play the strategies against each other `episodes` times."""
    if method not in METHODS:
        raise TocsinError(unknown("method", method, METHODS))
    tolerance = default_tolerance(game) if tolerance is None else tolerance
    if method == "exact":
        if iterations is not None or clip is not None:
            raise TocsinError("--iterations and --clip are for the method t-fp, not exact")
        exact = found = solve_game(game, tolerance)
        floor = None
    else:
        from tocsin.stopping.game.fictitious import CLIP, ITERATIONS, fictitious_play, threshold_floor

        rounds = ITERATIONS if iterations is None else iterations
        found = fictitious_play(game, rounds, seed, CLIP if clip is None else clip)
        exact = solve_game(game, tolerance)
        floor = threshold_floor(game, exact)
    if not episodes:
        return GameStudy(game, method, exact, found, None, floor, tolerance)
    from tocsin.stopping.game.play import play

    return GameStudy(
        game,
        method,
        exact,
        found,
        play(game, found.defender, found.attacker, episodes, seed),
        floor,
        tolerance,
    )
