"""The desk at work: lease an item, take an answer. Learning runs behind, so that no request waits for it."""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from tocsin.core.errors import TocsinError
from tocsin.core.files import AnyPath
from tocsin.core.tables import filled_rows
from tocsin.core.tables.cells import type_columns
from tocsin.core.times import iso
from tocsin.triage.consensus.answers import DECLINED
from tocsin.triage.desk.creatures import Creatures
from tocsin.triage.desk.project import Person, Project
from tocsin.triage.desk.team_state import TeamState
from tocsin.triage.features import feature_columns, fit_encoder
from tocsin.triage.pool import Pool

log = logging.getLogger("tocsin")
_HOLD_BACK = 0.5
_REST, _PAUSE = 9, 0.1  # learning takes at most a tenth of the time, and leaves the rest to requests


class Conflict(TocsinError):
    """The request is well formed, but the desk's state forbids it."""


@dataclass(frozen=True)
class Task:
    """An item on lease. It has `fields` (pairs of column and text) or, in an experiment, a `creature`."""

    lease: str
    item: int
    expires: str
    fields: list[tuple[str, str]]
    creature: list[float] | None
    round: int
    sitting: int | None


@dataclass(frozen=True)
class Turn:
    """A task, or why there is none: `wait` (ask again), `rest` (until a time), `spent` or `done`.

    With `spent`, `limit` says which cannot pay for another answer: the analyst's `allowance`, or the `budget`.
    """

    state: Literal["task", "wait", "rest", "spent", "done"]
    task: Task | None = None
    until: str | None = None
    limit: Literal["allowance", "budget"] | None = None


@dataclass(frozen=True)
class Receipt:
    """The answer is on disk. `revealed` is the item's label, where the analyst is to learn from it."""

    item: int
    label: str | None
    repeated: bool
    revealed: str | None


