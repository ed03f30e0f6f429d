"""The entry point: find the command, run it, and turn a user's fault into a message and exit code 2."""

import gc
import importlib
import logging
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from tocsin import __version__
from tocsin.cli import commands
from tocsin.core.errors import TocsinError, needs_extra

_RESEARCH = ("gymnasium", "networkx", "pettingzoo", "pydot", "scipy", "sklearn", "skops")


class _Sectioned(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in commands.SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(9), self.commands[name].get_short_help_str(200)) for name in names]
                )


def _show_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Turn a defender's own data into defence decisions, and show how good each one is.

    New here? Run `tocsin demo`. Each command's help has an example, on the files that `tocsin examples` copies.
    """


def build_app(wanted: str | None = None) -> typer.Typer:
    """Build the application. If `wanted` names a command, load only that one, to start sooner."""
    app = typer.Typer(
        cls=_Sectioned,
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    names = [name for section in commands.SECTIONS.values() for name in section]
    for name in [wanted] if wanted in names else names:
        module = importlib.import_module(f"{commands.__name__}.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)
    return app


def run() -> None:
    """The `tocsin` program. Collecting garbage among a million imported objects is a fifth of a short run."""
    gc.set_threshold(200_000, 20, 20)
    try:
        main()
    finally:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    """Run the command line. Always ends by raising SystemExit."""
    arguments = sys.argv[1:] if arguments is None else arguments
    logging.basicConfig(format="tocsin: %(message)s", stream=sys.stderr, force=True)
    try:
        build_app(arguments[0] if arguments else None)(arguments, prog_name="tocsin")
    except BrokenPipeError:
        # The reader, such as `head`, has what it wants. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except ModuleNotFoundError as error:
        if error.name not in _RESEARCH:
            raise
        print(f"tocsin: error: {needs_extra(error.name, 'research')}", file=sys.stderr)
        sys.exit(2)
    except (TocsinError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and named else error
        print(f"tocsin: error: {text}", file=sys.stderr)
        sys.exit(2)
