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
