"""Models as people build them: encoders, categories, thresholds, several attacks, sentinels and ONNX."""

import itertools

import lightgbm
import numpy as np
import pandas as pd
import pytest
import skl2onnx
import skops.io
import xgboost
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn import ensemble, model_selection, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

from tocsin import harden
from tocsin.harden import Constraints, Dataset, audit

WORDS = ["proto", "service"]
VALUES = {"count": range(6), "proto": ["icmp", "tcp", "udp"], "flag": [0, 1], "service": list("abcdef")}
EVERY_ROW = pd.DataFrame(itertools.product(*VALUES.values()), columns=list(VALUES))
# Cheap categories, so that the attack has to reason about them.
PRICES = {"count": 1.0, "proto": 0.15, "flag": 0.7, "service": 0.1}
RULES = Constraints(features={name: {"price": price} for name, price in PRICES.items()})


def table(seed, classes=2):
    rng = np.random.default_rng(seed)
    rows = EVERY_ROW.iloc[rng.integers(len(EVERY_ROW), size=500)].reset_index(drop=True)
    hot = pd.get_dummies(rows).to_numpy(float)
    score = hot @ rng.normal(size=hot.shape[1]) + np.sin(hot[:, 0] * hot[:, 3]) + rng.normal(size=500) / 2
    return rows, np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score)


def cheapest(row, passing):
    others = EVERY_ROW[passing]
    costs = PRICES["count"] * abs(others["count"] - row["count"]) / 5 + PRICES["flag"] * (
        others.flag != row.flag
    )
    return (costs + sum(2 * PRICES[name] * (others[name] != row[name]) for name in WORDS)).min()


def encoded(last, encoder=None, columns=WORDS, **more):
    encoder = encoder or preprocessing.OneHotEncoder()
    rest = [name for name in VALUES if name not in columns]
    scaler = more.pop("scaler", preprocessing.StandardScaler())
    return make_pipeline(make_column_transformer((encoder, columns), (scaler, rest), **more), last)


def forest():
    return ensemble.RandomForestClassifier(9, max_depth=5, random_state=0)


def boosting():
    return ensemble.GradientBoostingClassifier(n_estimators=15, learning_rate=0.4, random_state=0)


MODELS = {
    "forest": lambda: encoded(forest()),
    "logistic": lambda: encoded(LogisticRegression(), preprocessing.OneHotEncoder(drop="first")),
    "ordinal": lambda: encoded(boosting(), preprocessing.OrdinalEncoder()),
    "target": lambda: encoded(forest(), preprocessing.TargetEncoder()),
    "sparse xgboost": lambda: encoded(
        xgboost.XGBClassifier(n_estimators=8, n_jobs=1), scaler="passthrough", sparse_threshold=1
    ),
    "search": lambda: model_selection.GridSearchCV(
        encoded(LogisticRegression()), {"logisticregression__C": [1, 2]}, scoring="f1", cv=2
    ),
    "tuned": lambda: model_selection.TunedThresholdClassifierCV(encoded(boosting()), scoring="f1", cv=2),
    "fixed": lambda: encoded(model_selection.FixedThresholdClassifier(forest(), threshold=0.2)),
    "own histogram": lambda: ensemble.HistGradientBoostingClassifier(max_iter=10),
    "own lightgbm": lambda: lightgbm.LGBMClassifier(
        n_estimators=10, min_data_per_group=5, verbose=-1, n_jobs=1
    ),
    "own xgboost": lambda: xgboost.XGBClassifier(n_estimators=8, enable_categorical=True, n_jobs=1),
}


def check(result, rows, passing):
    assert result.method != "queries", result.note
    assert len(result.evasions) == 25
    for evasion in result.evasions:
        assert evasion.features in EVERY_ROW[passing].to_numpy().tolist()
        assert evasion.cost == pytest.approx(cheapest(rows.iloc[evasion.row], passing))
        assert evasion.optimal


