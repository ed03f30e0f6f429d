"""Worker processes for `parallel_map`.

They are loky's: fresh interpreters, because a fork is unsafe once Polars, Numba or PyTorch has threads, which
do not run the caller's script again, so that it needs no main guard.
"""

import logging
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable
from multiprocessing import resource_tracker
from typing import Any, Generic, TypeVar

import cloudpickle
from joblib.externals import loky

from tocsin.core.errors import TocsinError

T = TypeVar("T")
R = TypeVar("R")

_ONE_CORE = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
        "POLARS_MAX_THREADS",
        "TOCSIN_CORES",
    ),
    "1",
)
_function: Callable[[Any], Any]  # set in a worker


class ProcessLane(Generic[T, R]):
    """One worker process, started on demand."""

    def __init__(self, pickled_function: bytes) -> None:
        self._pickled_function = pickled_function
        self._lock = threading.Lock()
        self._closed = False
        self._executor: Any = None

    def start(self) -> None:
        with self._lock:
            if self._closed:
                return
            # Ctrl-C reaches the whole process group, but is the parent's to handle. The worker inherits this
            # thread's mask, so it is deaf from its first instruction.
            if os.name == "posix":
                for tracker in (resource_tracker, loky.backend.resource_tracker):
                    tracker.ensure_running()  # first, because starting one clears the mask
                signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            self._executor = loky.ProcessPoolExecutor(1, env=_ONE_CORE)
            ready = self._executor.submit(_install, self._pickled_function, os.getpid())
        ready.result()

    def run(self, items: list[T]) -> list[R]:
        try:
            results: list[R] = self._executor.submit(_run, items).result()
        except loky.process_executor.TerminatedWorkerError as error:
            raise TocsinError(
                "a worker process was killed, perhaps for lack of memory. Set TOCSIN_CORES=1 to use less"
            ) from error
        return results

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._executor is not None:
                self._executor.shutdown(kill_workers=True)


def process_lanes(function: Callable[[T], R], count: int) -> list[ProcessLane[T, R]]:
    """Up to `count` lanes, within a container's CPU quota."""
    pickled = cloudpickle.dumps(function)  # now, before the caller starts to use it
    return [ProcessLane(pickled) for _ in range(min(count, loky.cpu_count() - 1))]


def _install(pickled_function: bytes, parent: int) -> None:
    global _function
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    logging.basicConfig(format="tocsin: %(message)s")
    _function = pickle.loads(pickled_function)


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers, which would wait for it for ever."""
    while os.getppid() == parent:
        time.sleep(0.5)
    if os.name == "posix":  # on Windows a launcher stands between the two
        os._exit(1)


def _run(items: list[Any]) -> list[Any]:
    return [_function(item) for item in items]
