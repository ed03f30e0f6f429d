"""Many games of CAGE-2 stepped together."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tocsin.cage2 import scenario as s
from tocsin.cage2.engine import advance, start
from tocsin.core.arrays import Floats, Ints
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.rng import new_streams

MAX_GAMES = 10_000_000


def unpack(observations: Ints) -> NDArray[np.uint8]:
    """The challenge's vectors of 52 bits, from observations as the engine keeps them."""
    octets = observations.astype("<i8").view(np.uint8).reshape(-1, 8)
    return np.unpackbits(octets, axis=1, count=s.OBSERVATION_SIZE, bitorder="little")


def pack(vector: ArrayLike) -> int:
    bits = np.asarray(vector)
    if bits.size != s.OBSERVATION_SIZE or not ((bits == 0) | (bits == 1)).all():
        raise TocsinError(
            f"found an observation of shape {bits.shape} and type {bits.dtype}; "
            f"expected the {s.OBSERVATION_SIZE} zeros and ones of the challenge's ChallengeWrapper"
        )
    return int.from_bytes(np.packbits(bits.astype(np.bool_), bitorder="little").tobytes(), "little")


class Batch:
    """`size` games. Given several attackers, each episode draws one. `states` is the truth, for analysis.

    >>> batch = Batch("b-line", 2, np.random.default_rng(0))
    >>> [batch.step([0, 0]).tolist() for _ in range(4)][-1], batch.observe().shape
    ([-0.1, -0.1], (2, 52))
    """

    def __init__(self, attacker: str | Sequence[str], size: int, rng: np.random.Generator) -> None:
        names = [attacker] if isinstance(attacker, str) else list(attacker) or [""]
        for name in set(names) - set(s.ATTACKERS):
            raise TocsinError(unknown("attacker", name, s.ATTACKERS))
        if not 1 <= size <= MAX_GAMES:
            raise TocsinError(f"found {size:,} games; expected 1 to {MAX_GAMES:,}")
        self._attackers, self.size, self.rng = [s.ATTACKERS.index(name) for name in names], size, rng
        self.states = start(rng.choice(self._attackers, size))

    def reset(self, which: ArrayLike | None = None) -> None:
        """Start every game again, or those in `which`."""
        chosen = slice(None) if which is None else np.asarray(which)
        self.states[chosen] = start(self.rng.choice(self._attackers, len(self.states[chosen])))

    def step(self, actions: ArrayLike) -> Floats:
        """Play a step, with an action a game, and return blue's rewards."""
        given = np.asarray(actions)
        fits = given.dtype.kind in "iu" and given.shape == (self.size,)
        if not (fits and given.min() >= 0 and given.max() < len(s.ACTIONS)):
            raise TocsinError(
                f"found the actions {str(given)[:60]}; "
                f"expected a whole number from 0 to {len(s.ACTIONS) - 1} for each of {self.size} games"
            )
        rewards = np.empty(self.size)
        advance(self.states, given.astype(np.int64), new_streams(self.rng, self.size), rewards)
        return rewards

    def observe(self) -> NDArray[np.uint8]:
        """What blue sees, a row a game."""
        return unpack(self.states["observation"])
