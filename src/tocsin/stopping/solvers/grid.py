"""A grid of beliefs, and the two ways in which a solver puts the next belief back on it.

A belief is a pair of weights (quiet, intrusion), and the value is convex and homogeneous in that pair.
`split` writes the next pair as a sum of its two neighbours, which tells the defender a little more than it
saw, and so gives an upper bound. `rounding` moves to a neighbour by a draw that ignores the state, which a
real defender could do, and so gives a lower bound.
"""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from tocsin.core.arrays import Floats, Ints
from tocsin.stopping.model import StoppingModel

# No threshold is looked for above these log-odds. They cover a ratio of 1e20 between two rewards.
CEILING = 48.0
# A state that would last for ever ends with this chance. That keeps every linear system regular, and moves a
# finite value by this share for each step spent in the state.
LEAK = 1e-13


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """Keep BLAS on one thread: these systems are small, and on a busy machine its threads wait for long."""
    limit: AbstractContextManager[Any] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


def lasting(model: StoppingModel, level: int, action: int) -> tuple[float, float]:
    """The chances that quiet stays quiet, and that an intrusion goes on."""
    return 1 - (model.onset or LEAK), 1 - max(float(model.end_table[level, action]), LEAK)


def _odds(pair: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        odds: Floats = np.where(pair[0] > 0, pair[1] / pair[0], np.inf)
    return odds


def distinct_ratios(quiet: Floats, intrusion: Floats) -> Floats:
    """The two distributions as rows, sorted by likelihood ratio, with equal ratios pooled."""
    pair = np.stack([quiet, intrusion])[:, quiet + intrusion > 0]
    _, group = np.unique(_odds(pair), return_inverse=True)
    return np.stack([np.bincount(group, row) for row in pair])


def _bin_starts(channel: Floats, bins: int) -> Ints:
    """Cut sorted observations into bins, finest where both states are likely to produce them."""
    with np.errstate(divide="ignore"):
        ratio = np.clip(np.log(_odds(channel)), -CEILING, CEILING)
    # A bin loses about its mass times its width squared, which this measure spreads evenly.
    mass = np.sqrt(channel[0] * channel[1]) + 1e-3 * channel.sum(axis=0)
    rough = np.arange(-CEILING, CEILING + 0.3, 0.25)
    density = np.cbrt(np.histogram(ratio, rough, weights=mass)[0])
    position = np.interp(ratio, rough, np.r_[0, np.cumsum(density)] * bins / density.sum())
    return np.flatnonzero(np.diff(position.astype(np.int64), prepend=-1))


def pooled(channel: Floats, bins: int) -> Floats:
    """About `bins` observations that tell no more than the channel does: neighbours are pooled."""
    if channel.shape[1] <= bins:
        return channel
    return np.add.reduceat(channel, _bin_starts(channel, bins), axis=1)


def sharpened(channel: Floats, bins: int) -> Floats:
    """About `bins` observations that tell no less than the channel does: each is split between two ratios."""
    if channel.shape[1] <= bins:
        return channel
    ratios = _odds(channel)[_bin_starts(channel, bins)]
    grid = Grid(np.r_[ratios[ratios < 1e100], _odds(channel)[-1:].clip(max=1e100)], 1.0)
    result: Floats = grid.split(channel[:, None, :])[0] * grid.weights
    return result[:, result.sum(axis=0) > 0]


class Grid:
    """Beliefs by their odds, from 0 to infinity. `scale` is the odds below which the value barely bends."""

    def __init__(self, odds: Floats, scale: float):
        self.odds = np.unique(np.r_[0.0, odds, np.inf])
        self.scale = scale
        self.size = self.odds.size
        finite = self.odds[:-1]
        self.weights = np.stack([np.r_[1 / (1 + finite), 0.0], np.r_[finite / (1 + finite), 1.0]])
        with np.errstate(divide="ignore"):
            self.log_odds = np.log(self.odds)

    @classmethod
    def spaced(cls, onset: float, step: float, top: float = CEILING) -> "Grid":
        """Even steps in ln(odds + onset) up to the log-odds `top`, then ever wider ones to the ceiling."""
        scale = min(max(onset, 1e-12), 0.5)
        even = np.arange(0, cls.span(onset, top) + step, step)
        # The value flattens exponentially above the thresholds, so the steps may grow in the same way.
        near = -2 * np.log1p(-np.arange(step, 2 - step / 2, step) / 2)
        tail = even[-1] + np.r_[near, np.arange(near.max(initial=0) + 2, 2 * CEILING, 2)]
        return cls(scale * np.expm1(np.r_[even, tail[tail < cls.span(onset, CEILING)]]), scale)

    @staticmethod
    def span(onset: float, top: float) -> float:
        """The length that `spaced` covers in even steps."""
        return float(np.logaddexp(0, top - np.log(min(max(onset, 1e-12), 0.5))))

    def with_points(self, log_odds: Floats) -> "Grid":
        """The same grid with more points. Old points that they all but touch make way."""
        near = np.abs(self.log_odds[:, None] - log_odds).min(axis=1, initial=np.inf) < 1e-7
        return Grid(np.r_[self.odds[~near], np.exp(log_odds)], self.scale)

    def successors(self, channel: Floats, onset: float, stays: tuple[float, float]) -> Floats:
        """The weights after a step, indexed by state, point and observation. `stays` is from `lasting`."""
        quiet, intrusion = self.weights
        before = np.stack([quiet * stays[0], quiet * onset + intrusion * stays[1]])
        return np.asarray(before[:, :, None] * channel[:, None, :])

    def _cells(self, odds: Floats) -> Ints:
        return np.minimum(np.searchsorted(self.odds, odds, side="right") - 1, self.size - 2)

    def gather(self, cell: Ints, lower: Floats, upper: Floats) -> Floats:
        """Add up, row by row, what goes to the lower and the upper end of each cell."""
        rows = cell.shape[0]
        flat = (cell + self.size * np.arange(rows)[:, None]).ravel()
        total = np.bincount(flat, lower.ravel(), rows * self.size).astype(np.float64, copy=False)
        total[1:] += np.bincount(flat, upper.ravel(), rows * self.size)[:-1]
        return total.reshape(rows, self.size)

    def shares(self, pairs: Floats) -> tuple[Ints, Floats, Floats]:
        """Write each pair as a sum of its two neighbours: the lower one's number, and the weights of both."""
        cell = self._cells(_odds(pairs))
        quiet, intrusion = self.weights
        width = quiet[:-1] * intrusion[1:] - intrusion[:-1] * quiet[1:]
        upper = (pairs[1] * quiet[cell] - pairs[0] * intrusion[cell]) / width[cell]
        # Each share comes from its own determinant: near a belief of 1, "the rest" would be all rounding.
        lower = (pairs[0] * intrusion[1:][cell] - pairs[1] * quiet[1:][cell]) / width[cell]
        return cell, lower, upper

    def split(self, pairs: Floats) -> Floats:
        """Write each row's pairs as a sum of grid points, and return the weight that each point gets."""
        return self.gather(*self.shares(pairs))

    def rounding(self, pairs: Floats) -> tuple[Ints, Floats]:
        """The cell of each pair, and the chance of rounding up that leaves ln(odds + scale) unbiased."""
        odds = _odds(pairs)
        cell = self._cells(odds)
        places = np.log(self.odds + self.scale)
        with np.errstate(invalid="ignore"):
            up = (np.log(odds + self.scale) - places[cell]) / np.diff(places)[cell]
        return cell, np.where(np.isinf(odds), 1.0, up)
