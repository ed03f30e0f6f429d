"""Playing episodes under a rule; the baselines and their tuning; and the intruder that adapts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.core.rng import derive, new_streams
from tocsin.core.seeds import generator
from tocsin.twin.loop import site as s
from tocsin.twin.loop.games import Games, World, step
from tocsin.twin.loop.hosts import CLEAN, COMPROMISED, EXPOSED, LINGERING, PROBED, STATES
from tocsin.twin.loop.policy import NetworkPolicy, limited
from tocsin.twin.loop.sensors import ALERTS
from tocsin.twin.loop.site import Site

Controller = Callable[[Games], Ints]
"""Called before each step, for an action by game and host. A new episode is a new `Games`."""
R = TypeVar("R", bound=Controller)
RESPONSES = range(s.BLOCK, len(s.ACTIONS))


def steps(
    world: World, rule: Controller, episodes: int, rng: np.random.Generator
) -> Iterator[tuple[Ints, Games, Floats]]:
    """After each step: the episodes in play, their state, and what it cost. The levels take turns."""
    streams = new_streams(rng, episodes)
    for rows in np.array_split(np.arange(episodes), -(-episodes // world.width)):
        levels = np.full(len(rows), rule.level) if isinstance(rule, Adapting) else rows % len(s.LEVELS)
        games, luck = world.start(streams[rows], levels), streams[rows]
        for _ in range(world.site.scenario.steps):
            yield rows, games, step(world, games, rule(games), luck := derive(luck, 1))


def play(world: World, rule: Controller, episodes: int, seed: int = 0, purpose: str = "") -> Floats:
    """The cost of each episode. Rules with the same seed and purpose meet the same luck."""
    totals = np.zeros(episodes)
    for rows, _, costs in steps(world, rule, episodes, generator(seed, "loop", purpose)):
        totals[rows] += costs
    return totals


def no_defence(games: Games) -> Ints:
    return np.zeros(games.hosts[:, :-1].shape, np.int64)


@dataclass(frozen=True, eq=False)
class Threshold:
    """Act on a host when its count of alerts reaches its limit, and start the count again.

    The count keeps `memory` of itself at each step, and takes in the alerts on the host, from it, or both.
    """

    site: Site
    action: int = s.RESTORE
    limits: float | tuple[float, ...] = 1
    memory: float = 0
    sides: str = "both"

    def __call__(self, games: Games) -> Ints:
        wiring, counts = self.site.flows, games.hosts["count"]
        rows, flows = games.flows["symbol"].nonzero()
        alerts = ALERTS[games.flows["symbol"][rows, flows]]
        counts *= self.memory
        for side, hosts in (
            ("on", wiring.target),
            ("from", np.minimum(wiring.source, len(self.site.values))),
        ):
            if self.sides in (side, "both"):
                np.add.at(counts, (rows, hosts[flows]), alerts)
        urgency = np.where(counts[:, :-1] >= self.limits, counts[:, :-1], 0)
        actions = limited(np.array(self.action), urgency, self.site.scenario.at_once)
        counts[:, :-1][actions != s.WAIT] = 0
        return actions


@dataclass(frozen=True, eq=False)
class Periodic:
    """Restore each host every `periods` steps, out of step with the others."""

    site: Site
    periods: float | tuple[float, ...] = 16

    def __call__(self, games: Games) -> Ints:
        ages, count = games.hosts["count"][:, :-1], len(self.site.values)
        ages += np.where(
            ages.any(axis=1, keepdims=True), 1, np.multiply(self.periods, np.arange(count) / count) + 1
        )
        actions = limited(np.array(s.RESTORE), ages - self.periods + 1e-3, self.site.scenario.at_once)
        ages[actions != s.WAIT] = 1e-6
        return actions


@dataclass(frozen=True, eq=False)
class Oracle:
    """Sees each host's state, and which flow an attack is on."""

    policy: NetworkPolicy

    def __call__(self, games: Games) -> Ints:
        hosts, (rows, scripts) = games.hosts[:, :-1], (games.hosts["aim"] >= 0).nonzero()
        aims, states = games.hosts["aim"][rows, scripts], np.full(hosts.shape, CLEAN)
        live = games.flows["timer"][rows, aims] <= 1
        games.flows["recent"] = games.flows["symbol"] = 0
        games.flows["recent"][rows, aims] = 1
        states[rows[live], self.policy.site.flows.target[aims[live]]] = PROBED
        states[hosts["known"]] = EXPOSED
        states[hosts["held"]] = np.where(hosts["known"], COMPROMISED, LINGERING)[hosts["held"]]
        return self.policy.decide(np.eye(len(STATES))[states])


