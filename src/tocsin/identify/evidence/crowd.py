"""Guessing that is spread over many addresses: more of them begin to fail in an hour than ever do in quiet time."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat

from tocsin.core.arrays import Floats
from tocsin.core.compiled import kernel
from tocsin.core.config import Config
from tocsin.core.units import DAY, HOUR
from tocsin.identify.evidence.base import Entities, Evidence, Reasons
from tocsin.identify.records import FAILURE, NO_KEY, SUCCESS, Keys, Records, reason
from tocsin.identify.table import claim, find

MAX_FAILING = 100_000
MANY_ADDRESSES = reason("many addresses")

FAILING = np.dtype([("failed_at", "f8")])
CROWD = np.dtype([("size", "f8"), ("at", "f8"), ("most", "f8")])


class CrowdModel(Config):
    """Each address beyond this many is evidence."""

    failing_addresses: NonNegativeFloat = 4


@kernel
def _score(
    events: Records, crowds: Records, failing: Any, usual: float, values: Floats, reasons: Any
) -> None:
    crowd = crowds[0]
    for i in range(len(events)):
        event = events[i]
        source, now = event["source"], event["time"]
        if source == NO_KEY or event["spoofable"] or not event["outcome"] or not event["count"]:
            continue
        counted = now - failing[1][find(failing[0], source)]["failed_at"] <= HOUR
        if event["outcome"] == SUCCESS and not counted:
            continue
        failed = event["outcome"] == FAILURE
        failing[1][claim(failing[0], failing[1], source, now)]["failed_at"] = now if failed else 0.0
        if failed and counted:
            continue
        faded = crowd["size"] * math.exp(min(0.0, crowd["at"] - now) / HOUR)
        crowd["size"], crowd["at"] = max(0.0, faded + (1.0 if failed else -1.0)), now
        crowd["most"] = max(crowd["most"], crowd["size"])
        if failed and crowd["size"] > usual:
            values[i], reasons[i] = 1.0, MANY_ADDRESSES


class Crowd(Evidence[CrowdModel]):
    Model = CrowdModel

    def __init__(self, model: CrowdModel, entities: Entities):
        super().__init__(model, entities)
        self.state["crowd"] = np.zeros(1, CROWD)
        self.table("failing", FAILING, MAX_FAILING)

    def score(self, events: Records, keys: Keys, values: Floats, reasons: Reasons) -> None:
        crowd: Any = self.state["crowd"]
        _score(
            events, crowd, self.open("failing", len(events)), self.model.failing_addresses, values, reasons
        )

    @classmethod
    def fit(cls, quiet: Iterable[Records], entities: Entities) -> CrowdModel:
        """Twice the most of a usual day's hour, and a few."""
        daily = []
        for events in quiet:
            self = cls(CrowdModel(), entities)
            crowd: Any = self.state["crowd"]
            for day in np.split(events, np.flatnonzero(np.diff(events["time"] // DAY)) + 1):
                self.watch(day)
                daily.append(float(crowd["most"][0]))
                crowd["most"] = 0
        return CrowdModel(failing_addresses=round(2 * float(np.median(daily or 0)) + 4, 1))
