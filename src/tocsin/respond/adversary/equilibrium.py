"""The equilibrium policy: the mix of first thresholds that leaves least to an attacker who knows the mix.

The game is that of `attacker`. The attacker's value is convex in the chances of the thresholds, and false
alarms are linear in them, so the defender's side is one linear program. Its dual is the attacker's strategy.
The mix may raise no more false alarms than the plain threshold, both on the replay and by the model.
"""

import hashlib

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.respond.adversary import attacker
from tocsin.respond.adversary.attacker import Climb
from tocsin.respond.draws import RandomThreshold
from tocsin.respond.learning.calibrate import TAIL_PEAKS, Replay, Tail
from tocsin.respond.policy.model import Policy

# How far a draw may move the threshold, in log-odds. A higher one would let more unaware intruders through.
LOWEST, HIGHEST = -8.0, 1.0


def best_mix(climb: Climb, thresholds: Floats, costs: Floats, caught: float) -> tuple[Floats, float]:
    """The chances that minimise the attacker's gain, with each row of `costs` at most 1 on average; and a
    gain that the attacker's own strategy secures against every such mix."""
    survival = climb.survival(thresholds, np.eye(thresholds.size))
    records, count = climb.waits.size, thresholds.size
    source, target = np.nonzero(climb.jumps[:, :-1])
    pairs, unit = np.arange(source.size), float(climb.waits[0])
    earned, risked = climb.waits[:, None] * survival[:-1], caught * (survival[source] - survival[target])
    # The unknowns: the chances, U at each record, and the max(0, ...) of each jump. Time is in `unit`s.
    landing = sparse.coo_array((np.ones(pairs.size), (pairs, target)), (pairs.size, records))
    jumping = sparse.coo_array((climb.jumps[source, target], (source, pairs)), (records, pairs.size))
    rows = [
        [sparse.coo_array(-risked / unit), landing, -sparse.eye_array(pairs.size)],
        [sparse.coo_array(earned / unit), -sparse.eye_array(records), jumping],
        [sparse.coo_array(costs - 1), None, None],
    ]
    limits = sparse.block_array(rows)
    column = np.arange(limits.shape[1])
    solved = linprog(column == count, limits, np.zeros(limits.shape[0]), [column < count], [1.0])
    if not solved.success:
        raise TocsinError(f"the equilibrium could not be found ({solved.message}); learn without it")
    stays, reached, prices = np.split(-solved.ineqlin.marginals, [pairs.size, pairs.size + records])
    gains = reached @ earned - stays @ risked + unit * prices @ (costs - 1)
    chances = np.where(solved.x[:count] > 1e-12, solved.x[:count], 0.0)
    return chances / chances.sum(), float(gains.min())


def _costs(replay: Replay, thresholds: Floats, plain: float) -> Floats:
    """False alarms at each threshold, as a multiple of the plain one's: on the replay, and by the model."""
    tail = Tail.fit(replay.peaks(), TAIL_PEAKS, replay.rule.heavy)
    alarms = [
        max(replay.incidents([level], 1000)[0], tail.above(level), 1e-6) for level in (plain, *thresholds)
    ]
    return np.stack([np.divide(alarms[1:], alarms[0]), np.exp(plain - thresholds)])


def with_equilibrium(policy: Policy, replay: Replay, caught: float, floor: float, seed: int) -> Policy:
    """The policy with its draws. `replay` is its quiet time, and no draw goes below the level `floor`."""
    plain = attacker.first_threshold(policy, replay.filter)
    width = attacker.cell_width(plain)
    own = round(plain / width)
    cells = np.arange(1, own + min(int(HIGHEST / width), own) + 1)
    allowed = cells[(cells >= own) | (width * cells >= max(plain + LOWEST, floor))]
    thresholds = (width * allowed).astype(np.float64)
    climb = attacker.climb_of(*attacker.evidence_of(policy), replay.filter.decay, width, int(cells[-1]))
    chances, secured = best_mix(climb, thresholds, _costs(replay, thresholds, plain), caught)
    conceded = attacker.respond(climb, climb.survival(thresholds, chances), caught).gain
    lottery = RandomThreshold(
        rule=policy.model,
        shifts=(thresholds - plain)[chances > 0].round(9).tolist(),
        chances=chances[chances > 0].tolist(),
        # The models come from the defender's own logs, so the default seed gives nothing away.
        key=hashlib.sha256(f"{seed} {policy.model_dump_json()}".encode()).hexdigest()[:32],
        caught_seconds=caught,
        exploitability=max(conceded - secured, 0.0),
    )
    return policy.model_copy(update={"models": policy.models.model_copy(update={"lottery": lottery})})
