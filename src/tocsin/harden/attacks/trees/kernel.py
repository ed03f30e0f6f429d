"""Branch and bound for the cheapest evasion of a sum of trees.

The trees' cuts divide each feature into cells, numbered through all features. A node of the search is a box
of cells, `low[f]..high[f]`, and `at[f]` is its cell nearest to the row, so `at` is the box's cheapest point.

The bound: each leaf that the budget can reach lowers its tree's value by some gain, and asks for some moves.
Credit the moves so that together they cover the gain of every leaf. Summed over the trees, the credits bound
the gain of any point by a sum over features, and a fractional knapsack gives the least that enough gain costs.
A *chain* is one feature in one direction: 2f downwards, and 2f + 1 upwards.

A category is one feature, whose cells are its options in order of price. A split on it leads the other way at
the first dearer cell on the other side. Later cells may lead back, which loosens the bound but leaves it true.
"""

from typing import NamedTuple

import numpy as np

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.compiled import kernel

FEATURE, CUT, LEFT, RIGHT, MISSING = range(5)  # columns of `nodes`; a leaf's feature is -1
# A cut of -2 - n is the split `goes_left[n]`, which is read at each cell's `option`.
LOW, HIGH, AT = range(3)  # rows of a box; `at` is -1 where the value is missing
_NODE, _CHAIN, _CELL, _BEFORE = range(4)  # columns of moves and credits


class Ensemble(NamedTuple):
    """The trees, and the contests that an evasion must win: each row of `values` sums to at most its goal."""

    nodes: Ints  # (nodes, 5)
    roots: Ints  # (trees,)
    goes_left: Bools  # (category splits, options)
    values: Floats  # (contests, nodes)
    goals: Floats  # (contests,)


class Cells(NamedTuple):
    """For one row, what each cell stands for and what moving there costs."""

    option: Ints  # (cells,)
    price: Floats  # (cells,)


class Scratch(NamedTuple):
    """Working space, all of it written."""

    moves: Ints  # (moves, 4)
    spent: Floats  # (moves,)
    credits: Ints  # (moves, 4)
    levels: Floats  # (moves,)
    heads: Ints  # (chains,), each chain's latest credit; -1 between trees
    gains: Floats  # (cells,)
    steps: Floats  # (3, chains)
    ends: Ints  # (chains,)
    trail: Ints  # (cells + 1, 6)


def new_scratch(moves: int, features: int, cells: int) -> Scratch:
    return Scratch(
        moves=np.empty((moves, 4), np.int64),
        spent=np.empty(moves),
        credits=np.empty((moves, 4), np.int64),
        levels=np.empty(moves),
        heads=np.full(2 * features, -1),
        gains=np.empty(cells),
        steps=np.empty((3, 2 * features)),
        ends=np.empty(2 * features, np.int64),
        trail=np.empty((cells + 1, 6), np.int64),
    )


@kernel
def _credit(moves: Ints, move: int, gain: float, at: Ints, price: Floats, credits: Ints, levels: Floats,
            heads: Ints, count: int) -> int:  # fmt: skip
    """Cover a leaf's gain, sharing what is lacking among its moves by their prices. Returns the number of credits."""
    last, added, total = move, count, 0.0
    while move > 0:
        chain, cell = moves[move, _CHAIN], moves[move, _CELL]
        later = last
        while later != move and moves[later, _CHAIN] != chain:
            later = moves[later, _BEFORE]
        if later == move:  # else a later move takes the same feature further
            level, entry, sign = 0.0, heads[chain], 2 * (chain & 1) - 1
            while entry >= 0:
                if sign * (cell - credits[entry, _CELL]) >= 0 and levels[entry] > level:
                    level = levels[entry]
                entry = credits[entry, _BEFORE]
            gain -= level
            credits[added, _CHAIN], credits[added, _CELL], levels[added] = chain, cell, level
            total += price[cell] - price[at[chain >> 1]] + 1e-100
            added += 1
        move = moves[move, _BEFORE]
    if gain <= 1e-15:
        return count
    for entry in range(count, added):
        chain = credits[entry, _CHAIN]
        levels[entry] += gain * (price[credits[entry, _CELL]] - price[at[chain >> 1]] + 1e-100) / total
        credits[entry, _BEFORE], heads[chain] = heads[chain], entry
    return added


