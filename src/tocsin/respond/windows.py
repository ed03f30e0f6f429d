"""Stretches of time that someone has labelled: the incidents file, and the engineer's corrections."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np
import polars as pl

from tocsin.core.arrays import Bools
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.tables import find_column, optional_column, read_table
from tocsin.core.times import iso, parse_times
from tocsin.core.units import HOUR
from tocsin.identify.encode import Encoder, source_key
from tocsin.identify.records import Records

INTRUSION, IGNORE, QUIET = KINDS = ("intrusion", "ignore", "quiet")
# An intrusion's last alerts may be logged a little after it ends.
GRACE = 60.0
_CLASSES = {
    **dict.fromkeys(("attack", "intrusion", "malicious", "true", "true positive", "tp", "1"), INTRUSION),
    **dict.fromkeys(("benign", "quiet", "normal", "harmless", "false", "false positive", "fp", "0"), QUIET),
    **dict.fromkeys(("ignore", "unclear", "unsure", "unknown"), IGNORE),
}


def stamp(seconds: float) -> str:
    """A time on the log's clock, as ISO 8601 in UTC."""
    return iso(round(seconds * 1e6))


@dataclass(frozen=True)
class Window:
    """From `start` to `end` in Unix seconds. With no `site`, `source` or `host`, it holds for all of them.

    `ignore` leaves the time out of learning and scoring. `quiet` vouches for it, however odd it looks.
    """

    start: float
    end: float
    kind: str = INTRUSION
    site: str | None = None
    source: str | None = None
    host: str | None = None

    @property
    def whole(self) -> bool:
        """Whether it holds for every source and host."""
        return self.source is None and self.host is None

    @property
    def until(self) -> float:
        return self.end + GRACE * (self.kind == INTRUSION)

    def to_dict(self) -> dict[str, str | None]:
        """A row of an incidents file."""
        return {**vars(self), "start": stamp(self.start), "end": stamp(self.end)}


def of_kind(windows: Iterable[Window], kinds: Collection[str]) -> list[Window]:
    return [window for window in windows if window.kind in kinds]


def covered(windows: Iterable[Window], events: Records, encoder: Encoder) -> Bools:
    """Which events lie in a window."""
    inside, windows = np.zeros(len(events), np.bool_), list(windows)
    times = np.ascontiguousarray(events["log_time"]) if windows else np.zeros(0)
    ordered = bool((times[1:] >= times[:-1]).all())
    for window in windows:
        span = slice(None)
        if ordered:
            span = slice(times.searchsorted(window.start), times.searchsorted(window.until, "right"))
        here = (times[span] >= window.start) & (times[span] <= window.until)
        for field in ("source", "host"):
            if name := getattr(window, field):
                here &= events[field][span] == encoder.key(field, name)
        inside[span] |= here
    return inside


def read_incidents(path: str | PathLike[str], tz: str | None = None) -> list[Window]:
    """Read a table with `start` and `end`, and optionally `site`, `kind`, `source` and `host`.

    Or read the `labels.csv` of a triage desk that worked on `rank`'s table.
    """
    frame = read_table(path, header=True, text=True)
    if "labelled_by" in frame.columns and not optional_column(frame, "start"):
        return _from_labels(frame, path, tz)
    starts, ends = (
        parse_times(frame[find_column(frame, name, path)], tz, file=path).dt.epoch("us") / 1e6
        for name in ("start", "end")
    )
    optional = (optional_column(frame, name) for name in ("kind", "site", "source", "host"))
    kinds, sites, sources, hosts = (frame[name] if name else [None] * len(frame) for name in optional)
    windows = []
    for row, (start, end, kind, site, source, host) in enumerate(
        zip(starts, ends, kinds, sites, sources, hosts, strict=True)
    ):
        place, kind = f"row {row + 1}", (kind or INTRUSION).lower()
        if end < start:
            message = f"it ends at {stamp(end)}, before its start at {stamp(start)}. Swap the two"
            raise TocsinError(message, path, place)
        if kind not in KINDS:
            raise TocsinError(unknown("kind", kind, KINDS), path, place)
        try:
            source and source_key(source)
        except ValueError:
            raise TocsinError(f"found the source {source!r}; expected an IP address", path, place) from None
        windows.append(Window(start, end, kind, site, source, host))
    return windows


def _from_labels(frame: pl.DataFrame, path: str | PathLike[str], tz: str | None) -> list[Window]:
    """A window for each alert that a person labelled. A host's attacks within an hour are one intrusion."""
    frame = frame.filter(~pl.col("labelled_by").is_in(["model", "none"]))
    times = parse_times(frame[find_column(frame, "time", path)], tz, file=path).dt.epoch("us") / 1e6
    owners = (frame[name] if name in frame.columns else [None] * len(frame) for name in ("source", "host"))
    windows = []
    for time, label, source, host in zip(
        times, frame[find_column(frame, "label", path)], *owners, strict=True
    ):
        if not (kind := _CLASSES.get(re.sub(r"[\s_-]+", " ", label or "").lower())):
            raise TocsinError(unknown("class", label, _CLASSES), path)
        windows.append(
            Window(time - 1e-3, time + (HOUR if kind == INTRUSION else 1e-3), kind, None, source, host)
        )
    attacks = merged(of_kind(windows, (INTRUSION,)))
    return [replace(window, end=window.end - HOUR) for window in attacks] + of_kind(windows, (QUIET,))


def merged(windows: Iterable[Window]) -> list[Window]:
    """The same time in as few windows as can hold it, for each site, source and host."""

    def owner(window: Window) -> tuple[str, str, str]:
        return window.site or "", window.source or "", window.host or ""

    result: list[Window] = []
    for window in sorted(windows, key=lambda w: (owner(w), w.start)):
        if result and owner(result[-1]) == owner(window) and window.start <= result[-1].until:
            result[-1] = replace(result[-1], end=max(result[-1].end, window.end))
        else:
            result.append(window)
    return result
