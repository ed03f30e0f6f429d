"""The user's own classifier, matched to a table. Every verdict that we report comes from its `predict`."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.special import logit
from sklearn.base import clone

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.tables import optional_column
from tocsin.harden.data import Column, Dataset, Rows, cells
from tocsin.harden.models.boosters import Booster, categories_of, is_boosted
from tocsin.harden.models.classes import Named, match_classes
from tocsin.harden.models.pipeline import (
    as_estimator,
    categorical_inputs,
    column_names,
    is_network,
    parts,
    reads_text,
    threshold_of,
)

_SCORES = ("decision_function", "predict_joint_log_proba", "predict_proba")  # the most nearly linear first


@dataclass(frozen=True)
class Model:
    """`order` picks the model's columns from the table's. `classes` are spelled as the table spells them.

    Rows of the `malicious` classes are attacked, and only a `benign` verdict lets one through.
    """

    estimator: Any
    order: Ints
    classes: tuple[str, ...]
    malicious: list[int]
    benign: list[int]
    layout: tuple[Column, ...] = ()

    @classmethod
    def bind(cls, model: Any, data: Dataset, malicious: Named = None, benign: Named = None) -> Self:
        if is_network(model):
            from tocsin.harden.neural.network import Predictor

            model = Predictor(model, data)
        estimator = as_estimator(model)
        classes = match_classes(estimator, data, malicious, benign)
        bound = cls(estimator, _order(estimator, data), *classes, data.layout)
        try:
            bound.predict(data.x)
        except (ValueError, TypeError, RuntimeError, AttributeError, ImportError) as error:
            reason, place = str(error).strip().partition("\n")[0], None
            for row, column in np.argwhere(data.x != data.x)[:1] if "NaN" in reason else ():
                reason, place = (
                    "it needs a value here",
                    f"column {data.names[column]!r}, row {data.rows[row] + 1}",
                )
            raise TocsinError(f"the model cannot read this table: {reason}", data.file, place) from error
        return bound

    @property
    def kind(self) -> str:
        last = parts(self.estimator)[-1]
        if isinstance(last, Booster):
            return "XGBoost" if last.is_xgboost else "LightGBM"
        return "PyTorch network" if hasattr(last, "network") else getattr(last, "kind", type(last).__name__)

    def coded_columns(self, data: Dataset) -> list[str]:
        """The table's columns that the model takes as categories."""
        return (
            [] if data.is_text else [data.columns[self.order[i]] for i in categorical_inputs(self.estimator)]
        )

    @cached_property
    def _codes(self) -> dict[int, dict[Any, int]]:
        first = parts(self.estimator)[0]
        found = categories_of(first) if is_boosted(first) else {}
        return {
            place: {name: code for code, name in enumerate(names)} for place, names in found.items() if names
        }

    def inputs(self, x: Rows) -> Any:
        """Rows of the table as the model takes them."""
        if x.dtype == object:
            return x[:, 0].tolist()
        values = cells(self.layout, x)[:, self.order]
        if is_boosted(parts(self.estimator)[0]):  # they read a Polars frame only through PyArrow
            for place, codes in self._codes.items():
                values[:, place] = [codes.get(value, np.nan) for value in values[:, place]]
            return values.astype(np.float64)
        names = column_names(self.estimator)
        if names and self.layout:
            return pl.DataFrame(dict(zip(names, values.T.tolist(), strict=True)))
        return pl.DataFrame(values, names, orient="row") if names else values

    def predict(self, x: Rows) -> Ints:
        """Positions in `classes`."""
        found = _call(self.estimator, "predict", self.inputs(x)).reshape(-1, 1) == np.asarray(
            self.estimator.classes_
        )
        return np.asarray(found.argmax(axis=1))

    def flags(self, x: Rows) -> Bools:
        return ~np.isin(self.predict(x), self.benign)

    @cached_property
    def scale(self) -> str | None:
        """The method that gives the scores."""
        last = parts(self.estimator)[-1]
        if is_boosted(last):
            return "decision_function"
        return next((method for method in _SCORES if hasattr(last, method)), None)

    @cached_property
    def cutoff(self) -> float:
        """The lead that class 1 needs over class 0, where a wrapper has moved the threshold."""
        wrapper = threshold_of(self.estimator)
        level: Any = getattr(wrapper, "best_threshold_", getattr(wrapper, "threshold", "auto"))
        if level == "auto":
            return 0.0
        positive = getattr(wrapper, "pos_label", None)
        if hasattr(wrapper, "_curve_scorer"):
            positive = wrapper._curve_scorer._get_pos_label()
        if wrapper.response_method != "decision_function" and hasattr(wrapper, "predict_proba"):
            level = (
                2 * level - 1 if self.scale == "predict_proba" else logit(np.clip(level, 1e-15, 1 - 1e-15))
            )
        return float(-level if positive == wrapper.classes_[0] else level)

    def scores(self, x: Rows) -> Floats:
        """A column a class, on the model's most nearly linear scale. Without scores, the verdict."""
        if self.scale is not None:
            last, values = parts(self.estimator)[-1], self.transform(x)
            if is_boosted(last) and not isinstance(last, Booster):
                raw = _call(
                    last,
                    "predict",
                    values,
                    **{"output_margin" if hasattr(last, "get_booster") else "raw_score": True},
                )
            else:
                raw = _call(last, self.scale, values)
            raw = np.column_stack([np.zeros(len(raw)), raw]) if raw.ndim == 1 else raw.astype(np.float64)
            if raw.shape[1] == len(self.classes):
                raw[:, 1] -= self.cutoff
                return raw
        return np.eye(len(self.classes))[self.predict(x)]

    def transform(self, x: Rows) -> Any:
        """What the last step of a pipeline is given."""
        values = self.inputs(x)
        for step in parts(self.estimator)[:-1]:
            values = step.transform(values)
        return values

    def margin(self, x: Rows) -> Floats:
        """The lead of the best class that is not benign over the best that is."""
        scores = self.scores(x)
        return np.asarray(scores[:, self.caught].max(axis=1) - scores[:, self.benign].max(axis=1))

    @property
    def caught(self) -> list[int]:
        """The classes whose verdict stops a row."""
        return [index for index in range(len(self.classes)) if index not in self.benign]

    def is_malicious(self, data: Dataset) -> Bools:
        return np.isin(self.truth(data), self.malicious)

    def truth(self, data: Dataset) -> Ints:
        """The rows' labels, as positions in `classes`."""
        found = data.labels[:, None] == np.array(self.classes)
        for row in np.flatnonzero(~found.any(axis=1))[:1]:
            message = f"the model has no such class: {unknown('label', str(data.labels[row]), self.classes)}"
            raise TocsinError(message, data.file, f"row {data.rows[row] + 1}")
        return np.asarray(found.argmax(axis=1))

    def refit(self, x: Rows, y: Ints, seed: int, settings: Mapping[str, Any] | None = None) -> Self:
        """A new model with the same settings, trained on these rows."""
        if len(np.unique(y)) < len(self.classes):
            raise TocsinError(f"training needs rows of every class: {', '.join(self.classes)}")
        if is_boosted(parts(self.estimator)[0]) and categorical_inputs(self.estimator):
            raise TocsinError(
                "unsupported model: a booster with categories of its own cannot be retrained here; "
                "put an encoder before it, in a pipeline"
            )
        if isinstance(self.estimator, Booster):
            return replace(self, estimator=self.estimator.refit(self.inputs(x), y, seed, settings or {}))
        if not hasattr(self.estimator, "get_params"):
            raise TocsinError(
                f"unsupported model: a {self.kind} cannot be retrained here; see `harden defend`"
            )
        fresh = clone(self.estimator)
        unset = [key for key, value in fresh.get_params().items() if value is None]
        try:
            fresh.set_params(
                **{key: seed for key in unset if key.endswith("random_state")} | {**(settings or {})}
            )
            marked = getattr(self.estimator, "is_categorical_", None)
            if marked is not None:  # the frames that it was first fitted to may have marked them by type
                fresh.set_params(categorical_features=marked)
            names = column_names(self.estimator) if is_boosted(fresh) else None
            named = {"feature_name": names} if names and not hasattr(fresh, "get_booster") else {}
            fresh.fit(self.inputs(x), np.asarray(self.estimator.classes_)[y], **named)
            if names and not named:
                fresh.get_booster().feature_names = names
        except ValueError as error:
            raise TocsinError(f"the model cannot be retrained: {error}") from error
        return replace(self, estimator=fresh)


def _call(estimator: Any, method: str, values: Any, **options: bool) -> Rows:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")  # LightGBM invents some
        return np.asarray(getattr(estimator, method)(values, **options))


def _order(estimator: Any, data: Dataset) -> Ints:
    if reads_text(estimator) and not data.is_text:
        raise TocsinError("the columns do not match the model, which reads one column of text", data.file)
    names, width = column_names(estimator), len(data.columns)
    expected = getattr(parts(estimator)[0], "n_features_in_", width)
    if not data.is_text and expected != width:
        advice = ". Leave out the others with --ignore" * (width > expected)
        message = f"found {width} columns beside the label; the model expects {expected}{advice}"
        raise TocsinError(f"the columns do not match the model: {message}", data.file)
    if names is None or data.is_text or all(name.isdecimal() for name in data.columns):
        return np.arange(width)
    found = [optional_column(data.columns, name) for name in names]
    if None in found:
        lacking = names[found.index(None)]
        raise TocsinError(f"the columns do not match the model, which needs {lacking!r}", data.file)
    return np.array([data.columns.index(str(name)) for name in found])
