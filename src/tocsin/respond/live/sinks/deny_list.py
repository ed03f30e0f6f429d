"""Blocks as a file that nginx reloads, for the clients behind a proxy, whom a packet filter never sees."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from tocsin.core.errors import TocsinError
from tocsin.core.files import write_text
from tocsin.core.system import programs
from tocsin.respond.live.config import DenyList
from tocsin.respond.live.record import BLOCK, InForce, Record, target_of
from tocsin.respond.live.sinks.base import Sink

NAME = "deny list"


class NginxDenyList(Sink):
    """A `geo` block, which finds the client in the forwarded-for chain by the same rule as Tocsin."""

    name, acts, batch, pause = NAME, True, 10_000, 0.5

    def __init__(self, settings: DenyList, proxies: Sequence[str], now: Callable[[], float]):
        self._settings, self._proxies, self._now = settings, proxies, now
        self._path, self._until = Path(settings.file), dict[str, float]()
        self._loaded: str | None = None

    def wants(self, record: Record) -> bool:
        return (
            record.action == BLOCK and record.source is not None and (record.forwarded or self._settings.all)
        )

    def send(self, records: Sequence[Record]) -> None:
        self._put(self._until | {r.source: r.until for r in records if r.source and r.until})

    def reconcile(self, blocks: Sequence[InForce]) -> str | None:
        changed = self._loaded is not None and self._written() != self._loaded
        self._put({block.source: block.until for block in blocks})
        return "had been changed; that is put right" if changed else None

    def _written(self) -> str | None:
        return self._path.read_text(errors="replace") if self._path.is_file() else None

    def _put(self, until: dict[str, float]) -> None:
        now = self._now()
        entries = [f"proxy {proxy}" for proxy in self._proxies] + ["proxy_recursive", "default 0"]
        entries += sorted(f"{target_of(source)} 1" for source, end in until.items() if end > now)
        text = (
            "# Written by Tocsin.\ngeo $tocsin_denied {\n" + "".join(f"    {e};\n" for e in entries) + "}\n"
        )
        if text != self._loaded or text != self._written():
            self._loaded = None
            write_text(self._path, text)
            programs.output([programs.find(self._settings.reload[0], "nginx"), *self._settings.reload[1:]])
        self._loaded, self._until = text, until

    def check(self) -> str:
        programs.find(self._settings.reload[0], "nginx")
        if not os.access(self._path.parent, os.W_OK):
            raise TocsinError("this user cannot write here", self._path.parent)
        return str(self._path)
