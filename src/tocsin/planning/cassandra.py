"""Cassandra's `.pomdp` format, which pomdp-solve, SARSOP and POMDPs.jl share.

A statement is a keyword, a colon and its values, and may span lines. A later one overrides an earlier one.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError, unknown
from tocsin.planning.model import MAX_ENTRIES, BadRow, Pomdp, check_size

_SETS = ("states", "actions", "observations")
_AXES = {
    "T": ("actions", "states", "states"),
    "O": ("actions", "states", "observations"),
    "R": ("actions", "states", "states", "observations"),
}
_KEYWORDS = ("discount", "values", *_SETS, "start", "start include", "start exclude", *_AXES)
_TOKEN = re.compile(r"start\s+(?:in|ex)clude|[:*]|[^\s:*]+")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
_RESERVED = {*_KEYWORDS, "uniform", "identity", "reset", "reward", "cost", "include", "exclude"}


@dataclass
class _Statement:
    """`path` holds the names between colons, and `words` what follows them, each on its line in `lines`."""

    keyword: str
    line: int
    path: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    def fault(self, message: str, word: int | None = None) -> TocsinError:
        return TocsinError(message, place=f"line {self.line if word is None else self.lines[word]}")

    def numbers(self, count: int) -> Floats:
        values = []
        for place, word in enumerate(self.words):
            try:
                values.append(float(word))
            except ValueError:
                values.append(math.nan)
            if not math.isfinite(values[-1]):
                raise self.fault(f"found {word[:40]!r}; expected a number", place)
        if len(values) != count:
            raise self.fault(f"found {len(values):,} numbers after {self.keyword}; expected {count:,}")
        return np.array(values)


def _statements(text: str) -> Iterator[_Statement]:
    tokens = [
        (" ".join(word.split()), number)
        for number, line in enumerate(text.split("\n"), 1)
        for word in _TOKEN.findall(line.partition("#")[0])
    ]
    tokens += [("", tokens[-1][1] if tokens else 1)] * 2
    at = 0
    while tokens[at][0]:
        statement = _Statement(*tokens[at])
        if statement.keyword not in _KEYWORDS:
            raise statement.fault(unknown("keyword", statement.keyword[:40], _KEYWORDS))
        if tokens[at + 1][0] != ":":
            raise statement.fault(f"found no colon after {statement.keyword}")
        at += 1 if statement.keyword in _AXES else 2
        while statement.keyword in _AXES and tokens[at][0] == ":":
            statement.path.append(tokens[at + 1][0])
            at += 2
        while tokens[at][0] and tokens[at + 1][0] != ":":
            statement.words.append(tokens[at][0])
            statement.lines.append(tokens[at][1])
            at += 1
        yield statement


def _declared(statement: _Statement) -> dict[str, int]:
    words = statement.words
    if len(words) == 1 and words[0].isdecimal():
        if len(words[0]) > 6:
            raise statement.fault(f"found {words[0][:40]} {statement.keyword}; expected under a million")
        words = list(map(str, range(int(words[0]))))
    names = {name: place for place, name in enumerate(words)}
    if not words or len(names) < len(words):
        raise statement.fault(f"expected the number of {statement.keyword}, or their names, each once")
    return names


def _index(statement: _Statement, kind: str, names: dict[str, int], word: str) -> Any:
    if word == "*":
        return slice(None)
    if word in names:
        return names[word]
    if word.isdecimal() and len(word) < 10 and int(word) < len(names):
        return int(word)
    raise statement.fault(unknown(kind.removesuffix("s"), word[:40], names))


def _start(statement: _Statement | None, states: dict[str, int]) -> Floats:
    if statement is None or statement.words == ["uniform"]:
        return np.ones(len(states)) / len(states)
    words = statement.words
    numbered = len(words) == 1 < len(states) and words[0].isdecimal()
    if statement.keyword == "start" and not (numbered or (words and _NAME.match(words[0]))):
        return statement.numbers(len(states))
    chosen = np.zeros(len(states), np.bool_)
    for word in words:
        chosen[_index(statement, "states", states, word)] = True
    chosen ^= statement.keyword == "start exclude"
    return np.asarray(chosen / max(1, int(chosen.sum())))


def _entries(statement: _Statement, shape: tuple[int, ...], start: Floats) -> tuple[Any, Any]:
    """The values for what the statement's path leaves open, and the line of each row of them."""
    if statement.keyword != "R" and shape and statement.words == ["uniform"]:
        return 1 / shape[-1], statement.line
    if len(shape) == 2 and shape[0] == shape[1] and statement.words == ["identity"]:
        return np.eye(shape[0]), statement.line
    if statement.keyword == "T" and shape and statement.words == ["reset"]:
        return start, statement.line
    values = statement.numbers(math.prod(shape)).reshape(shape)
    return values, statement.lines[:: shape[1]] if len(shape) == 2 else statement.lines[0]


