"""Following an OpenSearch or Elasticsearch index, in a thread, so that a slow server holds nothing up."""

import queue
import threading
import time
from contextlib import suppress
from typing import Any

from tocsin.core.errors import TocsinError
from tocsin.logs.search import Search, Server
from tocsin.respond.live.inputs.follower import Follower

PAUSE, RETRY, PATIENCE = 0.2, 2.0, 2.0


class SearchFollower(Follower):
    """Each page comes with the place after it, so what is saved is never ahead of what was handed on."""

    def __init__(self, name: str):
        super().__init__(name)
        Server(name)  # a bad address is refused at once
        self._place: dict[str, Any] = {}
        self._pages: queue.Queue[tuple[bytes | None, dict[str, Any]]] = queue.Queue(3)
        self._closing, self._heard = threading.Event(), 0.0
        self._thread = threading.Thread(target=self._fetch, daemon=True)

    def skip_to_end(self) -> bytes:
        self._place = {"from_end": True}
        return b""

    def _fetch(self) -> None:
        search = Search(self.name, self._place)
        while not self._closing.is_set():
            try:
                lines = search.read()
            except Exception as error:  # whatever a server answers, the thread must live to say so
                self.problem = f"cannot be read: {error if isinstance(error, TocsinError) else repr(error)}"
                self._closing.wait(RETRY)
                continue
            self.problem = f"cannot be read: {search.problem}" if search.problem else None
            self._pages.put((lines, search.save()))
            if lines is None:
                self._closing.wait(PAUSE)

    def _read(self) -> bytes:
        if not self._thread.ident:
            self._thread.start()
            self._heard = time.monotonic()
        # The other logs wait for a backlog, but not for a server that has stopped answering.
        self.behind = time.monotonic() - self._heard < PATIENCE
        with suppress(queue.Empty):
            lines, self._place = self._pages.get(timeout=0.05 * self.behind)
            self.behind = lines is not None
            self._heard = time.monotonic() if self.behind else -PATIENCE
            return lines or b""
        return b""

    def save(self) -> dict[str, Any]:
        return self._place

    def restore(self, state: dict[str, Any]) -> None:
        self._place = state

    def close(self) -> None:
        self._closing.set()
        with suppress(queue.Empty):
            self._pages.get_nowait()
