"""Flags that the `triage` commands share."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[Path, typer.Argument(metavar="DATA", help="A table with a row for each item.")]
ProjectFile = Annotated[Path, typer.Argument(metavar="PROJECT", help="The project's file.")]
Output = Annotated[Path, typer.Option("-o", "--out", metavar="PROJECT", help="The project file to make.")]
Label = Annotated[str, typer.Option(metavar="COLUMN", help="The column of true classes.")]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Do not learn from this. Repeatable.")
]
Classifier = Annotated[str, typer.Option(help="logistic, forest, boosting, svm or neighbours.")]
Strategies = Annotated[
    list[str] | None,
    typer.Option(
        "--strategy",
        "--strategies",
        metavar="A,B",
        help="Of dpal, dpal-teach, uncertainty, random, density, blend and moon.",
    ),
]
