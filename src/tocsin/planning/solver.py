"""A point-based solver with certified bounds, after HSVI and GapMin.

Each round improves both bounds on a list of beliefs, and then lists more. The gap at the start is at most the
sum, over the steps of the upper bound's own policy, of what interpolating each next belief overstates. So the
beliefs to add are those with the largest share of that sum.
"""

import time
from dataclasses import dataclass

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.planning.lower import Controller
from tocsin.planning.model import Pomdp
from tocsin.planning.observed import optimal_values
from tocsin.planning.policy import Policy
from tocsin.planning.upper import BeliefMdp

TOLERANCE, SECONDS = 1e-3, 10.0
_GROWTH = 0.4
_MAX_ENTRIES = 40_000_000  # in the largest array of a round


@dataclass(frozen=True, eq=False)
class Solution:
    """The optimum lies between the bounds, and the policy earns at least `lower_bound`.

    `progress` has a row a round: the seconds so far, and both bounds.
    """

    policy: Policy
    lower_bound: float
    upper_bound: float
    converged: bool
    beliefs: int
    seconds: float
    progress: Floats


def solve(model: Pomdp, tolerance: float = TOLERANCE, seconds: float = SECONDS) -> Solution:
    """Narrow the bounds at the model's start until they differ by `tolerance` of the value, or for about `seconds`.

    >>> from tocsin.planning import load_pomdp
    >>> solution = solve(load_pomdp("host"))
    >>> solution.upper_bound - solution.lower_bound <= 1e-3 * abs(solution.lower_bound)
    True
    """
    if not (1e-9 <= tolerance < 1 and seconds > 0):
        raise TocsinError(
            f"found a tolerance of {tolerance} and {seconds} seconds; expected 1e-9 up to 1, and some time"
        )
    root = len(model.states)
    beliefs = np.vstack([np.eye(root), model.start])
    BeliefMdp.of(model, beliefs, np.array([root]), np.array([0]), np.zeros(root + 1), 1.0)  # compiles
    started, rng = time.perf_counter(), np.random.default_rng(0)
    observed, controller = optimal_values(model), Controller(model)
    upper = (beliefs @ observed.T).max(axis=1)
    floor = 1e-11 * max(np.abs(observed).max(), 1e-100)  # rounding, for a value near 0
    open_actions = np.ones((len(beliefs), len(model.actions)), np.bool_)
    gap, progress, idle = float(upper[root] - controller.values(beliefs)[root]), [], 0
    while True:
        begun, precision = time.perf_counter(), max(gap / 100, floor)
        controller.improve(beliefs, np.arange(len(beliefs)), precision)
        lower = controller.values(beliefs)
        slack = precision * max(1 - model.discount, 0.01)
        sources, actions = np.nonzero(open_actions)
        mdp = BeliefMdp.of(
            model, beliefs, sources, actions, (lower + upper) / 2, slack / len(model.observations)
        )
        by_pair = mdp.tighten(upper, slack)
        open_actions[sources, actions] = by_pair >= lower[sources] - 100 * floor
        idle = idle + 1 if upper[root] - lower[root] > gap - floor else 0
        gap, now = float(upper[root] - lower[root]), time.perf_counter()
        progress.append((now - started, lower[root], max(lower[root], upper[root])))
        converged = gap <= max(tolerance * min(abs(lower[root]), abs(upper[root])), 100 * floor)
        size = max(2 * mdp.targets.size, len(beliefs) * len(controller.vectors), root * controller.edges.size)
        if converged or now + (now - begun) > started + seconds or size > _MAX_ENTRIES:
            break
        added, bounds = _next_beliefs(mdp, mdp.visits(by_pair, root), beliefs, lower, upper, controller, rng)
        if idle > 20 and not len(added):
            break
        beliefs, upper = np.vstack([beliefs, added]), np.r_[upper, bounds]
        open_actions = np.vstack([open_actions, np.ones((len(added), len(model.actions)), np.bool_)])
    policy = Policy(model, controller.vectors, controller.actions)
    spent, low, high = map(float, progress[-1])
    return Solution(policy, low, high, bool(converged), len(beliefs), spent, np.array(progress))


def _next_beliefs(
    mdp: BeliefMdp,
    visits: Floats,
    beliefs: Floats,
    lower: Floats,
    upper: Floats,
    controller: Controller,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """New beliefs with their upper bounds. They are drawn by share, since the largest shares are often near twins."""
    reached = np.flatnonzero(visits[mdp.pairs])
    targets, mixtures = mdp.targets[reached], mdp.mixtures[reached]
    parts = np.array_split(targets, 1 + len(targets) * len(controller.vectors) // 2**22)
    overstated = mixtures @ lower - np.concatenate([controller.values(part) for part in parts])
    shares = np.maximum(visits[mdp.pairs[reached]] * overstated, 0)
    drawn = np.argsort(-shares / (0.2 + rng.random(len(shares))))[: 8 + int(_GROWTH * len(beliefs))]
    drawn = drawn[shares[drawn] > 1e-3 * shares.max(initial=0)]
    chances = targets[drawn].sum(axis=1)
    found = targets[drawn] / chances[:, None]
    firsts = np.unique(np.vstack([beliefs, found]).round(12), axis=0, return_index=True)[1] - len(beliefs)
    new = firsts[firsts >= 0]
    return found[new], (mixtures[drawn] @ upper / chances)[new]
