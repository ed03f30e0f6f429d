"""The attack graph in the one shape that the solver needs, and shortest attacks in it.

Node 0 stands for all the sources. A step leads to its `head` from its `tail` and, on the way into an AND
node, from `also`, which is otherwise 0. So the length of the shortest attack on each node obeys

    d[head] = the least, over its steps, of d[tail] + d[also] + length.

An AND node becomes a chain of such steps. Where an edge's chance depends on the edge before it, the node
between them is split, and the copies of an edge share its controls.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.compiled import kernel
from tocsin.core.errors import TocsinError
from tocsin.invest.graph import MAX_EDGES, AttackGraph

FREE = -1  # in place of an edge, for a step that only joins copies of a node


class Tree(NamedTuple):
    """Shortest attacks: each node's distance, the step into it, and the nodes reached, nearest first."""

    distance: Floats
    via: Ints
    order: Ints


@dataclass(frozen=True, eq=False)
class Arcs:
    size: int
    head: Ints
    tail: Ints
    also: Ints

    @cached_property
    def _leaving(self) -> tuple[Ints, Ints]:
        second = np.flatnonzero(self.also)
        starts, order = grouped(np.concatenate([self.tail, self.also[second]]), self.size)
        return starts, np.concatenate([np.arange(len(self.head)), second])[order]

    @cached_property
    def _reversed(self) -> "Arcs":
        heads = np.concatenate([self.tail, self.also])
        return Arcs(self.size, heads, np.tile(self.head, 2), np.zeros_like(heads))

    def shortest(self, length: Floats, pinned: Floats | None = None, *, hardest: bool = False) -> Tree:
        """Knuth's extension of Dijkstra's method. Steps of infinite length are absent.

        Nodes with a finite `pinned` distance keep it. With `hardest`, an AND node is as far as its
        farthest prerequisite, and not their sum.
        """
        distance = np.full(self.size, np.inf) if pinned is None else pinned.copy()
        distance[0] = 0
        via, order = np.full(self.size, -1), np.empty(self.size, dtype=np.int64)
        tree, ends = Tree(distance, via, order), (self.head, self.tail, self.also)
        return Tree(distance, via, order[: _settle(self._leaving, ends, length, hardest, tree)])

    def route(self, tree: Tree, demand: Floats) -> Floats:
        """The flow on each step when the tree serves every node whose `demand` is positive."""
        flow = np.zeros(len(self.head))
        _route(tree.via, tree.order, self.tail, self.also, demand.copy(), flow)
        return flow

    def attack(self, tree: Tree, target: int) -> Ints:
        """The steps of the tree's attack on one node, each once, from the last."""
        steps = np.empty(self.size, dtype=np.int64)
        return steps[
            : _trace(tree.via, self.tail, self.also, target, np.zeros(self.size, dtype=bool), steps)
        ].copy()

    def merged(self, among: Ints) -> Ints:
        """For each node, the first of those that it shares a cycle of these steps with."""
        among = among[(self.also[among] == 0) & (self.tail[among] != 0)]
        if len(among) < 2:
            return np.arange(self.size)
        from scipy.sparse.csgraph import connected_components

        links = csr_array((np.ones(len(among)), (self.tail[among], self.head[among])), shape=(self.size,) * 2)
        labels = connected_components(links, connection="strong")[1]
        return np.asarray(np.unique(labels, return_index=True)[1][labels])

    def useful(self, chosen: Bools, targets: Ints) -> Bools:
        """The chosen steps that lie on an attack on a target, made of chosen steps."""
        reached = np.isfinite(self.shortest(np.where(chosen, 0.0, np.inf)).distance)
        chosen = chosen & reached[self.tail] & reached[self.also]
        ends = np.full(self.size, np.inf)
        ends[targets] = 0
        leads = self._reversed.shortest(np.tile(np.where(chosen, 0.0, np.inf), 2), ends).distance
        return np.asarray(chosen & np.isfinite(leads)[self.head])


@dataclass(frozen=True, eq=False)
class Steps(Arcs):
    """A step's true length, which is minus the log of its chance, is `base + effect @ spending`."""

    edge: Ints
    base: Floats
    effect: csr_array
    place: Ints  # where each node of the graph is

    def lengths(self, spending: Floats, alpha: float = 1.0) -> Floats:
        """As seen through Prelec's weight, exp(-(-ln p)^alpha)."""
        return np.asarray((self.base + self.effect @ spending) ** alpha)


def steps_of(graph: AttackGraph, *, joins: bool = True) -> Steps:
    """Graphs that differ only in chances and sensitivities get the same steps. Without `joins`, AND is OR."""
    place = np.arange(1, len(graph.nodes) + 1)
    place[list(graph.sources)] = 0
    rows = _Rows(len(place) + 1, place[graph.heads], place[graph.tails], graph.probability)
    needs_all = place[graph.joins & joins]
    if graph.after:
        place = rows.remember_previous(graph, place)
    head, also = rows.head, np.zeros_like(rows.head)
    chained = np.flatnonzero(np.isin(head, needs_all) & (head > 0))
    chained = chained[np.argsort(head[chained], kind="stable")]
    links = np.flatnonzero(head[chained[:-1]] == head[chained[1:]])
    head[chained[links]] = also[chained[links + 1]] = rows.size + np.arange(len(links))
    kept = np.flatnonzero((head != 0) & (head != rows.tail))
    edge = rows.edge[kept]
    effect = graph.cover[np.maximum(edge, 0)]
    effect.data = np.repeat(np.where(edge == FREE, 0, graph.sensitivity[edge]), np.diff(effect.indptr))
    effect.eliminate_zeros()
    with np.errstate(divide="ignore"):
        base = np.abs(np.log(rows.chance[kept]))
    return Steps(rows.size + len(links), head[kept], rows.tail[kept], also[kept], edge, base, effect, place)


