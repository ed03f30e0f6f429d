"""The decorator for Numba kernels, typed so that their callers are checked."""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.event import Event, Listener, register
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., object])
_IMPORT = re.compile(r"^from (tocsin[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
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
    compiled = numba.njit(**settings)(function)
    # Numba looks only at the kernel's own file, though it compiles in the constants and helpers of others.
    if index := getattr(getattr(compiled, "_cache", None), "_cache_file", None):
        index._source_stamp = index._source_stamp, _digest(Path(function.__code__.co_filename))
    return cast(F, compiled)


@cache
def _digest(file: Path) -> str:
    """Of a source file, and of every module of Tocsin that it imports, however indirectly."""
    files, digest = [file], hashlib.sha256()
    for each in files:  # it grows
        source, imported = _read(each)
        digest.update(source)
        files += [other for other in imported if other not in files]
    return digest.hexdigest()


@cache
def _read(file: Path) -> tuple[bytes, list[Path]]:
    source, paths = file.read_bytes() if file.is_file() else b"", []
    for module, names in _IMPORT.findall(source.decode()):
        package = Path(__file__).parents[2].joinpath(*module.split("."))
        paths += [package.with_suffix(".py"), package / "__init__.py"]
        paths += [package / f"{name}.py" for name in re.findall(r"\w+", names) if package.is_dir()]
    return hashlib.sha256(source).digest(), [path for path in dict.fromkeys(paths) if path.is_file()]


def inlined(function: F) -> F:
    """Compile a small helper into the kernels that call it."""
    return cast(F, numba.njit(inline="always", error_model="numpy")(function))


def rule(function: F) -> F:
    """Compile a part of a simulator. It allocates nothing, so it can skip the counting of array references."""
    register_jitable(**RULE_OPTIONS)(function)
    return function