@dataclass(frozen=True, eq=False)
class Exploring:
    """Now and then takes any action on any host, so that identification sees what each one does."""

    site: Site
    rng: np.random.Generator

    def __call__(self, games: Games) -> Ints:
        shape = games.hosts[:, :-1].shape
        actions = self.rng.choice([*RESPONSES, s.RESTORE], shape)
        return limited(actions, 1.3 / shape[1] - self.rng.random(shape), self.site.scenario.at_once)


@dataclass(frozen=True, eq=False)
class Adapting:
    """A rule, against an intruder who knows the policy's belief, and holds each script back while that is too high.

    In the stopping game a best response is such a threshold on the defender's belief.
    """

    rule: Controller
    watched: NetworkPolicy
    level: int = 0
    threshold: float = 1

    def __call__(self, games: Games) -> Ints:
        actions = self.rule(games)
        belief = np.einsum("ghlk,gl->ghk", games.hosts["belief"], games.odds)[..., :2].sum(axis=2)
        outside = self.watched.site.flows.first[-2]
        belief[:, -1] = np.einsum("gfl,gl->g", games.flows["belief"][:, outside:], games.odds)
        games.hosts["wary"] = belief > self.threshold + 1e-9
        if self.rule is not self.watched:
            self.watched.follow(games)
        return actions


def tune(rule: R, grid: Mapping[str, Sequence[Any]], cost: Callable[[R], float]) -> tuple[R, float]:
    """The best that changing one setting at a time can do."""
    best, improved, tried = cost(rule), True, set[str]()
    while improved:
        improved = False
        for name, values in grid.items():
            for other in [replace(rule, **{name: value}) for value in values]:  # type: ignore[type-var]
                key = repr([getattr(other, each) for each in grid])
                if key not in tried and (found := cost(other)) < best:
                    rule, best, improved = other, found, True
                tried.add(key)
    return rule, best


def _by_host(rule: R, name: str, cost: Callable[[R], float], count: int) -> R:
    """Give each host a setting of its own, where that helps."""
    own, best = np.full(count, getattr(rule, name), np.float64), cost(rule)
    for hosts in np.array_split(np.arange(count), min(count, 20)):
        for factor in (0.5, 0.5, 1.5, 2, 1000):
            trial = own.copy()
            trial[hosts] *= factor
            if (found := cost(other := replace(rule, **{name: tuple(trial.tolist())}))) < best:  # type: ignore[type-var]
                rule, own, best = other, trial, found
    return rule


def baselines(site: Site, cost: Callable[[Controller], float]) -> dict[str, Controller]:
    """The simple rules, each at its best by `cost`."""
    grid = {"limits": (1, 2, 3, 4, 6, 9), "memory": (0, 0.6, 0.9), "sides": ("both", "on", "from")}
    tuned = [tune(Threshold(site, action, 2, 0.6), grid, cost) for action in RESPONSES]
    periodic = tune(Periodic(site), {"periods": (6, 8, 12, 24, 32, 48, 96)}, cost)[0]
    return {
        "none": no_defence,
        "any-alert": tune(Threshold(site), {"action": RESPONSES, "sides": grid["sides"]}, cost)[0],
        "threshold": _by_host(min(tuned, key=lambda pair: pair[1])[0], "limits", cost, len(site.values)),
        "periodic": _by_host(periodic, "periods", cost, len(site.values)),
    }
