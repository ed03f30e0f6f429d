"""Tell a model file's form from its content, and refuse those that run code."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tocsin.core.errors import TocsinError
from tocsin.core.files import AnyPath

MAX_BYTES = 2**30
CODE_FLAG = "--allow-code-execution"


def model_format(path: AnyPath) -> str:
    """One of skops, xgboost, lightgbm, onnx, safetensors, torch.export, torch and pickle."""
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
    elif start[:1] == b"\x08" and start[2:3] in (b"\x12", b"\x1a", b'"', b"(", b"2", b":"):
        return "onnx"  # protobuf: the version, then another field of a model
    elif start.startswith(
        (b"\x80", b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"ccopy_reg")
    ):  # joblib compresses
        return "pickle"
    raise TocsinError(
        "unsupported model file; expected skops, XGBoost's JSON or UBJSON, LightGBM's text, ONNX, or safetensors",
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
