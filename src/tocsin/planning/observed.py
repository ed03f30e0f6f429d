"""Values of the model with its state in plain sight, from which both bounds start.

With a discount of 1, a value is that of a policy that ends: one that reaches the states where nothing more is paid.
"""

import numpy as np

from tocsin.core.arrays import Bools, Floats
from tocsin.core.errors import TocsinError
from tocsin.planning.model import Pomdp


def _reaching(links: Bools, goals: Bools) -> Bools:
    """The states with a path to one of `goals`."""
    while not np.array_equal(more := goals | (links @ goals), goals):
        goals = more
    return goals


def ended(model: Pomdp) -> Bools:
    """The states from which nothing is ever paid, whatever is done."""
    return ~_reaching(np.asarray(model.transitions.any(axis=0)), np.asarray(model.rewards.any(axis=0)))


def evaluate(model: Pomdp, choices: Floats) -> Floats | None:
    """The value by state of taking action a in state s with chance `choices[a, s]`. None if it has none."""
    moves = np.einsum("as,ast->st", choices, model.transitions)
    over = ended(model)
    if model.discount == 1 and not _reaching(moves > 0, over).all():
        return None
    moves[over] = 0
    return np.linalg.solve(np.eye(len(moves)) - model.discount * moves, (choices * model.rewards).sum(axis=0))


def optimal_values(model: Pomdp) -> Floats:
    """The best value by action and state, by policy iteration. No policy that has to guess the state does better."""
    choices = np.full(model.rewards.shape, 1 / len(model.actions))
    while (values := evaluate(model, choices)) is not None:
        by_action = model.rewards + model.discount * model.transitions @ values
        better = by_action.max(axis=0) > values + 1e-12 * np.abs(by_action).max()
        if not better.any():
            return np.asarray(by_action)
        choices[:, better] = np.eye(len(choices))[:, by_action.argmax(axis=0)[better]]
    raise TocsinError(
        "found 1, but this model can go on paying or charging for ever; expected a discount below 1",
        place="discount",
    )
