"""What the attacker may change, and at what price."""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.config import Config, read_config, validate
from tocsin.core.errors import TocsinError
from tocsin.core.files import AnyPath
from tocsin.core.tables import find_column
from tocsin.harden.data import Dataset
from tocsin.harden.domains import Choice, find_choices, whole_columns

MAX_FEATURES = 10_000

Name = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]


class FeatureRule(Config):
    """Settings for some features. `price` buys the whole range, and `unit_price` a change of 1."""

    price: float | None = Field(None, gt=0)
    unit_price: float | None = Field(None, gt=0)
    frozen: bool | None = None
    increase_only: bool | None = None
    decrease_only: bool | None = None
    integer: bool | None = None
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.price and self.unit_price:
            raise ValueError("found both price and unit_price; expected one")
        if self.increase_only and self.decrease_only:
            raise ValueError("a feature cannot be both increase_only and decrease_only; use frozen")
        return self


class Words(Config):
    """For a text model: whether a word may be added twice, and which may not be added."""

    repeat: bool = True
    forbidden: tuple[Name, ...] = ()


class Constraints(Config):
    """A constraints file. Later entries of `features` override earlier ones, and all override `default`."""

    default: FeatureRule = FeatureRule()
    features: dict[Name, FeatureRule] = Field(default_factory=dict)
    one_hot: tuple[tuple[Name, ...] | Name, ...] = ()
    words: Words = Words()


@dataclass(frozen=True)
class Space:
    """Constraints resolved against a table: arrays with an entry a feature. `price` is for a change of 1.

    `missing` is the number, if any, that stands for no value.
    """

    price: Floats
    low: Floats
    high: Floats
    rises: Bools
    falls: Bools
    integer: Bools
    choices: tuple[Choice, ...]
    missing: float = np.nan

    @property
    def chosen(self) -> Bools:
        """The features that belong to a choice."""
        return np.isin(np.arange(len(self.low)), [f for choice in self.choices for f in choice.features])

    def ordinary(self) -> Floats:
        """A row with every feature at its least, and every choice at its first option."""
        row = self.low.copy()
        for choice in self.choices:
            row[choice.features] = choice.options[0]
        return row

    def switches(self, row: Floats, choice: Choice) -> tuple[Ints, Floats]:
        """The options that are open to this row, and their costs. The cheapest is first, and is its own."""
        low, high = (limit[choice.features] for limit in self.limits(row))
        allowed = np.flatnonzero(((choice.options >= low) & (choice.options <= high)).all(axis=1))
        costs = np.abs(choice.options[allowed] - row[choice.features]) @ self.price[choice.features]
        order = costs.argsort(kind="stable")
        return allowed[order], costs[order]

    def limits(self, row: Floats) -> tuple[Floats, Floats]:
        """The least and the most that each feature of this row may become. A missing value stays missing."""
        given = row != self.missing
        low = np.where(self.falls & given, np.minimum(self.low, row), row)
        return low, np.where(self.rises & given, np.maximum(self.high, row), row)

    def cost(self, row: Floats, changed: Floats) -> Floats:
        """The cost of one changed row, or of each in a matrix."""
        return np.asarray(np.nan_to_num(np.abs(changed - row)) @ self.price)

    def allows(self, row: Floats, changed: Floats) -> Bools:
        """Whether one changed row, or each in a matrix, keeps every constraint."""
        low, high = self.limits(row)
        inside = (changed >= low) & (changed <= high) & (~self.integer | (changed == np.round(changed)))
        kept = np.where(np.isnan(row), np.isnan(changed), inside).all(axis=-1)
        for choice in self.choices:
            kept &= choice.holds(changed)
        return np.asarray(kept)

    def repair(self, row: Floats, changed: Floats) -> Floats:
        """Bring each row of a matrix within the constraints."""
        low, high = self.limits(row)
        wanted = np.where(np.isnan(changed), row, changed)
        mended = np.clip(np.where(self.integer, np.round(wanted), wanted), low, high)
        for choice in self.choices:
            mended[np.ix_(~choice.holds(mended), choice.features)] = row[choice.features]
        return mended


def read_constraints(source: Constraints | AnyPath | None) -> tuple[Constraints, AnyPath | None]:
    """The constraints, and the file to name in messages."""
    if source is None or isinstance(source, Constraints):
        return source or Constraints(), None
    return validate(read_config(source), Constraints, source), source


