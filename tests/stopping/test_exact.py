import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin.core.errors import TocsinError
from tocsin.stopping import (
    BeliefPolicy,
    Rewards,
    StoppingModel,
    beliefs,
    evaluate,
    load_model,
    solve_exact,
    solve_thresholds,
    update,
)
from tocsin.stopping.policy import to_belief, to_log_odds

KNOWN = {
    "single-stop-uniform": (-17.5, [5 / 14], 1e-9),
    "three-stops": (114.836, [0.957, 0.828, 0.756], 6e-4),
    "csle-default": (9.93806, [0.6722, 0.4617, 0.4098], 2e-4),
}


def play(model, policy, episodes, rng):
    """A simulator that shares no code with the product's, and filters in plain probabilities."""
    returns, alive = np.zeros(episodes), np.arange(episodes)
    state, belief, left = np.zeros(episodes, int), np.zeros(episodes), np.full(episodes, model.stops)
    weight = 1.0
    while alive.size and weight > 1e-7:
        stop = np.zeros(alive.size, int)
        for level in range(1, model.stops + 1):
            stop[left == level] = policy.stops(to_log_odds(belief[left == level]), level)
        returns[alive] += weight * model.reward_table[left - 1, stop, state]
        end = model.end_table[left - 1, stop]
        left = left - stop
        on = (left > 0) & ~((state == 1) & (rng.random(alive.size) < end))
        alive, state, belief, left, end = alive[on], state[on], belief[on], left[on], end[on]
        state = state | (rng.random(alive.size) < model.onset)
        draws = [rng.choice(row.size, alive.size, p=row) for row in (model.quiet, model.intrusion)]
        seen = np.where(state, draws[1], draws[0])
        begun = (belief * (1 - end) + (1 - belief) * model.onset) * model.intrusion[seen]
        belief = begun / (begun + (1 - belief) * (1 - model.onset) * model.quiet[seen])
        weight *= model.discount
    return returns.mean(), returns.std() / np.sqrt(episodes)


def tree_value(model, depth):
    """Brute force: the best of every action after every history, to a fixed depth."""

    def best(level, weights, depth):
        totals = model.reward_table[level] @ weights
        for action in (0, 1):
            if depth and level - action >= 0:
                going_on = weights[0] * model.onset + weights[1] * (1 - model.end_table[level, action])
                after = np.stack(
                    [
                        np.outer(weights[0] * (1 - model.onset), model.quiet),
                        np.outer(going_on, model.intrusion),
                    ]
                )
                later = best(level - action, after.reshape(2, -1), depth - 1)
                totals[action] += model.discount * later.reshape(weights.shape[1], -1).sum(axis=1)
        return totals.max(axis=0)

    return best(model.stops - 1, np.array([[1.0], [0.0]]), depth)[0]


@pytest.mark.parametrize("name", KNOWN)
def test_the_examples_have_their_known_values(name, cli):
    value, thresholds, error = KNOWN[name]
    result = cli("solve", name, "--method", "exact", "--json").json
    assert result["lower_bound"] - 1e-9 <= value <= result["upper_bound"] + 1e-9
    assert result["upper_bound"] - result["lower_bound"] <= 1e-4 * abs(value)
    assert result["value"] == pytest.approx(value, rel=1e-4)
    assert result["thresholds"] == pytest.approx(thresholds, abs=error)


@pytest.mark.parametrize("name", KNOWN)
def test_the_examples_are_the_published_files(name, shared):
    ours, theirs = load_model(name), load_model(shared / "stopping" / f"{name}.json")
    for part in ("quiet", "intrusion", "reward_table", "end_table", "onset", "discount"):
        assert getattr(ours, part) == pytest.approx(getattr(theirs, part))


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.booleans())
def test_the_bounds_hold_against_simulation(random_model, seed, wild):
    model, rng = random_model(seed, wild), np.random.default_rng(seed)
    solution = solve_exact(model, 1e-3)
    mean, se = play(model, solution.policy, 4000, rng)
    assert solution.lower_bound - 4.5 * se - 1e-4 <= mean <= solution.upper_bound + 4.5 * se + 1e-4
    other = BeliefPolicy.from_thresholds(rng.uniform(0.05, 0.6, model.stops))
    mean, se = play(model, other, 4000, rng)
    value = evaluate(model, other, 300)
    assert value <= solution.upper_bound + 1e-9
    assert mean == pytest.approx(value, abs=4.5 * se + 1e-3)


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_the_bounds_hold_against_brute_force(random_model, seed):
    model = random_model(seed, wild=True, discount=0.35, values=2)
    solution, cut_off = solve_exact(model), np.abs(model.reward_table).max() * 0.35**13 / 0.65
    assert solution.lower_bound - cut_off <= tree_value(model, 12) <= solution.upper_bound + cut_off


