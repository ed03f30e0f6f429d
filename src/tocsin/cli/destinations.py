"""Check the files that a command is asked to write, before its work begins."""

from collections.abc import Sequence
from pathlib import Path

from tocsin.core.errors import TocsinError
from tocsin.core.files import AnyPath, refuse_overwrite


def destinations(outputs: Sequence[Path | None], inputs: Sequence[AnyPath | None]) -> list[Path]:
    """The outputs that were given. None of them may replace an input, or another output."""
    given = [path for path in outputs if path]
    for path in given:
        refuse_overwrite(path, inputs)
    if len({path.resolve() for path in given}) < len(given):
        raise TocsinError("two outputs have the same name; give each its own")
    return given
