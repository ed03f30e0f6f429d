"""A POMDP as tables, and its exact belief filter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError

MAX_ENTRIES = 30_000_000  # in any one table
_ROUNDING = 2e-3  # files often give a third as 0.333


class BadRow(TocsinError):
    """A row of a table is no distribution. A reader knows where in its file `table[row]` was set."""

    table: str
    row: tuple[int, ...]


def check_size(states: int, actions: int, observations: int) -> None:
    if min(states, actions, observations) < 1 or actions * states * max(states, observations) > MAX_ENTRIES:
        raise TocsinError(
            f"found {states:,} states, {actions:,} actions and {observations:,} observations; "
            f"expected one or more of each, and at most {MAX_ENTRIES:,} entries in a table"
        )


@dataclass(frozen=True, eq=False)
class Pomdp:
    """In state s, action a pays `rewards[a, s]`, and leads to state t with chance `transitions[a, s, t]`.

    Then z is observed with chance `emissions[a, t, z]`. Build one with `Pomdp.of`, which checks it.
    """

    transitions: Floats
    emissions: Floats
    rewards: Floats
    discount: float
    start: Floats
    states: tuple[str, ...]
    actions: tuple[str, ...]
    observations: tuple[str, ...]

    @classmethod
    def of(
        cls,
        transitions: ArrayLike,
        emissions: ArrayLike,
        rewards: ArrayLike,
        discount: float,
        start: ArrayLike | None = None,
        states: Sequence[str] = (),
        actions: Sequence[str] = (),
        observations: Sequence[str] = (),
    ) -> "Pomdp":
        """The start is uniform by default, and names are numbers. Rewards may also be by [a, s, t, z].

        >>> Pomdp.of([[[0.9, 0.1], [0, 1]]], [[[1, 0], [0.5, 0.5]]], [[0, -1]], 0.9).update([1, 0], 0, 0).round(3)
        array([0.947, 0.053])
        """
        moves, sights, pay = (np.array(each, np.float64) for each in (transitions, emissions, rewards))
        n_actions, n_states, n_observations = sights.shape if sights.ndim == 3 else (0, 0, 0)
        first = np.ones(n_states) / n_states if start is None else np.array(start, np.float64)
        if pay.ndim == 4 and moves.shape == (n_actions, n_states, n_states):
            by_outcome, pay = pay, np.zeros(pay.shape[:2])
        else:
            by_outcome = None
        shapes = moves.shape, pay.shape, first.shape
        if shapes != ((n_actions, n_states, n_states), (n_actions, n_states), (n_states,)):
            raise TocsinError(
                f"found transitions {moves.shape}, emissions {sights.shape}, rewards {pay.shape} and a start "
                f"{first.shape}; expected the shapes (A, S, S), (A, S, Z), (A, S) and (S,)"
            )
        check_size(n_states, n_actions, n_observations)
        states, actions, observations = (
            _names(*each)
            for each in (
                ("states", states, n_states),
                ("actions", actions, n_actions),
                ("observations", observations, n_observations),
            )
        )
        for table, rows in (("start", first), ("transitions", moves), ("emissions", sights)):
            _normalise(table, rows, actions, states)
        if by_outcome is not None:
            pay = np.einsum("ast,atz,astz->as", moves, sights, by_outcome)
        if not np.abs(pay).max() < 1e100:
            raise TocsinError("found a reward that is not finite, or beyond 1e100", place="rewards")
        if not 0 <= discount <= 1:
            raise TocsinError(f"found {discount}; expected a number from 0 to 1", place="discount")
        return cls(moves, sights, pay, float(discount), first, states, actions, observations)

    def update(self, belief: ArrayLike, action: ArrayLike, observation: ArrayLike) -> Floats:
        """The belief after an action and an observation, by Bayes' rule. Each may have a row an episode."""
        before = np.asarray(belief, np.float64)
        taken, after = np.asarray(action), np.empty_like(before)
        for each in np.unique(taken):
            after[taken == each] = before[taken == each] @ self.transitions[each]
        after *= self.emissions[taken, :, np.asarray(observation)]
        chance = after.sum(axis=-1, keepdims=True)
        if not chance.all():
            raise TocsinError("the model gives this observation no chance, from this belief and action")
        return np.asarray(after / chance)


def _names(kind: str, given: Sequence[str], count: int) -> tuple[str, ...]:
    names = tuple(given) or tuple(map(str, range(count)))
    if not len(set(names)) == len(names) == count:
        raise TocsinError(f"found {len(set(names))} different names; expected {count}, each once", place=kind)
    return names


def _normalise(table: str, rows: Floats, actions: Sequence[str], states: Sequence[str]) -> None:
    totals = rows.sum(axis=-1, keepdims=True)
    wrong = ~(np.abs(totals - 1) <= _ROUNDING) | (rows < 0).any(axis=-1, keepdims=True)
    if wrong.any():
        row = tuple(np.argwhere(wrong)[0, :-1].tolist())
        which = f"the {table} of action {actions[row[0]]} and state {states[row[1]]}" if row else "the start"
        found = "a negative chance" if (rows[row] < 0).any() else f"a sum of {rows[row].sum():.6g}"
        error = BadRow(f"found {found} in {which}; expected chances that sum to 1")
        error.table, error.row = table, row
        raise error
    rows /= totals
