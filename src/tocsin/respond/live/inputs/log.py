"""One live log: its bytes, its reader, and the events that wait for other logs to catch up."""

import base64
import io
import math
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tocsin.core.errors import TocsinError
from tocsin.logs import LogReader, ReadOptions, no_events
from tocsin.logs.search import is_search
from tocsin.respond.live.inputs import syslog
from tocsin.respond.live.inputs.files import FileFollower
from tocsin.respond.live.inputs.follower import Follower, PipeFollower
from tocsin.respond.live.inputs.journal import JournalFollower
from tocsin.respond.live.inputs.search import SearchFollower
from tocsin.respond.live.inputs.timing import WIDEST_ZONE, Timing

GATHER_SECONDS, GATHER_BYTES = 0.1, 2**21
LIVELY = 60.0  # seconds since its last line


def service_of(name: str) -> type[Follower] | None:
    """The follower for a name that is no path."""
    if name.startswith("journal:"):
        return JournalFollower
    if syslog.ADDRESS.fullmatch(name):
        return syslog.SyslogFollower
    return SearchFollower if is_search(name) else None


def follow(name: str) -> Follower:
    """The follower that suits this name. "-" is standard input."""
    if service := service_of(name):
        return service(name)
    if Path(name).is_dir():
        raise TocsinError(f"this is a folder; name the logs in it, as in '{Path(name) / '*.log'}'", name)
    piped = name == "-" or (Path(name).exists() and not stat.S_ISREG(Path(name).stat().st_mode))
    return PipeFollower(name) if piped else FileFollower(name)


class LiveLog:
    def __init__(self, name: str, options: ReadOptions):
        self.follower, self.reader, self.waiting = follow(name), LogReader(name, options), no_events()
        # What a pipe or a server brings may be a copy of old logs. A file that grows is being written.
        self.timing = Timing(math.inf if isinstance(self.follower, FileFollower) else WIDEST_ZONE)
        self.latest, self.at_latest = 0, 0  # a pipe's last event time, and how many events had it
        self.repeating = self.saw_repeat = False
        self._owed, self._heard = 0, time.monotonic()
        self._unreadable: str | None = None
        self._unknown: str | None = None

    @property
    def problem(self) -> str | None:
        """Why nothing can be read from it just now."""
        return (
            self._unreadable or self.follower.problem or (None if self.reader.stats.format else self._unknown)
        )

    def skip_to_end(self) -> None:
        with suppress(TocsinError):  # the lines to come may be of a known format
            self.reader.feed(self.follower.skip_to_end())
        self.reader.clock.years = None  # the first lines may be months old

    @property
    def is_lively(self) -> bool:
        return time.monotonic() - self._heard < LIVELY

    def poll(self, now: float | None, latest: float) -> None:
        lines, events = self.reader.stats.lines, self._events()
        if self.reader.stats.lines > lines:
            self._heard = time.monotonic()
        self.waiting = events if now is None else self.timing.align(events, now, latest, self.follower.behind)

    def _events(self) -> pl.DataFrame:
        """A fault stops neither the other logs nor this one, which may mend."""
        try:
            self._unreadable, events = None, self._read()
            if self.follower.ended:
                events = pl.concat([events, self.reader.finish()])
        except (OSError, TocsinError) as error:
            if isinstance(error, OSError):
                self._unreadable, self.follower.behind = f"cannot be read: {error.strerror}", False
            else:
                self._unknown = f"cannot be read: {error.message}"
            with suppress(TocsinError):  # what was read before the fault must not wait unsaved
                return self.reader.drain()
            return no_events()
        return self._new(events) if isinstance(self.follower, PipeFollower) and len(events) else events

    def _read(self) -> pl.DataFrame:
        """Each batch has a fixed cost, so a backlog of lines that are mostly passed over is gathered first."""
        deadline, known = time.monotonic() + GATHER_SECONDS, self.reader.stats.format
        self.reader.push(self.follower.read())
        while (
            known
            and self.follower.behind
            and self.reader.waiting < GATHER_BYTES
            and time.monotonic() < deadline
        ):
            self.reader.push(self.follower.read())
        return self.reader.drain()

    def _new(self, events: pl.DataFrame) -> pl.DataFrame:
        """A pipe cannot be resumed, so its writer may start earlier. Pass over what was seen before."""
        times, skip = events["time"].to_physical().to_numpy(), 0
        if self.repeating:
            skip = int(np.argmax(np.append(times, self.latest) >= self.latest))
            self.saw_repeat |= skip > 0
            while self.saw_repeat and skip < len(times) and times[skip] == self.latest and self._owed:
                skip, self._owed = skip + 1, self._owed - 1
            self.repeating = skip == len(times)
        if skip < len(times):
            same = int(np.count_nonzero(times[skip:] == times[-1]))
            self.latest, self.at_latest = int(times[-1]), same + self.at_latest * (times[-1] == self.latest)
        return events[skip:]

    def save(self) -> dict[str, Any]:
        waiting = self.waiting.write_ipc(None).getvalue() if len(self.waiting) else b""
        return {
            "follower": self.follower.save(),
            "reader": self.reader.save(),
            "waiting": base64.b64encode(waiting).decode(),
            "latest": [self.latest, int(self.at_latest)],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.follower.restore(state["follower"])
        self.reader.restore(state["reader"])
        if state["waiting"]:
            saved = pl.read_ipc(io.BytesIO(base64.b64decode(state["waiting"])))
            self.waiting = pl.concat([no_events(), saved], how="diagonal")  # format 1 had fewer columns
        self.latest, self.at_latest = state["latest"]
        self.repeating, self._owed = self.latest > 0, self.at_latest
