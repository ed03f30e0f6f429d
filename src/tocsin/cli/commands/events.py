"""tocsin events: show what Tocsin reads from logs."""

import sys
from dataclasses import replace
from json import dumps
from typing import Annotated

import typer

from tocsin.cli.options.logs import Columns, Format, Logs, Tz, Year, read_options


def command(
    logs: Logs,
    format: Format = None,
    tz: Tz = None,
    year: Year = None,
    column: Columns = None,
    unmatched: Annotated[
        bool, typer.Option("--unmatched", help="Print the lines that no format reads, in place of events.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Changes nothing: the output is JSON Lines.")] = False,
) -> None:
    """Print the events in logs as JSON Lines, and say what matched. A log of - is standard input.

    Example: tocsin events examples/watch/synthetic-auth.log
    """
    from tocsin.logs import stream_events, write_events

    def show(log: str, line: int, text: str) -> None:
        print(dumps({"log": log, "line": line, "message": text}))

    options = read_options(format, tz, year, column)
    stream = stream_events(logs, replace(options, on_unmatched=show) if unmatched else options)
    for events in stream:
        if not unmatched:
            write_events(events, sys.stdout.buffer)
    sys.stdout.flush()
    for stats in stream.stats:
        if stats.format:
            note = "" if stats.events else f". Read as {stats.format}, it holds no events"
            print(f"{stats.name}: {stats.summary()}{note}", file=sys.stderr)
