"""Tell which tool wrote a record from the names of its fields."""

from collections.abc import Sequence

from tocsin.logs.envelopes.fields import Fields
from tocsin.logs.envelopes.records import Plan
from tocsin.logs.formats.eve import EVE
from tocsin.logs.formats.schemas import ECS, OCSF
from tocsin.logs.formats.snort import SNORT_JSON
from tocsin.logs.formats.splunk import SPLUNK
from tocsin.logs.formats.syslog import JOURNAL
from tocsin.logs.formats.table import ALIASES, TABLE
from tocsin.logs.formats.wazuh import WAZUH, WAZUH_DUMP
from tocsin.logs.formats.zeek import ZEEK
from tocsin.logs.options import ReadOptions

# The most particular first.
DIALECTS = (SPLUNK, JOURNAL, WAZUH_DUMP, WAZUH, EVE, OCSF, ECS, ZEEK, SNORT_JSON, TABLE)
WRAPPERS = ("result.", "_source.")  # Splunk's and Elasticsearch's


def choose_plan(names: Sequence[str], closed: bool, options: ReadOptions, file: str) -> Plan | None:
    """Plan how to read records with these field names. If `closed`, no record has others."""
    wrappers = [prefix for prefix in WRAPPERS if any(name.startswith(prefix) for name in names)]
    for prefix in [*wrappers, ""]:
        fields = Fields(names, closed, prefix)
        found = [
            dialect for dialect in DIALECTS if options.allows(dialect.format) and dialect.matches(fields)
        ]
        if "signature" in options.columns:
            found = [dialect for dialect in found if dialect.refine is None]  # it would ignore that column
        # A user who names both essential columns has a table, whatever else it resembles.
        insists = {"time", "signature"} <= set(options.columns)
        if (insists or not found) and options.allows("table") and _mapped_by_user(fields, options):
            found = [TABLE]
        if found:
            return Plan(found[0], fields, options.columns, file)
    return None


def _mapped_by_user(fields: Fields, options: ReadOptions) -> bool:
    def present(field: str) -> bool:
        name = options.columns.get(field)
        if name is not None and name.lstrip("-").isdecimal():
            return -len(fields.names) <= int(name) < len(fields.names) and len(fields.names) > 1
        return fields.has(*(ALIASES[field] if name is None else [name]))

    return present("time") and present("signature")
