"""Time `invest` beside CVXPY and Clarabel with potentials, in CPU seconds with model building included.

python benchmarks/invest/solver.py solve|sweep|alone|per-node|agreement [300|3000|30000|100000 ...] [SHAPE...]
"""

import sys
import time
import warnings

import cvxpy as cp
import numpy as np
from threadpoolctl import threadpool_limits

from tocsin.core.parallel import on_one_core
from tocsin.invest import load_scenario, solve, study
from tocsin.invest.sweeps import curves
from tocsin.invest.synthetic import SHAPES, random_graph

SIZES = {300: (110, 10, 2), 3000: (1040, 40, 8), 30_000: (10_250, 250, 50), 100_000: (33_750, 450, 100)}
SEED = 11
PATIENCE = 15  # seconds, after which the baseline is stopped and its time is a lower bound


def baseline(draft, alpha, budgets, **settings):
    """The log loss at each budget, or NaN where Clarabel fails or is stopped. The model is built once."""
    nodes = {node: place for place, node in enumerate({end: 0 for edge in draft.edges for end in edge[:2]})}
    tails, heads, chances, sensitivities = list(zip(*draft.edges, strict=True))[:4]
    x, d = cp.Variable(len(tails), nonneg=True), cp.Variable(len(nodes))
    budget = cp.Parameter() if len(budgets) > 1 else budgets[0]
    z = -np.log(chances) + cp.multiply(np.array(sensitivities), x)
    rise = d[[nodes[node] for node in heads]] - d[[nodes[node] for node in tails]]
    losses = np.log(list(draft.losses.values())) - d[[nodes[node] for node in draft.losses]]
    length = z if alpha == 1 else cp.power(z, alpha, approx=False)
    problem = cp.Problem(
        cp.Minimize(cp.log_sum_exp(losses)), [d[nodes["s"]] == 0, rise <= length, cp.sum(x) <= budget]
    )
    found, accepted = [], ["optimal"] if settings else ["optimal", "optimal_inaccurate"]
    for value in budgets:
        if len(budgets) > 1:
            budget.value = value
        try:
            problem.solve(solver="CLARABEL", max_threads=1, time_limit=PATIENCE, **settings)
            found.append(problem.value if problem.status in accepted else np.nan)
        except cp.SolverError:
            found.append(np.nan)
    return np.array(found)


def timed(work, *arguments, repeats=1):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = work(*arguments)
        seconds.append(time.process_time() - start)
    return min(seconds), result


def ours(draft, alpha, budget, per_node=False):
    return solve(load_scenario(draft, budget=budget, alpha=alpha, per_node=per_node))


def our_sweep(draft, alpha, budgets):
    with on_one_core():
        return curves({"": load_scenario(draft, budget=1, alpha=alpha)}, budgets)[""]


def cases(sizes):
    for size in sizes:
        for shape in [word for word in sys.argv if word in SHAPES] or SHAPES:
            draft = random_graph(shape, *SIZES[size], np.random.default_rng(SEED))
            for alpha in (0.6, 1):
                yield (
                    f"{shape:8}{len(draft.edges):8,} edges, alpha {alpha:<4}",
                    draft,
                    alpha,
                    2.0 * SIZES[size][1],
                )


def compare_solves(sizes):
    for name, draft, alpha, budget in cases(sizes or [300, 3000, 30_000]):
        repeats = 3 if len(draft.edges) < 10_000 else 1
        mine, outcome = timed(ours, draft, alpha, budget, repeats=repeats)
        theirs, (value,) = timed(baseline, draft, alpha, [budget], repeats=repeats)
        apart = abs(value - outcome.stakes[0].log_perceived_loss)
        print(
            f"{name} {mine:7.3f} s, baseline {theirs:7.3f} s, {theirs / mine:5.1f} times; {apart:.0e} apart"
        )


def compare_sweeps(sizes):
    """Past 10,000 edges the baseline solves only the middle budget, and its time is scaled."""
    for name, draft, alpha, budget in cases(sizes or [3000]):
        budgets = np.linspace(budget / 25, 2 * budget, 50).tolist()
        sample = budgets if len(draft.edges) < 10_000 else budgets[24:25]
        mine, curve = timed(our_sweep, draft, alpha, budgets)
        theirs, values = timed(baseline, draft, alpha, sample)
        theirs *= len(budgets) / len(sample)
        failed = f"{curve.converged.count(False)} and {np.isnan(values).sum()} failed"
        print(f"{name} {mine:7.3f} s, baseline {theirs:7.2f} s, {theirs / mine:5.1f} times; {failed}")


def alone(sizes):
    for name, draft, alpha, budget in cases(sizes or [100_000]):
        seconds, outcome = timed(ours, draft, alpha, budget)
        print(f"{name} {seconds:7.2f} s, gap {outcome.gap:.0e}")


def per_node(sizes):
    for name, draft, alpha, budget in cases(sizes or [30_000]):
        seconds, outcome = timed(ours, draft, alpha, budget, True)
        print(f"{name} {seconds:7.2f} s, gap {outcome.gap:.0e}")


def agreement(_):
    rng, gaps, apart = np.random.default_rng(SEED), [], []
    for case in range(1000):
        width = int(rng.integers(2, 13))
        nodes, targets = width * int(rng.integers(2, 13)), int(rng.integers(1, width + 1))
        draft = random_graph(list(SHAPES)[case % 3], nodes, width, targets, rng)
        alpha, budget = min(rng.uniform(0.3, 1.1), 1), 10 ** rng.uniform(-1, 2)
        outcome = ours(draft, alpha, budget)
        (value,) = baseline(draft, alpha, [budget], tol_gap_abs=1e-9, tol_gap_rel=1e-9, tol_feas=1e-10)
        gaps.append(outcome.gap)
        apart.append(abs(value - outcome.stakes[0].log_perceived_loss))
    print(f"largest certified gap {max(gaps):.1e}; largest difference {np.nanmax(apart):.1e}")
    print(f"Clarabel did not reach its tolerance in {np.isnan(apart).sum()} of {len(apart)} cases")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    modes = {"solve": compare_solves, "sweep": compare_sweeps, "alone": alone, "per-node": per_node}
    with threadpool_limits(1):
        small = random_graph("layered", 20, 4, 2, np.random.default_rng(0))
        study(load_scenario(small, budget=1))  # loads the kernels
        baseline(small, 0.6, [1])
        (modes | {"agreement": agreement})[sys.argv[1]](
            [int(size) for size in sys.argv[2:] if size not in SHAPES]
        )
