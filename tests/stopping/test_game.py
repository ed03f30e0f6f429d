import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

from tocsin import stopping
from tocsin.stopping import GameRewards, StoppingGame, best_responses, load_game, play, solve_game


@pytest.fixture(scope="module")
def seven():
    game = load_game("seven-stop-game")
    return game, solve_game(game, tolerance=0.01)


def random_game(seed, discount=0.9):
    rng = np.random.default_rng(seed)
    stops, (quiet, intrusion) = int(rng.integers(1, 4)), rng.dirichlet(np.ones(2 if discount < 0.5 else 5), 2)
    if seed % 3 == 0:  # an observation that gives each state away
        quiet, intrusion = np.r_[quiet[:-1], quiet[-1], 0], np.r_[0, intrusion]
    rewards = GameRewards(rng.uniform(0, 1), -rng.uniform(1, 4), -rng.uniform(0, 6), rng.uniform(0, 10))
    if seed % 2:
        rewards = GameRewards(*rng.normal(0, 3, (4, stops)))
    return StoppingGame(
        stops, discount, quiet, intrusion, rewards, rng.uniform(0, 0.4, stops) * (seed % 4 > 0)
    )


def sequence_form_value(game, depth):
    """The game cut after `depth` steps, as one linear program over all of the defender's histories."""
    rewards, seen = game.model.reward_table, np.stack([game.quiet, game.intrusion])
    numbers, equal, upper = itertools.count(), [], []

    def expand(parent, level, steps):
        """Returns the unknowns for the defender's worst case in each state, weighted by reaching here."""
        plans, values = [next(numbers), next(numbers)], [next(numbers), next(numbers)]
        equal.append(dict.fromkeys(plans, 1) | ({} if parent is None else {parent: -1}))
        later = [
            (expand(plans[action], level - action, steps - 1), o)
            for action in (0, 1)
            for o in range(seen.shape[1])
            if steps > 1 and level >= action
        ]
        going = 1 - game.model.end_table[level, 0]
        for state, after, share in ((0, 0, 1), (0, 1, 1), (1, 1, going)):
            row = {values[state]: 1} | {plans[a]: -rewards[level, a, state] for a in (0, 1)}
            upper.append(row | {child[after]: -game.discount * share * seen[after, o] for child, o in later})
        upper.append({values[1]: 1} | dict.fromkeys(plans, -rewards[level, 0, 0]))
        return values

    root = expand(None, game.stops - 1, depth)
    size = next(numbers)

    def matrix(rows):
        dense = np.zeros((len(rows), size))
        for line, row in zip(dense, rows, strict=True):
            line[list(row)] = list(row.values())
        return dense

    bounds = [(0, None) if k % 4 < 2 else (None, None) for k in range(size)]
    goal, first = -np.eye(1, size, root[0])[0], np.eye(1, len(equal))[0]
    return -linprog(goal, matrix(upper), np.zeros(len(upper)), matrix(equal), first, bounds).fun


@pytest.mark.parametrize("seed", range(6))
def test_the_bounds_hold_an_independent_solvers_value(seed):
    game = random_game(seed, discount=0.2)
    found, depth = solve_game(game, tolerance=1e-3), 4 if seed % 3 == 0 else 5
    tail = 0.2**depth * np.abs(game.model.reward_table).max() / 0.8
    assert found.lower_bound - tail <= sequence_form_value(game, depth) <= found.upper_bound + tail
    assert found.exploitability <= 1e-3


@pytest.mark.parametrize("seed", range(10))
def test_random_games_are_solved_and_simulation_agrees(seed):
    game = random_game(seed)
    found = solve_game(game, tolerance=0.01)
    assert -1e-9 <= found.upper_bound - found.lower_bound <= 0.01
    played = play(game, found.defender, found.attacker, 30_000).value
    assert found.lower_bound - 4 * played.se - 1e-4 <= played.mean <= found.upper_bound + 4 * played.se + 1e-4


def test_the_seven_stop_game(seven):
    game, found = seven
    assert -0.81 < found.lower_bound < found.upper_bound < -0.79
    assert found.exploitability <= 0.01
    assert best_responses(game, found.defender, found.attacker) == pytest.approx(
        (found.lower_bound, found.upper_bound)
    )


