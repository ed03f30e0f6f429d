"""Defenders, recorded episodes, the command and its pages."""

import copy
import json
import subprocess
import sys

import numpy as np
import pytest

from tocsin.core.errors import TocsinError
from tocsin.netsim import Batch, Rollout, compare, load_episode, load_mode, record_episode, simulate
from tocsin.netsim.batch import make_board
from tocsin.netsim.engine.parts import unused_parts
from tocsin.report.netsim.summary import verdict
from tocsin.report.page import read_header

CLEARLY = 0.9999


def test_rollout_beats_random_play_and_improves_on_the_heuristic():
    found = compare("deception", "office", ["random", "heuristic", "rollout"], 20).results
    assert found["rollout"].gain(found["random"]).interval(CLEARLY)[0] > 0
    assert found["rollout"].gain(found["heuristic"]).interval()[0] > 0


@pytest.mark.parametrize("observe", [["compromised_status", "attacked_nodes"], ["red_agent_skill"]])
def test_planners_cannot_see_what_blue_cannot(observe):
    mode = load_mode("deception").model_dump() | {
        "observe": observe,
        "redraw": ["entry", "high_value", "vulnerabilities"],
    }
    batch, rng = Batch(mode, "office", 40), np.random.default_rng(0)
    batch.play("heuristic", 8)
    other = copy.deepcopy(batch)
    nodes, real = other.nodes, slice(0, 14)
    hidden = ["vulnerability", "initial", "entry", "high_value", "attacking", "exposure"]
    for field in hidden + ["seen", "attacked"] * (len(observe) == 1):
        nodes[field][:, real] = rng.permuted(nodes[field][:, real], axis=1)
    nodes["compromised"] = nodes["seen"] | (rng.random(nodes.shape) < 0.3)
    other.games["location"], other.games["zero_days"] = 3, 5
    assert (other.observe() == batch.observe()).all()
    chosen = Rollout()(batch)
    assert (Rollout()(other) == chosen).all()
    assert len(set(chosen)) > 1


def test_rollout_plans_for_a_reward_of_ones_own():
    def scans(turn):
        return 5.0 * (turn.action == "scan")

    mode = {
        "max_steps": 10,
        "lose": {"high_value": False},
        "rewards": {"win": 0},
        "detection": {"at_once": 1},
    }
    assert simulate(mode, "office", "rollout", 2, reward=scans).reward.mean == 45


def test_a_defender_of_ones_own():
    def nothing(batch):
        return batch.index("do_nothing")

    found = compare("standard", "office", ["idle", nothing], 50).results
    assert (found["nothing"].rewards == found["idle"].rewards).all()


def test_ppo_beats_random_play_and_can_be_stored(cli, tmp_path):
    game = ("simulate", "--mode", "containment", "--network", "plant", "--episodes", 200, "--json")
    stored, report = tmp_path / "ppo.json", tmp_path / "report.html"
    outputs = ("--save-defender", stored, "--report", report)
    found = cli(*game, "--defender", "ppo,random", "--train-steps", 60_000, *outputs).json
    assert found["gain"]["mean"] > 5 * found["gain"]["se"]
    assert found["discount"] == 0.7
    assert "How ppo learned" in report.read_text()
    assert cli(*game, "--defender", stored, "--batch-size", 7).json["reward"] == found["reward"]
    assert "was trained on" in cli("simulate", "--defender", stored).err


def test_a_recorded_episode_is_one_of_those_simulated(tmp_path):
    result = simulate("deception", "office", "random", 4, seed=2)
    episode = record_episode("deception", "office", "random", 3, seed=2)
    assert len(episode.frames) - 1 == result.lengths[3]
    assert episode.total == result.rewards[3] == pytest.approx(sum(frame.reward for frame in episode.frames))
    for before, after in zip(episode.frames, episode.frames[1:], strict=False):
        taken = {attack.target for attack in after.attacks if attack.succeeded}
        assert set(after.compromised) - {after.node} == (set(before.compromised) | taken) - {after.node}
    episode.save(tmp_path / "episode.json")
    assert load_episode(tmp_path / "episode.json") == episode


def test_a_damaged_episode_is_refused(tmp_path):
    path = tmp_path / "episode.json"
    record_episode("standard", "office").save(path)
    stored = json.loads(path.read_text())
    stored["frames"][1]["seen"] = [99]
    path.write_text(json.dumps(stored))
    with pytest.raises(TocsinError, match="damaged"):
        load_episode(path)