@kernel
def _settle(credits: Ints, levels: Floats, heads: Ints, count: int, gains: Floats) -> None:
    """Add one tree's credits to `gains`, as the steps of their running maximum along each chain."""
    for entry in range(count):
        chain, cell = credits[entry, _CHAIN], credits[entry, _CELL]
        level, other, sign = 0.0, heads[chain], 2 * (chain & 1) - 1
        while other >= 0:
            nearer = sign * (cell - credits[other, _CELL])
            if (nearer > 0 or (nearer == 0 and other < entry)) and levels[other] > level:
                level = levels[other]
            other = credits[other, _BEFORE]
        if levels[entry] > level:
            gains[cell] += levels[entry] - level
    for entry in range(count):
        heads[credits[entry, _CHAIN]] = -1


@kernel
def _survey(
    trees: Ensemble, contest: int, cells: Cells, box: Ints, spare: float, single: bool, scratch: Scratch
) -> tuple[float, int]:
    """Fill `gains`, and return the score at the box's cheapest point and the work done.

    With `single`, only leaves that one feature reaches alone count: a guide for a greedy dive, not a bound.
    """
    nodes, values, goes_left, (option, price) = trees.nodes, trees.values[contest], trees.goes_left, cells
    moves, spent, credits, levels, heads, gains = scratch[:6]
    score, work, at = 0.0, 0, box[AT]
    for root in trees.roots:
        moves[0, _NODE], spent[0] = root, 0.0
        move, queued, count, here = 0, 1, 0, 0.0
        while move < queued:  # first in, first out, so leaves that ask for fewer moves are credited first
            node = moves[move, _NODE]
            while nodes[node, FEATURE] >= 0:
                work += 1
                f, cut = nodes[node, FEATURE], nodes[node, CUT]
                if at[f] < 0:
                    node = nodes[node, MISSING]
                    continue
                cell, earlier = at[f], move
                while earlier > 0 and moves[earlier, _CHAIN] >> 1 != f:
                    earlier = moves[earlier, _BEFORE]
                if earlier > 0:
                    cell = moves[earlier, _CELL]
                if cut < -1:
                    sides, up, target = goes_left[-2 - cut], 1, cell + 1
                    left = 1 if sides[option[cell]] else 0
                    while (
                        target <= box[HIGH, f]
                        and sides[option[target]] == sides[option[cell]]
                        and price[target] - price[cell] < spare
                    ):
                        target += 1
                else:
                    up = left = 1 if cell <= cut else 0
                    target = cut + up
                other, node = nodes[node, LEFT + left], nodes[node, RIGHT - left]
                turns_back = earlier > 0 and moves[earlier, _CHAIN] != 2 * f + up
                if target < box[LOW, f] or target > box[HIGH, f] or turns_back:
                    continue
                cost = spent[move] + price[target] - price[cell]
                if cost < spare and not (single and move > 0 and earlier == 0):
                    moves[queued, _NODE], moves[queued, _CHAIN] = other, 2 * f + up
                    moves[queued, _CELL], moves[queued, _BEFORE], spent[queued] = target, move, cost
                    queued += 1
            if move == 0:
                here = values[node]
            elif values[node] < here:
                count = _credit(moves, move, here - values[node], at, price, credits, levels, heads, count)
            move += 1
        if count:
            _settle(credits, levels, heads, count, gains)
        score += here
    return score, work


@kernel
def _next_step(
    chain: int, start: int, box: Ints, price: Floats, gains: Floats, steps: Floats, ends: Ints
) -> None:
    """The next corner of a chain's concave hull after `start`: its cell, gain per cost, and gain."""
    sign, total = 2 * (chain & 1) - 1, 0.0
    steps[0, chain] = 0.0
    for cell in range(start + sign, box[chain & 1, chain >> 1] + sign, sign):
        if gains[cell] > 0:
            total += gains[cell]
            ratio = total / (price[cell] - price[start] + 1e-300)
            if ratio >= steps[0, chain]:
                steps[0, chain], steps[1, chain], ends[chain] = ratio, total, cell


