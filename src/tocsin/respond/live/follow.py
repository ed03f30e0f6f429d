"""Following a growing file through rotation, or a pipe, and handing on whole lines.

A file is known by its content: its first bytes, and those just before the offset. So truncation shows even
when the file has grown past the old offset, and the unread rest is found in whichever rotated copy holds it.
"""

import base64
import contextlib
import glob
import logging
import os
import re
import select
import stat
import time
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from tocsin.core.errors import TocsinError
from tocsin.core.tables import PARQUET, open_bytes
from tocsin.logs.envelopes.lines import MAX_LINE_BYTES

log = logging.getLogger("tocsin")

CHUNK = 2 * 2**20
MARK = 1024
GZIP = b"\x1f\x8b"
# What logrotate and its kin add to a name: .1, -20260303, .1.gz, .old
_ROTATED = re.compile(r"[._-](\d[\dT:._-]*|old|bak|prev|rotated)(\.gz)?")
OPENING = 12


def _shape(line: bytes) -> bytes:
    """How a line opens, apart from its date."""
    return re.sub(rb"^[A-Z][a-z]{2}|[0-9 ]", b"0", line[:OPENING])


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


class Follower:
    """Holds back a half-written line. `behind` says that there is more to read at once."""

    def __init__(self, name: str):
        self.name, self.half, self.behind, self.ended = name, b"", False, False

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

    def save(self) -> dict[str, Any]:
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from a saved position, if there is such a thing."""

    def close(self) -> None:
        """Let go of the input."""


class PipeFollower(Follower):
    """Standard input, or a named pipe."""

    def __init__(self, name: str):
        super().__init__(name)
        # Holding a named pipe open for writing too keeps it alive between its writers.
        own = name != "-" and not name.startswith(("/dev/", "/proc/"))
        self._fd = os.dup(0) if name == "-" else os.open(name, os.O_RDWR if own else os.O_RDONLY)

    def _read(self) -> bytes:
        parts: list[bytes] = []
        size, deadline = 0, time.monotonic() + 0.1
        while not self.ended and size < CHUNK and time.monotonic() < deadline:
            if not select.select([self._fd], [], [], 0.005 if parts else 0)[0]:
                break
            parts.append(os.read(self._fd, CHUNK))
            size, self.ended = size + len(parts[-1]), not parts[-1]
        self.behind = size >= CHUNK and not self.ended
        return b"".join(parts)

    def close(self) -> None:
        os.close(self._fd)


class FileFollower(Follower):
    """A file by its name, which may not exist yet."""

    def __init__(self, name: str):
        super().__init__(name)
        self.path = Path(name)
        self.offset, self.head, self.tail = 0, b"", b""
        self._opening = b""  # of the last whole line
        self._file: BinaryIO | None = None
        self._opened = contextlib.ExitStack()
        self._live = False  # whether `_file` was opened under the followed name
        self._known = [self._identity(copy) for copy in self._copies()]
        if not self.path.exists():
            log.warning("%s does not exist; waiting for it", name)
        elif self._start(self.path, raw=True).startswith((GZIP, PARQUET)):
            raise TocsinError("a compressed or Parquet file cannot be followed; add --replay", name)

    def skip_to_end(self) -> bytes:
        """Pass over what is there, and return the first lines, which may hold a header."""
        if not self.path.exists():
            return b""
        with self.path.open("rb") as file:
            self.head = file.read(MARK)
            start = self.head + file.read(2**16)
            end = file.seek(0, os.SEEK_END)
            file.seek(max(0, end - 2**16))
            last = file.read(end - file.tell())
        whole = last[: last.rfind(b"\n") + 1]
        self.offset, self.tail = end - len(last) + len(whole), whole[-MARK:]
        self.head = self.head[: self.offset]
        return start[: start.rfind(b"\n") + 1]

    def _copies(self) -> list[Path]:
        """The rotated copies beside the file, oldest first."""
        found = []
        for copy in self.path.parent.glob(glob.escape(self.path.name) + "?*"):
            if suffix := _ROTATED.fullmatch(copy.name[len(self.path.name) :]):
                # On a tie of times, .2 is older than .1, and dates sort by name.
                number = int(suffix[1]) if suffix[1].isdecimal() and len(suffix[1]) < 6 else 0
                with contextlib.suppress(OSError):
                    found.append((copy.stat().st_mtime_ns, -number, copy))
        return [copy for *_, copy in sorted(found)]

    @staticmethod
    def _start(path: Path, raw: bool = False) -> bytes:
        try:
            with path.open("rb") if raw else open_bytes(path) as file:
                return file.read(MARK)
        except (FileNotFoundError, TocsinError):
            return b""

    def _identity(self, copy: Path) -> list[int]:
        start = self._start(copy)
        return [copy.stat().st_ino if copy.exists() else 0, len(start), zlib.crc32(start)]

    def _is_known(self, copy: Path) -> bool:
        start = self._start(copy)
        inode = self._identity(copy)[0]
        return not start or any(
            size and zlib.crc32(start[:size]) == crc and (inode == known or copy.suffix == ".gz")
            for known, size, crc in self._known
        )

    def _holds_position(self, file: BinaryIO) -> bool:
        file.seek(0)
        if file.read(len(self.head)) != self.head:
            return False
        file.seek(self.offset - len(self.tail))
        return file.read(len(self.tail)) == self.tail

    def _try(self, path: Path) -> bool:
        """Open a file if it is the one that the position belongs to."""
        self.close()
        self._live = path == self.path
        try:
            self._file = self._opened.enter_context(path.open("rb", 0) if self._live else open_bytes(path))
            if self._holds_position(self._file):
                return True
        except FileNotFoundError:
            pass
        except TocsinError as error:
            log.warning("%s", error)
        self.close()
        return False

    def _locate(self) -> None:
        """Open what is to be read next: the rest of the present file, an unread copy, or the new file."""
        unread = [copy for copy in self._copies() if not self._is_known(copy)]
        if self.offset:
            if self._try(self.path) or any(self._try(copy) for copy in unread):
                return
            if not self.path.exists():
                return  # between a rename and the new file
            log.warning("%s was truncated or replaced, and no rotated copy holds its end", self.name)
            self._turn_over()
        # A copy that is still the start of the live file is a copytruncate in progress.
        live = self._start(self.path, raw=True)
        for copy in unread:
            if not live.startswith(self._start(copy)) and self._try(copy):
                return
        self._try(self.path)

    def _turn_over(self) -> None:
        self.offset, self.head, self.tail = 0, b"", b""
        self.close()

    def _replaced(self, file: BinaryIO) -> bool:
        """Whether the writer has moved on to a new file under the name. Until it has, it may add to the old."""
        try:
            named = self.path.stat()
        except FileNotFoundError:
            return False
        return named.st_size > 0 and (not self._live or not os.path.samestat(named, os.fstat(file.fileno())))

    def _read(self) -> bytes:
        self.behind = False
        if self._file is None or (self._live and not self.offset):
            self._locate()
        if (file := self._file) is None:
            return b""
        done = self._replaced(file)  # asked before the read, so that nothing is written in between
        file.seek(self.offset)
        data = file.read(CHUNK)
        if self._live and not self._holds_position(file):
            self.close()
            self.behind = True
            return b""
        if self.half and not self.offset:
            # The half line goes on in the new file, unless that starts with a line of its own.
            if len(data) < OPENING and self._live and not done and b"\n" not in data:
                return b""
            known = self.half if len(self.half) >= OPENING else self._opening
            self.half += b"\n" * (len(data) >= OPENING and _shape(data) == _shape(known))
        last = data.rfind(b"\n")
        if start := data.rfind(b"\n", 0, max(last, 0)) + 1:
            self._opening = data[start : start + OPENING]
        self.offset += len(data)
        self.head, self.tail = self.head + data[: MARK - len(self.head)], (self.tail + data[-MARK:])[-MARK:]
        self.behind = len(data) == CHUNK or done
        if not data and (done or (not self._live and self._has_later_copy(file))):
            self._known = [
                *self._known,
                [os.fstat(file.fileno()).st_ino, len(self.head), zlib.crc32(self.head)],
            ]
            present = {self._identity(copy)[0] for copy in self._copies()}
            self._known = [known for known in self._known[:-64] if known[0] in present] + self._known[-64:]
            self._turn_over()
            self.behind = True
        elif not data and self._live and self._has_later_copy(file):
            self._live = False
        return data

    def _has_later_copy(self, file: BinaryIO) -> bool:
        """Whether the name has been rotated again, while this file is no longer the one under it."""
        own = os.fstat(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(own, self.path.stat()):
                return False
        return any(
            self._identity(copy)[0] != own.st_ino and not self._is_known(copy) for copy in self._copies()
        )

    def save(self) -> dict[str, Any]:
        parts = {"head": self.head, "tail": self.tail, "half": self.half, "opening": self._opening}
        return {"offset": self.offset, "known": self._known, **{k: _text(v) for k, v in parts.items()}}

    def restore(self, state: dict[str, Any]) -> None:
        if state:
            self.offset, self._known = state["offset"], state["known"]
            parts = (base64.b64decode(state[name]) for name in ("head", "tail", "half", "opening"))
            self.head, self.tail, self.half, self._opening = parts

    def close(self) -> None:
        self._opened.close()
        self._file = None


def follow(name: str) -> Follower:
    """The follower that suits this name. "-" is standard input."""
    if Path(name).is_dir():
        raise TocsinError("this is a folder; name the log files in it", name)
    piped = name == "-" or (Path(name).exists() and not stat.S_ISREG(Path(name).stat().st_mode))
    return PipeFollower(name) if piped else FileFollower(name)
