"""Train a classifier on labels that are probabilities."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Protocol

import numpy as np
from scipy import sparse
from scipy.optimize import fmin_l_bfgs_b

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError, unknown
from tocsin.triage.consensus.skills import normalise
from tocsin.triage.features import Matrix

# A name, or any scikit-learn classifier.
Classifier = Any
NAMED: dict[str, tuple[str, str, dict[str, Any]]] = {
    "forest": ("ensemble", "RandomForestClassifier", {"n_estimators": 50}),
    "boosting": ("ensemble", "GradientBoostingClassifier", {"n_estimators": 30}),
    "svm": ("svm", "SVC", {}),
    "neighbours": ("neighbors", "KNeighborsClassifier", {"n_neighbors": 1}),
}


class Model(Protocol):
    def fit(self, features: Matrix, targets: Floats) -> None:
        """`targets[c, i]` is the weight with which row i counts as class c."""

    def chances(self, features: Matrix) -> Floats:
        """The probability of each class (first axis) for each row."""

    def export(self) -> Any:
        """A fitted scikit-learn classifier, whose classes are numbers."""


def make_model(classifier: Classifier, classes: int, seed: int) -> Model:
    if not isinstance(classifier, str):
        return Wrapped(classifier, classes, seed)
    if classifier == "logistic":
        return Logistic(classes)
    if classifier not in NAMED:
        raise TocsinError(unknown("classifier", classifier, ["logistic", *NAMED]))
    module, name, settings = NAMED[classifier]
    return Wrapped(getattr(import_module(f"sklearn.{module}"), name)(**settings), classes, seed)


class Logistic:
    """Multinomial logistic regression with C = 1, as in scikit-learn.

    That one takes no probabilities as labels, and spends longer on checks than a warm start spends on fitting.
    """

    def __init__(self, classes: int, tolerance: float = 1e-3) -> None:
        self.classes, self.tolerance = classes, tolerance
        self.weights: Floats | None = None  # the last column holds the intercepts

    def fit(self, features: Matrix, targets: Floats) -> None:
        shape = self.classes, features.shape[1] + 1
        mass = targets.sum(axis=0)
        total = mass.sum() or 1.0
        # scikit-learn fits one vector for two classes, which is the same as two with twice the penalty.
        penalty = np.append(np.full(shape[1] - 1, 2.0 if self.classes == 2 else 1.0), 1e-2)
        ones = np.ones((features.shape[0], 1))
        rows = (
            sparse.hstack([features, ones], "csr")
            if sparse.issparse(features)
            else np.hstack([features, ones])
        )
        columns = rows.T

        def loss(flat: Floats) -> tuple[float, Floats]:
            weights = flat.reshape(shape)
            scores = np.ascontiguousarray(weights @ columns)
            scores -= scores.max(axis=0)
            odds = np.exp(scores)
            sums, shrink = odds.sum(axis=0), weights * penalty
            value = mass @ np.log(sums) - np.vdot(targets, scores) + np.vdot(shrink, weights) / 2
            return value / total, ((odds * (mass / sums) - targets) @ rows + shrink).ravel() / total

        start = np.zeros(shape) if self.weights is None else self.weights
        found = fmin_l_bfgs_b(loss, start.ravel(), m=5, pgtol=self.tolerance, maxiter=300)[0]
        self.weights = found.reshape(shape)

    def chances(self, features: Matrix) -> Floats:
        if self.weights is None:
            return np.full((self.classes, features.shape[0]), 1 / self.classes)
        return normalise(np.ascontiguousarray(self.weights[:, :-1] @ features.T) + self.weights[:, -1:])

    def export(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        assert self.weights is not None
        weights = self.weights[1:] - self.weights[:1] if self.classes == 2 else self.weights
        model = LogisticRegression()
        model.coef_, model.intercept_ = weights[:, :-1].copy(), weights[:, -1].copy()
        model.classes_, model.n_features_in_ = np.arange(self.classes), weights.shape[1] - 1
        return model


class Wrapped:
    """Any scikit-learn classifier. It learns each row's likeliest class, weighted by its probability where it can."""

    def __init__(self, template: Any, classes: int, seed: int) -> None:
        from sklearn.base import clone

        self.template, self.classes = clone(template), classes
        unseeded = [
            k for k, v in self.template.get_params().items() if k.endswith("random_state") and v is None
        ]
        self.template.set_params(**dict.fromkeys(unseeded, seed))
        self.fitted: Any = None

    def fit(self, features: Matrix, targets: Floats) -> None:
        from sklearn.base import clone
        from sklearn.dummy import DummyClassifier
        from sklearn.utils.validation import has_fit_parameter

        labels, weights = targets.argmax(axis=0), targets.max(axis=0)
        model = clone(self.template)
        if has_fit_parameter(model, "sample_weight"):
            options = {"sample_weight": weights}
        else:
            sure = np.flatnonzero(weights >= min(0.5, weights.max()))
            features, labels, options = features[sure], labels[sure], {}
        try:
            self.fitted = model.fit(features, labels, **options)
            model.predict(features[:1])
        except (ValueError, TypeError) as error:
            counts = np.bincount(labels)
            if np.count_nonzero(counts >= 10) >= 2 and counts[counts > 0].min() >= 5:
                raise TocsinError(f"{type(model).__name__} cannot learn these features: {error}") from error
            self.fitted = DummyClassifier().fit(features, labels)  # many need a few rows of each class

    def chances(self, features: Matrix) -> Floats:
        chances = np.full((self.classes, features.shape[0]), 1e-9)
        if self.fitted is not None and features.shape[0]:
            chances[self.fitted.classes_] += self._scorer()(features)
        return np.asarray(chances / chances.sum(axis=0))

    def _scorer(self) -> Callable[[Matrix], Floats]:
        model = self.fitted
        if hasattr(model, "predict_proba"):
            return lambda rows: model.predict_proba(rows).T
        if not hasattr(model, "decision_function"):
            return lambda rows: model.predict(rows) == model.classes_[:, None]

        def from_margins(rows: Matrix) -> Floats:
            margins = model.decision_function(rows).T
            return normalise(np.stack([-margins, margins]) if margins.ndim == 1 else margins)

        return from_margins

    def export(self) -> Any:
        return self.fitted
