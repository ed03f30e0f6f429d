"""The state folder of a watcher: one SQLite database, and a lock."""

import fcntl
import io
import json
import sqlite3
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tocsin.core.database import open_database
from tocsin.core.errors import TocsinError
from tocsin.identify.records import Arrays

DATABASE = "watch.sqlite"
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
    """A connection to the state. Each thread opens its own."""

    def __init__(self, folder: str | PathLike[str], create: bool = False):
        self.folder = Path(folder)
        if create:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        elif not (self.folder / DATABASE).exists():
            raise TocsinError(
                "there is no watch state here; give the folder that `watch` names at its start", folder
            )
        self.db: sqlite3.Connection = open_database(
            self.folder / DATABASE, "watch", MIGRATIONS, any_thread=True
        )

    def get(self, name: str, default: Any = None) -> Any:
        row = self.db.execute("SELECT value FROM setting WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def set(self, name: str, value: object) -> None:
        self.db.execute("REPLACE INTO setting VALUES (?, ?)", (name, json.dumps(value)))

    def close(self) -> None:
        self.db.close()


def lock(folder: Path) -> IO[bytes]:
    """Claim the folder until the returned file is closed, or the process dies."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    file = (folder / "lock").open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise TocsinError(
            "another watcher is using this state; stop it, or give another --state", folder
        ) from None
    return file
