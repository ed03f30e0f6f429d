"""Write files whole or not at all, and keep stored files readable by later releases."""

import codecs
import hashlib
import json
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from tocsin.core.config.documents import MAX_BYTES, read_json
from tocsin.core.errors import TocsinError
from tocsin.core.jsonable import jsonable

AnyPath = str | os.PathLike[str]
Migration = Callable[[dict[str, Any]], dict[str, Any]]

_KIND, _VERSION = "tocsin", "format_version"
_WIDTH = 110


@contextmanager
def atomic_write(path: AnyPath, *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` once the block ends without an error.

    A file that is replaced keeps its permissions, and a link keeps pointing at it. With `private`, only
    the owner may read it.
    """
    if Path(path).exists() and not Path(path).is_file():
        # A pipe or a device such as /dev/null must not be replaced. A folder fails here, by its name.
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        with _create(temporary, target, private) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        with suppress(OSError):
            temporary.unlink()
    _sync_folder(target.parent)


def _create(temporary: Path, target: Path, private: bool) -> BinaryIO:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        kept = stat.S_IMODE(target.stat().st_mode) if target.exists() and not private else None
        mode = 0o600 if private or kept is not None else 0o666
        file = open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
    except FileExistsError as error:
        raise TocsinError(f"cannot be written: {error.filename} is not a folder", target) from None
    except OSError as error:
        raise TocsinError(f"cannot be written: {error.strerror}", target) from None
    if kept is not None:
        with suppress(OSError):  # some file systems have no permissions
            temporary.chmod(kept)
    return file


def _sync_folder(folder: Path) -> None:
    """Make the rename survive a power cut, on the systems that allow it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_text(path: AnyPath, text: str, *, private: bool = False) -> None:
    """Write UTF-8 text atomically."""
    with atomic_write(path, private=private) as file:
        file.write(text.encode(errors="backslashreplace"))


def refuse_overwrite(output: AnyPath | None, inputs: Iterable[AnyPath | None]) -> None:
    """Raise if `output` is one of `inputs`, under any name. None stands for a flag that was not given."""
    if output is None or not Path(output).is_file():
        return
    for source in inputs:
        if source is not None and Path(source).exists() and Path(output).samefile(source):
            raise TocsinError(f"writing here would destroy the input {source}; choose another name", output)


@contextmanager
def filling(folder: AnyPath, names: Sequence[str], sign: str | None = None) -> Iterator[None]:
    """Around writing files that the user did not name: only those that Tocsin left there may be replaced.

    Their digests are kept in the folder. Where there are none, a file called `sign` shows an earlier release's output.
    """
    paths, note = [Path(folder, name) for name in names], Path(folder, ".tocsin-digests")

    def digest(path: Path) -> str:
        return f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}"

    known = note.read_text("utf-8", "replace").splitlines() if note.is_file() else []
    for path in paths if known or not (sign and Path(folder, sign).exists()) else ():
        if path.is_file() and digest(path) not in known:
            raise TocsinError(
                "this file is yours, and would be destroyed; move it, or choose another folder", path
            )
    try:
        yield
    finally:
        if written := [digest(path) for path in paths if path.is_file()]:
            write_text(note, "\n".join([line for line in known if line[66:] not in names] + written) + "\n")


def save_versioned(
    path: AnyPath, kind: str, version: int, payload: Mapping[str, Any], *, private: bool = False
) -> None:
    """Write `payload` as readable JSON, after the keys `tocsin` (its kind) and `format_version`."""
    if _KIND in payload or _VERSION in payload:
        raise ValueError(f"the keys {_KIND!r} and {_VERSION!r} are reserved")
    text = _readable({_KIND: kind, _VERSION: version, **jsonable(payload, strict=True)})
    write_text(path, text + "\n", private=private)


def kind_of(path: AnyPath) -> str | None:
    """The kind that a file of `save_versioned` says it is, or None for any other file. Its loader finds the faults."""
    if not Path(path).is_file():  # a pipe could be read only once
        return None
    with suppress(OSError, TocsinError), Path(path).open("rb") as file:
        start = file.read(2**15).removeprefix(codecs.BOM_UTF8).lstrip()
        if first := re.match(rb'\{\s*"%s"\s*:\s*"([a-z ]+)"' % _KIND.encode(), start):
            return first[1].decode()
        # A tool may have sorted the keys. JSON Lines, and documents without the key, are not worth parsing.
        one_object = start.startswith(b"{") and not re.search(rb"\}\s*\n\s*\{", start)
        if one_object and f'"{_KIND}"'.encode() in start + file.read(MAX_BYTES):
            stored = read_json(path)
            kind = stored.get(_KIND) if isinstance(stored, dict) else None
            return kind if isinstance(kind, str) else None
    return None


def load_versioned(
    path: AnyPath, kind: str, version: int, migrations: Mapping[int, Migration] | None = None
) -> dict[str, Any]:
    """Read a payload, brought up to `version`. `migrations[n]` turns version n into version n + 1."""
    data = read_json(path)
    if not isinstance(data, dict) or _KIND not in data:
        raise TocsinError(f"not a Tocsin {kind} file: it has no {_KIND!r} key", path)
    found_kind, found = data.pop(_KIND), data.pop(_VERSION, None)
    if found_kind != kind:
        raise TocsinError(f"found a {found_kind} file; expected a {kind} file", path)
    if type(found) is not int:
        raise TocsinError(f"found {found!r}; expected a whole number up to {version}", path, _VERSION)
    if found > version:
        raise newer_format(path, kind, found, version)
    for step in range(found, version):
        if not migrations or step not in migrations:
            raise TocsinError(f"no release wrote {kind} format {found}; expected format {version}", path)
        data = migrations[step](data)
    return data


def newer_format(path: AnyPath, kind: str, found: int, known: int) -> TocsinError:
    """The error for a stored file that a later release wrote."""
    return TocsinError(
        f"a newer Tocsin wrote this ({kind} format {found}; this one reads up to {known}). Upgrade Tocsin",
        path,
    )


def _readable(value: Any, indent: str = "") -> str:
    """Indent JSON, but keep lists of numbers, and other short flat values, on as few lines as fit."""
    if not isinstance(value, (dict, list)):
        return json.dumps(value, ensure_ascii=False)
    inner = indent + "  "
    items = value.values() if isinstance(value, dict) else value
    if not any(isinstance(item, (dict, list)) for item in items):
        line = json.dumps(value, ensure_ascii=False)
        if indent and len(inner + line) <= _WIDTH:
            return line
        if isinstance(value, list) and not any(isinstance(item, str) for item in value):
            numbers = line[1:-1].split(", ")
            each = max(1, (_WIDTH - len(inner)) // (max(map(len, numbers)) + 2))
            rows = [inner + ", ".join(numbers[at : at + each]) for at in range(0, len(numbers), each)]
            return "[\n" + ",\n".join(rows) + f"\n{indent}]"
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _readable(item, inner) for item in value) + f"\n{indent}]"
    rows = [f"{inner}{_readable(key)}: {_readable(item, inner)}" for key, item in value.items()]
    return "{\n" + ",\n".join(rows) + f"\n{indent}}}"
