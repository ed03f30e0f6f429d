"""Which steps before a classifier leave room for an exact attack.

An encoder may be any function of a category, since each category is tried through the model's own pipeline.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import decomposition, preprocessing
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer

from tocsin.harden.models.pipeline import ENCODERS, NotExact, parts, steps_within

_PLAIN = (
    *ENCODERS,
    SelectorMixin,
    SimpleImputer,
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)
_RISING = (preprocessing.PowerTransformer, preprocessing.QuantileTransformer, preprocessing.Binarizer)


def _is_plain(step: Any) -> bool:
    if isinstance(step, preprocessing.FunctionTransformer):
        return step.func is None
    return isinstance(step, _PLAIN) or type(step).__name__ == "OnnxSteps"


def is_affine(step: Any) -> bool:
    mixes = isinstance(step, (decomposition.PCA, decomposition.TruncatedSVD))
    return mixes or (_is_plain(step) and not getattr(step, "clip", False))


def is_rising(step: Any) -> bool:
    """Whether each output depends on one input, and never falls as that rises."""
    if isinstance(step, preprocessing.KBinsDiscretizer):
        return bool(step.encode == "ordinal")
    curved = getattr(step, "func", None) in (np.log1p, np.log, np.sqrt, np.cbrt, np.arcsinh, np.tanh)
    return curved or _is_plain(step) or isinstance(step, _RISING)


def check_steps(estimator: Any, fits: Callable[[Any], bool], wanted: str) -> None:
    for step in (inner for outer in parts(estimator)[:-1] for inner in steps_within(outer)):
        if not fits(step):
            raise NotExact(f"the pipeline's {type(step).__name__} is not {wanted}")
