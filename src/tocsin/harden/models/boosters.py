"""XGBoost's and LightGBM's bare boosters, given the few methods of a scikit-learn classifier that we use."""

import json
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.core.errors import TocsinError, require

_OBJECTIVES = (
    "binary:logistic", "reg:logistic", "multi:softprob", "multi:softmax", "binary:logitraw", "binary:hinge",
    "binary", "cross_entropy", "multiclass", "multiclassova",
)  # fmt: skip
_PER_FILE = ("num_iterations", "early_stopping_round", "machines", "data", "valid", "forcedsplits_filename",
             "forcedbins_filename", "parser_config_file", "machine_list_filename", "num_machines")  # fmt: skip


class Booster:
    """A booster that calls a row by its greatest raw score, or for two classes by the score's sign."""

    def __init__(self, booster: Any, missing: float = np.nan) -> None:
        self.booster, self.missing = booster, missing
        self.is_xgboost = type(booster).__module__.startswith("xgboost")
        if self.is_xgboost:
            if booster.attr("scikit_learn") and (best := booster.attr("best_iteration")):
                self.booster = booster[: int(best) + 1]  # where XGBClassifier, which saved it, stops
            learner = json.loads(booster.save_config())["learner"]
            self.objective, count = learner["objective"]["name"], learner["learner_model_param"]["num_class"]
            names, self.n_features_in_ = booster.feature_names, booster.num_features()
        else:
            self.objective = booster.dump_model(num_iteration=1).get("objective", "custom").split()[0]
            names, self.n_features_in_ = booster.feature_name(), booster.num_feature()
            count = booster.num_model_per_iteration()
        if self.objective not in _OBJECTIVES:
            raise TocsinError(
                f"unsupported model: its objective is {self.objective!r}; expected a classifier"
            )
        self.classes_ = np.arange(max(2, int(count)))
        if names and names[0] != "Column_0":
            self.feature_names_in_ = names

    def decision_function(self, x: Any) -> Floats:
        rows = np.asarray(x)
        if not self.is_xgboost:
            return np.asarray(self.booster.predict(rows, raw_score=True))
        return np.asarray(
            self.booster.inplace_predict(
                rows, predict_type="margin", missing=self.missing, validate_features=False
            )
        )

    def predict(self, x: Any) -> Ints:
        raw = self.decision_function(x)
        return np.asarray(raw > 0 if raw.ndim == 1 else raw.argmax(axis=1), dtype=np.int64)

    def refit(self, x: Any, y: Ints, seed: int, settings: Mapping[str, Any]) -> "Booster":
        """Train a booster of the same size. XGBoost's files keep no learning rate; `settings` may give it."""
        names = getattr(self, "feature_names_in_", None)
        if self.is_xgboost:
            xgboost = require("xgboost", "boosters")
            depth = max(line.count("\t") for tree in self.booster.get_dump() for line in tree.splitlines())
            given = {"objective": self.objective, "max_depth": max(depth, 1), "seed": seed}
            given |= {"num_class": len(self.classes_)} if self.objective.startswith("multi") else {}
            table = xgboost.DMatrix(np.asarray(x), y, feature_names=names, missing=self.missing)
            rounds = self.booster.num_boosted_rounds()
            return Booster(xgboost.train({**given, **settings}, table, rounds), self.missing)
        lightgbm = require("lightgbm", "boosters")
        # A model file must not name files to read or hosts to train with.
        given = {key: value for key, value in self.booster.params.items() if key not in _PER_FILE}
        table = lightgbm.Dataset(np.asarray(x), y, feature_name=names or "auto")
        given |= {"verbosity": -1, "seed": seed, "tree_learner": "serial", **settings}
        return Booster(lightgbm.train(given, table, self.booster.current_iteration()))


def is_boosted(step: Any) -> bool:
    return isinstance(step, Booster) or type(step).__module__.startswith(("xgboost", "lightgbm"))


def booster_of(step: Any) -> Any:
    """The library's own booster."""
    if isinstance(step, Booster):
        return step.booster
    return step.get_booster() if hasattr(step, "get_booster") else step.booster_


def categories_of(step: Any) -> dict[int, list[Any]]:
    """For each categorical column, the category behind each code. The list is empty where the column holds codes."""
    booster = booster_of(step)
    if hasattr(booster, "save_raw"):
        columns = [place for place, kind in enumerate(booster.feature_types or ()) if kind == "c"]
        body = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"] if columns else {}
        stored = body.get("gbtree", body).get("model", {}).get("cats", {}).get("enc")
        return {place: _decoded(stored[place]) if stored else [] for place in columns}
    listed = booster.params.get("categorical_column") or booster.params.get("categorical_feature")
    columns = sorted(each for each in listed or () if isinstance(each, int))
    names = booster.pandas_categorical or []
    return dict(zip(columns, names if len(names) == len(columns) else [[]] * len(columns), strict=True))


def _decoded(column: Mapping[str, Any]) -> list[Any]:
    if "offsets" not in column:
        return list(column["values"])
    text = bytes(value % 256 for value in column["values"])
    return [text[start:end].decode(errors="replace") for start, end in pairwise(column["offsets"])]
