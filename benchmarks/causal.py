"""Causal optimisation against BO, random search and Optuna's GP sampler.

    python benchmarks/causal.py [regret] [trials] [optuna] [wrong] [bandit] [cyber] [intervals] [scale]

It needs no data. The part `optuna` needs that package, and PyTorch. Times are CPU time, on one core.
"""

import os
import sys
import time
import warnings
from functools import partial

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from tocsin.causal import ModelWorld, Study, intervene, load_problem, random_problem
from tocsin.causal.space import Space
from tocsin.cli.output import table
from tocsin.core.intervals import estimate
from tocsin.core.seeds import generator

REPLICATES, BUDGET = 20, 25
NAMED = ("stationary", "noisy", "missing", "independent", "nonstationary")
RANDOM = {
    "random": {},
    "random, 20 series": {"series": 20},
    "random, 2 confounders": {"confounders": 2},
    "random, 5 controls": {"variables": 7, "controls": 5},
    "random, 3 slices": {"slices": 3, "series": 30},
}
METHODS = ("dcbo", "cbo", "bo-sets", "bo-pomis", "bo", "bo-carry", "random")


def run(problem, method, **options):
    if method == "bo-pomis":
        world = ModelWorld(problem.changed(sets="pomis"))
        return intervene(world, "bo-sets", **options).result
    return intervene(problem, method, **options).result


def cases(name):
    """Problems, each with its replicates and the regret to reach in a slice."""
    if name in NAMED:
        return [(load_problem(name), REPLICATES, 0.05)]
    problems = [random_problem(seed, **RANDOM[name]) for seed in range(REPLICATES)]
    return [(problem, 1, 0.05 * blind_regret(problem)) for problem in problems]


def blind_regret(problem):
    """The mean regret, in the first slice, of setting every control at random."""
    world, rng = ModelWorld(problem), generator(0)
    blind = [{name: rng.uniform(*c.bounds) for name, c in problem.controls.items()} for _ in range(200)]
    best = world.truth(world.optimum([], greedy=True)).mean()
    return float(np.mean([world.truth([each]) for each in blind]) - best)


def regret():
    rows = []
    for name in NAMED:
        cells = []
        for method in METHODS:
            result = run(load_problem(name), method, trials=10, replicates=REPLICATES)
            cells.append(f"{result.total_regret.mean:.3f} ± {result.total_regret.se:.3f}")
        rows.append([name, *cells])
    print(table(["regret, 10 trials a slice", *METHODS], rows))
    for method in ("dcbo", "cbo", "bo"):
        started = time.process_time()
        result = run(load_problem("stationary"), method, trials=10, replicates=REPLICATES)
        spent = (time.process_time() - started) / REPLICATES
        print(
            f"stationary, {method}: {result.seconds:.3f} s a replicate; {spent:.3f} s of CPU with the scoring"
        )


def trials():
    """Trials, and cost, a slice to reach the regret. A slice that never does counts one trial more than it had."""
    for name in (*NAMED, *RANDOM):
        cells, problems = [], cases(name)
        for method in METHODS:
            if method in ("cbo", "bo-carry") and problems[0][0].slices == 1:  # the same as dcbo and bo-sets
                continue
            if name in ("noisy", "missing") and method not in ("dcbo", "cbo"):  # the same as on stationary
                continue
            needed, costs = [], []
            for seed, (problem, replicates, goal) in enumerate(problems):
                for each in run(problem, method, trials=BUDGET, replicates=replicates, seed=seed).replicates:
                    first = np.where(
                        (each.curve <= goal).any(axis=1), (each.curve <= goal).argmax(axis=1), BUDGET
                    )
                    needed.append(first + 1)
                    costs.append(each.costs[np.arange(len(first)), np.minimum(first, BUDGET - 1)])
            cells.append([method, *summarise(needed), float(np.mean(costs))])
        print(table([name, "trials", "never", "cost"], cells), end="\n\n", flush=True)


def summarise(needed):
    return str(estimate(np.mean(needed, axis=1))), f"{np.mean(np.array(needed) > BUDGET):.0%}"


def optuna():
    """Optuna gets perfect earlier choices, and the easier of two spaces: all controls at once where that can
    reach the goal, and else the same sets. Its GP starts after 3 trials, not its default of 10."""
    for name in ("stationary", "independent", "nonstationary", *RANDOM):
        started, needed = time.process_time(), []
        for number, (problem, replicates, goal) in enumerate(cases(name)):
            world, chosen, slices = ModelWorld(problem), [], []
            every = ModelWorld(problem.changed(sets=[list(problem.controls)]))
            for t in range(problem.slices):
                best = world.optimum(chosen, greedy=True)
                enough = world.truth(best)[0, -1] + goal
                easy = world.truth(every.optimum(chosen, greedy=True))[0, -1] <= enough
                search = partial(
                    optuna_trials, world, chosen, [tuple(problem.controls)] if easy else None, enough
                )
                slices.append([search(1000 * number + 10 * k + t) for k in range(replicates)])
                chosen = best
            needed += list(np.transpose(slices))
        each = (time.process_time() - started) / np.minimum(needed, BUDGET).sum()
        print(name, *summarise(needed), f"{each * 1000:.0f} ms a trial", sep="  ", flush=True)


