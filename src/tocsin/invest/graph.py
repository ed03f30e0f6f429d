"""An attack graph, and the draft from which every reader builds one.

An edge with base chance p0 and sensitivity s succeeds with chance p0 exp(-s x), where x is the spending on
the controls that cover it.
"""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.errors import TocsinError, unknown

MAX_EDGES = 1_000_000
ANY_KIND = "*"
START = "(start)"  # stands before a file's own first steps, so that they have edges to defend
FACTS = "(facts)"  # stands before what is true of the system, such as a vulnerability


class Edge(NamedTuple):
    """An attack step. A chance or sensitivity of None is left to the edge's kind, and is otherwise 1.

    An edge that names no control gets its own. One with sensitivity 0 cannot be defended.
    """

    source: str
    target: str
    probability: float | None = None
    sensitivity: float | None = None
    kind: str = ""
    controls: tuple[str, ...] = ()
    owner: str = ""


class Kind(NamedTuple):
    """What edges of one kind get, where their file is silent."""

    probability: float | None = None
    sensitivity: float | None = None


@dataclass(frozen=True, eq=False)
class AttackGraph:
    """Nodes and edges are numbered in the file's order. An edge whose chance is 0 is as good as absent."""

    nodes: tuple[str, ...]
    labels: tuple[str, ...]
    joins: Bools  # the AND nodes, which need all their incoming edges
    tails: Ints
    heads: Ints
    probability: Floats
    sensitivity: Floats
    kinds: tuple[str, ...]
    owners: tuple[str, ...]
    controls: tuple[str, ...]
    cover: csr_array  # edges by controls
    sources: tuple[int, ...]
    after: Mapping[tuple[int, int], float]  # (previous edge, edge) -> the edge's base chance after that one

    @cached_property
    def _names(self) -> "Names":
        return Names(dict(zip(self.nodes, self.labels, strict=True)))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {node: place for place, node in enumerate(self.nodes)}

    @cached_property
    def _between(self) -> dict[tuple[int, int], list[int]]:
        found: dict[tuple[int, int], list[int]] = {}
        for edge, ends in enumerate(zip(self.tails.tolist(), self.heads.tolist(), strict=True)):
            found.setdefault(ends, []).append(edge)
        return found

    @cached_property
    def _covered(self) -> csr_array:
        return self.cover.T.tocsr()

    def node(self, name: str) -> int:
        """The number of the node with this id or label."""
        return self._places[name if name in self._places else self._names.find(name)]

    def edges(self, source: str, target: str) -> list[int]:
        """The edges from one node to another. There is at least one."""
        if found := self._between.get((self.node(source), self.node(target))):
            return found
        raise TocsinError(f"the graph has no edge from {source!r} to {target!r}")

    def covered_by(self, control: int) -> Ints:
        starts = self._covered.indptr
        return np.asarray(self._covered.indices[starts[control] : starts[control + 1]], dtype=np.int64)

    def covering(self, edges: Sequence[int] | Ints) -> Bools:
        """Which controls cover any of these edges."""
        chosen = np.zeros(len(self.tails))
        chosen[np.asarray(edges, dtype=np.int64)] = 1
        return np.asarray(self._covered @ chosen > 0)

    def chances(self, spending: Floats) -> Floats:
        """Each edge's chance of success, given the spending on each control."""
        return np.asarray(self.probability * np.exp(-self.sensitivity * (self.cover @ spending)))


