"""Load a user's PyTorch model, and give it one interface: images or vectors in, logits out."""

import importlib
import importlib.util
import json
import logging
import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from tocsin.core.errors import TocsinError, unknown
from tocsin.core.files import AnyPath, atomic_write
from tocsin.harden.data import Dataset, read_dataset
from tocsin.harden.formats import model_format, reading, refuse_code

Bounds = tuple[float, float]
BATCH = 512

log = logging.getLogger("tocsin")


@dataclass(frozen=True)
class Samples:
    """Inputs as the model takes them, and classes counted from 0."""

    x: Tensor
    y: Tensor

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, chosen: Any) -> "Samples":
        return Samples(self.x[chosen], self.y[chosen])

    @classmethod
    def of(cls, data: Dataset, shape: Sequence[int] | None = None, scale: float = 1.0) -> "Samples":
        """Divide a table's values by `scale`, and give each row this shape."""
        if shape and math.prod(shape) != len(data.names):
            message = f"found {len(data.names)} columns beside the label; the shape needs {math.prod(shape)}"
            raise TocsinError(f"the columns do not match the model: {message}", data.file)
        for row, column in np.argwhere(np.isnan(data.x))[:1]:
            place = f"column {data.names[column]!r}, row {data.rows[row] + 1}"
            raise TocsinError("found no value; a network needs a number", data.file, place)
        for row in np.flatnonzero(~np.char.isdecimal(data.labels))[:1]:
            message = f"found the label {str(data.labels[row])!r}; expected a class's number, from 0"
            raise TocsinError(message, data.file, f"row {data.rows[row] + 1}")
        x = torch.tensor(data.x / scale, dtype=torch.float32).reshape(len(data), *(shape or [-1]))
        return cls(x, torch.tensor(data.labels.astype(np.int64)))


def read_samples(
    paths: Sequence[AnyPath],
    label: str | int,
    *,
    ignore: Sequence[str] = (),
    shape: Sequence[int] | None = None,
    scale: float = 1.0,
) -> list[Samples]:
    """Read tables with the same columns. Each loses its duplicates, and the rows that an earlier one holds."""
    tables: list[Dataset] = []
    for path in paths:
        table = read_dataset(path, label, ignore=ignore)
        if tables and table.names != tables[0].names:
            raise TocsinError(f"the columns do not match those of {paths[0]}; expected the same order", path)
        if not len(table := table.distinct(*tables)):
            raise TocsinError(f"every row is also in {paths[0]}; expected held-out rows", path)
        tables.append(table)
    return [Samples.of(table, shape, scale) for table in tables]


class Network(nn.Module):
    """Wraps a module that may want flat rows, and may give one logit, or probabilities. `example` is a batch."""

    def __init__(self, module: nn.Module, example: Tensor) -> None:
        super().__init__()
        self.module, self.flat, self.probabilities = module, False, False
        self.eval()
        example = example[:64]
        try:
            outputs = self._probe(example)
        except TocsinError:
            if example.dim() == 2:
                raise
            self.flat = True
            outputs = self._probe(example)
        total = outputs.sum(dim=1) if outputs.shape[1] > 1 else torch.ones(1)
        self.probabilities = bool(
            outputs.min() >= 0 and outputs.max() <= 1 and (total - 1).abs().max() < 1e-4
        )
        self.classes = max(2, outputs.shape[1])

    def _probe(self, example: Tensor) -> Tensor:
        advice = "Check the columns and --shape"
        try:
            with torch.no_grad():
                outputs = self.module(example.flatten(1) if self.flat else example)
        except (RuntimeError, ValueError, AssertionError, IndexError, TypeError) as error:
            message = f"it cannot read a batch of shape {tuple(example.shape)} ({str(error).splitlines()[0]})"
            raise TocsinError(f"the columns do not match the model: {message}. {advice}") from error
        if not isinstance(outputs, Tensor) or outputs.dim() not in (1, 2) or len(outputs) != len(example):
            raise TocsinError(f"unsupported model: expected one row of class scores for each input. {advice}")
        return outputs.reshape(len(example), -1)

    def check(self, samples: Samples) -> None:
        if (highest := int(samples.y.max())) >= self.classes:
            raise TocsinError(f"found the label {highest}; the model has classes 0 to {self.classes - 1}")

    def train(self, mode: bool = True) -> "Network":
        self.training = mode
        with suppress(NotImplementedError):  # an exported program has one mode
            self.module.train(mode)
        return self

    def forward(self, x: Tensor) -> Tensor:
        scores: Tensor = self.module(x.flatten(1) if self.flat else x).reshape(len(x), -1)
        if scores.shape[1] == 1:
            scores = torch.cat(
                [1 - scores if self.probabilities else torch.zeros_like(scores), scores], dim=1
            )
        return scores.clamp_min(1e-38).log() if self.probabilities else scores


