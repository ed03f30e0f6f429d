"""The sets of controls that are worth setting (Lee and Bareinboim, 2018 and 2019).

A minimal intervention set (MIS) has no member that the others cut off from the target. A possibly optimal one
(POMIS) beats every other MIS in some model with this graph. Both take the earlier slices as given.
"""

from collections.abc import Collection, Sequence
from itertools import combinations

from tocsin.causal.models.graph import CausalGraph, Names, reach
from tocsin.core.errors import TocsinError

MAX_CONTROLS = 12
Sets = list[tuple[str, ...]]


def subsets(controls: Sequence[str]) -> Sets:
    if len(controls) > MAX_CONTROLS:
        raise TocsinError(f"found {len(controls)} controls; the limit is {MAX_CONTROLS}")
    return [chosen for size in range(len(controls) + 1) for chosen in combinations(controls, size)]


def effective(graph: CausalGraph, target: str, do: Sequence[str], *, lagged: bool = False) -> tuple[str, ...]:
    """The members of `do` that still reach the target. With `lagged`, a path may cross slices."""
    above = graph.ancestors([target], do, lagged=lagged)
    return tuple(name for name in do if name in above)


def mis(
    graph: CausalGraph, target: str, controls: Sequence[str] | None = None, *, lagged: bool = False
) -> Sets:
    """The minimal intervention sets. By default every variable but the target is a control.

    >>> mis(CausalGraph(["X -> Z -> Y"]), "Y")
    [(), ('X',), ('Z',)]
    """
    chosen = _controls(graph, target, controls)
    return [do for do in subsets(chosen) if effective(graph, target, do, lagged=lagged) == do]


def pomis(graph: CausalGraph, target: str, controls: Sequence[str] | None = None) -> Sets:
    """The possibly optimal sets, provided that a control can be set to any value that it takes by itself.

    >>> pomis(CausalGraph(["X -> Z -> Y", "Z <-> Y"]), "Y")
    [('X',), ('Z',)]
    """
    chosen = _controls(graph, target, controls)
    projected = project(graph, [*chosen, target])
    return [do for do in mis(projected, target, chosen) if _border(projected, target, do) == set(do)]


def project(graph: CausalGraph, kept: Sequence[str]) -> CausalGraph:
    """The latent projection of one slice: the graph over `kept`, with all else unobserved."""
    # Each variable, with the unobserved ones that feed it along unobserved paths.
    feeds = {name: graph.ancestors_among([name], set(graph.variables) - set(kept)) for name in kept}
    edges = [
        f"{c} -> {name}" for name in kept for each in feeds[name] for c in graph.causes(each) if c in kept
    ]
    for a, b in combinations(kept, 2):
        joined = any({x, y} & feeds[a] and {x, y} & feeds[b] for x, y in graph.confounded)
        if joined or feeds[a] & feeds[b]:
            edges.append(f"{a} <-> {b}")
    return CausalGraph(edges, kept)


def _border(graph: CausalGraph, target: str, do: Collection[str]) -> Names:
    """The parents of the target's territory: what confounders tie to the target, and all downstream of that."""
    free = graph.ancestors([target], do) - set(do)
    territory = reach(
        [target], lambda name: graph.district(name, free) | {c for c in free if name in graph.causes(c)}
    )
    return frozenset(cause for name in territory for cause in graph.causes(name)) - territory


def _controls(graph: CausalGraph, target: str, controls: Sequence[str] | None) -> Sequence[str]:
    graph.check([target, *(controls or ())])
    return [name for name in (graph.variables if controls is None else controls) if name != target]
