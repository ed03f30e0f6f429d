"""Read a YAML or JSON file into plain data, within limits."""

import json
from os import PathLike
from pathlib import Path

from tocsin.core.config.limits import MAX_DEPTH, TOO_DEEP
from tocsin.core.errors import TocsinError

MAX_BYTES = 128 * 2**20


def read_config(path: str | PathLike[str]) -> object:
    """Read JSON if the name ends in `.json`, else YAML. A key given twice is an error."""
    if Path(path).suffix.lower() == ".json":
        return read_json(path)
    from tocsin.core.config.yaml_loader import parse_yaml

    return parse_yaml(_read_bytes(path), path)


def read_json(path: str | PathLike[str]) -> object:
    """Read a JSON file, whatever its name."""
    return parse_json(_read_bytes(path), path)


def parse_json(content: bytes, path: str | PathLike[str]) -> object:
    def mapping(pairs: list[tuple[str, object]]) -> dict[str, object]:
        found: dict[str, object] = {}
        for key, value in pairs:
            if key in found:
                raise TocsinError(f"found the key {key!r} twice; each key is allowed once", path)
            found[key] = value
        return found

    def constant(name: str) -> object:
        raise TocsinError(f"found {name}; only finite numbers are allowed", path)

    try:
        data = json.loads(content, object_pairs_hook=mapping, parse_constant=constant)
    except json.JSONDecodeError as error:
        found = repr(error.doc[error.pos : error.pos + 20]) if error.pos < len(error.doc) else "the end"
        place = f"line {error.lineno}, column {error.colno}"
        raise TocsinError(f"not valid JSON ({error.msg}); found {found}", path, place) from None
    except RecursionError:
        raise TocsinError(TOO_DEEP, path) from None
    except ValueError as error:
        raise TocsinError(f"not JSON text in UTF-8 ({error})", path) from None
    if _too_deep(data):
        raise TocsinError(TOO_DEEP, path)
    return data


def _read_bytes(path: str | PathLike[str]) -> bytes:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TocsinError(f"cannot be read: {error.strerror}", path) from None
    if len(content) > MAX_BYTES:
        raise TocsinError(f"the file is larger than the limit of {MAX_BYTES // 2**20} MB", path)
    if not content.strip():
        raise TocsinError("the file is empty", path)
    return content


def _too_deep(data: object) -> bool:
    level = [data] if isinstance(data, (dict, list)) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
    return bool(level)
