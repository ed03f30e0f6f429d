"""Flags that the `harden` commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from tocsin.core.errors import TocsinError

ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A skops, XGBoost, LightGBM, ONNX or safetensors file.")
]
Data = Annotated[Path, typer.Argument(metavar="DATA", help="A table of features and labels.")]
Label = Annotated[str, typer.Option(metavar="COLUMN", help="The column of true classes.")]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="The model does not read this. Repeatable.")
]
Malicious = Annotated[
    list[str] | None, typer.Option(metavar="CLASS", show_default="1", help="A class to catch. Repeatable.")
]
Benign = Annotated[
    list[str] | None, typer.Option(metavar="CLASS", help="A verdict that lets a row through. Repeatable.")
]
Missing = Annotated[float | None, typer.Option(metavar="NUMBER", help="Stands for no value, such as -999.")]
ConstraintsFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="What the attacker may change, and at what price.")
]
Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="Attack at most this many rows.")]
Effort = Annotated[float, typer.Option(help="Scales the work allowed for each row.")]
Module = Annotated[
    str | None, typer.Option(metavar="FILE.py:NAME", help="The PyTorch class of the weights. It is imported.")
]
AllowCode = Annotated[
    bool,
    typer.Option(
        "--allow-code-execution", help="Load pickles, torch.export files and any skops type. They run code."
    ),
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A training setting. Repeatable.")
]
Shape = Annotated[str | None, typer.Option(metavar="C,H,W", help="The shape of a row that is an image.")]
Scale = Annotated[float, typer.Option(min=1e-12, help="Divide the table's values by this, such as 255.")]
Range = Annotated[
    str | None,
    typer.Option("--range", metavar="LOW,HIGH", show_default="the data's", help="Of scaled inputs."),
]
Detectors = Annotated[
    list[Path] | None, typer.Option("--detector", metavar="FILE", help="One that `defend` wrote. Repeatable.")
]
Sizes = Annotated[
    str, typer.Option("--eps", metavar="A,B", help="Perturbation sizes, as shares of the range.")
]
Attacks = Annotated[str, typer.Option(metavar="A,B", help="Leaving one out flatters the defence.")]
Steps = Annotated[int, typer.Option(min=1, help="Of each iterative attack.")]


def reals(text: str | None, flag: str, count: int | None = None) -> tuple[float, ...]:
    """The numbers in a flag, between commas."""
    try:
        values = tuple(float(part) for part in text.split(",")) if text is not None else ()
    except ValueError:
        values = ()
    if text is not None and (not values or len(values) != (count or len(values))):
        raise TocsinError(
            f"found {text!r}; expected {count or 'one or more'} numbers between commas", place=flag
        )
    return values


def settings(pairs: Iterable[str] | None) -> dict[str, Any]:
    import json

    found = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not equals:
            raise TocsinError(f"found {pair!r}; expected KEY=VALUE", place="--set")
        try:
            found[key] = json.loads(value)
        except ValueError:
            found[key] = value
    return found
