"""Delimited text (CSV and its kin): from lines to records, and from records to cells.

Whole tables and live logs share this code, so it works on any run of lines and knows nothing of files.
"""

import re
from collections.abc import Sequence

import polars as pl

# In order of preference: a file with semicolons often holds commas too, and seldom the reverse.
SEPARATORS = "\t;,|"
MAX_RECORD_LINES = 1000
# What a spreadsheet would run. Leading apostrophes are included so that escaping can be undone.
FORMULA = r"'*[=+\-@\t\r]"

_QUOTED = r'"(?:[^"]|"")*'


def _open_pattern(separator: str) -> str:
    """Match a line that ends inside a quoted cell."""
    s = re.escape(separator) if separator == "|" else separator
    return rf'^(?: *(?:{_QUOTED}" *|[^"{s} ][^{s}]*|){s})* *{_QUOTED}$'


def join_records(lines: pl.Series, separator: str, *, final: bool = True) -> tuple[pl.Series, list[int], int]:
    """Join the lines that a quoted cell spans.

    Returns the records, in the places of their first lines and with nulls for the other lines; the places
    of lines whose quote never closes; and how many lines are done. Unless `final`, a record that is still
    open at the end is left for the next call.
    """
    quoted = lines.str.contains('"', literal=True).any()
    starts = lines.str.contains(_open_pattern(separator)).arg_true().to_list() if quoted else []
    if not starts:
        return lines, [], len(lines)
    texts: list[str | None] = lines.to_list()
    unclosed: list[int] = []
    for start in starts:
        if texts[start] is None:
            continue
        end = _record_end(texts, start, separator)
        if end == len(texts) and not final:
            return pl.Series(lines.name, texts[:start], pl.String), unclosed, start
        if end is None or end == len(texts):
            unclosed.append(start)
            texts[start] = None
        else:
            record = "\n".join(text or "" for text in texts[start : end + 1])
            texts[start : end + 1] = [record, *[None] * (end - start)]
    return pl.Series(lines.name, texts, pl.String), unclosed, len(texts)


def _record_end(texts: Sequence[str | None], start: int, separator: str) -> int | None:
    """Find the line that closes a record: `len(texts)` if more lines may do so, None if none can."""
    closes = re.compile(rf'"(?:[^"]|"")*+(?:$|" *(?:{re.escape(separator)}|$))')
    stays_open = re.compile(_open_pattern(separator).replace('"")*', '"")*+'))
    for place in range(start + 1, min(len(texts), start + MAX_RECORD_LINES)):
        rest = f'"{texts[place]}'
        if not closes.match(rest):
            return None
        if not stays_open.match(rest):
            return place
    return len(texts) if len(texts) < start + MAX_RECORD_LINES else None


def has_stray_quotes(lines: pl.Series, separator: str) -> bool:
    """Tell whether some cell starts with a quotation and goes on after it, as prose does."""
    s = re.escape(separator) if separator == "|" else separator
    return bool(lines.str.contains(rf'(?:^|{s})"[^"{s}](?:[^"{s}]|"")*" *[^" {s}]').any())


def split_cells(records: pl.Series, separator: str, *, quotes: bool = True) -> pl.Series:
    """Split each record into a list of trimmed cells. Empty cells are null.

    >>> split_cells(pl.Series(['a, "b,""c" ,']), ",").to_list()
    [['a', 'b,"c', None]]
    """
    cell = pl.element()
    if quotes and records.str.contains('"', literal=True).any():
        s = re.escape(separator) if separator == "|" else separator
        cells = (records + separator).str.extract_all(rf' *{_QUOTED}" *{s}|[^{s}]*{s}')
        cell = cell.str.strip_suffix(separator).str.strip_chars()
        inner = cell.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
        cell = pl.when(cell.str.contains(f'^{_QUOTED}"$')).then(inner).otherwise(cell)
    else:
        cells = records.str.split(separator)
    cell = cell.str.strip_chars()
    if records.str.contains("'[=+\\-@\t\r]").any():
        cell = cell.str.replace(f"^'({FORMULA})", "${1}")
    return cells.list.eval(cell).list.eval(pl.when(pl.element() != "").then(pl.element()))


def overfull(cells: pl.Series, width: int) -> pl.Series:
    """Mark the rows that hold something beyond their first `width` cells."""
    longer = cells.list.len() > width
    return cells.list.slice(width).list.drop_nulls().list.len() > 0 if longer.any() else longer


def to_columns(cells: pl.Series, names: Sequence[str]) -> pl.DataFrame:
    """Turn lists of cells into named columns. Short rows are filled with nulls."""
    return pl.DataFrame([cells.list.get(i, null_on_oob=True).alias(name) for i, name in enumerate(names)])


def name_columns(header: Sequence[str | None]) -> list[str]:
    """Name every column once: an unnamed one by its number, a repeat with its number added.

    >>> name_columns(["a", None, "a"])
    ['a', '1', 'a.2']
    """
    names: dict[str, None] = {}
    for number, cell in enumerate(header):
        name = cell or str(number)
        while name in names:
            name = f"{name}.{number}"
        names[name] = None
    return list(names)
