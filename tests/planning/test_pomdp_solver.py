"""The bounds, against brute force, simulation, published values and the exact stopping solver."""

from dataclasses import replace

import numpy as np
import pytest

from tocsin import stopping
from tocsin.core.errors import TocsinError
from tocsin.planning import Pomdp, load_pomdp, simulate, solve


def brute_force(model, steps, policy=None):
    """Bounds on the optimum, or on a policy's value, from the whole tree of histories up to `steps`."""

    def value(weights, left):
        if left == 0:
            return np.zeros(len(weights))
        after = np.einsum("ns,ast,atz->nazt", weights, model.transitions, model.emissions)
        later = value(after.reshape(-1, after.shape[-1]), left - 1).reshape(after.shape[:3]).sum(axis=2)
        by_action = weights @ model.rewards.T + model.discount * later
        return by_action[np.arange(len(weights)), policy.action(weights)] if policy else by_action.max(axis=1)

    tail = model.discount**steps / (1 - model.discount)
    return value(model.start[None], steps)[0] + tail * np.array([model.rewards.min(), model.rewards.max()])


@pytest.mark.parametrize("seed", range(12))
def test_bounds_against_brute_force(random_model, seed):
    model = random_model(seed, 2 + seed % 4, 2, 2, 0.4)
    solution, (low, high) = solve(model, 1e-5), brute_force(model, 9)
    assert solution.converged
    assert solution.lower_bound <= high + 1e-9
    assert solution.upper_bound >= low - 1e-9
    assert brute_force(model, 9, solution.policy)[1] >= solution.lower_bound - 1e-9


@pytest.mark.parametrize(("seed", "discount"), [(0, 0.9), (1, 0.95), (2, 0.999)])
def test_every_round_brackets_the_optimum(random_model, seed, discount):
    model = random_model(seed, 4, 3, 3, discount)
    solution = solve(model, 1e-3, seconds=60)
    _, lower, upper = solution.progress.T
    assert solution.converged
    assert lower.max() <= upper.min() + 1e-9
    if discount < 0.99:
        earned = simulate(solution.policy, 2000, seed)
        assert solution.lower_bound - 4 * earned.se < earned.mean < solution.upper_bound + 4 * earned.se


def test_an_early_stop_still_gives_bounds(tiger):
    hasty, full = solve(tiger, seconds=1e-9), solve(tiger, 1e-6)
    assert (hasty.converged, full.converged) == (False, True)
    assert hasty.lower_bound < full.lower_bound <= full.upper_bound < hasty.upper_bound
    assert full.lower_bound == pytest.approx(19.3714, abs=1e-4)
    assert full.policy.action([[0.5, 0.5], [0.99, 0.01], [0.01, 0.99]]).tolist() == [0, 2, 1]


@pytest.mark.parametrize(
    ("name", "value"), [("tiger_aaai", 1.9334), ("light_maze", 0.95**3), ("shuttle_95", 32.89)]
)
def test_the_classic_problems(shared, name, value):
    solution = solve(load_pomdp(shared / "pomdp" / f"{name}.pomdp"))
    assert [solution.lower_bound, solution.upper_bound] == pytest.approx([value, value], rel=1e-3)


@pytest.mark.parametrize("name", ["single-stop-uniform", "csle-default", "identified"])
def test_agreement_with_the_stopping_solver(tmp_path, name):
    model = stopping.load_model(name)
    stopping.export_pomdp(model, tmp_path / "model.pomdp")
    exact, general = (
        stopping.solve_exact(model),
        solve(load_pomdp(tmp_path / "model.pomdp"), 2e-3, seconds=60),
    )
    assert general.converged
    assert general.lower_bound <= exact.upper_bound + 1e-7
    assert general.upper_bound >= exact.lower_bound - 1e-7


def test_edges_of_the_discount(tiger):
    assert solve(replace(tiger, discount=0.0)).upper_bound == -1
    assert solve(replace(tiger, rewards=0 * tiger.rewards)).converged
    with pytest.raises(TocsinError, match="for ever"):
        solve(replace(tiger, discount=1.0))


def test_arrays_are_checked(tiger):
    with pytest.raises(TocsinError, match="expected the shapes"):
        Pomdp.of(tiger.transitions, tiger.emissions, tiger.rewards.T, 0.9)
    with pytest.raises(TocsinError, match="no chance"):
        load_pomdp("host").update([1, 0, 0], 0, 2)
