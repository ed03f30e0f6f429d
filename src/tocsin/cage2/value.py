"""The defender's learned value: a small network that rates a belief just after blue has acted.

What blue's action does to a state is certain, so Q(b, a) = -cost(a) + W(b after a), and one network W serves
every action. Its input is the chance of each feature of the state. `benchmarks/cage2/training.py` fits it.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tocsin.cage2 import scenario as s
from tocsin.cage2.belief import Beliefs
from tocsin.cage2.engine import SIZE, State, decoy_fits, defend
from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.compiled import kernel, rule

WEIGHTS = Path(__file__).with_name("value.npz")
DISCOUNT = 0.98  # looks about as far ahead as the official episodes last
WIDTHS = 128, 32
_PER_HOST, _ANALYSED = 24, 23
_SHARED = s.N_HOSTS * _PER_HOST
_STAGES = _SHARED + 10
FEATURES = _STAGES + 5 * len(s.SCRIPT)
Array = Any


class Network(NamedTuple):
    """Single-precision weights, by input and then output. One feature is always 1, so `first` needs no bias."""

    first: Array
    second: Array
    bias: Array
    last: Array


def load_network(path: Path = WEIGHTS) -> Network:
    with np.load(path) as stored:
        return Network(*(stored[name] for name in Network._fields))


@rule
def will_scan(state: State) -> int:
    """The hosts that red may yet scan."""
    if state.attacker == s.MEANDER:
        past_the_server = s.MEMBERS[s.OPERATIONAL_NET] & ~(1 << s.OP_SERVER) & ~state.known
        return int(((1 << s.N_HOSTS) - 1) & ~state.scanned & ~past_the_server)
    deep = 1 << s.ENTERPRISE2 | 1 << s.OP_SERVER
    if state.entry:
        return int(deep | 1 << s.LEADS_TO[state.entry] | (state.stage == 1) << state.entry)
    return int(deep | s.ENTERPRISE_SERVERS | s.MEMBERS[s.USER_NET] & ~(1 << s.USER0))


@rule
def _lures(state: State, host: int, ahead: int) -> int:
    """The ports of a host at which a decoy could draw an exploit."""
    if ahead >> host & 1:
        return 0xFF
    done = (
        state.attacker == s.MEANDER
        and host >= s.USER0
        and state.escalated >> host & state.exploited >> host & 1
    )
    return 0 if done else int(state.ports[host])


@rule
def mark_candidates(state: State, marks: Bools) -> None:
    """Mark the actions that can change what red achieves in this state, or what blue sees of it."""
    marks[s.SLEEP], ahead = True, will_scan(state)
    for host in range(s.N_HOSTS if state.attacker != s.SLEEPER else 0):
        on_host, lures = s.FIRST_ON_HOST + host, _lures(state, host, ahead)
        if host != s.USER0 and state.access[host] != s.NONE:
            marks[on_host + s.N_HOSTS * s.RESTORE] = True
            marks[on_host + s.N_HOSTS * s.REMOVE] |= state.access[host] == s.REMOVABLE
        for decoy in range(
            len(s.DECOY_OPENS) - 1 if lures else 0
        ):  # the last opens the same port as the first
            if s.DECOY_OPENS[decoy] & lures and decoy_fits(state, decoy, host):
                marks[on_host + s.N_HOSTS * (s.FIRST_DECOY + decoy)] = True


@rule
def _add_bits(row: Array, first: int, bits: int, weight: float) -> None:
    while bits:
        below = (bits & -bits) - 1
        row[first + SIZE[below & 0xFFF] + SIZE[below >> 12]] += weight
        bits &= bits - 1


@rule
def _host_bits(state: State, host: int) -> int:
    bits = (1 << state.access[host] >> 1) | (state.decoys[host] & _lures(state, host, will_scan(state))) << 3
    bits |= (state.ports[host] & ~s.SERVICES[host]) << 11
    if state.attacker == s.MEANDER:
        bits |= (state.known >> host & ~state.scanned >> host & 1) << 19 | (state.ports[host] > 0) << 20
        bits |= (state.exploited >> host & 1) << 21 | (state.escalated >> host & 1) << 22
    return int(bits)


@rule
def _describe(beliefs: Beliefs, g: int, action: int, hosts: int, spare: Array, row: Array) -> None:
    """Write to `row` the features of belief g after the action: those of the set `hosts`, and the shared ones."""
    verb, target = divmod(action - s.FIRST_ON_HOST, s.N_HOSTS)
    for feature in range(FEATURES):
        row[feature] = 0
    for i in range(beliefs.counts[g]):
        spare[0] = beliefs.states[g, i]
        state, weight = spare[0], beliefs.weights[g, i]
        defend(state, action)
        for host in range(s.N_HOSTS):
            if hosts >> host & 1:
                bits = _host_bits(state, host) | (verb == s.ANALYSE and host == target) << _ANALYSED
                _add_bits(row, host * _PER_HOST, bits, weight)
        bits = 1 | state.service << 1
        if state.attacker == s.MEANDER:
            bits |= 1 << 3 | state.subnets << 4 | state.swept << 7
        elif state.attacker == s.B_LINE:
            row[_STAGES + 5 * state.stage + max(state.entry - s.USER0, 0)] += weight
        _add_bits(row, _SHARED, bits, weight)


@kernel
def features(beliefs: Beliefs, actions: Ints) -> Array:
    """The network's input for each belief, after its action."""
    rows, spare = np.empty((len(actions), FEATURES), np.float32), np.zeros(1, s.STATE)
    for g in range(len(actions)):
        _describe(beliefs, g, actions[g], -1, spare, rows[g])
    return rows


