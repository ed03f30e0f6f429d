"""The addresses that are never blocked, even by hand: the protected ones, and this host's own."""

import json
import time
from collections.abc import Iterable

from tocsin.core.errors import TocsinError
from tocsin.core.system import programs
from tocsin.respond.guards.settings import Ranges, protected

REFRESH = 5.0


def own_addresses() -> set[str]:
    """This host's addresses, and the gateways of all its routes."""
    ip = programs.find("ip", "iproute2")
    links = json.loads(programs.output([ip, "-json", "address"]))
    found = {entry.get("local") for link in links for entry in link.get("addr_info", [])}
    for family in ("-4", "-6"):
        for route in json.loads(
            programs.output([ip, "-json", family, "route", "show", "table", "all"]) or "[]"
        ):
            for hop in (route, *route.get("nexthops", [])):
                found |= {hop.get("gateway"), hop.get("via", {}).get("host")}
    return {address for address in found if address}


class ProtectedAddresses:
    """Says why a source must not be blocked. If `strict`, not knowing the host's addresses is an error."""

    def __init__(self, protect: Iterable[str], strict: bool):
        self.strict, self._fixed = strict, protected(protect)
        self._refresh()

    def _refresh(self) -> None:
        try:
            own = own_addresses()
        except TocsinError:
            if self.strict:
                raise
            own = set()
        self._ranges = Ranges([*self._fixed, *((address, "this host or its gateway") for address in own)])
        self._read = time.monotonic()

    def protects(self, source: str) -> str | None:
        """The reason, if any address of the source is protected."""
        if time.monotonic() - self._read > REFRESH:
            self._refresh()
        return self._ranges.find(source)
