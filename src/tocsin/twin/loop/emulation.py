"""The twin as a world: running twins, stepped together, whose every step is counted for identification."""

import io
import pickle
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.core.errors import TocsinError
from tocsin.core.rng import Stream
from tocsin.core.system import programs
from tocsin.twin import launch
from tocsin.twin.loop import site as s
from tocsin.twin.loop.games import Games
from tocsin.twin.loop.messages import MODSECURITY, RULES, Orders, Report, Start
from tocsin.twin.loop.model import Counts
from tocsin.twin.loop.sensors import Sensors
from tocsin.twin.loop.site import Site
from tocsin.twin.scenario import MOST


class _Twin:
    def __init__(self, site: Site, stack: ExitStack):
        process, self._failure = launch.start(stack)
        self._input = process.stdin.fileno()  # type: ignore[union-attr]
        self._output = io.BufferedReader(process.stdout)  # type: ignore[type-var]
        self.send((site, {}))

    def send(self, message: object) -> None:
        # If it has failed, `receive` will say why.
        with suppress(BrokenPipeError), open(self._input, "wb", closefd=False) as stream:
            stream.write(pickle.dumps(message))

    def receive(self) -> Report:
        try:
            return pickle.load(self._output)  # type: ignore[no-any-return]
        except EOFError:
            raise self._failure() from None


class Emulation:
    """`counts` grows with every step, and `logs` has each twin's latest episode."""

    def __init__(self, site: Site, twins: list[_Twin]):
        self.site, self.width, self._twins, self._sensors = site, len(twins), twins, Sensors(site)
        self.counts, self.logs = Counts(), list[bytes]()

    def start(self, streams: Stream, levels: Ints) -> Games:
        self.logs = [b""] * len(levels)
        for twin, stream, level in zip(self._twins, streams.tolist(), levels.tolist(), strict=False):
            twin.send(Start(stream >> 1, level))
        return Games.of(self.site, levels)

    def advance(self, games: Games, streams: Stream) -> Floats:
        site, weights, costs = self.site, self.site.scenario.costs, np.empty(len(games.levels))
        for twin, hosts, flows in zip(self._twins, games.hosts, games.flows, strict=False):
            timed, diverted, action = flows["timer"] > 0, flows["diverted"] > 0, hosts["action"][:-1]
            on_hosts = hosts["down"][:-1] > 0, action == s.RESTORE, action == s.ROTATE, hosts["wary"]
            twin.send(Orders(timed & ~diverted, timed & diverted, *on_hosts))
        for g, hosts in enumerate(games.hosts):
            report = self._twins[g].receive()
            self.logs[g] += report.log
            games.flows["symbol"][g] = symbols = self._sensors.read(report.log.decode())
            self.counts.add(site, games, g, report, symbols)
            hosts["held"][:-1], hosts["known"][:-1], hosts["aim"] = (
                report.held[1],
                report.known[1],
                report.aims,
            )
            taken = site.values @ report.worked[site.flows.target == s.UPLOAD]
            costs[g] = site.values @ report.held[1] + weights.data * taken
            costs[g] += weights.failed_request * report.failed.sum()
        return costs


@contextmanager
def emulate(site: Site, width: int = 1) -> Iterator[Emulation]:
    """Run `width` twins of a site. They end with the block, or with this thread."""
    if len(site.values) > MOST:
        raise TocsinError(
            f"found {len(site.values):,} hosts; a twin has at most {MOST}", site.network.name or None
        )
    launch.require()
    programs.find("redis-server", "redis-server")
    for path, package in ((MODSECURITY, "libnginx-mod-http-modsecurity"), (RULES, "modsecurity-crs")):
        if not path.exists():
            raise TocsinError(f"{path} is missing; install the package {package}")
    with ExitStack() as stack:
        yield Emulation(site, [_Twin(site, stack) for _ in range(width)])
