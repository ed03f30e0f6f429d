"""From a table of events to the numbers that compiled code works on."""

import ipaddress
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from tocsin.core.arrays import Bools
from tocsin.core.errors import TocsinError
from tocsin.identify.names import Names, signature_of
from tocsin.identify.records import EVENT, FAILURE, NO_KEY, SUCCESS, Keys, Records
from tocsin.identify.requests import encode_requests, worth
from tocsin.logs.normalise.tactics import TACTICS, read_tactics
from tocsin.logs.schema import EVENT_SCHEMA, SEVERITY

UNNAMED = "(unnamed)"
ANY_SERVICE = "*"  # in a model, it stands for the services that the model does not name
WEB, WEB_LOGINS = (
    "web",
    "web logins",
)  # apart, so that a site with many logins is no slower to block a scanner
ADDRESSES = ("source", "destination")
# These report on a whole network, so the machine that matters is the local end of the flow.
NETWORK_SENSORS = ("suricata", "snort", "zeek")
# IPv4 addresses sit in a corner of the /64 prefixes that IPv6 keeps reserved.
_IPV4 = 1 << 32
_ZERO_PREFIX = 1 << 33


def source_key(source: str) -> int:
    """The number under which an address is tracked: itself for IPv4, its /64 for IPv6.

    >>> source_name(source_key("2001:db8:1:2::a")), source_name(source_key("198.51.100.7"))
    ('2001:db8:1:2::/64', '198.51.100.7')
    """
    with suppress(OSError):
        return _IPV4 + int.from_bytes(socket.inet_pton(socket.AF_INET, source))
    address = ipaddress.ip_address(source.partition("/")[0])
    if isinstance(address, ipaddress.IPv4Address):
        return _IPV4 + int(address)
    prefix = int(address) >> 64
    return prefix if prefix > _ZERO_PREFIX else _ZERO_PREFIX


def source_name(key: int) -> str | None:
    """The address or prefix behind a key."""
    if key == NO_KEY:
        return None
    if key < _ZERO_PREFIX:
        return socket.inet_ntoa((key - _IPV4).to_bytes(4))
    return f"{ipaddress.IPv6Address(0 if key == _ZERO_PREFIX else key << 64)}/64"


def tactic_names(bits: int) -> list[str]:
    return [name for place, name in enumerate(TACTICS) if bits >> place & 1] if bits else []


def complete(table: pl.DataFrame) -> pl.DataFrame:
    """A caller's own table as events: only `time` and `signature` must be there."""
    if table.schema == EVENT_SCHEMA:
        return table
    if not isinstance(table.schema.get("time"), pl.Datetime) or "signature" not in table.columns:
        raise TocsinError(
            f"found the columns {table.columns}; a table of events needs `time`, as a datetime, and `signature`"
        )
    if table.schema.get("tactics") == pl.String:
        table = table.with_columns(read_tactics(table["tactics"]))
    try:
        return table.select(
            (pl.col(name) if name in table.columns else pl.lit(None)).cast(kind).alias(name)
            for name, kind in EVENT_SCHEMA.items()
        )
    except pl.exceptions.PolarsError as error:
        raise TocsinError(f"the table does not hold events: {str(error).splitlines()[0]}") from None


def _spread(column: pl.Series, distinct: list[str], numbers: Sequence[int]) -> Keys:
    """For each row, the number that goes with its text."""
    codes = column.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1)
    return np.take(np.array([*numbers, NO_KEY], np.uint64), codes.to_numpy())


def lookup(column: pl.Series, number: Callable[[str], int]) -> Keys:
    """Call `number` once for each distinct text, in order of first appearance."""
    if column.null_count() == len(column):
        return np.zeros(len(column), np.uint64)
    distinct = column.drop_nulls().unique(maintain_order=True).to_list()
    return _spread(column, distinct, [number(text) for text in distinct])


