"""Identify the count model from a table of histograms, such as a testbed records."""

from os import PathLike

import numpy as np
import polars as pl

from tocsin.core.arrays import Bools, Floats
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.tables import find_column, numbers, optional_column, plain_name, read_table
from tocsin.identify.counts import CountModel, fit_counts

_STATES = {
    "0": 0,
    "0.0": 0,
    "false": 0,
    "no": 0,
    "quiet": 0,
    "1": 1,
    "1.0": 1,
    "true": 1,
    "yes": 1,
    "intrusion": 1,
}


def _rows_of(table: pl.DataFrame, metric: str | None, path: str | PathLike[str]) -> Bools:
    if metric is None and optional_column(table, "metric") is None:
        return np.ones(table.height, dtype=bool)
    column = find_column(table, "metric", path)
    cells = table[column].cast(pl.String).str.normalize("NFKC").str.strip_chars()
    if cells.null_count():
        row = cells.is_null().arg_true()[0] + 1
        raise TocsinError("found an empty cell; expected a metric", path, f"column {column!r}, row {row}")
    names = cells.unique(maintain_order=True).to_list()
    if metric is None and len(names) > 1:
        raise TocsinError(f"there are several metrics; choose one with `metric`: {', '.join(names)}", path)
    wanted = [name for name in names if metric is None or plain_name(name) == plain_name(metric)]
    if not wanted:
        raise TocsinError(unknown("metric", metric, names), path)
    return cells.is_in(wanted).to_numpy()


def _states(table: pl.DataFrame, path: str | PathLike[str]) -> Bools:
    column = find_column(table, "intrusion", path)
    cells = table[column].cast(pl.String).str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    states = cells.replace_strict(_STATES, default=None, return_dtype=pl.Int8)
    if states.null_count():
        row = states.is_null().arg_true()[0]
        raise TocsinError(f"found {cells[row]!r}; expected 0 or 1", path, f"column {column!r}, row {row + 1}")
    return (states == 1).to_numpy()


def _amounts(table: pl.DataFrame, column: str, path: str | PathLike[str]) -> Floats:
    values = numbers(table, column, path)
    wrong = np.flatnonzero((values < 0) | (values != values.round()))
    if wrong.size:
        place = f"column {column!r}, row {wrong[0] + 1}"
        raise TocsinError(f"found {values[wrong[0]]:g}; expected a whole number, 0 or more", path, place)
    return values


def identify_histograms(
    path: str | PathLike[str], metric: str | None = None, method: str = "mixture"
) -> CountModel:
    """Fit both states from the columns `intrusion` (0 or 1), `value`, `count` and, if present, `metric`.

    `count` says in how many steps the metric had that value, and weights the fit.
    """
    table = read_table(path)
    rows, intrusion = _rows_of(table, metric, path), _states(table, path)
    values, counts = _amounts(table, "value", path), _amounts(table, "count", path)
    fits = []
    for name, chosen in (("quiet", rows & ~intrusion), ("intrusion", rows & intrusion)):
        if not counts[chosen].any():
            raise TocsinError(f"no step is counted for the state {name!r}; both states are needed", path)
        fits.append(fit_counts(values[chosen], counts[chosen], method))
    return CountModel(*fits)
