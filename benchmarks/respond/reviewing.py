"""How far down the console's queue is the real intrusion? On the AIT alert data set, leaving one site out.

    python benchmarks/respond/reviewing.py FOLDER

The budget is a loose two false alarms a day, so that there is a queue to rank.
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from ait import LEVELS

from tocsin.cli.output import table
from tocsin.respond import learn, read_incidents
from tocsin.respond.live import State, watch
from tocsin.respond.live.state import queue

ORDERS = {
    "the queue": lambda incident: 0,
    "most alerts first": lambda incident: -sum(step.count for step in incident.steps),
    "most rules first": lambda incident: -len({step.signature for step in incident.steps}),
    "newest first": lambda incident: -incident.id,
}


def ranked(policy, log):
    with tempfile.TemporaryDirectory() as folder:
        watch(policy, log, replay=True, state=folder)
        with State(folder) as state:
            return [own.incident for own in queue.incidents(state, limit=10**6).rows]


def main(folder):
    attacks = {w.site: w for w in read_incidents(folder / "incidents.csv") if w.kind == "intrusion"}
    places, lengths = defaultdict(list), []
    for site, attack in attacks.items():
        others = [folder / "full" / f"{other}.csv.gz" for other in attacks if other != site]
        policy = learn(others, site_per_file=True, false_alarms="2/day")
        for level in LEVELS:
            lengths.append(len(incidents := ranked(policy, folder / level / f"{site}.csv.gz")))
            for name, key in ORDERS.items():
                order = sorted(sorted(incidents, key=lambda own: -own.id * (name != "the queue")), key=key)
                true = [attack.start <= own.end and own.start <= attack.until for own in order]
                places[name, level].append(str(true.index(True) + 1) if any(true) else "none")
    print(
        f"The place of the first true incident on each site, in queues of {min(lengths)} to {max(lengths)}."
    )
    print(
        table(["order", *LEVELS], [[name, *(" ".join(places[name, k]) for k in LEVELS)] for name in ORDERS])
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
