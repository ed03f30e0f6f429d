"""Model files, stored policies, and `tocsin solve` on them."""

import json

import numpy as np
import pytest

from tocsin.core.errors import TocsinError
from tocsin.core.examples import EXAMPLES
from tocsin.planning import load_policy, load_pomdp, save_pomdp, solve

HOST = (EXAMPLES / "planning" / "host.yaml").read_text()
EVERY_FORM = """# every form that the format has
discount : 0.9
values: cost
states: a b
   c
actions: 2
observations: T no
start exclude: c
T: 0 identity
T:1 uniform
T: 1 : a
0.25 0.75 0  # a row
T: 1 : 2 reset
O: * uniform
O: 0
1 0
0.333 0.666
0 1
O: 1 : c : T 1e0
O: 1 : c : no 0
R: * : * : * : * 1
R: 1 : a : b
4 8
R: 0 : b
0 0  3 6  0 0
"""


def read(tmp_path, text, name="model.pomdp", **options):
    (tmp_path / name).write_text(text, **options)
    return load_pomdp(tmp_path / name)


def same(one, other):
    return all(
        np.allclose(getattr(one, k), getattr(other, k))
        for k in ("transitions", "emissions", "rewards", "start")
    )


def test_every_form_of_cassandras_format(tmp_path):
    model = read(tmp_path, EVERY_FORM)
    assert model.start.tolist() == [0.5, 0.5, 0]
    assert np.allclose(model.transitions, [np.eye(3), [[0.25, 0.75, 0], [1 / 3] * 3, [0.5, 0.5, 0]]])
    assert np.allclose(model.emissions, [[[1, 0], [1 / 3, 2 / 3], [0, 1]], [[0.5, 0.5], [0.5, 0.5], [1, 0]]])
    assert np.allclose(model.rewards, [[-1, -5, -1], [-4.75, -1, -1]])
    assert same(model, read(tmp_path, EVERY_FORM, encoding="utf-8-sig", newline="\r\n"))
    save_pomdp(model, tmp_path / "again.pomdp")
    assert same(model, load_pomdp(tmp_path / "again.pomdp"))


@pytest.mark.parametrize(
    ("start", "chances"),
    [
        ("start: b", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start include: a 2", [0.5, 0, 0.5]),
        ("start: 0 1 0", [0, 1, 0]),
    ],
)
def test_starts(tmp_path, start, chances):
    assert read(tmp_path, EVERY_FORM.replace("start exclude: c", start)).start.tolist() == chances


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.9\n", "1.5\n", "line 2: found 1.5"),
        ("values: cost", "values: costs", "line 3: .*did you mean 'cost'"),
        ("values:", "valeus:", "line 3: .*did you mean 'values'"),
        ("   c\n", "   a\n", "line 4: .*each once"),
        ("actions: 2", "actions: 2\nactions: 3", "line 7: .*second time"),
        ("actions: 2\n", "", "line 8: found no line `actions:`"),
        ("states: a b\n   c", "states: 900000\n", "line 4: .*at most"),
        ("exclude: c", ": 0.5 0.6 0", "line 8: found a sum of 1.1"),
        ("T: 1 : a", "T: 1 : d", "line 11: unknown state 'd'"),
        ("0.25 0.75 0", "0.25 0.75", "line 11: found 2 numbers"),
        ("0.25 0.75 0", "0.25 0,75 0", "line 12: found '0,75'"),
        ("0.25 0.75 0", "0.25 nan 0", "line 12: found 'nan'"),
        ("0.25 0.75 0", "-0.25 1.25 0", "line 12: found a negative chance"),
        ("0.333 0.666", "0.3 0.6", "line 17: found a sum of 0.9 in the emissions of action 0 and state b"),
        ("T: 0 identity", "", "line 25, the end: found a sum of 0 in the transitions"),
        ("R: 0 : b\n0 0  3 6  0 0\n", "R: 0 :", "line 24: "),
        ("R: * : * : * : * 1", "R: * 1", "line 21: expected"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(tmp_path, old, new, message):
    with pytest.raises(TocsinError, match=f"model.pomdp, {message}"):
        read(tmp_path, EVERY_FORM.replace(old, new))


def test_no_damage_to_a_file_gives_another_kind_of_error(tmp_path):
    rng, words, refused = np.random.default_rng(0), EVERY_FORM.replace("\n", " \n ").split(" "), 0
    for _ in range(400):
        damaged = list(words)
        damaged[rng.integers(len(words))] = rng.choice(
            ["", ":", "*", "7", "²", "uniform", "start", "R:", "\0"]
        )
        try:
            read(tmp_path, " ".join(damaged[: rng.integers(1, 3 * len(words))]))
        except TocsinError as error:
            refused += str(error.place).startswith("line ") or pytest.fail(str(error))
    assert refused > 200


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("clean: 0.95", "clean: 0.5", "line 10, transitions.wait.clean: found a sum of 0.55"),
        (
            "malware: 0.9",
            "malwear: 0.9",
            "line 23, emissions.check.compromised.malwear: .*did you mean 'malware'",
        ),
        ("restore: -10", "restore: [1, 2]", "line 27, rewards.restore: found a list of 2"),
        ("discount: 0.95", "discount: 2", "line 3, discount: found 2"),
        ("[wait, check,", "[wait, wait,", "line 5, actions: found a name twice"),
    ],
)
def test_a_broken_yaml_model(tmp_path, old, new, message):
    with pytest.raises(TocsinError, match=message):
        read(tmp_path, HOST.replace(old, new), "model.yaml")


def test_yaml_tables():
    model = load_pomdp("host")
    assert model.rewards.tolist() == [[0, 0, -4], [-0.5, -0.5, -4.5], [-10] * 3]
    assert model.transitions[:, 1].tolist() == [[0.1, 0.6, 0.3], [0.1, 0.6, 0.3], [1, 0, 0]]


def test_the_command_solves_saves_and_simulates(cli, tmp_path):
    policy, export, report = tmp_path / "policy.json", tmp_path / "host.pomdp", tmp_path / "report.html"
    found = cli("solve", "host", "-o", policy, "--export", export, "--report", report, "--json").json
    assert found["value"] == found["lower_bound"] == solve(load_pomdp("host")).lower_bound
    assert cli("solve", export, "--json").json["upper_bound"] == pytest.approx(found["upper_bound"], rel=1e-3)
    assert "The first decisions" in report.read_text()
    again = cli("solve", policy, "--episodes", 2000, "--json").json
    assert again["value"] == pytest.approx(found["value"])
    assert abs(again["simulated"]["mean"] - found["value"]) < 4 * again["simulated"]["se"]
    assert "does not apply to a POMDP" in cli("solve", "host", "--method", "ppo").err
    assert "does not apply to a stopping model" in cli("solve", "three-stops", "-o", policy).err
    assert "would destroy" in cli("solve", export, "--export", export).err
    stored = json.loads(policy.read_text())
    policy.write_text(json.dumps(stored | {"vectors": stored["vectors"][1:]}))
    with pytest.raises(TocsinError, match="a vector for each"):
        load_policy(policy)


def test_numbers_may_be_quoted(tmp_path):
    text = (EXAMPLES / "planning" / "host.yaml").read_text()
    (tmp_path / "host.yaml").write_text(text.replace("restore: -10", 'restore: "-1e1"'))
    assert (load_pomdp(tmp_path / "host.yaml").rewards == load_pomdp("host").rewards).all()
