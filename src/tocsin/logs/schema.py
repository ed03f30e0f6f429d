"""The table of events that every reader produces."""

from typing import BinaryIO

import polars as pl

from tocsin.core.times import ISO_FORMAT, TIME

SEVERITY = pl.Enum(["info", "low", "medium", "high", "critical"])
OUTCOME = pl.Enum(["failure", "success"])
EVENT_SCHEMA = pl.Schema(
    {
        "time": TIME,
        "count": pl.Int64(),
        "signature": pl.String(),
        "severity": SEVERITY,
        "source": pl.String(),
        "destination": pl.String(),
        "host": pl.String(),
        "user": pl.String(),
        "outcome": OUTCOME,
        "spoofable": pl.Boolean(),
        "service": pl.String(),
        "rule_id": pl.String(),
        "tactics": pl.List(pl.String()),
        "method": pl.String(),
        "path": pl.String(),
        "status": pl.Int16(),
        "referrer": pl.String(),
        "user_agent": pl.String(),
        "forwarded_for": pl.String(),
    }
)
_EMPTY = pl.DataFrame(schema=EVENT_SCHEMA)


def no_events() -> pl.DataFrame:
    """Return a table of events with no rows."""
    return _EMPTY.clone()


def write_events(events: pl.DataFrame, file: BinaryIO) -> None:
    """Write events as JSON Lines, which read back as the same events."""
    file.write(events.with_columns(pl.col("time").dt.to_string(ISO_FORMAT)).write_ndjson().encode())
