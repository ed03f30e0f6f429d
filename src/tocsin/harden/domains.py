"""The values that a table's columns can take, as its rows show them: whole numbers, flags and one-hot groups."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from tocsin.core.arrays import Bools, Floats, Ints

_SURPRISE = 5  # flags exclude each other, if by chance they would have met in this many rows
_REPEATS = 20  # rows that show only two values show a flag


@dataclass(frozen=True)
class Choice:
    """Features that together take one of the rows of `options`: a one-hot group, or one column with two values."""

    features: Ints
    options: Floats

    @classmethod
    def one_hot(cls, features: Ints, *, or_none: bool = False) -> Self:
        return cls(features, np.eye(len(features) + or_none, len(features)))

    def nearest(self, x: Floats) -> Ints:
        """The option nearest to one row, or to each in a matrix."""
        closeness = 2 * x[..., self.features] @ self.options.T - (self.options**2).sum(axis=1)
        return np.asarray(closeness.argmax(axis=-1))

    def holds(self, x: Floats) -> Bools:
        return np.asarray((self.options[self.nearest(x)] == x[..., self.features]).all(axis=-1))


def whole_columns(x: Floats) -> Bools:
    return np.asarray(~(np.abs(x - np.round(x)) > 0).any(axis=0))


def find_choices(x: Floats, names: tuple[str, ...], free: Bools) -> list[Choice]:
    """The one-hot groups among the `free` columns, and their flags whose two values are not neighbours."""
    low, high = x.min(axis=0), x.max(axis=0)
    two = free & (low < high) & ((x == low) | (x == high)).all(axis=0)
    flags = np.flatnonzero(two & (low == 0) & (high == 1))
    found: list[Choice] = []
    # Names come first where they agree with the rows, since a run of columns may close by chance.
    for find in (_named_groups, _runs, _groups_less_one):
        found += (new := list(find(x, names, flags)))
        flags = np.setdiff1d(flags, [f for choice in new for f in choice.features])
    # A rare count may show just 0 and 3. A scaled flag, or one of -1 and 1, has nothing between.
    apart = two & (len(x) >= _REPEATS) & (~whole_columns(x) | ((low == -1) & (high == 1)))
    return found + [Choice(np.array([f]), np.array([[low[f]], [high[f]]])) for f in np.flatnonzero(apart)]


def _exclusive(x: Floats, names: tuple[str, ...], flags: Ints) -> Iterator[Ints]:
    """Flags whose names start alike, as `flag_S0` and `flag=REJ` do, and of which no row has two."""
    stems, taken = defaultdict(list), set[int]()
    for f in flags.tolist():
        for mark in re.finditer(r"[_=.:\[ -]", names[f]):
            stems[names[f][: mark.end()]].append(f)
    for stem in sorted(stems, key=len):
        if (
            len(members := stems[stem]) > 1
            and taken.isdisjoint(members)
            and x[:, members].sum(axis=1).max() == 1
        ):
            taken.update(members)
            yield np.array(members)


def _named_groups(x: Floats, names: tuple[str, ...], flags: Ints) -> Iterator[Choice]:
    return (Choice.one_hot(each) for each in _exclusive(x, names, flags) if x[:, each].sum() == len(x))


def _runs(x: Floats, names: tuple[str, ...], flags: Ints) -> Iterator[Choice]:
    """Flags side by side, of which every row has exactly one."""
    start = 0
    while start < len(flags):
        total, end = x[:, flags[start]].copy(), start + 1
        while end < len(flags) and total.min() == 0 and total.max() == 1:
            total, end = total + x[:, flags[end]], end + 1
        if closed := (total == 1).all():
            yield Choice.one_hot(flags[start:end])
        start = end if closed else start + 1


def _groups_less_one(x: Floats, names: tuple[str, ...], flags: Ints) -> Iterator[Choice]:
    """An encoder may drop one category, which then shows as no 1 at all."""
    for members in _exclusive(x, names, flags):
        counts = x[:, members].sum(axis=0)
        if (counts.sum() ** 2 - counts @ counts) / (2 * len(x)) >= _SURPRISE:
            yield Choice.one_hot(members, or_none=True)
