"""The attacker's turn.

With skill s against defence d = 1 - v, an attack scores 100 s² / (s + d), and succeeds if that beats a uniform
whole number from 0 to 100. So its chance is ceil(score) / 101.
"""

import math

import numpy as np

from tocsin.core.compiled import rule
from tocsin.netsim.engine import state as s
from tocsin.netsim.engine.chance import below, between, pick, uniform
from tocsin.netsim.engine.graph import adjacent, fatal, queue_neighbours, search, set_compromised, set_seen
from tocsin.netsim.engine.parts import part
from tocsin.netsim.engine.state import NOWHERE, Game, Record
from tocsin.netsim.network import attack_chance


@rule
def red_turn(g: Game, order: int) -> None:
    """Play red's turn. `order` is SCRIPTED, or a learning attacker's action times the slots plus its node."""
    rules, now = g.rules, g.now
    if rules.creep_gap:
        _spread_naturally(g)
    scripted = order == s.SCRIPTED
    moves = _wave(g) if scripted and rules.sine_wave else 1
    if scripted and now.zero_days > 0 and queue_targets(g) > 0:
        moves, order = 1, s.ZERO_DAY * rules.slots
    for _ in range(moves):
        kind = _draw_action(g) if order == s.SCRIPTED else order // rules.slots
        if not _perform(g, kind, NOWHERE if scripted else order % rules.slots):
            break
    if rules.zero_days:
        now.zero_day_clock += 1
        if now.zero_day_clock > rules.zero_day_wait:
            now.zero_days += 1
            now.zero_day_clock = 0


rule(attack_chance)


@rule
def success_chance(rules: Record, skill: float, vulnerability: float) -> float:
    if rules.always_succeeds:
        return 1.0
    return attack_chance(skill, 1.0 if rules.ignores_defences else vulnerability)


@rule
def queue_targets(g: Game) -> int:
    """List the nodes that a basic attack or a zero-day may aim at. Returns how many."""
    count = 0
    anywhere = not g.rules.from_location
    if not anywhere and g.now.location != NOWHERE:
        for place in range(queue_neighbours(g, g.now.location, False)):
            g.nodes[count].queue = g.nodes[place].queue
            count += not g.nodes[g.nodes[place].queue].entry
    for i in range(g.now.size):
        node = g.nodes[i]
        # Written without a branch, which could not be predicted.
        g.nodes[count].queue = i
        count += (node.entry | (anywhere & (node.exposure > 0) & (not node.isolated))) & (
            not node.compromised
        )
    return count


@rule
def queue_moves(g: Game) -> int:
    """List the nodes that red may move to. Returns how many."""
    if g.now.location != NOWHERE:
        return queue_neighbours(g, g.now.location, True)
    return _queue_entries(g, True)


@part("wave")
def start_wave(g: Game) -> None:
    now = g.now
    now.sine_rate, now.cosine_rate = between(now, 1.5, 2.25), between(now, 2.75, 3.5)
    _restart_clock(now)


@rule
def _restart_clock(now: Record) -> None:
    now.clock, now.sine_phase, now.cosine_phase = 0.0, below(now, 11), below(now, 11)


@part("wave")
def _wave(g: Game) -> int:
    """How many actions the sine-wave attacker takes this turn."""
    now = g.now
    now.clock += between(now, 0.2, 0.8)
    if now.clock >= 50:
        _restart_clock(now)
    swell = math.sin(now.sine_rate * now.clock + now.sine_phase)
    swell += math.cos(now.cosine_rate * now.clock + now.cosine_phase)
    return int(g.rules.skill + max(0.0, swell - 0.5) + uniform(now))


@rule
def _draw_action(g: Game) -> int:
    drawn, kind = uniform(g.now), 0
    for each in range(s.INFECT):
        kind += drawn >= g.rules.red_weights[each]  # the weights are cumulative
    return kind


@rule
def _perform(g: Game, kind: int, node: int) -> bool:
    """Take one action, on `node` or on one of red's own choosing. False if it ends the turn."""
    now = g.now
    now.red_action = kind
    if kind == s.BASIC_ATTACK or (kind == s.ZERO_DAY and now.zero_days > 0):
        target = _choose_target(g) if node == NOWHERE else _among(g, queue_targets(g), node)
        if target != NOWHERE:
            _strike(g, kind, target)
            return True
        if node != NOWHERE:
            return False
        now.red_action = s.MOVE
    if now.red_action == s.MOVE:
        count = queue_moves(g)
        if count and node == NOWHERE:
            now.location = g.nodes[below(now, count)].queue
        elif _among(g, count, node) != NOWHERE:
            now.location = node
        return kind == s.MOVE
    if kind == s.SPREAD:
        _spread(g)
    elif kind == s.INFECT:
        _infect(g)
    return True


@part("infection")
def _infect(g: Game) -> None:
    for i in range(g.now.size):
        if not g.nodes[i].compromised:
            _attack(g, s.INFECT, NOWHERE, i, g.rules.infect_skill)


@rule
def _among(g: Game, count: int, node: int) -> int:
    for place in range(count):
        if g.nodes[place].queue == node:
            return node
    return NOWHERE


