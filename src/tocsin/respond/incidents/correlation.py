"""Which incident an alarm belongs to, and when an incident is worth telling again.

Alarms that share an entity, close in time, are one incident; so is the same thing on many hosts at once. While an
incident is open it takes in whatever else stands out on its hosts.
"""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from tocsin.core.units import DAY, HOUR, MINUTE
from tocsin.identify.evidence.rarity.kernel import NEVER_SEEN, NEW_HERE, RARE, TOGETHER
from tocsin.identify.evidence.spread import NEW_HOST
from tocsin.identify.records import CRITICAL, HIGH, REASONS
from tocsin.respond.incidents.incident import Hit, Incident, heaviest
from tocsin.respond.scope import Scope

OPEN_FOR = 4 * HOUR  # after its last alarm
LONGEST = DAY  # so that a rule which never stops alarming keeps costing incidents
ALIKE_WITHIN, ALIKE_SHARE = HOUR, 2 / 3  # alarms with this share of their weight in an incident's signatures
FIRST_PAUSE, LONGEST_PAUSE = 30.0, 30 * MINUTE  # between two reports; it doubles each time
STANDS_OUT = 2.0
# Every machine has these, so they tie nothing together.
BUILT_IN_ACCOUNTS = {"root", "system", "local service", "network service", "anonymous logon", "www-data", "-"}
_FAMILIAR = {REASONS[code] for code in (RARE, NEW_HERE, NEW_HOST)}

Link = tuple[str, str]


@dataclass(slots=True, eq=False)
class Case:
    """An open incident. Times are on the engine's clock, which is `offset` ahead of the log's."""

    incident: Incident
    opened: float
    alarmed: float
    offset: float = 0.0
    due: float = 0.0  # when it may be reported again
    reports: int = 0
    rung: int = -1  # the highest that it has reached
    news: list[str] = field(default_factory=list)
    new_hosts: list[str] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)

    def is_open(self, now: float) -> bool:
        return now - self.alarmed < OPEN_FOR and now - self.opened < LONGEST

    def subject(self) -> tuple[str | None, str | None]:
        """The host and the user to name in the next report."""
        incident = self.incident
        host = next((h for h in heaviest(incident.hosts) if h in self.new_hosts or not self.new_hosts), None)
        users = (step.user for step in sorted(incident.steps, key=lambda s: -s.weight) if step.host == host)
        return host, next(filter(None, users), None)


def _telling(hits: Sequence[Hit], after: float = -math.inf) -> list[Hit]:
    """Without the lone, mild, familiar alerts that any host has, which would only blur the story."""
    strong = [hit for hit in hits if not 0 < hit.value < STANDS_OUT or hit.reason == REASONS[NEVER_SEEN]]
    times = [after, *(hit.time for hit in strong), math.inf]
    return [
        hit
        for hit, before, following in zip(strong, times, times[2:], strict=False)
        if hit.reason not in _FAMILIAR
        or hit.severity >= HIGH
        or hit.tactics
        or min(hit.time - before, following - hit.time) <= TOGETHER
    ]


def _weight(hits: Sequence[Hit]) -> float:
    return sum(hit.value for hit in hits)


def _links(hit: Hit) -> Iterator[Link]:
    user = hit.user if hit.user and hit.user.rpartition("\\")[2].lower() not in BUILT_IN_ACCOUNTS else None
    names = {"host": hit.host, "user": user, "source": hit.source}
    return ((kind, name) for kind, name in names.items() if name)


