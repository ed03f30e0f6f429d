"""The last step for every format: from fields as they were written to typed, checked events."""

from functools import cache

import polars as pl

from tocsin.core.times import EXPECTED_TIME
from tocsin.logs.clock import LogClock
from tocsin.logs.normalise.addresses import addresses
from tocsin.logs.normalise.tactics import read_tactics
from tocsin.logs.parser import Reject, keep
from tocsin.logs.schema import EVENT_SCHEMA, no_events

MAX_COUNT = 10**9
_SIGNATURE = pl.col("signature").str.strip_chars()
_COUNT = pl.col("number")
# For each field that can spoil a row: the test, and what to say.
_CHECKS = {
    "time": (pl.col("utc").is_not_null(), EXPECTED_TIME),
    "signature": (_SIGNATURE != "", "expected the signature of an alert"),
    "count": (_COUNT.is_between(0, MAX_COUNT) & (_COUNT % 1 == 0), f"expected a count from 0 to {MAX_COUNT}"),
}
_TYPED = {
    "time": pl.col("utc"),
    "count": _COUNT.cast(pl.Int64, strict=False),
    "signature": _SIGNATURE,
    "status": pl.col("status").cast(pl.Int16, strict=False),
    "spoofable": pl.col("spoofable").fill_null(False),
}
_ABSENT = {"count": 1, "spoofable": False, "tactics": []}


def _read_counts(written: pl.Series) -> pl.Series:
    """A count is whole, so a mark before three digits can only group thousands, and "2,0" is 2."""
    if written.dtype == pl.String:
        text = written.str.strip_chars()
        grouped = text.str.replace_all(r"[,.'\s]([0-9]{3})\b", "${1}").str.replace(",", ".", literal=True)
        # Only "3.000" could be either. `CsvParser` has mended it where the decimal mark is the comma.
        written = text.zip_with(text.str.contains(r"^[0-9]+\.000$"), grouped).fill_null("1")
    else:
        written = written.fill_null(1)
    return written.cast(pl.Float64, strict=False).alias("number")


@cache
def _typing(present: frozenset[str]) -> list[pl.Expr]:
    """Give the expressions that type these fields, fill in the others, and tell which rows are `good`."""
    typed = [
        (_TYPED.get(name, pl.col(name)) if name in present else pl.lit(_ABSENT.get(name)))
        .cast(dtype)
        .alias(name)
        for name, dtype in EVENT_SCHEMA.items()
    ]
    good = pl.all_horizontal(test for name, (test, _) in _CHECKS.items() if name in present)
    return [*typed, good.fill_null(False).alias("good")]


def to_events(
    rows: pl.DataFrame, clock: LogClock, local_time: bool, reject: Reject, no_source: Reject
) -> pl.DataFrame:
    """Type the rows of a parser, and reject those with no time, no signature or an impossible count.

    `no_source` is told the rows whose source is not an address.
    """
    if rows.is_empty():
        return no_events()
    rows = rows.hstack([clock.read(rows["time"], local_time).alias("utc")])
    present = frozenset(column.name for column in rows if column.null_count() < rows.height) | {
        "time",
        "signature",
    }
    if "count" in present:
        rows = rows.with_columns(_read_counts(rows["count"]))
    if "tactics" in present:
        rows = rows.with_columns(read_tactics(rows["tactics"]))
    events = rows.select(_typing(present))
    good = events.drop_in_place("good")
    if not good.all():
        events, bad = events.filter(good), rows.filter(~good)
        for name, (test, expected) in _CHECKS.items():
            if name in present:
                bad = keep(bad, bad.select(test.fill_null(False)).to_series(), reject, expected, name)
    for name in present & {"source", "destination"}:
        written, found = events[name], addresses(events[name])
        if name == "source" and found.null_count() > written.null_count():
            lost = found.is_null() & written.str.contains(r"[^-\s]").fill_null(False)
            keep(rows.filter(good), ~lost, no_source, "expected one IP address", name)
        events.replace_column(events.get_column_index(name), found)
    return events.filter(events["count"] > 0) if "count" in present else events
