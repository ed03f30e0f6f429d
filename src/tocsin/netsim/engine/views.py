"""Kernels that look at a game from one side: the worlds that blue thinks possible, and red's options."""

from tocsin.core.compiled import rule
from tocsin.core.rng import derive
from tocsin.netsim.engine import state as s
from tocsin.netsim.engine.chance import CHOOSING, RESETTING, begin, below, between, uniform
from tocsin.netsim.engine.graph import fatal, recount
from tocsin.netsim.engine.heuristic import likely_zero_days
from tocsin.netsim.engine.red import queue_moves, queue_targets, start_wave
from tocsin.netsim.engine.reset import draw_entries, draw_high_values
from tocsin.netsim.engine.state import NOWHERE, Array, Game
from tocsin.netsim.engine.step import Tables, entry_point, game_at


@entry_point
def imagine(tables: Tables, samples: Array) -> None:
    """Turn each copy of a game into the world of that number, among those that fit blue's view."""
    for b in range(len(tables.games)):
        g = game_at(b, tables)
        begin(g.now, CHOOSING)
        g.now.key = derive(g.now.random, samples[b] + 1)
        _forget(g, tables.start_nodes[g.now.network])


@rule
def _forget(g: Game, start_nodes: Array) -> None:
    """Replace all that blue cannot see with a draw from what it believes."""
    rules, now = g.rules, g.now
    begin(now, RESETTING)
    if not rules.knows_entries:
        draw_entries(g, start_nodes)
    if not rules.knows_high_values:
        draw_high_values(g)
    held = 0
    for i in range(now.size):
        node = g.nodes[i]
        node.compromised = uniform(now) < node.suspicion and not fatal(g, i)
        node.seen = node.seen and rules.at_seen >= 0 and node.compromised
        if not rules.knows_vulnerabilities:
            node.vulnerability = node.initial = between(now, rules.lowest, rules.highest)
        g.nodes[held].queue = i
        held += node.compromised
    now.location = g.nodes[below(now, held)].queue if held else NOWHERE
    now.attacks = 1  # so that the next step clears the attack flags
    now.zero_days = likely_zero_days(g, now.t)
    start_wave(g)
    recount(g)


@entry_point
def red_options(tables: Tables, options: Array) -> None:
    """Mark in options[game, action, node] what a learning attacker can do to each node."""
    for b in range(len(tables.games)):
        g = game_at(b, tables)
        for place in range(queue_targets(g)):
            options[b, s.BASIC_ATTACK, g.nodes[place].queue] = True
            options[b, s.ZERO_DAY, g.nodes[place].queue] = g.now.zero_days > 0
        for place in range(queue_moves(g)):
            options[b, s.MOVE, g.nodes[place].queue] = True
