"""The loop's gateway: it allows the site's flows alone, counts for the sensors, and obeys the defender."""

import ctypes
import re
from collections.abc import Iterator

from tocsin.core.errors import TocsinError
from tocsin.twin.inside.network import PORTS, Network
from tocsin.twin.loop.messages import Orders
from tocsin.twin.loop.site import SERVICES, UPLOAD, Site
from tocsin.twin.scenario import Host, Link, Scenario

STORE, STORE_PORT = "198.51.100.1", 443  # a file store outside, which hosts may upload to
_COUNTER = re.compile(r"([\d.]+)(?: \. ([\d.]+))? counter packets (\d+) bytes (\d+)")


class Gateway(Network):
    """Hosts go by number here, and the last is the decoy."""

    def __init__(self, site: Site):
        services = [*(host.services for host in site.network.hosts), SERVICES]
        hosts = [
            Host(name="h").model_copy(update={"name": str(place), "services": own})
            for place, own in enumerate(services)
        ]
        scenario = Scenario.model_construct(hosts=hosts, links={"internal": Link()})
        self.site, self.decoy, addresses = site, scenario.address(hosts[-1]), site.addresses
        self.ends = [
            (addresses[source], STORE if target == UPLOAD else addresses[target])
            for source, target in zip(site.flows.source, site.flows.target, strict=True)
        ]
        self._sets = {name: set[str]() for name in ("blocked", "diverted", "down")}
        # Starting `nft` at every step would take longer than the step.
        self._library = ctypes.CDLL("libnftables.so.1")
        self._library.nft_ctx_new.restype = ctypes.c_void_p
        self._library.nft_ctx_get_output_buffer.restype = ctypes.c_char_p
        self._context = ctypes.c_void_p(self._library.nft_ctx_new(0))
        self._library.nft_ctx_buffer_output(self._context)
        super().__init__(scenario, dict.fromkeys([*addresses[len(site.values) :], STORE], "internal"))

    def _rules(self) -> Iterator[str]:
        pair, scenario = "ip saddr . ip daddr", self.scenario
        served = [
            f"{scenario.address(host)} . {PORTS[each]}" for host in scenario.hosts for each in host.services
        ]
        yield f"""table ip loop {{
            set blocked {{ typeof {pair}; }}
            set diverted {{ typeof {pair}; }}
            set down {{ typeof ip saddr; }}
            set stray {{ typeof {pair}; flags dynamic; counter; }}
            set sent {{ typeof ip saddr; flags dynamic; counter; }}
            chain refuse {{ meta l4proto tcp reject with tcp reset; drop; }}
            chain guard {{ type filter hook prerouting priority -150;
                ip daddr {STORE} ct state established update @sent {{ ip saddr }}
                ct state established,related accept
                ct state != new drop
                ip saddr @down goto refuse
                ip daddr @down goto refuse
                {pair} @blocked goto refuse
                {pair} @diverted update @stray {{ {pair} }} accept
                {pair} {{ {", ".join(map(" . ".join, self.ends))} }} ip daddr . tcp dport {{
                    {", ".join(served)}, {STORE} . {STORE_PORT} }} accept
                update @stray {{ {pair} }} goto refuse
            }}
            chain divert {{ type nat hook prerouting priority -100; {pair} @diverted dnat to {self.decoy}; }}
        }}"""

    def _nft(self, script: str) -> str:
        if self._library.nft_run_cmd_from_buffer(self._context, script.encode()):
            raise TocsinError(f"nftables refused {script!r}")
        return str(self._library.nft_ctx_get_output_buffer(self._context).decode())

    def obey(self, orders: Orders | None) -> None:
        """Bring the firewall in line with the orders. With none, it opens every flow."""
        wanted = {name: set[str]() for name in self._sets}
        if orders:
            wanted["down"] = {self.site.addresses[host] for host in orders.down.nonzero()[0]}
            for name, flows in (("blocked", orders.blocked), ("diverted", orders.diverted)):
                wanted[name] = {" . ".join(self.ends[flow]) for flow in flows.nonzero()[0]}
        changes = [
            f"{verb} element ip loop {name} {{ {', '.join(elements)} }}"
            for name, now in self._sets.items()
            for verb, elements in (("add", wanted[name] - now), ("delete", now - wanted[name]))
            if elements
        ]
        self._sets = wanted
        if changes:
            self._nft("\n".join(changes))

    def readings(self) -> Iterator[str]:
        """A line for each counter that has risen since the last call."""
        listing = self._nft("list set ip loop stray") + self._nft("list set ip loop sent")
        for source, target, packets, size in _COUNTER.findall(listing):
            total = int(packets if target else size)
            risen, self._counted[source, target] = total - self._counted.get((source, target), 0), total
            if risen:
                yield (
                    f"{source} made {risen} stray connections to {target}"
                    if target
                    else f"{source} sent {risen} bytes"
                )