@rule
def _choose_target(g: Game) -> int:
    targeting = g.rules.targeting
    if targeting >= s.NEAREST and not g.now.distances_known:
        _measure_distances(g)
    count = queue_targets(g)
    if count == 0:
        return NOWHERE
    return int(g.nodes[below(g.now, count) if targeting == s.ANY else _weighted_place(g, count)].queue)


@part("distances")
def _measure_distances(g: Game) -> None:
    g.nodes[0].queue = g.rules.target
    search(g, 1)
    g.now.distances_known = True


@part("weights")
def _weighted_place(g: Game, count: int) -> int:
    targeting, best = g.rules.targeting, 0.0
    for place in range(count):
        g.nodes[place].weight = _weight(targeting, g.nodes[g.nodes[place].queue])
        best = max(best, g.nodes[place].weight)
    for place in range(count if targeting == s.NEAREST else 0):
        g.nodes[place].weight = g.nodes[place].weight == best
    return pick(g, count)


@rule
def _weight(targeting: int, node: Record) -> float:
    degree = 0.0 if node.isolated else float(node.degree)
    if targeting == s.CONNECTED:
        return degree
    if targeting == s.UNCONNECTED:
        return 1 / degree if degree else 10.0
    if targeting == s.VULNERABLE:
        return float(node.vulnerability)
    if targeting == s.RESILIENT:
        return 1 / max(float(node.vulnerability), 1e-9)
    return 1 / (1.0 + float(node.distance)) if node.distance >= 0 else 0.0


@rule
def _strike(g: Game, kind: int, target: int) -> None:
    """A basic attack or a zero-day."""
    now, entry = g.now, g.nodes[target].entry
    source = NOWHERE if entry else now.location if g.rules.from_location else _last_attacker(g, target)
    now.zero_days -= kind == s.ZERO_DAY
    if _attack(g, kind, source, target, g.rules.skill) and (
        entry if now.location == NOWHERE else adjacent(g, now.location, target)
    ):
        now.location = target


@rule
def _last_attacker(g: Game, target: int) -> int:
    last = NOWHERE
    for slot in range(g.nodes[target].first, g.nodes[target].last):
        other = g.nodes[g.links[slot]]
        if other.compromised and not other.isolated:
            last = max(last, g.links[slot])
    return last


@rule
def _queue_entries(g: Game, compromised: bool) -> int:
    count = 0
    for i in range(g.rules.real):
        if g.nodes[i].entry and g.nodes[i].compromised == compromised:
            g.nodes[count].queue = i
            count += 1
    return count


@part("spread")
def _spread(g: Game) -> None:
    now, sources = g.now, 0
    if g.rules.from_location:
        g.nodes[0].source, sources = now.location, 1
    else:
        for i in range(now.size):
            g.nodes[sources].source = i
            sources += g.nodes[i].compromised
    for each in range(sources):
        source = np.int64(g.nodes[each].source)
        count = _queue_entries(g, False) if source == NOWHERE else queue_neighbours(g, int(source), False)
        for place in range(count):
            target = int(np.int64(g.nodes[place].queue))
            if _attack(g, s.SPREAD, int(source), target, g.rules.spread_skill) and now.location == source:
                now.location = target


@part("creep")
def _spread_naturally(g: Game) -> None:
    # Every gate is passed before any attack, so that a node taken now exposes no other until the next turn.
    rules, now, count, i = g.rules, g.now, 0, -1
    widest = max(rules.creep_near, rules.creep_far)
    while True:
        # Skip straight to the next node that would pass the wider gate, then thin to its own.
        i += 1 + int(math.log(1 - uniform(now)) * rules.creep_gap)
        if i >= now.size:
            break
        node = g.nodes[i]
        near = (node.exposure > 0) & (not node.isolated)
        gate = (rules.creep_near if near else rules.creep_far) * (not node.compromised)
        if uniform(now) * widest < gate:
            g.nodes[count].queue = i
            g.nodes[count].source = _last_attacker(g, i) if near else NOWHERE
            count += 1
    for place in range(count):
        source, target = np.int64(g.nodes[place].source), np.int64(g.nodes[place].queue)
        _attack(g, s.NATURAL_SPREAD, int(source), int(target), g.rules.skill)


@rule
def _attack(g: Game, kind: int, source: int, target: int, skill: float) -> bool:
    """Roll for one attack, and for what blue sees of it."""
    rules, now, node = g.rules, g.now, g.nodes[target]
    decoy = target >= rules.real
    succeeded = kind == s.ZERO_DAY or uniform(now) < success_chance(rules, skill, node.vulnerability)
    chance = rules.see_decoy_failed if decoy else rules.see_failed
    if succeeded:
        set_compromised(g, target, True)
        set_seen(g, target, decoy or uniform(now) < rules.see_at_once)
        now.breached |= fatal(g, target)
        chance = rules.see_decoy_taken if decoy else rules.see_known if node.seen else rules.see_hidden
    detected = uniform(now) < chance
    if detected:
        node.attacked = True
        if source != NOWHERE:
            g.nodes[source].attacking = True
    if now.attacks < len(g.attacks):
        entry = g.attacks[now.attacks]
        entry.kind, entry.source, entry.target = kind, source, target
        entry.succeeded, entry.detected = succeeded, detected
    now.attacks += 1
    return bool(succeeded)
