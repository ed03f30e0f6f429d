"""The calls behind the pages of a watcher: its incidents, blocks, mutes, decisions and health."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import Field

from tocsin.console.folder import Folder
from tocsin.core.config import Config
from tocsin.core.units import parse_duration
from tocsin.report.respond.watching import condition, narrative
from tocsin.respond.incidents.incident import heaviest
from tocsin.respond.live import Record, State, watch
from tocsin.respond.live.state import budget, queue
from tocsin.respond.live.state.manage import Block
from tocsin.respond.live.state.store import DATABASE

PAGE, MOST_NAMES = 25, 100
Offset = Annotated[int, Query(ge=0, le=2**31)]
Id = Annotated[int, Field(ge=0, lt=2**62)]
Json = dict[str, Any]


class Mark(Config, defer_build=False):
    """A `true` of null clears the mark. With `incident`, all its alarms up to `alarm` are marked."""

    path: str
    alarm: Id
    true: bool | None
    incident: Id | None = None


class Unblock(Config, defer_build=False):
    path: str
    address: str


class Muting(Config, defer_build=False):
    """`length` is a duration such as `7d`. Without it, the mute stays."""

    path: str
    signature: str | None = None
    host: str | None = None
    user: str | None = None
    length: str | None = None


class Replay(Config, defer_build=False):
    log: str
    policy: str


def _decision(record: Record) -> Json:
    return {**vars(record), "summary": record.summary()}


def _row(queued: queue.Queued) -> Json:
    """An incident in the queue."""
    incident, names = queued.incident, ("hosts", "users", "addresses")
    acted = [own for own in queued.decisions if own.rung or own.withheld] or queued.decisions
    return {
        **{key: getattr(incident, key) for key in ("id", "start", "end", "weight", "verdict", "tactics")},
        **{key: getattr(queued, key) for key in ("open", "ongoing")},
        **{key: heaviest(getattr(incident, key))[:3] for key in names},
        "counts": {key: len(getattr(incident, key)) for key in names},
        "title": (chief := incident.chief_step()).signature,
        "host": chief.host,
        "urgent": chief.reason if incident.urgent else None,
        "response": acted[-1].summary() if acted else None,
    }


def watcher_api(folder: Folder) -> APIRouter:
    api = APIRouter()

    @contextmanager
    def opened(path: str) -> Iterator[State]:
        with folder.naming_files(), State(folder.find(path, "watcher").parent) as state:
            yield state

    @api.get("/watcher/summary")
    def summary(path: str) -> Json:
        """A watcher's condition, its status as `manage status` gives it, and the incidents in each view."""
        with opened(path) as state:
            status = state.status()
            return {"status": status, "condition": condition(status)._asdict(), "counts": queue.counts(state)}

    @api.get("/watcher")
    def watcher(path: str) -> Json:
        """A watcher's status, beliefs and false incidents over time, and its latest decisions and blocks."""
        with opened(path) as state:
            rate = (status := state.status()).get("false_alarms")
            return {
                "status": status,
                "running": status["running"],
                "trace": state.get("trace", []),
                "false_incidents": budget.by_hour(state, rate["marked_only"]) if rate else [],
                "alarms": [{**vars(record), "mark": mark} for record, mark in state.alarms()][::-1],
                "blocks": state.latest_blocks(limit=200).rows[::-1],
                "muted": status["muted"],
            }

    @api.get("/watcher/incidents")
    def incidents(
        path: str,
        view: Literal["open", "true", "false", "all"] = "open",
        search: str = "",
        order: Literal["rank", "newest"] = "rank",
        offset: Offset = 0,
    ) -> Json:
        """A page of the queue."""
        with opened(path) as state:
            found = queue.incidents(state, view, search, order, offset, PAGE)
        return {"total": found.total, "rows": [_row(own) for own in found.rows]}

    @api.get("/watcher/incident")
    def incident(path: str, id: int) -> Json:
        """An incident's story, its steps with their lines, the evidence on each name, its decisions and blocks."""
        with opened(path) as state:
            queued = queue.incident(state, id)
            sources = dict.fromkeys(own.source for own in queued.decisions if own.source)
            blocks = dict.fromkeys(block for source in sources for block in state.covering(source))
        own = queued.incident
        names = {key: getattr(own, key) for key in ("hosts", "users", "addresses")}
        return _row(queued) | {
            "story": narrative(own),
            "steps": [
                {**told, "seconds": step.seconds}
                for told, step in zip(own.to_dict()["steps"], own.in_order(), strict=True)
            ],
            "evidence": {
                key: [(name, weights[name]) for name in heaviest(weights)[:MOST_NAMES]]
                for key, weights in names.items()
            },
            "decisions": [_decision(record) for record in queued.decisions],
            "blocks": list(blocks),
        }

    @api.get("/watcher/decisions")
    def decisions(path: str, search: str = "", offset: Offset = 0) -> Json:
        """A page of decisions, the latest first."""
        with opened(path) as state:
            found = queue.decisions(state, search, offset, PAGE)
        return {"total": found.total, "rows": [_decision(own) | {"mark": mark} for own, mark in found.rows]}

    @api.get("/watcher/blocks")
    def blocks(path: str, search: str = "", offset: Offset = 0) -> Json:
        """A page of the blocks in force, the latest first, each with the decision behind it."""
        with opened(path) as state:
            found = state.latest_blocks(search, offset, PAGE)
            behind = [(own, queue.decision(state, own.decision)) for own in found.rows]
        return {
            "total": found.total,
            "rows": [vars(own) | {"why": why and _decision(why)} for own, why in behind],
        }

    @api.post("/watcher/marks")
    def mark(mark: Mark) -> Mark:
        """Mark an alarm or an incident true or false. A false one's blocks are lifted."""
        with opened(mark.path) as state:
            if mark.incident is None:
                state.mark(mark.alarm, mark.true)
            else:
                state.mark_incident(mark.incident, mark.true, mark.alarm)
        return mark

    @api.post("/watcher/unblock")
    def unblock(order: Unblock) -> list[Block]:
        """Lift the blocks on an address or a range."""
        with opened(order.path) as state:
            return state.unblock(order.address)

    @api.get("/watcher/mutes")
    def mutes(path: str) -> list[Json]:
        """The mutes that were made with `manage` or here."""
        with opened(path) as state:
            muted = state.tuning().muted
        return [{"signature": own} if isinstance(own, str) else own.model_dump() for own in muted]

    @api.post("/watcher/mute")
    def mute(order: Muting) -> Muting:
        """Stop a signature from counting, or all of one host's or user's."""
        seconds = parse_duration(order.length) if order.length else None
        with opened(order.path) as state:
            state.mute(order.signature, force=True, host=order.host, user=order.user, seconds=seconds)
        return order

    @api.post("/watcher/unmute")
    def unmute(order: Muting) -> Muting:
        """Withdraw a mute."""
        with opened(order.path) as state:
            state.unmute(order.signature, host=order.host, user=order.user)
        return order

    @api.post("/replays")
    def replay(order: Replay) -> str:
        """Replay a log into a new state beside it, as `watch --replay` does. Gives the watcher's path."""
        with folder.naming_files():
            log, policy = folder.find(order.log, "log"), folder.policy(order.policy)
            state = log.with_name(f"{log.name}.{policy.stem}.state")
            if state.exists() or state.is_symlink():
                folder.find(str(state / DATABASE), "watcher")
            watch(policy, log, replay=True, state=state)
        return (state / DATABASE).relative_to(folder.root).as_posix()

    return api
