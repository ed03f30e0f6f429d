import gzip
import json
import signal
import subprocess
import sys
import time
import urllib.request
from itertools import pairwise

import numpy as np
import pytest

from tocsin.core.errors import TocsinError
from tocsin.logs import write_events
from tocsin.respond import backtest, learn
from tocsin.respond.live import State, WatchConfig, watch

GUESSER = "198.51.100.7"
TOCSIN = [sys.executable, "-m", "tocsin"]


def append(path, text):
    with path.open("ab") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


def test_a_replay_is_the_backtest_and_never_enforces(cli, fortnight, fortnight_policy, tmp_path, written):
    fortnight_policy.save(policy := tmp_path / "policy.json")
    out = tmp_path / "decisions.jsonl"
    assert cli("watch", policy, fortnight.test, "--replay", "--enforce", "--decisions", out).code == 0
    alarms = cli("backtest", policy, fortnight.test, "--json").json["alarms"]
    keys = ("time", "source", "action", "evidence")
    assert alarms
    assert [[d[key] for key in keys] for d in written(out)] == [[a[key] for key in keys] for a in alarms]
    assert not any(decision["enforced"] for decision in written(out))


def test_a_replay_is_the_backtest_on_real_alerts(shared):
    first, second = (shared / "ait" / "full" / f"{site}.csv.gz" for site in ("russellmitchell", "fox"))
    policy = learn(first)
    alarms = backtest(policy, second, curves=False).alarms
    assert alarms
    assert [(r.time, r.evidence) for r in watch(policy, second, replay=True)] == [
        (a.time, a.evidence) for a in alarms
    ]


def test_a_live_run_in_pieces_is_the_backtest_on_real_alerts(shared, start, log, settle):
    first, second = (shared / "ait" / "full" / f"{site}.csv.gz" for site in ("fox", "russellmitchell"))
    policy, data, records = learn(first), gzip.decompress(second.read_bytes()), []
    cuts = [0, *sorted(np.random.default_rng(0).integers(len(data), size=11)), len(data)]
    for piece, (begin, end) in enumerate(pairwise(cuts)):
        with start(policy=policy) as watcher:
            append(log, data[begin:end])
            if piece % 3 == 1:
                log.rename(log.with_name(f"auth.log-202603{piece:02}"))
                log.touch()
            records += settle(watcher) + settle(watcher)
    alarms = backtest(policy, second, curves=False).alarms
    assert alarms
    assert [(r.time, r.evidence) for r in records if r.kind == "alarm"] == [
        (a.time, a.evidence) for a in alarms
    ]


def test_kills_and_rotations_lose_and_repeat_nothing(
    source_policy, server_log, log, tmp_path, written, until
):
    source_policy.save(policy := tmp_path / "policy.json")
    (config := tmp_path / "watch.yaml").write_text("metrics: null")
    out, data, rng = tmp_path / "out.jsonl", server_log.read_bytes(), np.random.default_rng(1)
    expected = [
        (a.time, a.source, a.action) for a in backtest(source_policy, server_log, curves=False).alarms
    ]
    command = [
        *TOCSIN,
        "watch",
        policy,
        log,
        "--state",
        tmp_path / "state",
        "--decisions",
        out,
        "--config",
        config,
    ]
    cuts = [0, *sorted(rng.integers(len(data), size=59)), len(data)]
    for run in range(4):
        with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
            try:
                assert b"watching" in process.stderr.readline()
                for piece in range(15 * run, 15 * run + 15):
                    append(log, data[cuts[piece] : cuts[piece + 1]])
                    if piece % 7 == 3:
                        log.rename(log.with_name(f"auth.log-202603{piece:02}"))
                    elif piece % 7 == 6:
                        log.with_name(f"auth.log-202603{piece:02}").write_bytes(log.read_bytes())
                        log.write_bytes(b"")
                    time.sleep(rng.uniform(0.005, 0.06))
                if run == 3:
                    until(lambda: out.read_text().count("\n") >= len(expected))
            finally:
                process.kill()
    assert [(d["time"], d["source"], d["action"]) for d in written(out)] == expected


