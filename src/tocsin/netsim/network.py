"""A network: an undirected graph of hosts, and how a reset redraws it."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tocsin.core.errors import TocsinError, unknown
from tocsin.netsim.mode import Placement

if TYPE_CHECKING:
    import networkx as nx

MAX_NODES = 100_000
MAX_EDGES = 2_000_000


@dataclass(frozen=True)
class Host:
    """A node. Without a `vulnerability`, each episode draws one between the network's bounds.

    The last three fields are for the twin, which checks them.
    """

    name: str
    vulnerability: float | None = None
    entry: bool = False
    high_value: bool = False
    position: tuple[float, float] | None = None
    services: tuple[str, ...] | None = None
    weakness: str | None = None
    value: float | str | None = None

    def attributes(self, key: str | None = None) -> dict[str, Any]:
        """What a file would state about this node, under this key."""
        x, y = self.position or (None, None)
        known = {**vars(self), "position": None, "x": x, "y": y}
        known["name"] = None if key == self.name else self.name
        known["services"] = None if self.services is None else " ".join(self.services)
        return {name: value for name, value in known.items() if value is not None and value is not False}


@dataclass(frozen=True)
class Network:
    """`edges` holds pairs of places in `hosts`. Both keep the file's order, which actions and observations follow.

    >>> Network.join({"a": Host("web", entry=True), "b": Host("db")}, [("a", "b"), ("b", "a")]).edges
    ((0, 1),)
    """

    hosts: tuple[Host, ...]
    edges: tuple[tuple[int, int], ...]
    placement: Placement = field(default_factory=Placement)
    name: str = ""

    def __post_init__(self) -> None:
        count = len(self.hosts)
        check_size(count, len(self.edges))
        for host in self.hosts:
            if host.vulnerability is not None and not 0 <= host.vulnerability <= 1:
                raise TocsinError(
                    f"{host.name!r} has the vulnerability {host.vulnerability}; expected 0 to 1"
                )
        pairs = {(i, j) if i < j else (j, i) for i, j in self.edges}
        if len(pairs) < len(self.edges) or not all(0 <= i < j < count for i, j in pairs):
            raise TocsinError(f"each edge must join two different nodes from 0 to {count - 1}, and come once")

    @classmethod
    def join(
        cls,
        hosts: Mapping[Any, Host],
        edges: Iterable[tuple[Hashable, Hashable]],
        placement: Placement | None = None,
        name: str = "",
    ) -> "Network":
        """Build from hosts by key, and edges between keys. Repeated edges and loops mean nothing, and are dropped."""
        places: dict[Hashable, int] = {key: place for place, key in enumerate(hosts)}
        found: dict[tuple[int, int], tuple[int, int]] = {}
        for a, b in edges:
            if a not in places or b not in places:
                raise TocsinError(unknown("node", b if a in places else a, places), place="edges")
            i, j = places[a], places[b]
            if i != j:
                found.setdefault((i, j) if i < j else (j, i), (i, j))
        return cls(tuple(hosts.values()), tuple(found.values()), placement or Placement(), name)

    def find(self, name: str) -> int:
        """The place of the one host that has this name."""
        places = [place for place, host in enumerate(self.hosts) if host.name == name]
        if not places:
            raise TocsinError(unknown("node", name, (host.name for host in self.hosts)))
        if len(places) > 1:
            raise TocsinError(f"{len(places)} nodes are named {name!r}; expected one")
        return places[0]

    def to_dict(self) -> dict[str, Any]:
        """The short form of a network file. Nodes whose names repeat are keyed by their places."""
        names = [host.name for host in self.hosts]
        keys = names if len(set(names)) == len(names) else list(map(str, range(len(names))))
        nodes = {key: host.attributes(key) for key, host in zip(keys, self.hosts, strict=True)}
        edges = [[keys[i], keys[j]] for i, j in self.edges]
        placement = self.placement.model_dump(mode="json", exclude_unset=True)
        return {"name": self.name, "nodes": nodes, "edges": edges, "placement": placement}

    def to_networkx(self) -> "nx.Graph[int]":
        """A graph on the hosts' places, with the attributes that `from_networkx` reads."""
        import networkx as nx

        graph: nx.Graph[int] = nx.Graph(name=self.name)
        for place, host in enumerate(self.hosts):
            graph.add_node(place, **{"entry": False, "high_value": False} | host.attributes())
        graph.add_edges_from(self.edges)
        return graph


def attack_chance(skill: float, vulnerability: float) -> float:
    # The order of operations decides which side of a whole number the score falls on.
    return math.ceil(((skill * skill) / (skill + (1 - vulnerability))) * 100) / 101 if skill > 0 else 0.0


def check_size(nodes: int, edges: float) -> None:
    if not 1 <= nodes <= MAX_NODES:
        raise TocsinError(f"found {nodes:,} nodes; expected 1 to {MAX_NODES:,}")
    if edges > MAX_EDGES:
        raise TocsinError(f"found {edges:,.0f} edges; the limit is {MAX_EDGES:,}")
