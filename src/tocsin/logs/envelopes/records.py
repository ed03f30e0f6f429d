"""Apply a dialect to batches of records, whatever carries them."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from tocsin.logs.envelopes.fields import Dialect, Fields
from tocsin.logs.formats.table import mapped
from tocsin.logs.parser import Parser, Reject


class Plan:
    """Which fields to read, and how they become those of an event."""

    def __init__(self, dialect: Dialect, fields: Fields, columns: Mapping[str, str], file: str):
        self.dialect = dialect
        self.wrapped = bool(fields.prefix)
        built, self._mapped = {**dialect.build(fields)}, list(columns)
        built |= {f"mapped {field}": value for field, value in mapped(fields, columns, file).items()}
        if self.wrapped:
            # Splunk sends previews of rows that it sends again, and ends with a line that has no row.
            filled = pl.any_horizontal(pl.nth(n).is_not_null() for n in range(len(fields.used)))
            real = filled & fields.outside("preview").ne_missing("true")
            built["keep"] = real & built.get("keep", pl.lit(True))
        self._select = [pl.col("line"), *(value.alias(name) for name, value in built.items())]
        self.columns, self.lists = list(fields.used), fields.lists
        self.numbers = set(fields.used) - fields.texts

    def apply(
        self, values: Sequence[pl.Series], lines: pl.Series, state: dict[str, Any], reject: Reject
    ) -> pl.DataFrame:
        """Build rows from the values of `columns`, in that order, and their line numbers."""
        # By position, since polars would take a name such as "*" or "^a$" for a pattern.
        frame = pl.DataFrame({str(n): column for n, column in enumerate(values)} | {"line": lines})
        rows = frame.select(self._select)
        if "keep" in rows and not rows["keep"].all():
            rows = rows.filter(rows["keep"])
        if self.dialect.rules:
            rows = self.dialect.rules(rows)
        if self._mapped:
            rows = rows.with_columns(pl.col(f"mapped {field}").alias(field) for field in self._mapped)
        return self.dialect.refine(rows, state, reject) if self.dialect.refine else rows


class RecordParser(Parser):
    """A parser whose lines carry named fields."""

    def __init__(self, plan: Plan):
        super().__init__()
        self.plan, self.format, self.local_time = plan, plan.dialect.format, plan.dialect.local_time
        self.is_export = plan.dialect.is_export or plan.wrapped
        self.tally = plan.dialect.tally or self.tally

    def parse(self, lines: pl.DataFrame, reject: Reject, final: bool) -> pl.DataFrame:
        values, numbers = self.read_fields(lines, reject, final)
        rows = self.plan.apply(values, numbers, self.state, reject) if len(numbers) else pl.DataFrame()
        if not self.plan.dialect.tally:
            self.tally.match(self.format, rows)
        return rows

    @abstractmethod
    def read_fields(
        self, lines: pl.DataFrame, reject: Reject, final: bool
    ) -> tuple[list[pl.Series], pl.Series]:
        """Return the values of the plan's columns, and the line on which each record starts."""
