"""Read the trees of scikit-learn, XGBoost and LightGBM into one form, with cuts in the table's own units."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import ensemble, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.tree import DecisionTreeClassifier

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.harden.constraints import Space
from tocsin.harden.models.boosters import Booster
from tocsin.harden.models.model import Model, parts

SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)
_RISING = (
    *SCALERS,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.Binarizer,
)


class NotExact(Exception):
    """Why a model has no exact attack, and so gets the search by queries."""


@dataclass(frozen=True)
class Trees:
    """Nodes of one or more trees. A row goes left if its value is at most `cut`. A leaf's feature is -1.

    `values` has a column a class; the class with the greatest sum over the trees wins.
    """

    feature: Ints
    cut: Floats
    left: Ints
    right: Ints
    missing_left: Bools
    values: Floats
    roots: Ints

    def scores(self, x: Floats) -> Floats:
        at = np.tile(self.roots, (len(x), 1))
        while (inner := self.feature[at] >= 0).any():
            found = np.take_along_axis(x, self.feature[at], axis=1)
            left = np.where(np.isnan(found), self.missing_left[at], found <= self.cut[at])
            at = np.where(inner, np.where(left, self.left[at], self.right[at]), at)
        return np.asarray(self.values[at].sum(axis=1))


def read_trees(model: Model, space: Space, sample: Floats) -> tuple[Trees, Floats]:
    """The model's trees over the table's columns, and each class's constant. Checked on `sample`."""
    *steps, last = parts(model.estimator)
    found, float32 = _parse(last, len(model.classes))
    trees = _in_table_units(_join(found), model, _sources(steps, model.order), space, float32, sample)
    own = _raw_scores(model, last, sample)
    gaps = own - trees.scores(sample)
    if np.ptp(gaps, axis=0).max() > 1e-4 * max(1, np.abs(own).max()):
        raise NotExact(f"this {model.kind} is not a plain sum of its trees")
    return trees, np.median(gaps, axis=0)


def _raw_scores(model: Model, last: Any, x: Floats) -> Floats:
    if not hasattr(last, "get_booster") and not hasattr(last, "booster_"):
        return model.scores(x)
    flag = "output_margin" if hasattr(last, "get_booster") else "raw_score"
    raw = np.asarray(last.predict(model.transform(x), **{flag: True}), dtype=np.float64)
    return np.column_stack([np.zeros(len(raw)), raw]) if raw.ndim == 1 else raw


def _parse(last: Any, classes: int) -> tuple[list[Trees], bool]:
    """The trees, and whether the library casts its input to float32."""
    if isinstance(
        last, (DecisionTreeClassifier, ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier)
    ):
        members = [member.tree_ for member in getattr(last, "estimators_", [last])]
        shares = [tree.value[:, 0] / tree.value[:, 0].sum(axis=1, keepdims=True) for tree in members]
        return [_sklearn(t, share / len(members)) for t, share in zip(members, shares, strict=True)], True
    if isinstance(last, ensemble.GradientBoostingClassifier) and last.init in (None, "zero"):
        return [
            _sklearn(m.tree_, _for_class(m.tree_.value[:, 0, 0] * last.learning_rate, k, len(stage), classes))
            for stage in last.estimators_
            for k, m in enumerate(stage)
        ], True
    if isinstance(last, ensemble.HistGradientBoostingClassifier):
        return list(_histogram(last, classes)), False
    if hasattr(last, "get_booster"):
        if last.missing is not None and not np.isnan(last.missing):
            raise NotExact(f"the model reads {last.missing} as missing")
        booster, best = last.get_booster(), getattr(last, "best_iteration", None)
        whole = best is None or last.booster == "gblinear"
        return list(_xgboost(booster if whole else booster[: last.best_iteration + 1], classes)), True
    if isinstance(last, Booster) and last.is_xgboost:
        return list(_xgboost(last.booster, classes)), True
    if isinstance(last, Booster) or hasattr(last, "booster_"):
        return list(_lightgbm(last.booster if isinstance(last, Booster) else last.booster_, classes)), False
    raise NotExact("the model is neither linear nor a sum of trees that Tocsin can read")


