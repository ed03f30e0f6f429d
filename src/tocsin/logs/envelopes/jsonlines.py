"""Records as JSON Lines. One broken line spoils a batch for polars, so it has to be found and set aside."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from tocsin.logs.envelopes.records import Plan, RecordParser
from tocsin.logs.parser import Reject, keep, not_blank, on_all_cores

MAX_BRACKETS = 1000  # polars recurses without a limit, so deep nesting would crash the process
_EXPECTED = "expected one whole JSON object"
_TEXT = pl.col("text")
_OUTLINED = _TEXT.str.starts_with("{") & _TEXT.str.ends_with("}")
_ORDINARY = (_OUTLINED & (_TEXT.str.len_bytes() <= 2 * MAX_BRACKETS)).all()
_Path = tuple[str, ...]
_Tree = dict[str, "_Tree"]


def field_names(line: str) -> list[str] | None:
    """List the dotted names of the fields in a line, or return None if it is not a JSON object."""

    def walk(record: dict[str, Any], prefix: str) -> Iterator[str]:
        for key, value in record.items():
            yield from walk(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]

    try:
        record = json.loads(line, strict=False)
        return list(walk(record, "")) if isinstance(record, dict) else None
    except (ValueError, RecursionError):
        return None


class JsonParser(RecordParser):
    """Reads the planned fields as text. A dotted name may be one flat key, or a path through objects."""

    def __init__(self, plan: Plan, sample: Sequence[str]):
        super().__init__(plan)
        self.marker = plan.dialect.marker
        self._paths = {name: _paths(name, plan.columns, sample) for name in plan.columns}
        tree: _Tree = {}
        for path in (path for paths in self._paths.values() for path in paths):
            node = tree
            for key in path:
                node = node.setdefault(key, {})
        self._schema = _schema(tree, {})
        lists = {path: pl.List(pl.String) for name in plan.lists for path in self._paths.get(name, ())}
        numbers = {path: pl.Float64() for name in plan.numbers for path in self._paths[name]}
        # The fastest first. One is dropped when a number in quotes, or a list where text is read, turns up.
        self._decoders = [
            _TEXT.str.json_decode(pl.Struct(_schema(tree, types))).struct.unnest()
            for types in ({**lists, **numbers}, lists)
        ]

    def read_fields(
        self, lines: pl.DataFrame, reject: Reject, final: bool
    ) -> tuple[list[pl.Series], pl.Series]:
        if not lines.select(_ORDINARY).item():
            lines = not_blank(lines).with_columns(pl.col("text").str.strip_chars(" \t\0"))
            lines = keep(lines, _plausible(lines["text"]), reject, _EXPECTED)
        if lines.is_empty():
            return [], lines["line"]
        decoded = self._decode(lines["text"])
        if decoded is None:
            # Python finds nearly every broken line in one pass. Halving finds any that remain.
            lines = keep(lines, pl.Series([_is_json(text) for text in lines["text"]]), reject, _EXPECTED)
            parts = list(self._halve(lines, reject))
            if not parts:
                return [], lines["line"].clear()
            lines = pl.concat(part[0] for part in parts)
            decoded = self._decode(lines["text"])
            assert decoded is not None  # each part was decoded
        nulls = pl.repeat(None, decoded.height, dtype=pl.String, eager=True)
        return [
            _pick(decoded, paths, nulls, name in self.plan.lists) for name, paths in self._paths.items()
        ], lines["line"]

    def _decode(self, texts: pl.Series) -> pl.DataFrame | None:
        for place, decoder in enumerate(self._decoders):
            with suppress(pl.exceptions.PolarsError):
                decoded = on_all_cores(texts.to_frame("text"), decoder)
                del self._decoders[:place]
                break
        else:
            # Slower, but it makes any value text, and an unexpected shape null. Only bad syntax raises.
            data = texts.str.join("\n").cast(pl.Binary).item()
            try:
                decoded = pl.read_ndjson(data, schema=self._schema, ignore_errors=True)
            except pl.exceptions.ComputeError:
                return None
            self._decoders.clear()
        return decoded if decoded.height == len(texts) else None

    def _halve(self, lines: pl.DataFrame, reject: Reject) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        if lines.is_empty():
            return
        if (decoded := self._decode(lines["text"])) is not None:
            yield lines, decoded
        elif lines.height == 1:
            keep(lines, pl.Series([False]), reject, _EXPECTED)
        else:
            yield from self._halve(lines[: lines.height // 2], reject)
            yield from self._halve(lines[lines.height // 2 :], reject)


def _paths(name: str, wanted: Sequence[str], sample: Sequence[str]) -> list[_Path]:
    """List where a field may lie. A key is read as text or as an object, not both: the sample decides."""

    def is_object(key: str) -> bool:
        return any(other.startswith(f"{key}.") for other in sample)

    keys = tuple(name.split("."))
    options = dict.fromkeys([keys, (name,), (keys[0], name.partition(".")[2])][: len(keys)])
    if is_object(name):
        return []
    texts = {other for other in wanted if not is_object(other)}
    return [path for path in options if not any(".".join(path[:n]) in texts for n in range(1, len(path)))]


def _schema(tree: _Tree, types: Mapping[_Path, pl.DataType], at: _Path = ()) -> dict[str, pl.DataType]:
    return {
        key: pl.Struct(_schema(inner, types, (*at, key))) if inner else types.get((*at, key), pl.String())
        for key, inner in tree.items()
    }


def _pick(decoded: pl.DataFrame, paths: list[_Path], nulls: pl.Series, is_list: bool) -> pl.Series:
    found = nulls
    for path in paths:
        values = decoded.get_column(path[0])
        for key in path[1:]:
            values = values.struct.unnest().get_column(key)
        if values.null_count() < len(values):
            if values.dtype == pl.List:
                values = values.list.join(", ")
            elif is_list:  # the slower decoder wrote it as JSON
                values = values.str.replace_all(r'^\["?|"?\]$', "").str.replace_all('", ?"', ", ")
            found = values if found is nulls else found.fill_null(values)
    return found


def _plausible(texts: pl.Series) -> pl.Series:
    """Mark the lines that have the outline of an object and are safe to decode."""
    good = texts.to_frame().select(_OUTLINED).to_series()
    long = (texts.str.len_bytes() > 2 * MAX_BRACKETS).arg_true()
    if len(long):
        crowded = long.filter(texts.gather(long).str.count_matches(r"[\[{]") > MAX_BRACKETS)
        for place in crowded:
            good[place] = good[place] and _depth(texts[place]) <= MAX_BRACKETS
    return good


def _depth(text: str) -> int:
    bare = pl.Series([text]).str.replace_all(r'"(?:[^"\\]|\\.)*"|[^\[\]{}]', "").item()
    depth = deepest = 0
    for bracket in bare:
        depth += 1 if bracket in "[{" else -1
        deepest = max(deepest, depth)
    return deepest


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True
