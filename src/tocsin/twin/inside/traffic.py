"""Acting out the scripts, with real connections from each actor's own host."""

import asyncio
import socket
from contextlib import suppress
from typing import Any

import asyncssh

from tocsin.core.errors import TocsinError
from tocsin.twin.inside import linux
from tocsin.twin.inside.clock import Clock
from tocsin.twin.inside.network import PORTS, Network
from tocsin.twin.jobs import Trace
from tocsin.twin.plan import Fetch, Intruder, Login, Result, Step, Sweep, Visit

# Real seconds. The first outlasts one lost SYN, and the second a few lost packets on a busy machine.
CONNECT, EXCHANGE = 1.5, 8.0
# Nothing of the user's is read: no configuration, key or agent. The cheapest algorithms keep the pace.
SSH_OPTIONS: dict[str, Any] = {
    **dict.fromkeys(["config", "known_hosts", "client_keys", "agent_path", "gss_host", "x509_trusted_certs"]),
    "preferred_auth": "password",
    "kex_algs": ["curve25519-sha256"],
    "server_host_key_algs": ["ssh-ed25519"],
    "encryption_algs": ["aes128-gcm@openssh.com"],
    "compression_algs": ["none"],
}


class Traffic:
    def __init__(self, network: Network, clock: Clock, end: float, trace: Trace):
        self._network, self._clock, self._end, self._trace = network, clock, end, trace
        self._targets = {network.scenario.address(host) for host in network.scenario.hosts}

    async def act(self, actor: Visit | Intruder) -> None:
        script = actor.script()
        with suppress(StopIteration):
            step = next(script)
            while step.at < self._end:
                await self._clock.until(step.at)
                self._trace.lags.append(self._clock.now() - step.at)
                step = script.send((await self._do(actor.address, step), self._clock.now()))

    async def _do(self, source: str, step: Step) -> Result:
        if not {step.host, getattr(step, "onward", None) or step.host} <= self._targets:
            raise TocsinError(f"{step} names a host that is not the twin's own")
        if isinstance(step, Sweep):
            return self._sweep(source, step)
        loop, port = asyncio.get_running_loop(), PORTS["sshd" if isinstance(step, Login) else "nginx"]
        with self._network.socket(source) as link:
            try:
                await asyncio.wait_for(loop.sock_connect(link, (step.host, port)), CONNECT)
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                async with asyncio.timeout(EXCHANGE):
                    return await (
                        self._log_in(source, link, step) if isinstance(step, Login) else _fetch(link, step)
                    )
            except (OSError, asyncssh.Error):
                return Result.UNREACHABLE

    def _sweep(self, source: str, step: Sweep) -> Result:
        with linux.within(self._network.hosts[source]):
            for port in range(1, step.ports + 1):
                with socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as probe:
                    probe.connect_ex((step.host, port))
        return Result.REFUSED

    async def _log_in(self, source: str, link: socket.socket, step: Login) -> Result:
        account, result = {"username": step.user, "password": step.password, **SSH_OPTIONS}, Result.REFUSED
        with suppress(asyncssh.PermissionDenied):
            async with asyncssh.connect(sock=link.dup(), **account) as connection:
                result = Result.ACCEPTED
                if step.onward:
                    async with asyncssh.connect(step.onward, tunnel=connection, **account):
                        self._trace.moved.append(source)
        # sshd hangs up after its last line, which must be stamped before the clock moves on.
        with suppress(OSError):
            link.shutdown(socket.SHUT_WR)
            await asyncio.wait_for(_rest(link), CONNECT)
        return result


async def _rest(link: socket.socket) -> bytes:
    data = b""
    while more := await asyncio.get_running_loop().sock_recv(link, 65536):
        data += more
    return data


async def _fetch(link: socket.socket, step: Fetch) -> Result:
    request = (
        f"GET {step.path} HTTP/1.1\r\nHost: {step.host}\r\nUser-Agent: twin\r\nConnection: close\r\n\r\n"
    )
    await asyncio.get_running_loop().sock_sendall(link, request.encode())
    return Result.ACCEPTED if (await _rest(link)).startswith(b"HTTP/1.1 200") else Result.REFUSED
