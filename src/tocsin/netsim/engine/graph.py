"""Changes to the graph and its nodes, which keep the running counts true."""

from tocsin.core.compiled import rule
from tocsin.netsim.engine.chance import below
from tocsin.netsim.engine.parts import part
from tocsin.netsim.engine.state import NOWHERE, Game


@rule
def fatal(g: Game, i: int) -> bool:
    """Whether losing this one node loses the game."""
    rules = g.rules
    return bool((rules.lose_high_value & g.nodes[i].high_value) | (rules.lose_target & (i == rules.target)))


@rule
def set_compromised(g: Game, i: int, compromised: bool) -> None:
    node = g.nodes[i]
    if node.compromised == compromised:
        return
    change = 1 if compromised else -1
    node.compromised = compromised
    g.now.compromised += change
    if not node.isolated:
        for slot in range(node.first, node.last):
            g.nodes[g.links[slot]].exposure += change


@rule
def set_seen(g: Game, i: int, seen: bool) -> None:
    g.now.seen += int(seen) - int(g.nodes[i].seen)
    g.nodes[i].seen = seen


@part("isolation")
def set_isolated(g: Game, i: int, isolated: bool) -> None:
    node = g.nodes[i]
    if node.isolated == isolated:
        return
    change = -1 if isolated else 1
    node.isolated = isolated
    g.now.isolated -= change
    g.now.live_edges += change * node.degree
    g.now.distances_known = False
    for slot in range(node.first, node.last):
        other = g.nodes[g.links[slot]]
        other.degree += change
        other.exposure += change * node.compromised


@rule
def recount(g: Game) -> None:
    """Work out every running count afresh."""
    compromised = seen = isolated = ends = 0
    for i in range(g.now.size):
        node = g.nodes[i]
        degree = exposure = 0
        for slot in range(node.first, node.last):
            other = g.nodes[g.links[slot]]
            degree += not other.isolated
            exposure += other.compromised & (not other.isolated)
        node.degree, node.exposure = degree, exposure
        compromised += node.compromised
        seen += node.seen
        isolated += node.isolated
        ends += degree * (not node.isolated)
    now = g.now
    now.compromised, now.seen, now.isolated, now.live_edges = compromised, seen, isolated, ends // 2
    now.distances_known = False


@rule
def adjacent(g: Game, i: int, j: int) -> bool:
    if i == NOWHERE or g.nodes[i].isolated or g.nodes[j].isolated:
        return False
    found = False
    for slot in range(g.nodes[j].first, g.nodes[j].last):
        found |= g.links[slot] == i
    return found


@rule
def queue_neighbours(g: Game, i: int, compromised: bool) -> int:
    """List the current neighbours of i that are compromised, or those that are not. Returns how many."""
    count = 0
    if not g.nodes[i].isolated:
        for slot in range(g.nodes[i].first, g.nodes[i].last):
            other = g.nodes[g.links[slot]]
            if other.compromised == compromised and not other.isolated:
                g.nodes[count].queue = g.links[slot]
                count += 1
    return count


@rule
def displace(g: Game) -> None:
    """Push red to a compromised neighbour of its location, or else out of the network."""
    count = queue_neighbours(g, g.now.location, True)
    g.now.location = g.nodes[below(g.now, count)].queue if count else NOWHERE


@rule
def search(g: Game, count: int) -> int:
    """Set each node's hops from the first `count` of the queue, or -1. The queue lists the nodes reached."""
    for i in range(g.now.size):
        g.nodes[i].distance = -1
    for place in range(count):
        g.nodes[g.nodes[place].queue].distance = 0
    place = 0
    while place < count:
        node = g.nodes[g.nodes[place].queue]
        place += 1
        for slot in range(node.first, node.first if node.isolated else node.last):
            other = g.nodes[g.links[slot]]
            if other.distance < 0 and not other.isolated:
                other.distance = node.distance + 1
                g.nodes[count].queue = g.links[slot]
                count += 1
    g.now.distances_known = False
    return count
