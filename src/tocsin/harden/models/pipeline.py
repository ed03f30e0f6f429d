"""Look inside a fitted estimator: its steps, the columns that it reads, and its threshold."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from tocsin.core.errors import TocsinError
from tocsin.harden.models.boosters import Booster, categories_of, is_boosted

ENCODERS = (OneHotEncoder, OrdinalEncoder, TargetEncoder)
THRESHOLDED = (FixedThresholdClassifier, TunedThresholdClassifierCV)


class NotExact(Exception):
    """Why a model has no exact attack, and so gets the search by queries."""


def as_estimator(model: Any) -> Any:
    """Check that `model` is a fitted classifier, and unwrap a search over settings."""
    model = getattr(model, "best_estimator_", model)
    if type(model).__name__ == "Booster" and not isinstance(model, Booster):
        return Booster(model)
    kind = type(parts(model)[-1]).__name__
    if not hasattr(model, "predict") or (hasattr(model, "__sklearn_tags__") and not is_classifier(model)):
        raise TocsinError(f"unsupported model: found {kind}; expected a classifier")
    if not hasattr(model, "classes_"):
        raise TocsinError(f"unsupported model: this {kind} has no classes_; fit it before you save it")
    if isinstance(model.classes_, list) and np.ndim(model.classes_[0]):
        raise TocsinError(f"unsupported model: this {kind} predicts several labels a row; expected one")
    return model


def is_network(model: Any) -> bool:
    return hasattr(model, "state_dict")


def _layers(model: Any) -> Iterator[Any]:
    if isinstance(model, Pipeline):
        inner = [step for _, step in model.steps if step not in (None, "passthrough")]
    elif isinstance(model, THRESHOLDED):
        yield model
        inner = [getattr(model, "estimator_", model.estimator)]
    elif hasattr(model, "best_estimator_"):
        inner = [model.best_estimator_]
    elif type(model).__name__ == "FrozenEstimator":
        inner = [model.estimator]
    elif not (inner := getattr(model, "stages", [])):
        yield model
    for each in inner:
        yield from _layers(each)


def parts(model: Any) -> list[Any]:
    """The steps in order, with pipelines, searches and thresholds opened. Any other model is its own one step."""
    return [layer for layer in _layers(model) if not isinstance(layer, THRESHOLDED)]


def threshold_of(model: Any) -> Any:
    """The wrapper that moves a binary model's threshold, or None."""
    return next((layer for layer in _layers(model) if isinstance(layer, THRESHOLDED)), None)


def _branches(step: ColumnTransformer) -> Iterator[tuple[Any, list[int]]]:
    chosen = step._transformer_to_input_indices
    return (
        (each, chosen[name])
        for name, each, _ in step.transformers_
        if not isinstance(each, str) and chosen[name]
    )


def steps_within(model: Any) -> Iterator[Any]:
    """Every step, with those of each branch of a ColumnTransformer, and of any model that is wrapped."""
    for step in parts(model):
        if isinstance(step, ColumnTransformer) and hasattr(step, "transformers_"):
            yield from (inner for branch, _ in _branches(step) for inner in steps_within(branch))
        else:
            yield step
            yield from (
                each for each in getattr(step, "get_params", dict)().values() if isinstance(each, ENCODERS)
            )


def categorical_inputs(model: Any) -> set[int]:
    """The places, among the model's columns, of those that it takes as categories."""
    first = next((step for step in parts(model) if not isinstance(step, SimpleImputer)), None)
    if isinstance(first, ENCODERS):
        return set(range(first.n_features_in_))
    if isinstance(first, ColumnTransformer):
        return {
            columns[place] for branch, columns in _branches(first) for place in categorical_inputs(branch)
        }
    if is_boosted(first):
        return set(categories_of(first))
    marked = getattr(first, "is_categorical_", None)
    return set() if marked is None else set(np.flatnonzero(marked).tolist())


def reads_text(model: Any) -> bool:
    return isinstance(parts(model)[0], (CountVectorizer, HashingVectorizer))


def column_names(model: Any) -> list[str] | None:
    names = getattr(parts(model)[0], "feature_names_in_", None)
    return None if names is None or names[0] == "Column_0" else [str(name) for name in names]
