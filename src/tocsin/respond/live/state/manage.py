"""Looking into a watcher's state and correcting it, whether or not the watcher is running."""

import ipaddress
import json
import shutil
import sqlite3
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from tocsin.core.config import validate
from tocsin.core.database import transaction
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.units import DAY, format_duration
from tocsin.identify.names import MAX_NAME_LENGTH, folded
from tocsin.respond.incidents.incident import Incident
from tocsin.respond.learning.crossfit import AFTER, BEFORE
from tocsin.respond.live.config import Nftables
from tocsin.respond.live.record import BLOCK, MANUAL, UNBLOCK, Record, target_of
from tocsin.respond.live.sinks.firewall import Firewall
from tocsin.respond.live.state import queue, requests
from tocsin.respond.live.state.budget import false_alarms
from tocsin.respond.live.state.store import HEARTBEAT, INCIDENT_OF, Store, is_locked
from tocsin.respond.policy.model import Policy
from tocsin.respond.policy.tuning import Mute, Tuning
from tocsin.respond.windows import IGNORE, INTRUSION, QUIET, Window, stamp

PATIENCE = 5.0  # seconds to wait for a running watcher
_BLOCK = "source, action, decision, until"


@dataclass(frozen=True)
class Block:
    source: str
    action: str
    decision: int
    until: str


@dataclass(frozen=True)
class StoredPolicy:
    """`origin` is "file" or "adapted"."""

    id: int
    made: str
    origin: str
    active: bool


def around(record: Record, kind: str) -> Window:
    """The episode that an alarm belongs to."""
    return Window(record.seconds - BEFORE, record.seconds + AFTER, kind, source=record.source)


def _overlap(one: str, other: str) -> bool:
    return one == other or (
        "/" in one + other and ipaddress.ip_network(one).overlaps(ipaddress.ip_network(other))
    )


def _blocks(rows: sqlite3.Cursor) -> list[Block]:
    return [Block(source, action, decision, stamp(round(until))) for source, action, decision, until in rows]


@lru_cache(4)  # the console asks every few seconds
def _policy_from(text: str, folder: Path) -> Policy:
    return Policy.from_dict(json.loads(text), folder)


