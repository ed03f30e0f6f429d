import json

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_digits

from tocsin.core.tables import read_table
from tocsin.triage import Team, simulate
from tocsin.triage.features import feature_columns, fit_encoder
from tocsin.triage.team import SimulatedCrowd

ONE = Team(analysts=[{"name": "ana", "accuracy": 0.95}])


@pytest.fixture
def run(cli, examples):
    def simulate(*extra, data=examples / "synthetic-samples.csv", team=examples / "specialists.yaml"):
        flags = ["--label", "family", "--budget", 60, "--replicates", 2, "--points", 4]
        return cli("triage", "simulate", data, *flags, *(["--team", team] if team else []), *extra)

    return simulate


def test_the_command_repeats_exactly_and_its_report_draws(run, tmp_path, page):
    first = run("--json", "--report", tmp_path / "report.html").json["strategies"]
    assert first == run("--json").json["strategies"]
    assert (
        first["dpal"]["runs"]
        != run("--json", "--seed", 1, "--strategy", "dpal").json["strategies"]["dpal"]["runs"]
    )
    for curve in first.values():
        assert curve["cost"] == [0, 15, 30, 45, 60]
        assert curve["accuracy"] == pytest.approx(np.mean(curve["runs"], axis=0))
        assert curve["low"][-1] <= curve["accuracy"][-1] <= curve["high"][-1]
    page.goto((tmp_path / "report.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert "4 simulated analysts" in page.inner_text("header")
    assert page.locator(".chart").first.locator(".legendtext").all_text_contents() == list(first)
    assert len(first) > 4
    assert sorted(page.locator(".figures dt").all_text_contents()) == sorted(first)


def test_dpal_halves_the_cost_on_digits_with_specialists():
    pixels, digit = load_digits(return_X_y=True)
    juniors = [{"name": n, "accuracy": {"default": 0.8, 2 * n: 0.95, 2 * n + 1: 0.95}} for n in range(5)]
    team = Team(analysts=[*juniors, {"name": "senior", "cost": 5, "accuracy": 0.98}])
    data = pl.DataFrame(np.column_stack([pixels, digit]))
    found = simulate(data, -1, team, 300, replicates=2, strategies=["dpal", "uncertainty"]).strategies
    assert found["dpal"].cost_to_reach(found["uncertainty"].accuracy.max()) < 150


def test_labels_that_are_noise_cannot_be_learned():
    rng = np.random.default_rng(0)
    data = pl.DataFrame(rng.normal(size=(300, 40))).with_columns(label=rng.integers(2, size=300))
    found = simulate(data, "label", ONE, 200, replicates=2, strategies=["dpal"], points=2)
    assert found.strategies["dpal"].accuracy[-1] < 0.62


def test_text_is_learned():
    rng = np.random.default_rng(0)
    kind = rng.integers(2, size=150)
    text = [" ".join(f"w{word}" for word in rng.integers(25 * k, 25 * k + 40, 8)) for k in kind]
    found = simulate(pl.DataFrame({"text": text, "kind": kind}), "kind", ONE, 40, replicates=1, points=2)
    assert found.strategies["dpal"].accuracy[-1] > 0.9


def test_names_constants_and_gaps_do_no_harm():
    frame = pl.DataFrame(
        {"id": list("abcdef"), "same": [1] * 6, "size": [1, 2, None, 4, 5, 6], "os": list("xxyyxy")}
    )
    features = fit_encoder(feature_columns(frame, []))[1]
    assert features.shape == (6, 3)
    assert features[:, 0].std() == pytest.approx(1)


def test_a_replay_asks_only_what_was_recorded(run, examples):
    answers = examples / "synthetic-answers.csv"
    replay = ["--answers", answers, "--id", "sample", "--strategy", "dpal,random", "--budget", 5000, "--json"]
    found = run(*replay, team=None).json
    assert found["replayed"]
    for curve in found["strategies"].values():
        assert 520 < sum(curve["spent"].values()) < 680  # two thirds of the 900 answers are about the pool
        assert curve["accuracy"][-1] > 0.7


def test_a_replay_without_features_measures_the_labels(examples):
    truth = read_table(examples / "synthetic-samples.csv").select("sample", "family").head(300)
    options = {
        "answers": examples / "synthetic-answers.csv",
        "id_column": "sample",
        "strategies": ["dpal", "random"],
    }
    found = simulate(truth, "family", None, 900, replicates=1, points=3, **options)
    assert found.measure == "labels"
    assert found.strategies["dpal"].accuracy[-1] > found.strategies["random"].accuracy[-1] > 0.7


def test_simulated_analysts_err_decline_and_improve_as_their_file_says():
    truth = np.arange(6000) % 3
    steady = {"name": "a", "accuracy": {"x": 0.9, "default": 0.4}, "declines": {"z": 0.5}}
    team = Team(analysts=[steady, {"name": "b", "accuracy": 0.5, "learning": 0.1, "ceiling": 0.9}])
    crowd = SimulatedCrowd(team, "xyz", truth, 0)
    said = np.array([crowd.ask(item, 0) for item in range(6000)])
    shares = np.array([np.bincount(said[truth == c] + 1, minlength=4) / 2000 for c in range(3)])
    expected = [[0, 0.9, 0.05, 0.05], [0, 0.3, 0.4, 0.3], [0.5, 0.15, 0.15, 0.2]]
    assert shares == pytest.approx(np.array(expected), abs=0.03)
    for item in (0, 3):
        crowd.ask(item, 1)
    assert crowd.accuracy[1] == pytest.approx([0.9 - 0.4 * 0.81, 0.5, 0.5])


@pytest.mark.parametrize(
    ("analyst", "message"),
    [
        (
            {"accuracy": {"minre": 0.9}},
            "team.json, analysts[0].accuracy: unknown class 'minre'; did you mean 'miner'",
        ),
        ({"accuracy": {"miner": 0.9}}, "no value for the class 'adware'"),
        ({"accuracy": 95}, "found 95"),
        ({}, "needs an accuracy"),
        ({"accuracy": 1, "cost": 0}, "analysts[0].cost: found 0"),
        ({"accuracy": 1, "cost": 61}, "found a budget of 60"),
    ],
)
def test_a_bad_team_is_explained(run, tmp_path, analyst, message):
    (tmp_path / "team.json").write_text(json.dumps({"analysts": [{"name": "ana", **analyst}]}))
    result = run(team=tmp_path / "team.json")
    assert (result.code, message in result.err) == (2, True), result.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--strategy", "dpl"], "did you mean 'dpal'"),
        (["--strategy", "only:nobody"], "unknown analyst 'nobody'"),
        (["--classifier", "tree"], "unknown classifier"),
        (["--label", "sample"], "found 600 classes"),
        (["--budget", "nan"], "found a budget of nan"),
        (["--test-share", "1"], "leaves too few"),
    ],
)
def test_bad_flags_are_explained(run, flags, message):
    result = run(*flags)
    assert (result.code, message in result.err) == (2, True), result.err


def test_a_stray_word_among_numbers_is_an_error(run, examples, tmp_path):
    lines = (examples / "synthetic-samples.csv").read_text().splitlines()
    (tmp_path / "data.csv").write_text("\n".join([*lines, "s,1,1,many,1,1,1,1,1,miner"]))
    assert "column 'connections', row 601: found 'many'" in run(data=tmp_path / "data.csv").err


def test_aggregate_writes_labels_that_beat_the_vote(cli, examples, tmp_path):
    answers, labels = examples / "synthetic-answers.csv", tmp_path / "labels.csv"
    assert cli("triage", "aggregate", answers, "-o", labels).code == 0
    truth = read_table(examples / "synthetic-samples.csv")["family"][:300]
    vote = read_table(answers).group_by("item").agg(pl.col("label").mode().sort().first()).sort("item")
    assert (read_table(labels)["label"] == truth).mean() > (vote["label"] == truth).mean()
    assert "would destroy the input" in cli("triage", "aggregate", labels, "-o", labels).err