def loaded(tmp_path, name, rows, labels):
    rows.assign(y=labels).to_csv(tmp_path / "rows.csv", index=False)
    return harden.load(tmp_path / name, tmp_path / "rows.csv", "y")


@pytest.mark.parametrize("kind", MODELS)
def test_saved_models_with_categories_agree_with_brute_force(kind, tmp_path):
    rows, labels = table(len(kind))
    types = dict.fromkeys(WORDS * kind.startswith("own"), "category")
    model = MODELS[kind]().fit(rows.astype(types), labels)
    passing = model.predict(EVERY_ROW.astype(types)) == 0
    skops.io.dump(model, tmp_path / "model")
    check(audit(*loaded(tmp_path, "model", rows, labels), RULES, limit=25), rows, passing)
    if kind in ("own lightgbm", "own xgboost"):
        (getattr(model, "booster_", None) or model).save_model(tmp_path / "model.json")
        check(audit(*loaded(tmp_path, "model.json", rows, labels), RULES, limit=25), rows, passing)


@pytest.mark.parametrize(
    "last", [forest, boosting, LogisticRegression, lambda: MLPClassifier(8, max_iter=900)]
)
def test_onnx(last, tmp_path):
    rows, labels = table(1)
    model = encoded(last()).fit(rows, labels)
    types = [(name, (StringTensorType if name in WORDS else FloatTensorType)([None, 1])) for name in VALUES]
    (tmp_path / "m.onnx").write_bytes(
        skl2onnx.convert_sklearn(model, initial_types=types).SerializeToString()
    )
    result = audit(
        *loaded(tmp_path, "m.onnx", rows, labels), RULES, limit=25 if last.__name__ != "<lambda>" else 2
    )
    if last.__name__ != "<lambda>":
        check(result, rows, model.predict(EVERY_ROW) == 0)
    assert model.predict(pd.DataFrame([e.features for e in result.evasions], columns=list(VALUES))).max() == 0


@pytest.mark.parametrize("last", [boosting, LogisticRegression])
@pytest.mark.parametrize("form", ["named", "nameless", "first dropped"])
def test_groups_encoded_outside_are_inferred(last, form, tmp_path):
    rows, labels = table(2)
    hot, every = (pd.get_dummies(each, drop_first=form == "first dropped") for each in (rows, EVERY_ROW))
    model = last().fit(hot.to_numpy(float), labels)
    skops.io.dump(model, tmp_path / "model")
    hot.columns = [f"c{place}" for place in range(hot.shape[1])] if form == "nameless" else hot.columns
    result = audit(
        *loaded(tmp_path, "model", hot, labels), limit=25
    )  # pandas writes the flags as True and False
    assert [len(group) for group in result.kept.one_hot] == ([2, 5] if form == "first dropped" else [3, 6])
    options = every.to_numpy(float)[model.predict(every.to_numpy(float)) == 0]
    for evasion in result.evasions:
        costs = np.abs(options - hot.to_numpy(float)[evasion.row]) @ (1 / np.ptp(hot.to_numpy(float), axis=0))
        assert evasion.features in options.tolist()
        assert (evasion.cost, evasion.optimal) == (pytest.approx(costs.min()), True)


def test_a_number_that_the_model_encodes_is_a_category():
    x = np.array([[port, size] for port in (22, 80, 443, 8080) for size in range(10)], dtype=float)
    labels = (np.isin(x[:, 0], (22, 443)) & (x[:, 1] > 0)).astype(int)
    coder = make_column_transformer((preprocessing.OneHotEncoder(), [0]), remainder="passthrough")
    rules = Constraints(features={"1": {"frozen": True}})
    result = audit(make_pipeline(coder, boosting()).fit(x, labels), Dataset.from_arrays(x, labels), rules)
    assert {(e.cost, e.optimal, e.features[0] in (80, 8080)) for e in result.evasions} == {(2, True, True)}


