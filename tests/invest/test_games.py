import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from tocsin.core.errors import TocsinError
from tocsin.invest import (
    Defender,
    Draft,
    Edge,
    Scenario,
    der,
    fit_behaviour,
    load_scenario,
    scada,
    solve,
    study,
    sweep,
)
from tocsin.invest.sweeps import FACTORS
from tocsin.invest.synthetic import random_graph


@pytest.fixture
def written(tmp_path):
    def load(text, **options):
        (tmp_path / "scenario.yaml").write_text(text)
        return load_scenario(tmp_path / "scenario.yaml", **options)

    return load


def test_the_two_defenders_of_the_reference(examples):
    scenario = load_scenario(examples / "two-defenders.yaml")
    found = study(scenario)
    assert found.outcome.converged
    assert found.outcome.true_loss == pytest.approx(1.387849, abs=2e-6)
    assert found.others["rational"].true_loss == pytest.approx(18.14359, abs=1e-5)
    assert found.price_of_bias == pytest.approx(1.387849 / 18.14359, rel=1e-5)
    # The planner puts everything before node 3, on two paths.
    assert found.price_of_anarchy == pytest.approx(1.387849 / (400 * math.exp(-12)), rel=1e-5)


@pytest.mark.parametrize("plant", [scada, der])
@pytest.mark.parametrize("alpha", [0.5, 1])
def test_no_defender_gains_by_moving_alone(convex_model, plant, alpha):
    scenario = plant().having(alpha=alpha)
    outcome, graph = solve(scenario), scenario.graph
    assert outcome.converged
    names = ["s" if node in graph.sources else name for node, name in enumerate(graph.nodes)]
    for stake in outcome.stakes:
        assert not stake.spending[~stake.defender.funds].any()
        chances = graph.chances(outcome.spending - stake.spending)
        columns = zip(graph.tails, graph.heads, chances, stake.defender.funds, strict=True)
        edges = [Edge(names[a], names[b], chance, float(own)) for a, b, chance, own in columns]
        best = convex_model(Draft(edges, losses=stake.defender.losses), stake.defender.budget, alpha)
        assert stake.log_perceived_loss == pytest.approx(best, abs=2e-6)


def test_no_equilibrium_beats_the_planner():
    rng = np.random.default_rng(0)
    for _ in range(8):
        draft = random_graph("layered", 12, 3, 3, rng)
        graph = draft.build()
        owner = rng.integers(3, size=len(graph.controls))
        defenders = tuple(
            Defender({node: loss}, 2, rng.choice([0.6, 1]), name=node, funds=owner == turn)
            for turn, (node, loss) in enumerate(draft.losses.items())
        )
        found = study(Scenario(graph, defenders))
        assert found.price_of_anarchy >= 1 - 1e-6
        assert found.others["joint defence"].over(found.others["central planner"]) >= 1 - 1e-6


def test_a_game_cut_short_is_never_called_an_equilibrium(cli, tmp_path):
    arguments = ("invest", "der", "--alpha", 0.6, "--rounds", 1)
    found = cli(*arguments, "--json").json
    assert (found["status"], found["converged"], found["price_of_anarchy"]) == ("not converged", False, None)
    assert max(each["gain_left"] for each in found["defenders"].values()) > 1e-4
    said = cli(*arguments, "--report", tmp_path / "r.html").out
    assert "did not converge" in said
    assert "equilibrium" not in (said + (tmp_path / "r.html").read_text()).lower().replace(str(tmp_path), "")


def test_a_chance_can_depend_on_the_edge_before(written):
    scenario = written("""
edges: [[s, a, 0.5, 0], [s, b, 0.6, 0], [a, m, 1, 0], [b, m, 1, 0], [m, t, 0.1]]
after: [{path: [a, m, t], probability: 0.9}]
losses: {t: 1, m: 10}
budget: 2
""")
    found = study(scenario)
    assert found.outcome.true_loss == pytest.approx(10 * 0.6 + 0.5 * 0.9 * math.exp(-2))
    assert [attack.edges for attack in found.attacks] == [(1, 3), (0, 2, 4)]


def test_dependence_matches_a_search_of_all_walks():
    rng = np.random.default_rng(1)
    for _ in range(10):
        draft = random_graph("cyclic", 6, 2, 2, rng)
        edges = draft.edges
        pairs = [
            (i, j) for i, j in product(range(len(edges)), repeat=2) if edges[i].target == edges[j].source
        ]
        draft.after = {pair: rng.uniform(0.05, 1) for pair in pairs if rng.random() < 0.5}
        outcome = solve(load_scenario(draft, budget=2))
        kept = np.exp(-np.array([edge.sensitivity for edge in edges]) * outcome.spending)
        best = [edge.probability * kept[j] * (edge.source == "s") for j, edge in enumerate(edges)]
        for i, j in pairs * len(edges):
            best[j] = max(best[j], best[i] * draft.after.get((i, j), edges[j].probability) * kept[j])
        reached = {n: max(c for c, e in zip(best, edges, strict=True) if e.target == n) for n in draft.losses}
        assert outcome.true_loss == pytest.approx(sum(draft.losses[n] * c for n, c in reached.items()))


