"""What a user says about addresses, and the ranges that are known everywhere."""

import ipaddress
import socket
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from tocsin.core.config import Config, Duration
from tocsin.core.config.documents import read_config
from tocsin.core.units import DAY

SPECIAL = (
    "0.0.0.0/8",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "224.0.0.0/4",
    "255.255.255.255",
    "::/8",
    "fe80::/10",
    "ff00::/8",
)
PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")


@cache
def cdns() -> dict[str, list[str]]:
    """The published ranges of each."""
    written: Any = read_config(Path(__file__).with_name("cdns.yaml"))
    return {name: ranges.split() for name, ranges in written.items()}


def protected(protect: Iterable[str]) -> list[tuple[str, str]]:
    """The ranges that nobody may block, each with what it is."""
    special = [(text, "a loopback or other special address") for text in SPECIAL]
    return special + [(text, f"in the protected range {text}") for text in protect]


def _network(text: str) -> str:
    return str(ipaddress.ip_network(text.strip(), strict=False))


def _proxy(text: str) -> str:
    try:
        return text.lower() if text.lower() in cdns() else _network(text)
    except ValueError:
        raise ValueError(
            f"found {text!r}; expected an address, a range, or one of {', '.join(cdns())}"
        ) from None


class GuardSettings(Config):
    """See docs/reference/server.md."""

    protect: list[Annotated[str, AfterValidator(_network)]] = Field(default_factory=list)
    proxies: list[Annotated[str, AfterValidator(_proxy)]] = Field(default_factory=list)
    block_private: bool = False
    repeat_factor: float = Field(4, ge=1, le=100)
    longest_block: Duration = 28 * DAY
    range_after: int | None = Field(10, ge=2, le=1000)

    @property
    def proxy_networks(self) -> list[str]:
        return [text for name in self.proxies for text in cdns().get(name, [name])]

    def proxy_ranges(self) -> "Ranges | None":
        return Ranges((text, "a proxy") for text in self.proxy_networks) if self.proxies else None


class Ranges:
    """Ranges of addresses, each with a text. The first that overlaps a source gives its text."""

    def __init__(self, named: Iterable[tuple[str, str]]):
        self._ranges: dict[int, list[tuple[int, int, str]]] = {4: [], 6: []}
        for text, why in named:
            network = ipaddress.ip_network(text)
            self._ranges[network.version].append((int(network[0]), int(network[-1]), why))

    def find(self, source: str) -> str | None:
        """`source` is an address or a range.

        >>> ranges = Ranges([("192.0.2.7/32", "ours")])
        >>> ranges.find("192.0.2.0/24"), ranges.find("192.0.2.8")
        ('ours', None)
        """
        version, family, bits = (6, socket.AF_INET6, 128) if ":" in source else (4, socket.AF_INET, 32)
        address, _, prefix = source.partition("/")
        first = int.from_bytes(socket.inet_pton(family, address))
        last = first + 2 ** (bits - int(prefix or bits)) - 1
        for low, high, why in self._ranges[version]:
            if low <= last and first <= high:
                return why
        return None
