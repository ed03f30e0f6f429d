"""The linear system of an interior-point step: (J' W J) y + b t = r, with b' y given.

J is sparse, and keeps its pattern while its values and the weights W change. Unknowns are eliminated by
least degree, which removes private controls, dead ends and chains at no cost. What is left once the matrix
has filled in, the core, goes to LAPACK.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgetrf, dgetrs

from tocsin.core.arrays import Floats, Ints
from tocsin.core.compiled import kernel
from tocsin.core.errors import TocsinError
from tocsin.invest.steps import grouped

MAX_CORE = 8_000
_DENSE_LEAD = 6  # LAPACK is quicker once an unknown touches more than one in this many of the others
_ROUNDING = 1e-15  # the share of a diagonal entry below which its pivot is noise


class Factor(NamedTuple):
    """L D L'. Column c of L has `entries[starts[c]:starts[c + 1]]`, in the rows `below`. D is `pivots`."""

    starts: Ints
    below: Ints
    entries: Floats
    pivots: Floats


class _Pattern(NamedTuple):
    """Where J's entries are, row by row. `by_column` lists them column by column."""

    row_starts: Ints
    rows: Ints
    columns: Ints
    column_starts: Ints
    by_column: Ints


class _ByRow(NamedTuple):
    """L row by row: each entry's place in the factor, and its column."""

    starts: Ints
    places: Ints
    columns: Ints


class NormalEquations:
    """J has entries at (`rows`, `columns`). `border` is b, and the solution's last entry is t."""

    def __init__(self, rows: Ints, columns: Ints, border: Floats) -> None:
        size = len(border)
        row_starts, by_row = grouped(rows, int(rows.max()) + 1)
        column_starts, by_column = grouped(columns, size)
        order, starts = np.arange(size + 1), np.zeros(size + 1, dtype=np.int64)
        self._sparse, below = _eliminate(
            row_starts, columns[by_row], column_starts, rows[by_column], order, starts
        )
        self.core_size = size - self._sparse
        if self.core_size > MAX_CORE:
            raise TocsinError(
                f"the attacks that matter cross at {self.core_size:,} nodes; the limit is {MAX_CORE:,}. "
                "Name fewer assets, or use no shared controls and no AND steps"
            )
        self._order, self._rank = order, np.empty_like(order)
        self._rank[order] = np.arange(size + 1)
        # Renumber the factor by rank, with each column sorted, and index it by row too.
        owner = np.repeat(np.arange(size), np.maximum(np.diff(starts), 0))
        below = self._rank[below[: len(owner)]]
        by_rank = grouped(below, size + 1)[1]
        below = below[by_rank[grouped(owner[by_rank], size)[1]]]
        left_starts, left = grouped(below, size + 1)
        self._left = _ByRow(left_starts, left, owner[left])
        # Sort J's rows by rank as well, so that the lower triangle is each row's remainder.
        ranked = self._rank[columns]
        column_starts, by_column = grouped(ranked, size + 1)
        self._entries = by_column[grouped(rows[by_column], len(row_starts) - 1)[1]]
        ranked, rows = ranked[self._entries], rows[self._entries]
        self._pattern = _Pattern(row_starts, rows, ranked, column_starts, grouped(ranked, size + 1)[1])
        self._border = np.append(border, 0)[order]
        self._factor = Factor(starts, below, np.empty(len(below)), np.empty(self._sparse))
        self._core = np.empty((size + 1 - self._sparse,) * 2)

    def factorise(self, values: Floats, weights: Floats) -> None:
        _factorise(
            self._pattern, values[self._entries], weights, self._border, self._left, self._factor, self._core
        )
        self._lu, self._swaps, _ = dgetrf(self._core.T, overwrite_a=True)

    def solve(self, right: Floats, tolerance: float) -> Floats:
        """Elimination is exact, and has no use for `tolerance`."""
        found = right[self._order]
        forward(self._factor, found)
        found[self._sparse :] = dgetrs(self._lu, self._swaps, found[self._sparse :])[0]
        backward(self._factor, found)
        return found[self._rank]


@kernel
def multiply(rows: Ints, columns: Ints, values: Floats, vector: Floats, size: int) -> Floats:
    """A sparse product. Swap `rows` and `columns` for the transpose.

    Here and below, an unsigned index spares Numba its check for negative ones.
    """
    product = np.zeros(size)
    for entry in range(len(rows)):
        product[np.uint64(rows[entry])] += values[entry] * vector[np.uint64(columns[entry])]
    return product


@kernel
def _roomy(pool: Ints, needed: int) -> Ints:
    if needed <= len(pool):
        return pool
    larger = np.empty(2 * needed, np.int64)
    for place in range(len(pool)):
        larger[place] = pool[place]
    return larger


