"""What an operator meets: status, reload, the check, systemd, and a state that is damaged or old."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import tocsin
from tocsin.core.errors import TocsinError
from tocsin.respond import learn
from tocsin.respond.live import State, WatchConfig, Watcher, adapt, watch
from tocsin.respond.live.config import Adapt

GUESSER = "198.51.100.7"
CONFIG = "metrics: null\ncommands: {block: ['true']}\n"


@pytest.fixture
def files(source_policy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source_policy.save("policy.json")
    Path("watch.yaml").write_text(CONFIG)
    return "policy.json", "auth.log", "--config", "watch.yaml", "--enforce"


def test_a_day_in_the_life(files, cli, guess, spawn, until, server_log, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(90)
        env = {**os.environ, "NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "1000000"}
        process = spawn(sys.executable, "-m", "tocsin", "watch", *files, stdout=subprocess.PIPE, env=env)
        assert [systemd.recv(999) for _ in range(3)] == [b"READY=1", *[b"WATCHDOG=1\nSTATUS=healthy"] * 2]
    guess()
    process.stdout.readline()
    assert cli("manage", "block", "203.0.113.0/24", "--for", "3h").out.endswith("for 3 h.\n")
    assert "loopback" in cli("manage", "block", "127.0.0.1").err
    assert "203.0.113.0/24 is under a block" in cli("manage", "why", "203.0.113.9").out
    assert "Failed password" in cli("manage", "why", GUESSER).out
    assert f"block on {GUESSER} is lifted" in cli("manage", "mark", 1, "false").out
    cli("manage", "maintenance", "--for", "1h")
    status = cli("manage", "status")
    assert status.code == 0
    assert all(
        said in status.out for said in ("running, enforcing, and healthy", "1 in force", "maintenance")
    )

    Path("watch.yaml").write_text("protekt: []")
    assert "did you mean 'protect'" in cli("manage", "reload").err
    assert "NOT healthy" in cli("manage", "status").out
    Path("watch.yaml").write_text(CONFIG + "protect: [203.0.113.9]")
    learn(server_log, per="source", block_for="3h").save("policy.json")
    process.send_signal(signal.SIGHUP)
    wanted = {"blocks": 0, "policy": 2, "healthy": 1}
    until(lambda: wanted.items() <= cli("manage", "status", "--json").json.items())

    process.kill()
    process.wait()
    assert ((status := cli("manage", "status")).code, "dead" in status.out) == (1, True)


def test_the_check_finds_what_would_keep_it_from_protecting(files, cli, guess):
    def failed(*more):
        run = cli("watch", *files, *more, "--check", "--json")
        found = {own["subject"]: own["detail"] for own in json.loads(run.out)["findings"] if not own["ok"]}
        assert run.code == bool(found)
        return found

    guess()
    assert failed() == {}
    guess(ago=-3600)
    Path("watch.yaml").write_text("commands: {block: [no-such]}\nnotify: nonsense://x")
    Path("watch.yaml").chmod(0o644)
    found = failed("missing.log", "*.none")
    assert list(found) == ["configuration", "auth.log", "missing.log", "*.none", "notifications", "command"]
    assert "ahead" in found["auth.log"]
    assert not list(Path().glob("*.state"))


def test_the_unit_is_valid_and_needs_no_root(need, tmp_path):
    unit = (Path(tocsin.__file__).parent / "examples" / "watch" / "tocsin.service").read_text()
    (tmp_path / "tocsin.service").write_text(unit.replace("/opt/tocsin/bin/tocsin", sys.executable))
    command = [need("systemd-analyze", "systemd"), "verify", "--man=no", tmp_path / "tocsin.service"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, "tocsin.service" in run.stderr) == (0, False), run.stderr
    assert "\nUser=tocsin\n" in unit


def test_any_zeroed_page_gives_advice_and_the_file_is_kept(start, guess, settle, tmp_path):
    with start() as watcher:
        guess()
        settle(watcher)
    whole, refused = (path := tmp_path / "state" / "watch.sqlite").read_bytes(), 0
    for page in range(0, len(whole), 4096):
        path.write_bytes(whole[:page] + bytes(4096) + whole[page + 4096 :])
        try:
            with start():
                continue
        except TocsinError as error:
            said, refused = str(error), refused + 1
        assert "move the folder aside" in said
        assert path.read_bytes() == whole[:page] + bytes(4096) + whole[page + 4096 :]
    assert refused > 10


def test_nuls_at_the_end_of_the_decisions_are_kept(start, guess, settle, tmp_path, caplog):
    for n in (1, 2, 3):
        with start() as watcher:
            guess(f"198.51.100.{n}")
            settle(watcher)
        with (out := tmp_path / "out.jsonl").open("ab") as file:
            file.write(bytes(99))
    assert [json.loads(line)["id"] for line in out.read_text().splitlines()[::2]] == [1, 2, 3]
    assert "damaged line" in caplog.text


def test_a_replay_that_cannot_save_or_write_fails(source_policy, server_log, tmp_path):
    def replay():
        with Watcher(source_policy, server_log, replay=True, state=tmp_path) as watcher:
            watcher.state.db.execute("PRAGMA query_only = ON")
            watcher.run()

    with pytest.raises(TocsinError, match="cannot save"):
        replay()
    with pytest.raises(TocsinError, match="No space left"):
        watch(source_policy, server_log, replay=True, decisions="/dev/full")


def test_old_records_go_and_marked_ones_stay(source_policy, sshd, log, tmp_path):
    config, first = WatchConfig(keep="5d"), time.time() - 50 * 86400
    for days in (range(1), range(1, 40)):
        with log.open("a") as file:
            file.writelines(
                sshd(first + day * 86400 + k, f"10.0.0.{day}", "root") for day in days for k in range(6)
            )
        watch(source_policy, log, config=config, state=tmp_path, replay=True)
        with State(tmp_path) as state:
            state.mark(1, True)
            kept = [int(record.source.rpartition(".")[2]) for record, _ in state.alarms()]
            incidents = len(state.incidents())
    assert kept == [0, *range(kept[1], 40)]
    assert kept[1] >= 33
    assert incidents <= 8


def test_the_window_of_adaptation_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(adapt, "MOST_EVENTS", 100)
    with State(tmp_path, create=True) as state:
        for size in (500, 30, 30, 30, 30):
            adapt.collect(state, np.ones(size, [("time", "f8")]), Adapt())
            assert 30 <= state.db.execute("SELECT sum(size) FROM recent").fetchone()[0] <= 100


def test_no_output_destroys_the_state(files, cli, log):
    assert cli("watch", "policy.json", "auth.log", "--state", "s", "--replay").code == 2  # the log is empty
    database = Path("s/watch.sqlite")
    assert cli("manage", "policies", "--state", "s", "--export", database).code == 2
    assert cli("watch", *files, "--state", "s", "--decisions", database).code == 2
    assert sqlite3.connect(database).execute("PRAGMA quick_check").fetchone() == ("ok",)
    assert database.stat().st_mode & 0o777 == 0o600


def test_sources_that_have_long_been_idle_are_forgotten(start, sshd, log, settle, guess):
    log.write_text(
        "".join(sshd(time.time() - 200 * 86400 + n, f"10.0.{n >> 8}.{n & 255}") for n in range(1500))
    )
    guess(times=2)
    with start() as watcher:
        settle(watcher)
    with start() as watcher:
        assert watcher.status()["sources"] < 5
        guess(times=2)
        assert GUESSER in [record.source for record in settle(watcher)]


def test_a_password_in_an_address_is_neither_shown_nor_stored(files, cli):
    run = cli("watch", "policy.json", "https://me:hunter2@127.0.0.1:1/alerts")
    assert (run.code, "hunter2" in run.err + str(list(Path().iterdir()))) == (2, False)


def test_the_shell_completes(cli, monkeypatch):
    words = {"_TOCSIN_COMPLETE": "complete_bash", "COMP_WORDS": "tocsin manage unb", "COMP_CWORD": "2"}
    for name, value in words.items():
        monkeypatch.setenv(name, value)
    assert cli().out.split() == ["unblock"]
