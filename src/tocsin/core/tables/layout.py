"""Work out the layout of a delimited file from its first lines: separator, title rows and header."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from tocsin.core.tables.cells import MISSING
from tocsin.core.tables.delimited import SEPARATORS, join_records, split_record

Row = Sequence[str | None]

SAMPLE_ROWS = 200
_HINT = rf'"?sep=([{SEPARATORS}])"?[\t;, ]*'
_PREAMBLE = re.compile(rf"(?:(?:[^\S\n]*|#+(?: .*)?|```.*|{_HINT})(?:\n|\Z))*")
_NUMBER = re.compile(r"[-+]?(?:\d[\d.,\s]*|\.\d+)(?:[eE][-+]?\d+)?")
_NAME = re.compile(r"(?:[^()=:]|\([^()]*\)){1,60}")
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d.*")


def find_separators(lines: pl.Series) -> list[str]:
    """List the separators that could split these first lines of a table, the one that does so most evenly first.

    >>> find_separators(pl.Series(["name;size, in m", "a;1,5", "b;2"]))
    [';', ',']
    """
    lines, scores = lines.head(SAMPLE_ROWS), {}
    text = "".join(lines)
    for separator in (each for each in SEPARATORS if each in text):
        joined = join_records(lines, separator, final=False)[0]
        records = [record for record in joined if record and record.strip()]
        rows = [split_record(record, separator) for record in records]
        widths = [len(row) for row in rows]
        split = [width for width in widths if width > 1]
        if not split or 2 * len(split) < len(widths) - 6:
            continue
        start = widths.index(split[0])
        if start and not _is_table(rows[start:], spaced=f"{separator} " in records[start]):
            continue  # the first line names one column, whose text holds this mark
        scores[separator] = (len(split) + Counter(split).most_common(1)[0][1]) / len(widths)
    return sorted(scores, key=lambda separator: -scores[separator])


def blank_preamble(content: str) -> tuple[str, str | None]:
    """Blank the comments and code fences around a table, keeping line numbers. Also returns what `sep=` names."""
    top = content[: next(_PREAMBLE.finditer(content)).end()]
    hint, body = re.search(f"(?m)^{_HINT}$", top), content[len(top) :]
    if body.endswith(("\n\n", "\n```", "\n```\n")):
        body = body.rstrip("\n").removesuffix("\n```")
    # NumPy writes the header as a comment. It has as many separators as the row of numbers below it.
    last, numbers = top[:-1].rpartition("\n")[2], re.match(r"(?m)[-+\d.eE \t,;]+$", body)
    if last.startswith("#") and numbers and any(0 < last.count(s) == numbers[0].count(s) for s in SEPARATORS):
        top, body = top[: -len(last) - 1], f"{last.lstrip('# ')}\n{body}"
    return "\n" * top.count("\n") + body, hint[1] if hint else None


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
    return len(row) - row.count(None)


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
        if _is_value(cell):
            like_data = True
        elif cell is not None and cell.lower() not in MISSING:
            below = [row[number] for row in rows[1:] if row != first and len(row) > number and row[number]]
            if 2 * sum(map(_is_value, below)) > len(below):
                return True
            like_data = like_data or cell in below
    return not like_data