class State(Store):
    """A watcher's state folder. A running watcher takes up changes within a second."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.close()
        if isinstance(error, sqlite3.DatabaseError):
            with self.explaining():
                raise error

    def status(self) -> dict[str, Any]:
        """What the watcher last saved, with what has been changed since, and whether it is `running`.

        `saved` is when, in Unix seconds.
        """
        status, now = {"faults": [], **self.get("status", {}), "running": is_locked(self.folder)}, time.time()
        if status["running"] and not status.get("stopped") and now - status.get("saved", now) > 2 * HEARTBEAT:
            status["faults"].append(
                "the watcher has stopped saving its state: the disk is full, or it is stuck"
            )
        if "false_alarms" in status:
            status["false_alarms"] = vars(false_alarms(self, self.policy(), self.clock()))
        windows = [window for window in self.maintenance().values() if window.end > now]
        return status | {
            "healthy": int(status["running"] and not status["faults"]),
            "replay": self.get("replay", False),
            "blocks": self.latest_blocks(limit=0).total,
            "maintenance": [window.to_dict() for window in windows],
            "in_maintenance": any(window.start <= now for window in windows),
            "muted": self.muted(),
            "adaptation_paused": self.get("paused"),
        }

    def alarms(self, limit: int = 50, since: float = float("-inf")) -> list[tuple[Record, str | None]]:
        """The latest decisions, oldest first, each with its mark."""
        query = "SELECT body, mark FROM decision WHERE seconds >= ? ORDER BY id DESC LIMIT ?"
        return [(Record.from_json(body), mark) for body, mark in self.db.execute(query, (since, limit))][::-1]

    def incidents(self, limit: int = 50, only: int | None = None) -> list[Incident]:
        """The latest incidents, oldest first, or `only` one. `queue` ranks and searches them."""
        if only is not None:
            return [queue.incident(self, only).incident]
        return [own.incident for own in queue.incidents(self, "all", order="newest", limit=limit).rows][::-1]

    def mark(self, decision: int, true: bool | None) -> list[Block]:
        """Say whether an alarm was a real intrusion, for the next learning; None clears the mark.

        A false one's blocks are lifted, and returned.
        """
        missing = f"there is no alarm {decision}; `tocsin manage alarms` lists them"
        return self._mark("id = :id", decision, true, missing)

    def mark_incident(self, incident: int, true: bool | None, until: int = 2**62) -> list[Block]:
        """Mark all of an incident's alarms, or those up to the decision `until`, the last that was looked at."""
        missing = queue.no_incident(incident)
        return self._mark(f"{INCIDENT_OF} = :id AND id <= {until:d}", incident, true, missing)

    def _mark(self, which: str, id: int, true: bool | None, missing: str) -> list[Block]:
        alarms = f"{which} AND json_extract(body, '$.kind') = 'alarm'"
        values = {"id": min(id, 2**62), "mark": None if true is None else str(true).lower()}
        if not self.db.execute(f"UPDATE decision SET mark = :mark WHERE {alarms}", values).rowcount:
            raise TocsinError(missing, self.folder)
        if true is not False:
            return []
        query = f"SELECT DISTINCT json_extract(body, '$.source') FROM decision WHERE {alarms}"
        blocked, lifted = {block.source for block in self.blocks()}, []
        for (source,) in self.db.execute(query, values).fetchall():
            if source in blocked:
                lifted += self.unblock(source)
            elif source and is_locked(self.folder):
                requests.leave(self.folder, requests.FORGIVE, source)
        return lifted

    def _in_force(self, select: str, search: str, rest: str = "") -> sqlite3.Cursor:
        """Without the blocks that a stopped watcher has been asked to lift."""
        lifted = [order.source for order in requests.waiting(self.folder).values() if order.action == UNBLOCK]
        return self.db.execute(
            f"SELECT {select} FROM block WHERE until > ? AND instr(source, ?) AND NOT ? "
            f"AND source NOT IN (SELECT value FROM json_each(?)) {rest}",
            (time.time(), search.strip().lower(), None in lifted, json.dumps(lifted)),
        )

    def blocks(self, search: str = "") -> list[Block]:
        """The blocks in force whose address holds this text, oldest first."""
        return _blocks(self._in_force(_BLOCK, search, "ORDER BY decision"))

    def latest_blocks(self, search: str = "", offset: int = 0, limit: int = 25) -> queue.Found[Block]:
        rows = self._in_force(_BLOCK, search, f"ORDER BY decision DESC LIMIT {limit:d} OFFSET {offset:d}")
        return queue.Found(self._in_force("count(*)", search).fetchone()[0], _blocks(rows))

    def _ask(self, action: str, source: str | None = None, seconds: float = 0.0) -> bool:
        """Leave a request, and say whether a running watcher has taken it."""
        path, deadline = requests.leave(self.folder, action, source, seconds), time.monotonic() + PATIENCE
        while path.exists() and is_locked(self.folder) and time.monotonic() < deadline:
            time.sleep(0.02)
        return not path.exists()

    def _require_watcher(self) -> None:
        if not is_locked(self.folder):
            raise TocsinError("no watcher is running on this state", self.folder)

    def block(self, address: str, seconds: float | None = None) -> Record:
        """Have the watcher block an address or a range, under its guards; by default for as long as its policy does."""
        source, (last,) = (
            target_of(address),
            self.db.execute("SELECT coalesce(max(id), 0) FROM decision").fetchone(),
        )
        self._require_watcher()
        if seconds is not None and not 1 <= seconds <= 3650 * DAY:
            raise TocsinError(f"found {format_duration(seconds)}; a block lasts from 1 s to ten years")
        self._ask(BLOCK, source, seconds or self.policy().block_seconds)
        deadline, query = time.monotonic() + PATIENCE, "SELECT body FROM decision WHERE id > ? AND +settled"
        while time.monotonic() < deadline:
            for (body,) in self.db.execute(query, (last,)).fetchall():
                if (record := Record.from_json(body)).kind == MANUAL and record.source == source:
                    return record
            time.sleep(0.02)
        raise TocsinError(
            "the watcher has the request, but has not answered; see `tocsin manage status`", self.folder
        )

    def unblock(self, address: str | None = None) -> list[Block]:
        """Lift the blocks and limits on an address or a range, or on all, and return them.

        This takes neither a running watcher nor room on the disk.
        """
        source, held = None if address is None else target_of(address), self.blocks()
        lifted = {(block.source, block.action): block for block in held if source in (None, block.source)}
        firewall = Firewall(Nftables(table=table)) if (table := self.get("nftables")) else None
        try:
            # The kernel may hold what the watcher could not yet save.
            found = firewall.held(self.get("watcher")) if firewall else []
        except TocsinError as error:
            if lifted and not (is_locked(self.folder) and self.status().get("enforcing")):
                raise TocsinError(
                    f"with no watcher to do it, this takes root or CAP_NET_ADMIN: {error}"
                ) from error
            found = []
        found = [pair for pair in found if source in (None, pair[0])]
        if source and not lifted and not found and shutil.disk_usage(self.folder).free > 2**20:
            within = "".join(f", but {b.source} is" for b in held if _overlap(b.source, source))
            raise TocsinError(
                f"{source} is not blocked{within}; `tocsin manage blocks` lists what is", self.folder
            )
        self._ask(UNBLOCK, source)
        if firewall:
            firewall.lift(found)
        return list(({pair: Block(*pair, 0, "") for pair in found} | lifted).values())

    def reload(self) -> None:
        """Have the watcher read its configuration and policy again, as SIGHUP does."""
        self._require_watcher()
        if not self._ask(requests.RELOAD):
            raise TocsinError("the watcher has the request, but has not answered", self.folder)
        if refusal := self.status().get("reload_refused"):
            raise TocsinError(refusal)

    def covering(self, address: str) -> list[Block]:
        """The blocks on an address, on a range around it, or within it."""
        source = target_of(address)
        near = self.blocks("" if "/" in source else source) + self.blocks("/")
        return [block for block in dict.fromkeys(near) if _overlap(block.source, source)]

    def why(self, address: str) -> tuple[list[Block], list[tuple[Record, str | None]]]:
        """The blocks that cover an address, and the latest decisions on it or behind those, with their marks."""
        source, blocks = target_of(address), self.covering(address)
        sources = json.dumps([source, *(block.source for block in blocks)])
        query = (
            "SELECT body, mark FROM decision WHERE json_extract(body, '$.source') IN (SELECT value FROM json_each(?)) "
            "ORDER BY id DESC LIMIT 10"
        )
        return blocks, [(Record.from_json(body), mark) for body, mark in self.db.execute(query, (sources,))][
            ::-1
        ]

    def tuning(self) -> Tuning:
        """The mutes, and the rules that always alarm."""
        lists: dict[str, list[object]] = {}
        for kind, body in self.db.execute("SELECT * FROM tuning ORDER BY 1, 2"):
            lists.setdefault(kind, []).append(json.loads(body))
        return validate(lists, Tuning, self.folder)

    def muted(self) -> list[str]:
        return [str(mute) for mute in self.tuning().muted]

    def _seen(self, kind: str, name: str | None, force: bool) -> None:
        """A name that was never seen is most likely mistyped."""
        seen = [
            text for (text,) in self.db.execute("SELECT text FROM name WHERE kind LIKE ? || '%'", (kind,))
        ]
        same = str if kind == "signature" else folded
        if name and not force and same(name[:MAX_NAME_LENGTH]) not in map(same, seen):
            raise TocsinError(
                unknown(kind, name, seen).partition(" Allowed:")[0] + " --force takes it anyway"
            )

    def mute(
        self,
        signature: str | None = None,
        force: bool = False,
        *,
        host: str | None = None,
        user: str | None = None,
        seconds: float | None = None,
    ) -> None:
        """Stop a signature from counting; only on a `host` or for a `user`, and only for so many `seconds`."""
        until = seconds and datetime.fromtimestamp(round(min(time.time() + seconds, 2**37)), UTC)
        mute = validate({"signature": signature, "host": host, "user": user, "until": until}, Mute)
        for kind, name in (("signature", signature), ("host", host), ("user", user)):
            self._seen(kind, name, force)
        body = mute.model_dump_json() if host or user or until else json.dumps(signature)
        with transaction(self.db):
            self._drop_mutes(signature, host, user)
            self.db.execute("INSERT INTO tuning VALUES ('muted', ?)", (body,))

    def _drop_mutes(self, *named: str | None) -> int:
        dropped = 0
        for row, body in self.db.execute("SELECT rowid, body FROM tuning WHERE kind = 'muted'").fetchall():
            own = json.loads(body)
            if named == (
                (own, None, None) if isinstance(own, str) else (own["signature"], own["host"], own["user"])
            ):
                dropped += self.db.execute("DELETE FROM tuning WHERE rowid = ?", (row,)).rowcount
        return dropped

    def unmute(
        self, signature: str | None = None, *, host: str | None = None, user: str | None = None
    ) -> None:
        if not self._drop_mutes(signature, host, user):
            asked = validate({"signature": signature, "host": host, "user": user}, Mute)
            raise TocsinError(unknown("mute", str(asked), self.muted()))

    def always(self, signature: str, on: bool = True, force: bool = False) -> None:
        """Make a rule alarm whenever it fires, or with `on` false, no longer."""
        if on:
            self._seen("signature", signature, force)
            self.db.execute("REPLACE INTO tuning VALUES ('always', ?)", (json.dumps(signature),))
        elif signature not in (rules := self.tuning().always):
            raise TocsinError(unknown("rule that always alarms", signature, rules))
        else:
            self.db.execute("DELETE FROM tuning WHERE kind = 'always' AND body = ?", (json.dumps(signature),))

    def maintenance(self) -> dict[int, Window]:
        """The maintenance windows by number. Events in one are neither judged nor learned from."""
        return {
            id: Window(start, end, IGNORE) for id, start, end in self.db.execute("SELECT * FROM maintenance")
        }

    def declare_maintenance(self, start: float, end: float) -> int:
        if end <= start:
            raise TocsinError(
                f"the window ends at {stamp(end)}, which is not after its start at {stamp(start)}"
            )
        return int(
            self.db.execute("INSERT INTO maintenance VALUES (NULL, ?, ?)", (start, end)).lastrowid or 0
        )

    def cancel_maintenance(self, number: int) -> None:
        if not self.db.execute("DELETE FROM maintenance WHERE id = ?", (min(number, 2**62),)).rowcount:
            raise TocsinError(unknown("maintenance window", number, self.maintenance()))

    def labels(self) -> list[Window]:
        """The marks and maintenance windows, as incidents for `learn`."""
        marked = self.db.execute("SELECT body, mark FROM decision WHERE mark IS NOT NULL")
        windows = [
            around(Record.from_json(body), INTRUSION if mark == "true" else QUIET) for body, mark in marked
        ]
        return windows + list(self.maintenance().values())

    def policies(self) -> list[StoredPolicy]:
        active = self.get("active policy")
        rows = self.db.execute("SELECT id, made, origin FROM policy ORDER BY id")
        return [StoredPolicy(id, made, origin, id == active) for id, made, origin in rows]

    def policy(self, number: int | None = None) -> Policy:
        """A stored policy, by default the one in force."""
        number = self.get("active policy") if number is None else min(number, 2**62)
        row = self.db.execute("SELECT body FROM policy WHERE id = ?", (number,)).fetchone()
        if row is None:
            raise TocsinError(
                unknown("policy", number, [policy.id for policy in self.policies()]), self.folder
            )
        return _policy_from(row[0], self.folder)

    def add_policy(self, policy: Policy, origin: str, made: float) -> int:
        """Keep a policy, and put it in force."""
        with transaction(self.db):
            row = (stamp(round(made)), origin, json.dumps(policy.to_dict()))
            number = int(self.db.execute("INSERT INTO policy VALUES (NULL, ?, ?, ?)", row).lastrowid or 0)
            self.set("active policy", number)
            if origin == "file":
                self.set("file policy", number)
                self.set("paused", False)
        return number

    def rollback(self, number: int | None = None) -> int:
        """Put an earlier policy in force, by default the one before, and pause adaptation until `resume`."""
        with transaction(self.db):
            earlier = [policy.id for policy in self.policies() if policy.id < self.get("active policy")]
            if number is None and not earlier:
                raise TocsinError("there is no earlier policy", self.folder)
            number = earlier[-1] if number is None else number
            self.policy(number)
            self.set("active policy", number)
            self.set("paused", True)
        return number

    def resume(self) -> None:
        self.set("paused", False)
