"""Sinks on this machine: the file of decisions, standard output, and commands."""

import json
import logging
import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tocsin.core.errors import TocsinError, Unavailable
from tocsin.core.system import programs
from tocsin.respond.live.record import NOTIFY, UNBLOCK, InForce, Record
from tocsin.respond.live.sinks.base import Sink

log = logging.getLogger("tocsin")

_TAIL = 4 * 2**20  # holds more than a batch
_FIELD = re.compile(r"\{(source|time|action|id)\}")


def _lines(records: Sequence[Record]) -> bytes:
    return "".join(record.to_json() + "\n" for record in records).encode()


class DecisionLog(Sink):
    """Appends each record once. The file itself shows how far a killed watcher got."""

    name, batch = "decisions", 200

    def __init__(self, path: Path, watcher: str):
        self.path, self._watcher = path, watcher
        self._written: set[tuple[object, ...]] | None = None
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.is_fifo():
            path.open("ab").close()  # a name that cannot be written is refused at the start

    def _last_written(self) -> set[tuple[object, ...]]:
        """Mend the file's end, and return the last of this watcher's records in it."""
        if not self.path.is_file():
            return set()
        with self.path.open("a+b", 0) as file:
            size = file.seek(0, os.SEEK_END)
            *lines, half = os.pread(file.fileno(), _TAIL, max(0, size - _TAIL)).split(b"\n")
            if half and b"\0" not in half and b'{"time": "'.startswith(half[:10]):
                file.truncate(size - len(half))  # a record of ours, which is written again whole
            elif half:
                log.warning(
                    "%s ends in a damaged line. It is kept; remove it if a reader stumbles", self.path
                )
                file.write(b"\n")
        found = set()
        for line in [line for line in lines if self._watcher.encode() in line][-2 * self.batch :]:
            with suppress(ValueError, KeyError):
                found.add(tuple(map(json.loads(line).__getitem__, ("id", "time", "source"))))
        return found

    def send(self, records: Sequence[Record]) -> None:
        try:
            self._written = self._last_written() if self._written is None else self._written
            data = _lines([r for r in records if (r.id, r.time, r.source) not in self._written])
            # Opening it each time lets logrotate move it.
            with self.path.open("ab", 0) as file:
                size = os.fstat(file.fileno()).st_size
                if file.write(data) < len(data):
                    file.truncate(size)
                    raise OSError(0, "No space left on device")
                if self.path.is_file():
                    os.fsync(file.fileno())
        except OSError as error:
            raise Unavailable(str(error.strerror), self.path) from error


class Printer(Sink):
    """Standard output. `closed` is called when its reader has gone."""

    name, batch = "output", 200

    def __init__(self, closed: Callable[[], None]):
        self._closed, self._is_closed = closed, False

    def send(self, records: Sequence[Record]) -> None:
        # Past Python's buffer, whose lock would keep the process from ending while a write hangs.
        data = b"" if self._is_closed else _lines(records)
        try:
            while data:
                data = data[os.write(1, data) :]
        except BrokenPipeError:
            self._is_closed = True
            self._closed()
        except OSError as error:
            raise Unavailable(str(error.strerror)) from error


class Commands(Sink):
    """Runs an action's command with the record on its standard input. No log text reaches its arguments.

    One of these acts, and another is told of notices and of blocks that were lifted.
    """

    once = True

    def __init__(self, commands: Mapping[str, list[str]], timeout: float, acts: bool):
        self.commands = {key: own for key, own in commands.items() if (key not in (NOTIFY, UNBLOCK)) == acts}
        self.name, self.acts, self._timeout = "command" if acts else "notice command", acts, timeout

    def wants(self, record: Record) -> bool:
        return record.action in self.commands and (self.acts or record.deliver or record.action == UNBLOCK)

    def send(self, records: Sequence[Record]) -> None:
        for record in records:
            values = {
                "source": record.source or "",
                "time": record.time,
                "action": record.action,
                "id": record.id,
            }
            arguments = [
                _FIELD.sub(r"%(\1)s", part.replace("%", "%%")) % values
                for part in self.commands[record.action]
            ]
            programs.output(arguments, record.to_json() + "\n", self._timeout)

    def reconcile(self, blocks: Sequence[InForce]) -> None:
        self.check()

    def check(self) -> None:
        for action, (program, *_) in self.commands.items():
            if not shutil.which(program):
                raise TocsinError(f"{program}, for {action}, does not exist or cannot be run")
