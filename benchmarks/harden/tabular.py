"""The audit of tabular and text models beside ART's HopSkipJump and a MILP; retraining; and poisoning.

    python benchmarks/harden/tabular.py ../shared/data [peers|models|encoders|words|retrain|poison]

`peers` needs adversarial-robustness-toolbox on the path. Times are CPU seconds on one core.
"""

import argparse
import os
import time
from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np
import xgboost
from scipy import optimize, sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tocsin import harden
from tocsin.cli.output import table
from tocsin.harden.data import cells
from tocsin.report.harden.tabular import poison_rows

MODELS = {
    "gradient boosting": lambda: GradientBoostingClassifier(random_state=0),
    "XGBoost": lambda: xgboost.XGBClassifier(n_jobs=1),
    "LightGBM": lambda: lightgbm.LGBMClassifier(n_jobs=1, verbose=-1),
    "random forest": lambda: RandomForestClassifier(random_state=0),
    "logistic": lambda: make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
}


def tables(folder):
    return {
        "Spambase": harden.read_dataset(folder / "spambase.data.gz", -1),
        "ClaMP": harden.read_dataset(folder / "clamp.csv.gz", "class", ignore=["packer_type"]),
    }


def fitted(kind, train):
    return MODELS[kind]().fit(train.x, train.labels.astype(int))


def timed(work, *arguments, **settings):
    started = time.process_time()
    return work(*arguments, **settings), time.process_time() - started


def kantchelian(model, row, low, high):
    """The least L1 change by the MILP of Kantchelian et al.: a binary for each cut, and a weight for each leaf."""
    trees = [each.tree_ for each in model.estimators_[:, 0]]
    cuts = sorted(
        {(f, t) for tree in trees for f, t in zip(tree.feature, tree.threshold, strict=True) if f >= 0}
    )
    place, rows, values, constant = {cut: i for i, cut in enumerate(cuts)}, [], [], 0.0

    def leaves(tree, node):
        if tree.feature[node] < 0:
            values.append(tree.value[node, 0, 0] * model.learning_rate)
            return [len(cuts) + len(values) - 1]
        left, right = leaves(tree, tree.children_left[node]), leaves(tree, tree.children_right[node])
        below = place[tree.feature[node], tree.threshold[node]]
        rows.extend(
            [(dict.fromkeys(left, 1) | {below: -1}, -1, 0), (dict.fromkeys(right, 1) | {below: 1}, 0, 1)]
        )
        return left + right

    for tree in trees:
        rows.append((dict.fromkeys(leaves(tree, 0), 1), 1, 1))
    start = model.decision_function([row])[0] - model.learning_rate * sum(
        m.predict([row])[0] for m in model.estimators_[:, 0]
    )
    rows.append((dict(enumerate(values, len(cuts))), -np.inf, -start))
    size = len(cuts) + len(values)
    costs, least, most = np.zeros(size), np.zeros(size), np.ones(size)
    for i, (f, t) in enumerate(cuts):
        before = cuts[i - 1][1] if i and cuts[i - 1][0] == f else -np.inf
        after = cuts[i + 1][1] if i + 1 < len(cuts) and cuts[i + 1][0] == f else np.inf
        rows += [({i - 1: 1, i: -1}, -1, 0)] * bool(np.isfinite(before))
        least[i], most[i] = t >= high[f], t >= low[f]
        stays = np.float32(row[f]) <= t
        costs[i] = (max(before, row[f]) if stays else min(after, row[f])) - t
        costs[i] /= high[f] - low[f] or 1
        constant -= costs[i] * stays
    matrix = sparse.lil_array((len(rows), size))
    for i, (terms, _, _) in enumerate(rows):
        matrix[i, list(terms)] = list(terms.values())
    limits = optimize.LinearConstraint(matrix, *list(zip(*rows, strict=True))[1:])
    whole, bounds = np.arange(size) < len(cuts), optimize.Bounds(least, most)
    found, seconds = timed(
        optimize.milp,
        1e3 * costs,
        constraints=limits,
        integrality=whole,
        bounds=bounds,
        options={"mip_rel_gap": 0},
    )
    return found.fun / 1e3 + constant, seconds


