"""A model's trees over the table's own columns.

No step of the pipeline is inverted. Each is asked, through the model's own `transform`, so no rounding can put a
value on the wrong side of a cut.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.harden.constraints import Space
from tocsin.harden.models.model import Model
from tocsin.harden.models.pipeline import NotExact, parts
from tocsin.harden.models.steps import check_steps, is_rising
from tocsin.harden.models.trees import Trees, read_trees


@dataclass(frozen=True)
class Splits:
    """In `trees`, a split on a choice has the choice's first feature, and a row of `goes_left` in `subset`.

    `subset` is -1 at other nodes. `goes_left` has a column an option. `constants` has an entry a class.
    """

    trees: Trees
    subset: Ints
    goes_left: Bools
    constants: Floats

    def scores(self, x: Floats, space: Space) -> Floats:
        trees, options = self.trees, np.zeros(x.shape, dtype=np.int64)
        for choice in space.choices:
            options[:, choice.features[0]] = choice.nearest(x)
        at = np.tile(trees.roots, (len(x), 1))
        while (inner := trees.feature[at] >= 0).any():
            found, option = (np.take_along_axis(each, trees.feature[at], axis=1) for each in (x, options))
            left = np.where(np.isnan(found), trees.missing_left[at], found <= trees.cut[at])
            left = np.where(
                self.subset[at] >= 0, self.goes_left[self.subset[at], option.astype(np.int64)], left
            )
            at = np.where(inner, np.where(left, trees.left[at], trees.right[at]), at)
        return np.asarray(trees.values[at].sum(axis=1) + self.constants)


class _Probe:
    """What the trees are given for rows of the table."""

    def __init__(self, model: Model, space: Space, float32: bool) -> None:
        self.model, self.float32, self.base = model, float32, space.ordinary()
        self.last = parts(model.estimator)[-1]
        self.recoder = getattr(self.last, "_preprocessor", None)  # histogram boosting numbers its categories
        self.direct = len(parts(model.estimator)) == 1 and not model.layout and self.recoder is None
        self.missing = getattr(self.last, "missing", None)
        if hasattr(self.last, "get_booster") and sparse.issparse(model.transform(self.base[None])):
            self.missing = 0.0  # XGBoost reads what a sparse matrix leaves out as missing

    def __call__(self, x: Floats) -> Floats:
        values = self.model.transform(x)
        values = values if self.recoder is None else self.recoder.transform(values)
        return self.cast(
            np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=np.float64)
        )

    def cast(self, values: Floats) -> Floats:
        return values.astype(np.float32).astype(np.float64) if self.float32 else values

    def varied(self, features: Ints, values: Floats) -> Floats:
        rows = np.tile(self.base, (len(values), 1))
        rows[:, features] = values
        return self(rows)


def read_splits(model: Model, space: Space, sample: Floats) -> Splits:
    """Read the trees, and check them against the model's own scores on `sample`."""
    trees, float32 = read_trees(parts(model.estimator)[-1], len(model.classes))
    check_steps(model.estimator, is_rising, "a scaler or an encoder of single features")
    least, most = np.fmin(space.low, np.fmin.reduce(sample)), np.fmax(space.high, np.fmax.reduce(sample))
    gaps = np.asarray(np.isnan(sample).any(axis=0))
    try:
        probe = _Probe(model, space, float32)
        if probe.missing is not None and not np.isnan(probe.missing):
            trees = _around_missing(trees, probe.missing)
        splits = _in_table_units(trees, probe, space, least, most, gaps)
    except ValueError as error:
        raise NotExact(f"the pipeline refuses some values within the table's ranges: {error}") from error
    own = model.scores(sample)
    residuals = own - splits.scores(sample, space)
    if np.ptp(residuals, axis=0).max() > 1e-4 * max(1, np.abs(own).max()):
        raise NotExact(f"this {model.kind} is not a plain sum of its trees")
    return replace(splits, constants=np.median(residuals, axis=0))


def _around_missing(trees: Trees, value: float) -> Trees:
    """Where the number that XGBoost reads as missing goes against a cut, two more nodes pick it out."""
    value = float(np.float32(value))
    numeric = (trees.feature >= 0) & np.array([codes is None for codes in trees.codes])
    nodes = np.flatnonzero(numeric & ((value <= trees.cut) != trees.missing_left))
    below, size, count = value <= trees.cut[nodes], len(trees.cut), len(nodes)
    left, right, first = trees.left.copy(), trees.right.copy(), size + np.arange(count)
    usual, other = np.where(below, left[nodes], right[nodes]), np.where(below, right[nodes], left[nodes])
    left[nodes[below]], right[nodes[~below]] = first[below], first[~below]
    copies = np.concatenate([np.arange(size), nodes, nodes])
    under = float(np.nextafter(np.float32(value), np.float32(-np.inf)))
    return Trees(
        trees.feature[copies],
        np.concatenate([trees.cut, np.full(count, under), np.full(count, value)]),
        np.concatenate([left, usual, other]),
        np.concatenate([right, first + count, usual]),
        *(trees.missing_left[copies], trees.values[copies], trees.roots, trees.codes[copies]),
    )