@pytest.mark.parametrize(("start", "leave", "stop"), [(0.0, 0.0, 0.0), (1.0, 0.0, 1.0), (0.1, 0.3, 0.05)])
def test_no_simple_deviation_passes_a_bound(seven, start, leave, stop):
    game, found = seven
    flat = np.ones_like(found.attacker.start)
    attacked = play(
        game, found.defender, replace(found.attacker, start=start * flat, leave=leave * flat), 4000
    )
    defended = play(game, replace(found.defender, stop=stop * flat), found.attacker, 20_000)
    assert attacked.value.mean >= found.lower_bound - 4 * attacked.value.se
    assert defended.value.mean <= found.upper_bound + 4 * defended.value.se + 1e-9


def test_best_responses_have_closed_forms(seven):
    game, found = seven
    flat = np.ones_like(found.attacker.start)
    staying = replace(found.attacker, start=flat, leave=0 * flat)
    lower, upper = best_responses(game, replace(found.defender, stop=0 * flat), staying)
    assert lower == pytest.approx(-0.99 / (1 - 0.99 * (1 - 1 / 14)))
    stopping_on = 0.0
    for left in range(1, 8):
        stopping_on = 20 / left + 0.99 * (1 - 0.5 / left) * stopping_on
    assert upper >= 0.99 * stopping_on - 1e-9


def test_t_fp_in_the_papers_form_stays_above_its_floor(seven):
    game, exact = seven
    floor = stopping.threshold_floor(game, exact)
    played = stopping.fictitious_play(game, 8, clip=0.0)
    assert floor == pytest.approx(0.79, abs=0.01)
    assert played.attacker.start[-1, 0] == 1
    assert (played.upper_bounds - played.lower_bounds).min() >= floor


def test_t_fp_improves_and_reports_true_exploitability(seven):
    game, exact = seven
    played = stopping.fictitious_play(game, 60)
    assert played.exploitability < 0.8 * (played.upper_bounds[0] - played.lower_bounds[0])
    assert played.lower_bounds.max() <= exact.upper_bound
    assert played.upper_bounds.min() >= exact.lower_bound
    assert best_responses(game, played.defender, played.attacker) == (played.lower_bound, played.upper_bound)


def test_the_command_saves_strategies_that_keep_their_bounds(cli, tmp_path):
    path, report = tmp_path / "strategies.json", tmp_path / "game.html"
    found = cli("game", "seven-stop-game", "--tolerance", 0.05, "-o", path, "--json").json
    bounds = best_responses(load_game("seven-stop-game"), *stopping.load_strategies(path))
    assert (found["value"], found["exploitability"]) == pytest.approx((np.mean(bounds), np.ptp(bounds)))
    arguments = ("--method", "t-fp", "--iterations", 3, "--tolerance", 0.05, "--report", report, "--json")
    assert len(cli("game", "seven-stop-game", *arguments).json["exploitabilities"]) == 3
    assert "floor of the paper" in report.read_text()
    assert f"between {bounds[0]:.4g} and {bounds[1]:.4g}" in report.read_text()  # not T-FP's own, loose ones


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"discount": 1}, "discount: found 1; a game needs a discount"),
        (
            {"observations": {"quiet": [0.5, 0.4], "intrusion": [1]}},
            "observations.quiet: the probabilities add up",
        ),
        ({"prevention": [0.5]}, "prevention: found 1 entries"),
        ({"rewards": {"intrusion": -1, "false_stop": -2}}, "'true_stop' is missing"),
    ],
)
def test_a_bad_game_is_refused_by_name(cli, tmp_path, change, message):
    spec = {
        "stops": 2,
        "discount": 0.9,
        "observations": {"quiet": [1], "intrusion": [0.5, 0.5]},
        "rewards": {"intrusion": -1, "false_stop": -2, "true_stop": 20},
    }
    (path := tmp_path / "game.json").write_text(json.dumps(spec | change))
    run = cli("game", path)
    assert run.code == 2
    assert message in run.err
    assert "game.json" in run.err


def test_each_command_points_to_the_other(cli):
    assert "Use: tocsin solve" in cli("game", "three-stops").err
    assert "Use: tocsin game" in cli("solve", "seven-stop-game").err
