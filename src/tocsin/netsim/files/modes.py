"""Read a mode: in our short form, or as Yawning Titan writes it now or wrote it once."""

import logging
from collections.abc import Mapping
from os import PathLike
from typing import Any

from tocsin.core.config import validate
from tocsin.core.errors import TocsinError
from tocsin.netsim.files.records import locate, read_record, title
from tocsin.netsim.mode import Mode
from tocsin.netsim.titan.keys import LEGACY_SECTIONS, TREE
from tocsin.netsim.titan.modes import translate
from tocsin.netsim.titan.settings import Settings

ModeSource = Mode | Mapping[str, Any] | str | PathLike[str]


def load_mode(source: ModeSource, name: str | None = None) -> Mode:
    """Read a file, the example of that name, or a file's data. `name` picks one mode from a database.

    >>> load_mode("standard").attacker.zero_days.days
    6
    """
    if isinstance(source, Mode):
        return source
    if isinstance(source, Mapping):
        return _parse(source)
    path = locate(source, "mode")
    try:
        mode = _parse(read_record(path, "mode", name))
    except TocsinError as error:
        raise TocsinError(error.message, path, error.place) from None
    for caution in mode.cautions():
        logging.getLogger("tocsin").warning("%s: %s", path, caution)
    return mode if mode.name else mode.model_copy(update={"name": path.stem})


def _parse(data: Mapping[Any, Any]) -> Mode:
    if "nodes" in data and "edges" in data:
        raise TocsinError("found a network; expected a game mode")
    # The form that most keys fit, so that a mistyped section is reported against the right names.
    short, current, legacy = (
        len(data.keys() & form.keys()) for form in (Mode.model_fields, TREE, LEGACY_SECTIONS)
    )
    if short >= max(current, legacy):
        return validate(data, Mode)
    return validate(translate(Settings(data, legacy > current)) | {"name": title(data)}, Mode)
