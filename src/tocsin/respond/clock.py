"""The engine's clock: the latest event time seen, safe from late lines and wild timestamps.

Events are decided in order of arrival. One up to two minutes late counts when it arrives, and an older one
is dropped and counted. One that is far ahead waits for the next line, or for the wall clock, to vouch for it;
if the next line goes on where the log was, it counts at the present time. When line after line is too late,
the clock was wrong and steps back, while the engine's own time goes on unbroken.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.core.arrays import Bools
from tocsin.core.compiled import kernel
from tocsin.core.units import DAY, MINUTE
from tocsin.identify.records import EVENT, Records, joined, select

LATE = 2 * MINUTE
WILD = 15 * MINUTE
# Late lines in a row that turn the clock back: after a jump that only one line made, and otherwise.
DOUBT_JUMP, DOUBT_CLOCK = 3, 50

CLOCK = np.dtype(
    [
        ("started", "i8"),
        ("now", "f8"),
        ("offset", "f8"),
        ("before_jump", "f8"),  # 0 once a second line has borne the jump out
        ("late_run", "i8"),
        ("late", "i8"),
        ("wild", "i8"),
    ]
)
# The engine's time stays positive, so that 0 can mean never.
_EARLIEST = 30 * DAY


@kernel
def _advance(events: Records, clocks: Records, vouched: bool, keep: Bools) -> int:
    """Set each event's time, and return how many were dealt with: all, or all but the last."""
    clock = clocks[0]
    for i in range(len(events)):
        time, last = events[i]["log_time"], i == len(events) - 1
        if not clock["started"] or time > clock["now"] + WILD:
            if last and not vouched:
                return i
            after = time if last else events[i + 1]["log_time"]
            if not clock["started"]:
                clock["wild"] += after < time - DAY
                time = after if after < time - DAY else time
                clock["started"], clock["now"], clock["offset"] = 1, time, max(0.0, _EARLIEST - time)
            elif clock["now"] - LATE <= after < time - WILD:
                clock["wild"] += 1
                time = clock["now"]
        if time < clock["now"] - LATE:
            clock["late_run"] += 1
            lone_jump = 0.0 < clock["before_jump"] <= time
            if clock["late_run"] < (DOUBT_JUMP if lone_jump else DOUBT_CLOCK):
                clock["late"] += 1
                continue
            clock["offset"] += clock["now"] - time
            clock["now"] = time
        clock["late_run"] = 0
        clock["before_jump"] = clock["now"] if time > clock["now"] + LATE else 0.0
        clock["now"] = max(clock["now"], time)
        events[i]["log_time"], events[i]["time"], keep[i] = clock["now"], clock["now"] + clock["offset"], True
    return len(events)


class Clock:
    """Puts arriving events on one clock."""

    def __init__(self) -> None:
        self.state: dict[str, NDArray[Any]] = {"clock": np.zeros(1, CLOCK), "held": np.zeros(0, EVENT)}

    def read(self, field: str) -> float:
        """`now` on the log's clock, or the number of `late` or `wild` lines."""
        return float(self.state["clock"][field][0])

    @property
    def now(self) -> float:
        """The time on the engine's own clock."""
        return self.read("now") + self.read("offset")

    @property
    def waiting(self) -> float | None:
        """The time of the event that nothing has yet vouched for."""
        return float(self.state["held"]["log_time"][0]) if len(self.state["held"]) else None

    def turn_back(self, to: float) -> None:
        """The host's clock was set back. The engine's own time goes on unbroken."""
        clock = self.state["clock"]
        clock["offset"], clock["now"] = self.now - to, to

    def advance(self, events: Records, vouched: bool = False) -> Records:
        """The events that count, with their times. `vouched` says that the last one's time is believed."""
        if len(self.state["held"]):
            events = joined(self.state["held"], events)
        keep = np.zeros(len(events), np.bool_)
        done = _advance(events, self.state["clock"], vouched, keep)
        self.state["held"] = events[done:].copy()
        return select(events[:done], keep[:done])
