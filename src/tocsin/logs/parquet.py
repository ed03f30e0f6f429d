"""Records as a Parquet file, which is read by slices of rows and cannot be followed live."""

import shutil
import tempfile
from collections.abc import Iterator
from typing import Any, BinaryIO

import polars as pl

from tocsin.core import tables
from tocsin.core.errors import TocsinError
from tocsin.logs.reader import LogReader
from tocsin.logs.recognise import Recogniser, missing_column

ROWS = 50_000


def read_parquet(start: bytes, rest: BinaryIO, reader: LogReader) -> Iterator[pl.DataFrame]:
    """Yield the events of a Parquet file whose first bytes have been read already."""
    # Its index is at the end, so gzipped or piped data has to be put somewhere first.
    with tempfile.NamedTemporaryFile(prefix="tocsin-") as copy, tables.parquet_errors(reader.name):
        copy.write(start)
        shutil.copyfileobj(rest, copy)
        copy.flush()
        scan = pl.scan_parquet(copy.name, glob=False)
        names = tables.flatten(pl.DataFrame(schema=scan.collect_schema())).columns
        plan = Recogniser(reader.options, reader.name).plan(names, True)
        if plan is None:
            raise TocsinError(missing_column(names, reader.options), reader.name)
        state: dict[str, Any] = {}
        for first in range(0, max(1, scan.select(pl.len()).collect().item()), ROWS):
            frame = tables.flatten(scan.slice(first, ROWS).collect())
            values = [_as_text(frame.get_column(name)) for name in plan.columns]
            yield reader.accept(plan, values, state)


def _as_text(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if column.dtype.time_zone else ""))
    return tables.as_text(column.to_frame()).to_series()
