"""Past logs, read once and held as numbers, with their labels."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.core.units import DAY
from tocsin.identify.encode import Encoder
from tocsin.identify.records import CHUNK, EVENT, Records, append
from tocsin.logs import ReadOptions, merge_by_time, stream_events
from tocsin.respond.guards import GuardSettings
from tocsin.respond.intake import Intake
from tocsin.respond.policy.tuning import Tuning
from tocsin.respond.scope import scopes_of
from tocsin.respond.windows import Window, merged, read_incidents, stamp

File = str | PathLike[str]
Logs = File | Sequence[File] | pl.DataFrame
Incidents = File | Sequence[Window] | None

ONE_SITE = "site"
MAX_EVENTS = 50_000_000
log = logging.getLogger("tocsin")


@dataclass(frozen=True)
class Site:
    """One timeline. `late` and `wild` count the lines that the clock dropped, and those that it moved."""

    name: str
    events: Records
    windows: list[Window] = field(default_factory=list)
    late: int = 0
    wild: int = 0

    @property
    def start(self) -> float:
        return float(self.events["log_time"].min())

    @property
    def end(self) -> float:
        return float(self.events["log_time"].max())


@dataclass(frozen=True)
class History:
    sites: list[Site]
    encoder: Encoder
    missed_windows: int = 0
    """Labelled windows that miss the logs."""


def elapsed(events: Records) -> Floats:
    """The observed seconds up to each event. A silence counts for a day at most: the sensor may have been off."""
    return np.minimum(np.diff(events["time"], prepend=events["time"][:1]), DAY).cumsum()


def observed(events: Records, without: Iterable[Window] = ()) -> float:
    """The observed seconds that lie outside the windows. One that holds for one source or host takes none."""
    if not len(events):
        return 0.0
    clock, log_time = elapsed(events), np.maximum.accumulate(events["log_time"])
    windows = merged(Window(w.start, w.until, "") for w in without if w.whole)
    lost = sum(np.diff(np.interp([window.start, window.end], log_time, clock))[0] for window in windows)
    return max(0.0, float(clock[-1] - lost))


def read_site(name: str, batches: Iterable[pl.DataFrame], intake: Intake) -> Site:
    events = np.zeros(0, EVENT)
    for batch in batches:
        for some in batch.iter_slices(CHUNK):
            append(events, intake.take(some))
        if len(events) > MAX_EVENTS:
            raise TocsinError(f"there are over {MAX_EVENTS:,} alerts; give a shorter stretch of the logs")
    append(events, intake.release())
    site = Site(name, events, late=int(intake.clock.read("late")), wild=int(intake.clock.read("wild")))
    if site.late:
        log.warning("%s: passed over %s lines that came more than 2 minutes late", name, f"{site.late:,}")
    if site.wild:
        log.warning("%s: counted %s lines with a wild timestamp at the time they arrived", name, site.wild)
    return site


def load_history(
    logs: Logs,
    incidents: Incidents = None,
    *,
    per: str = "site",
    site_per_file: bool = False,
    options: ReadOptions | None = None,
    tuning: Tuning | None = None,
    encoder: Encoder | None = None,
    settings: GuardSettings | None = None,
) -> History:
    """Read log files, or a table of events, into one timeline or one for each site."""
    options, encoder = options or ReadOptions(), encoder or Encoder()
    windows = (
        read_incidents(incidents, options.tz) if isinstance(incidents, str | PathLike) else incidents or []
    )
    if not any(scope.field == "source" for scope in scopes_of(per).values()):
        windows = [replace(window, source=None) for window in windows]
    if isinstance(logs, pl.DataFrame):
        sites, own_names = [read_site(ONE_SITE, [logs], Intake(encoder, tuning, settings))], []
    else:
        paths = [Path(path) for path in ([logs] if isinstance(logs, str | PathLike) else logs)]
        own_names = [path.name.partition(".")[0] for path in paths]
        groups: dict[str, list[int]] = {}
        for k, name in enumerate(own_names):
            groups.setdefault(name if site_per_file or len(set(own_names)) == 1 else ONE_SITE, []).append(k)
        sites, streams = [], stream_events(paths, options, ahead=True).each() if paths else []
        for name, files in groups.items():
            sites.append(
                read_site(name, merge_by_time([streams[k] for k in files]), Intake(encoder, tuning, settings))
            )
            if not len(sites[-1].events):
                raise TocsinError("there are no alerts in it", ", ".join(str(paths[k]) for k in files))
    if not sites or not len(sites[0].events):
        raise TocsinError("there are no alerts to work from")
    sites = [
        _labelled(site, windows, [site.name] if site_per_file else own_names, site_per_file) for site in sites
    ]
    if windows and not any(site.windows for site in sites):
        spans = "; ".join(f"{site.name} from {stamp(site.start)} to {stamp(site.end)}" for site in sites[:5])
        log.warning("no incident falls within the logs (%s). Check the site names and time zone", spans)
    return History(sites, encoder, len(windows) * (not any(site.windows for site in sites)))


def _labelled(site: Site, windows: Sequence[Window], names: Sequence[str], strict: bool) -> Site:
    """Give a site its windows. On a merged timeline, site names count only if some match a file's name."""
    own = {name.casefold() for name in names}
    by_name = strict or any(window.site.casefold() in own for window in windows if window.site)
    start, end = site.start, site.end
    return replace(
        site,
        windows=[
            replace(window, site=site.name)
            for window in windows
            if (not by_name or not window.site or window.site.casefold() in own)
            and window.start <= end
            and window.until >= start
        ],
    )
