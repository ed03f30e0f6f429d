"""The rotated copies of a log: their names, their compression, and which of them have been read."""

import bz2
import contextlib
import gzip
import logging
import lzma
import re
import zlib
from io import BufferedIOBase
from pathlib import Path

log = logging.getLogger("tocsin")

MARK = 4096  # bytes by which a file is known
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError)
_PACKED = r"(?:\.(?:gz|xz|bz2|zst))?"
_OPENERS = {b"\x1f\x8b": gzip.GzipFile, b"\xfd7zXZ": lzma.LZMAFile, b"BZh": bz2.BZ2File}
_ZSTD = b"\x28\xb5\x2f\xfd"
COMPRESSED = (*_OPENERS, _ZSTD)


def copy_pattern(name: str) -> re.Pattern[str]:
    """The names that logrotate and its kin give the copies of this file.

    >>> names = "auth.log.1 auth.log-20260303.xz auth.log.bak auth.1.log auth-2026-03-03.log.gz auth-8080.log"
    >>> [bool(copy_pattern("auth.log").fullmatch(name)) for name in names.split()]
    [True, True, True, True, True, False]
    """
    stem, suffix = re.escape(Path(name).stem), re.escape(Path(name).suffix)
    after = rf"{stem}{suffix}[._-](\d[\dT:._-]*|old|bak|prev|rotated)"
    within = rf"{stem}(?:\.(\d{{1,3}})|[._-]\d{{4}}-?\d\d-?\d\d[\dT:._-]*){suffix}"
    return re.compile(rf"(?:{after}|{within}){_PACKED}")


def open_copy(path: Path) -> BufferedIOBase:
    with path.open("rb") as file:
        magic = file.read(5)
    if magic.startswith(_ZSTD):
        raise OSError("zstd is not supported")
    return next(
        (opener(path) for key, opener in _OPENERS.items() if magic.startswith(key)), None
    ) or path.open("rb")


def read_copy(file: BufferedIOBase, size: int) -> tuple[bytes, Exception | None]:
    """As much as can be read, and the damage that cut it short."""
    parts: list[bytes] = []
    try:
        while size and (part := file.read1(size)):
            parts.append(part)
            size -= len(part)
    except DAMAGE as error:
        return b"".join(parts), error
    return b"".join(parts), None


class Copies:
    """A copy is known by its first bytes, whatever its name. Those that are there at first count as read."""

    def __init__(self, path: Path):
        self._folder, self._pattern, self._damaged = path.parent, copy_pattern(path.name), set[Path]()
        self.known = [self._identity(copy) for copy in self.all()]

    def all(self) -> list[Path]:
        """Oldest first."""
        found = []
        for copy in self._folder.glob("*"):
            if named := self._pattern.fullmatch(copy.name):
                # On a tie of times, .2 is older than .1, and dates sort by name.
                mark = named[1] or named[2] or ""
                number = int(mark) if mark.isdecimal() and len(mark) < 6 else 0
                with contextlib.suppress(OSError):
                    found.append((copy.stat().st_mtime_ns, -number, copy))
        return [copy for *_, copy in sorted(found)]

    def unread(self) -> list[Path]:
        return [copy for copy in self.all() if not self._is_known(copy)]

    def start(self, copy: Path) -> bytes:
        try:
            with open_copy(copy) as file:
                data, damage = read_copy(file, MARK)
        except FileNotFoundError:
            return b""
        except OSError as error:
            data, damage = b"", error
        if damage:
            self.report(copy, damage)
        return data

    def report(self, copy: Path, damage: Exception) -> None:
        if copy not in self._damaged:
            self._damaged.add(copy)
            log.warning("%s cannot be read to its end (%s); going on without the rest", copy, damage)

    def _identity(self, copy: Path) -> list[int]:
        start = self.start(copy)
        return [inode(copy), len(start), zlib.crc32(start)]

    def _is_known(self, copy: Path) -> bool:
        start, own = self.start(copy), inode(copy)
        packed = copy.suffix in (".gz", ".xz", ".bz2")
        return not start or any(
            size and zlib.crc32(start[:size]) == crc and (own == known or packed or size == len(start))
            for known, size, crc in self.known
        )

    def finish(self, head: bytes, number: int) -> None:
        """The file that starts so has been read, and with it every copy that someone took of it on the way."""
        copies = self.all()
        present = set(map(inode, copies))
        self.known = [known for known in self.known[:-64] if known[0] in present] + self.known[-64:]
        taken = [self._identity(copy) for copy in copies if head.startswith(self.start(copy))]
        self.known += [
            own for own in [*taken, [number, len(head), zlib.crc32(head)]] if own not in self.known
        ]


def inode(path: Path) -> int:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return 0
