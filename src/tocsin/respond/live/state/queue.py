"""What a watcher has raised, as an analyst works through it: ranked, searched, and a page at a time."""

import json
from dataclasses import dataclass
from typing import Generic, TypeVar

from tocsin.core.errors import TocsinError, unknown
from tocsin.respond.incidents.correlation import OPEN_FOR
from tocsin.respond.incidents.incident import Incident
from tocsin.respond.live.record import Record
from tocsin.respond.live.state.snapshot import case_from
from tocsin.respond.live.state.store import INCIDENT_OF, Store

T = TypeVar("T")
MOST_DECISIONS = 100  # of one incident

# SQLite takes `mark` from the row that gives the maximum.
_MARKS = (
    f"WITH marks AS MATERIALIZED (SELECT {INCIDENT_OF} AS id, mark, max(id) AS last FROM decision "
    "INDEXED BY marked WHERE mark IS NOT NULL GROUP BY 1), reviewed AS (SELECT id FROM marks WHERE id AND NOT "
    f"EXISTS (SELECT 1 FROM decision WHERE {INCIDENT_OF} = +marks.id AND decision.id > marks.last)) "
)
VIEWS = {
    "open": "id NOT IN reviewed",
    "true": "id IN (SELECT id FROM marks WHERE mark = 'true')",
    "false": "id IN (SELECT id FROM marks WHERE mark = 'false')",
    "all": "1",
}
ORDERS = {"rank": "urgent DESC, on_ladder, weight DESC, id DESC", "newest": "id DESC"}
# The first test is quick, and the second leaves out the names of fields.
_HOLDS = (
    "(:text = '' OR id = :text OR instr(lower(body), lower(:escaped)) AND EXISTS (SELECT 1 FROM json_tree(body) "
    "WHERE type = 'text' AND instr(lower(atom), lower(:text))))"
)


@dataclass(frozen=True)
class Found(Generic[T]):
    """A page of `rows`, out of the `total` that match."""

    total: int
    rows: list[T]


@dataclass(frozen=True)
class Queued:
    """An incident with its decisions, oldest first. It is `open` until its latest alarm is marked.

    An `ongoing` one may still take in evidence.
    """

    incident: Incident
    decisions: list[Record]
    open: bool
    ongoing: bool


def no_incident(id: int) -> str:
    return f"there is no incident {id}; `tocsin manage incidents` lists them"


def _search(text: str, offset: int, limit: int) -> dict[str, object]:
    text = text.strip()
    return {"text": text, "escaped": json.dumps(text)[1:-1], "offset": offset, "limit": limit}


def counts(store: Store) -> dict[str, int]:
    """How many incidents each view has."""
    each = ", ".join(f"(SELECT count(*) FROM incident WHERE {test})" for test in VIEWS.values())
    return dict(zip(VIEWS, store.db.execute(f"{_MARKS} SELECT {each}").fetchone(), strict=True))


def incidents(
    store: Store, view: str = "open", search: str = "", order: str = "rank", offset: int = 0, limit: int = 25
) -> Found[Queued]:
    """The incidents of a view: `open`, `true`, `false` or `all`. `search` is an id, or a part of any name or line.

    By `rank`, the urgent come first, then those that only led to a notice, and within each the weightiest.
    """
    for name, value, allowed in (("view", view, VIEWS), ("order", order, ORDERS)):
        if value not in allowed:
            raise TocsinError(unknown(name, value, allowed))
    among, values = f"FROM incident WHERE {VIEWS[view]} AND {_HOLDS}", _search(search, offset, limit)
    (total,) = store.db.execute(f"{_MARKS} SELECT count(*) {among}", values).fetchone()
    query = f"{_MARKS} SELECT id {among} ORDER BY {ORDERS[order]} LIMIT :limit OFFSET :offset"
    return Found(total, [incident(store, id) for (id,) in store.db.execute(query, values).fetchall()])


def incident(store: Store, id: int) -> Queued:
    """One incident. Its `verdict` is the mark of its latest marked alarm, or `unreviewed`."""
    query = "SELECT body FROM incident WHERE id = ?"
    if not (row := store.db.execute(query, (min(id, 2**62),)).fetchone()):
        raise TocsinError(no_incident(id), store.folder)
    case, own = case_from(row[0]), f"FROM decision WHERE {INCIDENT_OF} = ?"
    latest = store.db.execute(
        f"SELECT body, mark {own} ORDER BY id DESC LIMIT ?", (id, MOST_DECISIONS)
    ).fetchall()
    mark = store.db.execute(f"SELECT mark {own} AND +mark IS NOT NULL ORDER BY id DESC", (id,)).fetchone()
    case.incident.verdict = mark[0] if mark else "unreviewed"
    return Queued(
        case.incident,
        [Record.from_json(body) for body, _ in reversed(latest)],
        open=not (latest and latest[0][1]),
        ongoing=store.clock() - case.alarmed < OPEN_FOR,
    )


def decision(store: Store, id: int) -> Record | None:
    row = store.db.execute("SELECT body FROM decision WHERE id = ?", (id,)).fetchone()
    return Record.from_json(row[0]) if row else None


def decisions(
    store: Store, search: str = "", offset: int = 0, limit: int = 25
) -> Found[tuple[Record, str | None]]:
    """Decisions with their marks, the latest first."""
    among, values = f"FROM decision WHERE {_HOLDS}", _search(search, offset, limit)
    (total,) = store.db.execute(f"SELECT count(*) {among}", values).fetchone()
    rows = store.db.execute(f"SELECT body, mark {among} ORDER BY id DESC LIMIT :limit OFFSET :offset", values)
    return Found(total, [(Record.from_json(body), mark) for body, mark in rows])
