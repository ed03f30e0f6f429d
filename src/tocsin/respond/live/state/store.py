"""The state folder of a watcher: one SQLite database, and a lock."""

import fcntl
import io
import json
import sqlite3
import time
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tocsin.core.database import lacks_room, open_copy, open_database
from tocsin.core.errors import TocsinError
from tocsin.identify.records import Arrays

DATABASE = "watch.sqlite"
HEARTBEAT = 10.0  # seconds within which a running watcher saves
INCIDENT_OF = "json_extract(body, '$.incident')"  # of a decision. Only this spelling is indexed
MIGRATIONS = (
    """
    CREATE TABLE setting (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE policy (id INTEGER PRIMARY KEY, made TEXT NOT NULL, origin TEXT NOT NULL, body TEXT NOT NULL);
    CREATE TABLE decision (
        id INTEGER PRIMARY KEY, seconds REAL NOT NULL, settled INTEGER NOT NULL, body TEXT NOT NULL, mark TEXT
    );
    CREATE INDEX marked ON decision (id) WHERE mark IS NOT NULL;
    CREATE INDEX unsettled ON decision (id) WHERE NOT settled;
    CREATE TABLE block (
        source TEXT NOT NULL, action TEXT NOT NULL, decision INTEGER NOT NULL, until REAL NOT NULL,
        PRIMARY KEY (source, action)
    );
    CREATE TABLE mute (signature TEXT PRIMARY KEY);
    CREATE TABLE maintenance (id INTEGER PRIMARY KEY, start REAL NOT NULL, stop REAL NOT NULL);
    CREATE TABLE name (kind TEXT NOT NULL, number INTEGER NOT NULL, text TEXT NOT NULL, PRIMARY KEY (kind, number));
    CREATE TABLE engine (id INTEGER PRIMARY KEY CHECK (id = 1), arrays BLOB NOT NULL);
    CREATE TABLE keyed (id INTEGER PRIMARY KEY, size INTEGER NOT NULL, arrays BLOB NOT NULL);
    CREATE TABLE recent (id INTEGER PRIMARY KEY, last REAL NOT NULL, size INTEGER NOT NULL, arrays BLOB NOT NULL);
    """,
    # The engine's arrays and numbered names are converted by `format_1`, when a watcher first takes them up.
    """
    UPDATE name SET kind = kind || ' 1';
    ALTER TABLE keyed ADD COLUMN name TEXT NOT NULL DEFAULT '';
    CREATE INDEX keyed_name ON keyed (name, size);
    CREATE TABLE incident (
        id INTEGER PRIMARY KEY, opened REAL NOT NULL, alarmed REAL NOT NULL, on_ladder INTEGER NOT NULL,
        body TEXT NOT NULL
    );
    CREATE INDEX incident_opened ON incident (opened, on_ladder);
    CREATE TABLE tuning (kind TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (kind, body));
    INSERT INTO tuning SELECT 'muted', json_quote(signature) FROM mute;
    DROP TABLE mute;
    """,
    # `settled` becomes a record's turn, and each sink gets a place of its own.
    """
    UPDATE decision SET settled = id WHERE settled;
    DROP INDEX unsettled;
    CREATE INDEX turn ON decision (settled);
    ALTER TABLE block ADD COLUMN sink TEXT NOT NULL DEFAULT 'nftables';
    INSERT INTO setting SELECT 'sinks', '{' || coalesce(group_concat(
        '"' || replace(name, 'logged', 'decisions') || '": {"cursor": ' || value || '}'
    ), '') || '}' FROM setting WHERE name IN ('logged', 'webhook');
    DELETE FROM setting WHERE name IN ('logged', 'webhook', 'command', 'command running', 'recent blocks');
    """,
    # What the queue ranks by.
    """
    ALTER TABLE incident ADD COLUMN urgent INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE incident ADD COLUMN weight REAL NOT NULL DEFAULT 0;
    UPDATE incident SET (urgent, weight) = (
        SELECT total(json_extract(value, '$.reason') IN ('login after failures', 'always alarms')) > 0,
            total(json_extract(value, '$.weight'))
        FROM json_each(body, '$.incident.steps')
    );
    CREATE INDEX incident_rank ON incident (urgent DESC, on_ladder, weight DESC, id DESC);
    CREATE INDEX decision_incident ON decision (json_extract(body, '$.incident'));
    """,
)