def test_the_command_reports_what_the_function_finds(cli, tmp_path):
    (tmp_path / "own.py").write_text("def flat(turn):\n    return 1\n")
    found = cli(
        "simulate", "--defender", "idle", "--defender", "random", "--episodes", 50, "--seed", 3, "--json"
    ).json
    result = simulate("standard", "office", "idle", 50, seed=3)
    for key in ("length", "reward", "win_rate"):
        assert found[key] == found["defenders"]["idle"][key] == vars(getattr(result, key))
    assert found["steps_per_second"] > 0
    assert found["gain"]["mean"] == pytest.approx(
        result.reward.mean - found["defenders"]["random"]["reward"]["mean"]
    )
    own = cli(
        "simulate",
        "--mode",
        "containment",
        "--defender",
        "heuristic",
        "--reward",
        f"{tmp_path}/own.py:flat",
        "--json",
    )
    assert own.json["reward"]["mean"] == 24
    waves = cli("simulate", "--defender", "idle", "--sine-wave", "--episodes", 50, "--seed", 3, "--json").json
    assert waves["length"] != found["length"]
    assert "heuristic leads" in cli("simulate", "--episodes", 50).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--defender", "ppo,rolout"], "did you mean 'rollout'"),
        (["--defender", "idle,idle"], "each once"),
        (["--episodes", 0], "expected 1 to"),
        (["--mode", "missing.json"], "missing.json: cannot be read"),
        (["--network", "ring:600", "--replay", "r.html"], "up to 500"),
        (["--save-defender", "d.json"], "add --defender ppo"),
        (["--report", "a.html", "--replay", "a.html"], "same name"),
        (["--mode", "mode.json", "--save-episode", "mode.json"], "would destroy"),
        (["--reward", "flat"], "FILE.py:NAME"),
    ],
)
def test_the_command_refuses(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mode.json").write_text("{}")
    run = cli("simulate", *arguments)
    assert (run.code, run.out) == (2, "")
    assert message in run.err


def test_the_pages_in_a_browser(cli, page, tmp_path):
    name = "</script><img src=x onerror=alert(1)>"
    network = {"name": name, "nodes": {name: {"entry": True}, "b": None, "c": {"high_value": True}}}
    (tmp_path / "net.json").write_text(json.dumps(network | {"edges": {"b": [name, "c"]}}))
    (tmp_path / "mode.yaml").write_text("attacker: {always_succeeds: true}\ndetection: {at_once: 0}")
    replay, report = tmp_path / "replay.html", tmp_path / "report.html"
    game = (
        "--mode",
        tmp_path / "mode.yaml",
        "--network",
        tmp_path / "net.json",
        "--defender",
        "idle,heuristic",
    )
    assert cli("simulate", *game, "--episodes", 20, "--replay", replay, "--report", report).code == 0
    assert read_header(replay).kind == "replay"
    page.goto(replay.as_uri())
    page.keyboard.press("ArrowRight")
    assert f"Red takes {name} by a basic attack" in page.inner_text("#story")
    assert page.locator("#scene .node.hidden").count() == 1
    page.click("#back")
    page.keyboard.press("Space")
    assert page.inner_text("#play") == "Pause"
    page.fill("#step", "1")
    page.check("#blind")
    assert page.locator("#scene .node.hidden").count() == 0
    page.click("#play")
    page.get_by_text("Blue loses").wait_for()
    page.select_option("#defender", index=1)
    page.fill("#step", "2")
    assert f"Blue makes {name} safe" in page.inner_text("#story")
    page.goto(report.as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert page.locator(".chart .main-svg").count() >= 3


@pytest.mark.parametrize(("mode", "episodes"), [("standard", 8), ("dcbo", 20)])
def test_rollout_mends_the_heuristics_habits(shared, mode, episodes):
    game = (shared / "netsim" / "mode_dcbo.json", shared / "netsim" / "net_default18.json")
    found = compare(*game if mode == "dcbo" else (mode, "office"), ["heuristic", "rollout"], episodes).results
    assert found["rollout"].gain(found["heuristic"]).interval(0.99)[0] > 0


@pytest.mark.parametrize("episodes", [10, 100])
@pytest.mark.parametrize(
    ("mode", "defender"), [("standard", "heuristic"), ("standard", "random"), ("deception", "heuristic")]
)
def test_the_printed_intervals_cover_the_truth(mode, defender, episodes):
    """The heuristic seldom loses, so that most small runs see no loss."""
    truth = compare(mode, "office", ["idle", defender], 20_000, seed=1000).results
    board = make_board(mode, "office")
    covered = []
    for seed in range(100):
        idle, own = compare(
            board.mode, board.networks, ["idle", defender], episodes, seed=seed
        ).results.values()
        claims = own.reward_interval, own.win_interval, own.gain_interval(idle)
        facts = truth[defender].reward, truth[defender].win_rate, truth[defender].gain(truth["idle"])
        covered.append([low <= fact.mean <= high for (low, high), fact in zip(claims, facts, strict=True)])
    assert np.mean(covered, axis=0).min() >= 0.89


def test_equal_defenders_are_seldom_told_apart():
    def other(batch):
        return rng.integers(batch.board.actions, size=batch.size)

    rng = np.random.default_rng(0)
    runs = [compare("containment", "plant", ["random", other], 12, seed=seed) for seed in range(60)]
    assert sum(" leads " in verdict(run) for run in runs) <= 6


def test_a_lean_engine_plays_the_same_games():
    flags = ["simulate", "--defender", "random", "--episodes", "50", "--json"]
    lean = json.loads(subprocess.check_output([sys.executable, "-m", "tocsin", *flags]))
    assert lean["reward"] == vars(simulate("standard", "office", "random", 50).reward)
    unused = {mode: unused_parts(make_board(mode, "office").rules) for mode in ("deception", "waves")}
    assert not {"decoys", "isolation", "spread", "infection", "weights"} & set(unused["deception"])
    assert not {"wave", "entries", "weights"} & set(unused["waves"])


def test_a_game_may_be_all_grace_period():
    assert simulate({"max_steps": 1, "grace_period": 1}, "office", "idle", 5).win_rate.mean == 1
