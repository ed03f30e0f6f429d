"""From syslog lines to a symbol for each flow: the set of things that were seen on it in a step."""

import re
import zlib
from collections.abc import Mapping

import numpy as np

from tocsin.core.arrays import Ints
from tocsin.twin.loop.site import OUTSIDERS, UPLOAD, Site

SIGNS = ("accepted login", "failed login", "missing page", "IDS alert", "gateway alert", "many alerts")
LOGIN, FAILURE, MISSING, IDS, GATEWAY, MANY = (1 << place for place in range(len(SIGNS)))
SYMBOLS = 1 << len(SIGNS)
ALERTS = np.array([(symbol & ~LOGIN).bit_count() for symbol in range(SYMBOLS)])
_LARGE = 6000  # bytes that a host may upload in a step, for each alert
# A user name or a request is the client's own text, so each address is taken from where only the daemon writes.
_PATTERNS = {
    LOGIN: r"sshd(?:-session)?\[\d+\]: Accepted \S+ for \S+ from (?P<source>\S+) port",
    FAILURE: r"sshd(?:-session)?\[\d+\]: Failed password for .* from (?P<source>\S+) port \d+ ssh2$",
    MISSING: r'nginx: (?P<source>\S+) - [^"]*"[^"]*" 404 ',
    IDS: r'nginx: [^"]* ModSecurity: .*"\], client: (?P<source>[^\s,]+), server: ',
    GATEWAY: r"nftables: (?P<source>\S+) (?:made (?P<count>\d+) stray connections to (?P<to>\S+)|sent (?P<size>\d+))",
}
_LINES = {sign: re.compile(rf"\S+ (?P<host>\S+) {pattern}") for sign, pattern in _PATTERNS.items()}


class Sensors:
    """`addresses` gives each host's, if they are not the twin's. Any other address is outside.

    `sources[flow]` is the address that last raised an alert on a flow.
    """

    def __init__(self, site: Site, addresses: Mapping[str, str] | None = None):
        own = [addresses[name] for name in site.names] if addresses else site.addresses
        self._places = {address: place for place, address in enumerate(own)}
        self._hosts = {"-".join(name.split()): place for place, name in enumerate(site.names)}
        ends = zip(site.flows.source.tolist(), site.flows.target.tolist(), strict=True)
        self._flows, self.sources = {pair: flow for flow, pair in enumerate(ends)}, dict[int, str]()

    def read(self, text: str) -> Ints:
        symbols, alerts = np.zeros((2, len(self._flows)), np.int64)
        for line in text.split("\n"):
            for sign, pattern in _LINES.items():
                if not (match := pattern.match(line.rstrip())):
                    continue
                found = match.groupdict()
                source, size = found["source"], found.get("size")
                host = self._places.get(found["to"]) if found.get("to") else self._hosts.get(found["host"])
                place = self._places.get(source, len(self._hosts) + zlib.crc32(source.encode()) % OUTSIDERS)
                flow = self._flows.get((place, UPLOAD if size else host))
                count = int(size) // _LARGE if size else int(found.get("count") or 1)
                if flow is not None and count:
                    symbols[flow] |= sign
                    if sign != LOGIN:
                        alerts[flow] += min(count, SYMBOLS)
                        self.sources[flow] = source
        return np.asarray(symbols | MANY * (alerts >= 3))
