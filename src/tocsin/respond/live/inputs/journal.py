"""The systemd journal, through journalctl, resumed from its cursor."""

import json
import os
import subprocess
import time
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

from tocsin.core.errors import TocsinError, unknown
from tocsin.core.system import programs
from tocsin.core.units import WEEK
from tocsin.respond.live.inputs.follower import Follower, read_pipe

RESTART = 2.0
_SSHD = ("sshd", "sshd-session", "sshd-auth")  # one service, under the names of its releases
_FLAGS = ("directory", "namespace", "unit")


class JournalFollower(Follower):
    """`journal:IDENTIFIER,...?directory=DIR`. By identifier, since journald cannot name a process that has exited."""

    def __init__(self, name: str):
        super().__init__(name)
        listed, _, query = name.removeprefix("journal:").partition("?")
        identifiers = [
            own for each in listed.split(",") if each for own in (_SSHD if each == "sshd" else [each])
        ]
        self._command = [
            programs.find("journalctl", "systemd"),
            "--follow",
            "--no-tail",
            "--all",
            "--output=json",
        ]
        self._command += [f"--identifier={each}" for each in identifiers]
        for key, value in parse_qsl(query):
            if key not in _FLAGS:
                raise TocsinError(unknown("option", key, _FLAGS), name)
            self._command.append(f"--{key}={value}")
        self._place = f"--since=@{time.time() - WEEK:.6f}"
        self._process: subprocess.Popen[bytes] | None = None
        self._started = -RESTART

    def skip_to_end(self) -> bytes:
        self._place = f"--since=@{time.time():.6f}"
        return b""

    def read(self) -> bytes:
        lines = super().read()
        with suppress(ValueError, KeyError):  # the end of an overlong entry
            self._place = f"--after-cursor={json.loads(lines[lines.rfind(10, 0, -1) + 1 :])['__CURSOR']}"
        return lines

    def _read(self) -> bytes:
        if self._process is None:
            if time.monotonic() - self._started < RESTART:
                return b""
            self._process = subprocess.Popen(
                [*self._command, self._place],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**os.environ, "LC_ALL": "C"},
            )
            self._started, self.half = time.monotonic(), b""
        assert self._process.stdout
        assert self._process.stderr
        data, ended = read_pipe(self._process.stdout.fileno())
        complaint = read_pipe(self._process.stderr.fileno())[0].decode(errors="replace").strip()
        self.behind = len(data) >= 2**16
        if "not seeing messages" in complaint or "insufficient permissions" in complaint:
            self.problem = "cannot be read in full; join the group systemd-journal"
        elif ended or "No journal files" in complaint:
            self.problem = f"cannot be read: {complaint[:200] or 'journalctl has ended'}"
        elif data or ("has ended" in str(self.problem) and time.monotonic() - self._started > RESTART):
            self.problem = None
        if ended:
            self.close()
        return data

    def save(self) -> dict[str, Any]:
        return {"place": self._place}

    def restore(self, state: dict[str, Any]) -> None:
        self._place = state["place"]

    def close(self) -> None:
        if self._process:
            with self._process:
                self._process.kill()
        self._process = None
