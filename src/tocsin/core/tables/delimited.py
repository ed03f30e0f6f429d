"""Delimited text (CSV and its kin): lines are joined into records, which Polars reads as columns.

Whole tables and live logs share this code, so it works on any run of lines and knows nothing of files.
"""

import io
import re
from collections.abc import Sequence
from functools import partial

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


def split_record(record: str, separator: str, *, quotes: bool = True) -> list[str | None]:
    """One record's cells, trimmed, or None if empty. Spaces may surround a quotation, and a stray mark is text.

    >>> split_record('a, "b,""c" ,5" disk,', ",")
    ['a', 'b,"c', '5" disk', None]
    """
    if not quotes or '"' not in record:
        return [cell.strip() or None for cell in record.split(separator)]
    space, end = rf"[^\S{separator}]*", f"[{separator}]"
    cells = re.findall(f'{space}"((?:[^"]|"")*+)"{space}{end}|([^{separator}]*){end}', record + separator)
    return [(quoted.replace('""', '"') or bare).strip() or None for quoted, bare in cells]


def is_regular(text: pl.Series, separator: str) -> bool:
    """Whether Polars can be left alone with this text: strict quoting, and nothing to trim, unescape or keep as a code.

    >>> [is_regular(pl.Series([text]), ",") for text in ('a b,"c,""d",,0.5', "a, b", '5" disk', "007", "'=1")]
    [True, False, False, False, False]
    """
    end = rf'[^\s"{separator}]'
    bare = rf"""0|(?:0[0-9]*[{end}--0-9]|[{end}--0'])(?:[^"\n{separator}]*{end})?"""
    quoted = r""""(?:(?:[^\s"']|"")(?:(?:[^"]|"")*(?:[^\s"]|""))?)?["]"""
    cell = f"(?:{bare}|{quoted})?"
    return bool(text.str.contains(rf"^(?:{cell}[\n{separator}])*{cell}$").all())


def read_records(
    records: pl.Series, separator: str, names: Sequence[str], *, quotes: bool = True
) -> tuple[pl.DataFrame, pl.Series]:
    """Read records as columns of trimmed text, and mark those that hold something beyond the last column.

    >>> frame, overfull = read_records(pl.Series(['a, "b"', "c", "d,e,f"]), ",", ["x", "y"])
    >>> frame.rows(), overfull.to_list()
    ([('a', 'b'), ('c', None), ('d', 'e')], [False, False, True])
    """
    if quotes := quotes and records.str.contains('"', literal=True).any():
        records = _requote(records, separator)
    # Polars takes the width from the first line, and looks there for a byte order mark or a compressed stream.
    text = io.BytesIO()
    text.write(f"{separator.join('0' * len(names))}\n".encode())
    records.to_frame().write_csv(text, include_header=False, quote_style="never")
    read = partial(
        pl.read_csv,
        text.getvalue(),
        schema=dict.fromkeys(names, pl.String),
        separator=separator,
        null_values="",
        quote_char='"' if quotes else None,
    )
    try:
        frame, overfull = read(), pl.repeat(False, len(records), eager=True)
    except pl.exceptions.ComputeError:
        empty = r'(?:"\s*"|\s*)' if quotes else r"\s*"
        bare = records.str.replace(f"(?:[{separator}]{empty})+$", "")
        bare = bare.str.replace_all('"[^"]*"', "") if quotes else bare
        overfull = bare.str.count_matches(separator, literal=True) >= len(names)
        frame = read(truncate_ragged_lines=True)
    # Trimming every cell costs more than looking whether any needs it.
    space, edge = r"\s" if quotes else rf"[\s--{separator}]", f'["{separator}]'
    if records.str.contains(f"(?:^|{edge})(?:{space}|')|{space}(?:$|{edge})").any():
        cell = pl.all().str.strip_chars()
        if records.str.contains(f"'{FORMULA}").any():
            cell = cell.str.replace(f"^'({FORMULA})", "${1}")
        frame = frame.select(cell).select(pl.when(pl.all() != "").then(pl.all()))
    return frame, overfull


def _requote(records: pl.Series, separator: str) -> pl.Series:
    """Rewrite the records whose quotation marks break RFC 4180, which Polars would refuse or misread."""
    cell = rf'(?:{_QUOTED}"|[^"{separator}]*)'
    places = (~records.str.contains(f"^{cell}(?:[{separator}]{cell})*$")).arg_true()
    rows = (split_record(record, separator) for record in records.gather(places))
    mended = [separator.join('"' + (cell or "").replace('"', '""') + '"' for cell in row) for row in rows]
    return records.clone().scatter(places, mended) if mended else records


def name_columns(header: Sequence[str | None]) -> list[str]:
    """Name every column once: an unnamed one by its number, a repeat with its number added.

    >>> name_columns(["a", None, "a"])
    ['a', '1', 'a.2']
    """
    names: dict[str, None] = {}
    for number, cell in enumerate(header):
        name = re.sub(f"^'({FORMULA})", r"\1", cell or str(number))
        while name in names:
            name = f"{name}.{number}"
        names[name] = None
    return list(names)