def peers(folder, count=40):
    from art.attacks.evasion import HopSkipJump
    from art.estimators.classification import SklearnClassifier

    for name, data in tables(folder).items():
        # In units of the test rows' range, so that HopSkipJump's distance weighs the features as our cost does.
        train, test = data.split(0.3, 0)
        low, span = test.x.min(axis=0), np.where(np.ptp(test.x, axis=0) > 0, np.ptp(test.x, axis=0), 1)
        train, test = (replace(half, x=(half.x - low) / span) for half in (train, test))
        model = fitted("gradient boosting", train)
        real = harden.Constraints(default={"integer": False})  # as the peers take every feature
        harden.audit(model, test, limit=1)  # compile
        ours, seconds = timed(harden.audit, model, test, real, limit=count)
        x = test.x[np.searchsorted(test.rows, [each.row for each in ours.evasions])]
        yield [
            name,
            "Tocsin",
            seconds / count,
            len(ours.evasions),
            np.median(ours.costs),
            np.median([len(e.changes) for e in ours.evasions]),
            "",
        ]
        asked, seconds = timed(harden.audit, model, test, real, limit=count, queries=True)
        yield [
            name,
            "Tocsin, by queries",
            seconds / count,
            len(asked.evasions),
            np.median(asked.costs),
            np.median([len(e.changes) for e in asked.evasions]),
            f"{(asked.costs < ours.costs - 1e-6).sum()} cheaper",
        ]
        np.random.seed(0)  # noqa: NPY002 - ART draws from the global generator
        attack = HopSkipJump(SklearnClassifier(model, clip_values=(0, 1)), verbose=False)
        theirs, seconds = timed(attack.generate, x.astype(np.float32))
        won, change = model.predict(theirs) == 0, np.abs(theirs - x.astype(np.float32))
        costs = np.where(won, change.sum(axis=1), np.inf)
        yield [
            name,
            "HopSkipJump",
            seconds / count,
            int(won.sum()),
            np.median(costs),
            np.median((change[won] > 0).sum(axis=1)),
            f"{(costs < ours.costs).sum()} cheaper",
        ]
        costs, seconds = np.transpose(
            [kantchelian(model, row, test.x.min(axis=0), test.x.max(axis=0)) for row in x]
        )
        yield [
            name,
            "MILP on HiGHS",
            seconds.mean(),
            count,
            np.median(costs),
            None,
            f"greatest difference {np.abs(costs - ours.costs).max():.1e}",
        ]


def models(folder):
    for name, data in tables(folder).items():
        train, test = data.split(0.3, 0)
        for kind in MODELS:
            model = fitted(kind, train)
            harden.audit(model, test, limit=1)
            result, seconds = timed(harden.audit, model, test, limit=100)
            yield [
                name,
                kind,
                10 * seconds,
                len(result.evasions),
                sum(e.optimal for e in result.evasions),
                result.median_cost,
                min(e.lower_bound / e.cost for e in result.evasions),
            ]


