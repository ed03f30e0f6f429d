"""The decorator for Numba kernels, typed so that their callers are checked."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.event import Event, Listener, register
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., object])
RULE_OPTIONS: Any = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "forceinline": True}


class _Notice(Listener):
    """Tells someone at a terminal why a first run is slow."""

    given = False

    def on_start(self, event: Event) -> None:
        if (
            not self.given
            and event.data["dispatcher"].__module__.startswith("tocsin.")
            and sys.stderr.isatty()
        ):
            self.given = True
            print("tocsin: compiling for this machine, which happens once", file=sys.stderr)

    def on_end(self, event: Event) -> None:
        pass


register("numba:compile", _Notice())  # type: ignore[no-untyped-call]


def kernel(function: F, **options: bool) -> F:
    """Compile on first use and cache on disk. The kernel releases the GIL, so threads can share work."""
    settings: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", **options}
    return cast(F, numba.njit(**settings)(function))


def inlined(function: F) -> F:
    """Compile a small helper into the kernels that call it."""
    return cast(F, numba.njit(inline="always", error_model="numpy")(function))


def rule(function: F) -> F:
    """Compile a part of a simulator. It allocates nothing, so it can skip the counting of array references."""
    register_jitable(**RULE_OPTIONS)(function)
    return function
