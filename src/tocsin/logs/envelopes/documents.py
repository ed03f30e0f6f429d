"""JSON that is not one object a line: an array of objects, or objects printed over many lines."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

MAX_LINES = 10_000
_START = re.compile(r"\s*(?:\[\s*(?:$|\{|\])|\{\s*$)")
_BETWEEN = re.compile(r"[\s,\[\]]*")


@dataclass
class Unfolder:
    """Puts each object of such a document on a line of its own. Other logs pass through untouched."""

    active: bool | None = None  # settled by the first line that is not blank
    held: list[str] = field(default_factory=list)
    start: int = 0
    indent: int = 0

    def unfold(self, lines: pl.DataFrame, final: bool) -> pl.DataFrame:
        """Return one row for each object, numbered by its first line."""
        if self.active is None:
            first = next((text for text in lines["text"] if text.strip()), None)
            self.active = None if first is None else bool(_START.match(first))
        if not self.active:
            return lines
        rows = [row for number, text in lines.iter_rows() for row in self._add(number, text)]
        if final and self.held:
            rows.append((self.start, " ".join(self.held)))
            self.held = []
        return pl.DataFrame(rows, lines.schema, orient="row")

    def _add(self, number: int, line: str) -> Iterator[tuple[int, str]]:
        text, first = line.strip(), number
        indent = len(line) - len(line.lstrip())
        if self.held:
            self.held.append(text)
            if len(self.held) < MAX_LINES and not (text.startswith("}") and indent <= self.indent):
                return
            text, first, self.held = " ".join(self.held), self.start, []
        end = 0
        while (gap := _BETWEEN.match(text, end)) and (start := gap.end()) < len(text):
            if text[start:] == "{":
                self.held, self.start, self.indent = ["{"], number, indent
                return
            try:
                end = json.JSONDecoder().raw_decode(text, start)[1]
            except (ValueError, RecursionError):
                end = len(text)
            yield first, text[start:end]
