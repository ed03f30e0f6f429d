"""The players' strategies, as finite controllers whose nodes are the points of a grid of beliefs.

A step takes a controller through two draws: from its node to an *aim*, a point that stands for the belief
before the observation; and from the aim and the observation to the next node. All start at node 0.
"""

from dataclasses import dataclass
from os import PathLike

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.core.errors import TocsinError
from tocsin.core.files import load_versioned, save_versioned
from tocsin.stopping.solvers.grid import Grid

KIND, VERSION = "strategies", 1


def around(position: Floats, size: int) -> tuple[Ints, Floats]:
    """The point below each fractional position, and the chance of taking the one above."""
    cell = np.minimum(position.astype(np.int64), size - 2)
    return cell, position - cell


@dataclass(frozen=True, eq=False)
class Attacker:
    """Starts, or leaves, with these chances, by level and node.

    It works out the defender's belief, and moves to one of the two nodes around it. That draw depends on the
    state in such a way that a node's belief is right even for a defender who could see the node.
    """

    grid: Grid
    start: Floats
    leave: Floats

    def pairs(self, level: int, prevention: float) -> Floats:
        """The weights (quiet, intrusion) that go on from each node."""
        quiet, intrusion = self.grid.weights
        staying = intrusion * (1 - self.leave[level]) * (1 - prevention)
        return np.stack([quiet * (1 - self.start[level]), quiet * self.start[level] + staying])


@dataclass(frozen=True, eq=False)
class Defender:
    """Stops with the chances `stop`, by level and node. Its draws use nothing that it cannot see.

    `aim` is a position among the grid's points: 3.25 means point 3, or with chance 0.25 point 4. That point's
    odds, times the observation's likelihood ratio, fall among the `edges` of the next level, and the number
    of edges below them is the next node.
    """

    grid: Grid
    stop: Floats
    aim: Floats
    edges: Floats


def save_strategies(path: str | PathLike[str], defender: Defender, attacker: Attacker) -> None:
    """Write both as JSON. `odds` are those of the nodes between the first, at 0, and the last, at infinity."""
    stored = {
        name: {"odds": player.grid.odds[1:-1], **{k: v for k, v in vars(player).items() if k != "grid"}}
        for name, player in (("defender", defender), ("attacker", attacker))
    }
    save_versioned(path, KIND, VERSION, stored)


def load_strategies(path: str | PathLike[str]) -> tuple[Defender, Attacker]:
    """The inverse of `save_strategies`."""
    stored = load_versioned(path, KIND, VERSION)

    def table(player: str, name: str, shape: tuple[int, int], most: float) -> Floats:
        values = np.array(stored[player][name], dtype=np.float64)
        if values.shape != shape or not ((values >= 0) & (values <= most)).all():
            wanted = f"{shape[0]} rows of {shape[1]} numbers from 0 to {most:g}"
            raise TocsinError(f"this table is damaged; expected {wanted}", path, f"{player}.{name}")
        return values

    try:
        ours, theirs = (Grid(np.array(stored[name]["odds"], float), 1.0) for name in ("defender", "attacker"))
        stops = len(stored["defender"]["stop"])
        stop = table("defender", "stop", (stops, ours.size), 1)
        aim = table("defender", "aim", (stops, ours.size), ours.size - 1)
        edges = table("defender", "edges", (stops, ours.size - 1), np.inf)
        start, leave = (table("attacker", name, (stops, theirs.size), 1) for name in ("start", "leave"))
    except (KeyError, TypeError, ValueError) as error:
        raise TocsinError(f"these strategies are damaged ({error})", path) from error
    return Defender(ours, stop, aim, edges), Attacker(theirs, start, leave)
