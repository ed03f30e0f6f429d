"""Inputs on which the wrong sources were once blocked. cases.json says what to learn from, and who ends up blocked."""

import json
import re
from functools import cache
from pathlib import Path

import polars as pl
import pytest

from tocsin.logs import ReadOptions, read_events
from tocsin.respond import backtest, learn
from tocsin.respond.evaluation.plain import plain_terms

FOLDER = Path(__file__).parent / "cases"
CASES = json.loads((FOLDER / "cases.json").read_text())


@cache
def learned(*names):
    return learn([FOLDER / name for name in names], per="source")


def blocked(policy, log):
    alarms = backtest(policy, log, curves=False, options=ReadOptions(tz="UTC")).alarms
    return sorted({alarm.source for alarm in alarms if alarm.action == "block"})


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["input"])
def test_who_is_blocked(case):
    for policy in (learned(*case["learn"]), "builtin"):
        assert blocked(policy, FOLDER / case["input"]) == case["blocked"]


def test_backtest_and_watch_name_the_client_of_a_declared_proxy(cli, tmp_path):
    (tmp_path / "watch.yaml").write_text("proxies: [203.0.113.10]")
    arguments = "builtin", FOLDER / "cdn_edge.log", "--config", tmp_path / "watch.yaml"
    (alarm,) = cli("backtest", *arguments, "--json", "--report", tmp_path / "report.html").json["alarms"]
    record = cli("watch", *arguments, "--replay").json
    assert (alarm["source"], alarm["action"], alarm["forwarded"]) == ("198.51.100.66", "block", True)
    assert {key: record[key] for key in ("time", "source", "action")}.items() <= alarm.items()


def test_one_log_does_not_blunt_another():
    ssh, web = "learn-busy-ssh.log.gz", "learn-busy-web.log.gz"
    both = plain_terms(learned(ssh, web))
    assert both["sshd"] == plain_terms(learned(ssh))["sshd"] == {"failed logins": 3}
    assert both["web"] == plain_terms(learned("learn-web.log.gz"))["web"]


def test_learn_says_what_the_policy_does(cli, tmp_path):
    run = cli("learn", FOLDER / "learn-ssh.log.gz", "--per", "source", "-o", tmp_path / "policy.json")
    assert "sshd: blocks after 3 failed logins." in run.out
    assert "web: blocks after 2 exploit paths, 3 probes for known software" in run.out


def test_learn_says_what_each_rung_does(cli, tmp_path):
    ladder = "--per", "source", "--ladder", "rate-limit,block"
    run = cli("learn", FOLDER / "learn-ssh.log.gz", *ladder, "-o", tmp_path / "policy.json")
    (first, few), (second, many) = re.findall(r"sshd: (\S+) after (\d+) failed logins", run.out)
    assert (first, few, second) == ("rate-limits", "3", "blocks")
    assert int(many) > 3


def test_a_service_that_the_policy_has_not_seen_is_named(caplog):
    blocked(learned("learn-ssh.log.gz"), FOLDER / "mail_guessing.log")
    assert "has not seen dovecot: the built-in model" in caplog.text


@pytest.mark.parametrize("site", ["blog", "ocean", "wordpress"])
def test_real_sites(shared, site):
    folder = shared / "web" / site
    labels = pl.read_csv(folder / "sources.csv")
    events = read_events(folder / "test.log.gz")
    for policy in (learn(folder / "learn.log.gz", per="source"), "builtin"):
        hit = labels.filter(pl.col("source").is_in(blocked(policy, events)), pl.col("label") != "unclear")
        assert hit.equals(labels.filter(label="hostile"))
