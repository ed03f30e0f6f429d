"""A lower bound on the best log loss, which holds however the interior-point method fared.

For shares p of the loss, and a flow f that brings at least p to each target, every allocation has

    log loss  >=  sum(p (ln L - ln p)) - sum(f length).

The last sum is concave in the spending, so prices on the steps bound its maximum in closed form. A flow on
some of the steps is a flow on the whole graph, so the bound holds there too.
"""

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.invest.solver.interior import InteriorPoint, Program
from tocsin.invest.steps import Tree


def lower_bound(method: InteriorPoint, exposure: Floats, tree: Tree) -> float:
    """`exposure` and `tree` are those of the method's present allocation."""
    program, share = method.program, method.loss_shares
    flow = _conserved(program, method.flow, share, tree)
    return float(share @ (program.log_losses - np.log(share))) - _most_length(
        program, flow, exposure, method.price
    )


def _conserved(program: Program, flow: Floats, share: Floats, tree: Tree) -> Floats:
    """Make up, along shortest attacks, for what any node passes on beyond what it receives."""
    arcs = program.arcs
    nodes = np.concatenate([program.targets, arcs.tail, arcs.also, arcs.head])
    lacking = np.bincount(nodes, np.concatenate([share, flow, flow, -flow]), arcs.size)
    return flow + arcs.route(tree, lacking.astype(np.float64))


def _most_length(program: Program, flow: Floats, exposure: Floats, price: float) -> float:
    """At least the most that any allocation can make of sum(flow * length)."""
    base, effect, alpha = program.base, program.effect, program.alpha
    counts = np.diff(effect.indptr)
    open_ = np.flatnonzero(counts)
    length = exposure**alpha
    if not len(open_):
        return float(flow @ length)
    slope = flow * alpha * length / (exposure + 1e-300)
    worth = np.bincount(effect.indices, effect.data * np.repeat(slope, counts))
    tangent = float(flow @ length + worth.max() - slope @ (exposure - base))
    if alpha == 1 or price <= 0:
        return tangent
    # Near a sure step the slope is too steep for a tangent: cut each step's price to what its controls cost.
    firsts = effect.indptr[open_]
    cut = np.minimum.reduceat(np.minimum(price / worth[effect.indices], 1), firsts)
    low = base[open_]
    with np.errstate(over="ignore"):
        best = exposure[open_] * cut ** (1 / (alpha - 1))
    best = np.clip(best, low, low + np.maximum.reduceat(effect.data, firsts))
    length[open_] = best**alpha
    return min(tangent, float(flow @ length + price - (slope[open_] * cut) @ (best - low)))
