"""Load and save models. Only `allow_code` lets a file run code."""

import importlib
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from sklearn import metrics, model_selection

from tocsin.core.errors import TocsinError, require
from tocsin.core.files import AnyPath, atomic_write
from tocsin.harden.data import Dataset, read_dataset
from tocsin.harden.formats import CODE_FLAG, model_format, reading, refuse_code
from tocsin.harden.models.boosters import Booster
from tocsin.harden.models.pipeline import (
    ENCODERS,
    as_estimator,
    categorical_inputs,
    column_names,
    is_network,
    reads_text,
    steps_within,
)

_NETWORKS = ("safetensors", "torch", "torch.export")

# Beyond the estimators, arrays and plain values that skops itself trusts. None of these runs what a file says.
ALLOWED_TYPES = frozenset(
    """
    collections.OrderedDict collections.defaultdict functools.partial numpy.dtype
    lightgbm.basic.Booster lightgbm.sklearn.LGBMClassifier xgboost.core.Booster xgboost.sklearn.XGBClassifier
    xgboost.sklearn.XGBRFClassifier
    sklearn.tree._tree.Tree sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor
    sklearn.ensemble._hist_gradient_boosting.binning._BinMapper
    sklearn._loss._loss.CyExponentialLoss sklearn._loss._loss.CyHalfBinomialLoss
    sklearn._loss._loss.CyHalfMultinomialLoss sklearn._loss.link.HalfLogitLink sklearn._loss.link.Interval
    sklearn._loss.link.LogitLink sklearn._loss.link.MultinomialLogit sklearn._loss.loss.ExponentialLoss
    sklearn._loss.loss.HalfBinomialLoss sklearn._loss.loss.HalfMultinomialLoss
    sklearn.calibration._CalibratedClassifier sklearn.calibration._SigmoidCalibration
    sklearn.compose._column_transformer._RemainderColsList
    sklearn.feature_selection._univariate_selection.chi2 sklearn.feature_selection._univariate_selection.f_classif
    sklearn.feature_selection._mutual_info.mutual_info_classif
    sklearn.metrics._dist_metrics.EuclideanDistance64 sklearn.metrics._dist_metrics.ManhattanDistance64
    sklearn.metrics._scorer._CurveScorer sklearn.metrics._scorer._MultimetricScorer
    sklearn.metrics._scorer._PassthroughScorer sklearn.metrics._scorer._Scorer
    sklearn.metrics._scorer.positive_likelihood_ratio sklearn.metrics._scorer.negative_likelihood_ratio
    sklearn.model_selection._search_successive_halving.HalvingGridSearchCV
    sklearn.compose._column_transformer.make_column_selector sklearn.utils.validation.check_array
    sklearn.utils._metadata_requests.MetadataRequest sklearn.utils._metadata_requests.MethodMetadataRequest
    sklearn.neighbors._ball_tree.BallTree sklearn.neighbors._kd_tree.KDTree
    sklearn.neural_network._stochastic_optimizers.AdamOptimizer
    sklearn.neural_network._stochastic_optimizers.SGDOptimizer sklearn.utils._bunch.Bunch
    """.split()  # noqa: SIM905
)


def load_model(path: AnyPath, *, module: str | None = None, allow_code: bool = False) -> Any:
    """Load a classifier. `module` names the class that a file of PyTorch weights belongs to."""
    form = model_format(path)
    refuse_code(path, form, allow_code)
    if form in _NETWORKS:
        from tocsin.harden.neural.network import load_module

        return load_module(path, module=module, allow_code=allow_code)
    with reading(path, form):
        if form == "xgboost":
            return Booster(
                require("xgboost", "boosters").Booster(model_file=bytearray(Path(path).read_bytes()))
            )
        if form == "lightgbm":
            return Booster(require("lightgbm", "boosters").Booster(model_str=_lightgbm_text(path)))
        if form == "onnx":
            for library in ("onnx", "onnxruntime"):
                require(library, "onnx")
            from tocsin.harden.models.onnx import OnnxModel

            return OnnxModel(Path(path).read_bytes())
        if form == "pickle":
            import joblib

            return joblib.load(path)
        return _load_skops(path, allow_code)