def test_without_information_the_best_fixed_time_is_optimal():
    model = StoppingModel(1, 1.0, 0.05, [1.0], [1.0], Rewards(1, -1, -10, 0))
    quiet = 0.95 ** np.arange(200)
    best = (np.r_[0, np.cumsum(2 * quiet - 1)[:-1]] - 10 * quiet).max()
    solution = solve_exact(model, 1e-3)
    assert solution.lower_bound - 1e-9 <= best <= solution.upper_bound + 1e-9


def test_a_perfect_detector_stops_at_the_onset():
    model = StoppingModel(1, 1.0, 1e-6, [1, 0], [0, 1], Rewards(1, -1, -10, 5))
    assert solve_exact(model).value == pytest.approx(1e6 + 5, rel=1e-8)


def test_a_set_that_is_no_threshold_is_reported_as_it_is():
    model = StoppingModel(1, 0.9, 0.1, [0.7, 0.3], [0.3, 0.7], Rewards(-3, 1, 0, 0))
    solution = solve_exact(model)
    assert solution.thresholds == (None,)
    [[(low, high)]] = solution.policy.stopping_sets
    assert low == 0 < high < 1
    with pytest.raises(TocsinError, match="no threshold"):
        solve_thresholds(model)


def test_never_stopping_can_be_best_without_discount():
    solution = solve_exact(StoppingModel(2, 1.0, 0.1, [0.7, 0.3], [0.3, 0.7], Rewards(1, 0, -1, -1)))
    assert (solution.value, solution.upper_bound) == pytest.approx((10, 10))
    assert solution.policy.stopping_sets == [[], []]


@pytest.mark.parametrize(("onset", "value"), [(0.0, 10.0), (1.0, 1 + 0.9 * 5)])
def test_an_onset_that_is_certain_either_way(onset, value):
    solution = solve_exact(StoppingModel(1, 0.9, onset, [0.7, 0.3], [0.3, 0.7], Rewards(1, -1, -1, 5)))
    assert (solution.lower_bound, solution.upper_bound) == pytest.approx((value, value))


def test_sitting_through_an_endless_intrusion_is_worth_minus_infinity():
    assert evaluate(load_model("three-stops"), BeliefPolicy(((), (), ()))) == -np.inf


def test_many_observations_are_bounded_from_both_sides():
    model, rng = load_model("csle-default"), np.random.default_rng(0)
    # Noise that is all but the same in both states makes 19,900 distinct ratios, and adds no information.
    noise = rng.dirichlet(np.ones(199))
    tilted = noise * (1 + 1e-9 * rng.random(199))
    wide = replace(model, quiet=np.outer(model.quiet, noise), intrusion=np.outer(model.intrusion, tilted))
    solution = solve_exact(wide)
    assert solution.lower_bound <= 9.93806 <= solution.upper_bound <= solution.lower_bound + 1e-3


@pytest.mark.parametrize("onset", [1e-7, 1e-3])
@pytest.mark.parametrize("cost", [1e3, 1e14])
def test_rare_onsets_and_huge_costs_keep_their_precision(alert_model, onset, cost):
    model = alert_model(cost, 4, onset)
    solution = solve_exact(model, 2e-3)
    assert 0 < solution.upper_bound - solution.lower_bound <= 2e-3 * -solution.value
    assert solve_thresholds(model) == pytest.approx(solution.log_odds_thresholds, abs=0.15)


def test_quick_thresholds_rise_smoothly_with_the_cost(alert_model):
    thresholds = [solve_thresholds(alert_model(cost, 2)) for cost in np.geomspace(1e6, 1e7, 60)]
    assert 0 < np.diff(thresholds, axis=0).min() < np.diff(thresholds, axis=0).max() < 0.1


def test_bounds_that_miss_the_tolerance_say_so(caplog):
    solution = solve_exact(load_model("three-stops"), max_points=10)
    assert solution.lower_bound < 114.836 < solution.upper_bound
    assert "limit of 10 grid points" in caplog.text


def test_the_filter_is_bayes_rule():
    model = load_model("single-stop-uniform")
    assert beliefs(model, [0, 3, 5, 0]) == pytest.approx([5 / 29, 245 / 821, 1, 1])
    model = load_model("csle-default")
    begun, quiet = (0.5 * (1 - 0.325) + 0.5 * 0.1) * model.intrusion[40], 0.5 * 0.9 * model.quiet[40]
    assert to_belief(update(model, 0.0, 2, True, 40)) == pytest.approx(begun / (begun + quiet))
    with pytest.raises(TocsinError, match="0 to 99"):
        update(model, 0.0, 1, False, 100)


def test_the_solver_imports_nothing_heavy():
    code = (
        "import sys, tocsin.stopping.solvers.exact; print({'scipy', 'numba', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
