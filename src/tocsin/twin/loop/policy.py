"""The learned policy: a belief over the graph, each host's plans, and a limit on actions at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field

from tocsin.core.arrays import Floats, Ints
from tocsin.core.compiled import kernel
from tocsin.core.config import Config, validate
from tocsin.core.errors import TocsinError
from tocsin.core.files import AnyPath, load_versioned, save_versioned
from tocsin.twin.loop import site as s
from tocsin.twin.loop.games import Games
from tocsin.twin.loop.hosts import ENTERED, STATES, HostPlan, decompose
from tocsin.twin.loop.model import SHAPES, Counts, Model
from tocsin.twin.loop.simulator import believe
from tocsin.twin.loop.site import LoopScenario, Site, load_site

KIND, VERSION = "network policy", 1
_ACTIONS = len(s.ACTIONS)


def limited(actions: Ints, urgency: Floats, at_once: int) -> Ints:
    """In each game, the `at_once` most urgent actions, of those with any urgency."""
    places = np.argsort(np.argsort(-urgency, axis=1, kind="stable"), axis=1)
    return np.where((urgency > 0) & (places < at_once), actions, s.WAIT)


def beliefs(site: Site, games: Games) -> Floats:
    """By game and host, the chance of each of STATES."""
    held, lingering, exposed = np.einsum("ghlk,gl->kgh", games.hosts["belief"][:, :-1], games.odds)
    aimed = np.einsum("gfl,gl->fg", games.flows["belief"], games.odds) * (games.flows["timer"].T <= 1)
    probed = np.zeros(games.hosts.shape[::-1])
    np.add.at(probed, site.flows.target, aimed)
    rest = np.maximum(1 - held - lingering - exposed, 0)
    probed = rest * np.minimum(probed[:-1].T, 1)
    return np.stack([rest - probed, probed, exposed, held, lingering, 0 * held], axis=-1)


@kernel
def _worths(belief: Floats, vectors: Floats, actions: Ints, first: Ints) -> Floats:
    """The best plan's worth by game, host and action. Host h has the plans from `first[h]` up to `first[h + 1]`."""
    worths = np.full((len(belief), belief.shape[1], _ACTIONS), -np.inf)
    for g in range(len(belief)):
        for h in range(belief.shape[1]):
            for plan in range(first[h], first[h + 1]):
                worth = 0.0
                for state in range(ENTERED):
                    worth += belief[g, h, state] * vectors[plan, state]
                worths[g, h, actions[plan]] = max(worth, worths[g, h, actions[plan]])
    return worths


@dataclass(frozen=True, eq=False)
class NetworkPolicy:
    """Call it once before each step. A host's plans are in its own unit of cost."""

    site: Site
    counts: Counts
    plans: list[HostPlan]
    units: Floats

    @classmethod
    def learn(cls, site: Site, counts: Counts, caution: float = 1, sighted: bool = False) -> "NetworkPolicy":
        kept = Counts({name: table.copy() for name, table in counts.tables.items()})
        return cls(site, kept, *decompose(site, kept.model(), caution, sighted))

    @cached_property
    def model(self) -> Model:
        return self.counts.model()

    @cached_property
    def _stacked(self) -> tuple[Floats, Ints, Ints]:
        vectors = [plan.vectors * unit for plan, unit in zip(self.plans, self.units, strict=True)]
        actions = np.concatenate([plan.actions for plan in self.plans])
        return np.concatenate(vectors), actions, np.cumsum([0, *map(len, vectors)])

    def gains(self, belief: Floats) -> Floats:
        """By game, host and action, what that action is worth beyond waiting."""
        worths = _worths(np.ascontiguousarray(belief), *self._stacked)
        return np.asarray(worths - worths[..., :1])

    def decide(self, belief: Floats) -> Ints:
        gains = self.gains(belief)
        return limited(gains.argmax(axis=2), gains.max(axis=2), self.site.scenario.at_once)

    def follow(self, games: Games) -> Floats:
        """Take in the last step's symbols, and return the beliefs."""
        believe(self.site.flows, self.model, games.hosts, games.flows, games.odds)
        return beliefs(self.site, games)

    def __call__(self, games: Games) -> Ints:
        return self.decide(self.follow(games))

    def save(self, path: AnyPath) -> None:
        distinct = list(dict.fromkeys(self.plans))
        sparse = {
            name: (np.flatnonzero(table), table[table != 0]) for name, table in self.counts.tables.items()
        }
        stored = {
            "scenario": self.site.scenario.model_dump() | {"step": f"{self.site.scenario.step}s"},
            "hosts": [
                (distinct.index(plan), unit) for plan, unit in zip(self.plans, self.units, strict=True)
            ],
            "plans": [(plan.vectors, plan.actions, plan.bounds) for plan in distinct],
        }
        save_versioned(path, KIND, VERSION, stored | {"counts": sparse})


class _Stored(Config):
    scenario: LoopScenario
    hosts: list[tuple[int, float]] = Field(min_length=1)
    plans: list[tuple[list[list[float]], list[int], tuple[float, float]]]
    counts: dict[str, tuple[list[int], list[float]]]


def load_policy(path: AnyPath) -> NetworkPolicy:
    stored = validate(load_versioned(path, KIND, VERSION), _Stored, path)
    site, counts = load_site(stored.scenario), Counts()
    try:
        for name in SHAPES:
            counts.tables[name].flat[stored.counts[name][0]] = stored.counts[name][1]
        plans = [
            HostPlan(np.array(vectors), np.array(actions), bounds)
            for vectors, actions, bounds in stored.plans
        ]
        places, units = zip(*stored.hosts, strict=True)
        policy = NetworkPolicy(site, counts, [plans[place] for place in places], np.array(units))
        fits = len(places) == len(site.values) and all(
            plan.vectors.shape == (len(plan.actions), len(STATES))
            and {s.WAIT} <= set(plan.actions) <= set(range(_ACTIONS))
            for plan in plans
        )
    except (LookupError, ValueError, TypeError):
        fits = False
    if not fits:
        raise TocsinError("the file is damaged: its parts do not fit together", path)
    return policy
