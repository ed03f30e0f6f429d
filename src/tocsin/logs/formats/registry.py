"""Every format, in the order in which they are tried: the user's own, those in code, and the data files."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tocsin.core.config.documents import read_config
from tocsin.core.errors import TocsinError
from tocsin.logs.envelopes.fields import Dialect
from tocsin.logs.formats.eve import EVE
from tocsin.logs.formats.schemas import ECS, OCSF
from tocsin.logs.formats.snort import SNORT_JSON, SNORT_LINES
from tocsin.logs.formats.sshd import SSHD
from tocsin.logs.formats.table import TABLE
from tocsin.logs.formats.wazuh import WAZUH, WAZUH_DUMP
from tocsin.logs.formats.zeek import ZEEK
from tocsin.logs.parser import LineFormat

if TYPE_CHECKING:
    from tocsin.logs.formats.definition import Definition

DATA = Path(__file__).parent / "data"
SUFFIXES = (".yaml", ".yml", ".json")


def read_definitions(path: Path) -> list["Definition"]:
    """Read a file of one format or a list of them, or all such files in a folder."""
    from tocsin.core.config import validate  # pydantic is slow to import, and EVE needs none of this
    from tocsin.logs.formats.definition import Definition

    files = sorted(file for file in path.rglob("*") if file.suffix in SUFFIXES) if path.is_dir() else [path]
    found = []
    for file in files:
        content = read_config(file)
        for entry in content if isinstance(content, list) else [content]:
            named = {"name": file.stem} | entry if isinstance(entry, dict) else entry
            found.append(validate(named, Definition, file))
            if path != DATA and (fault := found[-1].fault()):
                raise TocsinError(fault, file)
    return found


class DataFormats:
    """The formats of some data files, compiled."""

    def __init__(self, definitions: Sequence["Definition"]):
        self.definitions = definitions
        self.lines: list[LineFormat] = []
        self.dialects: list[Dialect] = []
        if definitions:
            from tocsin.logs.formats import rules

            self.lines = [rules.line_format(each) for each in definitions if not each.fields]
            self.dialects = [rules.dialect(each) for each in definitions if each.fields]


@cache
def shipped() -> DataFormats:
    """The data files that come with Tocsin."""
    return DataFormats(read_definitions(DATA))


class Registry:
    """The formats that one run may use. If `names` are given, only those."""

    def __init__(self, names: Sequence[str] | None = None, own: Sequence["Definition"] = ()):
        self._names, self.own = names, DataFormats(own)

    def allows(self, name: str) -> bool:
        return self._names is None or name in self._names

    @cached_property
    def lines(self) -> list[LineFormat]:
        found = (*self.own.lines, SSHD, *SNORT_LINES, *shipped().lines)
        return [format for format in found if self.allows(format.name)]

    def dialects(self) -> Iterator[Dialect]:
        """The formats of records, the most particular first."""

        def every() -> Iterator[Dialect]:
            yield from (*self.own.dialects, WAZUH_DUMP, WAZUH, EVE, OCSF, ECS, ZEEK, SNORT_JSON)
            yield from (*shipped().dialects, TABLE)

        return (dialect for dialect in every() if self.allows(dialect.format))


def format_names() -> list[str]:
    """The names that `--format` takes."""
    everything = Registry()
    names = [*(each.name for each in everything.lines), *(each.format for each in everything.dialects())]
    return sorted({*names, "journal", "splunk", "syslog"})
