"""`tocsin setup`."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import Json
from tocsin.cli.options import logs as flags

SHOWN = 20


def command(
    jail: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A fail2ban jail.local to carry over.  [default: this machine's]"),
    ] = None,
    days: Annotated[float, typer.Option(min=0.01, help="How far back to replay.")] = 7,
    write: Annotated[bool, typer.Option("--write", help="Write the files. Nothing is started.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="With --write, replace files that differ.")
    ] = False,
    root: Annotated[Path, typer.Option(metavar="DIR", help="Look and write under this folder.")] = Path("/"),
    tz: flags.Tz = None,
    as_json: Json = False,
) -> None:
    """Find this server's logs, show who would have been blocked, and prepare a config and a systemd unit.

    Example: tocsin setup --root examples/server --days 3650
    """
    from tocsin.cli.output import emit, table
    from tocsin.respond.setup import plan_setup

    setup = plan_setup(root, jail, days, tz)
    written = setup.write(overwrite) if write else []
    blocked = {d.source: d for d in reversed(setup.decisions) if d.action == "block"}
    spared = {d.source: d for d in reversed(setup.decisions) if d.withheld and d.source not in blocked}
    parts = [table(["log", f"events in {days:g} days"], setup.logs.items())]
    parts.append(f"Protected: {', '.join(setup.protect) or 'nothing'}")
    for title, decisions in (("Would have been blocked", blocked), ("Would have been spared", spared)):
        rows = [
            [
                d.time[:19],
                d.source,
                d.withheld or ", ".join(dict.fromkeys(c.reason for c in d.evidence if c.weight > 0)),
            ]
            for d in list(decisions.values())[:SHOWN]
        ]
        shown = f", of which the latest {SHOWN}" * (len(decisions) > SHOWN)
        parts.append(
            f"{title}: {len(decisions):,}{shown}" + f"\n{table(['time', 'source', 'why'], rows)}" * bool(rows)
        )
    if setup.left:
        parts.append("\n- ".join(["To settle yourself:", *setup.left]))
    if written:
        parts.append(
            f"Wrote {', '.join(map(str, written))}\n"
            "Start the dry run with: useradd --system tocsin; systemctl enable --now tocsin\n"
            "To block, add --enforce to the unit's ExecStart."
        )
    else:
        parts.append(f"Nothing was changed. Add --write to write {', '.join(setup.files)}")
    found = {name: getattr(setup, name) for name in ("logs", "protect", "files", "left")}
    found |= {"blocked": list(blocked.values()), "spared": list(spared.values()), "written": written}
    emit(found, as_json, "\n\n".join(parts))
