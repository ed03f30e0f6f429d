"""Play `invest`'s hardened networks and decoys in the simulator, beside simple plans.

    python benchmarks/invest/network.py [BUDGET] [DECOYS]

Figures are the steps for which an idle defender lasts in the mode `standard`, with the high-value host left where
the file has it, and then redrawn.
"""

import sys
from dataclasses import replace

import numpy as np

from tocsin import invest
from tocsin.core.intervals import estimate
from tocsin.netsim import load_mode, load_network, simulate

EPISODES = 50_000


def prepared(source):
    """A generated network gets two entries, a high-value host and vulnerabilities, at random."""
    network, rng = load_network(source), np.random.default_rng(0)
    if not any(host.entry for host in network.hosts):
        places = rng.permutation(len(network.hosts))
        hosts = [
            replace(
                host,
                entry=k in places[:2],
                high_value=k == places[2],
                vulnerability=round(rng.uniform(0.3, 0.8), 2),
            )
            for k, host in enumerate(network.hosts)
        ]
        network = replace(network, hosts=tuple(hosts))
    return network


def main(budget=1.0, decoys=2):
    standard, rng = load_mode("standard").model_dump(), np.random.default_rng(0)

    def lost(network, redraw, episodes=EPISODES, seed=0):
        return simulate(standard | {"redraw": redraw}, network, "idle", episodes, seed=seed).lengths

    print("network | redrawn | as it is | even | entries | invest | random decoys | invest's decoys")
    for source in ("office", "company", "plant", "connected:30,0.05,seed=7"):
        network = prepared(source)
        names, entries = (
            [host.name for host in network.hosts],
            [host.name for host in network.hosts if host.entry],
        )
        plan = invest.study(
            invest.load_scenario(invest.from_network(network), budget=float(budget)), compare=False
        )
        plans = {}, *({name: float(budget) / len(some) for name in some} for some in (names, entries))
        hardened = [
            invest.harden(network, each)
            for each in (*plans, {e.control: e.amount for e in plan.investments()})
        ]
        drawn = [rng.choice(len(network.edges), int(decoys), replace=False) for _ in range(40)]
        lured = invest.with_decoys(network, invest.choose_decoys(network, int(decoys)))
        for redraw in ([], ["high_value"]):
            by_chance = [
                lost(invest.with_decoys(network, each), redraw, 500, k).mean() for k, each in enumerate(drawn)
            ]
            found = [*(lost(each, redraw) for each in hardened), by_chance, lost(lured, redraw)]
            print(source, redraw, *map(estimate, found), sep=" | ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
