"""From chunks of bytes to numbered lines, passing over those that cannot hold an event."""

import sys
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.core.arrays import Bools, Ints

MAX_LINE_BYTES = 2**20
SLICE_BYTES = 2**20
_NEWLINE, _RETURN, _OPEN, _CLOSE = b"\n\r{}"


@dataclass
class Lines:
    """Whole lines that wait to be parsed, and the start of one that is still being written."""

    count: int = 0
    skipping: bool = False  # inside a line that has already been reported as too long
    blank: int = 0
    undecodable: int | None = None  # the first line with bytes that are not UTF-8
    tail: bytes = b""
    size: int = 0
    overlong: list[int] = field(default_factory=list)
    _texts: list[str] = field(default_factory=list)
    _numbers: list[Ints] = field(default_factory=list)

    def add(self, chunk: bytes, marker: bytes | None) -> None:
        """Take in a chunk. With a `marker`, drop the lines that look like whole objects and lack it."""
        start = 0
        if self.skipping:
            start = chunk.find(b"\n") + 1
            if not start:
                return
            self.skipping = False
        view = memoryview(chunk)
        # In slices of whole lines, which stay in the processor's cache.
        while end := chunk.rfind(b"\n", start, start + SLICE_BYTES) + 1 or chunk.find(b"\n", start) + 1:
            self._split(memoryview(self.tail + view[start:end]) if self.tail else view[start:end], marker)
            self.tail, start = b"", end
        self.tail += view[start:]
        if len(self.tail) > MAX_LINE_BYTES:
            self.count += 1
            self.overlong.append(self.count)
            self.tail, self.skipping = b"", True

    def take(self) -> pl.DataFrame | None:
        """Hand over the waiting lines as the columns `line` and `text`, or None if there are none."""
        if not self._texts:
            return None
        texts = pl.Series("text", self._texts, pl.String)
        frame = pl.DataFrame([pl.Series("line", np.concatenate(self._numbers)), texts])
        self._texts, self._numbers, self.size = [], [], 0
        return frame

    def _split(self, data: memoryview, marker: bytes | None) -> None:
        array = np.frombuffer(data, np.uint8)
        ends = _places(array == _NEWLINE)
        starts = np.concatenate(([0], ends[:-1] + 1))
        wanted = ends - starts <= MAX_LINE_BYTES
        self.overlong.extend((np.flatnonzero(~wanted) + self.count + 1).tolist())
        if marker:
            last = ends - 1 - (array[ends - 1] == _RETURN)
            marked = (array[starts] != _OPEN) | (array[np.maximum(last, 0)] != _CLOSE)
            marked[np.searchsorted(ends, _find_all(array, marker))] = True
            wanted &= marked
        chosen = np.flatnonzero(wanted)
        if len(chosen) == len(ends):
            kept: bytes | memoryview = data[:-1]
        else:
            kept = b"\n".join(
                [data[a:b] for a, b in zip(starts[chosen].tolist(), ends[chosen].tolist(), strict=True)]
            )
        if len(chosen):
            self._keep(kept, chosen + self.count + 1)
        self.count += len(ends)

    def _keep(self, kept: bytes | memoryview, numbers: Ints) -> None:
        # An attacker may put any bytes in a line, and that must not hide it.
        text = str(kept, "utf-8", "replace")
        texts = text.split("\n")
        # Files that were joined end to end have a byte order mark at each seam.
        if "\r" in text or "\ufeff" in text:
            texts = [line.rstrip("\r").removeprefix("\ufeff") for line in texts]
        if self.undecodable is None and "\ufffd" in text:
            self.undecodable = int(numbers[text.count("\n", 0, text.index("\ufffd"))])
        if not all(map(str.strip, texts)):
            self.blank += sum(not line.strip() for line in texts)
        self._texts += texts
        self._numbers.append(numbers)
        self.size += len(kept) + 200 * len(texts)  # short lines cost memory too


def _places(mask: Bools) -> Ints:
    """List where a sparse mask is true. Looking at eight places at once halves the time of `nonzero`."""
    whole = len(mask) // 8 * 8
    words = mask[:whole].view(np.uint64)
    groups = (words != 0).nonzero()[0]
    inside = words[groups].view(np.bool_).nonzero()[0]
    return np.concatenate((8 * groups[inside >> 3] + (inside & 7), whole + mask[whole:].nonzero()[0]))


def _find_all(array: NDArray[np.uint8], marker: bytes) -> Ints:
    """Find where `marker`, of at least seven bytes and with no four repeated, starts in `array`.

    Wherever it lies, it covers one aligned word of four bytes. Comparing words with the four that it could
    be is several times faster than `bytes.find`, which JSON's many quotation marks slow down.
    """
    words = array[: len(array) // 4 * 4].view(np.uint32)
    shifted = [int.from_bytes(marker[shift : shift + 4], sys.byteorder) for shift in range(4)]
    hits = words == shifted[0]
    for word in shifted[1:]:
        hits |= words == word
    places = hits.nonzero()[0]
    starts: Ints = 4 * places
    seen = words[places]
    for shift in range(1, 4):
        starts -= shift * (seen == shifted[shift])
    for offset in range(len(marker) - 1, -1, -1):
        starts = starts[array.take(starts + offset, mode="clip") == marker[offset]]
    return starts
