import numpy as np
import pytest

from tocsin.planning import Pomdp


@pytest.fixture
def tiger():
    """Listen, or open a door. With a discount of 0.95 its value is 19.3714 (Kaelbling, Littman and Cassandra)."""
    even = np.full((2, 2), 0.5)
    rewards = [[-1, -1], [-100, 10], [10, -100]]
    return Pomdp.of([np.eye(2), even, even], [[[0.85, 0.15], [0.15, 0.85]], even, even], rewards, 0.95)


@pytest.fixture
def random_model():
    """Some of its chances are exactly 0."""

    def make(seed, states, actions, observations, discount):
        rng = np.random.default_rng(seed)

        def rows(*shape):
            drawn = rng.dirichlet([0.4] * shape[-1], shape[:-1])
            drawn[drawn < 0.05] = 0
            return drawn / drawn.sum(axis=-1, keepdims=True)

        tables = rows(actions, states, states), rows(actions, states, observations)
        return Pomdp.of(*tables, rng.normal(size=(actions, states)), discount, rows(states))

    return make