def load(
    model: AnyPath,
    data: AnyPath,
    label: str | int,
    *,
    ignore: Sequence[str] = (),
    module: str | None = None,
    allow_code: bool = False,
    networks: bool = True,
) -> tuple[Any, Dataset]:
    """Load a classifier, and the columns of a table that it reads."""
    if not networks and model_format(model) in _NETWORKS:
        raise TocsinError(
            "unsupported model: this is a network. For its defences, see `harden defend`", model
        )
    loaded = load_model(model, module=module, allow_code=allow_code)
    if is_network(loaded):
        return loaded, read_dataset(data, label, ignore=ignore)
    with reading(model, "model"):
        loaded = as_estimator(loaded)
    return loaded, read_for(loaded, data, label, ignore)


def read_for(model: Any, data: AnyPath, label: str | int, ignore: Sequence[str] = ()) -> Dataset:
    return read_dataset(
        data,
        label,
        ignore=ignore,
        wanted=column_names(model),
        text=reads_text(model),
        categories=bool(categorical_inputs(model))
        or any(isinstance(s, ENCODERS) for s in steps_within(model)),
    )


def _lightgbm_text(path: AnyPath) -> str:
    """LightGBM aborts the whole process on a damaged tree, unless it is left to find the trees' sizes itself."""
    text = Path(path).read_text("utf-8")
    if "end of trees" not in text:
        raise TocsinError("the LightGBM file is cut short", path)
    return "\n".join(line for line in text.split("\n") if not line.startswith("tree_sizes="))


def _skops() -> ModuleType:
    """skops walks all of scikit-learn as it is imported, and would spend two seconds importing torch."""
    shim = "sklearn.externals.array_api_compat.torch"
    if hidden := shim not in sys.modules:
        sys.modules[shim] = None  # type: ignore[assignment]
    try:
        return importlib.import_module("skops.io")
    finally:
        if hidden:
            del sys.modules[shim]


def _scores_and_splitters() -> set[str]:
    """What a search over settings keeps: scikit-learn's own scoring functions, and its ways to split rows."""
    found = [
        getattr(metrics, name)
        for name in metrics.__all__
        if name.endswith(("_score", "_loss", "_coef", "corrcoef"))
    ]
    found += [
        each for name, each in vars(model_selection).items() if name.endswith(("KFold", "Split", "Out"))
    ]
    return {f"{each.__module__}.{each.__name__}" for each in found}


def _load_skops(path: AnyPath, allow_code: bool) -> Any:
    content = Path(path).read_bytes()  # once, so that what is checked is what is loaded
    types = _skops().get_untrusted_types(data=content)
    if (others := sorted(set(types) - ALLOWED_TYPES - _scores_and_splitters())) and not allow_code:
        raise TocsinError(
            f"unsupported model: it holds {', '.join(others[:5])}, which is not on the list of allowed types "
            f"and could run code. If you trust the file, pass {CODE_FLAG}",
            path,
        )
    for library in {name.split(".")[0] for name in types} & {"xgboost", "lightgbm"}:
        require(library, "boosters")
    model = _skops().loads(content, trusted=types)
    _check_trees(model, 0, set())
    return model


def _check_trees(value: Any, width: int, seen: set[int]) -> None:
    """scikit-learn follows a tree's links unchecked, so a damaged one would loop or read stray memory."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if type(value).__name__ == "Tree":
        left, right, feature = value.children_left, value.children_right, value.feature
        inner = left != -1
    elif type(value).__name__ == "TreePredictor":
        left, right, feature = (value.nodes[key] for key in ("left", "right", "feature_idx"))
        inner = value.nodes["is_leaf"] == 0
    else:
        fields = value if isinstance(value, dict) else getattr(value, "__dict__", {})
        items = value.flat if isinstance(value, np.ndarray) and value.dtype == object else fields.values()
        for item in value if isinstance(value, (list, tuple)) else items:
            _check_trees(item, fields.get("n_features_in_", width), seen)
        return
    sound = (np.minimum(left, right) > np.arange(len(left))) & (np.maximum(left, right) < len(left))
    if not len(left) or not (sound & (feature >= 0) & (feature < width))[inner].all():
        raise TocsinError("a tree in this model is damaged: its links lead outside it")


def save_model(model: Any, path: AnyPath) -> None:
    """Write a booster in its library's own form, and any other model with skops."""
    if not isinstance(model, Booster):
        content = _skops().dumps(model)
    elif model.is_xgboost:
        content = model.booster.save_raw("json" if Path(path).suffix == ".json" else "ubj")
    else:
        content = model.booster.model_to_string().encode()
    with atomic_write(path) as file:
        file.write(content)
