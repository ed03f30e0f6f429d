"""Take off what a container runtime puts around each line that a program prints."""

import re
from typing import Any

import polars as pl

from tocsin.logs.envelopes.lines import MAX_LINE_BYTES
from tocsin.logs.parser import Reject, groups, keep

_TIME = r"(?P<time>[0-9]{4}-[0-9-]{5}T[0-9:.]+(?:Z|[-+][0-9:]{5}))"
_COLOUR = r"(?:\x1b\[[0-9;]*m)?"
PREFIXES = {
    "cri": rf"^{_TIME} (?P<stream>stdout|stderr) (?:F|(?P<partial>P))(?: |$)",
    "compose": rf"^{_COLOUR}(?P<container>[A-Za-z][A-Za-z0-9_.-]*) +\| ?{_COLOUR} ?(?:{_TIME} )?",
    "timestamps": rf"^{_TIME} ",
}
# Lines that can only be a container's. Any other shows it by holding a line of a known format.
_CERTAIN = {
    "json-file": r'\{ ?"log": ?".*"time": ?"',
    "cri": PREFIXES["cri"],
    "compose": rf"{_COLOUR}[A-Za-z0-9_.-]+[-_][0-9]+ +\|",
    "timestamps": r"[0-9-]{10}T[0-9:]{8}\.[0-9]{9}Z (?![^ ]+ [^ ]+\[[0-9]+\]: )",
}
_DOCKER_BUFFER = 16_000  # Docker cuts a longer line into parts, of which only the last ends in a newline


def certain_envelope(line: str) -> str | None:
    """Name the envelope of this line, if there is no doubt that it has one."""
    return next((kind for kind, pattern in _CERTAIN.items() if re.match(pattern, line)), None)


def unwrap(lines: pl.DataFrame, kind: str, state: dict[str, Any], reject: Reject) -> pl.DataFrame:
    """Return `line`, the program's own `text`, and any `time`, `container` and `stream` that it has."""
    if kind == "json-file":
        fields = lines.select(
            pl.col("text").str.json_path_match(f"$.{name}").alias(name) for name in ("log", "time", "stream")
        )
        text = fields["log"]
        parts = fields.drop("log").with_columns(
            partial=~text.str.ends_with("\n") & (text.str.len_bytes() >= _DOCKER_BUFFER)
        )
    else:
        parts = groups(lines["text"], f"(?P<prefix>{PREFIXES[kind]})")
        text = lines["text"].str.strip_prefix(parts.drop_in_place("prefix"))
        if "partial" in parts:
            parts = parts.with_columns(pl.col("partial").is_not_null())
    rows = lines.with_columns(*parts, inner=text)
    if kind == "compose":  # it prints remarks of its own
        rows = rows.with_columns(inner=pl.coalesce("inner", "text"))
    rows = keep(rows, rows["inner"].is_not_null(), reject, f"expected a container's line ({kind})")
    text = _join(rows, state.setdefault("partial", {})) if "partial" in rows else rows["inner"]
    kept = [name for name in ("time", "container", "stream") if name in rows]
    return rows.select("line", *kept, text=text.str.strip_chars_end("\r\n"))


def _join(rows: pl.DataFrame, held: dict[str, str]) -> pl.Series:
    """Put long lines together again. Read alone, a later part would start with text that a client chose."""
    if not held and not rows["partial"].any():
        return rows["inner"]
    texts = []
    for stream, text, partial in rows.select(pl.col("stream").fill_null(""), "inner", "partial").iter_rows():
        whole = (held.pop(stream, "") + text)[:MAX_LINE_BYTES]
        if partial:
            held[stream] = whole
        texts.append("" if partial else whole)
    return pl.Series(texts, dtype=pl.String)
