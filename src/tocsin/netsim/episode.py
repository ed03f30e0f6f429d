"""One episode, step by step, as plain data: for a replay, or to store.

Nodes go by their place in `names`, which lists the network's hosts and then the decoys.
"""

from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from tocsin.core.config import Config, validate
from tocsin.core.errors import TocsinError
from tocsin.core.files import AnyPath, load_versioned, save_versioned
from tocsin.netsim.batch import Batch, Reward
from tocsin.netsim.defenders import Defender, make_defender, name_of, observation_of, play
from tocsin.netsim.engine.state import BLUE_ACTIONS, RED_ACTIONS
from tocsin.netsim.files.modes import ModeSource, load_mode
from tocsin.netsim.files.networks import NetworkSource, load_network
from tocsin.netsim.network import Network

KIND, VERSION = "network episode", 1
MAX_NODES = 500
MAX_EDGES = 5000
MAX_FRAMES = 2000


@dataclass(frozen=True)
class Attack:
    """`source` is None for an attack from outside, and `detected` says whether blue saw it."""

    kind: str
    source: int | None
    target: int
    succeeded: bool
    detected: bool


@dataclass(frozen=True)
class Frame:
    """A step, and the state after it. Frame 0 is the start. `blue` is None there and on a losing step.

    `red` is red's last action of the turn, and `decoys` holds the edge of each placed decoy.
    """

    red: str | None
    attacks: tuple[Attack, ...]
    blue: str | None
    node: int | None
    reward: float
    location: int | None
    compromised: tuple[int, ...]
    seen: tuple[int, ...]
    isolated: tuple[int, ...]
    decoys: tuple[int, ...]
    vulnerabilities: tuple[float, ...]


@dataclass(frozen=True)
class Episode:
    """`positions` are the hosts' own, if all have one. A game longer than MAX_FRAMES steps is "unfinished"."""

    mode: str
    network: str
    defender: str
    seed: int
    number: int
    names: tuple[str, ...]
    hosts: int
    positions: tuple[tuple[float, float], ...] | None
    edges: tuple[tuple[int, int], ...]
    entries: tuple[int, ...]
    high_values: tuple[int, ...]
    target: int | None
    outcome: Literal["won", "lost", "unfinished"]
    total: float
    frames: tuple[Frame, ...]

    def save(self, path: AnyPath) -> None:
        save_versioned(path, KIND, VERSION, {field.name: getattr(self, field.name) for field in fields(self)})


class _Stored(Config):
    episode: Episode


def load_episode(path: AnyPath) -> Episode:
    episode = validate({"episode": load_versioned(path, KIND, VERSION)}, _Stored, path).episode
    real = [*(end for edge in episode.edges for end in edge), *episode.entries, *episode.high_values]
    fits = bool(episode.frames) and all(0 <= i < episode.hosts for i in (*real, episode.target or 0))
    fits = fits and (episode.positions is None or len(episode.positions) == episode.hosts)
    for frame in episode.frames:
        size = episode.hosts + len(frame.decoys)
        ends = (end for attack in frame.attacks for end in (attack.source, attack.target))
        named = (*frame.compromised, *frame.seen, *frame.isolated, frame.node, frame.location, *ends)
        fits = fits and len(frame.vulnerabilities) == size <= len(episode.names)
        fits = fits and all(0 <= (i or 0) < size for i in named)
        fits = fits and all(0 <= edge < len(episode.edges) for edge in frame.decoys)
    if not fits:
        raise TocsinError("the file is damaged: its frames do not fit its network", path)
    return episode


def check_recordable(network: Network) -> None:
    if len(network.hosts) > MAX_NODES or len(network.edges) > MAX_EDGES:
        raise TocsinError(
            f"found {len(network.hosts):,} nodes and {len(network.edges):,} edges; "
            f"an episode can be recorded on up to {MAX_NODES} and {MAX_EDGES:,}"
        )


def record_episode(
    mode: ModeSource,
    network: NetworkSource,
    defender: Defender = "heuristic",
    number: int = 0,
    *,
    seed: int | None = None,
    reward: Reward | None = None,
    name: str | None = None,
) -> Episode:
    """Play episode `number` of those that `simulate` plays with this seed. `name` labels the defender.

    >>> episode = record_episode("standard", "office", "idle")
    >>> episode.outcome, episode.frames[0].compromised
    ('lost', ())
    """
    mode, network = load_mode(mode), load_network(network)
    check_recordable(network)
    seed = (mode.seed or 0) if seed is None else seed
    ready = make_defender(defender, mode, network, seed, reward)
    layout = observation_of(ready)
    batch = Batch(mode, network, seed=seed, first=number, observation=layout, reward=reward, log_attacks=True)
    frames = [_frame(batch)]
    while not batch.over[0] and len(frames) <= MAX_FRAMES:
        play(batch, ready, 1)
        frames.append(_frame(batch))
    positions = tuple(host.position for host in network.hosts if host.position)
    return Episode(
        mode=mode.name,
        network=network.name,
        defender=name or name_of(defender),
        seed=seed,
        number=number,
        names=(
            *(host.name for host in network.hosts),
            *(f"decoy {i + 1}" for i in range(mode.defender.decoys)),
        ),
        hosts=len(network.hosts),
        positions=positions if len(set(positions)) == len(network.hosts) else None,
        edges=network.edges,
        entries=_places(batch.entry[0]),
        high_values=_places(batch.high_value[0]),
        target=_node(batch.board.rules["target"][0]),
        outcome="won" if batch.won[0] else "lost" if batch.over[0] else "unfinished",
        total=float(batch.total[0]),
        frames=tuple(frames),
    )


def _frame(batch: Batch) -> Frame:
    game, real = batch.games[0], int(batch.board.rules["real"][0])
    nodes = batch.nodes[0, : game["size"]]
    attacks = batch.attacks[0, : game["attacks"]].tolist()
    return Frame(
        red=RED_ACTIONS[game["red_action"]] if game["length"] else None,
        attacks=tuple(Attack(RED_ACTIONS[kind], _node(source), *rest) for kind, source, *rest in attacks),
        blue=BLUE_ACTIONS[game["action"]] if 0 < game["length"] == game["t"] else None,
        node=_node(game["node"]),
        reward=float(game["reward"]),
        location=_node(game["location"]),
        compromised=_places(nodes["compromised"]),
        seen=_places(nodes["seen"]),
        isolated=_places(nodes["isolated"]),
        decoys=tuple(nodes["edge"][real:].tolist()),
        vulnerabilities=tuple(nodes["vulnerability"].round(4).tolist()),
    )


def _places(flags: Any) -> tuple[int, ...]:
    return tuple(np.flatnonzero(flags).tolist())


def _node(place: Any) -> int | None:
    return None if place < 0 else int(place)
