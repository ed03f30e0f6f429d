"""`tocsin serve`."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import AllowHost, Host, Port


def command(
    folder: Annotated[Path, typer.Argument(help="Where the watchers' states and the results are.")] = Path(),
    port: Port = 8642,
    host: Host = "127.0.0.1",
    allow_host: AllowHost = None,
) -> None:
    """Open the console: work through incidents, see each watcher's health, and examine policies.

    It asks for a token: TOCSIN_TOKEN if that is set, or else a new one in the link that it prints.

    Example: tocsin serve tocsin-demo
    """
    import os

    from tocsin.core.errors import TocsinError, require

    for module in ("fastapi", "uvicorn"):
        require(module, "console")
    from tocsin.console import server, tokens
    from tocsin.console.app import console

    given = os.environ.get("TOCSIN_TOKEN")
    if given and not (len(given) >= 16 and given.isascii() and given.replace("-", "").isalnum()):
        raise TocsinError("expected 16 or more letters, digits and hyphens", place="TOCSIN_TOKEN")
    token = given or tokens.new_token()

    def ready(url: str) -> None:
        print(f"Serving {folder} until Ctrl-C. Open {url if given else tokens.link(url, token)}", flush=True)

    with console(folder, token) as app:
        server.serve(app, host, port, names=allow_host or (), ready=ready)
