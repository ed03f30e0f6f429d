"""The arithmetic of `rarity`, which sets out the mathematics and the symbols."""

import math
from typing import Any

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.compiled import kernel, rule
from tocsin.core.units import DAY, HOUR, MINUTE
from tocsin.identify.records import CRITICAL, HIGH, NO_KEY, Keys, Records, reason
from tocsin.identify.table import claim, find

RATE = 2.0  # A: firings an hour that an intrusion adds, shared among the signatures that recur
NOVEL_RATE = 2.0  # and those that it adds of signatures never seen
FEWEST_KNOWN = 20.0  # a site with fewer recurring signatures has more that it has not yet shown
DRIFT = 4.0  # evidence that an hour takes away
SEVERITY_WEIGHT = (1.0, 0.25, 0.5, 1.0, 3.0, 30.0)  # none, then info to critical
NEW_CRITICAL = 12.0  # added for a critical rule that has never fired, so that it is enough by itself
TOGETHER = 30.0  # seconds within which firings are one burst
BURST_GAIN = 30.0  # how much faster an intrusion fires within a burst
NEGLIGIBLE = 0.1  # less evidence than this is not worth a row
TELLING = 1.5  # evidence that opens a burst
RECENT = 6  # firings that an entity remembers, to find a signature's partners
SUSPECT, SUSPECT_CREDIT = 10.0, 0.2  # above this CUSUM score, a firing teaches this much
RETRACTED = 15 * MINUTE  # and so do those this long before it
ROLLOUT = 30 * MINUTE  # over which a signature's arrivals on new entities are taken as its present rate
# Signatures are young for their first few hours. More than the usual number at once is a ruleset update.
YOUNG_HOURS, YOUNG_SPAN, YOUNG_USUAL, YOUNG_MOST = 4.0, 2 * HOUR, 8.0, 40.0
MEMORY = 60 * 24.0  # hours over which counts fade, so that a long history does not outweigh the present
NEVER_SEEN, RARE, NEW_HERE = reason("never seen"), reason("rare"), reason("new here")

# Each count is as it stood when the scope's clock showed `at` hours.
PAIR = np.dtype([("last", "f8"), ("credited", "f8"), ("hours", "f4"), ("at", "f4")], align=True)
SIGNATURE = np.dtype(
    [
        ("arrived", "f8"),  # when it last reached a new entity
        ("arrivals", "f4"),  # such arrivals, fading over ROLLOUT
        ("hours", "f4"),  # N, over all entities
        ("at", "f4"),
        ("entities", "f4"),  # D
        ("boost", "f4"),  # extra intrusion rate, from labels
        ("learned", "?"),  # the policy knows it
    ],
    align=True,
)
ENTITY = np.dtype(
    [
        ("last", "f8"),
        ("burst_last", "f8"),
        ("recent_at", "f8", RECENT),
        ("recent", "u4", RECENT),
        ("born", "f4"),  # on the scope's clock
        ("cusum", "f4"),
        ("burst", "f4"),  # signatures that have given evidence in this burst
        ("cursor", "u1"),
        ("known", "?"),
    ],
    align=True,
)
PARTNER = np.dtype([("together", "f4")])
SCOPE = np.dtype(
    [
        (name, "f8")
        for name in (
            "hours",  # T: observed, in the policy and since
            "last",
            "entities",  # E
            "pairs",  # the sum of D
            "known",  # signatures that recur
            "novel",  # signatures that quiet time showed once, which tell how often a new one comes
            "fresh",  # firings after an hour's silence
            "bursts",  # firings that opened or prolonged a burst
            "followed",  # firings within a burst that no partner explained
            "burst_gain",  # 1 for a single time scale
            "young",
            "adopted",  # signatures that the policy does not know and that have recurred, fading over a day
            "faded",  # when those two last did
            "robust",  # 1 if suspect stretches teach little
        )
    ]
)


@rule
def pair_key(first: Any, second: Any) -> Any:
    return (np.uint64(first) << np.uint64(32)) | np.uint64(second)


@rule
def _faded(row: Any, hours: float) -> float:
    if hours - row.at >= 24.0:
        row.hours, row.at = row.hours * math.exp((row.at - hours) / MEMORY), hours
    return float(row.hours)


@rule
def _remembered(hours: float) -> float:
    """About what is left of so many hours after fading, and one for the prior."""
    return 1.0 + min(hours / (1.0 + hours / (2.0 * MEMORY)), MEMORY)