@rule
def _accumulate(first: Array, row: Array, before: Array, start: int, stop: int, hidden: Array) -> None:
    for feature in range(start, stop):
        change = row[feature] - before[feature]
        for j in range(WIDTHS[0] if change else 0):
            hidden[j] += change * first[feature, j]


@rule
def _output(network: Network, hidden: Array, deeper: Array) -> float:
    for k in range(WIDTHS[1]):
        deeper[k] = network.bias[k]
    for j in range(WIDTHS[0]):
        signal, weights = hidden[j], network.second[j]
        for k in range(len(deeper) if signal > 0 else 0):
            deeper[k] += signal * weights[k]
    value = 0.0
    for k in range(WIDTHS[1]):
        value += max(deeper[k], 0) * network.last[k]
    return value


@kernel
def action_values(network: Network, beliefs: Beliefs) -> Floats:
    """Q by belief and action, and minus infinity for an action that cannot matter.

    An action changes one host, so the first layer is worked out once, and then corrected for that host.
    """
    values, marks = np.empty((len(beliefs.counts), len(s.ACTIONS))), np.empty(len(s.ACTIONS), np.bool_)
    rows, spare = np.zeros((3, FEATURES), np.float32), np.zeros(1, s.STATE)
    layers, deeper = np.empty((2, WIDTHS[0]), np.float32), np.empty(WIDTHS[1], np.float32)
    nothing, before, row, resting, hidden = rows[0], rows[1], rows[2], layers[0], layers[1]
    for g in range(len(values)):
        marks[:], resting[:], doubtful = False, 0, 0
        for i in range(beliefs.counts[g]):
            mark_candidates(beliefs.states[g, i], marks)
            doubtful |= beliefs.states[g, i].malware ^ beliefs.states[g, 0].malware
        _describe(beliefs, g, s.SLEEP, -1, spare, before)
        _accumulate(network.first, before, nothing, 0, FEATURES, resting)
        for action in range(len(marks)):
            verb, host = divmod(action - s.FIRST_ON_HOST, s.N_HOSTS)
            values[g, action] = -np.inf
            if marks[action] or (verb == s.ANALYSE and doubtful >> host & 1):
                for j in range(WIDTHS[0]):
                    hidden[j] = resting[j]
                _describe(beliefs, g, action, 1 << host, spare, row)
                _accumulate(network.first, row, before, host * _PER_HOST, (host + 1) * _PER_HOST, hidden)
                _accumulate(network.first, row, before, _SHARED, _STAGES, hidden)
                values[g, action] = (
                    _output(network, hidden, deeper) - (verb == s.RESTORE) * s.RESTORE_COST / 10
                )
    return values
