"""One step of CAGE-2, as a function of the state, blue's action and a stream of random numbers.

Blue acts, then red, and then the monitor reports what both left in the hosts' logs.
"""

from typing import Any

import numpy as np

from tocsin.cage2 import scenario as s
from tocsin.core.arrays import Floats, Ints
from tocsin.core.compiled import kernel, rule
from tocsin.core.rng import Stream, draw

State = Any  # a record of scenario.STATE
States = Any
SIZE = np.array([mask.bit_count() for mask in range(1 << s.N_HOSTS)], np.int8)  # of each set


@rule
def _member(mask: int, chance: float) -> int:
    """One of the bits of a mask that is not empty, all equally likely."""
    for _ in range(int(chance * SIZE[mask])):
        mask &= mask - 1
    return int(SIZE[(mask & -mask) - 1])


@rule
def _show(state: State, host: int, compromise: int) -> None:
    state.observation = state.observation & ~(s.PRIVILEGED << 4 * host) | compromise << 4 * host


@rule
def decoy_fits(state: State, decoy: int, host: int) -> bool:
    return bool(
        s.DECOY_FITS[decoy, host] and not (s.SERVICES[host] | state.decoys[host]) & s.DECOY_NEEDS[decoy]
    )


@rule
def defend(state: State, action: int) -> tuple[int, int, int]:
    """Take blue's action. Returns its cost, the host of a new decoy and the host of found malware, or -1."""
    if action < s.FIRST_ON_HOST:
        return 0, -1, -1
    verb, host = divmod(action - s.FIRST_ON_HOST, s.N_HOSTS)
    if verb == s.ANALYSE:
        return 0, -1, host if state.malware >> host & 1 else -1
    if verb == s.REMOVE:
        if state.access[host] == s.REMOVABLE:
            state.access[host] = s.NONE
        if state.observation >> 4 * host & s.PRIVILEGED:
            _show(state, host, s.UNKNOWN)
    elif verb == s.RESTORE:
        state.access[host] = s.ROOT if host == s.USER0 else s.NONE  # red's foothold is in the backup
        state.decoys[host] = 0
        state.malware &= ~(1 << host)
        if host == s.OP_SERVER:
            state.service = s.RESTORED
        _show(state, host, 0)
        return s.RESTORE_COST, -1, -1
    elif decoy_fits(state, verb - s.FIRST_DECOY, host):
        state.decoys[host] |= s.DECOY_OPENS[verb - s.FIRST_DECOY]
        return 0, host, -1
    return 0, -1, -1


@rule
def _reaches(state: State, subnet: int) -> bool:
    access = state.access
    return bool(
        subnet != s.OPERATIONAL_NET or access[s.ENTERPRISE0] | access[s.ENTERPRISE1] | access[s.ENTERPRISE2]
    )


@rule
def _exploit(state: State, host: int, port: int, noticed: bool, fresh_decoy: bool) -> tuple[bool, int]:
    """Whether it worked, and the activity shown. A decoy's start is a line in the log too, and changes its reading."""
    if not state.ports[host]:
        return False, s.QUIET
    real, gain = s.SERVICES[host] >> port & 1, s.GAINS[host, port]
    if not real:
        if not state.decoys[host] >> port & 1:
            return False, s.QUIET
        return False, s.EXPLOITED if fresh_decoy or port == s.SSH else s.SCANNED
    activity = s.EXPLOITED
    if port != s.SSH:
        if gain == s.NONE:
            return False, s.QUIET
        state.malware |= 1 << host
        if not noticed:
            gain, activity = max(gain, s.LASTING), s.QUIET if fresh_decoy else s.SCANNED
    state.access[host] = max(state.access[host], gain)
    return gain != s.NONE, activity


@rule
def _attack(
    state: State, action: int, target: int, port: int, noticed: bool, fresh_decoy: bool
) -> tuple[bool, int]:
    """Whether red's action worked, and the activity shown on its target."""
    if action == s.SWEEP:
        return _reaches(state, target), s.QUIET
    if action == s.SCAN or action == s.EXPLOIT:
        if not _reaches(state, s.SUBNET_OF[target]):
            return action == s.SCAN, s.QUIET  # a blocked scan finds nothing, and counts as a success
        if action == s.EXPLOIT:
            return _exploit(state, target, port, noticed, fresh_decoy)
        state.ports[target] = s.SERVICES[target] | state.decoys[target]
        masked = fresh_decoy and SIZE[state.ports[target]] + s.OTHER_PORTS[target] < 3
        return True, s.QUIET if masked else s.SCANNED
    if action == s.WAIT or state.access[target] == s.NONE:
        return False, s.QUIET
    if action == s.IMPACT:
        state.service = max(state.service, s.STOPPED)
    elif state.access[target] != s.ROOT:
        state.access[target] = s.ROOT
        state.malware |= 1 << target
    return True, s.QUIET


