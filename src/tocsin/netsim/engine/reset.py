"""The start of an episode."""

import math

from tocsin.core.compiled import rule
from tocsin.core.rng import derive
from tocsin.netsim.engine.chance import RESETTING, begin, below, between, pick
from tocsin.netsim.engine.graph import search
from tocsin.netsim.engine.parts import part
from tocsin.netsim.engine.red import start_wave
from tocsin.netsim.engine.state import NOTHING, NOWHERE, WAIT, Array, Game


@rule
def reset(g: Game, nodes: Array, links: Array) -> None:
    """Start the game's next episode from the network's own `nodes` and `links`."""
    rules, now = g.rules, g.now
    for i in range(rules.slots):
        g.nodes[i] = nodes[i]
    for slot in range(len(links) if rules.decoys else 0):
        g.links[slot] = links[slot]
    now.episode += 1
    now.key = derive(now.stream, now.episode)
    now.t = now.length = now.compromised = now.seen = now.isolated = now.attacks = 0
    now.next_decoy = now.zero_day_clock = 0
    now.reward = now.total = 0.0
    now.over = now.won = now.breached = now.distances_known = False
    now.size, now.live_edges, now.zero_days = rules.real, rules.edges, rules.zero_day_start
    now.location = now.node = now.noticed = NOWHERE
    now.action, now.red_action = NOTHING, WAIT
    begin(now, RESETTING)
    if rules.draw_entries:
        draw_entries(g, nodes)
    if rules.draw_high_values:
        draw_high_values(g)
    for i in range(rules.real):
        if rules.draw_vulnerabilities or math.isnan(g.nodes[i].initial):
            g.nodes[i].vulnerability = g.nodes[i].initial = between(now, rules.lowest, rules.highest)
    if rules.sine_wave:
        start_wave(g)


@part("entries")
def draw_entries(g: Game, nodes: Array) -> None:
    """Draw without replacement. The network's own `nodes` hold the weights."""
    count = g.rules.real
    for i in range(count):
        g.nodes[i].entry, g.nodes[i].queue, g.nodes[i].weight = False, i, nodes[i].weight
    for _ in range(g.rules.entries):
        g.nodes[
            _take(g, count, pick(g, count) if g.rules.weigh_entries else below(g.now, count))
        ].entry = True
        count -= 1


@rule
def draw_high_values(g: Game) -> None:
    bar = _rank_by_distance(g) if g.rules.furthest else 0.0
    count = 0
    for i in range(g.rules.real):
        node = g.nodes[i]
        node.high_value = False
        if not node.entry and (not g.rules.furthest or node.weight >= bar):
            g.nodes[count].queue = i
            count += 1
    for _ in range(min(g.rules.high_values, count)):
        g.nodes[_take(g, count, below(g.now, count))].high_value = True
        count -= 1


@rule
def _take(g: Game, count: int, place: int) -> int:
    """Remove an item from the scratch list, by moving the last one into its place."""
    taken = int(g.nodes[place].queue)
    g.nodes[place].queue, g.nodes[place].weight = g.nodes[count - 1].queue, g.nodes[count - 1].weight
    return taken


@part("furthest")
def _rank_by_distance(g: Game) -> float:
    """Set `weight` to the mean hops from the entries that reach a node. Returns the least that makes the cap."""
    real, reached = g.rules.real, 0
    for i in range(real):
        g.nodes[i].weight, g.nodes[i].source = 0.0, 0
    for entry in range(real):
        if g.nodes[entry].entry:
            g.nodes[0].queue = entry
            for place in range(search(g, 1)):
                node = g.nodes[g.nodes[place].queue]
                if node.source == 0:
                    node.edge = reached  # ties go to the node that the search meets first
                    reached += 1
                node.weight += node.distance
                node.source += 1
    for i in range(real):
        node = g.nodes[i]
        node.weight = node.weight / node.source - 1e-9 * node.edge if node.source else -2.0
    low, high = -1.0, float(real)
    for _ in range(64):  # bisection, where a sort would need memory
        middle, above = (low + high) / 2, 0
        for i in range(real):
            above += g.nodes[i].weight >= middle
        if above == g.rules.high_value_cap:
            return middle
        low, high = (middle, high) if above > g.rules.high_value_cap else (low, middle)
    return low