def _sources(probe: _Probe, space: Space, least: Floats, most: Floats, gaps: Bools) -> Ints:
    """The numeric feature behind each of the trees' inputs. One that never changes is given the first."""
    if probe.direct:
        return probe.model.order
    sources = np.zeros(probe(probe.base[None]).shape[1], dtype=np.int64)
    features = np.flatnonzero(~space.chosen)
    for chunk in np.array_split(features, len(features) // 200 + 1) if len(features) else ():
        rows = np.tile(probe.base, (3, len(chunk), 1))
        rows[:, np.arange(len(chunk)), chunk] = [
            least[chunk],
            most[chunk],
            np.where(gaps, np.nan, least)[chunk],
        ]
        seen = np.nan_to_num(probe(rows.reshape(-1, len(least))), nan=np.inf).reshape(3, len(chunk), -1)
        moved, outputs = np.nonzero((seen != seen[0]).any(axis=0))
        sources[outputs] = chunk[moved]
    return sources


def _in_table_units(
    trees: Trees, probe: _Probe, space: Space, least: Floats, most: Floats, gaps: Bools
) -> Splits:
    feature, cut, missing_left = trees.feature.copy(), trees.cut.copy(), trees.missing_left.copy()
    widest = max((len(choice.options) for choice in space.choices), default=1)
    subset, tables = np.full(len(cut), -1), [np.zeros((1, widest), dtype=bool)]
    sources, inner = _sources(probe, space, least, most, gaps), trees.feature >= 0
    for choice in space.choices:
        seen = probe.varied(choice.features, choice.options)
        filled = np.nan_to_num(seen, nan=np.inf)
        nodes = np.flatnonzero(inner & (filled != filled[0]).any(axis=0)[trees.feature])
        feature[nodes], subset[nodes] = choice.features[0], sum(map(len, tables)) + np.arange(len(nodes))
        tables.append(np.pad(_goes_left(trees, nodes, seen), ((0, 0), (0, widest - len(seen)))))
    nodes = np.flatnonzero(inner & (subset < 0))
    feature[nodes] = sources[trees.feature[nodes]]
    # What is left of a choice never changes, and a split on codes that is on no choice must be such a split.
    coded = np.array([trees.codes[node] is not None for node in nodes], dtype=bool)
    fixed, nodes = nodes[coded | space.chosen[feature[nodes]]], nodes[~coded & ~space.chosen[feature[nodes]]]
    cut[fixed] = np.where(sides := _goes_left(trees, fixed, probe(probe.base[None]))[:, 0], np.inf, -np.inf)
    missing_left[fixed] = sides
    if len(nodes):
        pairs, back = np.unique(
            np.column_stack([trees.feature, trees.cut])[nodes], axis=0, return_inverse=True
        )
        outputs = pairs[:, 0].astype(np.int64)
        columns = sources[outputs]
        found, filled = _bisect(
            probe, outputs, columns, pairs[:, 1], least[columns], most[columns], gaps[columns]
        )
        # An imputer sends a missing value the way of its filling.
        missing_left[nodes] = np.where(
            np.isnan(filled[back]), missing_left[nodes], filled[back] <= cut[nodes]
        )
        cut[nodes] = found[back]
    trees = replace(trees, feature=feature, cut=cut, missing_left=missing_left)
    return Splits(trees, subset, np.concatenate(tables), np.zeros(trees.values.shape[1]))


def _goes_left(trees: Trees, nodes: Ints, seen: Floats) -> Bools:
    """By node, and by row of the trees' inputs."""
    values = seen[:, trees.feature[nodes]].T
    left = values <= trees.cut[nodes, None]
    for place, codes in enumerate(trees.codes[nodes]):
        if codes is not None:
            left[place] = np.isin(values[place], codes)
    return np.where(np.isnan(values), trees.missing_left[nodes, None], left)


def _bisect(
    probe: _Probe, outputs: Ints, columns: Ints, cuts: Floats, least: Floats, most: Floats, gaps: Bools
) -> tuple[Floats, Floats]:
    """For each cut, the greatest float64 that goes left, and what a missing value has become by then."""
    by_column = np.argsort(columns, kind="stable")
    slots = np.empty_like(columns)  # cuts on different columns share a row of the probe
    slots[by_column] = np.arange(len(columns)) - np.searchsorted(columns[by_column], columns[by_column])
    rows = np.tile(probe.base, (slots.max() + 1, 1))

    def seen(values: Floats) -> Floats:
        if probe.direct:
            return probe.cast(values)
        rows[slots, columns] = values
        return np.asarray(probe(rows)[slots, outputs])

    low, high = _ranked(least), _ranked(most)
    for _ in range(64):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        left = seen(_ranked(middle).view(np.float64)) <= cuts
        low, high = np.where(left, middle, low), np.where(left, high, middle)
    found = np.where(seen(most) <= cuts, np.inf, _ranked(low).view(np.float64))
    return np.where(seen(least) > cuts, -np.inf, found), np.where(
        gaps, seen(np.where(gaps, np.nan, least)), np.nan
    )


def _ranked(values: Any) -> Ints:
    """Floats as integers in the same order. Applied to those integers, it gives back the floats' bits."""
    bits = np.ascontiguousarray(values).view(np.int64)
    return np.asarray(bits ^ ((bits >> 63) & np.iinfo(np.int64).max))
