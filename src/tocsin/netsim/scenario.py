"""The cyber scenario of Andrew, Spillard, Collyer and Dhir (2022), as a world for `tocsin.causal`.

In each slice red attacks, the compromise is counted, and then blue restores a compromised node with chance P,
or else isolates one with chance I. With k nodes compromised:

    C = (10 k)^1.5      A = 1 if blue acted      T = C + A
    S = the safe nodes that are not isolated      H = the vulnerability of those next to a compromised node

That is the paper's form, in which acting is all but free, so over the horizon it is best always to restore. In
the priced form blue pays for each attempt, whether or not it finds a compromised node:

    A = 80 for a restore, or 40 for an isolation      U = the nodes still compromised after it
    L = those of them that are not isolated, from which red can go on

Left alone, P and I are uniform on [0, 1], afresh in each slice.
"""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from tocsin.causal.models.model import Observations
from tocsin.causal.problem import Problem, load_problem
from tocsin.causal.space import Setting, Space
from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.errors import TocsinError
from tocsin.core.seeds import generator, small_seed
from tocsin.netsim.batch import Batch, make_board
from tocsin.netsim.board import Board
from tocsin.netsim.engine.state import PASS
from tocsin.netsim.generators import mesh

NODES, SLICES, ISOLATION = 10, 25, 5
GRAPHS = 1024  # in each pool; scoring has a pool of its own
PAPER_EDGES = ("P -> H", "P -> A", "I -> S", "I -> A", "C -> H", "C -> T", "A -> T", "C' -> S", "H' -> C")
PRICED_EDGES = (
    "P -> A", "I -> A", "A -> T", "C -> T", "C -> U", "P -> U", "U -> L", "I -> L", "P -> L", "L' -> L", "U' -> L",
    "U' -> C", "L' -> C",
)  # fmt: skip
RESTORE_PRICE, ISOLATION_PRICE = 80.0, 40.0
_MODE = {
    "max_steps": SLICES + 1,  # blue acts after each step, which it cannot do once the game is over
    "attacker": {"skill": 0.45},
    "defender": {"actions": ["restore", "isolate", "reconnect"]},
    "detection": {"at_once": 1},
    "lose": {"high_value": False},
    "rewards": {"function": "zero_reward"},
    "redraw": ["entry", "vulnerabilities"],
}


def cyber_problem(objective: str = "total") -> Problem:
    """The priced form, for the cost over the horizon; or with "greedy" the paper's form and graph."""
    total = objective == "total"
    return load_problem(
        {
            "target": "T",
            "controls": {"P": [0, 1], "I": [0, 1]},
            "edges": PRICED_EDGES if total else PAPER_EDGES,
            "slices": SLICES,
            "objective": objective,
            # Leaving a chance alone plays like setting it to 0.5, so a schedule loses nothing by setting both.
            "sets": [["P", "I"]] if total else [["P"], ["I"], ["P", "I"]],
        }
    )


class CyberWorld:
    """A trial is the mean of `episodes`, the same ones throughout a replicate. Scoring uses `scoring` others."""

    def __init__(
        self, problem: Problem, *, series: int = 100, episodes: int = 128, scoring: int = GRAPHS
    ) -> None:
        if problem.slices > SLICES or set(problem.controls) - {"P", "I"} or problem.target != "T":
            raise TocsinError(
                f"the cyber scenario has the target T, the controls P and I, and {SLICES} slices"
            )
        self.problem, self.series, self.episodes, self.scoring = problem, series, episodes, scoring
        self._play = partial(play, priced=problem.is_total)

    def observe(self, series: int | None, seed: int) -> Observations:
        return self._play([{}] * self.problem.slices, series or self.series, seed, measure=True)

    def trial(self, schedule: Sequence[Setting], seed: int, number: int) -> tuple[float, None]:
        # Shared episodes cancel most of the noise between trials, so their standard error would overstate it.
        costs = self._play(schedule, self.episodes, small_seed(seed, "trial"))["T"].mean(axis=0)
        return float(costs.sum() if self.problem.is_total else costs[-1]), None

    def truth(self, schedule: Sequence[Setting]) -> Floats:
        return self._play(schedule, self.scoring, 0, pool="scoring")["T"]

    def optimum(self, chosen: Sequence[Setting], *, greedy: bool = False) -> list[Setting]:
        if greedy:  # within its slice, acting can only add to the cost
            return [*chosen, {"P": 0.0, "I": 0.0}]
        return pattern_search(self)


