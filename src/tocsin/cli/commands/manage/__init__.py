"""`tocsin manage`."""

import typer

from tocsin.cli.commands.manage import blocking, reviewing, watcher

app = typer.Typer(
    help="See a watcher's health, incidents and blocks; unblock, mark and mute.", no_args_is_help=True
)
for part in (watcher, blocking, reviewing):
    app.add_typer(part.app)
