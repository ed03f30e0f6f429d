"""Files that leave a project: labels, answers, skills, the model, and an experiment's learning curves."""

import copy
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from tocsin.core.errors import TocsinError, unknown
from tocsin.core.files import AnyPath, atomic_write, refuse_overwrite
from tocsin.core.tables import read_table, write_csv
from tocsin.core.times import iso
from tocsin.triage.consensus.answers import DECLINED, UNKNOWN, Answers
from tocsin.triage.desk.overview import team_skills
from tocsin.triage.desk.service import Desk
from tocsin.triage.desk.team_state import TeamState

_CURVE_POINTS = 10


def label_table(desk: Desk) -> pl.DataFrame:
    """The project's table, with each row's label, its confidence, where it came from, and its answers."""
    state = desk.team_state(0)
    with state.lock:
        state.refresh()
        chances, answers, trained = (
            state.learner.chances(),
            state.learner.answers,
            len(state.learner.beliefs.labelled),
        )
        sure = state.learner.confidence()
        upheld = np.bincount(answers.item[state.learner.upheld()], minlength=desk.pool.size) > 0
    opinions = np.bincount(answers.item[answers.label != DECLINED], minlength=desk.pool.size)
    guessed = "model" if trained and not desk.pool.blank else "none"
    source = np.select(
        [state.gold != UNKNOWN, upheld, opinions > 0, ~state.askable],
        ["gold", "analysts", "overruled", "none"],
        guessed,
    )
    known = pl.Series(source != "none")
    added = {
        "item": pl.Series(np.arange(desk.pool.size)),
        "label": pl.Series(desk.project.settings.classes).gather(chances.argmax(axis=1)).set(~known, None),
        "confidence": pl.Series(sure.round(4)).set(~known, None),
        "labelled_by": pl.Series(source),
        "opinions": pl.Series(opinions),
    }
    table = desk.project.items
    for name, column in added.items():
        while name in table.columns:
            name = f"tocsin_{name}"
        table = table.with_columns(column.alias(name))
    return table


def answer_table(desk: Desk) -> pl.DataFrame:
    """Every answer in order, with its times. One that a later correction undid is marked `replaced`."""
    settings = desk.project.settings
    rows = desk.project.rows(
        "SELECT item, name, label, answers.cost, round, issued, answers.answered, seconds, team, "
        "answers.id < max(answers.id) OVER (PARTITION BY person, lease) "
        "FROM answers JOIN people ON people.id = person ORDER BY answers.id"
    )
    schema = {"item": int, "analyst": str, "label": int, "cost": float, "round": int}
    schema |= {"shown_at": float, "answered_at": float, "seconds": float, "team": int, "replaced": int}
    table = pl.DataFrame(rows, schema, orient="row")

    def each(name: str, function: Callable[..., object], kind: type[pl.DataType] = pl.String) -> pl.Series:
        return pl.Series(map(function, table[name]), dtype=kind)

    table = table.with_columns(
        label=each("label", lambda label: None if label == DECLINED else settings.classes[label]),
        shown_at=each("shown_at", lambda time: iso(int(time * 1e6))),
        answered_at=each("answered_at", lambda time: iso(int(time * 1e6))),
        seconds=pl.coalesce("seconds", pl.col("answered_at") - pl.col("shown_at")).round(3),
        replaced=pl.col("replaced") > 0,
    )
    design, creatures = settings.experiment, desk.creatures
    if not (design and creatures):
        return table.drop("team")
    return (
        table.drop("replaced")
        .with_columns(
            desk.project.items[table["item"]].drop("truth", "use").rename({"row": "source_row"}),
            strategy=each("team", settings.strategy_of),
            sitting=each("round", lambda turn: design.sitting_of(turn - 1), pl.Int64),
            truth=each("item", lambda item: settings.classes[creatures.truth[item]]),
            real_class=each("item", lambda item: settings.real_classes[creatures.truth[item]]),
        )
        .with_columns(right=pl.col("label").eq_missing(pl.col("truth")))
    )


