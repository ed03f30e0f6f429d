"""sshd's lines in a syslog file (RFC 3164, RFC 5424, ISO times), or as journalctl prints them."""

import json
import re
from contextlib import suppress
from typing import Any

import polars as pl

from tocsin.logs.envelopes.fields import Dialect, Fields
from tocsin.logs.formats.sshd import PROGRAM, read_messages
from tocsin.logs.parser import Parser, Reject, keep, not_blank, on_all_cores

_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?"
_TIME = (
    rf"(?:[A-Z][a-z]{{2}} )?[A-Z][a-z]{{2}} +[0-9]{{1,2}} (?:[0-9]{{4}} )?{_CLOCK}(?: [0-9]{{4}})?"
    rf"|[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[T ]{_CLOCK}(?:Z|[-+][0-9:]{{2,5}})?"
    rf"|[A-Z][a-z]{{2}} [0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}} {_CLOCK} [-+A-Z0-9]+"
    r"|[0-9]{10}\.[0-9]+"
)
_PRIORITY = r"(?:<[0-9]{1,3}>(?:1 )?)?"
_FACILITY = r"(?:<?[a-z0-9]+\.[a-z]+>? )?"
_HOST = r"(?P<host>[^ ]*[^ :])"
_DATA = r'(?:-|(?:\[(?:[^]"]|"(?:[^"\\]|\\.)*")*\])+)'

STAMPED = rf"^{_PRIORITY}({_TIME}) "
# The program must come straight after the time and the host: anywhere later, it is another program's text.
SSHD_HEADER = (
    rf"^{_PRIORITY}(?P<time>{_TIME}) +(?:<[a-z0-9.]+> )?(?:{_HOST} +)?{_FACILITY}{PROGRAM}"
    rf"(?:(?:\[(?P<pid>[0-9]+)\])?:(?: \[ID [0-9]+ [a-z.]+\])?| (?P<process>[0-9]+|-) [^ ]+ {_DATA})"
    " *\ufeff?"
)
_ANY_LINE = re.compile(rf"{STAMPED} *(?:[^ ]+ +){{0,3}}[^ ,]+: |^<[0-9]+>1 |^-- (?:Logs|Journal|No entries)")
_EXPECTED = rf"{STAMPED}|^(?:-- |\s)"  # also journalctl's own remarks, and the rest of a long message
_AGAIN = re.compile(
    rf"{STAMPED} *(?:[^ ]*[^ :] )?(?:syslogd: )?(?:--- )?last message repeated ([0-9]{{1,9}}) time"
)


def is_syslog(line: str) -> bool:
    """Tell whether a line was written by syslog, for any program."""
    return bool(_ANY_LINE.match(line))


class SyslogParser(Parser):
    """Keeps sshd's lines, and passes over those of other programs."""

    format = "sshd"

    def parse(self, lines: pl.DataFrame, reject: Reject, final: bool) -> pl.DataFrame:
        lines = not_blank(lines).with_columns(pl.col("text").str.strip_chars_start("\0"))
        lines = keep(lines, lines["text"].str.contains(_EXPECTED), reject, "expected a line of syslog")
        text, header = pl.col("text"), pl.col("header").struct
        rows = self._repeat(lines).filter(text.str.contains("sshd", literal=True))
        rows = on_all_cores(
            rows, pl.all(), text.str.extract_groups(f"(?P<all>{SSHD_HEADER})").alias("header")
        )
        rows = rows.filter(header.field("all").is_not_null()).select(
            "line",
            "count",
            time=pl.coalesce("time", header.field("time")),
            host=pl.when(header.field("host") != "-").then(header.field("host")),
            pid=pl.coalesce(
                header.field("pid"), pl.when(header.field("process") != "-").then(header.field("process"))
            ),
            message=text.str.strip_prefix(header.field("all")),
        )
        return read_messages(rows, self.state)

    def _repeat(self, lines: pl.DataFrame) -> pl.DataFrame:
        """Replace each "last message repeated N times" by that message, with a `count` and its own `time`."""
        lines = lines.with_columns(count=pl.lit(1, pl.Int64), time=pl.lit(None, pl.String))
        texts, repeats = lines["text"], list[tuple[int, str, int, str]]()
        for place in texts.str.contains("last message repeated", literal=True).arg_true():
            if found := _AGAIN.match(texts[place]):
                follows = repeats and repeats[-1][0] == place - 1
                text = (
                    repeats[-1][1] if follows else texts[place - 1] if place else self.state.get("last", "")
                )
                repeats.append((place, text, int(found[2]), found[1]))
        if repeats:
            places, *values = zip(*repeats, strict=True)
            for name, column in zip(("text", "count", "time"), values, strict=True):
                lines = lines.with_columns(lines[name].clone().scatter(places, column))
        if lines.height:
            last = lines["text"][-1]
            self.state["last"] = last if "sshd" in last else ""
        return lines


def _journal_fields(f: Fields) -> dict[str, pl.Expr]:
    program = f"^{PROGRAM}$"
    # Any local user can log under sshd's name. The journal itself records who did.
    genuine = (f("_UID") == "0").fill_null(True) | f("_COMM").str.contains(program).fill_null(False)
    return {
        "keep": f("SYSLOG_IDENTIFIER", "_COMM").str.contains(program).fill_null(False) & genuine,
        "time": f("__REALTIME_TIMESTAMP"),
        "host": f("_HOSTNAME"),
        "pid": f("SYSLOG_PID", "_PID"),
        "message": f("MESSAGE"),
        "count": pl.lit(1, pl.Int64),
    }


def _decode(text: str) -> str:
    with suppress(ValueError, TypeError):
        return bytes(json.loads(text)).decode(errors="replace")
    return text


def _journal_messages(rows: pl.DataFrame, state: dict[str, Any], reject: Reject) -> pl.DataFrame:
    """Read the messages, of which those that are not printable text come as arrays of bytes."""
    messages = rows["message"]
    arrays = messages.filter(messages.str.contains(r"^\[[0-9, ]+\]$")).unique()
    if len(arrays):
        rows = rows.with_columns(messages.replace(arrays, [_decode(text) for text in arrays]))
    return read_messages(rows, state)


JOURNAL = Dialect(
    "journal", lambda f: "__REALTIME_TIMESTAMP" in f.names, _journal_fields, refine=_journal_messages
)
