"""What the `manage` commands share: finding the state, and printing a list."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.core.errors import TocsinError

if TYPE_CHECKING:
    from tocsin.respond.live import State

Folder = Annotated[
    Path | None,
    typer.Option(
        "--state",
        metavar="DIR",
        help="The watcher's state folder.  [default: $TOCSIN_STATE, else the one *.state here, else /var/lib/tocsin]",
    ),
]
Host = Annotated[str | None, typer.Option(help="Only on this host.")]
User = Annotated[str | None, typer.Option(help="Only for this user.")]
Force = Annotated[bool, typer.Option("--force", help="Even if it was never seen, or is a rule's id.")]


def open_state(folder: Path | None) -> "State":
    from tocsin.respond.live import State

    if named := folder or os.environ.get("TOCSIN_STATE"):
        return State(named)
    if len(here := sorted(path.parent for path in Path().glob("*.state/watch.sqlite"))) > 1:
        raise TocsinError(f"found {' and '.join(map(str, here))}; choose one with --state")
    return State(here[0] if here else "/var/lib/tocsin")


def show_rows(
    name: str, rows: list[dict[str, object]], as_json: bool, columns: list[str] | None = None
) -> None:
    from tocsin.cli.output import emit, table

    columns = columns or list(rows[0] if rows else [])
    emit(
        {name: rows},
        as_json,
        table(columns, ([row[c] for c in columns] for row in rows)) if rows else f"No {name}.",
    )
