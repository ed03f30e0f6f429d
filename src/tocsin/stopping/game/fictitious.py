"""T-FP: fictitious play with threshold strategies (Hammar and Stadler, ML4Cyber 2022).

Each player learns a best response to the other's average strategy by SPSA, and the response joins its own
average. The defender's has a smooth threshold on the belief for each level, which gives its chance q of
stopping. The attacker's has two smooth thresholds on the average q: it waits while q is high, and leaves once q
is high. The belief is filtered under the average attacker.

Taken to the letter, q is 0 at a belief of 0, so every such attacker starts in the first step, which puts a
floor under exploitability. So by default a threshold sees chances no nearer to 0 or 1 than `clip`, and one
that lies below that lets the attacker wait.
"""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.core.progress import track
from tocsin.core.seeds import generator
from tocsin.stopping.dynamics import Dynamics, check_count
from tocsin.stopping.game.equilibrium import FictitiousPlay, GameSolution, game_grid
from tocsin.stopping.game.model import StoppingGame
from tocsin.stopping.game.play import run_games
from tocsin.stopping.game.responses import GridGame, attacker_values, defender_values
from tocsin.stopping.game.strategies import Attacker, Defender
from tocsin.stopping.model import INTRUSION, QUIET
from tocsin.stopping.policy import to_belief, to_log_odds
from tocsin.stopping.simulation import RETURN, STEEPNESS
from tocsin.stopping.solvers.grid import one_thread
from tocsin.stopping.solvers.spsa import ascend

ITERATIONS = 600
POINTS = 100
CLIP = 0.003
_GAMES, _SPSA_STEPS, _RESTARTS = 60, 10, 10  # for each estimate; and for each response


def smooth(theta: Floats, chances: Floats, clip: float) -> Floats:
    """The papers' smooth threshold at sigmoid(theta), a row a level."""
    return to_belief(STEEPNESS * (to_log_odds(chances.clip(clip, 1 - clip)) - theta[:, None]))


def filtering(gridded: GridGame, stop: Floats, attacker: Attacker) -> Defender:
    """A defender who stops with these chances, and whose belief assumes this attacker."""
    beliefs = gridded.grid.weights[1]
    pairs = np.stack([attacker.pairs(level, ends) for level, ends in enumerate(gridded.prevention)], axis=1)
    total = pairs.sum(axis=0)
    # Where this attacker would have gone, and yet the game goes on, an intruder has stayed.
    aims = np.divide(pairs[1], total, out=np.ones_like(total), where=total > 0)
    middles = (beliefs[1:] + beliefs[:-1]) / 2
    edges = np.tile(middles / (1 - middles), (gridded.stops, 1))
    return Defender(gridded.grid, stop, np.interp(aims, beliefs, np.arange(beliefs.size)), edges)


def _respond(
    objective: Callable[[Floats, int], float], last: Floats, reach: float, rng: np.random.Generator
) -> Floats:
    """SPSA, from the last response or from a random one, whichever does better."""
    fresh = np.repeat(rng.uniform(-reach, reach, (_RESTARTS, len(last), 1)), last.shape[1], axis=2)
    seed = int(rng.integers(1 << 62))
    first = max([last, *fresh], key=lambda theta: objective(theta, seed) + objective(theta, seed + 1))
    path = ascend(
        lambda flat, seed: objective(flat.reshape(last.shape), seed),
        first.ravel(),
        rng,
        _SPSA_STEPS,
        bound=reach,
    )
    return np.asarray(path[-1].reshape(last.shape))


def fictitious_play(
    game: StoppingGame, iterations: int = ITERATIONS, seed: int = 0, clip: float = CLIP
) -> FictitiousPlay:
    """Run T-FP, and measure the average strategies by dynamic programming after every iteration."""
    check_count(iterations, "iterations", 100_000)
    if not 0 <= clip < 0.5:
        raise TocsinError(f"found {clip}; expected a chance from 0 up to 0.5", place="clip")
    gridded, dynamics = GridGame(game, game_grid(game, POINTS)), Dynamics.of(game.model)
    rng, beliefs = generator(seed, "t-fp"), gridded.grid.weights[1]
    reach = 1.5 - float(to_log_odds(max(clip, 1e-3)))
    horizon = dynamics.horizon() // 4 + 1

    def attacking(theta: Floats, stop: Floats) -> Attacker:
        return Attacker(gridded.grid, 1 - smooth(theta[0], stop, clip), smooth(theta[1], stop, clip))

    def value(defender: Defender, attacker: Attacker, seed: int) -> float:
        outcomes = run_games(dynamics, defender, attacker, _GAMES, seed, shared=True, horizon=horizon)
        return float(outcomes[:, RETURN].mean())

    def defence(theta: Floats, seed: int) -> float:
        return value(replace(defender, stop=smooth(theta[0], beliefs, clip)), attacker, seed)

    def offence(theta: Floats, seed: int) -> float:
        return -value(defender, attacking(theta, defender.stop), seed)

    ours, theirs = rng.uniform(-2, 2, (1, game.stops)), rng.uniform(-2, 2, (2, game.stops))
    stop = smooth(ours[0], beliefs, clip)
    attacker = attacking(theirs, stop)
    defender = filtering(gridded, stop, attacker)
    value(defender, attacker, 0)  # compiles, which is not part of the time
    started, bounds, best = time.perf_counter(), [], (np.inf, defender, attacker, 0.0, 0.0)
    with one_thread():
        for n in track(range(2, iterations + 2), "T-FP"):
            ours, theirs = _respond(defence, ours, reach, rng), _respond(offence, theirs, reach, rng)
            reply = attacking(theirs, stop)
            share = 2 / (n + 1)  # response n weighs n, so that the random first ones fade
            stop = stop + share * (smooth(ours[0], beliefs, clip) - stop)
            start = attacker.start + share * (reply.start - attacker.start)
            attacker = Attacker(gridded.grid, start, attacker.leave + share * (reply.leave - attacker.leave))
            defender = filtering(gridded, stop, attacker)
            lower = float(attacker_values(gridded, defender)[-1, QUIET, 0])
            upper = float(defender_values(gridded, attacker)[-1, 0])
            bounds.append((lower, upper))
            if upper - lower < best[0]:
                best = (upper - lower, defender, attacker, lower, upper)
    lowers, uppers = np.array(bounds).T
    return FictitiousPlay(*best[1:], time.perf_counter() - started, lowers, uppers)


def threshold_floor(game: StoppingGame, exact: GameSolution) -> float:
    """The exploitability below which no pair can go, if its attacker starts in the first step.

    Against that attacker, a defender can take its better first action, and then play the exact strategy from
    the node that suits an intrusion best. And no defender is sure of more than the game's upper bound.
    """
    with one_thread():
        values = attacker_values(GridGame(game, exact.defender.grid), exact.defender)
    later = np.r_[0.0, values[:, INTRUSION].max(axis=1)][[-1, -2]]
    return max(
        0.0, float((game.model.reward_table[-1, :, QUIET] + game.discount * later).max()) - exact.upper_bound
    )
