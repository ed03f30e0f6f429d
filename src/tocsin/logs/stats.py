"""What a reader has seen, and what it tells the user about the lines that it could not read."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import polars as pl

from tocsin.core.errors import TocsinError

log = logging.getLogger("tocsin")

MAX_PROGRAMS = 50  # that are counted by name
UNREAD_LINES = (
    1000  # lines after which a log that no format reads is pointed out, without waiting for its end
)


@dataclass(frozen=True)
class ReadStats:
    """The counts for one log."""

    name: str
    format: str | None = None
    lines: int = 0
    blank: int = 0
    events: int = 0  # rows, whatever their `count`
    broken: int = 0
    overlong: int = 0  # these are among the broken
    first_broken: int | None = None  # a line number, from 1
    first_problem: str | None = None
    no_source: int = 0  # events whose source is written, but is not one address
    matched: Mapping[str, int] = field(default_factory=dict)  # lines by format and rule, as "postfix/0"
    unmatched: Mapping[str, int] = field(default_factory=dict)  # lines that no format reads, by program

    def summary(self) -> str:
        """Say what matched and what did not."""
        formats = Counter[str]()
        for rule, lines in self.matched.items():
            formats[rule.rpartition("/")[0]] += lines
        parts = [f"{self.lines - self.blank:,} lines, {self.events:,} events"]
        if formats:
            parts.append(f"matched: {_most(formats)}")
        if self.unmatched:
            parts.append(f"not matched: {_most(self.unmatched)}")
        return "; ".join(parts)


def _most(counts: Mapping[str, int]) -> str:
    shown = ", ".join(f"{ascii(name)[1:-1]} {lines:,}" for name, lines in Counter(counts).most_common(8))
    return shown + (", ..." if len(counts) > 8 else "")


class Tally:
    """Counts the lines that formats read, and those that none does."""

    def __init__(self) -> None:
        self.matched, self.unmatched = Counter[str](), Counter[str]()
        self.listener: Callable[[int, str], None] | None = None

    def match(self, format: str, rows: pl.DataFrame) -> None:
        if "rule" in rows:
            self.matched.update({f"{format}/{n}": lines for n, lines in rows["rule"].value_counts().rows()})
        elif rows.height:
            self.matched[f"{format}/0"] += rows.height

    def miss(self, rows: pl.DataFrame) -> None:
        """Count rows with a `line`, a `text` and a `program`."""
        for name, lines in rows.group_by(pl.col("program").str.head(40), maintain_order=True).len().rows():
            known = name in self.unmatched or len(self.unmatched) < MAX_PROGRAMS
            self.unmatched[name if known else "others"] += lines
        if self.listener:
            for line, text in rows.select("line", "text").iter_rows():
                self.listener(line, text)


def warn_unread(stats: ReadStats) -> None:
    """Point out a log that no format reads."""
    log.warning(
        "%s: no format reads any of its lines (%s). Write one, and give its file to --format",
        stats.name,
        _most(stats.unmatched),
    )


def check_stats(stats: ReadStats, may_be_empty: bool = False) -> None:
    """Refuse a log that is empty or mostly broken, and sum up the broken lines of any other."""
    written = stats.lines - stats.blank
    if stats.format is None and not stats.broken:
        if not may_be_empty:
            raise TocsinError("the file is empty; expected a log or a table of alerts", stats.name)
        log.warning("%s: the file is empty", stats.name)
    nothing_read = not stats.events and stats.broken >= max(1, min(10, written - 1))
    if 2 * stats.broken > written or nothing_read:
        kind = f" as {stats.format}" if stats.format else ""
        raise TocsinError(
            f"{stats.first_problem}. In all, {stats.broken} of {written} lines cannot be read{kind}",
            stats.name,
            f"line {stats.first_broken}",
        )
    if stats.unmatched and not stats.matched and written < UNREAD_LINES:
        warn_unread(stats)
    if stats.broken > 1:
        log.warning("%s: %d of %d lines are broken and were skipped", stats.name, stats.broken, written)
