"""Records as rows of delimited text under a header."""

import polars as pl

from tocsin.core.tables import delimited
from tocsin.logs.envelopes.records import Plan, RecordParser
from tocsin.logs.parser import Reject, keep


def header_names(line: str, separator: str) -> list[str]:
    """Read a line as the names of columns."""
    return delimited.name_columns(delimited.split_record(line, separator))


class CsvParser(RecordParser):
    """Reads rows as they arrive. A row with an open quotation is held until it closes."""

    has_preamble = True

    def __init__(self, plan: Plan, names: list[str], separator: str, header: str | None):
        super().__init__(plan)
        self.is_export = True
        self._names, self._separator, self._header = names, separator, header
        self.state = {"held": []}

    def read_fields(
        self, lines: pl.DataFrame, reject: Reject, final: bool
    ) -> tuple[list[pl.Series], pl.Series]:
        if self.state["held"]:
            lines = pl.concat([pl.DataFrame(self.state["held"], lines.schema, orient="row"), lines])
        records, unclosed, done = delimited.join_records(lines["text"], self._separator, final=final)
        self.state["held"] = lines[done:].rows()
        if unclosed:
            reject(lines[unclosed], "a quotation mark is never closed")
        wanted = records.str.contains(rf'[^\s"`{self._separator}]') & records.ne_missing(self._header)
        rows = pl.DataFrame({"line": lines["line"][:done], "text": records}).filter(wanted)
        cells, overfull = delimited.read_records(rows["text"], self._separator, self._names)
        rows = keep(rows, ~overfull, reject, f"expected {len(self._names)} cells")
        columns = [cells[name].filter(~overfull) for name in self.plan.columns]
        if self._separator == ";" and "count" in (lower := [name.lower() for name in self.plan.columns]):
            # Semicolons go with a decimal comma, so here 3.000 is three thousand.
            place = lower.index("count")
            columns[place] = columns[place].str.replace(r"^([0-9]+)\.000$", "${1}000")
        return [column.set((column == "-").fill_null(False), None) for column in columns], rows["line"]