class Desk:
    """A project ready to serve. Inside `with`, a thread keeps learning; outside it, call `refresh`."""

    def __init__(self, path: AnyPath) -> None:
        self.project = Project(path)
        settings, items = self.project.settings, self.project.items
        self.creatures = Creatures.of(items) if settings.experiment else None
        if self.creatures:
            self.encoder, features = None, self.creatures.features
        elif settings.features:
            self.encoder, features = fit_encoder(feature_columns(type_columns(items[settings.features]), []))
        else:
            self.encoder, features = None, np.zeros((items.height, 1))
        self.pool = Pool(features, settings.seed)
        self._shown = items[settings.shown].fill_null("").rechunk()
        self._states: dict[int, TeamState] = {}
        self._states_lock = threading.Lock()
        self._news, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep_learning, daemon=True)
        self.team_state(0)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.set()
        self._news.set()
        if self._thread.is_alive():
            self._thread.join()
        self.project.close()

    def team_state(self, team: int) -> TeamState:
        with self._states_lock:
            if team not in self._states:
                askable = self.creatures.askable if self.creatures else filled_rows(self.project.items)
                self._states[team] = TeamState(self.project, team, self.pool, askable)
            return self._states[team]

    def refresh(self) -> None:
        for state in list(self._states.values()):
            state.refresh()

    def fields(self, item: int) -> list[tuple[str, str]]:
        """The columns that analysts see, each with the item's text."""
        return list(zip(self._shown.columns, self._shown.row(item), strict=True))

    def _keep_learning(self) -> None:
        while not self._closing.is_set():
            self._news.wait(2)  # another process may have added an analyst
            self._news.clear()
            started = time.perf_counter()
            try:
                self.refresh()
            except Exception:
                log.exception("learning failed; items are handed out by the last plan, and answers are safe")
            self._closing.wait(max(_PAUSE, _REST * (time.perf_counter() - started)))

    def next_at_once(self, person: Person) -> Turn | None:
        """As `next`, or None where that would have to wait for learning."""
        state = self._states.get(person.team)
        return self._turn(person, state) if state else None

    def next(self, person: Person) -> Turn:
        """Lease an item to an analyst, or renew the lease that they hold."""
        if person.lead:
            raise Conflict("a lead does not label; add an analyst for that")
        state = self.team_state(person.team)
        turn = self._turn(person, state)
        if turn is None:  # the plan has run out, but it may only be stale
            state.refresh(force=True)
            turn = self._turn(person, state)
        if turn is not None:
            return turn
        others = "SELECT 1 FROM leases JOIN people ON id = person WHERE team = ? AND expires > ?"
        return Turn("wait" if self.project.rows(others, person.team, time.time()) else "done")

    def release(self, person: Person) -> None:
        """End an analyst's lease now, so that others may have its item and its part of the budget."""
        with self.project.writing(durable=False) as database:
            database.execute("UPDATE leases SET expires = 0 WHERE person = ?", (person.id,))

    def rests_until(self, person: Person) -> str | None:
        """When a participant's rest between two sittings ends, if it has not yet."""
        design = self.project.settings.experiment
        if not design or not (
            max(1, design.sitting_of(person.answered - 1))
            < design.sitting_of(person.answered)
            <= design.sittings
        ):
            return None
        [(last,)] = self.project.rows("SELECT max(answered) FROM answers WHERE person = ?", person.id)
        return iso(int((last + design.rest) * 1e6)) if time.time() < last + design.rest else None

    def _turn(self, person: Person, state: TeamState) -> Turn | None:
        with self.project.writing(durable=False) as database:
            person, now = self.project.people("id = ?", person.id)[0], time.time()
            if pause := self._pause(person, now):
                self.release(person)
                return pause
            held = self.project.rows(
                "SELECT lease, item, issued, expires FROM leases WHERE person = ?", person.id
            )
            if held and (held[0][3] > now or self._is_free(held[0][1], person, now, since=held[0][2])):
                lease, item, issued, _ = held[0]
            elif self._held_back(person, state, now):
                return Turn("wait")
            else:
                lease, item, issued = (
                    secrets.token_urlsafe(12),
                    next(self._offers(person, state, now), None),
                    now,
                )
            if item is None:
                database.execute("DELETE FROM leases WHERE person = ?", (person.id,))
                return None
            expires = now + self.project.settings.lease
            row = person.id, lease, item, self._price(person), issued, expires
            database.execute("INSERT OR REPLACE INTO leases VALUES (?, ?, ?, ?, ?, ?)", row)
        design = self.project.settings.experiment
        fields = [] if self.creatures else self.fields(item)
        creature = self.creatures.traits[item].tolist() if self.creatures else None
        sitting = design.sitting_of(person.answered) if design else None
        return Turn(
            "task", Task(lease, item, iso(int(expires * 1e6)), fields, creature, person.answered + 1, sitting)
        )

    def _practising(self, person: Person) -> bool:
        design = self.project.settings.experiment
        return design is not None and person.answered < design.practice

    def _price(self, person: Person) -> float:
        return 0.0 if self._practising(person) else person.cost

    def _pause(self, person: Person, now: float) -> Turn | None:
        """Why this analyst may not go on, if so."""
        design, price = self.project.settings.experiment, self._price(person) - 1e-9
        if design and design.sitting_of(person.answered) > design.sittings:
            return Turn("done")
        if until := self.rests_until(person):
            return Turn("rest", until=until)
        if person.allowance is not None and person.spent + price > person.allowance:
            return Turn("spent", limit="allowance")
        if (budget := self.project.budget) is None:
            return None
        if (left := budget - self.project.spent) < price:
            return Turn("spent", limit="budget")
        # Leases count against the budget. Where a lowered one cannot cover them all, the first answers are paid.
        leased = dict(self.project.rows("SELECT person, cost FROM leases WHERE expires > ?", now))
        return Turn("wait") if person.id not in leased and left - sum(leased.values()) < price else None

    def _held_back(self, person: Person, state: TeamState, now: float) -> bool:
        """Whether someone who is at the desk now is much better value."""
        worth = state.snapshot.worth
        if not self.project.settings.hold_back or person.seat >= len(worth):
            return False
        working = self.project.rows(
            "SELECT seat FROM leases JOIN people ON id = person WHERE expires > ?", now
        )
        return any(seat < len(worth) and worth[person.seat] < _HOLD_BACK * worth[seat] for (seat,) in working)

    def _offers(self, person: Person, state: TeamState, now: float) -> Iterator[int]:
        if self._practising(person):
            yield person.answered
        snapshot = state.snapshot
        while (item := snapshot.plan.take_for(person.seat)) is not None:
            if self._is_free(item, person, now, after=snapshot.seen):
                yield item
        while snapshot.spare:
            if self._is_free(item := snapshot.spare.pop(), person, now, after=0):
                yield item

    def _is_free(self, item: int, person: Person, now: float, *, after: int = 0, since: float = 0) -> bool:
        """No teammate holds the item, or has answered it `after` that answer and `since` that time."""
        return self._practising(person) or not self.project.rows(
            "SELECT 1 FROM leases JOIN people ON id = person WHERE item = ?1 AND team = ?2 AND expires > ?3 "
            "UNION ALL SELECT 1 FROM answers CROSS JOIN people ON people.id = person WHERE item = ?1 "
            "AND (person = ?4 OR team = ?2 AND answers.id > ?5 AND answers.answered > ?6) LIMIT 1",
            *(item, person.team, now, person.id, after, since),
        )

    def answer(
        self,
        person: Person,
        lease: str,
        label: str | None,
        seconds: float | None = None,
        *,
        correct: bool = False,
    ) -> Receipt:
        """Store an answer, or with None a refusal. A repeat counts once; another label needs `correct`."""
        receipt = self._record(person, lease, label, seconds, correct)
        self._news.set()
        self.project.sync()
        return receipt

    def _record(
        self, person: Person, lease: str, label: str | None, seconds: float | None, correct: bool
    ) -> Receipt:
        number = DECLINED if label is None else self.project.class_number(label)
        classes = self.project.settings.classes
        with self.project.writing(durable=False) as database:
            person, now = self.project.people("id = ?", person.id)[0], time.time()
            earlier = self.project.rows(
                "SELECT item, label, round, issued, revealed FROM answers WHERE lease = ? AND person = ? "
                "ORDER BY id DESC LIMIT 1",
                *(lease, person.id),
            )
            if earlier:
                (item, before, turn, issued, revealed), cost = earlier[0], 0.0
                if before == number:
                    return Receipt(item, label, True, None if revealed is None else classes[revealed])
                if self.creatures or revealed is not None:
                    saved = "skipped" if before == DECLINED else classes[before]
                    raise Conflict(f"your first answer ({saved}) was saved, and can no longer be changed")
                if not correct:
                    raise Conflict(
                        'this item has another answer of yours; to change it, send "correct": true'
                    )
            else:
                item, cost, issued = self._redeem(person, lease, now)
                turn, revealed = person.answered + 1, self._reveal(person, item)
            row = lease, person.id, item, number, cost, turn, issued, now, seconds, revealed
            database.execute("INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        return Receipt(item, label, False, None if revealed is None else classes[revealed])

    def _redeem(self, person: Person, lease: str, now: float) -> tuple[int, float, float]:
        """Close a lease and pay for it. Late work still counts, if the budget has room."""
        query = "SELECT item, cost, issued, expires FROM leases WHERE person = ? AND lease = ?"
        if not (held := self.project.rows(query, person.id, lease)):
            raise Conflict("you hold no such lease; ask for the next item")
        item, cost, issued, expires = held[0]
        if self._pause(person, now):
            why = "the lease ran out" if expires <= now else "the budget was lowered"
            raise Conflict(f"{why}, and what is left of the budget cannot pay for this answer")
        self.project.rows("DELETE FROM leases WHERE person = ?", person.id)
        self.project.rows(
            "UPDATE people SET spent = spent + ?, answered = answered + 1 WHERE id = ?", cost, person.id
        )
        return item, cost, issued

    def _reveal(self, person: Person, item: int) -> int | None:
        design = self.project.settings.experiment
        if design and self.creatures:
            return int(self.creatures.truth[item]) if design.feedback or self._practising(person) else None
        return self._states[person.team].snapshot.settled.get(item) if person.team in self._states else None
