"""Suricata's EVE records."""

import polars as pl

from tocsin.logs.envelopes.fields import Dialect, Fields
from tocsin.logs.formats.table import ALIASES
from tocsin.logs.formats.values import connectionless, is_reply, priority, sides


def flow_fields(f: Fields, prefix: str = "") -> dict[str, pl.Expr]:
    """Work out who is to blame and how surely. Other tools embed the same fields under a `prefix`."""

    def text(name: str) -> pl.Expr:
        return f(prefix + name)

    def number(name: str) -> pl.Expr:
        return f.number(prefix + name)

    unanswered = (number("flow.pkts_toclient") == 0).fill_null(False)
    # Suricata 7 names the opener and the direction. Before it, only the ports tell.
    guess = is_reply(number("src_port"), number("dest_port")) & ~unanswered
    reply = pl.coalesce(text("flow.src_ip") != text("src_ip"), text("direction") == "to_client", guess)
    opened = sides(text("src_ip"), text("dest_ip"), reply)
    no_handshake = unanswered | (number("flow.pkts_toserver") < 2).fill_null(False)
    return {
        "source": pl.coalesce(text("alert.source.ip"), opened["source"]),
        "destination": pl.coalesce(text("alert.target.ip"), opened["destination"]),
        "spoofable": connectionless(text("proto")).fill_null(False) | no_handshake,
    }


def _matches(f: Fields) -> bool:
    alert = f.has("alert.signature", "alert.signature_id")
    named = f.has(*(name for name in ALIASES["signature"] if name != "alert"))
    other = f.has("event_type") and not f.closed and not named
    return f.has("timestamp", "_time") and (alert or other)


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
        "tactics": f("alert.metadata.mitre_tactic_name"),
        **flow_fields(f),
    }


EVE = Dialect("eve", _matches, _build, marker=b'"alert"')
