"""Measuring each kind of link, between a host on it and the gateway."""

import socket
import time
from contextlib import suppress
from pathlib import Path

from tocsin.twin.inside.network import MEASURING_PORT, Network
from tocsin.twin.jobs import Measured
from tocsin.twin.scenario import GATEWAY

PACKETS = 100_000
SECONDS = 0.5
_THERE = (GATEWAY, MEASURING_PORT)
_MARK = b"x"  # tells the datagrams that count from the last link's flood, which may still be arriving


def _received(receiver: socket.socket) -> int:
    count = 0
    with suppress(BlockingIOError):
        while mark := receiver.recv(1):
            count += mark == _MARK
    return count


def _loss(sender: socket.socket, receiver: socket.socket, packets: int) -> float:
    """The sender blocks while its queue is full, so only the link loses packets."""
    arrived = 0
    for number in range(packets):
        sender.sendto(_MARK, _THERE)
        arrived += _received(receiver) if number % 16 == 0 else 0
    time.sleep(0.1)
    return 1 - (arrived + _received(receiver)) / packets


def _bandwidth(sender: socket.socket, device: str, size: int) -> float:
    """Saturate the link, and count the bytes that the gateway's end of it takes in."""

    def taken() -> tuple[int, float]:
        line = next(line for line in Path("/proc/net/dev").read_text().splitlines() if f"{device}:" in line)
        return int(line.partition(":")[2].split()[0]), time.monotonic()

    marks = []
    for seconds in (SECONDS / 2, SECONDS):  # the first stretch uses up the shaper's burst
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            sender.sendto(bytes(size), _THERE)
        marks.append(taken())
    return 8 * (marks[1][0] - marks[0][0]) / (marks[1][1] - marks[0][1])


def measure(network: Network) -> dict[str, Measured]:
    found = {}
    for name, address in {name: address for address, name in network.links.items()}.items():
        link = network.scenario.links[name]
        packets = min(PACKETS, round(link.bandwidth / 500))
        with (
            socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as receiver,
            network.socket(address, socket.SOCK_DGRAM) as sender,
        ):
            receiver.bind(_THERE)
            sender.setblocking(True)
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 40_000)
            loss, burst_loss = _loss(sender, receiver, packets), None
            if link.burst:
                network.burst(name, True)
                burst_loss = _loss(sender, receiver, packets)
                network.burst(name, False)
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**22)
            size = round(min(60_000, max(1400, link.bandwidth / 10_000)))
            found[name] = Measured(
                _bandwidth(sender, network.devices[address], size), loss, burst_loss, packets
            )
    return found
