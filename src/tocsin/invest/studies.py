"""Everything that `tocsin invest` finds out about a scenario."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.core.parallel import parallel_map
from tocsin.invest.deception import Deception, value_deception
from tocsin.invest.fit import Fit, fit_behaviour
from tocsin.invest.game import ROUNDS, Game, Outcome, solve
from tocsin.invest.graph import Draft, Edge
from tocsin.invest.risk import Attack, Risk, guarantees
from tocsin.invest.scenario import Defender, Scenario
from tocsin.invest.solver.interior import InteriorPoint, Program
from tocsin.invest.steps import steps_of
from tocsin.invest.sweeps import Sweep, behaviour, curves, factors_for, sweep

MOST_ATTACKS = 100
_ROUNDED = 1.01  # amounts rounded for people may add up to a little over the budget
RATIONAL, JOINT, SELFISH, PLANNER, BEST = "rational", "joint defence", "selfish", "central planner", "best"


@dataclass(frozen=True)
class Investment:
    """One defender's spending on one control. `source` or `target` is None where its edges differ in it."""

    defender: str
    control: str
    source: str | None
    target: str | None
    amount: float
    edges: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class InvestmentStudy:
    """`others` holds what `outcome` is compared with. `seconds` is the time to find `outcome` alone."""

    scenario: Scenario
    outcome: Outcome
    seconds: float
    undefended_loss: float
    attacks: tuple[Attack, ...]  # on the assets with most at risk
    guarantee: float
    tight_guarantee: float
    others: Mapping[str, Outcome] = field(default_factory=dict)
    scored: bool = False
    fit: Fit | None = None
    deception: Deception | None = None
    sweeps: tuple[Sweep, ...] = ()

    @property
    def price_of_anarchy(self) -> float | None:
        """The equilibrium's true loss over the planner's. Without an equilibrium there is none."""
        return self._price(PLANNER)

    @property
    def price_of_bias(self) -> float | None:
        """The true loss over that of the same defenders, were they rational."""
        return self._price(RATIONAL)

    def _price(self, name: str) -> float | None:
        other = self.others.get(name)
        return self.outcome.over(other) if other and other.converged and self.outcome.converged else None

    def investments(self) -> list[Investment]:
        """What is funded, the largest amount first."""
        graph, found = self.scenario.graph, []
        tails, heads = graph.tails.tolist(), graph.heads.tolist()
        for stake in self.outcome.stakes:
            for control in np.flatnonzero(stake.spending).tolist():
                edges = tuple(graph.covered_by(control).tolist())
                ends = ({end[edge] for edge in edges} for end in (tails, heads))
                source, target = (graph.nodes[min(nodes)] if len(nodes) == 1 else None for nodes in ends)
                amount = float(stake.spending[control])
                found.append(
                    Investment(stake.defender.name, graph.controls[control], source, target, amount, edges)
                )
        return sorted(found, key=lambda each: -float(f"{each.amount:.6g}"))


def study(
    scenario: Scenario,
    *,
    joint: bool = False,
    rounds: int = ROUNDS,
    compare: bool = True,
    sweeps: Sequence[str] = (),
    values: Sequence[float] | None = None,
    budget_curve: bool = False,
) -> InvestmentStudy:
    """Solve a scenario and, with `compare`, its rational, joint and planned counterparts.

    `sweeps` names factors, or "all". `budget_curve` adds a short budget sweep, if there is no other.
    """
    _compile()
    played = scenario.joint() if joint else scenario
    start = time.perf_counter()
    outcome = solve(played, rounds)
    found = _describe(played, outcome, time.perf_counter() - start)
    cases = {}
    if compare and behaviour(scenario) != RATIONAL:
        cases[RATIONAL] = played.rational()
    if compare and len(scenario.defenders) > 1:
        cases |= {SELFISH: scenario} if joint else {JOINT: scenario.joint()}
        cases[PLANNER] = scenario.planned()
    others = dict(zip(cases, parallel_map(lambda case: solve(case, rounds), cases.values()), strict=True))
    if compare:
        others = {RATIONAL: outcome} | others
    factors = factors_for(scenario) if "all" in sweeps else dict.fromkeys(sweeps)
    swept = [
        sweep(scenario if factor == "mechanism" else played, factor, values, rounds) for factor in factors
    ]
    if budget_curve and "budget" not in factors:
        swept.insert(0, _budget_curve(played, rounds))
    deception = value_deception(played, outcome, rounds) if scenario.attacker else None
    return replace(found, others=others, deception=deception, sweeps=tuple(swept))


def score(
    scenario: Scenario, profile: Floats, *, fit: bool = False, budget_curve: bool = False
) -> InvestmentStudy:
    """Score spending, with a row a defender, beside the best that the same budget could do.

    A defender whose budget is 0 is taken to have had what it spent. Floors play no part.
    """
    _compile()
    spent = profile.sum(axis=1).tolist()
    for defender, amount in zip(scenario.defenders, spent, strict=True):
        if 0 < defender.budget * _ROUNDED < amount:
            raise TocsinError(
                f"{defender.name!r} spends {amount:g}, which is over its budget of {defender.budget:g}"
            )
    budgets = [
        max(defender.budget, amount) for defender, amount in zip(scenario.defenders, spent, strict=True)
    ]
    scenario = scenario.having(spread=0).split(budgets)
    start = time.perf_counter()
    outcome = Game(scenario).score(profile)
    found = _describe(scenario, outcome, time.perf_counter() - start)
    return replace(
        found,
        scored=True,
        others={BEST: solve(scenario.planned())},
        fit=fit_behaviour(scenario, profile[0]) if fit else None,
        sweeps=(_budget_curve(scenario, ROUNDS),) if budget_curve else (),
    )


def _describe(scenario: Scenario, outcome: Outcome, seconds: float) -> InvestmentStudy:
    graph, steps, spending = scenario.graph, steps_of(scenario.graph), outcome.spending
    assets, losses = scenario.planned().defenders[0].assets(graph)
    risk = Risk(steps, spending, scenario.attacker)
    with np.errstate(divide="ignore"):
        worst = np.argsort(risk.distances(assets) - np.log(losses), kind="stable")[:MOST_ATTACKS]
    attacks = tuple(risk.attack(assets[place], losses[place]) for place in worst)
    undefended = math.exp(Risk(steps, np.zeros_like(spending), scenario.attacker).log_loss(assets, losses))
    return InvestmentStudy(
        scenario, outcome, seconds, undefended, attacks, *guarantees(graph, spending, assets, losses)
    )


def _budget_curve(scenario: Scenario, rounds: int) -> Sweep:
    points = 21 if len(scenario.graph.tails) * len(scenario.defenders) ** 2 <= 5000 else 5
    budgets = np.linspace(0, 2 * (scenario.budget or 1), points).tolist()
    cases = {RATIONAL: scenario.rational(), behaviour(scenario): scenario}
    if len(scenario.defenders) > 1:
        cases = {"planner": scenario.planned(), **cases}
    return Sweep("budget", tuple(budgets), curves(cases, budgets, rounds))


@cache
def _compile() -> None:
    """Load the kernels, or compile them, before any clock starts."""
    graph = Draft([Edge("a", "b", 0.5)], sources=["a"]).build()
    solve(Scenario(graph, (Defender({"b": 1}, 1),)))
    steps = steps_of(graph)
    program = Program(steps, steps.base, steps.effect, 1.0, steps.place[1:], np.zeros(1))
    with np.errstate(all="ignore"):
        method = InteriorPoint(program, iterative=True)
        method.start()
        method.advance(math.inf)
