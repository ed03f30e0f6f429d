"""The online framework: collect events, identify the model on a sliding window, and solve it again.

The watcher collects. Identifying and solving run beside it, and leave a new policy in the state, which the
watcher takes up between two batches.
"""

import logging
import sqlite3
import threading
from pathlib import Path

from tocsin.core.database import transaction
from tocsin.core.errors import TocsinError
from tocsin.core.units import DAY, WEEK
from tocsin.identify.evidence import KINDS
from tocsin.identify.records import Records, joined, select
from tocsin.respond.history import ONE_SITE, History, Site, observed
from tocsin.respond.learning.crossfit import MOST_SET_ASIDE
from tocsin.respond.learning.goal import Goal
from tocsin.respond.learning.learn import learn_from
from tocsin.respond.live.config import Adapt
from tocsin.respond.live.state.manage import State, around
from tocsin.respond.live.state.snapshot import load_names
from tocsin.respond.live.state.store import Store, pack, unpack
from tocsin.respond.policy.model import Policy
from tocsin.respond.windows import IGNORE

log = logging.getLogger("tocsin")

MOST_EVENTS = 3_000_000
KEPT_POLICIES = 200


def collect(store: Store, events: Records, settings: Adapt) -> None:
    """Add events to the sliding window, and drop those that have left it."""
    last, events = float(events["time"][-1]), events[-MOST_EVENTS:]
    store.db.execute(
        "INSERT INTO recent VALUES (NULL, ?, ?, ?)", (last, len(events), pack({"events": events}))
    )
    store.db.execute(
        "DELETE FROM recent WHERE id < last_insert_rowid() AND last < ?", (last - settings.window,)
    )
    store.db.execute(
        "DELETE FROM recent WHERE id IN (SELECT id FROM (SELECT id, sum(size) OVER (ORDER BY id DESC) AS held "
        "FROM recent) WHERE held > ?)",
        (MOST_EVENTS,),
    )


def _window(state: State, settings: Adapt) -> Records | None:
    parts, total = [], 0
    for (data,) in state.db.execute("SELECT arrays FROM recent ORDER BY id DESC"):
        parts.append(unpack(data)["events"])
        if (total := total + len(parts[-1])) > MOST_EVENTS:
            break
    if not parts:
        return None
    events = joined(*parts[::-1])
    return select(events, events["time"] > events["time"][-1] - settings.window)


def relearn(folder: Path, settings: Adapt) -> int | None:
    """Learn from the window for the goal of the policy file, and return the new policy's number."""
    with State(folder) as state:
        base, active = state.policy(state.get("file policy")), state.get("active policy")
        events = _window(state, settings)
        # A window shorter than the file's own history, or than a day, would know less than the file does.
        enough = min(0.9 * settings.window, max(DAY, min(base.calibration.quiet_weeks * WEEK / 2, 3 * DAY)))
        if events is None or state.get("paused") or observed(events) < enough:
            return None
        encoder = load_names(state)
        alarms = state.alarms(10_000, since=float(events["log_time"].min()))
        suspects = [around(record, IGNORE) for record, mark in alarms if not mark and record.kind == "alarm"]
        # When alarms fill the window, the world has changed. Those that still stand out are then set aside.
        if observed(events, suspects) < (1 - MOST_SET_ASIDE) * observed(events):
            suspects = []
        site = Site(
            next((own.site for own in base.calibration.learned_from), ONE_SITE),
            events,
            [*suspects, *state.labels()],
        )
        policy = _bounded(learn_from(History([site], encoder), Goal.of(base)), base)
        with transaction(state.db):
            if state.get("active policy") != active or state.get("paused"):
                return None
            number = state.add_policy(policy, "adapted", float(events["log_time"][-1]))
            state.db.execute(
                "DELETE FROM policy WHERE origin = 'adapted' AND id < ? AND id != ?",
                (number - KEPT_POLICIES, state.get("running policy", 0)),
            )
        return number


def _bounded(policy: Policy, base: Policy) -> Policy:
    scopes = dict(policy.scopes)
    for name in scopes.keys() & base.scopes.keys():
        before = base.scopes[name].evidence
        evidence = {
            kind: KINDS[kind].within(model, before[kind]) if kind in before else model
            for kind, model in scopes[name].evidence.items()
        }
        scopes[name] = scopes[name].model_copy(update={"evidence": evidence})
    return policy.model_copy(update={"scopes": scopes})


class Adapter:
    """Starts a round of learning when one is due, on the log's clock. A replay waits for it."""

    def __init__(self, folder: Path, settings: Adapt, due: float | None, wait: bool):
        self.folder, self.settings, self.due, self.wait = folder, settings, due, wait
        self.failures = 0
        self._thread: threading.Thread | None = None

    def start(self, now: float) -> None:
        self.due = now + self.settings.every
        if self.wait:
            self._learn()
        elif self._thread is None or not self._thread.is_alive():
            self._thread = threading.Thread(target=self._learn, daemon=True)
            self._thread.start()

    def _learn(self) -> None:
        try:
            relearn(self.folder, self.settings)
        except (TocsinError, sqlite3.Error) as error:
            self.failures += 1
            log.error("could not adapt, so the policy stays: %s", error)

    def close(self) -> None:
        if self._thread:
            self._thread.join(30)
