"""Wazuh's and OSSEC's alerts, from alerts.json or dumped from the indexer."""

from dataclasses import replace

import polars as pl

from tocsin.logs.envelopes.fields import Dialect, Fields
from tocsin.logs.formats.eve import flow_fields
from tocsin.logs.formats.values import may_be_forged, priority, quotes_forgeable, scale


def _matches(f: Fields) -> bool:
    return "rule.level" in f.names and f.has("timestamp")


def _build(f: Fields) -> dict[str, pl.Expr]:
    # Every alert from Suricata gets level 3, so its own severity is the one that says something.
    level = scale(f.number("rule.level"), {0: "info", 3: "low", 7: "medium", 12: "high", 15: "critical"})
    flow, groups = flow_fields(f, "data."), f.items("rule.groups")
    failure = groups.str.contains("authentication_fail|invalid_login")
    success = groups.str.contains("authentication_success", literal=True)
    firewall = may_be_forged(f("data.protocol"), f("rule.description"), pl.when(failure | success).then(True))
    return {
        "time": f("timestamp", "@timestamp"),
        "signature": f("rule.description", "rule.comment", "rule.id"),
        "severity": pl.coalesce(priority(f.number("data.alert.severity")), level),
        "source": pl.coalesce(f("data.srcip"), flow["source"], f("data.win.eventdata.ipAddress", "srcip")),
        "destination": pl.coalesce(f("data.dstip"), flow["destination"]),
        "host": f("agent.name", "predecoder.hostname"),
        "user": f("data.dstuser", "data.srcuser", "data.win.eventdata.targetUserName"),
        "outcome": pl.when(failure).then(pl.lit("failure")).when(success).then(pl.lit("success")),
        "service": pl.lit("wazuh"),
        # One rule of Wazuh's passes on all of Suricata's.
        "rule_id": pl.coalesce("suricata:" + f("data.alert.signature_id"), f("rule.id")),
        "tactics": f.items("rule.mitre.tactic"),
        "spoofable": flow["spoofable"] | firewall | quotes_forgeable(f("full_log")),
    }


WAZUH = Dialect("wazuh", _matches, _build)
WAZUH_DUMP = replace(WAZUH, matches=lambda f: _matches(f) and "@timestamp" in f.names, is_export=True)
