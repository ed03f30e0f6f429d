"""The optimal stopping model.

State 0 is quiet and 1 is intrusion. An episode starts quiet with `stops` stops left. In each step the
defender continues or stops, and earns the reward of that action in the present state. The last stop ends the
episode. Otherwise 0 becomes 1 with chance `onset`, an intrusion ends the episode with chance `ends`, and an
observation is drawn for the new state. The end is always seen.

Whatever depends on the stops left is indexed by *level*: level 0 has one stop left.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError

CONTINUE, STOP = 0, 1
QUIET, INTRUSION = 0, 1
MAX_STOPS = 100
MAX_OBSERVATIONS = 10_000_000
# Probabilities typed to four places still pass, and are scaled to add up exactly.
SUM_TOLERANCE = 1e-3

ByStops = float | Sequence[float]


def by_stops(value: ByStops, stops: int, place: str, chance: bool = False) -> Floats:
    """Spread a number over the levels, or check a list that has one entry a level."""
    values = np.asarray(value, dtype=np.float64)
    if values.ndim and values.shape != (stops,):
        raise TocsinError(
            f"found {values.size} entries; expected one number, or a list of {stops}, one stop left first",
            place=place,
        )
    if not np.isfinite(values).all():
        raise TocsinError(f"found {value}; expected finite numbers", place=place)
    if chance and ((values < 0) | (values > 1)).any():
        raise TocsinError(f"found {value}; expected chances from 0 to 1", place=place)
    return np.broadcast_to(values, stops).copy()


def check_horizon(stops: int, discount: float) -> None:
    """Refuse a number of stops or a discount that is out of range."""
    if not 1 <= stops <= MAX_STOPS:
        raise TocsinError(f"found {stops}; expected a whole number from 1 to {MAX_STOPS}", place="stops")
    if not 0 < discount <= 1:
        raise TocsinError(f"found {discount}; expected a number above 0, at most 1", place="discount")


def distributions(quiet: ArrayLike, intrusion: ArrayLike, place: str = "observations") -> Floats:
    """Check two lists of probabilities and stack them, read-only. The shorter is padded with zeros."""
    rows = [np.asarray(row, dtype=np.float64).ravel() for row in (quiet, intrusion)]
    table = np.zeros((2, max(row.size for row in rows)))
    for state, (name, row) in enumerate(zip(("quiet", "intrusion"), rows, strict=True)):
        wrong = np.flatnonzero(~(row >= 0))
        if wrong.size:
            raise TocsinError(
                f"found {row[wrong[0]]} for the value {wrong[0]}; probabilities must be 0 or more",
                place=f"{place}.{name}",
            )
        total = row.sum()
        if abs(total - 1) > SUM_TOLERANCE:
            raise TocsinError(
                f"the probabilities add up to {total:.6g}; they must add up to 1", place=f"{place}.{name}"
            )
        # Rows that add up already keep their bits, so that saving and loading changes nothing.
        table[state, : row.size] = row if abs(total - 1) < 1e-15 else row / total
    table.flags.writeable = False
    return table


@dataclass(frozen=True)
class Rewards:
    """The reward of each action in each state: a number, or a list with one stop left first."""

    continue_quiet: ByStops
    continue_intrusion: ByStops
    stop_quiet: ByStops
    stop_intrusion: ByStops


@dataclass(frozen=True)
class Ends:
    """The chance that an intrusion ends the episode, after each action."""

    on_continue: ByStops = 0.0
    on_stop: ByStops = 0.0


@dataclass(frozen=True, eq=False)
class Counter:
    """One of several counts that are seen together, and are independent given the state."""

    name: str
    quiet: Floats
    intrusion: Floats


def joint(counters: Sequence[Counter]) -> tuple[Floats, Floats]:
    """The quiet and intrusion distributions of all the counters at once. The last counter varies fastest."""
    size = np.prod([float(counter.quiet.size) for counter in counters])
    if size > MAX_OBSERVATIONS:
        raise TocsinError(
            f"the counters have {size:,.0f} combinations; at most {MAX_OBSERVATIONS:,} are allowed. "
            "An identified counter can be cut with `largest`",
            place="observations",
        )
    return (
        reduce(np.multiply.outer, [counter.quiet for counter in counters]).ravel(),
        reduce(np.multiply.outer, [counter.intrusion for counter in counters]).ravel(),
    )


@dataclass(frozen=True, eq=False)
class StoppingModel:
    """A checked model. `quiet` and `intrusion` are the probabilities of the observations 0, 1, 2, ...

    >>> model = StoppingModel(2, 1.0, 0.1, [0.9, 0.1], [0.5, 0.5], Rewards(1, -2, [-5, -3], 4))
    >>> model.reward_table[1, STOP].tolist()
    [-3.0, 4.0]
    """

    stops: int
    discount: float
    onset: float
    quiet: Floats
    intrusion: Floats
    rewards: Rewards
    ends: Ends = Ends()
    counters: tuple[Counter, ...] = ()
    """Where an observation stands for several counts, their own distributions. See `joint`."""
    reward_table: Floats = field(init=False, repr=False)
    """Indexed by level, action and state."""
    end_table: Floats = field(init=False, repr=False)
    """Indexed by level and action."""

    def __post_init__(self) -> None:
        check_horizon(self.stops, self.discount)
        if not 0 <= self.onset <= 1:
            raise TocsinError(f"found {self.onset}; expected a chance from 0 to 1", place="onset")
        quiet, intrusion = distributions(self.quiet, self.intrusion)
        object.__setattr__(self, "quiet", quiet)
        object.__setattr__(self, "intrusion", intrusion)
        object.__setattr__(self, "reward_table", self._table(self.rewards, "rewards").reshape(-1, 2, 2))
        object.__setattr__(self, "end_table", self._table(self.ends, "ends"))
        self._refuse_infinite_value()

    def _table(self, group: Rewards | Ends, name: str) -> Floats:
        columns = [
            by_stops(getattr(group, entry.name), self.stops, f"{name}.{entry.name}", chance=name == "ends")
            for entry in fields(group)
        ]
        return np.stack(columns, axis=1)

    def _refuse_infinite_value(self) -> None:
        if self.discount < 1:
            return
        quiet, intrusion = self.reward_table[:, CONTINUE].T
        if self.onset == 0 and (quiet > 0).any():
            raise TocsinError(
                "the value is infinite: with discount 1 and onset 0, continue_quiet is earned for ever. "
                "Use a discount below 1, or an onset above 0",
                place="discount",
            )
        if ((intrusion > 0) & (self.end_table[:, CONTINUE] == 0)).any():
            raise TocsinError(
                "the value is infinite: with discount 1, a positive continue_intrusion is earned for ever. "
                "Use a discount below 1, a reward of 0 or less, or ends.on_continue above 0",
                place="discount",
            )

    @cached_property
    def log_ratios(self) -> Floats:
        """ln(intrusion / quiet) for each observation; 0 for one that never happens."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios: Floats = np.log(self.intrusion) - np.log(self.quiet)
        return np.where(np.isnan(ratios), 0.0, ratios)

    @property
    def counter_sizes(self) -> tuple[int, ...]:
        """The shape that unravels an observation into its counts."""
        return tuple(counter.quiet.size for counter in self.counters) or (self.quiet.size,)

    def to_dict(self) -> dict[str, Any]:
        """The contents of a model file, with every distribution written out."""

        def pair(source: Counter | StoppingModel) -> dict[str, Any]:
            return {"quiet": source.quiet.tolist(), "intrusion": source.intrusion.tolist()}

        def plain(group: Rewards | Ends) -> dict[str, Any]:
            return {name: np.asarray(value, dtype=float).tolist() for name, value in vars(group).items()}

        counters = {counter.name: pair(counter) for counter in self.counters}
        return {
            "stops": int(self.stops),
            "discount": float(self.discount),
            "onset": float(self.onset),
            "observations": {"counters": counters} if counters else pair(self),
            "rewards": plain(self.rewards),
            "ends": plain(self.ends),
        }
