import csv
import ipaddress
import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tocsin.respond.synthetic.site import SENSOR, START, write_fortnight


@pytest.fixture(scope="module")
def fortnight(tmp_path_factory):
    return write_fortnight(tmp_path_factory.mktemp("fortnight"), seed=1)


def alerts(path):
    records = map(json.loads, path.read_text().splitlines())
    rows = [
        (datetime.fromisoformat(r["timestamp"]), r["alert"]["signature"], r["dest_ip"])
        for r in records
        if "alert" in r
    ]
    return pl.DataFrame(rows, schema=["time", "signature", "destination"], orient="row")


def test_lines_are_ordered_eve_marked_as_synthetic(fortnight):
    train, test = (
        [json.loads(line) for line in p.read_text().splitlines()] for p in (fortnight.train, fortnight.test)
    )
    records = train + test
    times = [datetime.strptime(record["timestamp"], "%Y-%m-%dT%H:%M:%S.%f%z") for record in records]
    assert 80_000 < len(records) < 130_000
    assert times == sorted(times)
    assert START <= times[len(train) - 1] < START + timedelta(8) <= times[len(train)]
    assert times[-1] < START + timedelta(14)
    assert {record["event_type"] for record in records} == {"alert", "flow", "dns"}
    assert {record["host"] for record in records} == {SENSOR}
    addresses = {record[side] for record in records for side in ("src_ip", "dest_ip")}
    networks = {str(ipaddress.ip_network(f"{address}/24", strict=False)) for address in addresses}
    assert networks == {"10.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24"}


def test_quiet_days_are_bursty_with_a_daily_cycle_and_a_long_tail(fortnight):
    quiet = alerts(fortnight.train)
    counts = np.bincount((quiet["time"] - START).dt.total_minutes())
    assert 30 < counts.var() / counts.mean() < 130
    by_hour = np.bincount(quiet["time"].dt.hour())
    assert by_hour[10:15].mean() > 3 * by_hour[[22, 23, 0, 4, 5]].mean()
    assert (quiet["signature"].value_counts()["count"] < 10).sum() >= 10


def test_each_intrusion_has_its_shape(fortnight):
    seen, later = alerts(fortnight.train)["signature"].value_counts(), alerts(fortnight.test)
    usual = seen.filter(pl.col("count") > 40)["signature"].to_list()
    rows = list(csv.DictReader(fortnight.incidents.read_text().splitlines()))
    assert [row["kind"] for row in rows] == ["intrusion"] * 5
    windows = [[datetime.fromisoformat(row[edge]) for edge in ("start", "end")] for row in rows]
    loud, stealthy, slow, flood, moving = (
        later.filter(pl.col("time").is_between(*window)) for window in windows
    )
    assert len(loud) > 2000
    assert loud["signature"].n_unique() > 20
    for quiet_one, least in ((stealthy, 5), (slow, 9)):
        assert least <= len(quiet_one.filter(~pl.col("signature").is_in(usual))) < 40
    assert windows[1][1] - windows[1][0] < timedelta(minutes=3)
    assert windows[2][1] - windows[2][0] > timedelta(minutes=15)
    assert moving.filter(pl.col("signature").str.contains("REMOTE"))["destination"].n_unique() == 3
    flooding, count = flood["signature"].value_counts(sort=True).row(0)
    assert count >= 7000
    assert flooding in usual


def test_the_seed_decides_the_bytes(fortnight, tmp_path):
    assert write_fortnight(tmp_path, seed=1).test.read_bytes() == fortnight.test.read_bytes()
    assert write_fortnight(tmp_path, seed=2).test.read_bytes() != fortnight.test.read_bytes()
