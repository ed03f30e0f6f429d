"""The decomposition by host: against the joint optimum on three hosts, at scale, and with rollout on top.

    python benchmarks/twin/hosts.py POLICY [joint] [scale] [rollout]

POLICY is from `tocsin twin loop -o`, and gives the identified model. No twin is started.
"""

import itertools
import sys
import time
from dataclasses import replace
from functools import cache, reduce
from types import SimpleNamespace

import numpy as np
from threadpoolctl import threadpool_limits

from tocsin.core.intervals import estimate
from tocsin.planning import Policy, Pomdp
from tocsin.planning import play as play_pomdp
from tocsin.planning.observed import optimal_values
from tocsin.twin.loop import LoopScenario, NetworkPolicy, Rollout, Simulator, load_policy, load_site, play
from tocsin.twin.loop import site as s
from tocsin.twin.loop.hosts import COMPROMISED, DISCOUNT, STATES


def point_based(model, visited, size=400, sweeps=70):
    """Value iteration at well-spread beliefs. `solve` cannot close its bounds on a model of this size."""
    chosen, distances = [0], np.full(len(visited), np.inf)
    while len(chosen) < size:
        distances = np.minimum(distances, np.abs(visited - visited[chosen[-1]]).sum(axis=1))
        chosen.append(
            int(np.random.default_rng(len(chosen)).choice(len(visited), p=distances / distances.sum()))
        )
    beliefs, sights, rows = visited[chosen], model.emissions[0], np.arange(size)
    after = np.einsum("ans,sz->anzs", beliefs @ model.transitions, sights).astype(np.float32)
    vectors = optimal_values(model) - 10
    for _ in range(sweeps):
        vectors = np.unique(vectors, axis=0)
        worths = after.reshape(-1, len(sights)) @ vectors.T.astype(np.float32)
        picks = worths.argmax(axis=1).reshape(after.shape[:3])
        actions = (
            model.rewards @ beliefs.T + DISCOUNT * worths.max(axis=1).reshape(picks.shape).sum(axis=2)
        ).argmax(axis=0)
        later = np.einsum("nzs,sz->ns", vectors[picks[actions, rows]], sights)
        vectors = model.rewards[actions] + DISCOUNT * np.einsum(
            "nst,nt->ns", model.transitions[actions], later
        )
    return Policy(model, vectors, actions)


def joint(policy):
    """A chain of three hosts, one action at a time. Jointly, a host is attacked only from a neighbour that is held."""
    nodes = {
        "web": {"entry": True, "vulnerability": 0.7},
        "cache": {"weakness": "redis"},
        "db": {"high_value": True},
    }
    site = load_site(
        LoopScenario(network={"nodes": nodes, "edges": [["web", "cache"], ["cache", "db"]]}, at_once=1)
    )
    split = {caution: NetworkPolicy.learn(site, policy.counts, caution) for caution in (1, 2, 4)}
    own, wiring, model = split[1], site.flows, policy.model
    appetite = model.appetites.mean(axis=0)[wiring.lure]
    starts = appetite / np.bincount(wiring.source, appetite)[wiring.source] * model.acts[:, s.FOOTHOLD].mean()
    states, frees = list(itertools.product(range(len(STATES)), repeat=3)), tuple(map(tuple, model.frees))
    choices = [
        (0, 0, 0),
        *(tuple(a * (h == k) for k in range(3)) for h in range(3) for a in range(1, len(s.ACTIONS))),
    ]

    @cache
    def local(host, neighbours):
        problem, ins = own.plans[host].problem, (wiring.target == host) & np.isin(wiring.source, neighbours)
        data = starts[wiring.first[host]] * site.scenario.costs.data * site.values[host] / own.units[host]
        return replace(problem, pressure=problem.pressure * (host == 0) + starts[ins].sum(), harm=data).pomdp(
            frees
        )

    moves, rewards = np.empty((len(choices), len(states), len(states))), np.empty((len(choices), len(states)))
    for (a, actions), (i, state) in itertools.product(enumerate(choices), enumerate(states)):
        free = tuple(
            h for h in range(3) if state[h] >= COMPROMISED and actions[h] not in (s.ISOLATE, s.RESTORE)
        )
        parts = [local(h, free) for h in range(3)]
        moves[a, i] = reduce(np.kron, [parts[h].transitions[actions[h], state[h]] for h in range(3)])
        rewards[a, i] = sum(own.units[h] * parts[h].rewards[actions[h], state[h]] for h in range(3))
    sights = reduce(np.kron, [local(h, ()).emissions[0] for h in range(3)])
    whole = Pomdp.of(moves, [sights] * len(choices), rewards, DISCOUNT, np.eye(len(states))[0])

    def cost(action):
        totals = np.zeros(4000)
        for t, step in zip(
            range(130),
            play_pomdp(SimpleNamespace(model=whole, action=action), 4000, np.random.default_rng(0)),
            strict=False,
        ):
            totals -= DISCOUNT**t * (step.beliefs * rewards[step.actions]).sum(axis=1)
        return totals

    def by_host(each):
        def action(beliefs):
            cube = beliefs.reshape(-1, *[len(STATES)] * 3)
            marginals = np.stack([cube.sum(axis=others) for others in ((2, 3), (1, 3), (1, 2))], axis=1)
            marginals[..., COMPROMISED] += marginals[..., -1]
            chosen = each.decide(marginals)
            return (chosen + (chosen > 0) * (len(s.ACTIONS) - 1) * np.arange(3)).sum(axis=1)

        return action

    visited = play_pomdp(SimpleNamespace(model=whole, action=by_host(own)), 200, np.random.default_rng(1))
    beliefs = np.concatenate([step.beliefs for step in itertools.islice(visited, 60)])
    best = cost(point_based(whole, beliefs).action)
    print(
        f"joint, point-based: {estimate(best)}; with the state seen: {-optimal_values(whole)[:, 0].max():.2f}"
    )
    for caution, each in split.items():
        costs = cost(by_host(each))
        print(
            f"caution {caution}: {estimate(costs)}; more by {estimate(100 * (costs - best) / best.mean())} %"
        )


def scale(policy):
    site = load_site("connected:1000,0.003,seed=1")
    NetworkPolicy.learn(policy.site, policy.counts)
    started = time.process_time()
    large = NetworkPolicy.learn(site, policy.counts, 4)
    print(
        f"1,000 hosts in {time.process_time() - started:.1f} s, as {len(set(large.plans))} distinct problems"
    )
    for each in (policy, large):
        world, episodes = Simulator(each.site, each.model), 20_000 // len(each.plans)
        for name, rule in (
            ("no defence", lambda games: 0 * games.hosts["action"][:, :-1].astype(int)),
            ("policy", each),
        ):
            play(world, rule, 2)
            started = time.process_time()
            costs = play(world, rule, episodes)
            rate = episodes * each.site.scenario.steps / (time.process_time() - started)
            print(f"{len(each.plans)} hosts, {name}: cost {estimate(costs)}, {rate:,.0f} steps a second")


def rollout(policy):
    world, started = Simulator(policy.site, policy.model), time.process_time()
    own, planned = (play(world, rule, 60) for rule in (policy, Rollout(policy, np.random.default_rng(0))))
    each = (time.process_time() - started) / 60 / policy.site.scenario.steps
    print(
        f"policy {estimate(own)}; with rollout {estimate(planned)}; gain {estimate(own - planned)}; {each * 1e3:.1f} ms"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (joint, scale, rollout)}
    for wanted in sys.argv[2:] or parts:
        threadpool_limits(1)
        parts[wanted](load_policy(sys.argv[1]))
