"""Skills from few answers. Each analyst's accuracy over all classes has a whole posterior, on a grid.

EM alone is slow to doubt: a hundred unchecked answers confirm whatever it believed, and drown five checked ones.
Here an unchecked answer has a flat likelihood, and says nothing. Analysts of like cost are taken to be alike
until they show otherwise, so what one junior's audits reveal counts for the others too.
"""

import numpy as np
from scipy import sparse

from tocsin.core.arrays import Floats, Ints
from tocsin.triage.consensus.skills import sureness

GRID = np.linspace(0.015, 0.985, 33)
# For the cheapest analysts and the dearest: how far they are from guessing to perfect, and that prior's weight.
_EDGE, _FIRMNESS = (0.5, 0.9), (2.0, 10.0)
_ALIKE, _STRAYS = 0.08, 0.15  # how accuracies spread within a tier of cost, and the share who are unlike it
_CLASS_PRIOR, _ERROR_PRIOR = 4.0, 8.0  # in answers
_ECHO = 0.9
_SURE = 0.7  # evidence this sure counts in full


class AccuracyModel:
    """The prior: an analyst who costs five times the cheapest is probably good, and nobody is worse than chance."""

    def __init__(self, costs: Floats, classes: int) -> None:
        self.classes = classes
        doublings = np.log2(costs / costs.min())
        tiers, self._tier = np.unique(doublings.round(), return_inverse=True)
        self._members = np.equal.outer(np.arange(len(tiers)), self._tier).astype(np.float64)
        dearness = np.minimum(1, doublings / np.log2(5))
        edge = np.interp(dearness, (0, 1), _EDGE)[:, None]
        mean = edge + (1 - edge) / classes
        firmness = np.interp(dearness, (0, 1), _FIRMNESS)[:, None]
        plausible = np.where(1 / classes - 0.03 < GRID, 1, 0.01)
        prior = plausible * GRID ** (firmness * mean - 0.5) * (1 - GRID) ** (firmness * (1 - mean) - 0.5)
        self._prior = _shares(prior)
        self._near = _shares(plausible * np.exp(-0.5 * ((GRID[:, None] - GRID) / _ALIKE) ** 2))

    def estimate(
        self, analyst: Ints, label: Ints, others: Floats, recency: Floats | float = 1.0
    ) -> tuple[Floats, Floats]:
        """Posterior means and deviations. `others[class, answer]` is what the other evidence says of each item.

        An answer counts as far as that evidence is sure: a weak prior takes its own faults for the analyst's.
        """
        backing = others[label, np.arange(len(label))]
        weights = recency * np.minimum(1, sureness(others.T) / _SURE)
        chances = np.outer(backing, GRID) + np.outer((1 - backing) / (self.classes - 1), 1 - GRID)
        starts = np.arange(len(analyst) + 1)
        authors = sparse.csc_array((weights, analyst, starts), (len(self._tier), len(analyst)))
        likelihood = _from_logs(authors @ np.log(chances))
        stray = _STRAYS * self._prior
        about_tier = np.log(
            (1 - _STRAYS) * likelihood @ self._near.T + (likelihood * stray).sum(axis=1, keepdims=True)
        )
        tier = self._prior * _from_logs((self._members @ about_tier)[self._tier] - about_tier)
        posterior = _shares(likelihood * ((1 - _STRAYS) * _shares(tier) @ self._near + stray))
        mean = posterior @ GRID
        return mean, np.sqrt(np.maximum(posterior @ GRID**2 - mean**2, 1e-6))


def by_class(counts: Floats, overall: Floats, last: Floats, evidence: Floats) -> Floats:
    """Confusion matrices from `counts`: accuracies drawn towards `overall`, and errors towards the team's.

    Answers beyond the `evidence` only echo the `last` matrices. Most are set aside: the same fixed point, sooner.
    """
    seen, right = counts.sum(axis=2), np.diagonal(counts, axis1=1, axis2=2)
    echoes = _ECHO * np.maximum(0, seen - evidence)
    seen = seen - echoes
    right = np.clip(right - echoes * np.diagonal(last, axis1=1, axis2=2), 0, seen)
    accuracy = ((right + _CLASS_PRIOR * overall[:, None]) / (seen + _CLASS_PRIOR))[:, :, None]
    diagonal = np.eye(counts.shape[1])
    errors = counts * (1 - diagonal) + _ERROR_PRIOR * _shares((counts.sum(axis=0) + 2) * (1 - diagonal))
    return np.asarray(accuracy * diagonal + (1 - accuracy) * _shares(errors))


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _from_logs(logs: Floats) -> Floats:
    return np.asarray(np.exp(logs - logs.max(axis=1, keepdims=True)))
