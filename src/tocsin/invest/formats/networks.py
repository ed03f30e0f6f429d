"""GraphML, NetworkX graphs, and the simulator's networks."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tocsin.core.config.documents import MAX_BYTES
from tocsin.core.errors import TocsinError
from tocsin.invest.formats.fields import edge_from, flag, number
from tocsin.invest.graph import Draft, Edge

if TYPE_CHECKING:
    import networkx as nx

    from tocsin.netsim.network import Network

OUTSIDE = "(outside)"
SKILL = 0.5  # as in the simulator's default mode


def read_graphml(path: Path) -> Draft:
    import networkx as nx

    if path.stat().st_size > MAX_BYTES:
        raise TocsinError(f"the file is larger than the limit of {MAX_BYTES // 2**20} MB")
    try:
        return from_networkx(nx.read_graphml(path))
    except (SyntaxError, nx.NetworkXError, ValueError, LookupError, TypeError) as error:
        raise TocsinError(f"not valid GraphML ({error})") from None


def from_networkx(graph: "nx.Graph[Any]") -> Draft:
    """Edges have a table's columns. Nodes may have `label`, `gate`, `source` and `loss`.

    An undirected edge can be attacked either way, and one control covers both.
    """
    draft = Draft()
    for key, stated in graph.nodes(data=True):
        node, place = str(key), f"node {key!r}"
        own = {
            name.casefold(): value for name, value in (graph.graph.get("node_default", {}) | stated).items()
        }
        draft.labels[node] = str(own.get("label") or own.get("name") or node)
        if str(own.get("gate", own.get("type"))).casefold() == "and":
            draft.joins.add(node)
        if flag(own.get("source", own.get("entry", False)), place=place):
            draft.sources.append(node)
        if loss := number(own.get("loss"), "loss", place):
            draft.losses[node] = loss
    for source, target, stated in graph.edges(data=True):
        edge = edge_from(str(source), str(target), graph.graph.get("edge_default", {}) | stated)
        if not graph.is_directed():
            edge = edge._replace(controls=edge.controls or (f"{source} - {target}",))
            draft.edges.append(edge._replace(source=edge.target, target=edge.source))
        draft.edges.append(edge)
    return draft


def node_names(network: "Network") -> list[str]:
    counts = Counter(host.name for host in network.hosts)
    return [h.name if counts[h.name] == 1 else f"{h.name} [{place}]" for place, h in enumerate(network.hosts)]


def vulnerabilities(network: "Network") -> list[float]:
    typical = sum(network.placement.vulnerability) / 2
    return [typical if host.vulnerability is None else host.vulnerability for host in network.hosts]


def from_network(network: "Network", skill: float = SKILL) -> Draft:
    """A move onto a host has the chance of the simulator's attack on it. One control a host covers every way in.

    The simulator hardens a host only down to a lower bound. So beside each move lies one that has the chance at
    that bound, and cannot be defended.
    """
    from tocsin.netsim.network import attack_chance

    if not 0 < skill <= 1:
        raise TocsinError(f"found the skill {skill}; expected a number above 0, up to 1")
    names, own, lowest = node_names(network), vulnerabilities(network), network.placement.vulnerability[0]
    ways = [(OUTSIDE, place, "entry") for place, host in enumerate(network.hosts) if host.entry]
    draft = Draft(labels={name: name for name in names}, sources=[OUTSIDE] * bool(ways))
    ways += [(names[a], b, "move") for ends in network.edges for a, b in (ends, ends[::-1])]
    for source, place, kind in ways:
        name, floor = names[place], attack_chance(skill, min(own[place], lowest))
        draft.edges.append(Edge(source, name, attack_chance(skill, own[place]), None, kind, (name,)))
        draft.edges.append(Edge(source, name, floor, 0, "at best"))
    draft.losses = {name: 1.0 for name, host in zip(names, network.hosts, strict=True) if host.high_value}
    draft.notes.append(
        f"Chances are those of the simulator's attacker at a skill of {skill:g}. "
        f"No spending takes a vulnerability below {lowest:g}."
    )
    if unknown := sum(host.vulnerability is None for host in network.hosts):
        typical = sum(network.placement.vulnerability) / 2
        draft.notes.append(
            f"Hosts with no vulnerability, {unknown:,} in all, get {typical:g}: the middle of the bounds."
        )
    return draft
