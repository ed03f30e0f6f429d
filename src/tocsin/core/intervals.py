"""Estimates and confidence intervals. All are two-sided."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Estimate:
    """A mean and its standard error, which is NaN when it is unknown.

    >>> print(estimate([1, 2, 3, 4]))
    2.5 ± 0.65
    """

    mean: float
    se: float

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The normal interval, which is too narrow for a handful of samples."""
        half = _z(level) * self.se
        return self.mean - half, self.mean + half

    def __str__(self) -> str:
        if not 0 < self.se < math.inf:
            return f"{self.mean:.6g}"
        places = max(0, 1 - math.floor(math.log10(self.se)))
        return f"{round(self.mean, places):,.10g} ± {round(self.se, places):,.10g}"


def estimate(samples: ArrayLike) -> Estimate:
    """Estimate the mean of independent samples."""
    values = np.asarray(samples, dtype=np.float64)
    mean = float(values.mean()) if values.size else math.nan
    return Estimate(mean, float(values.std(ddof=1)) / math.sqrt(values.size) if values.size > 1 else math.nan)


def wilson_interval(successes: float, trials: float, level: float = 0.95) -> tuple[float, float]:
    """Wilson's score interval for a proportion. With no trials it is (0, 1)."""
    if not 0 <= successes <= trials:
        raise ValueError(f"{successes} successes in {trials} trials")
    if trials == 0:
        return 0.0, 1.0
    z = _z(level)
    centre = (successes + z * z / 2) / (trials + z * z)
    half = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return (centre - half if successes else 0.0), (centre + half if successes < trials else 1.0)


def prediction_interval(count: float, level: float = 0.95) -> tuple[int, int]:
    """The events that an equal exposure will bring, after `count` in this one.

    With Jeffreys' prior on a Poisson rate, their number is negative binomial.

    >>> prediction_interval(0), prediction_interval(10)
    ((0, 3), (3, 21))
    """
    numbers = np.arange(int(count + 20 * math.sqrt(count + 1) + 20))
    logs = np.log((count - 0.5 + numbers[1:]) / numbers[1:] / 2).cumsum()
    below = np.exp(np.append(0.0, logs) - (count + 0.5) * math.log(2)).cumsum()
    low, high = np.searchsorted(below, [(1 - level) / 2, (1 + level) / 2])
    return int(low), int(high)


def poisson_interval(count: int, exposure: float = 1.0, level: float = 0.95) -> tuple[float, float]:
    """Garwood's exact interval for a rate, from `count` events in `exposure` units of time.

    >>> [round(end, 2) for end in poisson_interval(0, exposure=3)]
    [0.0, 1.23]
    """
    if count < 0 or exposure < 0:
        raise ValueError(f"{count} events in an exposure of {exposure}")
    if exposure == 0:
        return 0.0, math.inf
    tail = _tail(level)
    low = _mean_with_cdf(count - 1, 1 - tail) if count else 0.0
    return low / exposure, _mean_with_cdf(count, tail) / exposure


def _mean_with_cdf(count: int, probability: float) -> float:
    """Bisect for the Poisson mean with P(N <= count) = probability. SciPy takes longer just to import."""
    reach = 12 * math.sqrt(count) + 50
    # Terms further below than this are lost in rounding, for every mean that is tried.
    k = np.arange(max(0, int(count - 2 * reach)), count + 1)
    log_factorials = np.array([math.lgamma(each + 1) for each in k])
    low, high = max(0.0, count - reach), count + reach
    for _ in range(60):
        mean = (low + high) / 2
        cdf = np.exp(k * math.log(mean) - mean - log_factorials).sum()
        low, high = (mean, high) if cdf > probability else (low, mean)
    return (low + high) / 2


def _z(level: float) -> float:
    return -NormalDist().inv_cdf(_tail(level))


def _tail(level: float) -> float:
    if not 0 < level < 1:
        raise ValueError(f"a confidence level lies between 0 and 1, not at {level}")
    return (1 - level) / 2
