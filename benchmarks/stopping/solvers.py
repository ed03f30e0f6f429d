"""The stopping solvers: python benchmarks/stopping/solvers.py DATA [PART...] [--csle PYTHON]

DATA holds stopping/. The parts are exact, simulator, t-spsa, rollout and ppo. Times are CPU time on one core.
"""

import argparse
import os
import subprocess
import time
from pathlib import Path

import numpy as np

from tocsin import stopping
from tocsin.core.config import read_config
from tocsin.stopping.files.models import locate

MODELS = ("single-stop-uniform", "three-stops", "csle-default")


def timed(function, *arguments, **options):
    started = time.process_time()
    return function(*arguments, **options), time.process_time() - started


def models(data):
    return {name: stopping.load_model(data / f"{name}.json") for name in MODELS}


def random_model(seed):
    rng = np.random.default_rng([7, seed])
    stops, size = int(rng.integers(1, 6)), int(rng.integers(2, 100))
    rewards = stopping.Rewards(1, -rng.uniform(1, 10), -rng.uniform(0, 10, stops), rng.uniform(0, 20, stops))
    ends = stopping.Ends(*rng.uniform(0, 0.3, (2, stops)) * rng.integers(2))
    discount, onset = rng.choice([0.95, 0.99, 1.0]), 10 ** rng.uniform(-2.3, -0.5)
    return stopping.StoppingModel(stops, discount, onset, *rng.dirichlet(np.ones(size), 2), rewards, ends)


def measured_poster(data):
    """The poster's model, with the testbed's severe alerts and warnings."""
    spec, table = read_config(locate("poster")), str(data / "testbed-histograms.csv")
    for name, metric in (("severe alerts", "num_new_severe_alerts"), ("warnings", "num_new_warning_alerts")):
        spec["observations"]["counters"][name] = {"histograms": table, "metric": metric}
    return stopping.parse_model(spec)


def exact(data, _):
    for name, model in models(data).items():
        runs = [timed(stopping.solve_exact, model) for _ in range(9)]
        found, seconds = runs[0][0], np.median([seconds for _, seconds in runs])
        width = (found.upper_bound - found.lower_bound) / abs(found.value)
        print(
            f"{name}: {found.lower_bound:.7g} to {found.upper_bound:.7g} ({width:.4%}), "
            f"thresholds {np.round(found.thresholds, 4)}, {1000 * seconds:.1f} ms"
        )


def simulator(data, csle):
    model = models(data)["csle-default"]
    policy = stopping.BeliefPolicy.from_thresholds([0.5] * 3)

    def batch():
        return stopping.simulate(model, policy, 2_000_000).steps

    def vector():
        env = stopping.StoppingVectorEnv(model, 4096, autoreset_mode="SameStep")
        seen = env.reset(seed=0)[0]
        for _ in range(2000):
            seen = env.step(seen[:, 0] > 0.5)[0]
        return 4096 * 2000

    def single():
        env = stopping.StoppingEnv(model)
        seen = env.reset(seed=0)[0]
        for _ in range(200_000):
            seen, _, ended, cut, _ = env.step(int(seen[0] > 0.5))
            if ended or cut:
                seen = env.reset()[0]
        return 200_000

    def peer():
        command = ["unshare", "-rn", csle, Path(__file__).with_name("peer.py")]
        return float(
            subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1]
        )

    theirs = max(peer() for _ in range(3)) if csle else np.nan
    print(f"CSLE: {theirs:,.0f} steps a second")
    for run in (batch, vector, single):
        rate = max(np.divide(*timed(run)) for _ in range(3))
        print(f"{run.__name__}: {rate:,.0f} steps a second, {rate / theirs:,.0f} times CSLE")


def spsa(data, _):
    groups = {name: [model] * 20 for name, model in models(data).items()}
    groups["100 random models"] = [random_model(seed) for seed in range(100)]
    stopping.learn_spsa(random_model(0), steps=1000)
    for name, group in groups.items():
        gaps, times = [], []
        for seed, model in enumerate(group):
            run, seconds = timed(stopping.learn_spsa, model, seed)
            best = stopping.solve_exact(model).upper_bound
            gaps.append((best - stopping.evaluate(model, run.policy)) / abs(best))
            times.append(seconds)
        print(
            f"{name}: {np.less(gaps, 0.01).sum()} of {len(gaps)} within 1%; median gap {np.median(gaps):.3%}, "
            f"widest {max(gaps):.3%}; median {np.median(times):.2f} s, longest {max(times):.2f} s"
        )


def rollout(data, _):
    for name, model in models(data).items():
        study = stopping.solve(model, "rollout", rounds=2)
        run = study.runs[0]
        print(f"{name}: by round {run.curve.round(3)}, optimum {study.exact.value:.5g}, {run.seconds:.2f} s")


def ppo(data, _):
    for name, model in (
        ("poster", stopping.load_model("poster")),
        ("measured poster", measured_poster(data)),
    ):
        study, seconds = timed(stopping.solve, model, "ppo")
        run = study.runs[0]
        print(
            f"{name}: {run.value:.2f} ± {run.se:.2f}, optimum {study.exact.upper_bound:.2f}, "
            f"gap {study.share(run.value):.2%}, {seconds:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    os.environ["TOCSIN_CORES"] = "1"
    parts = {"exact": exact, "simulator": simulator, "t-spsa": spsa, "rollout": rollout, "ppo": ppo}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--csle", help="the Python of a virtual environment that has CSLE")
    given = parser.parse_args()
    for part in given.parts:
        print(f"# {part}")
        parts[part](given.data / "stopping", given.csle)
