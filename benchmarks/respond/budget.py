"""Does the stated interval hold the rate of false incidents on later logs?

    python benchmarks/respond/budget.py FOLDER

Each real data set is cut in two at several points. The policy learns from the earlier part with no labels, and
is replayed on the later one, where labelled attacks are left out of the count.
"""

import logging
import sys
from pathlib import Path

import polars as pl

from tocsin.cli.output import table
from tocsin.logs import ReadOptions, read_events
from tocsin.respond import Window, backtest, learn, read_incidents

CUTS = (0.3, 0.4, 0.5, 0.6, 0.7)


def data_sets(folder):
    """Each one's name, events, labels and `per`."""
    windows = read_incidents(folder / "ait/incidents.csv")
    for path in sorted((folder / "ait/full").iterdir()):
        site = path.name.partition(".")[0]
        yield f"AIT {site}", read_events([path]), [w for w in windows if w.site == site], "site"
    for name in ("dedale_quiet", "ait_wazuh", "ait_suricata", "ait_aminer"):
        path = folder / f"labelled/{name}.csv.gz"
        attacks = pl.read_csv(path, try_parse_dates=True).filter(attack=1)["time"].dt.epoch("s").unique()
        yield name, read_events([path]), [Window(time - 60, time + 60, "ignore") for time in attacks], "site"
    for name, year in (("elastic_auth", 2017), ("rootly_openssh", 2025)):
        options = ReadOptions(tz="UTC", year=year)
        yield name, read_events(list(folder.glob(f"logs/sshd/{name}*")), options), [], "source"


def main(folder):
    logging.disable(logging.WARNING)
    rows, held, cases, incidents, weeks = [], 0, 0, 0, 0.0
    for name, events, labels, per in data_sets(folder):
        start, end, cells = events["time"].min(), events["time"].max(), []
        for cut in CUTS:
            earlier = pl.col("time") < start + cut * (end - start)
            policy = learn(events.filter(earlier), per=per).model_copy(update={"baselines": {}})
            later = backtest(policy, events.filter(~earlier), labels, curves=False)
            stated, count = policy.ladder[0].false_alarms, later.ours.score.false_alarms
            rate = count / later.quiet_weeks
            holds = stated.low <= rate <= stated.high
            held, cases = held + holds, cases + 1
            incidents, weeks = incidents + count, weeks + later.quiet_weeks
            cells.append(f"{rate:.2g} ({stated.per_week:.1f}; to {stated.high:.0f})" + " MISS" * (not holds))
        rows.append([name, f"{(end - start).total_seconds() / 86400:.0f}", *cells])
    print("False incidents a week later on (the stated rate; the top of its interval), on a budget of 1.")
    print(table(["data", "days", *(f"cut at {cut:.0%}" for cut in CUTS)], rows))
    print(f"The interval held in {held} of {cases} cases. In all: {incidents} in {weeks:.1f} weeks.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
