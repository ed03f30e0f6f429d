"""The Gaussian process of one mechanism, in weight space, so that whole functions are cheap to draw.

f(x) = phi(x) w, with independent normal weights. The kernel is a sum of parts: a constant; for each input a
line, a smooth curve and a rough one, in a sine basis; products of pairs; and random Fourier features of all inputs.
Each part's variance, and the noise's, maximise the evidence by MacKay's updates. A weak prior keeps a part that a
few rows do not need from vanishing, and with it the doubt about what lies beyond them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.seeds import generator

_SINES, _JOINT, _UPDATES = 14, 32, 8
_ROWS_A_GROUP, _MOST_PAIRED = 100, 6
_WILDEST = 30  # standard deviations
_EDGE = 3.0  # inputs are squashed into +-_EDGE, so that an outlier cannot stretch the basis
_PERIOD = 4 * (_EDGE + 1)
_CONSTANT, _LINE, _SMOOTH, _ROUGH, _TOGETHER, _NOISE = 2.0, 0.3, 0.2, 0.03, 0.1, 0.1  # variances, before data


@dataclass(frozen=True)
class Scale:
    """Where a variable lies, and in what unit."""

    centre: float
    unit: float


class Basis:
    def __init__(self, scales: Sequence[Scale]) -> None:
        self.scales = scales
        count = len(scales)
        rng = generator(0, "basis", count)
        joint = _JOINT * (count > 1)
        self._waves = (2 * np.pi / _PERIOD * np.arange(1, _SINES + 1)).astype(np.float32)
        self._directions = rng.normal(0, 1.2 / max(count, 1) ** 0.5, (count, joint)).astype(np.float32)
        self._phases = rng.uniform(0, 2 * np.pi, joint).astype(np.float32)
        # A row a part of the kernel: the variance of each weight, as the part would have it before any data.
        self._pairs = list(combinations(range(count), 2)) if count <= _MOST_PAIRED else []
        extra = len(self._pairs)
        self.parts = np.zeros((1 + 3 * count + extra + bool(joint), 1 + count * (1 + _SINES) + extra + joint))
        self.parts[0, 0] = _CONSTANT
        for j in range(count):
            start = 1 + j * (1 + _SINES)
            self.parts[1 + 3 * j, start] = _LINE
            for row, variance, length in ((2, _SMOOTH, 1.0), (3, _ROUGH, 0.35)):
                spectrum = np.exp(-0.5 * (length * self._waves) ** 2)
                self.parts[row + 3 * j, start + 1 : start + 1 + _SINES] = (
                    2 * variance * spectrum / spectrum.sum()
                )
        for k in range(extra):
            self.parts[1 + 3 * count + k, 1 + count * (1 + _SINES) + k] = _ROUGH
        if joint:
            self.parts[-1, -joint:] = 2 * _TOGETHER / joint

    def blocks(self, inputs: Sequence[Any]) -> Iterator[Any]:
        """The features after the constant, along a last axis. Each block is only as large as its own inputs."""
        squashed = []
        for values, scale in zip(inputs, self.scales, strict=True):
            u = np.clip((values - scale.centre) / scale.unit, -1e9, 1e9).astype(np.float32)[..., None]
            squashed.append(u / np.sqrt(1 + (u / _EDGE) ** 2))
            yield u
            yield np.sin((squashed[-1] + _PERIOD / 4) * self._waves)
        for a, b in self._pairs:
            yield squashed[a] * squashed[b]
        if len(self._phases):
            angles = np.concatenate(np.broadcast_arrays(*squashed), axis=-1)
            flat = angles.reshape(-1, len(squashed)) @ self._directions
            flat += self._phases
            yield np.cos(flat, out=flat).reshape(*angles.shape[:-1], len(self._phases))

    def matrix(self, inputs: Sequence[Floats], rows: int) -> Floats:
        return np.concatenate([np.ones((rows, 1)), *self.blocks(inputs)], axis=1)


@dataclass(frozen=True)
class Regression:
    """The posterior of the weights, in units of `output`. The rest is in the variable's own units, with the rows
    in order of their `fitted` values."""

    basis: Basis
    output: Scale
    weights: Floats
    covariance: Floats
    fitted: Floats
    residuals: Floats
    bounds: tuple[float, float]
    evidence: float

    def __call__(self, *inputs: Any) -> Any:
        """The posterior mean."""
        return self.evaluate(self.weights[None], [np.asarray(each)[None] for each in inputs])[0]

    def profile(self, rows: Sequence[Floats], varied: int, grid: Floats) -> tuple[Floats, Floats]:
        """The mean and standard deviation of f along one input, averaged over the others' values in `rows`."""
        count = len(rows[0])
        inputs = [grid.repeat(count) if j == varied else np.tile(x, len(grid)) for j, x in enumerate(rows)]
        phi = self.basis.matrix(inputs, len(inputs[0])).reshape(len(grid), count, -1).mean(axis=1)
        variance = np.maximum(((phi @ self.covariance) * phi).sum(axis=1), 0)
        return self.output.centre + self.output.unit * phi @ self.weights, self.output.unit * variance**0.5

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Weights from the posterior, in opposite pairs."""
        root = np.linalg.cholesky(self.covariance + 1e-12 * np.eye(len(self.weights)))
        half = rng.standard_normal((count // 2, len(self.weights))) @ root.T
        return np.concatenate([self.weights + half, self.weights - half])

    def evaluate(self, weights: Floats, inputs: Sequence[Any]) -> Any:
        """A function for each row of `weights`. The inputs' first axis is for those rows, or has length 1."""
        total = weights[:, 0].reshape(-1, *[1] * (inputs[0].ndim - 1 if inputs else 0))
        start = 1
        for block in self.basis.blocks(inputs):
            width = block.shape[-1]
            own = weights[:, start : start + width, None].astype(np.float32)
            flat = block.reshape(len(block), -1, width)
            part = flat * own if width == 1 else flat @ own
            total = total + part.reshape(len(weights), *block.shape[1:-1])
            start += width
        return self.output.centre + self.output.unit * total

    def noise(self, rng: np.random.Generator, size: int) -> Floats:
        """The residuals, spread evenly and shuffled, so that the noise keeps its shape."""
        ordered = np.sort(self.residuals)
        return rng.permutation(ordered[((np.arange(size) + rng.random()) * len(ordered) / size).astype(int)])

    def strata(self, count: int) -> tuple[Floats, Floats]:
        """How the noise varies with f: some values of f, and for each the means of `count` equal layers of noise."""
        groups = np.array_split(
            np.arange(len(self.fitted)), np.clip(len(self.fitted) // _ROWS_A_GROUP, 1, 12)
        )
        table = []
        for rows in groups:
            sums = np.append(0, np.sort(self.residuals[rows]).cumsum())
            means = np.diff(np.interp(np.linspace(0, len(rows), count + 1), np.arange(len(sums)), sums))
            table.append((means - means.mean()) * count / len(rows))
        return np.array([self.fitted[rows].mean() for rows in groups]), np.array(table)


def regress(basis: Basis, inputs: Sequence[Floats], values: Floats, output: Scale) -> Regression:
    rows = len(values)
    phi, y = basis.matrix(inputs, rows), (values - output.centre) / output.unit
    gram, moment = phi.T @ phi, phi.T @ y
    strengths, noise = np.ones(len(basis.parts)), 3 * _NOISE
    for update in range(_UPDATES + 1):
        prior = strengths @ basis.parts
        root = np.sqrt(prior)
        whitened = gram * np.outer(root, root) / noise
        whitened[np.diag_indices(len(root))] = whitened.diagonal() * (1 + 1e-12) + 1
        shrunk = np.linalg.inv(whitened)
        z = shrunk @ (root * moment) / noise
        left = y - phi @ (root * z)
        if update < _UPDATES:
            learned = 1 - shrunk.diagonal()
            shares = strengths[:, None] * basis.parts / prior
            strengths = (strengths * (shares @ z**2) + 0.5) / (shares @ learned + 0.5)
            noise = float((left @ left + _NOISE) / (max(rows - learned.sum(), 0) + 1))
    evidence = -0.5 * (left @ left / noise + z @ z + np.linalg.slogdet(whitened)[1] + rows * np.log(noise))
    covariance = (shrunk + shrunk.T) / 2 * np.outer(root, root)
    fitted, left = (values - output.unit * left, left - left.mean()) if rows else (np.zeros(1), np.zeros(1))
    # Residuals of the rows that were fitted are too small, so they are brought up to the noise.
    left *= output.unit * min(noise**0.5 / (left.std() + 1e-300), 2.0)
    order = np.argsort(fitted)
    return Regression(
        basis,
        output,
        root * z,
        covariance,
        fitted[order],
        left[order],
        _bounds(values, output),
        float(evidence),
    )


def _bounds(values: Floats, output: Scale) -> tuple[float, float]:
    """An extreme where values pile up is taken for a wall, such as the 0 of a count.

    Otherwise the bound is far out, and only keeps an unstable model from overflowing over many slices.
    """
    ends = [output.centre - _WILDEST * output.unit, output.centre + _WILDEST * output.unit]
    for side, extreme in enumerate((values.min(), values.max()) if len(values) and np.ptp(values) else ()):
        if (values == extreme).sum() >= max(5, len(values) / 20):
            ends[side] = float(extreme)
    return ends[0], ends[1]
