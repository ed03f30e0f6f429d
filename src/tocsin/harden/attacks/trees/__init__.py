"""The cheapest evasion of a tree ensemble: a greedy dive, then branch and bound under growing budgets."""

import math
import time

import numpy as np

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.harden.attacks.found import Found, cheapest
from tocsin.harden.attacks.trees.kernel import AT, HIGH, LOW, Cells, Ensemble, new_scratch, search
from tocsin.harden.constraints import Space
from tocsin.harden.models.model import Model
from tocsin.harden.models.pipeline import NotExact
from tocsin.harden.models.splits import read_splits
from tocsin.harden.models.trees import Trees

WORK = 100_000_000  # tree nodes visited for one row at an effort of 1: about a second
_PATIENCE = 8  # times that work, for the few rows whose proof is hard
_MOST_PATHS = 500_000  # from the root of one tree to its leaves
_CLOSE = 0.91  # a bound at this share of the cost is worth securing before a long proof
_ROUNDS = 12  # of improving an evasion among a few features, when no proof comes soon


class TreeAttack:
    method, threads = "branch and bound", True

    def __init__(self, model: Model, space: Space, sample: Floats, effort: float) -> None:
        splits = read_splits(model, space, sample)
        trees, numeric = splits.trees, splits.subset < 0
        self.space, self.work = space, int(WORK * effort)
        cut = np.where(space.integer[trees.feature], np.floor(trees.cut), trees.cut)
        own = [np.flatnonzero((trees.feature == f) & numeric) for f in range(len(space.price))]
        self.cuts = [np.unique(cut[nodes][np.isfinite(cut[nodes])]) for nodes in own]
        for choice in space.choices:
            self.cuts[choice.features[0]] = np.arange(len(choice.options) - 1.0)
        sizes = np.array([len(cuts) + 1 for cuts in self.cuts])
        self.first = np.cumsum(sizes) - sizes
        self.owner = np.repeat(np.arange(len(sizes)), sizes)
        self.tops = np.concatenate([np.append(cuts, np.inf) for cuts in self.cuts])
        self.entry_down, self.entry_up = self._entries()
        cells = -2 - splits.subset
        for f, nodes in enumerate(own):
            passed = np.searchsorted(self.cuts[f], cut[nodes], "right")
            cells[nodes] = self.first[f] + passed - 1 + (cut[nodes] == np.inf)
        missing = np.where(trees.missing_left, trees.left, trees.right)
        table = np.column_stack([trees.feature, cells, trees.left, trees.right, missing])
        self.largest = _most_moves(trees)
        # To end as a benign class, a row must beat each class that is not.
        self.contests = [
            Ensemble(
                table,
                trees.roots,
                splits.goes_left,
                np.array([trees.values[:, m] - trees.values[:, b] for m in model.caught]),
                np.array(
                    [splits.constants[b] - splits.constants[m] + _tie(model, b, m) for m in model.caught]
                ),
            )
            for b in model.benign
        ]

    def _entries(self) -> tuple[Floats, Floats]:
        """Each cell's value nearest to a row above it, and to a row below it.

        Where it costs next to nothing the value is a float32, so that it survives a cast or a careless parser.
        """
        whole, near = self.space.integer[self.owner], 2e-7 * (self.space.high - self.space.low)[self.owner]
        bottoms = np.roll(self.tops, 1)
        bottoms[self.first] = -np.inf
        bottoms = np.where(whole, bottoms + 1, np.nextafter(bottoms, np.inf))
        entries = []
        for edge, inwards in ((self.tops, -1), (bottoms, 1)):
            with np.errstate(over="ignore", invalid="ignore"):
                single = (edge + inwards * 1e-9 * near).astype(np.float32)
                single = np.where(
                    inwards * (single - edge) < 0, np.nextafter(single, np.float32(inwards * np.inf)), single
                )
                fits = ~whole & (np.abs(single - edge) <= near) & (bottoms <= single) & (single <= self.tops)
            entries.append(np.where(fits, single, edge))
        return entries[0], entries[1]

    def compile(self) -> float:
        """Compile the kernel, or load it from the cache, and return the seconds that this took."""
        started, box = time.perf_counter(), np.tile(self.first, (3, 1))
        _Hunt(self, self.contests[0], Cells(0 * self.owner, np.zeros(len(self.owner))), box).run(box, 0.0, 1)
        return time.perf_counter() - started

    def _cells(self, values: Floats) -> Ints:
        passed = np.add.reduceat(self.tops < values[self.owner], self.first, dtype=np.int64)
        return np.where(np.isnan(values), -1, self.first + passed)

    def __call__(self, row: Floats, seed: int, slack: float) -> Found:
        low, high = self.space.limits(row)
        box = np.array([self._cells(low), self._cells(high), self._cells(row)])
        side, own = np.arange(len(self.owner)) - box[AT, self.owner], row[self.owner]
        targets = np.where(side > 0, self.entry_up, np.where(side < 0, self.entry_down, own))
        targets = np.clip(targets, low[self.owner], high[self.owner])
        price = np.abs(targets - own) * self.space.price[self.owner]
        option = np.zeros(len(price), dtype=np.int64)
        for choice in self.space.choices:
            (options, costs), start = self.space.switches(row, choice), self.first[choice.features[0]]
            box[:, choice.features[0]] = start, start + len(options) - 1, start
            price[start : start + len(choice.options)] = costs[-1]
            option[start : start + len(options)], price[start : start + len(options)] = options, costs
        results = []
        for trees in self.contests:
            hunt = _Hunt(self, trees._replace(goals=trees.goals - slack), Cells(option, price), box)
            bound = hunt.solve(self.work // len(self.contests), seed)
            changed = np.where(box[AT] < 0, row, targets[hunt.best])
            for choice in self.space.choices:
                changed[choice.features] = choice.options[option[hunt.best[choice.features[0]]]]
            results.append(Found(changed if hunt.cost < math.inf else None, hunt.cost, bound))
        return cheapest(results)


def _tie(model: Model, benign: int, malicious: int) -> float:
    """How far the malicious class may lead. In a tied vote the first class wins, and at a threshold the second."""
    if model.kind.startswith("ONNX"):
        return 1e-6  # it adds votes up as float32, so a tie may go either way
    wins = model.scale == "predict_proba" and (benign < malicious) != bool(model.cutoff)
    return 1e-12 if wins else -1e-12


def _most_moves(trees: Trees) -> int:
    """A bound on the moves in all the ways from one root to a leaf. Nodes can share a child."""
    counts, before, depth = np.ones(len(trees.cut)), np.zeros(len(trees.cut)), 1
    while (counts != before).any():
        before, counts = counts, np.where(trees.feature < 0, 1, counts[trees.left] + counts[trees.right])
        depth += 1
        if counts.max() > _MOST_PATHS:
            raise NotExact("the trees are too deep")
    return int(counts.max()) * depth + 1


class _Hunt:
    """One row towards one benign class. Work is counted, not timed, so results repeat on any machine."""

    def __init__(self, attack: TreeAttack, trees: Ensemble, cells: Cells, box: Ints) -> None:
        self.trees, self.cells, self.box = trees, cells, box
        self.best, self.cost, self.spent = box[AT].copy(), math.inf, 0
        self.scratch = new_scratch(attack.largest, box.shape[1], len(cells.price))

    def run(self, box: Ints, budget: float, allowance: int, greedy: bool = False) -> bool:
        """Search below the budget, keep what is found, and say whether the search was complete."""
        budget = min(budget, self.cost)
        cost, work, complete = search(
            self.trees, self.cells, box.copy(), budget, max(1, allowance), greedy, self.best, self.scratch
        )
        self.cost, self.spent = cost if cost < budget else self.cost, self.spent + work
        return complete

    def solve(self, work: int, seed: int) -> float:
        """Return a lower bound on the cost, which is the cost itself once it is proved."""
        self.run(self.box, math.inf, max(work // 4, WORK // 10), greedy=True)
        self.spent = 0
        self.improve(np.zeros(len(self.best), dtype=bool), work // 50)
        if self.run(self.box, math.inf, work // (20 if self.cost < math.inf else 2)):
            return self.cost
        rng = np.random.default_rng(seed)
        for _ in range(_ROUNDS):
            self.improve(rng.random(len(self.best)) < 0.25, work // (4 * _ROUNDS))
        bound, budget = 0.0, (self.cost if self.cost < math.inf else float(np.nanmax(self.cells.price))) / 8
        # Work rises steeply with the budget. So growing budgets waste little, and leave a bound if the work runs out.
        while bound < self.cost and (left := _PATIENCE * work - self.spent) > 0:
            before = self.spent
            if self.run(self.box, budget, left):
                bound = min(budget, self.cost)
            budget *= 2 if self.spent - before < work // 50 else 1.3
            if self.spent - before > work // 2 and bound < _CLOSE * self.cost:
                budget = min(budget, _CLOSE * self.cost)
        return bound

    def improve(self, also: Bools, allowance: int) -> None:
        """Search among the features that the best evasion changes, and `also` some others."""
        if self.cost < math.inf:
            box, still = self.box.copy(), (self.best == self.box[AT]) & ~also
            box[LOW, still] = box[HIGH, still] = box[AT, still]
            self.run(box, math.inf, allowance)
