"""The exact belief about a game of CAGE-2. Few states fit what blue has seen, so they can all be listed."""

from typing import Any, NamedTuple

import numpy as np

from tocsin.cage2 import scenario as s
from tocsin.cage2.engine import SIZE, States, damage, defend, red_options, red_turn, start
from tocsin.core.arrays import Floats, Ints
from tocsin.core.compiled import kernel, rule

_WORDS = s.STATE.itemsize // 8


class Beliefs(NamedTuple):
    """Belief g is the first `counts[g]` of `states[g]`, with `weights[g]`. A count of 0 means that no state fits."""

    states: States
    weights: Floats
    counts: Ints


def first_beliefs(games: int, room: int, attackers: Ints) -> Beliefs:
    """Each belief keeps its `room` likeliest states. At the start, these attackers are equally likely."""
    states, weights = np.zeros((games, room), s.STATE), np.zeros((games, room))
    states[:, : len(attackers)], weights[:, : len(attackers)] = start(attackers), 1 / len(attackers)
    return Beliefs(states, weights, np.full(games, len(attackers)))


@rule
def _port_chance(ports: int, port: int) -> float:
    """The chance that an exploit aims at this port, given those that red knows of."""
    if SIZE[ports] < 2:
        return 1.0 if max(ports, 1) == 1 << port else 0.0
    if not ports >> port & 1:
        return 0.0
    return (1 - s.FIRST_CHOICE) / (SIZE[ports] - 1) if ports & (1 << port) - 1 else s.FIRST_CHOICE


@rule
def _add(states: States, words: Any, weights: Floats, count: int, weight: float) -> int:
    """Add the last of `states` to the first `count`, or else to its twin. When they are full, the lightest goes."""
    new, lightest = len(states) - 1, 0
    for i in range(count):
        word = 0
        while word < _WORDS and words[i, word] == words[new, word]:
            word += 1
        if word == _WORDS:
            weights[i] += weight
            return count
        lightest = i if weights[i] < weights[lightest] else lightest
    if count < new:
        states[count], weights[count] = states[new], weight
        return count + 1
    if weight > weights[lightest]:
        states[lightest], weights[lightest] = states[new], weight
    return count


@kernel
def update(beliefs: Beliefs, actions: Ints, observations: Ints, damages: Floats) -> None:
    """Apply Bayes' rule in place, over every way that red's turn can go. Writes each belief's expected damage."""
    room = beliefs.states.shape[1]
    found, weights = np.zeros(room + 1, s.STATE), np.empty(room)
    words = found.view(np.int64).reshape(-1, _WORDS)
    for g in range(len(actions)):
        count, active = 0, observations[g] & ~s.COMPROMISE_BITS
        for i in range(beliefs.counts[g]):
            state = beliefs.states[g, i]
            _, decoyed, malware = defend(state, actions[g])
            move, targets = red_options(state)
            for target in range(s.N_HOSTS):
                if not targets >> target & 1 or active & ~(s.EXPLOITED << 4 * target):
                    continue
                for way in range(2 * len(s.PORTS) if move == s.EXPLOIT else 1):
                    port, noticed = way >> 1, not way & 1
                    weight = beliefs.weights[g, i] / SIZE[targets]
                    if move == s.EXPLOIT:
                        weight *= _port_chance(state.ports[target], port)
                        weight *= s.DETECTION if noticed else 1 - s.DETECTION
                    if weight > 0:
                        found[room] = state
                        red_turn(found[room], move, target, port, noticed, decoyed, malware)
                        if found[room].observation == observations[g]:
                            count = _add(found, words, weights, count, weight)
        total, damages[g], beliefs.counts[g] = 0.0, 0.0, count
        for i in range(count):
            total += weights[i]
        for i in range(count):
            beliefs.states[g, i], beliefs.weights[g, i] = found[i], weights[i] / total
            damages[g] += weights[i] / total * damage(found[i]) / 10
