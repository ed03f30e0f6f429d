"""The project file, and the people in it. Answers and gold are only ever appended: the last one counts."""

import io
import math
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import polars as pl

from tocsin.core.database import open_database, transaction
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.files import AnyPath
from tocsin.core.text import printable
from tocsin.triage.desk.settings import Settings
from tocsin.triage.team import MAX_ANALYSTS

KIND = "triage project"
MIGRATIONS = (
    """
    CREATE TABLE project (settings TEXT NOT NULL, budget REAL);
    CREATE TABLE items (parquet BLOB NOT NULL);
    CREATE TABLE people (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE COLLATE NOCASE, lead INTEGER NOT NULL,
        team INTEGER, seat INTEGER, cost REAL NOT NULL, allowance REAL,
        spent REAL NOT NULL DEFAULT 0, answered INTEGER NOT NULL DEFAULT 0, digest TEXT UNIQUE
    );
    CREATE TABLE leases (
        person INTEGER PRIMARY KEY REFERENCES people, lease TEXT NOT NULL, item INTEGER NOT NULL,
        cost REAL NOT NULL, issued REAL NOT NULL, expires REAL NOT NULL
    );
    CREATE TABLE answers (
        id INTEGER PRIMARY KEY, lease TEXT NOT NULL, person INTEGER NOT NULL REFERENCES people,
        item INTEGER NOT NULL, label INTEGER NOT NULL, cost REAL NOT NULL, round INTEGER NOT NULL,
        issued REAL NOT NULL, answered REAL NOT NULL, seconds REAL, revealed INTEGER
    );
    CREATE INDEX answers_by_lease ON answers (lease);
    CREATE INDEX answers_by_item ON answers (item, person);
    CREATE INDEX answers_by_person ON answers (person);
    CREATE TABLE gold (id INTEGER PRIMARY KEY, item INTEGER NOT NULL, label INTEGER NOT NULL);
    """,
    # The table's own gold was written first, in the order of its items. What follows a break in that order is a lead's.
    """
    ALTER TABLE gold ADD COLUMN ruling INTEGER NOT NULL DEFAULT 0;
    UPDATE gold SET ruling = 1 WHERE id > (
        SELECT min(a.id) FROM gold a JOIN gold b ON b.id = a.id + 1 WHERE b.item <= a.item
    );
    """,
)
_PEOPLE = (
    "SELECT id, name, lead, team, seat, cost, allowance, spent, answered, digest IS NOT NULL FROM people"
)


@dataclass(frozen=True)
class Person:
    """An analyst has a `seat` in a `team`, and may earn up to `allowance`. A lead has neither, and labels nothing."""

    id: int
    name: str
    lead: bool
    team: int
    seat: int
    cost: float
    allowance: float | None
    spent: float
    answered: int
    active: bool


