"""A watcher's status, its incidents, and why an address is blocked, for a person to read."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tocsin.core.units import format_duration
from tocsin.respond.incidents.incident import Incident, Step, heaviest, listed
from tocsin.respond.live.record import Record
from tocsin.respond.live.state.budget import FalseAlarms
from tocsin.respond.live.state.manage import Block
from tocsin.respond.windows import stamp


class Condition(NamedTuple):
    """`tone` is good, neutral, warning or bad."""

    tone: str
    label: str
    sentence: str


def condition(status: Mapping[str, Any]) -> Condition:
    """What most needs saying about a watcher."""
    mode, saved = (
        "enforcing" if status.get("enforcing") else "in a dry run",
        stamp(int(status.get("saved", 0))),
    )
    if not status["running"] and not status.get("stopped"):
        return Condition("bad", "Dead", f"No watcher is running. It is dead; it was last alive at {saved}.")
    if status["replay"]:
        done = "are being replayed" if status["running"] else "were replayed. No watcher is running"
        return Condition("neutral", "Replay", f"Past logs {done}.")
    if not status["running"]:
        return Condition("warning", "Stopped", f"No watcher is running. It was stopped at {saved}.")
    if status.get("stopped", True):
        return Condition("warning", "Starting", "The watcher is starting, or stopping.")
    if status["faults"]:
        return Condition("bad", "Not healthy", f"The watcher is running, {mode}, and NOT healthy.")
    if status["in_maintenance"]:
        return Condition(
            "warning",
            "Maintenance",
            f"The watcher is running, {mode}, and healthy, but judges nothing in maintenance.",
        )
    tone, label = ("good", "Enforcing") if status.get("enforcing") else ("neutral", "Dry run")
    return Condition(tone, label, f"The watcher is running, {mode}, and healthy.")


def status_lines(status: Mapping[str, Any]) -> list[str]:
    lines = [condition(status).sentence]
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


def narrative(incident: Incident) -> str:
    """An incident in a few sentences."""
    steps, hosts = incident.in_order(), heaviest(incident.hosts)
    first, chief = steps[0], incident.chief_step()

    def told(step: Step) -> str:
        user = (
            step.user if step.count == 1 or len(incident.users) == 1 else None
        )  # a step keeps only its first
        where = "".join(f" {word} {name}" for word, name in (("on", step.host), ("as", user)) if name)
        return f"“{step.signature}”{where} ({step.reason}{f', {step.count:,} times' * (step.count > 1)})"

    alerts, length = sum(step.count for step in steps), incident.end - incident.start
    sentences = [
        f"It began with {told(first)}.",
        chief is not first and f"What counts most is {told(chief)}.",
        alerts > 1
        and f"{alerts:,} alerts bear on it{f', over {format_duration(length)}' * (length >= 1)}"
        + f", on {len(hosts):,} hosts" * (len(hosts) > 1)
        + f", from {listed(heaviest(incident.addresses), 3)}" * bool(incident.addresses)
        + ".",
    ]
    return " ".join(sentence for sentence in sentences if sentence)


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
