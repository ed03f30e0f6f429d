"""What a user may say about a log that its content does not."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from tocsin.core.errors import TocsinError, unknown
from tocsin.core.times import find_zone
from tocsin.logs.formats.registry import SUFFIXES, Registry, format_names, read_definitions
from tocsin.logs.schema import EVENT_SCHEMA

_WEB = ("access", "access-json")
# Other names that people give, and the formats that each may mean. An envelope may hold any.
_FAMILIES: dict[str, tuple[str, ...] | None] = {
    **dict.fromkeys(["auto", "syslog", "journal", "journald", "journalctl", "splunk"]),
    **dict.fromkeys(["csv", "tsv", "parquet", "json", "jsonl", "ndjson", "kibana"]),
    "suricata": ("eve", "fast"),
    "snort": ("snort", "fast"),
    "ossec": ("wazuh",),
    "combined": ("access",),
    "nginx": (*_WEB, "nginx-error"),
    "apache": (*_WEB, "apache-error"),
}


@dataclass(frozen=True)
class ReadOptions:
    """How to read logs. The defaults work everything out from the content."""

    format: str | None = None  # a name, or the path of a file or folder of the user's own formats
    tz: str | None = None  # the zone of times that name none
    year: int | None = None  # the year of the first line, in a log that names none
    columns: Mapping[str, str] = field(default_factory=dict)  # field of an event -> column of a table
    now: datetime | None = None  # stands in for the wall clock when a year is inferred
    on_unmatched: Callable[[str, int, str], None] | None = None  # told the log, line and text

    def __post_init__(self) -> None:
        self.registry()
        if self.tz is not None:
            find_zone(self.tz)
        if self.year is not None and not 1970 <= self.year <= 2200:
            raise TocsinError(f"found the year {self.year}; expected one from 1970 to 2200")
        for name in self.columns:
            if name not in EVENT_SCHEMA:
                raise TocsinError(unknown("field", name, EVENT_SCHEMA))

    def registry(self) -> Registry:
        """Gather the formats that a log may be read as."""
        wanted = (self.format or "auto").lower()
        if wanted in _FAMILIES:
            return Registry(_FAMILIES[wanted])
        path = Path(self.format or "")
        if wanted.endswith(SUFFIXES) or "/" in wanted or (wanted not in format_names() and path.is_dir()):
            return Registry(own=read_definitions(path))
        if wanted not in format_names():
            raise TocsinError(unknown("format", self.format, format_names()))
        return Registry([wanted])
