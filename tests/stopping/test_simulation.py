import math

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test
from pettingzoo.utils import parallel_to_aec

from tocsin import stopping
from tocsin.core.errors import TocsinError
from tocsin.stopping import BeliefPolicy, Rewards, StoppingEnv, StoppingModel, StoppingVectorEnv, load_model
from tocsin.stopping.batch import BELIEF, LEFT, STATE, STEP
from tocsin.stopping.dynamics import Dynamics
from tocsin.stopping.simulation import EXPECTED, RETURN, run_episodes, switch_odds
from tocsin.stopping.solvers.baselines import baselines, fixed_time


def agrees(simulated, value):
    return abs(simulated.value.mean - value) < 4 * simulated.value.se + 1e-3


@pytest.mark.parametrize("seed", range(8))
def test_simulation_confirms_the_exact_value(random_model, seed):
    model = random_model(seed, wild=seed % 2)
    solution = stopping.solve_exact(model)
    assert agrees(stopping.simulate(model, solution.policy, 40_000, seed), solution.value)
    outcomes = run_episodes(Dynamics.of(model), switch_odds(model, solution.policy), 40_000, seed)
    surprise = outcomes[:, RETURN] - outcomes[:, EXPECTED]
    assert abs(surprise.mean()) <= 4 * surprise.std() / 200 + 1e-9


def test_the_result_does_not_depend_on_the_cores(monkeypatch):
    model, policy = load_model("csle-default"), BeliefPolicy.from_thresholds([0.5] * 3)
    results = []
    for cores in "13":
        monkeypatch.setenv("TOCSIN_CORES", cores)
        results.append(stopping.simulate(model, policy, 100_000, seed=1))
    assert results[0] == results[1] != stopping.simulate(model, policy, 100_000, seed=2)


@pytest.mark.parametrize("seed", range(4))
def test_simulation_confirms_the_baselines(random_model, seed):
    model = random_model(seed)
    values, when = baselines(model), fixed_time(model)[0]
    rules = {
        "first-alert": lambda batch, _: batch.counts.any(axis=1),
        "fixed-time": lambda batch, _: batch.table[:, STEP] >= when,
    }
    for name, rule in rules.items():
        assert agrees(stopping.simulate_rule(model, rule, 20_000), values[name])
    assert max(values[name] for name in (*rules, "shiryaev")) <= stopping.solve_exact(model).upper_bound
    seeing = StoppingModel(
        model.stops, model.discount, model.onset, [1, 0], [0, 1], model.rewards, model.ends
    )
    assert values["clairvoyant"] == pytest.approx(stopping.solve_exact(seeing).value, rel=1e-4)


def test_a_true_stop_decays_with_the_time_since_onset():
    model = StoppingModel(1, 1.0, 1.0, [1.0], [1.0], Rewards(0, 0, 0, 100))
    for step, share in ((1, 1), (2, 1), (5, 4**-1.05)):
        late = stopping.simulate_rule(model, lambda b, _, at=step: b.table[:, STEP] == at, 2, decay=1.05)
        assert late.value.mean == pytest.approx(100 * share)
    model, policy = load_model("single-stop-uniform"), BeliefPolicy.from_thresholds([0.9])
    stepped = stopping.simulate_rule(model, lambda b, _: b.table[:, BELIEF] >= 0.9, 100_000, decay=1.05)
    compiled = stopping.simulate(model, policy, 1_000_000, decay=1.05)
    assert agrees(stepped, compiled.value.mean)
    assert not agrees(stepped, stopping.evaluate(model, policy))


def test_a_policy_that_never_stops_is_cut():
    result = stopping.simulate(load_model("three-stops"), BeliefPolicy(((), (), ())), 10, horizon=50)
    assert (result.cut, result.steps) == (10, 500)


