"""Tell the format of a log from one of its lines, or say why none fits."""

from collections.abc import Sequence

from tocsin.core.delimited import SEPARATORS
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.tables import optional_column
from tocsin.logs.envelopes.csvlines import header_names, recognise_csv
from tocsin.logs.envelopes.jsonlines import JsonParser, field_names
from tocsin.logs.formats import zeek
from tocsin.logs.formats.access import AccessParser
from tocsin.logs.formats.registry import choose_plan
from tocsin.logs.formats.snort import FastParser, Snort2CsvParser, Snort3CsvParser
from tocsin.logs.formats.syslog import SyslogParser, is_syslog
from tocsin.logs.formats.table import ALIASES
from tocsin.logs.options import FORMATS, ReadOptions
from tocsin.logs.parser import Parser


def recognise(line: str, options: ReadOptions, file: str) -> Parser | None:
    """Return a parser for the log that this line comes from, or None."""
    if line.lstrip(" \t\0").startswith("{"):
        names = field_names(line.strip("\0")) or []
        plan = choose_plan(names, False, options, file)
        return JsonParser(plan, names) if plan else None
    if names := zeek.header_names(line):
        plan = choose_plan(names, False, options, file)
        if plan is None:
            kind = "Zeek's notice and ssh logs can be read; for another, name a column with --column signature=NAME"
            raise TocsinError(kind if options.allows("zeek") else f"this is not {options.format!r}", file)
        return zeek.ZeekParser(plan, line)
    start = line.lstrip("\0")[:20_000]
    for kind_of_line in (FastParser, Snort2CsvParser, Snort3CsvParser, AccessParser):
        if options.allows(kind_of_line.format) and kind_of_line.pattern.match(start):
            return kind_of_line()
    if is_syslog(start):
        return SyslogParser() if options.allows("sshd") else None
    return recognise_csv(line, options, file)


def explain(lines: Sequence[tuple[int, str]], options: ReadOptions) -> tuple[int, str]:
    """Pick the line that best shows why no format fits, and say what is wrong with it."""
    if options.allows("table"):
        number, names = max(((number, _names(text)) for number, text in lines[:10]), key=lambda n: len(n[1]))
        if len(names) > 1:
            return number, missing_column(names, options)
    number, text = lines[0]
    if options.format:
        return number, f"found {text!r:.80}, which is not the format {options.format!r}"
    return number, f"found {text!r:.80}, which is in no known format. Known: {', '.join(FORMATS)}"


def missing_column(names: Sequence[str], options: ReadOptions) -> str:
    """Say which of the two columns that every table needs is not among `names`."""
    time = [options.columns["time"]] if "time" in options.columns else ALIASES["time"]
    field = "signature" if optional_column(names, *time) else "time"
    if field in options.columns:
        return unknown("column", options.columns[field], names)
    shown = ", ".join(f"{name!r:.40}" for name in names[:12]) + (", ..." if len(names) > 12 else "")
    return (
        f"no column for the {field} among {shown}; expected one called {', '.join(ALIASES[field][:4])} "
        f"or the like. Name it with --column {field}=NAME"
    )


def _names(line: str) -> list[str]:
    if line.lstrip().startswith("{"):
        return field_names(line) or []
    if not line.replace("\t", " ").isprintable() or "\ufffd" in line:
        return []
    return max((header_names(line, separator) for separator in SEPARATORS), key=len)