def test_standard_input_takes_the_journal(source_policy, tmp_path):
    source_policy.save(policy := tmp_path / "policy.json")
    (config := tmp_path / "watch.yaml").write_text("metrics: null")
    message = f"Failed password for root from {GUESSER} port 1 ssh2"
    entry = {"SYSLOG_IDENTIFIER": "sshd", "MESSAGE": message}
    lines = [json.dumps({"__REALTIME_TIMESTAMP": f"180000000{k}000000", **entry}) for k in range(6)]
    for expected in ([GUESSER], []):  # a restarted journalctl repeats its last lines
        run = subprocess.run(
            [*TOCSIN, "watch", policy, "-", "--config", config],
            input="\n".join(lines),
            capture_output=True,
            text=True,
        )
        assert [json.loads(line)["source"] for line in run.stdout.splitlines()] == expected, run.stderr


def test_a_second_watcher_is_refused(start):
    with start(), pytest.raises(TocsinError, match="another watcher"):
        start()


def test_a_dry_run_sends_and_runs_nothing(start, guess, webhook, tmp_path, settle):
    with start(webhook={"url": webhook.url}, commands={"block": ["touch", str(tmp_path / "ran")]}) as watcher:
        guess()
        assert [(r.action, r.enforced) for r in settle(watcher)] == [("block", False)]
    assert not webhook.received
    assert not (tmp_path / "ran").exists()


def test_guards_turn_a_block_into_a_notice(start, guess, settle):
    guess("198.51.100.1", ago=400)
    with start(enforce=True, protect=["192.0.2.0/28"], max_blocks_per_hour=1) as watcher:
        for source in ("127.0.0.1", "192.0.2.1", GUESSER, "198.51.100.8"):
            guess(source)
        records = settle(watcher)
        assert not watcher.status()["healthy"]
    assert ["cap" in record.note for record in records if record.kind == "health"] == [True]
    records = [record for record in records if record.source]
    assert [r.action for r in records] == ["notify", "notify", "notify", "block", "notify"]
    for record, cause in zip(records, ("too old", "loopback", "protected", "", "cap"), strict=True):
        assert cause in (record.withheld or "")
        assert record.enforced == (not cause)


def test_a_command_gets_arguments_and_no_shell(start, guess, tmp_path, settle):
    keep = "import sys; open(sys.argv[1], 'w').write(repr(sys.argv[2:]) + sys.stdin.read())"
    command = [sys.executable, "-c", keep, str(tmp_path / "ran"), "{source}; $HOME"]
    with start(enforce=True, commands={"block": command}) as watcher:
        guess()
        settle(watcher)
    assert (tmp_path / "ran").read_text().startswith(f"['{GUESSER}; $HOME']{{\"time\"")


def test_an_overlong_line_is_reported_and_passed(start, guess, log, caplog, settle):
    with start() as watcher:
        guess("198.51.100.1")
        for _ in range(3):
            append(log, b"x" * 2**20)
            settle(watcher)
        append(log, "\n")
        guess()
        assert [record.source for record in settle(watcher)] == [GUESSER]
    assert "longer than the limit" in caplog.text


def test_a_log_that_falls_silent_or_stops_parsing_alarms_once(start, guess, log, settle):
    with start(silent_after="1h") as watcher:
        guess()
        settle(watcher)
        append(log, "rubbish\n" * 50)
        assert ["stopped parsing" in record.note for record in settle(watcher)] == [True]
        watcher.now = lambda: time.time() + 3700
        assert ["silent" in record.note for record in settle(watcher) + settle(watcher)] == [True]


