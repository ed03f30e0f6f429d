"""The particle filter and the planner, on models whose exact answers are known."""

import numpy as np
import pytest

from tocsin.core.rng import new_streams
from tocsin.planning import Particles, Planner, TableSimulator, load_pomdp


def test_particles_follow_bayes_rule(random_model):
    model, rng = random_model(3, 6, 2, 3, 0.9), np.random.default_rng(0)
    simulator, belief, particles = TableSimulator(model), model.start, Particles.of(np.arange(6), model.start)
    for action in [0, 1] * 5:
        seen = rng.choice(3, p=belief @ model.transitions[action] @ model.emissions[action])
        belief, particles = (
            model.update(belief, action, seen),
            particles.update(simulator, action, seen, rng, 50_000),
        )
        assert np.bincount(particles.states, particles.weights, 6) == pytest.approx(belief, abs=0.02)


def test_an_unlikely_state_survives_and_an_impossible_observation_is_told():
    simulator, rng = TableSimulator(load_pomdp("host")), np.random.default_rng(0)
    check, restore, malware = 1, 2, 2
    belief = Particles.of(np.array([0, 2, 0]), np.array([0.5, 1e-9, 0.5]))
    assert belief.update(simulator, check, malware, rng, 100).states.tolist() == [2]
    assert belief.update(simulator, restore, malware, rng) is None


def lookahead(model, values, belief, depth):
    """The exact value of each action, with the state taken to be seen after `depth` observations."""
    if depth == 0:
        return values @ belief
    after = np.einsum("s,ast,atz->azt", belief, model.transitions, model.emissions)
    later = [
        sum(lookahead(model, values, each, depth - 1).max() for each in by_action) for by_action in after
    ]
    return model.rewards @ belief + model.discount * np.array(later)


@pytest.mark.parametrize(("depth", "rounds"), [(0, 1), (1, 1), (2, 1), (0, 3)])
def test_the_planner_agrees_with_exact_lookahead(random_model, depth, rounds):
    model, rng = random_model(5, 4, 3, 3, 0.9), np.random.default_rng(0)
    simulator, beliefs = TableSimulator(model), rng.dirichlet([0.5] * 4, 30)
    values = simulator.returns(*np.meshgrid(range(4), range(3)), None)
    states = np.concatenate([rng.choice(4, 2000, p=belief) for belief in beliefs])
    chosen = Planner(depth, rounds).choose(simulator, states, new_streams(rng, (30, 2000)))
    exact = np.array([lookahead(model, values, belief, depth) for belief in beliefs])
    assert (exact.max(axis=1) - exact[range(30), chosen]).max() < 0.08 < np.ptp(exact, axis=1).mean()
    assert len(set(chosen)) > 1


def test_only_a_planner_that_looks_ahead_pays_for_information():
    simulator, rng = TableSimulator(load_pomdp("host")), np.random.default_rng(0)
    sample = Particles.of(np.array([0, 2]), np.array([0.7, 0.3])).sample(4000, rng)
    assert [Planner(depth).choose(simulator, *sample)[0] for depth in (0, 2)] == [0, 1]


def test_weights_count_and_caution_keeps_the_default(tiger):
    simulator, streams = TableSimulator(tiger), np.zeros((1, 2), np.uint64)
    weighted = [
        Planner().choose(simulator, np.arange(2), streams, np.array([[p, 1 - p]]))[0]
        for p in (0.01, 0.5, 0.99)
    ]
    assert weighted == [1, 0, 2]
    states, streams = np.array([0] * 19 + [1]), np.zeros((1, 20), np.uint64)
    assert [Planner(caution=c).choose(simulator, states, streams)[0] for c in (0, 2)] == [2, 0]
