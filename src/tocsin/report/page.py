"""Build a report: one HTML file that needs no network, in which users' text stays text."""

import base64
import hashlib
import html
import importlib.util
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

import jinja2

from tocsin import __version__
from tocsin.core.errors import needs_extra
from tocsin.core.files import AnyPath, write_text
from tocsin.core.jsonable import jsonable
from tocsin.core.text import cell_text, is_numeric, printable
from tocsin.report.charts import THEME, Spec

Tone = Literal["good", "neutral", "warning", "bad"]

TEMPLATES = Path(__file__).parent / "templates"
MAX_TABLE_ROWS = 5000  # a browser slows down past this, and nobody reads further
_ROWS_WITHOUT_SCROLLING = 20


@dataclass(frozen=True)
class Figure:
    """A headline number, with what it is above it, and its interval or baseline below."""

    label: str
    value: object
    detail: str = ""
    tone: Tone = "neutral"


@dataclass(frozen=True)
class Header:
    """What a list of reports shows of one."""

    title: str
    kind: str


class Page:
    """Add blocks in reading order, then write. All text is escaped.

    >>> page = Page("Backtest", "six days of alerts", kind="backtest")
    >>> "Caught &lt;all&gt;" in page.verdict("Caught <all>").html()
    True
    """

    def __init__(self, title: str, subtitle: str = "", *, kind: str = "report") -> None:
        self.title, self.subtitle, self.kind = title, subtitle, kind
        self._blocks: list[dict[str, Any]] = []

    def section(self, title: str, text: str = "") -> Self:
        """Start a section, with an opening paragraph if `text` is given."""
        self._add("section", title=title)
        return self.paragraph(text) if text else self

    def heading(self, title: str) -> Self:
        """Add a heading inside a section."""
        return self._add("heading", title=title)

    def paragraph(self, text: str) -> Self:
        return self._add("paragraph", text=text)

    def bullets(self, items: Iterable[str]) -> Self:
        return self._add("bullets", lines=list(items))

    def code(self, text: str) -> Self:
        """Add preformatted text, such as a command."""
        return self._add("code", text=text)

    def verdict(self, text: str, tone: Tone = "good") -> Self:
        """State the finding that a reader in a hurry must not miss."""
        return self._add("note", text=text, tone=tone, strong=True)

    def warning(self, text: str) -> Self:
        return self._add("note", text=text, tone="warning", strong=False)

    def note(self, text: str) -> Self:
        return self._add("note", text=text, tone="neutral", strong=False)

    def figures(self, figures: Iterable[Figure]) -> Self:
        """Add a row of headline numbers."""
        return self._add("figures", figures=list(figures))

    def table(
        self,
        headers: Sequence[str],
        rows: Iterable[Sequence[object]],
        *,
        caption: str = "",
        highlight: Collection[int] = (),
        empty: str = "None.",
    ) -> Self:
        """Add a table. A long one scrolls. `highlight` holds row numbers; `empty` stands in for no rows."""
        everything = list(rows)
        cells = [[cell_text(value) for value in row] for row in everything[:MAX_TABLE_ROWS]]
        if not cells:
            return self.paragraph(empty)
        if len(everything) > len(cells):
            caption = f"{caption} The first {len(cells):,} of {len(everything):,} rows are shown.".strip()
        styles = [
            "number" if is_numeric(column) else "prose" if max(map(len, column)) > 28 else "word"
            for _, *column in zip(headers, *cells, strict=True)
        ]
        long = len(cells) > _ROWS_WITHOUT_SCROLLING
        return self._add(
            "table", headers=headers, rows=cells, styles=styles, caption=caption, marked=highlight, long=long
        )

    def chart(self, spec: Spec, *, title: str = "", caption: str = "") -> Self:
        """Add a Plotly chart, `{"data": [...], "layout": {...}}`; see `charts`. Arrays may be NumPy's."""
        return self._add("chart", spec=jsonable(spec), title=title, caption=caption)

    @contextmanager
    def fold(self, summary: str) -> Iterator[Self]:
        """Hide the blocks added inside until the reader clicks on `summary`."""
        self._add("fold", title=summary)
        yield self
        self._add("unfold")

    def html(self) -> str:
        """The whole page. Plotly, which weighs megabytes, is included only if there is a chart."""
        blocks, has_charts = self._blocks, any(block["type"] == "chart" for block in self._blocks)
        if has_charts and not plotly_script():
            text, has_charts = f"The charts are left out: {needs_extra('plotly', 'charts')}", False
            logging.getLogger("tocsin").warning("%s", text)
            blocks = Page("").warning(text)._blocks + [b for b in blocks if b["type"] != "chart"]
        scripts = [plotly_script(), (TEMPLATES / "charts.js").read_text("utf-8")] if has_charts else []
        # The browser runs these scripts and no others, even if escaping were ever to fail.
        hashes = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
        template = templates().get_template("page.html")
        return template.render(
            page=self, blocks=blocks, scripts=scripts, hashes=hashes, theme=THEME, version=__version__
        )

    def write(self, path: AnyPath) -> Path:
        write_text(path, self.html())
        return Path(path)

    def _add(self, block_type: str, **fields: object) -> Self:
        self._blocks.append({"type": block_type, **fields})
        return self


def read_header(path: AnyPath) -> Header | None:
    """The title and kind of a report, from its first lines. None if the file is not a report."""
    with Path(path).open("rb") as file:
        start = file.read(8192).decode(errors="replace")
    found = re.search(r'<meta name="tocsin-report" content="([^"]*)" data-kind="([^"]*)">', start)
    return Header(html.unescape(found[1]), html.unescape(found[2])) if found else None


@cache
def plotly_script() -> str:
    """The plotly.js that ships in the Python package, found without importing the package; or nothing."""
    spec = importlib.util.find_spec("plotly")
    if spec is None or spec.origin is None:
        return ""
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8")


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["cell"] = cell_text
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
