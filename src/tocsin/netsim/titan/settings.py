"""Read the keys of a Yawning Titan mode, current or legacy, and remember how the file spelled each."""

import difflib
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from pydantic import BaseModel, create_model

from tocsin.core.config import Config, validate
from tocsin.core.errors import TocsinError, unknown
from tocsin.netsim.titan.keys import KEYS, LEGACY_SECTIONS, TREE, Key

_Found = Iterator[tuple[str, str, object]]  # a key's path in the tree, its place in the file, and its value


class Settings:
    """Checked values by their path in the tree. A key that is missing or null has Yawning Titan's default."""

    def __init__(self, data: Mapping[Any, Any], legacy: bool) -> None:
        self.legacy = legacy
        self._values = {path: key.default for path, key in KEYS.items()}
        self._places: dict[str, str] = {}
        for path, place, value in _legacy(data) if legacy else _current(data, TREE, ""):
            if path in self._places:
                raise TocsinError(f"this is another spelling of {self._places[path]}; keep one", place=place)
            self._places[path] = place
            if value is not None:
                self._values[path] = _checked(value, KEYS[path].kind, place)

    def __getitem__(self, path: str) -> Any:
        return self._values[path]

    def place(self, path: str) -> str:
        """Where the key is, or would go, in this file."""
        if path in self._places or not self.legacy or not KEYS[path].legacy:
            return self._places.get(path, path)
        section = next(name for name, roots in LEGACY_SECTIONS.items() if path.startswith(roots))
        return f"{section}.{KEYS[path].legacy[0]}"

    def fault(self, path: str, message: str, *others: str) -> TocsinError:
        """An error at `path`. Each {} in the message names one of `others`."""
        return TocsinError(message.format(*map(self.place, others)), place=self.place(path))

    def needed(self, path: str, by: str) -> Any:
        """A value that must be given, because the flag `by` is on."""
        if self[path] is None:
            raise self.fault(path, "found nothing; {} is on, and needs a value here", by)
        return self[path]

    def exclusive(self, path: str, other: str) -> None:
        if self[path] and self[other]:
            raise self.fault(path, "this contradicts {}; only one of them may be true", other)


def _current(data: object, tree: dict[str, Any], prefix: str) -> _Found:
    for name, value in _items(data, prefix[:-1]):
        if name == "_doc_metadata" and not prefix:
            continue
        if name not in tree:
            homes = [path for path, key in KEYS.items() if name in key.legacy or path.endswith(f".{name}")]
            raise _unknown(name, list(tree), homes, prefix[:-1])
        if isinstance(tree[name], Key):
            yield prefix + name, prefix + name, value
        else:
            yield from _current(value, tree[name], f"{prefix}{name}.")


def _legacy(data: Mapping[Any, Any]) -> _Found:
    sections = {
        section: {name: path for path, key in KEYS.items() if path.startswith(roots) for name in key.legacy}
        for section, roots in LEGACY_SECTIONS.items()
    }
    for section, keys in data.items():
        if section not in sections:
            raise TocsinError(unknown("section", section, sections))
        for name, value in _items(keys, section):
            if name not in sections[section]:
                homes = [f"{other}.{name}" for other, names in sections.items() if name in names]
                raise _unknown(name, list(sections[section]), homes, section)
            yield sections[section][name], f"{section}.{name}", value


def _items(data: object, place: str) -> list[tuple[Any, object]]:
    if data is not None and not isinstance(data, Mapping):
        raise TocsinError(f"found {data!r:.60}; expected keys with values, such as `use: true`", place=place)
    return list((data or {}).items())


def _unknown(name: object, allowed: list[str], homes: list[str], place: str) -> TocsinError:
    """Name the key's right place if it has just one, and else the nearest key that is allowed here."""
    if len(homes) == 1 and not difflib.get_close_matches(str(name), allowed, cutoff=0.85):
        return TocsinError(f"unknown key {name!r}; did you mean {homes[0]!r}?", place=place or None)
    return TocsinError(unknown("key", name, allowed), place=place or None)


@cache
def _holder(kind: Any) -> type[BaseModel]:
    return create_model("Value", __base__=Config, value=(kind, ...))


def _checked(value: object, kind: Any, place: str) -> object:
    try:
        return validate({"value": value}, _holder(kind)).model_dump()["value"]
    except TocsinError as error:
        raise TocsinError(error.message, place=place) from None
