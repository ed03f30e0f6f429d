"""The default tolerance, on games whose steps are worth more than 1."""

import numpy as np
import pytest

from tocsin.stopping.game.equilibrium import solve_game
from tocsin.stopping.game.model import GameRewards, StoppingGame
from tocsin.stopping.game.responses import best_responses


@pytest.mark.parametrize("seed", range(3))
def test_a_four_stop_game_is_solved_to_five_thousandths(seed):
    quiet, intrusion = np.random.default_rng(seed).dirichlet(np.ones(15), 2)
    game = StoppingGame(
        4, 0.95, quiet, intrusion, GameRewards(0.5, -3, -10, 50), [1 / 2, 1 / 4, 1 / 6, 1 / 8]
    )
    found = solve_game(game)
    lower, upper = best_responses(game, found.defender, found.attacker)
    assert 0 <= upper - lower <= 0.005
