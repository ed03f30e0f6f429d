"""The loop: record in the twin, identify, learn in simulation, validate in the twin, and again."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.intervals import Estimate, estimate
from tocsin.core.progress import track
from tocsin.core.seeds import generator
from tocsin.twin.loop import site as s
from tocsin.twin.loop.emulation import emulate
from tocsin.twin.loop.games import Games, World
from tocsin.twin.loop.policy import NetworkPolicy
from tocsin.twin.loop.rollout import Rollout
from tocsin.twin.loop.rules import Adapting, Controller, Exploring, Oracle, baselines, play, steps, tune
from tocsin.twin.loop.simulator import Simulator
from tocsin.twin.loop.site import AnySite, load_site

BASELINES = ("none", "any-alert", "threshold", "periodic")
_TUNING, _PREDICTING = 5, 40  # simulated episodes, for each that a rule has in the twin
_TWINS, _HOSTS = 8, 120  # running at once
_CAUTIONS = (1, 2, 4, 8)


@dataclass(frozen=True)
class Score:
    """A rule's cost an episode in the twin, and what the simulator said of it beforehand."""

    cost: Estimate
    predicted: float
    episodes: int

    @property
    def error(self) -> float:
        """The prediction's, as a share of the cost."""
        return self.predicted / self.cost.mean - 1 if self.cost.mean else float("nan")


@dataclass(frozen=True, eq=False)
class LoopResult:
    """`rounds` scores each round's policy, and `adaptive` two rules against the intruder that adapts to each.

    `episode` is the state after each step of one of the policy's episodes in the twin, and `log` what was logged.
    """

    policy: NetworkPolicy
    rounds: list[Score]
    rules: dict[str, Score]
    adaptive: dict[str, Score]
    tuned: dict[str, Controller]
    episode: list[Games]
    log: bytes

    @property
    def rival(self) -> str:
        """The baseline that did best in the twin."""
        return min(BASELINES, key=lambda name: self.rules[name].cost.mean)


def mean_cost(costs: Floats) -> Estimate:
    """The levels take turns, so the error comes from each round of them."""
    return estimate(costs.reshape(-1, len(s.LEVELS)).mean(axis=1))


def _shares(spreads: Mapping[str, float], each: int) -> dict[str, int]:
    """More episodes for the rules whose cost varies most, `each` on average, in whole rounds of the levels."""
    squares = np.square(list(spreads.values())) + 1e-9
    counts = each * (1 / 3 + 2 / 3 * squares / squares.mean())
    return dict(zip(spreads, map(_even, counts), strict=True))


def _even(episodes: float) -> int:
    return len(s.LEVELS) * max(2, round(episodes / len(s.LEVELS)))


def _best_response(rule: Controller, policy: NetworkPolicy, cost: Callable[[Controller], float]) -> Adapting:
    grid = {"threshold": (0.02, 0.1, 0.3, 0.6, 0.9)}
    found = [
        tune(Adapting(rule, policy, level), grid, lambda each: -cost(each)) for level in range(len(s.LEVELS))
    ]
    return min(found, key=lambda pair: pair[1])[0]


def loop(
    source: AnySite = None, seed: int = 0, rollout: bool = False, episodes: int | None = None
) -> LoopResult:
    """Run the loop, and then score every rule on fresh episodes.

    `rollout` adds the model-predictive controller, and `episodes` replaces the scenario's number.
    """
    site = load_site(source)
    if episodes:
        site = replace(site, scenario=site.scenario.model_copy(update={"episodes": episodes}))
    scenario, rounds = site.scenario, []

    def cost(rule: Controller) -> float:
        return float(play(simulator, rule, _even(_TUNING * scenario.episodes), seed, "tuning").mean())

    def predict(rule: Controller) -> Floats:
        count = scenario.episodes * (1 if isinstance(rule, Rollout) else _PREDICTING)
        return play(simulator, rule, _even(count), seed, "prediction")

    def score(rule: Controller, predicted: Floats, episodes: int, purpose: str) -> Score:
        return Score(mean_cost(play(twin, rule, episodes, seed, purpose)), float(predicted.mean()), episodes)

    # Twins mostly wait on their daemons, so several share a core.
    with emulate(site, min(_TWINS, scenario.episodes, max(2, _HOSTS // len(site.values)))) as twin:
        play(twin, Exploring(site, generator(seed, "exploring")), scenario.recording, seed, "recording")
        for number in track(range(scenario.rounds + 1), "learning"):
            simulator = Simulator(site, twin.counts.model())
            policy = min((NetworkPolicy.learn(site, twin.counts, caution) for caution in _CAUTIONS), key=cost)
            if number < scenario.rounds:
                rounds.append(score(policy, predict(policy), _even(scenario.validation), f"round {number}"))
        sighted = (Oracle(NetworkPolicy.learn(site, twin.counts, each, sighted=True)) for each in _CAUTIONS)
        tuned: dict[str, Controller] = {
            "tocsin": policy,
            **baselines(site, cost),
            "oracle": min(sighted, key=cost),
        }
        tuned |= {"rollout": Rollout(policy, generator(seed, "rollout"))} if rollout else {}
        predicted = {name: predict(rule) for name, rule in tuned.items()}
        spreads = {
            name: mean_cost(each).se * len(each) ** 0.5 / (each.mean() or 1)
            for name, each in predicted.items()
        }
        counts = _shares(spreads, scenario.episodes)
        rules = {
            name: score(tuned[name], predicted[name], counts[name], "test")
            for name in track(tuned, "testing")
        }
        adaptive = {}
        for name in ("tocsin", min(BASELINES, key=lambda name: predicted[name].mean())):
            tuned[f"{name}, adaptive"] = against = _best_response(tuned[name], policy, cost)
            adaptive[name] = score(against, predict(against), _even(scenario.validation), "adaptive")
        episode = _costliest(twin, policy, seed)
        return LoopResult(
            policy, [*rounds, rules["tocsin"]], rules, adaptive, tuned, episode[1], twin.logs[episode[0]]
        )


def _costliest(world: World, rule: Controller, seed: int) -> tuple[int, list[Games]]:
    """Of one more batch of episodes, the place and the steps of the one with most to show."""
    played = [
        (copy.deepcopy(games), costs)
        for _, games, costs in steps(world, rule, world.width, generator(seed, "shown"))
    ]
    worst = int(sum(costs for _, costs in played).argmax())  # type: ignore[union-attr]
    return worst, [games.take(np.array([worst])) for games, _ in played]
