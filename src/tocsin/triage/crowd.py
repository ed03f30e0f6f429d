"""Tables of answers that people gave: one row for each item and analyst."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tocsin.core.arrays import Ints
from tocsin.core.errors import TocsinError
from tocsin.core.tables import File, optional_column, read_table
from tocsin.triage.consensus.answers import DECLINED, UNKNOWN, Answers
from tocsin.triage.consensus.skills import Consensus, Skills, dawid_skene
from tocsin.triage.features import check_classes, classes_in, names_in, require_filled

_ALIASES = {
    "item": ("item", "id", "task", "question", "sample"),
    "analyst": ("analyst", "worker", "annotator", "participant"),
    "label": ("label", "answer", "class", "truth"),
}
_MAX_CELLS = 50_000_000
_FEWEST_TO_TELL = 5  # rows; among fewer, a real answer may share nothing with the others


@dataclass(frozen=True)
class Recorded:
    """Answers, with the names that their numbers stand for."""

    answers: Answers
    items: list[str]
    analysts: list[str]
    classes: list[str]


@dataclass(frozen=True)
class Aggregate:
    recorded: Recorded
    consensus: Consensus

    def labels(self) -> pl.DataFrame:
        """Each item's likeliest label, the chance that it is right, and that chance if errors are independent."""
        names = pl.Series(self.recorded.classes).gather(self.consensus.labels)
        found = self.consensus
        figures = {
            "confidence": found.confidence.round(4),
            "if_independent": found.posterior.max(axis=1).round(4),
        }
        return pl.DataFrame({"item": self.recorded.items, "label": names, **figures})

    def skills(self) -> pl.DataFrame:
        return skill_table(self.consensus.skills, self.recorded.analysts, self.recorded.classes)


def skill_table(skills: Skills, analysts: Sequence[str], classes: Sequence[str]) -> pl.DataFrame:
    """A row for each analyst and class: the accuracy, its 95% interval, and the chance of a refusal."""
    low, high = skills.interval()
    figures = {"accuracy": skills.accuracy, "low": low, "high": high, "evidence": skills.evidence}
    figures["declines"] = 1 - skills.willing
    names = {"analyst": [name for name in analysts for _ in classes], "class": list(classes) * len(analysts)}
    rounded = {key: values[: len(analysts)].ravel().round(4) for key, values in figures.items()}
    return pl.DataFrame(names | rounded, schema_overrides=dict.fromkeys(names, pl.String))


def as_frame(table: File | pl.DataFrame, **options: bool) -> tuple[pl.DataFrame, File | None]:
    """A table, and its file's name for messages."""
    return (table, None) if isinstance(table, pl.DataFrame) else (read_table(table, **options), table)


def numbered(column: pl.Series, names: Sequence[str]) -> Ints:
    """Each name's place in `names`, whatever its case, or -1."""
    places = {unicodedata.normalize("NFKC", name).lower(): place for place, name in enumerate(names)}
    found = column.str.to_lowercase().replace_strict(places, default=UNKNOWN, return_dtype=pl.Int64)
    return found.fill_null(UNKNOWN).to_numpy(writable=True)


def _column(frame: pl.DataFrame, role: str, file: File | None) -> str:
    found = optional_column(frame, *_ALIASES[role])
    if found is None:
        wanted = ", ".join(_ALIASES[role])
        raise TocsinError(f"found the columns {', '.join(frame.columns[:9])}; expected one of {wanted}", file)
    return found


def _factorise(column: pl.Series) -> tuple[Ints, list[str]]:
    names = column.unique(maintain_order=True)
    numbers = column.replace_strict(names, np.arange(len(names)))
    return numbers.to_numpy(), names.cast(pl.String).to_list()


def _refuse_units(frame: pl.DataFrame, roles: Sequence[str], file: File | None) -> None:
    """A row of units or types under the header shares nothing with the answers, and would add a class."""
    if frame.height >= _FEWEST_TO_TELL and all(
        (frame[role] == frame[role].head(1)).sum() <= 1 for role in roles
    ):
        cells = ", ".join(str(frame[role][0] or "") for role in roles)
        raise TocsinError(
            f"found {cells!r}, whose item, analyst and label occur nowhere else, like a row of units; "
            "delete it or, if it is an answer, move it down",
            file,
            "the first row under the header",
        )


def read_answers(table: File | pl.DataFrame) -> Recorded:
    """Read the columns item, analyst and label. An empty label is a refusal; of repeats, the last counts."""
    frame, file = as_frame(table, text=True)
    item, analyst, label = (_column(frame, role, file) for role in _ALIASES)
    _refuse_units(frame, (item, analyst, label), file)
    items, item_names = _factorise(require_filled(frame[item], "an item", file))
    analysts, analyst_names = _factorise(require_filled(frame[analyst], "an analyst", file))
    spelled = frame[label].drop_nulls().unique(maintain_order=True)
    names = names_in(spelled.to_frame(), label)
    classes = check_classes(classes_in(names), file)
    labels = frame[label].replace_strict(spelled, numbered(names, classes), default=DECLINED).to_numpy()
    if (len(item_names) + len(analyst_names) * len(classes)) * len(classes) > _MAX_CELLS:
        raise TocsinError(
            f"items and analysts by classes make more than the limit of {_MAX_CELLS:,} cells", file
        )
    last = pl.Series(items * len(analyst_names) + analysts).is_last_distinct().to_numpy()
    return Recorded(Answers(items[last], analysts[last], labels[last]), item_names, analyst_names, classes)


def aggregate(answers: File | pl.DataFrame, gold: File | pl.DataFrame | None = None) -> Aggregate:
    """Estimate labels and skills from a table of answers. `gold` has the columns item and label."""
    recorded, known = read_answers(answers), None
    if gold is not None:
        frame, file = as_frame(gold, text=True)
        labels = names_in(frame, _column(frame, "label", file))
        items = frame[_column(frame, "item", file)].cast(pl.String)
        if strange := {*labels.drop_nulls().str.to_lowercase()} - {name.lower() for name in recorded.classes}:
            raise TocsinError(
                f"found the label {min(strange)!r}; expected {', '.join(recorded.classes)}", file
            )
        by_item = dict(zip(items, numbered(labels, recorded.classes), strict=True))
        known = np.array([by_item.get(name, UNKNOWN) for name in recorded.items])
        if (known == UNKNOWN).all():
            raise TocsinError(
                f"none of these items has an answer; expected names like {recorded.items[0]!r}", file
            )
    shape = len(recorded.items), len(recorded.analysts), len(recorded.classes)
    return Aggregate(recorded, dawid_skene(recorded.answers, shape, known))
