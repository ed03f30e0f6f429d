"""Structural models, by hand and fitted, against closed forms."""

import numpy as np
import pytest

from tocsin.causal import CausalGraph, Mechanism, Study, fit_model, load_problem, structural_model
from tocsin.causal.fitting import fit_problem
from tocsin.causal.methods.prior import CausalPrior
from tocsin.causal.models.regression import Basis, Scale, regress
from tocsin.causal.space import Space
from tocsin.core.errors import TocsinError

DYNAMIC = {"X": "0.5 * X'", "Z": "2 * X", "Y": "Z + 0.5 * Y'"}


def test_do_cuts_causes_and_carries_over():
    model = structural_model(DYNAMIC, slices=3).do([{"Z": 4}])
    assert [e.mean for e in model.mean("Y", 100_000)] == pytest.approx([4, 2, 1], abs=0.05)
    assert model.sample(50_000)["X"].var(axis=0) == pytest.approx([1, 1.25, 1.3125], rel=0.03)


def test_a_mechanism_may_be_a_function():
    model = structural_model({"X": 3, "Y": Mechanism(("X",), np.square)}, noise={"X": 1})
    assert model.mean("Y", 100_000)[0].mean == pytest.approx(10, abs=0.1)


def test_counterfactual_replays_the_noise():
    model = structural_model(DYNAMIC, slices=2)
    facts = {"X": [1, 0], "Z": [3, 1], "Y": [2, 5]}
    assert model.counterfactual(facts, [])["Y"] == pytest.approx([2, 5])
    assert model.counterfactual(facts, [{"X": 2}])["Y"] == pytest.approx([4, 7])
    fitted = fit_model(model.graph, model.sample(1000), 2)
    assert fitted.counterfactual(facts, [{"X": 2}])["Y"] == pytest.approx([4, 7], abs=0.25)


def test_counterfactual_of_a_setting_that_was_made():
    done = structural_model(DYNAMIC).do({"Z": 1})
    assert done.counterfactual({"X": 0, "Z": 1, "Y": 3}, {"Z": 5})["Y"] == pytest.approx([7])


def test_counterfactual_needs_additive_noise_and_all_facts():
    with pytest.raises(TocsinError, match="additive noise, which X"):
        structural_model({"X": "noise > 0"}).counterfactual({"X": 1}, {})
    with pytest.raises(TocsinError, match="value of Z"):
        structural_model(DYNAMIC).counterfactual({"X": 1, "Y": 1}, {})


def test_weight_space_agrees_with_the_textbook_gp():
    rng = np.random.default_rng(0)
    x, grid = rng.uniform(-2, 2, 200), np.linspace(-1.8, 1.8, 30)
    fit = regress(Basis([Scale(0, 1.2)]), [x], np.sin(2 * x) + rng.normal(0, 0.2, 200), Scale(0, 1))
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    y = np.empty(200)
    y[np.argsort(fit(x))] = fit.fitted + fit.residuals
    peer = GaussianProcessRegressor(kernels.RBF(0.8), alpha=0.04, optimizer=None).fit(x[:, None], y)
    mean, sd = fit.profile([x[:1]], 0, grid)
    assert mean == pytest.approx(peer.predict(grid[:, None]), abs=0.06)
    assert (abs(mean - np.sin(2 * grid)) < 3 * sd).all()
    assert fit.profile([x[:1]], 0, np.array([6.0]))[1] > 5 * sd.max()


@pytest.mark.parametrize(
    "equations",
    [
        {"U": 0, "X": "2 * U", "M": "X", "Y": "M + 3 * U"},
        {"U": 0, "X": "2 * U", "W": "U", "Y": "X + 3 * W"},
        {"U": 0, "X": 0, "W": "X + U", "Y": "W + 3 * U"},
    ],
    ids=["front door", "back door", "confounded downstream"],
)
def test_fitted_effects_see_through_confounders(equations):
    model = structural_model(equations, hidden=["U"])
    fitted = fit_model(model.graph, model.sample(4000))
    assert fitted.do({"X": 1.5}).mean("Y")[0].mean == pytest.approx(1.5, abs=0.3)


def test_an_unidentified_effect_is_refused_and_gets_a_flat_prior():
    simulation = {"equations": {"U": 0, "Z": 0, "X": "U + Z", "Y": "3 * U - X"}, "hidden": ["U"]}
    problem = load_problem(
        {"target": "Y", "controls": {"X": [-1, 1], "Z": [-1, 1]}, "simulation": simulation}
    )
    fitted = fit_problem(problem, problem.simulation.model(1).sample(2000))
    with pytest.raises(TocsinError, match="setting X on Y"):
        fitted.do({"X": 1}).mean("Y")
    prior = CausalPrior(Space(problem), fitted, [], 0)
    assert not prior.knows(0, 1)
    assert np.ptp(prior.draws(0, 1, np.array([[0.0, 0], [1, 0]])), axis=0).max() < 1e-9
    assert prior.draws(0, 2, np.array([[0, 0.0], [0, 1]])).mean(axis=1) == pytest.approx([1, -1], abs=0.25)


def test_only_the_dynamic_prior_knows_the_earlier_choices():
    problem = load_problem(
        {"target": "Y", "slices": 2, "controls": {"Z": [-4, 4]}, "simulation": {"equations": DYNAMIC}}
    )
    fitted = fit_problem(problem, problem.simulation.model(2).sample(1000))
    for history, expected in (([{"Z": 4.0}], 2), (None, 0)):
        draws = CausalPrior(Space(problem), fitted, history, 0).draws(1, 1, np.array([[0.5]]))
        assert draws.mean() == pytest.approx(expected, abs=0.2)


def test_slices_get_their_own_mechanism_only_when_they_need_one():
    model = structural_model({"X": 0, "Y": ["2 * X", "-2 * X", "X^2"]}, slices=3)
    fitted = fit_model(model.graph, model.sample(1000), 3)
    assert [len(fitted.mechanisms[name]) for name in "XY"] == [1, 3]
    assert [e.mean for e in fitted.do({"X": 1}).mean("Y")] == pytest.approx([2, -2, 1], abs=0.35)


def test_units_do_not_change_the_suggestion():
    data = structural_model({"X": 0, "Y": "(X - 0.5)^2"}, noise={"Y": 0.1}).sample(100)
    problem = {"edges": ["X -> Y"], "target": "Y"}
    plain = Study({**problem, "controls": {"X": [-2, 2]}}, data).ask().setting["X"]
    scaled = {"X": 1e6 + 1e3 * data["X"], "Y": 5 + 1e-6 * data["Y"]}
    moved = Study({**problem, "controls": {"X": [998e3, 1002e3]}}, scaled).ask().setting["X"]
    assert plain == pytest.approx(0.5, abs=0.1)
    assert (moved - 1e6) / 1e3 == pytest.approx(plain, abs=0.01)


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("Xx + 1", "equation of Y: unknown variable 'Xx'"),
        ("open(X)", "unknown function 'open'"),
        ("X.real", "expected arithmetic"),
        ("exp(X, X)", "exp takes 1"),
        ("Y + 1", "cycle: Y -> Y"),
        ("log(X - 100)", "undefined"),
        ("-" * 1900 + "X +", "expected arithmetic"),
    ],
)
def test_bad_equations(equation, message):
    with pytest.raises(TocsinError, match=message):
        structural_model({"X": 0, "Y": equation}).sample(3)


def test_too_few_rows_are_refused_by_name():
    with pytest.raises(TocsinError, match="mechanism of Y"):
        fit_model(CausalGraph(["X -> Y"]), {"X": [1, 2, 3], "Y": [1, np.nan, 2]})
