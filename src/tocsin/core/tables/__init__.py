"""The one table reader: CSV and its kin, JSON Lines and Parquet, plain or gzipped. Also the CSV writer."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl

from tocsin.core.arrays import Bools, Floats
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.files import atomic_write
from tocsin.core.tables import cells, delimited
from tocsin.core.tables.sheet import read_sheet

File = str | PathLike[str]

MAX_BYTES = 2**30
# Text takes about ten times its size in memory while it is read.
MAX_TEXT_BYTES, MAX_LINES, MAX_CELLS = 2**28, 5_000_000, 50_000_000
PARQUET = b"PAR1"
_FOREIGN = {
    b"\xff\xfe": "UTF-16 text; save it as UTF-8",
    b"\xfe\xff": "UTF-16 text; save it as UTF-8",
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save the sheet as CSV",
    b"\x28\xb5\x2f\xfd": "zstd data; unpack it, or use gzip",
    b"\xfd7zXZ": "xz data; unpack it, or use gzip",
    b"BZh91AY": "bzip2 data; unpack it, or use gzip",
}


@contextmanager
def open_bytes(path: File) -> Iterator[BinaryIO]:
    """Open a file for reading, through gzip if its content is gzipped."""
    try:
        raw = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise TocsinError(f"cannot read it: {error.strerror}", path) from error
    with raw:
        try:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=raw)) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise TocsinError(f"the gzip data is cut short or damaged ({error})", path) from error


def refuse_foreign(start: bytes, file: File) -> None:
    """Name the kinds of file that people bring and that are not text we can read."""
    for magic, what in _FOREIGN.items():
        if start.startswith(magic):
            raise TocsinError(f"this is {what}", file)


def read_table(
    path: File, *, header: bool | None = None, text: bool = False, keep_empty: bool = False
) -> pl.DataFrame:
    """Read a table, recognising its form from its content.

    With `header=None` the first row is a header unless it looks like the rows below it. Columns without a
    header are named "0", "1" and so on. Columns of numbers become Int64 or Float64, unless `text` is set,
    which gives every cell as a string. Empty cells are null. A row of them is left out, unless `keep_empty`
    asks that the rows below it keep their numbers.
    """
    with open_bytes(path) as file:
        data = file.read(MAX_TEXT_BYTES + 1)
        data += file.read(MAX_BYTES - MAX_TEXT_BYTES) if data.startswith(PARQUET) else b""
    _refuse_large(data, path)
    if data.startswith(PARQUET):
        with parquet_errors(path):
            frame = flatten(pl.read_parquet(io.BytesIO(data)))
        return as_text(frame) if text else frame
    content = _decode(data, path)
    if re.match(r'\s*(\[\s*)?\{\s*["}]', content):
        frame = _read_json(content, path)
        return as_text(frame) if text else frame
    return read_sheet(content, path, header=header, text=text, keep_empty=keep_empty)


def _refuse_large(data: bytes, path: File) -> None:
    if data.startswith(PARQUET):
        if len(data) > MAX_BYTES:
            raise TocsinError(f"the table is larger than the limit of {MAX_BYTES >> 20} MiB, unpacked", path)
        return
    if len(data) > MAX_TEXT_BYTES:
        limit = f"{MAX_TEXT_BYTES >> 20} MiB, unpacked"
    elif (lines := max(data.count(end) if end in data else 0 for end in (b"\n", b"\r"))) > MAX_LINES:
        limit = f"{MAX_LINES:,} lines"
    elif len(data) > MAX_CELLS and lines + max(map(data.count, delimited.SEPARATORS.encode())) > MAX_CELLS:
        limit = f"{MAX_CELLS:,} cells"
    else:
        return
    raise TocsinError(f"the table is larger than the limit of {limit}; save it as Parquet", path)


def filled_rows(frame: pl.DataFrame) -> Bools:
    """Mark the rows that have any value."""
    return frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy(writable=True)


@contextmanager
def parquet_errors(path: File) -> Iterator[None]:
    """Turn a failure to read Parquet into a message."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise TocsinError(f"the Parquet file is cut short or damaged ({error})", path) from error


def _decode(data: bytes, path: File) -> str:
    refuse_foreign(data, path)
    try:
        content = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise TocsinError("this is not UTF-8 text; save it as UTF-8", path, f"line {line}") from error
    return content.replace("\r\n", "\n").replace("\r", "\n") if "\r" in content else content


def flatten(frame: pl.DataFrame) -> pl.DataFrame:
    """Turn nested objects into columns with dotted names."""
    columns: dict[str, pl.Series] = {}
    for column in frame:
        if column.dtype == pl.Struct:
            inner = flatten(column.struct.unnest())
            columns.update({f"{column.name}.{part.name}": part for part in inner})
        else:
            columns[column.name] = column
    return pl.DataFrame(columns)


