"""A labelled table, matched to a model's columns and classes."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core.arrays import Ints
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.files import AnyPath
from tocsin.core.seeds import generator
from tocsin.core.tables import filled_rows, find_column, numbers, optional_column, read_table

Rows = NDArray[Any]  # numbers; or, for a text model, one column of strings

MAX_CATEGORIES = 1000

log = logging.getLogger("tocsin")


@dataclass(frozen=True)
class Column:
    """A column of the file, and its features: one, or for categories a one-hot group called `column=value`."""

    name: str
    features: tuple[int, ...]
    categories: tuple[str | float | None, ...] = ()

    def cells(self, x: Rows) -> Rows:
        if not self.categories:
            return x[:, self.features[0]]
        if any(isinstance(each, str) for each in self.categories):
            values = np.array(self.categories, dtype=object)
        else:
            values = np.array(self.categories, dtype=np.float64)
        return np.take(values, np.asarray(x[:, self.features].argmax(axis=1)))


def cells(layout: Sequence[Column], x: Rows) -> Rows:
    """Rows of features as the file's columns."""
    return np.column_stack([column.cells(x) for column in layout]) if layout else x


@dataclass(frozen=True)
class Dataset:
    """Features in the file's column order, and each row's label as text. `rows` count from 0 in the file.

    `layout` is empty unless some columns hold categories.
    """

    names: tuple[str, ...]
    x: Rows
    labels: NDArray[np.str_]
    rows: Ints
    file: AnyPath | None = None
    layout: tuple[Column, ...] = ()

    @classmethod
    def from_arrays(cls, x: Any, labels: Any, names: Sequence[str] | None = None) -> Self:
        """From a matrix of numbers, or a list of texts."""
        values = np.asarray(x)
        text = values.dtype.kind in "OU" and values.ndim == 1
        values = np.array(x, dtype=object)[:, None] if text else values.astype(np.float64)
        if values.ndim != 2 or len(values) != len(labels):
            raise TocsinError(f"found features of shape {values.shape} for {len(labels)} labels")
        columns = tuple(names or map(str, range(values.shape[1])))
        return cls(columns, values, np.array([class_name(v) for v in labels]), np.arange(len(values)))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.layout) or self.names

    @property
    def is_text(self) -> bool:
        return bool(self.x.dtype == object)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Any) -> Self:
        return replace(self, x=self.x[chosen], labels=self.labels[chosen], rows=self.rows[chosen])

    def distinct(self, *others: "Dataset") -> Self:
        """The first of each set of rows with equal features, without those that `others` hold."""
        seen = {key for other in others for key in other._keys()}
        first: dict[object, int] = {}
        for index, key in enumerate(self._keys()):
            if key not in seen:
                first.setdefault(key, index)
        return self.take(np.array(list(first.values()), dtype=np.int64))

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        """Drop duplicates, which would leak across the split, and set aside `share` of each class."""
        data, rng = self.distinct(), generator(seed, "split")
        aside = np.zeros(len(data), dtype=bool)
        for label in np.unique(data.labels):
            members = rng.permutation(np.flatnonzero(data.labels == label))
            aside[members[: round(share * len(members))]] = True
        if min(aside.sum(), (~aside).sum()) < 5:
            raise TocsinError(f"found {len(data)} distinct rows, which are too few to split", self.file)
        return data.take(~aside), data.take(aside)

    def _keys(self) -> list[object]:
        return list(self.x[:, 0]) if self.is_text else [(row + 0.0).tobytes() for row in self.x]


def class_name(value: object) -> str:
    """One spelling for a class, whether a file or a model holds it.

    >>> [class_name(value) for value in (1.0, "1", True, "TRUE", " Spam")]
    ['1', '1', '1', '1', 'spam']
    """
    text = str(value).strip().casefold()
    try:
        return f"{float({'true': '1', 'false': '0'}.get(text, text)):.15g}"
    except ValueError:
        return text


def read_dataset(
    path: AnyPath,
    label: str | int,
    *,
    ignore: Sequence[str] = (),
    wanted: Sequence[str] | None = None,
    text: bool | None = False,
    categories: bool = False,
) -> Dataset:
    """Read a table. `wanted` are a model's column names, if it has any.

    `text` expects one column of prose; None takes it if that is all there is. `categories` allows columns of
    words, for a model that encodes them.
    """
    frame = read_table(path, keep_empty=True)
    rows = np.flatnonzero(filled_rows(frame))
    frame = frame[rows]
    target = find_column(frame, label, path)
    dropped = {target, *(find_column(frame, name, path) for name in ignore)}
    names = [name for name in frame.columns if name not in dropped]
    if wanted is not None and frame.columns != [str(index) for index in range(frame.width)]:
        names = _select(names, wanted, path)
    if not names or frame.is_empty():
        raise TocsinError("found no features; expected rows with a label and at least one other column", path)
    if frame[target].null_count():
        row = rows[frame[target].is_null().arg_true()[0]] + 1
        raise TocsinError("found no value; expected a label", path, f"column {target!r}, row {row}")
    labels = np.array([class_name(value) for value in frame[target]])
    if text is None:
        text = len(names) == 1 and frame[names[0]].dtype == pl.String
    if text:
        return Dataset(tuple(names), _texts(frame, names, path), labels, rows, path)
    columns = {name: _column(frame[name], categories, path) for name in names}
    return _spread(columns, labels, rows, path, _categories([columns], ()))


