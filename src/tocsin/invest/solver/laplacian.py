"""The interior-point system of a large graph with no AND steps, in which each step has its own control.

With the controls eliminated it is a weighted Laplacian plus one dense term, the budget's. Conjugate
gradients solve that in near-linear time, preconditioned by Kyng and Sachdeva's approximate elimination:
each eliminated node leaves a random tree on its neighbours, where exact elimination would leave a clique.
"""

from typing import NamedTuple

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.core.compiled import kernel
from tocsin.invest.solver.normal import Factor, backward, forward, multiply
from tocsin.invest.steps import Arcs

_MOST_ITERATIONS = 300
_GOLDEN = 0.6180339887498949  # its multiples scatter evenly, and stand in for random draws


class _Links(NamedTuple):
    """A weighted Laplacian, as a list of links."""

    heads: Ints
    tails: Ints
    conductance: Floats


class LaplacianEquations:
    """Takes the same values, weights and right sides as `NormalEquations`, for an `InteriorPoint`'s rows.

    `funded` and `control` pair steps with their controls.
    """

    core_size = 0

    def __init__(self, arcs: Arcs, targets: Ints, funded: Ints, control: Ints, controls: int) -> None:
        # -t acts as a node that is joined to every target. The sources are the ground, and come last.
        self._size = size = arcs.size
        first, second = (np.where(ends, ends, size) for ends in (np.append(arcs.head, targets), arcs.tail))
        second = np.append(second, np.zeros_like(targets))
        degree = np.bincount(np.append(first, second), minlength=size + 1)[:size]
        scattered = np.arange(size) * _GOLDEN % 1
        self._rank = np.append(np.argsort(np.argsort(degree + scattered)), size)
        self._heads, self._tails = self._rank[first], self._rank[second]
        self._funded, self._control = funded, control
        self._steps, self._controls = len(arcs.head), controls
        # The pattern of what a unit of each control draws from the nodes.
        self._draws = np.append(self._tails[funded], self._heads[funded]), np.tile(control, 2)
        starts, room = np.zeros(size + 1, dtype=np.int64), 4 * len(first)
        self._factor = Factor(starts, np.empty(room, dtype=np.int64), np.empty(room), np.empty(size))

    def factorise(self, values: Floats, weights: Floats) -> None:
        steps, funded, control = self._steps, self._funded, self._control
        slope, effect = values[len(values) - 2 * len(funded) :].reshape(2, -1)
        stiffness = weights[steps : steps + self._controls].copy()
        stiffness[control] += weights[-steps:][funded] * effect**2
        self._give = 1 / stiffness
        self._give[control] = 1 / (stiffness[control] + weights[funded] * slope**2)
        conductance = np.append(weights[:steps], weights[steps + self._controls : -steps])
        conductance[funded] *= stiffness[control] * self._give[control]
        draw = weights[funded] * slope * self._give[control]
        self._draw = np.append(draw, -draw)
        self._budget = multiply(*self._draws, self._draw, np.ones(self._controls), self._size + 1)
        self._budget[-1] = 0
        self._links = _Links(self._heads, self._tails, conductance)
        while not _eliminate(self._links, self._factor):
            starts, below, entries, pivots = self._factor
            self._factor = Factor(starts, np.tile(below, 2), np.tile(entries, 2), pivots)
        self._found = np.zeros(self._size + 1)

    def solve(self, right: Floats, tolerance: float) -> Floats:
        """`tolerance` bounds the flow that goes astray, summed over the nodes."""
        size, total = self._size, self._give.sum()
        by_control = right[size:-1]
        spare = (self._give @ by_control - right[-1]) / total
        current = self._budget * spare - multiply(*self._draws, self._draw, by_control, size + 1)
        current[self._rank[:size]] += np.append(-right[0], right[1:size])
        found = self._found
        _descend(self._links, self._budget, total, self._factor, current, found, tolerance)
        price = spare - self._budget @ found / total
        drawn = multiply(self._draws[1], self._draws[0], self._draw, found, self._controls)
        potentials = found[self._rank[:size]]
        potentials[0] *= -1
        return np.concatenate([potentials, self._give * (by_control - price) - drawn, [price]])


