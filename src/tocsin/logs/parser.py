"""What the parser of each format has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from tocsin.logs.stats import Tally

# Told the rows that cannot be read, with their `line` numbers, and what is wrong with the first.
Reject = Callable[[pl.DataFrame, str], None]


class Parser(ABC):
    """Turns lines into rows with a `line`, a `time` as it was written, and any other fields of an event.

    The result must not depend on how the lines are cut into batches.
    """

    format: str
    marker: bytes | None = None  # only JSON lines with these bytes can be events
    is_export = False  # its rows may come in any order
    local_time = True  # a time without a zone is on this machine's clock, not in UTC
    has_preamble = False  # other lines may come before the one by which it was recognised

    def __init__(self) -> None:
        self.state: dict[str, Any] = {}  # all that it carries from line to line, fit for JSON
        self.tally = Tally()

    @abstractmethod
    def parse(self, lines: pl.DataFrame, reject: Reject, final: bool) -> pl.DataFrame:
        """Parse the columns `line` and `text`. If `final`, nothing follows and nothing may be held back."""


@dataclass(frozen=True)
class LineFormat:
    """A format of text lines, apart from any envelope.

    `read` is given `line` and `text`, the envelope's `time`, `host`, `pid` and `count`, and the parser's state.
    It returns `line` and the fields of an event, in order, for the rows that it knows.
    """

    name: str
    service: str
    read: Callable[[pl.DataFrame, dict[str, Any]], pl.DataFrame]
    message: str  # a pattern for its messages
    alone: str | None  # a pattern for those that are its own whatever program wrote them
    program: str | None = None  # a pattern for the program's name in syslog
    strict: bool = False  # any other line in its file is broken


def keep(
    rows: pl.DataFrame, good: pl.Series, reject: Reject, expected: str, column: str = "text"
) -> pl.DataFrame:
    """Keep the good rows and reject the others, quoting `column` of the first."""
    if good.all():
        return rows
    bad = rows.filter(~good)
    found = bad[column][0]
    reject(bad, f"found {f'no {column}' if found is None else f'{found!r:.80}'}; {expected}")
    return rows.filter(good)


def not_blank(lines: pl.DataFrame) -> pl.DataFrame:
    """Drop the lines that hold only spaces."""
    return lines.filter(lines["text"].str.contains(r"\S"))


def on_all_cores(rows: pl.DataFrame, *columns: pl.Expr) -> pl.DataFrame:
    """`rows.select(columns)` for costly work on each row, which Polars would leave to one thread."""
    size = max(500, -(-rows.height // pl.thread_pool_size()))
    if rows.height <= size:
        return rows.select(columns)
    return pl.concat(part.lazy().select(columns) for part in rows.iter_slices(size)).collect()


def groups(texts: pl.Series, pattern: str) -> pl.DataFrame:
    """Give a column for each named group of a pattern, null where a text does not match."""
    return on_all_cores(texts.to_frame("text"), pl.col("text").str.extract_groups(pattern).struct.unnest())
