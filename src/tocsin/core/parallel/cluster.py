"""Ray, behind `parallel_map`. Every node needs the same Tocsin, and any log files at the same paths."""

import logging
import math
import os
import pickle
import socket
from collections.abc import Callable
from typing import Any, TypeVar

import cloudpickle

from tocsin import __version__
from tocsin.core.errors import TocsinError, require
from tocsin.core.parallel.threads import on_one_core

T = TypeVar("T")
R = TypeVar("R")

RETRIES = 5  # of a task whose worker or node died
TASKS_A_CORE = 8
_loaded: dict[bytes, Callable[[Any], Any]] = {}  # in a worker, the function that it last ran


def _probe(address: str) -> None:
    """Ray goes on trying a dead address for many minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError) as error:
        raise TocsinError(
            f"no Ray cluster answers at {address!r} ({error}); expected HOST:PORT, or auto"
        ) from None


def _run(version: str, pickled: bytes, items: list[Any]) -> list[Any] | Exception:
    from tocsin import __version__ as own

    if own != version:
        return TocsinError(
            f"a Ray node has Tocsin {own}, and this machine {version}; install the same on both"
        )
    try:
        if pickled not in _loaded:
            _loaded.clear()
            _loaded[pickled] = pickle.loads(pickled)
        with on_one_core():
            return [_loaded[pickled](item) for item in items]
    except Exception as error:
        return error


class Cluster:
    """A connection to a running cluster. It never starts one."""

    def __init__(self, address: str):
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        self._ray = require("ray", "ray")
        self._ours = not self._ray.is_initialized()
        if self._ours:
            if address != "auto":
                _probe(address)
            try:
                # Workers' output would spoil --json.
                self._ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
            except (ConnectionError, RuntimeError, ValueError) as error:
                raise TocsinError(f"cannot use the Ray cluster at {address!r}: {error}") from None
        self._task = self._ray.remote(num_cpus=1, max_retries=RETRIES)(_run)

    def cores(self) -> int:
        return int(self._ray.cluster_resources().get("CPU", 0))

    def map(self, function: Callable[[T], R], items: list[T], advance: Callable[[float], None]) -> list[R]:
        if not (cores := self.cores()):
            raise TocsinError("the Ray cluster has no CPUs")
        ray, size = self._ray, math.ceil(len(items) / (TASKS_A_CORE * cores))
        shared = ray.put(cloudpickle.dumps(function))
        tasks = [
            self._task.remote(__version__, shared, items[at : at + size]) for at in range(0, len(items), size)
        ]
        results: list[R] = []
        try:
            for task in tasks:
                if isinstance(outcome := ray.get(task), Exception):
                    raise outcome
                results += outcome
                advance(len(outcome))
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise TocsinError(
                f"the Ray cluster could not do the work. Is Tocsin on every node? {cause}"
            ) from None
        finally:
            for task in tasks[len(results) // size + 1 :]:
                ray.cancel(task)
        return results

    def close(self) -> None:
        if self._ours:
            self._ray.shutdown()
