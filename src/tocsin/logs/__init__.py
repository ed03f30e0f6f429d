"""Log files and streams, turned into one table of events."""

from tocsin.logs.files import EventStream, read_events, stream_events
from tocsin.logs.formats.registry import format_names
from tocsin.logs.merge import merge_by_time
from tocsin.logs.options import ReadOptions
from tocsin.logs.reader import LogReader
from tocsin.logs.schema import EVENT_SCHEMA, OUTCOME, SEVERITY, no_events, write_events
from tocsin.logs.stats import ReadStats

__all__ = [
    "EVENT_SCHEMA",
    "OUTCOME",
    "SEVERITY",
    "EventStream",
    "LogReader",
    "ReadOptions",
    "ReadStats",
    "format_names",
    "merge_by_time",
    "no_events",
    "read_events",
    "stream_events",
    "write_events",
]
