"""Tell the format of a log from one of its lines, or say why none fits."""

from collections.abc import Sequence
from itertools import chain

import polars as pl

from tocsin.core.errors import TocsinError, unknown
from tocsin.core.tables import optional_column
from tocsin.core.tables.layout import find_separators
from tocsin.logs.envelopes import container, syslog
from tocsin.logs.envelopes.csvlines import CsvParser, header_names
from tocsin.logs.envelopes.fields import Fields
from tocsin.logs.envelopes.jsonlines import JsonParser, field_names
from tocsin.logs.envelopes.records import Plan
from tocsin.logs.formats import zeek
from tocsin.logs.formats.journal import journal
from tocsin.logs.formats.splunk import splunk
from tocsin.logs.formats.table import ALIASES, TABLE
from tocsin.logs.messages import MessageParser, first_to_fit, formats_of
from tocsin.logs.options import ReadOptions
from tocsin.logs.parser import Parser, groups

WRAPPERS = ("result.", "_source.")  # Splunk's and Elasticsearch's


class Recogniser:
    """Finds the parser for one log."""

    def __init__(self, options: ReadOptions, file: str):
        self._options, self._file, self._registry = options, file, options.registry()

    def parser(self, line: str) -> Parser | None:
        """Return a parser for the log that this line comes from, or None."""
        if kind := container.certain_envelope(line):
            return MessageParser("container", self._registry, wrapper=kind)
        start = line.lstrip("\0")[:20_000]
        if line.lstrip(" \t\0").startswith("{"):
            names = field_names(line.strip("\0")) or []
            plan = self.plan(names, False)
            return JsonParser(plan, names) if plan else None
        if names := zeek.header_names(line):
            if plan := self.plan(names, False):
                return zeek.ZeekParser(plan, line)
            problem = "Zeek's notice and ssh logs can be read; for another, name a column with --column signature=NAME"
            wrong = f"this is not {self._options.format!r}"
            raise TocsinError(problem if self._registry.allows("zeek") else wrong, self._file)
        return self._text(start) or self._csv(line)

    def _text(self, line: str) -> Parser | None:
        registry, formats = self._registry, self._registry.lines
        headers = (groups(pl.Series([line]), pattern).row(0, named=True) for pattern in syslog.TAGGED)
        header = next((found for found in headers if found["time"]), None)
        if header and (named := formats_of(header["program"] or "", formats)):
            return MessageParser(named[0].name, registry)
        if own := first_to_fit(line, formats):
            return MessageParser(own.name, registry, own)
        for kind, prefix in container.PREFIXES.items():
            inner = pl.Series([line]).str.replace(prefix, "").item()
            if inner != line and not header and first_to_fit(inner, formats, any_message=True):
                return MessageParser("container", registry, wrapper=kind)
        untagged = pl.Series([line]).str.replace(syslog.UNTAGGED, "").item()
        remark = line.startswith(("-- Logs", "-- Journal", "-- No entries"))
        if header or remark or (untagged != line and first_to_fit(untagged, formats)):
            return MessageParser("syslog", registry)
        # The user's own file may go on for long before a line that its rules are for.
        if registry.own.lines and pl.Series([line]).str.contains(f"^.?(?:{syslog.ANY_TIME})").item():
            return MessageParser(registry.own.lines[0].name, registry, registry.own.lines[0])
        return None

    def _csv(self, line: str) -> CsvParser | None:
        """Recognise a header by its names, or a first row by the column numbers that the user gave."""
        for separator in [] if line.startswith("# ") else find_separators(pl.Series([line])):
            names = header_names(line, separator)
            number = self._options.columns.get("time", "")
            numbered = number.lstrip("-").isdecimal() and -len(names) <= int(number) < len(names)
            if headless := numbered and sum(map(str.isdecimal, names[int(number)])) >= 4:
                names = [str(n) for n in range(len(names))]
            if plan := self.plan(names, True):
                return CsvParser(plan, names, separator, None if headless else line)
        return None

    def plan(self, names: Sequence[str], closed: bool) -> Plan | None:
        """Plan how to read records with these field names. If `closed`, no record has others."""
        columns = self._options.columns
        # An envelope would ignore a column that the user named for the signature.
        envelopes = [] if "signature" in columns else [splunk(self._registry), journal(self._registry)]
        wrappers = [prefix for prefix in WRAPPERS if any(name.startswith(prefix) for name in names)]
        for prefix in [*wrappers, ""]:
            fields = Fields(names, closed, prefix)
            found = next((d for d in chain(envelopes, self._registry.dialects()) if d.matches(fields)), None)
            # A user who names both essential columns has a table, whatever else it resembles.
            insists = {"time", "signature"} <= set(columns)
            if (insists or not found) and self._registry.allows("table") and self._is_mapped(fields):
                found = TABLE
            if found:
                return Plan(found, fields, columns, self._file)
        return None

    def _is_mapped(self, fields: Fields) -> bool:
        def present(field: str) -> bool:
            name = self._options.columns.get(field)
            if name is not None and name.lstrip("-").isdecimal():
                return -len(fields.names) <= int(name) < len(fields.names) and len(fields.names) > 1
            return fields.has(*(ALIASES[field] if name is None else [name]))

        return present("time") and present("signature")


def recognise(line: str, options: ReadOptions, file: str) -> Parser | None:
    """Return a parser for the log that this line comes from, or None."""
    return Recogniser(options, file).parser(line)


def explain(lines: Sequence[tuple[int, str]], options: ReadOptions) -> tuple[int, str]:
    """Pick the line that best shows why no format fits, and say what is wrong with it."""
    registry = options.registry()
    if registry.own.definitions:
        number, text = lines[0]
        return number, f"found {text!r:.80}, which nothing in {options.format} matches from its start"
    if registry.allows("table"):
        number, names = max(((number, _names(text)) for number, text in lines[:10]), key=lambda n: len(n[1]))
        if len(names) > 1:
            return number, missing_column(names, options)
    number, text = lines[0]
    if options.format:
        return number, f"found {text!r:.80}, which is not the format {options.format!r}"
    return number, f"found {text!r:.80}, which is in no known format. To add one, see --format"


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
    return max((header_names(line, each) for each in find_separators(pl.Series([line]))), key=len, default=[])
