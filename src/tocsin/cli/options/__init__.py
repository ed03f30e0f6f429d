"""Flags that mean the same in every command."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer


def listed(values: Iterable[str] | None) -> list[str]:
    """The names in a flag that may be repeated, or hold several between commas."""
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]


def _join_cluster(context: typer.Context, address: str | None) -> None:
    if address is not None:
        from tocsin.core.parallel import ray_cluster

        context.with_resource(ray_cluster(address))


# A command need only accept this flag: it takes effect by itself.
Ray = Annotated[
    str | None,
    typer.Option(
        "--ray", metavar="ADDRESS", callback=_join_cluster, help="Use this Ray cluster, not local cores."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="The same seed gives the same result.")]
Report = Annotated[Path | None, typer.Option("--report", metavar="HTML", help="Write a report to this file.")]
Port = Annotated[int, typer.Option("--port", min=0, max=65535, help="0 takes a free one.")]
Host = Annotated[str, typer.Option("--host", help="The address to listen on.")]
AllowHost = Annotated[
    list[str] | None, typer.Option("--allow-host", metavar="NAME", help="A further host name.")
]
