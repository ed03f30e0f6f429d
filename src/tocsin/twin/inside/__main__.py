"""A twin's first process. It reads a job on standard input, and writes a trace on standard output.

Given a site in place of a job, it plays that a step at a time.
"""

import asyncio
import os
import pickle
import socket
import sys
import threading
import time

from tocsin.core.errors import TocsinError
from tocsin.twin.inside import daemons, lockstep
from tocsin.twin.inside.clock import Clock
from tocsin.twin.inside.collector import Collector
from tocsin.twin.inside.defences import defend
from tocsin.twin.inside.measure import measure
from tocsin.twin.inside.network import Network
from tocsin.twin.inside.traffic import Traffic
from tocsin.twin.jobs import Job, Trace
from tocsin.twin.plan import Intruder, Plan, Visit, client_address


def _end_with_launcher() -> None:
    """The kernel does this too, unless the launcher died before it was asked to."""
    os.read(0, 1)
    os._exit(1)


async def _bursts(network: Network, clock: Clock, plan: Plan, link: str) -> None:
    burst = network.scenario.links[link].burst
    assert burst
    for start in plan.bursts[link]:
        for moment, on in ((start, True), (min(start + burst.lasts, plan.end), False)):
            await clock.until(moment)
            await asyncio.to_thread(network.burst, link, on)


async def _progress(clock: Clock, plan: Plan) -> None:
    for hundredth in range(1, 101):
        await clock.until(plan.start + (plan.end - plan.start) * hundredth / 100)
        os.write(1, b".")


async def _play(
    job: Job, plan: Plan, network: Network, syslogs: dict[str, socket.socket], trace: Trace
) -> None:
    clock = Clock(plan.start, job.scenario.speed if job.paced else None)
    collector, traffic = Collector(syslogs, clock), Traffic(network, clock, plan.end, trace)
    actors: list[Visit | Intruder] = [*plan.visits, *plan.intruders]
    async with defend(job, clock, trace) as defenders:
        weather = [_bursts(network, clock, plan, link) for link in plan.bursts]
        sensor = collector.count(network, plan.end)
        await clock.run([*map(traffic.act, actors), *weather, *defenders, sensor, _progress(clock, plan)])
    trace.logs = collector.logs()


def main() -> None:
    wired = {name for _, name in socket.if_nameindex()} - {"lo"}
    if os.getpid() != 1 or wired:
        raise TocsinError("refusing to run outside namespaces of its own; use `tocsin twin`")
    job, groups = pickle.load(sys.stdin.buffer)
    if not isinstance(job, Job):
        lockstep.serve(job)
    began, scenario = time.monotonic(), job.scenario
    outsiders = {client_address(client): scenario.clients.link for client in range(scenario.clients.count)}
    outsiders |= {each.address: scenario.intruders.link for each in (job.plan.intruders if job.plan else [])}
    daemons.furnish(scenario)
    network = Network(scenario, outsiders)
    syslogs = daemons.start(network, groups)
    trace = Trace(len(network.hosts), time.monotonic() - began)
    threading.Thread(target=_end_with_launcher, daemon=True).start()  # after the forks above
    if job.plan:
        asyncio.run(_play(job, job.plan, network, syslogs, trace))
    else:
        trace.links = measure(network)
    pickle.dump(trace, sys.stdout.buffer)
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    try:
        main()
    except (TocsinError, OSError) as error:
        sys.exit(str(error))
