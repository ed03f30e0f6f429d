"""One step of the game, solved at every node at once.

A *promise* is a pair: what the defender will earn from here on when quiet, and during an intrusion, whatever
the attacker does. The promises that it can make for the next step form a concave chain, from the best for
quiet to the best for an intrusion; there is one chain after continuing, and one after stopping. A defender who
stops with chance p and picks the point (m0, m1) on the mixed chain can promise

    quiet:      r0(p) + discount min(m0, m1)                              the attacker waits, or starts
    intrusion:  min(service, r1(p) + discount (1 - prevention) m1)        the attacker leaves, or stays

Both are concave in (p, m). So the linear program of each node comes down to two nested searches in a line.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.stopping.game.responses import GridGame
from tocsin.stopping.game.strategies import around
from tocsin.stopping.model import CONTINUE, INTRUSION, QUIET, STOP

_HALVINGS = 26


def _first(rising: Callable[[Ints], Floats], size: int, count: int) -> Ints:
    """For each of `count` rising sequences of this size, the first place that is not negative; else `size`."""
    below: Ints = np.full(count, -1)
    for power in reversed(range(size.bit_length())):
        trial = np.minimum(below + (1 << power), size - 1)
        below = np.where(rising(trial) < 0, trial, below)
    return np.asarray(below + 1)


def _mixed(chains: Floats, p: Floats) -> Callable[[Ints], Floats]:
    """One number from each point of the two chains, mixed by each node's chance of stopping."""
    going, change = chains[CONTINUE], chains[STOP] - chains[CONTINUE]
    return lambda place: going[place] + p * change[place]


@dataclass(frozen=True, eq=False)
class Stage:
    """A level's step. `chains` is indexed by the defender's action, the state and the place in the chain."""

    gridded: GridGame
    level: int
    chains: Floats

    @property
    def service(self) -> float:
        return float(self.gridded.rewards[self.level, CONTINUE, QUIET])

    @property
    def outcomes(self) -> tuple[Floats, Floats, Floats]:
        """What the defender earns if the attacker waits, starts or stays; by action and place in the chain."""
        quiet, intrusion = self.gridded.rewards[self.level].T[:, :, None]
        later = self.gridded.discount * self.chains
        staying = intrusion + (1 - self.gridded.prevention[self.level]) * later[:, INTRUSION]
        return quiet + later[:, QUIET], quiet + later[:, INTRUSION], staying


def interpolated(gridded: GridGame, values: Floats) -> Floats:
    """The chain of an upper bound: the line through the aims' values in each cell of the grid."""
    quiet, intrusion = gridded.grid.weights
    aims = gridded.splits @ values
    width = quiet[:-1] * intrusion[1:] - intrusion[:-1] * quiet[1:]
    lines = [
        aims[:-1] * intrusion[1:] - aims[1:] * intrusion[:-1],
        aims[1:] * quiet[:-1] - aims[:-1] * quiet[1:],
    ]
    return np.asarray(np.stack(lines) / width)


def attack(stage: Stage) -> tuple[Floats, Floats]:
    """The attacker's chances to start and to leave that minimise the greater of the defender's two action
    values, on `interpolated` chains. They are its best replies to the chance of stopping that is best."""
    grid, going = stage.gridded.grid, 1 - stage.gridded.prevention[stage.level]
    (quiet, intrusion), size = grid.weights, grid.size
    wait, start, stay = stage.outcomes
    starting, leaving = start - wait, stay - stage.service
    waiting_more, starting_more, staying_more = (
        each[STOP] - each[CONTINUE] for each in (wait, start, leaving)
    )
    unmoved = grid.shares(np.stack([quiet, intrusion * going]))[0]

    def respond(p: Floats) -> Floats:
        """The best reply to p, and how much better it makes stopping. Starting pays until the belief reaches
        one point of the grid, and leaving pays from another."""
        start_to = _first(_mixed(starting, p), size - 1, size)
        leave_to = _first(_mixed(leaving, p), size - 1, size)
        with np.errstate(divide="ignore", invalid="ignore"):
            room = np.nan_to_num(quiet * grid.odds[leave_to] / (intrusion * going), nan=np.inf, posinf=1.0)
        stays = np.where(leave_to < np.maximum(start_to, 1), 0.0, room.clip(max=1))
        stays[leave_to == size - 1] = 1
        to_quiet, to_intrusion = grid.weights[:, start_to]
        with np.errstate(divide="ignore", invalid="ignore"):
            starts = np.fmax(to_intrusion - to_quiet * stays * intrusion * going / quiet, 0.0)
        starts[start_to == size - 1] = 1
        cell = np.minimum(np.maximum(start_to, np.minimum(unmoved, leave_to)), size - 2)
        more = quiet * ((1 - starts) * waiting_more[cell] + starts * starting_more[cell])
        return np.stack([starts, 1 - stays, more + intrusion * stays * staying_more[cell]])

    low, high = np.zeros(size), np.ones(size)
    below, above = respond(low), respond(high)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        reply = respond(middle)
        rise = reply[2] > 0
        low, high = np.where(rise, middle, low), np.where(rise, high, middle)
        below, above = np.where(rise, reply, below), np.where(rise, above, reply)
    # Where the reply jumps, the attacker mixes both sides so that the defender gains nothing by either action.
    share = (below[2] / np.maximum(below[2] - above[2], 1e-300)).clip(0, 1)
    starts, leaves, _ = below + share * (above - below)
    return starts, leaves


