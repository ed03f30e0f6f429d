"""Where `watch` gets its events: live logs merged by time, or a replay of finished ones."""

import time
from collections import ChainMap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tocsin.logs import ReadOptions, ReadStats, merge_by_time, no_events, stream_events
from tocsin.respond.live.inputs.log import LiveLog
from tocsin.respond.live.inputs.named import Input, is_glob, key_of, matches

SCAN = 1.0
MANY = 20  # logs, past which those that have long been quiet are looked at only once a scan


class LiveFeed:
    """Follows logs. While one has a backlog, the others' events wait their turn.

    `lag` is how old the last events were when they were written: 0, unless their log's clock is behind.
    """

    def __init__(
        self, names: Sequence[str], options: ReadOptions, saved: dict[str, Any], from_end: bool = False
    ):
        self.inputs = [Input(name, options) for name in dict.fromkeys(names)]
        self._logs = ChainMap(*(each.logs for each in reversed(self.inputs)))
        self.lag, self._scanned = 0.0, time.monotonic()
        try:
            for each in self.inputs:
                each.start(saved, from_end, self._logs)
        except BaseException:
            self.close()
            raise

    @property
    def behind(self) -> bool:
        return any(own.follower.behind or len(own.waiting) for own in self._logs.values())

    @property
    def ended(self) -> bool:
        more = self.behind or any(each.is_glob for each in self.inputs)
        return not more and all(own.follower.ended for own in self._logs.values())

    @property
    def stats(self) -> list[ReadStats]:
        return [each.stats for each in self.inputs]

    def poll(self, now: float | None = None, latest: float = 0.0) -> pl.DataFrame:
        """With `now`, times are set against it, and against the `latest` time that the engine has reached."""
        if scan := time.monotonic() - self._scanned > SCAN:
            self._scanned = time.monotonic()
            for each in (each for each in self.inputs if each.is_glob):
                each.scan(self._logs, {})
        logs = list(self._logs.values())
        for own in logs:
            if (
                not len(own.waiting)
                and not own.follower.ended
                and (scan or len(logs) <= MANY or own.is_lively)
            ):
                own.poll(now, latest)
        return self._merge(logs)

    def _merge(self, logs: list[LiveLog]) -> pl.DataFrame:
        # The median of the last few times, as the very last may be wild.
        ends = {
            own: own.waiting["time"].to_physical()[-9:].median() if len(own.waiting) else -np.inf
            for own in logs
            if own.follower.behind
        }
        slowest = min(ends, key=lambda own: float(ends[own]), default=None)  # type: ignore[arg-type]
        parts, lags = [], []
        for own in logs:
            cut = len(own.waiting)
            if slowest is not None and own is not slowest and cut:
                due = np.flatnonzero(own.waiting["time"].to_physical().to_numpy() <= ends[slowest])
                cut = int(due[-1]) + 1 if len(due) else 0
            if cut:
                parts.append([own.waiting[:cut]])
                lags.append(own.timing.lag)
                own.waiting = own.waiting[cut:]
        self.lag = max(lags, default=self.lag)
        return pl.concat(list(merge_by_time(parts))) if parts else no_events()

    def save(self) -> dict[str, Any]:
        return {key: place for each in self.inputs for key, place in each.save().items()}

    def close(self) -> None:
        for own in self._logs.values():
            own.follower.close()


class ReplayFeed:
    """Reads finished logs exactly as `backtest` does. Resumed, it passes over the events it has had."""

    def __init__(self, names: Sequence[str], options: ReadOptions, saved: dict[str, Any]):
        names = [own for name in names for own in (is_glob(name) and matches(name)) or [name]]
        self._stream, self._key = stream_events(names, options), "\n".join(map(key_of, names))
        resumable = all(Path(name).is_file() for name in names)
        self._done, self._read = saved.get(self._key, 0) * resumable, 0
        self.behind, self.ended, self.lag, self._rest = True, False, 0.0, no_events()

    @property
    def stats(self) -> list[ReadStats]:
        return self._stream.stats

    def poll(self, until: float = np.inf) -> pl.DataFrame:
        """The next batch, which ends with the first event at or after `until`."""
        batch = self._rest if len(self._rest) else next(self._stream, None)
        if batch is None:
            self.ended = True
            return no_events()
        skip = max(0, self._done - self._read)
        due = np.flatnonzero(batch["time"].to_physical().to_numpy()[skip:] >= until * 1e6)
        cut = skip + int(due[0]) + 1 if len(due) else len(batch)
        self._read, self._rest = self._read + cut, batch[cut:]
        return batch[skip:cut]

    def save(self) -> dict[str, Any]:
        return {self._key: max(self._read, self._done)}

    def close(self) -> None:
        """The stream closes its files with itself."""
