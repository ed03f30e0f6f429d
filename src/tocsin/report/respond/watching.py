"""A watcher's status, and why an address is blocked, for a person to read."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from tocsin.core.units import format_duration
from tocsin.respond.live.record import Record
from tocsin.respond.live.state.budget import FalseAlarms
from tocsin.respond.live.state.manage import Block
from tocsin.respond.windows import stamp


def status_lines(status: Mapping[str, Any]) -> list[str]:
    mode = "enforcing" if status.get("enforcing") else "in a dry run"
    if status["running"]:
        lines = [f"The watcher is running, {mode}, and {'healthy' if status['healthy'] else 'NOT healthy'}."]
    else:
        end = "It was stopped" if status.get("stopped") else "It is dead; it was last alive"
        lines = [f"No watcher is running. {end} at {stamp(int(status.get('saved', 0)))}."]
    lines += [f"  ! {fault}" for fault in status["faults"]]
    made = ", ".join(f"{count:,} {action}" for action, count in status.get("decisions", {}).items())
    waiting = ", ".join(
        f"{count:,} for {name}" for name, count in status.get("undelivered", {}).items() if count
    )
    latest, rate = status.get("clock_seconds"), status.get("false_alarms")
    logs = [
        f"{name}: {count:,} lines, {status['events'][name]:,} events, {status['broken_lines'][name]:,} broken"
        for name, count in status.get("lines", {}).items()
    ]
    facts = [
        *(("log", text) for text in logs),
        (
            "last event",
            latest and f"{stamp(int(latest))}, {format_duration(max(0, time.time() - latest))} ago",
        ),
        ("too late", status.get("late_events") and f"{status['late_events']:,} events"),
        ("blocks", f"{status['blocks']:,} in force"),
        ("decisions", f"{made or 'none'} since the start; {status.get('withheld', 0):,} withheld"),
        ("false alarms", rate and FalseAlarms(**rate)),
        ("undelivered", waiting),
        ("policy", f"{status.get('policy')}{'; adaptation is paused' * bool(status['adaptation_paused'])}"),
        *(("muted", name) for name in status["muted"]),
        *(("maintenance", f"{own['start']} to {own['end']}") for own in status["maintenance"]),
    ]
    return [*lines, "", *(f"{label:<13} {text}" for label, text in facts if text)]


def why_lines(
    address: str, blocks: Sequence[Block], decisions: Sequence[tuple[Record, str | None]]
) -> list[str]:
    lines = [f"{b.source} is under a {b.action} until {b.until}, by decision {b.decision}." for b in blocks]
    lines = lines or [f"{address} is not blocked{'' if decisions else ', and no decision names it'}."]
    for record, mark in decisions:
        lines += [
            "",
            f"Decision {record.id}, at {record.time}: {record.summary()}{f' (marked {mark})' * bool(mark)}",
        ]
        clues = [f"{c.signature} [{c.reason}, {c.count:,} alerts]" for c in record.evidence]
        lines += [f"  {line}" for line in (record.note, *(record.story.splitlines() or clues)) if line]
    return lines
