"""Our CAGE-2 defender: the exact belief about the attacker and its progress, and a learned value of beliefs."""

import numpy as np
from numpy.typing import ArrayLike

from tocsin.cage2 import scenario as s
from tocsin.cage2.baselines import BASELINES
from tocsin.cage2.batch import pack, unpack
from tocsin.cage2.belief import Beliefs, first_beliefs, update
from tocsin.cage2.value import Network, action_values, load_network
from tocsin.core.seeds import generator

_ROOM = 512
_UNSEEN_START = 3  # an attacker's second step always shows, so a new episode cannot hide for longer


class Defender:
    """Plays from the challenge's observation vector alone. It is told neither the attacker nor the length.

    If it sees what none of the challenge's attackers could cause, it falls back on restoring flagged hosts and
    placing decoys, which is all that `seed` is for.

    >>> s.ACTIONS[Defender().get_action(np.zeros(52), 145)].startswith("Decoy")
    True
    """

    _history: list[tuple[int, int]]  # the latest observations, each with the action taken on it

    def __init__(self, seed: int = 0, network: Network | None = None) -> None:
        self._network, self._rng = network or load_network(), generator(seed, "cage2 defender")
        action_values(
            self._network, _replayed([(0, s.SLEEP)], 0)
        )  # compiles, so that no decision waits for that
        self.end_episode()

    def get_action(self, observation: ArrayLike, action_space: object = None) -> int:
        """The index of the next action. It takes each action that it returns to have been played."""
        seen = pack(observation)
        if self._history:
            self._follow(seen)
        if self._belief.counts[0]:
            action = int(action_values(self._network, self._belief).argmax())
        else:
            action = int(BASELINES["decoys"](unpack(np.array([seen])), self._rng)[0])
        self._history = [*self._history[1 - _UNSEEN_START :], (seen, action)]
        return action

    def end_episode(self) -> None:
        self._belief = _replayed([], 0)
        self._history = []

    def attackers(self) -> dict[str, float]:
        """The chance of each attacker, as of the last observation. All are 0 if none fits."""
        count = self._belief.counts[0]
        states, weights = self._belief.states[0, :count], self._belief.weights[0, :count]
        return {
            name: float(weights[states["attacker"] == code].sum()) for code, name in enumerate(s.ATTACKERS)
        }

    def train(self, results: object) -> None:
        """CybORG calls this, and the next, on the agents that it hosts."""

    def set_initial_values(self, action_space: object, observation: object) -> None:
        self.end_episode()

    def _follow(self, seen: int) -> None:
        _update(self._belief, self._history[-1][1], seen)
        # Some evaluations start the next episode without calling `end_episode`.
        for first in range(len(self._history) + 1):
            if not self._belief.counts[0] and not [*self._history, (seen, 0)][first][0]:
                self._belief = _replayed(self._history[first:], seen)


def _update(belief: Beliefs, action: int, seen: int) -> None:
    update(belief, np.array([action]), np.array([seen]), np.empty(1))


def _replayed(history: list[tuple[int, int]], seen: int) -> Beliefs:
    """The belief of an episode that began with these observations and actions, and now shows `seen`."""
    belief = first_beliefs(1, _ROOM, np.arange(len(s.ATTACKERS)))
    for (_, action), (after, _) in zip(history, [*history[1:], (seen, 0)], strict=False):
        _update(belief, action, after)
    return belief
