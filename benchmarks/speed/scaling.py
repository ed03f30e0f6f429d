"""The time and peak memory of `learn` and `backtest` on 500,000 and 5,000,000 synthetic events.

    python benchmarks/speed/scaling.py [FOLDER]

Per site: a CSV of 300 rules on 2,000 hosts. Per source: an sshd log in which half the lines are guesses.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from learning import timed

from tocsin.cli.output import table

SIZES = (500_000, 5_000_000)
START, SPAN = 1_772_409_600, 28 * 86400


def times(count, rng):
    return pl.from_epoch(pl.Series(START + np.sort(rng.integers(SPAN, size=count))))


def write_alerts(path, count, rng):
    host = pl.Series(rng.zipf(1.1, count) % 2000).cast(pl.String)
    rule = pl.Series(rng.zipf(1.5, count) % 300).cast(pl.String)
    time = times(count, rng).dt.strftime("%FT%TZ")
    columns = {"time": time, "signature": "Rule number " + rule, "host": "host" + host, "user": "user" + host}
    pl.DataFrame(columns).with_columns(severity=pl.lit("low")).write_csv(path)


def write_sshd(path, count, rng):
    guess = rng.random(count) < 0.5
    # A guesser makes about 50 guesses in a few hours.
    number = np.where(
        guess, 1000 + np.arange(count) // 100 + rng.integers(50, size=count), rng.integers(200, size=count)
    )
    frame = pl.DataFrame({"time": times(count, rng), "guess": guess, "n": number})
    n = pl.col("n")
    line = pl.format(
        "{} gate sshd[{}]: {} password for {} from 100.{}.{}.{} port 50000 ssh2",
        pl.col("time").dt.strftime("%FT%T+00:00"),
        pl.int_range(pl.len()) % 4_000_000,
        pl.when("guess").then(pl.lit("Failed")).otherwise(pl.lit("Accepted")),
        pl.when("guess").then(pl.lit("root")).otherwise(pl.format("user{}", n)),
        128 + n // 65536,
        n // 256 % 256,
        n % 256,
    )
    frame.select(line).write_csv(path, include_header=False, quote_style="never")


def main(folder):
    rows, policy = [], folder / "policy.json"
    for per, write in (("site", write_alerts), ("source", write_sshd)):
        logs = [folder / f"{per}-{size}.{'csv' if per == 'site' else 'log'}" for size in SIZES]
        for log, size in zip(logs, SIZES, strict=True):
            if not log.exists():
                # In a process of its own: a child's peak memory starts from its parent's.
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    pool.submit(write, log, size, np.random.default_rng(0)).result()
        timed("learn", logs[0], "--per", per, "-o", policy)  # compiles
        found = [
            (timed("learn", log, "--per", per, "-o", policy), timed("backtest", policy, log)) for log in logs
        ]
        for command, (small, large) in zip(("learn", "backtest"), zip(*found, strict=True), strict=True):
            rows.append([f"{command}, per {per}", *small, *large, large[0] / small[0]])
    print(table(["command", "500,000: s", "MB", "5,000,000: s", "MB", "times as long"], rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else temporary))
