"""Read the trees of scikit-learn, XGBoost, LightGBM and ONNX into one form."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.harden.models.boosters import Booster
from tocsin.harden.models.pipeline import NotExact


@dataclass(frozen=True)
class Trees:
    """Nodes of one or more trees. A row goes left if its value is at most `cut`. A leaf's feature is -1.

    At a categorical split `codes` lists the values that go left, and elsewhere it is None.
    `values` has a column a class; the class with the greatest sum over the trees wins.
    """

    feature: Ints
    cut: Floats
    left: Ints
    right: Ints
    missing_left: Bools
    values: Floats
    roots: Ints
    codes: NDArray[np.object_]


def read_trees(last: Any, classes: int) -> tuple[Trees, bool]:
    """A classifier's trees, and whether its library casts the input to float32."""
    trees, float32 = _parse(last, classes)
    return _join(trees), float32


def _parse(last: Any, classes: int) -> tuple[list[Trees], bool]:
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
        booster, best = last.get_booster(), getattr(last, "best_iteration", None)
        whole = best is None or last.booster == "gblinear"
        return list(_xgboost(booster if whole else booster[: last.best_iteration + 1], classes)), True
    if isinstance(last, Booster) and last.is_xgboost:
        return list(_xgboost(last.booster, classes)), True
    if isinstance(last, Booster) or hasattr(last, "booster_"):
        return list(_lightgbm(last.booster if isinstance(last, Booster) else last.booster_, classes)), False
    if "nodes_modes" in getattr(last, "attributes", ()):
        return [_onnx(last.attributes, classes)], True
    raise NotExact("the model is neither linear nor a sum of trees that Tocsin can read")


def _tree(
    leaf: Any,
    feature: Any,
    cut: Any,
    left: Any,
    right: Any,
    missing_left: Any,
    values: Floats,
    codes: Mapping[int, Any] | None = None,
) -> Trees:
    features, lefts, rights = (
        np.where(leaf, -1, np.asarray(a, dtype=np.int64)) for a in (feature, left, right)
    )
    cuts, missing = np.asarray(cut, dtype=np.float64), np.asarray(missing_left, dtype=bool)
    listed = np.full(len(cuts), None)
    for node, own in (codes or {}).items():
        listed[node] = np.asarray(own)
    return Trees(features, cuts, lefts, rights, missing, values, np.zeros(1, dtype=np.int64), listed)


def _for_class(values: Any, index: int, outputs: int, classes: int) -> Floats:
    """A booster's one output is the score of class 1."""
    return np.outer(values, np.eye(classes)[1 if outputs == 1 else index])


def _sklearn(tree: Any, values: Floats) -> Trees:
    left, right = tree.children_left, tree.children_right
    return _tree(left < 0, tree.feature, tree.threshold, left, right, tree.missing_go_to_left, values)


def _histogram(model: Any, classes: int) -> Iterator[Trees]:
    fields = ("is_leaf", "feature_idx", "num_threshold", "left", "right", "missing_go_to_left")
    for stage in model._predictors:
        for index, predictor in enumerate(stage):
            leaf, feature, cut, left, right, missing = (predictor.nodes[field] for field in fields)
            values = _for_class(predictor.nodes["value"], index, len(stage), classes)
            bits = np.unpackbits(predictor.raw_left_cat_bitsets.view(np.uint8), axis=1, bitorder="little")
            splits = np.flatnonzero(predictor.nodes["is_categorical"] & (leaf == 0))
            codes = {int(node): np.flatnonzero(bits[predictor.nodes["bitset_idx"][node]]) for node in splits}
            yield _tree(leaf, feature, cut, left, right, missing, values, codes)