def test_a_dependent_edge_into_an_and_step_is_needed_once(written):
    scenario = written("""
edges: [[s, m, 0.5], [m, t, 0.1], [s, t, 0.4]]
and: [t]
after: [{path: [s, m, t], probability: 0.8}]
losses: {t: 1}
budget: 0
""")
    assert solve(scenario).true_loss == pytest.approx(0.5 * 0.8 * 0.4)


TWO_WAYS = "edges: [[s, a, 0.8], [s, b, 0.2], [a, t, 1, 0], [b, t, 1, 0]]\n"


def test_hiding_the_easy_way_is_worth_the_difference(written):
    hidden = "losses: {t: 100}\nbudget: 1\nattacker: {sees: [[s, a, 0]]}"
    found = study(written(TWO_WAYS + hidden)).deception
    assert (found.without, found.deceived) == pytest.approx((80 / math.e, 20))
    assert found.value == pytest.approx(80 / math.e - 20)
    assert (found.replanned, found.exposed) == pytest.approx((20 / math.e, 80))


def test_a_decoy_draws_the_attack_only_if_it_looks_best(written):
    for chance, loss in ((0.9, 0), (0.7, 80)):
        decoy = f"losses: {{t: 100}}\nbudget: 0\nattacker: {{sees: [[s, t, {chance}]]}}"
        assert solve(written(TWO_WAYS + decoy)).true_loss == pytest.approx(loss)


def test_a_deceived_attacker_breaks_ties_against_the_defence(written):
    for edge, chance in (("a", 0.2), ("b", 0.8)):
        tie = f"losses: {{t: 100}}\nbudget: 0\nattacker: {{sees: [[s, {edge}, {chance}]]}}"
        assert solve(written(TWO_WAYS + tie)).true_loss == pytest.approx(80)


def test_a_defender_with_a_blind_spot_is_scored_on_the_true_graph(written):
    outcome = solve(written(TWO_WAYS + "defenders: {it: {losses: {t: 100}, budget: 1, sees: [[s, a, 0]]}}"))
    assert (outcome.perceived_loss, outcome.true_loss) == pytest.approx((20 / math.e, 80))


@pytest.mark.parametrize(("alpha", "spread"), [(0.45, 0), (0.73, 0), (0.55, 0.8), (1, 0), (1, 2)])
def test_alpha_and_the_floor_are_recovered(split_join, alpha, spread):
    spending = solve(split_join("cross-over.csv", budget=24, alpha=alpha, spread=spread)).spending
    fit = fit_behaviour(split_join("cross-over.csv", budget=24), spending)
    assert (fit.alpha, fit.spread, fit.misfit) == pytest.approx((alpha, spread, 0), abs=0.01)


def test_the_fit_says_when_a_floor_would_explain_as_much(split_join):
    scenario = split_join(budget=10, alpha=0.6)
    fit = fit_behaviour(scenario, solve(scenario).spending)
    assert (fit.alpha, fit.spread) == pytest.approx((0.6, 0), abs=0.005)
    assert fit.alpha_range[1] == 1
    assert fit_behaviour(scenario, np.array([9.0, 0, 0, 0, 0, 1])).alpha == 1


def test_a_budget_sweep_follows_the_closed_form(split_join):
    budgets = np.linspace(0, 30, 31)
    found, ratio = sweep(split_join(budget=10), "budget", budgets), 2**-2.5
    assert found.curves["rational"].true_loss == pytest.approx(np.exp(-budgets), rel=1e-6)
    biased = np.exp(-budgets * (1 + ratio) / (1 + 2 * ratio))
    assert found.curves["alpha 0.6"].true_loss == pytest.approx(biased, rel=1e-4)


@pytest.mark.parametrize("factor", FACTORS)
def test_each_factor_passes_through_the_scenario_itself(factor):
    scenario = scada(size=4).having(alpha=0.6)
    own = {"alpha": 0.6, "spread": 0, "interdependency": 2, "size": 4, "split": 0.5, "sensitivity": 1}.get(
        factor, 10
    )
    found = sweep(scenario, factor, [own, 1 if own in (2, 4) else own / 2 + 0.1])
    same, other = found.curves["selfish" if factor == "alpha" else "alpha 0.6"].true_loss
    assert same == pytest.approx(solve(scenario).true_loss)
    assert other != pytest.approx(same, rel=1e-3)


def test_a_factor_that_the_scenario_lacks_is_named(split_join):
    for factor, message in (("split", "several defenders"), ("size", "scada or der"), ("budgte", "'budget'")):
        with pytest.raises(TocsinError, match=message):
            sweep(split_join(budget=1), factor)


def test_joint_defence_keeps_a_floor_within_the_budget():
    scenario = scada().having(spread=0.5)
    outcome = solve(scenario.joint())
    assert [stake.spending.sum() for stake in outcome.stakes] == pytest.approx([5, 5])
    with pytest.raises(TocsinError, match=r"the highest floor is 0\.5"):
        replace(scenario.defenders[0], spread=0.6).floor(scenario.graph)
