"""Alerts other than logins count against a source by how few ordinary sources cause them."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

from tocsin.core.arrays import Floats
from tocsin.core.compiled import kernel
from tocsin.core.config import Config
from tocsin.core.units import HOUR
from tocsin.identify.evidence.base import Entities, Evidence, Reasons
from tocsin.identify.evidence.logins import MAX_SOURCES, Chance
from tocsin.identify.evidence.rarity.kernel import RARE
from tocsin.identify.records import NO_KEY, Keys, Records
from tocsin.identify.table import claim
from tocsin.identify.visits import ordinary

MOST_EVIDENCE = 4.0  # of one alert
HOSTILE_SHARE = 0.25  # of a hostile source's hours that hold any one signature
# A daemon's lines beside its logins mostly repeat those, or tell of ordinary trouble. Only these few count.
DAEMON = re.compile("(?:sshd|nginx|apache|postfix|exim|openvpn): (.*)")
DAEMON_EVIDENCE = {"Relay refused": 2.0, "Protocol error": 1.0}

ODDITIES = np.dtype(
    [("since", "f8"), ("seen", "u8"), ("count", "f4")], align=True
)  # `seen`: a bit a signature


class UnusualModel(Config):
    """`alerts` is the share of ordinary sources' active hours that hold each signature."""

    source_hours: int = 0
    alerts: dict[str, Chance] = Field(default_factory=dict)


@kernel
def _score(events: Records, keys: Keys, sources: Any, weights: Floats, values: Floats, reasons: Any) -> None:
    """A signature's weight once an hour, and half of it each time the source's count of such doubles."""
    for i in range(len(events)):
        event = events[i]
        now, forged = event["time"], event["spoofable"]
        if keys[i] == NO_KEY or not event["count"] or not weights[i] or (event["outcome"] and not forged):
            continue
        row = sources[1][claim(sources[0], sources[1], keys[i], now)]
        if now - row["since"] > HOUR:
            row["since"], row["seen"], row["count"] = now, 0, 0.0
        # Forged alerts keep to their own half of the bits and out of the count, so they sway nothing else.
        mask = np.uint64(1) << np.uint64(event["signature"] % 32 + 32 * forged)
        values[i] = 0.0 if row["seen"] & mask else weights[i]
        row["seen"] |= mask
        if not forged:
            before = math.floor(math.log2(max(row["count"], 1.0)))
            row["count"] += event["count"]
            values[i] += weights[i] / 2 * (math.floor(math.log2(row["count"])) - before)
        reasons[i] = RARE if values[i] else 0


class Unusual(Evidence[UnusualModel]):
    Model = UnusualModel

    def __init__(self, model: UnusualModel, entities: Entities):
        super().__init__(model, entities)
        self.table("sources", ODDITIES, MAX_SOURCES)
        for name in model.alerts:
            entities.encoder.signatures.key(name)

    def _weight(self, name: str) -> float:
        if line := DAEMON.match(name):
            return 0.0 if name.startswith("sshd") else DAEMON_EVIDENCE.get(line[1], 0.0)
        share = self.model.alerts.get(name, 0.5 / (self.model.source_hours + 50))
        return min(MOST_EVIDENCE, max(0.0, math.log(HOSTILE_SHARE / share)))

    def score(self, events: Records, keys: Keys, values: Floats, reasons: Reasons) -> None:
        weights = self.entities.by_signature(events, self._weight) * (events["request"] == 0)
        _score(events, keys, self.open("sources", int(np.count_nonzero(weights))), weights, values, reasons)

    @classmethod
    def fit(cls, quiet: Iterable[Records], entities: Entities) -> UnusualModel:
        source_hours, counts = 0, dict[str, int]()
        for events in quiet:
            usual = ordinary(events) & (events["request"] == 0)
            frame = pl.DataFrame(
                {name: events[name][usual] for name in ("source", "time", "signature", "outcome")}
            )
            frame = frame.with_columns(pl.col("time") // HOUR).unique()
            source_hours += frame.select("source", "time").n_unique()
            for key, count in frame.filter(pl.col("outcome") == 0).group_by("signature").len().rows():
                name = str(entities.encoder.signatures[key])
                counts[name] = counts.get(name, 0) + count
        ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
        alerts = {name: float(f"{min(1, (count + 0.5) / (source_hours + 2)):.4g}") for name, count in ranked}
        return UnusualModel(source_hours=source_hours, alerts=alerts)
