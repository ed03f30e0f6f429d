"""Following a growing file through rotation.

A file is known by its content: its first bytes, and those just before the offset. So truncation shows even
when the file has grown past the old offset, and the unread rest is found in whichever rotated copy holds it.
"""

import base64
import contextlib
import logging
import os
import re
from pathlib import Path
from typing import Any

from tocsin.core.errors import TocsinError
from tocsin.core.tables import PARQUET
from tocsin.respond.live.inputs.follower import CHUNK, Follower
from tocsin.respond.live.inputs.rotated import COMPRESSED, DAMAGE, MARK, Copies, inode, open_copy, read_copy

log = logging.getLogger("tocsin")

OPENING = 12


def _shape(line: bytes) -> bytes:
    """How a line opens, apart from its date."""
    return re.sub(rb"^[A-Z][a-z]{2}|[0-9 ]", b"0", line[:OPENING])


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


class FileFollower(Follower):
    """A file by its name, which may not exist yet."""

    def __init__(self, name: str):
        super().__init__(name)
        self.path = Path(name)
        self.offset, self.head, self.tail = 0, b"", b""
        self._opening = b""  # of the last whole line
        self._file: Any = None
        self._source = self.path  # the name under which `_file` was opened
        self._live = False  # whether `_file` is taken to be the one under the followed name
        self._damaged, self.behind = False, True
        self._copies = Copies(self.path)
        if not self.path.exists():
            log.warning("%s does not exist; waiting for it", name)
        elif self._live_start().startswith((*COMPRESSED, PARQUET)):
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

    def _live_start(self) -> bytes:
        with contextlib.suppress(FileNotFoundError), self.path.open("rb") as file:
            return file.read(MARK)
        return b""

    def _holds_position(self) -> bool:
        self._file.seek(0)
        if self._file.read(len(self.head)) != self.head:
            return False
        self._file.seek(self.offset - len(self.tail))
        return bool(self._file.read(len(self.tail)) == self.tail)

    def _try(self, path: Path, *, longer: bool = False) -> bool:
        """Open a file if it is the one that the position belongs to and, with `longer`, goes on after it."""
        self.close()
        self._source, self._live, self._damaged = path, path == self.path, False
        try:
            self._file = path.open("rb", 0) if self._live else open_copy(path)
            if self._holds_position() and (not longer or self._file.peek(1)):
                return True
        except FileNotFoundError:
            pass
        except DAMAGE as error:
            if self._live:
                raise
            self._copies.report(path, error)
        self.close()
        return False

    def _locate(self) -> None:
        """Open what is to be read next: the rest of the present file, an unread copy, or the new file."""
        if self.offset:
            if self._try(self.path) or any(self._try(copy) for copy in self._copies.unread()):
                return
            if not self.path.exists():
                return  # between a rename and the new file
            self.losses.append("was truncated or replaced, and no rotated copy holds its end")
            self._turn_over(0)
        # A copy that is still the start of the live file is a copytruncate in progress.
        unread, live = self._copies.unread(), self._live_start()
        if not any(not live.startswith(self._copies.start(copy)) and self._try(copy) for copy in unread):
            self._try(self.path)

    def _turn_over(self, number: int) -> None:
        self._copies.finish(self.head, number)
        self.offset, self.head, self.tail = 0, b"", b""
        self.close()

    def _replaced(self) -> bool:
        """Whether the writer has moved on to a new file under the name. Until it has, it may add to the old."""
        try:
            named = self.path.stat()
        except FileNotFoundError:
            return False
        return named.st_size > 0 and (
            not self._live or not os.path.samestat(named, os.fstat(self._file.fileno()))
        )

    def _next_chunk(self) -> bytes:
        if self._damaged:
            return b""
        self._file.seek(self.offset)
        if self._source == self.path:
            return bytes(self._file.read(CHUNK))
        data, damage = read_copy(self._file, CHUNK)
        self._damaged = damage is not None
        return data

    def _read(self) -> bytes:
        self.behind = False
        if self._file is None or (self._live and not self.offset):
            self._locate()
        self.problem = None if self.path.exists() else "does not exist"
        if self._file is None:
            return b""
        done = self._replaced()  # asked before the read, so that nothing is written in between
        data = self._next_chunk()
        if self._live and not self._holds_position():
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
        if len(self.head) == self.offset:
            self.head += data[: MARK - len(self.head)]
        self.offset, self.tail = self.offset + len(data), (self.tail + data[-MARK:])[-MARK:]
        self.behind = len(data) == CHUNK or done
        if not data and (done or (not self._live and self._has_later_copy())):
            self._finish()
        elif not data and self._live and self._has_later_copy():
            self._live = False
        return data

    def _finish(self) -> None:
        """This copy has ended. It may have been taken early, or be damaged, and then another goes on."""
        number, source, damaged = os.fstat(self._file.fileno()).st_ino, self._source, self._damaged
        self.behind = True
        if not (self.offset and any(self._try(copy, longer=True) for copy in self._copies.unread())):
            self.losses += [f"lost its end, since {source} is cut short or damaged"] * damaged
            self._turn_over(number)

    def _has_later_copy(self) -> bool:
        """Whether the name has been rotated again, while this file is no longer the one under it."""
        own = os.fstat(self._file.fileno()).st_ino
        return own != inode(self.path) and any(inode(copy) != own for copy in self._copies.unread())

    def save(self) -> dict[str, Any]:
        parts = {"head": self.head, "tail": self.tail, "half": self.half, "opening": self._opening}
        return {"offset": self.offset, "known": self._copies.known, **{k: _text(v) for k, v in parts.items()}}

    def restore(self, state: dict[str, Any]) -> None:
        if state:
            self.offset, self._copies.known = state["offset"], state["known"]
            parts = (base64.b64decode(state[name]) for name in ("head", "tail", "half", "opening"))
            self.head, self.tail, self.half, self._opening = parts

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None
