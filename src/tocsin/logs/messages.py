"""Logs of text lines: take off the envelopes once, and hand each message to the format that knows it.

A line goes to the formats of the program that wrote it. If that is unknown, it goes to the first format whose
own lines look so. Each choice rests on the line and on earlier ones, never on where a batch ends.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from tocsin.logs.envelopes import container, syslog
from tocsin.logs.envelopes.fields import Fields
from tocsin.logs.envelopes.jsonlines import JsonParser, field_names
from tocsin.logs.envelopes.records import Plan
from tocsin.logs.formats.registry import Registry
from tocsin.logs.parser import LineFormat, Parser, Reject, keep, not_blank

MAX_JSON_PROGRAMS = 100  # whose JSON is told apart
MESSAGE_BYTES = 2048  # nginx cuts an error message here
_TEXT, _NULL = pl.col("text"), pl.lit(None, pl.String)
_ENVELOPE = dict.fromkeys(["time", "host", "program", "pid", "container", "stream"], _NULL)
_ENVELOPE["count"] = pl.lit(1, pl.Int64)
_ZONED = r"(?:Z|UTC|[-+][0-9]{2}:?[0-9]{2})$|^[0-9.]+$"


def with_envelope(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the columns that an envelope may fill, where they are missing."""
    missing = {name: value for name, value in _ENVELOPE.items() if name not in rows}
    return rows.with_columns(**missing).select("line", "text", *_ENVELOPE)


def first_to_fit(line: str, formats: Sequence[LineFormat], any_message: bool = False) -> LineFormat | None:
    """Find the format of a line that has no envelope."""
    text = pl.Series([line])
    return next((each for each, test in _tests(formats, any_message) if text.str.contains(test).item()), None)


def _tests(formats: Sequence[LineFormat], any_message: bool) -> list[tuple[LineFormat, str]]:
    return [(each, test) for each in formats if (test := each.message if any_message else each.alone)]


@lru_cache(4096)
def _is_called(pattern: str, program: str) -> bool:
    return bool(pl.Series([program]).str.contains(f"^(?:[^ ]*/)?(?:{pattern})$").item())


def formats_of(program: str, formats: Sequence[LineFormat]) -> list[LineFormat]:
    """List the formats that name this program."""
    return [each for each in formats if each.program and _is_called(each.program, program)]


