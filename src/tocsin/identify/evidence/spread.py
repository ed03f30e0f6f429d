"""Spread: a signature that keeps to a few hosts reaches another.

One that has reached D hosts in T hours brings ln(1 + a T / D^2) with the next, so a rollout to every host soon
says nothing. For a critical rule it is D, not its square: a critical rule that spreads is an attack.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import Field, NonNegativeFloat

from tocsin.core.arrays import Floats
from tocsin.core.compiled import kernel
from tocsin.core.config import Config
from tocsin.core.units import DAY, HOUR
from tocsin.identify.evidence.base import Entities, Evidence, Reasons
from tocsin.identify.evidence.rarity.kernel import BURST_GAIN, FEWEST_KNOWN, MEMORY, SEVERITY_WEIGHT, TOGETHER
from tocsin.identify.records import CRITICAL, NO_KEY, Keys, Records, reason
from tocsin.identify.table import claim

FEW = 24  # a signature that has been on this many hosts is everywhere
RATE = 2.0  # signatures an hour that an intrusion takes to a new host, shared among the site's
MAX_SIGNATURES, MAX_HOSTS = 20_000, 200_000
NEW_HOST = reason("new host")

REACH = np.dtype([("reached", "f8"), ("count", "u4"), ("hosts", "u4", FEW)])
HOST = np.dtype([("since", "f8")])


class SpreadModel(Config):
    """The first hosts of each signature, over `hours` of quiet time."""

    hours: NonNegativeFloat = 0
    hosts: dict[str, list[str]] = Field(default_factory=dict)


@kernel
def _score(events: Records, clock: Floats, reach: Any, hosts: Any, values: Floats, reasons: Any) -> None:
    """`clock` holds the hours observed, the last event's time, and the signatures that share RATE."""
    for i in range(len(events)):
        event = events[i]
        now, host = event["time"], event["host"]
        if 0.0 < clock[1] < now:
            clock[0] += min(now - clock[1], DAY) / HOUR
        clock[1] = now
        if host == NO_KEY:
            continue
        slot = claim(reach[0], reach[1], event["signature"], now)
        row = reach[1][slot]
        count, seen = row["count"], row["count"] >= FEW
        reach[0][slot]["worth"] += DAY * count
        for k in range(0 if seen else count):
            seen |= row["hosts"][k] == host
        if seen:
            continue
        before = row["reached"]
        row["hosts"][count], row["count"], row["reached"] = host, count + 1, now
        known = hosts[1][claim(hosts[0], hosts[1], host, now)]
        known["since"] = known["since"] or now
        critical = event["severity"] == CRITICAL
        # Everything is new on a host that has only just come.
        if count and (critical or now - known["since"] >= DAY):
            a = SEVERITY_WEIGHT[event["severity"]] * RATE / (FEWEST_KNOWN if critical else clock[2])
            a *= BURST_GAIN if now - before <= TOGETHER else 1.0
            values[i] = math.log1p(a * min(clock[0], MEMORY) / (count if critical else count**2))
            reasons[i] = NEW_HOST


class Spread(Evidence[SpreadModel]):
    Model = SpreadModel

    def __init__(self, model: SpreadModel, entities: Entities):
        super().__init__(model, entities)
        encoder = entities.encoder
        hosts = [[encoder.key("host", name) for name in names[:FEW]] for names in model.hosts.values()]
        self.state["clock"] = np.array(
            [model.hours, 0.0, max(FEWEST_KNOWN, sum(len(own) > 1 for own in hosts))]
        )
        self.table("reach", REACH, MAX_SIGNATURES).put(
            [encoder.signatures.key(name) for name in model.hosts],
            count=[len(own) for own in hosts],
            hosts=np.reshape([own + [NO_KEY] * (FEW - len(own)) for own in hosts], (-1, FEW)),
        )
        self.table("hosts", HOST, MAX_HOSTS).put(sorted({key for own in hosts for key in own}), since=1.0)

    def score(self, events: Records, keys: Keys, values: Floats, reasons: Reasons) -> None:
        clock: Any = self.state["clock"]
        _score(
            events, clock, self.open("reach", len(events)), self.open("hosts", len(events)), values, reasons
        )

    @classmethod
    def fit(cls, quiet: Iterable[Records], entities: Entities) -> SpreadModel:
        self, encoder = cls(SpreadModel(), entities), entities.encoder
        state: dict[str, Any] = self.state
        for events in quiet:
            self.watch(events)
            state["clock"][1] = 0
        rows = zip(state["reach"].keys.tolist(), state["reach"].values, strict=True)
        hosts = {
            encoder.signatures.texts[key]: [
                str(encoder.name("host", k)) for k in row["hosts"][: row["count"]].tolist()
            ]
            for key, row in rows
            if key in encoder.signatures.texts
        }
        return SpreadModel(hours=round(state["clock"][0], 2), hosts=hosts)
