"""A syslog listener: UDP, and TCP with either framing of RFC 6587."""

import ipaddress
import logging
import re
import selectors
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from tocsin.core.errors import TocsinError, unknown
from tocsin.respond.live.inputs.follower import CHUNK, Follower

log = logging.getLogger("tocsin")

ADDRESS = re.compile(r"syslog(?:\+(tcp|udp))?:/*(.*)")
PORT, MOST_BYTES, MOST_WAITING, MOST_CONNECTIONS = 5514, 2**16, 16 * 2**20, 500
_COUNT = re.compile(rb"([1-9][0-9]{0,8}) <")


def frames(data: bytes) -> tuple[list[bytes], bytes]:
    """The whole messages in a stream, and its rest.

    >>> frames(b"<1>one\\n6 <1>t\\no<1>thr")
    ([b'<1>one', b'<1>t\\no'], b'<1>thr')
    """
    messages, start = list[bytes](), 0
    while True:
        if counted := _COUNT.match(data, start):
            begin = counted.end() - 1
            end = after = begin + int(counted[1])
        else:
            begin, end = start, data.find(b"\n", start)
            after = end + 1
        if not 0 <= end <= len(data):
            return messages, data[start:]
        messages.append(data[begin:end])
        start = after


class SyslogFollower(Follower):
    """`syslog://HOST:PORT?from=RANGE,...`. A thread receives, so that no datagram waits for the engine."""

    def __init__(self, name: str):
        super().__init__(name)
        protocol, rest = ADDRESS.findall(name)[0]
        try:
            parts = urlsplit(f"//{rest}")
            host, port = (parts.hostname or "127.0.0.1").replace("localhost", "127.0.0.1"), parts.port or PORT
            address, self._senders = ipaddress.ip_address(host), []
            for key, listed in parse_qsl(parts.query):
                if key != "from":
                    raise ValueError(unknown("option", key, ["from"]))
                self._senders += [
                    ipaddress.ip_network(each.strip(), strict=False) for each in listed.split(",")
                ]
        except ValueError as error:
            raise TocsinError(f"{error}; expected syslog://ADDRESS:PORT?from=RANGE", name) from None
        if not self._senders and not address.is_loopback:
            raise TocsinError(
                "whoever may send can have any address blocked; list the senders: ?from=RANGE", name
            )
        self._lines, self._received, self._taken = deque[bytes](), 0, 0
        self._strangers, self._dropped_at, self._closing = set[str](), -60.0, threading.Event()
        self._selector = selectors.DefaultSelector()
        family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
        try:
            if protocol != "udp":
                self._watch(socket.create_server((host, port), family=family), self._accept)
            if protocol != "tcp":
                self._watch(datagrams := socket.socket(family, socket.SOCK_DGRAM), self._datagram)
                datagrams.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**23)
                datagrams.bind((host, port))
        except OSError as error:
            self._close_sockets()
            raise TocsinError(f"cannot listen: {error.strerror}", name) from None
        self._rests: dict[socket.socket, bytes] = {}
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _watch(self, own: socket.socket, handler: object) -> None:
        own.setblocking(False)
        self._selector.register(own, selectors.EVENT_READ, handler)

    def _serve(self) -> None:
        while not self._closing.is_set():
            if self._received - self._taken > MOST_WAITING:  # TCP waits, and the kernel drops datagrams
                if time.monotonic() - self._dropped_at > 60:
                    self._dropped_at = time.monotonic()
                    self.losses.append("comes faster than it is read, so messages by UDP may be lost")
                self._closing.wait(0.01)
                continue
            for key, _ in self._selector.select(0.1):
                with suppress(OSError):
                    key.data(key.fileobj)
        self._close_sockets()

    def _allows(self, sender: str) -> bool:
        if not self._senders or any(ipaddress.ip_address(sender) in each for each in self._senders):
            return True
        if sender not in self._strangers and len(self._strangers) < 100:
            self._strangers.add(sender)
            log.warning("%s: %s is no listed sender, and is ignored", self.name, sender)
        return False

    def _keep(self, messages: list[bytes]) -> None:
        # A line break within a message must not start a line that passes for another program's.
        lines = b"".join(
            m.rstrip(b"\r\n\0").replace(b"\n", b"#012").replace(b"\r", b"#015") + b"\n" for m in messages
        )
        self._lines.append(lines)
        self._received += len(lines)

    def _datagram(self, own: socket.socket) -> None:
        for _ in range(1000):
            message, sender = own.recvfrom(MOST_BYTES)
            if self._allows(sender[0]):
                self._keep([message])

    def _accept(self, own: socket.socket) -> None:
        connection, sender = own.accept()
        if not self._allows(sender[0]):
            return connection.close()
        if len(self._rests) >= MOST_CONNECTIONS:
            self._hang_up(next(iter(self._rests)))  # the one that has been quiet longest
        self._rests[connection] = b""
        return self._watch(connection, self._stream)

    def _stream(self, own: socket.socket) -> None:
        if own not in self._rests:
            return
        data = b""
        with suppress(ConnectionError, TimeoutError):
            data = own.recv(4 * MOST_BYTES)
        messages, rest = frames(self._rests.pop(own) + data)
        self._rests[own] = rest
        self._keep(messages + [rest] * bool(rest and not data and not _COUNT.match(rest)))
        if len(rest) > 16 * MOST_BYTES:
            self.losses.append("got a message of over 1 MiB, and closed its connection")
        if not data or len(rest) > 16 * MOST_BYTES:
            self._hang_up(own)

    def _hang_up(self, own: socket.socket) -> None:
        del self._rests[own]
        self._selector.unregister(own)
        own.close()

    def _close_sockets(self) -> None:
        for key in list(self._selector.get_map().values()):
            key.fileobj.close()  # type: ignore[union-attr]
        self._selector.close()

    def _read(self) -> bytes:
        parts, enough = [], self._taken + CHUNK
        while self._lines and self._taken < enough:
            parts.append(self._lines.popleft())
            self._taken += len(parts[-1])
        self.behind = self._taken >= enough
        return b"".join(parts)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