def local_hosts(table: pl.DataFrame) -> pl.Series:
    """The machine that each event is about: its `host`, or for a flow that a sensor saw, the private end."""
    if table["destination"].null_count() == len(table):
        return table["host"]
    private = r"^(?:10\.|192\.168\.|172\.(?:1[6-9]|2[0-9]|3[01])\.|f[cd][0-9a-f]{2}:)"
    ends = (pl.when(pl.col(end).str.contains(private)).then(end) for end in reversed(ADDRESSES))
    flow = pl.col("destination").is_not_null() & (
        pl.col("host").is_null() | pl.col("service").is_in(NETWORK_SENSORS)
    )
    return table.select(host=pl.when(flow).then(pl.coalesce(*ends, "host")).otherwise("host")).to_series()


def caseless(names: pl.Series) -> pl.Series:
    """`names.folded`, for a column."""
    return names.str.normalize("NFC").str.to_lowercase()


def _tactic_bits(tactics: pl.Series) -> Keys:
    def bits(names: str) -> int:
        return sum(1 << place for place, name in enumerate(TACTICS) if name in names.split())

    return lookup(tactics.list.join(" "), bits)


def _equals(column: pl.Series, text: str) -> Bools:
    return column.eq_missing(text).to_numpy()


class Encoder:
    """Encodes batches of events, and remembers the names behind the keys. `names` is by field."""

    def __init__(self) -> None:
        kinds = ("signature", "host", "user", "service", "detail", "variant")
        self.names = {kind: Names(caseless=kind == "host") for kind in kinds}
        self.signatures = self.names["signature"]

    def key(self, field: str, name: str) -> int:
        return source_key(name) if field in ADDRESSES else self.names[field].key(name)

    def name(self, field: str, key: int) -> str | None:
        return source_name(key) if field in ADDRESSES else self.names[field][key]

    def encode(self, table: pl.DataFrame) -> Records:
        events = np.zeros(len(table), EVENT)
        if not len(table):
            return events
        table = complete(table)
        events["time"] = events["log_time"] = table["time"].dt.epoch("us").to_numpy() / 1e6
        events["count"] = table["count"].fill_null(1).to_numpy().clip(0, 2**31)
        events["signature"], events["detail"] = self._signatures(table)
        events["severity"] = (table["severity"].cast(SEVERITY).to_physical() + 1).fill_null(0).to_numpy()
        for column in (local_hosts(table), table["user"], table["service"]):
            events[column.name] = lookup(column, self.names[column.name].key)
        for field in ADDRESSES:
            events[field] = lookup(table[field], source_key)
        events["tactics"] = _tactic_bits(table["tactics"])
        outcome = table["outcome"]
        events["outcome"] = FAILURE * _equals(outcome, "failure") + SUCCESS * _equals(outcome, "success")
        events["spoofable"] = table["spoofable"].fill_null(False).to_numpy()
        self._requests(table, events)
        return events

    def _requests(self, table: pl.DataFrame, events: Records) -> None:
        if not (web := _equals(table["service"], WEB)).any():
            return
        encode_requests(table, events)
        if (logins := web & (events["outcome"] != 0)).any():
            events["service"][logins] = self.key("service", WEB_LOGINS)
        # An incident tells the request itself, where that may be evidence.
        if (odd := worth(events)["first"] > 0).any():
            text = pl.concat_str(
                "method", pl.col("path").str.head(200), "status", separator=" ", ignore_nulls=True
            )
            events["detail"][odd] = lookup(
                table.filter(odd).select(text).to_series(), self.names["detail"].key
            )

    def _signatures(self, table: pl.DataFrame) -> tuple[Keys, Keys]:
        texts = table["signature"].fill_null(UNNAMED)
        firsts = texts.arg_unique()
        distinct, keys, details = texts.gather(firsts).to_list(), [], []
        for text, rule_id in zip(distinct, table["rule_id"].gather(firsts), strict=True):
            known = text in self.signatures
            name = text if known else signature_of(text, rule_id, self.signatures, self.names["variant"])
            keys.append(self.signatures.key(name))
            details.append(NO_KEY if name == text else self.names["detail"].key(text))
        both = _spread(
            texts, distinct, [key | detail << 32 for key, detail in zip(keys, details, strict=True)]
        )
        return both & np.uint64(0xFFFFFFFF), both >> np.uint64(32)