def _tree(
    leaf: Any, feature: Any, cut: Any, left: Any, right: Any, missing_left: Any, values: Floats
) -> Trees:
    features, lefts, rights = (
        np.where(leaf, -1, np.asarray(a, dtype=np.int64)) for a in (feature, left, right)
    )
    cuts, missing = np.asarray(cut, dtype=np.float64), np.asarray(missing_left, dtype=bool)
    return Trees(features, cuts, lefts, rights, missing, values, np.zeros(1, dtype=np.int64))


def _for_class(values: Any, index: int, outputs: int, classes: int) -> Floats:
    """A booster's one output is the score of class 1."""
    return np.outer(values, np.eye(classes)[1 if outputs == 1 else index])


def _sklearn(tree: Any, values: Floats) -> Trees:
    left, right = tree.children_left, tree.children_right
    return _tree(left < 0, tree.feature, tree.threshold, left, right, tree.missing_go_to_left, values)


def _histogram(model: Any, classes: int) -> Iterator[Trees]:
    if model.is_categorical_ is not None:
        raise NotExact("the trees have categorical splits")
    fields = ("is_leaf", "feature_idx", "num_threshold", "left", "right", "missing_go_to_left")
    for stage in model._predictors:
        for index, predictor in enumerate(stage):
            leaf, feature, cut, left, right, missing = (predictor.nodes[field] for field in fields)
            values = _for_class(predictor.nodes["value"], index, len(stage), classes)
            yield _tree(leaf, feature, cut, left, right, missing, values)


def _xgboost(booster: Any, classes: int) -> Iterator[Trees]:
    learner = json.loads(booster.save_raw("json"))["learner"]
    body, outputs = learner["gradient_booster"], max(1, int(learner["learner_model_param"]["num_class"]))
    model = body.get("gbtree", body)["model"]
    if "trees" not in model:
        raise NotExact("this XGBoost model has no trees")
    weights = body.get("weight_drop") or model.get("weight_drop") or [1] * len(model["trees"])
    for tree, index, weight in zip(model["trees"], model["tree_info"], weights, strict=True):
        if any(tree["split_type"]) or int(tree["tree_param"]["size_leaf_vector"]) > 1:
            raise NotExact("the trees have categorical splits, or several values a leaf")
        numbers = np.array(tree["split_conditions"], dtype=np.float32)  # a leaf's value, or a node's cut
        left, right = np.array(tree["left_children"]), tree["right_children"]
        cut = np.nextafter(numbers, np.float32(-np.inf))  # XGBoost goes left when strictly below
        values = _for_class(numbers.astype(np.float64) * weight, index, outputs, classes)
        yield _tree(left < 0, tree["split_indices"], cut, left, right, tree["default_left"], values)


def _lightgbm(booster: Any, classes: int) -> Iterator[Trees]:
    dump = booster.dump_model()
    outputs = dump["num_tree_per_iteration"]
    for index, tree in enumerate(dump["tree_info"]):
        nodes, rows = [tree["tree_structure"]], []
        for node in nodes:
            if (
                "leaf_coeff" in node
                or node.get("decision_type") == "=="
                or node.get("missing_type") == "Zero"
            ):
                raise NotExact("the trees have categorical splits or linear leaves, or read 0 as missing")
            if "leaf_value" in node:
                rows.append((1, 0, 0.0, 0, 0, False, node["leaf_value"]))
                continue
            cut, first = node["threshold"], len(nodes)
            missing_left = node["default_left"] if node["missing_type"] == "NaN" else cut >= 0
            # LightGBM reads anything within 1e-35 of zero as zero, and writes its cut at zero as ±1e-35.
            cut = -2e-35 if -2e-35 < cut < 0 else cut
            rows.append((0, node["split_feature"], cut, first, first + 1, missing_left, 0.0))
            nodes += [node["left_child"], node["right_child"]]
        leaf, feature, cuts, left, right, missing, values = zip(*rows, strict=True)
        yield _tree(
            leaf, feature, cuts, left, right, missing, _for_class(values, index % outputs, outputs, classes)
        )


