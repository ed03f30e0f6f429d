"""A static and an adaptive policy under a synthetic benign load that swings, and then triples.

python benchmarks/live/adapting.py [SEEDS]

Both learn from a first week, for one false alarm a week. Over the next ten weeks the load swings by half over
nine days, on top of a daily cycle, and from the third of them on it is three times as high.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from tocsin.cli.output import table
from tocsin.core.parallel import parallel_map
from tocsin.respond import learn
from tocsin.respond.live import WatchConfig, watch

START, HOUR, DAY = 1_772_409_600, 3600, 86400
LEARN_DAYS, TRIPLE_DAY, DAYS = 7, 21, 77
STYLES = ("stealthy", "flood")


def load(day):
    swing = 1 + 0.5 * np.sin(2 * np.pi * (day - LEARN_DAYS) / 9) * (day > LEARN_DAYS)
    return (1 + 0.6 * np.sin(2 * np.pi * day)) * swing * np.where(day < TRIPLE_DAY, 1, 3)


def benign(rng):
    """Forty signatures, from two bursts a minute to one in some weeks, all in proportion to the load."""
    parts, most = [], 1.6 * 1.5 * 3
    for k in range(40):
        days = rng.uniform(0, DAYS, rng.poisson(3000 * 0.75**k * DAYS * most))
        days = days[rng.uniform(0, most, len(days)) < load(days)]
        times = (days * DAY).repeat(rng.geometric(0.5, len(days)))
        parts.append(pl.DataFrame({"time": times + rng.exponential(2, len(times)), "signature": f"rule {k}"}))
    return parts


def intrusion(rng, style, number):
    """Six rare or new signatures in two minutes, or 5,000 of the commonest in five."""
    if style == "flood":
        return pl.DataFrame({"time": rng.uniform(0, 300, 5000), "signature": "rule 0"})
    names = [f"exploit {number}.{k}" if k % 2 else f"rule {rng.integers(25, 40)}" for k in range(6)]
    return pl.DataFrame({"time": rng.uniform(0, 120, 6), "signature": names})


def run(seed):
    rng = np.random.default_rng(seed)
    starts = (np.arange(LEARN_DAYS + 2, DAYS - 1, 5) + rng.random()) * DAY
    attacks = [
        intrusion(rng, STYLES[n % 2], n).with_columns(pl.col("time") + at) for n, at in enumerate(starts)
    ]
    events = pl.concat(benign(rng) + attacks).sort("time")
    found = []
    with tempfile.TemporaryDirectory() as folder:
        first, rest = Path(folder, "first.parquet"), Path(folder, "rest.parquet")
        for path, keep in (
            (first, events["time"] < LEARN_DAYS * DAY),
            (rest, events["time"] >= LEARN_DAYS * DAY),
        ):
            events.filter(keep).with_columns(pl.col("time") + START).write_parquet(path)
        policy = learn(first)
        for config in ({}, {"adapt": {"every": "1d"}}):
            records = watch(policy, rest, config=WatchConfig.model_validate(config), replay=True)
            since = np.array([record.seconds - START for record in records])[:, None] - starts
            true = (since >= 0) & (since < 600)
            found.append([(~true.any(axis=1)).sum(), true.any(axis=0).sum(), len(starts)])
    return found


def main(seeds):
    weeks = seeds * (DAYS - LEARN_DAYS) / 7
    totals = np.sum(parallel_map(run, range(seeds), label="Seeds"), axis=0)
    rows = [
        [name, false, false / weeks, f"{caught} of {total}"]
        for name, (false, caught, total) in zip(("static", "adaptive"), totals.tolist(), strict=True)
    ]
    print(table(["policy", f"false alarms in {weeks:g} weeks", "a week", "intrusions caught"], rows))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4)
