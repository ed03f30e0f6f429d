"""The engine's front door: tables of events in, numbered events on one clock out."""

import numpy as np
import polars as pl

from tocsin.identify.encode import Encoder, complete
from tocsin.identify.records import EVENT, Records, select
from tocsin.respond.clock import Clock
from tocsin.respond.guards import GuardSettings
from tocsin.respond.guards.proxies import clients
from tocsin.respond.policy.tuning import Tuning


class Intake:
    """Encodes and clocks one stream, and drops what is muted."""

    def __init__(self, encoder: Encoder, tuning: Tuning | None = None, settings: GuardSettings | None = None):
        self.encoder, self.clock, self.tuning = encoder, Clock(), tuning or Tuning()
        self.proxies = settings.proxy_ranges() if settings else None

    def take(self, table: pl.DataFrame, vouched: bool = False) -> Records:
        table = complete(table) if len(table) else table
        behind = clients(table, self.proxies) if self.proxies and len(table) else None
        events = self.encoder.encode(
            table if behind is None else table.with_columns(behind.fill_null(table["source"]))
        )
        if behind is not None:
            events["forwarded"] = behind.is_not_null().to_numpy()
        if len(events) and (self.tuning.muted or self.tuning.always):
            events = select(events, self.tuning.apply(table, events, self.encoder))
        return self.clock.advance(events, vouched)

    def release(self) -> Records:
        """The event that was waiting for the next line, now that none will come soon."""
        return self.clock.advance(np.zeros(0, EVENT), vouched=True)
