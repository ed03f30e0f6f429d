"""Load and save models. The form is told from the content, and only `allow_code` lets a file run code."""

import importlib
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from tocsin.core.errors import TocsinError, require
from tocsin.core.files import AnyPath, atomic_write
from tocsin.harden.data import Dataset, read_dataset
from tocsin.harden.models.boosters import Booster
from tocsin.harden.models.model import as_estimator, column_names, is_network, reads_categories, reads_text

MAX_BYTES = 2**30
_NETWORKS = ("safetensors", "torch", "torch.export")
CODE_FLAG = "--allow-code-execution"

# Beyond the estimators, arrays and plain values that skops itself trusts. None of these runs what a file says.
ALLOWED_TYPES = frozenset(
    """
    collections.OrderedDict collections.defaultdict numpy.dtype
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
    sklearn.metrics._scorer._PassthroughScorer sklearn.model_selection._split.KFold
    sklearn.model_selection._split.StratifiedKFold
    sklearn.neighbors._ball_tree.BallTree sklearn.neighbors._kd_tree.KDTree
    sklearn.neural_network._stochastic_optimizers.AdamOptimizer
    sklearn.neural_network._stochastic_optimizers.SGDOptimizer sklearn.utils._bunch.Bunch
    """.split()  # noqa: SIM905
)


def model_format(path: AnyPath) -> str:
    """One of skops, xgboost, lightgbm, safetensors, torch.export, torch and pickle."""
    with Path(path).open("rb") as file:
        start = file.read(64)
    if Path(path).stat().st_size > MAX_BYTES:
        raise TocsinError(f"the model is larger than the limit of {MAX_BYTES >> 20} MiB", path)
    if start.startswith(b"PK"):
        with reading(path, "zip"), zipfile.ZipFile(path) as archive:
            names, size = archive.namelist(), sum(entry.file_size for entry in archive.infolist())
        if size > MAX_BYTES:
            raise TocsinError(f"the model is larger than the limit of {MAX_BYTES >> 20} MiB, unpacked", path)
        if "schema.json" in names:
            return "skops"
        if any(name.endswith(("archive_format", "serialized_exported_program.json")) for name in names):
            return "torch.export"
        if any(name.endswith("data.pkl") for name in names):
            return "torch"
    elif start[8:9] == b"{" and start[4:8] == bytes(4):
        return "safetensors"
    elif start.startswith(b"{"):
        return "xgboost"
    elif start.startswith((b"tree\n", b"tree\r")):
        return "lightgbm"
    elif start.startswith(
        (b"\x80", b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"ccopy_reg")
    ):  # joblib compresses
        return "pickle"
    raise TocsinError(
        "unsupported model file; expected skops, XGBoost's JSON or UBJSON, LightGBM's text, or safetensors",
        path,
    )


@contextmanager
def reading(path: AnyPath, form: str) -> Iterator[None]:
    """Each library has its own exceptions for a damaged file."""
    try:
        yield
    except TocsinError as error:
        raise TocsinError(error.message, error.file or path, error.place) from None
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0][:300]
        raise TocsinError(f"cannot be read as a {form} file: {reason}", path) from error


def refuse_code(path: AnyPath, form: str, allow_code: bool) -> None:
    if form in ("pickle", "torch", "torch.export") and not allow_code:
        safe = "skops.io.dump" if form == "pickle" else "safetensors.torch.save_model"
        raise TocsinError(
            f"this {form} file runs code when it is loaded. Save the model with {safe}; "
            f"or, if you trust the file, pass {CODE_FLAG}",
            path,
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
        categories=reads_categories(model),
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


def _load_skops(path: AnyPath, allow_code: bool) -> Any:
    content = Path(path).read_bytes()  # once, so that what is checked is what is loaded
    types = _skops().get_untrusted_types(data=content)
    if (others := sorted(set(types) - ALLOWED_TYPES)) and not allow_code:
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
