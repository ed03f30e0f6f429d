"""The built-in rewards for a step on which the game goes on.

k0 and k1 count the compromised nodes before and after blue's action, and n the nodes in play.
"""

import math

import numpy as np

from tocsin.core.compiled import rule
from tocsin.netsim.engine import state as s
from tocsin.netsim.engine.state import Record


@rule
def step_reward(rules: Record, now: Record) -> float:
    function, k1, n = rules.reward, float(now.compromised), float(now.size)
    if function == s.STANDARD:
        return _standard(rules, now)
    if function == s.EXPERIMENTAL:
        return _experimental(now)
    if function == s.PUNISH:
        return _punish(rules, now)
    if function == s.DCBO:
        return -(10 * k1 + (1.0 if _cleaned(now) or now.action == s.ISOLATE else 0.0))
    if function == s.SAFE_COUNT:
        return n - k1
    if function == s.SAFE_SHARE:
        return (n - k1) / n
    return 0.1 if function == s.PER_STEP else 0.0


@rule
def _standard(rules: Record, now: Record) -> float:
    action, k0, k1 = now.action, now.compromised_before, now.compromised
    reward = -1.0 * now.isolated
    if k1 < k0:
        reward += _relief(now)
    if _cleaned(now):
        reward -= (1.0 if action == s.RESTORE else 0.5) + (3.0 if k1 == k0 else 0.0)
    else:
        reward -= max(0.0, k1 / now.size - 0.3)
    if (action == s.REDUCE or action == s.RESTORE) and _unchanged(now):
        reward -= 0.5
    if action == s.REDUCE:
        reward += -0.5 + (0.0 if rules.ignores_defences else 4 * now.vulnerability_drop)
    elif action == s.NOTHING:
        reward += 0.5 - 0.2 * k1
    elif action == s.SCAN:
        reward += 0.5 * min(5, now.seen - now.seen_before)
    elif action == s.RECONNECT:
        reward += 5.0 if now.isolated < now.isolated_before else -5.0
    elif action == s.DECOY:
        reward -= 13.0 if now.size == rules.slots else 8.0
    return float(reward)


@rule
def _experimental(now: Record) -> float:
    action, hidden = now.action, now.compromised - now.seen
    reward = -0.01 * (hidden * hidden)
    if _cleaned(now):
        reward -= 1.0 if action == s.RESTORE else 0.0
        if now.seen < now.seen_before:
            reward += _relief(now)
        elif now.compromised == now.compromised_before:
            reward -= 1
    elif action == s.NOTHING:
        reward += 0.5 - 0.5 * now.compromised
    elif action == s.ISOLATE:
        reward -= 10
    elif action == s.DECOY:
        reward -= 2
    return float(reward)


@rule
def _punish(rules: Record, now: Record) -> float:
    if now.action == s.NOTHING:
        return -0.5 * float(now.compromised)
    if _cleaned(now) and now.compromised == now.compromised_before:
        return -0.2 * float(now.compromised_before)
    if now.action == s.REDUCE and _unchanged(now):
        return -1.0
    return -5.0 if now.action == s.DECOY and now.size == rules.slots else 0.0


@rule
def _cleaned(now: Record) -> bool:
    return bool(now.action == s.RESTORE or now.action == s.MAKE_SAFE)


@rule
def _unchanged(now: Record) -> bool:
    return bool(abs(now.vulnerability_drop) < 1e-12)  # 0.3 - 0.2 lands a hair away from a bound of 0.1


@rule
def _relief(now: Record) -> float:
    """The prize for removing red from a node, which shrinks with the share that red still holds."""
    return float(np.rint(1e4 * math.exp(-0.004 * np.rint(100 * now.compromised / now.size)))) / 1e4
