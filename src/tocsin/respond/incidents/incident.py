"""An incident: alarms that belong together, told as a short story."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from tocsin.identify.records import is_notice
from tocsin.respond.windows import stamp

MAX_STEPS, MAX_ENTITIES = 100, 10_000
MAX_CLUES, MAX_LINES, MAX_NAMED = 12, 3, 6


class Hit(NamedTuple):
    """An event that brought evidence. `number` counts the stream's events."""

    number: int
    time: float
    log_time: float
    value: float
    reason: str
    signature: str
    text: str
    count_: int
    severity: int
    tactics: list[str]
    host: str | None
    user: str | None
    source: str | None
    destination: str | None


@dataclass(frozen=True)
class Clue:
    """One signature's part in an incident. `weight` is its log-likelihood ratio."""

    signature: str
    reason: str
    count: int
    weight: float


@dataclass(slots=True)
class Step:
    """One signature on one host, from `seconds` on. `lines` are its first few alerts."""

    seconds: float
    signature: str
    reason: str
    host: str | None
    user: str | None
    tactics: list[str]
    count: int = 0
    weight: float = 0.0
    lines: list[str] = field(default_factory=list)
    last: tuple[int, float] = (-1, 0.0)  # the latest event's number and value: several scopes may bring it


@dataclass(slots=True)
class Incident:
    """`start` and `end` are Unix seconds. `hosts`, `users` and `addresses` hold the evidence on each."""

    id: int
    start: float
    end: float
    hosts: dict[str, float] = field(default_factory=dict)
    users: dict[str, float] = field(default_factory=dict)
    addresses: dict[str, float] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    site: str = ""
    verdict: str = ""

    @property
    def tactics(self) -> list[str]:
        """In the order in which they came."""
        return list(dict.fromkeys(tactic for step in self.in_order() for tactic in step.tactics))

    @property
    def weight(self) -> float:
        return sum(step.weight for step in self.steps)

    @property
    def urgent(self) -> bool:
        """Whether it holds what alarms whatever the belief, such as a login after a run of failures."""
        return any(is_notice(step.reason) for step in self.steps)

    def chief_step(self) -> Step:
        """The urgent one, or else the weightiest."""
        return max(self.steps, key=lambda step: (is_notice(step.reason), step.weight))

    def in_order(self) -> list[Step]:
        return sorted(self.steps, key=lambda step: step.seconds)

    def add(self, hit: Hit) -> None:
        known = (
            s for s in self.steps if (s.signature, s.host, s.reason) == (hit.signature, hit.host, hit.reason)
        )
        step = next(known, None)
        if step is None and any(other.last[0] == hit.number for other in self.steps):
            step = next(other for other in self.steps if other.last[0] == hit.number)
        if step is None:
            step = Step(hit.log_time, hit.signature, hit.reason, hit.host, hit.user, hit.tactics)
            self.steps += [step] * (len(self.steps) < MAX_STEPS)
        if hit.number < step.last[0] or (hit.number == step.last[0] and hit.value <= step.last[1]):
            return
        gain = hit.value - step.last[1] * (hit.number == step.last[0])
        if hit.number > step.last[0]:
            step.count += hit.count_
            step.lines += [_line(hit)] if len(step.lines) < MAX_LINES else []
        step.weight, step.last = step.weight + gain, (hit.number, hit.value)
        self.start, self.end = min(self.start, hit.log_time), max(self.end, hit.log_time)
        for names, name in ((self.hosts, hit.host), (self.users, hit.user), (self.addresses, hit.source)):
            if name and (name in names or len(names) < MAX_ENTITIES):
                names[name] = names.get(name, 0.0) + gain

    def clues(self) -> tuple[Clue, ...]:
        """The weightiest signatures."""
        sums: dict[tuple[str, str], tuple[int, float]] = {}
        for step in self.steps:
            count, weight = sums.get((step.signature, step.reason), (0, 0.0))
            sums[step.signature, step.reason] = count + step.count, weight + step.weight
        clues = [Clue(*key, count, round(weight, 2)) for key, (count, weight) in sums.items()]
        return tuple(sorted(clues, key=lambda clue: (-clue.weight, clue.signature))[:MAX_CLUES])

    def headline(self) -> str:
        """Where and who."""
        parts = {"on": self.hosts, "by": self.users, "from": self.addresses}
        named = [f"{word} {listed(heaviest(names))}" for word, names in parts.items() if names]
        return f"Incident {self.id} " + (", ".join(named) or "on the site")

    def story(self) -> str:
        """Where, who, and the weightiest steps in their order."""
        told = sorted(sorted(self.steps, key=lambda step: -step.weight)[:MAX_CLUES], key=lambda s: s.seconds)
        lines = [self.headline(), *([f"Tactics: {' > '.join(tactics)}"] if (tactics := self.tactics) else [])]
        lines += [
            f"{step.lines[0]} [{step.reason}{f', {step.count:,} alerts' * (step.count > 1)}]" for step in told
        ]
        more = len(self.steps) - len(told)
        return "\n".join(lines + [f"and {more} more step{'s' * (more > 1)}"] * (more > 0))

    def to_dict(self) -> dict[str, Any]:
        """For people and programs: times as text, and the entities by weight."""
        keys = ("signature", "reason", "host", "user", "tactics", "count", "lines")
        return {
            "id": self.id,
            **({"site": self.site, "verdict": self.verdict} if self.verdict else {}),
            "start": stamp(self.start),
            "end": stamp(self.end),
            **{name: heaviest(getattr(self, name)) for name in ("hosts", "users", "addresses")},
            "tactics": self.tactics,
            "weight": round(self.weight, 2),
            "steps": [
                {"time": stamp(s.seconds), **{k: getattr(s, k) for k in keys}, "weight": round(s.weight, 2)}
                for s in self.in_order()
            ],
        }

    def stored(self) -> dict[str, Any]:
        """All of it, as `restore` takes it."""
        steps = [{own.name: getattr(step, own.name) for own in fields(step)} for step in self.steps]
        return {own.name: getattr(self, own.name) for own in fields(self)} | {"steps": steps}

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> "Incident":
        steps = [Step(**{**step, "last": tuple(step["last"])}) for step in stored["steps"]]
        return cls(**{**stored, "steps": steps})


def heaviest(names: Mapping[str, float]) -> list[str]:
    return sorted(names, key=lambda name: -names[name])


def listed(names: Iterable[str], most: int = MAX_NAMED) -> str:
    names = list(names)
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def _line(hit: Hit) -> str:
    ends = hit.source and f"{hit.source}{f' > {hit.destination}' if hit.destination else ''}"
    where = " ".join(name for name in (hit.host, hit.user, ends) if name)
    # A log's text must not start a line of the story.
    return " ".join(f"{stamp(hit.log_time)} {where}{':' * bool(where)} {hit.text}".split())
