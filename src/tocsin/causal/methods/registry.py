"""The methods, by name."""

from tocsin.causal.methods.bandit import Bandit
from tocsin.causal.methods.search import RandomSearch, Search
from tocsin.causal.problem import Problem
from tocsin.causal.records import Knowledge, Strategy
from tocsin.causal.space import MAX_SETS, Space, intervention_sets
from tocsin.core.errors import TocsinError, unknown

METHODS = {
    "dcbo": "dynamic causal BO",
    "cbo": "causal BO",
    "bandit": "causal bandit",
    "bo": "BO that sets every control",
    "bo-sets": "BO on the same sets",
    "bo-carry": "BO on the same sets, with earlier slices' trials",
    "random": "random search",
}
CAUSAL = ("dcbo", "cbo", "bandit")


def most_trials(method: str) -> int:
    """The limit for one slice. A GP's work grows as the cube of its trials."""
    return 10_000 if method in ("bandit", "random") else 300


def method_space(problem: Problem, method: str) -> Space:
    if method not in METHODS:
        raise TocsinError(unknown("method", method, METHODS))
    if method == "bo":
        return Space(problem, [tuple(problem.controls)])
    # Levels are all the values that a control takes, so for a bandit no range is too narrow for the POMIS.
    simple = method == "bandit" and problem.sets == "auto" and problem.slices == 1
    sets = intervention_sets(problem, "pomis" if simple else None)
    if len(sets) > MAX_SETS:
        raise TocsinError(
            f"found {len(sets):,} intervention sets; the limit is {MAX_SETS}, so list some in `sets`"
        )
    return Space(problem, sets)


def make_strategy(method: str, space: Space, known: Knowledge, seed: int) -> Strategy:
    if method == "random":
        return RandomSearch(space, known, seed)
    if method == "bandit":
        return Bandit(space, known, seed)
    return Search(space, known, seed, causal=method in CAUSAL, dynamic=method in ("dcbo", "bo-carry"))