class Predictor:
    """A network behind the few methods of a scikit-learn classifier that the audit by queries uses."""

    def __init__(self, module: nn.Module, data: Dataset) -> None:
        self.network = Network(module, torch.tensor(data.x[:64], dtype=torch.float32))
        self.classes_ = np.arange(self.network.classes)

    def decision_function(self, x: Any) -> Any:
        return logits(self.network, torch.tensor(x, dtype=torch.float32)).numpy()

    def predict(self, x: Any) -> Any:
        return self.decision_function(x).argmax(axis=1)


@torch.no_grad()
def logits(model: nn.Module, x: Tensor) -> Tensor:
    return torch.cat([model(batch) for batch in torch.split(x, BATCH)])


def predict(model: nn.Module, x: Tensor) -> Tensor:
    return logits(model, x).argmax(dim=1) if len(x) else torch.zeros(0, dtype=torch.int64)


def as_network(model: nn.Module, samples: Samples) -> Network:
    """Wrap a model, and check it against labelled samples."""
    network = model if isinstance(model, Network) else Network(model, samples.x)
    network.check(samples)
    accuracy = float((predict(network, samples.x) == samples.y).float().mean())
    if accuracy < 0.6:
        log.warning(
            "the model is right on only %.0f%% of these rows; check --scale and --label", 100 * accuracy
        )
    return network


def load_module(path: AnyPath, *, module: str | None = None, allow_code: bool = False) -> nn.Module:
    """Load weights into the module that `module` names, as `net.py:Net` or `package.nets:make`."""
    form = model_format(path)
    refuse_code(path, form, allow_code)
    if form not in ("safetensors", "torch", "torch.export", "pickle"):
        raise TocsinError(
            f"unsupported model: found a {form} file; expected a network. Try `harden audit`", path
        )
    with reading(path, form):
        if form == "torch.export":
            return torch.export.load(Path(path)).module()
        if form == "safetensors":
            safetensors.torch.load_file(path)
        elif isinstance(state := torch.load(path, map_location="cpu", weights_only=False), nn.Module):
            return state.eval()
    if module is None:
        raise TocsinError("this file holds weights alone; name their class with --module FILE.py:NAME", path)
    built = build_module(module)
    try:
        if form == "safetensors":
            safetensors.torch.load_model(built, Path(path))
        else:
            built.load_state_dict(state)
    except (RuntimeError, TypeError) as error:
        raise TocsinError(
            f"the weights do not fit {module}: {' '.join(str(error).split())[:400]}", path
        ) from error
    return built.eval()


def build_module(name: str) -> nn.Module:
    source, _, attribute = name.rpartition(":")
    if not source:
        raise TocsinError(f"found {name!r}; expected FILE.py:NAME or package.module:NAME", place="--module")
    with reading(source, "Python"):
        if spec := source.endswith(".py") and importlib.util.spec_from_file_location(
            "tocsin_user_module", source
        ):
            assert spec.loader is not None
            code = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            sys.path.append(
                str(Path(source).resolve().parent)
            )  # as when the file is run, it may import its neighbours
            spec.loader.exec_module(code)
        else:
            code = importlib.import_module(source)
    if not hasattr(code, attribute):
        raise TocsinError(
            unknown("name", attribute, [n for n in vars(code) if not n.startswith("_")]), source
        )
    maker = getattr(code, attribute)
    try:
        built = maker if isinstance(maker, nn.Module) else maker()
    except TypeError as error:
        raise TocsinError(
            f"{attribute}() failed: {error}. Name a function that takes no arguments", source
        ) from error
    if not isinstance(built, nn.Module):
        raise TocsinError(f"{attribute}() gave a {type(built).__name__}; expected a torch.nn.Module", source)
    return built


def save_weights(module: nn.Module, path: AnyPath, header: Mapping[str, Any] | None = None) -> None:
    """Write a module's weights as safetensors. Those of a `Network` load into the user's own class."""
    state = (module.module if isinstance(module, Network) else module).state_dict()
    tensors = {name: tensor.detach().clone().contiguous() for name, tensor in state.items()}
    with atomic_write(path) as file:
        file.write(safetensors.torch.save(tensors, {"tocsin": json.dumps(header)} if header else None))