def _along(rising: Callable[[Ints], Floats], size: int, count: int) -> Floats:
    """The fractional position at which each rising sequence passes 0."""
    cell = (_first(rising, size, count) - 1).clip(0, size - 2)
    before, after = rising(cell), rising(cell + 1)
    with np.errstate(over="ignore"):
        return np.asarray(cell + (-before / np.maximum(after - before, 1e-300)).clip(0, 1))


def promised(stage: Stage, p: Floats, position: Floats) -> Floats:
    """The promises that these chances of stopping and positions on the chain keep."""
    cell, up = around(position, stage.chains.shape[2])
    wait, start, stay = (
        (1 - up) * at(cell) + up * at(cell + 1) for at in (_mixed(o, p) for o in stage.outcomes)
    )
    return np.stack([np.minimum(wait, start), np.minimum(stay, stage.service)])


def _peak(height: Callable[[Floats], Floats], count: int) -> Floats:
    """Golden-section search from 0 to 1, for many concave functions at once."""
    ratio = (5**0.5 - 1) / 2
    low, width, best = np.zeros(count), 1.0, np.full(count, ratio)
    top = height(best)
    for _ in range(_HALVINGS + 6):
        right = best > low + width / 2
        other = low + width * np.where(right, 1 - ratio, ratio)
        value = height(other)
        better = value > top
        low = np.where(better != right, np.minimum(best, other), low)
        width, best, top = width * ratio, np.where(better, other, best), np.maximum(value, top)
    return np.where(best < 1e-6, 0.0, np.where(best > 1 - 1e-6, 1.0, best))


def defend(stage: Stage) -> Floats:
    """The promise that is best at each node's belief."""
    grid, places = stage.gridded.grid, stage.chains.shape[2]
    wait, start, stay = stage.outcomes
    # At a belief of 1 the promise for quiet would be anything, so that node copies its neighbour.
    weights = np.c_[grid.weights[:, :-1], grid.weights[:, -2]]
    unmoved = grid.shares(weights * [[1], [1 - stage.gridded.prevention[stage.level]]])[0]

    def position(p: Floats) -> Floats:
        leave_at = _along(_mixed(stay - stage.service, p), places, grid.size)
        return np.maximum(_along(_mixed(start - wait, p), places, grid.size), np.minimum(unmoved, leave_at))

    p = _peak(lambda p: (promised(stage, p, position(p)) * weights).sum(axis=0), grid.size)
    return promised(stage, p, position(p))


def keep(stage: Stage, promises: Floats) -> tuple[Floats, Floats]:
    """The chance of stopping, and the position on the chain, that fall least short of each promise."""
    places, count = stage.chains.shape[2], promises.shape[1]

    def position(p: Floats) -> Floats:
        wait, start, stay = (_mixed(outcome, p) for outcome in stage.outcomes)
        owed = promises[INTRUSION] - promises[QUIET]
        start_at = _along(lambda place: start(place) - wait(place), places, count)
        return np.maximum(start_at, _along(lambda place: stay(place) - wait(place) - owed, places, count))

    p = _peak(lambda p: (promised(stage, p, position(p)) - promises).min(axis=0), count)
    return p, position(p)
