"""Simple defenders, each a function from observations, a row a game, to an action a game.

A host is flagged when either of its compromise bits is set. User0, where red starts and stays, never is.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tocsin.cage2 import scenario as s
from tocsin.core.arrays import Ints

Baseline = Callable[[Any, np.random.Generator], Ints]


def _respond(seen: Any, preference: Any, verbs: Any, otherwise: Any) -> Ints:
    """Apply `verbs` to the flagged host with the highest `preference`, if there is one."""
    flagged = (seen[:, 2::4] | seen[:, 3::4]) * (np.arange(s.N_HOSTS) != s.USER0)
    hosts = (flagged * preference).argmax(axis=1)
    return np.asarray(np.where(flagged.any(axis=1), s.FIRST_ON_HOST + verbs * s.N_HOSTS + hosts, otherwise))


def _any_decoy(seen: Any, rng: np.random.Generator) -> Ints:
    return s.FIRST_ON_HOST + rng.integers(s.FIRST_DECOY * s.N_HOSTS, s.RESTORE * s.N_HOSTS, len(seen))


def _mixed(seen: Any, rng: np.random.Generator) -> Ints:
    verbs = rng.choice([s.ANALYSE, s.REMOVE, s.RESTORE], len(seen))
    return _respond(seen, 1 + rng.random((len(seen), s.N_HOSTS)), verbs, _any_decoy(seen, rng))


_LAST_FIRST = np.arange(1, s.N_HOSTS + 1)
BASELINES: dict[str, Baseline] = {
    "sleep": lambda seen, rng: np.full(len(seen), s.SLEEP),
    "random": lambda seen, rng: rng.integers(len(s.ACTIONS), size=len(seen)),
    "restore": lambda seen, rng: _respond(seen, _LAST_FIRST, s.RESTORE, s.SLEEP),
    "decoys": lambda seen, rng: _respond(seen, _LAST_FIRST, s.RESTORE, _any_decoy(seen, rng)),
    "mixed": _mixed,
}
