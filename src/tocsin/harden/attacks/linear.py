"""The cheapest evasion of a linear model: a knapsack, fractional unless features are whole or one-hot.

An item moves one feature in the direction that lowers the score, or switches a one-hot group. Buying items
in order of gain per cost is optimal for real features, and bounds the branch and bound for the others.
"""

import heapq
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import decomposition, linear_model, naive_bayes, svm
from sklearn.compose import ColumnTransformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.harden.attacks.found import Found, cheapest
from tocsin.harden.constraints import Space
from tocsin.harden.models.model import Model, parts
from tocsin.harden.models.trees import SCALERS

NODES = 20_000  # of the branch and bound for one row, at an effort of 1


def is_linear(last: Any) -> bool:
    if isinstance(last, (svm.SVC, svm.NuSVC)):
        return last.kernel == "linear" and len(last.classes_) == 2
    kinds = (svm.LinearSVC, LinearDiscriminantAnalysis, naive_bayes.MultinomialNB, naive_bayes.ComplementNB)
    return isinstance(last, kinds) or type(last).__module__.startswith(linear_model.__name__)


def is_affine(step: Any) -> bool:
    if isinstance(step, ColumnTransformer):
        inner = [
            part for _, each, _ in step.transformers_ if not isinstance(each, str) for part in parts(each)
        ]
        return all(map(is_affine, inner))
    if isinstance(step, FunctionTransformer):
        return step.func is None
    if isinstance(step, SimpleImputer):
        return bool(step.missing_values != step.missing_values)
    kinds = (*SCALERS, SelectorMixin, decomposition.PCA, decomposition.TruncatedSVD)
    return isinstance(step, kinds) and not getattr(step, "clip", False)


class LinearAttack:
    method, threads = "knapsack", False

    def __init__(self, model: Model, space: Space, effort: float) -> None:
        self.model, self.space, self.nodes = model, space, max(1, int(NODES * effort))
        # Measure the slopes through the whole pipeline, so that no scaler needs to be understood.
        reach, slopes = np.where(space.high > space.low, space.high - space.low, 1), []
        for chunk in np.array_split(np.arange(len(reach)), len(reach) // 500 + 1):
            probe = np.tile(space.low, (len(chunk) + 1, 1))
            probe[np.arange(len(chunk)), chunk] += reach[chunk]
            scores = model.scores(probe)
            slopes.append((scores[:-1] - scores[-1]) / reach[chunk, None])
        self.slopes = np.concatenate(slopes)

    def __call__(self, row: Floats, seed: int, slack: float) -> Found:
        scores, m = self.model.scores(row[None])[0], self.model.malicious
        room = slack + 1e-11 * max(1, np.abs(scores).max())
        return cheapest(
            [
                self._solve(row, self.slopes[:, m] - self.slopes[:, c], scores[m] - scores[c], room)
                for c in self.model.rivals
            ]
        )

    def _solve(self, row: Floats, weights: Floats, lead: float, room: float) -> Found:
        space, (low, high) = self.space, self.space.limits(row)
        most = np.nan_to_num(np.where(weights > 0, row - low, high - row))
        gain, price, group = np.abs(weights), space.price.copy(), np.full(len(row), -1)
        for members in space.groups:
            active = members[row[members].argmax()]
            gain[members], group[members] = weights[active] - weights[members], active
            price[members] += space.price[active]
            most[members] = (high[members] == 1) & (low[active] == 0)
        items = np.flatnonzero((gain > 0) & (most > 0))
        items = items[np.argsort(price[items] / gain[items], kind="stable")]
        knapsack = _Knapsack(gain[items], price[items], space.integer[items], group[items], lead + room)
        amounts, bound = knapsack.solve(most[items], self.nodes)
        if amounts is None:
            return Found(bound=bound)
        changed, switches = row.copy(), group[items] >= 0
        changed[items] += np.where(switches, 1, -np.sign(weights[items])) * amounts
        changed[group[items[switches & (amounts > 0)]]] = 0
        changed = np.clip(changed, low, high)
        return Found(changed, float(space.cost(row, changed)), bound)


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
