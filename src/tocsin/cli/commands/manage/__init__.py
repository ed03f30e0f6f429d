"""`tocsin manage`."""

import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli.options import Json
from tocsin.cli.options.logs import Tz
from tocsin.core.errors import TocsinError, unknown

if TYPE_CHECKING:
    from tocsin.respond.live import State

app = typer.Typer(help="List and undo a watcher's blocks, and correct it.", no_args_is_help=True)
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


def _open(folder: Path | None) -> "State":
    from tocsin.respond.live import State

    if named := folder or os.environ.get("TOCSIN_STATE"):
        return State(named)
    if len(here := sorted(path.parent for path in Path().glob("*.state/watch.sqlite"))) > 1:
        raise TocsinError(f"found {' and '.join(map(str, here))}; choose one with --state")
    return State(here[0] if here else "/var/lib/tocsin")


def _show(name: str, rows: list[dict[str, object]], as_json: bool, columns: list[str] | None = None) -> None:
    from tocsin.cli.output import emit, table

    columns = columns or list(rows[0] if rows else [])
    emit(
        {name: rows},
        as_json,
        table(columns, ([row[c] for c in columns] for row in rows)) if rows else f"No {name}.",
    )


@app.command()
def status(state: Folder = None, as_json: Json = False) -> None:
    """Say whether the watcher runs and is healthy. Exits with 1 if none is running.

    Example: tocsin manage status --state DIR
    """
    from tocsin.cli.output import emit
    from tocsin.report.respond.watching import status_lines

    with _open(state) as opened:
        found = opened.status()
    emit(found, as_json, "\n".join(status_lines(found)))
    sys.exit(int(not found["running"]))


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

    with _open(state) as opened:
        record = opened.block(address, parse_duration(length) if length else None)
    if not record.enforced:
        raise TocsinError(
            f"{record.source} is not blocked: {record.withheld or 'the watcher is in a dry run'}"
        )
    emit(vars(record), as_json, f"Decision {record.id}: {record.summary()}.")


@app.command()
def why(address: str, state: Folder = None, as_json: Json = False) -> None:
    """Say whether an address is blocked, and on what evidence.

    Example: tocsin manage why 198.51.100.7 --state DIR
    """
    from tocsin.cli.output import emit
    from tocsin.report.respond.watching import why_lines

    with _open(state) as opened:
        held, decisions = opened.why(address)
    found = {"blocks": held, "decisions": [{**vars(record), "mark": mark} for record, mark in decisions]}
    emit(found, as_json, "\n".join(why_lines(address, held, decisions)))


@app.command()
def reload(state: Folder = None) -> None:
    """Have the watcher read its policy and configuration again, and say whether it took them.

    Example: tocsin manage reload --state DIR
    """
    with _open(state) as opened:
        opened.reload()
    print("The policy and the configuration are reloaded.")


@app.command()
def notify(config: Annotated[Path, typer.Option(metavar="FILE")], as_json: Json = False) -> None:
    """Send a test to each notification address, and to the webhook.

    Example: tocsin manage notify --config watch.yaml
    """
    from tocsin.cli.output import show_findings
    from tocsin.core.config import load_config
    from tocsin.respond.live.check import send_test
    from tocsin.respond.live.config import WatchConfig

    show_findings(send_test(load_config(config, WatchConfig)), as_json)


@app.command()
def blocks(state: Folder = None, as_json: Json = False) -> None:
    """List the blocks and rate limits in force.

    Example: tocsin manage blocks --state DIR
    """
    with _open(state) as opened:
        _show("blocks", [vars(block) for block in opened.blocks()], as_json)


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
    with _open(state) as opened:
        _show("lifted", [vars(block) for block in opened.unblock(address)], as_json, ["source", "action"])


@app.command()
def alarms(
    state: Folder = None, limit: Annotated[int, typer.Option(min=1, max=10**9)] = 50, as_json: Json = False
) -> None:
    """List the latest decisions.

    Example: tocsin manage alarms --state DIR
    """
    with _open(state) as opened:
        rows = [
            {
                **vars(r),
                "mark": mark,
                "why": r.withheld or r.note or "; ".join(c.signature for c in r.evidence[:1]),
            }
            for r, mark in opened.alarms(limit)
        ]
    _show(
        "alarms",
        rows,
        as_json,
        ["id", "time", "incident", "host", "source", "action", "enforced", "mark", "why"],
    )


@app.command()
def incidents(
    state: Folder = None,
    incident: Annotated[int | None, typer.Argument(help="Tell this one's story.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9)] = 50,
    as_json: Json = False,
) -> None:
    """List the latest incidents, or tell one.

    Example: tocsin manage incidents --state DIR
    """
    from tocsin.cli.output import emit, table
    from tocsin.report.respond.incidents import incident_rows

    with _open(state) as opened:
        found = opened.incidents(limit, incident)
    text = found[0].story() if incident else table(*incident_rows(found)) if found else "No incidents."
    emit({"incidents": [own.to_dict() for own in found]}, as_json, text)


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
    with _open(state) as opened:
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

    with _open(state) as opened:
        opened.mute(
            signature, force, host=host, user=user, seconds=parse_duration(length) if length else None
        )
        _show("muted", [{"muted": name} for name in opened.muted()], False)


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
    with _open(state) as opened:
        opened.unmute(signature, host=host, user=user)
        _show("muted signatures", [{"muted": name} for name in opened.muted()], False)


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
    with _open(state) as opened:
        opened.always(signature, not off, force)
        _show("rules that always alarm", [{"always": name} for name in opened.tuning().always], False)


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
    with _open(state) as opened:
        if length:
            begins = (
                parse_times(pl.Series("--start", [start]), tz)[0].timestamp() if start else int(time.time())
            )
            opened.declare_maintenance(begins, begins + parse_duration(length))
        if cancel is not None:
            opened.cancel_maintenance(cancel)
        rows: list[dict[str, object]] = [{"id": id, **w.to_dict()} for id, w in opened.maintenance().items()]
    _show("windows", rows, as_json, ["id", "start", "end"])


@app.command()
def policies(
    state: Folder = None,
    export: Annotated[
        Path | None, typer.Option(metavar="POLICY", help="Write the one in force here.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the policies that the watcher has run.

    Example: tocsin manage policies --state DIR
    """
    from tocsin.core.files import refuse_overwrite

    with _open(state) as opened:
        if export:
            refuse_overwrite(export, opened.folder.iterdir())
            opened.policy().save(export)
        _show("policies", [vars(policy) for policy in opened.policies()], as_json)


@app.command()
def rollback(state: Folder = None, policy: Annotated[int | None, typer.Argument()] = None) -> None:
    """Go back to the policy before, or to a numbered one, and pause adaptation.

    Example: tocsin manage rollback --state DIR
    """
    with _open(state) as opened:
        print(f"Policy {opened.rollback(policy)} is in force. Adaptation waits for `tocsin manage resume`.")


@app.command()
def resume(state: Folder = None) -> None:
    """Let adaptation go on after a rollback.

    Example: tocsin manage resume --state DIR
    """
    with _open(state) as opened:
        opened.resume()
    print("Adaptation goes on.")
