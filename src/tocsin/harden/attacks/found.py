"""What every attack on one row gives back."""

import math
from dataclasses import dataclass
from typing import Protocol

from tocsin.harden.data import Rows


@dataclass(frozen=True)
class Found:
    """The cheapest evasion found, if any. None costs less than `bound`, which is infinite if none exists."""

    features: Rows | None = None
    cost: float = math.inf
    bound: float = 0.0


def cheapest(results: list[Found]) -> Found:
    """Join the attacks towards each of several classes."""
    best = min(results, key=lambda found: found.cost)
    return Found(best.features, best.cost, min(found.bound for found in results))


class Attack(Protocol):
    """`method` names it in reports. With `threads`, it releases the GIL."""

    method: str
    threads: bool

    def __call__(self, row: Rows, seed: int, slack: float) -> Found:
        """Attack one row. `slack` asks for a point that much further beyond the boundary."""
