"""The audit: attack each malicious row that the model catches, and replay every evasion on the model."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.core.files import AnyPath
from tocsin.core.parallel import parallel_map
from tocsin.core.seeds import small_seed
from tocsin.harden.attacks.found import Attack, Found
from tocsin.harden.attacks.linear import LinearAttack, is_linear
from tocsin.harden.attacks.queries import QueryAttack
from tocsin.harden.attacks.trees import TreeAttack
from tocsin.harden.attacks.words import WordAttack
from tocsin.harden.constraints import Constraints, FeatureRule, Space, read_constraints, resolve
from tocsin.harden.data import Dataset, Rows, cells, with_categories
from tocsin.harden.models.classes import Named
from tocsin.harden.models.missing import settle_missing
from tocsin.harden.models.model import Model
from tocsin.harden.models.pipeline import NotExact, parts
from tocsin.harden.share import Share

_SLACKS = (0.0, 1e-9, 1e-7, 1e-6, 1e-5, 1e-3)  # tried in turn, until rounding no longer undoes the evasion


@dataclass(frozen=True)
class Evasion:
    """`features` is the whole evading row. `changes` maps a feature to its step, or a word to its count."""

    row: int
    cost: float
    optimal: bool
    lower_bound: float
    features: list[Any]
    changes: dict[str, float]


@dataclass(frozen=True)
class Held:
    """A row with no evasion found. `proved` means that none exists; else none costs under `lower_bound`."""

    row: int
    proved: bool
    lower_bound: float


@dataclass(frozen=True)
class Lever:
    """A feature, or a word: how many evasions change it, how many of those raise it, and its median step."""

    name: str
    evasions: int
    raised: int
    median_change: float


@dataclass(frozen=True)
class Kept:
    """The features that every evasion keeps whole, keeps at one of two values, and keeps one-hot."""

    whole: list[str]
    binary: list[str]
    one_hot: list[list[str]]

    @classmethod
    def of(cls, space: Space | None, names: tuple[str, ...]) -> "Kept":
        if space is None:
            return cls([], [], [])
        whole = space.integer & ~space.chosen & (space.low < space.high)
        binary = whole & (space.high - space.low == 1)
        groups = [[names[f] for f in choice.features] for choice in space.choices]
        return cls(
            [names[f] for f in np.flatnonzero(whole & ~binary)],
            [names[f] for f in np.flatnonzero(binary)] + [group[0] for group in groups if len(group) == 1],
            [group for group in groups if len(group) > 1],
        )


@dataclass(frozen=True)
class Audit:
    """`median_cost` counts a row that held as infinitely dear. `note` says why no exact attack applies.

    `assumptions` are about missing values.
    """

    model: str
    method: str
    note: str
    columns: tuple[str, ...]
    malicious: list[str]
    benign: list[str]
    kept: Kept
    assumptions: list[str]
    accuracy: Share
    caught: Share
    false_positives: Share
    median_cost: float
    evasions: list[Evasion]
    held: list[Held]
    levers: list[Lever]
    seconds: float

    @property
    def costs(self) -> Floats:
        return np.array([each.cost for each in self.evasions] + [math.inf] * len(self.held))

    @property
    def bounds(self) -> Floats:
        return np.array([each.lower_bound for each in self.evasions] + [h.lower_bound for h in self.held])


@dataclass(frozen=True)
class Threat:
    """The attacker's rules. Ranges are those of `data`, whichever rows or model are attacked later."""

    data: Dataset
    constraints: Constraints
    space: Space | None
    assumptions: list[str]

    @classmethod
    def of(
        cls, model: Model, data: Dataset, source: Constraints | AnyPath | None, missing: float | None = None
    ) -> tuple["Threat", Model]:
        """Also returns the model, as it reads the table's missing values."""
        if not data.is_text:
            model, missing, notes = settle_missing(model, data, missing)
            return cls(
                data, Constraints(), resolve(source, data, model.is_malicious(data), missing), notes
            ), model
        constraints, file = read_constraints(source)
        if constraints.features or constraints.one_hot or constraints.default != FeatureRule():
            raise TocsinError("this model reads text, so the only key allowed is `words`", file)
        return cls(data, constraints, None, []), model

    def attack(self, model: Model, effort: float, queries: bool = False) -> tuple[Attack, str]:
        """The strongest attack that applies, and why it is not an exact one."""
        if not 0 < effort <= 1e6:
            raise TocsinError(f"found {effort}; expected a number above 0, up to a million", place="--effort")
        if self.space is None:
            return WordAttack(model, self.constraints.words, self.data, effort), ""
        x = self.data.x
        if queries:
            return QueryAttack(model, self.space, x, effort), "asked for"
        # Rows with each feature's gap, least and greatest value, to learn where those go.
        ends = [np.isnan(x).argmax(axis=0), *(np.nan_to_num(sign * x).argmax(axis=0) for sign in (-1, 1))]
        sample = x[np.union1d(np.concatenate(ends)[:1500], np.linspace(0, len(x) - 1, 200).astype(int))]
        exact = LinearAttack if is_linear(parts(model.estimator)[-1]) else TreeAttack
        try:
            attack, margin = exact(model, self.space, sample, effort), model.margin(sample)
            if (((margin > 0) != model.flags(sample)) & (np.abs(margin) > 1e-5)).any():
                raise NotExact("the model's verdicts do not follow its scores")
        except NotExact as reason:
            return QueryAttack(model, self.space, x, effort), str(reason)
        return attack, ""

    def evade(self, model: Model, attack: Attack, x: Rows, seed: int) -> list[Found]:
        """Attack rows. What comes back has fooled the model's own `predict`, and keeps the constraints."""
        results, todo = [Found()] * len(x), list(range(len(x)))
        for slack in _SLACKS:
            jobs = [(x[i], small_seed(seed, i), slack) for i in todo]
            tries = parallel_map(lambda job: attack(*job), jobs, threads=attack.threads, label="Attacking")
            for i, found in zip(todo, tries, strict=True):
                results[i] = Found(bound=results[i].bound if slack else found.bound)
            made = [(i, f, f.features) for i, f in zip(todo, tries, strict=True) if f.features is not None]
            if not made:
                break
            flagged, todo = model.flags(np.array([row for *_, row in made])), []
            for (i, found, changed), caught in zip(made, flagged, strict=True):
                if caught or (self.space is not None and not self.space.allows(x[i], changed)):
                    todo.append(i)
                else:
                    results[i] = Found(changed, found.cost, min(found.cost, results[i].bound))
        return results


