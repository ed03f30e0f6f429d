import time
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from tocsin.core.tables import read_table
from tocsin.triage.desk import Conflict, Design, Desk, create_experiment, export, overview
from tocsin.triage.desk.creatures import nonsense_names
from tocsin.triage.desk.overview import progress


@pytest.fixture
def study(examples, tmp_path):
    def make(**design):
        create_experiment(
            tmp_path / "s", examples / "synthetic-samples.csv", "family", Design(**design)
        ).close()
        return closing(Desk(tmp_path / "s"))

    return make


def play(desk, person, right=True):
    items, classes = [], desk.project.settings.classes
    while task := desk.next(person).task:
        desk.answer(person, task.lease, classes[desk.creatures.truth[task.item] - (not right)], 1.5)
        items.append(task.item)
    return items


def test_assignment_is_balanced_in_every_block_and_random():
    design = Design(strategies=["dpal", "random", "blend"], team_size=2)
    for seed in range(5):
        assert Counter(design.team_of(arrival, seed) for arrival in range(12)) == dict.fromkeys(range(6), 2)
    assert {design.team_of(0, seed) for seed in range(30)} == {0, 1, 2}
    assert len(set(nonsense_names(100, 0))) == 100


def test_traits_are_uncorrelated_and_between_0_and_1(study):
    with study() as desk:
        traits = desk.creatures.traits
    assert 0 <= traits.min() < traits.max() <= 1
    assert np.abs(np.corrcoef(traits.T) - np.eye(3)).max() < 0.05


def test_practice_sittings_rest_and_the_export(study, tmp_path, monkeypatch, examples):
    with study(practice=4, rounds=8, sittings=2, rest=600, team_size=2) as desk:
        people = [desk.project.add(f"p{n}") for n in range(4)]
        first = [play(desk, person) for person in people]
        assert [len(items) for items in first] == [12] * 4
        assert sorted(desk.creatures.truth[first[0][:4]]) == [0, 1, 2, 3]
        assert desk.next(people[0]).state == "rest"
        later = time.time() + 601
        monkeypatch.setattr(time, "time", lambda: later)
        for person in people:
            play(desk, person, right=False)
        assert desk.next(people[0]).state == "done"
        seen = progress(desk, desk.project.person("p0"))
        assert (seen.right, seen.scored) == (12, 20)
        teams = [(t.strategy, t.members, t.answers, t.human_accuracy) for t in overview(desk).teams]
        assert teams == [("dpal", 2, 32, 0.5), ("uncertainty", 2, 32, 0.5)]
        answers, _, curves = map(read_table, export(desk, tmp_path / "out"))
        assert desk.creatures.askable[answers.filter(answers["sitting"] > 0)["item"]].all()
    assert answers.group_by("sitting").len().sort("sitting").rows() == [(0, 16), (1, 32), (2, 32)]
    assert set(answers["seconds"]) == {1.5}
    families = read_table(examples / "synthetic-samples.csv")["family"]
    assert families[answers["source_row"]].to_list() == answers["real_class"].to_list()
    assert curves.filter(answers=16)["test_accuracy"].min() > 0.4


def test_without_feedback_only_practice_is_revealed_and_answers_are_final(study):
    with study(practice=2, rounds=3, feedback=False) as desk:
        person, receipts = desk.project.add("p"), []
        while task := desk.next(person).task:
            receipts.append(desk.answer(person, lease := task.lease, desk.project.settings.classes[0]))
        assert [receipt.revealed is not None for receipt in receipts] == [True, True, False, False, False]
        assert sum(map(len, progress(desk, person).gallery.values())) == 2
        with pytest.raises(Conflict, match="no longer be changed"):
            desk.answer(person, lease, desk.project.settings.classes[1], correct=True)


def test_an_experiment_exports_while_one_team_has_not_answered(study, tmp_path):
    with study(practice=0, rounds=3) as desk:
        for person in (None, desk.project.add_many(count=2)[1]):
            rounds = len(play(desk, person)) if person else 0
            answers, skills, _ = export(desk, tmp_path / "out")
            assert len(answers.read_text().splitlines()) == 1 + rounds
            assert read_table(skills).height == 8
            assert len(overview(desk).teams) == 2
