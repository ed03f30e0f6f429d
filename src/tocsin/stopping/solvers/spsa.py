"""T-SPSA: learn thresholds from simulated episodes (Hammar and Stadler, IEEE TNSM 2022).

With l stops left the defender stops with chance 1 / (1 + [b(1-a) / (a(1-b))]^-20), where a = sigmoid(theta_l).
Iteration n moves every theta by c_n = c / n^0.101 in a random direction and in the opposite one, simulates
both, and ascends the difference with the step a_n = a / (n + 100)^0.602.

Four things make that reliable. Both sides meet the same episodes. Rewards are those that the belief expects.
The step is divided by the recent size of the differences, so the units of the rewards do not matter. And the
search runs in rounds: each begins at the best of a few candidates, and perturbs less than the one before.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.core.seeds import generator
from tocsin.stopping.dynamics import Dynamics, check_count
from tocsin.stopping.model import StoppingModel
from tocsin.stopping.policy import BeliefPolicy
from tocsin.stopping.simulation import EXPECTED, LENGTH, run_episodes

STEPS = 16_000_000
MAX_LENGTH = 10_000
_ITERATIONS = 100  # in a round
_ROUNDS = ((1.2, 0.15), (0.6, 0.25), (0.3, 0.35))  # c, and the share of the steps
_CHOOSING = 0.25 / (len(_ROUNDS) + 1)
_BOUND = 30.0


def ascend(
    objective: Callable[[Floats, int], float],
    theta: Floats,
    rng: np.random.Generator,
    iterations: int,
    c: float = 1.0,
    bound: float = _BOUND,
) -> Floats:
    """SPSA on `objective(theta, seed)`. Returns theta after each iteration, a row each."""
    path, square = np.empty((iterations, theta.size)), 0.0
    signs, seeds = rng.choice([-1.0, 1.0], path.shape), rng.integers(1 << 62, size=iterations).tolist()
    for n, (sign, seed) in enumerate(zip(signs, seeds, strict=True), 1):
        shift = c / n**0.101 * sign
        difference = objective(theta + shift, seed) - objective(theta - shift, seed)
        square += (difference**2 - square) / min(n, 20)
        if square > 0:
            step = 3 * c / (n + 100) ** 0.602
            theta = np.clip(theta + step * difference / math.sqrt(square) * sign, -bound, bound)
        path[n - 1] = theta
    return path


@dataclass(frozen=True, eq=False)
class SpsaRun:
    """The learned policy. `path` has the thresholds in log-odds along the way, after `steps` simulated steps."""

    policy: BeliefPolicy
    steps: Floats
    path: Floats


def typical_length(model: StoppingModel) -> float:
    """The steps before an intrusion, or before nothing counts. Refuses what a learner would need hours for."""
    rate = max(model.onset, (1 - model.discount) / 16)
    if rate * MAX_LENGTH < 1:
        raise TocsinError(
            f"with an onset of {model.onset:g}, episodes are too long to learn from; simulation allows "
            f"{MAX_LENGTH:,} steps on average. Use the exact method"
        )
    return 1 / rate + model.stops


class _Simulator:
    """Values thresholds within a budget of steps, and counts the steps that it has used."""

    def __init__(self, model: StoppingModel):
        self.dynamics, self.length, self.used = Dynamics.of(model), typical_length(model), 0.0

    def objective(self, steps: float, smooth: bool) -> Callable[[Floats, int], float]:
        episodes = max(2, round(steps / self.length))

        def value(theta: Floats, seed: int) -> float:
            outcomes = run_episodes(self.dynamics, np.exp(theta)[:, None], episodes, seed, smooth=smooth)
            self.used += outcomes[:, LENGTH].sum()
            return float(outcomes[:, EXPECTED].sum()) / episodes

        return value

    def best(self, candidates: Floats, steps: float, rng: np.random.Generator) -> Floats:
        """Halve the field until one is left. All meet the same episodes, as sharp thresholds."""
        heats = math.ceil(math.log2(len(candidates)))
        scores = np.zeros(len(candidates))
        for _ in range(heats):
            value, seed = self.objective(steps / heats / len(candidates), False), int(rng.integers(1 << 62))
            scores = scores / 2 + [value(theta, seed) for theta in candidates]
            ahead = np.argsort(-scores, kind="stable")[: (len(candidates) + 1) // 2]
            candidates, scores = candidates[ahead], scores[ahead]
        pilot = run_episodes(self.dynamics, np.exp(candidates[0])[:, None], 32, 0)[:, LENGTH]
        self.length, self.used = float(pilot.mean()), self.used + pilot.sum()
        return np.asarray(candidates[0])


def _around(theta: Floats, reach: float) -> Floats:
    """Theta, and theta with one threshold moved. Long moves cross the flat stretches, where no gradient helps."""
    moves = reach * np.array([-8, -4, -2, -1, 1, 2, 4, 8])
    return np.vstack([theta, theta + np.kron(np.eye(theta.size), moves[:, None])])


def learn_spsa(model: StoppingModel, seed: int = 0, steps: int = STEPS) -> SpsaRun:
    """Learn a threshold for each level, in about `steps` simulated steps."""
    check_count(steps, "steps", 10**11)
    rng, simulator = generator(seed, "t-spsa"), _Simulator(model)
    candidates = rng.uniform(-5, 5, (32, 1)) + rng.normal(0, 1, (32, model.stops))
    used, path = [0.0], [candidates[0]]
    for c, share in _ROUNDS:
        theta = simulator.best(candidates, _CHOOSING * steps, rng)
        before = simulator.used
        walk = ascend(
            simulator.objective(share * steps / (2 * _ITERATIONS), True), theta, rng, _ITERATIONS, c
        )
        used += np.linspace(before, simulator.used, _ITERATIONS + 1).tolist()
        path += [theta, *walk]
        candidates = np.vstack([_around(walk[_ITERATIONS // 2 :].mean(axis=0), c / 2), theta])
    theta = simulator.best(candidates, _CHOOSING * steps, rng)
    return SpsaRun(BeliefPolicy.from_log_odds(theta), np.r_[used, simulator.used], np.vstack([*path, theta]))
