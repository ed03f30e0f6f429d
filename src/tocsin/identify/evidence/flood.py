"""Floods: a signature's volume on an entity, well above the most that quiet time showed on any.

In a stream's first two days, which may be those of another site or season, a volume raises its signature's ceiling
an hour after it was seen. From then on nothing does, so a slow rise teaches nothing.
"""

import math
from collections.abc import Iterable
from typing import Any, Self, cast

import numpy as np
from pydantic import Field, NonNegativeFloat

from tocsin.core.arrays import Floats
from tocsin.core.compiled import kernel, rule
from tocsin.core.config import Config
from tocsin.core.units import DAY, HOUR, MINUTE
from tocsin.identify.evidence.base import Entities, Evidence, Reasons
from tocsin.identify.evidence.rarity.kernel import DRIFT, pair_key
from tocsin.identify.records import NO_KEY, Keys, Records, reason
from tocsin.identify.table import claim, find

SPANS = (MINUTE, HOUR)
FLOOR = (10.0, 60.0)  # alerts in each span that are never a flood
START = 1.5  # a flood starts at this many times the ceiling
# What each doubling brings: beyond the signature's own ceiling, and further beyond that of the site's busiest.
OWN_WEIGHT, TOP_WEIGHT = 2.0, 4.0
SETTLING = 2 * DAY
MOST_GROWTH = 8.0  # settling or adaptation may lift a ceiling this far above that of the policy file
MAX_VOLUMES, MAX_CEILINGS = 200_000, 20_000
FLOOD = reason("flood")

VOLUME = np.dtype([("last", "f8"), ("risen", "f8"), ("volume", "f4", 2), ("level", "f4")], align=True)
CEILING = np.dtype([("ceiling", "f4", 2), ("peak", "f4", 2), ("hours", "f4"), ("counted", "f8")], align=True)
STREAM = np.dtype([("settled", "f8"), ("top", "f8", 2), ("most", "f8", 2)])


class Ceiling(Config):
    """The most alerts in about a minute and an hour, over this many `hours` in which the signature fired."""

    volume: tuple[NonNegativeFloat, NonNegativeFloat]
    hours: NonNegativeFloat


class FloodModel(Config):
    ceilings: dict[str, Ceiling] = Field(default_factory=dict)

    @property
    def top(self) -> Floats:
        return np.array([FLOOR, *(known.volume for known in self.ceilings.values())]).max(axis=0)  # type: ignore[no-any-return]


@rule
def _doublings(ratio: float) -> float:
    """By halves, so that a flood brings few rows of evidence."""
    return math.floor(2.0 * math.log2(ratio / START) + 1.0) / 2.0 if ratio >= START else 0.0


@rule
def _settle(known: Any, stream: Any, now: float) -> None:
    """Once an hour, take the last hour's peak for a ceiling."""
    if abs(now - known.counted) >= HOUR:
        for k in range(2):
            known.ceiling[k] = max(known.ceiling[k], min(known.peak[k], stream.most[k]))
            stream.top[k], known.peak[k] = max(stream.top[k], known.ceiling[k]), 0.0
        known.hours, known.counted = known.hours + 1, now


@kernel
def _score(
    events: Records, keys: Keys, streams: Records, volumes: Any, ceilings: Any, values: Floats, reasons: Any
) -> None:
    """`volumes` and `ceilings` are tables, and are written to."""
    stream = streams[0]
    for i in range(len(events)):
        if keys[i] == NO_KEY:
            continue
        now, key = events[i]["time"], events[i]["signature"]
        stream["settled"] = stream["settled"] or now + SETTLING
        row = volumes[1][claim(volumes[0], volumes[1], pair_key(keys[i], key), now)]
        settling = now < stream["settled"]
        slot = claim(ceilings[0], ceilings[1], key, now) if settling else find(ceilings[0], key)
        known = ceilings[1][slot]
        if settling:
            ceilings[0][slot]["worth"] += DAY * known["hours"]
            _settle(known, stream, now)
        excess, beyond, gap = 0.0, 0.0, abs(now - row["last"])
        for k in range(2):
            fade = math.exp(-gap / SPANS[k]) if gap < 20 * SPANS[k] else 0.0
            volume = row["volume"][k] = row["volume"][k] * fade + events[i]["count"]
            # A signature with little history may yet burst like the site's busiest.
            usual = max(known["ceiling"][k], FLOOR[k], stream["top"][k] / (2.0 + known["hours"]))
            excess, beyond = max(excess, volume / usual), max(beyond, volume / stream["top"][k])
            if settling:
                known["peak"][k] = max(known["peak"][k], volume)
        row["last"] = now
        if excess < 1.0:
            row["level"] = 0.0
            continue
        level = OWN_WEIGHT * _doublings(excess) + TOP_WEIGHT * _doublings(beyond)
        if level > row["level"]:
            # Make up what the drift has taken since the last rise, or a slow flood would never add up.
            values[i] = level - max(0.0, row["level"] - DRIFT * (now - row["risen"]) / HOUR)
            reasons[i], row["level"], row["risen"] = FLOOD, level, now


class Flood(Evidence[FloodModel]):
    Model = FloodModel

    def __init__(self, model: FloodModel, entities: Entities):
        super().__init__(model, entities)
        known = model.ceilings.values()
        self.state["stream"] = np.array([(0, model.top, MOST_GROWTH * model.top)], STREAM)
        self.table("volumes", VOLUME, MAX_VOLUMES)
        self.table("ceilings", CEILING, MAX_CEILINGS).put(
            [entities.encoder.signatures.key(name) for name in model.ceilings],
            ceiling=np.reshape([ceiling.volume for ceiling in known], (-1, 2)),
            hours=[ceiling.hours for ceiling in known],
        )

    def score(self, events: Records, keys: Keys, values: Floats, reasons: Reasons) -> None:
        stream: Any = self.state["stream"]
        tables = self.open("volumes", len(events)), self.open("ceilings", len(events))
        _score(events, keys, stream, *tables, values, reasons)

    def inherit(self, old: Self) -> None:
        self.state["volumes"] = old.state["volumes"]
        new, before = (cast(Records, own.state["stream"]) for own in (self, old))
        new["settled"] = before["settled"]

    @classmethod
    def fit(cls, quiet: Iterable[Records], entities: Entities) -> FloodModel:
        self = cls(FloodModel(), entities)
        names = entities.encoder.signatures.texts
        cast(Records, self.state["stream"])[["settled", "most"]] = np.inf
        for events in quiet:
            self.watch(events)
        table: Any = self.state["ceilings"]
        table.values["ceiling"] = np.maximum(table.values["ceiling"], table.values["peak"])
        return FloodModel(
            ceilings={
                names[key]: Ceiling(volume=tuple(row["ceiling"].astype(float).round(1)), hours=row["hours"])
                for key, row in zip(table.keys.tolist(), table.values, strict=True)
                if key in names and (row["hours"] > 1 or row["ceiling"][0] > FLOOR[0])
            }
        )

    @classmethod
    def within(cls, model: FloodModel, base: FloodModel) -> FloodModel:
        """So that a slow rise has an end."""
        ceilings, top = {}, base.top
        for name, known in model.ceilings.items():
            most = MOST_GROWTH * np.maximum(
                base.ceilings[name].volume if name in base.ceilings else top, FLOOR
            )
            ceilings[name] = Ceiling(volume=tuple(np.minimum(known.volume, most)), hours=known.hours)
        return FloodModel(ceilings=ceilings)
