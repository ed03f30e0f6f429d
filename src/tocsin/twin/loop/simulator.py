"""The identified model as a world, and the defender's belief under it."""

from typing import Any

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.core.compiled import kernel, rule
from tocsin.core.rng import Stream, derive, draw
from tocsin.twin.loop import site as s
from tocsin.twin.loop.games import Games, Records
from tocsin.twin.loop.model import Model
from tocsin.twin.loop.site import Flows, Site

_SURPRISE = 1e-5  # added to each symbol's chance, and to each host's of falling unexplained
_CHANGE = 0.01  # that another intruder takes over, at each step
_MOST = 0.95  # that a search succeeds


class Simulator:
    """Clients' failed requests are charged at their mean."""

    def __init__(self, site: Site, model: Model):
        self.site, self.model, self.width = site, model, max(2, 200_000 // len(site.flows.source))

    def start(self, streams: Stream, levels: Ints) -> Games:
        return Games.of(self.site, levels)

    def advance(self, games: Games, streams: Stream) -> Floats:
        site, costs = self.site, self.site.scenario.costs
        tallies = _advance(
            site.flows, site.values, self.model, games.hosts, games.flows, games.levels, streams
        )
        return np.asarray(tallies @ [1, costs.data, costs.failed_request])


@rule
def success(wiring: Flows, model: Model, level: int, f: int, condition: int, mode: int) -> float:
    chance = float(model.succeeds[level, wiring.kind[f], condition, mode])
    return min(_MOST, chance * wiring.ease[f]) if mode == s.SEARCH else chance


@rule
def _show(chances: Floats, luck: float) -> int:
    symbol = 0
    while luck >= chances[symbol] and symbol < len(chances) - 1:
        luck -= chances[symbol]
        symbol += 1
    return symbol


@rule
def _choose(wiring: Flows, appetites: Floats, hosts: Records, script: int, luck: float) -> int:
    """One of a script's flows to a host that it lacks, by their weights. -1 if there is none."""
    chosen, total = -1, 0.0
    for f in range(wiring.first[script], wiring.first[script + 1]):
        if f != hosts[script].shunned and not hosts[wiring.target[f]].held:
            weight = appetites[wiring.lure[f]]
            total += weight
            luck *= total
            chosen, luck = (
                (f, luck / weight) if luck < weight else (chosen, (luck - weight) / (total - weight))
            )
    return chosen


@kernel
def _advance(
    wiring: Flows, values: Floats, model: Model, hosts: Records, flows: Records, levels: Ints, streams: Stream
) -> Floats:
    """Step in place. Returns for each game the value held, the value of the data taken, and the failed requests."""
    count = len(values)
    tallies, running = np.zeros((len(hosts), 3)), np.ones(count + 1, np.bool_)
    for g in range(len(hosts)):
        level, stream = levels[g], streams[g]
        for h in range(count):
            host = hosts[g, h]
            stream, luck = draw(stream)
            host.held = running[h] = host.held and luck >= model.frees[host.action, 0]
            host.known = host.known and luck >= model.frees[host.action, 1]
        for f in range(flows.shape[1]):
            flow = flows[g, f]
            stream, luck = draw(stream)
            flow.symbol = _show(
                model.shows[level, wiring.kind[f], flow.condition % s.ROTATED, s.IDLE, 0], luck
            )
            tallies[g, 2] += model.fails[wiring.kind[f], flow.condition]
        for script in range(count + 1):
            own = hosts[g, script]
            if not running[script] or (own.aim >= 0 and hosts[g, wiring.target[own.aim]].held):
                own.aim = -1
            stream = derive(~streams[g], script)
            if (
                running[script]
                and not own.wary
                and _turn(wiring, model, level, hosts[g], flows[g], script, stream)
            ):
                tallies[g, 1] += values[script]
        for h in range(count):
            tallies[g, 0] += values[h] * hosts[g, h].held
    return tallies


@rule
def _turn(
    wiring: Flows, model: Model, level: int, hosts: Records, flows: Records, script: int, stream: Stream
) -> bool:
    """Play one script's turn, and say whether it took data."""
    own = hosts[script]
    role = s.BUSY if own.aim >= 0 else s.OUTSIDE if script == len(hosts) - 1 else s.FOOTHOLD
    stream, acting = draw(stream)
    stream, luck = draw(stream)
    f = own.aim if role == s.BUSY else _choose(wiring, model.appetites[level], hosts, script, luck)
    if f < 0 or acting >= model.acts[level, role]:
        return False
    target, upload, condition = (
        hosts[wiring.target[f]],
        wiring.target[f] == s.UPLOAD,
        flows[f].condition % s.ROTATED,
    )
    mode = s.ENTER if upload or target.known else s.SEARCH if role == s.BUSY else s.EXPLORE
    stream, luck = draw(stream)
    worked = luck < success(wiring, model, level, f, condition, mode)
    stream, luck = draw(stream)
    flows[f].symbol = _show(model.shows[level, wiring.kind[f], condition, mode, int(worked)], luck)
    done = worked or upload or draw(stream)[1] < model.quits[level, wiring.kind[f], condition, mode]
    own.aim = -1 if done else f
    if done and condition == s.CUT:
        own.shunned = -1 if upload else f
    if worked and not upload:
        target.held = target.known = True
    return worked and upload


@rule
def _evidence(shows: Any, mode: int, worked: int, symbol: int) -> float:
    return float((shows[mode, worked, symbol] + _SURPRISE) / (shows[s.IDLE, 0, symbol] + _SURPRISE))


@kernel
def believe(wiring: Flows, model: Model, hosts: Records, flows: Records, odds: Floats) -> None:
    """Update the belief in place, after a step. It takes scripts to be independent, given the level.

    A script is absent, idle or at work on one of its flows, and what its flows show bears on that exactly.
    The chance that it has just broken in then passes to the target.
    """
    count = hosts.shape[1] - 1
    falls, tried, logs = np.empty(count + 1), np.empty(flows.shape[1]), np.empty(odds.shape[1])
    for g in range(len(hosts)):
        for level in range(len(logs)):
            falls[:], logs[level] = _SURPRISE, np.log(odds[g, level])
            for script in range(count + 1):
                _free(wiring, model, level, hosts[g], flows[g], script)
            for script in range(count + 1):
                logs[level] += np.log(_weigh(wiring, model, level, hosts[g], flows[g], script, falls, tried))
            for h in range(count):
                belief, fall = hosts[g, h].belief[level], min(falls[h], 1.0)
                belief[0] += fall * (1 - belief[0] - belief[1])
                belief[2] *= 1 - fall
        best, total = max(logs[0], logs[1]), 0.0
        for level in range(len(logs)):
            total += np.exp(logs[level] - best)
        for level in range(len(logs)):
            odds[g, level] = (1 - _CHANGE) * np.exp(logs[level] - best) / total + _CHANGE / len(logs)


@rule
def _free(wiring: Flows, model: Model, level: int, hosts: Records, flows: Records, script: int) -> None:
    """What the defender's action on a host does to the belief about it."""
    belief, action = hosts[script].belief[level], hosts[script].action
    if action != s.WAIT:
        stays, keeps = 1 - model.frees[action, 0], 1 - model.frees[action, 1]
        belief[2] = (belief[2] + belief[0] * (1 - stays)) * keeps
        belief[1] = (belief[1] + belief[0] * (1 - keeps)) * stays
        belief[0] *= stays * keeps
        for f in range(wiring.first[script], wiring.first[script + 1]):
            flows[f].belief[level] *= stays


@rule
def _weigh(
    wiring: Flows,
    model: Model,
    level: int,
    hosts: Records,
    flows: Records,
    script: int,
    falls: Floats,
    tried: Floats,
) -> float:
    """Apply Bayes' rule to one script, and add its break-ins to `falls`. Returns the evidence's likelihood ratio."""
    belief, own = hosts[script].belief[level], range(wiring.first[script], wiring.first[script + 1])
    held = idle = belief[0] + belief[1]
    pace, start = (
        model.acts[level, s.BUSY],
        model.acts[level, s.OUTSIDE if script == len(hosts) - 1 else s.FOOTHOLD],
    )
    offered = 1e-9
    for f in own:
        theirs = hosts[wiring.target[f]].belief[level]
        lacking = 1.0 if wiring.target[f] == s.UPLOAD else max(1 - theirs[0] - theirs[1], 1e-3)
        tried[f] = model.appetites[level, wiring.lure[f]] * lacking
        idle, offered = idle - flows[f].belief[level], offered + tried[f]
    idle = max(idle, 0.0)
    present = idle * (1 - start)
    for f in own:
        flow, theirs, kind = flows[f], hosts[wiring.target[f]].belief[level], wiring.kind[f]
        condition, fresh, busy = (
            flow.condition % s.ROTATED,
            idle * start * tried[f] / offered,
            flow.belief[level],
        )
        known = 1.0 if kind == 0 else min(1.0, theirs[2] / max(1 - theirs[0] - theirs[1], 1e-9))
        shows, flow.belief[level], tried[f] = model.shows[level, kind, condition], busy * (1 - pace), 0.0
        present += busy * (1 - pace)
        for mode in range(s.EXPLORE, s.ENTER + 1):
            share = (fresh + busy * pace) * known
            if mode != s.ENTER:
                share = (fresh if mode == s.EXPLORE else busy * pace) * (1 - known)
            chance = success(wiring, model, level, f, condition, mode)
            won = share * chance * _evidence(shows, mode, 1, flow.symbol)
            lost = share * (1 - chance) * _evidence(shows, mode, 0, flow.symbol)
            flow.belief[level] += lost * (1 - model.quits[level, kind, condition, mode]) * (kind != 0)
            tried[f], present = tried[f] + won, present + won + lost
    total = max(present + max(1 - held, 0.0), 1e-100)
    for f in own:
        flows[f].belief[level] /= total
        falls[wiring.target[f]] += tried[f] / total
    belief[0] *= present / total / max(held, 1e-100)
    belief[1] *= present / total / max(held, 1e-100)
    belief[2] /= total
    return float(total)
