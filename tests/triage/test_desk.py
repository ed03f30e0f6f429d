import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
import skops.io

from tocsin.core.errors import TocsinError
from tocsin.core.tables import read_table
from tocsin.triage.desk import Conflict, Desk, Project, create_project, export, overview


@pytest.fixture
def samples(examples):
    return read_table(examples / "synthetic-samples.csv")


@pytest.fixture
def open_desk(tmp_path, samples):
    """A desk for the first `rows` samples, and its analysts."""
    desks = []

    def make(rows=60, costs=(1, 1), data=None, **options):
        data = samples.head(rows).drop("family") if data is None else data
        with create_project(
            tmp_path / "p.triage", data, sorted(samples["family"].unique()), **options
        ) as project:
            people = [project.add(f"analyst-{n}", cost) for n, cost in enumerate(costs)]
        desks.append(Desk(tmp_path / "p.triage"))
        return desks[0], *people

    yield make
    for desk in desks:
        desk.close()


def work(desk, people, say):
    """Take turns until nobody has a task. Returns the last states."""
    while True:
        turns = [desk.next(person) for person in people]
        if not any(turn.task for turn in turns):
            return [turn.state for turn in turns]
        for person, turn in zip(people, turns, strict=True):
            if turn.task:
                desk.answer(person, turn.task.lease, say(person, turn.task.item))


def test_leases_are_exclusive_and_outlive_the_desk(open_desk):
    desk, ana, bo = open_desk()
    task = desk.next(ana).task
    assert desk.next(bo).task.item != task.item
    with closing(Desk(desk.project.path)) as tomorrow:
        assert tomorrow.next(ana).task.lease == task.lease
        with pytest.raises(Conflict, match="no such lease"):
            tomorrow.answer(bo, task.lease, "miner")
        assert tomorrow.answer(ana, task.lease, "miner").item == task.item


def test_a_lapsed_item_goes_to_another_and_late_work_still_counts(open_desk, monkeypatch):
    desk, ana, bo = open_desk(rows=1)
    task = desk.next(ana).task
    assert desk.next(bo).state == "wait"
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert desk.next(bo).task.item == task.item
    assert not desk.answer(ana, task.lease, "miner").repeated


def test_late_work_cannot_break_the_budget(open_desk, monkeypatch):
    desk, ana, bo = open_desk(budget=1)
    task = desk.next(ana).task
    assert desk.next(bo).state == "wait"
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    desk.answer(bo, desk.next(bo).task.lease, "miner")
    with pytest.raises(Conflict, match="lease ran out"):
        desk.answer(ana, task.lease, "miner")


def test_a_repeat_counts_once_and_a_correction_replaces(open_desk, tmp_path):
    desk, ana, _ = open_desk()
    task = desk.next(ana).task
    assert [desk.answer(ana, task.lease, "miner").repeated for _ in range(2)] == [False, True]
    with pytest.raises(Conflict, match="correct"):
        desk.answer(ana, task.lease, "adware")
    desk.answer(ana, task.lease, "adware", correct=True)
    assert (overview(desk).answers, overview(desk).spent) == (1, 1)
    labels, answers, *_ = map(read_table, export(desk, tmp_path, ["labels.csv", "answers.csv"]))
    assert labels.row(task.item, named=True)["label"] == "adware"
    assert answers.select("label", "cost", "replaced").rows() == [
        ("miner", 1, "true"),
        ("adware", 0, "false"),
    ]
    answers.drop("replaced").write_csv(tmp_path / "answers.csv")  # as the first release wrote it
    assert "replaced" in export(desk, tmp_path, ["answers.csv"])[0].read_text()


def test_budget_and_allowance_hold_and_the_budget_can_be_raised(open_desk):
    desk, ana, bo = open_desk(costs=(1, 3), budget=20)
    people = [ana, bo, desk.project.add("cy", allowance=2)]
    assert work(desk, people, lambda *_: "miner") == ["spent"] * 3
    assert (overview(desk).spent, desk.project.person("cy").spent) == (20, 2)
    with Project(desk.project.path) as other:
        other.set_budget(21)
    assert desk.next(ana).task


