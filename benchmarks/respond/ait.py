"""Detection on the AIT alert data set, leaving one site out.

    python benchmarks/respond/ait.py FOLDER

FOLDER holds full/, stealthy/, slow/ and late/ with a SITE.csv.gz each, incidents.csv and first_evidence.csv.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from tocsin.cli.output import table
from tocsin.logs import read_events
from tocsin.respond import backtest, learn, read_incidents
from tocsin.respond.evaluation.scoring import median_delay

LEVELS = ("full", "stealthy", "slow", "late")


def main(folder):
    sites = sorted(path.name.partition(".")[0] for path in (folder / "full").iterdir())
    windows = read_incidents(folder / "incidents.csv")
    first = pl.read_csv(folder / "first_evidence.csv", try_parse_dates=True)
    first = {(site, level): time.timestamp() for site, level, time in first.rows()}
    attack = {w.site: w for w in windows if w.kind == "intrusion"}

    def path(site, level="full"):
        return folder / level / f"{site}.csv.gz"

    def score(policies, title, baselines=False):
        delays, false_alarms, weeks = defaultdict(list), defaultdict(lambda: np.zeros(len(LEVELS), int)), 0.0
        for site in sites:
            for k, level in enumerate(LEVELS):
                result = backtest(
                    policies[site], path(site, level), windows, site_per_file=True, curves=False
                )
                weeks += result.quiet_weeks * (level == "full")
                for name, rule in {title: result.ours, **(result.baselines if baselines else {})}.items():
                    since = None if rule.delays[0] is None else attack[site].start + rule.delays[0]
                    delays[name, level].append(since and max(0.0, since - first[site, level]))
                    false_alarms[name][k] += rule.score.false_alarms
        for name, counts in false_alarms.items():
            cells = []
            for level in LEVELS:
                caught, median = (
                    sum(d is not None for d in delays[name, level]),
                    median_delay(delays[name, level]),
                )
                cells.append(f"{caught}" + ("" if median is None else f", {median:,.0f} s"))
            rows.append([name, counts.max(), *cells])
        return weeks

    def others(site):
        return [path(other) for other in sites if other != site]

    def own_days(site):
        events = read_events([path(site)])
        return events.filter(pl.col("time").dt.epoch("s") < attack[site].start)

    rows = []
    weeks = score({s: learn(others(s), site_per_file=True) for s in sites}, "Tocsin", baselines=True)
    score({s: learn(others(s), windows, site_per_file=True) for s in sites}, "Tocsin, with labels")
    score({s: learn(own_days(s)) for s in sites}, "Tocsin, own days before the attack")
    score({s: learn(path(s)) for s in sites}, "Tocsin, own log with its attack")
    print(f"Intrusions caught of {len(sites)}, and the median delay from the first evidence.")
    print(table(["rule", f"false incidents in {weeks:.2f} weeks (worst level)", *LEVELS], rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
