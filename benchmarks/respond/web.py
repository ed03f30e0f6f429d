"""Who is blocked on three real web sites: by Tocsin, learned and built in, and by fail2ban's web filters.

python benchmarks/respond/web.py FOLDER/web [--no-fail2ban] [--list]

Each site has learn.log.gz, test.log.gz and sources.csv, whose labels are a model's. A hostile request is let through
if it comes no later than the second of its source's first block. fail2ban-regex finds the failures, and each jail's
settings in Debian's jail.conf then give its bans.
"""

import gzip
import logging
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import polars as pl

from tocsin.cli.output import table
from tocsin.logs import read_events
from tocsin.respond import backtest, learn

# Its nginx and Apache filters that can read an access log, each with its maxretry. findtime is 10 minutes.
JAILS = {"nginx-botsearch": 5, "nginx-bad-request": 5, "apache-badbots": 1, "php-url-fopen": 5}


def tocsin_blocks(policy, log):
    alarms = backtest(policy, log, curves=False).alarms
    return {alarm.source: alarm.seconds for alarm in reversed(alarms) if alarm.action == "block"}


def fail2ban_blocks(log, most=None):
    first = {}
    with tempfile.NamedTemporaryFile() as plain:
        plain.write(gzip.decompress(log.read_bytes()))
        plain.flush()
        for jail, retries in JAILS.items():
            command = ["fail2ban-regex", "--usedns=no", "-o", "<ip> <time>", plain.name, jail]
            failures = defaultdict(list)
            for line in subprocess.run(
                command, capture_output=True, text=True, check=True
            ).stdout.splitlines():
                failures[line.split()[0]].append(float(line.split()[1]))
            for source, times in failures.items():
                times.sort()
                ends = [
                    end
                    for start, end in zip(times, times[(most or retries) - 1 :], strict=False)
                    if end - start <= 600
                ]
                first |= {source: min(ends[0], first.get(source, ends[0]))} if ends else {}
    return first


def score(site, blocks):
    labels = pl.read_csv(site / "sources.csv")
    events = read_events(site / "test.log.gz").join(labels, on="source")
    # An IPv6 source is blocked with its /64, which none of these sites' labelled sources needs.
    blocked = pl.col("source").replace_strict(blocks or {"": 0.0}, default=None, return_dtype=pl.Float64)
    hostile = events.filter(label="hostile").with_columns(blocked=blocked)
    through = hostile.filter((pl.col("time").dt.epoch("s") <= pl.col("blocked")).fill_null(True))
    hit = labels.filter(pl.col("source").is_in(list(blocks)))["label"].to_list()
    if "--list" in sys.argv:
        print(
            site.name,
            through["source"].value_counts().rows(),
            labels.filter(pl.col("source").is_in(list(blocks)), label="innocent").rows(),
        )
    return [
        hit.count("hostile"),
        hostile["source"].n_unique(),
        len(through),
        *map(hit.count, ("innocent", "unclear")),
    ]


def main(folder):
    logging.disable(logging.WARNING)
    rules = {
        "no defence": lambda site: {},
        "Tocsin, learned": lambda site: tocsin_blocks(
            learn(site / "learn.log.gz", per="source"), site / "test.log.gz"
        ),
        "Tocsin, builtin": lambda site: tocsin_blocks("builtin", site / "test.log.gz"),
    }
    if "--no-fail2ban" not in sys.argv:
        rules["fail2ban"] = lambda site: fail2ban_blocks(site / "test.log.gz")
        rules["fail2ban, maxretry 1"] = lambda site: fail2ban_blocks(site / "test.log.gz", 1)
    sites, rows = sorted(path for path in folder.iterdir() if path.is_dir()), []
    for name, blocks in rules.items():
        stopped, hostile, *rest = map(sum, zip(*(score(site, blocks(site)) for site in sites), strict=True))
        rows.append([name, f"{stopped} of {hostile}", *rest])
    print(
        table(
            ["rule", "hostile blocked", "requests let through", "innocent blocked", "unclear blocked"], rows
        )
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
