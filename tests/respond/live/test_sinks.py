"""One rule for cursors, guards and retries; and that only an action that took effect counts."""

import sys
import threading
import time
from pathlib import Path

import pytest

from tocsin.core.config import validate
from tocsin.core.errors import TocsinError
from tocsin.respond.live import WatchConfig
from tocsin.respond.live.sinks.base import Sink
from tocsin.respond.live.state import ledger

GUESSER = "198.51.100.7"


def blocked(records):
    return [record.source for record in records if record.enforced and record.action == "block"]


def noting(path, before=""):
    return {"block": ["sh", "-c", f"{before} echo $0 >> {path}", "{source}"]}


def test_a_new_sink_starts_from_now(start, guess, settle, webhook, tmp_path):
    with start(enforce=True) as watcher:
        guess("198.51.100.1")
        settle(watcher)
    with start(enforce=True, commands=noting(tmp_path / "ran"), webhook=webhook.url) as watcher:
        guess()
        settle(watcher)
    assert (
        (tmp_path / "ran").read_text().split() == [body["source"] for body in webhook.received] == [GUESSER]
    )


def test_guards_apply_at_the_moment_of_acting(start, guess, settle, tmp_path, monkeypatch):
    monkeypatch.setattr("tocsin.respond.live.watcher.PARTING", 0)
    with start(enforce=True, commands={"block": ["sleep", "1"]}) as watcher:
        settle(watcher)
        for n in (1, 2, 3):
            guess(f"198.51.100.{n}")
        assert watcher.poll(patience=0) == []
    with start(enforce=True, commands=noting(tmp_path / "ran"), protect=["198.51.100.2"]) as watcher:
        records = settle(watcher)
    assert (tmp_path / "ran").read_text().split() == ["198.51.100.3"]
    assert "cut short" in records[0].withheld
    assert "protected" in records[1].withheld


@pytest.mark.parametrize("cause", ["old", "dry run", "no command", "cap"])
def test_an_action_that_did_not_take_effect_comes_with_the_next_guess(start, guess, settle, tmp_path, cause):
    config = {
        "no command": {"commands": {"block": [str(tmp_path / "none")]}},
        "cap": {"max_blocks_per_hour": 0},
    }
    guess(ago=600 * (cause == "old"))
    with start(enforce=cause != "dry run", **config.get(cause, {})) as watcher:
        records = settle(watcher)
        assert [r.enforced for r in records if r.source] == [False]
        assert watcher.status()["healthy"] == (cause not in config)
    with start(enforce=True) as watcher:
        assert settle(watcher) == []
        guess(times=1)
        assert blocked(settle(watcher)) == [GUESSER]
        guess(times=20)
        assert settle(watcher) == []


def test_a_failing_command_is_tried_again_while_the_guessing_goes_on(start, guess, settle, until, tmp_path):
    with start(enforce=True, commands=noting(tmp_path / "ran", f"test -e {tmp_path}/mended &&")) as watcher:
        guess()
        assert ["failed with code 1" in (r.withheld or r.note) for r in settle(watcher)] == [True, True]
        (tmp_path / "mended").touch()
        assert until(lambda: guess(times=1) or blocked(settle(watcher))) == [GUESSER]
        settle(watcher)
        assert watcher.status()["healthy"]


def test_a_command_that_times_out_takes_its_children_along(start, guess, settle, until, tmp_path):
    command = {"block": ["sh", "-c", f"sleep 60 & echo $! > {tmp_path}/child; wait"]}
    with start(enforce=True, commands=command, command_timeout=1) as watcher:
        guess()
        assert "did not end" in settle(watcher)[0].withheld
    child = Path("/proc", (tmp_path / "child").read_text().strip(), "cmdline")
    until(lambda: not child.exists() or not child.read_text(), 10)


@pytest.mark.parametrize("offset", [3600, -3600])
def test_a_line_just_written_is_fresh_whatever_its_clock(start, guess, settle, offset):
    with start(enforce=True) as watcher:
        settle(watcher)
        guess(ago=offset)
        guess("198.51.100.8", ago=offset)
        records = settle(watcher)
        assert list(watcher.status()["log_healthy"].values()) == [0]
    assert blocked(records) == [GUESSER, "198.51.100.8"]
    assert ["--tz" in record.note for record in records if record.kind == "health"] == [True]