def test_metrics_are_served_on_loopback(start, guess, log, settle):
    with start(metrics={"port": 0}) as watcher:
        host, port = watcher.metrics.server_address
        assert b'{action="block"} 0.0' in urllib.request.urlopen(f"http://{host}:{port}/metrics").read()
        guess()
        settle(watcher)
        assert host == "127.0.0.1"
        text = urllib.request.urlopen(f"http://{host}:{port}/metrics").read().decode()
    assert f'tocsin_events_total{{log="{log}"}} 6.0' in text
    assert 'tocsin_decisions_total{action="block"} 1.0' in text


def test_the_engineer_can_mute_and_declare_maintenance(cli, start, guess, tmp_path, settle):
    state = ("--state", tmp_path / "state")
    with start() as watcher:
        guess("198.51.100.1")
        assert len(settle(watcher)) == 1
        assert "sshd: Failed password" in cli("manage", "mute", "sshd: Failed pasword", *state).err
        for on, off in (
            (("mute", "sshd: Failed password"), ("unmute", "sshd: Failed password")),
            (("maintenance", "--for", "1h"), ("maintenance", "--cancel", "1")),
        ):
            assert cli("manage", *on, *state).code == 0
            settle(watcher)
            guess()
            assert settle(watcher) == []
            assert cli("manage", *off, *state).code == 0
        settle(watcher)
        guess()
        assert len(settle(watcher)) == 1


def test_an_alarm_marked_false_does_not_return_after_the_next_learn(cli, make, tmp_path):
    def backups(days):
        return [make.attack(day * 86400 + 7200, "backup", 10) for day in days]

    logs, policy, state = tmp_path / "alerts.jsonl", tmp_path / "policy.json", ("--state", tmp_path / "state")
    with logs.open("wb") as file:
        write_events(make.merge(make.quiet(14), *backups([12])), file)
    later = make.merge(make.quiet(3, 1, first_day=14), *backups([15]))
    assert cli("learn", logs, "-o", policy).code == 0
    assert len(backtest(policy, later, curves=False).alarms) == 1
    assert cli("watch", policy, logs, "--replay", *state).code == 0
    (alarm,) = cli("manage", "alarms", *state, "--json").json["alarms"]
    assert cli("manage", "mark", alarm["id"] + 1, "false", *state).code == 2
    assert cli("manage", "mark", alarm["id"], "false", *state).code == 0
    assert cli("learn", logs, "-o", policy, *state).code == 0
    assert backtest(policy, later, curves=False).alarms == []


def test_adaptation_keeps_old_policies_and_does_not_learn_an_intrusion(make, policy, tmp_path):
    attacks = [make.attack(day * 86400 + 40_000) for day in (18, 20)]
    with (logs := tmp_path / "alerts.jsonl").open("wb") as file:
        write_events(make.merge(make.quiet(7, 1, first_day=14), *attacks), file)
    config = WatchConfig.model_validate({"adapt": {"every": "1d"}})
    records = watch(policy, logs, config=config, state=tmp_path / "state", replay=True)
    days = [
        (r.seconds - make.start) // 86400 for r in records if r.evidence[0].signature.startswith("exploit")
    ]
    assert days == [18, 20]
    with State(tmp_path / "state") as state:
        assert [stored.origin for stored in state.policies()][:3] == ["file", "adapted", "adapted"]
        assert state.policy() != policy
        state.rollback(1)
        assert state.policy() == policy


def test_a_stop_signal_saves_and_exits_cleanly(source_policy, guess, log, tmp_path):
    source_policy.save(policy := tmp_path / "policy.json")
    (config := tmp_path / "watch.yaml").write_text("metrics: null")
    with subprocess.Popen(
        [*TOCSIN, "watch", policy, log, "--config", config], stdout=subprocess.PIPE
    ) as process:
        guess()
        assert json.loads(process.stdout.readline())["source"] == GUESSER
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    with State(tmp_path / "policy.auth.log.state") as state:
        assert state.status()["decisions"] == {"block": 1}
