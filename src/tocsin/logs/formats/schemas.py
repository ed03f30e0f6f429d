"""The two common schemas of SIEMs: Elastic's ECS, and OCSF."""

import polars as pl

from tocsin.logs.envelopes.fields import Dialect, Fields
from tocsin.logs.formats.eve import flow_fields
from tocsin.logs.formats.values import (
    may_be_forged,
    outcome_word,
    priority,
    quotes_forgeable,
    scale,
    severity_word,
)

_ECS_NAMES = ("ecs.version", "event.", "source.ip", "rule.name", "kibana.alert.")
# Where ECS puts the fields of EVE. Its `source` is the packet's, and so may be the victim.
_FLOW = {
    "src_ip": ["source.ip", "source.address"],
    "dest_ip": ["destination.ip", "destination.address"],
    "src_port": ["source.port"],
    "dest_port": ["destination.port"],
    "proto": ["network.transport"],
    "app_proto": ["network.protocol"],
    "flow.pkts_toserver": ["source.packets"],
    "flow.pkts_toclient": ["destination.packets"],
    "alert.signature": ["rule.name", "rule.description"],
}


def _is_ecs(f: Fields) -> bool:
    return "@timestamp" in f.names and any(name.startswith(_ECS_NAMES) for name in f.names)


def _ecs(f: Fields) -> dict[str, pl.Expr]:
    rule = f("kibana.alert.rule.name", "rule.name", "rule.description", "signature", "rule.id")
    category = f.items("event.category")
    login = category.str.contains("authentication", literal=True)
    # The number is the original tool's, so it means something only where the tool is known.
    tool = pl.concat_str(f("event.module"), f("event.dataset"), f("observer.vendor"), ignore_nulls=True)
    ids = pl.when(tool.str.contains("(?i)suricata|snort")).then(priority(f.number("event.severity")))
    alert = f("event.kind").is_in(["alert", "signal"]).fill_null(True)
    flow = flow_fields(f, "suricata.eve.", _FLOW)
    # Winlogbeat's events, where no pipeline has given them a meaning.
    logon = f("winlog.event_id").replace_strict({"4624": "success", "4625": "failure"}, default=None)
    # Outside a login, "success" is that of the action, such as a packet being dropped.
    stated = pl.when(login.fill_null(rule.is_null())).then(outcome_word(f("event.outcome")))
    outcome = pl.coalesce(stated, logon)
    return {
        "keep": alert | rule.is_not_null() | login.fill_null(False) | logon.is_not_null(),
        "time": f("@timestamp"),
        "signature": pl.coalesce(rule, f("event.action", "event.code", "message")),
        "severity": pl.coalesce(ids, severity_word(f("kibana.alert.severity", "event.severity"))),
        "source": pl.coalesce(f("client.ip"), flow["source"], f("winlog.event_data.IpAddress")),
        "destination": pl.coalesce(f("server.ip"), flow["destination"]),
        "host": f("observer.name", "observer.hostname", "host.name", "host.hostname", "agent.name"),
        "user": f("user.name", "winlog.event_data.TargetUserName"),
        "service": f("event.module"),
        "rule_id": f("kibana.alert.rule.rule_id", "rule.id"),
        "tactics": f.items("threat.tactic.name", "threat.tactic.id"),
        "outcome": outcome,
        "spoofable": outcome.is_null() & (flow["spoofable"] | quotes_forgeable(f("event.original"))),
    }


def _ocsf(f: Fields) -> dict[str, pl.Expr]:
    def anywhere(name: str) -> pl.Expr:
        return pl.coalesce(f(name), f("evidences").str.json_path_match(f"$[*].{name}"))

    kind = pl.coalesce(f.number("class_uid"), f.number("type_uid") // 100)
    activity = pl.coalesce(f.number("activity_id"), f.number("type_uid") % 100)
    finding, status = kind // 1000 == 2, f.number("status_id")
    levels: dict[float, str | None] = {1: "info", 2: "low", 3: "medium", 4: "high", 5: "critical", 7: None}
    title = f("finding_info.title", "finding.title", "finding_info.analytic.name")
    protocol = pl.coalesce(
        anywhere("connection_info.protocol_name"), anywhere("connection_info.protocol_num")
    )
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
        "spoofable": may_be_forged(protocol, title, pl.when(kind.is_in([3002.0, 4002.0])).then(True)),
    }


ECS = Dialect("ecs", _is_ecs, _ecs, is_export=True)
OCSF = Dialect("ocsf", lambda f: f.has("class_uid", "type_uid", "finding_info.title"), _ocsf, is_export=True)
