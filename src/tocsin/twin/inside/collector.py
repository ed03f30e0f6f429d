"""The twin's logs: what the daemons say and the gateway counts, stamped with the scenario's time."""

import asyncio
import json
import socket
from contextlib import suppress
from datetime import UTC, datetime

from tocsin.twin.inside.clock import Clock
from tocsin.twin.inside.daemons import FOLDER, NO_TIME, syslog_text
from tocsin.twin.inside.network import Network
from tocsin.twin.jobs import ACCESS_LOG, AUTH_LOG, GATEWAY_LOG, LOGS, SENSOR_PERIOD

WALL_CLOCK_LOG = "auth-wall-clock.log"  # for fail2ban, which knows no other time


class Collector:
    def __init__(self, syslogs: dict[str, socket.socket], clock: Clock):
        self._syslogs, self._clock = syslogs, clock
        self._files = {name: (FOLDER / name).open("ab", 0) for name in (*LOGS, WALL_CLOCK_LOG)}
        clock.settle = self.drain
        for syslog in syslogs.values():
            asyncio.get_running_loop().add_reader(syslog, self.drain)

    def drain(self) -> None:
        for host, syslog in self._syslogs.items():
            with suppress(BlockingIOError):
                while True:
                    self._write(host, syslog_text(syslog))

    def _write(self, host: str, message: bytes) -> None:
        now = datetime.fromtimestamp(self._clock.now(), UTC)
        if message.startswith(b"nginx: "):
            stamp = f"[{now:%d/%b/%Y:%T} +0000]".encode()
            self._files[ACCESS_LOG].write(message.removeprefix(b"nginx: ").replace(NO_TIME, stamp, 1) + b"\n")
            return
        for name, time in ((AUTH_LOG, now), (WALL_CLOCK_LOG, datetime.now(UTC))):
            self._files[name].write(
                f"{time.isoformat(timespec='microseconds')} {host} ".encode() + message + b"\n"
            )

    async def count(self, network: Network, end: float) -> None:
        """Read the gateway's counters once a minute. A first packet proves no address, so they are spoofable."""
        moment = self._clock.start
        while (moment := moment + SENSOR_PERIOD) <= end:
            await self._clock.until(moment)
            risen = await asyncio.to_thread(lambda: list(network.counters()))
            time = datetime.fromtimestamp(self._clock.now(), UTC).isoformat(timespec="microseconds")
            for signature, source, count in risen:
                event = {"time": time, "signature": signature, "source": source, "count": count}
                line = json.dumps({**event, "host": "gateway", "spoofable": True})
                self._files[GATEWAY_LOG].write(f"{line}\n".encode())

    def logs(self) -> dict[str, bytes]:
        self.drain()
        return {name: (FOLDER / name).read_bytes() for name in LOGS}
