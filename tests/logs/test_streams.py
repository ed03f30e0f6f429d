import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin.core.errors import TocsinError
from tocsin.core.times import TIME
from tocsin.logs import LogReader, merge_by_time, read_events, stream_events
from tocsin.logs.envelopes import lines
from tocsin.logs.sorting import sort_by_time

CUTS = st.lists(st.integers(0, 10_000), max_size=8)


@settings(max_examples=30)
@given(CUTS, st.booleans(), st.sampled_from(["eve", "csv", "document"]))
def test_cuts_and_kills_change_nothing(in_pieces, eve, monkeypatch, cuts, kill, kind):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 400)
    flow = eve(event_type="flow", alert=None).replace(', "alert": null', "")
    content = {
        "eve": "\ufeffcut}\n"
        + flow
        + eve(1, "é€")
        + "x" * 900
        + "\n"
        + eve(2)[:70]
        + "\r\n\n"
        + flow
        + eve(3)[:-1],
        "csv": 'Title\ntime,name\r\n1772532001,"a\n""b"",\nc"\nsoon,d\n1772532002,"e\n1772532003,"f"\n',
        "document": json.dumps([{"time": 1772532001, "name": name} for name in "ab"], indent=1),
    }[kind]
    whole, whole_stats = in_pieces(content)
    events, stats = in_pieces(content, cuts, kill)
    assert whole.height == 2
    assert events.equals(whole)
    assert stats == whole_stats


def test_a_half_written_line_is_held_back(eve):
    reader, line = LogReader("eve.json"), eve().encode()
    assert (reader.feed(line[:70]).height, reader.pending) == (0, 70)
    assert (reader.feed(line[70:]).height, reader.pending, reader.stats.broken) == (1, 0, 0)


def test_an_endless_line_takes_no_memory(eve):
    reader = LogReader("eve.json")
    for _ in range(5):
        reader.feed(b"x" * 2**20)
        assert reader.pending <= 2**20
    assert reader.feed(b"\n" + eve().encode()).height == 1
    assert (reader.stats.overlong, reader.stats.broken) == (1, 1)


def test_a_state_from_a_later_version_is_refused():
    reader = LogReader("log")
    with pytest.raises(TocsinError, match="version 99"):
        reader.restore(reader.save() | {"version": 99})


def batches(seconds, name, size):
    frame = pl.DataFrame({"time": pl.Series(seconds, dtype=pl.Int64) * 10**6}).cast(TIME)
    return frame.with_columns(log=pl.lit(name), row=pl.int_range(pl.len())).iter_slices(size)


def merged(logs, size):
    streams = [batches(seconds, n, size) for n, seconds in enumerate(logs)]
    return [row for batch in merge_by_time(streams) for row in batch.select("log", "row").rows()]


LOGS = st.lists(st.lists(st.integers(0, 12).map(lambda n: 50 * n), max_size=25), min_size=1, max_size=3)


@given(LOGS, st.integers(1, 12))
def test_merging_sorted_logs_is_a_stable_sort(logs, size):
    logs = [sorted(log) for log in logs]
    wanted = sorted((time, n, row) for n, log in enumerate(logs) for row, time in enumerate(log))
    assert merged(logs, size) == [(n, row) for _, n, row in wanted]


@given(LOGS, st.integers(1, 12))
def test_merging_keeps_each_logs_order_however_it_is_cut(logs, size):
    rows = merged(logs, size)
    assert rows == merged(logs, 100)
    for n, log in enumerate(logs):
        assert [row for owner, row in rows if owner == n] == list(range(len(log)))


@pytest.mark.parametrize("wild", [0, 4_000_000_000])
@pytest.mark.parametrize("place", [0, 5, 17])
def test_one_wild_time_moves_no_other_row(wild, place):
    logs = [[10**9 + 600 * n + shift for n in range(20)] for shift in (0, 300)]
    wanted = [row for row in merged(logs, 3) if row != (0, place)]
    logs[0][place] = wild
    assert [row for row in merged(logs, 3) if row != (0, place)] == wanted


@given(st.lists(st.integers(0, 5000), max_size=60), st.sampled_from([1, 200, 10**6]))
@settings(max_examples=15)
def test_sorting_through_files_is_a_stable_sort(seconds, run_bytes):
    rows = [row for batch in sort_by_time(batches(seconds, "a", 20), run_bytes) for row in batch["row"]]
    assert rows == sorted(range(len(seconds)), key=seconds.__getitem__)


def test_files_are_merged_and_counted(log_file, eve):
    paths = [
        log_file(eve(1, "a") + eve(9, "d") + eve(8, "e"), "eve.json"),
        log_file("", "rotated.json"),
        log_file("time,name\n1772532003,c\n1772532001,b\n", "more.csv"),
    ]
    stream = stream_events(paths)
    assert "".join(pl.concat(stream)["signature"]) == "abcde"
    assert [(stats.format, stats.events) for stats in stream.stats] == [("eve", 3), (None, 0), ("table", 2)]
    with pytest.raises(TocsinError, match="empty"):
        read_events([paths[1], paths[1]])
