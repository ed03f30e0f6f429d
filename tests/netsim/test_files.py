"""Modes and networks, in each form that users bring."""

import copy
import csv
import json

import networkx as nx
import pytest
import yaml

from tocsin.core.errors import TocsinError
from tocsin.core.examples import EXAMPLES
from tocsin.netsim import Batch, Host, connected, load_mode, load_network, mesh, p2p, ring, simulate, star
from tocsin.netsim.titan.keys import KEYS

TITAN = {
    "red": {
        "agent_attack": {"skill": {"use": True, "value": 0.7}, "attack_from": {"any_red_node": True}},
        "action_set": {
            "basic_attack": {"use": True, "likelihood": 2},
            "move": {"use": False, "likelihood": None},
        },
        "target_mechanism": {"prioritise_vulnerable_nodes": True},
    },
    "blue": {"action_set": {"scan": True, "restore_node": True}},
    "game_rules": {"max_steps": 30, "blue_loss_condition": {"high_value_node_lost": True}},
    "observation_space": {"compromised_status": True},
    "on_reset": {"choose_new_high_value_nodes": True},
    "rewards": {"for_loss": -10},
    "_doc_metadata": {"name": "mine", "uuid": "u-1"},
}
LEGACY = """
RED:
  red_uses_skill: True
  red_skill: 0.7
  red_can_attack_from_any_red_node: True
  red_uses_basic_attack_action: True
  basic_attack_action_likelihood: 2
  red_prioritises_vulnerable_nodes: True
  red_target_node:
BLUE: {blue_uses_scan: True, blue_uses_restore_node: True}
OBSERVATION_SPACE: {compromised_status: True}
GAME_RULES:
  max_steps: 30
  lose_when_high_value_target_lost: True
RESET: {choose_new_high_value_targets_on_reset: True}
REWARDS: {rewards_for_loss: -10}
"""
NETWORK = {
    "set_random_vulnerabilities": True,
    "random_high_value_node_preference": "FURTHEST_AWAY_FROM_ENTRY",
    "node_vulnerability_lower_bound": 0.1,
    "nodes": {
        "z": {"uuid": "z", "name": "web", "entry_node": True, "vulnerability": 0.25, "x_pos": 1, "y_pos": 2},
        "a": {
            "uuid": "a",
            "name": "db",
            "high_value_node": True,
            "vulnerability": 0.5,
            "x_pos": 3,
            "y_pos": 4,
        },
    },
    "edges": {"z": {"a": {}}, "a": {"z": {}}},
}
HOSTS = (Host("web", 0.25, True, False, (1, 2)), Host("db", 0.5, False, True, (3, 4)))


@pytest.fixture
def write(tmp_path):
    def save(name, content):
        dump = json.dumps if name.endswith("json") else lambda data: yaml.safe_dump(data, sort_keys=False)
        (tmp_path / name).write_text(content if isinstance(content, str) else dump(content))
        return tmp_path / name

    return save


def changed(**settings):
    mode = copy.deepcopy(TITAN)
    for path, value in settings.items():
        *groups, last = path.split("__")
        branch = mode
        for group in groups:
            branch = branch.setdefault(group, {})
        branch[last] = value
    return mode


def test_every_form_of_a_mode_reads_alike(write):
    forms = {"a.json": TITAN, "a.yaml": TITAN, "db.json": {"_default": {"1": TITAN}}, "mine.yaml": LEGACY}
    mode, *others = (load_mode(write(*form)) for form in forms.items())
    assert all(other == mode for other in others)
    assert (mode.attacker.skill, mode.attacker.targets, mode.attacker.actions) == (
        0.7,
        "vulnerable",
        {"basic_attack": 2},
    )
    assert (mode.defender.actions, mode.defender.decoys, mode.detection.failed_attack) == (
        ("restore", "scan"),
        1,
        0,
    )
    assert load_mode(write("short.json", mode.model_dump(mode="json"))) == mode


def test_the_key_table_is_yawning_titans(shared):
    rows = list(csv.DictReader((shared / "netsim" / "game-mode-keys.csv").read_text().splitlines()))
    assert {row["key"] for row in rows} == {path for path in KEYS if not path.startswith("placement")}
    for row in rows:
        key = KEYS[row["key"]]
        assert key.default == yaml.safe_load(row["default"])
        if (
            "unknown_compromise.chance.deceptive" not in row["key"]
        ):  # it shares its legacy name, and is unused
            assert key.legacy[:1] == tuple(filter(None, [row["legacy_name"]]))


