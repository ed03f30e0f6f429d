"""A million documents from OpenSearch, while the watcher is killed twice and the server once.

    python benchmarks/live/searching.py [DOCUMENTS]

It needs `opensearch` on the path. Fifty documents share each time, over three shards. The last tenth is indexed
during the run, an hour late. The watcher notes each event's number in the transaction that saves its place.
"""

import runpy
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from tocsin.logs import read_events
from tocsin.respond import learn
from tocsin.respond.live import WatchConfig, Watcher

START = time.time() - 7 * 86400


def documents(numbers, late=0):
    return {
        n: {
            "timestamp": datetime.fromtimestamp(int(START) + n // 50 * 20 - late, UTC).isoformat(),
            "rule": {"id": str(n % 40), "level": 5, "description": f"rule {n % 40}"},
            "agent": {"name": f"web{n % 7}"},
            "data": {"srcip": f"10.{n >> 16}.{n >> 8 & 255}.{n & 255}"},
        }
        for n in numbers
    }


def watch(folder, address):
    config = WatchConfig(metrics=None)
    with Watcher(f"{folder}/policy.json", address, state=f"{folder}/state", config=config) as watcher:
        running, seen, database = watcher.running, [], watcher.state.db
        database.execute("CREATE TABLE IF NOT EXISTS seen (source)")
        step, save = running.step, running.save
        running.step = lambda table, *more: seen.extend(table.select("source").rows()) or step(table, *more)
        running.save = lambda: (
            database.executemany("INSERT INTO seen VALUES (?)", seen),
            seen.clear(),
            save(),
        )
        print(flush=True)
        watcher.run()


def main(folder, count):
    servers = runpy.run_path(str(Path(__file__).parents[2] / "tests/respond/live/conftest.py"))
    server, process, early = servers["OpenSearch"](shutil.which("opensearch"), folder), None, count * 9 // 10

    def seen(what="max(rowid)"):
        with closing(sqlite3.connect(folder / "state" / "watch.sqlite")) as database:
            return database.execute(f"SELECT {what} FROM seen").fetchone()[0] or 0

    def add(first, last, late=0):
        for start in range(first, last, 10_000):
            server.add("alerts", documents(range(start, min(start + 10_000, last)), late), refresh="false")

    try:
        server.call("PUT", "alerts", {"settings": {"number_of_shards": 3, "number_of_replicas": 0}})
        add(0, early)
        server.call("POST", "alerts/_refresh")
        wall, cpu, events = time.monotonic(), time.process_time(), read_events(f"{server.url}/alerts")
        wall, cpu = time.monotonic() - wall, time.process_time() - cpu
        print(
            f"read: {len(events):,} events, {events['source'].n_unique():,} distinct; {wall:.0f} s, {cpu:.0f} s of CPU"
        )
        learn(events.filter(pl.int_range(pl.len()) % 21 == 0)).save(folder / "policy.json")
        for share in (0.25, 0.5, 1):
            process = subprocess.Popen([sys.executable, __file__, folder, f"{server.url}/alerts"], stdout=-1)
            process.stdout.readline()
            if share == 1:
                server.stop()
                server.start()
                add(early, count, late=3600)
            while seen() < share * count and process.poll() is None:
                time.sleep(0.5)
            time.sleep(5 if share == 1 else 0.3)
            process.kill()
            process.wait()
        print(
            f"watch: {count:,} indexed, {seen('count(*)'):,} read, {seen('count(DISTINCT source)'):,} distinct"
        )
    finally:
        server.stop()
        if process:
            process.kill()


if __name__ == "__main__":
    if len(sys.argv) == 3:
        watch(*sys.argv[1:])
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), int(sys.argv[1]) if sys.argv[1:] else 10**6)
