"""Who defends what, with how much, and what each player believes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.errors import TocsinError
from tocsin.invest.graph import FACTS, AttackGraph, check_amount
from tocsin.invest.steps import grouped, steps_of

LOWEST_ALPHA = 0.05
MAX_DEFENDERS = 100


def reachable(graph: AttackGraph) -> Bools:
    steps = steps_of(graph)
    return np.asarray(np.isfinite(steps.shortest(steps.base).distance)[steps.place])


@dataclass(frozen=True, eq=False)
class Defender:
    """`losses` go by node id or label. It puts at least `spread` on each control that it may fund.

    `funds` marks those controls, and None means all. `view` is the graph as it believes it to be: the true
    one with other chances or sensitivities.
    """

    losses: Mapping[str, float]
    budget: float
    alpha: float = 1.0
    spread: float = 0.0
    name: str = "defender"
    funds: Bools | None = None
    view: AttackGraph | None = None

    def __post_init__(self) -> None:
        check_amount("budget", self.budget)
        check_amount("spreading floor", self.spread)
        for node, loss in self.losses.items():
            check_amount(f"loss, on {node!r},", loss, 1e30)
        if not any(self.losses.values()):
            raise TocsinError(f"{self.name!r} has nothing to lose; give an asset a loss above 0")
        if not LOWEST_ALPHA <= self.alpha <= 1:
            raise TocsinError(
                f"found the alpha {self.alpha:g}; expected {LOWEST_ALPHA} to 1, where 1 is rational"
            )

    def assets(self, graph: AttackGraph) -> tuple[Ints, Floats]:
        return np.array([graph.node(name) for name in self.losses]), np.array(
            [*self.losses.values()], dtype=float
        )

    def allowed(self, graph: AttackGraph) -> Bools:
        """The controls that it may fund, less those on no edge that it believes in."""
        seen = self.view or graph
        known = seen.covering(np.flatnonzero(seen.probability * seen.sensitivity))
        return known if self.funds is None else known & self.funds

    def even(self, graph: AttackGraph, amount: float) -> float:
        """What each of its controls gets when they share an amount evenly."""
        return amount / max(int(self.allowed(graph).sum()), 1)

    def floor(self, graph: AttackGraph) -> Floats:
        floor = self.spread * self.allowed(graph)
        if floor.sum() > self.budget * (1 + 1e-12):
            count = np.count_nonzero(floor)
            raise TocsinError(
                f"a spreading floor of {self.spread:g} on {count:,} controls needs {floor.sum():g}, but "
                f"{self.name!r} has a budget of {self.budget:g}; the highest floor is {self.budget / count:.6g}"
            )
        return np.asarray(floor, dtype=np.float64)

    def rational(self) -> "Defender":
        return replace(self, alpha=1.0, spread=0.0)


@dataclass(frozen=True, eq=False)
class Scenario:
    """`attacker` is the graph that the attacker believes in, if not the true one. `notes` are assumptions."""

    graph: AttackGraph
    defenders: tuple[Defender, ...]
    attacker: AttackGraph | None = None
    name: str = ""
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()  # those that it was read from

    def __post_init__(self) -> None:
        if not 1 <= len(self.defenders) <= MAX_DEFENDERS:
            raise TocsinError(f"found {len(self.defenders)} defenders; expected 1 to {MAX_DEFENDERS}")

    def unreachable(self) -> list[str]:
        """The labels of the nodes that no attack reaches, and that so play no part."""
        return [self.graph.labels[node] for node in np.flatnonzero(~reachable(self.graph))]

    def check(self) -> "Scenario":
        """Name any asset that no attack reaches, since its loss is then likely a slip."""
        graph, reached = self.graph, reachable(self.graph)
        for defender in self.defenders:
            defender.floor(graph)
            assets = defender.assets(graph)[0]
            if len(set(assets)) < len(assets):
                twice = graph.labels[np.bincount(assets).argmax()]
                raise TocsinError(f"the asset {twice!r} is given twice, under two names")
            if lost := [
                name for name, node in zip(defender.losses, assets, strict=True) if not reached[node]
            ]:
                raise TocsinError(self._unreachable(lost, reached))
        return self

    def _missing(self, asset: int, reached: Bools) -> str:
        """Name the nearest AND step that the attacker gets to, and what it still needs."""
        graph, frontier, seen = self.graph, [asset], {asset}
        starts, entering = grouped(graph.heads, len(graph.nodes))
        for node in frontier:
            edges = entering[starts[node] : starts[node + 1]]
            met = reached[graph.tails[edges]] & (graph.probability[edges] > 0)
            lacking = graph.tails[edges[~met]].tolist()
            if graph.joins[node] and met.any():
                return f"the AND step {graph.labels[node]!r} also needs {graph.labels[lacking[0]]!r}"
            frontier += [tail for tail in dict.fromkeys(lacking) if tail not in seen]
            seen.update(lacking)
        return "check the edges' direction and chances"

    def _unreachable(self, names: list[str], reached: Bools) -> str:
        graph, hint = self.graph, self._missing(self.graph.node(names[0]), reached)
        sources = ", ".join(
            repr(graph.labels[node]) for node in graph.sources[:5] if graph.nodes[node] != FACTS
        )
        more = f" (and {len(names) - 1:,} more)" * (len(names) > 1)
        return f"the asset {names[0]!r}{more} is unreachable from {sources or 'any source'}; {hint}"

    @property
    def budget(self) -> float:
        return sum(defender.budget for defender in self.defenders)

    def having(self, **changes: float) -> "Scenario":
        """With every defender's `alpha` or `spread` changed."""
        return replace(self, defenders=tuple(replace(each, **changes) for each in self.defenders))  # type: ignore[arg-type]

    def rational(self) -> "Scenario":
        return self.having(alpha=1.0, spread=0.0)

    def budgeted(self, total: float) -> "Scenario":
        """With this total, split as before. Floors shrink where they would not fit."""
        shares = [
            each.budget / self.budget if self.budget else 1 / len(self.defenders) for each in self.defenders
        ]
        return self.split([total * share for share in shares])

    def split(self, budgets: list[float]) -> "Scenario":
        defenders = (
            replace(
                each, budget=budget, spread=each.spread and min(each.spread, each.even(self.graph, budget))
            )
            for each, budget in zip(self.defenders, budgets, strict=True)
        )
        return replace(self, defenders=tuple(defenders))

    def joint(self) -> "Scenario":
        """Each keeps its losses and budget, and may fund what any of them may.

        A floor stays the same in total, and so is thinner on each control.
        """
        funds = self._fundable()
        wider = [replace(each, funds=funds) for each in self.defenders]
        floors = [each.floor(self.graph).sum() for each in self.defenders]
        defenders = (
            replace(each, spread=each.even(self.graph, floor))
            for each, floor in zip(wider, floors, strict=True)
        )
        return replace(self, defenders=tuple(defenders))

    def planned(self) -> "Scenario":
        """One rational planner, who sees the true graph, pools the budgets and bears every loss."""
        losses: dict[str, float] = {}
        for defender in self.defenders:
            for node, loss in zip(*defender.assets(self.graph), strict=True):
                losses[self.graph.nodes[node]] = losses.get(self.graph.nodes[node], 0.0) + float(loss)
        return replace(
            self, defenders=(Defender(losses, self.budget, name="planner", funds=self._fundable()),)
        )

    def _fundable(self) -> Bools | None:
        masks = [each.funds for each in self.defenders if each.funds is not None]
        return np.logical_or.reduce(masks) if len(masks) == len(self.defenders) else None