def as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """Give every cell as a string, and lists as JSON."""
    return pl.DataFrame(
        pl.Series(c.name, [v if v is None else json.dumps(v, default=str) for v in c.to_list()], pl.String)
        if c.dtype.is_nested() or c.dtype in (pl.Binary, pl.Duration)
        else c.cast(pl.String)
        for c in frame
    )


def _read_json(content: str, path: File) -> pl.DataFrame:
    whole = content.lstrip().startswith("[")
    records = []
    for number, line in enumerate([content] if whole else content.split("\n")):
        try:
            found = json.loads(line) if line.strip() else []
        except (ValueError, RecursionError) as error:
            place = f"line {number + getattr(error, 'lineno', 1)}"
            raise TocsinError(f"not valid JSON: {getattr(error, 'msg', error)}", path, place) from error
        for record in found if isinstance(found, list) else [found]:
            if not isinstance(record, dict):
                raise TocsinError(f"found {record!r:.60}; expected an object", path, f"line {number + 1}")
            records.append(record)
    try:
        return flatten(pl.DataFrame(records, infer_schema_length=None, strict=False))
    except (pl.exceptions.PolarsError, TypeError, OverflowError) as error:
        raise TocsinError(f"the objects do not form a table ({error})", path) from error


def plain_name(name: str) -> str:
    """Reduce a column's name to what matters when it is looked up.

    >>> plain_name(" Src IP") == plain_name("src_ip")
    True
    """
    return re.sub(r"[\W_]+", "", name).casefold()


def optional_column(frame: pl.DataFrame | Sequence[str], *aliases: str) -> str | None:
    """Return the column that the first matching alias names, whatever its case and spacing, or None."""
    names = frame.columns if isinstance(frame, pl.DataFrame) else frame
    for alias in aliases:
        if alias in names:
            return alias
        wanted = plain_name(alias)
        if wanted and (found := [name for name in names if plain_name(name) == wanted]):
            return found[0]
    return None


def find_column(frame: pl.DataFrame | Sequence[str], wanted: str | int, file: File | None = None) -> str:
    """Return the column with this name, else this number: 0 is the first, and -1 the last.

    >>> frame = pl.DataFrame({"Src IP": [], "label": []})
    >>> find_column(frame, "src_ip"), find_column(frame, "-1")
    ('Src IP', 'label')
    """
    names = frame.columns if isinstance(frame, pl.DataFrame) else frame
    if isinstance(wanted, str) and wanted in names:
        return wanted
    if re.fullmatch(r"\s*-?\d+\s*", str(wanted)):
        if -len(names) <= int(wanted) < len(names):
            return names[int(wanted)]
        raise TocsinError(f"no column {wanted}; they are numbered from 0 to {len(names) - 1}", file)
    found = [name for name in names if plain_name(name) == plain_name(str(wanted))]
    if len(found) > 1:
        raise TocsinError(f"column {wanted!r} could be {found[0]!r} or {found[1]!r}; spell it exactly", file)
    if not found:
        raise TocsinError(unknown("column", wanted, names), file)
    return found[0]


def numbers(
    frame: pl.DataFrame, column: str | int, file: File | None = None, *, missing: bool = False
) -> Floats:
    """Return a column as finite floats, or name its first bad cell. With `missing`, empty cells are NaN."""
    found = frame[find_column(frame, column, file)]
    if found.dtype.is_numeric() or found.dtype == pl.Boolean:
        values: pl.Series | None = found
    else:
        found = as_text(found.to_frame()).to_series()
        values = cells.to_numbers(found)
    advice = "expected a number"
    if values is not None:
        values = values.cast(pl.Float64).fill_nan(None)
        bad = values.is_infinite().fill_null(not missing)
        if not bad.any():
            return values.to_numpy(writable=True)
    elif cells.decimal_marks(found):
        bad = found.str.contains(",", literal=True)
        advice = "the comma could mark decimals or thousands; write the number with a point, or no mark"
    else:
        plain = found.str.strip_chars().cast(pl.Float64, strict=False).is_not_null()
        options: Iterable[pl.Series] = (~(cells.fits(found, ".") | plain), ~cells.fits(found, ","))
        bad = min(options, key=lambda marked: marked.sum())
    row = bad.arg_true()[0]
    what = "no value" if found[row] is None else f"{found[row]!r:.60}"
    raise TocsinError(f"found {what}; {advice}", file, f"column {found.name!r}, row {row + 1}")


def write_csv(frame: pl.DataFrame, path: File) -> None:
    """Write a CSV file atomically. Text that a spreadsheet would run gets an apostrophe in front.

    `read_table` takes the apostrophe off again.
    """
    formula = f"^({delimited.FORMULA})"
    words = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    safe = frame.with_columns(words.str.replace(formula, "'${1}"))
    safe.columns = [re.sub(formula, r"'\1", name) for name in safe.columns]
    with atomic_write(Path(path)) as file:
        safe.write_csv(file)
