"""XGBoost and LightGBM as people really train them: with named columns, and stopped early."""

import lightgbm
import numpy as np
import pytest
import xgboost

from tocsin import harden
from tocsin.harden.example import synthetic_files
from tocsin.harden.models.pipeline import column_names

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

FRAME = synthetic_files(600, np.random.default_rng(0))
X, Y, NAMES = FRAME[:, :8].to_numpy(), FRAME["malicious"].to_numpy(), FRAME.columns[:8]
TURNED = harden.Dataset.from_arrays(X[:, ::-1], Y, NAMES[::-1])


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_named_columns_are_matched_and_survive_retraining(library):
    if library == "xgboost":
        model = xgboost.XGBClassifier(n_estimators=8, n_jobs=1).fit(X, Y)
        model.get_booster().feature_names = NAMES
    else:
        model = lightgbm.LGBMClassifier(n_estimators=8, n_jobs=1, verbose=-1).fit(X, Y, feature_name=NAMES)
    evasions = harden.audit(model, TURNED, limit=10).evasions
    assert model.predict(np.array([each.features[::-1] for each in evasions])).tolist() == [0] * 10
    assert column_names(harden.retrain(model, TURNED, rounds=1, limit=5).model) == NAMES


def test_a_file_from_early_stopping_is_read_as_its_classifier_reads_it(tmp_path):
    model = xgboost.XGBClassifier(early_stopping_rounds=20, learning_rate=0.9, n_jobs=1)
    model.fit(X[:400], Y[:400], eval_set=[(X[400:], Y[400:])], verbose=False).save_model(tmp_path / "m.json")
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    data = harden.Dataset.from_arrays(X, Y)
    own, loaded = (harden.audit(m, data, limit=20) for m in (model, harden.load_model(tmp_path / "m.json")))
    assert own.method == "branch and bound"
    assert loaded.costs == pytest.approx(own.costs)


def test_a_linear_booster_is_searched_by_queries():
    model = xgboost.XGBClassifier(booster="gblinear", n_estimators=8, n_jobs=1).fit(X, Y)
    result = harden.audit(model, harden.Dataset.from_arrays(X, Y), limit=2, effort=0.1)
    assert model.predict(np.array([each.features for each in result.evasions])).tolist() == [0, 0]
