"""Rotations that go wrong, globs, wrong clocks, the journal and syslog."""

import gzip
import json
import lzma
import shutil
import socket
import subprocess
import time
from datetime import UTC, datetime

import numpy as np
import pytest

from tocsin.core.errors import TocsinError
from tocsin.logs import ReadOptions
from tocsin.respond.live.inputs import feeds, named
from tocsin.respond.live.inputs.feeds import LiveFeed
from tocsin.respond.live.inputs.log import follow

FAILED = "Failed password for root from 198.51.100.{} port 1 ssh2"


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def drain(follower):
    data = follower.read()
    while follower.behind:
        data += follower.read()
    return data.decode()


def lines(first, last):
    return "".join(f"line {n} {hash((n, 1))}\n" for n in range(first, last))


def restarted(follower):
    saved = json.loads(json.dumps(follower.save()))
    follower.close()
    (follower := follow(follower.name)).restore(saved)
    return follower


def sources(feed, *clock):
    return [int(source.rpartition(".")[2]) for source in feed.poll(*clock)["source"]]


@pytest.mark.parametrize("size", [3, 400])
@pytest.mark.parametrize("down", [False, True])
@pytest.mark.parametrize("name", ["auth.log.1", "auth.log.1.xz", "auth.1.log", "auth-2026-03-03.log.gz"])
@pytest.mark.parametrize("copied", range(3))
def test_a_backup_and_any_rotated_name_lose_and_repeat_nothing(tmp_path, size, down, name, copied):
    (log := tmp_path / "auth.log").touch()
    follower, read = follow(str(log)), ""
    for part in range(4):
        append(log, lines(part * size, (part + 1) * size))
        read += drain(follower) if part == 1 else ""
        if part == copied:
            shutil.copy(log, tmp_path / "auth.log.bak")
    if pack := {"xz": lzma.compress, "gz": gzip.compress}.get(name[-2:]):
        (tmp_path / name).write_bytes(pack(log.read_bytes()))
        log.unlink()
    else:
        log.rename(tmp_path / name)
    log.write_text(lines(4 * size, 5 * size))
    assert read + drain(restarted(follower) if down else follower) == lines(0, 5 * size)


@pytest.mark.parametrize("kept", [5, 200, 9000])
def test_a_copy_that_is_cut_short_is_named_and_passed(tmp_path, caplog, kept):
    (log := tmp_path / "auth.log").write_text(lines(0, 200))
    drain(follower := follow(str(log)))
    (tmp_path / "auth.log.1.gz").write_bytes(gzip.compress(lines(0, 2000).encode())[:kept])
    log.write_text(lines(2000, 2002))
    read = drain(follower := restarted(follower))
    assert read.endswith(lines(2000, 2002))
    assert (lines(200, 400) in read) == (kept == 9000)
    assert "auth.log.1.gz" in caplog.text + str(follower.losses)
    assert len(follower.losses) == 1


def test_a_glob_follows_files_as_they_come_and_go(tmp_path, sshd, monkeypatch):
    monkeypatch.setattr(feeds, "SCAN", 0)
    monkeypatch.setattr(named, "GONE", 0)

    def write(name, number):
        append(tmp_path / name, sshd(1e9 + number, f"198.51.100.{number}"))

    write("a.log", 1)
    write("a.log.1", 99)
    feed = LiveFeed([pattern := f"{tmp_path}/*.log*"], ReadOptions(), {})
    assert sources(feed) == [1]
    write("b.log", 2)
    (tmp_path / "a.log").unlink()
    assert sources(feed) == [2]
    saved = feed.save()
    assert list(saved) == [f"{tmp_path}/b.log", pattern]
    assert feed.stats[0].events == 2
    write("b.log", 3)
    (tmp_path / "b.log").rename(tmp_path / "b.log.1")
    write("c.log", 4)
    (tmp_path / "a.log.1").unlink()
    feed = LiveFeed([pattern], ReadOptions(), saved, from_end=True)
    assert sources(feed) + sources(feed) == [3, 4]


def test_from_the_end_of_an_old_log_without_years(tmp_path):
    def line(ago):
        return f"{datetime.fromtimestamp(time.time() - ago, UTC):%b %e %T} web1 sshd[1]: {FAILED.format(1)}\n"

    for days in (190, 300, 345):
        (log := tmp_path / "auth.log").write_text(line(days * 86400))
        feed = LiveFeed([str(log)], ReadOptions(tz="UTC"), {}, from_end=True)
        append(log, line(0))
        assert feed.poll()["time"][0].timestamp() == pytest.approx(time.time(), abs=60)


