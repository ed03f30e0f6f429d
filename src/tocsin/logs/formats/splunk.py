"""Splunk's exports. Where `_raw` is a line of a known log it is read as one, and otherwise the row's fields."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from tocsin.logs.envelopes.fields import Dialect, Fields
from tocsin.logs.envelopes.jsonlines import JsonParser
from tocsin.logs.envelopes.records import Plan
from tocsin.logs.formats.access import AccessParser
from tocsin.logs.formats.eve import EVE
from tocsin.logs.formats.snort import FastParser
from tocsin.logs.formats.syslog import SSHD_HEADER, STAMPED, SyslogParser
from tocsin.logs.formats.table import TABLE
from tocsin.logs.formats.wazuh import WAZUH
from tocsin.logs.parser import Parser, Reject

_RAW = pl.col("raw")


def _build(f: Fields) -> dict[str, pl.Expr]:
    return {**TABLE.build(f), "time": f("_time"), "raw": f("_raw").str.strip_chars()}


def _json(dialect: Dialect) -> Parser:
    return JsonParser(Plan(dialect, Fields([], closed=False), {}, ""), [])


def _parsers() -> Iterator[tuple[pl.Expr, Parser]]:
    """Pair a test of `_raw` with the parser for the rows that pass it. One export may mix several logs."""
    yield _RAW.str.contains(r'^\{.*"rule": *\{.*"level"'), _json(WAZUH)
    yield _RAW.str.contains(r'^\{ *"timestamp".*"event_type"'), _json(EVE)
    other_program = _RAW.str.contains(STAMPED) & pl.col("signature").is_null()
    yield _RAW.str.contains(SSHD_HEADER) | other_program, SyslogParser()
    for parser in (FastParser(), AccessParser()):
        yield _RAW.str.contains(parser.pattern.pattern), parser


def _read_raw(rows: pl.DataFrame, state: dict[str, Any], reject: Reject) -> pl.DataFrame:
    # Parsers see a row's place for its line, since the rows of a JSON array may share a line.
    everything = rows = rows.with_row_index("place")

    def reject_places(bad: pl.DataFrame, problem: str) -> None:
        reject(everything[bad["line"]], problem)

    parts = []
    for test, parser in _parsers():
        chosen = rows.select(test.fill_null(False)).to_series()
        lines, rows = rows.filter(chosen).select(line="place", text="raw"), rows.filter(~chosen)
        parser.state = state.setdefault("raw", {})
        if lines.height and (found := parser.parse(lines, reject_places, True)).height:
            outer = everything[found["line"]]
            # Splunk knows the year and the zone that a line of text may lack. JSON has finer times of its own.
            time = found["time"] if isinstance(parser, JsonParser) else outer["time"]
            host = found["host"].fill_null(outer["host"]) if "host" in found else outer["host"]
            parts.append(found.with_columns(outer["place"], outer["line"], time, host))
    return pl.concat([*parts, rows], how="diagonal_relaxed").sort("place")


SPLUNK = Dialect(
    "splunk", lambda f: "_raw" in f.names and "_time" in f.names, _build, is_export=True, refine=_read_raw
)
