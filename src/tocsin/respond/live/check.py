"""Whether a watcher could protect, found without blocking or sending anything."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from tocsin.core.errors import TocsinError
from tocsin.core.units import format_duration
from tocsin.logs import LogReader, ReadOptions
from tocsin.respond.live.config import WatchConfig
from tocsin.respond.live.guard import ProtectedAddresses
from tocsin.respond.live.inputs import syslog
from tocsin.respond.live.inputs.feeds import LiveFeed
from tocsin.respond.live.inputs.log import service_of
from tocsin.respond.live.inputs.named import is_glob, matches
from tocsin.respond.live.inputs.timing import TOLERANCE, WIDEST_ZONE
from tocsin.respond.live.record import ALARM, Record
from tocsin.respond.live.responder import notice
from tocsin.respond.live.running import check_fit
from tocsin.respond.live.sinks import registry
from tocsin.respond.live.sinks.base import Sink
from tocsin.respond.live.sinks.webhook import WebhookSink
from tocsin.respond.live.state.manage import State
from tocsin.respond.live.state.store import DATABASE, is_locked
from tocsin.respond.live.watcher import File, read_settings
from tocsin.respond.policy.model import Policy

SAMPLE, LISTENING = 2**20, 3.0


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str


def _tried(subject: str, attempt: Callable[[], str | None]) -> Finding:
    try:
        return Finding(subject, True, attempt() or "")
    except (TocsinError, OSError) as error:
        return Finding(subject, False, str(error))


def check(
    policy: File,
    logs: Sequence[str],
    state: Path,
    config: Path | None = None,
    enforce: bool = False,
    decisions: Path | None = None,
    options: ReadOptions | None = None,
) -> Iterator[Finding]:
    """Look at all that `Watcher` would need with these arguments. A bad policy or configuration raises."""
    rules, settings = read_settings(policy, config)
    yield Finding("policy", True, f"per {rules.per}: {', '.join(rung.action for rung in rules.ladder)}")
    yield _tried("configuration", partial(_configuration, config, settings, rules, enforce))
    yield _tried("state", partial(_state, state, rules))
    if decisions:
        yield _tried("decisions", partial(_writable, decisions))
    running, options = (
        state.is_dir() and os.access(state, os.X_OK) and is_locked(state),
        options or ReadOptions(),
    )
    for name in logs:
        if service_of(name):
            yield _tried(name, partial(_service, name, options, running))
        elif is_glob(name) and not matches(name):
            yield Finding(name, False, "matches no file")
        else:  # of a glob's files, the one that is being written
            latest = max(matches(name), key=os.path.getmtime) if is_glob(name) else name
            yield _tried(name, partial(_file, Path(latest), options))
    sinks: list[Sink] = []
    actions = {rung.action for rung in rules.ladder}
    yield _tried(
        "notifications", lambda: ", ".join(sink.name for sink in registry.notifiers(settings)) or "none"
    )
    if enforce:
        found = _tried(
            "actions", lambda: sinks.extend(registry.enforcers(settings, actions, (), "", time.time))
        )
        yield from [_tried(sink.name, sink.check) for sink in sinks] if found.ok else [found]


def _configuration(path: Path | None, settings: WatchConfig, policy: Policy, enforce: bool) -> str:
    secret = settings.notify or settings.webhook or (settings.fleet and "@" in settings.fleet.url)
    if path and secret and path.stat().st_mode & 0o004:
        raise TocsinError("anyone can read the secrets in it; run chmod o-r", path)
    ProtectedAddresses(settings.protect, strict=enforce and policy.per == "source")
    return f"protects this host, its gateways{''.join(f', {own}' for own in settings.protect)}"


def _writable(path: Path) -> str:
    nearest = next(own for own in (path, *path.absolute().parents) if own.exists())
    if not os.access(nearest, os.W_OK):
        raise TocsinError("this user cannot write here", nearest)
    if not (room := os.statvfs(nearest)).f_bavail and room.f_blocks:
        raise TocsinError("the disk is full", nearest)
    return str(path)


def _state(folder: Path, policy: Policy) -> str:
    _writable(folder)
    if (folder / DATABASE).exists():
        with State(folder) as state:
            state.verify()
            check_fit(state, policy, replay=False)
    return f"{folder}{', where a watcher is running' * is_locked(folder)}"


def _file(path: Path, options: ReadOptions) -> str:
    """Read its first lines, which may hold a header, and its last."""
    if str(path) == "-" or path.is_fifo():
        return "a pipe, which is not read"
    reader = LogReader(str(path), options)
    with path.open("rb") as file:
        events = reader.feed(b"".join(file.readlines(SAMPLE)))
        if file.tell() < (size := path.stat().st_size):
            file.seek(max(file.tell(), size - SAMPLE))
            reader.clock.years = None
            events = reader.feed(file.read().partition(b"\n")[2])
    events, stats = pl.concat([events, reader.finish()]), reader.stats
    if stats.broken > stats.events:
        raise TocsinError(f"{stats.broken:,} of {stats.lines:,} lines are broken: {stats.first_problem}")
    if not len(events):
        return f"no event in the {stats.lines:,} lines that were read"
    age, written = time.time() - events["time"][-1].timestamp(), time.time() - path.stat().st_mtime
    if age < -TOLERANCE:
        raise TocsinError(f"its clock is {format_duration(-age)} ahead of this host; check it, and --tz")
    hint = "; if it is later than that, check --tz" * (1700 < age - written < WIDEST_ZONE)
    return f"{stats.format}; the last event is {format_duration(max(age, 0))} old{hint}"


def _service(name: str, options: ReadOptions, running: bool) -> str:
    if running and syslog.ADDRESS.fullmatch(name):
        return "the running watcher has the port"
    feed, deadline = LiveFeed([name], options, {}), time.monotonic() + LISTENING
    try:
        while not len(feed.poll()) and time.monotonic() < deadline and not feed.inputs[0].problem:
            time.sleep(0.05)
        if problem := feed.inputs[0].problem:
            raise TocsinError(problem)
        return "gives events" if feed.stats[0].events else f"no event within {LISTENING:g} s"
    finally:
        feed.close()


def send_test(config: WatchConfig) -> list[Finding]:
    """Send one message to each notification address, and to the webhook."""
    now = time.time()
    decision = notice(now, "This is a test. Alarms will arrive here.")
    record = Record(**vars(decision), id=0, kind=ALARM, made=now, watcher=f"test-{now:.0f}")
    sinks = [*registry.notifiers(config), *([WebhookSink(config.webhook)] if config.webhook else [])]
    if not sinks:
        raise TocsinError("the configuration has no `notify` and no `webhook`")
    return [_tried(sink.name, partial(sink.send, [record])) for sink in sinks]
