"""Saving an engine's state, and bringing it back.

Small arrays are written whole. The rows of a table are appended as they change, and written afresh once the
changes outweigh the table.
"""

import json
from dataclasses import fields
from typing import Any

import numpy as np

from tocsin.core.units import DAY
from tocsin.identify.encode import Encoder
from tocsin.identify.records import joined
from tocsin.identify.table import Table
from tocsin.respond.engine import Engine
from tocsin.respond.incidents.correlation import OPEN_FOR, Case
from tocsin.respond.incidents.incident import Incident
from tocsin.respond.incidents.trail import REMEMBERED
from tocsin.respond.live.state import format_1
from tocsin.respond.live.state.store import Store, pack, unpack
from tocsin.respond.policy.model import Policy

IDLE = 90 * DAY
_OF_ADDRESSES = (
    ".beliefs",
    ".sources",
    ".failing",
    ".visitors",
    ".web",
    ".addresses",
    "ranges",
    ".offenders",
)  # the tables that strangers can fill
_TRAIL = "trail"
_UNSAVED_NAMES = "detail"  # an alert's own text only matters to its incident, which keeps it


def _parts(engine: Engine) -> dict[str, dict[str, Any]]:
    terms = {name: term.state for name, term in engine.detector.terms.items()}
    terms |= {"guard": engine.decider.guard.state} if engine.decider.guard else {}
    return {"clock": engine.intake.clock.state, "ladder": {"beliefs": engine.decider.ladder.beliefs}, **terms}


def _flat(engine: Engine) -> dict[str, Any]:
    return {f"{part}.{name}": held for part, state in _parts(engine).items() for name, held in state.items()}


def load_names(store: Store) -> Encoder:
    encoder = Encoder()
    for kind, names in encoder.names.items():
        for key, text in store.db.execute(
            "SELECT number, text FROM name WHERE kind = ? ORDER BY rowid", (kind,)
        ):
            names.add(key, text)
        names.changed = None if kind == _UNSAVED_NAMES else set()
    return encoder


def _save_names(store: Store, encoder: Encoder) -> None:
    for kind, names in encoder.names.items():
        changed, texts = names.changed or (), names.texts
        gone = ((kind, key) for key in changed if key not in texts)
        store.db.executemany("DELETE FROM name WHERE kind = ? AND number = ?", gone)
        store.db.executemany(
            "REPLACE INTO name VALUES (?, ?, ?)", ((kind, k, texts[k]) for k in changed if k in texts)
        )


def _start_afresh(store: Store, name: str, size: int, anyway: bool = False) -> bool:
    (written,) = store.db.execute("SELECT total(size + 100) FROM keyed WHERE name = ?", (name,)).fetchone()
    if afresh := anyway or written > 2 * size + 20_000:
        store.db.execute("DELETE FROM keyed WHERE name = ?", (name,))
    return bool(afresh)


def _add_rows(store: Store, name: str, arrays: dict[str, Any]) -> None:
    row = name, len(arrays["rows"]), pack(arrays)
    store.db.execute("INSERT INTO keyed (name, size, arrays) VALUES (?, ?, ?)", row)


def case_json(case: Case) -> str:
    return json.dumps(
        {own.name: getattr(case, own.name) for own in fields(case)} | {"incident": case.incident.stored()}
    )


def case_from(text: str) -> Case:
    stored = json.loads(text)
    return Case(**{**stored, "incident": Incident.restore(stored["incident"])})


def _forget_idle(table: Table, before: float) -> None:
    """Drop the rows last used before this time, once they are enough to be worth writing the table afresh."""
    worth = table.index["worth"][1 : len(table) + 1]
    idle = (worth > 0) & (worth < before)  # what a policy put there has no time
    if idle.sum() > max(1000, len(table) / 8):
        kept = np.append(0, 1 + np.flatnonzero(~idle))
        index = table.index.take(kept)
        index[0]["next"], index[0]["bucket"] = len(kept), 0
        table.apply([{"slots": np.arange(len(kept)), "index": index, "rows": table.rows.take(kept)}])
        table.is_new = True


def save(store: Store, engine: Engine) -> None:
    """Write the state, inside the caller's transaction. Call `saved` once that has committed."""
    _save_names(store, engine.encoder)
    decider, arrays = engine.decider, {}
    for name, held in _flat(engine).items():
        if isinstance(held, Table) and name.endswith(_OF_ADDRESSES):
            _forget_idle(held, engine.intake.clock.now - IDLE)
        if not isinstance(held, Table):
            arrays[name] = held
        elif len((changes := held.changes(_start_afresh(store, name, len(held), held.is_new)))["slots"]) > 1:
            _add_rows(store, name, changes)
    since = (
        0 if _start_afresh(store, _TRAIL, REMEMBERED, not len(decider.trail)) else store.get("events seen", 0)
    )
    if len(trail := decider.trail[np.searchsorted(decider.trail["number"], since) :]):
        _add_rows(store, _TRAIL, {"rows": trail})
    store.set("events seen", decider.events_seen)
    store.set("engine clock", engine.intake.clock.now)
    store.set("last incident", decider.correlator.last_id)
    store.db.execute("REPLACE INTO engine VALUES (1, ?)", (pack(arrays),))
    store.db.executemany(
        "REPLACE INTO incident VALUES (?, ?, ?, ?, ?, ?, ?)",
        (
            (id, c.opened, c.alarmed, c.rung >= 0, case_json(c), c.incident.urgent, c.incident.weight)
            for id, c in (decider.correlator.changed or {}).items()
        ),
    )


def saved(engine: Engine) -> None:
    engine.decider.correlator.changed = {}
    for names in engine.encoder.names.values():
        names.changed = None if names.changed is None else set()
    for held in _flat(engine).values():
        if isinstance(held, Table):
            held.saved()


def _rows(store: Store, name: str) -> list[dict[str, Any]]:
    return [
        unpack(data)
        for (data,) in store.db.execute("SELECT arrays FROM keyed WHERE name = ? ORDER BY id", (name,))
    ]


def restore(store: Store, policy: Policy) -> Engine:
    """The engine as it was last saved under this policy, or a new one."""
    engine = Engine(policy, encoder=load_names(store))
    decider, row = engine.decider, store.db.execute("SELECT arrays FROM engine").fetchone()
    decider.correlator.changed, arrays = {}, unpack(row[0]) if row else {}
    if format_1.wrote(arrays):
        format_1.migrate(store, engine, arrays, save)
        return engine
    for part, state in _parts(engine).items():
        for name, held in state.items():
            if not isinstance(held, Table):
                state[name] = arrays.get(f"{part}.{name}", held)
            elif changes := _rows(store, f"{part}.{name}"):
                held.apply(changes)
    decider.trail = joined(decider.trail, *(own["rows"] for own in _rows(store, _TRAIL)))[-REMEMBERED:]
    decider.events_seen, decider.correlator.last_id = (
        store.get("events seen", 0),
        store.get("last incident", 0),
    )
    query = "SELECT body FROM incident WHERE alarmed > ? ORDER BY alarmed, id"
    for (body,) in store.db.execute(query, (engine.intake.clock.now - 2 * OPEN_FOR,)):
        decider.correlator.admit(case_from(body))
    return engine
