"""Work out the layout of a delimited file from its first lines: separator, title rows and header."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from tocsin.core.tables.delimited import SEPARATORS, join_records, split_cells

Row = Sequence[str | None]

SAMPLE_ROWS = 200
_NUMBER = re.compile(r"[-+]?(?:\d[\d.,\s]*|\.\d+)(?:[eE][-+]?\d+)?")
_NAME = re.compile(r"(?:[^()=:]|\([^()]*\)){1,60}")
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d.*")


def find_separator(lines: pl.Series) -> str:
    """Pick the separator that splits the first lines most evenly. One column gives a tab."""
    best, best_score = "\t", 0.0
    for separator in SEPARATORS:
        records = join_records(lines.head(SAMPLE_ROWS), separator, final=False)[0].drop_nulls()
        records = records.filter(records.str.strip_chars() != "")
        rows = split_cells(records, separator).to_list()
        widths = [len(row) for row in rows]
        split = [width for width in widths if width > 1]
        if not split or 2 * len(split) < len(widths) - 6:
            continue
        start = widths.index(split[0])
        if start and not _is_table(rows[start:], spaced=f"{separator} " in records[start]):
            continue  # the first line names one column, whose text holds this mark
        score = (len(split) + Counter(split).most_common(1)[0][1]) / len(widths)
        if score > best_score:
            best, best_score = separator, score
    return best


def _is_table(rows: Sequence[Row], *, spaced: bool) -> bool:
    """Whether the rows below a line of one cell form a table: by a column of values, or by a row of names."""
    rows = [row for row in rows if len(row) > 1]
    if 5 * sum(len(row) > len(max(rows[:10], key=_filled)) for row in rows) > len(rows):
        return False
    width = Counter(map(len, rows)).most_common(1)[0][0]
    even = [row for row in rows if len(row) == width]
    values = any(2 * sum(map(_is_value, column)) >= len(column) for column in zip(*even, strict=True))
    if values and 2 * len(even) > len(rows):
        return True
    rows = rows[count_title_rows(rows) :]
    names = all(_NAME.fullmatch(cell) for cell in rows[0] if cell)
    return names and not spaced and has_header(rows)


def _filled(row: Row) -> int:
    return sum(cell is not None for cell in row)


def _is_value(cell: str | None) -> bool:
    """Tell a number or a date from a word."""
    return cell is not None and bool(_NUMBER.fullmatch(cell) or _DATE.fullmatch(cell))


def count_title_rows(rows: Sequence[Row]) -> int:
    """Count the rows above the table: sparser than a row of names below them, or a lone title."""
    for place, row in enumerate(rows[:20]):
        fuller = max(rows[place : place + 10], key=_filled)
        if fuller is row or row[0] is None or _is_value(row[0]):
            return place
        names_follow = not any(map(_is_value, fuller))
        if not names_follow and not (_filled(row) == 1 and _filled(fuller) > 2):
            return place
    return 0


def has_header(rows: Sequence[Row]) -> bool:
    """Tell whether the first row names the columns, by how it differs from the rows below it."""
    first = rows[0]
    if len(first) > 2 and list(first) == [str(number) for number in range(len(first))]:
        return True  # as pandas names the columns of an array
    like_data = False
    for number, cell in enumerate(first):
        below = [row[number] for row in rows[1:] if row != first and len(row) > number and row[number]]
        if cell is None or cell.lower() in ("na", "n/a", "nan", "null", "?"):
            continue
        if not _is_value(cell) and 2 * sum(map(_is_value, below)) > len(below):
            return True
        like_data = like_data or _is_value(cell) or cell in below
    return not like_data