def with_categories(tables: Sequence[Dataset], coded: Collection[str]) -> list[Dataset]:
    """The tables, with the `coded` columns of numbers as categories too, and the same categories in each."""
    if tables[0].is_text or not (coded or any(table.layout for table in tables)):
        return list(tables)
    columns = [
        {c.name: c.cells(t.x) for c in t.layout} or dict(zip(t.names, t.x.T, strict=True)) for t in tables
    ]
    found = _categories(columns, {*coded, *(c.name for t in tables for c in t.layout if c.categories)})
    return [_spread(own, t.labels, t.rows, t.file, found) for own, t in zip(columns, tables, strict=True)]


def _categories(tables: list[dict[str, Rows]], coded: Collection[str]) -> dict[str, tuple[Any, ...]]:
    found = {}
    for name in tables[0]:
        if name in coded or tables[0][name].dtype == object:
            values = {value for table in tables for value in _plain(table[name])}
            if len(values) <= MAX_CATEGORIES or tables[0][name].dtype == object:
                found[name] = (*[None] * (None in values), *sorted(values - {None}))
    return found


def _plain(values: Rows) -> list[Any]:
    return [value if value == value else None for value in values.tolist()]


def _spread(
    columns: dict[str, Rows],
    labels: NDArray[np.str_],
    rows: Ints,
    file: AnyPath | None,
    categories: dict[str, tuple[Any, ...]],
) -> Dataset:
    names: list[str] = []
    layout, blocks = [], []
    for name, values in columns.items():
        own, start = categories.get(name, ()), len(names)
        names += [f"{name}={f'{v:.15g}' if isinstance(v, float) else v or ''}" for v in own] or [name]
        layout.append(Column(name, tuple(range(start, len(names))), own))
        places = {value: place for place, value in enumerate(own)}
        blocks.append(np.eye(len(own))[[places[v] for v in _plain(values)]] if own else values)
    return Dataset(
        tuple(names), np.column_stack(blocks), labels, rows, file, tuple(layout) * bool(categories)
    )


def _select(names: list[str], wanted: Sequence[str], path: AnyPath) -> list[str]:
    found = {name: optional_column(names, name) for name in wanted}
    if lacking := [name for name, column in found.items() if column is None]:
        more = f" (nor {len(lacking) - 1} more of its columns)" * (len(lacking) > 1)
        detail = unknown("column", lacking[0], names).replace("Allowed:", "The table has:")
        raise TocsinError(
            f"the columns do not match the model, which needs {lacking[0]!r}{more}: {detail}", path
        )
    used = set(found.values())
    if spare := [name for name in names if name not in used]:
        log.warning("%s: left out columns that the model does not read: %s", path, ", ".join(spare[:10]))
    return [name for name in names if name in used]


def _column(found: pl.Series, categories: bool, path: AnyPath) -> Rows:
    """Numbers, flags as 0 and 1, or words as categories. A stray word among numbers is refused."""
    if found.dtype == pl.String:
        if (lower := found.str.to_lowercase()).drop_nulls().is_in(["true", "false"]).all():
            found = lower == "true"
        elif categories and found.cast(pl.Float64, strict=False).count() < found.count() / 2:
            if found.n_unique() > MAX_CATEGORIES:
                message = f"found {found.n_unique():,} categories; the limit is {MAX_CATEGORIES:,}"
                raise TocsinError(message, path, f"column {found.name!r}")
            return np.array(found.to_list(), dtype=object)
    try:
        return numbers(found.to_frame(), found.name, path, missing=True)
    except TocsinError as error:
        advice = "If the model does not read this column, leave it out with --ignore"
        raise TocsinError(f"{error.message}. {advice}", error.file, error.place) from None


def _texts(frame: pl.DataFrame, names: list[str], path: AnyPath) -> Rows:
    if len(names) != 1:
        raise TocsinError(
            f"found {len(names)} columns beside the label; the model reads one column of text. "
            "Leave out the others with --ignore",
            path,
        )
    return np.array(frame[names[0]].cast(pl.String).fill_null("").to_list(), dtype=object)[:, None]
