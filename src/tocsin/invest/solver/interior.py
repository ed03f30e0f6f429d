"""A primal-dual interior-point method for one defender's problem, on a chosen set of steps.

With potentials d, shares x of the budget and z = base + effect x, the problem is

    minimise    t = log sum(L exp(-d[target]))
    subject to  z^alpha + d[tail] + d[also] - d[head] >= 0      multiplier f, the attacker's flow
                x >= 0,  sum(x) = 1                             multipliers nu and the price of budget

The objective enters as the rows d[target] + t - ln L + ln p >= 0, whose multipliers p are the assets'
shares of the loss. That keeps Newton's method steady when losses differ by hundreds of orders of magnitude.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tocsin.core.arrays import Floats, Ints
from tocsin.core.compiled import kernel
from tocsin.invest.solver.laplacian import LaplacianEquations
from tocsin.invest.solver.normal import NormalEquations, multiply
from tocsin.invest.steps import Arcs

_MOST_ITERATIONS = 150
_EXACT = 1e-13  # rounding lets this much flow go astray in any case


class Program(NamedTuple):
    """Every node lies on an attack on a target. `effect` is that of the whole budget."""

    arcs: Arcs
    base: Floats
    effect: csr_array
    alpha: float
    targets: Ints
    log_losses: Floats


class Guess(NamedTuple):
    """The solution of a similar problem."""

    shares: Floats
    flow: Floats
    loss_shares: Floats
    surplus: Floats  # nu: by how much each control falls short of the price
    price: float


def log_loss(log_losses: Floats, distances: Floats) -> float:
    """The logarithm of the expected loss, which itself may be too small for a float."""
    return float(np.logaddexp.reduce(log_losses - distances))


class InteriorPoint:
    """The unknowns are (t, d, x), with t in the place of the sources' potential, which is 0.

    The rows are the steps, the bounds on x, then the targets. Each has a `slack` and a multiplier, `dual`.
    A `cautious` run takes shorter steps, nearer the central path. An `iterative` one needs a graph that
    `LaplacianEquations` can take. `reuse` is an earlier run, whose ordering serves if the pattern is the same.
    """

    def __init__(
        self,
        program: Program,
        *,
        cautious: bool = False,
        iterative: bool = False,
        reuse: "InteriorPoint | None" = None,
    ) -> None:
        self.program, self.cautious, self.iterations = program, cautious, 0
        arcs, effect, targets = program.arcs, program.effect, program.targets
        steps, nodes, controls = len(arcs.head), arcs.size, effect.shape[1]
        self._steps, self._bounds = slice(steps), slice(steps, steps + controls)
        self._targets, self._shares = slice(steps + controls, None), slice(nodes, None)
        self._effect = (
            np.repeat(np.arange(steps), np.diff(effect.indptr)),
            effect.indices.astype(np.int64),
            effect.data,
        )
        each, ends = np.arange(steps), steps + controls + np.arange(len(targets))
        rows = np.concatenate([each, each, each, ends])
        columns = np.concatenate([arcs.head, arcs.tail, arcs.also, targets])
        kept = np.flatnonzero(columns)
        on_step, on_share = self._effect[0], nodes + self._effect[1]
        linear = (
            np.concatenate([rows[kept], steps + np.arange(controls), ends]),
            np.concatenate([columns[kept], nodes + np.arange(controls), np.zeros_like(ends)]),
            np.concatenate([np.where(kept < steps, -1.0, 1.0), np.ones(controls + len(ends))]),
        )
        self._linear, self._count = linear, steps + controls + len(ends)
        # J is the linear part, then the lengths' slopes. Their curvature adds a further row a step.
        self._rows, self._columns = np.append(linear[0], on_step), np.append(linear[1], on_share)
        self._values = np.concatenate([linear[2], effect.data, effect.data])
        self._jacobian = self._values[: len(self._rows)]
        self._border = np.repeat([0.0, 1.0], [nodes, controls])
        self.system: LaplacianEquations | NormalEquations
        if iterative:
            self.system = LaplacianEquations(arcs, targets, on_step, self._effect[1], controls)
        elif (
            reuse
            and np.array_equal(reuse._rows, self._rows)
            and np.array_equal(reuse._columns, self._columns)
        ):
            self.system = reuse.system
        else:
            rows, columns = np.append(self._rows, self._count + on_step), np.append(self._columns, on_share)
            self.system = NormalEquations(rows, columns, self._border)
        self._weights = np.zeros(self._count + steps)

    @property
    def shares(self) -> Floats:
        return np.asarray(self.slack[self._bounds] / self.slack[self._bounds].sum())

    @property
    def potentials(self) -> Floats:
        return np.maximum(self.unknowns[: self.program.arcs.size], 0)

    @property
    def flow(self) -> Floats:
        return np.asarray(self.dual[self._steps])

    @property
    def loss_shares(self) -> Floats:
        return np.asarray(self.dual[self._targets] / self.dual[self._targets].sum())

    @property
    def surplus(self) -> Floats:
        return np.asarray(self.dual[self._bounds])

    @property
    def gap(self) -> float:
        """What the gap would be if the rows held exactly."""
        return float(self.slack @ self.dual)

    def advance(self, gap: float) -> bool:
        """Take at least one step, and go on down to this gap. False if the method can go no further."""
        while self.iterations < _MOST_ITERATIONS * (1 + self.cautious) and self._step():
            self.iterations += 1
            if self.gap <= gap:
                return True
        return False

    def _exposure(self, shares: Floats) -> Floats:
        return self.program.base + multiply(*self._effect, shares, len(self.program.base))

    def start(self, guess: Guess | None = None, doubt: float = 1.0) -> None:
        """Begin at a central point, or `doubt` of the way to it from a guess (Skajaa, Andersen and Ye)."""
        program, controls = self.program, self.program.effect.shape[1]
        shares = np.full(controls, 1 / controls)
        if guess is None:
            doubt = 1.0
        else:
            shares = doubt * shares + (1 - doubt) * guess.shares
        length = self._exposure(shares) ** program.alpha
        distance = program.arcs.shortest(length).distance
        self.unknowns = np.append(distance, shares)
        self.unknowns[0] = total = log_loss(program.log_losses, distance[program.targets])
        self.slack = multiply(*self._linear, self.unknowns, self._count)
        self.slack[self._steps] += length + doubt * (length.mean() + 0.1)
        self.slack[self._targets] += 1 - program.log_losses
        self._scale = max(1.0, float(np.logaddexp.reduce(program.log_losses)) - total)
        level = doubt**2 * self._scale / np.sqrt(self._count)
        self.dual, self.price = level / self.slack, level * controls
        if guess is not None:
            self.slack[self._targets] = doubt
            self.dual += (1 - doubt) * np.concatenate([guess.flow, guess.surplus, guess.loss_shares])
            self.price += (1 - doubt) * guess.price

    def _step(self) -> bool:
        """Mehrotra's predictor and corrector."""
        slack, dual, count = self.slack, self.dual, self._count
        off_row, off_column = self._linearise()
        product = slack * dual
        level = product.sum() / count
        left = min(1.0, level * count / self._scale)  # early steps need no exact direction
        _, by_slack, by_dual = self._direction(off_row, off_column, -product, left**0.5)
        reach = min(1.0, _room(slack, by_slack, dual, by_dual))
        cross = by_slack * by_dual
        shrink = max(1 - reach + reach**2 * cross.sum() / (count * level), 0.0)
        goal = level * (max(shrink, 0.3) if self.cautious else max(shrink**3, 1e-4))
        aim = goal - product - (0 if self.cautious else reach if reach < 0.1 else 1) * cross
        change, by_slack, by_dual = self._direction(off_row, off_column, aim, max(0.1 * left, _EXACT))
        reach = min(
            1.0,
            (0.7 if self.cautious else 1 - 0.01 * min(max(shrink, 0.01), 1))
            * _room(slack, by_slack, dual, by_dual),
        )
        if not (reach > 1e-8 and np.isfinite(change.sum())):
            return False
        self.unknowns += reach * change[:-1]
        self.price += reach * change[-1]
        slack += reach * by_slack
        dual += reach * by_dual
        self.unknowns[self._shares] = slack[self._bounds]
        return True

    def _linearise(self) -> tuple[Floats, Floats]:
        """Factorise at the present point. Returns how far the rows, and stationarity, are from holding."""
        alpha, weights, count = self.program.alpha, self._weights, self._count
        exposure = self._exposure(self.slack[self._bounds])
        length = exposure if alpha == 1 else exposure**alpha
        if alpha < 1:
            exposure += 1e-300  # a sure step that cannot be defended
            slope = alpha * length / exposure
            self._jacobian[len(self._linear[0]) :] = self._effect[2] * slope[self._effect[0]]
            weights[count:] = (1 - alpha) * self.flow * slope / exposure
        share = self.dual[self._targets]
        off_row = multiply(*self._linear, self.unknowns, count) - self.slack
        off_row[self._steps] += length
        off_row[self._targets] += np.log(share) - self.program.log_losses
        np.divide(self.dual, self.slack, out=weights[:count])
        weights[:count][self._targets] = share / (self.slack[self._targets] + 1)
        self.system.factorise(self._values, weights)
        off_column = multiply(self._columns, self._rows, self._jacobian, self.dual, len(self._border) + 1)
        off_column[:-1] -= self.price * self._border
        off_column[0] -= 1
        off_column[-1] = 1 - self.slack[self._bounds].sum()
        return off_row, off_column

    def _direction(
        self, off_row: Floats, off_column: Floats, aim: Floats, astray: float
    ) -> tuple[Floats, Floats, Floats]:
        """Newton's step in the unknowns, slacks and multipliers, to change slack * dual by `aim`."""
        weights = self._weights[: self._count]
        pull = weights * (aim / self.dual - off_row)
        right = off_column + multiply(self._columns, self._rows, self._jacobian, pull, len(off_column))
        change = self.system.solve(right, astray)
        by_dual = pull - weights * multiply(self._rows, self._columns, self._jacobian, change, self._count)
        return change, (aim - self.slack * by_dual) / self.dual, by_dual


@kernel
def _room(slack: Floats, by_slack: Floats, dual: Floats, by_dual: Floats) -> float:
    """The longest step that leaves every slack and multiplier positive."""
    steepest = 1e-9
    for row in range(len(slack)):
        steepest = max(steepest, max(-by_slack[row] / slack[row], -by_dual[row] / dual[row]))
    return 1 / steepest
