"""Whatever keeps a watcher from protecting, said once when it starts and shown for as long as it lasts."""

import logging
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tocsin.core.units import HOUR, MINUTE, format_duration
from tocsin.logs import ReadStats
from tocsin.respond.live.config import WatchConfig
from tocsin.respond.live.inputs.named import Input

log = logging.getLogger("tocsin")

SAMPLE = 20  # lines over which parsing is judged
GRACE = 15.0  # seconds for which an input may be away, as it is during a rotation
SHOWN = MINUTE  # for how long a mishap that is over counts, so that a scrape sees it


@dataclass
class _InputHealth:
    seen: ReadStats
    judged: ReadStats
    line_at: float
    event_at: float
    broken: str | None = None
    away_since: float | None = None
    healthy: bool = True


class Health:
    """`faults` holds a sentence for each present fault, by a key that stays the same while it lasts."""

    def __init__(self, inputs: Iterable[Input], now: float):
        self.pulses = {own.name: _InputHealth(own.stats, own.stats, now, now) for own in inputs}
        self.faults: dict[str, str] = {}
        self._mishaps: dict[str, float] = {}
        self._clock_alarms: dict[str, float] = {}

    def check(
        self,
        config: WatchConfig,
        inputs: Iterable[Input],
        others: Mapping[str, str],
        mishaps: list[str],
        now: float,
    ) -> list[str]:
        """Add the inputs' faults to the `others`, and return what is news."""
        faults, moment = dict(others), time.monotonic()
        for own in inputs:
            found = self._input_faults(config, own, now)
            self.pulses[own.name].healthy = not found
            faults |= {f"{own.name} {kind}": f"{own.name} {text}" for kind, text in found.items()}
            for each in own.logs.values():
                mishaps += [f"{each.follower.name} {text}" for text in dict.fromkeys(each.follower.losses)]
                each.follower.losses.clear()
        news = [text for key, text in faults.items() if key not in self.faults and self._is_news(key, moment)]
        for key in self.faults.keys() - faults.keys() - self._mishaps.keys():
            log.warning("this has passed: %s", self.faults[key])
        self._mishaps = {text: at for text, at in self._mishaps.items() if moment - at < SHOWN}
        self._mishaps |= dict.fromkeys(mishaps, moment)
        self.faults = faults | {text: text for text in self._mishaps}
        for text in news + mishaps:
            log.error("%s", text)
        return news + mishaps

    def _is_news(self, key: str, moment: float) -> bool:
        """One sender with a wrong clock, among others, makes that fault come and go with each line."""
        if not key.endswith(" clock"):
            return True
        if news := moment - self._clock_alarms.get(key, -HOUR) >= HOUR:
            self._clock_alarms[key] = moment
        return news

    def _input_faults(self, config: WatchConfig, own: Input, now: float) -> dict[str, str]:
        pulse, seen, problem = self.pulses[own.name], own.stats, own.problem
        pulse.line_at = now if seen.lines > pulse.seen.lines else min(pulse.line_at, now)
        pulse.event_at = now if seen.events > pulse.seen.events else min(pulse.event_at, now)
        pulse.seen, pulse.away_since = seen, (pulse.away_since or time.monotonic()) if problem else None
        lines, broken = seen.lines - pulse.judged.lines, seen.broken - pulse.judged.broken
        # Alerts may be a few lines in a hundred, so set the broken ones against those that gave an event.
        if lines >= SAMPLE and (telling := broken + seen.events - pulse.judged.events) >= SAMPLE:
            text = f"has stopped parsing: {broken:,} of its last {lines:,} lines are broken"
            pulse.judged, pulse.broken = seen, text if 2 * broken > telling else None
        faults = {
            "broken": pulse.broken,
            "away": problem if pulse.away_since and time.monotonic() - pulse.away_since >= GRACE else None,
            "clock": next(filter(None, (each.timing.problem(now) for each in own.logs.values())), None),
        }
        silent, barren = config.silent_after, config.no_events_after
        if silent and now - pulse.line_at > silent:
            faults["silent"] = f"has been silent for {format_duration(silent)}"
        elif barren and now - pulse.event_at > barren:
            faults["barren"] = f"has lines, but none has given an event for {format_duration(barren)}"
        return {kind: text for kind, text in faults.items() if text}
