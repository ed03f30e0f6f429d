"""The defender's actions, and their layout: [an edge each] [scan] [do nothing] [a block for each node]."""

import numpy as np

from tocsin.core.compiled import rule
from tocsin.netsim.engine import state as s
from tocsin.netsim.engine.chance import between, uniform
from tocsin.netsim.engine.graph import displace, recount, set_compromised, set_isolated, set_seen
from tocsin.netsim.engine.parts import part
from tocsin.netsim.engine.state import NOWHERE, Array, Game

REDUCTION = 0.2


@rule
def decode(g: Game, index: int) -> tuple[int, int]:
    """The action that an index stands for just now, and its node or edge."""
    rules = g.rules
    if index >= rules.first_node_index and index < rules.actions:
        node = (index - rules.first_node_index) // rules.per_node
        if node < g.now.size:
            return rules.node_actions[index - rules.first_node_index - node * rules.per_node], node
    elif index >= 0 and index == rules.scan_index:
        return s.SCAN, NOWHERE
    elif rules.decoys and index >= 0 and index < rules.edges and _free(g, index):
        return s.DECOY, index
    return s.NOTHING, NOWHERE


@rule
def perform(g: Game, index: int) -> None:
    """Take an action, and note in the game's record what the rewards ask about."""
    now = g.now
    now.compromised_before, now.seen_before, now.isolated_before = now.compromised, now.seen, now.isolated
    now.vulnerability_drop = 0.0
    kind, i = decode(g, index)
    if kind == s.SCAN:
        for each in range(now.size if now.compromised > now.seen else 0):
            if g.nodes[each].compromised and not g.nodes[each].seen and uniform(now) < g.rules.see_on_scan:
                set_seen(g, each, True)
    elif kind == s.DECOY:
        i = _place_decoy(g, i)
    elif kind >= s.ISOLATE:
        set_isolated(g, i, kind == s.ISOLATE)
    elif kind != s.NOTHING:
        if kind != s.REDUCE:
            set_compromised(g, i, False)
            set_seen(g, i, False)
            if now.location == i:
                displace(g)
        after = _vulnerability_after(g, kind, i)
        now.vulnerability_drop = g.nodes[i].vulnerability - after
        g.nodes[i].vulnerability = after
    now.action, now.node = kind, i


@part("views")
def write_mask(g: Game, mask: Array) -> None:
    """Rule out the actions that blue knows to have no object. Nothing hidden shows through."""
    rules = g.rules
    first, per_node = rules.first_node_index, rules.per_node
    used = first + g.now.size * per_node
    for index in range(len(mask)):
        mask[index] = index < used
    for edge in range(rules.edges if rules.decoys else 0):
        mask[edge] = _free(g, edge)
    if per_node and rules.node_actions[per_node - 1] == s.RECONNECT:
        for i in range(g.now.size):
            mask[first + (i + 1) * per_node - 2] = not g.nodes[i].isolated
            mask[first + (i + 1) * per_node - 1] = g.nodes[i].isolated
    if rules.decoys and rules.actions == rules.edges and g.now.size - rules.real == rules.edges:
        mask[0] = True  # every edge is taken and there is no other action, but a sampler needs one


@rule
def _free(g: Game, edge: int) -> bool:
    return bool(g.links[g.ends[edge, 0]] < g.rules.real)


@rule
def _vulnerability_after(g: Game, kind: int, i: int) -> float:
    rules, before = g.rules, float(g.nodes[i].vulnerability)
    if kind == s.REDUCE:
        return max(before - REDUCTION, float(rules.lowest))
    if kind == s.RESTORE:
        return float(g.nodes[i].initial)
    if rules.safe_shifts:
        return float(min(max(before + rules.safe_change, rules.lowest), rules.highest))
    if rules.safe_redraws:
        return float(np.rint(100 * between(g.now, rules.lowest, rules.highest))) / 100
    return before


@part("decoys")
def _place_decoy(g: Game, edge: int) -> int:
    rules, now, links = g.rules, g.now, g.links
    if now.location >= rules.real:
        displace(g)
    i = int(rules.real + now.next_decoy)
    now.next_decoy = (now.next_decoy + 1) % rules.decoys
    decoy = g.nodes[i]
    if i < now.size:
        links[g.ends[decoy.edge, 0]], links[g.ends[decoy.edge, 1]] = (
            links[decoy.first],
            links[decoy.first + 1],
        )
    if i == now.size or rules.fresh_decoys:
        decoy.compromised = decoy.seen = False
        decoy.suspicion = 0.0
        decoy.vulnerability = decoy.initial = between(now, rules.lowest, rules.highest)
    now.size = max(now.size, i + 1)
    decoy.edge, decoy.isolated = edge, False
    for side in range(2):
        links[decoy.first + side] = links[g.ends[edge, side]]
        links[g.ends[edge, side]] = i
    recount(g)
    return i
