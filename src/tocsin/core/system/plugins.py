"""Code of the user's own, named on the command line."""

import runpy
from typing import Any

from tocsin.core.errors import TocsinError, unknown


def load_callable(source: str, flag: str) -> Any:
    """Run the file of `FILE.py:NAME`, and return its function or class of that name."""
    file, _, name = source.rpartition(":")
    if not file.endswith(".py"):
        raise TocsinError(f"found {source!r}; expected FILE.py:NAME", place=flag)
    found = {key: value for key, value in runpy.run_path(file).items() if callable(value)}
    if name not in found:
        raise TocsinError(unknown("function or class", name, found), file)
    return found[name]
