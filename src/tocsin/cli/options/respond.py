"""The arguments and flags that `learn`, `backtest` and `watch` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from tocsin.respond.guards import GuardSettings

PolicyFile = Annotated[
    Path, typer.Argument(metavar="POLICY", help="A policy file from `tocsin learn`, or builtin.")
]
Incidents = Annotated[
    Path | None,
    typer.Option(
        "--incidents", metavar="CSV", help="Known intrusions, as columns start and end; also site and kind."
    ),
]
SitePerFile = Annotated[
    bool,
    typer.Option(
        "--site-per-file", help="Each file is a site of its own, named by the file up to its first dot."
    ),
]
Settings = Annotated[
    Path | None,
    typer.Option(
        "--config", metavar="FILE", help="The configuration of watch, for its proxies and protected ranges."
    ),
]


def guard_settings(config: Path | None) -> "GuardSettings | None":
    if config is None:
        return None
    from tocsin.core.config import load_config
    from tocsin.respond.live.config import WatchConfig

    return load_config(config, WatchConfig)