def _xgboost(booster: Any, classes: int) -> Iterator[Trees]:
    learner = json.loads(booster.save_raw("json"))["learner"]
    body, outputs = learner["gradient_booster"], max(1, int(learner["learner_model_param"]["num_class"]))
    model = body.get("gbtree", body)["model"]
    if "trees" not in model:
        raise NotExact("this XGBoost model has no trees")
    weights = body.get("weight_drop") or model.get("weight_drop") or [1] * len(model["trees"])
    for tree, index, weight in zip(model["trees"], model["tree_info"], weights, strict=True):
        if int(tree["tree_param"]["size_leaf_vector"]) > 1:
            raise NotExact("the trees have several values a leaf")
        numbers = np.array(tree["split_conditions"], dtype=np.float32)  # a leaf's value, or a node's cut
        left, right = np.array(tree["left_children"]), tree["right_children"]
        cut = np.nextafter(numbers, np.float32(-np.inf))  # XGBoost goes left when strictly below
        values = _for_class(numbers.astype(np.float64) * weight, index, outputs, classes)
        splits = zip(*(tree[f"categories_{key}"] for key in ("nodes", "segments", "sizes")), strict=True)
        codes = {node: tree["categories"][start : start + size] for node, start, size in splits}
        swap = np.isin(np.arange(len(left)), list(codes))  # the categories that it lists go right
        children = np.where(swap, right, left), np.where(swap, left, right)
        missing = swap != np.array(tree["default_left"], dtype=bool)
        yield _tree(left < 0, tree["split_indices"], cut, *children, missing, values, codes)


def _lightgbm(booster: Any, classes: int) -> Iterator[Trees]:
    dump = booster.dump_model()
    outputs = dump["num_tree_per_iteration"]
    for index, tree in enumerate(dump["tree_info"]):
        nodes, rows, codes = [tree["tree_structure"]], [], {}
        for node in nodes:
            if "leaf_coeff" in node or node.get("missing_type") == "Zero":
                raise NotExact("the trees have linear leaves, or read 0 as missing")
            if "leaf_value" in node:
                rows.append((1, 0, 0.0, 0, 0, False, node["leaf_value"]))
                continue
            cut, first = node["threshold"], len(nodes)
            if node["decision_type"] == "==":
                codes[len(rows)], cut, missing_left = [int(each) for each in str(cut).split("||")], 0.0, False
            else:
                missing_left = node["default_left"] if node["missing_type"] == "NaN" else cut >= 0
            # LightGBM reads anything within 1e-35 of zero as zero, and writes its cut at zero as ±1e-35.
            cut = -2e-35 if -2e-35 < cut < 0 else cut
            rows.append((0, node["split_feature"], cut, first, first + 1, missing_left, 0.0))
            nodes += [node["left_child"], node["right_child"]]
        leaf, feature, cuts, left, right, missing, values = zip(*rows, strict=True)
        yield _tree(
            leaf,
            feature,
            cuts,
            left,
            right,
            missing,
            _for_class(values, index % outputs, outputs, classes),
            codes,
        )


def _onnx(given: Mapping[str, Any], classes: int) -> Trees:
    modes = np.array(given["nodes_modes"])
    if (
        "nodes_values" not in given
        or not np.isin(modes, [b"LEAF", b"BRANCH_LEQ", b"BRANCH_LT", b"BRANCH_EQ"]).all()
    ):
        raise NotExact("these ONNX trees have splits of an unusual kind")
    trees, leaf = given["nodes_treeids"], modes == b"LEAF"
    places = {key: place for place, key in enumerate(zip(trees, given["nodes_nodeids"], strict=True))}
    left, right = (
        [places.get(key, 0) for key in zip(trees, given[f"nodes_{side}nodeids"], strict=True)]
        for side in ("true", "false")
    )
    cut = np.array(given["nodes_values"], dtype=np.float32)
    codes = {int(node): [cut[node]] for node in np.flatnonzero(modes == b"BRANCH_EQ")}
    cut = np.where(modes == b"BRANCH_LT", np.nextafter(cut, np.float32(-np.inf)), cut)
    values = np.zeros((len(cut), classes))
    leaves = [places[key] for key in zip(given["class_treeids"], given["class_nodeids"], strict=True)]
    np.add.at(values, (leaves, given["class_ids"]), given["class_weights"])
    if classes == 2 and len(set(given["class_ids"])) == 1:  # one score, which class 1 gains and class 0 loses
        values = np.outer(values.sum(axis=1), [-1, 1])
    missing = given.get("nodes_missing_value_tracks_true", np.zeros(len(cut)))
    joined = _tree(leaf, given["nodes_featureids"], cut, left, right, missing, values, codes)
    return replace(joined, roots=np.unique(trees, return_index=True)[1])


def _join(trees: list[Trees]) -> Trees:
    if len(trees) == 1:
        return trees[0]
    sizes = [len(tree.feature) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    joined = {key: np.concatenate([vars(tree)[key] for tree in trees]) for key in vars(trees[0])}
    shift = np.repeat(roots, sizes)
    return Trees(
        **joined | {"left": joined["left"] + shift, "right": joined["right"] + shift, "roots": roots}
    )
