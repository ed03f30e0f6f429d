"""The hierarchical decomposition: a small POMDP for each host, solved with bounds.

Hosts are solved from the most valuable outwards. What an attack would cost a host that is already solved then
becomes part of the price of leaving its neighbour compromised. Hosts with like problems share one solution.
"""

import math
from dataclasses import astuple, dataclass
from functools import lru_cache

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.planning import Pomdp, solve
from tocsin.planning.observed import optimal_values
from tocsin.stopping.solvers.grid import one_thread
from tocsin.twin.loop import site as s
from tocsin.twin.loop.model import Model
from tocsin.twin.loop.sensors import ALERTS, LOGIN, SYMBOLS
from tocsin.twin.loop.site import Site

# An exposed host is not held, but its credential is known. A lingering intruder's credential no longer works.
STATES = ("clean", "probed", "exposed", "compromised", "lingering", "just compromised")
CLEAN, PROBED, EXPOSED, COMPROMISED, LINGERING, ENTERED = range(len(STATES))
OBSERVATIONS = ("quiet", "alerts on it", "alerts from it", "a login")
DISCOUNT = 0.95
_HELD = 0.05  # the share of the time for which a defended neighbour is taken to be held


@dataclass(frozen=True)
class Problem:
    """One host's chances in a step, and its costs in units of a restore's."""

    pressure: float  # that an attack on it starts
    enters: float
    quits: float
    noise_in: float  # that clients raise alerts on it
    noise_out: float
    probing: float  # that an attack on it raises alerts
    acting: float  # that an intruder on it does
    holding: float  # the cost of a compromise, even in isolation
    harm: float  # and of what it does from there
    blocking: float
    rotating: float

    def pomdp(self, frees: tuple[tuple[float, float], ...]) -> Pomdp:
        """`frees` is the model's."""
        moves, count = [], len(STATES)
        for action, (evicts, revokes) in enumerate(frees):
            down, stays, keeps = action in (s.ISOLATE, s.RESTORE), 1 - evicts, 1 - revokes
            acted, after = np.eye(count), np.eye(count)
            acted[PROBED] = np.eye(count)[CLEAN if down or action in (s.BLOCK, s.DECOY) else PROBED]
            acted[EXPOSED, [CLEAN, EXPOSED]] = revokes, keeps
            acted[LINGERING, [CLEAN, LINGERING]] = evicts, stays
            acted[[COMPROMISED, ENTERED]] = (
                evicts * revokes,
                0,
                evicts * keeps,
                stays * keeps,
                stays * revokes,
                0,
            )
            if not down:
                after[CLEAN, [CLEAN, PROBED]] = 1 - self.pressure, self.pressure
                after[EXPOSED, [EXPOSED, ENTERED]] = 1 - self.pressure, self.pressure
                after[PROBED, [CLEAN, PROBED, ENTERED]] = (
                    self.quits,
                    1 - self.quits - self.enters,
                    self.enters,
                )
            moves.append(acted @ after)
        sights = np.zeros((count, len(OBSERVATIONS)))
        for state in range(count):
            login = 0.99 if state == ENTERED else 0.01
            out = 1 - (1 - self.noise_out) * (1 - self.acting * (state in (COMPROMISED, LINGERING)))
            on = 1 - (1 - self.noise_in) * (1 - self.probing * (state == PROBED))
            sights[state] = *((1 - login) * np.array([(1 - out) * (1 - on), (1 - out) * on, out])), login
        prices = np.array([0, self.blocking, self.blocking, 1 / s.RESTORE_STEPS, self.rotating, 1])
        harm = self.harm * (np.arange(len(frees)) != s.ISOLATE)
        costs = (
            prices[:, None] + np.array(moves)[:, :, COMPROMISED:].sum(axis=2) * (self.holding + harm)[:, None]
        )
        names = STATES, s.ACTIONS, OBSERVATIONS
        return Pomdp.of(moves, [sights] * len(moves), -costs, DISCOUNT, np.eye(count)[CLEAN], *names)


@dataclass(frozen=True, eq=False)
class HostPlan:
    """Plan i starts with `actions[i]`, and is worth `vectors[i]` by state. The bounds are on a clean host's value."""

    vectors: Floats
    actions: Ints
    bounds: tuple[float, float]
    problem: Problem | None = None  # not stored


