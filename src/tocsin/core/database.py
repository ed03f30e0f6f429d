"""SQLite files that survive a crash, know their kind, and are migrated when a later release opens them."""

import sqlite3
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from tocsin.core.errors import TocsinError
from tocsin.core.files import AnyPath, newer_format

_BUSY_TIMEOUT = 30.0  # seconds to wait for another writer


def open_database(
    path: AnyPath, kind: str, migrations: Sequence[str], *, any_thread: bool = False
) -> sqlite3.Connection:
    """Open or create a database. `migrations[n]` is the SQL that turns version n into n + 1.

    Each statement commits by itself unless it is inside `transaction`. With `any_thread`, the caller sees
    to it that threads take turns.
    """
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    try:
        database = sqlite3.connect(
            path, _BUSY_TIMEOUT, isolation_level=None, check_same_thread=not any_thread
        )
        try:
            _prepare(database, path, kind, migrations)
        except BaseException:
            database.close()
            raise
    except sqlite3.DatabaseError as error:
        raise TocsinError(f"cannot be opened as a Tocsin {kind} database: {error}", path) from error
    return database


def lacks_room(error: BaseException) -> bool:
    """Whether an error, or its cause, is what a full disk gives."""
    code = getattr(error, "sqlite_errorcode", 0) or getattr(error.__cause__, "sqlite_errorcode", 0)
    return code & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def open_copy(path: AnyPath, kind: str, migrations: Sequence[str]) -> sqlite3.Connection:
    """A copy in memory, which takes no room on the disk to make."""
    copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    with closing(sqlite3.connect(path, _BUSY_TIMEOUT)) as file:
        file.execute("PRAGMA locking_mode = EXCLUSIVE")  # so it needs no file of shared memory
        file.backup(copy)
    _prepare(copy, path, kind, migrations)
    return copy


def is_database(start: bytes, kind: str) -> bool:
    """Tell from a file's first bytes whether it is a database of this kind."""
    return start.startswith(b"SQLite format 3\0") and int.from_bytes(start[68:72]) == _mark(kind)


def _mark(kind: str) -> int:
    return zlib.crc32(f"tocsin {kind}".encode()) >> 1


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    """Commit all of the block or none of it. A nested one is undone alone, and commits with the outer."""
    nested = database.in_transaction
    database.execute("SAVEPOINT nested" if nested else "BEGIN IMMEDIATE")
    try:
        yield database
        database.execute("RELEASE nested" if nested else "COMMIT")
    except BaseException:
        if database.in_transaction:  # SQLite has already rolled back after some faults, such as a full disk
            for statement in ("ROLLBACK TO nested", "RELEASE nested") if nested else ("ROLLBACK",):
                database.execute(statement)
        raise


def _prepare(database: sqlite3.Connection, path: AnyPath, kind: str, migrations: Sequence[str]) -> None:
    mark = _mark(kind)

    def stored_version() -> int:
        found_mark, version, objects = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if found_mark != mark and (found_mark or version or objects):
            raise TocsinError(f"found another kind of database; expected a Tocsin {kind} database", path)
        if version > len(migrations):
            raise newer_format(path, kind, version, len(migrations))
        return int(version)

    outdated = stored_version() < len(migrations)  # first, so that a file that is refused is not changed
    _use_wal(database)
    database.execute("PRAGMA synchronous = FULL")
    if outdated:
        with transaction(database):
            for script in migrations[stored_version() :]:  # another process may have migrated meanwhile
                for statement in _statements(script):
                    database.execute(statement)
            database.execute(f"PRAGMA application_id = {mark}")
            database.execute(f"PRAGMA user_version = {len(migrations)}")
    # Last, so that a migration that rebuilds a table does not set off cascading deletes.
    database.execute("PRAGMA foreign_keys = ON")


def _use_wal(database: sqlite3.Connection) -> None:
    """Switch the journal. SQLite does not wait for this lock itself, as it does for others."""
    deadline = time.monotonic() + _BUSY_TIMEOUT
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _statements(script: str) -> Iterator[str]:
    """Split a script, because `executescript` would commit the open transaction."""
    statement = ""
    for piece in script.split(";"):
        statement += piece + ";"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    yield statement
