"""A twin that plays a site one step at a time: the defender's orders, then the clients, then the intruder."""

import os
import pickle
import signal
import sys
from dataclasses import replace
from datetime import UTC, datetime
from typing import NoReturn

import numpy as np

from tocsin.core.seeds import generator
from tocsin.twin.inside.intruder import APPETITES, MARK, Intruder
from tocsin.twin.inside.servers import ODD_PAGE, Servers
from tocsin.twin.loop.messages import Orders, Report, Start
from tocsin.twin.loop.site import OUTSIDERS, UPLOAD, Site, front
from tocsin.twin.plan import EPOCH, WRONG

# Mean requests in a step: to an entry from outside, along an edge, and from a host to the store; logins on a flow.
VISITS, REQUESTS, UPLOADS, LOGINS = 1.0, 0.15, 0.2, 0.006
STALE = 0.5  # of requests, in the step in which their host's credentials change


class _Episode:
    def __init__(self, servers: Servers, start: Start):
        site, self._rng = servers.site, generator(start.seed, "clients")
        self._servers, self._steps, self._owners = servers, 0, generator(start.seed, "owners")
        self._intruder = Intruder(servers, start.level, generator(start.seed, "intruder"))
        servers.gateway.obey(None)
        for host in range(len(site.values)):
            (servers.disks[host] / MARK).unlink(missing_ok=True)
            servers.passwords[host] = ""
            servers.rotate(host, self._owners)
        inward, serves = (
            site.flows.target != UPLOAD,
            np.array([front(each) != "sshd" for each in site.network.hosts]),
        )
        asking = np.where(site.flows.source < len(site.values), REQUESTS, VISITS / OUTSIDERS)
        rates = [np.where(inward, asking * serves[site.flows.target], UPLOADS), inward * LOGINS]
        self._rates = np.array(rates) * site.scenario.clients.load

    def step(self, orders: Orders) -> Report:
        servers, intruder, flows = self._servers, self._intruder, len(orders.blocked)
        servers.gateway.obey(orders)
        for host in orders.restore.nonzero()[0].tolist():
            (servers.disks[host] / MARK).unlink(missing_ok=True)
        for host in orders.rotate.nonzero()[0].tolist():
            servers.rotate(host, self._owners)
        scripts = len(intruder.aims)
        report = Report(
            b"",
            np.tile(intruder.held(), (2, 1)),
            np.tile(intruder.known(), (2, 1)),
            np.full(scripts, -1),
            np.zeros((scripts, len(APPETITES)), np.int64),
            intruder.aims,
            np.zeros(flows, np.int64),
            np.zeros(flows, np.bool_),
            np.zeros(flows, np.int64),
        )
        counts = self._rng.poisson(self._rates).ravel()
        for request in np.repeat(np.arange(len(counts)), counts).tolist():
            login, flow = divmod(request, flows)
            try:
                report.failed[flow] += not self._request(flow, bool(login), orders)
            except ConnectionError:
                report.failed[flow] += 1
        intruder.act(orders.wary, report)
        report.known[1] = intruder.known()
        now = datetime.fromtimestamp(EPOCH + self._steps * servers.site.scenario.step, UTC).isoformat()
        self._steps += 1
        return replace(report, log="".join(f"{now} {line}\n" for line in servers.lines()).encode())

    def _request(self, flow: int, login: bool, orders: Orders) -> bool:
        """Whether a client got what it asked for, after any slips of its own."""
        servers, habits, (slip, odd, wrong_port, stale) = (
            self._servers,
            self._servers.site.scenario.clients,
            self._rng.random(4),
        )
        ends, host, size = (
            servers.gateway.ends[flow],
            servers.site.flows.target[flow],
            self._rng.lognormal(7, 1.2),
        )
        if host == UPLOAD:
            servers.upload(ends[0], int(min(size, 40_000)))
            return True
        outdated = bool(orders.rotate[host] and stale < STALE)
        if wrong_port < habits.wrong_ports:
            servers.knock(*ends, 8080)
        if login:
            passwords = [WRONG] * int(slip < habits.mistype) + [
                WRONG if outdated else servers.passwords[host]
            ]
            return bool(servers.log_in(*ends, passwords))
        page = f"app-{servers.tokens[host] - outdated}"
        if front(servers.site.network.hosts[host]) == "redis":
            return bool(servers.redis(*ends, f"GET {page}"))
        for extra in ["/moved"] * int(slip < habits.broken_links) + [ODD_PAGE] * int(
            odd < habits.odd_requests
        ):
            servers.fetch(*ends, extra)
        return bool(servers.fetch(*ends, f"/{page}"))


def serve(site: Site) -> NoReturn:
    """Answer each message on standard input, until it ends."""
    servers = Servers(site)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # sshd's orphans fall to this process, and would pile up
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        message = pickle.load(sys.stdin.buffer)
        if isinstance(message, Start):
            episode = _Episode(servers, message)
        else:
            sys.stdout.buffer.write(pickle.dumps(episode.step(message)))
            sys.stdout.flush()
    os._exit(0)
