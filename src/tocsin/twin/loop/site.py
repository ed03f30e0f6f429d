"""The loop's scenario, and the site that it describes: hosts, and the flows between them.

A flow is one source's traffic to one host, or one host's uploads. Sensors report by flow, and blocks act on flows.
"""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from tocsin.core.arrays import Floats, Ints
from tocsin.core.config import Config, Duration, read_config, validate
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.units import MINUTE
from tocsin.netsim.files.networks import NetworkSource, load_network
from tocsin.netsim.network import Host, Network
from tocsin.twin.scenario import Chance

ACTIONS = ("wait", "block", "decoy", "isolate", "rotate", "restore")
WAIT, BLOCK, DECOY, ISOLATE, ROTATE, RESTORE = range(len(ACTIONS))
BLOCK_STEPS, RESTORE_STEPS = 8, 4
LEVELS = ("loud", "quiet")
SERVICES, WEAKNESSES = ("sshd", "nginx", "redis"), ("password", "reuse", "key", "redis", "none")
OUTSIDERS = 8  # addresses, which clients and the intruder share
UPLOAD = -1  # the target of a host's uploads, which are the flows of kind 0
KINDS = 1 + 2 * 3 * len(WEAKNESSES)

# What the defender has done to a flow. To the intruder, the last is the same as the first.
OPEN, CUT, DIVERTED, ROTATED = range(4)
# What the intruder does on a flow in a step. To enter is to log in with a working credential, or to upload.
IDLE, EXPLORE, SEARCH, ENTER = range(4)
# A script waits outside, waits on a foothold, or is at work on a target.
OUTSIDE, FOOTHOLD, BUSY = range(3)
# What a flow offers it: data to take, a step towards the most valuable host, or another.
DATA, TOWARDS, AWAY = range(3)


class Habits(Config):
    """`load` scales every client's rate. The rest are the chances of what trips a sensor."""

    load: float = Field(1, gt=0, le=20)
    mistype: Chance = 0.2
    broken_links: Chance = 0.05
    odd_requests: Chance = 0.05
    wrong_ports: Chance = 0.03


class Costs(Config):
    """A compromised host costs its value at each step, and each piece of its data `data` times that."""

    data: float = Field(2, ge=0, le=1e6)
    failed_request: float = Field(2, gt=0, le=1e6)


class LoopScenario(Config):
    """`recording` and `validation` count the twin's episodes in a round, and `episodes` those for each rule."""

    network: str | dict[str, Any] = "company"
    clients: Habits = Habits()
    costs: Costs = Costs()
    at_once: int = Field(2, ge=1, le=1000)
    step: Duration = 15 * MINUTE
    steps: int = Field(96, ge=2, le=10_000)
    rounds: int = Field(2, ge=1, le=20)
    recording: int = Field(24, ge=2, le=10_000)
    validation: int = Field(16, ge=4, le=10_000)
    episodes: int = Field(48, ge=4, le=10_000)


class Flows(NamedTuple):
    """Script s runs on host s, and the last one outside. Its flows are those from `first[s]` up to `first[s + 1]`.

    A source beyond the hosts is an outside address. `ease` is the target's vulnerability.
    """

    first: Ints
    source: Ints
    target: Ints
    kind: Ints
    lure: Ints
    ease: Floats


@dataclass(frozen=True, eq=False)
class Site:
    """Every host of `network` has its services, weakness, vulnerability and value filled in."""

    scenario: LoopScenario
    network: Network
    values: Floats
    depth: Ints  # each host's hops from the most valuable
    flows: Flows

    @property
    def names(self) -> list[str]:
        return [host.name for host in self.network.hosts]

    @property
    def addresses(self) -> list[str]:
        """By source, as the twin gives them out."""
        own = [f"192.0.2.{10 + place}" for place in range(len(self.values))]
        return own + [f"203.0.113.{1 + place}" for place in range(OUTSIDERS)]


AnySite = Site | LoopScenario | NetworkSource | None


