"""Suricata's EVE records."""

from collections.abc import Mapping, Sequence

import polars as pl

from tocsin.logs.envelopes.fields import Dialect, Fields
from tocsin.logs.formats.table import ALIASES
from tocsin.logs.formats.values import is_reply, may_be_forged, priority, sides


def flow_fields(f: Fields, prefix: str = "", names: Mapping[str, Sequence[str]] = {}) -> dict[str, pl.Expr]:
    """Work out who is to blame and how surely. Other tools embed EVE's fields under a `prefix`, or other `names`."""

    def text(name: str) -> pl.Expr:
        return f(*names.get(name, [prefix + name]))

    def number(name: str) -> pl.Expr:
        return f.number(*names.get(name, [prefix + name]))

    unanswered = (number("flow.pkts_toclient") == 0).fill_null(False)
    # Suricata 7 names the opener and the direction. Before it, only the ports tell.
    guess = is_reply(number("src_port"), number("dest_port")) & ~unanswered
    reply = pl.coalesce(text("flow.src_ip") != text("src_ip"), text("direction") == "to_client", guess)
    opened = sides(text("src_ip"), text("dest_ip"), reply)
    exchanged = (number("flow.pkts_toclient") > 0) & (number("flow.pkts_toserver") >= 2)
    handshake = pl.coalesce(exchanged, text("app_proto") != "failed")
    return {
        "source": pl.coalesce(text("alert.source.ip"), opened["source"]),
        "destination": pl.coalesce(text("alert.target.ip"), opened["destination"]),
        "spoofable": may_be_forged(text("proto"), text("alert.signature"), handshake).fill_null(~exchanged),
    }


def _matches(f: Fields) -> bool:
    alert = f.has("alert.signature", "alert.signature_id")
    named = f.has(*(name for name in ALIASES["signature"] if name != "alert"))
    other = f.has("event_type") and not f.closed and not named
    return f.has("timestamp", "_time") and (alert or other) and "event.type" not in f.names  # that is ECS


def _build(f: Fields) -> dict[str, pl.Expr]:
    text = f("alert.signature")
    signature = pl.coalesce(pl.when(text != "").then(text), f("alert.signature_id"))
    return {
        "keep": f("event_type").str.contains(r"(?i)^\W*alert\W*$").fill_null(signature.is_not_null()),
        "time": f.one_of("timestamp", "_time"),
        "signature": signature,
        "severity": priority(f.number("alert.severity")),
        "host": f("host"),
        "service": pl.lit("suricata"),
        "tactics": f.items("alert.metadata.mitre_tactic_name"),
        **flow_fields(f),
    }


EVE = Dialect("eve", _matches, _build, marker=b'"alert"')
