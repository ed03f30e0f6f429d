"""Run any method on a model, over seeds, and measure it against the exact answer."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError, require, unknown
from tocsin.core.intervals import Estimate, estimate
from tocsin.core.parallel import parallel_map
from tocsin.stopping.model import StoppingModel
from tocsin.stopping.policy import BeliefPolicy, Solution
from tocsin.stopping.solvers.baselines import baselines
from tocsin.stopping.solvers.exact import solve_exact
from tocsin.stopping.value import evaluate

if TYPE_CHECKING:
    from tocsin.stopping.solvers.neural import CountPolicy

METHODS = ("exact", "t-spsa", "ppo", "rollout")
POOR_BASE = 0.999
MAX_SEEDS = 1000


@dataclass(frozen=True, eq=False)
class Run:
    """What one seed learned. `se` is 0 where the value is exact. The curve has the value after each effort."""

    seed: int
    policy: "BeliefPolicy | CountPolicy"
    value: float
    se: float
    seconds: float
    effort: Floats
    curve: Floats

    @property
    def thresholds(self) -> tuple[float | None, ...] | None:
        """One stop left first; None for a policy that does not act on the belief."""
        return self.policy.thresholds if isinstance(self.policy, BeliefPolicy) else None


@dataclass(frozen=True, eq=False)
class SolverStudy:
    """A method's runs, the first seed first, beside the exact solution and the values of the baselines."""

    model: StoppingModel
    method: str
    exact: Solution
    runs: tuple[Run, ...]
    baselines: dict[str, float]

    def gap(self, value: float) -> float:
        """How far a value is below the optimum, at most."""
        return self.exact.upper_bound - value

    def share(self, value: float) -> float:
        """The gap as a share of the optimum's size."""
        return self.gap(value) / abs(self.exact.upper_bound) if self.exact.upper_bound else float("nan")

    @property
    def mean(self) -> Estimate:
        """The value over seeds."""
        return estimate([run.value for run in self.runs])


def _spsa(model: StoppingModel, curves: bool, steps: int | None, seed: int) -> Run:
    from tocsin.stopping.simulation import simulate
    from tocsin.stopping.solvers.spsa import STEPS, learn_spsa

    simulate(model, BeliefPolicy.from_thresholds([0.0] * model.stops), 1)  # compiles
    started = time.perf_counter()
    learned = learn_spsa(model, seed, steps or STEPS)
    seconds = time.perf_counter() - started
    shown = np.unique(np.r_[0, np.linspace(1, len(learned.path) - 1, 30)].round().astype(int))[: 99 * curves]
    curve = [evaluate(model, BeliefPolicy.from_log_odds(learned.path[k]), 150) for k in shown]
    value = evaluate(model, learned.policy)
    return Run(seed, learned.policy, value, 0.0, seconds, learned.steps[shown], np.array(curve))


def _ppo(model: StoppingModel, steps: int | None, seed: int) -> Run:
    from tocsin.stopping.solvers.neural import POSTER, CountPolicy, learn_ppo

    run, value = learn_ppo(model, seed, steps or POSTER.steps)
    return Run(
        seed, CountPolicy(run.policy), value.mean, value.se, run.seconds, run.steps.astype(float), run.scores
    )


def _rollout(model: StoppingModel, base: BeliefPolicy, rounds: int, episodes: int | None, seed: int) -> Run:
    from tocsin.stopping.solvers.rollout import Rollout

    Rollout(model, base, 1).stops(0.0, 1)  # compiles
    started, policies = time.perf_counter(), [base]
    for _ in range(rounds):
        policies.append(Rollout(model, policies[-1], episodes, seed).tabulated())
    seconds = time.perf_counter() - started
    curve = np.array([evaluate(model, policy) for policy in policies])
    return Run(seed, policies[-1], float(curve[-1]), 0.0, seconds, np.arange(rounds + 1.0), curve)


def _base(model: StoppingModel, thresholds: Sequence[float]) -> BeliefPolicy:
    if len(thresholds) not in (1, model.stops) or not all(0 <= each <= 1 for each in thresholds):
        raise TocsinError(
            f"found {list(thresholds)}; expected a belief from 0 to 1, or one for each of {model.stops} stops",
            place="base",
        )
    return BeliefPolicy.from_thresholds(np.broadcast_to(thresholds, model.stops))


def _check_options(method: str, seeds: int, **given: object) -> None:
    if method not in METHODS:
        raise TocsinError(unknown("method", method, METHODS))
    users = {
        "steps": ("t-spsa", "ppo"),
        "base": ("rollout",),
        "rounds": ("rollout",),
        "episodes": ("rollout",),
    }
    for name, value in given.items():
        if value is not None and method not in users[name]:
            raise TocsinError(f"--{name} is for the method {' or '.join(users[name])}, not {method}")
        if isinstance(value, int) and value < 1:
            raise TocsinError(f"found {value}; expected a whole number from 1 up", place=name)
    if not 1 <= seeds <= MAX_SEEDS:
        raise TocsinError(f"found {seeds}; expected a whole number from 1 to {MAX_SEEDS:,}", place="seeds")


def solve(
    model: StoppingModel,
    method: str = "exact",
    *,
    seed: int = 0,
    seeds: int = 1,
    steps: int | None = None,
    base: Sequence[float] | None = None,
    rounds: int | None = None,
    episodes: int | None = None,
    tolerance: float = 1e-4,
    curves: bool = True,
) -> SolverStudy:
    """Solve a model exactly, and with a learner on the seeds from `seed` on.

    `steps` is the simulation that T-SPSA or PPO may use. Rollout improves the thresholds `base`, `rounds`
    times over, from `episodes` futures a decision. Without `curves`, T-SPSA's learning curve is not valued.

    >>> from tocsin.stopping import load_model
    >>> study = solve(load_model("single-stop-uniform"), "rollout")
    >>> study.baselines["base"] < study.runs[0].value <= study.exact.upper_bound
    True
    """
    _check_options(method, seeds, steps=steps, base=base, rounds=rounds, episodes=episodes)
    exact, others = solve_exact(model, tolerance), baselines(model)
    if method == "exact":
        run = Run(seed, exact.policy, exact.value, 0.0, exact.seconds, np.zeros(0), np.zeros(0))
        return SolverStudy(model, method, exact, (run,), others)
    learner: Callable[[int], Run]
    if method == "t-spsa":
        learner = partial(_spsa, model, curves, steps)
    elif method == "ppo":
        require("stable_baselines3", "torch")
        learner = partial(_ppo, model, steps)
    else:
        start = _base(model, [POOR_BASE] if base is None else base)
        others["base"] = evaluate(model, start)
        learner = partial(_rollout, model, start, rounds or 1, episodes)
    runs = parallel_map(learner, range(seed, seed + seeds), label=method)
    return SolverStudy(model, method, exact, tuple(runs), others)
