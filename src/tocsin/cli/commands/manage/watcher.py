"""`tocsin manage`: a watcher's health, configuration and policies."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.commands.manage.options import Folder, open_state, show_rows
from tocsin.cli.options import Json

app = typer.Typer()


@app.command()
def status(state: Folder = None, as_json: Json = False) -> None:
    """Say whether the watcher runs and is healthy. Exits with 1 if none is running.

    Example: tocsin manage status --state DIR
    """
    from tocsin.cli.output import emit
    from tocsin.report.respond.watching import status_lines

    with open_state(state) as opened:
        found = opened.status()
    emit(found, as_json, "\n".join(status_lines(found)))
    sys.exit(int(not found["running"]))


@app.command()
def reload(state: Folder = None) -> None:
    """Have the watcher read its policy and configuration again, and say whether it took them.

    Example: tocsin manage reload --state DIR
    """
    with open_state(state) as opened:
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

    with open_state(state) as opened:
        if export:
            refuse_overwrite(export, opened.folder.iterdir())
            opened.policy().save(export)
        show_rows("policies", [vars(policy) for policy in opened.policies()], as_json)


@app.command()
def rollback(state: Folder = None, policy: Annotated[int | None, typer.Argument()] = None) -> None:
    """Go back to the policy before, or to a numbered one, and pause adaptation.

    Example: tocsin manage rollback --state DIR
    """
    with open_state(state) as opened:
        print(f"Policy {opened.rollback(policy)} is in force. Adaptation waits for `tocsin manage resume`.")


@app.command()
def resume(state: Folder = None) -> None:
    """Let adaptation go on after a rollback.

    Example: tocsin manage resume --state DIR
    """
    with open_state(state) as opened:
        opened.resume()
    print("Adaptation goes on.")
