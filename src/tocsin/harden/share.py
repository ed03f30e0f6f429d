"""A share of rows, with its interval."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tocsin.core.intervals import wilson_interval


@dataclass(frozen=True)
class Share:
    """A count out of a total, with Wilson's 95% interval. `rate` is NaN if the total is 0."""

    count: int
    total: int
    rate: float
    low: float
    high: float

    @classmethod
    def of(cls, outcomes: Any) -> "Share":
        count, total = int(np.sum(outcomes)), len(outcomes)
        return cls(count, total, count / total if total else math.nan, *wilson_interval(count, total))

    def __str__(self) -> str:
        return f"{self.rate:.1%} ({self.low:.1%} to {self.high:.1%})" if self.total else "-"
