"""Turn a mode and its networks into the arrays that the engine plays on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from tocsin.core.errors import TocsinError, unknown
from tocsin.netsim.engine import state as s
from tocsin.netsim.engine.state import Array
from tocsin.netsim.mode import Mode, Placement, RewardName, Targeting
from tocsin.netsim.network import Network

Observation = Literal["matrix", "compact", "nodes"]
MAX_MATRIX_NODES = 2000  # one observation then takes 16 MB
_SUMMARY = ("mean", "connectivity", "skill")


@dataclass(frozen=True)
class Layout:
    """Where each block lies in an observation. In the "nodes" layout, the `features` are the columns of a table."""

    starts: dict[str, int]
    size: int
    stride: int
    features: tuple[str, ...]
    summary: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Board:
    """All that stays the same from one episode to the next. The arrays have a row for each network."""

    mode: Mode
    networks: tuple[Network, ...]
    observation: Observation
    layout: Layout
    rules: Array
    ends: Array
    nodes: Array
    links: Array

    @property
    def slots(self) -> int:
        """Nodes and decoys, placed or not."""
        return int(self.nodes.shape[1])

    @property
    def actions(self) -> int:
        return int(self.rules["actions"][0])


def set_up(mode: Mode, networks: Sequence[Network], observation: Observation = "matrix") -> Board:
    if observation not in get_args(Observation):
        raise TocsinError(unknown("observation", observation, get_args(Observation)))
    decoys = "decoy" in mode.defender.actions
    if len({(len(each.hosts), len(each.edges) * decoys) for each in networks}) != 1:
        raise TocsinError(
            "the networks of one batch need the same number of nodes and, with decoys, of edges"
        )
    slots = len(networks[0].hosts) + mode.defender.decoys
    edges = max(len(each.edges) for each in networks)
    layout = lay_out(mode, slots, edges, observation)
    rules = np.zeros(len(networks), s.RULES)
    shared = _mode_rules(mode) | _action_rules(mode, slots, edges) | {"slots": slots, "stride": layout.stride}
    shared |= {name: layout.starts.get(name[3:], -1) for name in s.RULES.fields or () if name[:3] == "at_"}
    for name, value in shared.items():
        rules[name] = value
    ends = np.zeros((len(networks), edges, 3), np.int32)
    nodes = np.zeros((len(networks), slots), s.NODE)
    links = np.zeros((len(networks), 2 * (edges + mode.defender.decoys)), np.int32)
    for row, network in enumerate(networks):
        stated = network.placement.model_dump(exclude_unset=True)
        placement = mode.placement.model_copy(update=stated)
        for name, value in _network_rules(mode, network, placement).items():
            rules[name][row] = value
        _write_graph(network, nodes[row], links[row], ends[row])
        if rules["weigh_entries"][row]:
            power = 4 if placement.entry_preference == "central" else -4
            nodes["weight"][row, : len(network.hosts)] = _centrality(network) ** power
    return Board(mode, tuple(networks), observation, layout, rules, ends, nodes, links)


def lay_out(mode: Mode, slots: int, edges: int, observation: Observation) -> Layout:
    on = set(mode.observe)
    special, graph = "special_nodes" in on, "node_connections" in on
    blocks = {
        "matrix": graph and observation == "matrix",
        "present": observation == "nodes",
        "isolated": graph,
        "seen": "compromised_status" in on,
        "vulnerability": "vulnerabilities" in on,
        "mean": "average_vulnerability" in on,
        "connectivity": "graph_connectivity" in on,
        "attacking": "attacking_nodes" in on,
        "attacked": "attacked_nodes" in on,
        "entry": special,
        "high_value": special and mode.lose.high_value,
        "target": special and mode.lose.target,
        "skill": "red_agent_skill" in on,
    }
    shown = [name for name, wanted in blocks.items() if wanted]
    summary = tuple(name for name in shown if name in _SUMMARY)
    features = tuple(name for name in shown if name not in (*_SUMMARY, "matrix"))
    if observation == "nodes":
        table = slots * len(features)
        starts = {name: place for place, name in enumerate(features)}
        starts |= {name: table + place for place, name in enumerate(summary)}
        size = table + len(summary)
        if graph:
            starts["edges"] = size
            size += 3 * (edges + mode.defender.decoys)
        return Layout(starts, size, len(features), features, summary)
    starts, size = {}, 0
    for name in shown:
        starts[name] = size
        size += slots * slots if name == "matrix" else 1 if name in _SUMMARY else slots
    return Layout(starts, size, 1, features, summary)


def _mode_rules(mode: Mode) -> dict[str, Any]:
    red, blue, sees, rewards = mode.attacker, mode.defender, mode.detection, mode.rewards
    likelihoods: dict[Any, float] = red.actions
    weights = np.cumsum([likelihoods.get(name, 0) for name in s.RED_ACTIONS[:5]])
    chances = {
        "see_at_once": sees.at_once,
        "see_on_scan": sees.on_scan,
        "see_failed": sees.failed_attack,
        "see_known": sees.known_attack,
        "see_hidden": sees.hidden_attack,
        "see_decoy_failed": sees.decoy_failed_attack,
        "see_decoy_taken": sees.decoy_attack,
    }
    # The game draws whole numbers: from 0 to 99 for detection, and from 0 to 100 for natural spread.
    near, far = (
        math.ceil(100 * p) / 101 for p in (red.natural_spread.connected, red.natural_spread.unconnected)
    )
    return {name: math.ceil(100 * chance) / 100 for name, chance in chances.items()} | {
        "creep_near": near,
        "creep_far": far,
        "creep_gap": 1 / math.log(1 - max(near, far)) if near or far else 0,
        "red_weights": weights / weights[-1] if weights[-1] else 1.0,
        "skill": red.skill if red.uses_skill else 1.0,
        "shown_skill": red.skill,
        "spread_skill": red.spread_chance,
        "infect_skill": red.infect_chance,
        "ignores_defences": red.ignores_defences,
        "always_succeeds": red.always_succeeds,
        "from_location": red.attack_from == "location",
        "targeting": get_args(Targeting).index(red.targets),
        "sine_wave": red.sine_wave,
        "zero_days": red.zero_days is not None,
        "zero_day_start": red.zero_days.start if red.zero_days else 0,
        "zero_day_wait": red.zero_days.days if red.zero_days else 0,
        "safe_redraws": blue.make_safe == "redraw",
        "safe_shifts": not isinstance(blue.make_safe, str),
        "safe_change": 0 if isinstance(blue.make_safe, str) else blue.make_safe,
        "fresh_decoys": blue.fresh_decoys,
        "max_steps": mode.max_steps,
        **{name: values[0] for name, values in s.HABITS.items()},
        "grace": mode.grace_period,
        "lose_high_value": mode.lose.high_value,
        "lose_target": mode.lose.target,
        "losing_share": mode.lose.share or math.inf,
        "reward": get_args(RewardName).index(rewards.function),
        "loss_reward": rewards.loss,
        "win_reward": rewards.win,
        "scale_loss": rewards.scale_loss,
        "scale_win": rewards.scale_win,
    }


def _action_rules(mode: Mode, slots: int, edges: int) -> dict[str, Any]:
    on = mode.defender.actions
    per_node = [kind for kind in range(s.REDUCE, s.RECONNECT + 1) if s.BLUE_ACTIONS[kind] in on]
    after_edges = edges * ("decoy" in on)
    first = after_edges + ("scan" in on) + ("do_nothing" in on)
    if not first and not per_node:
        raise TocsinError("blue can only place decoys, and the network has no edge to put one on")
    return {
        "decoys": mode.defender.decoys * ("decoy" in on),
        "scan_index": after_edges if "scan" in on else -1,
        "nothing_index": first - 1 if "do_nothing" in on else -1,
        "first_node_index": first,
        "per_node": len(per_node),
        "node_actions": per_node + [s.NOTHING] * (5 - len(per_node)),
        "actions": first + slots * len(per_node),
    }


def _network_rules(mode: Mode, network: Network, placement: Placement) -> dict[str, Any]:
    real, hosts = len(network.hosts), network.hosts
    marked_entries, marked_values = sum(each.entry for each in hosts), sum(each.high_value for each in hosts)
    # Where the network marks none, they are drawn whatever the mode says, or nothing would ever happen.
    draw_entries = "entry" in mode.redraw or not marked_entries
    draw_values = "high_value" in mode.redraw or (mode.lose.high_value and not marked_values)
    draw_vulnerabilities = "vulnerabilities" in mode.redraw and placement.redraw_vulnerabilities
    entries = (placement.entries or marked_entries or 1) if draw_entries else marked_entries
    if entries > real:
        raise TocsinError(f"{entries} entry nodes are to be drawn, but the network has only {real} nodes")
    cap = math.ceil((real - entries + 1) * 0.15)
    wanted = (marked_values or 1) if placement.high_values is None else placement.high_values
    special = "special_nodes" in mode.observe
    varies = draw_vulnerabilities or mode.defender.make_safe == "redraw" or "decoy" in mode.defender.actions
    varies = varies or any(each.vulnerability is None for each in hosts)
    return {
        "real": real,
        "edges": len(network.edges),
        "target": _target(mode, network),
        "lowest": placement.vulnerability[0],
        "highest": placement.vulnerability[1],
        "entries": entries,
        "high_values": wanted if 0 < wanted <= cap else cap,
        "high_value_cap": cap,
        "draw_entries": draw_entries,
        "weigh_entries": draw_entries and placement.entry_preference != "none",
        "draw_high_values": draw_values,
        "furthest": placement.high_value_preference == "furthest",
        "draw_vulnerabilities": draw_vulnerabilities,
        "knows_entries": special or not draw_entries,
        "knows_high_values": (special and mode.lose.high_value) or not draw_values,
        "knows_vulnerabilities": "vulnerabilities" in mode.observe or not varies,
    }


def _target(mode: Mode, network: Network) -> int:
    red = mode.attacker
    if red.target is None or not (mode.lose.target or red.targets in ("nearest", "near")):
        return s.NOWHERE
    try:
        return network.find(red.target)
    except TocsinError as error:
        raise TocsinError(error.message, place="the mode's target") from None


def _write_graph(network: Network, nodes: Array, links: Array, ends: Array) -> None:
    """Fill in the hosts, and each one's list of neighbours. A decoy has room for two."""
    real, count = len(network.hosts), 2 * len(network.edges)
    pairs = np.array(network.edges, np.int32).reshape(-1, 2)
    order = np.argsort(pairs.ravel(), kind="stable")
    links[:count] = pairs[:, ::-1].ravel()[order]
    ends[: len(pairs)] = np.column_stack([np.argsort(order).reshape(-1, 2), pairs[:, 0]])
    degree = np.bincount(pairs.ravel(), minlength=len(nodes))
    degree[real:] = 2
    nodes["degree"], nodes["last"] = degree, np.cumsum(degree)
    nodes["first"] = nodes["last"] - degree
    nodes["entry"][:real] = [host.entry for host in network.hosts]
    nodes["high_value"][:real] = [host.high_value for host in network.hosts]
    stored = [math.nan if host.vulnerability is None else host.vulnerability for host in network.hosts]
    nodes["initial"][:real] = nodes["vulnerability"][:real] = stored


def _centrality(network: Network) -> Array:
    import networkx as nx

    try:
        found = nx.eigenvector_centrality(network.to_networkx(), max_iter=500)
    except nx.PowerIterationFailedConvergence:
        return np.ones(len(network.hosts))
    return np.maximum(list(found.values()), 1e-30)
