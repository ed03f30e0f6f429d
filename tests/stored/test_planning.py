"""The network defender, and the POMDP and network policies, as their first formats stored them."""

from pathlib import Path

import numpy as np
import pytest

from tocsin.netsim import load_defender, simulate
from tocsin.planning import load_policy
from tocsin.twin import loop

STORED = Path(__file__).parent / "1"


def test_a_network_defender_plays_as_it_did():
    result = simulate("containment", "ring:4", load_defender(STORED / "network-defender.json"), 20)
    assert result.reward.mean == pytest.approx(-268.5)


def test_a_pomdp_policy_opens():
    policy = load_policy(STORED / "pomdp-policy.json")
    assert policy.value(policy.model.start) == pytest.approx(-9.330818)
    assert policy.model.actions[policy.action([0, 0, 1])] == "restore"


def test_a_network_policy_opens():
    policy = loop.load_policy(STORED / "network-policy.json")
    assert policy.site.names == ["web", "jump", "database"]
    assert policy.model.frees[loop.ACTIONS.index("restore")].tolist() == [1, 0]
    lingering_on_jump = np.eye(6)[[[0, 4, 0]]]
    assert [loop.ACTIONS[each] for each in policy.decide(lingering_on_jump)[0]] == ["wait", "restore", "wait"]
