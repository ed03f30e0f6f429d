"""The arguments and flags of every command that reads logs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.core.errors import TocsinError

if TYPE_CHECKING:
    from tocsin.logs import ReadOptions

Logs = Annotated[
    list[Path], typer.Argument(metavar="LOG...", help="Logs or tables of alerts, plain or gzipped.")
]
Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="F",
        help="A format's name, such as eve, or a YAML file or folder with formats of your own. "
        "Default: from the content.",
    ),
]
Tz = Annotated[
    str | None,
    typer.Option(
        "--tz",
        metavar="ZONE",
        help="The zone of times that name none, such as Europe/Berlin. "
        "Default: this machine's for a daemon's log, UTC for a table.",
    ),
]
Year = Annotated[
    int | None,
    typer.Option("--year", metavar="Y", help="The year in which a log without years begins."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="FIELD=NAME",
        help="Read a field from this column of a table, by name or number, as in source=client. Repeatable.",
    ),
]


def read_options(
    format: str | None, tz: str | None, year: int | None, columns: list[str] | None = None
) -> "ReadOptions":
    """Check the flags and gather them."""
    from tocsin.logs import ReadOptions

    mapping = {}
    for pair in columns or []:
        field, _, name = (part.strip() for part in pair.partition("="))
        if not name:
            raise TocsinError(f"found --column {pair!r}; expected FIELD=NAME, such as source=client")
        mapping[field.lower()] = name
    return ReadOptions(format, tz, year, mapping)
