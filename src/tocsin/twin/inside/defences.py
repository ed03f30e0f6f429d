"""The defences that run on the gateway, and the record of what they put in its firewall."""

import asyncio
import re
import socket
import struct
import subprocess
import threading
from collections.abc import AsyncIterator, Coroutine
from contextlib import ExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any

from tocsin.core.errors import TocsinError
from tocsin.core.units import MINUTE
from tocsin.twin.inside.clock import Clock
from tocsin.twin.inside.collector import WALL_CLOCK_LOG
from tocsin.twin.inside.daemons import FOLDER
from tocsin.twin.jobs import GUARDS, LOGS, Compare, Enforce, Fail2ban, Job, Trace

if TYPE_CHECKING:
    from tocsin.respond.live import Record, Watcher

Actors = list[Coroutine[Any, Any, None]]
DRY_POLL = 10 * MINUTE
# Netlink's numbers for nftables. `nft monitor` cannot follow sets that are made after it starts.
_NETFILTER, _NFTABLES_GROUP, _NEW_ELEMENT = 12, 1 << 6, 10 << 8 | 12
_KEY = re.compile(re.escape(struct.pack("4H", 12, 1, 8, 1)) + b"(....)", re.DOTALL)


async def _start_fail2ban(jail: Fail2ban, speed: float) -> None:
    (folder := FOLDER / "fail2ban").mkdir()
    for name in ("filter.d", "action.d"):
        (folder / name).symlink_to(f"/etc/fail2ban/{name}")
    (folder / "fail2ban.conf").write_text(
        f"[Definition]\nloglevel = INFO\nlogtarget = {folder}/log\nsyslogsocket = auto\nallowipv6 = no\n"
        f"socket = {folder}/socket\npidfile = {folder}/pid\ndbfile = None\ndbpurgeage = 1d\n"
    )
    (folder / "jail.conf").write_text(
        f"[sshd]\nenabled = true\nfilter = sshd\nbackend = auto\nusedns = no\nlogpath = {FOLDER / WALL_CLOCK_LOG}\n"
        f"maxretry = {jail.maxretry}\nfindtime = {jail.findtime / speed:g}\nbantime = {jail.bantime / speed:g}\n"
        "action = nftables[type=allports, chain_hook=forward, blocktype=drop]\n"
    )
    with (folder / "log").open("a") as said:
        command = ["fail2ban-server", "-c", str(folder), "-f", "start"]
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=said, stderr=said)
    for _ in range(1200):
        if "Jail 'sshd' started" in (text := (folder / "log").read_text()) or server.poll() is not None:
            break
        await asyncio.sleep(0.05)
    if "Jail 'sshd' started" not in text:
        raise TocsinError(f"fail2ban did not start: {text[-500:]}")


def _watcher(job: Job, clock: Clock, name: str, **config: object) -> "Watcher":
    # Imported here, so that the twins that do not watch start sooner.
    from tocsin.respond import Policy
    from tocsin.respond.live import WatchConfig, Watcher

    assert isinstance(job.defence, Enforce | Compare)
    policy, own = Policy.from_dict(job.defence.policy), [job.scenario.address(h) for h in job.scenario.hosts]
    settings = {"protect": own, "metrics": None, "silent_after": None, "no_events_after": None, **config}
    return Watcher(
        policy,
        [FOLDER / log for log in LOGS],
        config=WatchConfig.model_validate(settings | GUARDS),
        state=FOLDER / name,
        enforce=isinstance(job.defence, Enforce),
        now=clock.now,
        speed=clock.speed,
    )


def _note_blocks(monitor: socket.socket, clock: Clock, trace: Trace) -> None:
    """Note each address that the kernel says was added to a set, whichever defence asked for it."""
    data, now = monitor.recv(2**16), clock.now()
    while data:
        length, kind = struct.unpack_from("IH", data)
        message, data = data[:length], data[length:]
        for found in _KEY.findall(message) if kind == _NEW_ELEMENT else ():
            source = socket.inet_ntoa(found)
            # `watch` adds an element twice in one transaction.
            if not any(own == source and now - at < clock.speed / 2 for own, at in trace.blocks):
                trace.blocks.append((source, now))


async def _compare(watchers: dict[str, "Watcher"], clock: Clock, end: float, trace: Trace) -> None:
    """Both read the logs while the clock stands still. Identifying and solving go on in the background."""
    moment, policy = clock.start, 1
    while moment < end:
        await clock.until(moment := min(moment + DRY_POLL, end))
        clock.settle()
        for name, watcher in watchers.items():
            trace.alarms.setdefault(name, []).extend((r.source, r.seconds) for r in watcher.poll())
        if (running := watchers["adaptive"].status()["policy"]) != policy:
            policy = running
            trace.swaps.append(clock.now())


@asynccontextmanager
async def defend(job: Job, clock: Clock, trace: Trace) -> AsyncIterator[Actors]:
    """Run the job's defence around the block, and yield any actors that it adds."""
    assert job.plan
    if isinstance(job.defence, Compare):
        adapt = {"every": job.scenario.adapt.every, "window": job.scenario.adapt.window}
        with ExitStack() as stack:
            static = stack.enter_context(_watcher(job, clock, "static"))
            adaptive = stack.enter_context(_watcher(job, clock, "adaptive", adapt=adapt))
            yield [_compare({"static": static, "adaptive": adaptive}, clock, job.plan.end, trace)]
        return
    monitor = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETFILTER)
    monitor.bind((0, _NFTABLES_GROUP))
    asyncio.get_running_loop().add_reader(monitor, _note_blocks, monitor, clock, trace)
    if isinstance(job.defence, Enforce):
        stop, records = threading.Event(), list["Record"]()
        with _watcher(job, clock, "tocsin") as watcher:
            watching = asyncio.create_task(asyncio.to_thread(watcher.run, stop, records.append))
            try:
                yield []
            finally:
                stop.set()
                await watching
        trace.alarms["tocsin"] = [(record.source, record.seconds) for record in records if record.enforced]
        await asyncio.sleep(0.05)
        if {source for source, _ in trace.alarms["tocsin"]} != {source for source, _ in trace.blocks}:
            raise TocsinError("the blocks that the kernel reported are not those that the watcher made")
    else:
        if job.defence:
            await _start_fail2ban(job.defence, clock.speed)
        yield []
