"""A prior from the features: what the other items say of an item's class.

Agreement between analysts costs a second fee; agreement with the neighbours is free. Two ridge regressions, on
the principal components and on the neighbour graph's modes, predict each answered item with that item left
out, in closed form. How far to trust each is fitted to the answers, so a view that says nothing gets no say.
"""

import numpy as np
from scipy.linalg import lapack

from tocsin.core.arrays import Floats, Ints
from tocsin.triage.consensus.skills import normalise
from tocsin.triage.pool import Pool

_RIDGE = 0.5
_TRUST_SPREAD = 1.5  # of the prior, as a share of the usual trust
_INTERCEPT = 0.2


class FeaturePrior:
    """Call `set_items`, then `fit` and `calibrate` in turn. Scores have the axes (view, class, item)."""

    def __init__(self, pool: Pool, classes: int) -> None:
        constant = np.full((pool.size, 1), _INTERCEPT)
        self.views = [np.hstack([view, constant], dtype=np.float32) for view in (pool.embedding, pool.modes)]
        self.classes = classes
        self.usual = np.log(classes + 1.0)
        self.trust = np.full(2, self.usual)
        self.set_items(np.zeros(0, np.int64), np.zeros(0))
        self.fit(np.zeros((classes, 0)))

    def set_items(self, items: Ints, weights: Floats) -> None:
        """Take these items as the evidence, each with a weight from 0 to 1."""
        self._weights = weights
        self._whiteners, self._white, self._leverage = [], [], []
        for view in self.views:
            rows = view[items].astype(np.float64)
            precision = (rows.T * weights) @ rows + _RIDGE * np.eye(view.shape[1])
            whitener = lapack.dtrtri(np.linalg.cholesky(precision), lower=True)[0].T
            white = rows @ whitener
            self._whiteners.append(whitener)
            self._white.append(white)
            self._leverage.append(np.einsum("ij,ij->i", white, white) * weights)

    def fit(self, posterior: Floats) -> Floats:
        """Learn the items' classes, and return each item's scores as the others alone give them.

        A doubtful answer's posterior is already drawn towards even. Dividing by the weight undoes that once.
        """
        targets = (posterior - 1 / self.classes) / self._weights
        self._slopes = [(targets * self._weights) @ white for white in self._white]
        fits = zip(self._slopes, self._white, self._leverage, strict=True)
        return np.stack([(slopes @ white.T - own * targets) / (1 - own) for slopes, white, own in fits])

    def log_prior(self, scores: Floats) -> Floats:
        return np.asarray(self.trust[0] * scores[0] + self.trust[1] * scores[1])

    def calibrate(self, scores: Floats, posterior: Floats) -> None:
        """One Newton step of the trust in each view, towards the one that best predicts the classes."""
        prior = normalise(self.log_prior(scores))
        centred = (scores - (scores * prior).sum(axis=1, keepdims=True)).reshape(2, -1)
        firmness = 1 / (_TRUST_SPREAD * self.usual) ** 2
        slope = centred @ posterior.ravel() - firmness * (self.trust - self.usual)
        curvature = (centred * prior.ravel()) @ centred.T + firmness * np.eye(2)
        step = np.linalg.solve(curvature, slope)
        if (blocked := self.trust + step < 0).any():
            step = np.where(blocked, -self.trust, slope / curvature.diagonal())
        self.trust = np.maximum(0, self.trust + np.clip(step, -2, 2))

    def scores(self, items: Ints) -> Floats:
        """The scores of items that it was not fitted to."""
        fits = zip(self._slopes, self._whiteners, self.views, strict=True)
        return np.stack(
            [(slopes @ whitener.T).astype(np.float32) @ view[items].T for slopes, whitener, view in fits]
        )

    def chances(self, items: Ints) -> Floats:
        return normalise(self.log_prior(self.scores(items)))

    def doubt(self, items: Ints) -> Floats:
        """Rows whose inner products are the covariances of what is still unknown about these items."""
        share = (self.trust + 0.1) / (self.trust + 0.1).sum()
        parts = zip(self.views, self._whiteners, np.sqrt(share), strict=True)
        return np.hstack(
            [view[items] @ (whitener * weight).astype(np.float32) for view, whitener, weight in parts]
        )
