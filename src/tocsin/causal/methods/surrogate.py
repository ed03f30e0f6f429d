"""The one GP over interventions, which BO, CBO and DCBO share.

    loss(t, S, x) = level(t) + m(t, S, x) + g(t, S, x) + h(t, S, x)

The level of each slice is free. m and the covariance of g come from the causal prior. h is what that misses: a
Matern 5/2 process for each set S, with correlation r^|t - t'| between slices. It is as wide as BO's wherever the
prior knows nothing.

There are two hypotheses. The trusting one is the above, and treats sets as one if the graph says that they act
alike. The sceptical one has neither m nor g, and is all that BO has. They are weighed by how well they predicted
the trials, and the sceptic always keeps a voice, so a wrong graph slows the search but cannot end it.

With so few trials a point estimate of the hyperparameters misleads, so they are sampled: drawn from their prior,
resampled by likelihood, and moved by Metropolis steps.
"""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import ndtr

from tocsin.causal.methods.prior import matern
from tocsin.core.arrays import Bools, Floats, Ints

_PARTICLES, _KEPT = 32, 4
_TRUST, _LEAST_DOUBT = 0.95, 0.02
_LEVEL = 25.0  # the variance of a slice's level, in squared scales
_JITTER = 1e-9


@dataclass(frozen=True)
class Points:
    """Interventions, a row each. `core` and `core_u` drop what cannot reach the target; g's covariance is `spread`
    times its transpose."""

    stage: Ints
    group: Ints
    u: Floats
    core: Ints
    core_u: Floats
    mean: Floats
    spread: Floats
    known: Bools

    def __getitem__(self, rows: Ints | Bools) -> "Points":
        return Points(*(getattr(self, field.name)[rows] for field in fields(self)))


@dataclass(frozen=True)
class Outcomes:
    """The loss at each point, and its standard error, which is NaN where it is to be learned."""

    points: Points
    loss: Floats
    se: Floats


def expected_improvement(gap: Floats, sd: Floats) -> Floats:
    """E max(0, gap + sd N(0, 1))."""
    z = np.clip(gap / (sd + 1e-100), -1e9, 1e9)
    return np.asarray(np.maximum(gap * ndtr(z) + sd * np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi), 0))


class _Hypothesis:
    """A GP for each row of `z`, the hyperparameters as standard normals. All is in units of `scale`."""

    def __init__(self, data: Outcomes, scale: float, trusting: bool, rng: np.random.Generator) -> None:
        self.points, self.scale, self.trusting = data.points, scale, trusting
        left = data.loss - trusting * data.points.mean
        self.levels = _stage_means(data.points.stage, left)
        self.y, self.se = (left - self.levels[data.points.stage]) / scale, data.se / scale
        self._pairs = self._relate(self.points)
        self.z, self.evidence = self._sample(rng)
        self.inverse_root = np.linalg.inv(np.linalg.cholesky(self._gram(self.z)))
        self.whitened = self.inverse_root @ self.y

    def predict(self, at: Points) -> tuple[Floats, Floats]:
        """The mean and variance of the loss: a row for each sample of the hyperparameters."""
        solved = self.inverse_root @ self._kernel(self.z, at, self._relate(at))
        mean = (self.whitened[:, None] @ solved)[:, 0] * self.scale + self.trusting * at.mean
        own = (
            self._amplitude(self.z, at) ** 2 + _LEVEL + self.trusting * (at.spread**2).sum(1) / self.scale**2
        )
        variance = own * (1 - 2 * _JITTER) - np.einsum("hnm,hnm->hm", solved, solved)
        level = self.levels[np.minimum(at.stage, len(self.levels) - 1)]
        return mean + level, np.maximum(variance, 0) * self.scale**2

    def noise(self, z: Floats) -> Floats:
        """The standard deviation of each trial."""
        return np.where(np.isnan(self.se), np.exp(np.minimum(-2.3 + 1.7 * z[:, :1], 0.3)), self.se)

    def _amplitude(self, z: Floats, at: Points) -> Floats:
        return np.where(self.trusting & at.known, np.exp(-1.6 + z[:, 1:2]), np.exp(0.3 + 0.5 * z[:, 2:3]))

    def _relate(self, b: Points) -> tuple[Floats, Bools, Ints, Floats]:
        """What the kernel needs of each pair of a trial and a point, whatever the hyperparameters."""
        a = self.points
        (a_set, a_u), (b_set, b_u) = ((p.core, p.core_u) if self.trusting else (p.group, p.u) for p in (a, b))
        same = a_set[:, None] == b_set
        rows, columns = np.nonzero(same)
        shared = _LEVEL * (a.stage[:, None] == b.stage)
        if self.trusting:
            shared = shared + a.spread @ b.spread.T / self.scale**2
        return (a_u[rows] - b_u[columns]) ** 2, same, abs(a.stage[rows] - b.stage[columns]), shared

    def _kernel(self, z: Floats, b: Points, pairs: tuple[Floats, Bools, Ints, Floats]) -> Floats:
        squares, same, apart, shared = pairs
        knobs = squares.shape[1]
        lengths = 0.3 * knobs**0.5 * np.exp(0.6 * z[:, 3:4] + 0.4 * z[:, 5:])
        close = matern(lengths**-2 @ squares.T)
        if apart.any():
            carry = np.clip(1 + 0.7 * z[:, 4:5], 0, 1)
            close *= (carry ** np.arange(apart.max() + 1))[:, apart]
        kernel = np.zeros((len(z), *same.shape))
        kernel[:, same] = close
        kernel *= self._amplitude(z, self.points)[:, :, None]
        kernel *= self._amplitude(z, b)[:, None]
        return np.add(kernel, shared, out=kernel)

    def _gram(self, z: Floats) -> Floats:
        gram, each = self._kernel(z, self.points, self._pairs), np.arange(len(self.y))
        gram[:, each, each] = gram[:, each, each] * (1 + _JITTER) + self.noise(z) ** 2
        return gram

    def _likelihood(self, z: Floats) -> Floats:
        # With y as a last row, the Cholesky factor ends in L^-1 y, which saves a solve.
        n = len(self.y)
        bordered = np.full((len(z), n + 1, n + 1), 1e200)
        bordered[:, :n, :n], bordered[:, n, :n], bordered[:, :n, n] = self._gram(z), self.y, self.y
        root = np.linalg.cholesky(bordered)
        diagonal = np.einsum("hii->hi", root)[:, :n]
        return np.asarray(-0.5 * (root[:, n, :n] ** 2).sum(axis=1) - np.log(diagonal).sum(axis=1))

    def _sample(self, rng: np.random.Generator) -> tuple[Floats, float]:
        z = rng.standard_normal((_PARTICLES, 5 + self.points.u.shape[1]))
        fit = self._likelihood(z)
        weights = np.exp(fit - fit.max())
        evidence = float(fit.max() + np.log(weights.mean()))
        moves = min(len(self.y) // 6, 6)
        count = _KEPT * (3 if moves else 1)
        kept = np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) / count * weights.sum())
        z, fit = z[kept], fit[kept]
        for _ in range(moves):
            # This proposal leaves the prior as it is, so the likelihood alone decides.
            tried = 0.92 * z + (1 - 0.92**2) ** 0.5 * rng.standard_normal(z.shape)
            new = self._likelihood(tried)
            taken = np.log(rng.random(count)) < new - fit
            z[taken], fit[taken] = tried[taken], new[taken]
        return z[np.argsort(-fit)[:_KEPT]], evidence