@lru_cache(4096)
def _solved(problem: Problem, frees: tuple[tuple[float, float], ...], tolerance: float | None) -> HostPlan:
    """With no tolerance, the state is taken to be seen."""
    pomdp = problem.pomdp(frees)
    if tolerance is None:
        values = optimal_values(pomdp)
        return HostPlan(values, np.arange(len(values)), (values[:, CLEAN].max(),) * 2)
    with one_thread():
        found = solve(pomdp, tolerance, seconds=60)
    # Waiting before each plan, so that an action's gain over waiting is known at any belief.
    vectors = found.policy.vectors
    waits = pomdp.rewards[s.WAIT] + DISCOUNT * vectors @ pomdp.transitions[s.WAIT].T
    actions = np.r_[np.full(len(waits), s.WAIT), found.policy.actions]
    return HostPlan(np.r_[waits, vectors], actions, (found.lower_bound, found.upper_bound), problem)


def decompose(
    site: Site, model: Model, caution: float = 1, sighted: bool = False
) -> tuple[list[HostPlan], Floats]:
    """Each host's plans, and the cost of its restore, which is their unit.

    `caution` scales the cost of a compromise. With `sighted`, each host's state is taken to be seen.
    """
    wiring, weights, count = site.flows, site.scenario.costs, len(site.values)
    scripts, inward = np.minimum(wiring.source, count), wiring.target != s.UPLOAD
    acts, appetite = model.acts.mean(axis=0), model.appetites.mean(axis=0)[wiring.lure]
    # The chance in a step that a flow's script, if it is there and idle, starts on that flow.
    starts = (
        appetite
        / np.bincount(scripts, appetite)[scripts]
        * acts[np.where(scripts < count, s.FOOTHOLD, s.OUTSIDE)]
    )
    pace, kinds = model.acts[:, s.BUSY, None], (slice(None), wiring.kind, s.OPEN)
    found = np.minimum(model.succeeds[kinds][..., s.SEARCH] * wiring.ease, 0.95)
    enters, quits = (
        (pace * found).mean(axis=0),
        (pace * (1 - found) * model.quits[kinds][..., s.SEARCH]).mean(axis=0),
    )
    alerts = model.shows[:, :, s.OPEN][..., (ALERTS > 0) & (np.arange(SYMBOLS) != LOGIN)].sum(axis=-1)[
        :, wiring.kind
    ]
    noise = -np.log1p(-np.minimum(alerts[0, :, s.IDLE, 0], 0.99))
    seen = (
        pace * np.where(inward, alerts[..., s.EXPLORE : s.ENTER, 0].mean(axis=-1), alerts[..., s.ENTER, 1])
    ).mean(0)
    failing = (
        np.maximum(model.fails[wiring.kind] - model.fails[wiring.kind, :1], 1e-3) * weights.failed_request
    )
    frees = tuple(map(tuple, model.frees.round(2).tolist()))
    # The ratio between figures that count as different, and the width of the bounds.
    grain, tolerance = (1.2, 0.05) if count <= 50 else (6.0, 0.2)
    plans, units, losses = {}, np.empty(count), np.zeros(count + 1)
    for host in np.argsort(site.depth, kind="stable").tolist():
        ins, outs = np.flatnonzero(wiring.target == host), slice(wiring.first[host], wiring.first[host + 1])
        threats = starts[ins] * np.where(scripts[ins] < count, _HELD, 1)
        units[host] = unit = s.RESTORE_STEPS * (failing[ins, s.CUT].sum() + failing[outs, s.CUT].sum())
        harm = starts[outs] @ np.where(
            inward[outs], losses[wiring.target[outs]], weights.data * site.values[host]
        )
        shares = threats / max(threats.sum(), 1e-12)
        problem = Problem(
            threats.sum(),
            shares @ enters[ins],
            shares @ quits[ins],
            -np.expm1(-noise[ins].sum()),
            -np.expm1(-noise[outs].sum()),
            shares @ seen[ins],
            np.average(seen[outs], weights=starts[outs]),
            caution * site.values[host] / unit,
            caution * harm / unit,
            s.BLOCK_STEPS * shares @ failing[ins, s.CUT] / unit,
            failing[ins, s.ROTATED].sum() / unit,
        )
        rounded = [grain ** round(math.log(max(each, 1e-4), grain)) for each in astuple(problem)]
        rounded[:7] = np.minimum(rounded[:7], [0.5, 0.7, 0.29, 0.95, 0.95, 0.95, 0.95]).tolist()
        plans[host] = plan = _solved(Problem(*rounded), frees, None if sighted else tolerance)
        losses[host] = unit * max(0, plan.vectors[:, CLEAN].max() - plan.vectors[:, PROBED].max()) / caution
    return [plans[host] for host in range(count)], units
