"""The arithmetic of `logins`, which sets out the mathematics."""

import math
from typing import Any

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.compiled import kernel, rule
from tocsin.core.units import DAY, HOUR, MINUTE
from tocsin.identify.records import FAILURE, NO_KEY, Keys, Records, reason
from tocsin.identify.table import claim

ACCOUNTS = 4  # remembered for each source
RUNS = 8  # lengths of a run of failures that have a weight of their own
TRUST_CAP, TRUST_HALF_LIFE = 3.0, 14 * DAY  # a login earns one unit
TRUST_CREDIT = 2.0  # evidence that full trust takes off a run of failures
TRUSTED = 0.25  # with less trust, the source is a stranger to the account
PAUSE = MINUTE
FORGIVEN, FORGIVEN_EVIDENCE = 2, 1.5  # the first failures say this much each, at most, until a third
KNOWN, KNOWN_FORGIVEN, KNOWN_EVIDENCE = 1.5, 4, 0.9  # the same for an address with this much trust in all
WITNESSES, SAME_ATTEMPT = 3, 3 * MINUTE  # programs that may report one failure, and how far apart
LONG_RUN = 5  # failures after which a login is reported
FAILED_LOGIN, LOGIN = reason("failed login"), reason("login")
LOGIN_AFTER_FAILURES = reason("login after failures", notice=True)

SOURCE = np.dtype(
    [
        ("failed_at", "f8"),
        ("trusted_at", "u4", ACCOUNTS),
        ("trust", "f4", ACCOUNTS),
        ("refund", "f4", ACCOUNTS),  # the evidence that a login to the account takes back
        ("user", "u4", ACCOUNTS),
        ("run", "u2", ACCOUNTS),  # failures since the account's last login
        ("witness", "u2", WITNESSES),
        ("witnessed", "u2", WITNESSES),  # the failures that each has reported
        ("deferred", "f4"),
        ("failures", "u4"),  # on all accounts, not yet followed by a login
        ("failed_user", "u4"),
    ],
    align=True,
)
TRAITS = np.dtype([("habits", "u2"), ("witness", "u2"), ("invalid", "?")], align=True)  # of an event
WEIGHTS = np.dtype(
    [("run", "f8", RUNS), *((trait, "f8") for trait in ("stranger", "invalid", "switch", "pause"))]
)


@rule
def _trust(row: Any, k: int, now: float) -> float:
    age = now - row.trusted_at[k]
    return float(row.trust[k] * 0.5 ** (age / TRUST_HALF_LIFE)) if age >= 0.0 else 0.0


@rule
def _account(row: Any, user: int, now: float) -> int:
    """The place of an account in a source's row. A new one takes the least trusted place."""
    place, lowest = 0, math.inf
    for k in range(ACCOUNTS):
        if row.user[k] == user:
            return k
        worth = _trust(row, k, now) + (0.01 + 0.1 * (row.user[k] == row.failed_user)) * (row.run[k] > 0)
        if worth < lowest:
            place, lowest = k, worth
    row.user[place], row.trust[place], row.run[place], row.refund[place] = user, 0.0, 0, 0.0
    return place


@rule
def _forgiven(row: Any, now: float) -> tuple[int, float]:
    trust = 0.0
    for k in range(ACCOUNTS):
        trust += _trust(row, k, now)
    return (KNOWN_FORGIVEN, KNOWN_EVIDENCE) if trust >= KNOWN else (FORGIVEN, FORGIVEN_EVIDENCE)


@rule
def _unreported(row: Any, witness: int, count: int, now: float) -> int:
    """The failures that are news: a source has as many as its most frequent witness has reported."""
    place, most = 0, np.int64(0)
    for k in range(WITNESSES):
        row.witnessed[k] *= now - row.failed_at <= SAME_ATTEMPT
        most = max(most, np.int64(row.witnessed[k]))
        if row.witness[place] != witness and (
            row.witness[k] == witness or row.witnessed[k] < row.witnessed[place]
        ):
            place = k
    reported = np.int64(row.witnessed[place]) * (row.witness[place] == witness) + np.int64(count)
    row.witness[place], row.witnessed[place] = witness, min(reported, 1000)
    return int(max(0, reported - most))


@rule
def _fail(row: Any, user: int, invalid: bool, count: int, now: float, weights: Any) -> float:
    if now - row.failed_at > DAY:
        row.failures, row.deferred = 0, 0.0
        for k in range(ACCOUNTS):
            row.run[k], row.refund[k] = 0, 0.0
    k = _account(row, user, now)
    value = 0.0
    if row.run[k] == 0:
        trust = _trust(row, k, now)
        value += weights.stranger if trust < TRUSTED else -TRUST_CREDIT * trust / TRUST_CAP
        value += weights.invalid * invalid + weights.switch * (row.failures > 0)
    elif now - row.failed_at > PAUSE:
        value += weights.pause
    for repeat in range(min(count, 100)):
        value += weights.run[min(row.run[k] + repeat, RUNS - 1)]
    row.run[k] = min(row.run[k] + count, 60_000)
    row.failures = min(row.failures + count, 1_000_000_000)
    row.failed_at, row.failed_user = now, user
    value += row.deferred
    forgiven, each = _forgiven(row, now)
    given = max(0.0, min(value, each * count) if row.failures <= forgiven else value)
    row.deferred = value - given
    row.refund[k] += given
    return float(given)


@rule
def _log_in(row: Any, user: int, now: float) -> tuple[float, int]:
    k = _account(row, user, now)
    run, refund = row.run[k], row.refund[k]
    recent = now - row.failed_at <= DAY
    stranger = _trust(row, k, now) < TRUSTED
    broke_in = recent and (run >= LONG_RUN or (stranger and row.failures >= LONG_RUN))
    row.failures -= min(run, row.failures)
    row.run[k], row.refund[k] = 0, 0.0
    if broke_in:
        row.trust[k], row.failures = 0.0, 0
        return 0.0, LOGIN_AFTER_FAILURES
    if row.failures <= _forgiven(row, now)[0]:
        # What is left is most likely a slip in the user name.
        row.failures, row.deferred = 0, 0.0
        for other in range(ACCOUNTS):
            refund += row.refund[other]
            row.run[other], row.refund[other] = 0, 0.0
    row.trust[k], row.trusted_at[k] = min(TRUST_CAP, _trust(row, k, now) + 1.0), int(now)
    return -float(refund) if recent else 0.0, LOGIN


@kernel
def score(
    events: Records, keys: Keys, sources: Any, weights: Records, traits: Records, values: Floats, reasons: Any
) -> None:
    """Write the evidence of each login and failure that has a key. `sources` is a table, and is written to."""
    for i in range(len(events)):
        event, own = events[i], traits[i]
        if keys[i] == NO_KEY or not event["outcome"] or not event["count"] or event["spoofable"]:
            continue
        now, user = event["time"], event["user"]
        slot = claim(sources[0], sources[1], keys[i], now)
        row = sources[1][slot]
        if event["outcome"] == FAILURE:
            count = _unreported(row, own["witness"], event["count"], now)
            if count:
                values[i] = _fail(row, user, own["invalid"], count, now, weights[own["habits"]])
                reasons[i] = FAILED_LOGIN
        else:
            values[i], why = _log_in(row, user, now)
            reasons[i] = why if values[i] or why == LOGIN_AFTER_FAILURES else 0
        # A flood of new addresses must not push out those with trust or failures.
        sources[0][slot]["worth"] += HOUR * min(row["failures"], 24)
        for k in range(ACCOUNTS):
            sources[0][slot]["worth"] += TRUST_HALF_LIFE * row["trust"][k]