def _sort(text: str) -> tuple[dict[str, _Statement], list[_Statement]]:
    """The preamble by keyword, and the statements that fill the tables."""
    preamble: dict[str, _Statement] = {}
    entries: list[_Statement] = []
    for statement in _statements(text):
        if statement.keyword in _AXES:
            entries.append(statement)
        elif preamble.setdefault(statement.keyword.split()[0], statement) is not statement:
            raise statement.fault(f"found {statement.keyword} a second time; it is allowed once")
    for keyword in ("discount", *_SETS):
        if keyword not in preamble:
            place = f"line {entries[0].line if entries else 1}"
            raise TocsinError(f"found no line `{keyword}:`, which has to come before the tables", place=place)
    if "values" in preamble and preamble["values"].words not in (["reward"], ["cost"]):
        raise preamble["values"].fault(
            unknown("values", " ".join(preamble["values"].words), ("reward", "cost"))
        )
    return preamble, entries


def parse_pomdp(text: str) -> Pomdp:
    """Costs become negative rewards. A fault names its line."""
    preamble, entries = _sort(text)
    discount = preamble["discount"].numbers(1)[0]
    names = {kind: _declared(preamble[kind]) for kind in _SETS}
    shapes = {keyword: [len(names[kind]) for kind in axes] for keyword, axes in _AXES.items()}
    for axis in (2, 3):  # most rewards depend on neither the next state nor the observation
        if all(each.path[axis : axis + 1] == ["*"] for each in entries if each.keyword == "R"):
            shapes["R"][axis] = 1
    lines: dict[str, Any] = {}
    try:
        check_size(*map(len, names.values()))
        if math.prod(shapes["R"]) > MAX_ENTRIES:
            raise TocsinError(f"rewards by next state and observation are limited to {MAX_ENTRIES:,} entries")
        start = _start(preamble.get("start"), names["states"])
        tables = {keyword: np.zeros(shape) for keyword, shape in shapes.items()}
        lines = {keyword: np.zeros(shape[:2], np.int64) for keyword, shape in shapes.items()}
        for each in entries:
            axes = _AXES[each.keyword]
            if not len(axes) - 2 <= len(each.path) <= len(axes):
                raise each.fault(f"expected `{' : '.join((each.keyword, *axes))}`, less at most the last two")
            where = tuple(_index(each, k, names[k], word) for k, word in zip(axes, each.path, strict=False))
            values, line = _entries(each, tuple(shapes[each.keyword][len(where) :]), start)
            tables[each.keyword][where] = values
            if each.keyword != "R":
                lines[each.keyword][where[:2]] = line
        sign = -1 if "values" in preamble and preamble["values"].words == ["cost"] else 1
        return Pomdp.of(
            tables["T"], tables["O"], sign * tables["R"], discount, start, *map(list, names.values())
        )
    except BadRow as error:
        line = lines["TO"[error.table == "emissions"]][error.row] if error.row else preamble["start"].line
        place = f"line {line}" if line else f"line {len(text.rstrip().splitlines())}, the end"
        raise TocsinError(error.message, place=place) from None
    except TocsinError as error:
        if (error.place or "").startswith("line"):
            raise
        raise preamble.get(error.place or "", preamble["states"]).fault(error.message) from None


def number_text(value: float) -> str:
    """In full, with a point and no exponent, which every reader takes."""
    return np.format_float_positional(value + 0.0, trim="0")


def pomdp_text(model: Pomdp) -> str:
    """Names that the format does not allow give way to numbers."""
    lines, written = [f"discount: {number_text(model.discount)}", "values: reward"], []
    for kind, names in zip(_SETS, (model.states, model.actions, model.observations), strict=True):
        allowed = all(_NAME.fullmatch(name) and name not in _RESERVED for name in names)
        lines.append(f"{kind}: {' '.join(names) if allowed else len(names)}")
        written.append(names if allowed else tuple(map(str, range(len(names)))))
    states, actions, _ = written
    lines += [f"start: {' '.join(map(number_text, model.start))}", ""]
    for a, s, t in np.argwhere(model.transitions):
        lines.append(f"T: {actions[a]} : {states[s]} : {states[t]} {number_text(model.transitions[a, s, t])}")
    for a, s in np.ndindex(model.rewards.shape):
        lines += [f"O: {actions[a]} : {states[s]}", " ".join(map(number_text, model.emissions[a, s]))]
        lines.append(f"R: {actions[a]} : {states[s]} : * : * {number_text(model.rewards[a, s])}")
    return "\n".join([*lines, ""])