class Project:
    """An open project. Any thread may use it, and other processes may have the same file open."""

    def __init__(self, path: AnyPath) -> None:
        self.path = Path(path)
        if not self.path.is_file() or not self.path.stat().st_size:
            raise TocsinError("no such project; make one with: tocsin triage create", path)
        self._database = open_database(path, KIND, MIGRATIONS, any_thread=True)
        self._log = Path(f"{self.path.resolve()}-wal")
        self._lock = threading.RLock()
        self.settings = Settings.model_validate_json(self.rows("SELECT settings FROM project")[0][0])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._database.execute(query, values).fetchall()

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """A transaction. One that is not `durable` survives a killed process, but perhaps not a power cut."""
        with self._lock:
            if not self._database.in_transaction:
                self._database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with transaction(self._database) as database:
                yield database

    def sync(self) -> None:
        """Make durable all that is committed. It takes no lock, so others work while the disk does."""
        with self._log.open("rb+") as log:
            os.fsync(log.fileno())

    @property
    def budget(self) -> float | None:
        """As it is now, so that a running desk follows a change."""
        return cast(float | None, self.rows("SELECT budget FROM project")[0][0])

    @cached_property
    def items(self) -> pl.DataFrame:
        """The table that the project was made from, as text. An item's number is its row, from 0."""
        return pl.concat(
            pl.read_parquet(io.BytesIO(row[0])) for row in self.rows("SELECT parquet FROM items")
        )

    @property
    def spent(self) -> float:
        return float(self.rows("SELECT total(spent) FROM people")[0][0])

    def set_budget(self, budget: float | None) -> None:
        """Set the whole budget. One below what is spent becomes that much, which stops the work."""
        check_amount(budget, "budget")
        with self.writing() as database:
            database.execute("UPDATE project SET budget = ?", (budget and max(budget, self.spent),))

    def class_number(self, name: str) -> int:
        classes = self.settings.classes
        if name not in classes:
            raise TocsinError(unknown("class", name, classes))
        return classes.index(name)

    def set_gold(self, item: int, label: str | None) -> None:
        """Settle an item's label, or with None open it again."""
        if not 0 <= item < self.items.height:
            raise TocsinError(f"found the item {item}; expected from 0 to {self.items.height - 1}")
        number = -1 if label is None else self.class_number(label)
        with self.writing() as database:
            database.execute("INSERT INTO gold (item, label, ruling) VALUES (?, ?, 1)", (item, number))

    def rulings(self) -> list[tuple[int, str]]:
        """The items that a lead has settled and not opened again, with their labels, the latest first."""
        found = self.rows(
            "SELECT item, label FROM gold WHERE id IN (SELECT max(id) FROM gold GROUP BY item) "
            "AND ruling AND label >= 0 ORDER BY id DESC"
        )
        return [(item, self.settings.classes[label]) for item, label in found]

    def people(self, where: str = "1", *values: object) -> list[Person]:
        found = self.rows(f"{_PEOPLE} WHERE {where} ORDER BY id", *values)
        return [Person(row[0], row[1], bool(row[2]), *row[3:9], bool(row[9])) for row in found]  # type: ignore[call-arg]

    def person(self, name: str) -> Person:
        if not (found := self.people("name = ?", name)):
            raise TocsinError(unknown("person", name, [each.name for each in self.people()]), self.path)
        return found[0]

    def holder(self, digest: str) -> Person | None:
        """Whose token has this digest."""
        return next(iter(self.people("digest = ?", digest)), None)

    def add(
        self, name: str, cost: float = 1, *, allowance: float | None = None, lead: bool = False
    ) -> Person:
        """Add an analyst or a lead. In an experiment, an analyst is assigned to a team at random."""
        name = name.strip()
        if not 0 < len(name) <= 100 or printable(name, one_line=True) != name:
            raise TocsinError(f"found the name {name!r:.120}; expected from 1 to 100 printable characters")
        check_amount(cost, "cost")
        check_amount(allowance, "allowance")
        with self.writing() as database:
            if self.people("name = ?", name):
                raise TocsinError(
                    f"{name!r} is already here; for a new link, run: tocsin triage token", self.path
                )
            team = seat = None
            if not lead:
                teams = [row[0] for row in self.rows("SELECT team FROM people WHERE NOT lead")]
                if len(teams) >= MAX_ANALYSTS:
                    raise TocsinError(f"a project has at most {MAX_ANALYSTS:,} analysts", self.path)
                design = self.settings.experiment
                team = design.team_of(len(teams), self.settings.seed) if design else 0
                seat = teams.count(team)
            database.execute(
                "INSERT INTO people (name, lead, team, seat, cost, allowance) VALUES (?, ?, ?, ?, ?, ?)",
                (name, lead, team, seat, cost, allowance),
            )
        return self.person(name)

    def add_many(
        self,
        costs: Iterable[tuple[str, float]] = (),
        *,
        count: int = 0,
        cost: float = 1,
        allowance: float | None = None,
        lead: bool = False,
    ) -> list[Person]:
        """Add each (name, cost), then `count` numbered participants at `cost`. If one is refused, none is added."""
        with self.writing():
            first = len(self.people("NOT lead")) + 1
            wanted = [*costs, *((f"participant-{number}", cost) for number in range(first, first + count))]
            return [self.add(name, price, allowance=allowance, lead=lead) for name, price in wanted]

    def set_digest(self, name: str, digest: str | None) -> None:
        """Replace a person's token. With None they are shut out, and their item goes back; their answers stay."""
        with self.writing() as database:
            person = self.person(name)
            database.execute("UPDATE people SET digest = ? WHERE id = ?", (digest, person.id))
            if digest is None:
                database.execute("DELETE FROM leases WHERE person = ?", (person.id,))


def check_amount(amount: float | None, what: str) -> None:
    if amount is not None and not 0 < amount < math.inf:
        raise TocsinError(f"found the {what} {amount:g}; expected a number above 0")
