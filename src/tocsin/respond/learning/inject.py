"""Made-up intrusions, mixed into real events where no labelled ones are at hand.

They know nothing of any rule. Each lasts an hour at most, and is loud, stealthy or slow. On a site it keeps
to one host; half of its signatures were never seen, and the rest are drawn evenly from those that were. Per
source, it guesses passwords, or probes a web site, from an address of its own.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from tocsin.core.units import HOUR, MINUTE
from tocsin.identify.encode import Encoder, source_key
from tocsin.identify.records import EVENT, FAILURE, Records
from tocsin.identify.requests import Answer, Asked
from tocsin.respond.history import Site, elapsed
from tocsin.respond.windows import IGNORE, INTRUSION, Window, of_kind

SPACING = 4 * HOUR
MOST = 36
BACKGROUND = 300_000  # they go into this many of a site's latest events, which is plenty
# Signatures, the seconds that they are spread over, and how often each fires.
STYLES = {"loud": (12, MINUTE, 40), "stealthy": (6, 2 * MINUTE, 1), "slow": (10, 40 * MINUTE, 1)}
# Seconds between guesses, and the accounts tried.
GUESSERS = {"loud": (20, 20), "stealthy": (60, 20), "slow": (180, 1)}


def _alerts(style: str, number: int, known: Any, encoder: Encoder, rng: np.random.Generator) -> Records:
    distinct, span, repeats = STYLES[style]
    unseen = [encoder.signatures.key(f"(injected {number}.{k})") for k in range(distinct)]
    signatures = np.where(rng.random(distinct) < 0.5, unseen, rng.choice(known, distinct))
    events = np.zeros(distinct * repeats, EVENT)
    events["signature"], events["time"] = signatures.repeat(repeats), rng.uniform(0, span, len(events))
    events["time"] -= events["time"].min()
    return events


def _guesses(style: str, encoder: Encoder, rng: np.random.Generator) -> Records:
    gap, accounts = GUESSERS[style]
    events = np.zeros(int(HOUR // gap), EVENT)
    events["time"], events["outcome"] = np.arange(len(events)) * gap, FAILURE
    events["user"] = 1 + rng.integers(accounts, size=len(events))
    names = [encoder.signatures.key(f"(injected) failed password{end}") for end in ("", " for invalid user")]
    events["signature"] = np.take(names, events["user"] % 2 == 0)
    return events


def _probes(style: str, encoder: Encoder, rng: np.random.Generator) -> Records:
    gap = GUESSERS[style][0]
    events = np.zeros(int(HOUR // gap), EVENT)
    events["time"], events["signature"] = (
        np.arange(len(events)) * gap,
        encoder.signatures.key("(injected) probe"),
    )
    events["request"] = rng.choice([Asked.PAGE, Asked.SCRIPT, Asked.PANEL], len(events))
    events["path"], events["answer"] = rng.integers(2**32, size=len(events)), Answer.MISSING
    return events


def inject(site: Site, encoder: Encoder, per_source: bool, rng: np.random.Generator) -> Site:
    """The site's latest events, with injected intrusions as their only labelled ones."""
    real = site.events[-BACKGROUND:]
    known, hosts = np.unique(real["signature"]), np.unique(real["host"])
    clock = elapsed(real)
    count = int(np.clip(clock[-1] // SPACING, len(STYLES), MOST))
    moments = (np.arange(count) + rng.uniform(0.3, 0.7, count)) * max(SPACING, clock[-1] / count)
    beyond = np.maximum(0, moments - clock[-1])
    starts, logged = (np.interp(moments, clock, real[name]) + beyond for name in ("time", "log_time"))
    make, service = None, real["service"][-1] * per_source
    for kind, like in ((_probes, real["request"] > 0), (_guesses, real["outcome"] == FAILURE)):
        if per_source and like.any():
            make, service = kind, real["service"][like][-1]
    taken = of_kind(site.windows, (INTRUSION, IGNORE))
    parts: list[Records] = []
    windows = []
    for number in range(count):
        if any(w.start - HOUR <= logged[number] <= w.until + HOUR for w in taken if w.whole):
            continue
        style, source = list(STYLES)[len(parts) % len(STYLES)], f"198.18.0.{number + 1}"
        events = make(style, encoder, rng) if make else _alerts(style, number, known, encoder, rng)
        events["service"] = service
        events["log_time"] = events["time"] + logged[number]
        events["time"] += starts[number]
        events["count"], events["host"] = 1, rng.choice(hosts)
        events["source"] = source_key(source) if per_source else 0
        parts.append(np.sort(events, order="time"))
        end = logged[number] + HOUR
        windows.append(Window(logged[number], end, INTRUSION, site.name, source if per_source else None))
    added = np.concatenate([real[:0], *parts])
    mixed = np.insert(real, np.searchsorted(real["time"], added["time"], side="right"), added)
    return replace(site, events=mixed, windows=windows)