@rule
def _rate(scope: Any, entity: Any, pair: Any, signature: Any) -> float:
    """r: the Gamma-Poisson rate of this signature on this entity, shrunk to its rate on the others."""
    watched, own = _remembered(scope.hours), _remembered(scope.hours - entity.born)
    others = max(0.0, signature.entities - (pair.hours > 0.0))
    elsewhere = max(0.0, signature.hours - pair.hours)
    shape = min(others, elsewhere) / scope.entities
    return float((pair.hours + shape) / max(own, watched * min(1.0, (others + 0.1) / (elsewhere + 0.1))))


@rule
def _surprise(scope: Any, entity: Any, pair: Any, signature: Any, event: Any, explained: float) -> float:
    """ln(1 + a / r) for a signature that fires after an hour of silence."""
    weight, now = SEVERITY_WEIGHT[event.severity], event.time
    a = RATE / max(scope.known, FEWEST_KNOWN)
    watched = _remembered(scope.hours) * scope.entities
    r = max(_rate(scope, entity, pair, signature), a / NOVEL_RATE * scope.novel / watched)
    if not signature.learned:
        # For days after a ruleset update, its rules turn up at rates that nobody knows yet.
        r += scope.adopted * HOUR / DAY / scope.entities * (1.0 if signature.hours >= 1.0 else a / NOVEL_RATE)
    share = (r * watched / (scope.fresh + 1.0) + (signature.entities + 0.1) / (scope.pairs + 1.0)) / 2
    if event.severity < CRITICAL:
        r += signature.arrivals * (HOUR / ROLLOUT) / scope.entities
    a = weight * a + signature.boost
    if now - entity.burst_last <= TOGETHER and scope.burst_gain > 1.0:
        a *= scope.burst_gain
        r += share * (scope.followed + 1.0) / (scope.bursts + 4.0) * HOUR / TOGETHER
    inverse = (r + explained * HOUR / TOGETHER) / a
    young = event.severity < HIGH and not signature.learned and signature.hours < YOUNG_HOURS
    if young and scope.young > YOUNG_USUAL:
        inverse += ((scope.young - YOUNG_USUAL) / 3.0) ** 2
    return math.log1p(1.0 / inverse)


@rule
def _in_burst(scope: Any, entity: Any, now: float, value: float, explained: float, credit: float) -> float:
    """One cause often fires several rules, also where they were never seen together. So each says less."""
    if now - entity.burst_last > TOGETHER:
        entity.burst = 0.0
    else:
        scope.followed += credit * (1.0 - explained)
    damped = value / math.sqrt(1.0 + entity.burst)
    entity.burst += min(1.0, value / 2.0)
    if value >= TELLING:
        entity.burst_last = now
        scope.bursts += credit
    return damped


@rule
def _explained(entity: Any, key: Any, now: float, signatures: Any, partners: Any) -> float:
    """The greatest chance with which a signature that has just fired here brings this one along."""
    chance = 0.0
    for k in range(RECENT):
        if now - entity.recent_at[k] <= TOGETHER and entity.recent[k] != key:
            together = partners[1][find(partners[0], pair_key(entity.recent[k], key))]["together"]
            hours = signatures[1][find(signatures[0], entity.recent[k])]["hours"] + 1.0
            chance = max(chance, min(1.0, (together - 1.0) / hours))  # once is no habit
    return chance


@rule
def _pair_up(entity: Any, key: Any, now: float, partners: Any) -> None:
    for k in range(RECENT):
        if now - entity.recent_at[k] <= TOGETHER and entity.recent[k] != key:
            for both in (pair_key(entity.recent[k], key), pair_key(key, entity.recent[k])):
                slot = claim(partners[0], partners[1], both, now)
                partners[1][slot]["together"] += 1.0
                partners[0][slot]["worth"] += DAY * partners[1][slot]["together"]


@rule
def _learn(scope: Any, pair: Any, signature: Any, now: float, credit: float) -> None:
    """Count an active hour."""
    if pair.hours == 0.0:
        signature.entities += 1.0
        signature.arrivals += 1.0
        scope.pairs += 1.0
    scope.known += signature.hours < 1.5 <= signature.hours + credit
    scope.adopted += not signature.learned and signature.hours < 2.5 <= signature.hours + credit
    scope.fresh += credit
    signature.hours += credit
    pair.hours += credit
    pair.credited = now


