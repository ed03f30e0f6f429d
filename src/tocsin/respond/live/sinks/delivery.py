"""The one rule by which records reach a sink: in order, from a saved place, and again after a fault."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

from tocsin.core.errors import TocsinError, Unavailable
from tocsin.core.units import HOUR, MINUTE, format_duration
from tocsin.respond.live.record import InForce, Record
from tocsin.respond.live.sinks.base import Sink

log = logging.getLogger("tocsin")

FIRST_WAIT, LONGEST_WAIT, LONGEST_ASKED = 0.5, MINUTE, 6 * HOUR
STALLED = 40.0
REMEMBERED = 10 * MINUTE  # for how long a record that was given up counts against health
RECONCILE, SLOWEST_RECONCILE = 2.0, 30.0


class Delivery:
    """One sink's queue of (place, record). Only the sink's own calls leave the watcher's thread.

    `prepare` takes the next batch, and `launch` sends it. Between them the watcher saves, so a batch that must not
    be sent twice is noted first. `collect` gives the batch back with its outcome.
    """

    def __init__(self, sink: Sink, saved: dict[str, Any], wake: Callable[[], None]):
        self.sink, self._wake = sink, wake
        self.queue: deque[tuple[int, Record]] = deque()
        self.sending: list[tuple[int, Record]] = []
        self.offered: int = saved["cursor"]  # the last place that was queued or passed over
        self.failures = self._tries = 0
        self.repairs: list[str] = []
        self.reconcile_at = time.monotonic() + RECONCILE
        self._asked: float = saved.get("asked", 0)  # the Unix time before which the other side wants nothing
        self._not_before = time.monotonic() + min(self._asked - time.time(), LONGEST_ASKED)
        self._job: Future[Any] | None = None
        self._started, self._expected = 0.0, False
        self._fault, self._fault_ends, self._unfit = "", 0.0, ""
        self.cause = "did not answer"  # of the last try that failed

    @property
    def is_idle(self) -> bool:
        return not self._job and not self.sending

    @property
    def is_working(self) -> bool:
        """Whether waiting a little would see more records through."""
        return not self.is_idle or bool(
            self.queue and not self._tries and self._not_before < time.monotonic() + 2
        )

    @property
    def problem(self) -> str | None:
        now = time.monotonic()
        if self._job and now - self._started > STALLED:
            return f"has not answered for {format_duration(STALLED)}"
        return self._unfit or (self._fault if now < self._fault_ends else None)

    def save(self) -> dict[str, Any]:
        waiting = self.queue if self.sink.once else self.sending or self.queue
        return {
            "cursor": waiting[0][0] - 1 if waiting else self.offered,
            "running": self.sending[0][1].id if self.sink.once and self.sending else None,
            "asked": self._asked,
        }

    def prepare(self) -> None:
        if self.is_idle and time.monotonic() >= self._not_before:
            self.sending = [self.queue.popleft() for _ in range(min(len(self.queue), self.sink.batch))]

    def launch(self) -> None:
        if self.sending and not self._job:
            self._start(partial(self.sink.send, [record for _, record in self.sending]))

    def reconcile(self, blocks: Sequence[InForce], expected: bool) -> None:
        """With `expected`, a difference is no news: the watcher has started, or has lifted a block."""
        self._expected, self.reconcile_at = expected, math.inf
        self._start(partial(self.sink.reconcile, blocks))

    def _start(self, call: Callable[[], object]) -> None:
        job = self._job = Future()
        self._started = time.monotonic()

        def work() -> None:
            try:
                job.set_result(call())
            except Exception as error:  # no sink may end the watcher
                job.set_exception(error)
            self._wake()

        threading.Thread(target=work, daemon=True).start()

    def collect(self) -> tuple[list[Record], str | None]:
        """The records that are done with, and why they failed, if they did."""
        if not self._job or not self._job.done():
            return [], None
        job, sent, now = self._job, self.sending, time.monotonic()
        self._job, self.sending, error = None, [], job.exception()
        self.failures += error is not None
        cause = f"failed: {error if isinstance(error, TocsinError | OSError) else type(error).__name__}"
        if not sent:
            # A long list takes long to compare, so it is compared less often.
            self.reconcile_at = now + min(max(RECONCILE, 30 * (now - self._started)), SLOWEST_RECONCILE)
            self._unfit = cause if error else ""
            self.repairs += [job.result()] if not error and job.result() and not self._expected else []
            return [], None
        if isinstance(error, Unavailable) and not self.sink.acts and not self.sink.once:
            self.queue.extendleft(reversed(sent))
            backoff = min(FIRST_WAIT * 2 ** min(self._tries, 10), LONGEST_WAIT)
            self._tries, self._not_before = (
                self._tries + 1,
                now + max(backoff, min(error.wait, LONGEST_ASKED)),
            )
            self.cause, self._asked = cause, (time.time() + error.wait) * bool(error.wait)
            if self._tries > self.sink.quiet_retries or error.wait > STALLED:
                self._fault, self._fault_ends = f"{cause}. It is tried again", math.inf
            return [], None
        self._tries, self._not_before = 0, now + self.sink.pause
        self._fault, self._fault_ends = cause, now + REMEMBERED if error else 0.0
        if error:
            log.error("decision %d: %s %s", sent[0][1].id, self.sink.name, cause)
        return [record for _, record in sent], cause if error else None

    def give_up(self, before: float) -> None:
        """Drop what was made before this time and still cannot be sent."""
        while self._tries and self.queue and self.queue[0][1].made < before:
            log.error(
                "decision %d never reached %s, and is given up", self.queue.popleft()[1].id, self.sink.name
            )
