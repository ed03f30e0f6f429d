"""What a lead sees of a project, and what an analyst sees of their own work."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tocsin.core.intervals import wilson_interval
from tocsin.triage.consensus.answers import DECLINED, UNKNOWN
from tocsin.triage.crowd import skill_table
from tocsin.triage.desk.project import Person
from tocsin.triage.desk.service import Desk
from tocsin.triage.desk.team_state import TeamState

_DISAGREEMENTS = 100
_GALLERY = 8


@dataclass(frozen=True)
class Skill:
    """An estimated accuracy on one class, with its 95% interval."""

    label: str
    accuracy: float
    low: float
    high: float


@dataclass(frozen=True)
class AnalystSummary:
    """`worth` is the value per unit cost of the analyst's next answer, as a share of the team's best."""

    name: str
    team: int
    active: bool
    cost: float
    answered: int
    declined: int
    spent: float
    worth: float
    skills: list[Skill]


@dataclass(frozen=True)
class Disagreement:
    """`answers` are pairs of analyst and label."""

    item: int
    fields: list[tuple[str, str]]
    answers: list[tuple[str, str]]
    label: str
    confidence: float


@dataclass(frozen=True)
class SettledItem:
    """An item whose label a lead has ruled on."""

    item: int
    fields: list[tuple[str, str]]
    label: str


@dataclass(frozen=True)
class TeamResult:
    """In an experiment: how often the team was right after practice, and its classifier on the held-out rows."""

    team: int
    strategy: str
    members: int
    answers: int
    spent: float
    human_accuracy: float | None
    test_accuracy: float | None


@dataclass(frozen=True)
class Overview:
    """`disagreements` lists the least sure of the `disputed` items that no lead has settled.

    `rulings` lists those that a lead has, the latest first.
    """

    title: str
    items: int
    labelled: int
    gold: int
    answers: int
    spent: float
    budget: float | None
    weights: dict[str, float]
    analysts: list[AnalystSummary]
    disputed: int
    disagreements: list[Disagreement]
    teams: list[TeamResult]
    rulings: list[SettledItem]


def overview(desk: Desk) -> Overview:
    settings, people = desk.project.settings, desk.project.people("NOT lead")
    analysts, teams, labelled = [], [], np.zeros(desk.pool.size, bool)
    for team in sorted({0, *(person.team for person in people)}):
        state, members = desk.team_state(team), [person for person in people if person.team == team]
        with state.lock:
            state.refresh()
            beliefs = state.learner.beliefs
            labelled[beliefs.items[beliefs.labelled]] = True
            analysts += _summaries(desk, state, members)
            if desk.creatures and members:
                teams.append(_team_result(desk, state, members))
    state = desk.team_state(0)
    with state.lock:
        disputed, disagreements = (0, []) if desk.creatures else _disagreements(desk, state)
        weights = {} if desk.creatures else state.learner.weights
    rulings = [] if desk.creatures else desk.project.rulings()
    return Overview(
        title=settings.title,
        items=int(state.askable.sum()),
        labelled=int(labelled.sum()),
        gold=int((state.gold != UNKNOWN).sum()),
        answers=sum(person.answered for person in people),
        spent=sum(person.spent for person in people),
        budget=desk.project.budget,
        weights=weights,
        analysts=analysts,
        disputed=disputed,
        disagreements=disagreements,
        teams=teams,
        rulings=[SettledItem(item, desk.fields(item), label) for item, label in rulings],
    )


def team_skills(desk: Desk, state: TeamState, names: list[str]) -> pl.DataFrame:
    """By analyst and class. An experiment knows the truth, so there the answers after practice are counted."""
    classes, answers = desk.project.settings.classes, state.learner.answers
    table = skill_table(state.learner.beliefs.skills, names, classes)
    if desk.creatures is None:
        return table
    truth = desk.creatures.truth[answers.item]
    asked, right, declined = (
        np.bincount(answers.analyst * len(classes) + truth, counted, table.height)
        for counted in (np.ones(len(truth)), answers.label == truth, answers.label == DECLINED)
    )
    low, high = np.reshape([wilson_interval(*pair) for pair in zip(right, asked, strict=True)], (-1, 2)).T
    accuracy = np.where(asked > 0, right / np.maximum(asked, 1), 1 / len(classes))
    figures = {
        "accuracy": accuracy,
        "low": low,
        "high": high,
        "evidence": asked,
        "declines": declined / np.maximum(asked, 1),
    }
    return table.with_columns(
        pl.Series(name, values.round(4), pl.Float64) for name, values in figures.items()
    )


def _summaries(desk: Desk, state: TeamState, members: list[Person]) -> list[AnalystSummary]:
    answers, worth = state.learner.answers, state.snapshot.worth
    declined = np.bincount(answers.analyst[answers.label == DECLINED], minlength=len(members))
    table = team_skills(desk, state, [person.name for person in members])
    rows = table.select("class", "accuracy", "low", "high").iter_slices(len(desk.project.settings.classes))
    return [
        AnalystSummary(
            *(person.name, person.team, person.active, person.cost, person.answered),
            declined=int(declined[person.seat]),
            spent=person.spent,
            worth=float(worth[person.seat] / (worth.max() or 1)),
            skills=[Skill(*row) for row in skills.iter_rows()],
        )
        for person, skills in zip(members, rows, strict=True)
    ]


def _team_result(desk: Desk, state: TeamState, members: list[Person]) -> TeamResult:
    assert desk.creatures is not None
    answers, truth = state.learner.answers, desk.creatures.truth
    human = machine = None
    if len(answers.item):
        human = float((answers.label == truth[answers.item]).mean())
        machine = desk.creatures.test_accuracy(state.learner.model)
    strategy, spent = desk.project.settings.strategy_of(state.team), sum(person.spent for person in members)
    return TeamResult(state.team, strategy, len(members), len(answers.item), spent, human, machine)


def _disagreements(desk: Desk, state: TeamState) -> tuple[int, list[Disagreement]]:
    answers, classes = state.learner.answers, desk.project.settings.classes
    names = [person.name for person in desk.project.people("team = 0")]
    given = (answers.label != DECLINED) & (state.gold[answers.item] == UNKNOWN)
    disputed = np.unique(answers.item[given & ~state.learner.upheld()])
    if not len(disputed):
        return 0, []
    chances, sure, found = state.learner.chances(disputed), state.learner.confidence()[disputed], []
    for place in sure.argsort()[:_DISAGREEMENTS]:
        item = int(disputed[place])
        rows = np.flatnonzero(given & (answers.item == item))
        said = [(names[answers.analyst[row]], classes[answers.label[row]]) for row in rows]
        best = classes[chances[place].argmax()]
        found.append(Disagreement(item, desk.fields(item), said, best, float(sure[place])))
    return len(disputed), found


@dataclass(frozen=True)
class Progress:
    """In an experiment, `right` of the `scored` answers were right, and `gallery` has the latest of each class.

    `rests_until` is set while the next sitting may not start. A participant is never told their strategy.
    """

    name: str
    lead: bool
    title: str
    classes: list[str]
    answered: int
    experiment: dict[str, int] | None = None
    right: int = 0
    scored: int = 0
    gallery: dict[str, list[list[float]]] | None = None
    rests_until: str | None = None


def progress(desk: Desk, person: Person) -> Progress:
    settings = desk.project.settings
    basics = person.name, person.lead, settings.title, settings.classes, person.answered
    if not (settings.experiment and desk.creatures):
        return Progress(*basics)
    query = "SELECT item, label, revealed FROM answers WHERE person = ? AND revealed IS NOT NULL ORDER BY id"
    seen = desk.project.rows(query, person.id)
    gallery = {
        name: desk.creatures.traits[[item for item, _, truth in seen if truth == number][-_GALLERY:]].tolist()
        for number, name in enumerate(settings.classes)
    }
    plan = settings.experiment.model_dump(include={"practice", "rounds", "sittings"})
    right = sum(label == truth for _, label, truth in seen)
    return Progress(*basics, plan, right, len(seen), gallery, desk.rests_until(person))
