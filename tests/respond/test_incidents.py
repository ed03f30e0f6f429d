"""What becomes an incident, whom it names, and how often it is told."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tocsin.core.errors import TocsinError
from tocsin.identify.encode import Encoder
from tocsin.logs import read_events
from tocsin.report.backtest import backtest_page
from tocsin.report.respond.summary import cautions, verdict
from tocsin.respond import Engine, Mute, Window, backtest, learn, load_policy, rank, read_incidents
from tocsin.respond.live import State, watch

CASES = Path(__file__).parent / "alert_cases"
HOUR, DAY = 3600, 86400
NOON = 6.5 * DAY  # of the first day of `quiet`, after the fixtures' START
CHAIN = pl.read_csv(CASES / "one_chain.csv")["signature"].to_list()


@pytest.fixture(scope="module")
def site_policy():
    return learn(CASES / "learn.csv.gz")


@pytest.fixture(scope="module")
def replay(site_policy, make):
    def run(*extra, policy=site_policy):
        tables = [read_events([CASES / f"{own}.csv"]) if isinstance(own, str) else own for own in extra]
        events = make.merge(read_events([CASES / "quiet.csv.gz"]), *tables)
        return backtest(policy.model_copy(update={"baselines": {}}), events, curves=False)

    return run


def test_a_quiet_site_has_no_incident_and_its_nightly_backup_is_none(replay):
    assert replay().incidents == []


def test_a_chain_is_one_incident_that_tells_its_steps_in_order(replay):
    result = replay("one_chain")
    (incident,) = result.incidents
    assert (list(incident.hosts), list(incident.users)) == (["srv007"], ["account-a"])
    assert [step.signature for step in incident.in_order()] == CHAIN
    assert incident.tactics == ["execution", "persistence", "credential-access", "lateral-movement", "impact"]
    assert {(a.host, a.user, a.incident) for a in result.alarms} == {("srv007", "account-a", 1)}
    assert {clue.signature for clue in result.alarms[-1].evidence} == set(CHAIN)
    assert "srv007 account-a: LSASS memory dumped" in result.alarms[-1].story


def test_an_unrelated_attack_is_a_new_incident_at_once(replay):
    assert [list(incident.hosts) for incident in replay("two_attacks").incidents] == [["srv007"], ["srv150"]]


def test_a_spreading_attack_is_one_incident_that_names_each_host(replay):
    result, hosts = replay("spreading"), set(pl.read_csv(CASES / "spreading.csv")["host"])
    assert [set(incident.hosts) for incident in result.incidents] == [hosts]
    assert {alarm.host for alarm in result.alarms} == hosts


@pytest.mark.parametrize(("case", "by"), [("critical_once", 0), ("critical_on_new_hosts", 2)])
def test_a_critical_rule_where_it_never_fired(replay, case, by):
    result = replay(case)
    assert len(result.incidents) == 1
    assert result.alarms[0].time <= pl.read_csv(CASES / f"{case}.csv")["time"][by]


def test_a_change_on_every_host_is_one_incident_told_a_few_times(replay, make):
    hosts = np.repeat([f"srv{k:03}" for k in range(200)], 4)
    times = NOON + np.repeat(np.linspace(0, 1800, 200), 4) + np.tile(np.arange(4), 200)
    result = replay(
        make.events(times, [f"installer {k % 4}" for k in range(800)], host=hosts, severity="medium")
    )
    assert len(result.incidents) == 1
    assert len(result.alarms) <= 8


@pytest.mark.parametrize("text", ["Web attack on /cgi-bin/{}.sh", "Probe {} refused"])
def test_a_scan_with_50_000_descriptions_blinds_nothing(site_policy, make, text):
    words = ["".join("ghijklmnop"[int(digit)] for digit in str(k)) for k in range(50_000)]
    times = NOON - 0.45 * DAY + np.linspace(0, 1200, len(words))
    scan = make.events(times, [text.format(word) for word in words], host="srv100", severity="low")
    later = read_events([CASES / "one_chain.csv"])
    engine = Engine(site_policy)
    decisions = engine.step(make.merge(read_events([CASES / "quiet.csv.gz"]), scan, later))
    assert {(d.incident, d.host) for d in decisions} == {(1, "srv100"), (2, "srv007")}
    assert len(decisions) < 15
    assert "/" not in text or len(engine.encoder.signatures.texts) < 300


def test_many_familiar_rules_at_once_count_unless_they_are_the_hosts_habit(make):
    def burst(day, host):
        return make.events(day * DAY + np.arange(16), [f"audit {k}" for k in range(16)], host=host)

    rng = np.random.default_rng(0)
    singly = make.events(
        rng.uniform(0, 10 * DAY, 4000), [f"audit {k % 16}" for k in range(4000)], host=["a", "b"] * 2000
    )
    singly = singly.filter(~(pl.col("time").dt.hour().is_in([10, 11, 12])))
    events = make.merge(singly, *(burst(day + 0.5, "a") for day in range(10)), burst(8.5, "b"))
    later = pl.col("time").dt.epoch("s") > make.start + 7 * DAY
    (incident,) = backtest(learn(events.filter(~later)), events.filter(later), curves=False).incidents
    assert list(incident.hosts) == ["b"]


def test_a_network_sensor_names_the_local_end_of_the_flow(site_policy, make):
    flow = {"source": "10.1.2.3", "destination": "203.0.113.9", "host": "sensor", "service": "suricata"}
    decisions = Engine(site_policy).step(make.events(NOON + np.arange(5), CHAIN, severity="high", **flow))
    assert decisions[0].host == "10.1.2.3"


def test_a_mute_holds_on_its_host_until_it_expires(site_policy, replay):
    def hosts(**mute):
        policy = site_policy.model_copy(update={"muted": [Mute(**mute)]})
        return [next(iter(incident.hosts)) for incident in replay("two_attacks", policy=policy).incidents]

    assert hosts(host="SRV007") == hosts(user="account-a", until="2026-03-09") == ["srv150"]
    assert hosts(host="srv007", until="2026-03-08") == hosts(signature=CHAIN[0]) == ["srv007", "srv150"]


def test_a_rule_that_always_alarms(site_policy, replay):
    result = replay(policy=site_policy.model_copy(update={"always": ["Shadow copies deleted"]}))
    assert {(a.host, a.note, a.rung) for a in result.alarms} == {
        ("backup01", "a rule that always alarms", None)
    }


def test_tuning_from_a_file_is_stored_in_the_policy(cli, tmp_path, make):
    make.quiet(3).write_parquet(tmp_path / "log.parquet")
    (tmp_path / "tuning.yaml").write_text(
        "muted: [rule 0, {signature: 5710, host: a, until: 2026-04-01}]\nalways: [x]"
    )
    out = cli(
        "learn", tmp_path / "log.parquet", "--tuning", tmp_path / "tuning.yaml", "-o", tmp_path / "p.json"
    ).out
    policy = load_policy(tmp_path / "p.json")
    assert [str(mute) for mute in policy.muted] == ["rule 0", "5710 on a until 2026-04-01 00:00 UTC"]
    assert policy.calibration.noisiest[0].signature == "rule 1"
    assert "noisiest rules" in out


def test_a_restart_changes_no_incident_and_manage_tells_them(site_policy, replay, cli, tmp_path, make):
    events = make.merge(*(read_events([CASES / name]) for name in ("quiet.csv.gz", "spreading.csv")))
    lines = events.with_columns(pl.col("time").dt.strftime("%FT%TZ")).write_ndjson().splitlines(keepends=True)
    log, state, records = tmp_path / "log.jsonl", tmp_path / "state", []
    inside = events["user"].eq_missing("account-a").arg_true()
    for end in (inside[1], inside[22], len(lines)):
        log.write_text("".join(lines[:end]))
        records += watch(site_policy, log, state=state, replay=True)
    (incident,) = cli("manage", "incidents", "--state", state, "--json").json["incidents"]
    assert incident["steps"] == json.loads(json.dumps(replay("spreading").incidents[0].to_dict()["steps"]))
    assert {record.incident for record in records} == {1}
    with State(state) as opened:
        assert opened.status()["false_alarms"]["incidents"] == 1
    assert cli("manage", "mark", 1, "true", "--incident", "--state", state).code == 0
    watch(site_policy, log, state=state, replay=True)
    with State(state) as opened:
        assert opened.status()["false_alarms"]["incidents"] == 0
        opened.mute(CHAIN[0], host="srv000", seconds=DAY)
        assert opened.tuning().muted[0].host == "srv000"
        with pytest.raises(TocsinError, match="srv000"):
            opened.mute(host="srv0000")
        opened.unmute(CHAIN[0], host="srv000")
        assert opened.muted() == []


def test_a_watcher_says_when_its_rate_has_parted_from_the_promise(policy, make, tmp_path):
    attacks = (make.attack(hour * HOUR, f"tool {hour}", 5) for hour in range(10, 48, 6))
    make.merge(make.quiet(2), *attacks).write_parquet(tmp_path / "log.parquet")
    watch(policy, tmp_path / "log.parquet", state=tmp_path / "state", replay=True)
    with State(tmp_path / "state") as state:
        rate = state.status()["false_alarms"]
    assert (rate["parted"], rate["incidents"]) == (True, 7)
    assert rate["per_week"] == pytest.approx(24.5, abs=0.5)


def test_a_verdict_cannot_flatter(policy, make, replay):
    attacks = [make.attack((500 + 6 * k) * HOUR, f"tool {k}", 5) for k in range(8)]
    noisy = backtest(policy, make.merge(make.quiet(3, first_day=20), *attacks), curves=False)
    assert verdict(noisy)[1] == "bad"
    assert verdict(noisy)[0].startswith(
        "The budget of 1 a week is broken, unless most were real: 8 unreviewed"
    )
    tiny = backtest(policy, make.events(20 * DAY + np.arange(5), "rule 0"), [Window(0, 1)])
    assert verdict(tiny)[0].startswith("There is too little to judge")
    assert "None of the 1 row" in cautions(tiny)[0]
    assert "The incidents file does not match these logs" in verdict(tiny)[0]
    text = re.sub(r"(?s)<(script|style|head)\b.*?</\1>", "", backtest_page(tiny).html())
    assert not re.search(r"\de\+|is labelled", text)
    assert "· not reviewed</summary>" in backtest_page(noisy).html()
    unlabelled = replay()
    assert (unlabelled.injected, verdict(unlabelled)[1], unlabelled.winners) == (True, "warning", [])
    assert (
        unlabelled.passed_over[0].alerts
        == read_events([CASES / "quiet.csv.gz"])["host"].value_counts()["count"].max()
    )


def test_rank_goes_to_the_desk_and_its_labels_back_to_learn(cli, site_policy, tmp_path):
    logs, ranked = [CASES / "quiet.csv.gz", CASES / "one_chain.csv"], tmp_path / "ranked.csv"
    site_policy.save(tmp_path / "policy.json")
    for flags in ([], ["--policy", tmp_path / "policy.json"]):
        first = cli("rank", *logs, *flags, "-o", ranked, "--json").json["entities"][:2]
        assert {entity["name"] for entity in first} == {"srv007", "account-a"}
    table = pl.read_csv(ranked)
    assert table["signature"].to_list() == read_events(logs)["signature"].to_list()
    assert set(table.top_k(5, by="risk")["signature"]) == set(CHAIN)
    known = pl.when(pl.col("user") == "account-a").then(pl.lit("attack")).when(pl.col("host") == "backup01")
    table.with_columns(known=known.then(pl.lit("benign"))).write_csv(ranked)
    desk = tmp_path / "desk.triage"
    assert (
        cli("triage", "create", ranked, "--classes", "benign,attack", "--gold", "known", "-o", desk).code == 0
    )
    assert cli("triage", "export", desk, "--out", tmp_path / "export").code == 0
    attack, *vouched = read_incidents(tmp_path / "export" / "labels.csv")
    assert (attack.kind, attack.host, round(attack.end - attack.start)) == ("intrusion", "srv007", 240)
    assert {(window.kind, window.host) for window in vouched} == {("quiet", "backup01")}
    assert learn(logs, tmp_path / "export" / "labels.csv").calibration.intrusions == 1


def test_a_table_needs_only_times_and_signatures(make):
    events = make.quiet(2)
    assert learn(events.select("time", "signature")) == learn(events)
    with pytest.raises(TocsinError, match="signature"):
        learn(events.select("time"))


def test_a_host_is_one_host_in_any_case_or_unicode_form():
    hosts = ["Zoë-PC", "ZOË-pc", "zoe\u0308-pc", "other"]
    table = pl.DataFrame({"time": [datetime(2026, 3, 2, tzinfo=UTC)] * 4, "signature": "a", "host": hosts})
    encoder = Encoder()
    keys = encoder.encode(table)["host"].tolist()
    assert [encoder.name("host", key) for key in keys] == ["Zoë-PC"] * 3 + ["other"]
    assert sorted(rank(table, "builtin").entities.select("name", "alerts").rows()) == [
        ("Zoë-PC", 3),
        ("other", 1),
    ]
