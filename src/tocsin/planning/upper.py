"""The upper bound: a finite MDP whose states are beliefs.

The optimal value is convex in the belief. So replacing each next belief with a mixture of listed beliefs that
has the same mean can only raise it, whichever mixture is taken. A small linear program picks a tight one.
The first beliefs of the list are the corners, where the state is certain, so a mixture always exists.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tocsin.core.arrays import Floats, Ints
from tocsin.core.compiled import kernel, rule
from tocsin.planning.model import Pomdp

_PIVOTS = 40
_SWEEPS = 2000


@rule
def _mix(
    columns: Floats, costs: Floats, support: Ints, slack: float, basis: Ints, tableau: Floats, reduced: Floats
) -> None:
    """The revised simplex method for the cheapest mixture, from the corners on. It may be stopped at any pivot.

    `columns` (S, n) are the beliefs, and `reduced` (n) their reduced costs. `tableau` has k rows for the k states
    of `support`: the inverse of the basis, then the weights, then room for the entering column. Written: `basis`,
    `tableau` and `reduced`.
    """
    k = len(support)
    for _ in range(_PIVOTS):
        entering, gain = -1, -slack
        for j in range(len(costs)):
            if reduced[j] < gain:
                entering, gain = j, reduced[j]
        if entering < 0:
            return
        leaving, room = -1, np.inf
        for row in range(k):
            along = 0.0
            for s in range(k):
                along += tableau[row, s] * columns[support[s], entering]
            tableau[row, k + 1] = along
            if along > 1e-9 and tableau[row, k] < room * along:
                leaving, room = row, tableau[row, k] / along
        if leaving < 0:
            return
        pivot, basis[leaving] = tableau[leaving, k + 1], entering
        for s in range(k + 1):
            tableau[leaving, s] /= pivot
        for row in range(k):
            factor = tableau[row, k + 1]
            for s in range(k + 1 if row != leaving else 0):
                tableau[row, s] -= factor * tableau[leaving, s]
        for s in range(k):
            price, column = gain * tableau[leaving, s], columns[support[s]]
            for j in range(len(costs) if price else 0):
                reduced[j] -= price * column[j]


@kernel
def _interpolate(
    targets: Floats, columns: Floats, costs: Floats, slack: float, places: Ints, weights: Floats
) -> None:
    """Write each row of `targets` (m, S) as `weights` on the beliefs at `places`, both (m, S + _PIVOTS).

    A target need not sum to 1, and an unlikely one gets less care. The first S places are the corners.
    """
    n_states, n = columns.shape
    support, basis = np.empty(n_states, np.int64), np.empty(n_states, np.int64)
    tableau, reduced, at_corners = np.empty((n_states, n_states + 2)), np.empty(n), np.empty(n)
    for j in range(n):
        at_corners[j] = costs[j]
        for s in range(n_states):
            at_corners[j] -= costs[s] * columns[s, j]
    for i in range(len(targets)):
        k, mass = 0, 0.0
        for j in range(n):
            reduced[j] = at_corners[j]
        for s in range(n_states):
            places[i, s], weights[i, s] = s, targets[i, s]
            if targets[i, s] > 0:
                support[k], basis[k], k, mass = s, s, k + 1, mass + targets[i, s]
            else:
                for j in range(n):
                    reduced[j] = np.inf if columns[s, j] > 0 else reduced[j]
        for row in range(k):
            for s in range(k):
                tableau[row, s] = row == s
            tableau[row, k] = targets[i, support[row]]
        _mix(columns, costs, support[:k], slack / mass, basis, tableau, reduced)
        used, sound = n_states, True
        for row in range(k):
            if basis[row] >= n_states and tableau[row, k] > 0:
                places[i, used], weights[i, used], used = basis[row], tableau[row, k], used + 1
                for s in support[:k]:
                    weights[i, s] -= tableau[row, k] * columns[s, basis[row]]
                    sound &= weights[i, s] > -1e-11 * mass
        for place in range(used):  # if rounding has spoilt the mixture, the corners serve
            fallback = targets[i, place] if place < n_states else 0.0
            weights[i, place] = max(weights[i, place], 0.0) if sound else fallback


@dataclass(frozen=True)
class BeliefMdp:
    """Pair p is action `actions[p]` at belief `sources[p]`, in order of belief. It pays `rewards[p]`.

    Each outcome of a pair, which `pairs` names, is a row of `targets`: the next belief times its chance.
    `mixtures` has that row's weights on the listed beliefs, and `moves` their discounted sum for each pair.
    """

    sources: Ints
    actions: Ints
    rewards: Floats
    pairs: Ints
    targets: Floats
    mixtures: sparse.csr_array
    moves: sparse.csr_array

    @classmethod
    def of(
        cls, model: Pomdp, beliefs: Floats, sources: Ints, actions: Ints, costs: Floats, slack: float
    ) -> "BeliefMdp":
        """The mixtures are the cheapest by `costs`, an estimate of each belief's value, to within `slack`."""
        n_states, ahead = beliefs.shape[1], beliefs[sources]
        chances = np.empty((len(sources), len(model.observations)))
        for action in np.unique(actions):
            own = actions == action
            ahead[own] = ahead[own] @ model.transitions[action]
            chances[own] = ahead[own] @ model.emissions[action]
        pairs, seen = np.nonzero(chances)
        targets = ahead[pairs] * model.emissions[actions[pairs], :, seen]
        shape = len(targets), n_states + min(n_states, _PIVOTS)
        places, weights = np.zeros(shape, np.int64), np.zeros(shape)
        _interpolate(targets, np.ascontiguousarray(beliefs.T), costs, slack, places, weights)
        starts = np.arange(len(targets) + 1) * shape[1]
        mixtures = sparse.csr_array((weights.ravel(), places.ravel(), starts), (len(targets), len(beliefs)))
        mixtures.eliminate_zeros()
        summing = sparse.csr_array((np.full(len(pairs), model.discount), (pairs, np.arange(len(pairs)))))
        rewards = (beliefs[sources] * model.rewards[actions]).sum(axis=1)
        return cls(sources, actions, rewards, pairs, targets, mixtures, summing @ mixtures)

    def tighten(self, bounds: Floats, precision: float) -> Floats:
        """Lower `bounds` in place by value iteration, which keeps them true at every sweep. Returns each pair's."""
        listed, firsts = np.unique(self.sources, return_index=True)
        for _ in range(_SWEEPS):
            by_pair = self.rewards + self.moves @ bounds
            fall = np.maximum(bounds[listed] - np.maximum.reduceat(by_pair, firsts), 0)
            bounds[listed] -= fall
            if fall.max() <= precision:
                break
        return np.asarray(by_pair)

    def visits(self, by_pair: Floats, root: int) -> Floats:
        """How often each pair is taken from the belief `root` on, discounted, if the best is always chosen."""
        order = np.lexsort((-by_pair, self.sources))
        best = order[np.unique(self.sources[order], return_index=True)[1]]
        onward = self.moves[best][:, self.sources[best]].T.tocsr()
        arriving, visits = (self.sources[best] == root).astype(float), np.zeros(len(by_pair))
        for _ in range(_SWEEPS // 10):
            visits[best] += arriving
            arriving = onward @ arriving
            if arriving.sum() < 0.01:
                break
        return visits