class Correlator:
    """Holds the open incidents. `changed` gathers those that someone may want to save."""

    def __init__(self) -> None:
        self.last_id = 0
        self.cases: OrderedDict[int, Case] = OrderedDict()  # by the time of their last alarm
        self.waiting: dict[int, Case] = {}  # those with news
        self.changed: dict[int, Case] | None = None
        self._linked: dict[str, dict[str, Case]] = defaultdict(dict)

    def admit(self, case: Case) -> None:
        """Take up an incident that was saved. They must come in the order of their last alarms."""
        self.cases[case.incident.id] = case
        links, case.links = case.links, []
        for kind, name in links:
            self._link(case, (kind, name))
        if case.news or case.new_hosts:
            self.waiting[case.incident.id] = case

    def alarm(self, scope: Scope, hits: Sequence[Hit]) -> Case | None:
        """The incident of an alarm with this evidence. None if other incidents have told most of it."""
        last = hits[-1]
        self._expire(last.time)
        if scope.acts:
            links = [(f"acted on {scope.field}", getattr(last, scope.field or "source"))]
            case = self._find(links, last.time)
        else:
            case = self._find([("host", last.host)] if last.host else [], last.time)
            own = [hit for hit in hits if self._find([("host", hit.host or "")], last.time) in (None, case)]
            if case is None and _weight(own) < _weight(hits) / 2:
                return None
            hits = _telling(own)
            if _weight(hits) < _weight(own) / 2 and case is None:
                hits = sorted(sorted(own, key=lambda hit: -hit.value)[:20], key=lambda hit: hit.number)
            hits = hits or [last]
            links = [link for hit in hits for link in _links(hit)] or [("site", "")]
            case = case or self._find(links, last.time) or self._alike(hits)
            links += [("signature", hit.signature) for hit in hits]
        if case is None:
            self.last_id += 1
            incident = Incident(self.last_id, last.log_time, last.log_time)
            case = self.cases[self.last_id] = Case(incident, last.time, last.time)
        elif last.time - case.alarmed >= LONGEST_PAUSE:
            case.news.append("more evidence")
        case.alarmed = last.time
        self.cases.move_to_end(case.incident.id)
        self._add(case, hits, links)
        return case

    def absorb(self, hit: Hit) -> None:
        """Add evidence that stands out to the incident of its host, of its user, or of its critical rule."""
        links = [link for link in _links(hit) if link[0] != "source"]
        critical = hit.severity == CRITICAL and hit.reason != REASONS[RARE]
        case = self._find(links + [("signature", hit.signature)] * critical, hit.time)
        if case and _telling([hit], case.incident.end + case.offset):
            self._add(case, [hit], [*_links(hit), ("signature", hit.signature)])

    def holds(self, kind: str) -> Collection[str]:
        """The names of this kind that open incidents have."""
        return self._linked[kind].keys()

    def due(self, now: float) -> list[Case]:
        """The incidents whose news has waited long enough, the earliest first."""
        return sorted((case for case in self.waiting.values() if case.due < now), key=lambda case: case.due)

    def reported(self, case: Case, now: float) -> None:
        case.due = now + min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** min(case.reports, 10))
        case.reports, case.news, case.new_hosts = case.reports + 1, [], []
        self.waiting.pop(case.incident.id, None)
        self._touch(case)

    def _add(self, case: Case, hits: Sequence[Hit], links: Sequence[Link]) -> None:
        incident, last = case.incident, hits[-1]
        tactics = {tactic for step in incident.steps for tactic in step.tactics}
        for hit in hits:
            new = hit.host not in incident.hosts
            incident.add(hit)
            case.new_hosts += [hit.host] if hit.host and new and hit.host in incident.hosts else []
        case.news += [
            t for t in dict.fromkeys(t for s in incident.steps for t in s.tactics) if t not in tactics
        ]
        case.offset = last.time - last.log_time
        for link in links:
            self._link(case, link)
        if (case.news or case.new_hosts) and incident.id not in self.waiting:
            case.due = max(case.due, last.time)
            self.waiting[incident.id] = case
        self._touch(case)

    def _touch(self, case: Case) -> None:
        if self.changed is not None:
            self.changed[case.incident.id] = case

    def _link(self, case: Case, link: Link) -> None:
        if self._linked[link[0]].get(link[1]) is not case:
            self._linked[link[0]][link[1]] = case
            case.links.append(link)

    def _find(self, links: Sequence[Link], now: float) -> Case | None:
        cases = (self._linked[kind].get(name) for kind, name in links)
        return next((case for case in cases if case and case.is_open(now)), None)

    def _alike(self, hits: Sequence[Hit]) -> Case | None:
        """The incident that has just had the same signatures elsewhere."""
        now, shares = hits[-1].time, dict[int, float]()
        for hit in hits:
            case = self._find([("signature", hit.signature)], now)
            if case and now - case.alarmed < ALIKE_WITHIN:
                shares[case.incident.id] = shares.get(case.incident.id, 0.0) + hit.value
        best = max(shares, key=lambda id: shares[id], default=None)
        return self.cases[best] if best and shares[best] >= ALIKE_SHARE * _weight(hits) else None

    def _expire(self, now: float) -> None:
        while self.cases and now - (case := next(iter(self.cases.values()))).alarmed >= OPEN_FOR:
            del self.cases[case.incident.id]
            for kind, name in case.links:
                if self._linked[kind].get(name) is case:
                    del self._linked[kind][name]
