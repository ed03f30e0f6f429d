"""The one root exception, and the wording that error messages share."""

import difflib
import importlib
from collections.abc import Iterable
from os import PathLike
from types import ModuleType
from typing import Any


class TocsinError(Exception):
    """A fault that the user can mend. The command line prints it and exits with 2.

    >>> print(TocsinError("found 'x'; expected a number", file="a.csv", place="row 3"))
    a.csv, row 3: found 'x'; expected a number
    """

    def __init__(self, message: str, file: str | PathLike[str] | None = None, place: str | None = None):
        super().__init__(message, file, place)
        self.message = message
        self.file = file
        self.place = place

    def __str__(self) -> str:
        where = ", ".join(str(part) for part in (self.file, self.place) if part)
        return f"{where}: {self.message}" if where else self.message


class Unavailable(TocsinError):
    """A fault that may pass by itself. `wait` is how many seconds the other side asked for."""

    def __init__(self, *details: Any, wait: float = 0.0):
        super().__init__(*details)
        self.wait = wait


def unknown(kind: str, found: object, allowed: Iterable[object]) -> str:
    """Say that a name is not allowed, with the near miss and the choices.

    >>> unknown("method", "exakt", ["exact", "ppo"])
    "unknown method 'exakt'; did you mean 'exact'? Allowed: exact, ppo"
    """
    names = [str(name) for name in allowed]
    by_lower = {name.lower(): name for name in names}
    near = difflib.get_close_matches(str(found).lower(), by_lower, n=1)
    hint = f"; did you mean {by_lower[near[0]]!r}?" if near else "."
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"unknown {kind} {found!r}{hint} Allowed: {', '.join(names[:20])}{more}"


def require(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an extra, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise TocsinError(needs_extra(str(error.name), extra)) from error


def needs_extra(module: str, extra: str) -> str:
    return f"this needs {module}, from the {extra!r} extra. In the Tocsin checkout, run: pip install '.[{extra}]'"
