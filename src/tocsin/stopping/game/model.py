"""The stopping game (Hammar and Stadler, ML4Cyber 2022): zero-sum, with simultaneous moves.

The attacker sees everything. Its first stop starts the intrusion, and its second abandons it. With l stops
left, the defender earns:

    quiet        continue: service                 stop: false_stop / l
    intrusion    continue: service + intrusion     stop: true_stop / l
    the attacker leaves: service, whatever the defender does, and the game ends

An intrusion that goes on is prevented with chance prevention[l], which ends the game, as does the last stop.
"""

from dataclasses import dataclass, field

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.stopping.model import (
    ByStops,
    Counter,
    Ends,
    Rewards,
    StoppingModel,
    by_stops,
    check_horizon,
)

MAX_DISCOUNT = 0.9999


@dataclass(frozen=True)
class GameRewards:
    """The defender's rewards: each a number, or a list with one stop left first."""

    service: ByStops
    intrusion: ByStops
    false_stop: ByStops
    true_stop: ByStops


@dataclass(frozen=True, eq=False)
class StoppingGame:
    """A checked game.

    >>> game = StoppingGame(2, 0.9, [0.9, 0.1], [0.5, 0.5], GameRewards(0, -1, -2, 20))
    >>> game.model.reward_table[1].tolist()
    [[0.0, -1.0], [-1.0, 10.0]]
    """

    stops: int
    discount: float
    quiet: Floats
    intrusion: Floats
    rewards: GameRewards
    prevention: ByStops = 0.0
    counters: tuple[Counter, ...] = ()
    model: StoppingModel = field(init=False, repr=False)
    """The game against an attacker who never starts. It holds the tables."""

    def __post_init__(self) -> None:
        check_horizon(self.stops, self.discount)
        if self.discount > MAX_DISCOUNT:
            raise TocsinError(
                f"found {self.discount:g}; a game needs a discount of at most {MAX_DISCOUNT}. The attacker may "
                "wait for ever, so without one a return can be infinite",
                place="discount",
            )
        service, intrusion, false_stop, true_stop = (
            by_stops(value, self.stops, f"rewards.{name}") for name, value in vars(self.rewards).items()
        )
        left = np.arange(1, self.stops + 1)
        rewards = Rewards(
            *(list(r) for r in (service, service + intrusion, false_stop / left, true_stop / left))
        )
        ends = list(by_stops(self.prevention, self.stops, "prevention", chance=True))
        model = StoppingModel(
            self.stops,
            self.discount,
            0.0,
            self.quiet,
            self.intrusion,
            rewards,
            Ends(ends, ends),
            self.counters,
        )
        for name, value in (("model", model), ("quiet", model.quiet), ("intrusion", model.intrusion)):
            object.__setattr__(self, name, value)
