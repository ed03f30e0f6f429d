"""Poisoning by flipped labels, and a defence that drops the rows whose labels the other rows contradict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.files import AnyPath, refuse_overwrite
from tocsin.core.intervals import Estimate, estimate
from tocsin.core.parallel import parallel_map
from tocsin.core.seeds import generator, small_seed, spawn_seeds
from tocsin.core.tables import read_table, write_csv
from tocsin.harden.data import Dataset, Rows, read_dataset
from tocsin.harden.models.classes import Named
from tocsin.harden.models.model import Model

STRATEGIES = ("random", "malicious", "confident")
RATES = (0.05, 0.1, 0.2)
_DOUBT = (
    0.5  # a label is dropped if it gets under this share of the belief that its class's rows typically get
)


@dataclass(frozen=True)
class Performance:
    """On clean test rows, over the replicates."""

    accuracy: Estimate
    caught: Estimate


@dataclass(frozen=True)
class Dose:
    """One strategy at one rate. `flipped` is the share of rows really flipped, which can fall short of `rate`."""

    strategy: str
    rate: float
    flipped: float
    poisoned: Performance
    sanitised: Performance
    flips_dropped: float
    clean_dropped: float


@dataclass(frozen=True)
class Poisoning:
    """`clean` is the dose of nothing, which shows what sanitising costs."""

    model: str
    replicates: int
    clean: Dose
    doses: list[Dose]


@dataclass(frozen=True)
class Sanitised:
    """How many `rows` a table has, and those among them, counted from 0, whose labels are probably wrong."""

    rows: int
    suspects: list[int]


def sanitise(
    table: AnyPath, label: str, output: AnyPath | None = None, *, ignore: Sequence[str] = (), seed: int = 0
) -> Sanitised:
    """Find the suspect labels in a table's file, and write the other rows to `output` as CSV."""
    refuse_overwrite(output, [table])
    data = read_dataset(table, label, ignore=ignore, text=None, categories=True)
    doubted = suspects(data, seed)
    if output:
        write_csv(read_table(table).filter(~doubted), output)
    return Sanitised(len(data), data.rows[doubted].tolist())


def suspects(data: Dataset, seed: int = 0) -> Bools:
    """Mark the rows whose labels are probably wrong."""
    names, labels = np.unique(data.labels, return_inverse=True)
    if len(names) < 2 or np.bincount(labels).min() < 5 or len(data.distinct()) < 10:
        raise TocsinError(
            "expected two or more classes, each with at least 5 rows, and 10 distinct rows", data.file
        )
    return _doubted(data.x, labels, seed)


def _doubted(x: Rows, labels: Ints, seed: int) -> Bools:
    """Each row is judged by a model that saw neither it nor a copy of it."""
    if x.dtype == object:
        features, judge = TfidfVectorizer().fit_transform(x[:, 0]), LogisticRegression(C=3, max_iter=200)
        copies = np.unique(x[:, 0], return_inverse=True)[1]
    else:
        # Ranks keep a few huge values from wasting the random cuts.
        features = np.column_stack([np.searchsorted(np.sort(column), column) for column in x.T])
        judge = ExtraTreesClassifier(40, min_samples_leaf=5, max_features=0.3, random_state=small_seed(seed))
        copies = np.unique(features, axis=0, return_inverse=True)[1]
    belief = np.zeros(len(labels))
    for seen, unseen in GroupKFold(3, shuffle=True, random_state=small_seed(seed)).split(x, groups=copies):
        judge.fit(features[seen], labels[seen])
        belief[unseen] = (
            judge.predict_proba(features[unseen]) * (judge.classes_ == labels[unseen, None])
        ).sum(1)
    typical = np.array([np.median(belief[labels == label]) for label in range(labels.max() + 1)])
    return np.asarray(belief < _DOUBT * typical[labels])


def flip(labels: Ints, model: Model, x: Rows, strategy: str, rate: float, rng: np.random.Generator) -> Ints:
    """Flip `rate` of all the labels. An attack on the malicious class flips at most half of that class."""
    flipped, count, classes = labels.copy(), round(rate * len(labels)), len(model.classes)
    if strategy == "random":
        chosen = rng.permutation(len(labels))[:count]
        flipped[chosen] = (labels[chosen] + rng.integers(1, classes, count)) % classes
        return flipped
    bad = rng.permutation(np.flatnonzero(np.isin(labels, model.malicious)))
    if strategy == "confident":
        bad = bad[np.argsort(-model.margin(x[bad]), kind="stable")]
    flipped[bad[: min(count, len(bad) // 2)]] = np.bincount(
        labels[np.isin(labels, model.benign)], minlength=classes
    ).argmax()
    return flipped


def poison(
    model: Any,
    data: Dataset,
    *,
    rates: Sequence[float] = RATES,
    strategies: Sequence[str] = STRATEGIES,
    replicates: int = 3,
    settings: Mapping[str, Any] | None = None,
    malicious: Named = None,
    benign: Named = None,
    seed: int = 0,
) -> Poisoning:
    """Train copies of `model` on poisoned labels, with and without sanitising. Each replicate splits afresh."""
    for strategy in set(strategies) - set(STRATEGIES):
        raise TocsinError(unknown("strategy", strategy, STRATEGIES))
    if not rates or not strategies or not all(0 < rate <= 0.5 for rate in rates):
        raise TocsinError(f"found {list(rates)}; expected shares above 0, up to 0.5", place="--rates")
    bound = Model.bind(model, data, malicious, benign)
    doses = [("random", 0.0)] + [(strategy, rate) for strategy in strategies for rate in sorted(rates)]
    jobs = [(*dose, each) for dose in doses for each in spawn_seeds(seed, replicates)]
    trials = parallel_map(lambda job: _trial(bound, data, settings, *job), jobs, label="Poisoning")
    results = []
    for (strategy, rate), runs in zip(doses, np.reshape(trials, (len(doses), replicates, -1)), strict=True):
        poisoned, sanitised = (Performance(estimate(runs[:, at]), estimate(runs[:, at + 1])) for at in (0, 2))
        flipped, *dropped = runs[:, 4:].mean(axis=0).tolist()
        results.append(Dose(strategy, rate, flipped, poisoned, sanitised, *dropped))
    return Poisoning(bound.kind, replicates, results[0], results[1:])


def _trial(
    model: Model, data: Dataset, settings: Mapping[str, Any] | None, strategy: str, rate: float, seed: int
) -> Floats:
    train, test = data.split(0.3, seed)
    honest, truth = model.truth(train), model.truth(test)
    labels = flip(honest, model, train.x, strategy, rate, generator(seed, "flip"))
    dropped, wrong, scores = _doubted(train.x, labels, seed), labels != honest, []
    for kept in (slice(None), ~dropped):
        called = model.refit(train.x[kept], labels[kept], small_seed(seed), settings).predict(test.x)
        scores += [
            (called == truth).mean(),
            np.isin(called, model.caught)[np.isin(truth, model.malicious)].mean(),
        ]
    return np.array(
        [*scores, wrong.mean(), dropped[wrong].mean() if wrong.any() else np.nan, dropped[~wrong].mean()]
    )
