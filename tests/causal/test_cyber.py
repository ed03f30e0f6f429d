"""The cyber scenario, against closed forms."""

import numpy as np
import pytest

from tocsin.netsim.scenario import ISOLATION_PRICE, RESTORE_PRICE, CyberWorld, cyber_problem, play


def constant(p, i):
    return [{"P": p, "I": i}] * 25


def test_always_restoring_costs_one_node_for_each_success():
    vulnerability = np.linspace(0.2, 0.8, 601)
    success = (np.ceil(100 * 0.45**2 / (1.45 - vulnerability)) / 101).mean()
    seen = play(constant(1, 0), 4000, 1, measure=True)
    assert seen["T"].mean() == pytest.approx(success * (10**1.5 + 1), rel=0.02)
    assert (seen["H"] == 0).all()
    assert (seen["S"] == 10).all()


def test_idling_counts_nodes_as_the_paper_does():
    seen = play(constant(0, 0), 200, 1, measure=True)
    assert seen["C"] == pytest.approx((10 * (10 - seen["S"])) ** 1.5)
    assert seen["A"].max() == 0
    assert (np.diff(seen["C"]) >= 0).all()
    assert (seen["H"] <= 0.8 * seen["S"] + 1e-6).all()


def test_an_isolation_lasts_five_steps():
    schedule = constant(0, 1)[:1] + constant(0, 0)[:7]
    seen = play(schedule, 500, 1, measure=True)
    cut = seen["A"][:, 0] == 1
    assert cut.sum() > 50
    assert (seen["H"][cut, :5] == 0).all()
    assert (seen["H"][cut, 5] > 0).mean() > 0.99


def test_within_a_slice_acting_only_adds_its_own_cost():
    idle, busy = (play([{}] * 9 + [{"P": p, "I": 0}], 300, 2, measure=True) for p in (0, 1))
    assert busy["T"][:, -1] - idle["T"][:, -1] == pytest.approx(1.0 * (idle["C"][:, -1] > 0))


def test_each_attempt_is_paid_for_in_the_priced_form():
    seen = play(constant(0.25, 0.5), 2000, 3, measure=True, priced=True)
    assert seen["A"].mean() == pytest.approx(0.25 * RESTORE_PRICE + 0.75 * 0.5 * ISOLATION_PRICE, rel=0.02)


def test_the_best_schedule_is_a_trade_off():
    world = CyberWorld(cyber_problem())
    best = world.optimum([])
    assert all(0.1 < chance < 0.9 for chance in best[12].values())
    corners = [world.truth(constant(p, i)).sum() for p in (0, 1) for i in (0, 1)]
    assert world.truth(best).sum() < 0.95 * min(corners)


def test_regret_ranks_as_the_total_cost_does(cli):
    flags = ("--method", "bo", "--against", "random", "--blocks", 1, "--trials", 20, "--replicates", 2)
    found = cli("intervene", "cyber", *flags, "--json").json
    for method in found["methods"].values():
        assert sum(each["mean"] for each in method["regret"]) == pytest.approx(
            method["total"]["mean"] - found["optimum"]
        )
    assert found["total"]["mean"] < 1.05 * found["optimum"]
    assert found["gain_over_greedy"]["mean"] > found["optimum"]


def test_the_greedy_objective_has_all_25_slices(cli):
    found = cli(
        "intervene", "cyber-greedy", "--method", "bo", "--trials", 3, "--replicates", 1, "--json"
    ).json
    assert len(found["regret"]) == 25
    assert all(0 <= each["mean"] <= 1 for each in found["regret"])
