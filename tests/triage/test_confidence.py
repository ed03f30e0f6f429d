"""Confidence and skill intervals against the truth, and the desk's figures against a count."""

from contextlib import closing

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from tocsin.core.errors import TocsinError
from tocsin.core.tables import read_table
from tocsin.triage import Answers, aggregate, dawid_skene
from tocsin.triage.desk import Design, Desk, create_experiment, create_project, export, overview


def crowd(misleading, items=1500, each=9):
    """Analysts are 85% right about what an item looks like, and some items look like another class."""
    rng = np.random.default_rng(0)
    truth, item = rng.integers(3, size=items), np.repeat(np.arange(items), each)
    lure = rng.beta(0.3, 1.2, items) * misleading
    seen = (truth[item] + (rng.random(len(item)) < lure[item])) % 3
    label = np.where(rng.random(len(item)) < 0.85, seen, rng.integers(3, size=len(item)))
    analyst = rng.random((items, 20)).argsort(axis=1)[:, :each].ravel()
    return Answers(item, analyst, label), (items, 20, 3), truth


def test_shared_errors_fool_bayes_rule_but_not_the_confidence():
    answers, shape, truth = crowd(misleading=True)
    found = dawid_skene(answers, shape)
    right = found.labels == truth
    assert right[found.posterior.max(axis=1) >= 0.99].mean() < 0.93
    assert right[found.confidence >= 0.9].mean() > 0.9
    assert roc_auc_score(right, found.confidence) > 0.7


@pytest.mark.parametrize("misleading", [False, True])
def test_gold_raises_confidence_only_where_errors_are_independent(misleading):
    answers, shape, truth = crowd(misleading)
    found = dawid_skene(answers, shape, np.where(np.arange(len(truth)) < 200, truth, -1))
    assert ((found.confidence[200:] >= 0.99).mean() > 0.3) != misleading
    assert (found.confidence[:200] == 1).all()


@pytest.mark.parametrize(
    ("name", "file"), [("dog", "truth"), ("duck", "truth"), ("face", "truth"), ("music", "gold")]
)
def test_confidence_holds_on_real_crowds(shared, name, file):
    known = read_table(shared / "crowd" / name / f"{file}.csv.gz", text=True)
    labels = aggregate(shared / "crowd" / name / "answer.csv.gz").labels()
    right = (labels["item"].replace_strict(known[:, 0], known[:, -1]) == labels["label"]).to_numpy()
    sure = labels["confidence"].to_numpy()
    assert right[sure >= 0.9].mean() >= 0.87
    assert sure.max() < 0.99
    assert roc_auc_score(right, sure) > roc_auc_score(right, labels["if_independent"])


def work(desk, name, choose):
    person, items = desk.project.person(name), []
    while (turn := desk.next(person)).task:
        desk.answer(person, turn.task.lease, choose(turn.task))
        items.append(turn.task.item)
        desk.refresh()
    return items


def test_the_desk_asks_until_more_answers_could_not_change_the_label(tmp_path):
    rows = pl.DataFrame({"id": [f"i{n}" for n in range(12)]})
    create_project(tmp_path / "p", rows, ["a", "b", "c", "d"], opinions=7).close()
    with closing(Desk(tmp_path / "p")) as desk:
        names = [desk.project.add(f"analyst{n}").name for n in range(7)]
        asked = [item for name in names for item in work(desk, name, lambda task: "abcd"[task.item % 4])]
        assert set(np.bincount(asked)) <= {4, 5}
        labels = read_table(export(desk, tmp_path / "out", ["labels.csv"])[0])
    assert labels["confidence"].is_between(0.75, 0.9).all()


def test_an_experiment_counts_skills_against_the_truth(tmp_path):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(rng.normal(size=(200, 4))).with_columns(kind=pl.Series(["x", "y"] * 100))
    create_experiment(tmp_path / "p", rows, "kind", Design(practice=2, rounds=8)).close()
    with closing(Desk(tmp_path / "p")) as desk:
        for name in ("busy", "absent"):
            desk.project.add(name)
        first = desk.project.settings.classes[0]
        work(desk, "busy", lambda task: first)
        export(desk, tmp_path / "out")
        view = overview(desk)
    skills = read_table(tmp_path / "out" / "skills.csv").filter(analyst="busy")
    assert skills["accuracy"].to_list() == [1, 0]
    assert skills["evidence"].sum() == 8
    assert [s.accuracy for a in view.analysts if a.name == "busy" for s in a.skills] == [1, 0]
    assert [t.human_accuracy for t in view.teams if t.answers] == [skills["evidence"][0] / 8]


def test_items_are_numbered_as_the_file_is_and_an_export_destroys_nothing(tmp_path):
    source = tmp_path / "labels.csv"
    source.write_text(text := "subject,size\nfirst mail,1\n,\nthird mail,9\nfourth mail,2\n")
    create_project(tmp_path / "p", source, ["a", "b"]).close()
    with closing(Desk(tmp_path / "p")) as desk:
        desk.project.add("analyst")
        assert sorted(work(desk, "analyst", lambda task: "ab"[task.item % 2])) == [0, 2, 3]
        with pytest.raises(TocsinError, match="would be destroyed"):
            export(desk, tmp_path)
        assert (source.read_text(), (tmp_path / "answers.csv").exists()) == (text, False)
        assert export(desk, tmp_path / "out") == export(desk, tmp_path / "out")
        (tmp_path / "out" / "model.skops").write_text("mine")
        with pytest.raises(TocsinError, match="would be destroyed"):
            export(desk, tmp_path / "out")
    assert read_table(tmp_path / "out" / "labels.csv")["labelled_by"][1] == "none"
