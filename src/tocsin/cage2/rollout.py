"""CAGE-2 as a model for the general planner, and the defender that this gives with no learning at all."""

import numpy as np
from numpy.typing import ArrayLike

from tocsin.cage2 import scenario as s
from tocsin.cage2.batch import pack
from tocsin.cage2.engine import State, States, advance, decoy_fits, start, step
from tocsin.cage2.value import mark_candidates, will_scan
from tocsin.core.arrays import Floats, Ints
from tocsin.core.compiled import kernel, rule
from tocsin.core.rng import Stream, derive
from tocsin.core.seeds import generator
from tocsin.planning.particles import Particles
from tocsin.planning.planner import Planner

_HORIZON, _SAMPLES = 30, 128
_DECOY_ORDER = np.array([1, 2, 3, 7])  # the servers on the way to the prize


@rule
def _routine(state: State) -> int:
    """The base policy: restore a flagged server, or else put a decoy on one that red will scan."""
    for host in _DECOY_ORDER[::-1]:
        if state.observation >> 4 * host & s.USER:
            return int(s.FIRST_ON_HOST + s.N_HOSTS * s.RESTORE + host)
    ahead = will_scan(state)
    for host in _DECOY_ORDER:
        for decoy in range(len(s.DECOY_OPENS) - 1 if ahead >> host & 1 else 0):
            if decoy_fits(state, decoy, host):
                return int(s.FIRST_ON_HOST + s.N_HOSTS * (s.FIRST_DECOY + decoy) + host)
    return s.SLEEP


@kernel
def _roll_out(states: States, actions: Ints, streams: Stream) -> Floats:
    totals = np.zeros(len(states))
    for i in range(len(states)):
        for t in range(_HORIZON):
            totals[i] += step(states[i], _routine(states[i]) if t else actions[i], derive(streams[i], t))
    return totals


@kernel
def _candidates(states: States) -> Ints:
    actions, marks = np.empty((len(states), len(s.ACTIONS)), np.int64), np.empty(len(s.ACTIONS), np.bool_)
    for i in range(len(states)):
        marks[:], default = False, _routine(states[i])
        mark_candidates(states[i], marks)
        for action in range(len(marks)):
            actions[i, action] = action if action and marks[action] else default
    return actions


class Cage2Simulator:
    """The planner's `Simulator`. An action's return is that of a simple routine playing on after it."""

    discount = 1.0

    def step(self, states: States, actions: Ints, streams: Stream) -> tuple[Floats, Ints]:
        rewards = np.empty(len(states))
        advance(states, actions, streams, rewards)
        return rewards, states["observation"]

    def candidates(self, states: States) -> Ints:
        return _candidates(states)

    def returns(self, states: States, actions: Ints, streams: Stream) -> Floats:
        return _roll_out(states, actions, streams)


class PlanningDefender:
    """Plans over a particle belief. A step that no particle explains is passed over."""

    _belief: Particles
    _action: int | None

    def __init__(self, seed: int = 0) -> None:
        self._model, self._planner = Cage2Simulator(), Planner(rounds=3, caution=1)
        self._rng = generator(seed, "cage2 planner")
        self.end_episode()

    def get_action(self, observation: ArrayLike, action_space: object = None) -> int:
        seen = pack(observation)
        if self._action is not None:
            self._belief = self._belief.update(self._model, self._action, seen, self._rng) or self._belief
            self._belief.states["observation"] = seen
        self._action = int(self._planner.choose(self._model, *self._belief.sample(_SAMPLES, self._rng))[0])
        return self._action

    def end_episode(self) -> None:
        self._belief = Particles.of(start(np.arange(len(s.ATTACKERS))))
        self._action = None
