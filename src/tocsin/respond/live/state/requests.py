"""What an engineer asks of a watcher. Each request is the name of an empty file, which even a full disk can take."""

import os
import time
from contextlib import suppress
from pathlib import Path

from tocsin.core.errors import TocsinError
from tocsin.respond.live.record import BLOCK, UNBLOCK, Order, target_of

RELOAD, FORGIVE = "reload", "forgive"  # the second drops an action that has not yet taken effect
_PREFIX = "request "


def leave(folder: Path, action: str, source: str | None = None, seconds: float = 0.0) -> Path:
    path = folder / f"{_PREFIX}{time.time():.6f} {action} {(source or 'all').replace('/', '_')} {seconds:.0f}"
    path.touch()
    return path


def waiting(folder: Path) -> dict[Path, Order]:
    """Oldest first."""
    found = {}
    with suppress(OSError):
        for name in sorted(name for name in os.listdir(folder) if name.startswith(_PREFIX)):  # noqa: PTH208
            with suppress(ValueError, TocsinError):
                _, made, action, source, seconds = name.split()
                target = None if source == "all" and action != BLOCK else target_of(source.replace("_", "/"))
                if action in (BLOCK, UNBLOCK, RELOAD, FORGIVE):
                    found[folder / name] = Order(action, target, int(seconds), "by hand", float(made))
    return found
