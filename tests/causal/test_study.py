"""Ask and tell, saved studies, and the commands."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tocsin.causal import ModelWorld, Study, load_observations, load_problem
from tocsin.core.errors import TocsinError
from tocsin.core.examples import EXAMPLES

LOCKOUT = EXAMPLES / "causal" / "lockout"
DATA = LOCKOUT / "synthetic-observations.csv"


@pytest.fixture
def study(cli, tmp_path):
    path = tmp_path / "a.study"
    assert cli("study", "new", path, LOCKOUT / "problem.yaml", "--data", DATA, "--json").json["series"] == 60
    return path


@pytest.mark.parametrize(("name", "method"), [("missing", "dcbo"), ("confounded-bandit", "bandit")])
def test_a_study_reopened_at_every_step_matches_one_in_memory(tmp_path, name, method):
    world, path = ModelWorld(load_problem(name)), tmp_path / "a.study"
    live = Study(name, world.observe(None, 1), method=method, seed=3)
    Study(name, world.observe(None, 1), method=method, seed=3, path=path)
    for number in range(4 * world.problem.slices):
        asked = live.ask()
        assert Study.open(path).ask() == asked
        outcome, _ = world.trial(asked.schedule, 0, number)
        assert Study.open(path).tell(outcome) == live.tell(outcome)
        if number % 4 == 3:
            assert Study.open(path).advance() == live.advance()
    assert Study.open(path).schedule == live.schedule
    with pytest.raises(TocsinError, match="finished"):
        live.ask()


def test_format_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.study")) as database:
        database.executescript((Path(__file__).parent / "study-format-1.sql").read_text())
    study = Study.open(tmp_path / "old.study")
    assert [(t.number, t.stage, t.setting, t.outcome, t.se) for t in study.trials] == [
        (1, 0, {"X": 0.25}, 3.0, 0.0),
        (3, 0, {"X": 0.5}, 1.0, 0.0),
        (4, 1, {}, 2.0, None),
    ]
    assert (study.known.chosen, study.cost, study.pending.stage) == ([{"X": 0.5}], 6, 1)
    assert np.isnan(study.known.observations["Y"]).sum() == 1


def test_two_writers_cannot_lose_a_trial(study):
    first, second = Study.open(study), Study.open(study)
    first.tell(1, setting={})
    with pytest.raises(TocsinError, match="another program"):
        second.tell(2, setting={})
    assert [trial.outcome for trial in Study.open(study).trials] == [1]
    assert second.trials == ()


def test_ask_and_tell_on_the_command_line(cli, study):
    asked = cli("study", "ask", study, "--json").json
    assert cli("study", "ask", study, "--json").json == asked
    assert (
        cli("study", "tell", study, "-2.5", "--se", "0", "--json").json["best"]["setting"] == asked["setting"]
    )
    told = cli("study", "tell", study, "-900", "--se", "0", "--set", "lockout=3", "--json").json
    assert (told["schedule"], told["cost"]) == ([{"lockout": 3}], asked["cost"] + 1)
    assert cli("study", "forget", study, 2, "--json").json["best"]["outcome"]["mean"] == -2.5
    done = cli("study", "next", study, "--json").json
    assert (done["finished"], done["schedule"]) == (True, [asked["setting"]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tell", 1], "no trial is waiting"),
        (["tell", "nan", "--set", "none"], "finite"),
        (["tell", 1, "--set", "lockout=31"], "expected 0 to 30"),
        (["tell", 1, "--set", "lockuot=1"], "did you mean 'lockout'"),
        (["tell", 1, "--set", "lockout"], "NAME=VALUE"),
        (["next"], "no trial yet"),
        (["forget", 4], "no trial 4"),
        (["observe", DATA], "already has"),
        (["new", LOCKOUT / "problem.yaml"], "would destroy"),
    ],
)
def test_bad_input_changes_nothing(cli, study, arguments, message):
    before = study.read_bytes()
    run = cli("study", arguments[0], study, *arguments[1:])
    assert (run.code, message in run.err, study.read_bytes() == before) == (2, True, True), run.err


def test_other_files_are_not_studies(cli, tmp_path):
    assert "not a Tocsin study" in cli("study", "ask", DATA).err
    assert cli("study", "ask", tmp_path / "none").code == 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("second_factor -> tickets", "loss -> guesses", "cycle: guesses -> breaches -> loss -> guesses"),
        ("target: loss", "target: los", "target: unknown variable 'los'; did you mean 'loss'"),
        ("  lockout: {", "  lock: {", "controls: unknown variable 'lock'"),
        ("second_factor -> tickets", "patches -> tickets", "unknown column 'patches'"),
        ("high: 30", "high: 0", "controls.lockout: expected `low` below `high`"),
    ],
)
def test_bad_problems_are_refused_by_name(cli, tmp_path, old, new, message):
    (tmp_path / "p.yaml").write_text((LOCKOUT / "problem.yaml").read_text().replace(old, new))
    run = cli("study", "new", tmp_path / "a.study", tmp_path / "p.yaml", "--data", DATA)
    assert (run.code, message in run.err) == (2, True), run.err
    assert not (tmp_path / "a.study").exists()


def test_a_request_to_observe_can_be_met_or_declined():
    problem = load_problem(LOCKOUT / "problem.yaml").changed(observe={"cost": 0.5, "most": 1})
    study = Study(problem)
    assert study.ask().kind == "observe"
    study.observe(DATA)
    assert (study.cost, study.ask().kind) == (0.5, "trial")
    assert Study(problem).ask(may_observe=False).kind == "trial"


def test_series_are_read_in_any_order_and_from_one(tmp_path):
    (tmp_path / "a.csv").write_text("Episode;Step;x\nb;2;4,5\na;1;1\nb;1;3\nc;2;\n")
    found = load_observations(tmp_path / "a.csv", ["X"], 2)["X"]
    np.testing.assert_array_equal(found, [[1, np.nan], [3, 4.5], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("slice,X\n0,1\n", "no column 'series'"),
        ("series,slice,X\n1,0,1\n1,0,2\n", "row 2: series 1 has this slice twice"),
        ("series,slice,X\n1,0,1\n1,3,2\n", "row 2: found 3"),
        ("series,slice,X\n1,1,1\n1,2,2\n", "could start at 0 or at 1"),
        ("series,slice,X\n1,0,1\n1,1,high\n", "high"),
    ],
)
def test_bad_tables(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(TocsinError, match=message):
        load_observations(tmp_path / "a.csv", ["X"], 3)


def test_intervene_repeats_exactly(cli):
    first, second = (
        cli("intervene", "independent", "--method", "cbo", "--trials", 3, "--replicates", 2, "--json").json
        for _ in range(2)
    )
    assert first["regret"] == second["regret"]
    assert sum(each["mean"] for each in first["regret"]) == pytest.approx(first["total_regret"]["mean"])
    assert len(first["regret"]) == 3
    assert first["seconds"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cybr"], "did you mean 'cyber'"),
        (["stationary", "--method", "dbco"], "did you mean"),
        (["stationary", "--trials", 5000], "1 to 300"),
        (["stationary", "--replicates", 0], "0 replicates"),
        ([LOCKOUT / "problem.yaml"], "tocsin study new"),
    ],
)
def test_intervene_refuses(cli, arguments, message):
    run = cli("intervene", *arguments)
    assert (run.code, message in run.err) == (2, True), run.err


def test_reports_draw_in_a_browser(cli, study, page, tmp_path):
    cli("study", "tell", study, 50, "--se", 1, "--set", "lockout=3")
    cli("study", "show", study, "--report", tmp_path / "study.html")
    cli(
        "intervene",
        "missing",
        "--replicates",
        2,
        "--against",
        "bo,random",
        "--report",
        tmp_path / "runs.html",
    )
    for name, charts in (("study", 6), ("runs", 6)):
        page.goto((tmp_path / f"{name}.html").as_uri())
        page.wait_for_selector(".main-svg")
        text = page.inner_text("body")
        assert all(
            title in text for title in ("Convergence", "schedule", "The graph", "The fitted mechanisms")
        )
        for chart in page.query_selector_all("figure"):
            chart.scroll_into_view_if_needed()
        page.wait_for_function(f"() => document.querySelectorAll('.js-plotly-plot').length == {charts}")
