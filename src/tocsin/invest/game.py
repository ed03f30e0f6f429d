"""Best responses in turn, from no spending. One defender is the simplest case.

Each response comes with a lower bound, so the gain left to each defender is certified, whatever happened on
the way. Only a profile that leaves nobody more than `TOLERANCE` is called an equilibrium.
"""

import math
from dataclasses import dataclass

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.invest.risk import Risk
from tocsin.invest.scenario import Defender, Scenario
from tocsin.invest.solver.optimum import Optimiser, Optimum
from tocsin.invest.steps import steps_of

TOLERANCE = 1e-6  # in the logarithm of a defender's perceived loss
ROUNDS = 200
_WORTH_MOVING = 1e-7


@dataclass(frozen=True, eq=False)
class Stake:
    """One defender's part in an outcome. No other allocation of its own perceives less than `lower_bound`."""

    defender: Defender
    spending: Floats  # by control
    log_true_loss: float
    log_perceived_loss: float
    gap: float  # the logarithm of its perceived loss over `lower_bound`

    @property
    def true_loss(self) -> float:
        return math.exp(self.log_true_loss)

    @property
    def perceived_loss(self) -> float:
        return math.exp(self.log_perceived_loss)

    @property
    def lower_bound(self) -> float:
        return math.exp(self.log_perceived_loss - self.gap)

    @property
    def gain_left(self) -> float:
        """The most, as a share of its perceived loss, that it could save by moving alone."""
        return -math.expm1(-self.gap)


@dataclass(frozen=True, eq=False)
class Outcome:
    """`converged` says that no stake's gap exceeds the tolerance: an optimum, or an equilibrium."""

    stakes: tuple[Stake, ...]
    rounds: int

    @property
    def spending(self) -> Floats:
        return np.asarray(np.sum([stake.spending for stake in self.stakes], axis=0))

    @property
    def gap(self) -> float:
        return max(stake.gap for stake in self.stakes)

    @property
    def converged(self) -> bool:
        return self.gap <= TOLERANCE

    @property
    def log_true_loss(self) -> float:
        return float(np.logaddexp.reduce([stake.log_true_loss for stake in self.stakes]))

    @property
    def true_loss(self) -> float:
        return math.exp(self.log_true_loss)

    @property
    def perceived_loss(self) -> float:
        return sum(stake.perceived_loss for stake in self.stakes)

    def over(self, other: "Outcome") -> float:
        """This true loss over another's, which holds where both are too small for a float."""
        if self.log_true_loss == other.log_true_loss:
            return 1.0
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_true_loss - other.log_true_loss))


class Game:
    """A scenario, ready to solve. It can be played again with other budgets, alphas or floors, and faster."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.steps = scenario, steps_of(scenario.graph)
        self._optimisers = []
        for defender in scenario.defenders:
            steps = steps_of(defender.view) if defender.view else self.steps
            assets, losses = defender.assets(scenario.graph)
            allowed = defender.allowed(scenario.graph)
            self._optimisers.append(Optimiser(steps, steps.place[assets], losses, allowed))

    def play(self, defenders: tuple[Defender, ...] | None = None, rounds: int = ROUNDS) -> Outcome:
        """`defenders` may differ from the scenario's in budget, alpha and floor only."""
        defenders = defenders or self.scenario.defenders
        if rounds < 1:
            raise TocsinError(f"found {rounds} rounds; expected 1 or more")
        profile = np.zeros((len(defenders), len(self.scenario.graph.controls)))
        replies: dict[int, Optimum] = {}  # those that still answer the others' spending
        played = 0
        while played < rounds and len(replies) < len(defenders):
            for turn, defender in enumerate(defenders):
                if turn in replies:
                    continue
                reply = self._respond(turn, defender, profile)
                if not played or self._perceived(turn, defender, profile) > reply.upper + _WORTH_MOVING:
                    profile[turn] = reply.spending
                    replies.clear()
                replies[turn] = reply
            played += 1
        return self._outcome(defenders, profile, replies, played)

    def score(self, profile: Floats) -> Outcome:
        """The outcome of given spending, with a row for each defender."""
        return self._outcome(self.scenario.defenders, profile, {}, 0)

    def true_losses(self, spending: Floats) -> list[float]:
        """Each defender's, as a logarithm."""
        risk = Risk(self.steps, spending, self.scenario.attacker)
        return [risk.log_loss(*each.assets(self.scenario.graph)) for each in self.scenario.defenders]

    def _plain(self, defenders: tuple[Defender, ...]) -> bool:
        """Whether every perceived loss is the true one."""
        clear = all(each.alpha == 1 and each.view is None for each in defenders)
        return clear and self.scenario.attacker is None and not self.steps.also.any()

    def _perceived(self, turn: int, defender: Defender, profile: Floats) -> float:
        return self._optimisers[turn].value(profile.sum(axis=0), defender.alpha)

    def _respond(self, turn: int, defender: Defender, profile: Floats) -> Optimum:
        floor = defender.floor(self.scenario.graph) if defender.spread else np.zeros(profile.shape[1])
        others = np.delete(profile, turn, axis=0).sum(axis=0)
        best = self._optimisers[turn].solve(defender.budget - floor.sum(), defender.alpha, others + floor)
        return Optimum(best.spending + floor, best.lower, best.upper)

    def _outcome(
        self, defenders: tuple[Defender, ...], profile: Floats, replies: dict[int, Optimum], rounds: int
    ) -> Outcome:
        stakes, trues = [], self.true_losses(profile.sum(axis=0)) if not self._plain(defenders) else None
        for turn, defender in enumerate(defenders):
            reply = replies.get(turn) or self._respond(turn, defender, profile)
            settled = turn in replies and len(defenders) == 1
            perceived = reply.upper if settled else self._perceived(turn, defender, profile)
            gap = perceived - reply.lower if perceived > reply.lower else 0.0
            stakes.append(Stake(defender, profile[turn], trues[turn] if trues else perceived, perceived, gap))
        return Outcome(tuple(stakes), rounds)


def solve(scenario: Scenario, rounds: int = ROUNDS) -> Outcome:
    """One defender's best allocation, or several defenders' equilibrium, if `converged`."""
    return Game(scenario).play(rounds=rounds)