def _join(trees: list[Trees]) -> Trees:
    sizes = [len(tree.feature) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    joined = {key: np.concatenate([vars(tree)[key] for tree in trees]) for key in vars(trees[0])}
    shift = np.repeat(roots, sizes)
    return Trees(
        **joined | {"left": joined["left"] + shift, "right": joined["right"] + shift, "roots": roots}
    )


def _sources(steps: list[Any], columns: Ints) -> Ints:
    """The table's column behind each output of the steps, each of which must never fall as its input rises."""
    for step in steps:
        function = step.func if isinstance(step, preprocessing.FunctionTransformer) else False
        if isinstance(step, SelectorMixin):
            columns = columns[step.get_support()]
        elif (
            isinstance(step, SimpleImputer)
            and not step.add_indicator
            and step.missing_values != step.missing_values
        ):
            columns = columns[~np.isnan(step.statistics_) | step.keep_empty_features]
        elif isinstance(step, ColumnTransformer):
            chosen = step._transformer_to_input_indices
            inner = [
                (parts(t), chosen[name]) for name, t, _ in step.transformers_ if t != "drop" and chosen[name]
            ]
            columns = np.concatenate([_sources(each, columns[indices]) for each, indices in inner])
        elif not (
            isinstance(step, _RISING) or function in (None, np.log1p, np.sqrt) or step == "passthrough"
        ):
            raise NotExact(f"the pipeline's {type(step).__name__} is not a scaler of single features")
    return columns


def _in_table_units(
    trees: Trees, model: Model, sources: Ints, space: Space, float32: bool, sample: Floats
) -> Trees:
    """Find the greatest float64 that goes left at each cut, by bisection through the model's own pipeline.

    No scaler is inverted, so no rounding can put a value on the wrong side.
    """
    inner = np.flatnonzero(trees.feature >= 0)
    if not len(inner):
        return trees
    pairs, back = np.unique(
        np.column_stack([trees.feature[inner], trees.cut[inner]]), axis=0, return_inverse=True
    )
    outputs, cuts = pairs[:, 0].astype(np.int64), pairs[:, 1]
    columns = sources[outputs]
    by_column = np.argsort(columns, kind="stable")
    slots = np.empty_like(columns)  # cuts on different columns share a row of the probe
    slots[by_column] = np.arange(len(columns)) - np.searchsorted(columns[by_column], columns[by_column])
    probe = np.tile(space.low, (slots.max() + 1, 1))
    piped = len(parts(model.estimator)) > 1

    def seen(values: Floats) -> Floats:
        if piped:
            probe[slots, columns] = values
            values = np.asarray(model.transform(probe))[slots, outputs]
        return values.astype(np.float32).astype(np.float64) if float32 else values

    least = np.fmin(space.low, np.fmin.reduce(sample))[columns]
    most = np.fmax(space.high, np.fmax.reduce(sample))[columns]
    low, high = _ranked(least), _ranked(most)
    for _ in range(64):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        left = seen(_ranked(middle).view(np.float64)) <= cuts
        low, high = np.where(left, middle, low), np.where(left, high, middle)
    found = np.where(
        seen(least) > cuts, -np.inf, np.where(seen(most) <= cuts, np.inf, _ranked(low).view(np.float64))
    )
    feature, cut, missing_left = trees.feature.copy(), trees.cut.copy(), trees.missing_left.copy()
    feature[inner], cut[inner] = columns[back], found[back]
    gaps = np.asarray(np.isnan(sample).any(axis=0))
    if gaps.any():  # an imputer sends a missing value the way of its filling
        filled = seen(np.where(gaps[columns], np.nan, least))[back]
        missing_left[inner] = np.where(np.isnan(filled), missing_left[inner], filled <= cuts[back])
    return Trees(feature, cut, trees.left, trees.right, missing_left, trees.values, trees.roots)


def _ranked(values: Any) -> Ints:
    """Floats as integers in the same order. Applied to those integers, it gives back the floats' bits."""
    bits = np.ascontiguousarray(values).view(np.int64)
    return np.asarray(bits ^ ((bits >> 63) & np.iinfo(np.int64).max))