@pytest.mark.parametrize("name", ["csle-default", "poster"])
def test_the_environment_shows_the_filters_belief_and_the_counts(name):
    model = load_model(name)
    believing, counting = StoppingEnv(model), StoppingEnv(model, "counts", memory=2)
    width = len(model.counter_sizes)
    for seed in range(20):
        believing.reset(seed=seed), counting.reset(seed=seed)
        log_odds, left, history = -math.inf, model.stops, [np.zeros(width)]
        for step in range(1, 12):
            action = int(step % 5 == 0)
            belief, reward, ended, _, _ = believing.step(action)
            seen, same, *_ = counting.step(action)
            assert reward == same
            if ended:
                break
            shown = np.expm1(seen.astype(float)).round()
            history.append(shown[2 + width : 2 + 2 * width])
            observation = np.ravel_multi_index(history[-1].astype(int), model.counter_sizes)
            log_odds, left = stopping.update(model, log_odds, left, action, observation), left - action
            assert belief.tolist() == pytest.approx([1 / (1 + math.exp(-log_odds)), left], abs=1e-6)
            assert shown.tolist() == [left, step, *sum(history), *history[-1], *history[-2]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("observe", ["belief", "counts"])
def test_gymnasiums_checker(observe):
    check_env(gymnasium.make("tocsin/Stopping-v0", model="csle-default", observe=observe).unwrapped)


def test_observation_wrappers_and_render_mode():
    assert gymnasium.make("tocsin/Stopping-v0", render_mode=None).reset(seed=0)[0].tolist() == [0, 3]
    inner = gymnasium.make_vec("tocsin/Stopping-v0", 2, model="single-stop-uniform", render_mode=None)
    env = gymnasium.wrappers.vector.RescaleObservation(inner, 0, 2)
    assert env.reset(seed=0)[0].tolist() == [[0, 2]] * 2
    assert env.step([1, 0])[2].tolist() == [True, False]
    seen, rewards, ended, *_ = env.step([1, 1])
    assert (seen[0].tolist(), rewards[0], ended.tolist()) == ([0, 2], 0, [False, True])
    assert gymnasium.wrappers.vector.NormalizeObservation(inner).reset(seed=0)[0].shape == (2, 2)


def test_the_vector_environment_works_under_gymnasiums_wrappers():
    model = load_model("csle-default")
    solution = stopping.solve_exact(model)
    inner = gymnasium.make_vec("tocsin/Stopping-v0", 500, model=model, autoreset_mode="SameStep")
    assert isinstance(inner, StoppingVectorEnv)
    env = gymnasium.wrappers.vector.DictInfoToList(inner)
    seen, earned, returns = env.reset(seed=0)[0], np.zeros(500), [[] for _ in range(500)]
    while min(map(len, returns)) < 10:
        thresholds = np.take(solution.thresholds, seen[:, 1].astype(int) - 1)
        seen, rewards, ended, cut, infos = env.step((seen[:, 0] >= thresholds).astype(int))
        assert seen in inner.observation_space
        assert not cut.any()
        earned += rewards
        for i in np.flatnonzero(ended):
            assert seen[i].tolist() == [0, 3] != infos[i]["final_obs"].tolist()
            returns[i].append(earned[i])
        earned[ended] = 0
    first = np.array([each[:10] for each in returns])
    assert abs(first.mean() - solution.value) < 4 * first.std() / first.size**0.5


def test_misuse_is_named():
    env = StoppingEnv("single-stop-uniform", horizon=1)
    env.reset()
    with pytest.raises(TocsinError, match="found the action 2"):
        env.step(2)
    assert env.step(0)[2:4] == (False, True)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    with pytest.raises(TocsinError, match="did you mean 'counts'"):
        StoppingEnv(observe="count")


@pytest.mark.filterwarnings("ignore::UserWarning")  # advice, such as to name agents "player_0"
def test_pettingzoos_checkers():
    parallel_api_test(stopping.StoppingGameEnv(), num_cycles=200)
    parallel_seed_test(stopping.StoppingGameEnv)
    api_test(parallel_to_aec(stopping.StoppingGameEnv()), num_cycles=200)


def test_the_game_pays_as_its_table_says():
    game = stopping.StoppingGame(4, 0.9, [1, 0], [0, 1], stopping.GameRewards(3, -1, -8, 30))
    env = stopping.StoppingGameEnv(game)
    env.reset(seed=0)
    moves = [(0, 0, 3), (1, 1, -8 / 4), (0, 0, 3 - 1), (1, 0, 30 / 3), (1, 1, 3)]
    for number, (defender, attacker, reward) in enumerate(moves, 1):
        _, rewards, ended, _, _ = env.step({"defender": defender, "attacker": attacker})
        assert rewards == {"defender": reward, "attacker": -reward}
        assert ended["attacker"] == (number == len(moves))
    assert env.batch.table[0, [STATE, LEFT]].tolist() == [2, 1]
