import math
from dataclasses import replace
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from scipy.sparse import random_array

from tocsin.core.errors import TocsinError
from tocsin.invest import Draft, Edge, Game, load_scenario, solve, study
from tocsin.invest.solver import normal
from tocsin.invest.solver.certificate import lower_bound
from tocsin.invest.solver.interior import InteriorPoint, Program
from tocsin.invest.steps import steps_of
from tocsin.invest.synthetic import SHAPES, random_graph


def test_the_reference_values(split_join):
    outcome = solve(split_join(budget=10, alpha=0.6))
    assert outcome.true_loss == pytest.approx(1.67591577e-4, rel=1e-6)
    assert outcome.spending == pytest.approx([3.69398063, *[0.65300969] * 4, 3.69398063], abs=1e-5)


@pytest.mark.parametrize("alpha", [0.3, 0.5, 0.8, 0.95])
@pytest.mark.parametrize("budget", [0.01, 10, 5000])
def test_split_join_has_its_closed_form(split_join, alpha, budget):
    ratio = 2 ** (1 / (alpha - 1))
    cut = budget / (2 + 4 * ratio)
    (stake,) = solve(split_join(budget=budget, alpha=alpha)).stakes
    assert stake.log_perceived_loss == pytest.approx(-2 * cut**alpha - 2 * (ratio * cut) ** alpha, abs=1e-7)
    assert stake.log_true_loss == pytest.approx(-2 * cut * (1 + ratio), rel=1e-5)


def test_a_rational_defender_funds_only_the_cut(split_join):
    outcome = solve(split_join(budget=10))
    assert outcome.log_true_loss == pytest.approx(-10, abs=1e-8)
    assert outcome.spending[1:5].tolist() == [0, 0, 0, 0]


def test_a_floor_costs_what_it_takes_from_the_cut(split_join):
    outcome = solve(split_join(budget=10, spread=0.5))
    assert outcome.log_true_loss == pytest.approx(-9, abs=1e-7)
    assert outcome.spending.min() == pytest.approx(0.5)


def test_the_loss_agrees_with_cvxpy(awkward, convex_model):
    rng, compared = np.random.default_rng(1), 0
    for _ in range(60):
        draft, budget, alpha = awkward(rng), rng.uniform(0.5, 20), rng.choice([1, rng.uniform(0.3, 1)])
        floor = rng.choice([0, 0.2]) * budget / (len(draft.edges) + 5)
        if (theirs := convex_model(draft, budget, alpha, floor)) is not None:
            (stake,) = solve(load_scenario(draft, budget=budget, alpha=alpha, spread=floor)).stakes
            assert stake.log_perceived_loss == pytest.approx(theirs, abs=1e-6)
            compared += 1
    assert compared >= 40


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("per_node", [False, True])
def test_working_sets_and_warm_starts_agree_with_highs(convex_model, shape, per_node):
    draft = random_graph(shape, 400, 20, 1, np.random.default_rng(2))
    if per_node:
        draft.edges = [edge._replace(controls=(edge.target,)) for edge in draft.edges]
    scenario = load_scenario(draft, budget=1)
    game = Game(scenario)
    for budget in (40, 42, 5):
        outcome = game.play(scenario.budgeted(budget).defenders)
        assert outcome.converged
        assert outcome.log_true_loss == pytest.approx(convex_model(draft, budget, 1), abs=1e-6)


def test_no_failure_in_a_thousand_cases(awkward):
    rng = np.random.default_rng(3)
    for _ in range(1000):
        budget, alpha = 10 ** rng.uniform(-2, 3), min(rng.uniform(0.3, 1.1), 1)
        outcome = solve(load_scenario(awkward(rng), budget=budget, alpha=alpha))
        assert outcome.converged
        assert outcome.spending.min() >= 0
        assert outcome.spending.sum() <= budget * (1 + 1e-12)


@pytest.mark.parametrize("alpha", [0.4, 1])
@pytest.mark.parametrize("iterative", [False, True])
def test_the_bound_holds_at_every_iterate(convex_model, alpha, iterative):
    draft = random_graph("layered", 24, 3, 3, np.random.default_rng(4))
    graph = draft.build()
    steps, targets = steps_of(graph), np.array([graph.node(node) for node in draft.losses])
    used = np.unique(np.append(steps.head, 0))
    number = np.searchsorted(used, np.arange(steps.size))
    arcs = replace(steps, size=len(used), head=number[steps.head], tail=number[steps.tail])
    losses = np.log(list(draft.losses.values()))
    program = Program(arcs, steps.base, 6 * steps.effect, alpha, number[steps.place[targets]], losses)
    method, best, bounds = InteriorPoint(program, iterative=iterative), convex_model(draft, 6, alpha), []
    method.start()
    while method.gap > 1e-9 and method.advance(math.inf):
        exposure = program.base + program.effect @ method.shares
        bounds.append(lower_bound(method, exposure, arcs.shortest(exposure**alpha)))
    assert bounds[0] < best - 0.01
    assert best - 1e-6 < max(bounds) <= best + 1e-8


