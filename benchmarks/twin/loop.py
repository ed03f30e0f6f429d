"""Run the twin's loop on the built-in network, on two generated ones, and after the clients change.

    python benchmarks/twin/loop.py [company] [mesh] [star] [shifted] [--episodes 48] [--keep DIR]

Each takes about as long as `tocsin twin loop`.
"""

import argparse
import pickle
import time
from pathlib import Path

from tocsin.twin.loop import LoopScenario, loop

CHANGED = {"load": 2, "mistype": 0.4, "broken_links": 0.12, "odd_requests": 0.1, "wrong_ports": 0.06}
SCENARIOS = {
    "company": {},
    "mesh": {"network": "connected:14,0.15,seed=41"},
    "star": {"network": "star:groups=3,size=4,seed=42"},
    "shifted": {"clients": CHANGED},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SCENARIOS))
    parser.add_argument("--episodes", type=int, default=48)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for each result, pickled")
    options = parser.parse_args()
    for name in options.names:
        started = time.perf_counter()
        found = loop(LoopScenario(**SCENARIOS[name], episodes=options.episodes), options.seed)
        print(f"{name}: {len(found.policy.plans)} hosts, {time.perf_counter() - started:.0f} s")
        scores = found.rules | {f"{rule}, adaptive": score for rule, score in found.adaptive.items()}
        for rule, score in scores.items():
            print(
                rule,
                score.episodes,
                score.cost,
                f"{score.predicted:.0f}",
                f"{score.error:+.0%}",
                sep=" | ",
                flush=True,
            )
        if options.keep:
            (options.keep / f"{name}.pickle").write_bytes(pickle.dumps(found))
