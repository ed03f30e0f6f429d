"""Read a network: in our short form, as Yawning Titan writes it, as GraphML, or from NetworkX."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeAlias, Union

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, model_validator

from tocsin.core.config import Config, validate
from tocsin.core.config.documents import MAX_BYTES
from tocsin.core.errors import TocsinError
from tocsin.netsim.files.records import locate, read_record, title
from tocsin.netsim.generators import GENERATORS, generate
from tocsin.netsim.mode import Chance, Count, Name, Placement
from tocsin.netsim.network import Host, Network, check_size

if TYPE_CHECKING:
    import networkx as nx

NetworkSource: TypeAlias = Union[Network, "nx.Graph[Any]", Mapping[str, Any], str, PathLike[str]]


class _Node(Config):
    name: Name | None = None
    vulnerability: Chance | None = None
    entry: bool = Field(False, validation_alias=AliasChoices("entry", "entry_node"))
    high_value: bool = Field(False, validation_alias=AliasChoices("high_value", "high_value_node"))
    x: float | None = Field(None, validation_alias=AliasChoices("x", "x_pos"))
    y: float | None = Field(None, validation_alias=AliasChoices("y", "y_pos"))
    uuid: Name | None = None
    services: tuple[Name, ...] | Name | None = None
    weakness: Name | None = None
    value: float | str | None = Field(None, union_mode="left_to_right")

    def host(self, key: object) -> Host:
        position = None if self.x is None or self.y is None else (self.x, self.y)
        services = self.services
        services = tuple(services.replace(",", " ").split()) if isinstance(services, str) else services
        flags = self.entry, self.high_value
        return Host(
            self.name or str(key), self.vulnerability, *flags, position, services, self.weakness, self.value
        )


class _GraphNode(_Node):
    """Other tools leave attributes of their own on a graph's nodes."""

    model_config = ConfigDict(extra="ignore")

    name: Name | None = Field(None, validation_alias=AliasChoices("name", "label"))


def _keyed(nodes: object) -> object:
    """A list of names is short for nodes with no settings."""
    if isinstance(nodes, list) and all(isinstance(name, str | int) for name in nodes):
        if len(set(map(str, nodes))) < len(nodes):
            raise ValueError("found a name twice; each node is allowed once")
        return dict.fromkeys(nodes)
    return nodes


def _paired(edges: object) -> object:
    """Each node's neighbours, as a list or as the keys of a mapping, are short for a list of pairs."""
    if not isinstance(edges, Mapping):
        return edges
    lists = {a: b if isinstance(b, Mapping | list) else [] if b is None else [b] for a, b in edges.items()}
    return [(a, b) for a, others in lists.items() for b in others]


class _Graph(Config):
    nodes: Annotated[dict[Name, _Node | None], BeforeValidator(_keyed)]
    edges: Annotated[list[tuple[Name, Name]], BeforeValidator(_paired)]

    def join(self, placement: Placement, name: str) -> Network:
        hosts = {key: node.host(key) if node else Host(key) for key, node in self.nodes.items()}
        return Network.join(hosts, self.edges, placement, name)


class _Short(_Graph):
    name: Name = ""
    placement: Placement = Field(default_factory=Placement)


class _Titan(_Graph):
    set_random_entry_nodes: bool = False
    set_random_high_value_nodes: bool = False
    set_random_vulnerabilities: bool = False
    random_entry_node_preference: Literal["NONE", "CENTRAL", "EDGE"] | None = None
    random_high_value_node_preference: Literal["NONE", "FURTHEST_AWAY_FROM_ENTRY"] | None = None
    num_of_random_entry_nodes: Count | None = None
    num_of_random_high_value_nodes: int | None = None
    node_vulnerability_lower_bound: Chance = 0.01
    node_vulnerability_upper_bound: Chance = 1
    metadata: Any = Field(None, validation_alias="_doc_metadata")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.node_vulnerability_lower_bound > self.node_vulnerability_upper_bound:
            raise ValueError("node_vulnerability_lower_bound is above node_vulnerability_upper_bound")
        return self

    def placement(self) -> Placement:
        high_values = self.num_of_random_high_value_nodes
        stated = {
            "entries": self.num_of_random_entry_nodes,
            "entry_preference": (self.random_entry_node_preference or "NONE").lower(),
            "high_values": high_values and max(high_values, 0),
            "high_value_preference": (self.random_high_value_node_preference or "NONE").split("_")[0].lower(),
            "vulnerability": (self.node_vulnerability_lower_bound, self.node_vulnerability_upper_bound),
            "redraw_vulnerabilities": self.set_random_vulnerabilities,
        }
        return validate(stated, Placement)


def load_network(source: NetworkSource, name: str | None = None) -> Network:
    """Read a file, the example of that name, a generator's recipe, a file's data or a NetworkX graph.

    `name` picks one network from a database.

    >>> len(load_network("ring:12").edges)
    12
    """
    if isinstance(source, Network):
        return source
    if isinstance(source, Mapping):
        return _parse(source)
    if not isinstance(source, str | PathLike):
        return from_networkx(source)
    if isinstance(source, str) and not Path(source).is_file():
        head, colon, _ = source.partition(":")
        if head in GENERATORS or (colon and head.isalnum() and len(head) > 1):
            return generate(source)
    path = locate(source, "network")
    try:
        graphml = path.suffix.lower() in (".graphml", ".xml")
        network = _read_graphml(path) if graphml else _parse(read_record(path, "network", name))
    except TocsinError as error:
        raise TocsinError(error.message, path, error.place) from None
    return network if network.name else replace(network, name=path.stem)


def from_networkx(graph: "nx.Graph[Any]", placement: Placement | None = None) -> Network:
    """Read the node attributes `name`, `vulnerability`, `entry`, `high_value`, `x` and `y`. Direction is ignored."""
    check_size(len(graph), graph.number_of_edges())
    defaults = graph.graph.get("node_default", {})
    hosts: dict[Hashable, Host] = {}
    for key, attributes in graph.nodes(data=True):
        try:
            hosts[key] = validate(defaults | attributes, _GraphNode).host(key)
        except TocsinError as error:
            raise TocsinError(error.message, place=f"node {key!r}, {error.place}") from None
    return Network.join(hosts, graph.edges(), placement, str(graph.name))


def _parse(data: Mapping[Any, Any]) -> Network:
    if "nodes" not in data and {"red", "RED", "attacker"} & data.keys():
        raise TocsinError("found a game mode; expected a network")
    if any(str(key).startswith(("set_random", "random_", "num_of", "node_vul", "_doc")) for key in data):
        titan = validate(data, _Titan)
        return titan.join(titan.placement(), title(data))
    short = validate(data, _Short)
    return short.join(short.placement, short.name)


def _read_graphml(path: Path) -> Network:
    from xml.etree.ElementTree import ParseError

    import networkx as nx

    try:
        if path.stat().st_size > MAX_BYTES:
            raise TocsinError(f"the file is larger than the limit of {MAX_BYTES // 2**20} MB")
        graph = nx.read_graphml(path)
    except OSError as error:
        raise TocsinError(f"cannot be read: {error.strerror}") from None
    except (ParseError, nx.NetworkXError, ValueError, LookupError, TypeError) as error:
        raise TocsinError(f"not valid GraphML ({error})") from None
    return from_networkx(graph)
