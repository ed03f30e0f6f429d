"""ONNX classifiers, run by ONNX Runtime. A graph that ends in trees or a linear model is opened there."""

from typing import Any

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError

# These treat each column by itself, and keep numbers in order.
_COLUMNWISE = {
    "ArrayFeatureExtractor", "Cast", "Concat", "Flatten", "Gather", "Identity", "Imputer", "LabelEncoder",
    "OneHotEncoder", "Reshape", "Scaler", "Slice",
}  # fmt: skip
_AFTER = {"Cast", "Identity", "Mul", "Normalizer", "ZipMap"}
_CLASSIFIERS = ("TreeEnsembleClassifier", "LinearClassifier")


class _Session:
    """A running graph that can be sent to a worker process."""

    def __init__(self, content: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        self.content, self.run = content, session.run
        self.inputs = {each.name: each.shape for each in session.get_inputs()}

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return _Session, (self.content,)


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}


class _Graph:
    """Takes a table: as one matrix, or a column for each input."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.session = _Session(model.SerializeToString())
        self.inputs = self.session.inputs
        known = {each.name: each.type.tensor_type.elem_type for each in model.graph.input}
        self.types = [onnx.helper.tensor_dtype_to_np_dtype(known[name]) for name in self.inputs]
        self.shapes = [shape[1:] for shape in self.inputs.values()]
        if not all(isinstance(size, int) for shape in self.shapes for size in shape):
            raise TocsinError("unsupported model: only the first axis of an ONNX input may vary in size")
        widths = [int(np.prod(shape)) for shape in self.shapes]
        self.ends, self.n_features_in_ = np.cumsum(widths), sum(widths)
        self.is_categorical_ = np.repeat([kind.kind == "O" for kind in self.types], widths)
        if len(widths) == sum(widths) > 1:
            self.feature_names_in_ = list(self.inputs)

    def run(self, x: Any) -> list[Any]:
        table = np.array(x.rows(), dtype=object) if hasattr(x, "rows") else np.asarray(x)
        if next(iter(self.inputs.values()))[0] == 1 and len(table) > 1:  # exported for one row at a time
            rows = [self.run(row[None]) for row in table]
            return [np.concatenate(output) for output in zip(*rows, strict=True)]
        blocks = zip(
            self.inputs, np.split(table, self.ends[:-1], axis=1), self.types, self.shapes, strict=True
        )
        feed = {name: block.astype(kind).reshape(len(table), *shape) for name, block, kind, shape in blocks}
        try:
            return list(self.session.run(None, feed))
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ValueError(str(error)) from error


class OnnxSteps(_Graph):
    """All that comes before the classifier."""

    def transform(self, x: Any) -> Floats:
        return np.asarray(self.run(x)[0], dtype=np.float64)


class OnnxClassifier:
    """A graph's last classifier, which gives its scores before they become probabilities."""

    def __init__(self, node: onnx.NodeProto, model: onnx.ModelProto) -> None:
        self.kind, self.attributes = f"ONNX {node.op_type}", _attributes(node)
        settings = self.attributes | {"post_transform": "NONE"}
        raw = onnx.helper.make_node(node.op_type, ["x"], ["label", "scores"], domain=node.domain, **settings)
        x = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [None, None])
        graph = onnx.helper.make_graph([raw], "scores", [x], [onnx.ValueInfoProto(name="scores")])
        alone = onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
        self.session = _Session(alone.SerializeToString())

    def decision_function(self, x: Any) -> Floats:
        return np.asarray(self.session.run(None, {"x": np.asarray(x, dtype=np.float32)})[0])


class OnnxModel(_Graph):
    """The verdict is the graph's label or, where it gives only scores, the class with the greatest."""

    kind = "ONNX model"

    def __init__(self, content: bytes) -> None:
        model = onnx.load_model_from_string(content)
        if any(tensor.data_location == tensor.EXTERNAL for tensor in model.graph.initializer):
            raise TocsinError("unsupported model: its weights are in other files; save it as one ONNX file")
        super().__init__(model)
        if any(node.op_type.endswith("Regressor") for node in model.graph.node):
            raise TocsinError("unsupported model: found an ONNX regressor; expected a classifier")
        self.stages = _stages(model)
        self._gives_chance = any(node.op_type == "Sigmoid" for node in model.graph.node[-3:])
        lists = [
            v
            for node in model.graph.node
            for k, v in _attributes(node).items()
            if k.startswith("classlabels")
        ]
        blank = np.where(self.is_categorical_, np.array("", dtype=object), 0.0)[None]
        labels = lists[-1] if lists else range(self.predict_proba(blank).shape[1])
        self.classes_ = np.array([each.decode() if isinstance(each, bytes) else each for each in labels])

    def predict_proba(self, x: Any) -> Floats:
        scores = self.run(x)[-1]
        if isinstance(scores[0], dict):
            return np.array([list(row.values()) for row in scores])
        scores = scores.reshape(len(scores), -1)
        if scores.shape[1] > 1:
            return np.asarray(scores)
        return np.column_stack([1 - scores if self._gives_chance else 0 * scores, scores])

    def predict(self, x: Any) -> Any:
        first = np.asarray(self.run(x)[0])
        if first.dtype.kind == "f":
            return self.classes_[self.predict_proba(x).argmax(axis=1)]
        return first.ravel()


def _stages(model: onnx.ModelProto) -> list[Any]:
    """The graph as steps and a classifier, or nothing if it has another form."""
    nodes = list(model.graph.node)
    places = [place for place, node in enumerate(nodes) if node.op_type in _CLASSIFIERS]
    if len(places) != 1:
        return []
    before, last, after = nodes[: places[0]], nodes[places[0]], nodes[places[0] + 1 :]
    if {node.op_type for node in before} - _COLUMNWISE or {node.op_type for node in after} - _AFTER:
        return []
    front = onnx.ModelProto()
    front.CopyFrom(model)
    del front.graph.node[places[0] :], front.graph.output[:]
    front.graph.node.append(onnx.helper.make_node("Identity", last.input, ["tocsin_features"]))
    front.graph.output.append(onnx.ValueInfoProto(name="tocsin_features"))
    return [OnnxSteps(front), OnnxClassifier(last, model)]
