"""Model files, in our YAML or Cassandra's format, and stored policies."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from tocsin.core.arrays import Floats
from tocsin.core.config import Config, read_config, validate
from tocsin.core.config.documents import MAX_BYTES
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.examples import EXAMPLES
from tocsin.core.files import AnyPath, kind_of, load_versioned, save_versioned, write_text
from tocsin.planning.cassandra import parse_pomdp, pomdp_text
from tocsin.planning.model import BadRow, Pomdp, check_size
from tocsin.planning.policy import Policy

KIND, VERSION = "pomdp policy", 1
_EVERY = "*"
Axis = tuple[str, Mapping[str, int]]


class _ModelFile(Config, coerce_numbers_to_str=True):
    discount: float = Field(ge=0, le=1)
    states: list[str]
    actions: list[str]
    observations: list[str]
    start: Any = None
    transitions: Any
    emissions: Any
    rewards: Any


class _PolicyFile(Config):
    actions: list[str] = Field(min_length=1)
    vectors: list[list[float]]
    model: dict[str, Any]


def _table(given: object, axes: Sequence[Axis], place: str) -> Floats:
    """A number fills the table, a list gives each part in order, and a mapping the parts that are not zero."""
    table = np.zeros([len(names) for _, names in axes])
    with suppress(ValueError):
        given = float(given) if isinstance(given, str) else given
    if isinstance(given, int | float) and not isinstance(given, bool) and abs(given) < 1e100:
        return table + given
    if not axes:
        raise TocsinError(f"found {str(given)[:40]!r}; expected a number", place=place)
    kind, names = axes[0]
    if isinstance(given, list) and len(given) == len(names):
        given = dict(zip(names, given, strict=True))
    if not isinstance(given, Mapping):
        found = f"a list of {len(given)}" if isinstance(given, list) else repr(str(given)[:40])
        raise TocsinError(f"found {found}; expected values by {kind}, or a list of {len(names)}", place=place)
    for key in sorted(given, key=lambda key: key != _EVERY):
        if key != _EVERY and str(key) not in names:
            raise TocsinError(unknown(kind, key, names), place=f"{place}.{key}")
        table[names.get(str(key), slice(None))] = _table(given[key], axes[1:], f"{place}.{key}")
    return table


def parse_model(spec: object) -> Pomdp:
    """Build a model from the contents of a YAML or JSON file."""
    form = validate(spec, _ModelFile)
    names = form.states, form.actions, form.observations
    check_size(*map(len, names))
    axes = {}
    for kind, each in zip(("state", "action", "observation"), names, strict=True):
        axes[kind] = kind, {name: place for place, name in enumerate(each)}
        if len(axes[kind][1]) < len(each):
            raise TocsinError("found a name twice; each is allowed once", place=f"{kind}s")
    state, action, observation = axes.values()
    start = {form.start: 1} if isinstance(form.start, str) else form.start
    try:
        return Pomdp.of(
            _table(form.transitions, (action, state, state), "transitions"),
            _table(form.emissions, (action, state, observation), "emissions"),
            _table(form.rewards, (action, state), "rewards"),
            form.discount,
            None if start is None else _table(start, (state,), "start"),
            *names,
        )
    except BadRow as error:
        row = (form.actions[error.row[0]], form.states[error.row[1]]) if error.row else ()
        raise TocsinError(error.message, place=".".join((error.table, *row))) from None


def _with_line(place: str | None, path: Path) -> str | None:
    """Add the line of the deepest key of `place` that the file has."""
    import yaml

    node: Any = yaml.compose(path.read_bytes(), yaml.CSafeLoader)
    line = None
    for step in (place or "").partition("[")[0].split("."):
        keys = {str(key.value): (key, value) for key, value in node.value} if node.id == "mapping" else {}
        if not (found := keys.get(step) or keys.get(_EVERY)):
            break
        line, node = found[0].start_mark.line + 1, found[1]
    return f"line {line}, {place}" if line else place


def locate(source: AnyPath) -> Path:
    """The file that `source` names, else the built-in example of that name."""
    example = EXAMPLES / "planning" / f"{Path(source).name}.yaml"
    return (
        example
        if not Path(source).is_file() and example.stem == source and example.is_file()
        else Path(source)
    )


def pomdp_file_kind(source: AnyPath) -> str | None:
    """By suffix or by keys, "model" or "policy" for the files that this module reads."""
    path = locate(source)
    if path.suffix.lower() == ".pomdp":
        return "model"
    if kind_of(path) == KIND:
        return "policy"
    spec = read_config(path) if path.is_file() else None
    return "model" if isinstance(spec, Mapping) and {"states", "transitions"} & set(spec) else None


def load_pomdp(source: AnyPath) -> Pomdp:
    """Read a `.pomdp`, YAML or JSON file, or the built-in example of that name."""
    path = locate(source)
    cassandra = path.suffix.lower() == ".pomdp"
    if cassandra and path.stat().st_size > MAX_BYTES:
        raise TocsinError(f"the file is larger than the limit of {MAX_BYTES // 2**20} MB", path)
    content: Any = path.read_text("utf-8-sig", "replace") if cassandra else read_config(path)
    try:
        return parse_pomdp(content) if cassandra else parse_model(content)
    except TocsinError as error:
        lined = cassandra or path.suffix.lower() == ".json"
        raise TocsinError(
            error.message, path, error.place if lined else _with_line(error.place, path)
        ) from None


def save_pomdp(model: Pomdp, path: AnyPath) -> None:
    """Write Cassandra's format."""
    write_text(path, pomdp_text(model))


def _sparse(table: Floats, *axes: Sequence[str]) -> object:
    if not axes:
        return float(table)
    return {name: _sparse(part, *axes[1:]) for name, part in zip(axes[0], table, strict=True) if part.any()}


def save_policy(policy: Policy, path: AnyPath) -> None:
    """Write a policy with its model, which it needs to follow the belief."""
    model = policy.model
    stored = {name: getattr(model, name) for name in ("discount", "states", "actions", "observations")} | {
        "start": _sparse(model.start, model.states),
        "transitions": _sparse(model.transitions, model.actions, model.states, model.states),
        "emissions": _sparse(model.emissions, model.actions, model.states, model.observations),
        "rewards": _sparse(model.rewards, model.actions, model.states),
    }
    actions = [model.actions[each] for each in policy.actions]
    save_versioned(path, KIND, VERSION, {"model": stored, "actions": actions, "vectors": policy.vectors})


def load_policy(path: AnyPath) -> Policy:
    form = validate(load_versioned(path, KIND, VERSION), _PolicyFile, path)
    try:
        model = parse_model(form.model)
    except TocsinError as error:
        raise TocsinError(error.message, path, f"model.{error.place or ''}".rstrip(".")) from None
    if [len(vector) for vector in form.vectors] != [len(model.states)] * len(form.actions):
        raise TocsinError("expected a vector for each action listed, with a value a state", path, "vectors")
    for action in set(form.actions) - set(model.actions):
        raise TocsinError(unknown("action", action, model.actions), path, "actions")
    return Policy(
        model, np.array(form.vectors), np.array([model.actions.index(each) for each in form.actions])
    )
