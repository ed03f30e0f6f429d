"""The one way that work is spread over cores, or over a Ray cluster.

The caller starts on the items at once. Each further core is a lane: a thread that takes items from the same
queue, and runs them itself or in a process of its own. A process is started only when the work has lasted a
while, and takes items only once it has done its imports, so short work never waits for one.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from contextvars import ContextVar
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from tocsin.core.parallel.threads import cores, inside_map, on_one_core, thread_pool
from tocsin.core.progress import progress

if TYPE_CHECKING:
    from tocsin.core.parallel.cluster import Cluster

__all__ = ["cores", "on_one_core", "parallel_map", "ray_cluster", "thread_pool"]

T = TypeVar("T")
R = TypeVar("R")

_START_AFTER = 0.3  # seconds of work before a process is worth starting
_CHUNK_SECONDS = 0.25  # long enough to hide the cost of sending a chunk
_cluster: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


@contextmanager
def ray_cluster(address: str) -> Iterator[None]:
    """Inside the block, `parallel_map` uses the Ray cluster at HOST:PORT, or "auto". Results are the same."""
    from tocsin.core.parallel.cluster import Cluster

    with closing(Cluster(address)) as cluster, ExitStack() as stack:
        stack.callback(_cluster.reset, _cluster.set(cluster))
        yield


def parallel_map(
    function: Callable[[T], R], items: Iterable[T], *, threads: bool = False, label: str | None = None
) -> list[R]:
    """Return `[function(item) for item in items]`, or raise the error of the first item that fails.

    `function` may be a closure, and is sent to each process once. It must depend on nothing but its item
    and what it holds, and change neither, so give each item its own seed. Pass `threads` for work that releases the GIL
    (Numba kernels, Polars). `label` names a progress bar. A call inside another runs on one core.

    >>> parallel_map(lambda x: x * x, range(4))
    [0, 1, 4, 9]
    """
    todo = list(items)
    if len(todo) < 2 or inside_map.get():
        return [function(item) for item in todo]
    if cluster := _cluster.get():
        # Ray reports a dead worker on standard output, where it would spoil --json.
        with progress(label, len(todo)) as advance, redirect_stdout(sys.stderr):
            return cluster.map(function, todo, advance)
    count = min(cores(), len(todo)) - 1
    with ExitStack() as stack:
        lanes: list[Lane[T, R]] = []
        if threads:
            lanes += [_ThreadLane(function) for _ in range(count)]
        elif count:
            from tocsin.core.parallel.processes import process_lanes

            lanes += process_lanes(function, count)
        stack.enter_context(on_one_core())
        queue: _Queue[T, R] = _Queue(todo, stack.enter_context(progress(label, len(todo))), len(lanes) + 1)
        stack.callback(queue.close)
        for lane in lanes:
            stack.callback(lane.close)
            delay = 0.0 if threads else _START_AFTER
            threading.Thread(target=queue.assist, args=(lane, delay), daemon=True).start()
        queue.work(_ThreadLane(function), chunked=False)
        return queue.results()


class Lane(Protocol[T, R]):
    """Somewhere that runs items."""

    def start(self) -> None:
        """Return once ready to run items."""

    def run(self, items: list[T]) -> list[R]:
        """Apply the function to each item."""

    def close(self) -> None:
        """Stop at once. Another thread may be inside `start` or `run`."""


class _ThreadLane(Generic[T, R]):
    def __init__(self, function: Callable[[T], R]) -> None:
        self._function = function

    def start(self) -> None:
        inside_map.set(True)

    def run(self, items: list[T]) -> list[R]:
        return [self._function(item) for item in items]

    def close(self) -> None:
        """A thread cannot be stopped. It ends with its item."""


class _Queue(Generic[T, R]):
    """Hands out runs of items in order, and keeps each run's outcome under the position of its first item."""

    def __init__(self, items: list[T], advance: Callable[[float], None], lanes: int) -> None:
        self._items, self._advance, self._lanes = items, advance, lanes
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._next = 0
        self._outcomes: dict[int, list[R] | BaseException] = {}

    def close(self) -> None:
        self._closed.set()

    def assist(self, lane: Lane[T, R], delay: float) -> None:
        if self._closed.wait(delay):
            return
        try:
            lane.start()
        except Exception as error:
            # The other lanes do the work, so this costs only time. Closing a lane that is starting is normal.
            if not self._closed.is_set():
                import logging

                logging.getLogger("tocsin").warning("going on with one core fewer: %s", error)
            return
        self.work(lane, chunked=not isinstance(lane, _ThreadLane))

    def work(self, lane: Lane[T, R], chunked: bool) -> None:
        size = 1
        while taken := self._take(size):
            began = time.monotonic()
            outcome: list[R] | BaseException
            try:
                outcome = lane.run(self._items[taken.start : taken.stop])
                self._advance(len(taken))
            except BaseException as error:
                self.close()
                if (
                    isinstance(error, KeyboardInterrupt)
                    and threading.current_thread() is threading.main_thread()
                ):
                    raise
                outcome = error
            with self._changed:
                self._outcomes[taken.start] = outcome
                self._changed.notify()
            if chunked:
                size = (
                    2 * len(taken) if time.monotonic() - began < _CHUNK_SECONDS else max(1, len(taken) // 2)
                )

    def _take(self, size: int) -> range:
        with self._changed:
            left = 0 if self._closed.is_set() else len(self._items) - self._next
            # Runs shrink towards the end, so that the lanes finish together.
            taken = range(self._next, self._next + min(size, left, max(1, left // (2 * self._lanes))))
            self._next = taken.stop
            return taken

    def results(self) -> list[R]:
        self.close()
        results: list[R] = []
        with self._changed:
            while len(results) < len(self._items):
                while len(results) not in self._outcomes:
                    self._changed.wait()
                outcome = self._outcomes[len(results)]
                if isinstance(outcome, BaseException):
                    raise outcome
                results += outcome
        return results
