"""Times as people and programs write them, turned into UTC; and the one way in which we write them."""

import logging
import re
import zoneinfo
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from os import PathLike

import polars as pl

from tocsin.core.errors import TocsinError, unknown
from tocsin.core.times import parsing
from tocsin.core.times.parsing import SECOND_US

TIME = pl.Datetime("us", "UTC")
ISO_FORMAT = "%Y-%m-%dT%H:%M:%S%.fZ"
EXPECTED_TIME = "expected a time such as 2026-03-03T10:00:05Z, or Unix time"
HOUR_US = 3600 * SECOND_US
_JITTER = 120 * SECOND_US  # lines may be this far out of order without the clocks having gone back


def iso(microseconds: int) -> str:
    """Write a time as ISO 8601 in UTC, as `ISO_FORMAT` does for a column.

    >>> iso(1_772_532_005_000_000), iso(1_772_532_005_120_000)
    ('2026-03-03T10:00:05Z', '2026-03-03T10:00:05.120Z')
    """
    moment = datetime(1970, 1, 1) + timedelta(microseconds=int(microseconds))
    short = moment.microsecond and not moment.microsecond % 1000
    return moment.isoformat(timespec="milliseconds" if short else "auto") + "Z"


@cache
def find_zone(name: str) -> str | int:
    """Check a time zone. Returns its IANA name, or a fixed offset in microseconds.

    >>> find_zone("europe/berlin"), find_zone("UTC+01:00")
    ('Europe/Berlin', 3600000000)
    """
    if name.upper() in ("UTC", "Z", "GMT", "ETC/UTC"):
        return 0
    if found := re.fullmatch(r"(?i)(?:UTC|GMT)?([-+])(0?\d|1[0-4]):?([0-5]\d)?", name):
        return int(f"{found[1]}1") * (int(found[2]) * 60 + int(found[3] or 0)) * 60 * SECOND_US
    try:
        pl.Series([0], dtype=pl.Datetime("us")).dt.replace_time_zone(name or "?")
    except pl.exceptions.PolarsError:
        known = sorted(zoneinfo.available_timezones() - {"localtime", "Factory"})
        if same := [zone for zone in known if zone.lower() == name.lower() and zone != name]:
            return same[0]
        problem = unknown("time zone", name, known).partition(" Allowed:")[0]
        raise TocsinError(f"{problem} Give a name such as Europe/Berlin, UTC, or +01:00") from None
    return name


