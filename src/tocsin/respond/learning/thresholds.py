"""The stopping model behind a policy, and the search for the cost of a false stop that meets a budget."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.core.units import HOUR
from tocsin.identify.encode import Encoder
from tocsin.identify.records import STEP, Records, select
from tocsin.respond.detector import DetectionRule, Detector
from tocsin.respond.history import History, Site
from tocsin.respond.learning.calibrate import Replay
from tocsin.respond.windows import INTRUSION, covered, of_kind
from tocsin.stopping.model import Rewards, StoppingModel
from tocsin.stopping.solvers.exact import solve_exact, solve_thresholds

# A step's evidence is observed as the highest of these that it reaches; observation 0 is a step with none.
LEVELS = np.array([0.0, 0.1, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 12, 16, 20])
# A false stop on each rung costs this many times the one below.
ESCALATION = 3.0
MAX_LOG_ODDS = 30.0


@dataclass(frozen=True)
class Steps:
    """The evidence of the steps that had any, among `total` steps."""

    values: Floats
    total: float

    def counts(self) -> Floats:
        telling = self.values[self.values > 0]
        counts = np.bincount(np.searchsorted(LEVELS, telling), minlength=len(LEVELS) + 1).astype(np.float64)
        counts[0] = max(1.0, self.total - len(telling))
        return counts


def _step_sums(rows: Records) -> Floats:
    """The evidence of each entity's steps."""
    order = np.argsort(rows["key"], kind="stable")
    keys, steps = rows["key"][order], rows["time"][order] // STEP
    starts = np.flatnonzero((np.diff(keys, prepend=0) != 0) | (np.diff(steps, prepend=-1) != 0))
    return np.add.reduceat(rows["value"][order], starts, dtype=np.float64) if len(rows) else np.zeros(0)


def _quiet_steps(replay: Replay, scope: int) -> Steps:
    rows = [select(evidence, evidence["scope"] == scope) for _, evidence in replay.blocks]
    seconds = max(1, replay.entity_hours) * HOUR if replay.rule.scopes[scope].acts else replay.seconds
    return Steps(np.concatenate([_step_sums(own) for own in rows]), seconds / STEP)


def _intrusion_steps(rule: DetectionRule, scope: int, sites: list[Site], encoder: Encoder) -> Steps:
    values, total = [], 0.0
    for site in sites:
        # What matters to a stop is how an intrusion begins.
        windows = [replace(w, end=min(w.end, w.start + HOUR)) for w in of_kind(site.windows, (INTRUSION,))]
        if windows:
            rows = Detector(rule, encoder).score(site.events)
            inside = covered(windows, site.events, encoder)[rows["event"]]
            values.append(_step_sums(select(rows, inside & (rows["scope"] == scope))))
            total += sum(window.until - window.start for window in windows) / STEP
    return Steps(np.concatenate(values), total)


def observations(
    replay: Replay, rule: DetectionRule, history: History, injected: Site
) -> tuple[Floats, Floats]:
    """The quantised evidence in quiet time and in intrusions: of the scope that acts, or else of the site.

    Quiet time rarely reaches the top levels, so it is given the weight there that the evidence itself
    claims: e^-z times the intrusion's.
    """
    scope = next(k for k, own in enumerate(rule.scopes) if own.acts or own.field is None)
    quiet = _quiet_steps(replay, scope)
    intrusion = _intrusion_steps(rule, scope, [injected, *history.sites], history.encoder)
    during = intrusion.counts() + 0.1
    during /= during.sum()
    otherwise = quiet.counts() + during * np.exp(-np.append(0.0, LEVELS)) * min(quiet.total + 1, 1e3)
    return otherwise / otherwise.sum(), during


def stopping_model(quiet: Floats, intrusion: Floats, onset: float, stops: int, cost: float) -> StoppingModel:
    """A step of intrusion costs 1 until the first stop, and each stop takes an equal share off that."""
    left = np.arange(1, stops + 1)
    rewards = Rewards(0, list(-left / stops), list(-cost * ESCALATION ** (stops - left)), 0)
    return StoppingModel(stops, 1.0, onset, quiet, intrusion, rewards)


def cost_for(model_at: Callable[[float], StoppingModel], log_odds: float) -> float:
    """The cost of a false stop at which the solver's first threshold is `log_odds`, or just above."""
    if log_odds > MAX_LOG_ODDS:
        raise TocsinError("no belief is sure enough for so few false alarms on these logs; allow more")

    def miss(log_cost: float) -> float:
        return float(min(solve_thresholds(model_at(math.exp(log_cost)))[-1], 60.0) - log_odds)

    low, high, guess = -10.0, 50.0, max(log_odds, 0.0) + 5.0
    for attempt in range(30):
        error = miss(guess)
        if 0 <= error < 0.02:
            return math.exp(guess)
        low, high = (low, guess) if error > 0 else (guess, high)
        if high - low < 1e-3:
            break
        # The threshold moves about one for one with the logarithm of the cost.
        guess = guess - error + 0.01
        if attempt >= 5 or not low < guess < high:
            guess = (low + high) / 2
    return math.exp(high)


def cost_with_restart(model_at: Callable[[float], StoppingModel], cost: float) -> float:
    """The model's cost of a false stop, when a false alarm costs `cost` and watching then goes on.

    In the model a stop ends the episode, and with it the intrusion to come. So the stop must also pay for a
    fresh start: c = cost - V(c). The difference c + V(c) rises with c.
    """
    low, high = cost, 2 * cost
    while high + solve_exact(model_at(high), tolerance=1e-3).upper_bound < cost:
        low, high = high, 4 * high
    while high - low > 0.02 * cost and high > low * 1.0005:
        middle = (low + high) / 2
        short = middle + solve_exact(model_at(middle), tolerance=1e-3).upper_bound < cost
        low, high = (middle, high) if short else (low, middle)
    return high


def solve_ladder(model: StoppingModel) -> tuple[list[float], float, float]:
    """The log-odds thresholds, first rung first, and bounds on the model's value."""
    thresholds = solve_thresholds(model)[::-1]
    if not np.isfinite(thresholds).all():
        raise TocsinError("at these costs the best policy never responds; lower the cost of a false alarm")
    solution = solve_exact(model, tolerance=1e-2)
    return [float(threshold) for threshold in thresholds], solution.lower_bound, solution.upper_bound
