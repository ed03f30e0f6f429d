"""Plans and decoys, carried out in the simulator."""

import math

import pytest

from tocsin.core.examples import EXAMPLES
from tocsin.invest import choose_decoys, from_network, harden, load_scenario, solve
from tocsin.netsim import load_network, simulate

COMPANY = EXAMPLES / "netsim" / "networks" / "company.yaml"


def test_chances_are_the_simulators_before_and_after():
    network = load_network(
        {"nodes": {"a": {"entry": True, "high_value": True, "vulnerability": 0.8}}, "edges": []}
    )
    for budget in (0, 0.3, 50):
        promised = solve(load_scenario(from_network(network), budget=budget)).true_loss
        lost = 1 - simulate({"max_steps": 1}, harden(network, {"a": budget}), "idle", 40_000).win_rate.mean
        assert promised == pytest.approx(max(36 / 101 / math.exp(budget), 20 / 101), rel=1e-4)
        assert lost == pytest.approx(promised, abs=0.012)


def test_decoys_cover_both_of_two_equal_routes():
    nodes = {"in": {"entry": True}, "a": {}, "b": {}, "spare": {}, "prize": {"high_value": True}}
    edges = [["in", "spare"], ["in", "a"], ["a", "prize"], ["in", "b"], ["b", "prize"]]
    assert sorted(
        (edge + 1) // 2 for edge in choose_decoys(load_network({"nodes": nodes, "edges": edges}), 2)
    ) == [1, 2]


def test_the_hardened_network_lasts_longer(cli, tmp_path):
    found = cli(
        "invest", COMPANY, "--budget", 1, "--decoys", 1, "--hardened", tmp_path / "hard.yaml", "--json"
    ).json
    before, after = load_network(COMPANY), load_network(tmp_path / "hard.yaml")
    assert [host.name for host in after.hosts[len(before.hosts) :]] == found["decoys"]
    assert [host.services for host in after.hosts[:-1]] == [host.services for host in before.hosts]
    lengths = [simulate({}, each, "idle", 2000).length for each in (before, after)]
    assert lengths[0].interval()[1] < lengths[1].interval()[0]
    assert "only a simulator's network" in cli("invest", "scada", "--hardened", tmp_path / "x.yaml").err
