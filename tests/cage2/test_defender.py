"""The defenders, and the command that scores them."""

import subprocess
import sys

import numpy as np
import pytest

from tocsin.cage2 import ACTIONS, Batch, Defender, score
from tocsin.cage2.belief import first_beliefs, update
from tocsin.cage2.scoring import WINNER
from tocsin.cage2.value import action_values, features, load_network
from tocsin.core.errors import TocsinError


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    monkeypatch.setenv("TOCSIN_CORES", "1")


def episode(defender, attacker, steps, seed=0):
    batch = Batch(attacker, 1, np.random.default_rng(seed))
    return sum(batch.step([defender.get_action(batch.observe()[0], 145)])[0] for _ in range(steps))


def test_the_defender_beats_the_challenges_winner():
    found = score("tocsin", 100)
    assert found.total.mean - 2 * found.total.se > WINNER.mean
    assert found.rewards["sleep"][100].mean == 0


def test_the_general_planner_beats_the_best_simple_rule():
    assert score("planner", 3).total.mean > score("decoys", 300).total.mean + 50


def test_action_values_are_those_of_the_plain_network():
    rng, network = np.random.default_rng(0), load_network()
    batch, beliefs = Batch(["b-line", "meander"], 50, rng), first_beliefs(50, 512, np.arange(3))
    for _ in range(40):
        values = action_values(network, beliefs)
        actions = (np.isfinite(values) * rng.random(values.shape)).argmax(axis=1)
        hidden = np.maximum(features(beliefs, actions) @ network.first, 0)
        plain = np.maximum(hidden @ network.second + network.bias, 0) @ network.last
        cost = actions >= ACTIONS.index("Restore Defender")
        assert values[range(50), actions] == pytest.approx(plain - cost, abs=1e-3)
        batch.step(actions)
        update(beliefs, actions, batch.states["observation"].copy(), np.empty(50))


def test_it_notices_a_new_episode_without_being_told():
    defender = Defender()
    for seed, attacker in enumerate(["meander", "b-line", "b-line", "sleep", "meander"] * 2):
        episode(defender, attacker, 30, seed)
        assert defender.attackers()[attacker] == pytest.approx(1) or attacker == "sleep"


def test_it_keeps_defending_against_an_attacker_that_it_does_not_know():
    defender, seen = Defender(), np.zeros(52, int)
    defender.get_action(seen)
    seen[28:32] = [1, 1, 0, 1]  # the operational server, exploited on the first step
    assert ACTIONS[defender.get_action(seen)] == "Restore Op_Server0"
    assert sum(defender.attackers().values()) == 0
    with pytest.raises(TocsinError, match="52 zeros and ones"):
        defender.get_action({"success": True})


def test_it_needs_no_torch():
    code = "import sys, tocsin.cage2 as c; c.Defender(); assert not {'torch', 'gymnasium'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_command(cli, tmp_path):
    own = tmp_path / "own.py"
    own.write_text(
        "class Own:\n    def get_action(self, seen, space): return 140\n    def end_episode(self): pass\n"
    )
    found = cli("cage2", "--defender", f"{own}:Own", "--episodes", 2, "--json").json
    assert [each["mean"] for each in found["rewards"]["sleep"].values()] == [-30, -50, -100]
    cells = [each["mean"] for row in found["rewards"].values() for each in row.values()]
    assert found["total"]["mean"] == pytest.approx(sum(cells))
    assert (
        str(score("restore", 50, 3).total)
        in cli("cage2", "--defender", "restore", "--episodes", 50, "--seed", 3).out
    )
    assert "did you mean 'decoys'" in cli("cage2", "--defender", "decoy").err