def test_elimination_matches_a_dense_solve(monkeypatch):
    rng = np.random.default_rng(5)
    matrix = random_array((500, 200), density=0.012, rng=rng).toarray()
    matrix = np.vstack([matrix, np.eye(200)])
    rows, columns = (index.copy() for index in np.nonzero(matrix))
    weights, border, right = rng.uniform(1, 100, 700), rng.integers(2, size=200) * 1.0, rng.normal(size=201)
    system = normal.NormalEquations(rows, columns, border)
    system.factorise(matrix[rows, columns], weights)
    whole = np.block([[matrix.T * weights @ matrix, border[:, None]], [border, 0]])
    assert 0 < system.core_size < 200
    assert system.solve(right, 0) == pytest.approx(np.linalg.solve(whole, right))
    monkeypatch.setattr(normal, "MAX_CORE", 5)
    with pytest.raises(TocsinError, match="the limit is 5"):
        normal.NormalEquations(rows, columns, border)


def test_the_true_loss_is_that_of_the_likeliest_of_all_paths():
    draft = random_graph("cyclic", 12, 2, 3, np.random.default_rng(6))
    scenario = load_scenario(draft, budget=3, alpha=0.5)
    outcome, graph = solve(scenario), nx.DiGraph()
    for edge, amount in zip(draft.edges, outcome.spending, strict=True):
        graph.add_edge(
            edge.source, edge.target, chance=edge.probability * math.exp(-edge.sensitivity * amount)
        )

    def chance(asset):
        paths = nx.all_simple_paths(graph, "s", asset)
        return max(math.prod(graph.edges[ends]["chance"] for ends in pairwise(path)) for path in paths)

    assert outcome.true_loss == pytest.approx(sum(loss * chance(node) for node, loss in draft.losses.items()))


def test_a_step_that_two_prerequisites_share_counts_once():
    edges = [("s", "a", 0.5), ("a", "b", 0.8), ("a", "c", 0.4), ("b", "t", 1), ("c", "t", 1)]
    draft = Draft([Edge(*edge) for edge in edges], joins={"t"}, sources=["s"], losses={"t": 100})
    found = study(load_scenario(draft, budget=0))
    assert found.outcome.perceived_loss == pytest.approx(100 * 0.5 * 0.8 * 0.5 * 0.4)
    assert found.outcome.true_loss == pytest.approx(100 * 0.5 * 0.8 * 0.4)
    assert found.tight_guarantee == pytest.approx(100 * 0.5 * 0.4)
    assert found.guarantee == pytest.approx(100 * 0.5 * 0.8)


def test_the_guarantees_are_in_order(awkward):
    rng = np.random.default_rng(7)
    for _ in range(60):
        found = study(load_scenario(awkward(rng), budget=3))
        losses = [
            found.outcome.perceived_loss,
            found.outcome.true_loss,
            found.tight_guarantee,
            found.guarantee,
        ]
        assert all(low <= high * (1 + 1e-9) for low, high in pairwise(losses))


def test_one_control_covers_several_edges_at_one_price():
    edges = [Edge("s", node, controls=("patch",)) for node in "abc"] + [Edge(node, "t") for node in "abc"]
    found = study(load_scenario(Draft(edges), losses={"t": 1}, budget=6))
    (only,) = found.investments()
    assert (only.control, only.source, only.target, len(only.edges)) == ("patch", "s", None, 3)
    assert found.outcome.log_true_loss == pytest.approx(-6)


def test_several_sources_an_asset_among_them_and_a_fixed_edge():
    edges = [Edge("a", "t"), Edge("b", "t"), Edge("a", "u", 0.25, 0), Edge("t", "a"), Edge("t", "t")]
    scenario = load_scenario(Draft(edges), sources=["a", "b"], losses={"t": 1, "u": 4, "b": 2}, budget=2)
    assert solve(scenario).true_loss == pytest.approx(math.exp(-1) + 1 + 2)


def test_nothing_is_spent_where_nothing_helps():
    edges = [Edge("s", "t", 0.9, 0), Edge("s", "t", 0.5)]
    outcome = solve(load_scenario(Draft(edges), losses={"t": 1}, budget=2))
    assert (outcome.true_loss, outcome.spending.sum(), outcome.converged) == (pytest.approx(0.9), 0, True)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_unit_of_money_changes_nothing(unit):
    draft = random_graph("hubs", 60, 4, 3, np.random.default_rng(8))
    plain = solve(load_scenario(draft, budget=5, alpha=0.7))
    draft.edges = [edge._replace(sensitivity=edge.sensitivity / unit) for edge in draft.edges]
    scaled = solve(load_scenario(draft, budget=5 * unit, alpha=0.7))
    assert scaled.true_loss == pytest.approx(plain.true_loss, rel=1e-6)