@rule
def _b_line_options(state: State) -> tuple[int, int]:
    action, target = s.SCRIPT[state.stage, 0], s.SCRIPT[state.stage, 1]
    if target == s.ENTRY and not state.entry:
        return action, s.MEMBERS[s.USER_NET] & ~(1 << s.USER0)
    if target < 0:
        target = state.entry if target == s.ENTRY else s.LEADS_TO[state.entry]
    return action, 1 << target


@rule
def _b_line_learns(state: State, action: int, target: int, worked: bool) -> None:
    if state.stage == 1:
        state.entry = target
    if action == s.SCAN and not state.ports[target]:
        state.stage = 1  # it has never seen a port there, and starts over
    else:
        state.stage = min(state.stage + 1, len(s.SCRIPT) - 1) if worked else s.SCRIPT[state.stage, 2]


@rule
def _meander_options(state: State) -> tuple[int, int]:
    if state.escalated >> s.OP_SERVER & 1:
        return s.IMPACT, 1 << s.OP_SERVER
    unswept, unscanned = state.subnets & ~state.swept, state.known & ~state.scanned
    held = (state.exploited | 1 << s.USER0) & ~state.escalated
    if unswept:
        return s.SWEEP, unswept
    if unscanned:
        return s.SCAN, unscanned
    return (s.ESCALATE, held) if held else (s.EXPLOIT, state.known & ~state.exploited)


@rule
def _meander_learns(state: State, action: int, target: int, worked: bool) -> None:
    bit = 1 << target
    if action == s.SWEEP:
        state.swept |= bit
        state.known |= s.MEMBERS[target] * worked
    elif action == s.SCAN:
        state.scanned |= bit
    elif not worked:
        # A failed exploit makes it doubt its deepest holdings, and take them again.
        deepest = state.escalated & s.MEMBERS[s.OPERATIONAL_NET] or state.escalated & s.ENTERPRISE_SERVERS
        lost = deepest if action == s.EXPLOIT else bit
        state.escalated &= ~lost
        state.exploited &= ~lost
    elif action == s.EXPLOIT:
        state.exploited |= bit
    elif action == s.ESCALATE:
        state.escalated |= bit
        state.known |= 1 << s.LEADS_TO[target]
        state.subnets |= 1 << s.SUBNET_OF[target]


@rule
def red_options(state: State) -> tuple[int, int]:
    """Red's next action, and the set from which it draws the target, evenly."""
    if state.attacker == s.B_LINE:
        return _b_line_options(state)
    return _meander_options(state) if state.attacker == s.MEANDER else (s.WAIT, 1)


@rule
def red_turn(
    state: State, move: int, target: int, port: int, noticed: bool, decoyed: int, found: int
) -> bool:
    """Play red's action, with all its luck given, and report. `decoyed` and `found` come from `defend`."""
    worked, activity = _attack(state, move, target, port, noticed, decoyed == target)
    if state.attacker == s.B_LINE:
        _b_line_learns(state, move, target, worked)
    elif state.attacker == s.MEANDER:
        _meander_learns(state, move, target, worked)
    state.observation = state.observation & s.COMPROMISE_BITS | activity << 4 * target
    if activity == s.EXPLOITED:
        _show(state, target, s.USER)
    if found >= 0:
        _show(state, found, s.PRIVILEGED)
    return worked


@rule
def damage(state: State) -> int:
    """What red's holdings cost blue in a step, in tenths."""
    cost = s.IMPACT_COST * (state.service == s.STOPPED)
    for host in range(s.N_HOSTS):
        cost += s.ROOT_COST[host] * (state.access[host] == s.ROOT)
    return int(cost)


@rule
def step(state: State, action: int, stream: Stream) -> float:
    """Play one step in place, and return blue's reward."""
    cost, decoyed, found = defend(state, action)
    move, targets = red_options(state)
    stream, chance = draw(stream)
    target, port, noticed = _member(targets, chance), 0, True
    if move == s.EXPLOIT and state.ports[target]:
        stream, first = draw(stream)
        stream, other = draw(stream)
        rest = state.ports[target] & (state.ports[target] - 1)
        port = _member(rest, other) if rest and first >= s.FIRST_CHOICE else _member(state.ports[target], 0.0)
        noticed = draw(stream)[1] < s.DETECTION
    state.red_action, state.red_target = move, target
    state.red_success = red_turn(state, move, target, port, noticed, decoyed, found)
    return -(cost + damage(state)) / 10


@kernel
def advance(states: States, actions: Ints, streams: Stream, rewards: Floats) -> None:
    """Step each of `states` in place, with its own action and stream, and write its reward."""
    for i in range(len(states)):
        rewards[i] = step(states[i], actions[i], streams[i])


def start(attackers: Ints) -> States:
    """The first state of a game against each of these attackers."""
    states = np.zeros(len(attackers), s.STATE)
    states["attacker"] = attackers
    states["access"][:, s.USER0] = s.ROOT
    states["known"], states["subnets"] = 1 << s.USER0, 1 << s.USER_NET
    return states