def _states(desk: Desk) -> list[TeamState]:
    states = [
        desk.team_state(team)
        for team in sorted({0, *(person.team for person in desk.project.people("NOT lead"))})
    ]
    desk.refresh()
    return states


def skills_table(desk: Desk) -> pl.DataFrame:
    people, tables = desk.project.people("NOT lead"), []
    for state in _states(desk):
        names = [person.name for person in people if person.team == state.team]
        tables.append(team_skills(desk, state, names))
    return pl.concat(tables)


def curve_table(desk: Desk) -> pl.DataFrame:
    """For each team of an experiment, the classifier's test accuracy as its answers came in."""
    assert desk.creatures is not None
    rows = []
    for state in _states(desk):
        with state.lock:
            answers, learner = state.learner.answers, state.new_learner(state.learner.costs)
        strategy = desk.project.settings.strategy_of(state.team)
        for count in np.unique(np.linspace(0, len(answers.item), _CURVE_POINTS + 1).astype(int))[1:].tolist():
            learner.update(Answers(answers.item[:count], answers.analyst[:count], answers.label[:count]))
            cost = float(learner.costs[answers.analyst[:count]].sum())
            rows.append(
                (state.team, strategy, count, cost, round(desk.creatures.test_accuracy(learner.model), 4))
            )
    schema = {"team": int, "strategy": str, "answers": int, "cost": float, "test_accuracy": float}
    return pl.DataFrame(rows, schema, orient="row")


def write_model(desk: Desk, path: Path) -> None:
    """A scikit-learn pipeline from the table's columns to class names, in the skops format."""
    import skops.io
    from sklearn.pipeline import Pipeline

    state = desk.team_state(0)
    with state.lock:
        classifier = copy.deepcopy(state.learner.model.export())
    classifier.classes_ = np.array(desk.project.settings.classes)[classifier.classes_]
    with atomic_write(path) as file:
        file.write(skops.io.dumps(Pipeline([("features", desk.encoder), ("classifier", classifier)])))


_TABLES = {
    "labels.csv": label_table,
    "answers.csv": answer_table,
    "skills.csv": skills_table,
    "curves.csv": curve_table,
}


def available(desk: Desk) -> list[str]:
    """The files that this project can export now. A model needs features, and a label to learn from."""
    if desk.creatures:
        return ["answers.csv", "skills.csv", "curves.csv"]
    trained = desk.encoder is not None and len(_states(desk)[0].learner.beliefs.labelled) > 0
    return ["labels.csv", "answers.csv", "skills.csv", *["model.skops"] * trained]


def export(desk: Desk, folder: AnyPath, names: list[str] | None = None) -> list[Path]:
    """Write the files in `names`, or all that are available, into a folder."""
    possible = available(desk)
    if strange := [name for name in names or [] if name not in possible]:
        raise TocsinError(unknown("export", strange[0], possible))
    paths = [Path(folder) / name for name in names or possible]
    tables = {path: _TABLES[path.name](desk) for path in paths if path.name in _TABLES}
    for path in paths:
        refuse_overwrite(path, [desk.project.path])
        if path.exists() and not _is_export(path, tables.get(path)):
            raise TocsinError(
                "this file is no earlier export, and would be destroyed; export to another folder", path
            )
    for path in paths:
        if path in tables:
            write_csv(tables[path], path)
        else:
            write_model(desk, path)
    return paths


def _is_export(path: Path, table: pl.DataFrame | None) -> bool:
    """Whether a file has this table's columns or, if there is no table, the steps of an exported model."""
    try:
        if table is not None:
            found = read_table(path, header=True, text=True).columns
            return table.columns in (found, [*found, "replaced"])  # the first release wrote no such column
        with zipfile.ZipFile(path) as archive:
            schema = archive.read("schema.json")
    except (TocsinError, zipfile.BadZipFile, KeyError):
        return False
    return all(rb'"\"%b\""' % step in schema for step in (b"features", b"classifier"))
