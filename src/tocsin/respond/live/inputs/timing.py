"""Setting a live log's times against this host's clock, so that no wrong clock silences it or another log.

A time in the future becomes the present. So does that of a line which has only just been written, if the engine
would otherwise drop it as late. Other times stay, so a recorded log that is fed in live is judged as in a replay.
"""

import math

import numpy as np
import polars as pl

from tocsin.core.units import DAY, HOUR, MINUTE, format_duration

TOLERANCE = MINUTE
WIDEST_ZONE = 26 * HOUR
STEADY = 30.0  # seconds for which a greater offset must hold, since that of a recorded log shrinks fast


class Timing:
    """`lag` is how old the log's lines are when they are written. It may be at most `longest`."""

    def __init__(self, longest: float):
        self.lag, self._longest = 0.0, longest
        self._caught_up = -math.inf
        self._offset = self._offset_since = 0.0

    def problem(self, now: float) -> str | None:
        size, way = abs(self._offset), "ahead of" if self._offset > 0 else "behind"
        if not size or (size > WIDEST_ZONE and now - self._offset_since < STEADY):
            return None
        return f"is {format_duration(size)} {way} this host; check its clock and --tz"

    def align(self, events: pl.DataFrame, now: float, latest: float, behind: bool) -> pl.DataFrame:
        """`latest` is the time that the engine has reached, and `behind` says that the log has more to read."""
        since, self._caught_up = self._caught_up, self._caught_up if behind else now
        if not len(events):
            return events
        times = events["time"].to_physical().to_numpy() / 1e6
        last = float(np.sort(times[-9:])[min(len(times), 9) // 2])  # the very last may be wild
        just_written, moved = now - since < TOLERANCE, times > now + TOLERANCE
        lags = just_written and last < since - TOLERANCE
        offset = last - now if lags or last > now + TOLERANCE else 0.0
        if abs(offset - self._offset) > TOLERANCE or not offset:
            self._offset, self._offset_since = offset, now
        if just_written and latest > now - DAY:
            reached = np.maximum.accumulate(np.append(latest, np.minimum(times, now)))[:-1]
            moved |= (times < reached - TOLERANCE) & (now - times < self._longest)
        self.lag = -offset if lags and -offset < self._longest and not moved[-1] else 0.0
        if not moved.any():
            return events
        present = pl.lit(int(now * 1e6)).cast(events["time"].dtype)
        return events.with_columns(time=pl.when(pl.Series(moved)).then(present).otherwise("time"))
