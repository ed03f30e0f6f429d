"""What every live input does: hand on whole lines, and say where it stands."""

import os
import select
import time
from typing import Any

from tocsin.logs.envelopes.lines import MAX_LINE_BYTES

CHUNK = 2 * 2**20


class Follower:
    """Holds back a half-written line. `behind` says that there is more to read at once.

    `problem` says why it cannot read just now, and `losses` collects what it knows to be lost for good.
    """

    def __init__(self, name: str):
        self.name, self.half, self.behind, self.ended = name, b"", False, False
        self.problem: str | None = None
        self.losses: list[str] = []

    def read(self) -> bytes:
        fresh = self._read()  # which may end the half line
        cut = fresh.rfind(b"\n") + 1
        if len(fresh) - cut + len(self.half) * (not cut) > 2 * MAX_LINE_BYTES or self.ended:
            cut = len(fresh)  # the reader drops an overlong line without keeping it
        elif not cut:
            self.half += fresh
            return b""
        whole, self.half = self.half + memoryview(fresh)[:cut], fresh[cut:]
        return whole

    def _read(self) -> bytes:
        raise NotImplementedError

    def skip_to_end(self) -> bytes:
        """Pass over what is there, and return the first lines, which may hold a header."""
        return b""

    def save(self) -> dict[str, Any]:
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from a saved position, if there is such a thing."""

    def close(self) -> None:
        """Let go of the input."""


def read_pipe(descriptor: int) -> tuple[bytes, bool]:
    """What a pipe holds now, and whether it has ended."""
    parts: list[bytes] = []
    size, deadline = 0, time.monotonic() + 0.1
    while size < CHUNK and time.monotonic() < deadline:
        if not select.select([descriptor], [], [], 0.005 if parts else 0)[0]:
            break
        if not (part := os.read(descriptor, CHUNK)):
            return b"".join(parts), True
        parts.append(part)
        size += len(part)
    return b"".join(parts), False


class PipeFollower(Follower):
    """Standard input, or a named pipe."""

    def __init__(self, name: str):
        super().__init__(name)
        # Holding a named pipe open for writing too keeps it alive between its writers.
        own = name != "-" and not name.startswith(("/dev/", "/proc/"))
        self._fd = os.dup(0) if name == "-" else os.open(name, os.O_RDWR if own else os.O_RDONLY)

    def _read(self) -> bytes:
        data, self.ended = read_pipe(self._fd)
        self.behind = len(data) >= CHUNK and not self.ended
        return data

    def close(self) -> None:
        os.close(self._fd)
