"""Take off syslog's header (RFC 3164, RFC 5424, ISO times), or the one that journalctl prints."""

import re
from typing import Any

import polars as pl

from tocsin.logs.parser import groups

_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?"
_STAMP = (
    rf"(?:[A-Z][a-z]{{2}} )?[A-Z][a-z]{{2}} +[0-9]{{1,2}} (?:[0-9]{{4}} )?{_CLOCK}(?: [0-9]{{4}})?"
    rf"|[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[T ]{_CLOCK}(?:Z|[-+][0-9:]{{2,5}})?"
    rf"|[A-Z][a-z]{{2}} [0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}} {_CLOCK} [-+A-Z0-9]+"
    r"|[0-9]{10}\.[0-9]+"
)
# With the spellings of programs that keep a file of their own.
ANY_TIME = rf"{_STAMP}|[0-9]{{4}}/[0-9/]{{5}} [0-9:.]+|[0-9]{{2}}/[A-Za-z]{{3}}/[0-9:.]+(?: [-+][0-9]{{4}})?"
STAMPED = rf"^(?:<[0-9]{{1,3}}>(?:1 )?)?(?P<time>{_STAMP}) +"
_HOST = r"(?P<host>[^ ]*[^ :])"
_PROGRAM = r"(?P<program>[A-Za-z0-9_/(][^ \[:]*)"
_DATA = r'(?:-|(?:\[(?:[^]"]|"(?:[^"\\]|\\.)*")*\])+)'
# The program must come straight after the time and the host: anywhere later, it is another program's text.
TAGGED = (
    rf"{STAMPED}(?:<[a-z0-9.]+> )?(?:{_HOST} +)?(?:<?[a-z0-9]+\.[a-z]+>? )?{_PROGRAM}"
    r"(?:\[(?P<pid>[0-9]+)\]:?|:(?: |$))(?: ?\[ID [0-9]+ [a-z.]+\])? *",
    rf"{STAMPED}(?:-|{_HOST}) (?:-|{_PROGRAM}) (?:(?P<pid>[0-9]+)|[^ ]+) [^ ]+ {_DATA}(?: +\x{{feff}}?|$)",
)
UNTAGGED = rf"{STAMPED}(?:{_HOST} +)?"
REMARK = r"^(?:-- |\s)"  # journalctl's own, or the rest of a long message
_AGAIN = re.compile(
    rf"{STAMPED}(?:[^ ]*[^ :] )?(?:syslogd: )?(?:--- )?last message repeated (?P<count>[0-9]{{1,9}}) time"
)
_REPEATED = r"^message repeated ([0-9]{1,9}) times: \[ ?"
_TEXT = pl.col("text")


def take_header(rows: pl.DataFrame, pattern: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the rows that have this header, with its parts as columns, and the other rows."""
    if rows.is_empty():
        return rows, rows
    header = groups(rows["text"], f"(?P<header>{pattern})")
    has = header["header"].is_not_null()
    others, rows, header = rows.filter(~has), rows.filter(has), header.filter(has)
    rows = rows.with_columns(
        *header.drop("header", "time"),
        text=rows["text"].str.strip_prefix(header["header"]),
        time=rows["time"].fill_null(header["time"]),
    )
    if rows["text"].str.starts_with("message repeated ").any():
        times = _TEXT.str.extract(_REPEATED).cast(pl.Int64)
        inner = _TEXT.str.replace(_REPEATED, "").str.strip_chars_end().str.strip_suffix("]")
        rows = rows.with_columns(
            text=pl.when(times.is_null()).then(_TEXT).otherwise(inner),
            count=pl.col("count") * times.fill_null(1),
        )
    return rows, others


def expand_repeats(rows: pl.DataFrame, state: dict[str, Any]) -> pl.DataFrame:
    """Replace each "last message repeated N times" by that message, with a `count` and its own `time`."""
    texts, repeats = rows["text"], list[tuple[int, str, int, str]]()
    for place in texts.str.contains("last message repeated", literal=True).arg_true():
        if found := _AGAIN.match(texts[place]):
            follows = repeats and repeats[-1][0] == place - 1
            text = repeats[-1][1] if follows else texts[place - 1] if place else state.get("last", "")
            repeats.append((place, text or texts[place], int(found["count"]), found["time"]))
    if repeats:
        places, *values = zip(*repeats, strict=True)
        for name, column in zip(("text", "count", "time"), values, strict=True):
            rows = rows.with_columns(rows[name].clone().scatter(places, column))
    if rows.height:
        state["last"] = rows["text"][-1]
    return rows
