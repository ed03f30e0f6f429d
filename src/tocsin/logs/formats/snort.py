"""Snort's alerts as fast lines, CSV or JSON, and Suricata's fast.log, which copies the first of them."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import polars as pl

from tocsin.logs.envelopes.fields import Dialect, Fields
from tocsin.logs.formats.values import is_reply, may_be_forged, priority, sides
from tocsin.logs.parser import LineFormat, groups

_STAMP = r"(?P<time>[0-9]{2}/[0-9]{2}(?:/[0-9]{2,4})?-[0-9:.]+)"
_RULE = r"(?P<rule>[0-9]+:[0-9]+:[0-9]+)"


def _time(stamp: pl.Expr, year_first: pl.Expr) -> pl.Expr:
    """Respell MM/DD, MM/DD/YYYY, Snort 2's MM/DD/YY or Snort 3's YY/MM/DD in the order of ISO 8601."""
    a, b, c = (stamp.str.slice(start, 2) for start in (0, 3, 6))
    dash = stamp.str.find("-", literal=True)
    date = (
        pl.when(dash == 5)
        .then(pl.concat_str(pl.lit("-"), a, b, separator="-"))
        .when(dash == 10)
        .then(pl.concat_str(stamp.str.slice(6, 4), a, b, separator="-"))
        .when(year_first | (a > "12"))
        .then(pl.concat_str("20" + a, b, c, separator="-"))
        .otherwise(pl.concat_str("20" + c, a, b, separator="-"))
    )
    ours = stamp.str.slice(2, 1) == "/"
    return pl.when(ours).then(date + " " + stamp.str.slice(dash + 1)).otherwise(stamp)


def _endpoint(text: pl.Expr, has_port: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Split an address from its port. IPv6 has no brackets here, so its last group may be either."""
    full_address = ~text.str.contains("::", literal=True) & (text.str.count_matches(":", literal=True) == 7)
    address = text.str.strip_chars_end("0123456789")
    split = has_port & address.str.ends_with(":") & ~full_address
    port = text.str.strip_prefix(address).cast(pl.Float64, strict=False)
    return pl.when(split).then(address.str.strip_suffix(":")).otherwise(text), pl.when(split).then(port)


def _has_ports(protocol: pl.Expr) -> pl.Expr:
    return protocol.is_in(["TCP", "UDP", "SCTP"]).fill_null(False)


def _text_or_id(text: pl.Expr, rule: pl.Expr) -> pl.Expr:
    text = text.str.strip_chars()
    text = pl.when(text.str.starts_with('"')).then(text.str.slice(1).str.strip_suffix('"')).otherwise(text)
    return pl.coalesce(pl.when(text != "").then(text), rule)


def _fast() -> list[dict[str, pl.Expr]]:
    stamp, text, protocol = pl.col("time"), pl.col("message"), pl.col("protocol")
    # Only Suricata writes four digits of year. Where there are no ports, it puts other numbers in their place.
    has_port = _has_ports(protocol) | (stamp.str.slice(10, 1) == "-").fill_null(False)
    (source, source_port), (target, target_port) = (
        _endpoint(pl.col(side), has_port) for side in ("from", "to")
    )
    reply = _has_ports(protocol) & is_reply(pl.col("from_port"), pl.col("to_port"))
    return [
        {"from": source, "to": target, "from_port": source_port, "to_port": target_port},
        {
            "time": _time(stamp, text.str.starts_with('"').fill_null(False)),  # only Snort 3 quotes the text
            "signature": _text_or_id(text, pl.col("rule")),
            "severity": priority(pl.col("priority").cast(pl.Float64)),
            "spoofable": may_be_forged(
                protocol, pl.concat_str(text, "class", separator=" ", ignore_nulls=True)
            ),
            "service": pl.when(stamp.str.slice(10, 1) == "-")
            .then(pl.lit("suricata"))
            .otherwise(pl.lit("snort")),
            **sides(pl.col("from"), pl.col("to"), reply),
        },
    ]


def _snort2_csv() -> list[dict[str, pl.Expr]]:
    ports = (pl.col(name).cast(pl.Float64, strict=False) for name in ("from_port", "to_port"))
    return [
        {
            "time": _time(pl.col("time"), pl.lit(False)),
            "signature": _text_or_id(pl.col("message"), pl.col("rule").str.replace_all(",", ":")),
            "spoofable": may_be_forged(pl.col("protocol"), pl.col("message")),
            "service": pl.lit("snort"),
            **sides(pl.col("from"), pl.col("to"), is_reply(*ports)),
        }
    ]