def test_a_database_of_several_needs_a_name(write):
    other = changed(_doc_metadata={"name": "other"}, game_rules__max_steps=7)
    path = write("db.json", {"_default": {"1": TITAN, "2": other}})
    assert [load_mode(path, name).max_steps for name in ("mine", "u-1", "2", "other")] == [30, 30, 7, 7]
    with pytest.raises(TocsinError, match=r"--mode-name\. 1: mine; 2: other"):
        load_mode(path)
    with pytest.raises(TocsinError, match="did you mean 'other'"):
        load_mode(path, "othre")


def test_legacy_placement_fills_in_what_the_network_leaves_unsaid(write):
    extra = "  number_of_entry_nodes: 3\n  node_vulnerability_lower_bound: 0.4\n  node_vulnerability_upper_bound: 0.5\n"
    mode = write("old.yaml", LEGACY.replace("RESET", extra + "RESET"))
    batch = Batch(mode, "ring:9")
    assert batch.entry.sum() == 3
    assert ((batch.vulnerability[0, :9] >= 0.4) & (batch.vulnerability[0, :9] <= 0.5)).all()
    assert Batch(mode, NETWORK).board.rules["lowest"] == 0.1


@pytest.mark.parametrize(
    ("mode", "message"),
    [
        (changed(red__agent_attack__skil={}), "red.agent_attack: unknown key 'skil'; did you mean 'skill'"),
        (changed(game_rule={}), "did you mean 'game_rules'"),
        (changed(red__red_skill=1), "did you mean 'red.agent_attack.skill.value'"),
        (changed(max_steps=1), "did you mean 'game_rules.max_steps'"),
        (changed(rewards__function="standard_reward"), "did you mean 'standard_rewards'"),
        (changed(red__agent_attack__skill__value=1.5), "skill.value: found 1.5"),
        (changed(red__agent_attack__skill__value=True), "expected a number"),
        (changed(red__agent_attack__skill__value=None), "skill.use is on"),
        (changed(red__agent_attack__skill=0.5), "expected keys with values"),
        (changed(red__agent_attack__attack_from__only_main_red_node=True), "contradicts .*any_red_node"),
        (changed(red__agent_attack__attack_from__any_red_node=False), "only_main_red_node must be true"),
        (changed(red__action_set__basic_attack__use=False), "red has nothing to do"),
        (changed(red__target_mechanism={}), "cannot choose a target"),
        (changed(blue__action_set__isolate_node=True), "goes with blue.action_set.reconnect_node"),
        (changed(blue__action_set={}), "blue has no action"),
        (changed(blue__action_set__deceptive_nodes={"use": True, "max_number": 0}), "at least 1"),
        (
            changed(
                blue__action_set__make_node_safe={
                    "increases_vulnerability": True,
                    "gives_random_vulnerability": True,
                }
            ),
            "contradicts .*gives_random_vulnerability",
        ),
        (changed(game_rules__grace_period_length=3000), "at least game_rules.grace_period_length"),
        (
            changed(game_rules__blue_loss_condition__target_node_lost=True),
            "target_specific_node.target: found nothing",
        ),
        (changed(observation_space={}), "blue sees nothing"),
        (LEGACY.replace("red_skill", "red_skil"), "RED: unknown key 'red_skil'; did you mean 'red_skill'"),
        (LEGACY.replace("red_target_node:", "max_steps: 3"), "did you mean 'GAME_RULES.max_steps'"),
        (
            LEGACY.replace("blue_uses_scan", "blue_uses_isolate_node"),
            "goes with BLUE.blue_uses_reconnect_node",
        ),
        ({"atacker": {}}, "did you mean 'attacker'"),
        ({"defender": {"actions": ["scann"]}}, "did you mean 'scan'"),
        ({"attacker": {"actions": {"spred": 1}}}, "did you mean 'spread'"),
        ({"attacker": {"targets": "nearest"}}, "needs 'target'"),
        ({"defender": {"actions": ["decoy"]}}, "needs 'decoys'"),
        (NETWORK, "found a network"),
        ([1], "expected a mode"),
    ],
)
def test_a_bad_mode_is_refused(write, mode, message):
    with pytest.raises(TocsinError, match=f"bad.yaml.*{message}"):
        load_mode(write("bad.yaml", mode))


def test_an_odd_mode_is_played_with_a_warning(write, caplog):
    load_mode(write("odd.json", changed(blue__action_set__scan=False, red__target_mechanism__random=True)))
    assert "cannot scan" in caplog.text
    assert "prioritise_vulnerable_nodes is ignored" in caplog.text