@rule
def _retract(entity: Any, owner: Any, now: float, pairs: Any, signatures: Any) -> None:
    """Take back most of what the last few minutes taught, now that they look like an intrusion."""
    for k in range(RECENT):
        slot, known = find(pairs[0], pair_key(owner, entity.recent[k])), find(signatures[0], entity.recent[k])
        if slot and known and now - entity.recent_at[k] <= RETRACTED and pairs[1][slot]["hours"] >= 0.99:
            pairs[1][slot]["hours"] -= 1.0 - SUSPECT_CREDIT
            signatures[1][known]["hours"] -= 1.0 - SUSPECT_CREDIT
            pairs[0][slot]["touched"] = signatures[0][known]["touched"] = True


@kernel
def score(
    events: Records,
    keys: Keys,
    scopes: Records,
    entities: tuple[Records, Records],
    pairs: tuple[Records, Records],
    signatures: tuple[Records, Records],
    partners: tuple[Records, Records],
    values: Floats,
    reasons: Any,
) -> None:
    """Write each event's evidence and its reason, and learn from it. All the tables are written to."""
    scope = scopes[0]
    for i in range(len(events)):
        event = events[i]
        now, key = event["time"], event["signature"]
        if 0.0 < scope["last"] < now:
            scope["hours"] += min(now - scope["last"], DAY) / HOUR
        scope["last"] = now
        if keys[i] == NO_KEY:
            continue
        slot = claim(pairs[0], pairs[1], pair_key(keys[i], key), now)
        pair = pairs[1][slot]
        pairs[0][slot]["worth"] += DAY * min(pair["hours"], 30.0)
        silence, pair["last"] = now - pair["last"], now
        if now - pair["credited"] < HOUR:
            continue
        if now - scope["faded"] >= MINUTE:
            scope["young"] *= math.exp((scope["faded"] - now) / YOUNG_SPAN)
            scope["adopted"] *= math.exp((scope["faded"] - now) / DAY)
            scope["faded"] = now
        entity = entities[1][claim(entities[0], entities[1], keys[i], now)]
        if not entity["known"]:
            entity["known"], entity["born"] = True, scope["hours"]
            scope["entities"] = entities[0][0]["next"] - 1
        slot = claim(signatures[0], signatures[1], key, now)
        signature = signatures[1][slot]
        signatures[0][slot]["worth"] += DAY * min(signature["hours"], 30.0)
        if signature["arrivals"]:
            left = signature["arrivals"] * math.exp(min(0.0, signature["arrived"] - now) / ROLLOUT)
            signature["arrivals"] = left if left > 1e-4 else 0.0
        signature["arrived"] = now
        here, anywhere = _faded(pair, scope["hours"]), _faded(signature, scope["hours"])
        cusum = max(0.0, entity["cusum"] - DRIFT * (now - entity["last"]) / HOUR)
        # A rule that goes on firing is part of the site, however it began.
        suspect = scope["robust"] > 0.0 and cusum > SUSPECT and now - pair["credited"] > 6 * HOUR
        credit = SUSPECT_CREDIT if suspect else 1.0
        if silence >= HOUR:
            explained = _explained(entity, key, now, signatures, partners)
            value = _surprise(scope, entity, pair, signature, event, explained)
            value = _in_burst(scope, entity, now, value, explained, credit)
            values[i] = value + NEW_CRITICAL * (event["severity"] == CRITICAL and anywhere == 0.0)
            if values[i] >= NEGLIGIBLE:
                reasons[i] = RARE if here > 0.0 else NEW_HERE if anywhere > 0.0 else NEVER_SEEN
            if scope["robust"] and cusum <= SUSPECT < cusum + values[i]:
                suspect, credit = True, SUSPECT_CREDIT
                _retract(entity, keys[i], now, pairs, signatures)
            cusum = min(cusum + values[i], SUSPECT + DRIFT)
        entity["cusum"], entity["last"] = cusum, now
        if not signature["learned"] and anywhere < YOUNG_HOURS and not (suspect and scope["entities"] > 1):
            scope["young"] = min(YOUNG_MOST, scope["young"] + 1.0)
        _learn(scope, pair, signature, now, credit)
        if not suspect:
            _pair_up(entity, key, now, partners)
        entity["recent"][entity["cursor"]], entity["recent_at"][entity["cursor"]] = key, now
        entity["cursor"] = (entity["cursor"] + 1) % RECENT
