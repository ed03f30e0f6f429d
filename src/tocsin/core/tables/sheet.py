"""A whole delimited file, as people save it.

The first lines show the layout. Polars reads the rest as it stands if the text is regular, and else record by record.
"""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from os import PathLike

import polars as pl

from tocsin.core.errors import TocsinError
from tocsin.core.tables import cells, delimited, layout

MAX_COLUMNS = 50_000
HEAD_LINES = 250


@dataclass(frozen=True)
class _Sheet:
    frame: pl.DataFrame  # of text
    header: str | None  # as it was written
    names: layout.Row  # None for a column that has none
    quotes: bool


def read_sheet(
    content: str, path: str | PathLike[str], *, header: bool | None, text: bool, keep_empty: bool
) -> pl.DataFrame:
    """Read delimited text whose lines end in line feeds. The options are those of `read_table`."""
    content, separator = layout.blank_preamble(content)
    top = content[: next(re.finditer(rf"(?:.*\n?){{{HEAD_LINES}}}", content)).end()]
    head, whole = pl.Series(top.removesuffix("\n").split("\n")), pl.Series([content])
    separator = separator or [*layout.find_separators(head), "\t"][0]
    frame = None
    filled = head.str.contains(rf'[^\s"{separator}]')
    enough = len(top) < len(content) and filled[-1] and filled.sum() > layout.SAMPLE_ROWS
    ends_in_quotation = top.count('"') % 2
    if enough and not ends_in_quotation and delimited.is_regular(whole, separator):
        sheet = _read_lines(head, separator, header, keep_empty, path)
        repeated = sheet.header and content.find(sheet.header, len(top)) >= 0
        if not repeated and (sheet.quotes or '"' not in content):
            frame = _append_rest(sheet.frame, content, separator, text, keep_empty)
    if frame is None:
        sheet = _read_lines(whole.str.split("\n")[0], separator, header, keep_empty, path)
        frame = sheet.frame
    while frame.width > 1 and not sheet.names[frame.width - 1] and frame[:, -1].null_count() == frame.height:
        frame = frame[:, :-1]
    frame = _drop_total(frame, path)
    return frame if text else cells.type_columns(frame)


def _append_rest(
    first: pl.DataFrame, content: str, separator: str, text: bool, keep_empty: bool
) -> pl.DataFrame | None:
    """Add the regular text below the head to the first rows, or give None if a row of it needs a closer look."""
    # Where no cell can hold a decimal comma, Polars may read numbers in the columns that start with them.
    typed = not text and separator == "," and '"' not in content
    read = partial(
        pl.read_csv,
        content.encode(),
        has_header=False,
        skip_lines=HEAD_LINES,
        separator=separator,
        null_values="",
    )
    for head in [cells.type_plain_columns(first), first] if typed else [first]:
        with suppress(
            pl.exceptions.PolarsError, OSError
        ):  # the latter if the text starts like compressed data
            rest = read(schema=head.schema)
            rows = len(rest)
            if all(column.has_nulls() for column in rest):
                rest = rest.filter(pl.any_horizontal(pl.all().is_not_null()))
            # Polars cannot tell a blank line from a row of empty cells, which alone is kept.
            return None if keep_empty and len(rest) < rows else pl.concat([head, rest])
    return None


def _read_lines(
    lines: pl.Series, separator: str, header: bool | None, keep_empty: bool, path: str | PathLike[str]
) -> _Sheet:
    records, unclosed, _ = delimited.join_records(lines, separator)
    # Tab-separated prose is usually written with no quoting at all.
    quotes = separator != "\t" or not (unclosed or delimited.has_stray_quotes(lines, separator))
    if quotes and unclosed:
        raise TocsinError("a quotation mark is never closed", path, f"line {unclosed[0] + 1}")
    records = records if quotes else lines
    places = records.str.contains(rf'[^\s"{separator}]').arg_true()
    if places.is_empty():
        raise TocsinError("the file is empty; expected a table", path)
    split = partial(delimited.split_record, separator=separator, quotes=quotes)
    sample = [split(record)[: MAX_COLUMNS + 1] for record in records.gather(places[: layout.SAMPLE_ROWS])]
    titles = 0 if header is False else layout.count_title_rows(sample)
    places, sample = places[titles:], sample[titles:]
    if len(sample[0]) > MAX_COLUMNS:
        raise TocsinError(f"the table has more than the limit of {MAX_COLUMNS} columns", path)
    named = layout.has_header(sample) if header is None else header
    first = sample[0] if named else [None] * len(sample[0])
    if keep_empty:
        kept = records.str.contains(rf"[\S{separator}]").arg_true()
        places = kept.filter(kept.is_between(places[0], places[-1]))
    if written := records[places[0]] if named else None:  # files joined end to end repeat the header
        places = places.filter(records.gather(places) != written)
    names = delimited.name_columns(first)
    frame, overfull = delimited.read_records(records.gather(places), separator, names, quotes=quotes)
    if overfull.any():
        place = places.filter(overfull)[0]
        raise TocsinError(
            f"found {len(split(records[place]))} cells in {records[place]!r:.60}; expected {len(names)}. "
            f"Put a cell that holds {separator!r} in double quotes",
            path,
            f"line {place + 1}",
        )
    return _Sheet(frame, written, first, quotes)


def _drop_total(frame: pl.DataFrame, path: str | PathLike[str]) -> pl.DataFrame:
    """Leave out a last row that is called "Total" and does add up a column."""
    if frame.height < 2 or not re.fullmatch(r"(?i)(grand )?totals?:?|sum", str(frame[-1, 0])):
        return frame
    for column in frame[:, 1:]:
        values = column if column.dtype.is_numeric() else cells.to_numbers(column)
        if values is not None and values[-1] and abs(values.sum() / values[-1] - 2) < 1e-6:
            logging.getLogger("tocsin").warning("%s: the last row is a total, and is left out", path)
            return frame[:-1]
    return frame
