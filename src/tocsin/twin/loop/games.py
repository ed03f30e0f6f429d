"""Episodes side by side, and the part of a step that every world shares: the defender's actions."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.core.compiled import kernel
from tocsin.core.rng import Stream
from tocsin.twin.loop import site as s
from tocsin.twin.loop.sensors import ALERTS
from tocsin.twin.loop.site import Flows, Site

Records = Any
_LEVELS = len(s.LEVELS)
# A record a host, and a last one for the script outside. The first line is the truth, which only the oracle reads.
# `down` counts the steps until a host is back. `belief` is by level: held with and without a working credential,
# and not held but with one.
HOST = np.dtype(
    [
        *(("held", "?"), ("known", "?"), ("aim", "i4"), ("shunned", "i4"), ("wary", "?")),
        *(("action", "i1"), ("down", "i1"), ("count", "f8"), ("belief", "f8", (_LEVELS, 3))),
    ],
    align=True,
)
# `recent` is a count of alerts that halves at each step. `timer` counts the steps for which a block or decoy holds.
FLOW = np.dtype(
    [
        *((name, "i1") for name in ("symbol", "condition", "timer", "diverted")),
        *(("recent", "f8"), ("belief", "f8", _LEVELS)),
    ],
    align=True,
)


@dataclass(frozen=True, eq=False)
class Games:
    """A row an episode. `levels` is the truth about its intruder, and `odds` the defender's belief about that."""

    hosts: Records
    flows: Records
    levels: Ints
    odds: Floats

    @classmethod
    def of(cls, site: Site, levels: Ints) -> "Games":
        hosts = np.zeros((len(levels), len(site.values) + 1), HOST)
        hosts["aim"] = hosts["shunned"] = -1
        hosts["belief"][:, -1, :, 0] = 1
        flows = np.zeros((len(levels), len(site.flows.source)), FLOW)
        return cls(hosts, flows, levels, np.full((len(levels), _LEVELS), 1 / _LEVELS))

    def take(self, rows: Ints, axis: int = 0) -> "Games":
        return Games(*(each.take(rows, axis=0) for each in vars(self).values()))


class World(Protocol):
    """The twin, or its simulator. It plays `width` episodes at once."""

    site: Site
    width: int

    def start(self, streams: Stream, levels: Ints) -> Games: ...

    def advance(self, games: Games, streams: Stream) -> Floats:
        """Let the clients and the intruder act. Writes the truth and the symbols, and returns each game's cost."""


def step(world: World, games: Games, actions: Ints, streams: Stream) -> Floats:
    """Play one step, with an action for each game and host."""
    carry_out(world.site.flows, games.hosts, games.flows, actions)
    return world.advance(games, streams)


@kernel
def carry_out(wiring: Flows, hosts: Records, flows: Records, actions: Ints) -> None:
    """Move the timers on, and take the actions. A block or a decoy falls on the host's flow with most recent alerts."""
    count = hosts.shape[1] - 1
    suspects = np.empty(count, np.int64)
    for g in range(len(hosts)):
        suspects[:] = -1
        for f in range(flows.shape[1]):
            flow, target = flows[g, f], wiring.target[f]
            flow.timer, flow.recent = max(0, flow.timer - 1), flow.recent / 2 + ALERTS[flow.symbol]
            most = flows[g, suspects[target]].recent if suspects[target] >= 0 else -1.0
            if target >= 0 and not flow.timer and flow.recent > most:
                suspects[target] = f
        for h in range(count):
            host, action = hosts[g, h], actions[g, h]
            host.action = action
            host.down = (
                s.RESTORE_STEPS if action == s.RESTORE else max(host.down - 1, int(action == s.ISOLATE))
            )
            if (action == s.BLOCK or action == s.DECOY) and suspects[h] >= 0:
                flows[g, suspects[h]].timer = s.BLOCK_STEPS
                flows[g, suspects[h]].diverted = action == s.DECOY
        for f in range(flows.shape[1]):
            flow, source, target = (
                flows[g, f],
                hosts[g, min(wiring.source[f], count)],
                hosts[g, wiring.target[f]],
            )
            if source.down or target.down or (flow.timer and not flow.diverted):
                flow.condition = s.CUT
            else:
                flow.condition = (
                    s.DIVERTED if flow.timer else s.ROTATED if target.action == s.ROTATE else s.OPEN
                )
