"""What commands print."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tocsin.core.jsonable import jsonable
from tocsin.core.text import cell_text, is_numeric, printable


def emit(result: Mapping[str, object], as_json: bool, summary: str) -> None:
    """Print the result as one JSON object, or else the summary."""
    text = json.dumps(jsonable(result)) if as_json else printable(summary)
    encoding = sys.stdout.encoding or "utf-8"  # an old locale must not cost the result of a long run
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Lay out a plain table, with amounts aligned to the right.

    >>> print(table(["rule", "delay"], [["tocsin", 4.25], ["count", None]]))
    rule    delay
    ------  -----
    tocsin   4.25
    count       -
    """
    columns = []
    for column in zip(headers, *rows, strict=True):
        header, *cells = (cell_text(value) for value in column)
        width = max(map(len, (header, *cells)))
        align = str.rjust if is_numeric(cells) else str.ljust
        columns.append([align(text, width) for text in (header, "-" * width, *cells)])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def show_findings(findings: Sequence[Any], as_json: bool) -> None:
    """Print the results of checks, and exit with 1 if any has failed."""
    rows = [["ok" if own.ok else "FAILED", own.subject, own.detail] for own in findings]
    emit({"findings": findings}, as_json, table(["result", "of", "detail"], rows))
    sys.exit(int(not all(own.ok for own in findings)))
