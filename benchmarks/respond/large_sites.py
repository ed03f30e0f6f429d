"""Is the compromised host named, as the site grows? The sites are half synthetic.

    python benchmarks/respond/large_sites.py LABELLED ENLARGE.py [SEEDS [HOSTS...]]

LABELLED holds the CATS alert tables. ENLARGE.py has `read` and `enlarge`, which copy a site into departments and
let every signature stray onto random hosts. The policy learns from the earlier part, with no labels.
"""

import logging
import runpy
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from tocsin.cli.output import table
from tocsin.core.units import DAY, HOUR
from tocsin.respond import Window, backtest, learn

# The quiet table, the attack's, the hosts of one department, and the days to learn from.
SITES = {
    "DEDALE + SOCBED": ("dedale_quiet", "socbed_sigma", 30, 7),
    "AIT Wazuh": ("ait_wazuh", "ait_wazuh", 10, 2),
}


def enlarged(tool, folder, name, hosts, seed):
    """The site's events, when learning ends, and the attack's rows."""
    quiet, attack, size, days = SITES[name]
    rng = np.random.default_rng(seed)
    site, rows = (tool["read"](folder / f"{table}.csv.gz") for table in (quiet, attack))
    rows, cut = rows.filter("attack"), (site["time"].min() // 1000 // DAY + days) * DAY
    if quiet != attack:
        rows = rows.with_columns(
            pl.col("time") - pl.min("time") + int(1000 * (cut + rng.uniform(0.5, 6) * DAY))
        )
    events = tool["enlarge"](site, rows, hosts // size, 1, rng).rename({"src_ip": "source"})
    events = events.with_columns(pl.from_epoch("time", "ms").dt.replace_time_zone("UTC"))
    return events.drop("attack"), cut, events.filter("attack")


def trial(events, cut, attack):
    """For each rule: whether it named the attack's main host in time, and its false incidents; and the weeks."""
    seconds = pl.col("time").dt.epoch("s")
    start, end = attack.select(seconds.min().alias("start"), seconds.max()).row(0)
    window, host = Window(start, end + HOUR), attack["host"].mode()[0]
    result = backtest(
        learn(events.filter(seconds < cut)), events.filter(seconds >= cut), [window], curves=False
    )
    return result.quiet_weeks, {
        name: (any(a.verdict == "true" and host in a.hosts for a in rule.alarms), rule.score.false_alarms)
        for name, rule in {"Tocsin": result.ours, **result.baselines}.items()
    }


def main(folder, tool, seeds=10, *sizes):
    logging.disable(logging.WARNING)
    tool, rows = runpy.run_path(tool), []
    shown = ("Tocsin", "risk-score", "tactics", "host-signatures")
    for name in SITES:
        for hosts in map(int, sizes or (30, 990, 10_000)):
            totals, weeks = defaultdict(lambda: np.zeros(2, int)), 0.0
            for seed in range(int(seeds)):
                length, scores = trial(*enlarged(tool, Path(folder), name, hosts, seed))
                weeks += length
                for rule, score in scores.items():
                    totals[rule] += score
            rest = max((rule for rule in totals if rule not in shown), key=lambda rule: totals[rule][0])
            cells = [f"{totals[rule][0]}; {totals[rule][1]}" for rule in (*shown, rest)]
            rows.append([name, hosts, f"{weeks:.1f}", *cells[:-1], f"{rest}: {cells[-1]}"])
    print(f"Runs of {seeds} in which the host was named; and false incidents, on a budget of one a week.")
    print(table(["site", "hosts", "quiet weeks", *shown, "best other"], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
