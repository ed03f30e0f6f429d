import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tocsin.logs import read_events
from tocsin.logs.formats.registry import shipped

CLIENT = "198.51.100.7"
USUAL = {"source": CLIENT, "time": datetime(2026, 3, 9, 10, 0, 1, tzinfo=UTC)}
CASES = [(each.name, test) for each in shipped().definitions for test in each.tests]


@pytest.mark.parametrize(("name", "test"), CASES, ids=[name for name, _ in CASES])
def test_each_data_file_reads_its_own_test_lines(in_pieces, name, test):
    """Unless a test says otherwise, its line is one event, from the usual client at the usual time."""
    expected = USUAL | test
    events, stats = in_pieces(expected.pop("line") + "\n", tz="UTC", year=2026)
    assert (events.height, stats.broken) == (expected.pop("events", 1), 0)
    for event in events.to_dicts():
        assert {field: event[field] for field in expected} == expected
        assert [rule.partition("/")[0] for rule in stats.matched] == [name]


def test_each_data_file_has_tests_and_sound_patterns():
    for each in shipped().definitions:
        assert each.tests, each.name
        assert each.fault() is None


FAILURE = {"source": CLIENT, "outcome": "failure"}
REPLY, SYN = {"source": "198.51.100.9", "spoofable": False}, {"source": "198.51.100.53", "spoofable": True}
FILES = {
    "alpine-pam.log": [{"source": "198.51.100.9", "outcome": "failure"}] * 2,
    "caddy.log": [{"source": CLIENT, "path": "/.env", "status": 404}],
    "cef.log": [{"source": CLIENT, "signature": "worm stopped", "destination": "192.0.2.1"}],
    "ecs-flow-first.json": [{"signature": "Test alert"}],
    "ecs-suricata.json": [REPLY, SYN],
    "eve-same.json": [REPLY, SYN],
    "falco.json": [{"signature": "Terminal shell in container", "host": "node1", "tactics": ["execution"]}],
    "hayabusa.csv": [{"host": "DC01", "severity": "critical"}, {"severity": "medium"}],
    "nextcloud.log": [FAILURE | {"user": "bob"}],
    "nginx-error.log": [FAILURE | {"user": "admin"}, {"source": CLIENT, "outcome": None}],
    "ocsf.json": [SYN, SYN],
    "syslog-eve.log": [REPLY] * 2,
    "syslog-nginx.log": [REPLY | {"path": "/a"}] * 2,
    "traefik.log": [{"source": CLIENT, "path": "/.env", "status": 404}],
    "vcommon.log": [REPLY | {"host": "www.example.org"}] * 2,
    "wazuh-udp.json": [SYN],
    "wazuhwin.json": [FAILURE | {"user": "bob"}],
    "zeek-ssh.json": [{"outcome": "failure", "count": 6}, {"outcome": None, "count": 1}],
}


@pytest.mark.parametrize("name", FILES)
def test_files_that_were_once_misread(name):
    events = read_events(Path(__file__).parent / "cases" / name).to_dicts()
    assert [{key: e[key] for key in keys} for e, keys in zip(events, FILES[name], strict=True)] == FILES[name]


OWN = """
program: shop
prefix: '<time> '
rules:
  - {pattern: 'bad password for <user> from <source>$', outcome: failure}
  - {pattern: 'welcome <user> from <source>$', outcome: success}
"""
SHOP = (
    f"2026-03-09T10:00:01Z bad password for a from 192.0.2.9 from {CLIENT}\n2026-03-09T10:00:02Z sold out\n"
)


def test_a_users_format_and_what_it_leaves(cli, log_file):
    flags = [log_file(SHOP), "--format", log_file(OWN, "shop.yaml")]
    run = cli("events", *flags)
    assert run.json.items() >= (FAILURE | {"service": "shop", "user": "a from 192.0.2.9"}).items()
    assert "matched: shop 1; not matched: shop 1" in run.err
    assert "rule 2 of 'shop' matched no line" in run.err
    assert cli("events", *flags, "--unmatched").json["line"] == 2


def test_a_users_format_that_matches_nothing(cli, log_file):
    flags = ["--format", log_file(OWN.replace("bad", "wrong"), "shop.yaml")]
    assert "no format reads any of its lines" in cli("events", log_file(SHOP), *flags).err
    assert "which nothing in" in cli("events", log_file("sold out\n"), *flags).err


def test_a_users_format_of_records(cli, log_file):
    own = "{fields: {time: at, source: peer.ip}, rules: [{where: {ok: 'false'}, outcome: failure}]}"
    lines = (json.dumps({"at": 1773050401, "peer": {"ip": CLIENT}, "ok": ok}) for ok in (True, False))
    run = cli("events", log_file("\n".join(lines)), "--format", log_file(own, "shop.yaml"))
    assert run.json.items() >= FAILURE.items()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("welcome", "(welcome", "unclosed group"),
        ("welcome", "(?!x)", "look-around"),
        ("welcome", "(?P<usr>a)", "did you mean 'user'"),
        ("welcome <user> from <source>", "welcome <HOST>", "no <source> to blame"),
        ("welcome", "welcome <source>", "duplicate"),
        ("outcome: success", "outcom: success", "did you mean 'outcome'"),
    ],
)
def test_a_faulty_format_gets_a_message(cli, log_file, old, new, message):
    run = cli("events", log_file(SHOP), "--format", log_file(OWN.replace(old, new), "shop.yaml"))
    assert run.code == 2
    assert message in run.err
