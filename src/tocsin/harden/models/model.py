"""The user's own classifier, matched to a table. Every verdict that we report comes from its `predict`."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import clone, is_classifier
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.tables import optional_column
from tocsin.harden.data import Column, Dataset, Rows, cells, class_name
from tocsin.harden.models.boosters import Booster

_MALICIOUS = ("1", "spam", "malicious", "malware", "attack", "phishing", "fraud")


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


def parts(model: Any) -> list[Any]:
    """A pipeline's steps in order, with nested pipelines opened. Any other model is its own one step."""
    if not isinstance(model, Pipeline):
        return [model]
    return [part for _, step in model.steps if step not in (None, "passthrough") for part in parts(step)]


def reads_text(model: Any) -> bool:
    return isinstance(parts(model)[0], (CountVectorizer, HashingVectorizer))


def reads_categories(model: Any) -> bool:
    inner = model.get_params().values() if hasattr(model, "get_params") else ()
    return any(isinstance(step, (OneHotEncoder, OrdinalEncoder, TargetEncoder)) for step in inner)


def column_names(model: Any) -> list[str] | None:
    names = getattr(parts(model)[0], "feature_names_in_", None)
    return None if names is None or names[0] == "Column_0" else [str(name) for name in names]


@dataclass(frozen=True)
class Model:
    """`order` picks the model's columns from the table's. `classes` are spelled as the table spells them."""

    estimator: Any
    order: Ints
    classes: tuple[str, ...]
    malicious: int
    layout: tuple[Column, ...] = ()

    @classmethod
    def bind(cls, model: Any, data: Dataset, malicious: str | int | None = None) -> Self:
        if is_network(model):
            from tocsin.harden.neural.network import Predictor

            model = Predictor(model, data)
        estimator = as_estimator(model)
        classes, index = _classes(estimator, data, malicious)
        bound = cls(estimator, _order(estimator, data), classes, index, data.layout)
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
        return "PyTorch network" if hasattr(last, "network") else type(last).__name__

    def inputs(self, x: Rows) -> Any:
        """Rows of the table as the model takes them."""
        if x.dtype == object:
            return x[:, 0].tolist()
        names = None if _is_boosted(parts(self.estimator)[0]) else column_names(self.estimator)
        values = cells(self.layout, x)[:, self.order]
        if names and self.layout:
            return pl.DataFrame(dict(zip(names, values.T.tolist(), strict=True)))
        return pl.DataFrame(values, names, orient="row") if names else values

    def call(self, method: str, x: Rows) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")  # LightGBM invents some
            return np.asarray(getattr(self.estimator, method)(self.inputs(x)))

    def predict(self, x: Rows) -> Ints:
        """Positions in `classes`."""
        found = self.call("predict", x).reshape(-1, 1) == np.asarray(self.estimator.classes_)
        return np.asarray(found.argmax(axis=1))

    def flags(self, x: Rows) -> Bools:
        return np.asarray(self.predict(x) == self.malicious)

    def scores(self, x: Rows) -> Floats:
        """A column a class, on the model's most nearly linear scale. Without scores, the verdict."""
        for method in ("decision_function", "predict_joint_log_proba", "predict_proba"):
            if hasattr(self.estimator, method) or _last_has(self.estimator, method):
                raw = np.asarray(self._scores(method, x), dtype=np.float64)
                raw = np.column_stack([np.zeros(len(raw)), raw]) if raw.ndim == 1 else raw
                if raw.shape[1] == len(self.classes):
                    return raw
        return np.eye(len(self.classes))[self.predict(x)]

    def _scores(self, method: str, x: Rows) -> Any:
        if hasattr(self.estimator, method):
            return self.call(method, x)
        return getattr(parts(self.estimator)[-1], method)(self.transform(x))

    def transform(self, x: Rows) -> Any:
        """What the last step of a pipeline is given."""
        values = self.inputs(x)
        for step in parts(self.estimator)[:-1]:
            values = step.transform(values)
        return values

    def margin(self, x: Rows) -> Floats:
        """The malicious class's lead over the best of the others."""
        scores = self.scores(x)
        return np.asarray(scores[:, self.malicious] - np.delete(scores, self.malicious, axis=1).max(axis=1))

    @property
    def rivals(self) -> list[int]:
        return [index for index in range(len(self.classes)) if index != self.malicious]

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
            names = column_names(self.estimator) if _is_boosted(fresh) else None
            named = {"feature_name": names} if names and not hasattr(fresh, "get_booster") else {}
            fresh.fit(self.inputs(x), np.asarray(self.estimator.classes_)[y], **named)
            if names and not named:
                fresh.get_booster().feature_names = names
        except ValueError as error:
            raise TocsinError(f"the model cannot be retrained: {error}") from error
        return replace(self, estimator=fresh)


def _is_boosted(step: Any) -> bool:
    """XGBoost and LightGBM are given arrays, because they read a Polars frame only through PyArrow."""
    return isinstance(step, Booster) or type(step).__module__.startswith(("xgboost", "lightgbm"))


def _last_has(estimator: Any, method: str) -> bool:
    return hasattr(parts(estimator)[-1], method)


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


def _classes(estimator: Any, data: Dataset, malicious: str | int | None) -> tuple[tuple[str, ...], int]:
    classes, labels = tuple(map(class_name, estimator.classes_)), sorted(set(data.labels.tolist()))
    renamed = classes == ("0", "1") and len(labels) == 2 and not set(labels) & set(classes)
    known = labels if renamed else classes
    if malicious is None:
        name = next((name for name in _MALICIOUS if name in known), None)
        if name is None:
            raise TocsinError(
                f"say which class is malicious with --malicious: {', '.join(known[:20])}", data.file
            )
    elif (name := class_name(malicious)) not in known:
        raise TocsinError(unknown("class", name, known), place="--malicious")
    if renamed:  # a model trained on 0 and 1, and a table that spells them out
        classes = (labels[1 - labels.index(name)], name)
    return classes, classes.index(name)
