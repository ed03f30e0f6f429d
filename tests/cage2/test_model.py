"""Our model of CAGE-2, against what CybORG did."""

import json

import gymnasium
import numpy as np
import polars as pl
import pytest
from gymnasium.utils.env_checker import check_env

from tocsin.cage2 import ACTIONS, ATTACKERS, HOSTS, Batch, Cage2VectorEnv, score
from tocsin.cage2 import scenario as s
from tocsin.cage2.baselines import BASELINES
from tocsin.cage2.belief import first_beliefs, update
from tocsin.cage2.engine import advance, start
from tocsin.core.errors import TocsinError
from tocsin.core.rng import new_streams


@pytest.fixture
def traces(shared):
    """Each column as an array, with a row an episode."""
    table = pl.read_csv(shared / "cage2" / "traces.csv.gz", schema_overrides={"observation": pl.String})
    places = {
        name: place
        for names in (HOSTS, s.SUBNETS, s.RED_ACTIONS, ATTACKERS)
        for place, name in enumerate(names)
    }
    table = table.with_columns(
        pl.col("attacker", "red_action", "red_target").replace_strict(places),
        pl.col("observation").str.reverse().str.to_integer(base=2),
    )
    return {column.name: column.to_numpy().reshape(-1, 100) for column in table}


def test_every_recorded_step_is_possible(traces):
    """For each episode, some run of ours has the same observations, rewards and moves of red throughout.

    The runs are found by random search. One seed that finds them all is a proof; others miss a rare step.
    """
    rng, episodes = np.random.default_rng(1), len(traces["action"])
    states, owners = start(traces["attacker"][:, 0]), np.arange(episodes)
    hashing = rng.integers(2**62, size=1 + s.STATE.itemsize // 8)
    for t in range(100):
        found, missing = [], np.arange(episodes)
        for copies in (200, 3000):
            counts = np.bincount(owners)[owners]
            rows = np.repeat(np.arange(len(owners)), np.isin(owners, missing) * -(-copies // counts))
            tried, of, rewards = states.take(rows), owners[rows], np.empty(len(rows))
            advance(tried, traces["action"][of, t], new_streams(rng, len(rows)), rewards)
            fits = np.isclose(rewards, traces["reward"][of, t])
            for field in ("observation", "red_action", "red_target", "red_success"):
                fits &= tried[field] == traces[field][of, t]
            found.append((tried.take(np.flatnonzero(fits)), of[fits]))
            missing = np.flatnonzero(np.bincount(of[fits], minlength=episodes) < 50)
        states, owners = (np.concatenate(each) for each in zip(*found, strict=True))
        assert len(set(owners)) == episodes, t
        kept = np.unique(
            np.c_[owners, states.view(np.int64).reshape(len(states), -1)] @ hashing, return_index=True
        )[1]
        states, owners = states.take(kept), owners[kept]


def test_the_belief_explains_every_episode_and_expects_its_damage(traces):
    episodes = len(traces["action"])
    beliefs, expected = first_beliefs(episodes, 512, np.arange(3)), np.empty((100, episodes))
    for t in range(100):
        update(beliefs, traces["action"][:, t].copy(), traces["observation"][:, t].copy(), expected[t])
    assert beliefs.counts.all()
    assert (beliefs.states["attacker"][:, 0] == traces["attacker"][:, 0]).all()
    restores = traces["action"] >= ACTIONS.index("Restore Defender")
    errors = (expected.T + traces["reward"] + restores).sum(axis=1)
    assert abs(errors.mean()) < 4 * errors.std() / episodes**0.5


def test_the_reference_means(shared):
    assert [
        " ".join(filter(None, row))
        for row in pl.read_csv(shared / "cage2" / "actions.csv").drop("index").rows()
    ] == list(ACTIONS)
    scores = {name: score(name, 2000).rewards for name in BASELINES}
    for case in json.loads((shared / "cage2" / "statistics.json").read_text()):
        for steps, theirs in case["reward"].items():
            ours = scores[case["defender"]][case["attacker"]][int(steps)]
            assert abs(ours.mean - theirs["mean"]) < 4 * np.hypot(ours.se, theirs["se"]), (case, steps)


def test_the_exact_belief_matches_simulated_frequencies():
    rng = np.random.default_rng(1)
    real, copies = Batch("meander", 1, rng), Batch("meander", 20_000, rng)
    belief = first_beliefs(1, 512, np.array([s.MEANDER]))
    for action in BASELINES["decoys"](np.zeros((40, 52), np.uint8), rng):
        real.step([action])
        copies.step(np.full(copies.size, action))
        seen = real.states["observation"].copy()
        update(belief, np.array([action]), seen, np.empty(1))
        fitting = np.flatnonzero(copies.states["observation"] == seen)
        states, weights = belief.states[0, : belief.counts[0]], belief.weights[0, : belief.counts[0]]
        assert weights @ states["access"] == pytest.approx(
            copies.states["access"][fitting].mean(axis=0), abs=0.2
        )
        copies.states = copies.states.take(rng.choice(fitting, copies.size))


def test_a_decoy_turns_away_the_exploit_that_red_prefers():
    batch = Batch("b-line", 40_000, np.random.default_rng(0))
    for action in ["DecoyFemitter User2", "Sleep", "Sleep"]:
        batch.step(np.full(batch.size, ACTIONS.index(action)))
    worked = [
        batch.states["red_success"][batch.states["entry"] == HOSTS.index(f"User{k}")].mean()
        for k in (1, 2, 3, 4)
    ]
    assert worked == pytest.approx([1, 0.25, 11 / 12, 1], abs=0.015)


def test_the_environments():
    check_env(gymnasium.make("tocsin/Cage2-v0").unwrapped)
    env = gymnasium.make_vec("tocsin/Cage2-v0", 3, attacker="b-line", steps=4)
    assert isinstance(env, Cage2VectorEnv)
    env.reset(seed=0)
    *_, (seen, rewards, _, cut, _), after = [env.step(np.zeros(3, int)) for _ in range(5)]
    assert (seen in env.observation_space, seen.any(), cut.all(), rewards.min()) == (True, True, True, -0.1)
    assert not after[0].any()
    with pytest.raises(TocsinError, match="from 0 to 144"):
        env.step([0, 145, 0])
    with pytest.raises(TocsinError, match="did you mean 'b-line'"):
        Cage2VectorEnv("bline")
