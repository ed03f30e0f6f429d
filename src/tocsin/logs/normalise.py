"""The last step for every format: from fields as they were written to typed, checked events."""

from functools import cache

import polars as pl

from tocsin.core.times import EXPECTED
from tocsin.logs.addresses import addresses
from tocsin.logs.clock import LogClock
from tocsin.logs.parser import Reject, keep
from tocsin.logs.schema import EVENT_SCHEMA, no_events
from tocsin.logs.tactics import read_tactics

MAX_COUNT = 10**9
_SIGNATURE = pl.col("signature").str.strip_chars()
# A count is whole, so a comma or space before three digits can only group thousands.
_DIGITS = pl.col("count").fill_null("1").str.strip_chars().str.replace_all(r"[,'\s]([0-9]{3})\b", "${1}")
_COUNT = _DIGITS.cast(pl.Float64, strict=False)
# For each field that can spoil a row: the test, and what to say.
_CHECKS = {
    "time": (pl.col("utc").is_not_null(), EXPECTED),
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


def to_events(rows: pl.DataFrame, clock: LogClock, local_time: bool, reject: Reject) -> pl.DataFrame:
    """Type the rows of a parser, and reject those with no time, no signature or an impossible count."""
    if rows.is_empty():
        return no_events()
    rows = rows.hstack([clock.read(rows["time"], local_time).alias("utc")])
    present = frozenset(column.name for column in rows if column.null_count() < rows.height) | {
        "time",
        "signature",
    }
    if "tactics" in present:
        rows = rows.with_columns(read_tactics(rows["tactics"]))
    events = rows.select(_typing(present))
    good = events.drop_in_place("good")
    if not good.all():
        events, bad = events.filter(good), rows.filter(~good)
        for name, (test, expected) in _CHECKS.items():
            if name in present:
                bad = keep(bad, bad.select(test.fill_null(False)).to_series(), reject, expected, name)
    if "count" in present:
        events = events.filter(events["count"] > 0)
    for name in present & {"source", "destination"}:
        events.replace_column(events.get_column_index(name), addresses(events[name]))
    return events
