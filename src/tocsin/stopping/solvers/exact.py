"""Optimal stopping, solved between certified bounds.

The value V_l(b) with l stops left is convex in the belief b, and

    V_l(b) = max( r(continue, b) + discount E V_l(b'),  r(stop, b) + discount E V_(l-1)(b') ).

Interpolating V between the points of a grid can only raise it, so policy iteration on the grid gives an upper
bound. The stopping sets are read from where the two action values cross, whatever their shape. Running them
as a finite controller gives a lower bound. The grid is refined until the bounds meet.
"""

import logging
import time
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tocsin.core.arrays import Bools, Floats
from tocsin.core.errors import TocsinError
from tocsin.stopping.model import CONTINUE, INTRUSION, STOP, StoppingModel
from tocsin.stopping.policy import BeliefPolicy, Solution
from tocsin.stopping.solvers.grid import Grid, distinct_ratios, lasting, one_thread, pooled, sharpened
from tocsin.stopping.value import controller_value, finite_switches, grid_for, solve_values

MAX_POINTS = 2500
_TIE = 1e-13


@dataclass(frozen=True)
class _Relaxed:
    """The solution of the problem on a grid."""

    policy: BeliefPolicy
    values: Floats


def _iterate(earn: Floats, stop: Floats, move: Floats, going: Bools) -> tuple[Floats, Floats]:
    """Policy iteration for one level. Returns the values, and how much better it is to stop."""
    seen = set()
    while going.tobytes() not in seen:
        seen.add(going.tobytes())
        values = solve_values(np.where(going, earn, stop), move, going)
        advantage = stop - (earn + move @ values)
        # Certainty is absorbing, so one step of lookahead says too little there. It was settled beforehand.
        decided = np.abs(advantage) > _TIE * (np.abs(values) + np.abs(earn))
        decided[-1] = False
        settled, going = going, np.where(decided, advantage < 0, going)
    tiny = np.finfo(float).tiny
    return values, np.where(settled, np.minimum(advantage, -tiny), np.maximum(advantage, 0.0))


def sign_changes(grid: Grid, advantage: Floats) -> tuple[float, ...]:
    """The log-odds at which the advantage of stopping, linear in the belief between points, changes sign."""
    stops = advantage >= 0
    cell = np.flatnonzero(stops[1:] != stops[:-1])
    size = np.abs(advantage)
    quiet, intrusion = grid.weights[:, cell] * size[cell + 1] + grid.weights[:, cell + 1] * size[cell]
    with np.errstate(divide="ignore"):
        crossings = np.log(intrusion) - np.log(quiet)
    return (-np.inf,) * int(stops[0]) + tuple(crossings.tolist())


def _relax(model: StoppingModel, grid: Grid, channel: Floats, guess: BeliefPolicy | None) -> _Relaxed:
    """Solve the problem in which every belief is split between its neighbours on the grid."""

    @lru_cache(maxsize=2)
    def moves(stays: tuple[float, float]) -> Floats:
        return model.discount * grid.split(grid.successors(channel, model.onset, stays))

    values = np.zeros((model.stops, grid.size))
    switches = []
    going = np.ones(grid.size, dtype=bool)
    for level, rewards in enumerate(model.reward_table):
        earn, stop = rewards @ grid.weights
        if level:
            stop += moves(lasting(model, level, STOP)) @ values[level - 1]
        stays = lasting(model, level, CONTINUE)
        if guess:
            going = ~guess.stops(grid.log_odds, level + 1)
        going[-1] = earn[-1] / (1 - model.discount * stays[INTRUSION]) > stop[-1]
        values[level], advantage = _iterate(earn, stop, moves(stays), going)
        switches.append(sign_changes(grid, advantage))
        going = advantage < 0
    return _Relaxed(BeliefPolicy(tuple(switches)), values)


def _rough(model: StoppingModel, channel: Floats) -> BeliefPolicy:
    """A first guess. Policy iteration moves a switch by about a point a round, so it starts on few points."""
    return _relax(model, Grid.spaced(model.onset, 1.0), sharpened(channel, 128), None).policy


def solve_thresholds(model: StoppingModel) -> Floats:
    """The optimal thresholds in log-odds, one stop left first, quickly and without bounds.

    The grid depends on the onset alone, so the thresholds are continuous in the rewards, and a search over a
    cost can bisect. They are within about 0.25 of the optimal ones. A level that never stops gets inf.
    """
    channel = distinct_ratios(model.quiet, model.intrusion)
    with one_thread():
        grid = Grid.spaced(model.onset, 0.25)
        policy = _relax(model, grid, sharpened(channel, 128), _rough(model, channel)).policy
    for level, switches in enumerate(policy.switches):
        if len(switches) > 1:
            raise TocsinError(
                f"with {level + 1} stop(s) left, the best policy is no threshold on the belief: "
                f"it stops in {policy.stopping_sets[level]}"
            )
    return np.array([switches[0] if switches else np.inf for switches in policy.switches])


def solve_exact(model: StoppingModel, tolerance: float = 1e-4, max_points: int = MAX_POINTS) -> Solution:
    """Find the best policy, with bounds on its value that differ by at most `tolerance` of that value.

    If `max_points` points are too few for that, the bounds still hold, and a warning says how wide they are.

    >>> from tocsin.stopping import load_model
    >>> solution = solve_exact(load_model("single-stop-uniform"))
    >>> round(solution.value, 6), round(solution.thresholds[0] * 14, 6)
    (-17.5, 5.0)
    """
    if not tolerance > 0:
        raise TocsinError(f"found the tolerance {tolerance}; expected a number above 0")
    with one_thread():
        started = time.perf_counter()
        channel = distinct_ratios(model.quiet, model.intrusion)
        policy, points = _rough(model, channel), min(48, max_points)
        # A value of 0 has no share to speak of, so a sliver of the smallest reward is close enough.
        sizes = np.abs(model.reward_table)
        floor = 1e-3 * sizes[sizes > 0].min(initial=1.0)
        while True:
            even, bins = grid_for(model, policy, points), max(128, points)
            grid = even.with_points(finite_switches(policy))
            relaxed = _relax(model, grid, sharpened(channel, bins), policy)
            policy = relaxed.policy
            lower = controller_value(model, policy, even, pooled(channel, bins))
            upper = float(relaxed.values[-1, 0])
            excess = (upper - lower) / (tolerance * max(abs(upper), floor))
            if points >= max_points or (excess <= 1 and points > 48):
                break
            # The gap falls with the square of the number of points.
            points = min(int(points * np.clip(1.15 * np.sqrt(max(excess, 0)), 1.5, 8)), max_points)
    if excess > 1:
        logging.getLogger("tocsin").warning(
            "the bounds hold, but are %.2g apart at the limit of %d grid points", upper - lower, max_points
        )
    # Where both bounds are the optimum itself, rounding may have put them in the wrong order.
    if 0 < lower - upper < 1e-7 * max(abs(upper), floor):
        upper = lower
    seconds = time.perf_counter() - started
    return Solution(policy, lower, lower, upper, seconds, grid.weights[INTRUSION], relaxed.values)