class Names:
    """Finds a node by its id, else by its label, else by either in another case."""

    def __init__(self, labels: Mapping[str, str]) -> None:
        self.labels = labels

    def find(self, name: str) -> str:
        if name in self.labels:
            return name
        for index, key in ((self._by_label, name), (self._folded, _fold(name))):
            if len(found := index.get(key, [])) == 1:
                return found[0]
            if found:
                raise TocsinError(
                    f"{len(found)} nodes are called {name!r}; use an id: {', '.join(found[:10])}"
                )
        raise TocsinError(unknown("node", name, dict.fromkeys(self.labels.values())))

    @cached_property
    def distinct(self) -> dict[str, str]:
        """Each node's label, with its id where several share the label."""
        counts = Counter(self.labels.values())
        return {node: text if counts[text] == 1 else f"{text} [{node}]" for node, text in self.labels.items()}

    @cached_property
    def _by_label(self) -> dict[str, list[str]]:
        return self._index((label, node) for node, label in self.labels.items())

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        return self._index((_fold(text), pair[0]) for pair in self.labels.items() for text in pair)

    @staticmethod
    def _index(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for key, node in dict.fromkeys(pairs):
            index.setdefault(key, []).append(node)
        return index


@dataclass
class Draft:
    """A graph as its file gives it, by node ids.

    >>> Draft([Edge("web", "db", 0.5)], sources=["web"]).build().controls
    ('web -> db',)
    """

    edges: list[Edge] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    joins: set[str] = field(default_factory=set)
    sources: list[str] = field(default_factory=list)
    given: list[str] = field(default_factory=list)  # held by the attacker, whichever sources are chosen
    losses: dict[str, float] = field(default_factory=dict)
    after: dict[tuple[int, int], float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what was assumed, for the user to check
    kinds: dict[str, Kind] = field(default_factory=dict)  # the format's own, which the user's outrank
    start: str = ""  # where attacks start, in words, if `sources` are the reader's guess

    def names(self) -> Names:
        return Names({end: end for edge in self.edges for end in edge[:2]} | self.labels)

    def build(self, kinds: Mapping[str, Kind] | None = None, *, per_node: bool = False) -> AttackGraph:
        """With `per_node`, the edges into a node that name no control share one: the vertex-based game."""
        if not 1 <= len(self.edges) <= MAX_EDGES:
            raise TocsinError(f"found {len(self.edges):,} edges; expected 1 to {MAX_EDGES:,}")
        names = self.names()
        places = {node: place for place, node in enumerate(names.labels)}
        tails, heads, chances, sensitivities, edge_kinds, _, owners = zip(*self.edges, strict=True)
        defaults = _defaults(edge_kinds, kinds or {}, self.kinds)
        probability = self._checked("probability", chances, [kind.probability for kind in defaults], 1)
        sensitivity = self._checked(
            "sensitivity", sensitivities, [kind.sensitivity for kind in defaults], 1e9
        )
        controls, cover = self._controls(sensitivity, names, per_node)
        joins = np.zeros(len(places), dtype=bool)
        joins[[places[node] for node in self.joins]] = True
        return AttackGraph(
            nodes=tuple(places),
            labels=tuple(names.labels.values()),
            joins=joins,
            tails=np.array([places[node] for node in tails]),
            heads=np.array([places[node] for node in heads]),
            probability=probability,
            sensitivity=sensitivity,
            kinds=edge_kinds,
            owners=owners,
            controls=controls,
            cover=cover,
            sources=tuple(dict.fromkeys(places[names.find(node)] for node in self.sources + self.given)),
            after=dict(self.after),
        )

    def _checked(
        self, what: str, stated: Iterable[float | None], defaults: Iterable[float | None], most: float
    ) -> Floats:
        pairs = zip(stated, defaults, strict=True)
        values = np.array(
            [own if own is not None else 1.0 if other is None else other for own, other in pairs]
        )
        for edge in np.flatnonzero(~((values >= 0) & (values <= most)))[:1]:
            place = f"the edge from {self.edges[edge].source!r} to {self.edges[edge].target!r}"
            raise TocsinError(f"found the {what} {values[edge]:g}; expected 0 to {most:g}", place=place)
        return values.astype(np.float64)

    def _controls(
        self, sensitivity: Floats, names: Names, per_node: bool
    ) -> tuple[tuple[str, ...], csr_array]:
        places = {name: 0 for edge in self.edges for name in edge.controls}
        places = {name: place for place, name in enumerate(places)}
        repeats: Counter[str] = Counter()
        starts, columns = [0], []
        shown = names.distinct
        for edge, defendable in zip(self.edges, (sensitivity > 0).tolist(), strict=True):
            if defendable and edge.controls:
                columns += [places[name] for name in dict.fromkeys(edge.controls)]
            elif defendable and per_node:
                columns.append(places.setdefault(shown[edge.target], len(places)))
            elif defendable:
                name = first = f"{shown[edge.source]} -> {shown[edge.target]}"
                while name in places:  # a parallel edge
                    repeats[first] += 1
                    name = f"{first} ({repeats[first] + 1})"
                columns.append(places.setdefault(name, len(places)))
            starts.append(len(columns))
        entries = (np.ones(len(columns)), np.array(columns, dtype=np.int64), np.array(starts))
        return tuple(places), csr_array(entries, shape=(len(self.edges), len(places)))


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _defaults(
    edge_kinds: tuple[str, ...], kinds: Mapping[str, Kind], usual: Mapping[str, Kind]
) -> list[Kind]:
    present = dict.fromkeys(edge_kinds)
    for name in kinds:
        if name != ANY_KIND and name not in present:
            raise TocsinError(unknown("edge kind", name, [*filter(None, present), ANY_KIND]))
    filled = {}
    for name in present:
        own = usual.get(name, Kind())
        # `*` opens no edge that the format knows to be no attack.
        layers = kinds.get(name, Kind()), own if own.probability == 0 else kinds.get(ANY_KIND, own), own
        filled[name] = Kind(
            *(next((v for v in values if v is not None), None) for values in zip(*layers, strict=True))
        )
    return [filled[name] for name in edge_kinds]


def check_amount(what: str, value: float, most: float = 1e15) -> None:
    if not (math.isfinite(value) and 0 <= value <= most):
        raise TocsinError(f"found the {what} {value:g}; expected a number from 0 to {most:g}")
