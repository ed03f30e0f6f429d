"""The twin's simulator: the same scripts and the same policy, with no network and no time to react."""

import heapq
import math
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

import polars as pl

from tocsin.logs import EVENT_SCHEMA
from tocsin.respond import Engine, Policy
from tocsin.respond.guards import GuardSettings
from tocsin.twin.jobs import CLOSED_PORT, GUARDS, Fail2ban
from tocsin.twin.plan import (
    PAGES,
    REAL,
    RIGHT,
    WEAK,
    Fetch,
    Intruder,
    Login,
    Plan,
    Result,
    Step,
    Sweep,
    Visit,
    page,
)

SERVED = {page(number) for number in range(PAGES)}
INVALID, FAILED, ACCEPTED = (
    f"sshd: {kind}" for kind in ("Login attempt by invalid user", "Failed password", "Accepted password")
)


@dataclass
class Course:
    """How an episode went: each address's guesses, the blocks, and the intruders who got in."""

    guesses: Counter[str] = field(default_factory=Counter)
    blocked: set[str] = field(default_factory=set)
    got_in: set[str] = field(default_factory=set)


class Blocker(Protocol):
    def block(self, source: str, step: Step, result: Result) -> float:
        """See a step, and say for how long to block its source."""


def _is_real(user: str) -> bool:
    return user in REAL or user.startswith("user")


class Counting:
    """fail2ban's sshd jail."""

    def __init__(self, jail: Fail2ban):
        self._jail, self._failures = jail, defaultdict[str, deque[float]](deque)

    def fail(self, source: str, at: float) -> bool:
        """Count a line, and say whether a ban falls due."""
        recent = self._failures[source]
        recent.append(at)
        while recent[0] < at - self._jail.findtime:
            recent.popleft()
        if due := len(recent) >= self._jail.maxretry:
            recent.clear()
        return due

    def block(self, source: str, step: Step, result: Result) -> float:
        if not isinstance(step, Login) or result is not Result.REFUSED:
            return 0
        # A name that does not exist writes two lines that its filter counts.
        lines = 1 if _is_real(step.user) else 2
        return self._jail.bantime * any(self.fail(source, step.at) for _ in range(lines))


class Believing:
    """A policy in its engine, on the events that the twin's logs would give. It may be shown only sshd's."""

    def __init__(self, policy: Policy, sshd_only: bool = False):
        self._engine, self._sshd_only = Engine(policy, settings=GuardSettings(**GUARDS)), sshd_only

    def block(self, source: str, step: Step, result: Result) -> float:
        good = result is Result.ACCEPTED
        event: dict[str, object] = {
            "time": round(step.at * 1e6),
            "count": 1,
            "source": source,
            "spoofable": False,
        }
        if isinstance(step, Login):
            signature = ACCEPTED if good else FAILED if _is_real(step.user) else INVALID
            event |= {
                "service": "sshd",
                "signature": signature,
                "user": step.user,
                "outcome": "success" if good else "failure",
            }
        elif self._sshd_only:
            return 0
        elif isinstance(step, Sweep):
            event |= {"signature": CLOSED_PORT, "count": step.ports, "spoofable": True}
        else:
            event["signature"] = "GET 2xx" if good else "GET 4xx"
            event |= {"service": "web", "method": "GET", "path": step.path, "status": 200 if good else 404}
        decisions = self._engine.step(pl.DataFrame([event], EVENT_SCHEMA), vouched=True)
        return self._engine.policy.block_seconds * any(decision.action == "block" for decision in decisions)


def _answer(step: Step) -> Result:
    good = (
        step.path in SERVED
        if isinstance(step, Fetch)
        else isinstance(step, Login) and step.password in (RIGHT, WEAK)
    )
    return Result.ACCEPTED if good else Result.REFUSED


def simulate(plan: Plan, rule: Blocker | None) -> Course:
    """Act out a plan against a rule."""
    actors: Sequence[Visit | Intruder] = [*plan.visits, *plan.intruders]
    scripts = [actor.script() for actor in actors]
    queue = [((step := next(script)).at, number, step) for number, script in enumerate(scripts)]
    heapq.heapify(queue)
    course, until = Course(), defaultdict[str, float](lambda: -math.inf)
    while queue and queue[0][0] < plan.end:
        now, number, step = heapq.heappop(queue)
        source = actors[number].address
        if now < until[source]:
            result, now = Result.UNREACHABLE, until[source]  # no need to act out each try until then
        else:
            result = _answer(step)
            if isinstance(step, Login) and isinstance(actors[number], Intruder):
                course.guesses[source] += 1
                course.got_in |= {source} if result is Result.ACCEPTED else set()
            if rule and (seconds := rule.block(source, step, result)):
                until[source] = now + seconds
                course.blocked.add(source)
        with suppress(StopIteration):
            step = scripts[number].send((result, now))
            heapq.heappush(queue, (step.at, number, step))
    return course
