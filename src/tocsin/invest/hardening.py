"""From a plan back to a simulator's network: lower vulnerabilities, and decoys on the likely attacks' way."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from tocsin.core.errors import TocsinError
from tocsin.core.files import AnyPath, write_text
from tocsin.invest.formats.networks import SKILL, node_names, vulnerabilities
from tocsin.invest.studies import InvestmentStudy
from tocsin.netsim.network import Host, Network, attack_chance


def harden(network: Network, spending: Mapping[str, float], skill: float = SKILL) -> Network:
    """Give each host the vulnerability at which an attack has the chance that this spending on it buys.

    >>> network = Network((Host("web", 0.8),), ())
    >>> attack_chance(0.5, harden(network, {"web": math.log(36 / 24)}).hosts[0].vulnerability) == 24 / 101
    True
    """
    hosts, lowest = [], network.placement.vulnerability[0]
    for host, name, before in zip(network.hosts, node_names(network), vulnerabilities(network), strict=True):
        wanted = attack_chance(skill, before) * math.exp(-spending.get(name, 0))
        options = [
            before,
            *(hundredths / 100 for hundredths in range(int(100 * before), math.ceil(100 * lowest) - 1, -1)),
        ]
        hosts.append(
            replace(
                host, vulnerability=min(options, key=lambda each: abs(attack_chance(skill, each) - wanted))
            )
        )
    return replace(
        network,
        hosts=tuple(hosts),
        placement=network.placement.model_copy(update={"redraw_vulnerabilities": False}),
    )


def with_decoys(network: Network, edges: Sequence[int]) -> Network:
    """Split each of these edges with a host that looks like any other, and is worth nothing."""
    hosts, links, names = list(network.hosts), list(network.edges), node_names(network)
    for edge in edges:
        a, b = links[edge]
        links[edge] = a, len(hosts)
        links.append((len(hosts), b))
        hosts.append(
            Host(f"decoy {names[a]}/{names[b]}", sum(network.placement.vulnerability) / 2, value=0.0)
        )
    return replace(network, hosts=tuple(hosts), edges=tuple(links))


def choose_decoys(
    network: Network, count: int, losses: Mapping[str, float] | None = None, skill: float = SKILL
) -> list[int]:
    """The edges for `count` decoys, one at a time, each where it takes most from the attacks on the assets.

    Attacks are summed over all routes, with their chances raised to a power, so that the likeliest count most.
    The likeliest alone would not do: where two routes tie, a decoy on either would seem to gain nothing.
    """
    if not 0 <= count <= len(network.edges):
        raise TocsinError(f"found {count:,} decoys; expected 0 to {len(network.edges):,}, one for each edge")
    tails, heads = (
        np.array([*network.edges, *(ends[::-1] for ends in network.edges)], np.int64).reshape(-1, 2).T
    )
    chances = np.array([attack_chance(skill, each) for each in vulnerabilities(network)])
    decoy = attack_chance(skill, sum(network.placement.vulnerability) / 2)
    power = max(
        2, math.log(2 * np.bincount(tails).max(initial=1)) / -math.log(chances.max())
    )  # so the sum converges
    starts = chances**power * [host.entry for host in network.hosts]
    stakes = [
        losses.get(name, 0) if losses else host.high_value
        for name, host in zip(node_names(network), network.hosts, strict=True)
    ]
    weights, chosen = chances[heads] ** power, list[int]()
    for _ in range(count):
        moves = csr_array((weights, (tails, heads)), (len(starts), len(starts)))
        reach, threat = starts, (prizes := np.power(stakes, power))
        for _ in range(min(len(starts), 200)):
            reach, threat = starts + reach @ moves, prizes + moves @ threat
        carried = (reach[tails] * weights * threat[heads]).reshape(2, -1).sum(axis=0)
        carried[chosen] = -1
        chosen.append(int(carried.argmax()))
        weights.reshape(2, -1)[:, chosen[-1]] *= decoy**power
    return chosen


def write_hardened(source: AnyPath, study: InvestmentStudy, decoys: int, path: AnyPath) -> list[str]:
    """Write the network that `study` was about, with its plan carried out. Returns the decoys' names."""
    import yaml

    from tocsin.netsim import load_network

    if "at best" not in study.scenario.graph.kinds:
        raise TocsinError("only a simulator's network can be written back; use -o for an allocation", source)
    spending, losses = Counter[str](), Counter[str]()
    for each in study.investments():
        spending.update({each.control: each.amount})
    for defender in study.scenario.defenders:
        losses.update(defender.losses)
    network = harden(load_network(source), spending)
    lured = with_decoys(network, choose_decoys(network, decoys, losses))
    write_text(
        path, yaml.safe_dump(lured.to_dict(), sort_keys=False, default_flow_style=None, allow_unicode=True)
    )
    return [host.name for host in lured.hosts[len(network.hosts) :]]
