"""Make a project from a table: a desk for real items, or the experiment with stick creatures."""

import io
import os
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from tocsin.core.arrays import Ints
from tocsin.core.config import validate
from tocsin.core.database import open_database, transaction
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.files import AnyPath
from tocsin.core.tables import File, as_text, filled_rows, find_column
from tocsin.core.tables.cells import type_columns
from tocsin.core.units import parse_duration
from tocsin.triage.classifier import make_model
from tocsin.triage.consensus.answers import UNKNOWN
from tocsin.triage.crowd import as_frame, numbered
from tocsin.triage.desk import creatures
from tocsin.triage.desk.project import KIND, MIGRATIONS, Project, check_amount
from tocsin.triage.desk.settings import Design, Settings
from tocsin.triage.features import check_classes, classes_in, feature_columns, names_in, require_filled
from tocsin.triage.strategies import STRATEGIES

_ROWS_A_BLOB = 50_000


def create_project(
    path: AnyPath,
    data: File | pl.DataFrame,
    classes: Sequence[str] = (),
    *,
    gold: str | int | None = None,
    ignore: Sequence[str | int] = (),
    show: Sequence[str | int] = (),
    title: str | None = None,
    strategy: str = "dpal",
    classifier: str = "logistic",
    budget: float | None = None,
    lease: str | float = "30m",
    opinions: int = 3,
    hold_back: bool = False,
    seed: int = 0,
) -> Project:
    """Make a project. The column `gold` holds the labels that are known, and is neither shown nor a feature.

    The classifier learns from the other columns, less `ignore`; analysts see them all, or those in `show`.
    """
    frame, file = as_frame(data, text=True, keep_empty=True)  # so that items are numbered as the file's rows
    frame = as_text(frame)
    known = np.full(frame.height, UNKNOWN)
    if gold is not None:
        gold = find_column(frame, gold, file)
        names = names_in(type_columns(frame.select(gold)) if not classes else frame, gold)
        classes = classes or classes_in(names)
        known = numbered(names, classes)
        if len(strange := np.flatnonzero((known == UNKNOWN) & names.is_not_null().to_numpy())):
            row = int(strange[0])
            raise TocsinError(unknown("class", names[row], classes), file, f"column {gold!r}, row {row + 1}")
        if len(known) and (known != UNKNOWN)[filled_rows(frame)].all():
            raise TocsinError(f"every row has a label in {gold!r}; leave empty those that need one", file)
    if not classes:
        raise TocsinError("name the classes, as in --classes benign,malicious")
    shown = [find_column(frame, name, file) for name in show] or frame.columns
    if not (shown := [name for name in shown if name != gold]):
        raise TocsinError("there is no column to show to the analysts", file)
    chosen = {
        "title": title or Path(path).stem,
        "classes": check_classes(classes, file),
        "features": feature_columns(type_columns(frame), [gold, *ignore], file).columns,
        "shown": shown,
        "lease": parse_duration(lease),
    }
    options = {"strategy": strategy, "classifier": classifier, "opinions": opinions, "hold_back": hold_back}
    check_amount(budget, "budget")
    return _write(path, validate({**chosen, **options, "seed": seed}, Settings), frame, known, budget)


def create_experiment(
    path: AnyPath,
    data: File | pl.DataFrame,
    label: str | int,
    design: Design | None = None,
    *,
    classes: Sequence[str] = (),
    ignore: Sequence[str | int] = (),
    classifier: str = "logistic",
    seed: int = 0,
) -> Project:
    """Make an experiment from labelled rows, or from those of `classes` alone."""
    frame, file = as_frame(data)
    design = design or Design()
    names = require_filled(names_in(frame, find_column(frame, label, file)), "a class", file)
    present = classes_in(names)
    if strange := [name for name in classes if name not in present]:
        raise TocsinError(unknown("class", strange[0], present), file)
    real = check_classes(classes or present, file)
    features = feature_columns(frame, [label, *ignore], file)
    items = creatures.project(features, numbered(names, real), design, seed, file)
    settings = Settings(
        title="Creatures",
        classes=creatures.nonsense_names(len(real), seed),
        real_classes=real,
        features=list(creatures.TRAITS),
        shown=[],
        classifier=classifier,
        seed=seed,
        experiment=design,
    )
    return _write(path, settings, as_text(items), np.zeros(0, np.int64))


def _write(
    path: AnyPath, settings: Settings, items: pl.DataFrame, gold: Ints, budget: float | None = None
) -> Project:
    """Build the file aside, so that it appears whole. Only its owner may read it."""
    for name in settings.experiment.strategies if settings.experiment else [settings.strategy]:
        if name not in STRATEGIES:
            raise TocsinError(unknown("strategy", name, STRATEGIES))
    make_model(settings.classifier, len(settings.classes), settings.seed)
    target = Path(path)
    if os.path.lexists(target):
        raise TocsinError("this file exists already; choose another name", path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as folder:
        draft = Path(folder) / "project"
        draft.touch(0o600)
        with closing(open_database(draft, KIND, MIGRATIONS)) as database, transaction(database):
            database.execute("INSERT INTO project VALUES (?, ?)", (settings.model_dump_json(), budget))
            for part in items.iter_slices(_ROWS_A_BLOB):
                part.write_parquet(blob := io.BytesIO())
                database.execute("INSERT INTO items VALUES (?)", (blob.getvalue(),))
            known = [(item, label) for item, label in enumerate(gold.tolist()) if label != UNKNOWN]
            database.executemany("INSERT INTO gold (item, label) VALUES (?, ?)", known)
        draft.replace(target)
    return Project(target)