def load_site(source: AnySite = None) -> Site:
    """Read a scenario file, or anything that `load_network` reads. None is the built-in scenario.

    >>> site = load_site("office")
    >>> site.network.hosts[0].services, site.network.hosts[0].weakness
    (('sshd', 'nginx'), 'key')
    """
    if isinstance(source, Site):
        return source
    file = Path(source) if isinstance(source, str | PathLike) and Path(source).is_file() else None
    stated = read_config(file) if file and file.suffix.lower() not in (".graphml", ".xml") else None
    if file and isinstance(stated, dict) and not {"nodes", "_default"} & stated.keys():
        source = validate(stated, LoopScenario, file)
    if isinstance(source, LoopScenario | None):
        scenario = source or LoopScenario()
        beside = file.parent / scenario.network if file and isinstance(scenario.network, str) else None
        network = load_network(beside if beside and beside.is_file() else scenario.network)
    else:
        scenario, network = LoopScenario(), load_network(source)
    try:
        network = _furnished(network)
    except TocsinError as error:
        raise TocsinError(error.message, file or network.name or None, error.place) from None
    values = np.array([host.value for host in network.hosts], np.float64)
    depth = _hops(network, [int(values.argmax())])
    scenario = scenario.model_copy(update={"network": network.to_dict()})
    return Site(scenario, network, values, depth, _flows(network, depth))


def _hops(network: Network, starts: list[int]) -> Ints:
    """From the nearest of `starts`. A host with no path to them is as far as there are hosts."""
    count = len(network.hosts)
    hops, (a, b) = np.full(count, count), np.array(network.edges, np.int64).reshape(-1, 2).T
    hops[starts], before = 0, None
    while before is None or (hops != before).any():
        before = hops.copy()
        np.minimum.at(hops, np.r_[a, b], before[np.r_[b, a]] + 1)
    return hops


def _furnished(network: Network) -> Network:
    """Unless they are marked, the first host is the entry, and the one furthest from the entries has high value."""
    entries = [place for place, host in enumerate(network.hosts) if host.entry] or [0]
    hops, names = _hops(network, entries), set()
    marked = any(host.high_value or host.value is not None for host in network.hosts)
    hosts = []
    for place, host in enumerate(network.hosts):
        prized = host.high_value or bool(not marked and place == hops.argmax())
        try:
            if host.name in names:
                raise TocsinError("found this name twice; each host needs its own")
            if hops[place] == len(hops):
                raise TocsinError("no path leads here from an entry; give it an edge, or take it out")
            hosts.append(_complete(replace(host, entry=place in entries, high_value=prized), place))
        except TocsinError as error:
            raise TocsinError(error.message, place=f"host {host.name!r}") from None
        names.add(host.name)
    return replace(network, hosts=tuple(hosts))


def _complete(host: Host, place: int) -> Host:
    needs = {"key": "nginx", "redis": "redis"}
    usual = "key" if host.entry else "redis" if host.high_value else WEAKNESSES[place % 4]
    offered = [name for name, service in needs.items() if service in (host.services or ())]
    weakness = host.weakness or (usual if host.services is None else [*offered, "password"][0])
    stated = [needs.get(weakness, "sshd")] if host.services is None else host.services
    value = (10.0 if host.high_value else 1.0) if host.value is None else host.value
    for service in stated:
        if service not in SERVICES:
            raise TocsinError(unknown("service", service, SERVICES))
    if weakness not in WEAKNESSES:
        raise TocsinError(unknown("weakness", weakness, WEAKNESSES))
    if weakness in needs and needs[weakness] not in stated:
        raise TocsinError(f"the weakness {weakness} needs the service {needs[weakness]}")
    if isinstance(value, str) or not 0 <= value <= 1e6:
        raise TocsinError(f"found the value {value!r}; expected a number from 0 to a million")
    services = tuple(service for service in SERVICES if service == "sshd" or service in stated)
    vulnerability = 0.5 if host.vulnerability is None else host.vulnerability
    return replace(host, services=services, weakness=weakness, value=value, vulnerability=vulnerability)


def front(host: Host) -> str:
    """The service that a host's clients ask for."""
    return (*(host.services or ())[1:], "sshd")[0]


def _flows(network: Network, depth: Ints) -> Flows:
    hosts, count = network.hosts, len(network.hosts)
    pairs = [(place, UPLOAD) for place in range(count)] + [
        *network.edges,
        *((j, i) for i, j in network.edges),
    ]
    pairs += [(count + k, place) for place, host in enumerate(hosts) if host.entry for k in range(OUTSIDERS)]
    source, target = np.array(sorted(pairs), np.int64).T.copy()
    kinds = np.array(
        [3 * WEAKNESSES.index(str(each.weakness)) + SERVICES.index(front(each)) for each in hosts]
    )
    inward = (source >= count) | (depth[target] < depth[np.minimum(source, count - 1)])
    return Flows(
        np.r_[np.searchsorted(source, np.arange(count + 1)), len(source)],
        source,
        target,
        np.where(target == UPLOAD, 0, 1 + 2 * kinds[target] + (source >= count)),
        np.where(target == UPLOAD, DATA, np.where(inward, TOWARDS, AWAY)),
        np.array([max(host.vulnerability or 0, 0.01) for host in hosts])[target],
    )
