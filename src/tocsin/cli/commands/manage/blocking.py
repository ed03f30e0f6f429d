"""`tocsin manage`: a watcher's blocks."""

from typing import Annotated

import typer

from tocsin.cli.commands.manage.options import Folder, open_state, show_rows
from tocsin.cli.options import Json
from tocsin.core.errors import TocsinError

app = typer.Typer()


@app.command()
def blocks(state: Folder = None, as_json: Json = False) -> None:
    """List the blocks and rate limits in force.

    Example: tocsin manage blocks --state DIR
    """
    with open_state(state) as opened:
        show_rows("blocks", [vars(block) for block in opened.blocks()], as_json)


@app.command()
def why(address: str, state: Folder = None, as_json: Json = False) -> None:
    """Say whether an address is blocked, and on what evidence.

    Example: tocsin manage why 198.51.100.7 --state DIR
    """
    from tocsin.cli.output import emit
    from tocsin.report.respond.watching import why_lines

    with open_state(state) as opened:
        held, decisions = opened.why(address)
    found = {"blocks": held, "decisions": [{**vars(record), "mark": mark} for record, mark in decisions]}
    emit(found, as_json, "\n".join(why_lines(address, held, decisions)))


@app.command()
def block(
    address: Annotated[str, typer.Argument(help="An address, or a range such as 198.51.100.0/24.")],
    length: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help="[default: the policy's]")
    ] = None,
    state: Folder = None,
    as_json: Json = False,
) -> None:
    """Have the watcher block an address, under its guards.

    Example: tocsin manage block 198.51.100.7 --for 1d --state DIR
    """
    from tocsin.cli.output import emit
    from tocsin.core.units import parse_duration

    with open_state(state) as opened:
        record = opened.block(address, parse_duration(length) if length else None)
    if not record.enforced:
        raise TocsinError(
            f"{record.source} is not blocked: {record.withheld or 'the watcher is in a dry run'}"
        )
    emit(vars(record), as_json, f"Decision {record.id}: {record.summary()}.")


@app.command()
def unblock(
    state: Folder = None,
    address: Annotated[str | None, typer.Argument()] = None,
    everything: Annotated[bool, typer.Option("--all", help="Lift every block.")] = False,
    as_json: Json = False,
) -> None:
    """Lift the block on an address.

    Example: tocsin manage unblock 198.51.100.7 --state DIR
    """
    if (address is None) != everything:
        raise TocsinError("give an address, or --all")
    with open_state(state) as opened:
        show_rows("lifted", [vars(block) for block in opened.unblock(address)], as_json, ["source", "action"])