@kernel
def _descend(
    links: _Links,
    budget: Floats,
    total: float,
    factor: Factor,
    residual: Floats,
    found: Floats,
    tolerance: float,
) -> None:
    """Conjugate gradients, from the last solution in `found`: a corrector is near its predictor."""
    heads, tails, conductance = links
    size, energy = len(factor.pivots), 1.0
    direction, product, guess = np.zeros(size + 1), np.zeros(size + 1), np.zeros(size + 1)
    for node in range(size):
        direction[node], found[node] = found[node], 0.0
    for turn in range(_MOST_ITERATIONS):
        drawn = curvature = astray = 0.0
        for node in range(size):
            drawn += budget[node] * direction[node]
        for node in range(size):
            product[node] = budget[node] * (drawn / total)
        for link in range(len(heads)):
            head, tail = np.uint64(heads[link]), np.uint64(tails[link])
            current = conductance[link] * (direction[head] - direction[tail])
            product[head] += current
            product[tail] -= current
            curvature += current * (direction[head] - direction[tail])
        stride = energy / (curvature + drawn * drawn / total) if turn else 1.0
        for node in range(size):
            found[node] += stride * direction[node]
            guess[node] = residual[node] = residual[node] - stride * product[node]
            astray += abs(residual[node])
        if not astray > tolerance:
            return
        forward(factor, guess)
        guess[size] = 0
        backward(factor, guess)
        before, energy = energy, 0.0
        for node in range(size):
            energy += residual[node] * guess[node]
        kept = energy / before if turn else 0.0
        for node in range(size):
            direction[node] = guess[node] + kept * direction[node]


@kernel
def _eliminate(graph: _Links, found: Factor) -> bool:
    """False if the factor needs more room. Each link waits in a list, at its earlier end."""
    (heads, tails, conductance), (starts, below, factor, pivots) = graph, found
    size, links = len(pivots), len(heads)
    first, following, far = (
        np.zeros(size + 1, np.int64),
        np.empty(links + 1, np.int64),
        np.empty(links + 1, np.int64),
    )
    weight, merged, rest = np.zeros(links + 1), np.zeros(size + 1), np.zeros(size + 2)
    spare = np.empty(size + 1, np.int64)
    for link in range(1, links + 1):
        near, far[link] = min(heads[link - 1], tails[link - 1]), max(heads[link - 1], tails[link - 1])
        weight[link], following[link], first[near] = conductance[link - 1] + 1e-300, first[near], link
    draw = 0.5
    for node in range(size):
        begin, count, link = starts[node], 0, first[node]
        if begin + size - node > len(below):
            return False
        while link:
            if merged[far[link]] == 0:
                below[begin + count], spare[count] = far[link], link
                count += 1
            merged[far[link]] += weight[link]
            link = following[link]
        starts[node + 1] = begin + count
        stride = count
        while stride > 1:  # Shell's sort, lightest first
            stride = max(stride // 3, 1)
            for place in range(begin + stride, begin + count):
                other = below[place]
                while place >= begin + stride and merged[below[place - stride]] > merged[other]:
                    below[place] = below[place - stride]
                    place -= stride
                below[place] = other
        rest[count] = 0
        for place in range(count - 1, -1, -1):
            rest[place] = rest[place + 1] + merged[below[begin + place]]
        pivots[node] = rest[0]
        for place in range(count):
            one = below[begin + place]
            factor[begin + place], merged[one] = -merged[one] / rest[0], 0.0
            if place + 1 < count:  # link it to one heavier neighbour, drawn by weight
                draw += _GOLDEN
                draw -= draw >= 1
                low, high = place + 1, count - 1
                while low < high:
                    middle = (low + high + 1) // 2
                    low, high = (middle, high) if rest[middle] > draw * rest[place + 1] else (low, middle - 1)
                link, near = spare[place], min(one, below[begin + low])
                far[link], weight[link] = (
                    max(one, below[begin + low]),
                    1e-300 - factor[begin + place] * rest[place + 1],
                )
                following[link], first[near] = first[near], link
    return True