class _Rows:
    """Steps while nodes are still being split."""

    def __init__(self, size: int, head: Ints, tail: Ints, chance: Floats) -> None:
        self.size, self.head, self.tail, self.chance = size, head, tail, chance
        self.edge = np.arange(len(head))

    def remember_previous(self, graph: AttackGraph, place: Ints) -> Ints:
        """Give a node a copy for each edge into it that changes a later chance. Returns the nodes' new places."""
        previous = [edge for edge in dict.fromkeys(first for first, _ in graph.after) if self.head[edge]]
        starts, leaving = grouped(graph.tails, len(graph.nodes))
        if np.diff(starts)[graph.heads[previous]].sum() > MAX_EDGES:
            raise TocsinError(f"multi-hop dependence adds more than {MAX_EDGES:,} edges, which is the limit")
        added: list[tuple[int, int, int, float]] = []
        place = place.copy()
        for node in np.unique(graph.heads[previous]):
            plain, place[node] = place[node], self._new()  # reached once any of its copies is
            added.append((place[node], plain, FREE, 1.0))
        copies = {edge: self._new() for edge in previous}
        self.head[previous] = list(copies.values())
        met: set[int] = set()
        for first, copy in copies.items():
            node = graph.heads[first]
            added.append((place[node], copy, FREE, 1.0))
            for edge in leaving[starts[node] : starts[node + 1]].tolist():
                if graph.joins[graph.heads[edge]] and edge not in met:  # any one copy meets the prerequisite
                    met.add(edge)
                    join, self.head[edge] = self.head[edge], self._new()
                    added.append((join, self.head[edge], FREE, 1.0))
                chance = graph.after.get((first, edge), graph.probability[edge])
                added.append((self.head[edge], copy, edge, chance))
        if added:
            columns = zip(
                (self.head, self.tail, self.edge, self.chance), zip(*added, strict=True), strict=True
            )
            self.head, self.tail, self.edge, self.chance = (np.append(old, new) for old, new in columns)
        return place

    def _new(self) -> int:
        self.size += 1
        return self.size - 1


def grouped(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """Where each key's run starts, and the order that sorts the keys."""
    starts, order = np.zeros(size + 2, dtype=np.int64), np.empty(len(keys), dtype=np.int64)
    _count_sort(keys, starts, order)
    return starts[:-1], order


@kernel
def _count_sort(keys: Ints, starts: Ints, order: Ints) -> None:
    for key in keys:
        starts[key + 2] += 1
    for key in range(2, len(starts)):
        starts[key] += starts[key - 1]
    for place in range(len(keys)):
        order[starts[keys[place] + 1]] = place
        starts[keys[place] + 1] += 1


@kernel
def _settle(
    by_tail: tuple[Ints, Ints], ends: tuple[Ints, Ints, Ints], length: Floats, hardest: bool, tree: Tree
) -> int:
    """Fill in `tree`, and return how many nodes it reaches."""
    (starts, leaving), (head, tail, also), (distance, via, order) = by_tail, ends, tree
    heap, slot = np.empty(len(distance), np.int64), np.empty(len(distance), np.int64)
    size = count = 0
    for node in range(len(distance)):
        slot[node] = -1  # unseen; -2 is settled
        if distance[node] < np.inf:
            _rise(heap, slot, distance, node, size)
            size += 1
    while size:
        node = heap[0]
        size -= 1
        hole = size - size  # a literal 0 would compile `_rise` a second time
        while 2 * hole + 1 < size:  # sink the hole to a leaf, then fill it with the last node
            child = 2 * hole + 1
            child += child + 1 < size and distance[heap[child + 1]] < distance[heap[child]]
            heap[hole] = heap[child]
            slot[heap[hole]] = hole
            hole = child
        _rise(heap, slot, distance, heap[size], hole)
        slot[node], order[count] = -2, node
        count += 1
        for place in range(starts[node], starts[node + 1]):
            step = leaving[place]
            to, first, second = head[step], distance[tail[step]] + length[step], distance[also[step]]
            reach = max(first, second) if hardest else first + second
            if reach >= distance[to] or slot[tail[step]] != -2 or (also[step] and slot[also[step]] != -2):
                continue
            if slot[to] == -1:
                slot[to] = size
                size += 1
            elif via[to] < 0 or slot[to] == -2:  # pinned
                continue
            distance[to], via[to] = reach, step
            _rise(heap, slot, distance, to, slot[to])
    return count


@kernel
def _rise(heap: Ints, slot: Ints, distance: Floats, node: int, hole: int) -> None:
    while hole and distance[heap[(hole - 1) // 2]] > distance[node]:
        heap[hole] = heap[(hole - 1) // 2]
        slot[heap[hole]] = hole
        hole = (hole - 1) // 2
    heap[hole], slot[node] = node, hole


@kernel
def _route(via: Ints, order: Ints, tail: Ints, also: Ints, demand: Floats, flow: Floats) -> None:
    for place in range(len(order) - 1, -1, -1):
        node = order[place]
        if via[node] >= 0 and demand[node] > 0:
            flow[via[node]] = demand[node]
            demand[tail[via[node]]] += demand[node]
            demand[also[via[node]]] += demand[node]


@kernel
def _trace(via: Ints, tail: Ints, also: Ints, target: int, seen: Bools, steps: Ints) -> int:
    steps[0] = via[target]
    done, count = 0, int(via[target] >= 0)
    while done < count:
        for node in (tail[steps[done]], also[steps[done]]):
            if via[node] >= 0 and not seen[node]:
                seen[node], steps[count] = True, via[node]
                count += 1
        done += 1
    return count
