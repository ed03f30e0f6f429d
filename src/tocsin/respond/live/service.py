"""A watcher as a process: its signals, its standard error, and what systemd is told."""

import ctypes
import logging
import mmap
import os
import re
import signal
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from tocsin.respond.live.inputs.log import service_of
from tocsin.respond.live.inputs.named import is_glob
from tocsin.respond.live.sinks.local import Printer
from tocsin.respond.live.watcher import Watcher, log

_LIBRARY = re.compile(r"^(\w+)-(\w+) r-.p .*\.so[.\d]*\n(?:.*\n)*?Anonymous: +(\d+)", re.MULTILINE)


class Systemd:
    """The readiness protocol: datagrams to the socket that the environment names, if it names one."""

    def __init__(self) -> None:
        self._address = os.environ.pop("NOTIFY_SOCKET", "")  # no command may speak for the watcher
        self._every, self._last = min(int(os.environ.get("WATCHDOG_USEC", 10**7)) / 4e6, 2.5), 0.0

    def tell(self, message: str) -> None:
        if self._address:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as own, suppress(OSError):
                own.setblocking(False)
                own.sendto(
                    message.encode(), "\0" + self._address[1:] if self._address[0] == "@" else self._address
                )

    def alive(self, faults: Mapping[str, str]) -> None:
        """Call it from the loop itself, so that a loop that hangs is restarted."""
        if time.monotonic() - self._last > self._every:
            self._last = time.monotonic()
            self.tell(
                f"WATCHDOG=1\nSTATUS={' '.join('; '.join(faults.values()).split())[:1000] or 'healthy'}"
            )


@lru_cache(maxsize=1)
def shed_memory(period: float) -> None:
    """Once a period, give back what starting or a backlog took: freed heap, and libraries' pages, such as LLVM's.

    Only pages that are the same as on disk are dropped, so any that is needed again is simply mapped again.
    """
    with suppress(OSError, AttributeError):  # this is for Linux with glibc
        libc, maps = ctypes.CDLL(None), Path("/proc/self/smaps").read_text(errors="replace")
        libc.malloc_trim(0)
        for start, end, changed in _LIBRARY.findall(maps):
            if changed == "0":
                size = ctypes.c_size_t(int(end, 16) - int(start, 16))
                libc.madvise(ctypes.c_void_p(int(start, 16)), size, mmap.MADV_DONTNEED)


@contextmanager
def signals(stop: Callable[[], None], reload: Callable[[], None]) -> Iterator[None]:
    actions = {signal.SIGINT: stop, signal.SIGTERM: stop, signal.SIGHUP: reload}
    before = {
        number: signal.signal(number, lambda got, _: actions[signal.Signals(got)]()) for number in actions
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Unblocking(logging.Handler):
    """Writes to standard error in a thread. If its reader stalls, the oldest lines are dropped."""

    def __init__(self) -> None:
        super().__init__()
        self._lines, self._ready = deque[str | None](maxlen=10_000), threading.Event()
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        self._lines.append(f"tocsin: {record.getMessage()}\n")
        self._ready.set()

    def _write(self) -> None:
        while self._ready.wait():
            self._ready.clear()
            while self._lines:
                if (line := self._lines.popleft()) is None:
                    return
                with suppress(OSError):
                    os.write(2, line.encode(errors="replace"))

    def finish(self) -> None:
        self._lines.append(None)
        self._ready.set()
        self._thread.join(1)


@contextmanager
def unblocking_log() -> Iterator[None]:
    handler, root = _Unblocking(), logging.getLogger()
    before, root.handlers = root.handlers, [handler]
    try:
        yield
    finally:
        handler.finish()
        root.handlers = before


def default_state(policy: Path, first_log: str) -> Path:
    """$TOCSIN_STATE, or else a folder beside the policy that is named after it and the log."""
    name = "stdin" if first_log == "-" else Path(first_log).name
    if service_of(first_log) or is_glob(first_log):
        name = re.sub(r"[^\w.-]+", "_", first_log)[-100:]
    return Path(os.environ.get("TOCSIN_STATE") or policy.with_name(f"{policy.stem}.{name}.state"))


def serve(policy: Path, logs: list[str], *, printing: bool, **settings: Any) -> dict[str, Any]:
    """Run a `Watcher` with these settings until its input ends or a signal stops it. Returns its last status."""
    stop, reload, systemd = threading.Event(), threading.Event(), Systemd()
    # Once its reader has gone a dry run has no purpose, but blocking has.
    printer = Printer(lambda: None if watcher.responder.enforce else stop.set())

    def alive() -> None:
        if not watcher.feed.behind and not watcher.replay:
            shed_memory(time.monotonic() // 60)
        systemd.alive(watcher.health.faults)
        if reload.is_set():
            reload.clear()
            watcher.reload()

    with signals(stop.set, reload.set), unblocking_log():
        with Watcher(policy, logs, sinks=[printer] * printing, **settings) as watcher:
            if not watcher.replay:
                dry = "a dry run: nothing is blocked or run without --enforce"
                mode = "enforcing" if watcher.responder.enforce else dry
                log.warning("watching, with state in %s; %s", watcher.state.folder, mode)
            systemd.tell("READY=1")
            watcher.run(stop, alive=alive)
            systemd.tell("STOPPING=1")
        status = watcher.status()
        read, made = sum(status["events"].values()), sum(status["decisions"].values())
        log.warning("%s", f"{read:,} events, {status['late_events']:,} too late; {made:,} decisions")
    return status
