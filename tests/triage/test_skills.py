import itertools
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.core.errors import TocsinError
from tocsin.core.tables import read_table
from tocsin.triage import Answers, aggregate, dawid_skene
from tocsin.triage.consensus.accuracy import AccuracyModel
from tocsin.triage.consensus.skills import information, one_coin


def crowd(accuracy, items, seed=0):
    """Everyone answers everything. `accuracy` is by analyst and class."""
    rng = np.random.default_rng(seed)
    analysts, classes = accuracy.shape
    truth = rng.integers(classes, size=items)
    item, analyst = np.divmod(np.arange(items * analysts), analysts)
    wrong = (truth[item] + rng.integers(1, classes, len(item))) % classes
    label = np.where(rng.random(len(item)) < accuracy[analyst, truth[item]], truth[item], wrong)
    return Answers(item, analyst, label), (items, analysts, classes), truth


def test_skills_by_class_are_recovered_and_their_intervals_cover():
    accuracy = np.random.default_rng(1).uniform(0.5, 0.95, (8, 4))
    covered = []
    for seed in range(10):
        answers, shape, _ = crowd(accuracy, 400, seed)
        low, high = replace(
            dawid_skene(answers, shape).skills, doubt=0.0
        ).interval()  # these errors are independent
        covered.append((low <= accuracy) & (accuracy <= high))
        assert (high - low).max() < 0.3
    assert 0.92 < np.mean(covered) < 0.99


def test_posterior_is_bayes_rule_at_the_estimated_skills():
    answers, shape, _ = crowd(np.full((3, 3), 0.7), 60)
    found = dawid_skene(answers, shape, tolerance=1e-12)
    shares = found.posterior.sum(axis=0) + 1
    for item in range(60):
        said = answers.label[answers.item == item]
        joint = shares * np.prod([found.skills.confusion[k, :, a] for k, a in enumerate(said)], axis=0)
        assert found.posterior[item] == pytest.approx(joint / joint.sum(), abs=1e-3)


def test_gold_exposes_a_majority_that_is_wrong():
    answers, shape, truth = crowd(np.array([[0.1] * 2, [0.1] * 2, [0.95] * 2]), 100)
    assert (dawid_skene(answers, shape).labels == truth).mean() < 0.2
    gold = np.where(np.arange(100) < 45, truth, -1)
    assert (dawid_skene(answers, shape, gold).labels == truth)[45:].mean() > 0.9


def test_unchecked_answers_leave_the_interval_wide():
    answers = Answers(np.arange(500), np.zeros(500, int), np.arange(500) % 2)
    low, high = dawid_skene(answers, (500, 1, 2)).skills.interval()
    assert (high - low).min() > 0.6


def test_information_is_the_expected_squared_change_by_enumeration():
    rng = np.random.default_rng(0)
    belief, confusion = rng.dirichlet(np.ones(3), 4), rng.dirichlet(np.ones(3), (2, 3))
    expected = np.zeros((4, 2))
    for item, analyst, answer in itertools.product(range(4), range(2), range(3)):
        joint = belief[item] * confusion[analyst, :, answer]
        expected[item, analyst] += joint.sum() * ((joint / joint.sum() - belief[item]) ** 2).sum()
    assert information(belief, confusion) == pytest.approx(expected)
    assert information(belief, one_coin(np.array([1 / 3]), 3)) == pytest.approx(0, abs=1e-12)


def test_one_juniors_audits_count_for_the_others_and_not_for_the_senior():
    model, none = AccuracyModel(np.array([1.0, 1.0, 5.0]), 4), np.zeros(0, int)
    before, wide = model.estimate(none, none, np.zeros((4, 0)))
    known = np.tile(np.eye(4)[:, :1], 40)
    after, narrow = model.estimate(np.zeros(40, int), (np.arange(40) >= 12).astype(int), known)
    assert after[0] == pytest.approx(0.3, abs=0.06)
    assert after[1] < before[1] - 0.1
    assert after[2] == pytest.approx(before[2])
    assert narrow[0] < wide[0] / 2


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 2), st.integers(-1, 2)), min_size=1, max_size=30))
def test_any_answers_give_probabilities_whatever_their_order(rows):
    found = dawid_skene(Answers.of(rows), (6, 3, 3))
    assert found.posterior.sum(axis=1) == pytest.approx(1)
    assert found.skills.confusion.sum(axis=2) == pytest.approx(1)
    assert dawid_skene(Answers.of(rows[::-1]), (6, 3, 3)).posterior == pytest.approx(
        found.posterior, abs=1e-6
    )


def test_a_table_of_answers_as_people_type_it():
    rows = [
        ("a", "ana", "Spam"),
        ("a", "bo", "spam"),
        ("b", "ana", "spam"),
        ("b", "ana", "ham"),
        ("b", "bo", None),
    ]
    result = aggregate(pl.DataFrame(rows, ["Task", "Worker", "Answer"], orient="row"))
    assert [label.lower() for label in result.labels()["label"]] == ["spam", "ham"]
    declines = result.skills().group_by("analyst").agg(pl.max("declines")).sort("analyst")["declines"]
    assert declines[0] == 0 < declines[1]
    with pytest.raises(TocsinError, match="expected one of analyst, worker"):
        aggregate(pl.DataFrame({"item": [1], "who": [2], "label": [3]}))


@pytest.mark.parametrize(
    ("name", "truth", "peer"), [("dog", "truth", 680), ("duck", "truth", 96), ("music", "gold", 538)]
)
def test_real_crowds_match_crowd_kit(shared, name, truth, peer):
    known = read_table(shared / "crowd" / name / f"{truth}.csv.gz", text=True)
    known = dict(zip(known[:, 0], known[:, -1], strict=True))
    labels = aggregate(shared / "crowd" / name / "answer.csv.gz").labels()
    assert sum(known[item] == label for item, label, *_ in labels.iter_rows()) >= peer


def test_spellings_of_one_class_are_merged_or_warned_of(caplog):
    labels = ["caf\u00e9", "cafe\u0301", "CAF\u00c9 ", "caf\u00e9", "tea", "tea."]
    recorded = aggregate(pl.DataFrame({"item": range(6), "analyst": ["a"] * 6, "label": labels})).recorded
    assert recorded.classes == ["caf\u00e9", "tea", "tea."]
    assert recorded.answers.label.tolist() == [0, 0, 0, 0, 1, 2]
    assert "'tea' and 'tea.' count as two classes" in caplog.text
