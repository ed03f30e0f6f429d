"""How long a user waits for each command, on a usual input and on one ten times as large.

python benchmarks/speed/commands.py [COMMAND...]

The inputs are synthetic, and nothing was tuned on them. A first run has to compile its kernels. The last
column is the same work called again inside a process, as from Python.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import skops.io
from reading import write_eve
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier
from watching import write_sshd

from tocsin.cli.output import table
from tocsin.core.config import read_config
from tocsin.core.examples import EXAMPLES

# The command, and what its usual input is. {n} is 1, or 10 for the large input.
COMMANDS = {
    "events": ("events eve.json", "50 MB of EVE"),
    "learn": ("learn eve.json -o site.json", "the same"),
    "backtest": ("backtest site.json eve.json --report r.html", "the same"),
    "watch": ("watch site.json eve.json --replay", "the same"),
    "learn per source": ("learn auth.log --tz UTC --per source -o source.json", "60,000 lines of sshd"),
    "solve": ("solve model.json", "200 observation values"),
    "solve t-spsa": ("solve model.json --method t-spsa", "the same"),
    "game": ("game game.json", "the same"),
    "simulate": ("simulate --network connected:{n}0,0.05 --defender heuristic --episodes 1000", "10 nodes"),
    "intervene": ("intervene noisy --method dcbo --trials 10 --replicates {n}", "1 replicate"),
    "invest": ("invest graph.csv --source 0.0 --loss 9.0=10 --loss 9.1=5 --budget 20", "900 edges"),
    "triage simulate": (
        "triage simulate rows.csv --label y --team team.json --budget 200 --replicates 2",
        "1,000 rows",
    ),
    "harden audit": ("harden audit model.skops rows.csv --label y --limit {n}00", "100 of those rows"),
}
AGAIN = """
import contextlib, os, sys, time
from tocsin.cli.main import main
for _ in range(2):
    start = time.perf_counter()
    with contextlib.suppress(SystemExit):
        main(sys.argv[1:])
open("seconds", "w").write(str(time.perf_counter() - start))
"""


def write_inputs(folder, n):
    rng = np.random.default_rng(n)
    write_eve(folder / "eve.json", 50_000_000 * n, seed=n)
    write_sshd(folder / "auth.log", 20_000 * n, 12)
    values = np.linspace(0, 1, 200 * n)
    shapes = {"quiet": np.exp(-5 * values), "intrusion": np.exp(-2 * values)}
    observations = {state: (shape / shape.sum()).tolist() for state, shape in shapes.items()}
    for name, example in (("model", "three-stops"), ("game", "seven-stop-game")):
        form = read_config(EXAMPLES / "stopping" / f"{example}.yaml") | {"observations": observations}
        (folder / f"{name}.json").write_text(json.dumps(form))
    width = 20 * n
    edges = {
        (f"{k}.{a}", f"{k + 1}.{b}")
        for k in range(9)
        for a in range(width)
        for b in [a, *rng.integers(width, size=4)]
    }
    graph = pl.DataFrame(sorted(edges), ["from", "to"], orient="row")
    graph.with_columns(probability=rng.uniform(0.2, 1, len(edges))).write_csv(folder / "graph.csv")
    x, y = make_classification(1000 * n, 30, n_informative=10, random_state=n)
    pl.DataFrame(x).with_columns(y=y).write_csv(folder / "rows.csv")
    skops.io.dump(GradientBoostingClassifier(random_state=0).fit(x[:2000], y[:2000]), folder / "model.skops")
    team = [{"name": "junior", "cost": 1, "accuracy": 0.8}, {"name": "senior", "cost": 5, "accuracy": 0.98}]
    (folder / "team.json").write_text(json.dumps({"analysts": team}))
    os.sync()


def wait(folder, *arguments, **environment):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | environment,
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return round(time.perf_counter() - start, 2)


def main(names):
    rows = {name: [name, COMMANDS[name][1]] for name in names}
    for n in (1, 10):
        with tempfile.TemporaryDirectory() as path:
            write_inputs(folder := Path(path), n)
            for name, row in rows.items():
                arguments = COMMANDS[name][0].format(n=n).split()
                if n == 1:
                    row.append(wait(folder, "-m", "tocsin", *arguments, NUMBA_CACHE_DIR=f"{folder}/{name}"))
                wait(folder, "-c", AGAIN, *arguments)
                row += [
                    wait(folder, "-m", "tocsin", *arguments),
                    round(float((folder / "seconds").read_text()), 2),
                ]
    print(
        table(
            ["command", "usual input", "first run", "usual", "in Python", "ten times", "in Python"],
            rows.values(),
        )
    )
    print(f"--help: {min(wait('.', '-m', 'tocsin', '--help') for _ in range(5))} s")


if __name__ == "__main__":
    main(sys.argv[1:] or list(COMMANDS))
