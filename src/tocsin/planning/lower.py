"""The lower bound: a finite-state controller, improved at a set of beliefs.

A node takes an action, and then moves to the node that its edge for the observation names. Its vector is what
that earns from each state. The set is closed under its edges, so choosing the best node afresh at every
belief earns at least as much.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order
from scipy.sparse.linalg import spsolve

from tocsin.core.arrays import Floats, Ints
from tocsin.core.errors import TocsinError
from tocsin.planning.model import Pomdp
from tocsin.planning.observed import evaluate

_AT_ONCE = 2**20
_SLOW = 0.995  # above this discount, solving the equations beats iterating them
_ESCAPE = (
    1e-9  # a step's chance of giving way to node 0, which gives a value even to a controller that never ends
)


class Controller:
    """It starts with the policies that repeat one action. `homes` are the beliefs that the nodes were made for."""

    def __init__(self, model: Pomdp) -> None:
        self.model = model
        blind = {
            action: values
            for action, choices in enumerate(np.eye(len(model.actions)))
            if (values := evaluate(model, np.outer(choices, np.ones(len(model.states))))) is not None
        }
        if not blind:
            raise TocsinError(
                "found 1; that needs an action that ends the episode if it is repeated", place="discount"
            )
        self.actions = np.array(sorted(blind, key=lambda action: -blind[action].mean()))
        self.vectors = np.array([blind[action] for action in self.actions])
        self.edges = np.repeat(np.arange(len(blind))[:, None], len(model.observations), axis=1)
        self.homes = np.full(len(blind), -1)

    def values(self, beliefs: Floats) -> Floats:
        return np.asarray((beliefs @ self.vectors.T).max(axis=1))

    def improve(self, beliefs: Floats, chosen: Ints, precision: float) -> None:
        """Back up at the `chosen` beliefs, and also try the new nodes with their edges turned to each other."""
        plans, first, plan_of = np.unique(
            self._backups(beliefs[chosen]), axis=0, return_index=True, return_inverse=True
        )
        actions, edges, old = plans[:, 0], plans[:, 1:], len(self.vectors)
        vectors = self._step(actions, self._mixing(actions, edges, old) @ self.vectors.ravel())
        heirs = np.full(len(beliefs) + 1, -1)
        heirs[chosen] = old + len(plans) + plan_of.ravel()
        turned = np.where(heirs[self.homes] < 0, np.arange(old), heirs[self.homes])[edges]
        self.vectors = np.vstack([self.vectors, vectors])
        self.vectors = np.vstack([self.vectors, self._evaluate(actions, turned, vectors, precision)])
        self.actions = np.r_[self.actions, actions, actions]
        self.edges = np.vstack([self.edges, edges, turned])
        self.homes = np.r_[self.homes, chosen[first], chosen[first]]
        scores = beliefs[chosen] @ self.vectors.T
        scores[:, -len(plans) :] += precision / 10  # those lean on fewer old nodes
        self.keep(np.r_[0, scores.argmax(axis=1)])

    def keep(self, nodes: Ints) -> None:
        """Drop all but these nodes, and those that they lead to."""
        count, width = self.edges.shape
        targets = np.r_[self.edges.ravel(), nodes]
        starts = np.r_[np.arange(count + 1) * width, len(targets)]
        graph = sparse.csr_array((np.ones(len(targets)), targets, starts), shape=(count + 1, count + 1))
        kept = np.sort(breadth_first_order(graph, count, return_predecessors=False)[1:])
        self.vectors, self.actions, self.homes = self.vectors[kept], self.actions[kept], self.homes[kept]
        self.edges = np.searchsorted(kept, self.edges[kept])

    def _backups(self, beliefs: Floats) -> Ints:
        """For each belief, its best action, and then the best node for each observation."""
        model, (n_states, width) = self.model, self.model.emissions.shape[1:]
        plans, best = np.zeros((len(beliefs), 1 + width), np.int64), np.full(len(beliefs), -np.inf)
        for action, (moves, sights) in enumerate(zip(model.transitions, model.emissions, strict=True)):
            ahead = beliefs @ moves
            rows, seen = np.nonzero(ahead @ sights)
            edges, worth = np.zeros((len(beliefs), width), np.int64), np.zeros(len(rows))
            size = max(1, _AT_ONCE // max(n_states, len(self.vectors)))
            for part in (slice(at, at + size) for at in range(0, len(rows), size)):
                scores = (ahead[rows[part]] * sights.T[seen[part]]) @ self.vectors.T
                edges[rows[part], seen[part]] = nodes = scores.argmax(axis=1)
                worth[part] = scores[np.arange(len(nodes)), nodes]
            values = beliefs @ model.rewards[action] + model.discount * np.bincount(rows, worth, len(beliefs))
            better = values > best
            best[better], plans[better, 0], plans[better, 1:] = values[better], action, edges[better]
        return plans

    def _mixing(self, actions: Ints, edges: Ints, count: int) -> sparse.csr_array:
        """The chance of going on to (node, state), for each of these nodes and each state just entered."""
        sights = self.model.emissions[actions]
        n_states = sights.shape[1]
        node, state, seen = np.nonzero(sights)
        places = node * n_states + state, edges[node, seen] * n_states + state
        return sparse.csr_array(
            (sights[node, state, seen], places), (len(actions) * n_states, count * n_states)
        )

    def _step(self, actions: Ints, later: Floats) -> Floats:
        """The vectors of nodes with these actions, given what each state that they enter is worth."""
        model, later = self.model, later.reshape(len(actions), -1)
        vectors = model.rewards[actions]
        ends = np.searchsorted(actions, np.arange(len(model.actions) + 1))  # `actions` is sorted
        for moves, first, last in zip(model.transitions, ends[:-1], ends[1:], strict=True):
            vectors[first:last] += model.discount * (later[first:last] @ moves.T)
        return vectors

    def _evaluate(self, actions: Ints, edges: Ints, guess: Floats, precision: float) -> Floats:
        """The vectors of new nodes, whose edges may lead to each other, never overstated."""
        discount, known = self.model.discount, self.vectors.size
        mixing = self._mixing(actions, edges, len(self.vectors) + len(actions))
        inner, outer = mixing[:, known:], mixing[:, :known] @ self.vectors.ravel()
        if discount > _SLOW:
            tables = [sparse.csr_array(moves) for moves in self.model.transitions]
            chain = (1 - _ESCAPE) * discount * sparse.block_diag([tables[a] for a in actions], "csr") @ inner
            paid = self._step(
                actions, (1 - _ESCAPE) * outer + _ESCAPE * np.tile(self.vectors[0], len(actions))
            )
            return np.reshape(
                spsolve((sparse.eye_array(guess.size) - chain).tocsc(), paid.ravel()), guess.shape
            )
        while True:
            vectors = self._step(actions, outer + inner @ guess.ravel())
            change, guess = vectors - guess, vectors
            if np.abs(change).max() <= precision * (1 - discount):
                return np.asarray(vectors + min(0, change.min()) * discount / (1 - discount))