def test_a_target_that_the_network_lacks_is_refused():
    with pytest.raises(TocsinError, match="did you mean 'database'"):
        Batch({"attacker": {"targets": "near", "target": "databse"}}, "office")


def test_every_form_of_a_network_reads_alike(write, tmp_path):
    network = load_network(write("net.json", NETWORK))
    assert (network.hosts, network.edges) == (HOSTS, ((0, 1),))
    assert (network.placement.high_value_preference, network.placement.vulnerability) == (
        "furthest",
        (0.1, 1),
    )
    nx.write_graphml(network.to_networkx(), tmp_path / "net.graphml")
    short = """
    nodes: {web: {entry: true, vulnerability: 0.25, x: 1, y: 2}, db: {high_value: true, vulnerability: 0.5, x: 3, y: 4}}
    edges: [[web, db]]
    """
    graph = nx.MultiDiGraph(network.to_networkx())
    for source in (
        write("db.json", {"_default": {"4": NETWORK}}),
        tmp_path / "net.graphml",
        write("s.yaml", short),
        graph,
    ):
        assert (load_network(source).hosts, load_network(source).edges) == (HOSTS, ((0, 1),))


def test_nodes_may_be_a_list_and_numbers():
    network = load_network({"nodes": [1, 2, "x"], "edges": {1: [2, "x"], 2: "x"}})
    assert ([host.name for host in network.hosts], network.edges) == (
        ["1", "2", "x"],
        ((0, 1), (0, 2), (1, 2)),
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("n.yaml", {"nodes": ["web", "db"], "edges": [["web", "dbb"]]}, "did you mean 'db'"),
        ("n.yaml", {"nodes": ["a", "a"], "edges": []}, "twice"),
        ("n.yaml", {"nodes": [], "edges": []}, "found 0 nodes"),
        ("n.yaml", {"nodes": {"a": {"vulnerability": 7}}, "edges": []}, "nodes.a.vulnerability: found 7"),
        ("n.yaml", {"nodes": {"a": {"entri": True}}, "edges": []}, "did you mean 'entry'"),
        ("n.json", NETWORK | {"node_vulnerability_upper_bound": 0.05}, "is above"),
        ("n.json", TITAN, "found a game mode"),
        ("n.graphml", "<graphml", "not valid GraphML"),
    ],
)
def test_a_bad_network_is_refused(write, name, content, message):
    with pytest.raises(TocsinError, match=f"{name}.*{message}"):
        load_network(write(name, content))


def test_generators():
    assert abs(len(mesh(400, 0.1).edges) - 7980) < 4 * 85
    assert mesh(30, 0.2, seed=1) == load_network("mesh:30,0.2,seed=1") != mesh(30, 0.2, seed=2)
    assert nx.is_tree(connected(50, 0).to_networkx())
    assert all(
        nx.is_connected(each.to_networkx()) for each in (connected(80, 0.02), star(5, 4, 0.1), p2p(9, 0.1, 0))
    )
    hub = star(3, 4, 1).to_networkx()
    assert (hub.degree[0], len(hub.edges)) == (3, 3 + 3 * 6)
    assert sum(i < 10 <= j for i, j in p2p(10, 0.5, 0.3).edges) == 3
    assert nx.is_isomorphic(ring(7).to_networkx(), nx.cycle_graph(7))
    assert abs(len(ring(1000, 0.3).edges) - 700) < 60


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("mseh:5", "did you mean 'mesh'"),
        ("mesh:5,2", "expected 0 to 1"),
        ("mesh:node=5", "did you mean 'nodes'"),
        ("mesh:five", "a whole number"),
        ("mesh:90000,0.5", "the limit is"),
        ("ring:1000000000", "expected 1 to"),
        ("ofice", "did you mean 'office'"),
    ],
)
def test_a_bad_recipe_is_refused(recipe, message):
    with pytest.raises(TocsinError, match=message):
        load_network(recipe)


@pytest.mark.parametrize(
    "mode", sorted((EXAMPLES / "netsim" / "modes").iterdir()), ids=lambda path: path.stem
)
@pytest.mark.parametrize("network", ["office", "plant", "star"])
def test_on_every_example_the_heuristic_beats_random_play(mode, network):
    assert load_mode(mode).cautions() == []
    heuristic, random = (simulate(mode, network, name, 200) for name in ("heuristic", "random"))
    assert heuristic.gain(random).interval(0.9999)[0] > 0
