"""A policy for a POMDP: a set of plans, of which it follows the one that is best at the present belief."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Floats, Ints
from tocsin.planning.model import Pomdp


@dataclass(frozen=True, eq=False)
class Policy:
    """Plan i starts with `actions[i]`, and is worth `vectors[i, s]` from state s. Beliefs may be rows of an array."""

    model: Pomdp
    vectors: Floats
    actions: Ints

    def action(self, belief: ArrayLike) -> Ints:
        return np.asarray(self.actions[(np.asarray(belief) @ self.vectors.T).argmax(axis=-1)])

    def value(self, belief: ArrayLike) -> Floats:
        """What the policy earns from this belief on, at least."""
        return np.asarray((np.asarray(belief) @ self.vectors.T).max(axis=-1))
