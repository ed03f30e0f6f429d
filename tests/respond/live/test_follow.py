import gzip
import json
import shutil
from collections import Counter
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tocsin.core.errors import TocsinError
from tocsin.identify.encode import Encoder, source_name
from tocsin.logs import ReadOptions, no_events
from tocsin.respond.intake import Intake
from tocsin.respond.live import WatchConfig, Watcher
from tocsin.respond.live.inputs.feeds import LiveFeed
from tocsin.respond.live.inputs.log import follow

CASES = json.loads((Path(__file__).parent / "log_cases.json").read_text())


def append(path, data):
    with path.open("ab") as file:
        file.write(data if isinstance(data, bytes) else data.encode())


def rotate(path, how):
    """As logrotate does."""
    for old in sorted(path.parent.glob(f"{path.name}.*"), key=lambda old: -int(old.name.split(".")[1])):
        name, number, *rest = old.name.split(".")
        old.rename(old.with_name(".".join([name, str(int(number) + 1), *rest])))
    copy = path.with_name(f"{path.name}.1")
    if how == "copytruncate":
        shutil.copy(path, copy)
        path.write_bytes(b"")
    else:
        path.rename(copy)
        path.touch()
    if how == "compress":
        copy.with_name(copy.name + ".gz").write_bytes(gzip.compress(copy.read_bytes()))
        copy.unlink()


def drain(follower):
    data = follower.read()
    while follower.behind:
        data += follower.read()
    return data


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reported_faults_of_other_tools(case, tmp_path, caplog, source_policy):
    path, given, expect = tmp_path / "log", case["given"], case["expect"]
    path.touch()
    now = datetime.fromisoformat(given["now"]) if "now" in given else None
    feed, events = LiveFeed([str(path)], ReadOptions(tz=given.get("tz"), now=now), {}), no_events()
    for step in [*case["steps"], {"poll": True}]:
        append(path, step.get("append", ""))
        if "copytruncate" in step:
            path.write_bytes(b"")
        if "poll" in step:
            events = pl.concat([events, feed.poll(), feed.poll()])
            assert len(events) == step.get("events_so_far", len(events))
    intake, counts = Intake(Encoder()), Counter()
    for event in [*intake.take(events), *intake.release()]:
        counts[source_name(int(event["source"]))] += int(event["count"])
    config = WatchConfig(protect=given.get("protected", []))
    with Watcher(source_policy, path, config=config, replay=True, options=ReadOptions(tz="UTC")) as watcher:
        records = watcher.poll() + watcher.poll()
    found = {
        "times": events["time"].dt.strftime("%FT%TZ").to_list(),
        "warning": "log clock is ahead" * ("log clock is ahead" in caplog.text),
        "counted": counts.total(),
        "too_late": intake.clock.read("late"),
        "counts": counts,
        "parse_errors": feed.stats[0].broken,
        "never_block": [address for address in expect.get("never_block", []) if address not in counts],
        "notify": any(record.action == "notify" for record in records),
        "blocks": [record.source for record in records if record.action == "block"],
    }
    assert {key: found[key] for key in expect} == expect


@pytest.mark.parametrize("seed", range(25))
def test_no_byte_is_lost_or_repeated_through_rotations_and_restarts(seed, tmp_path):
    rng, path = np.random.default_rng(seed), tmp_path / "log"
    text = b"".join(
        b"2026 line %d %s\n" % (n, rng.bytes(rng.integers(30)).hex().encode()) for n in range(600)
    )
    path.touch()
    follower, read, written = follow(str(path)), b"", 0
    while True:
        size = rng.integers(1, 1500)
        append(path, text[written : written + size])
        written += size
        if written >= len(text):
            break
        if rng.random() < 0.3:
            rotate(path, rng.choice(["rename", "copytruncate", "compress"]))
        if rng.random() < 0.5:
            read += drain(follower)
        if rng.random() < 0.3:
            saved = json.dumps(follower.save())
            follower.close()
            follower = follow(str(path))
            follower.restore(json.loads(saved))
    assert read + drain(follower) + drain(follower) == text


def test_a_writer_may_go_on_in_the_renamed_file(tmp_path):
    path = tmp_path / "log"
    with path.open("wb", 0) as writer:
        writer.write(b"one\n")
        follower = follow(str(path))
        assert drain(follower) == b"one\n"
        rotate(path, "rename")
        assert drain(follower) == b""
        writer.write(b"two\n")
    append(path, "three\n")
    assert drain(follower) == b"two\nthree\n"


def test_old_copies_are_not_read_and_a_missing_file_is_waited_for(tmp_path):
    (tmp_path / "log.1").write_text("old\n")
    follower = follow(str(tmp_path / "log"))
    assert drain(follower) == b""
    append(tmp_path / "log", "new\n")
    assert drain(follower) == b"new\n"


def test_what_cannot_be_followed_is_named(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(b"text"))
    for name, cause in (("log.gz", "--replay"), (".", "folder")):
        with pytest.raises(TocsinError, match=cause):
            follow(str(tmp_path / name))


def test_a_line_that_was_never_finished_does_not_spoil_the_next_file(tmp_path):
    path = tmp_path / "log"
    path.write_text("Jan 31 23:59:59 web1 ssh")
    follower = follow(str(path))
    assert drain(follower) == b""
    rotate(path, "rename")
    append(path, "Feb  1 00:00:01 web1 cron\n")
    assert drain(follower).splitlines() == [b"Jan 31 23:59:59 web1 ssh", b"Feb  1 00:00:01 web1 cron"]