@kernel
def _knapsack(box: Ints, price: Floats, gains: Floats, need: float, spare: float, greedy: bool, steps: Floats,
              ends: Ints) -> tuple[float, float, int, int]:  # fmt: skip
    """The least that a gain of `need` can cost, the price of its last unit, and the chain and cell to branch at."""
    for chain in range(len(ends)):
        steps[2, chain] = 0.0
        _next_step(chain, box[AT, chain >> 1], box, price, gains, steps, ends)
    cost, rate, chosen = 0.0, 0.0, -1
    while need > 0:
        best = 0
        for chain in range(len(ends)):
            if steps[0, chain] > steps[0, best]:
                best = chain
        if steps[0, best] <= 0:
            return np.inf, 0.0, -1, -1
        if greedy:
            return 0.0, 0.0, best, ends[best]
        gain = min(need, steps[1, best])
        rate = 1 / steps[0, best]
        cost += gain * rate
        if cost >= spare:
            return cost, 0.0, -1, -1
        need -= gain
        steps[2, best] += gain
        if chosen < 0 or steps[2, best] > steps[2, chosen]:
            chosen = best
        _next_step(best, ends[best], box, price, gains, steps, ends)
    # Split the chain that the bound leans on most, where half of its gain is earned.
    cell, total = box[AT, chosen >> 1], 0.0
    while total <= 0.5 * steps[2, chosen]:
        cell += 2 * (chosen & 1) - 1
        total += gains[cell]
    return cost, rate, chosen, cell


@kernel
def _remember(box: Ints, chain: int, cell: int, tried: int, trail: Ints, depth: int) -> None:
    """Put a feature's part of the box on the trail. Unless `tried`, a branch that stops short of `cell` waits there."""
    trail[depth, 0], trail[depth, 1], trail[depth, 2] = chain, cell, tried
    for row in range(3):
        trail[depth, 3 + row] = box[row, chain >> 1]


@kernel
def _trim(box: Ints, price: Floats, gains: Floats, rate: float, room: float, trail: Ints, depth: int) -> int:
    """Cut off each chain's far cells, where they would raise the bound by `room`: fixing by reduced cost."""
    for chain in range(2 * box.shape[1]):
        sign, start, end = 2 * (chain & 1) - 1, box[AT, chain >> 1], box[chain & 1, chain >> 1]
        total, least, last = 0.0, 0.0, start
        for cell in range(start + sign, end + sign, sign):
            total += gains[cell]
            reduced = price[cell] - price[start] - rate * total
            least = min(least, reduced)
            if reduced - least < room:
                last = cell
        if last != end:
            _remember(box, chain, last, 1, trail, depth)
            box[chain & 1, chain >> 1] = last
            depth += 1
    return depth


@kernel
def search(
    trees: Ensemble,
    cells: Cells,
    box: Ints,
    budget: float,
    allowance: int,
    greedy: bool,
    best: Ints,
    scratch: Scratch,
) -> tuple[float, int, bool]:
    """Look for cells that cost less than `budget`, and win every contest.

    Writes the cheapest to `best`. Returns its cost (else the budget), the work done, and whether the whole box
    was searched. `box` is changed.
    """
    goals, price, (gains, steps, ends, trail) = trees.goals, cells.price, scratch[5:]
    depth, work = 0, 0
    while work < allowance:
        cost = 0.0
        for f in range(box.shape[1]):
            if box[AT, f] >= 0:
                cost += price[box[AT, f]]
        spare = budget * (1 - 1e-9) - cost
        work += box.shape[1]
        chain, cell, hardest, hopeless = -1, 0, -1.0, spare <= 0
        for contest in range(len(goals)):
            if hopeless:
                break
            for index in range(len(gains)):
                gains[index] = 0.0
            score, done = _survey(trees, contest, cells, box, spare, greedy, scratch)
            work += done + len(gains) // 4
            need = score - goals[contest]
            if need > 0:
                least, rate, lever, split = _knapsack(box, price, gains, need, spare, greedy, steps, ends)
                hopeless = lever < 0
                if hopeless or (need if greedy else least) > hardest:
                    chain, cell, hardest = lever, split, need if greedy else least
                    if not (hopeless or greedy):
                        depth = _trim(box, price, gains, rate, spare - least, trail, depth)
        if chain < 0 and not hopeless:
            budget = cost
            for f in range(len(best)):
                best[f] = box[AT, f]
            if greedy:
                break
        if chain >= 0:  # make the move; the other branch, which stops short of it, waits on the trail
            f, near = chain >> 1, 1 - (chain & 1)
            _remember(box, chain, cell, 0, trail, depth)
            box[near, f], box[AT, f] = cell, cell
            depth += 1
            continue
        while True:
            if depth == 0:
                return budget, work, not greedy
            chain, cell = trail[depth - 1, 0], trail[depth - 1, 1]
            for row in range(3):
                box[row, chain >> 1] = trail[depth - 1, 3 + row]
            if trail[depth - 1, 2] == 0:
                trail[depth - 1, 2] = 1
                box[chain & 1, chain >> 1] = cell + 1 - 2 * (chain & 1)
                break
            depth -= 1
    return budget, work, False
