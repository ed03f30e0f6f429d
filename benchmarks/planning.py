"""Time the POMDP solver on classic, stopping and random models, and check its bounds by simulation.

    python benchmarks/planning.py DATA

DATA holds pomdp/. Times are CPU time on one core, without compilation.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tocsin import stopping
from tocsin.cli.output import table
from tocsin.planning import Pomdp, load_pomdp, simulate, solve


def random_model(seed, states, actions, observations):
    rng = np.random.default_rng(seed)
    moves = rng.dirichlet(np.full(states, 0.3), (actions, states))
    sights = rng.dirichlet(np.full(observations, 0.5), (actions, states))
    return Pomdp.of(moves, sights, rng.normal(size=(actions, states)), 0.95)


def timed(model, seconds):
    started = time.process_time()
    found = solve(model, seconds=seconds)
    width = (found.upper_bound - found.lower_bound) / abs(found.lower_bound)
    return found, 100 * width, time.process_time() - started


def named(data):
    models = {path.stem: load_pomdp(path) for path in sorted((data / "pomdp").glob("*.pomdp"))}
    models["host"], rows = load_pomdp("host"), []
    with tempfile.NamedTemporaryFile(suffix=".pomdp") as file:
        for name in ("single-stop-uniform", "csle-default", "three-stops"):
            stopping.export_pomdp(stopping.load_model(name), file.name)
            models[name] = load_pomdp(file.name)
    for name, model in models.items():
        found, width, seconds = timed(model, 30)
        bounds = f"{found.lower_bound:.6g} to {found.upper_bound:.6g}"
        rows.append([name, str(model.emissions.shape), bounds, width, seconds, simulate(found.policy, 2000)])
    print(
        table(["model", "actions, states, observations", "bounds", "width, %", "seconds", "simulated"], rows)
    )


def drawn():
    rows = []
    for shape in (3, 2, 2), (5, 3, 3), (10, 4, 4), (30, 5, 5):
        runs = np.array([timed(random_model(seed, *shape), 4)[1:] for seed in range(100, 108)])
        rows.append([str(shape), int((runs[:, 0] <= 0.1).sum()), *np.median(runs, axis=0), runs[:, 0].max()])
    print(
        table(
            ["states, actions, observations", "of 8, within 0.1%", "width, %", "seconds", "widest, %"], rows
        )
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        solve(load_pomdp("host"))
        named(Path(sys.argv[1]))
        drawn()