@dataclass
class TimeReader:
    """Reads a column of times batch by batch. Its fields are all that it remembers between batches."""

    day_first: bool | None = None
    last_wall: int | None = None
    last_repeated: bool = False  # whether that reading fell in the repeated hour of autumn
    second_pass: bool = False
    backwards: bool = False  # an export may list its newest row first

    def split(self, values: pl.Series) -> pl.DataFrame:
        """Read each value alone: `wall` is null for what is not a time, and `offset` if it has no zone."""
        if values.dtype == pl.Date or isinstance(values.dtype, pl.Datetime):
            zoned = getattr(values.dtype, "time_zone", None) is not None
            return _readings(values.dt.epoch("us"), 0 if zoned else None)
        if values.dtype.is_numeric():
            return _readings(parsing.from_epoch(values), 0)
        texts = values.cast(pl.String)
        first = next(iter(texts.head(1)), None)
        numeric = isinstance(first, str) and first.replace(".", "", 1).isdecimal()
        quick = [parsing.from_epoch, parsing.from_iso][:: 1 if numeric else -1]
        # Trying them on every row of a syslog would cost as much as reading it.
        worded = isinstance(first, str) and first[:1].isalpha()
        wall = pl.repeat(None, len(texts), dtype=pl.Int64, eager=True) if worded else quick[0](texts)
        if wall.null_count() == texts.null_count():
            return _readings(wall, 0)
        rest = texts.filter(wall.is_null()).drop_nulls().unique(maintain_order=True)
        found, self.day_first = parsing.from_words(rest, self.day_first)
        other = quick[1](rest.str.strip_chars().str.replace(r"^([0-9]+),([0-9]+)$", "${1}.${2}"))
        found = _prefer(other.fill_null(quick[0](rest)) if worded else other, found).with_columns(text=rest)
        return _prefer(wall, texts.to_frame("text").join(found, "text", "left", maintain_order="left"))

    def to_utc(self, readings: pl.DataFrame, tz: str) -> pl.Series:
        """Apply each reading's own offset, and the zone `tz` to those that have none."""
        moments = readings["wall"] - readings["offset"]
        if moments.null_count() > readings["wall"].null_count():
            local = (readings["offset"].is_null() & readings["wall"].is_not_null()).arg_true()
            zone, wall = find_zone(tz), readings["wall"].gather(local)
            moments.scatter(local, wall - zone if isinstance(zone, int) else self._localise(wall, zone))
        return moments.cast(TIME)

    def _localise(self, wall: pl.Series, zone: str) -> pl.Series:
        def utc(values: pl.Series, which: str) -> pl.Series:
            naive, choice = values.cast(pl.Datetime("us")), pl.Series([which])
            return naive.dt.replace_time_zone(zone, ambiguous=choice, non_existent="null").to_physical()

        moments = utc(wall, "null")
        unsure = moments.is_null().arg_true()
        before = wall.shift(1, fill_value=wall[0] if self.last_wall is None else self.last_wall)
        last = -1 if self.last_repeated else -2
        if len(unsure):
            walls = wall.gather(unsure)
            # In the hour that spring skips, the clock has simply not been put forward yet.
            early = utc(walls, "earliest").fill_null(utc(walls - HOUR_US, "earliest") + HOUR_US)
            late, chosen = utc(walls, "latest").fill_null(early), []
            for place, step in zip(unsure, walls - before.gather(unsure), strict=True):
                if place != last + 1 or abs(step) > 2 * HOUR_US:
                    self.backwards = self.second_pass = step < -_JITTER
                elif (step if self.backwards else -step) > _JITTER:
                    self.second_pass = not self.backwards
                chosen.append(self.second_pass)
                last = place
            moments.scatter(unsure, late.zip_with(pl.Series(chosen), early))
        self.last_wall, self.last_repeated = wall[-1], last == len(wall) - 1
        return moments


def _readings(wall: pl.Series, offset: int | None) -> pl.DataFrame:
    return wall.to_frame("wall").with_columns(offset=pl.lit(offset, pl.Int64), yearless=False)


def _prefer(moments: pl.Series, readings: pl.DataFrame) -> pl.DataFrame:
    """Take the moments in UTC where there are any, and the readings elsewhere."""
    known = pl.lit(moments).is_not_null()
    return readings.select(
        wall=pl.coalesce(pl.lit(moments), "wall"),
        offset=pl.when(known).then(0).otherwise("offset"),
        yearless=~known & pl.col("yearless").fill_null(False),
    )


def parse_times(
    series: pl.Series,
    tz: str | None = None,
    *,
    file: str | PathLike[str] | None = None,
    missing: bool = False,
) -> pl.Series:
    """Read a column of times as Datetime(us, UTC), or name its first bad cell.

    Times without a zone are in `tz`, or else in UTC with a warning. With `missing`, empty cells stay null.

    >>> texts = pl.Series(["Mar 3, 2026 @ 11:00:05.120", "1772532005"])
    >>> [iso(time) for time in parse_times(texts, "Europe/Berlin").to_physical()]
    ['2026-03-03T10:00:05.120Z', '2026-03-03T10:00:05Z']
    """
    reader = TimeReader()
    column = f"column {series.name!r}" if series.name else None
    try:
        readings = reader.split(series)
    except TocsinError as error:
        raise TocsinError(error.message, file, column) from None
    bad = readings["wall"].is_null() | readings["yearless"]
    if len(rows := (bad & series.is_not_null() if missing else bad).arg_true()):
        row = rows[0]
        what = "an empty cell" if series[row] is None else f"{series[row]!r:.60}"
        advice = "add its year" if readings["yearless"][row] else EXPECTED_TIME
        place = ", ".join(filter(None, [column, f"row {row + 1}"]))
        raise TocsinError(f"found {what}; {advice}", file, place)
    if tz is None and readings["offset"].null_count() > readings["wall"].null_count():
        where = ", ".join(str(part) for part in (file, column) if part) or "a column"
        logging.getLogger("tocsin").warning("%s: times without a zone are taken as UTC", where)
    return reader.to_utc(readings, tz or "UTC").alias(series.name)
