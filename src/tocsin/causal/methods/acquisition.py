"""The one optimiser, for every acquisition function and for the true optimum of a simulated problem."""

from collections.abc import Callable

import numpy as np

from tocsin.causal.space import Space
from tocsin.core.arrays import Floats, Ints

Score = Callable[[Ints, Floats], Floats]


def candidates(space: Space, rng: np.random.Generator, density: int = 48) -> tuple[Ints, Floats]:
    """Points that cover each set, with `density` of them a knob, or fewer where there are many sets."""
    most = max(128 * density // len(space.groups), 16)
    counts = [min(density * int(np.clip(space.mask(group).sum(), 1, 8)), most) for group in space.groups]
    designs = [space.design(group, count, rng) for group, count in zip(space.groups, counts, strict=True)]
    return np.repeat(space.groups, [len(design) for design in designs]), np.concatenate(designs)


def maximise(
    space: Space,
    score: Score,
    start: tuple[Ints, Floats, Floats],
    rng: np.random.Generator,
    steps: tuple[float, ...] = (0.12, 0.03),
    cloud: int = 24,
) -> tuple[int, Floats, float]:
    """Climb from the best of some scored points, by clouds of shrinking steps. Returns group, place and score."""
    groups, u, scores = start
    order = np.argsort(-scores, kind="stable")
    # The two best points, and the best of the next two sets, so that one set's peak does not hide the others'.
    firsts = np.sort(np.unique(groups[order], return_index=True)[1])[1:3]
    leaders = order[np.union1d(np.arange(min(2, len(order))), firsts)]
    groups, u, scores, each = groups[leaders], u[leaders], scores[leaders], np.arange(len(leaders))
    for step in steps:
        shape = (len(leaders), cloud, u.shape[1])
        # Most moves leave some knobs alone, which keeps a point on the faces of the cube.
        moved = rng.random(shape) < np.maximum(rng.random((*shape[:2], 1)), 2 / shape[2])
        tried = space.snap(groups[:, None], u[:, None] + step * moved * rng.standard_normal(shape))
        found = score(np.repeat(groups, cloud), tried.reshape(-1, shape[2])).reshape(shape[:2])
        best = found.argmax(axis=1)
        better = found[each, best] > scores
        u[better], scores[better] = tried[each, best][better], found[each, best][better]
    winner = int(scores.argmax())
    return int(groups[winner]), u[winner], float(scores[winner])