@kernel
def _eliminate(
    row_starts: Ints, in_row: Ints, column_starts: Ints, in_column: Ints, order: Ints, starts: Ints
) -> tuple[int, Ints]:
    """Fill in `order`. Returns how many unknowns come before the core, and each one's later neighbours."""
    size = len(order) - 1
    first, degree, room = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int64)
    mark, gone = np.zeros(size, np.int64), np.zeros(size, np.int64)
    pool, below = np.empty(8 * len(in_row), np.int64), np.empty(4 * size, np.int64)
    used = stamp = done = 0
    for node in range(size):
        stamp += 1
        first[node], mark[node] = used, stamp
        for place in range(column_starts[node], column_starts[node + 1]):
            row = in_column[place]
            if used + size + 4 > len(pool):
                pool = _roomy(pool, used + size + 4)
            for entry in range(row_starts[row], row_starts[row + 1]):
                if mark[in_row[entry]] != stamp:
                    mark[in_row[entry]], pool[used] = stamp, in_row[entry]
                    used += 1
        degree[node] = used - first[node]
        used += 4
        room[node] = degree[node] + 4
    hub = 100 + 10 * np.sqrt(size)  # keeping up a hub's list would take quadratic time, so it joins the core
    for node in range(size):
        gone[node] = -1 if degree[node] > hub else 0
    most = 2
    while done < size and (most <= 8 or most * _DENSE_LEAD <= size - done):
        before = done
        for node in range(size):
            if gone[node] or degree[node] > most:
                continue
            gone[node], order[done] = 1, node
            begin, end = starts[done], starts[done] + degree[node]
            if end + 1 > len(below):
                below = _roomy(below, end + 1)
            for place in range(degree[node]):
                below[begin + place] = pool[first[node] + place]
            below[end] = size  # the border
            done += 1
            starts[done] = end + 1
            for place in range(begin, end):  # its neighbours become a clique
                other = below[place]
                if gone[other]:
                    continue
                stamp += 1
                old, mark[other], mark[node] = first[other], stamp, stamp
                if degree[other] + degree[node] > room[other]:
                    first[other], room[other] = used, 2 * (degree[other] + degree[node])
                    used += room[other]
                    if used > len(pool):
                        pool = _roomy(pool, used)
                at = first[other]
                for entry in range(old, old + degree[other]):
                    if pool[entry] != node:
                        mark[pool[entry]], pool[at] = stamp, pool[entry]
                        at += 1
                for entry in range(begin, end):
                    if mark[below[entry]] != stamp:
                        pool[at] = below[entry]
                        at += 1
                degree[other] = at - first[other]
        if (done - before) * 50 <= size - done:
            most += 1 + most // 8
    at = done
    for node in range(size):
        if gone[node] != 1:
            order[at] = node
            at += 1
    return done, below


@kernel
def _factorise(
    pattern: _Pattern,
    values: Floats,
    weights: Floats,
    border: Floats,
    by_row: _ByRow,
    found: Factor,
    core: Floats,
) -> None:
    """Write L D L' to `found` and the rest to `core`, a column at a time, assembling each as it is needed."""
    row_starts, rows, columns, column_starts, by_column = pattern
    left_starts, left, left_column = by_row
    starts, below, factor, pivots = found
    size, sparse = len(border), len(pivots)
    work = np.zeros(size)
    for column in range(size):
        for place in range(np.uint64(column_starts[column]), np.uint64(column_starts[column + 1])):
            entry = np.uint64(by_column[place])
            scale = weights[np.uint64(rows[entry])] * values[entry]
            for later in range(entry, np.uint64(row_starts[np.uint64(rows[entry] + 1)])):
                work[np.uint64(columns[later])] += scale * values[later]
        work[size - 1] += border[column]
        noise = _ROUNDING * work[column]
        for place in range(left_starts[column], left_starts[column + 1]):
            earlier = left_column[place]
            scale = factor[left[place]] * pivots[earlier]
            for later in range(np.uint64(left[place]), np.uint64(starts[earlier + 1])):
                work[np.uint64(below[later])] -= scale * factor[later]
        if column < sparse:
            pivots[column] = max(work[column], 0.0) + noise
            for later in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
                row = np.uint64(below[later])
                factor[later], work[row] = work[row] / pivots[column], 0.0
        else:
            work[column] += noise
            for later in range(column, size):
                core[column - sparse, later - sparse] = core[later - sparse, column - sparse] = work[later]
                work[later] = 0.0


@kernel
def forward(factor: Factor, vector: Floats) -> None:
    starts, below, entries, pivots = factor
    for column in range(len(pivots)):
        value = vector[column]
        for entry in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
            vector[np.uint64(below[entry])] -= entries[entry] * value
        vector[column] = value / pivots[column]


@kernel
def backward(factor: Factor, vector: Floats) -> None:
    starts, below, entries, pivots = factor
    for column in range(len(pivots) - 1, -1, -1):
        value = vector[column]
        for entry in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
            value -= entries[entry] * vector[np.uint64(below[entry])]
        vector[column] = value
