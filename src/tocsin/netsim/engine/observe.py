"""What blue sees. The rules say where each block starts and how far apart its values lie, so one function
writes every layout."""

import math

import numpy as np

from tocsin.core.compiled import rule
from tocsin.netsim.engine.parts import part
from tocsin.netsim.engine.state import Array, Game


@part("views")
def observe(g: Game, row: Array) -> None:
    rules, size = g.rules, g.now.size
    for place in range(len(row)):
        row[place] = 0
    if rules.at_matrix >= 0:
        _matrix(g, row)
    if rules.at_edges >= 0:
        _edge_list(g, row)
    # Read once: the compiler must assume that any write to the row could change the rules.
    present, isolated, seen, weak = rules.at_present, rules.at_isolated, rules.at_seen, rules.at_vulnerability
    attacking, attacked, entry, prized = (
        rules.at_attacking,
        rules.at_attacked,
        rules.at_entry,
        rules.at_high_value,
    )
    total, stride = 0.0, rules.stride
    for i in range(size):
        node, place = g.nodes[i], i * stride
        total += node.vulnerability
        _put(row, present, place, 1.0)
        _put(row, weak, place, node.vulnerability)
        _put(row, isolated, place, node.isolated)
        _put(row, seen, place, node.seen)
        _put(row, attacking, place, node.attacking)
        _put(row, attacked, place, node.attacked)
        _put(row, entry, place, node.entry)
        _put(row, prized, place, node.high_value)
    _put(row, rules.at_target, rules.target * rules.stride, 1.0)
    _put(row, rules.at_mean, 0, total / size)
    _put(row, rules.at_connectivity, 0, 1 - math.exp(-0.1 * g.now.live_edges / (2 * rules.real)))
    _put(row, rules.at_skill, 0, rules.shown_skill)


@rule
def _put(row: Array, block: int, place: int, value: float) -> None:
    if block >= 0:
        row[np.uint64(block + place)] = value  # unsigned, so that it needs no check for a negative index


@rule
def _matrix(g: Game, row: Array) -> None:
    start, slots, any_down = g.rules.at_matrix, g.rules.slots, g.now.isolated > 0
    for edge in range(g.rules.edges + g.now.size - g.rules.real):
        i, j = _ends(g, edge)
        if not (any_down and (g.nodes[i].isolated | g.nodes[j].isolated)):
            row[np.uint64(start + i * slots + j)] = row[np.uint64(start + j * slots + i)] = 1


@rule
def _edge_list(g: Game, row: Array) -> None:
    """A triple for each edge: its two ends, and whether it is up."""
    for edge in range(g.rules.edges + g.now.size - g.rules.real):
        i, j = _ends(g, edge)
        place = g.rules.at_edges + 3 * edge
        row[place], row[place + 1] = i, j
        row[place + 2] = not (g.nodes[i].isolated | g.nodes[j].isolated)


@rule
def _ends(g: Game, edge: int) -> tuple[int, int]:
    """An edge that has a decoy stops at it. The decoys' other halves are numbered after the network's edges."""
    if edge >= g.rules.edges:
        decoy = g.rules.real + edge - g.rules.edges
        return decoy, g.links[g.nodes[decoy].first]
    return g.ends[edge, 2], g.links[np.uint64(g.ends[edge, 0])]
