"""An input as the user named it: one log, or the files of a glob as they come and go."""

import glob
import os
import time
from collections.abc import Container, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from tocsin.core.errors import TocsinError
from tocsin.logs import ReadOptions, ReadStats
from tocsin.respond.live.inputs.log import LiveLog, service_of
from tocsin.respond.live.inputs.rotated import copy_pattern

GONE = 30.0  # seconds after which a missing file is not merely being rotated


def key_of(name: str) -> str:
    return name if name == "-" or service_of(name) else os.path.abspath(name)  # noqa: PTH100 (a link may rotate)


def is_glob(name: str) -> bool:
    return name != glob.escape(name) and not service_of(name) and not Path(name).exists()


def matches(pattern: str) -> list[str]:
    return sorted(name for name in glob.glob(pattern, recursive=True) if Path(name).is_file())  # noqa: PTH207


def _total(name: str, parts: Iterable[ReadStats]) -> ReadStats:
    rows = [(own.lines, own.events, own.broken) for own in parts]
    lines, events, broken = map(sum, zip(*rows, strict=True))
    return replace(ReadStats(name), lines=lines, events=events, broken=broken)


class Input:
    """`logs` is by key, which is also how their places are saved."""

    def __init__(self, name: str, options: ReadOptions):
        self.name, self.is_glob, self.logs = name, is_glob(name), dict[str, LiveLog]()
        self._options, self._gone = options, ReadStats(name)
        self._seen: dict[str, float] = {}
        self._copies: set[str] = set()
        self._problem: str | None = None

    def start(self, saved: dict[str, Any], from_end: bool, taken: Container[str]) -> None:
        """Open what is there, but for the logs that another input has `taken`."""
        if self.is_glob:
            # A file that is new to a known glob came while the watcher was down, and is read whole.
            self.scan(taken, saved, from_end and key_of(self.name) not in saved)
        elif key_of(self.name) not in taken:
            self._open(self.name, saved, from_end)

    def _open(self, name: str, saved: dict[str, Any], from_end: bool) -> None:
        own = LiveLog(name, self._options)
        if key_of(name) in saved:
            own.restore(saved[key_of(name)])
        elif from_end:
            own.skip_to_end()
        self.logs[key_of(name)] = own

    def scan(self, taken: Container[str], saved: dict[str, Any], from_end: bool = False) -> None:
        """Take up a glob's new files, other than rotated copies, and let go of those that were removed."""
        found = {
            key_of(name) for name in matches(self.name) if not name.endswith((".gz", ".xz", ".bz2", ".zst"))
        }
        self._problem, now = None if found else "matches no file", time.monotonic()
        found |= set(saved.get(key_of(self.name), ()))
        self._copies &= found
        self._seen |= dict.fromkeys(found, now)
        for key in [key for key, at in self._seen.items() if now - at > GONE]:
            if (own := self.logs.get(key)) and (own.follower.behind or len(own.waiting)):
                continue
            del self._seen[key]
            if own:
                self.logs.pop(key).follower.close()
                self._gone = _total(self.name, [self._gone, own.reader.stats])
        new = [Path(key) for key in sorted(found - self._copies) if key not in self.logs and key not in taken]
        originals = [(path.parent, copy_pattern(path.name)) for path in map(Path, self._seen if new else ())]
        for path in new:
            if any(copy.fullmatch(path.name) and folder == path.parent for folder, copy in originals):
                self._copies.add(str(path))
                continue
            try:
                self._open(str(path), saved, from_end)
            except (OSError, TocsinError) as error:
                self._problem = f"has a file that cannot be read: {error}"

    @property
    def stats(self) -> ReadStats:
        return _total(self.name, [self._gone, *(own.reader.stats for own in self.logs.values())])

    @property
    def problem(self) -> str | None:
        for key, own in self.logs.items():
            if own.problem and not self.is_glob:
                return own.problem
            if own.problem and Path(key).exists():
                return f"has {key}, which {own.problem}"
        return self._problem

    def save(self) -> dict[str, Any]:
        places: dict[str, Any] = {key: own.save() for key, own in self.logs.items()}
        return places | ({key_of(self.name): list(self.logs)} if self.is_glob else {})