def encoders(folder):
    """One model, as a pipeline that encodes NSL-KDD's three columns of words, and with that done beforehand."""
    rows = harden.read_dataset(folder / "nsl_kdd_2k.csv.gz", "y", categories=True)
    train, test = rows.split(0.3, 0)
    coded = [place for place, column in enumerate(rows.layout) if column.categories]
    for kind in ("logistic", "gradient boosting", "XGBoost", "random forest"):
        encoder = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), coded), remainder=StandardScaler(), sparse_threshold=0
        )
        pipeline = make_pipeline(encoder, MODELS[kind]())
        pipeline.fit(cells(train.layout, train.x), train.labels.astype(int))
        outside = harden.Dataset.from_arrays(encoder.transform(cells(test.layout, test.x)), test.labels)
        # Outside the pipeline the numbers stay as they are in the file, and only the scaler is inside.
        hot = outside.x.shape[1] - (len(rows.layout) - len(coded))
        numbers = np.delete(cells(test.layout, test.x), coded, axis=1).astype(float)
        raw = np.delete(cells(train.layout, train.x), coded, axis=1).astype(float)
        scaler = make_column_transformer(("passthrough", slice(0, hot)), remainder=StandardScaler())
        scaler.fit(np.hstack([np.zeros((len(raw), hot)), raw]))
        outside = replace(outside, x=np.hstack([outside.x[:, :hot], numbers]))
        ours, seconds = timed(harden.audit, pipeline, test, limit=30)
        other = harden.audit(make_pipeline(scaler, pipeline[-1]), outside, limit=30)
        proved = [sum(each.optimal for each in result.evasions) for result in (ours, other)]
        yield [kind, seconds / 30 * 1e3, *proved, ours.median_cost, np.abs(ours.costs - other.costs).max()]


def words(folder):
    train, test = harden.read_dataset(folder / "SMSSpamCollection.tsv.gz", 0, text=True).split(0.3, 0)
    for steps in ((CountVectorizer(), MultinomialNB()), (TfidfVectorizer(), LogisticRegression(C=10))):
        model = make_pipeline(*steps).fit(train.x[:, 0], train.labels)
        for repeat in (True, False):
            result, seconds = timed(harden.audit, model, test, harden.Constraints(words={"repeat": repeat}))
            yield [
                result.model,
                repeat,
                1e3 * seconds / len(result.costs),
                len(result.costs),
                len(result.evasions),
                sum(e.optimal for e in result.evasions),
                result.median_cost,
                np.median(result.bounds),
            ]


def retrain(folder):
    for name, data in tables(folder).items():
        for kind, seed in [
            *(("gradient boosting", seed) for seed in range(3)),
            ("XGBoost", 0),
            ("LightGBM", 0),
            ("logistic", 0),
        ]:
            if name == "Spambase" or (kind, seed) == ("gradient boosting", 0):
                train, test = data.split(0.3, seed)
                result, seconds = timed(harden.retrain, fitted(kind, train), train, test=test, seed=seed)
                before, after = result.before, result.after
                yield [
                    name,
                    kind,
                    seed,
                    before.median_cost,
                    after.median_cost,
                    np.median(after.bounds),
                    result.gain,
                    f"{before.accuracy.rate:.1%}",
                    f"{after.accuracy.rate:.1%}",
                    f"{before.false_positives.rate:.1%} to {after.false_positives.rate:.1%}",
                    result.rounds,
                    seconds,
                ]


HEADERS = {
    peers: ["data", "attack", "s a row", "evaded", "median cost", "features changed", "against ours"],
    models: ["data", "model", "ms a row", "evaded", "proved", "median cost", "worst bound / cost"],
    encoders: ["model", "ms a row", "proved, of 30", "proved outside", "median cost", "greatest difference"],
    words: ["model", "repeats", "ms a row", "attacked", "evaded", "proved", "median words", "median bound"],
    retrain: [
        "data",
        "model",
        "seed",
        "cost",
        "after",
        "bound",
        "gain",
        "accuracy",
        "after",
        "false positives",
        "rounds",
        "s",
    ],
}


def main():
    parts = {part.__name__: part for part in HEADERS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=[*parts, "poison"])
    options = parser.parse_args()
    os.environ["TOCSIN_CORES"], folder = "1", options.data / "classifiers"
    if options.part == "poison":
        data = tables(folder)["Spambase"]
        print(table(*poison_rows(harden.poison(fitted("LightGBM", data), data))))
    else:
        print(table(HEADERS[parts[options.part]], parts[options.part](folder)))


if __name__ == "__main__":
    main()
