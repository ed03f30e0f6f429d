"""Watchers that share a real Redis."""

import json
from contextlib import ExitStack

import pytest
import redis

from tocsin.respond.live import State
from tocsin.respond.live.state import requests

ONE, TWO = "198.51.100.1", "198.51.100.2"


@pytest.fixture
def member(start, redis_server, tmp_path):
    def join(name, enforce=True, **config):
        (tmp_path / name).touch()
        return start(
            enforce, logs=tmp_path / name, state=f"{name}.state", **{"fleet": redis_server.url, **config}
        )

    return join


@pytest.fixture
def agree(until):
    def wait(expected):
        """Poll all the watchers until each holds the blocks that is expected of it."""

        def agreed():
            for watcher in expected:
                watcher.poll(0)
            return all({block.source for block in w.state.blocks()} == own for w, own in expected.items())

        until(agreed, 30)

    return wait


def test_blocks_and_unblocks_are_shared_under_each_ones_guards(member, agree, guess, tmp_path, redis_server):
    with member("a") as a, member("b") as b, member("c", protect=[ONE]) as c, member("dry", False) as dry:
        guess("198.51.100.9", to=tmp_path / "dry")
        guess(ONE, to=tmp_path / "a")
        guess(TWO, to=tmp_path / "b")
        agree({dry: set(), a: {ONE, TWO}, b: {ONE, TWO}, c: {TWO}})
        requests.leave(c.state.folder, "unblock", TWO)
        agree({a: {ONE}, b: {ONE}, c: set()})
        assert "Failed password" in b.state.why(ONE)[1][0][0].note
    assert redis.Redis(port=redis_server.port).xlen("tocsin") == 3  # nothing is passed on twice


def test_without_redis_each_goes_on_alone_and_then_catches_up(
    member, agree, guess, settle, until, tmp_path, redis_server
):
    with ExitStack() as stack:
        b = stack.enter_context(member("b"))
        redis_server.stop()
        with member("a") as a:
            guess(ONE, to=tmp_path / "a")
            guess(TWO, to=tmp_path / "b")
            agree({a: {ONE}, b: {TWO}})
            until(lambda: not settle(b) and "alone" in str(b.status()["faults"]))
        redis_server.start()
        a, late = stack.enter_context(member("a")), stack.enter_context(member("late"))
        agree({watcher: {ONE, TWO} for watcher in (a, b, late)})
        until(lambda: not settle(b) and b.status()["healthy"])


def test_what_is_heard_is_checked_and_capped(member, agree, redis_server, tmp_path):
    client, entry = (
        redis.Redis(port=redis_server.port),
        {"watcher": "x", "host": "h", "why": "", "action": "block"},
    )
    client.xadd("tocsin", {"other": "thing"})
    for source, seconds in (
        ("10.0.0.0/8", 9),
        ("x }; flush ruleset", 9),
        ("127.0.0.1", 9),
        (TWO, 0),
        (ONE, 1e99),
        (TWO, 9),
    ):
        client.xadd("tocsin", {"entry": json.dumps(entry | {"source": source, "seconds": seconds})})
    with member("a", fleet={"url": redis_server.url, "max_blocks_per_hour": 1, "longest": "1h"}) as a:
        agree({a: {ONE}})
    with State(tmp_path / "a.state") as state:
        records = [record for record, _ in state.alarms() if record.kind == "fleet"]
    assert [r.until and round(r.until - r.made) for r in records] == [None, None, 3600, None]


def test_a_batch_that_is_sent_again_is_not_added_twice(member, guess, settle, redis_server, tmp_path):
    with member("a") as a:
        guess(ONE, to=tmp_path / "a")
        a.responder.sinks.deliveries["fleet"].sink.send(settle(a))
    assert redis.Redis(port=redis_server.port).xlen("tocsin") == 1