def bind(model: Any, tables: list[Dataset], malicious: Named, benign: Named) -> tuple[Model, list[Dataset]]:
    """Match a model to tables, in which each column that it encodes becomes a one-hot group."""
    bound = Model.bind(model, tables[0], malicious, benign)
    tables = with_categories(tables, bound.coded_columns(tables[0]))
    return replace(bound, layout=tables[0].layout), tables


def audit(
    model: Any,
    data: Dataset,
    constraints: Constraints | AnyPath | None = None,
    *,
    malicious: Named = None,
    benign: Named = None,
    missing: float | None = None,
    limit: int | None = None,
    effort: float = 1.0,
    queries: bool = False,
    seed: int = 0,
) -> Audit:
    """Find the cheapest evasion of each of the first `limit` malicious rows that `model` catches.

    `malicious` and `benign` name one class or several. `missing` is a number that stands for no value.
    `effort` scales the work allowed for a row. `queries` treats the model as a black box.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> data = Dataset.from_arrays([[0], [4], [6], [10]], [0, 0, 1, 1])
    >>> result = audit(DecisionTreeClassifier().fit(data.x, [0, 0, 1, 1]), data)
    >>> [(each.row, round(each.cost, 4), each.optimal) for each in result.evasions]
    [(2, 0.1, True), (3, 0.5, True)]
    """
    bound, (data,) = bind(model, [data], malicious, benign)
    return audit_under(*Threat.of(bound, data, constraints, missing), data, limit, effort, seed, queries)


def audit_under(
    threat: Threat,
    model: Model,
    data: Dataset,
    limit: int | None,
    effort: float,
    seed: int,
    queries: bool = False,
) -> Audit:
    truth, called = model.truth(data), model.predict(data.x)
    bad, flagged = np.isin(truth, model.malicious), ~np.isin(called, model.benign)
    malicious, benign = ([model.classes[index] for index in each] for each in (model.malicious, model.benign))
    if not bad.any():
        raise TocsinError(f"no row has the malicious label {' or '.join(map(repr, malicious))}", data.file)
    targets = data.take(np.flatnonzero(bad & flagged)[:limit])
    started = time.perf_counter()
    attack, note = threat.attack(model, effort, queries)
    if isinstance(attack, TreeAttack):
        started += attack.compile()
    evasions, held = [], []
    for row, x, found in zip(
        targets.rows.tolist(), targets.x, threat.evade(model, attack, targets.x, seed), strict=True
    ):
        if found.features is None:
            held.append(Held(row, found.bound == math.inf, found.bound))
            continue
        optimal = not isinstance(attack, QueryAttack) and found.cost <= found.bound * (1 + 1e-6) + 1e-9
        changes = _changes(data.names, x, found.features)
        evasions.append(
            Evasion(
                row,
                found.cost,
                bool(optimal),
                found.bound,
                cells(data.layout, found.features[None])[0].tolist(),
                changes,
            )
        )
    costs = [each.cost for each in evasions] + [math.inf] * len(held)
    return Audit(
        model=model.kind,
        method=attack.method,
        note=note,
        columns=data.columns,
        malicious=malicious,
        benign=benign,
        kept=Kept.of(threat.space, data.names),
        assumptions=threat.assumptions,
        accuracy=Share.of(truth == called),
        caught=Share.of(flagged[bad]),
        false_positives=Share.of(flagged[np.isin(truth, model.benign)]),
        median_cost=float(np.median(costs)) if costs else math.nan,
        evasions=evasions,
        held=held,
        levers=_levers(evasions),
        seconds=time.perf_counter() - started,
    )


def _changes(names: tuple[str, ...], before: Rows, after: Rows) -> dict[str, float]:
    if before.dtype == object:
        added = after[0][len(before[0]) :].split()
        return {word: added.count(word) for word in added}
    steps = np.nan_to_num(after - before)
    return {names[f]: float(steps[f]) for f in np.flatnonzero(steps)}


def _levers(evasions: list[Evasion]) -> list[Lever]:
    steps = defaultdict(list)
    for evasion in evasions:
        for name, step in evasion.changes.items():
            steps[name].append(step)
    levers = [Lever(name, len(s), sum(v > 0 for v in s), float(np.median(s))) for name, s in steps.items()]
    return sorted(levers, key=lambda lever: -lever.evasions)
