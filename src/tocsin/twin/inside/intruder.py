"""The loop's intruder: one script outside, and one on each host that it holds.

It holds a host from a real login there until its mark is wiped from that host's disk. Meanwhile it speaks from the
host's address and reads its files. It uses planted weaknesses alone.
"""

import os
from dataclasses import dataclass

import numpy as np

from tocsin.core.arrays import Bools
from tocsin.twin.inside.servers import Servers, hiding_place, weak_password
from tocsin.twin.loop import site as s
from tocsin.twin.loop.messages import Report

MARK = "intruder"
ARRIVAL, GIVING_UP = 0.2, 0.1  # chances at each step outside, and after each fruitless search
APPETITES = np.array([1.0, 2.0, 1.0])  # by lure


@dataclass(frozen=True)
class Level:
    """The chance of acting in a step, the tries then, the ports that it sweeps, and the bytes in a piece of data."""

    pace: float
    tries: int
    ports: tuple[int, ...]
    agent: str
    piece: int


LEVELS = (Level(0.9, 3, tuple(range(70, 90)), "Nikto", 32_000), Level(0.4, 1, (), "Mozilla/5.0", 8000))


class Intruder:
    def __init__(self, servers: Servers, level: int, rng: np.random.Generator):
        self._servers, self._level, self._rng, self._flows = servers, LEVELS[level], rng, servers.site.flows
        count = len(servers.passwords)
        self._secrets, self._shunned = dict[int, str](), np.full(count + 1, -1)
        self.aims = np.full(count + 1, -1)

    def held(self) -> Bools:
        return np.array([os.access(f"{disk}/{MARK}", os.F_OK) for disk in self._servers.disks[:-1]])

    def known(self) -> Bools:
        """The hosts for which it has a credential that still works."""
        credentials = enumerate(zip(self._servers.passwords, self._servers.keys, strict=True))
        return np.array([self._secrets.get(host) in current for host, current in credentials])

    def act(self, wary: Bools, report: Report) -> None:
        """Let each script take its turn, and write down what it did."""
        flows, running, held = self._flows, np.r_[report.held[0], True], report.held[1]
        self.aims[~running] = -1
        for script in np.flatnonzero(running & ~wary):
            flow = self.aims[script]
            if flow >= 0 and held[flows.target[flow]]:
                flow = self.aims[script] = -1
            role = report.roles[script] = (
                s.BUSY if flow >= 0 else s.OUTSIDE if script == len(held) else s.FOOTHOLD
            )
            mode = s.SEARCH if flow >= 0 else s.EXPLORE
            if flow < 0:
                options = np.arange(flows.first[script], flows.first[script + 1])
                free = (flows.target[options] == s.UPLOAD) | ~held[flows.target[options]]
                options = options[free & (options != self._shunned[script])]
                report.roles[script] = role if len(options) else -1
            if report.roles[script] < 0 or self._rng.random() >= (
                ARRIVAL if role == s.OUTSIDE else self._level.pace
            ):
                continue
            if flow < 0:
                weights = APPETITES[flows.lure[options]]
                flow = self._rng.choice(options, p=weights / weights.sum())
                report.options[script] = np.bincount(flows.lure[options], minlength=len(APPETITES))
            target = flows.target[flow]
            report.modes[flow] = s.ENTER if target == s.UPLOAD or self.known()[target] else mode
            try:
                worked = report.worked[flow] = self._attempt(flow, mode)
            except ConnectionError:
                self.aims[script], self._shunned[script] = -1, -1 if target == s.UPLOAD else flow
                continue
            self.aims[script] = (
                -1 if worked or (mode == s.SEARCH and self._rng.random() < GIVING_UP) else flow
            )
            if worked and target != s.UPLOAD:
                (self._servers.disks[target] / MARK).touch()
                held[target] = True

    def _attempt(self, flow: int, mode: int) -> bool:
        servers, ends, target = self._servers, self._servers.gateway.ends[flow], self._flows.target[flow]
        if target == s.UPLOAD:
            servers.upload(ends[0], self._level.piece)
            return True
        if target in self._secrets:
            if servers.log_in(*ends, [self._secrets[target]]):
                return True
            del self._secrets[target]
        elif mode == s.EXPLORE:
            for port in self._level.ports:
                servers.knock(*ends, port)
        elif (found := self._search(flow)) and (secret := servers.log_in(*ends, found)):
            self._secrets[target] = secret
            return True
        return False

    def _search(self, flow: int) -> list[str]:
        """Credentials that are worth a try, by the way in that exploring has shown."""
        servers, source, target = self._servers, self._flows.source[flow], self._flows.target[flow]
        ends, weakness = servers.gateway.ends[flow], servers.site.network.hosts[target].weakness
        tries = self._rng.integers(servers.places[target], size=self._level.tries).tolist()
        if weakness == "key":
            pages = (servers.fetch(*ends, hiding_place(each), self._level.agent) for each in tries)
            return [page for page in pages if page][:1]
        if weakness == "redis":
            return [found for each in tries if (found := servers.redis(*ends, f"GET setting-{each}"))][:1]
        if weakness == "reuse" and source < len(servers.passwords):
            return list(
                map(
                    str,
                    self._rng.choice(servers.saved_logins(source, target).read_text().split(), len(tries)),
                )
            )
        return list(map(weak_password, tries))
