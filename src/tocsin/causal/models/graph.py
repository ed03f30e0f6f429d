"""Dynamic causal graphs: one slice of time, edges from the slice before, and unobserved confounders.

`X -> Y` is a cause within a slice, `X' -> Y` a cause from the previous slice, and `X <-> Y` a common cause that
nobody measured. A district is a set of variables that `<->` edges connect.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from tocsin.core.errors import TocsinError, unknown

MAX_VARIABLES = 100
PRIME = "'"
Names = frozenset[str]


def is_lagged(name: str) -> bool:
    return name.endswith(PRIME)


def unprimed(name: str) -> str:
    return name.removesuffix(PRIME)


def reach(start: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> Names:
    """`start`, and all that can be reached from it."""
    found = set(start)
    todo = list(found)
    while todo:
        new = set(neighbours(todo.pop())) - found
        found |= new
        todo += new
    return frozenset(found)


class CausalGraph:
    """`variables` lists causes before their effects. If it is given, the edges may name no others.

    >>> graph = CausalGraph(["X -> Z -> Y", "X <-> Y", "Y' -> Y"])
    >>> graph.variables, graph.parents["Y"]
    (('X', 'Z', 'Y'), ("Y'", 'Z'))
    """

    def __init__(self, edges: Iterable[str], variables: Iterable[str] | None = None) -> None:
        links = [link for edge in edges for link in _parse(edge)]
        named = [unprimed(end) for cause, _, effect in links for end in (cause, effect)]
        names = list(dict.fromkeys(named if variables is None else variables))
        if len(names) > MAX_VARIABLES:
            raise TocsinError(f"found {len(names):,} variables; the limit is {MAX_VARIABLES}")
        self.variables: tuple[str, ...] = tuple(names)
        self.check(named)
        self.parents: Mapping[str, tuple[str, ...]] = {
            name: tuple(sorted({a for a, arrow, b in links if arrow == "->" and b == name})) for name in names
        }
        self.confounded = tuple(sorted({(min(a, b), max(a, b)) for a, arrow, b in links if arrow == "<->"}))
        try:
            self.variables = tuple(TopologicalSorter({v: self.causes(v) for v in names}).static_order())
        except CycleError as error:
            cycle = error.args[1]
            raise TocsinError(
                f"the graph has a cycle: {' -> '.join(cycle)}. If an effect takes time, draw it from the "
                f"previous slice, as in {cycle[0]}' -> {cycle[1]}"
            ) from None

    @property
    def edges(self) -> list[str]:
        arrows = [f"{cause} -> {name}" for name in self.variables for cause in self.parents[name]]
        return arrows + [f"{a} <-> {b}" for a, b in self.confounded]

    def check(self, names: Iterable[str], place: str | None = None) -> None:
        for name in names:
            if name not in self.variables:
                raise TocsinError(unknown("variable", name, self.variables), place=place)

    def causes(self, name: str, *, lagged: bool = False) -> list[str]:
        """The parents in the same slice, and with `lagged` those in the previous one too."""
        return [unprimed(parent) for parent in self.parents[name] if lagged or not is_lagged(parent)]

    def ancestors(self, names: Iterable[str], cut: Collection[str] = (), *, lagged: bool = False) -> Names:
        """`names` and their ancestors, once the edges into `cut` are removed."""
        return reach(names, lambda name: () if name in cut else self.causes(name, lagged=lagged))

    def district(self, name: str, among: Collection[str] | None = None) -> Names:
        """The district of a variable, in the part of the graph that `among` spans."""
        pairs = [pair for pair in self.confounded if among is None or all(end in among for end in pair)]
        return reach([name], lambda end: (other for pair in pairs if end in pair for other in pair))

    def leading_to(self, target: str) -> "CausalGraph":
        """The part of the graph that can affect the target, now or later."""
        kept = self.ancestors([target], lagged=True)
        edges = [edge for edge in self.edges if all(unprimed(end) in kept for end in next(_parse(edge))[::2])]
        return CausalGraph(edges, [name for name in self.variables if name in kept])

    def predictors(self, name: str) -> tuple[str, ...]:
        """What makes a variable independent of all else before it: its district so far, and their parents."""
        district = self.district(name, self.variables[: self.variables.index(name) + 1])
        return tuple(sorted(district.union(*(self.parents[each] for each in district)) - {name}))

    def identifiable(self, target: str, do: Collection[str]) -> bool:
        """Whether observations fix P(target | do) within a slice, by Tian and Pearl's complete test.

        >>> CausalGraph(["X -> Y", "X <-> Y"]).identifiable("Y", ["X"])
        False
        """
        self.check([target, *do])
        needed = self.ancestors([target], do) - set(do)
        for part in {self.district(name, needed) for name in needed}:
            member = min(part)
            whole = self.district(member)
            while (above := self.ancestors_among(part, whole)) != part:
                if above == whole:
                    return False
                whole = self.district(member, above)
        return True

    def ancestors_among(self, names: Iterable[str], among: Collection[str]) -> Names:
        return reach(names, lambda name: (cause for cause in self.causes(name) if cause in among))

    def obstacle(
        self, outcomes: Collection[str], do: Sequence[Collection[str]], *, throughout: bool = False
    ) -> tuple[str, str] | None:
        """A variable that is set, and a child in its own district through which it reaches the outcomes.

        `do` names what is set in each slice. The outcomes are those of the last slice, or of all `throughout`.
        With no such pair, regressions on `predictors` give the effect: this covers back and front doors.
        """
        wanted = set(outcomes)
        for fixed in reversed(do):
            needed = sorted(self.ancestors(wanted, fixed) - set(fixed))
            for child in needed if self.confounded else ():
                for cause in self.causes(child):
                    if cause in fixed and cause in self.district(child):
                        return cause, child
            wanted = {unprimed(p) for child in needed for p in self.parents[child] if is_lagged(p)}
            wanted |= set(outcomes) if throughout else set()
        return None


def _parse(edge: str) -> Iterator[tuple[str, str, str]]:
    """The links of a chain such as `X -> Z <-> Y`."""
    parts = [
        part.strip() for part in re.split(r"(<->|->)", edge.replace("\N{RIGHT SINGLE QUOTATION MARK}", PRIME))
    ]
    if len(parts) < 3 or not all(re.fullmatch(r"[^'<>@,=]*[^'<>@,=-]'?", name) for name in parts[::2]):
        raise TocsinError(
            f"found the edge {edge!r}; expected a form such as X -> Y, X' -> Y or X <-> Y, "
            "and names without < > @ , or ="
        )
    for cause, arrow, effect in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        if is_lagged(effect) or (arrow == "<->" and (is_lagged(cause) or cause == effect)):
            raise TocsinError(
                f"found the edge {edge!r}; only the cause in -> may have a prime, "
                "and <-> joins two variables of one slice"
            )
        yield cause, arrow, effect
