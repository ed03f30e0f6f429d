"""Time the network simulator beside NASim, and measure its defenders.

    python benchmarks/netsim.py DATA [speed] [scaling] [reference] [defenders]

DATA holds netsim/, with Yawning Titan's modes and networks. NASim is timed if it can be imported. Speeds are the
best of five, in CPU time on one core, unless a line says otherwise.
"""

import json
import math
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from gymnasium.vector import AutoresetMode

from tocsin.cli.output import table
from tocsin.netsim import DuelEnv, NetworkEnv, NetworkVectorEnv, compare, connected, load_mode, simulate


def best_rate(
    run: Callable[[], float], clock: Callable[[], float] = time.process_time, tries: int = 5
) -> float:
    """Steps a second. `run` returns how many it made, and its first call is not timed."""
    run()
    rates = []
    for _ in range(tries):
        started = clock()
        rates.append(run() / (clock() - started))
    return max(rates)


def single(env, steps: int = 20_000) -> Callable[[], float]:
    def run() -> float:
        env.reset(seed=0)
        for action in np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist():
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    return run


def batched(env: NetworkVectorEnv, steps: int = 500_000) -> Callable[[], float]:
    """Drawing the actions is timed too. A call that only restarts a game is not counted as a step."""
    rng, calls = np.random.default_rng(0), max(1, steps // env.num_envs)
    restarts_take_a_call = env.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP
    env.reset(seed=0)

    def run() -> float:
        ends = sum(
            np.count_nonzero(env.step(rng.integers(env.single_action_space.n, size=env.num_envs))[2])
            for _ in range(calls)
        )
        return calls * env.num_envs - ends * restarts_take_a_call

    return run


def duel(env: DuelEnv, steps: int = 5000) -> Callable[[], float]:
    def run() -> float:
        rng = np.random.default_rng(0)
        for red, blue in rng.integers(
            [env.action_space(side).n for side in ("red", "blue")], size=(steps, 2)
        ):
            if not env.agents:
                env.reset()
            env.step({"red": red, "blue": blue})
        return steps

    return run


def speed(folder: Path) -> None:
    game = folder / "mode_default.json", folder / "net_default18.json"
    runs = {
        f"vector environment, {size} games": batched(NetworkVectorEnv(*game, size))
        for size in (64, 256, 1024)
    }
    runs["the same, autoreset in the same step"] = batched(
        NetworkVectorEnv(*game, 1024, autoreset_mode="SameStep")
    )
    runs["the same, per-node observations"] = batched(NetworkVectorEnv(*game, 1024, observation="nodes"))
    runs["single environment"] = single(NetworkEnv(*game))
    runs["PettingZoo environment"] = duel(DuelEnv(*game))
    runs["simulate, no observations"] = lambda: simulate(*game, "random", 20_000).lengths.sum()
    runs["simulate, rollout defender"] = lambda: simulate(*game, "rollout", 3).lengths.sum()
    rows = [[name, round(best_rate(run))] for name, run in runs.items()]
    try:
        import nasim

        for name in ("medium", "tiny"):  # one at a time, as they share state
            env = nasim.make_benchmark(name, 0)
            rows.append([f"NASim, {name} ({len(env.scenario.hosts)} hosts)", round(best_rate(single(env)))])
    except ImportError as error:
        print(f"NASim is left out: {error}")
    one_step = batched(NetworkVectorEnv(*game, 4096), 4096)
    for count in (os.cpu_count(), 1):
        os.environ["TOCSIN_CORES"] = str(count)
        rate = best_rate(one_step, time.perf_counter, 3000)
        rows.append([f"4096 games on {count} cores, best step in wall time", round(rate)])
    print(table(["interface", "steps a second"], rows))


def scaling(folder: Path) -> None:
    rows = []
    for nodes in (10, 100, 1000, 10_000):
        network = connected(nodes, 4 / nodes)
        size, row = nodes + len(network.edges), [nodes, len(network.edges)]
        for name in ("default", "allactions"):
            mode = load_mode(folder / f"mode_{name}.json").model_dump()
            mode["attacker"]["natural_spread"] = {}
            env = NetworkVectorEnv(mode, network, 40_000 // nodes, observation="nodes")
            rate = best_rate(batched(env, 4_000_000 // nodes))
            row += [round(rate), 1e9 / rate / size]
        rows.append(row)
    print(
        table(
            ["nodes", "edges", "default: steps/s", "ns an item", "all actions: steps/s", "ns an item"], rows
        )
    )


def reference(folder: Path) -> None:
    rows = []
    for row in json.loads((folder / "reference-statistics.json").read_text()):
        mode = load_mode(folder / row["mode"]).model_dump()
        near, far = mode["attacker"]["natural_spread"].values()
        mode["attacker"]["natural_spread"] = {
            "connected": far,
            "unconnected": near,
        }  # as Yawning Titan plays it
        result = simulate(mode, folder / row["network"], row["defender"], 100_000)
        pairs = [(getattr(result, key), row[key]) for key in ("length", "reward", "win_rate")]
        pairs += [(result.compromised_at[int(step)], each) for step, each in row["compromised_at"].items()]
        gaps = [abs(a.mean - b["mean"]) / (math.hypot(a.se, b["se"]) or 1) for a, b in pairs]
        rows.append(
            [row["mode"], row["network"], row["defender"], *np.round([*gaps[:3], max(gaps[3:])], 1).tolist()]
        )
    print(table(["mode", "network", "defender", "length", "reward", "wins", "worst count"], rows))


def defenders(folder: Path) -> None:
    """The two long modes take five minutes each."""
    names, network = ["random", "idle", "heuristic", "ppo", "rollout"], folder / "net_default18.json"
    games = [(mode, "office", 100) for mode in ("standard", "deception", "waves", "containment")]
    counts = {"dcbo": 100, "allactions": 100, "default": 600, "lowskill": 600}
    games += [(folder / f"mode_{mode}.json", network, count) for mode, count in counts.items()]
    print("mode", *names, "rollout less heuristic", sep=" | ")
    for mode, graph, count in games:
        found = compare(mode, graph, names, count, seed=8).results
        gain = found["rollout"].gain(found["heuristic"])
        print(Path(mode).stem, *(found[name].reward for name in names), gain, sep=" | ", flush=True)


if __name__ == "__main__":
    os.environ["TOCSIN_CORES"] = "1"
    parts = {part.__name__: part for part in (speed, scaling, reference, defenders)}
    for wanted in sys.argv[2:] or parts:
        parts[wanted](Path(sys.argv[1]) / "netsim")
