"""The cheapest evasion of a linear model: a knapsack, fractional unless features are whole or one-hot.

An item moves one feature in the direction that lowers the score, or switches a one-hot group. Buying items
in order of gain per cost is optimal for real features, and bounds the branch and bound for the others.
Against several malicious classes at once, the same items go to a MILP.
"""

import heapq
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from sklearn import linear_model, naive_bayes, svm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.harden.attacks.found import Found, cheapest
from tocsin.harden.constraints import Space
from tocsin.harden.models.model import Model
from tocsin.harden.models.pipeline import NotExact
from tocsin.harden.models.steps import check_steps, is_affine

NODES = 20_000  # of the branch and bound for one row, at an effort of 1


def is_linear(last: Any) -> bool:
    if isinstance(last, (svm.SVC, svm.NuSVC)):
        return last.kernel == "linear" and len(last.classes_) == 2
    kinds = (svm.LinearSVC, LinearDiscriminantAnalysis, naive_bayes.MultinomialNB, naive_bayes.ComplementNB)
    if "coefficients" in getattr(last, "attributes", ()):
        return True
    return isinstance(last, kinds) or type(last).__module__.startswith(linear_model.__name__)


class LinearAttack:
    method, threads = "knapsack", False

    def __init__(self, model: Model, space: Space, sample: Floats, effort: float) -> None:
        check_steps(model.estimator, is_affine, "linear")
        self.model, self.space, self.nodes = model, space, max(1, int(NODES * effort))
        self.numeric = np.flatnonzero(~space.chosen)
        try:
            self._measure(sample)
        except ValueError as error:
            raise NotExact(f"the pipeline refuses some values within the table's ranges: {error}") from error

    def _measure(self, sample: Floats) -> None:
        """Measure slopes, and each option's worth, through the whole pipeline: no step needs to be understood."""
        model, space, base = self.model, self.space, self.space.ordinary()
        origin, reach = model.scores(base[None])[0], (space.high - space.low)
        self.slopes = np.zeros((len(base), len(origin)))
        varying = self.numeric[reach[self.numeric] > 0]
        for chunk in np.array_split(varying, len(varying) // 500 + 1) if len(varying) else ():
            probe = np.tile(base, (len(chunk), 1))
            probe[np.arange(len(chunk)), chunk] = space.high[chunk]
            self.slopes[chunk] = (model.scores(probe) - origin) / reach[chunk, None]
        self.worths = []
        for choice in space.choices:
            probe = np.tile(base, (len(choice.options), 1))
            probe[:, choice.features] = choice.options
            self.worths.append(model.scores(probe) - origin)
        rows = np.clip(np.nan_to_num(sample), space.low, space.high)
        rows = np.where(space.chosen, sample, rows)
        expected = origin + (rows - base) @ self.slopes
        expected += sum(worth[c.nearest(rows)] for c, worth in zip(space.choices, self.worths, strict=True))
        if np.abs(expected - model.scores(rows)).max() > 1e-4 * max(1, np.abs(expected).max()):
            raise NotExact("the pipeline is not linear in the table's columns")

    def __call__(self, row: Floats, seed: int, slack: float) -> Found:
        scores, caught = self.model.scores(row[None])[0], self.model.caught
        room, moves = slack + 1e-11 * max(1, np.abs(scores).max()), self._moves(row)
        results = []
        for benign in self.model.benign:
            gains, leads = (
                moves.effect[:, [benign]] - moves.effect[:, caught],
                scores[caught] - scores[benign],
            )
            solve = _by_knapsack if len(caught) == 1 else _by_milp
            amounts, bound = solve(moves, gains, leads + room, self.nodes)
            changed = None if amounts is None else self._apply(row, moves, amounts)
            cost = math.inf if changed is None else float(self.space.cost(row, changed))
            results.append(Found(changed, cost, bound))
        return cheapest(results)

    def _moves(self, row: Floats) -> "_Moves":
        """Each number upwards, each downwards, and then the options of each choice."""
        space, (low, high), own = self.space, self.space.limits(row), self.numeric
        blocks = [
            (
                sign * self.slopes[own],
                space.price[own],
                np.nan_to_num(room[own]),
                space.integer[own],
                0 * own - 1,
                own,
            )
            for sign, room in ((1, high - row), (-1, row - low))
        ]
        for number, (choice, worth) in enumerate(zip(space.choices, self.worths, strict=True)):
            (held, *options), costs = space.switches(row, choice)
            ones, others = np.ones(len(options)), np.array(options, dtype=np.int64)
            blocks.append(
                (worth[others] - worth[held], costs[1:], ones, ones > 0, 0 * others + number, others)
            )
        return _Moves(*(np.concatenate(column) for column in zip(*blocks, strict=True)))

    def _apply(self, row: Floats, moves: "_Moves", amounts: Floats) -> Floats:
        changed, count = row.copy(), len(self.numeric)
        changed[self.numeric] += amounts[:count] - amounts[count : 2 * count]
        for move in np.flatnonzero((amounts > 0) & (moves.group >= 0)):
            choice = self.space.choices[moves.group[move]]
            changed[choice.features] = choice.options[moves.target[move]]
        return np.clip(changed, *self.space.limits(row))


@dataclass(frozen=True)
class _Moves:
    """For one unit of each move, its `effect` on each class's score. `target` is a feature, or a `group`'s option."""

    effect: Floats
    price: Floats
    most: Floats
    whole: Bools
    group: Ints
    target: Ints


def _by_knapsack(moves: _Moves, gains: Floats, needs: Floats, nodes: int) -> tuple[Floats | None, float]:
    gain = gains[:, 0]
    items = np.flatnonzero((gain > 0) & (moves.most > 0))
    items = items[np.argsort(moves.price[items] / gain[items], kind="stable")]
    knapsack = _Knapsack(gain[items], moves.price[items], moves.whole[items], moves.group[items], needs[0])
    bought, bound = knapsack.solve(moves.most[items], nodes)
    return None if bought is None else np.bincount(items, bought, len(gain)).astype(np.float64), bound


def _by_milp(moves: _Moves, gains: Floats, needs: Floats, nodes: int) -> tuple[Floats | None, float]:
    # HiGHS has absolute tolerances. So a move with very many steps is a share of its range, rounded afterwards.
    whole = moves.whole & (moves.most < 1e6)
    unit, scale = np.where(whole | (moves.most == 0), 1, moves.most), 1e3
    groups = np.equal.outer(np.unique(moves.group[moves.group >= 0]), moves.group)
    limits = [LinearConstraint(scale * gains.T * unit, scale * needs + 1e-5), LinearConstraint(groups, 0, 1)]
    found = milp(
        scale * moves.price * unit,
        integrality=whole,
        bounds=Bounds(0, moves.most / unit),
        constraints=limits[: 1 + bool(len(groups))],
        options={"node_limit": nodes, "mip_rel_gap": 1e-7},
    )
    if found.x is None:
        return None, math.inf if found.status == 2 else 0.0
    amounts = np.where(whole, found.x.round(), found.x.clip(0) * unit)
    bound = found.fun if found.status == 0 else found.mip_dual_bound or 0.0
    return np.where(moves.whole, np.ceil(amounts - 1e-6), amounts), bound / scale


@dataclass(frozen=True)
class _Knapsack:
    """Items in order of gain per cost. At most one item of a group is bought; -1 is no group."""

    gain: Floats
    price: Floats
    whole: Bools
    group: Ints
    need: float

    def relax(self, least: Floats, most: Floats) -> Floats | None:
        offers = (most - least) * self.gain
        lacking = self.need - least @ self.gain
        if offers.sum() < lacking:
            return None
        return np.asarray(
            np.minimum(most, least + np.maximum(lacking - (np.cumsum(offers) - offers), 0) / self.gain)
        )

    def clash(self, amounts: Floats) -> int | None:
        bought = np.flatnonzero((amounts > 0) & (self.group >= 0))
        return next((int(i) for i in bought if (self.group[bought] == self.group[i]).sum() > 1), None)

    def solve(self, most: Floats, nodes: int) -> tuple[Floats | None, float]:
        """The best amounts found, and a lower bound on the cost of any."""
        best, cost, queue = None, math.inf, [(0.0, 0, np.zeros(len(most)), most)]
        for count in range(1, nodes + 1):
            if not queue or queue[0][0] >= cost - 1e-9 * min(cost, 1):
                return best, cost
            _, _, least, most = heapq.heappop(queue)
            if (amounts := self.relax(least, most)) is None or (bound := float(amounts @ self.price)) >= cost:
                continue
            rounded, item = np.where(self.whole, np.ceil(amounts), amounts), self.clash(amounts)
            if item is None:
                if rounded @ self.price < cost:
                    best, cost = rounded, float(rounded @ self.price)
                if (rounded == amounts).all():
                    continue
                item = int((rounded != amounts).argmax())
            fewer, more, others = most.copy(), least.copy(), most.copy()
            fewer[item], more[item] = rounded[item] - 1, rounded[item]
            if self.group[item] >= 0:
                others[self.group == self.group[item]], others[item] = 0, 1
            heapq.heappush(queue, (bound, -2 * count, least, fewer))
            heapq.heappush(queue, (bound, -2 * count - 1, more, others))
        return best, min(cost, queue[0][0]) if queue else cost