def pack(arrays: Arrays) -> bytes:
    """Arrays in NumPy's own format, which names each field and holds no code."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> dict[str, NDArray[Any]]:
    with np.load(io.BytesIO(data), allow_pickle=False) as stored:
        return dict(stored)


class Store:
    """A connection to the state. Each thread opens its own.

    SQLite needs a little room even to open a file. On a full disk this is therefore a copy in memory, which is
    `detached`. The watcher, which may `create`, goes on with that copy; anyone else can only read it.
    """

    def __init__(self, folder: str | PathLike[str], create: bool = False):
        self.folder, self.path, self.detached = Path(folder), Path(folder, DATABASE), False
        if create:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.touch(0o600)
            with suppress(PermissionError):
                self.path.chmod(0o600)  # a policy may hold a key
        elif not self.path.exists():
            raise TocsinError(
                "there is no watch state here; give the folder that `watch` names at its start", folder
            )
        with self.explaining():
            try:
                self.db = open_database(self.path, "watch", MIGRATIONS, any_thread=True)
                if create:
                    self.verify()
                    self.set("opened", time.time())  # to learn whether there is room
            except (TocsinError, sqlite3.Error) as error:
                if hasattr(self, "db"):
                    self.db.close()
                if not lacks_room(error):
                    raise
                self.db, self.detached = open_copy(self.path, "watch", MIGRATIONS), True
                self.db.execute(f"PRAGMA query_only = {not create}")

    def verify(self) -> None:
        if (verdict := self.db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])
        # SQLite does not look inside the last page of a long text.
        if self.db.execute("SELECT 1 FROM policy WHERE NOT json_valid(body)").fetchone():
            raise sqlite3.DatabaseError("a policy in it is cut short")

    def attach(self) -> None:
        """Write the copy in memory to disk, and go on there. While the disk is full this raises sqlite3.Error."""
        with closing(sqlite3.connect(self.path)) as file:
            self.db.backup(file)
        try:
            self.db, self.detached = open_database(self.path, "watch", MIGRATIONS, any_thread=True), False
        except TocsinError as error:
            raise sqlite3.OperationalError(error.message) from error

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn the faults of a damaged or unwritable state into advice."""
        try:
            yield
        except (TocsinError, sqlite3.DatabaseError, zipfile.BadZipFile, json.JSONDecodeError) as error:
            cause = error.__cause__ if isinstance(error, TocsinError) else error
            if isinstance(error, TocsinError) and type(cause) is not sqlite3.DatabaseError:
                raise
            if isinstance(cause, sqlite3.OperationalError):
                raise TocsinError(
                    f"the state cannot be changed: {cause}. Is the disk full?", self.path
                ) from error
            raise TocsinError(
                f"the state is damaged ({cause}), and is left as it is. Restore it from a backup, or move the folder "
                "aside to start afresh, without its blocks and marks",
                self.path,
            ) from error

    def get(self, name: str, default: Any = None) -> Any:
        row = self.db.execute("SELECT value FROM setting WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def set(self, name: str, value: object) -> None:
        self.db.execute("REPLACE INTO setting VALUES (?, ?)", (name, json.dumps(value)))

    def clock(self) -> float:
        """The engine's clock at the last save. It is the log's, but for never running backwards."""
        return float(self.get("engine clock") or self.get("status", {}).get("clock_seconds", 0))

    def close(self) -> None:
        self.db.close()


def lock(folder: Path) -> IO[bytes]:
    """Claim the folder until the returned file is closed, or the process dies."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    file = (folder / "lock").open("ab")
    for _ in range(10):  # `is_locked` holds it for a moment
        with suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return file
        time.sleep(0.02)
    file.close()
    raise TocsinError("another watcher is using this state; stop it, or give another --state", folder)


def is_locked(folder: Path) -> bool:
    """Whether a watcher is running. The kernel knows, however the last one ended."""
    try:
        with (folder / "lock").open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
