"""Graphs, identification and intervention sets, against brute force on binary models."""

from itertools import combinations, product

import numpy as np
import pytest

from tocsin.causal import CausalGraph, mis, pomis
from tocsin.core.errors import TocsinError


def random_graph(seed, size=4):
    rng = np.random.default_rng(seed)
    names = [*"ABCD"[: size - 1], "Y"]
    pairs = list(combinations(names, 2))
    edges = [f"{a} -> {b}" for a, b in pairs if rng.random() < 0.6]
    hidden = rng.permutation(len(pairs))[: rng.integers(4)]
    return CausalGraph(edges + [f"{pairs[k][0]} <-> {pairs[k][1]}" for k in hidden], names)


def best_means(graph, controls, models, rng):
    """For each set, the best E[Y | do] in each of many random binary models, by exact enumeration.

    A mechanism is a random table or a parity, perhaps with noise. Each <-> is a hidden bit.
    """
    hidden = list(graph.confounded)
    states = np.array(list(product((0, 1), repeat=len(hidden) + len(graph.variables))))
    bits = dict(zip([*hidden, *graph.variables], states.T, strict=True))
    chance = {}
    for pair in hidden:
        one = rng.choice([0.5, 0.5, 0.3], (models, 1))
        chance[pair] = np.where(bits[pair], one, 1 - one)
    for name in graph.variables:
        inputs = [*graph.parents[name], *(pair for pair in hidden if name in pair)]
        cells = np.array(list(product((0, 1), repeat=len(inputs))), int).reshape(2 ** len(inputs), -1)
        parity = (rng.random((models, len(inputs))) < 0.85) @ cells.T + rng.integers(2, size=(models, 1))
        table = np.where(rng.random((models, 1)) < 0.6, parity % 2, rng.integers(2, size=parity.shape))
        table = abs(table - rng.choice([0.0, 0.1], (models, 1)) * rng.random(table.shape))
        cell = sum((bits[each] << k for k, each in enumerate(reversed(inputs))), np.zeros(len(states), int))
        chance[name] = np.where(bits[name], table[:, cell], 1 - table[:, cell])
    best = {}
    for do in (do for size in range(len(controls) + 1) for do in combinations(controls, size)):
        joint = np.prod([each for name, each in chance.items() if name not in do], axis=0) * bits["Y"]
        value = sum((bits[name] << k for k, name in enumerate(do)), np.zeros(len(states), int))
        best[do] = (joint @ (value[:, None] == np.arange(2 ** len(do)))).max(axis=1)
    return best


@pytest.mark.parametrize("seed", range(60))
def test_pomis_is_what_brute_force_needs(seed):
    """By definition, a POMIS beats every other MIS in some model. No set at all does better than the best one."""
    graph = random_graph(seed)
    controls = ["A", "B", "C"] if seed % 3 else ["A", "C"]
    best = best_means(graph, controls, 3000, np.random.default_rng(seed))
    minimal, top = mis(graph, "Y", controls), np.max(list(best.values()), axis=0)
    wins = np.array([best[do] > top - 1e-9 for do in minimal])
    alone = [do for do, own in zip(minimal, wins, strict=True) if (own & (wins.sum(axis=0) == 1)).any()]
    assert pomis(graph, "Y", controls) == alone
    assert wins[[minimal.index(do) for do in alone]].any(axis=0).all()


@pytest.mark.parametrize("seed", range(20))
def test_a_set_is_minimal_when_every_member_matters(seed):
    graph = random_graph(seed)

    def paths(do):
        """How many directed paths lead from each variable to Y."""
        count = {"Y": 1}
        for name in "CBA":
            count[name] = sum(
                n for child, n in count.items() if name in graph.parents[child] and child not in do
            )
        return count

    every = [do for size in range(4) for do in combinations("ABC", size)]
    assert set(mis(graph, "Y", "ABC")) == {do for do in every if all(paths(do)[name] for name in do)}


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        (["X -> Z -> Y"], [("Z",)]),
        (["X -> Y", "X <-> Y"], [(), ("X",)]),
        (["Z -> X -> Y", "X <-> Y"], [("X",), ("Z",)]),
        (["S -> W -> Y", "T -> X -> Y", "T -> Y", "Z -> X", "W <-> X", "Z <-> Y"], ["ST", "TW", "TWX"]),
    ],
)
def test_known_pomis(edges, expected):
    assert {frozenset(each) for each in pomis(CausalGraph(edges), "Y")} == set(map(frozenset, expected))


@pytest.mark.parametrize(
    ("edges", "identifiable", "by_regression"),
    [
        (["X -> Y", "X <-> Y"], False, False),
        (["W -> X -> Y", "X <-> Y"], False, False),
        (["X -> M -> Y", "X <-> Y"], True, True),
        (["X -> Y", "W -> Y", "W <-> X"], True, True),
        (["X -> M -> Y", "X <-> M"], False, False),
        (["W -> R -> X -> Y", "W <-> X", "W <-> Y"], True, False),
    ],
    ids=["bow", "instrument", "front door", "back door", "confounded mediator", "napkin"],
)
def test_identification(edges, identifiable, by_regression):
    graph = CausalGraph(edges)
    assert graph.identifiable("Y", ["X"]) == identifiable
    assert (graph.obstacle(["Y"], [["X"]]) is None) == by_regression


def test_regression_never_claims_what_cannot_be_identified():
    for seed, do in product(range(200), ["A", "B", "AC", "ABC"]):
        graph = random_graph(seed)
        assert graph.obstacle(["Y"], [do]) or graph.identifiable("Y", do)


def test_a_confounded_past_matters_only_if_it_is_remembered():
    edges = ["X -> Y", "Z -> Y", "X <-> Y"]
    assert CausalGraph(edges).obstacle(["Y"], ["X", "Z"]) is None
    assert CausalGraph([*edges, "Y' -> Y"]).obstacle(["Y"], ["X", "Z"]) == ("X", "Y")


@pytest.mark.parametrize(
    ("edges", "variables", "message"),
    [
        (["A -> B -> C -> A"], None, "cycle: A -> B -> C -> A"),
        (["A -> A"], None, "cycle: A -> A"),
        (["A -> Bee"], ["A", "Be"], "unknown variable 'Bee'; did you mean 'Be'"),
        (["A -> B'"], None, "only the cause"),
        (["A => B"], None, "A => B"),
        (["A --> B"], None, "A --> B"),
        (["A, B -> C"], None, "A, B -> C"),
    ],
)
def test_bad_graphs_are_refused_by_name(edges, variables, message):
    with pytest.raises(TocsinError, match=message):
        CausalGraph(edges, variables)
