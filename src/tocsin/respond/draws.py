"""The secret draws of an equilibrium policy: each day, each key's first threshold is shifted by one of them.

A draw is a keyed hash of the entity and of the day's first step. It needs no state, so neither batching nor a
restart can change it, and a backtest meets the draws that a live run would.
"""

import hashlib
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from tocsin.core.arrays import Floats
from tocsin.core.config import Config
from tocsin.core.errors import TocsinError
from tocsin.core.units import DAY, HOUR, parse_duration
from tocsin.identify.records import STEP, Keys

CAUGHT = HOUR  # what being caught costs an attacker, in seconds of intrusion
_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # keeps neighbouring days and neighbouring addresses apart


def attacker_stake(equilibrium: bool, caught: str | float | None) -> float | None:
    """Check `learn`'s two options. Returns the cost of being caught in seconds, or None for a plain policy."""
    if caught is not None and not equilibrium:
        raise TocsinError("--caught is for the equilibrium policy; add --equilibrium")
    seconds = CAUGHT if caught is None else parse_duration(caught)
    if not 1 <= seconds <= 365 * DAY:
        raise TocsinError(f"found {caught} as the cost of being caught; allowed: from 1 s to a year")
    return seconds if equilibrium else None


class RandomThreshold(Config):
    """`shifts` are added to the log-odds of the rule's first rung, with these `chances`."""

    rule: str
    shifts: list[float] = Field(min_length=1)
    chances: list[PositiveFloat]
    key: str = Field(pattern=r"^[0-9a-f]{32}$")
    caught_seconds: PositiveFloat
    exploitability: NonNegativeFloat

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if len(self.chances) != len(self.shifts) or abs(sum(self.chances) - 1) > 1e-6:
            raise ValueError("expected one chance for each shift, and that they add up to 1")
        return self

    def draw(self, times: Floats, entities: Keys) -> Floats:
        """The shift that holds for each entity at its time on the log's clock."""
        step = (times // DAY * (DAY // STEP)).astype(np.int64).view(np.uint64)
        words, where = np.unique(entities ^ (step * _SPREAD), return_inverse=True)
        key = bytes.fromhex(self.key)
        digests = (hashlib.blake2b(w.to_bytes(8), key=key, digest_size=8).digest() for w in words.tolist())
        uniform = np.frombuffer(b"".join(digests), "<u8") / 2.0**64
        drawn = np.searchsorted(np.cumsum(self.chances)[:-1], uniform, "right")
        return np.asarray(np.take(self.shifts, drawn[where]))
