"""Observational data: for each variable, an array with a row a series and a column a slice."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from tocsin.causal.models.model import Observations
from tocsin.core.arrays import Floats, Ints
from tocsin.core.errors import TocsinError, unknown

if TYPE_CHECKING:
    import polars as pl

MAX_ROWS = 200_000
LARGEST = 1e100  # squares of sums must stay finite
SERIES_NAMES = ("series", "episode", "run", "unit")
SLICE_NAMES = ("slice", "step", "t", "time")
ObservationSource = str | PathLike[str] | Mapping[str, Any]
Levels = Mapping[str, Sequence[str]]
_FLAGS = {"no": 0, "false": 0, "off": 0, "yes": 1, "true": 1, "on": 1}


def level_of(
    value: object, names: Sequence[str], file: str | PathLike[str] | None = None, place: str | None = None
) -> int:
    """The place of a level among its names, whatever its case."""
    text, folded = str(value).strip(), [name.casefold() for name in names]
    if text.casefold() not in folded:
        raise TocsinError(unknown("level", text, names), file, place)
    return names.index(text) if text in names else folded.index(text.casefold())


def load_observations(
    source: ObservationSource, variables: Sequence[str], slices: int = 1, levels: Levels | None = None
) -> Observations:
    """Read a table with a row for each slice of each series, or check arrays. Gaps are NaN.

    A variable with named `levels` is given each name's place in their list.
    """
    file = None if isinstance(source, Mapping) else source
    data = (
        _arrays(source, variables, slices, levels or {})
        if isinstance(source, Mapping)
        else _read(source, variables, slices, levels or {})
    )
    _check_size(data[variables[0]].size, file)
    for name, values in data.items():
        if (abs(values) > LARGEST).any():
            raise TocsinError(f"{name} has a value beyond {LARGEST:g}", file)
    return data


def _check_size(rows: int, file: str | PathLike[str] | None) -> None:
    if not 0 < rows <= MAX_ROWS:
        raise TocsinError(
            f"found {rows:,} observations (series times slices); expected 1 to {MAX_ROWS:,}", file
        )


def _arrays(source: Mapping[str, Any], variables: Sequence[str], slices: int, levels: Levels) -> Observations:
    data: Observations = {}
    for name in variables:
        if name not in source:
            raise TocsinError(unknown("column", name, source))
        values = np.array(source[name])
        if name in levels and values.dtype.kind in "OU":
            codes = [
                np.nan if cell is None else level_of(cell, levels[name], place=name) for cell in values.flat
            ]
            values = np.reshape(codes, values.shape)
        values = values.astype(np.float64)
        data[name] = values = values[:, None] if values.ndim == 1 else values
        if values.shape[1:] != (slices,) or len(values) != len(data[variables[0]]):
            raise TocsinError(
                f"found the shape {values.shape} for {name}; "
                f"expected a row for each series, as in the other variables, and {slices} columns"
            )
    return data


def _read(path: str | PathLike[str], variables: Sequence[str], slices: int, levels: Levels) -> Observations:
    from tocsin.core.tables import find_column, read_table

    frame = read_table(path)
    _check_size(len(frame), path)
    columns = {name: find_column(frame, name, path) for name in variables}
    if len(set(columns.values())) < len(columns):
        twin = next(
            name
            for name in variables
            if columns[name] != name and [*columns.values()].count(columns[name]) > 1
        )
        raise TocsinError(f"no column for {twin!r}: {columns[twin]!r} is another variable's", path)
    series, t = (
        _places(frame.drop(columns.values()), slices, path) if slices > 1 else (np.arange(len(frame)), 0)
    )
    _check_size((int(series.max()) + 1) * slices, path)
    data = {name: np.full((series.max() + 1, slices), np.nan) for name in variables}
    for name, column in columns.items():
        data[name][series, t] = _values(frame[column], levels.get(name, ()), path)
    return data


def _values(column: "pl.Series", names: Sequence[str], path: str | PathLike[str]) -> Floats:
    """Numbers, the places of named levels, or yes and no as 1 and 0."""
    from tocsin.core.tables import numbers

    cells, codes = column.cast(str).to_list(), dict[str | None, float]({None: np.nan})
    if not names and not {cell.casefold() for cell in cells if cell} <= _FLAGS.keys():
        return numbers(column.to_frame(), column.name, path, missing=True)
    for row, cell in enumerate(cells, 1):
        if cell not in codes:
            place = f"column {column.name!r}, row {row}"
            codes[cell] = level_of(cell, names, path, place) if names else _FLAGS[cell.casefold()]
    return np.array([codes[cell] for cell in cells], np.float64)


def _places(frame: "pl.DataFrame", slices: int, path: str | PathLike[str]) -> tuple[Ints, Ints]:
    """Each row's series and slice."""
    from tocsin.core.tables import numbers, optional_column

    found = []
    for names in (SERIES_NAMES, SLICE_NAMES):
        if (column := optional_column(frame, *names)) is None:
            raise TocsinError(
                f"no column {names[0]!r} (or {', '.join(names[1:])}); with {slices} slices, each row must say "
                "which series and which slice it belongs to",
                path,
            )
        found.append(column)
    labels = frame[found[0]]
    if labels.has_nulls():
        row = labels.is_null().arg_true()[0] + 1
        raise TocsinError(
            "found nothing; expected the name of a series", path, f"column {found[0]!r}, row {row}"
        )
    series = labels.rank("dense").to_numpy().astype(np.int64) - 1
    t = _from_zero(numbers(frame, found[1], path), slices, path, found[1])
    _, first = np.unique(series * slices + t, return_index=True)
    if len(first) < len(t):
        row = int(np.setdiff1d(np.arange(len(t)), first)[0])
        raise TocsinError(f"series {labels[row]!r} has this slice twice", path, f"row {row + 1}")
    return series, t


def _from_zero(given: Floats, slices: int, path: str | PathLike[str], column: str) -> Ints:
    t = given - (given.min() > 0)
    allowed = f"expected whole numbers from 0 to {slices - 1}, or from 1 to {slices}"
    if len(bad := np.flatnonzero((t != np.round(t)) | (t < 0) | (t >= slices))):
        raise TocsinError(f"found {given[bad[0]]:g}; {allowed}", path, f"column {column!r}, row {bad[0] + 1}")
    if given.min() > 0 and given.max() < slices:
        raise TocsinError(
            f"found neither slice 0 nor slice {slices}, so the count could start at 0 or at 1; "
            "add a row for the first slice, with empty values",
            path,
            f"column {column!r}",
        )
    return np.asarray(t, np.int64)
