"""Formats made of named fields, apart from what carries them: JSON, CSV or Parquet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from tocsin.core.tables import optional_column
from tocsin.logs.parser import Reject
from tocsin.logs.stats import Tally

NULL = pl.lit(None, pl.String)


class Fields:
    """Looks up fields by dotted name, as text, and notes which were asked for so that only those are read.

    `names` are those of the header, or of the first record. If `closed`, there can be no others.
    """

    def __init__(self, names: Sequence[str], closed: bool, prefix: str = ""):
        self.names = [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
        self.closed, self.prefix = closed, prefix
        self.used: dict[str, None] = {}
        self.lists: set[str] = set()  # those that may hold a list
        self.texts: set[str] = set()  # those that are read as anything but a number

    def has(self, *names: str) -> bool:
        """Tell whether any of these fields is known to be there."""
        return optional_column(self.names, *names) is not None

    def __call__(self, *names: str) -> pl.Expr:
        """Take, row by row, the first of these fields that has a value."""
        self.texts.update(columns := self._columns(names))
        return self._use(columns)

    def _columns(self, names: Sequence[str]) -> list[str]:
        found = [optional_column(self.names, name) or (None if self.closed else name) for name in names]
        return [self.prefix + name for name in found if name is not None]

    def items(self, *names: str) -> pl.Expr:
        """Take a field that may be a list, as its items with commas between."""
        self.lists.update(self._columns(names))
        return self(*names)

    def outside(self, name: str) -> pl.Expr:
        """Take a field of the wrapper around the record."""
        self.texts.add(name)
        return NULL if self.closed else self._use([name])

    def _use(self, columns: list[str]) -> pl.Expr:
        self.used |= dict.fromkeys(columns)
        places = dict.fromkeys(list(self.used).index(column) for column in columns)
        return pl.coalesce([pl.nth(place) for place in places] or [NULL])

    def one_of(self, *aliases: str) -> pl.Expr:
        """Take the first alias that is known to be there, else whichever a later record turns out to have."""
        return self(*[alias for alias in aliases if self.has(alias)][:1] or aliases)

    def number(self, *names: str) -> pl.Expr:
        """Take a field as a number, whether or not it was written in quotes."""
        text = self._use(self._columns(names))
        if self.closed:  # Kibana's CSV groups thousands, even in a port
            text = text.str.replace_all(",", "", literal=True)
        return text.cast(pl.Float64, strict=False)


@dataclass(frozen=True)
class Dialect:
    """The meaning of one tool's fields.

    `build` gives an expression for each field of an event that the tool has, and may give `keep`, which is
    false for the records that are not events. `refine` is for records that hold a line of another log, and is
    given the rows that were built and the parser's state; `tally` counts those lines. `rules` picks among the
    records of a format that is a data file.
    """

    format: str
    matches: Callable[[Fields], bool]
    build: Callable[[Fields], Mapping[str, pl.Expr]]
    marker: bytes | None = None
    is_export: bool = False
    local_time: bool = False
    refine: Callable[[pl.DataFrame, dict[str, Any], Reject], pl.DataFrame] | None = None
    tally: Tally | None = None
    rules: Callable[[pl.DataFrame], pl.DataFrame] | None = None
