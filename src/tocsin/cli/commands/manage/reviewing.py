"""`tocsin manage`: a watcher's alarms and incidents, and correcting it."""

import time
from typing import Annotated

import typer

from tocsin.cli.commands.manage.options import Folder, Force, Host, User, open_state, show_rows
from tocsin.cli.options import Json
from tocsin.cli.options.logs import Tz
from tocsin.core.errors import TocsinError, unknown

app = typer.Typer()


@app.command()
def incidents(
    state: Folder = None,
    incident: Annotated[int | None, typer.Argument(help="Tell this one's story.")] = None,
    ranked: Annotated[
        bool, typer.Option("--queue", help="List the unreviewed ones, ranked as in the console.")
    ] = False,
    limit: Annotated[int, typer.Option(min=1, max=10**9)] = 50,
    as_json: Json = False,
) -> None:
    """List the latest incidents, or tell one.

    Example: tocsin manage incidents --state DIR
    """
    from tocsin.cli.output import emit, table
    from tocsin.report.respond.incidents import incident_rows
    from tocsin.respond.live.state import queue

    with open_state(state) as opened:
        if ranked and incident is None:
            found = [own.incident for own in queue.incidents(opened, limit=limit).rows]
        else:
            found = opened.incidents(limit, incident)
    text = found[0].story() if incident else table(*incident_rows(found)) if found else "No incidents."
    emit({"incidents": [own.to_dict() for own in found]}, as_json, text)


@app.command()
def alarms(
    state: Folder = None, limit: Annotated[int, typer.Option(min=1, max=10**9)] = 50, as_json: Json = False
) -> None:
    """List the latest decisions.

    Example: tocsin manage alarms --state DIR
    """
    with open_state(state) as opened:
        rows = [
            {
                **vars(r),
                "mark": mark,
                "why": r.withheld or r.note or "; ".join(c.signature for c in r.evidence[:1]),
            }
            for r, mark in opened.alarms(limit)
        ]
    show_rows(
        "alarms",
        rows,
        as_json,
        ["id", "time", "incident", "host", "source", "action", "enforced", "mark", "why"],
    )


@app.command()
def mark(
    alarm: int,
    verdict: Annotated[str, typer.Argument(metavar="true|false|clear")],
    state: Folder = None,
    incident: Annotated[bool, typer.Option("--incident", help="The number is an incident's.")] = False,
) -> None:
    """Mark an alarm, or a whole incident, true or false, for adaptation and for `learn --state`.

    Example: tocsin manage mark 12 false --state DIR
    """
    verdicts, verdict = {"true": True, "false": False, "clear": None}, verdict.lower()
    if verdict not in verdicts:
        raise TocsinError(unknown("verdict", verdict, verdicts))
    with open_state(state) as opened:
        for own in (opened.mark_incident if incident else opened.mark)(alarm, verdicts[verdict]):
            print(f"The {own.action} on {own.source} is lifted.")
    marked = f"is marked {verdict}. To learn from that: tocsin learn LOG... --state {opened.folder}"
    print("Incident" if incident else "Alarm", alarm, "has no mark." if verdict == "clear" else marked)


@app.command()
def mute(
    state: Folder = None,
    signature: Annotated[str | None, typer.Argument()] = None,
    host: Host = None,
    user: User = None,
    length: Annotated[str | None, typer.Option("--for", metavar="DURATION", help="Only this long.")] = None,
    force: Force = False,
) -> None:
    """Stop a signature from counting, or all of one host's or user's.

    Example: tocsin manage mute "Noisy rule" --host web1 --for 7d --state DIR
    """
    from tocsin.core.units import parse_duration

    with open_state(state) as opened:
        opened.mute(
            signature, force, host=host, user=user, seconds=parse_duration(length) if length else None
        )
        show_rows("muted", [{"muted": name} for name in opened.muted()], False)


@app.command()
def unmute(
    state: Folder = None,
    signature: Annotated[str | None, typer.Argument()] = None,
    host: Host = None,
    user: User = None,
) -> None:
    """Withdraw a mute.

    Example: tocsin manage unmute "Noisy rule" --state DIR
    """
    with open_state(state) as opened:
        opened.unmute(signature, host=host, user=user)
        show_rows("muted signatures", [{"muted": name} for name in opened.muted()], False)


@app.command()
def always(
    signature: str,
    state: Folder = None,
    off: Annotated[bool, typer.Option("--off", help="No longer.")] = False,
    force: Force = False,
) -> None:
    """Make a rule alarm whenever it fires.

    Example: tocsin manage always "Canary file opened" --force --state DIR
    """
    with open_state(state) as opened:
        opened.always(signature, not off, force)
        show_rows("rules that always alarm", [{"always": name} for name in opened.tuning().always], False)


@app.command()
def maintenance(
    state: Folder = None,
    length: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help="Declare one this long.")
    ] = None,
    start: Annotated[str | None, typer.Option(metavar="TIME", help="When it starts.  [default: now]")] = None,
    cancel: Annotated[int | None, typer.Option(metavar="ID", help="Withdraw one.")] = None,
    tz: Tz = None,
    as_json: Json = False,
) -> None:
    """Declare, cancel or list maintenance windows, in which nothing is judged or learned.

    Example: tocsin manage maintenance --for 2h --state DIR
    """
    import polars as pl

    from tocsin.core.times import parse_times
    from tocsin.core.units import parse_duration

    if start and not length:
        raise TocsinError("say how long it lasts, as in --for 2h")
    with open_state(state) as opened:
        if length:
            begins = (
                parse_times(pl.Series("--start", [start]), tz)[0].timestamp() if start else int(time.time())
            )
            opened.declare_maintenance(begins, begins + parse_duration(length))
        if cancel is not None:
            opened.cancel_maintenance(cancel)
        rows: list[dict[str, object]] = [{"id": id, **w.to_dict()} for id, w in opened.maintenance().items()]
    show_rows("windows", rows, as_json, ["id", "start", "end"])
