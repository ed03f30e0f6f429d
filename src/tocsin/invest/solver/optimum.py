"""The best allocation for one defender, with a certified gap.

Few of a large graph's steps lie on an attack that matters. So the problem is solved on a working set of
steps, and the detours that would beat its attacks are added until there are none. The set is kept, which
makes the next solve, at another budget or against other spending, quick.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.invest.solver.certificate import lower_bound
from tocsin.invest.solver.interior import Guess, InteriorPoint, Program, log_loss
from tocsin.invest.steps import Arcs, Steps

TOLERANCE = 1e-8  # the gap sought, in the logarithm of the loss
ACCEPTED = 5e-7  # where rounding keeps it from that, a gap up to this needs no second try
_AIM = 0.9 * TOLERANCE
_SMALL = 600  # with no more steps than this, a working set saves nothing
_MEDIUM = 6000  # with no more than this, elimination on a working set beats iteration on the whole graph
_LARGE_CORE = 300  # and past this it does not
_MARGIN = 0.25  # a detour this near the shortest attack, in typical step lengths, joins the working set
_DEEP = 15  # steps in an attack
_DOUBT = 0.01  # how far a solve starts from the last one's solution
_MOST_ROUNDS = 200


@dataclass(frozen=True)
class Optimum:
    """The spending on each control. Its log loss is `upper`, and no allocation has one below `lower`."""

    spending: Floats
    lower: float
    upper: float


class Optimiser:
    """Minimises the perceived loss of `targets`, by spending on the `allowed` controls."""

    def __init__(self, steps: Steps, targets: Ints, losses: Floats, allowed: Bools) -> None:
        self.steps = steps
        reached = np.isfinite(steps.shortest(steps.base).distance[targets]) & (losses > 0)
        self.targets, self.log_losses = targets[reached], np.log(losses[reached])
        self.useful = steps.useful(np.isfinite(steps.base), self.targets)
        self.effect = steps.effect.copy()
        self.effect.data *= allowed[self.effect.indices] & np.repeat(self.useful, np.diff(self.effect.indptr))
        self.effect.eliminate_zeros()
        self.working = self.useful & (self.useful.sum() <= _SMALL)
        self.guess: Guess | None = None  # the last solution, over all the steps and controls
        self.iterative = False
        self.last: InteriorPoint | None = None
        shared = (
            np.diff(self.effect.indptr).max(initial=0) > 1 or (np.bincount(self.effect.indices) > 1).any()
        )
        self.laplacian = not (shared or steps.also[self.useful].any())

    def value(self, spending: Floats, alpha: float) -> float:
        """The logarithm of the perceived loss."""
        length = np.where(self.useful, self.steps.lengths(spending, alpha), np.inf)
        return log_loss(self.log_losses, self.steps.shortest(length).distance[self.targets])

    def solve(self, budget: float, alpha: float, spent: Floats) -> Optimum:
        """Add `budget` to what is already `spent`, by others or as a floor."""
        if budget <= 0 or not self.effect.nnz:
            idle = self.value(spent, alpha)
            return Optimum(np.zeros_like(spent), idle, idle)
        search = _Search(self, budget, alpha, spent)
        with np.errstate(all="ignore"):  # a run that breaks down shows in its bounds
            search.run()
        return search.tidied()


class _Search:
    """One solve: the best bounds so far, and the rounds that improve them."""

    def __init__(self, optimiser: Optimiser, budget: float, alpha: float, spent: Floats) -> None:
        self.optimiser, self.steps = optimiser, optimiser.steps
        self.budget, self.alpha, self.spent = budget, alpha, spent
        self.base = np.where(optimiser.useful, self.steps.base + self.steps.effect @ spent, np.inf)
        self.best, self.lower, self.upper = np.zeros_like(spent), -np.inf, np.inf
        self.first, self.doubt = optimiser.guess is None, _DOUBT
        self.dropped = np.zeros(len(self.base), dtype=np.int64)

    def run(self) -> None:
        optimiser, failures = self.optimiser, 0
        if not optimiser.working.any():
            self._begin()
        for _ in range(_MOST_ROUNDS):
            grew = self._round(failures)
            failures += not grew
            if self.upper - self.lower <= (TOLERANCE if grew else ACCEPTED) or failures == 3:
                return
            if not grew:
                optimiser.guess = None
                optimiser.iterative &= len(self.base) > _MEDIUM

    def _begin(self) -> None:
        """Start from the likeliest attacks. Long ones have so many detours that the whole graph is quicker."""
        optimiser, length = self.optimiser, self.base**self.alpha
        deep = len(self.steps.attack(self.steps.shortest(length), optimiser.targets[0])) > _DEEP
        optimiser.iterative = optimiser.laplacian and deep
        optimiser.working = optimiser.useful if optimiser.iterative else self._attacks(length)

    def _round(self, failures: int) -> bool:
        """Solve on the working set, until done or until it proves too small. True if it then grew."""
        optimiser = self.optimiser
        program, chosen, number, controls = self._restrict()
        method = InteriorPoint(
            program, cautious=failures > 1, iterative=optimiser.iterative, reuse=optimiser.last
        )
        optimiser.last = None if optimiser.iterative else method
        cold = failures or (optimiser.iterative and self.first)
        method.start(None if cold else self._guess(chosen, controls), self.doubt)
        whole = optimiser.working.sum() == optimiser.useful.sum()
        rough = np.clip((self.upper - self.lower) / 10, 1e-4, 1 if self.first else 0.01)
        aim, moving = _AIM if whole else rough, True
        while moving:
            moving = method.advance(aim) and method.gap > TOLERANCE * 1e-4
            length, excess = self._measure(method, chosen, controls)
            if self.upper - self.lower <= TOLERANCE:
                break
            if excess > max(method.gap if moving else 0, TOLERANCE / 2):
                self._grow(method, number, length)
                self.doubt = min(1, 0.003 + 0.03 * excess**0.5)
                return True
            aim = min(1e-3 if method.gap > 1e-2 else _AIM, 0.3 * method.gap)
        if optimiser.iterative and len(chosen) <= _MEDIUM and self.upper - self.lower <= ACCEPTED:
            self._thin(method, number, length)
        return False

    def _restrict(self) -> tuple[Program, Ints, Ints, Ints]:
        """The problem on the working set, with its steps, each node's number in it, and its controls.

        A spare last control buys nothing.
        """
        steps, optimiser, chosen = self.steps, self.optimiser, np.flatnonzero(self.optimiser.working)
        # A cycle of sure steps that cannot be defended leaves the problem no interior, so it becomes one node.
        sure = (self.base[chosen] == 0) & (np.diff(optimiser.effect.indptr)[chosen] == 0)
        merged = steps.merged(chosen[sure])
        chosen = chosen[merged[steps.head[chosen]] != merged[steps.tail[chosen]]]
        nodes, number = _renumber(np.append(merged[steps.head[chosen]], 0), steps.size)
        number = number[merged]
        arcs = Arcs(len(nodes), *(number[ends[chosen]] for ends in (steps.head, steps.tail, steps.also)))
        rows = optimiser.effect[chosen]
        controls, column = _renumber(rows.indices, len(self.spent))
        entries = (rows.data * self.budget, column[rows.indices], rows.indptr)
        effect = csr_array(entries, shape=(len(chosen), len(controls) + 1))
        targets = number[optimiser.targets]
        program = Program(arcs, self.base[chosen], effect, self.alpha, targets, optimiser.log_losses)
        return program, chosen, number, controls

    def _guess(self, chosen: Ints, controls: Ints) -> Guess | None:
        if (last := self.optimiser.guess) is None:
            return None
        shares, surplus = np.append(last.shares[controls], 0), np.append(last.surplus[controls], last.price)
        return last._replace(shares=shares, flow=last.flow[chosen], surplus=surplus)

    def _measure(self, method: InteriorPoint, chosen: Ints, controls: Ints) -> tuple[Floats, float]:
        """Update the bounds. Returns every step's length, and the log loss that the other steps add."""
        optimiser, program, shares = self.optimiser, method.program, method.shares
        exposure = program.base + program.effect @ shares
        tree = program.arcs.shortest(exposure**self.alpha)
        self.lower = max(self.lower, lower_bound(method, exposure, tree))
        spread, surplus = np.zeros_like(self.spent), np.full_like(self.spent, method.price)
        spread[controls], surplus[controls] = shares[:-1] / (shares[:-1].sum() or 1), method.surplus[:-1]
        flow = np.zeros_like(self.base)
        flow[chosen] = method.flow
        optimiser.guess = Guess(spread, flow, method.loss_shares, surplus, method.price)
        length = (self.base + optimiser.effect @ (self.budget * spread)) ** self.alpha
        value = log_loss(program.log_losses, self.steps.shortest(length).distance[optimiser.targets])
        if value < self.upper - TOLERANCE / 100:
            self.best, self.upper = self.budget * spread, value
        return length, value - log_loss(program.log_losses, tree.distance[program.targets])

    def _attacks(self, length: Floats) -> Bools:
        demand = np.zeros(self.steps.size)
        demand[self.optimiser.targets] = 1
        return self.steps.route(self.steps.shortest(length), demand) > 0

    def _grow(self, method: InteriorPoint, number: Ints, length: Floats) -> None:
        """Revise the working set. Where it looks like taking in much of the graph, take it all at once."""
        optimiser = self.optimiser
        self._revise(method.potentials[number], length)
        spreading = self.first and optimiser.working.sum() > optimiser.useful.sum() / 7
        if optimiser.laplacian and (spreading or method.system.core_size > _LARGE_CORE):
            optimiser.working, optimiser.iterative = optimiser.useful, True

    def _thin(self, method: InteriorPoint, number: Ints, length: Floats) -> None:
        """Go from the whole graph back to a working set, for the next solve."""
        optimiser = self.optimiser
        assert optimiser.guess is not None
        used = optimiser.guess.flow > 1e-6
        optimiser.working = self.steps.useful(used, optimiser.targets) | self._attacks(length)
        optimiser.iterative = False
        self._revise(method.potentials[number], length)

    def _revise(self, potentials: Floats, length: Floats) -> None:
        """Add the detours that beat the potentials or come near, and drop steps far from any attack."""
        steps, optimiser, before = self.steps, self.optimiser, self.optimiser.working
        assert optimiser.guess is not None
        pinned = np.full(steps.size, np.inf)
        pinned[steps.head[before]] = potentials[steps.head[before]]
        tree = steps.shortest(length, pinned)
        slack = tree.distance[steps.tail] + tree.distance[steps.also] + length - tree.distance[steps.head]
        margin, flow = _MARGIN * np.median(length[before]) + TOLERANCE, optimiser.guess.flow
        closing = np.flatnonzero(~before & np.isfinite(pinned)[steps.head] & (slack < margin))
        closing = closing[np.argsort(slack[closing])[: 50 + before.sum() // 4]]
        demand = np.zeros(steps.size)
        demand[steps.tail[closing]] = demand[steps.also[closing]] = 1
        # A step is dropped twice at most, so that the rounds cannot go in circles.
        idle = (slack > 2 * margin) & (flow < 0.1 * flow[before].mean()) & (self.dropped < 2)
        working = before & ~idle | (steps.route(tree, demand) > 0) | self._attacks(length)
        working[closing] = True
        optimiser.working = steps.useful(working, optimiser.targets)
        self.dropped += before & ~optimiser.working

    def tidied(self) -> Optimum:
        """Interior points leave dust on every control. Sweep up as much as costs nothing."""
        guess = self.optimiser.guess
        pointless = guess is None or not guess.price > 1e-6  # the budget saves at least its price
        for dust in (1.0, 1e-6, 1e-9)[not pointless :]:
            kept = np.where(self.best > dust * self.budget, self.best, 0)
            if np.array_equal(kept, self.best) and self.upper < np.inf:
                break
            kept *= self.budget / (kept.sum() or 1)
            value = self.optimiser.value(self.spent + kept, self.alpha)
            if value <= self.upper + TOLERANCE:
                return Optimum(kept, min(self.lower, value), value)
        return Optimum(self.best, min(self.lower, self.upper), self.upper)


def _renumber(used: Ints, size: int) -> tuple[Ints, Ints]:
    """The distinct numbers in `used`, and each number's place among them."""
    present = np.zeros(size, dtype=bool)
    present[used] = True
    return np.flatnonzero(present), np.cumsum(present) - 1