class MessageParser(Parser):
    """`own` is the format of the line by which the log was recognised, if that line had no envelope."""

    def __init__(
        self, name: str, registry: Registry, own: LineFormat | None = None, wrapper: str | None = None
    ):
        super().__init__()
        self.format, self._registry, self._own, self._wrapper = name, registry, own, wrapper
        # A program's own file may hold the rest of a message, which must not speak for another program.
        self._closed = bool(own and not own.strict and own.program and own not in registry.own.lines)
        self._json: dict[str, JsonParser | None] = {}
        self._programs: dict[str, list[LineFormat]] = {}

    @cached_property
    def _formats(self) -> list[LineFormat]:
        service = self._own.service if self._own and self._closed else None
        return [each for each in self._registry.lines if service in (None, each.service)]

    def parse(self, lines: pl.DataFrame, reject: Reject, final: bool) -> pl.DataFrame:
        if (lines["text"] < "!").any():  # blank, or after the zeros that a truncated file starts with
            lines = not_blank(lines.with_columns(_TEXT.str.strip_chars_start("\0")))
        if self._wrapper:
            lines = with_envelope(not_blank(container.unwrap(lines, self._wrapper, self.state, reject)))
            lines = lines.with_columns(pl.col("container").fill_null("container"))
        rows = syslog.expand_repeats(with_envelope(lines), self.state)
        return self.read(rows, reject, bare=True)

    def read(self, rows: pl.DataFrame, reject: Reject, bare: bool = False) -> pl.DataFrame:
        """Read rows that have the columns of `with_envelope`. If `bare`, they may still have syslog's header."""
        # Formats see a row's place for its line, since the rows of a JSON array may share a line.
        numbers, rows = rows["line"], rows.with_columns(line=pl.int_range(pl.len()))
        self._found: list[pl.DataFrame] = []
        self._unescaped: list[int] = []
        self._unread: list[pl.DataFrame] = []
        self._reject = lambda bad, problem: reject(bad.with_columns(numbers.gather(bad["line"])), problem)
        self._unread.append(self._read_bare(rows) if bare else self._read_messages(rows))
        if unread := [part for part in self._unread if part.height]:
            rest = pl.concat(unread).sort("line")
            names = pl.coalesce("program", "container", pl.lit(self._own.name if self._own else "-"))
            self.tally.miss(rest.select(numbers.gather(rest["line"]), "text", program=names))
        doubtful = self._doubtful(rows) if bare else None
        if not self._found:
            return pl.DataFrame()
        found = pl.concat(self._found, how="diagonal_relaxed")
        found = found.sort("line") if len(self._found) > 1 else found
        if doubtful is not None:
            doubtful = doubtful.gather(found["line"])
            if self._wrapper and "status" in found:  # a container's requests are not where its errors are
                doubtful &= found["status"].is_null() | rows["stream"].gather(found["line"]).eq_missing(
                    "stderr"
                )
            found = found.with_columns(
                spoofable=doubtful | found.get_column("spoofable", default=doubtful).fill_null(False)
            )
        return found.with_columns(numbers.gather(found["line"]))

    def _doubtful(self, rows: pl.DataFrame) -> pl.Series | None:
        """Mark the lines that may be the rest of a message with a client's newlines, and so may be forged."""
        left = self.state.get("doubtful", 0)
        if rows.is_empty() or not (left or self._unescaped):
            return None
        sizes = rows["text"].str.len_bytes().to_numpy().astype(np.int64) + 1
        ends = sizes.cumsum()
        reach = np.full(len(sizes) + 1, left)
        places = np.array(self._unescaped, np.int64)
        reach[places + 1] = (ends - sizes)[places] + MESSAGE_BYTES
        reach = np.maximum.accumulate(reach)
        self.state["doubtful"] = max(0, int(reach[-1] - ends[-1]))
        return pl.Series(ends - sizes < reach[:-1])

    def _read_bare(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Each step reads what it can and returns the other rows."""
        if not self._closed:
            rows = self._try(rows, self._registry.own.lines)
        if self._own:
            rows = self._try(rows, [self._own])
        if self._closed or rows.is_empty():
            return self._try(rows, self._formats)
        if self._wrapper:  # a program's own time may look like syslog's header
            rows = self._try(rows, [each for each in self._formats if each.program])
        tagged = []
        for pattern in syslog.TAGGED:
            found, rows = syslog.take_header(rows, pattern)
            tagged.append(found)
        untagged, rows = syslog.take_header(self._try(rows, self._formats), syslog.UNTAGGED)
        self._unread.append(self._read_messages(pl.concat([*tagged, untagged]).sort("line")))
        if self._wrapper:
            return self._read_messages(rows)
        expected = f"expected the format {self._own.name!r}" if self._own else "expected a line of syslog"
        remark = rows["text"].str.contains(syslog.REMARK)
        if self._own and not self._own.strict:
            return rows
        return keep(rows, remark, self._reject, expected).clear()

    def _read_messages(self, rows: pl.DataFrame) -> pl.DataFrame:
        if rows.is_empty():
            return rows
        programs = rows["program"].drop_nulls().unique().to_list()
        if len(self._programs) > 10_000:
            self._programs.clear()
        self._programs |= {p: formats_of(p, self._formats) for p in programs if p not in self._programs}
        for format in self._formats:
            if named := [p for p in programs if any(each is format for each in self._programs[p])]:
                chosen = rows["program"].is_in(named).fill_null(False)
                rows = pl.concat([rows.filter(~chosen), self._apply(format, rows.filter(chosen))])
        # Past here, only the formats that name no program may read a known program's lines.
        known = rows["program"].is_in([p for p in programs if self._programs[p]]).fill_null(False)
        rest = self._try(rows.filter(known), [each for each in self._formats if not each.program])
        rows = self._try(rows.filter(~known), self._formats)
        inside = rows["container"].is_not_null()
        rest_inside = self._try(rows.filter(inside).sort("line"), self._formats, any_message=True)
        return self._read_json(pl.concat([rest, rest_inside, rows.filter(~inside)]))

    def _try(
        self, rows: pl.DataFrame, formats: Sequence[LineFormat], any_message: bool = False
    ) -> pl.DataFrame:
        """Offer rows to formats in turn, whatever program wrote them."""
        if rows.is_empty():
            return rows
        tests = _tests(formats, any_message)
        if len(tests) > 1:  # one pass sets aside the rows that none of them wants
            wanted = rows["text"].str.contains("|".join(f"(?:{test})" for _, test in tests))
            rest, rows = [rows.filter(~wanted)], rows.filter(wanted)
        else:
            rest = []
        for format, test in tests:
            if rows.height and (fits := rows["text"].str.contains(test)).any():
                rest.append(self._apply(format, rows if fits.all() else rows.filter(fits)))
                rows = rows.filter(~fits)
        return pl.concat([*rest, rows])

    def _apply(self, format: LineFormat, rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows if rows["line"].is_sorted() else rows.sort("line")
        found = format.read(rows, self.state)
        self.tally.match(format.name, found)
        self._keep(found, rows)
        if found.height == rows.height:
            return rows.clear()
        return rows.filter(~rows["line"].is_in(found["line"].implode())) if found.height else rows

    def _keep(self, found: pl.DataFrame, rows: pl.DataFrame) -> None:
        """Add to a format's fields what only the envelope knows."""
        if "unescaped" in found:
            self._unescaped += found["line"].filter(found.drop_in_place("unescaped")).to_list()
        if "keep" in found:
            found = found.filter(found["keep"]).drop("keep")
        if found.is_empty():
            return
        outer = rows if found.height == rows.height else rows[rows["line"].search_sorted(found["line"])]
        time, host = outer["time"], outer["host"]
        if "time" in found and not time.equals(own := found["time"]):
            # A container's clock need not be in this machine's zone.
            time = own.zip_with(time.is_null() | own.str.contains(_ZONED).fill_null(False), time)
        found = found.with_columns(time=time, host=found["host"].fill_null(host) if "host" in found else host)
        if "count" not in found and (outer["count"] != 1).any():
            found = found.with_columns(outer["count"])
        self._found.append(found)

    def _read_json(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Read records inside an envelope. Each program's format is that of its first record of a known one."""
        is_json = rows["text"].str.contains(r'^\{ *"')
        if not is_json.any():
            return rows
        rest, samples = [rows.filter(~is_json)], self.state.setdefault("json", {})
        writer = pl.coalesce("program", "container", pl.lit("-")).alias("writer")
        for (name,), part in rows.filter(is_json).sort("line").group_by(writer, maintain_order=True):
            if name not in samples and len(samples) < MAX_JSON_PROGRAMS:
                start = next(
                    (n for n, text in enumerate(part["text"]) if self._parser_for(text)), part.height
                )
                rest.append(part[:start])
                if (part := part[start:]).height:
                    samples[name] = part["text"][0]
            if name in samples and (parser := self._parser_for(samples[name])):
                found = parser.parse(part.select("line", "text"), self._reject, True)
                self.tally.match(parser.format, found)
                self._keep(found, part)
            else:
                rest.append(part)
        return pl.concat(rest)

    def _parser_for(self, line: str) -> JsonParser | None:
        names = field_names(line) or []
        if (key := "\n".join(names)) not in self._json:
            if len(self._json) > 1000:
                self._json.clear()
            fields = Fields(names, closed=False)
            # Any program's JSON has a time and a message, so here that does not make a table of alerts.
            found = next(
                (d for d in self._registry.dialects() if d.format != "table" and d.matches(fields)), None
            )
            self._json[key] = JsonParser(Plan(found, fields, {}, ""), names) if found else None
        return self._json[key]
