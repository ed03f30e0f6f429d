"""A defender that keeps, for each node, the chance that it is compromised, and acts where that matters most.

It knows the mode and the graph. Of the state, it reads only what the mode's observation shows, or what no
episode changes.
"""

from tocsin.core.compiled import rule
from tocsin.netsim.engine import state as s
from tocsin.netsim.engine.graph import search
from tocsin.netsim.engine.parts import part
from tocsin.netsim.engine.red import success_chance
from tocsin.netsim.engine.state import NOWHERE, PASS, Game


@part("heuristic")
def choose(g: Game) -> int:
    rules, now = g.rules, g.now
    if now.noticed == NOWHERE:
        _rate_dangers(g)
    if now.noticed != now.t:
        _notice(g)
        now.noticed = now.t
    worst, doubt = 0, 0.0
    for i in range(now.size):
        node = g.nodes[i]
        node.concern = node.suspicion * node.danger * (0.2 if node.isolated else 1.0)
        doubt += node.suspicion * (node.suspicion < 1)
        if node.concern > g.nodes[worst].concern:
            worst = i
    cleans = _index(g, s.MAKE_SAFE, 0) != PASS or _index(g, s.RESTORE, 0) != PASS
    # The standard rewards charge for an isolation at every step, which soon costs more than a loss.
    if _index(g, s.ISOLATE, 0) != PASS and (rules.reward != s.STANDARD or not cleans) + rules.shielding > 0:
        for i in range(rules.real):
            if known_fatal(g, i) and not g.nodes[i].isolated and not known_entry(g, i):
                return _index(g, s.ISOLATE, i)
    suspicion = g.nodes[worst].suspicion
    scans = rules.scan_index >= 0 and rules.at_seen >= 0 and rules.see_on_scan > 0
    urgent = g.nodes[worst].danger >= 1 and suspicion >= rules.worried
    if suspicion >= (rules.sure if scans else rules.worried) or urgent:
        response = (
            _clean(g, worst) if cleans else PASS if g.nodes[worst].isolated else _index(g, s.ISOLATE, worst)
        )
        if response != PASS:
            return response
    entry = _ambush(g)
    if cleans and suspicion < rules.uneasy and entry != NOWHERE:
        return _clean(g, entry)
    if scans and doubt >= rules.uneasy:
        return int(rules.scan_index)
    return _prepare(g, cleans)


@rule
def known_entry(g: Game, i: int) -> bool:
    return bool(g.rules.knows_entries & g.nodes[i].entry)


@rule
def known_fatal(g: Game, i: int) -> bool:
    rules = g.rules
    high_value = rules.knows_high_values & rules.lose_high_value & g.nodes[i].high_value
    return bool(high_value | (rules.lose_target & (i == rules.target)))


@rule
def likely_zero_days(g: Game, t: int) -> int:
    """Red's stock at the start of step t, had it spent each zero-day as soon as it could."""
    rules = g.rules
    turns = max(0, t - rules.grace)
    earned = turns // (rules.zero_day_wait + 1)
    just_earned = earned > 0 and earned * (rules.zero_day_wait + 1) == turns
    return int(max(rules.zero_day_start + earned - turns, just_earned)) if rules.zero_days else 0


@rule
def _index(g: Game, kind: int, i: int) -> int:
    for place in range(g.rules.per_node):
        if g.rules.node_actions[place] == kind:
            return int(g.rules.first_node_index + i * g.rules.per_node + place)
    return PASS


@rule
def _vulnerability(g: Game, i: int) -> float:
    rules = g.rules
    return float(
        g.nodes[i].vulnerability if rules.knows_vulnerabilities else (rules.lowest + rules.highest) / 2
    )


@rule
def _rate_dangers(g: Game) -> None:
    """A compromise is the more dangerous the nearer it is to a node that loses the game. Next door rates 1."""
    count = 0
    for i in range(g.rules.real):
        if known_fatal(g, i):
            g.nodes[count].queue = i
            count += 1
    search(g, count)
    for i in range(g.rules.slots):
        node = g.nodes[i]
        hops = node.distance if i < g.rules.real and node.distance >= 0 else 6
        node.danger = 1 / max(hops, 0.5) + 0.1 * (1 - 1 / (1 + node.last - node.first))


