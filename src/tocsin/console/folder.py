"""The folder that the console serves: what is in it, and that nothing outside it is reached."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from tocsin.core.database import is_database
from tocsin.core.errors import TocsinError
from tocsin.core.files import AnyPath, kind_of
from tocsin.core.tables import PARQUET, open_bytes
from tocsin.core.times import iso
from tocsin.logs import ReadOptions
from tocsin.logs.recognise import recognise
from tocsin.report.page import read_header
from tocsin.respond.live.state.store import DATABASE
from tocsin.respond.policy.builtin import BUILTIN
from tocsin.twin.jobs import GATEWAY_LOG, LOGS

MAX_FILES, MAX_DEPTH = 5000, 5
_STORED = {"policy": "policy", "network episode": "episode", "pomdp policy": "pomdp"}


class Missing(TocsinError):
    """Not in the folder, or not of the kind that was asked for."""


@dataclass(frozen=True)
class Entry:
    """`kind` is report, watcher, desk, policy, log, incidents, trace, model, pomdp or episode.

    `detail` is a report's own kind.
    """

    path: str
    kind: str
    title: str
    detail: str
    modified: str


def _is_log(start: bytes) -> bool:
    lines = start.decode("utf-8-sig", "replace").splitlines()[:12]
    return start.startswith(PARQUET) or any(recognise(line, ReadOptions(), "") for line in lines)


@lru_cache(MAX_FILES)
def _identify(path: Path, _version: tuple[int, int]) -> tuple[str, str, str] | None:
    """A file's kind, title and detail, by its content."""
    if path.suffix in (".html", ".htm"):
        header = read_header(path)
        return ("report", header.title, header.kind) if header else None
    if path.name in (DATABASE, GATEWAY_LOG):
        return "watcher" if path.name == DATABASE else "trace", path.parent.name, ""
    if path.name.endswith("incidents.csv"):
        return "incidents", path.name, ""
    with open_bytes(path) as file:
        start = file.read(2**15)
    if is_database(start, "triage project"):
        return "desk", path.stem, ""
    if stored := kind_of(path):
        return (kind, path.name, "") if (kind := _STORED.get(stored)) else None
    if path.suffix in (".yaml", ".yml", ".json") and all(
        re.search(rb'\b%s"?:' % key, start) for key in (b"stops", b"onset")
    ):
        return "model", path.name, ""
    return ("log", path.name, "") if _is_log(start) else None


class Folder:
    """Hidden files, and links that lead out of the folder, are treated as if they were not there."""

    def __init__(self, root: AnyPath):
        self.root = Path(root).resolve()
        if not self.root.is_dir():
            raise TocsinError("this is not a folder", root)

    def file(self, name: str) -> Path:
        with suppress(OSError, ValueError, RuntimeError):
            path = (self.root / name).resolve()
            if path.is_file() and not any(part.startswith(".") for part in path.relative_to(self.root).parts):
                return path
        raise Missing(f"there is no file {name!r} in the folder")

    def entry(self, name: str) -> Entry | None:
        with suppress(OSError, TocsinError):
            status = (path := self.file(name)).stat()
            if found := _identify(path, (status.st_mtime_ns, status.st_size)):
                return Entry(name, *found, iso(int(status.st_mtime) * 10**6))
        return None

    def find(self, name: str, kind: str) -> Path:
        if (entry := self.entry(name)) is None or entry.kind != kind:
            raise Missing(f"there is no {kind} {name!r} in the folder")
        return self.file(name)

    def policy(self, name: str) -> Path:
        return Path(name) if name == BUILTIN else self.find(name, "policy")

    def log(self, name: str) -> Path:
        """A log, or the first of a trace's."""
        if (entry := self.entry(name)) and entry.kind == "trace":
            return self.file(str(Path(name).with_name(LOGS[0])))
        return self.find(name, "log")

    @contextmanager
    def naming_files(self) -> Iterator[None]:
        """Put the file into an error's message, as the folder knows it."""
        try:
            yield
        except TocsinError as error:
            raise type(error)(str(error).replace(f"{self.root}{os.sep}", "")) from error

    def _names(self) -> Iterator[str]:
        for folder, folders, files in os.walk(self.root):
            here = Path(folder).relative_to(self.root)
            deeper = len(here.parts) < MAX_DEPTH
            folders[:] = sorted(name for name in folders if deeper and not name.startswith((".", "__")))
            yield from ((here / name).as_posix() for name in sorted(files))

    def contents(self) -> tuple[list[Entry], bool]:
        """What the console can show, the newest first, and whether the folder had too many files to look at."""
        names = list(islice(self._names(), MAX_FILES + 1))
        entries = filter(None, map(self.entry, names[:MAX_FILES]))
        return sorted(entries, key=lambda entry: entry.modified, reverse=True), len(names) > MAX_FILES
