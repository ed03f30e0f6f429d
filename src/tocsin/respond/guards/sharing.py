"""Which addresses carry many clients, and which ranges hold an ordinary user, from the traffic so far."""

from typing import Any

import numpy as np

from tocsin.core.compiled import kernel, rule
from tocsin.core.units import DAY, WEEK
from tocsin.identify.records import FAILURE, NO_KEY, SUCCESS, Records
from tocsin.identify.requests import WORTH
from tocsin.identify.table import claim, find

OFFICE, GATEWAY, INHABITED = 1, 2, 4  # an event's marks
ACCOUNTS = 3  # remembered; an office has two that work, beside the one that fails
# No device retries an old password this fast, for this long: a failure every 5 seconds or less, a dozen times.
GUESSING, GUESSING_HALF_LIFE = 8.0, 30.0
MANY_CLIENTS, ENOUGH_TRAFFIC = 8, 20.0
INHABITED_FOR = 30 * DAY

ADDRESS = np.dtype(
    [
        ("at", "f8"),
        ("clients", "u8"),  # a bit for each user agent and forwarded-for chain that was served
        ("served", "f4"),  # both counts halve in a day
        ("odd", "f4"),
        ("failing", "f4"),
        ("user", "u4", ACCOUNTS),
        ("logged_in", "u4", ACCOUNTS),
        ("distinct", "u1"),  # the bits of `clients`
        ("on_web", "u1", ACCOUNTS),  # the account came from a request, in which anyone can put any name
        ("resident", "?"),  # it counts among its range's ordinary users
        ("logs_in", "?"),
    ],
    align=True,
)
RANGE = np.dtype([("used_at", "f8"), ("residents", "i8")])


@rule
def range_key(source: Any) -> Any:
    """The /24 of an IPv4 source's key, or the /48 of an IPv6 one's."""
    key = np.uint64(source)
    return key >> np.uint64(8 if key >> np.uint64(33) == 0 else 16) << np.uint64(1) | np.uint64(
        key >> np.uint64(33) == 0
    )


@rule
def _log_in(own: Any, user: int, on_web: bool, now: float) -> None:
    place = 0
    for k in range(ACCOUNTS):
        if own["user"][k] == user:
            place = k
            break
        if own["logged_in"][k] < own["logged_in"][place]:
            place = k
    own["user"][place], own["logged_in"][place], own["on_web"][place] = user, int(now), on_web


@rule
def _shared(own: Any, user: int, on_web: bool, now: float) -> int:
    mostly_served = own["served"] > own["odd"]
    others = 0
    for k in range(ACCOUNTS):
        believed = not own["on_web"][k] or (on_web and mostly_served)
        others += believed and own["user"][k] != user and now - own["logged_in"][k] < WEEK
    if others >= ACCOUNTS - 1 + (user == 0) and own["failing"] < GUESSING:
        return OFFICE
    many = own["served"] >= ENOUGH_TRAFFIC and own["distinct"] >= MANY_CLIENTS
    return GATEWAY if many and mostly_served else 0


@kernel
def mark(events: Records, addresses: Any, ranges: Any, marks: Any) -> None:
    """Write each event's marks. Both tables are written to."""
    for i in range(len(events)):
        event = events[i]
        source, now = event["source"], event["time"]
        if source == NO_KEY or event["spoofable"]:
            continue
        worth, login = WORTH[event["request"], event["answer"]], event["outcome"] == SUCCESS
        odd = worth["first"] > 0 or event["outcome"] == FAILURE
        # Only ordinary use earns a row, so guessers cannot crowd the table.
        if worth["earns"] or login or find(addresses[0], source):
            slot = claim(addresses[0], addresses[1], source, now)
            own = addresses[1][slot]
            own["failing"] *= 0.5 ** ((now - own["at"]) / GUESSING_HALF_LIFE)
            own["failing"] += event["outcome"] == FAILURE
            fade = 0.5 ** ((now - own["at"]) / DAY)
            own["at"], own["served"], own["odd"] = now, own["served"] * fade, own["odd"] * fade + odd
            if own["served"] < 0.1:
                own["clients"], own["distinct"] = 0, 0
            if worth["earns"]:
                bit = np.uint64(1) << np.uint64(event["client"])
                own["served"] += 1
                own["distinct"] += not own["clients"] & bit
                own["clients"] |= bit
            if login:
                _log_in(own, event["user"], event["request"] > 0, now)
                own["logs_in"] |= not event["request"]
            addresses[0][slot]["worth"] += WEEK * own["logs_in"] + DAY * (own["distinct"] >= MANY_CLIENTS)
            marks[i] = _shared(own, event["user"], event["request"] > 0, now)
            resident = own["logs_in"] or own["served"] > 2 * own["odd"]
            if resident or own["resident"]:
                row = ranges[1][claim(ranges[0], ranges[1], range_key(source), now)]
                row["residents"] += int(resident) - int(own["resident"])
                row["used_at"], own["resident"] = now, resident
        row = ranges[1][find(ranges[0], range_key(source))]
        marks[i] |= INHABITED * (row["residents"] > 0 and now - row["used_at"] < INHABITED_FOR)
