"""Tables of alerts from any tool, by the usual names of their columns."""

from collections.abc import Mapping

import polars as pl

from tocsin.core.tables import find_column
from tocsin.logs.envelopes.fields import Dialect, Fields
from tocsin.logs.formats.values import may_be_forged, outcome_word, priority, severity_word, truth

# A bare `ip` is left out on purpose: it is as often the reporting host as the attacker.
ALIASES = {
    "time": ("time", "timestamp", "_time", "@timestamp", "ts", "datetime", "event_time", "date"),
    "count": ("count",),
    "signature": (
        "signature",
        "rule.name",
        "alert_name",
        "name",
        "rule",
        "alert",
        "title",
        "msg",
        "message",
        "description",
    ),
    "severity": ("severity", "priority", "level"),
    "source": (
        "src_ip",
        "source_ip",
        "source_address",
        "src_addr",
        "client_ip",
        "remote_addr",
        "src",
        "source",
    ),
    "destination": (
        "dest_ip",
        "dst_ip",
        "destination_ip",
        "destination_address",
        "dst_addr",
        "dest",
        "dst",
        "destination",
    ),
    "host": ("host", "hostname", "sensor", "agent"),
    "user": ("user", "username", "account"),
    "outcome": ("outcome",),
    "spoofable": ("spoofable",),
    "service": ("service",),
    "rule_id": ("signature_id", "sid", "rule_id"),
    "tactics": ("tactics", "tactic", "mitre_tactics", "mitre_tactic", "rule.mitre.tactic"),
    **{name: (name,) for name in ("method", "path", "status", "referrer", "user_agent", "forwarded_for")},
}
RULE_IDS = ALIASES["rule_id"]


def _time(f: Fields) -> pl.Expr:
    if not (f.has("date") and f.has("time")):
        return f.one_of(*ALIASES["time"])
    # A spreadsheet may hold the day and the time of day apart.
    time = f("time")
    return pl.when(time.str.contains(r"^\d\d?:\d\d")).then(f("date") + " " + time).otherwise(time)


def _severity(f: Fields, written: pl.Expr) -> pl.Expr:
    """Read words. Numbers run either way, so they count only where the table is plainly an IDS's."""
    from_ids = f.has("sid", "signature_id") or (f.has("priority") and not f.has("severity"))
    word = severity_word(written)
    return pl.coalesce(word, priority(written.cast(pl.Float64, strict=False))) if from_ids else word


def _interpret(f: Fields, field: str, written: pl.Expr) -> pl.Expr:
    if field == "severity":
        return _severity(f, written)
    return (
        outcome_word(written) if field == "outcome" else truth(written) if field == "spoofable" else written
    )


def mapped(f: Fields, columns: Mapping[str, str], file: str) -> dict[str, pl.Expr]:
    """Build the fields that the user has mapped to columns."""
    # A JSON record may lack a key that later ones have.
    names = {
        field: find_column(f.names, name, file) if f.closed or name.lstrip("-").isdecimal() else name
        for field, name in columns.items()
    }
    return {field: _interpret(f, field, f(name)) for field, name in names.items()}


def _matches(f: Fields) -> bool:
    return f.has(*ALIASES["time"]) and f.has(*ALIASES["signature"], *RULE_IDS)


def _build(f: Fields) -> dict[str, pl.Expr]:
    built = {field: _interpret(f, field, f.one_of(*aliases)) for field, aliases in ALIASES.items()}
    built["time"] = _time(f)
    built["tactics"] = f.items(*[name for name in ALIASES["tactics"] if f.has(name)] or ["tactics"])
    built["signature"] = pl.coalesce(built["signature"], f.one_of(*RULE_IDS))
    login = pl.when(built["outcome"].is_not_null()).then(True)
    forged = may_be_forged(f.one_of("proto", "protocol"), built["signature"], login)
    built["spoofable"] = pl.coalesce(built["spoofable"], forged)
    if f.has("event_type") and f.has("flow_id", "src_port"):  # EVE's records, flattened
        built["keep"] = (f("event_type") == "alert").fill_null(True)
    return built


TABLE = Dialect("table", _matches, _build, is_export=True)
