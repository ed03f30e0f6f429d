"""The two common schemas of SIEMs: Elastic's ECS, and OCSF."""

import polars as pl

from tocsin.logs.envelopes.fields import Dialect, Fields
from tocsin.logs.formats.values import (
    connectionless,
    outcome_word,
    priority,
    quotes_connectionless,
    scale,
    severity_word,
)

_ECS_NAMES = ("ecs.version", "event.", "source.ip", "rule.name", "kibana.alert.")


def _is_ecs(f: Fields) -> bool:
    return "@timestamp" in f.names and any(name.startswith(_ECS_NAMES) for name in f.names)


def _ecs(f: Fields) -> dict[str, pl.Expr]:
    rule = f("kibana.alert.rule.name", "rule.name", "rule.description", "signature", "rule.id")
    category = f("event.category")
    login = category.str.contains("authentication", literal=True)
    # The number is the original tool's, so it means something only where the tool is known.
    tool = pl.concat_str(f("event.module"), f("event.dataset"), f("observer.vendor"), ignore_nulls=True)
    ids = pl.when(tool.str.contains("(?i)suricata|snort")).then(priority(f.number("event.severity")))
    alert = f("event.kind").is_in(["alert", "signal"]).fill_null(True)
    return {
        "keep": alert | rule.is_not_null() | login.fill_null(False),
        "time": f("@timestamp"),
        "signature": pl.coalesce(rule, f("event.action", "event.code", "message")),
        "severity": pl.coalesce(ids, severity_word(f("kibana.alert.severity", "event.severity"))),
        "source": f("client.ip", "source.ip", "source.address"),
        "destination": f("server.ip", "destination.ip", "destination.address"),
        "host": f("observer.name", "observer.hostname", "host.name", "host.hostname", "agent.name"),
        "user": f("user.name"),
        "service": f("event.module"),
        "rule_id": f("kibana.alert.rule.rule_id", "rule.id"),
        "tactics": f("threat.tactic.name", "threat.tactic.id"),
        # Outside a login, "success" is that of the action, such as a packet being dropped.
        "outcome": pl.when(login.fill_null(rule.is_null())).then(outcome_word(f("event.outcome"))),
        "spoofable": connectionless(f("network.transport")) | quotes_connectionless(f("event.original")),
    }


def _ocsf(f: Fields) -> dict[str, pl.Expr]:
    def anywhere(name: str) -> pl.Expr:
        return pl.coalesce(f(name), f("evidences").str.json_path_match(f"$[*].{name}"))

    kind = pl.coalesce(f.number("class_uid"), f.number("type_uid") // 100)
    activity = pl.coalesce(f.number("activity_id"), f.number("type_uid") % 100)
    finding, status = kind // 1000 == 2, f.number("status_id")
    levels: dict[float, str | None] = {1: "info", 2: "low", 3: "medium", 4: "high", 5: "critical", 7: None}
    title = f("finding_info.title", "finding.title", "finding_info.analytic.name")
    outcome = pl.when(status == 1).then(pl.lit("success")).when(status == 2).then(pl.lit("failure"))
    return {
        "keep": ~(finding & activity.is_in([2.0, 3.0])).fill_null(False),  # Update and Close
        "time": f("time", "time_dt"),
        "count": f("count"),
        "signature": pl.coalesce(
            title, pl.when(finding).then(f("message")), f("type_name", "class_name", "type_uid", "class_uid")
        ),
        "severity": pl.coalesce(scale(f.number("severity_id"), levels), severity_word(f("severity"))),
        "source": anywhere("src_endpoint.ip"),
        "destination": anywhere("dst_endpoint.ip"),
        "host": f("device.hostname", "device.name"),
        "user": f("user.name", "actor.user.name"),
        "rule_id": f("finding_info.analytic.uid"),
        "tactics": f("finding_info.attacks", "attacks").str.extract_all("TA[0-9]{4}").list.join(" "),
        "outcome": pl.when((kind == 3002) & (activity != 2).fill_null(True)).then(outcome),  # not a logoff
        "spoofable": connectionless(anywhere("connection_info.protocol_name")),
    }


ECS = Dialect("ecs", _is_ecs, _ecs, is_export=True)
OCSF = Dialect("ocsf", lambda f: f.has("class_uid", "type_uid", "finding_info.title"), _ocsf, is_export=True)
