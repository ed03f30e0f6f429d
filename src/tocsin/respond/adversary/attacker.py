"""The best that an attacker who knows a policy can do, under the policy's own model of an intrusion.

This is the stopping game, played on the policy's level up to the first response. The attacker sees the level,
and earns the time that it stays. As in the game, it escapes if it leaves in the very step of an alarm. If it
stays, it is caught, which costs it `caught` seconds. It knows the chances of the thresholds, but not the draw.

Only a new highest level carries any risk, so the game moves from record to record. With S(m) the chance that
the threshold lies above the record m, t(m) the time to the next record and K(m, n) where that lands,

    U(m) = S(m) t(m) + sum over n of K(m, n) max(0, U(n) - caught (S(m) - S(n))).
"""

from dataclasses import dataclass

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.core.units import DAY
from tocsin.identify.records import STEP
from tocsin.respond.draws import CAUGHT
from tocsin.respond.ladder import Filter
from tocsin.respond.policy.model import Policy
from tocsin.respond.rules import rules

LONGEST = 30 * DAY  # an intrusion that nothing notices ends by itself, after this long on average
CELLS = 64  # of the level, below the first threshold


@dataclass(frozen=True, eq=False)
class Climb:
    """How an intrusion raises the level. Record 0 is rest, and record m is the cell up to m times `width`.

    The last column of `jumps` is for every level past the last cell.
    """

    width: float
    waits: Floats
    jumps: Floats

    def survival(self, thresholds: Floats, chances: Floats) -> Floats:
        """S, with a last entry of 0."""
        cells = np.round(thresholds / self.width)
        return np.asarray((np.arange(self.jumps.shape[1])[:, None] <= cells) @ chances)


@dataclass(frozen=True)
class AttackResult:
    """An attacker's mean time inside, its chance of being caught, and the first less the cost of the second."""

    seconds: float
    caught: float
    gain: float


@dataclass(frozen=True)
class Adversary:
    """`unaware` stays until it is caught, and `informed` leaves at the best moment. `plain` is what an informed
    one would do against the same policy without its draws. One that pauses, and so works `slowdown` times more
    slowly, is never caught; `safe_steps` of its steps with evidence fit under the lowest threshold at once."""

    unaware: AttackResult
    informed: AttackResult
    plain: AttackResult
    caught_seconds: float
    slowdown: float
    safe_steps: float


def evidence_of(policy: Policy) -> tuple[Floats, Floats]:
    """The chance of each quantised evidence in a step of intrusion, and its upper end. The first is none."""
    if policy.stopping is None:
        raise TocsinError("the built-in policy has no stopping model; learn one from your logs")
    levels = policy.stopping.levels
    try:
        chances = np.array(policy.stopping.model["observations"]["intrusion"], dtype=np.float64)
        return chances.reshape(len(levels) + 1), np.r_[levels, 1.2 * levels[-1]]
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise TocsinError(f"the policy's stopping.model is damaged ({error}); learn it again") from error


def filter_of(policy: Policy) -> Filter:
    return rules(policy.scopes, policy.models, policy.model)[policy.model].filter(policy.onset)


def first_threshold(policy: Policy, filter: Filter) -> float:
    return max(1e-6, policy.ladder[0].log_odds - filter.prior)


def climb_of(chances: Floats, ends: Floats, decay: float, width: float, cells: int) -> Climb:
    """Evidence is taken to be spread evenly up to each of its `ends`, from the one before."""
    tops = width * np.arange(cells + 1)
    levels = np.maximum(tops - width / 2, 0.0)
    sunk = np.logaddexp(0, levels + np.log(-np.expm1(-levels.clip(1e-300))) - decay)
    silent = np.array([np.interp(sunk, levels, unit) for unit in np.eye(cells + 1)]).T
    reached = np.interp(tops - sunk[:, None], ends, chances.cumsum() - chances[0])
    step = np.diff(reached, prepend=0.0, append=1 - chances[0], axis=1)
    step[:, :-1] += chances[0] * silent
    step *= 1 - STEP / LONGEST
    waits, jumps = np.zeros(cells + 1), np.zeros(step.shape)
    for m in range(cells + 1):
        visits = np.linalg.solve(np.eye(m + 1) - step[: m + 1, : m + 1].T, np.eye(m + 1)[m])
        waits[m], jumps[m, m + 1 :] = STEP * visits.sum(), visits @ step[: m + 1, m + 1 :]
    return Climb(width, waits, jumps)


def respond(climb: Climb, survival: Floats, caught: float, informed: bool = True) -> AttackResult:
    """The best reply, by backward induction; or without `informed`, what comes of never leaving."""
    seconds, risk = np.zeros((2, survival.size))
    for m in reversed(range(climb.waits.size)):
        exposed = survival[m] - survival + risk
        going = climb.jumps[m] * ((seconds > caught * exposed) | (not informed))
        seconds[m], risk[m] = survival[m] * climb.waits[m] + going @ seconds, going @ exposed
    return AttackResult(float(seconds[0]), float(risk[0]), float(seconds[0] - caught * risk[0]))


def cell_width(threshold: float) -> float:
    """Cells that put the threshold on an edge. A very low threshold has one."""
    return threshold / min(CELLS, max(1, round(threshold / 0.05)))


def best_attacker(policy: Policy) -> Adversary:
    """Solve the attacker's side of the game against any policy."""
    filter, lottery = filter_of(policy), policy.models.lottery
    plain, (evidence, ends) = first_threshold(policy, filter), evidence_of(policy)
    shifts, chances = (lottery.shifts, lottery.chances) if lottery else ([0.0], [1.0])
    thresholds, caught = (
        np.maximum(plain + np.array(shifts), 0.0),
        lottery.caught_seconds if lottery else CAUGHT,
    )
    top = max(plain, thresholds.max())
    width = max(cell_width(plain), top / (4 * CELLS))
    climb = climb_of(evidence, ends, filter.decay, width, round(top / width))
    survival = climb.survival(thresholds, np.array(chances))
    pace = float(evidence[1:] @ (ends[1:] + ends[:-1]) / 2)
    return Adversary(
        unaware=respond(climb, survival, caught, informed=False),
        informed=respond(climb, survival, caught),
        plain=respond(climb, climb.survival(np.array([plain]), np.ones(1)), caught),
        caught_seconds=caught,
        slowdown=max(1.0, pace / filter.decay),
        safe_steps=float(thresholds.min() * (1 - evidence[0]) / pace),
    )