class Surrogate:
    """The posterior after at least one trial. `guess` is how much the prior expects the loss to vary, or 0."""

    def __init__(self, data: Outcomes, causal: bool, guess: float, rng: np.random.Generator) -> None:
        self.scale = _scale(data, guess)
        self._parts = [
            _Hypothesis(data, self.scale, trusting, rng) for trusting in (False, True)[: 1 + causal]
        ]
        self.trust = 0.0
        if causal:
            odds = np.log(_TRUST / (1 - _TRUST)) + self._parts[1].evidence - self._parts[0].evidence
            self.trust = min(float(0.5 + 0.5 * np.tanh(odds / 2)), 1 - _LEAST_DOUBT)
        self.weights = np.repeat([1 - self.trust, self.trust][: 1 + causal], _KEPT) / _KEPT
        noises = np.concatenate([part.noise(part.z) for part in self._parts])
        self._noise = self.scale * np.median(noises, axis=1, keepdims=True)

    def samples(self, at: Points) -> tuple[Floats, Floats]:
        """Means and variances, with a row for each of `weights`."""
        means, variances = zip(*(part.predict(at) for part in self._parts), strict=True)
        return np.concatenate(means), np.concatenate(variances)

    def predict(self, at: Points) -> tuple[Floats, Floats]:
        """The mean and standard deviation of the mixture."""
        means, variances = self.samples(at)
        mean = self.weights @ means
        return mean, np.sqrt(self.weights @ (variances + (means - mean) ** 2))

    def improvement(self, at: Points, best: Floats) -> Floats:
        """The expected gain on `best`, which has a row a sample, less the share that a trial's noise hides."""
        means, variances = self.samples(at)
        sd = np.sqrt(variances)
        revealed = 1 - self._noise / np.sqrt(variances + self._noise**2 + 1e-200)
        # Where no gain is left anywhere, the last term sends the search to what it knows least.
        return np.asarray(self.weights @ (expected_improvement(best - means, sd) * revealed + 1e-9 * sd))


def _stage_means(stage: Ints, values: Floats) -> Floats:
    return np.asarray(np.bincount(stage, values) / np.maximum(np.bincount(stage), 1))


def _scale(data: Outcomes, guess: float) -> float:
    """How much the loss varies within a slice. The guess counts as one trial, on a log scale."""
    stage = data.points.stage
    freedom = len(stage) - len(set(stage.tolist()))
    seen = (((data.loss - _stage_means(stage, data.loss)[stage]) ** 2).sum() / max(freedom, 1)) ** 0.5
    if seen <= 1e-12 * abs(data.loss).max():
        return guess or float(abs(data.loss).max()) or 1.0
    return float(seen * (guess / seen) ** (1 / (1 + freedom)) if guess else seen)