def resolve(
    source: Constraints | AnyPath | None, data: Dataset, attacked: Bools, missing: float = np.nan
) -> Space:
    """Take ranges and kinds of value from all of `data`, and check that the `attacked` rows keep the constraints."""
    constraints, file = read_constraints(source)
    if len(data.names) > MAX_FEATURES:
        raise TocsinError(f"found {len(data.names):,} features; the limit is {MAX_FEATURES:,}", data.file)
    if constraints.words != Words():
        raise TocsinError("`words` is for text models, and this model reads numbers", file)
    rules = [constraints.default.model_dump(exclude_none=True) for _ in data.names]
    for pattern, rule in constraints.features.items():
        for index in _matches(pattern, data.names, file):
            if rule.price:
                rules[index].pop("unit_price", None)
            rules[index] |= rule.model_dump(exclude_none=True)

    def column(key: str, otherwise: Floats | float) -> Floats:
        given = np.array([rule.get(key, np.nan) for rule in rules], dtype=np.float64)
        return np.where(np.isnan(given), otherwise, given)

    x = np.where(data.x == missing, np.nan, data.x)
    least, most = (np.nan_to_num(extreme.reduce(x)) for extreme in (np.fmin, np.fmax))
    price = column("unit_price", column("price", 1) / np.where(most > least, most - least, 1))
    frozen, integer = column("frozen", 0) > 0, column("integer", whole_columns(x).astype(np.float64)) > 0
    groups = _groups(constraints, data.names, file)
    groups += tuple(np.array(column.features) for column in data.layout if column.categories)
    free = column("integer", 1) > 0
    for group in groups:
        integer[group], least[group], most[group], free[group] = True, 0, 1, False
    low, high = column("min", least), column("max", most)
    low, high = np.where(integer, np.ceil(low), low), np.where(integer, np.floor(high), high)
    for group in groups:
        low[group], high[group] = np.maximum(low[group], 0), np.minimum(high[group], 1)
    rises, falls = (~frozen & (column(key, 0) == 0) for key in ("decrease_only", "increase_only"))
    choices = (*map(Choice.one_hot, groups), *find_choices(x, data.names, free))
    space = Space(price, low, high, rises, falls, integer, choices, missing)
    _check(space, replace(data, x=x).take(attacked), file)
    return space


def _matches(pattern: str, names: tuple[str, ...], file: AnyPath | None) -> list[int]:
    found = [
        i for i, name in enumerate(names) if fnmatchcase(name, pattern) or name.startswith(f"{pattern}=")
    ]
    if found and pattern not in names:
        return found
    return [names.index(find_column(names, pattern, file))]


def _groups(constraints: Constraints, names: tuple[str, ...], file: AnyPath | None) -> tuple[Ints, ...]:
    groups: list[Ints] = []
    for number, entry in enumerate(constraints.one_hot):
        patterns = [entry] if isinstance(entry, str) else entry
        group = np.array(sorted({i for pattern in patterns for i in _matches(pattern, names, file)}))
        if len(group) < 2 or any(np.isin(group, other).any() for other in groups):
            message = "expected a list of two or more columns that are in no other group, as in [[a, b, c]]"
            raise TocsinError(message, file, f"one_hot[{number}]")
        groups.append(group)
    return tuple(groups)


def _check(space: Space, data: Dataset, file: AnyPath | None) -> None:
    def refuse(why: str) -> TocsinError:
        return TocsinError(f"the constraints cannot be met: {why}", file)

    for f in np.flatnonzero(space.low > space.high):
        raise refuse(f"{data.names[f]!r} must be at least {space.low[f]:g} and at most {space.high[f]:g}")
    faults = {
        "is not a whole number": space.integer & (np.abs(data.x - np.round(data.x)) > 0),
        "is below its min": data.x < space.low,
        "is above its max": data.x > space.high,
    }
    for fault, cells in faults.items():
        for row, f in np.argwhere(cells)[:1]:
            raise refuse(
                f"in row {data.rows[row] + 1}, {data.names[f]!r} is {data.x[row, f]:g}, which {fault}"
            )
    for choice in space.choices:
        for row in np.flatnonzero(~choice.holds(data.x))[:1]:
            members = ", ".join(data.names[f] for f in choice.features[:8])
            raise refuse(f"row {data.rows[row] + 1} does not have exactly one 1 among {members}")
    if not ((space.rises | space.falls) & (space.low < space.high)).any():
        raise refuse("no feature is free to change, so there is nothing to audit")
