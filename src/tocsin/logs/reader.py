"""The reader of one log, for files and live streams alike: bytes in, events out."""

import copy
import json
import logging
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import polars as pl

from tocsin.core.errors import TocsinError
from tocsin.logs.clock import LogClock
from tocsin.logs.envelopes.documents import Unfolder
from tocsin.logs.envelopes.lines import MAX_LINE_BYTES, Lines
from tocsin.logs.envelopes.records import Plan
from tocsin.logs.normalise import to_events
from tocsin.logs.options import ReadOptions
from tocsin.logs.parser import Parser
from tocsin.logs.recognise import Recogniser, explain
from tocsin.logs.schema import no_events
from tocsin.logs.stats import UNREAD_LINES, ReadStats, warn_unread

log = logging.getLogger("tocsin")

STATE_VERSION = 1
RECOGNITION_LINES = 100  # lines within which a format must show itself


class LogReader:
    """Reads one log. However its bytes are cut into chunks, the events are the same.

    >>> reader = LogReader("alerts.csv")
    >>> reader.feed(b"time,signature\\n1772532005,Port sc").height, reader.pending
    (0, 18)
    >>> reader.feed(b"an\\n")["signature"].to_list()
    ['Port scan']
    """

    def __init__(self, name: str, options: ReadOptions | None = None):
        self.name, self.options = name, options or ReadOptions()
        self.clock = LogClock(name, self.options)
        self._recogniser = Recogniser(self.options, name)
        self._lines = Lines()
        self._unfolder = Unfolder()
        self._parser: Parser | None = None
        self._sample: str | None = None  # the line that showed the format
        self._unrecognised: list[tuple[int, str]] = []  # the lines before it
        self._problems: list[tuple[int, int, str]] = []  # first line, number of lines, what is wrong
        self._stats = ReadStats(name)
        self._warned_of_bytes = self._warned_of_unread = False

    @property
    def stats(self) -> ReadStats:
        """The counts so far."""
        return replace(self._stats, lines=self._lines.count, blank=self._lines.blank)

    @property
    def pending(self) -> int:
        """The bytes of a half-written last line. They are no part of `save()`: resume before them."""
        return len(self._lines.tail)

    @property
    def waiting(self) -> int:
        """Roughly the memory, in bytes, of the lines that were pushed and not yet drained."""
        return self._lines.size

    @property
    def is_export(self) -> bool:
        """Whether this is an exported table, whose rows may come in any order."""
        return self._parser is not None and self._parser.is_export

    def feed(self, chunk: bytes) -> pl.DataFrame:
        """Return the events that this chunk completes."""
        self.push(chunk)
        return self.drain()

    def push(self, chunk: bytes) -> None:
        """Take in a chunk and leave its parsing to `drain`, which costs less for many chunks at once."""
        marker = self._parser.marker if self._parser and not self._unfolder.active else None
        self._lines.add(chunk, marker)

    def drain(self) -> pl.DataFrame:
        """Return the events in all the whole lines pushed so far."""
        return self.detach()() if self._lines.size or self._lines.overlong else no_events()

    def detach(self, final: bool = False) -> Callable[[], pl.DataFrame]:
        """`drain` in two steps. While the function that it returns runs in a thread, `push` may go on."""
        overlong, self._lines.overlong = self._lines.overlong, []
        return partial(self._parse, self._lines.take(), overlong, final)

    def finish(self) -> pl.DataFrame:
        """Return what was held back at the end of a file. After a rotation, feeding may go on."""
        if self._lines.tail or self._lines.skipping:
            self.push(b"\n")
        events = self.detach(final=True)()
        if self._unrecognised:
            self._give_up()
        return events

    def accept(self, plan: Plan, values: list[pl.Series], state: dict[str, Any]) -> pl.DataFrame:
        """Turn into events, and count, the columns of a table that does not come as lines."""
        first = self._lines.count + 1
        self._lines.count += len(values[0])
        self._stats = replace(self._stats, format=plan.dialect.format)
        rows = plan.apply(values, pl.int_range(first, self._lines.count + 1, eager=True), state, self._reject)
        events = to_events(rows, self.clock, False, self._reject, self._no_source)
        self._count(events.height)
        return events

    def _parse(self, lines: pl.DataFrame | None, overlong: list[int], final: bool) -> pl.DataFrame:
        if lines is None:
            lines = pl.DataFrame(schema={"line": pl.Int64, "text": pl.String})
        self._note(overlong)
        lines = self._unfolder.unfold(lines, final)
        if self._parser is None:
            lines = self._recognise(lines)
        events = no_events()
        if self._parser is not None:
            rows = self._parser.parse(lines, self._reject, final)
            events = to_events(rows, self.clock, self._parser.local_time, self._reject, self._no_source)
            tally = self._parser.tally
            self._stats = replace(self._stats, matched=dict(tally.matched), unmatched=dict(tally.unmatched))
            if (
                tally.unmatched
                and not tally.matched
                and self._lines.count >= UNREAD_LINES
                and not self._warned_of_unread
            ):
                self._warned_of_unread = True
                warn_unread(self._stats)
        self._count(events.height)
        return events

    def _note(self, overlong: list[int]) -> None:
        """Count the overlong lines, and point out bytes that are not text."""
        if overlong:
            problem = f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
            self._problems.append((overlong[0], len(overlong), problem))
            self._stats = replace(self._stats, overlong=self._stats.overlong + len(overlong))
        if (line := self._lines.undecodable) and not self._warned_of_bytes:
            self._warned_of_bytes = True
            log.warning("%s, line %d: bytes that are not UTF-8 are read as U+FFFD", self.name, line)

    def _recognise(self, lines: pl.DataFrame) -> pl.DataFrame:
        """Look for the first line of a known format, and return the lines that are to be parsed."""
        for place, (number, text) in enumerate(lines.iter_rows()):
            if not text.strip():
                continue
            if parser := self._adopt(text):
                self._sample = text
                self._stats = replace(self._stats, format=parser.format)
                before = pl.DataFrame(
                    [] if parser.has_preamble else self._unrecognised, lines.schema, orient="row"
                )
                self._unrecognised = []
                return pl.concat([before, lines[place:]])
            self._unrecognised.append((number, text[:2000]))
            if len(self._unrecognised) >= RECOGNITION_LINES:
                self._give_up()
        return lines.clear()

    def _adopt(self, sample: str) -> Parser | None:
        self._parser = parser = self._recogniser.parser(sample)
        if parser:
            parser.tally.matched.update(self._stats.matched)
            parser.tally.unmatched.update(self._stats.unmatched)
            if listener := self.options.on_unmatched:
                parser.tally.listener = partial(listener, self.name)
        return parser

    def _give_up(self) -> None:
        unrecognised, self._unrecognised = self._unrecognised, []
        number, problem = explain(unrecognised, self.options)
        self._stats = replace(self._stats, broken=self._stats.broken + len(unrecognised))
        raise TocsinError(problem, self.name, f"line {number}")

    def _reject(self, rows: pl.DataFrame, problem: str) -> None:
        self._problems.append((rows["line"][0], rows.height, problem))

    def _no_source(self, rows: pl.DataFrame, problem: str) -> None:
        if not self._stats.no_source:
            log.warning("%s, line %d has no source to blame: %s", self.name, rows["line"][0], problem)
        self._stats = replace(self._stats, no_source=self._stats.no_source + rows.height)

    def _count(self, events: int) -> None:
        before, problems, self._problems = self._stats, self._problems, []
        broken = before.broken + sum(count for _, count, _ in problems)
        self._stats = replace(before, events=before.events + events, broken=broken)
        if not problems:
            return
        line, _, problem = min(problems)
        if before.first_broken is None or line < before.first_broken:
            self._stats = replace(self._stats, first_broken=line, first_problem=problem)
        # A live log may break for ever: speak at the first line, then as the count gains a digit.
        if not before.broken or len(str(broken)) > len(str(before.broken)):
            log.warning("%s, line %d is broken and was skipped: %s", self.name, line, problem)

    def save(self) -> dict[str, Any]:
        """Return, fit for JSON, all that the reader carries from line to line. Call it after `feed`."""
        return {
            "version": STATE_VERSION,
            "sample": self._sample,
            "strangers": list(self._unrecognised),
            "skipping": self._lines.skipping,
            "stats": asdict(self.stats),
            "clock": self.clock.save(),
            "unfolder": asdict(self._unfolder),
            "parser": json.loads(json.dumps(self._parser.state)) if self._parser else None,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from a saved state. The next chunk starts with the bytes that were `pending` then."""
        if state.get("version") != STATE_VERSION:
            found = state.get("version")
            raise TocsinError(f"found a reader state of version {found}; expected {STATE_VERSION}", self.name)
        state = copy.deepcopy(state)
        self._stats = replace(ReadStats(**state["stats"]), name=self.name)
        self._lines = Lines(self._stats.lines, state["skipping"], self._stats.blank)
        self._sample, self._unrecognised = state["sample"], [(n, text) for n, text in state["strangers"]]
        self._unfolder = Unfolder(**state["unfolder"])
        self.clock.restore(state["clock"])
        parser = self._adopt(self._sample) if self._sample else None
        # The first release called every syslog file "sshd".
        if parser and self._stats.format in (parser.format, "sshd"):
            parser.state = state["parser"]
