"""Give each service a threshold of its own, so that one log does not blunt another.

An address has one belief and one threshold h. A service that needs the level h_s to keep within its share of the
budget has its evidence multiplied by h / h_s. Alone it then alarms at h_s, and with others it still adds up.
"""

import math
from dataclasses import replace

import numpy as np

from tocsin.core.units import WEEK
from tocsin.identify.encode import ANY_SERVICE, WEB
from tocsin.identify.evidence.logins import BUILT_IN_LEVEL, FORGIVING, LoginModel, floor_of
from tocsin.identify.records import select
from tocsin.respond.learning.calibrate import Replay, tail_level


def service_gains(replay: Replay, logins: LoginModel, budget: float) -> tuple[dict[str, float], float]:
    """The gain of each service in the replay and of any other, and h. The source must be the first scope."""
    built_in = max(FORGIVING, BUILT_IN_LEVEL - math.log(budget * WEEK))
    keys = np.unique(np.concatenate([np.unique(events["service"]) for events, _ in replay.blocks]))
    levels = {}
    for key in keys.tolist():
        name = replay.encoder.name("service", key) or ""
        blocks = [(e, select(rows, e["service"][rows["event"]] == key)) for e, rows in replay.blocks]
        floor = built_in if name == WEB else floor_of(logins.services.get(name), budget, replay.seconds)
        levels[name] = max(floor, tail_level(replace(replay, blocks=blocks), 0, budget, 1 / len(keys)))
    lowest = min(levels.values())
    return {
        name: round(lowest / level, 4) for name, level in (levels | {ANY_SERVICE: built_in}).items()
    }, lowest
