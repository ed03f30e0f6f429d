"""The methods, on problems whose optima are known."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from tocsin.causal import METHODS, ModelWorld, Study, intervene, load_problem, random_problem
from tocsin.causal.methods.surrogate import expected_improvement
from tocsin.core.errors import TocsinError

BOWL = {"target": "Y", "controls": {"X": [-2, 2]}, "sets": [["X"]]}
BOWL_WORLD = {"equations": {"X": 0, "Y": "(X - 0.5)^2"}}


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    monkeypatch.setenv("TOCSIN_CORES", "1")


@pytest.mark.parametrize(
    ("name", "optima", "grid_error"),
    [
        ("stationary", [-2.1518, -4.3037, -6.4555], 1e-4),
        ("noisy", [-2.1518, -4.3037, -6.4555], 1e-4),
        ("missing", [-2.1518, -4.3037, -6.4555], 1e-4),
        ("independent", [-2.0067, -4.0135, -6.0202], 1e-3),
        ("nonstationary", [4.3166, -8.3291, 12.3872], 0.04),
    ],
)
def test_optimal_play_reaches_the_published_optima(name, optima, grid_error):
    world, schedule = ModelWorld(load_problem(name)), []
    for _ in range(3):
        schedule = world.optimum(schedule, greedy=True)
    assert world.truth(schedule)[0] == pytest.approx(optima, abs=grid_error)


@pytest.mark.parametrize(("gap", "sd"), [(0, 1), (-1, 0.5), (2, 3)])
def test_expected_improvement_is_the_integral(gap, sd):
    exact = quad(lambda y: y * norm.pdf(y, gap, sd), 0, np.inf)[0]
    assert expected_improvement(np.array(gap), np.array(sd)) == pytest.approx(exact)


def test_dcbo_solves_stationary():
    result = intervene("stationary", replicates=5).result
    assert result.total_regret.mean <= 0.05
    assert all((run.curve >= 0).all() and (np.diff(run.curve) <= 1e-12).all() for run in result.replicates)


def test_the_causal_prior_saves_trials_on_random_models():
    runs = [intervene(random_problem(k), "cbo", trials=4, replicates=1, against=["bo"]) for k in range(8)]
    cbo, bo = (sum(run.results[name].total_regret.mean for run in runs) for name in ("cbo", "bo"))
    assert cbo < bo / 2


def test_dcbo_carries_what_it_learned_to_later_slices():
    found = intervene("independent", trials=8, replicates=8, against=["cbo"])
    assert found.results["dcbo"].regret[0] == found.results["cbo"].regret[0]
    assert found.results["dcbo"].regret[2].mean < found.results["cbo"].regret[2].mean / 2


@pytest.mark.parametrize("edges", [["X -> Z -> Y"], ["Y -> X", "Y -> Z"]], ids=["chain", "reversed"])
def test_a_wrong_graph_still_converges(edges):
    problem = load_problem("independent").changed(edges=edges, sets="auto", slices=1)
    assert intervene(problem, trials=45, replicates=2).result.total_regret.mean < 0.05


@pytest.mark.parametrize("runs", [1, 20], ids=["noise learned", "noise told"])
def test_noisy_outcomes_do_not_fool_the_choice(runs):
    problem = {**BOWL, "simulation": {**BOWL_WORLD, "series": 0, "runs": runs, "noise": 0.7 * runs**0.5}}
    found = intervene(problem, "bo", trials=25, replicates=8, against=["random"])
    assert found.result.total_regret.mean < min(0.12, found.results["random"].total_regret.mean)


def test_maximising_mirrors_minimising():
    upside_down = {**BOWL, "goal": "maximize", "simulation": {"equations": {"X": 0, "Y": "-(X - 0.5)^2"}}}
    assert intervene(upside_down, replicates=1).result.typical.schedule[0]["X"] == pytest.approx(
        0.5, abs=0.05
    )


def test_of_two_equal_controls_the_cheap_one_is_tried_more():
    def dear_trials(cost):
        controls = {"A": [0, 1], "B": {"low": 0, "high": 1, "cost": cost}}
        problem, count = {"target": "Y", "edges": ["A -> Y", "B -> Y"], "controls": controls}, 0
        for seed in range(4):
            study = Study({**problem, "sets": [["A"], ["B"]]}, method="bo-sets", seed=seed)
            for _ in range(5):
                ((name, x),) = study.ask().setting.items()
                count += name == "B"
                study.tell(np.sin(9 * x), se=0)
        return count

    assert dear_trials(100) < dear_trials(1) / 2


def test_observing_is_chosen_when_cheap_and_informative():
    def observed(cost, **changes):
        problem = {**BOWL, "observe": {"cost": cost, "series": 40}, "simulation": BOWL_WORLD, **changes}
        return sum(run.observed for run in intervene(problem, trials=3, replicates=4).result.replicates)

    confounded = {"equations": {"U": 0, "X": "U", "Y": "(X - 0.5)^2 + U"}, "hidden": ["U"]}
    assert observed(0.02) >= 4
    assert observed(10) == 0
    assert observed(0.02, simulation=confounded) == 0


def test_a_total_looks_past_the_slice():
    """Effort X costs X^2 now, and saves 2X in the next slice."""
    simulation = {"equations": {"X": 0, "Y": "X^2 - 2 * X'"}, "series": 50}
    problem = {**BOWL, "slices": 4, "objective": "total", "blocks": 2, "simulation": simulation}
    found = intervene(problem, trials=15, replicates=2)
    assert (found.optimum, found.greedy) == pytest.approx((-2.5, 0), abs=1e-3)
    assert [each["X"] for each in found.result.typical.schedule] == pytest.approx([1, 1, 0.5, 0.5], abs=0.1)
    assert found.gain.mean == pytest.approx(2.5, abs=0.05)


def test_the_bandit_finds_the_arm_that_setting_everything_misses():
    problem = load_problem("confounded-bandit")
    found = intervene(problem, "bandit", trials=150, replicates=4).result
    assert [run.schedule for run in found.replicates] == [[{"Z": 0.0}]] * 4
    every = intervene(problem.changed(sets="all"), "bandit", trials=150, replicates=4).result
    lost = [np.mean([run.played.sum() for run in result.replicates]) for result in (found, every)]
    assert lost[0] < lost[1]


def test_many_controls_fall_back_on_the_pomis():
    names = [f"X{k}" for k in range(9)]
    edges = [f"{name} -> Y" for name in names]
    problem = {"target": "Y", "edges": edges, "controls": {name: [0, 1] for name in names}}
    assert list(Study(problem).ask().setting) == names
    with pytest.raises(TocsinError, match="512 intervention sets"):
        Study({**problem, "sets": "all"})


def test_levels_are_kept_to():
    problem = {**BOWL, "controls": {"X": {"levels": [2, -1, 0.4, 1.5]}}, "simulation": BOWL_WORLD}
    assert intervene(problem, trials=5, replicates=1).result.typical.schedule == [{"X": 0.4}]
    with pytest.raises(TocsinError, match="X has a range"):
        intervene("stationary", "bandit")


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"bandit"}))
def test_flat_outcomes_break_nothing(method):
    problem = {**BOWL, "slices": 2, "simulation": {"equations": {"X": 0, "Y": 7}, "noise": 0}}
    assert intervene(problem, method, trials=6, replicates=1).result.total.mean == 14
