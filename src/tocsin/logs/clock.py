"""The times of one log: its zone, and the years that it leaves out."""

import logging
import os
import re
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tocsin.core.errors import TocsinError
from tocsin.core.times import TimeReader, find_zone, iso
from tocsin.core.times.parsing import DAY_US, LEAP_YEAR
from tocsin.logs.options import ReadOptions

log = logging.getLogger("tocsin")

AHEAD = timedelta(days=2)  # a wrong zone or a drifting clock, rather than last year
_WEB_TIME = re.compile(r"../.../....:..:..:.. [-+]....")
_SYSLOG_TIME = re.compile(r"[A-Z].. .. ..:..:..")
_NEW_YEAR = datetime(LEAP_YEAR, 1, 1)


def machine_zone() -> str:
    """Name the zone in which this machine's daemons write their logs."""
    name = os.environ.get("TZ", "").lstrip(":") or "/etc/localtime"
    if name.startswith("/"):
        name = str(Path(name).resolve()).partition("/zoneinfo/")[2] or name
    try:
        find_zone(name)
    except TocsinError:
        return f"{datetime.now().astimezone():%z}"
    return name


def _quick_readings(written: pl.Series, reader: TimeReader) -> pl.DataFrame:
    """A column that is all in the access log's spelling, or all in syslog's, is far quicker to read than any other."""
    first = written[0] or "" if written.dtype == pl.String else ""
    if _WEB_TIME.fullmatch(first):
        times = written.str.to_datetime("%d/%b/%Y:%H:%M:%S %z", time_unit="us", strict=False)
        return reader.split(written if times.has_nulls() else times)
    if _SYSLOG_TIME.fullmatch(first):
        times = (f"{LEAP_YEAR} " + written).str.to_datetime("%Y %b %e %H:%M:%S", time_unit="us", strict=False)
        if not times.has_nulls():
            return reader.split(times).with_columns(yearless=True)
    return reader.split(written)


@dataclass
class Years:
    """Follows the year through a log that has none. Days are counted from 1 January, as in a leap year."""

    year: int
    day: int
    before_jump: tuple[int, int] | None = None  # lets the log come back from one wild date

    def follow(self, days: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        """Give the year of each day."""
        years = np.full(len(days), self.year, np.int32)
        steps = np.diff(days, prepend=self.day)
        for place in np.flatnonzero(np.abs(steps) > 183).tolist():
            day, step = int(days[place]), int(steps[place])
            left = (self.year, day - step)
            if self.before_jump and abs(day - self.before_jump[1]) <= 7:
                self.year, self.before_jump = self.before_jump[0], None
            else:
                # Back by over half a year is New Year. Forward by nearly all of it is a late line.
                self.year += 1 if step < 0 else -1 if step > 334 else 0
                self.before_jump = left
            years[place:] = self.year
        self.day = int(days[-1])
        return years


class LogClock:
    """Turns the times of one log into UTC, batch by batch."""

    def __init__(self, name: str, options: ReadOptions):
        self._name, self._options = name, options
        self._times = TimeReader()
        self._warned: set[str] = set()
        self.years: Years | None = None
        self.reads_a_file = False  # then all of the first batch is in the past, not only its first line

    def read(self, written: pl.Series, local: bool) -> pl.Series:
        """Read times, with nulls for what is not one. `local` puts times without a zone in this machine's."""
        try:
            readings = _quick_readings(written, self._times)
        except TocsinError as error:
            raise TocsinError(error.message, self._name) from None
        if yearless := readings["yearless"].any():
            places, wall = readings["yearless"].arg_true(), readings["wall"].clone()
            readings = readings.with_columns(wall.scatter(places, self._add_years(wall.gather(places))))
        zone = self._options.tz or "UTC"
        if not self._options.tz and readings["offset"].null_count() > readings["wall"].null_count():
            zone = machine_zone() if local else "UTC"
            self._warn("zone", f"times without a zone are taken as {zone}; --tz sets another")
        times = self._times.to_utc(readings, zone)
        if yearless and self._options.year is None:
            latest = times.gather(places).to_physical().max()
            if isinstance(latest, int) and latest / 1e6 > self.now().timestamp() + 300:
                self._warn("ahead", f"the log clock is ahead: it reads {iso(latest)}. Check --tz and --year")
        return times

    def now(self) -> datetime:
        """Read the wall clock, or what stands in for it."""
        now = self._options.now or datetime.now(UTC)
        return now if now.tzinfo else now.replace(tzinfo=UTC)

    def _add_years(self, wall: pl.Series) -> pl.Series:
        stamp = wall.cast(pl.Datetime("us"))
        days = stamp.dt.ordinal_day().to_numpy().astype(np.int64) - 1
        if self.years is None:
            self.years = Years(self._options.year or self._first_year(int(days[0])), int(days[0]))
            if self.reads_a_file and self._options.year is None:
                last = replace(self.years).follow(days)[-1]
                self.years.year -= max(0, int(last) - self._first_year(int(days[-1])))
        years = self.years.follow(days).astype(np.int64)
        common = (years % 4 != 0) | (years == 2100) | (years == 2200)
        first_days = (years - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(np.int64)
        moved = pl.Series((first_days + days - (common & (days > 59))) * DAY_US + wall.to_numpy() % DAY_US)
        return moved.set(pl.Series(common & (days == 59)), None)  # 29 February

    def _first_year(self, day: int) -> int:
        """Pick the latest year that does not put this day in the future."""
        limit, found = self.now() + AHEAD, _NEW_YEAR + timedelta(days=day)
        year = limit.year - ((found.month, found.day) > (limit.month, limit.day))
        return year - year % 4 if day == 59 else year

    def _warn(self, kind: str, message: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            log.warning("%s: %s", self._name, message)

    def save(self) -> dict[str, Any]:
        """Return what `restore` needs."""
        return {"times": asdict(self._times), "years": self.years and asdict(self.years)}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from a saved state."""
        self._times = TimeReader(**state["times"])
        self.years = state["years"] and Years(**state["years"])
