"""How many cores this process may use, and the threads that it keeps."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache

from tocsin.core.errors import TocsinError

inside_map: ContextVar[bool] = ContextVar("inside_parallel_map", default=False)


@contextmanager
def on_one_core() -> Iterator[None]:
    """How every item runs. One BLAS thread keeps rounding the same, whichever lane or node takes it."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), ExitStack() as stack:
        stack.callback(inside_map.reset, inside_map.set(True))
        yield


def cores() -> int:
    """How many cores to use: TOCSIN_CORES if it is set, else all that this process may run on."""
    if inside_map.get():
        return 1
    if wanted := os.environ.get("TOCSIN_CORES"):
        if not wanted.isdecimal() or int(wanted) < 1:
            raise TocsinError(f"found {wanted!r}; expected a whole number from 1 up", place="TOCSIN_CORES")
        return int(wanted)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_pool() -> ThreadPoolExecutor:
    """The process's one pool, for steps too short for `parallel_map`. Never shut it down, or wait for it from within.

    >>> thread_pool().submit(sum, [1, 2]).result()
    3
    """
    return _pool(os.getpid())  # a forked child has none of its parent's threads


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="tocsin")
