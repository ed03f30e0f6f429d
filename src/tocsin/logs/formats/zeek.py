"""Zeek's notice and ssh logs, as JSON or as its own tab-separated text."""

import itertools

import polars as pl

from tocsin.logs.envelopes.fields import NULL, Dialect, Fields
from tocsin.logs.envelopes.records import Plan, RecordParser
from tocsin.logs.formats.values import connectionless, truth
from tocsin.logs.parser import Reject, keep, not_blank

HEADER = "#fields"


def _matches(f: Fields) -> bool:
    ssh = f.has("auth_attempts", "auth_success", "client", "server") and f.has("id.orig_h")
    return "ts" in f.names and (ssh or f.has("note") or "_path" in f.names)


def _build(f: Fields) -> dict[str, pl.Expr]:
    note, success = f("note"), truth(f("auth_success"))
    ssh = f("auth_attempts", "auth_success").is_not_null() | f("client", "server").str.starts_with("SSH-")
    outcome = pl.when(success).then(pl.lit("success")).when(~success).then(pl.lit("failure"))
    return {
        "keep": (note.is_not_null() | ssh).fill_null(False),
        "time": f("ts"),
        "signature": pl.coalesce(note, "SSH login " + outcome, pl.lit("SSH connection")),
        "count": pl.when(~success & (f.number("auth_attempts") > 1)).then(f("auth_attempts")),
        "source": f("src", "id.orig_h"),
        "destination": f("dst", "id.resp_h"),
        "host": f("_system_name", "peer_descr"),
        "outcome": outcome,
        "service": pl.lit("zeek"),
        # A scan is inferred from connections that were never completed.
        "spoofable": connectionless(f("proto")) | note.str.starts_with("Scan::"),
    }


ZEEK = Dialect("zeek", _matches, _build)


def header_names(line: str) -> list[str]:
    """Read the `#fields` line, whose separator is the character after that word."""
    return line.split(line[len(HEADER)])[1:] if line.startswith(HEADER) and line != HEADER else []


class ZeekParser(RecordParser):
    """Reads each row by the `#fields` line above it, which may change in files that were joined."""

    has_preamble = True

    def __init__(self, plan: Plan, header: str):
        super().__init__(plan)
        self.state = {"header": header}

    def read_fields(
        self, lines: pl.DataFrame, reject: Reject, final: bool
    ) -> tuple[list[pl.Series], pl.Series]:
        starts = lines["text"].str.starts_with(HEADER).arg_true().to_list()
        parts = []
        for start, end in itertools.pairwise([0, *starts, lines.height]):
            if start < end and header_names(lines["text"][start]):
                self.state["header"] = lines["text"][start]
            parts.append(self._read_rows(lines[start:end], reject))
        numbers, *values = pl.concat(parts)
        return values, numbers

    def _read_rows(self, lines: pl.DataFrame, reject: Reject) -> pl.DataFrame:
        names, separator = header_names(self.state["header"]), self.state["header"][len(HEADER)]
        rows = not_blank(lines).filter(~pl.col("text").str.starts_with("#"))
        rows = rows.with_columns(cells=pl.col("text").str.strip_chars_end(" ").str.split(separator))
        rows = keep(rows, rows["cells"].list.len() == len(names), reject, f"expected {len(names)} fields")
        cells = (
            pl.col("cells").list.get(names.index(name)).replace(["-", "(empty)"], None)
            if name in names
            else NULL
            for name in self.plan.columns
        )
        return rows.with_columns(cell.alias(str(n)) for n, cell in enumerate(cells)).drop("text", "cells")
