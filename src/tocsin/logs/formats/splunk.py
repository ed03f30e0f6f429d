"""Splunk's exports. Where `_raw` is a line of a known log it is read as one, and otherwise the row's fields."""

from functools import partial
from typing import Any

import polars as pl

from tocsin.logs.envelopes import syslog
from tocsin.logs.envelopes.fields import Dialect, Fields
from tocsin.logs.envelopes.jsonlines import JsonParser
from tocsin.logs.envelopes.records import Plan
from tocsin.logs.formats.eve import EVE
from tocsin.logs.formats.registry import Registry
from tocsin.logs.formats.table import TABLE
from tocsin.logs.formats.wazuh import WAZUH
from tocsin.logs.messages import MessageParser
from tocsin.logs.parser import Parser, Reject

_RAW = pl.col("raw")


def _build(f: Fields) -> dict[str, pl.Expr]:
    return {**TABLE.build(f), "time": f("_time"), "raw": f("_raw").str.strip_chars()}


def _json(dialect: Dialect) -> Parser:
    return JsonParser(Plan(dialect, Fields([], closed=False), {}, ""), [])


def _read_raw(
    messages: MessageParser, rows: pl.DataFrame, state: dict[str, Any], reject: Reject
) -> pl.DataFrame:
    # Parsers see a row's place for its line, since the rows of a JSON array may share a line.
    everything = rows = rows.with_row_index("place")
    parts = []

    def read(parser: Parser, chosen: pl.DataFrame, on_broken: Reject) -> pl.Series:
        parser.state = state.setdefault("raw", {})
        found = parser.parse(chosen.select(line="place", text="raw"), on_broken, True)
        if found.is_empty():
            return chosen["place"].clear()
        outer = everything[found["line"]]
        # Splunk knows the year and the zone that a line of text may lack. JSON has finer times of its own.
        time = outer["time"] if parser is messages else found["time"]
        host = found["host"].fill_null(outer["host"])
        parts.append(found.with_columns(outer["place"], outer["line"], time, host))
        return outer["place"]

    for pattern, dialect in ((r'^\{.*"rule": *\{.*"level"', WAZUH), (r'^\{ *"timestamp".*"event_type"', EVE)):
        if (chosen := rows["raw"].str.contains(pattern).fill_null(False)).any():
            read(_json(dialect), rows.filter(chosen), lambda bad, why: reject(everything[bad["line"]], why))
            rows = rows.filter(~chosen)
    done = read(messages, rows.filter(~_RAW.str.starts_with("{")), lambda *_: None)
    other_program = _RAW.str.contains(syslog.STAMPED) & pl.col("signature").is_null()
    rows = rows.filter(~pl.col("place").is_in(done.implode()), ~other_program.fill_null(False))
    return pl.concat([*parts, rows], how="diagonal_relaxed").sort("place")


def splunk(registry: Registry) -> Dialect:
    """Splunk's exports, whose `_raw` lines may be in these formats. One export may mix several logs."""
    read = partial(_read_raw, MessageParser("splunk", registry))
    return Dialect("splunk", lambda f: {"_raw", "_time"} <= set(f.names), _build, is_export=True, refine=read)
