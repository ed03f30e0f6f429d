"""What an allocation leaves at risk: the likeliest attack on each asset, and the true loss."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.invest.graph import AttackGraph
from tocsin.invest.solver.interior import log_loss
from tocsin.invest.steps import FREE, Steps, Tree, steps_of

_TIE = 1e-5  # a deceived attacker weighs true lengths by this much, which breaks its ties against the defence


@dataclass(frozen=True)
class Attack:
    """The likeliest attack on an asset, as edges of the graph, first to last."""

    asset: int
    loss: float
    chance: float
    edges: tuple[int, ...]


class Risk:
    """Attacks on the true graph, by an attacker who sees the spending, and chooses on its `view` if it has one.

    With AND nodes, the attack is the better of two: the shortest when a shared step counts each time that it
    is needed, and the one whose longest chain is shortest. Its chance then counts each step once.
    """

    def __init__(self, steps: Steps, spending: Floats, view: AttackGraph | None = None) -> None:
        self.steps, self.length = steps, steps.lengths(spending)
        self._deceived = view is not None
        self._seen = self.length
        if view is not None:
            self._seen = steps_of(view).lengths(spending) + _TIE * np.minimum(self.length, 100)

    @cached_property
    def _trees(self) -> list[Tree]:
        ways = (False, True) if self.steps.also.any() else (False,)
        return [self.steps.shortest(self._seen, hardest=hardest) for hardest in ways]

    def _route(self, asset: int) -> tuple[Ints, float]:
        target = self.steps.place[asset]
        if not np.isfinite(self._trees[0].distance[target]):
            return np.empty(0, dtype=np.int64), np.inf
        route = min(
            (self.steps.attack(tree, target) for tree in self._trees), key=lambda r: self._seen[r].sum()
        )
        return route, float(self.length[route].sum())

    def distances(self, assets: Ints) -> Floats:
        """Minus the log of the chance that each asset falls."""
        if len(self._trees) == 1 and not self._deceived:
            return self._trees[0].distance[self.steps.place[assets]]
        return np.array([self._route(asset)[1] for asset in assets])

    def log_loss(self, assets: Ints, losses: Floats) -> float:
        return _total(losses, self.distances(assets))

    def attack(self, asset: int, loss: float) -> Attack:
        route, length = self._route(asset)
        edges = self.steps.edge[route[::-1]]
        return Attack(int(asset), float(loss), float(np.exp(-length)), tuple(edges[edges != FREE].tolist()))


def _total(losses: Floats, distances: Floats) -> float:
    with np.errstate(divide="ignore"):
        return log_loss(np.log(losses), distances)


def guarantees(graph: AttackGraph, spending: Floats, assets: Ints, losses: Floats) -> tuple[float, float]:
    """Two losses that no attacker can exceed: with AND as OR, and with AND as its hardest prerequisite."""
    bounds = []
    for joins in (False, True):
        steps = steps_of(graph, joins=joins)
        distance = steps.shortest(steps.lengths(spending), hardest=True).distance
        bounds.append(float(np.exp(_total(losses, distance[steps.place[assets]]))))
    return bounds[0], bounds[1]