@rule
def _notice(g: Game) -> None:
    """Update each node's suspicion by Bayes' rule, as if nodes were independent."""
    rules, now = g.rules, g.now
    at_once = rules.see_at_once if rules.at_seen >= 0 else 0.0
    see_hidden, see_failed = (rules.see_hidden, rules.see_failed) if rules.at_attacked >= 0 else (0.0, 0.0)
    certain = 0.9 if likely_zero_days(g, now.t - 1) else 0.0
    unnoticed = (1 - at_once) * (1 - see_hidden) * (now.t > rules.grace)
    for i in range(now.size):
        node = g.nodes[i]
        q = float(node.suspicion)
        attacked = node.attacked & (rules.at_attacked >= 0)
        if (node.seen & (rules.at_seen >= 0)) | (node.attacking & (rules.at_attacking >= 0)):
            q = 1.0
        elif attacked or unnoticed > 0:
            p = certain + (1 - certain) * success_chance(rules, rules.skill, _vulnerability(g, i))
            hit = p * (1 - at_once) * see_hidden
            aimed = 0.5 if known_entry(g, i) else 0.5 / now.size
            q = hit / (hit + (1 - p) * see_failed + 1e-9) if attacked else q + (1 - q) * aimed * p * unnoticed
        if now.action == s.SCAN and q > 0 and rules.at_seen >= 0 and not node.seen:
            q = q * (1 - rules.see_on_scan) / (1 - q * rules.see_on_scan + 1e-9)
        cleaned = i == now.node and (now.action == s.RESTORE or now.action == s.MAKE_SAFE)
        node.suspicion = 0.0 if cleaned or known_fatal(g, i) else q  # a fatal loss would have ended the game


@rule
def _ambush(g: Game) -> int:
    """An entry to clean before it is attacked, which works because blue's action lands just after red's.

    That pays if a zero-day is due and has only one entry to hit, or if the rewards forgive a wasted clean.
    """
    rules, best = g.rules, NOWHERE
    cheap = rules.reward != s.STANDARD and rules.reward != s.EXPERIMENTAL
    if rules.entries == 1:
        worthwhile = cheap or likely_zero_days(g, g.now.t) > 0
    else:
        worthwhile = cheap and _index(g, s.REDUCE, 0) == PASS
    for i in range(rules.real if worthwhile + rules.ambushing > 0 and g.now.t >= rules.grace else 0):
        if known_entry(g, i) and (best == NOWHERE or _vulnerability(g, i) > _vulnerability(g, best)):
            best = i
    return best


@rule
def _clean(g: Game, i: int) -> int:
    """Make safe, unless restoring leaves the node harder to take."""
    rules, restore = g.rules, _index(g, s.RESTORE, i)
    make_safe = _index(g, s.MAKE_SAFE, i)
    weakens = rules.safe_shifts and rules.safe_change > 0
    return restore if make_safe == PASS or (restore != PASS and weakens) else make_safe


@rule
def _prepare(g: Game, cleans: bool) -> int:
    """With nothing to answer: lift a costly isolation, or harden the node most likely to be attacked."""
    rules = g.rules
    if g.now.isolated and cleans and rules.reward == s.STANDARD:
        for i in range(g.now.size):
            if g.nodes[i].isolated:
                return _index(g, s.RECONNECT, i)
    blind = not rules.knows_vulnerabilities or rules.ignores_defences or rules.always_succeeds
    if blind or _index(g, s.REDUCE, 0) == PASS:
        return PASS
    best, most = NOWHERE, 0.0
    for i in range(rules.real):
        slack = g.nodes[i].vulnerability - rules.lowest
        gain = slack * (g.nodes[i].danger + 2.0 * known_entry(g, i))
        if slack > rules.slack and gain > most:
            best, most = i, gain
    return PASS if best == NOWHERE else _index(g, s.REDUCE, best)
