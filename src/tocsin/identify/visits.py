"""Visits: a source's events with no hour between them. They tell ordinary users from guessers in hindsight.

An ordinary visit has no failures, or has a login and no long run of failures. On the web it has no plain
probe, and its served pages outweigh its doubtful requests.
"""

from typing import Any

import numpy as np

from tocsin.core.arrays import Bools
from tocsin.core.compiled import kernel
from tocsin.core.units import HOUR
from tocsin.identify.records import FAILURE, NO_KEY, SUCCESS, Records, chunks
from tocsin.identify.requests import WORTH
from tocsin.identify.table import Table, claim

LONGEST_SLIP = 10  # no ordinary session holds this many failures in a row
MOST_DOUBT = 0.6  # the evidence of an ordinary visit's requests, less 1 for each served page

# Of each event: its visit, and the failures in a row that it belongs to or, for a login, that it ends.
PLACE = np.dtype([("visit", "u4"), ("run", "u2")])
VISIT = np.dtype([("longest", "u2"), ("login", "?"), ("probe", "?"), ("doubt", "f4")])
_OPEN = np.dtype([("last", "f8"), ("visit", "u4"), ("run", "u2")], align=True)


@kernel
def _number(events: Records, sources: Any, count: int, places: Records, visits: Records) -> int:
    for i in range(len(events)):
        event = events[i]
        if event["source"] == NO_KEY:
            continue
        row = sources[1][claim(sources[0], sources[1], event["source"], event["time"])]
        if not row["visit"] or event["time"] - row["last"] > HOUR:
            count += 1
            row["visit"], row["run"] = count, 0
        row["last"], visit = event["time"], visits[row["visit"]]
        if event["outcome"] == FAILURE:
            row["run"] = min(row["run"] + event["count"], 60_000)
            visit["longest"] = max(visit["longest"], row["run"])
        worth = WORTH[event["request"], event["answer"]]
        visit["probe"] |= worth["firm"]
        visit["doubt"] += worth["first"] - worth["earns"]
        places[i]["visit"], places[i]["run"] = row["visit"], row["run"]
        if event["outcome"] == SUCCESS:
            visit["login"], row["run"] = True, 0
    return count


def _visits(events: Records) -> tuple[Records, Records]:
    places, visits = np.zeros(len(events), PLACE), np.zeros(len(events) + 1, VISIT)
    sources, count = Table(_OPEN, 1_000_000), 0
    for start, some in chunks(events):
        count = _number(some, sources.open(len(some)), count, places[start:], visits)
    visits[0]["longest"] = LONGEST_SLIP  # of the events with no source
    return places, visits[: count + 1]


def ordinary(events: Records) -> Bools:
    """Which events belong to ordinary visits."""
    places, visits = _visits(events)
    usual: Bools = (visits["longest"] == 0) | (visits["login"] & (visits["longest"] < LONGEST_SLIP))
    usual &= ~visits["probe"] & (visits["doubt"] <= MOST_DOUBT)
    return np.asarray(usual[places["visit"]])


def break_ins(events: Records) -> Bools:
    """Which events are logins at the end of a long run of failures."""
    return np.asarray((events["outcome"] == SUCCESS) & (_visits(events)[0]["run"] >= LONGEST_SLIP))