def pattern_search(world: CyberWorld) -> list[Setting]:
    """The best schedule on the scoring episodes: a knob at a time, in ever finer steps."""
    space, blocks = Space(world.problem), len(world.problem.spans)

    def schedule(place: tuple[float, ...]) -> list[Setting]:
        return space.schedule([dict(zip(space.knobs, place, strict=True))])

    @cache
    def total(place: tuple[float, ...]) -> float:
        return float(world.truth(schedule(place)).sum())

    def descend(best: tuple[float, ...], steps: Sequence[float]) -> tuple[float, ...]:
        for step in steps:
            before = None
            while before != best:
                before = best
                for move in step * np.eye(len(best)):
                    best = min(
                        best,
                        *(tuple(np.clip(best + way * move, 0, 1).tolist()) for way in (1, -1)),
                        key=total,
                    )
        return best

    # Restoring and isolating stand in for each other, so the valley is long, and one start can stall in it.
    starts = [
        descend((p,) * blocks + (i,) * blocks, [1 / 4, 1 / 8])
        for p, i in ((0.5, 0.0), (0.5, 0.5), (0.25, 0.75))
    ]
    return schedule(descend(min(starts, key=total), [1 / 16, 1 / 32]))


def play(
    schedule: Sequence[Setting],
    episodes: int,
    seed: int,
    *,
    pool: str = "trials",
    measure: bool = False,
    priced: bool = False,
) -> Observations:
    """T for each episode and slice, or with `measure` every variable. The luck depends on the seed alone."""
    rng = generator(seed, "cyber", pool)
    batch = Batch(_board(pool), size=episodes, seed=int(rng.integers(2**31)), first=int(rng.integers(GRAPHS)))
    compromised, isolated = batch.compromised, batch.isolated
    restore, isolate, reconnect = (
        np.append(batch.index(action, np.arange(NODES)), PASS)
        for action in ("restore", "isolate", "reconnect")
    )
    cut = np.full((len(schedule), episodes), -1)
    seen: Observations = {
        name: np.zeros((episodes, len(schedule))) for name in ("PICASHTUL" if measure else "T")
    }
    for t, setting in enumerate(schedule):
        own_p, own_i, restoring, isolating, which = rng.random((5, episodes))
        batch.step(PASS)
        count = compromised.sum(axis=1)
        if t >= ISOLATION:
            batch.act(reconnect[cut[t - ISOLATION]])
        p, i = setting.get("P", own_p), setting.get("I", own_i)
        restores = restoring < p
        allowed = compromised & (restores[:, None] | (isolating < i)[:, None] & ~isolated)
        node = _pick(allowed, which)
        cut[t] = np.where(restores, -1, node)
        batch.act(np.where(restores, restore[node], isolate[node]))
        now = {"C": (10.0 * count) ** 1.5, "A": node >= 0}
        if priced:
            now["A"] = np.where(restores, RESTORE_PRICE, ISOLATION_PRICE * (isolating < i))
        now["T"] = now["C"] + now["A"]
        if measure:
            safe = ~compromised & ~isolated
            now |= {
                "P": p,
                "I": i,
                "U": compromised.sum(1),
                "L": (compromised & ~isolated).sum(1),
                "S": safe.sum(1),
                "H": (batch.vulnerability * (safe & batch.exposed)).sum(1),
            }
        for name, values in seen.items():
            values[:, t] = now[name]
    return seen


def _pick(allowed: Bools, luck: Floats) -> Ints:
    """One allowed node in each row, or -1."""
    ranks = allowed.cumsum(axis=1, dtype=np.int8)
    wanted = (luck * ranks[:, -1]).astype(np.int8)
    return np.where(ranks[:, -1] > 0, (ranks > wanted[:, None]).argmax(axis=1), -1)


@cache
def _board(pool: str) -> Board:
    graphs = [mesh(NODES, 0.7, seed=small_seed(0, pool, number)) for number in range(GRAPHS)]
    return make_board(_MODE, graphs, "compact")
