"""Variety: more rules wake at once on an entity than is its habit, however familiar each one is.

A burst is the signatures that fire after an hour of silence, each within half a minute of the last. An entity's
habit is its second largest burst: once is no habit.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import Field, NonNegativeInt

from tocsin.core.arrays import Floats
from tocsin.core.compiled import kernel
from tocsin.core.config import Config
from tocsin.core.units import HOUR
from tocsin.identify.evidence.base import Entities, Evidence, Reasons
from tocsin.identify.evidence.rarity.kernel import TOGETHER
from tocsin.identify.records import NO_KEY, Keys, Records, reason
from tocsin.identify.table import claim

USUAL = 6  # signatures that one ordinary action may fire
EACH = 2.0  # the evidence of each further one
AWAKE, LARGEST = 24, 40  # signatures that an entity remembers, and that count in one burst
MAX_ENTITIES = 200_000
VARIETY = reason("many rules at once")

BURSTS = np.dtype(
    [
        ("last", "f8"),
        ("fired", "u4", AWAKE),  # whole seconds
        ("signature", "u4", AWAKE),
        ("size", "u1"),
        ("largest", "u1"),
        ("habit", "u1"),
    ],
    align=True,
)


class VarietyModel(Config):
    """The entities whose habit is more than usual."""

    habits: dict[str, NonNegativeInt] = Field(default_factory=dict)


@kernel
def _score(events: Records, keys: Keys, clock: Floats, entities: Any, values: Floats, reasons: Any) -> None:
    """`clock` holds the time of the last event, and that at which the stream last woke."""
    for i in range(len(events)):
        now, signature = events[i]["time"], events[i]["signature"]
        clock[0], clock[1] = now, now if abs(now - clock[0]) > 6 * HOUR else clock[1]
        if keys[i] == NO_KEY:
            continue
        row, place = entities[1][claim(entities[0], entities[1], keys[i], now)], 0
        for k in range(AWAKE):
            if row["signature"][k] == signature:
                place = k
                break
            place = k if row["fired"][k] < row["fired"][place] else place
        awake = row["signature"][place] == signature and abs(now - row["fired"][place]) < HOUR
        row["signature"][place], row["fired"][place] = signature, int(now)
        # When a sensor starts, everything wakes at once.
        if awake or now - clock[1] < 10 * TOGETHER:
            continue
        if abs(now - row["last"]) > TOGETHER:
            row["habit"] = max(row["habit"], min(row["largest"], row["size"]))
            row["largest"], row["size"] = max(row["largest"], row["size"]), 0
        row["last"] = now
        if row["size"] < LARGEST:
            row["size"] += 1
            if row["size"] > max(USUAL, row["habit"]):
                values[i], reasons[i] = EACH, VARIETY


class Variety(Evidence[VarietyModel]):
    Model = VarietyModel

    def __init__(self, model: VarietyModel, entities: Entities):
        super().__init__(model, entities)
        self.state["clock"], habits = np.zeros(2), np.minimum(list(model.habits.values()), LARGEST)
        keys = [entities.key(name) for name in model.habits]
        self.table("entities", BURSTS, MAX_ENTITIES).put(keys, np.inf, habit=habits, largest=habits)

    def score(self, events: Records, keys: Keys, values: Floats, reasons: Reasons) -> None:
        clock: Any = self.state["clock"]
        _score(events, keys, clock, self.open("entities", len(events)), values, reasons)

    @classmethod
    def fit(cls, quiet: Iterable[Records], entities: Entities) -> VarietyModel:
        self = cls(VarietyModel(), entities)
        table: Any = self.state["entities"]
        for events in quiet:
            self.watch(events)
            table.values["fired"] = table.values["last"] = 0
        rows = table.values
        habits = np.maximum(rows["habit"], np.minimum(rows["largest"], rows["size"])).tolist()
        owners = zip(table.keys.tolist(), habits, strict=True)
        return VarietyModel(habits={entities.name(key): habit for key, habit in owners if habit > USUAL})