def _snort3(stamp: pl.Expr, direction: pl.Expr, source: pl.Expr, target: pl.Expr) -> dict[str, pl.Expr]:
    return {
        "time": _time(stamp, pl.lit(True)),
        "service": pl.lit("snort"),
        **sides(source, target, (direction == "S2C").fill_null(False)),
    }


def _address(with_port: pl.Expr) -> pl.Expr:
    return _endpoint(with_port, pl.lit(True))[0]


def _snort3_csv() -> list[dict[str, pl.Expr]]:
    ends = (_address(pl.col(side)) for side in ("from", "to"))
    return [
        {
            "signature": pl.col("rule"),
            "spoofable": may_be_forged(pl.col("protocol"), pl.col("rule")),
            **_snort3(pl.col("time"), pl.col("direction"), *ends),
        }
    ]


def _snort3_json(f: Fields) -> dict[str, pl.Expr]:
    ends = (pl.coalesce(f(f"{side}_addr"), _address(f(f"{side}_ap"))) for side in ("src", "dst"))
    return {
        "signature": _text_or_id(f("msg"), f("rule", "sid")),
        "severity": priority(f.number("priority")),
        "spoofable": may_be_forged(f("proto"), f("msg", "rule"), f("service") != "unknown"),
        **_snort3(f("timestamp", "seconds"), f("dir"), *ends),
    }


def _is_snort3_json(f: Fields) -> bool:
    own = f.has("src_ap", "pkt_num", "pkt_gen") or (
        f.has("src_addr") and f.has("rule", "gid") and f.has("proto")
    )
    return own and f.has("timestamp", "seconds") and f.has("rule", "sid", "msg")


def _format(name: str, pattern: str, steps: Callable[[], list[dict[str, pl.Expr]]]) -> LineFormat:
    """`steps` gives the columns to add in turn to the pattern's groups. The last are the fields of the event."""
    steps = cache(steps)

    def read(rows: pl.DataFrame, _: dict[str, Any]) -> pl.DataFrame:
        rows = groups(rows["text"], pattern).with_columns(rows["line"])
        for step in steps()[:-1]:
            rows = rows.with_columns(**step)
        return rows.select("line", **steps()[-1])

    test = re.sub(r"\(\?P<[a-z_]+>", "(?:", pattern)
    return LineFormat(name, "snort", read, test, test, strict=True)


# By syslog, an alert has no time of its own and no stars.
_FAST = (
    rf"^(?:{_STAMP} +)?(?:\[[A-Za-z_ ]+\] +)?(?:\[\*\*\] )?\[{_RULE}\]:? (?: *<[^ >]+> )?(?P<message>.*?)"
    r"(?: ?\[\*\*\])?(?: \[Classification: (?P<class>[^]]*)\])?(?: \[Priority: (?P<priority>[0-9]+)\]:?)?"
    r"(?: \[AppID: [^]]*\])?"
    r"(?: +\{(?P<protocol>[^}]*)\} +(?P<from>[^ ]*) -> ?(?P<to>[^ ]*)| +\[Raw pkt:| *$)"
)
_SNORT2_CSV = (
    rf'^{_STAMP} *,(?P<rule>[0-9]+,[0-9]+,[0-9]+),(?P<message>".*?"|[^,]*),(?P<protocol>[A-Za-z0-9-]*),'
    r"(?P<from>[0-9A-Fa-f:.]*),(?P<from_port>[0-9]*),(?P<to>[0-9A-Fa-f:.]*),(?P<to_port>[0-9]*)(?:,|$)"
)
_SNORT3_CSV = (
    rf"^{_STAMP}, *[0-9]+, *(?P<protocol>[^,]*), *[^,]*, *[0-9]+, *(?P<direction>[^,]*),"
    rf" *(?P<from>[^,]*), *(?P<to>[^,]*), *{_RULE}"
)
SNORT_LINES = (
    _format("fast", _FAST, _fast),
    _format("snort", _SNORT2_CSV, _snort2_csv),
    _format("snort", _SNORT3_CSV, _snort3_csv),
)
SNORT_JSON = Dialect("snort", _is_snort3_json, _snort3_json, local_time=True)
