"""Hammar and Stadler's count model: one distribution of the count in a step for each state.

Both fits take a histogram, so their cost follows the number of distinct counts and not of steps. Both give
zero its own mass. And both keep the share of one more sample for a heavy tail, 1 / ((k + 1)(k + 2)), so that
no count is impossible and a count that was never seen has a moderate likelihood ratio.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError, unknown

METHODS = ("mixture", "empirical")
MAX_COMPONENTS = 6
MAX_TABLE = 1_000_000
# Counts are whole numbers, so a narrower component would only chase one value to an endless likelihood.
_MIN_VARIANCE = 1 / 12
_erfc = np.frompyfunc(math.erfc, 1, 1)


def _with_tail(body: Floats, counts: Floats, samples: float) -> Floats:
    tail = 1 / ((counts + 1) * (counts + 2))
    log_pmf: Floats = np.log((samples * body + tail) / (samples + 1))
    return log_pmf


@dataclass(frozen=True)
class Mixture:
    """Zero with chance `zero`; otherwise a mixture of Gaussians, rounded to a count of at least 1."""

    samples: float
    zero: float
    weights: tuple[float, ...]
    means: tuple[float, ...]
    deviations: tuple[float, ...]

    def log_pmf(self, counts: ArrayLike) -> Floats:
        """The log-probability of each count."""
        values, where = np.unique(np.asarray(counts, dtype=np.float64), return_inverse=True)
        edges = np.stack([np.where(values > 1, values - 0.5, -np.inf), values + 0.5])
        scores = (edges[:, :, None] - self.means) / (math.sqrt(2) * np.asarray(self.deviations))
        beyond = _erfc(scores).astype(np.float64) / 2
        body = np.where(values > 0, (1 - self.zero) * ((beyond[0] - beyond[1]) @ self.weights), self.zero)
        return _with_tail(body, values, self.samples)[where].reshape(np.shape(counts))

    @property
    def largest(self) -> int:
        """A count above which there is little but the tail."""
        return math.ceil(max(np.add(self.means, 4 * np.asarray(self.deviations)), default=1))


@dataclass(frozen=True)
class Empirical:
    """The observed shares: `masses[i]` is spread evenly over the counts from `edges[i]` up to the next."""

    samples: float
    edges: tuple[int, ...]
    masses: tuple[float, ...]

    def log_pmf(self, counts: ArrayLike) -> Floats:
        """The log-probability of each count."""
        values = np.asarray(counts, dtype=np.float64)
        density = np.r_[self.masses / np.diff(self.edges), 0.0]
        return _with_tail(density[np.searchsorted(self.edges, values, "right") - 1], values, self.samples)

    @property
    def largest(self) -> int:
        """A count above which there is only the tail."""
        return self.edges[-1] - 1


CountDistribution = Mixture | Empirical


def _bin_edges(largest: float, exact: int) -> Floats:
    """Single counts below `exact`, then bins that each grow by 1 / `exact`, to two bins past `largest`."""
    growing = math.ceil(math.log(max(largest / exact, 1)) / math.log1p(1 / exact)) + 4
    edges = np.unique(np.r_[np.arange(exact), np.round(exact * (1 + 1 / exact) ** np.arange(growing))])
    return edges[: np.searchsorted(edges, largest, "right") + 2]


def _fit_empirical(values: Floats, weights: Floats) -> Empirical:
    edges = _bin_edges(values[-1], 16)
    seen = np.bincount(np.searchsorted(edges, values, "right") - 1, weights, edges.size - 1)
    # Each bin above zero lends up to one sample to its neighbours: that fills the gaps between rare counts,
    # and leaves the common ones as they were.
    lent = np.r_[0.0, seen[1:] / (1 + seen[1:])] / 2
    masses = seen - 2 * lent + np.r_[0.0, lent[:-1]] + np.r_[0.0, lent[2:], 0.0]
    masses[1] += lent[1]
    return Empirical(
        float(seen.sum()), tuple(edges.astype(int).tolist()), tuple((masses / seen.sum()).tolist())
    )


def _em(values: Floats, weights: Floats, most: int) -> list[tuple[Floats, Floats, Floats]]:
    """Weighted EM for 1 to `most` components at once: the rows of all the mixtures share one array."""
    sizes = np.arange(1, most + 1)
    starts, owner = np.cumsum(sizes) - sizes, np.repeat(np.arange(most), sizes)
    # Start from runs of neighbouring values. Square roots keep one common value from taking several runs.
    rank = (np.cumsum(np.sqrt(weights)) - np.sqrt(weights) / 2) / np.sqrt(weights).sum()
    run = np.arange(owner.size) - starts[owner]
    share = (np.floor(rank * sizes[owner, None]) == run[:, None]) + 1e-12
    previous = np.full(most, -np.inf)
    for _ in range(100):
        share *= weights
        mass = share.sum(axis=1) + 1e-300
        means = share @ values / mass
        squares = (values - means[:, None]) ** 2
        variances = np.maximum(np.einsum("ij,ij->i", share, squares) / mass, _MIN_VARIANCE)
        logs = (np.log(mass) - np.log(variances) / 2)[:, None] - squares / (2 * variances[:, None])
        top = np.maximum.reduceat(logs, starts)
        share = np.exp(np.maximum(logs - top[owner], -200))
        total = np.add.reduceat(share, starts)
        share /= total[owner]
        likelihood = (np.log(total) + top) @ weights
        if (likelihood - previous).max() < 1e-4 * weights.sum():
            break
        previous = likelihood
    parts = (np.split(column, starts[1:]) for column in (mass / weights.sum(), means, np.sqrt(variances)))
    return list(zip(*parts, strict=True))


def _fit_mixture(values: Floats, weights: Floats) -> Mixture:
    samples = float(weights.sum())
    zero = float(weights[values == 0].sum() / samples)
    values, weights = values[values > 0], weights[values > 0]
    if not values.size:
        return Mixture(samples, 1.0, (), (), ())
    if values.size > 256:
        # Counts within 1.6% of each other are pooled at their mean, which bounds the work.
        _, group = np.unique(
            np.searchsorted(_bin_edges(values[-1], 64), values, "right"), return_inverse=True
        )
        pooled = np.bincount(group, weights).astype(np.float64)
        values, weights = np.bincount(group, values * weights) / pooled, pooled

    def bic(mixture: Mixture) -> float:
        fit = float(mixture.log_pmf(values.round()) @ weights)
        return 3 * len(mixture.means) * math.log(max(samples, 2)) - 2 * fit

    fits = _em(values, weights, min(MAX_COMPONENTS, values.size))
    return min((Mixture(samples, zero, *(tuple(part.tolist()) for part in fit)) for fit in fits), key=bic)


def fit_counts(
    values: ArrayLike, weights: ArrayLike | None = None, method: str = "mixture"
) -> CountDistribution:
    """Fit a distribution to counts. `weights` says how many steps had each value; by default, one.

    >>> fitted = fit_counts([0, 9, 10, 11], [600, 100, 200, 100])
    >>> fitted.zero, fitted.means
    (0.6, (10.0,))
    """
    if method not in METHODS:
        raise TocsinError(unknown("method", method, METHODS))
    counts = np.asarray(values, dtype=np.float64).ravel()
    times = np.ones_like(counts) if weights is None else np.asarray(weights, dtype=np.float64).ravel()
    if times.shape != counts.shape:
        raise TocsinError(f"found {counts.size} counts and {times.size} weights; expected one weight a count")
    wrong = ~np.isfinite(counts) | (counts < 0) | (counts != counts.round())
    if wrong.any():
        raise TocsinError(f"found the count {counts[wrong][0]:g}; expected whole numbers, 0 or more")
    if not (np.isfinite(times) & (times >= 0)).all() or not times.sum() > 0:
        raise TocsinError("the weights of the counts must be 0 or more, and at least one must be above 0")
    distinct, group = np.unique(counts[times > 0], return_inverse=True)
    fit = _fit_mixture if method == "mixture" else _fit_empirical
    return fit(distinct, np.bincount(group, times[times > 0]).astype(np.float64))


@dataclass(frozen=True)
class CountModel:
    """The distribution of the count in a step, when quiet and during an intrusion."""

    quiet: CountDistribution
    intrusion: CountDistribution

    def log_ratio(self, counts: ArrayLike) -> Floats:
        """ln P(count | intrusion) - ln P(count | quiet), finite for every count."""
        return self.intrusion.log_pmf(counts) - self.quiet.log_pmf(counts)

    def tables(self, largest: int | None = None) -> tuple[Floats, Floats]:
        """The probabilities of 0, 1, ..., `largest` in each state. The last stands for "or more"."""
        if largest is None:
            largest = max(self.quiet.largest, self.intrusion.largest)
        if largest > MAX_TABLE:
            raise TocsinError(f"the counts reach {largest:,}; set `largest` to {MAX_TABLE:,} or less")
        below = np.arange(largest)
        quiet, intrusion = (np.exp(state.log_pmf(below)) for state in (self.quiet, self.intrusion))
        return np.r_[quiet, max(1 - quiet.sum(), 0)], np.r_[intrusion, max(1 - intrusion.sum(), 0)]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "CountModel":
        """The inverse of `to_dict`."""

        def build(state: Mapping[str, Any]) -> CountDistribution:
            values: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in state.items()}
            return Empirical(**values) if "edges" in values else Mixture(**values)

        try:
            return cls(build(stored["quiet"]), build(stored["intrusion"]))
        except (KeyError, TypeError, AttributeError) as error:
            raise TocsinError(f"this is not a count model that Tocsin identified ({error})") from error
