"""The papers' baselines, each valued exactly, and the bound that no policy can pass."""

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.stopping.model import CONTINUE, INTRUSION, QUIET, STOP, StoppingModel
from tocsin.stopping.policy import BeliefPolicy
from tocsin.stopping.solvers.grid import LEAK, lasting
from tocsin.stopping.value import evaluate

SHIRYAEV = 0.75


def _moves(model: StoppingModel, level: int, action: int) -> Floats:
    """The discounted chance of going from state to state."""
    quiet, intrusion = lasting(model, level, action)
    return np.asarray(model.discount * np.array([[quiet, model.onset], [0.0, intrusion]]))


def _stopping(model: StoppingModel, level: int, later: Floats) -> Floats:
    """The value of a stop in each state, when the next level is worth `later`."""
    return np.asarray(
        model.reward_table[level, STOP] + (_moves(model, level, STOP) @ later if level else 0.0)
    )


def clairvoyant(model: StoppingModel) -> float:
    """The value to a defender who sees the state."""
    values = np.zeros(2)
    for level, rewards in enumerate(model.reward_table):
        stop, move = _stopping(model, level, values), _moves(model, level, CONTINUE)
        during = max(stop[INTRUSION], rewards[CONTINUE, INTRUSION] / (1 - move[1, 1]))
        waiting = (rewards[CONTINUE, QUIET] + move[0, 1] * during) / (1 - move[0, 0])
        values = np.array([max(stop[QUIET], waiting), during])
    return float(values[QUIET])


def first_alert(model: StoppingModel) -> float:
    """The value of stopping after every step in which any count is above 0."""
    silent = np.array([model.quiet[0], model.intrusion[0]])
    values = going = np.zeros(2)
    for level, rewards in enumerate(model.reward_table):
        stop, move = _stopping(model, level, values), _moves(model, level, CONTINUE)
        going = np.linalg.solve(np.eye(2) - move * silent, rewards[CONTINUE] + move @ ((1 - silent) * stop))
        values = silent * going + (1 - silent) * stop
    endless = -going[QUIET] > 1e-4 / LEAK * np.abs(model.reward_table).max()
    return -np.inf if endless else float(going[QUIET])


def fixed_time(model: StoppingModel) -> tuple[int, float]:
    """The best step from which to use the stops one after another, whatever is seen; and its value."""
    stop, top = np.zeros(2), model.stops - 1
    for level in range(model.stops):
        stop = _stopping(model, level, stop)
    # A third row and column add up the rewards, so that a power of the matrix is that many steps of waiting.
    wait = np.block([[_moves(model, top, CONTINUE), model.reward_table[top, CONTINUE, :, None]], [0, 0, 1]])
    steps = np.unique(np.r_[0:100, np.geomspace(100, 100 + 10 / max(model.onset, 1e-9), 200)].astype(int))
    values = [np.linalg.matrix_power(wait, step)[QUIET] @ np.r_[stop, 1] for step in steps]
    return int(steps[np.argmax(values)]), float(max(values))


def baselines(model: StoppingModel) -> dict[str, float]:
    """The value of each, by name.

    >>> from tocsin.stopping import load_model
    >>> round(baselines(load_model("single-stop-uniform"))["clairvoyant"], 6)
    150.0
    """
    return {
        "first-alert": first_alert(model),
        "fixed-time": fixed_time(model)[1],
        "shiryaev": evaluate(model, BeliefPolicy.from_thresholds([SHIRYAEV] * model.stops), points=300),
        "clairvoyant": clairvoyant(model),
    }
