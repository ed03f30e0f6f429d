"""Running the system's own tools."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from typing import Any

from tocsin.core.errors import TocsinError


def search_path() -> str:
    """PATH, with the folders that an ordinary user's leaves out."""
    return f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"


def find(program: str, package: str) -> str:
    """The path of a program."""
    path = shutil.which(program, path=search_path())
    if path is None:
        raise TocsinError(f"the program {program} is missing; install the package {package}")
    return path


def output(arguments: list[str], stdin: str = "", timeout: float = 20) -> str:
    """What a program prints. If it fails, its complaint is the error. If it runs too long, its children end too."""
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    try:
        with subprocess.Popen(
            arguments, text=True, errors="replace", start_new_session=True, **pipes
        ) as done:
            try:
                said, complaints = done.communicate(stdin, timeout)
            except BaseException:
                with suppress(ProcessLookupError):
                    os.killpg(done.pid, signal.SIGKILL)
                raise
    except subprocess.TimeoutExpired:
        raise TocsinError(f"{arguments[0]} did not end within {timeout:g} s") from None
    except OSError as error:
        raise TocsinError(f"cannot run {arguments[0]}: {error.strerror}") from None
    if done.returncode:
        complaint = (complaints.strip().splitlines() or [""])[0][:300]
        raise TocsinError(f"{arguments[0]} failed with code {done.returncode}: {complaint}")
    return str(said)
