"""The network game as a model for the planner, from what blue can see.

The particles are worlds that fit blue's view, with hidden compromises placed by the heuristic's suspicions.
An action's return is that of the heuristic playing on after it. Looking one action ahead cannot mend a bad habit,
which the heuristic would only take up a step later, so its settings are first tuned on whole simulated games.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.core.errors import TocsinError
from tocsin.core.intervals import estimate
from tocsin.core.rng import Stream, derive
from tocsin.netsim.batch import Batch
from tocsin.netsim.board import Board
from tocsin.netsim.engine.blue import REDUCTION
from tocsin.netsim.engine.state import HABITS, Array
from tocsin.netsim.engine.views import imagine
from tocsin.planning.planner import Planner

_NODES_AT_ONCE = 2**16  # before each is copied for every action
_CAUTION = 1.5  # standard errors
_TUNING_WORK = 10_000_000  # nodes times steps, for each setting tried
_TUNING_GAMES = 2**40  # the number of the first, far from any that is scored
_calibrations: WeakKeyDictionary[Board, dict[object, "_Calibration"]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Rollout:
    """A defender that looks `horizon` steps ahead in `samples` worlds, at actions on its `nodes` chief concerns."""

    samples: int = 64
    horizon: int = 6
    nodes: int = 3

    def __post_init__(self) -> None:
        if not (2 <= self.samples <= 10_000 and self.horizon >= 1 and self.nodes >= 1):
            raise TocsinError(
                "rollout needs 2 to 10,000 samples, a horizon of 1 or more, and 1 or more nodes"
            )

    def __call__(self, batch: Batch) -> Ints:
        actions, playing = batch.choose("heuristic"), np.flatnonzero(~batch.over)
        known = _calibrations.setdefault(batch.board, {})
        if batch.reward_function not in known:
            known[batch.reward_function] = _calibrate(batch)
        model = _Worlds(self.horizon, self.nodes, known[batch.reward_function])
        planner = Planner(rounds=max(1, (self.samples // 8).bit_length()), caution=_CAUTION)
        group = max(1, _NODES_AT_ONCE // (self.samples * batch.board.slots))
        for start in range(0, len(playing), group):
            games = playing[start : start + group]
            worlds = batch.take(np.repeat(games, self.samples))
            worlds.bind(model.calibration.rules)
            imagine(worlds.tables, np.tile(np.arange(self.samples), len(games)))
            actions[games] = planner.choose(model, worlds, worlds.games["key"].reshape(len(games), -1))
        return actions


def _calibrate(batch: Batch) -> "_Calibration":
    """Try the heuristic's settings one at a time, and then see what the best of them makes of a harder network."""
    board, rules = batch.board, batch.tables.rules
    size = min(2000, _TUNING_WORK // (board.mode.max_steps * board.slots))
    if size < 10:
        return _Calibration(rules, 0.0, 0.0, 0.0)
    fresh = Batch(board, size=size, seed=0, first=_TUNING_GAMES, reward=batch.reward_function)
    fresh.choose("heuristic")  # rates each node's danger

    def played(start: Batch, settings: Array) -> Batch:
        games = start.take(np.arange(size))
        games.bind(settings)
        games.play("heuristic")
        return games

    best = played(fresh, rules)
    for name, values in HABITS.items():
        for value in values[1:]:
            other = rules.copy()
            other[name] = value
            games = played(fresh, other)
            if estimate(games.total - best.total).interval(0.8)[0] > 0:
                rules, best = other, games
    before, hazard = _weakness(fresh), _hazard(fresh.take(np.arange(size)), rules)
    fresh.vulnerability[:] = np.minimum(
        fresh.vulnerability, np.maximum(fresh.vulnerability - REDUCTION, rules["lowest"].min())
    )
    gain, fall = np.mean(played(fresh, rules).total - best.total), np.mean(before - _weakness(fresh))
    income = (best.total - best.games["reward"]).sum() / best.length.sum()
    return _Calibration(rules, max(0.0, float(income)), max(0.0, float(gain / max(fall, 1e-9))), hazard)


def _hazard(games: Batch, rules: Array) -> float:
    """Lost games for each unit of exposure that the heuristic leaves after a step."""
    games.bind(rules)
    exposed = 0.0
    while not games.over.all():
        games.play("heuristic", 1)
        exposed += _exposure(games).sum()
    return float((~games.won).sum() / max(exposed, games.size))


def _exposure(batch: Batch) -> Floats:
    return np.asarray((batch.nodes["compromised"] * batch.nodes["danger"] ** 2).sum(axis=1) * ~batch.over)


def _weakness(batch: Batch) -> Floats:
    return np.asarray((batch.vulnerability * batch.nodes["danger"]).sum(axis=1))


@dataclass(frozen=True)
class _Calibration:
    """The heuristic's best settings, what a step then earns, what weakness costs over a game, and `_hazard`."""

    rules: Array
    income: float
    weakness: float
    hazard: float


@dataclass(frozen=True)
class _Worlds:
    """The planner's `Simulator`, whose states are a Batch."""

    horizon: int
    nodes: int
    calibration: _Calibration
    discount = 1.0

    def step(self, states: Batch, actions: Ints, streams: Stream) -> tuple[Floats, Ints]:
        states.games["key"] = streams
        rewards, seen = states.step(actions), states.observe().view(np.uint32)
        return rewards, (seen @ derive(np.arange(seen.shape[1], dtype=np.uint64), 1)).view(np.int64)

    def candidates(self, states: Batch) -> Ints:
        """The heuristic's choice first, then doing nothing, a scan, and each action on the chief concerns."""
        base, nodes = states.choose("heuristic"), states.nodes
        entry = nodes["entry"] & states.board.rules["knows_entries"][0]
        threat = (0.1 * entry + 0.1 * nodes["isolated"] + 0.02) * nodes["danger"]
        concern = np.where(states.in_play, nodes["concern"] + threat, -1)
        chief = np.argsort(-concern, axis=1, kind="stable")[:, : self.nodes]
        columns = [base, states.index("do_nothing", np.zeros_like(base))]
        for action in dict.fromkeys(states.mode.defender.actions):
            if action == "scan":
                columns.append(states.index(action, np.zeros_like(base)))
            elif action == "decoy":
                columns.append(_edge_at(states, chief[:, 0]))
            elif action != "do_nothing":
                columns.append(states.index(action, chief))
        return np.column_stack(columns)

    def returns(self, states: Batch, actions: Ints, streams: Stream) -> Floats:
        states.games["key"], states.games["total"] = streams, 0
        states.step(actions)
        # A loss is too rare to show in a few worlds, so leaving a compromise in place is charged for in advance.
        risk = self.calibration.hazard * _exposure(states) * self._forgone(states)
        states.play("heuristic", self.horizon - 1)
        return np.asarray(states.total + self._outlook(states) - risk)

    def _forgone(self, worlds: Batch) -> Floats:
        left = worlds.mode.max_steps - worlds.games["t"]
        return np.asarray(max(0, worlds.mode.rewards.win) + left * self.calibration.income)

    def _outlook(self, worlds: Batch) -> Floats:
        """A rough worth of what lies past the horizon, without which the planner would put off all hardening."""
        mode, left = worlds.mode, worlds.mode.max_steps - worlds.games["t"]
        drag = self.calibration.weakness * _weakness(worlds) * left / mode.max_steps
        return np.asarray(-drag - self._forgone(worlds) * (worlds.over & ~worlds.won))


def _edge_at(batch: Batch, nodes: Ints) -> Ints:
    """An edge of each game's node, the next one at each step, for a decoy."""
    board, networks = batch.board, batch.games["network"]
    first, last = board.nodes["first"][networks, nodes], board.nodes["last"][networks, nodes]
    slots = first + batch.games["t"] % np.maximum(last - first, 1)
    matches = (board.ends[networks, :, :2] == slots[:, None, None]).any(axis=2)
    return (
        np.where(matches.any(axis=1), matches.argmax(axis=1), -1) if matches.size else np.full_like(nodes, -1)
    )