@pytest.mark.parametrize("last", [forest, LogisticRegression])
@pytest.mark.parametrize("values", [(0, 1), (-1, 1), (-0.4, 2.5)])
def test_a_flag_keeps_to_its_two_values_unless_freed(last, values):
    x = np.array([[values[n % 2], n % 7 / 7] for n in range(70)])
    data, model = Dataset.from_arrays(x, np.arange(70) % 2), last().fit(x, np.arange(70) % 2)
    assert {e.features[0] for e in audit(model, data).evasions} == {values[0]}
    freed = audit(model, data, Constraints(default={"integer": False}), limit=1)
    assert values[0] < freed.evasions[0].features[0] < values[1]


@pytest.mark.parametrize("last", [forest, boosting, LogisticRegression])
@pytest.mark.parametrize(
    "flags", [(), ("--malicious", "dos", "--malicious", "probe"), ("--malicious", "dos")]
)
def test_only_a_benign_verdict_is_an_evasion(cli, last, flags, tmp_path):
    rows, numbers = table(3, classes=3)
    labels = np.array(["normal", "probe", "dos"])[numbers]
    model = encoded(last()).fit(rows, labels)
    skops.io.dump(model, tmp_path / "model")
    rows.assign(y=labels).to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "rules.json").write_text(RULES.model_dump_json(exclude_defaults=True))
    files = (tmp_path / "model", tmp_path / "rows.csv", "--constraints", tmp_path / "rules.json")
    evasions = cli("harden", "audit", *files, "--label", "y", "--limit", 12, *flags, "--json").json[
        "evasions"
    ]
    assert {labels[each["row"]] for each in evasions} == ({"dos"} if len(flags) == 2 else {"dos", "probe"})
    passing = model.predict(EVERY_ROW) == "normal"
    for each in evasions:
        assert each["features"] in EVERY_ROW[passing].to_numpy().tolist()
        assert (each["cost"], each["optimal"]) == (
            pytest.approx(cheapest(rows.iloc[each["row"]], passing)),
            True,
        )


@pytest.mark.parametrize("name", ["model.json", "model.skops"])
def test_xgboost_with_a_sentinel_for_missing(name, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 10, (400, 2)).astype(float)
    gone = rng.random(400) < 0.25
    labels = ((gone | (x[:, 0] > 5)) & (x[:, 1] > 2)).astype(int)
    x[gone, 0] = -999
    model = xgboost.XGBClassifier(n_estimators=10, missing=-999, n_jobs=1).fit(x, labels)
    model.save_model(tmp_path / name) if name.endswith("json") else skops.io.dump(model, tmp_path / name)
    result = audit(*loaded(tmp_path, name, pd.DataFrame(x, columns=["a", "b"]), labels))
    assert (result.accuracy.rate, result.method) == (1, "branch and bound")
    assert "-999" in result.assumptions[0]
    for each in result.evasions:
        a, b = x[each.row]
        assert each.cost == pytest.approx(min(b - 2, np.inf if a == -999 else a - 5) / 9)


def test_a_sentinel_is_pointed_out_and_can_be_told():
    x = np.array([[-999, 1], [1, 1], [2, 1], [3, 1], [4, 1]] * 4, dtype=float)
    data, model = Dataset.from_arrays(x, 1 * (x[:, 0] > 2)), forest().fit(x, 1 * (x[:, 0] > 2))
    assert "--missing -999" in audit(model, data).assumptions[0]
    assert audit(model, data, missing=-999).median_cost > 50 * audit(model, data).median_cost


def test_retraining_takes_a_test_table_with_other_categories(tmp_path):
    rows, labels = table(4)
    model = encoded(boosting(), preprocessing.OneHotEncoder(handle_unknown="ignore")).fit(rows, labels)
    skops.io.dump(model, tmp_path / "model")
    _, train = loaded(tmp_path, "model", rows, labels)
    _, test = loaded(tmp_path, "model", rows.assign(service="new"), labels)
    assert harden.retrain(model, train, test=test, rounds=1, limit=5).before.evasions
