"""The value of a policy that acts on the belief, by solving linear equations.

The policy runs as a finite controller, whose nodes are the points of a grid. A pair of nodes sits astride
each switch, so that rounding to a node never changes the action. The controller's value is exact, and is
therefore a lower bound on the optimum. It tends to the policy's own value as the grid gets finer.
"""

import numpy as np

from tocsin.core.arrays import Bools, Floats
from tocsin.core.errors import TocsinError
from tocsin.stopping.model import CONTINUE, INTRUSION, QUIET, STOP, StoppingModel
from tocsin.stopping.policy import BeliefPolicy
from tocsin.stopping.solvers.grid import CEILING, LEAK, Grid, distinct_ratios, lasting, one_thread, pooled


def finite_switches(policy: BeliefPolicy) -> Floats:
    """The switches of all levels that lie strictly between the beliefs 0 and 1."""
    switches = np.concatenate(policy.switches)
    return np.unique(switches[np.abs(switches) < 600])


def grid_for(model: StoppingModel, policy: BeliefPolicy, points: int) -> Grid:
    """A grid with `points` even steps up to just past the policy's highest switch."""
    switches = finite_switches(policy)
    top = min(float(switches.max()), CEILING) + 0.25 if switches.size else 3.0
    return Grid.spaced(model.onset, max(Grid.span(model.onset, top), 1.0) / points, top)


def astride(grid: Grid, policy: BeliefPolicy) -> Grid:
    """The grid with a point just below and just above each switch."""
    switches = finite_switches(policy)
    return grid.with_points(np.r_[switches - 1e-10, switches + 1e-10])


def node_moves(model: StoppingModel, grid: Grid, channel: Floats, stays: tuple[float, float]) -> Floats:
    """The chance of moving from node to node, when the new state is quiet and when it is an intrusion."""
    cell, up = grid.rounding(grid.successors(channel, model.onset, stays))
    return np.stack([grid.gather(cell, (1 - up) * row, up * row) for row in channel])


def solve_values(rewards: Floats, moves: Floats, going: Bools) -> Floats:
    """Solve v = rewards + moves v on the nodes that are `going`; on the others, v = rewards."""
    values = rewards.copy()
    nodes = np.flatnonzero(going)
    if nodes.size:
        # A threshold policy goes on in one run of nodes, and a slice is much cheaper than a selection.
        inside = slice(nodes[0], nodes[-1] + 1) if nodes[-1] - nodes[0] < nodes.size else nodes
        rows = moves[inside]
        system = -rows[:, inside]
        system.flat[:: nodes.size + 1] += 1
        known = rewards[inside] + rows @ np.where(going, 0.0, rewards)
        solved = np.linalg.solve(system, known)
        # Where rewards span many orders of magnitude, the rounding of large values swamps the small ones.
        residual = known - system @ solved
        if (np.abs(residual) > 1e-13 * (np.abs(solved) + np.abs(known))).any():
            solved += np.linalg.solve(system, residual)
        values[inside] = solved
    return values


def controller_value(model: StoppingModel, policy: BeliefPolicy, grid: Grid, channel: Floats) -> float:
    """The exact value, from a quiet start, of the policy run as a controller on this grid."""
    grid = astride(grid, policy)
    discount, onset = model.discount, model.onset
    known: dict[tuple[float, float], Floats] = {}

    def moves(level: int, action: int) -> tuple[Floats, tuple[float, float]]:
        stays = lasting(model, level, action)
        if stays not in known:
            if len(known) > 1:
                known.clear()
            known[stays] = discount * node_moves(model, grid, channel, stays)
        return known[stays], stays

    values = np.zeros((2, grid.size))
    for level, rewards in enumerate(model.reward_table):
        going = ~policy.stops(grid.log_odds, level + 1)
        stop = rewards[STOP][:, None] + np.zeros(grid.size)
        if level:
            move, stays = moves(level, STOP)
            begun = move[INTRUSION] @ values[INTRUSION]
            stop += [stays[QUIET] * move[QUIET] @ values[QUIET] + onset * begun, stays[INTRUSION] * begun]
        move, stays = moves(level, CONTINUE)
        earned = np.where(going, rewards[CONTINUE, INTRUSION], stop[INTRUSION])
        values[INTRUSION] = solve_values(earned, stays[INTRUSION] * move[INTRUSION], going)
        earned = rewards[CONTINUE, QUIET] + onset * (move[INTRUSION] @ values[INTRUSION])
        values[QUIET] = solve_values(np.where(going, earned, stop[QUIET]), stays[QUIET] * move[QUIET], going)
    value = float(values[QUIET, 0])
    # A value of the order of 1 / LEAK comes from an episode that never ends.
    endless = -value > 1e-4 / LEAK * np.abs(model.reward_table).max()
    return -np.inf if endless and model.discount == 1 and not 0 < onset < 1e-8 else value


def evaluate(model: StoppingModel, policy: BeliefPolicy, points: int = 600) -> float:
    """The policy's expected return from a quiet start; -inf if it sits through an endless intrusion."""
    if len(policy.switches) != model.stops:
        raise TocsinError(f"the policy has {len(policy.switches)} levels; the model has {model.stops} stops")
    channel = pooled(distinct_ratios(model.quiet, model.intrusion), points)
    with one_thread():
        return controller_value(model, policy, grid_for(model, policy, points), channel)