def test_the_host_clock_may_step_back(start, guess, settle):
    with start(enforce=True) as watcher:
        guess("198.51.100.1")
        settle(watcher)
        watcher.now = lambda: time.time() - 3600
        guess(ago=3600)
        assert blocked(settle(watcher)) == [GUESSER]


def test_a_webhook_is_retried_across_restarts_as_it_asks(start, guess, settle, until, webhook, caplog):
    answers = [(503, {}), (429, {"Retry-After": "3"})]
    webhook.answer = lambda *_: answers.pop(0) if answers else (200, {})
    settings = {
        "url": webhook.url.replace("//", "//me:hunter2@"),
        "retries": 1,
        "headers": {"Key": "hunter2\n"},
    }
    with start(enforce=True, webhook=settings) as watcher:
        guess()
        until(lambda: settle(watcher) and not watcher.status()["healthy"])
    with start(enforce=True, webhook=settings) as watcher:
        until(lambda: settle(watcher) or len(webhook.received) == 2)
    assert [body["kind"] for body in webhook.received] == ["alarm", "health"]
    assert webhook.asked[2][0] - webhook.asked[1][0] >= 2.9
    assert len({headers["Idempotency-Key"] for *_, headers in webhook.asked[:3]}) == 1
    assert (webhook.asked[0][2]["Key"], webhook.asked[0][2]["Authorization"]) == (
        "hunter2",
        "Basic bWU6aHVudGVyMg==",
    )
    assert "429" in caplog.text
    assert "hunter2" not in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.parametrize(
    "config",
    [
        {"webhook": "htps://example.org/hunter2"},
        {"webhook": "https://me:hunter2/x"},
        {"webhook": {"url": "https://example.org", "headers": "Key: hunter2"}},
        {"webhook": {"url": "https://example.org", "headers": {"Key": "hunter2\nmore"}}},
        {"notify": [["slack://hunter2"]]},
        {"fleet": {"url": ["redis://:hunter2@host"]}},
    ],
)
def test_a_bad_setting_shows_no_secret(config):
    with pytest.raises(TocsinError) as raised:
        validate(config, WatchConfig)
    assert "hunter2" not in str(raised.value)


def test_a_sink_that_hangs_stalls_nothing_and_then_gets_everything(
    start, guess, until, written, tmp_path, monkeypatch
):
    class Hanging(Sink):
        name, go, got = "hanging", threading.Event(), list[int]()

        def send(self, records):
            self.go.wait()
            self.got += [record.id for record in records]

    monkeypatch.setattr(ledger, "AT_HAND", 3)  # so most of them come back from the state
    monkeypatch.setattr("tocsin.respond.live.sinks.delivery.STALLED", 0.5)
    with start(sinks=[sink := Hanging()]) as watcher:
        for n in range(1, 20):
            guess(f"198.51.100.{n}")
            watcher.poll(patience=0)
        until(lambda: not watcher.poll(patience=0) and "not answered" in str(written(tmp_path / "out.jsonl")))
        sink.go.set()
        until(lambda: not watcher.poll() and len(sink.got) >= 20)
    assert sink.got[:20] == list(range(1, 21))


def test_a_stalled_reader_of_the_output_stops_nothing(source_policy, guess, log, spawn, until, tmp_path, cli):
    source_policy.save(policy := tmp_path / "policy.json")
    (config := tmp_path / "watch.yaml").write_text("metrics: null")
    command = [
        sys.executable,
        "-m",
        "tocsin",
        "watch",
        policy,
        log,
        "--config",
        config,
        "--state",
        tmp_path / "s",
    ]
    process = spawn(*command, stdout=-1, stderr=-2)  # both into one pipe, which nobody reads
    process.stdout.readline()
    for n in range(400):
        guess(f"10.0.{n >> 8}.{n & 255}")
    for source in ("10.0.1.143", GUESSER):
        until(lambda: cli("manage", "why", source, "--state", tmp_path / "s", "--json").json["decisions"])  # noqa: B023
        guess()
    process.terminate()
    assert process.wait(60) == 0
