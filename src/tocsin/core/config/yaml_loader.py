"""YAML as people mean it.

PyYAML follows YAML 1.1, in which `1e-5` is text, `no` is false, `010` is 8 and `22:00` is 1320. Here plain
scalars follow YAML 1.2, so the first is a number, the third is 10, and the others, like dates, stay text.
"""

import re
from collections.abc import Hashable
from os import PathLike
from typing import Any, ClassVar

import yaml

from tocsin.core.config.limits import MAX_DEPTH, MAX_YAML_VALUES, TOO_DEEP
from tocsin.core.errors import TocsinError

_TAG = "tag:yaml.org,2002:"
_DIGITS = r"[0-9]+(_[0-9]+)*"
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": rf"[-+]?{_DIGITS}",
    "float": rf"[-+]?(({_DIGITS}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF))|\.(nan|NaN|NAN)",
    "merge": r"<<",
}


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(_TAG + name, re.compile(f"(?:{pattern})$")) for name, pattern in _SCALARS.items()]
    }

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._checked: set[yaml.MappingNode] = set()

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        # Look once, before `<<` brings in keys that the mapping may rightly override.
        if node not in self._checked:
            self._checked.add(node)
            self._refuse_repeats(node)
        super().flatten_mapping(node)

    def _refuse_repeats(self, node: yaml.MappingNode) -> None:
        seen: set[Hashable] = set()
        for key_node, _ in node.value:
            if isinstance(key_node, yaml.ScalarNode) and key_node.tag != _TAG + "merge":
                key = self.construct_object(key_node)
                if key in seen:
                    raise _fault(f"found the key {key!r} twice; each key is allowed once", key_node)
                seen.add(key)


_Loader.add_constructor(_TAG + "int", lambda _, node: int(node.value))


def parse_yaml(content: bytes, file: str | PathLike[str]) -> object:
    """Turn one YAML document into plain data. `file` is for messages."""
    try:
        _check_limits(content)
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}" if mark else None
        message = ", ".join(part for part in (error.context, error.problem) if part)
        if "cannot start any token" in message or "tab character" in message:
            message += "; indent with spaces, not tabs, and put text that starts with @ or % in quotes"
        if "\xa0".encode() in content:
            message += "; the file has no-break spaces, which YAML does not take for spaces"
        if "nesting depth" in message:  # libyaml looks ahead, and so can meet its own limit before ours
            message = TOO_DEEP
        raise TocsinError(message, file, place) from None
    except (yaml.YAMLError, ValueError, KeyError, TypeError, AttributeError) as error:
        # PyYAML lets built-in errors out when a value does not fit its tag, as in `!!bool maybe`.
        raise TocsinError(f"not YAML text in UTF-8 ({str(error).splitlines()[0]})", file) from None


def _check_limits(content: bytes) -> None:
    """Measure the document from its events, before anything recursive or large is built."""
    values = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise _fault(f"found *{event.anchor} inside itself; an alias may not form a loop", event)
            values += sizes.get(event.anchor, 1)
        else:
            values += 1
        if len(opened) > MAX_DEPTH:
            raise _fault(TOO_DEEP, event)
        if values > MAX_YAML_VALUES:
            raise _fault(f"found more than the limit of {MAX_YAML_VALUES:,} values, counting aliases", event)


def _fault(message: str, where: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=message, problem_mark=where.start_mark)