@pytest.mark.parametrize("strategy", ["dpal", "uncertainty", "dpal-teach"])
def test_work_ends_with_every_item_labelled_and_refusals_passed_on(open_desk, samples, strategy):
    desk, *people = open_desk(rows=30, strategy=strategy)
    states = work(
        desk, people, lambda person, item: None if (person.seat + item) % 3 == 0 else samples["family"][item]
    )
    view = overview(desk)
    assert (states, view.labelled) == (["done", "done"], 30)
    assert sum(analyst.declined for analyst in view.analysts) > 0


def test_gold_is_hidden_tests_the_analysts_and_settles_disputes(open_desk, samples):
    data = samples.head(60).with_columns(pl.when(pl.int_range(60) < 20).then("family").alias("family"))
    desk, ana, bo = open_desk(data=data, gold="family")
    assert "family" not in dict(desk.next(ana).task.fields)
    assert "family" not in desk.project.settings.features
    work(desk, [ana, bo], lambda person, item: samples["family"][item] if person == ana else "miner")
    view = overview(desk)
    good, lazy = ({skill.label: skill.accuracy for skill in analyst.skills} for analyst in view.analysts)
    assert good["adware"] > 0.7 > 0.4 > lazy["adware"]
    disputed = view.disagreements[0]
    assert disputed.label == samples["family"][disputed.item]
    desk.project.set_gold(disputed.item, "dropper")
    assert overview(desk).disputed == view.disputed - 1


def test_hold_back_keeps_the_dear_analyst_waiting_while_a_cheap_one_works(open_desk):
    desk, cheap, dear = open_desk(costs=(1, 50), hold_back=True)
    desk.next(cheap)
    assert desk.next(dear).state == "wait"


@pytest.mark.parametrize("classifier", ["logistic", "forest"])
def test_the_exported_model_predicts_class_names_from_the_table(open_desk, samples, tmp_path, classifier):
    desk, *people = open_desk(rows=300, budget=80, classifier=classifier)
    work(desk, people, lambda _, item: samples["family"][item])
    files = {path.name: path for path in export(desk, tmp_path / "out")}
    model = skops.io.load(files["model.skops"], trusted=["numpy.dtype", "sklearn.tree._tree.Tree"])
    assert (model.predict(samples[300:]) == samples["family"][300:].to_numpy()).mean() > 0.6
    guessed = read_table(files["labels.csv"]).filter(labelled_by="model")
    assert model.predict(guessed).tolist() == guessed["label"].to_list()


def test_exports_keep_text_as_text(open_desk, tmp_path):
    texts = ["=1+1", "@SUM(A1)", 'two\nlines, "quoted"', "007", "<b>x</b>"]
    desk, ana = open_desk(costs=[1], data=pl.DataFrame({"label": texts, "n": ["1.10"] * 5}))
    evil = desk.project.add("=cmd")
    work(desk, [ana, evil], lambda *_: "miner")
    files = export(desk, tmp_path / "out")
    labels = read_table(files[0], text=True)
    assert labels.select("label", "n", "tocsin_label").rows() == [(text, "1.10", "miner") for text in texts]
    assert not any(
        cell.startswith(("=", "@"))
        for file in files[:3]
        for cell in file.read_text().replace("\n", ",").split(",")
    )


def test_a_project_is_private_never_overwritten_and_versioned(open_desk, samples, tmp_path):
    path = open_desk()[0].project.path
    assert {file.stat().st_mode & 0o077 for file in tmp_path.iterdir()} == {0}
    with pytest.raises(TocsinError, match="exists already"):
        create_project(path, samples, ["a", "b"])
    with pytest.raises(TocsinError, match="no such project"):
        Project(tmp_path / "typo.triage")
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(TocsinError, match="a newer Tocsin"):
        Project(path)