@pytest.mark.parametrize("offset", [180, 3600, -3600, 10**8])
def test_a_wrong_clock_is_reported_and_silences_no_log(tmp_path, sshd, offset):
    logs, now = [tmp_path / "right", tmp_path / "wrong"], 1.7e9
    feed, times = LiveFeed(list(map(str, logs)), ReadOptions(), {}), [now]
    feed.poll(now)
    for step in range(1, 50):
        append(logs[step % 2], sshd(now + step + offset * (step % 2), "198.51.100.1"))
        times.append(feed.poll(now + step, times[-1])["time"].item().timestamp())
    assert times == list(now + np.arange(50))
    assert [bool(own.timing.problem(now + 50)) for each in feed.inputs for own in each.logs.values()] == [
        False,
        True,
    ]


def test_the_journal_is_read_by_identifier_and_resumed(need, spawn, until, tmp_path):
    need("journalctl", "systemd")
    (tmp_path / "id").write_text("1" * 32 + "\n")
    (tmp_path / "journal").mkdir()
    script = f"""mount -t tmpfs none /run && mount -t tmpfs none /var/log && mount --bind {tmp_path}/id /etc/machine-id
        mkdir -p /run/log/journal /run/systemd/journald.conf.d && mount --bind {tmp_path}/journal /run/log/journal
        printf '[Journal]\\nReadKMsg=no\\nAudit=no\\n' > /run/systemd/journald.conf.d/own.conf
        exec /lib/systemd/systemd-journald"""
    daemon = spawn("unshare", "--map-root-user", "--mount", "--net", "sh", "-ec", script)
    until(lambda: list(tmp_path.glob("journal/*/*.journal")))

    def say(identifier, numbers):
        inside = ["nsenter", "--target", str(daemon.pid), "--user", "--mount", "--preserve-credentials"]
        for n in numbers:  # each by a process that exits at once
            entry = f"SYSLOG_IDENTIFIER={identifier}\nMESSAGE={FAILED.format(n)}"
            subprocess.run([*inside, "logger", "--journald"], input=entry, text=True, check=True)

    name, saved, seen = f"journal:sshd?directory={tmp_path}/journal", {}, []
    for first in (0, 20):
        say("sshd", range(first, first + 10))
        feed = LiveFeed([name], ReadOptions(), saved)
        say("cron", [99])
        say("sshd-session", range(first + 10, first + 20))
        until(lambda: seen.extend(sources(feed)) or len(seen) >= first + 20)  # noqa: B023
        assert feed.inputs[0].problem is None
        saved = feed.save()
        feed.close()
    assert seen == list(range(40))


def test_rsyslog_forwards_by_udp_and_both_framings(need, spawn, until, free_port, tmp_path):
    port = free_port()
    feed, seen = LiveFeed([f"syslog://:{port}"], ReadOptions(tz="UTC"), {}), []
    forward = f'action(type="omfwd" target="127.0.0.1" port="{port}"'
    (tmp_path / "conf").write_text(
        f"""module(load="imuxsock" SysSock.Use="off") input(type="imuxsock" Socket="{tmp_path}/socket")
        {forward} protocol="udp") {forward} protocol="tcp")
        {forward} protocol="tcp" TCP_Framing="octet-counted" template="RSYSLOG_SyslogProtocol23Format")"""
    )
    spawn(need("rsyslogd", "rsyslog"), "-n", "-f", tmp_path / "conf", "-i", "NONE")
    until((tmp_path / "socket").exists)
    messages = "".join(FAILED.format(n) + "\n" for n in range(30))
    subprocess.run(
        ["logger", "-u", tmp_path / "socket", "-t", "sshd", "-i"], input=messages, text=True, check=True
    )
    until(lambda: seen.extend(sources(feed)) or len(seen) >= 90)
    feed.close()
    assert sorted(seen) == sorted([*range(30)] * 3)


def test_syslog_hears_only_its_senders_and_no_forged_line(until, free_port):
    with pytest.raises(TocsinError, match="list the senders"):
        follow("syslog://192.0.2.1:5514")
    port, line = free_port(), "<38>2026-03-02T10:00:00Z web1 {}[1]: {}"
    feed = LiveFeed([f"syslog://127.0.0.1:{port}?from=127.0.0.2"], ReadOptions(), {})
    for sender, text in (
        ("127.0.0.3", line.format("sshd", FAILED.format(1))),
        ("127.0.0.2", line.format("app", "user\n" + line.format("sshd", FAILED.format(2)))),
        ("127.0.0.2", line.format("sshd", FAILED.format(3))),
    ):
        with socket.socket(type=socket.SOCK_DGRAM) as own:
            own.bind((sender, 0))
            own.sendto(text.encode(), ("127.0.0.1", port))
    assert until(lambda: sources(feed)) == [3]
    feed.close()