def optuna_trials(world, chosen, sets, enough, seed):
    import optuna
    import torch

    torch.set_num_threads(1)  # a second would spin, and count against it
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    sampler = optuna.samplers.GPSampler(seed=seed, n_startup_trials=3, deterministic_objective=True)
    study, sets = optuna.create_study(sampler=sampler), sets or Space(world.problem).sets
    for number in range(1, BUDGET + 1):
        trial = study.ask()
        values = {name: trial.suggest_float(name, *c.bounds) for name, c in world.problem.controls.items()}
        names = sets[trial.suggest_categorical("set", range(len(sets)))]
        outcome = world.truth([*chosen, {name: values[name] for name in names}])[0, -1]
        if outcome <= enough:
            return number
        study.tell(trial, outcome)
    return BUDGET + 1


def wrong():
    """Each random model is given the graph of another. Regret is a share of that of a blind guess."""
    shares = {"right graph": [], "wrong graph": [], "bo": [], "bo-sets, right graph": []}
    for seed, (problem, _, goal) in enumerate(cases("random")):
        misled = problem.changed(edges=random_problem(seed + REPLICATES).graph.edges)
        runs = ((problem, "cbo"), (misled, "cbo"), (problem, "bo"), (problem, "bo-sets"))
        for own, (given, method) in zip(shares.values(), runs, strict=True):
            own.append(
                run(given, method, trials=80, replicates=1, seed=seed).replicates[0].curve[0] * 0.05 / goal
            )
    marks = [5, 10, 20, 40, 80]
    rows = [[name, *(f"{np.mean(own, axis=0)[k - 1]:.2%}" for k in marks)] for name, own in shares.items()]
    print(table(["after trials", *map(str, marks)], rows))


def bandit():
    problem = load_problem("confounded-bandit")
    blind = problem.changed(simulation=problem.simulation.model_dump() | {"series": 0})
    arms = {"POMIS, observations": problem, "POMIS": blind}
    arms |= {rule: blind.changed(sets=rule) for rule in ("mis", "all")}
    for name, given in arms.items():
        result = run(given, "bandit", trials=1000, replicates=REPLICATES)
        print(f"{name}: cumulative regret {estimate([each.played.sum() for each in result.replicates])}")


def cyber():
    from tocsin.netsim.scenario import CyberWorld, cyber_problem

    world, marks = CyberWorld(cyber_problem()), [1, 5, 10, 20, 30]
    found = intervene(world, "dcbo", trials=30, replicates=REPLICATES, against=["bo", "random"])
    best = world.optimum([])
    print(f"best: {found.optimum:.0f}; the search's: {[best[span[0]] for span in world.problem.spans]}")
    for setting in ({}, {"P": 0, "I": 0}, {"P": 1, "I": 0}, {"P": 0, "I": 1}):
        print(f"always {setting}: {world.truth([setting] * 25).sum(axis=1).mean():.0f}")
    curves = {name: np.array([run.curve[0] for run in r.replicates]) for name, r in found.results.items()}
    rows = [
        [name, *(str(estimate(curves[name][:, k - 1])) for k in marks), str(r.total), r.seconds]
        for name, r in found.results.items()
    ]
    gains = [estimate((curves["bo"] - curves["dcbo"])[:, k - 1]) for k in marks]
    ends = [stats.t.interval(0.95, REPLICATES - 1, gain.mean, gain.se) for gain in gains]
    rows.append(["gain over BO, 95%", *(f"{low:.0f} to {high:.0f}" for low, high in ends), None, None])
    print(table(["regret after", *map(str, marks), "total cost", "seconds"], rows))


def intervals():
    """How often the 95% interval of a study's best trial holds the truth, when outcomes are noisy."""
    held = {"told": [], "not told": []}
    for seed in range(100, 160):
        world, rng = ModelWorld(problem := random_problem(seed)), generator(seed)
        for own, se in zip(held.values(), (0.3, None), strict=True):
            study = Study(problem, world.observe(None, seed), seed=seed)
            for _ in range(12):
                study.tell(world.truth([study.ask().setting]).mean() + rng.normal(0, 0.3), se=se)
            best = study.best()
            own.append(abs(best.outcome.mean - world.truth([best.setting]).mean()) < 1.96 * best.outcome.se)
    print(table(["noise", "held", "studies"], [[name, sum(own), len(own)] for name, own in held.items()]))


def scale():
    """The wait for a first suggestion, which includes the fit, and for one after many trials."""
    rows = []
    for variables, controls, series, count in ((5, 3, 100, 30), (5, 3, 100_000, 299), (12, 6, 1000, 100)):
        problem = random_problem(0, variables=variables, controls=controls, series=series)
        world, rng = ModelWorld(problem), generator(0)
        study, times = Study(problem, world.observe(None, 0)), []
        for told in (0, count):
            for _ in range(told):
                setting = {name: rng.uniform(-2, 2) for name in problem.controls}
                study.tell(world.truth([setting])[0, 0], setting=setting)
            started = time.process_time()
            study.ask()
            times.append(time.process_time() - started)
        rows.append([variables, len(study.space.sets), series, times[0], count, times[1]])
    print(table(["variables", "sets", "series", "first, s", "trials", "next, s"], rows))


if __name__ == "__main__":
    os.environ["TOCSIN_CORES"] = "1"
    parts = {part.__name__: part for part in (regret, trials, optuna, wrong, bandit, cyber, intervals, scale)}
    for wanted in [name for name in sys.argv[1:] if name in parts] or parts:
        print(f"\n{wanted}\n", flush=True)
        with threadpool_limits(1):
            parts[wanted]()