def test_the_commands_from_table_to_export(cli, examples, tmp_path):
    path = tmp_path / "mail.triage"
    made = cli(
        "triage", "create", examples / "synthetic-mail.csv", "--gold", "known", "-o", path, "--json"
    ).json
    assert made["classes"] == ["benign", "phishing", "spam"]
    people = cli("triage", "add", path, "ana", "--team", examples / "specialists.yaml", "--json").json[
        "people"
    ]
    assert len({person["token"] for person in people}) == 5
    assert not any(people[0]["token"].encode() in file.read_bytes() for file in tmp_path.iterdir())
    assert "already here" in cli("triage", "add", path, "bo", "ANA").err
    assert cli("triage", "token", path, "ana", "--revoke").code == 0
    analysts = cli("triage", "status", path, "--json").json["analysts"]
    assert [(a["cost"], a["active"]) for a in analysts] == [
        (1, False),
        (1, True),
        (1, True),
        (1, True),
        (5, True),
    ]
    labels = read_table(cli("triage", "export", path, "--json").json["files"][0])
    assert labels.filter(labelled_by="gold")["label"].to_list() == labels["known"].drop_nulls().to_list()


def test_an_answer_that_the_machine_overrules_is_marked_and_shown_to_the_lead(open_desk, samples, tmp_path):
    desk, ana = open_desk(rows=200, costs=[1], budget=150)
    work(desk, [ana], lambda _, item: samples["family"][item + (item % 5 == 0)])
    overruled = read_table(export(desk, tmp_path, ["labels.csv"])[0]).filter(labelled_by="overruled")
    assert (overruled["label"] == samples["family"][overruled["item"]]).mean() > 0.7
    assert {each.item for each in overview(desk).disagreements} == set(overruled["item"])


def test_a_lowered_budget_is_never_overspent(open_desk):
    desk, ana, bo = open_desk(costs=(2, 2), budget=10)
    desk.next(ana), desk.next(bo)
    desk.project.set_budget(3)
    first, second = desk.next(ana).task, desk.next(bo).task
    desk.answer(ana, first.lease, "miner")
    with pytest.raises(Conflict, match="budget was lowered"):
        desk.answer(bo, second.lease, "miner")
    assert desk.next(bo).limit == "budget"
    assert desk.next(desk.project.add("cy", 1)).task
    desk.project.set_budget(1)
    assert (desk.project.spent, desk.project.budget) == (2, 2)


def test_format_1_keeps_its_gold_and_gains_its_rulings(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "stored/1/mail.triage", tmp_path)
    with closing(sqlite3.connect(path)) as old, old:
        assert old.execute("PRAGMA user_version").fetchone() == (1,)
        old.executemany("INSERT INTO gold (item, label) VALUES (?, ?)", [(0, 1), (29, 0), (29, -1)])
        gold = old.execute("SELECT * FROM gold").fetchall()
    with Project(path) as project:
        assert project.rows("SELECT id, item, label FROM gold") == gold
        assert project.rulings() == [(0, project.settings.classes[1])]


def test_create_links_to_the_given_url(cli, examples, tmp_path):
    command = "triage", "create", examples / "synthetic-mail.csv", "--gold", "known", "-o", tmp_path / "p"
    assert cli(*command, "--url", "desk.example").code == 2
    [lead] = cli(*command, "--url", "https://desk.example/mail", "--json").json["people"]
    assert lead["link"] == f"https://desk.example/mail/#token={lead['token']}"


@pytest.mark.parametrize("units", ["id,name,class", "(-),,", "string,string,category"])
def test_a_row_of_units_is_no_answer(cli, examples, tmp_path, units):
    header, rest = (examples / "synthetic-answers.csv").read_text().split("\n", 1)
    (tmp_path / "a.csv").write_text(f"{header}\n{units}\n{rest}")
    assert "row of units" in cli("triage", "aggregate", tmp_path / "a.csv").err
