"""The wires and the gateway. Each host is a network namespace, with one veth to the gateway and no other way."""

import json
import socket
from collections.abc import Iterator

from tocsin.core.system import programs
from tocsin.twin.inside import linux
from tocsin.twin.jobs import CLOSED_PORT, OPEN_PORT
from tocsin.twin.scenario import GATEWAY, Link, Scenario

PORTS = {"sshd": 22, "nginx": 80, "redis": 6379}
MEASURING_PORT = 5001
TABLE = "inet twin"
_COUNTERS = {"closed": CLOSED_PORT, "open": OPEN_PORT}
_ODDS = 1_000_000


def _batch(program: str, lines: list[str]) -> None:
    programs.output([program, "-batch", "-"], "\n".join(lines) + "\n")


def _shape(device: str, link: Link) -> str:
    burst = max(16_000, round(link.bandwidth / 8 / 100))
    return f"qdisc add dev {device} root tbf rate {link.bandwidth:.0f}bit burst {burst} latency 50ms"


def nft(script: str) -> str:
    return programs.output(["nft", "-f", "-"], script)


class Network:
    """`outsiders` maps the address of each client and intruder to its kind of link."""

    def __init__(self, scenario: Scenario, outsiders: dict[str, str]):
        self.scenario, self.hosts, self._counted = scenario, dict[str, int](), dict[tuple[str, str], int]()
        self.links = {scenario.address(host): host.link for host in scenario.hosts} | outsiders
        self._prefix = {name: f"link{number}-" for number, name in enumerate(scenario.links)}
        self.devices: dict[str, str] = {}  # the gateway's end of each wire
        wires, shapes = ["link set lo up"], []
        linux.sysctl("net.ipv4.ip_forward", 1)
        for number, (address, name) in enumerate(self.links.items()):
            with linux.within(None):
                self.hosts[address] = linux.present_network()
                linux.sysctl("net.ipv4.ip_unprivileged_port_start", 0)
            device = self.devices[address] = f"{self._prefix[name]}{number}"
            wires += [
                f"link add name {device} up type veth peer name eth0 netns /proc/1/fd/{self.hosts[address]}",
                f"address add {GATEWAY}/32 dev {device}",
                f"route add {address}/32 dev {device}",
            ]
            shapes.append(_shape(device, scenario.links[name]))
        _batch("ip", wires)
        _batch("tc", shapes)
        for address, name in self.links.items():
            self._configure(address, scenario.links[name])
        nft("\n".join(self._rules()))

    def _configure(self, address: str, link: Link) -> None:
        # Otherwise TCP hands over many segments as one packet, and the loss would not be a packet's.
        lossy = any(other.loss or other.burst for other in self.scenario.links.values())
        with linux.within(self.hosts[address]):
            # TCP's usual 200 ms before it sends a lost packet again would be 12 s of the scenario.
            _batch(
                "ip",
                [
                    "link set lo up",
                    f"link set eth0 up{' gso_max_segs 1' * lossy}",
                    f"address add {address}/32 dev eth0",
                    f"route add default via {GATEWAY} dev eth0 onlink rto_min 10ms quickack 1",
                ],
            )
            _batch("tc", [_shape("eth0", link)])

    def _rules(self) -> Iterator[str]:
        scenario = self.scenario
        served = [f"{a} . {port}" for service, port in PORTS.items() for a in scenario.serving(service)]
        own = ", ".join(scenario.address(host) for host in scenario.hosts)
        yield f"table {TABLE} {{"
        yield from (f"set {name} {{ type ipv4_addr; flags dynamic; counter; }}" for name in _COUNTERS)
        yield from (f"chain burst{number} {{ }}" for number in range(len(scenario.links)))
        for chain, hook, side in (("in", "prerouting", "iifname"), ("out", "postrouting", "oifname")):
            yield f"chain lose_{chain} {{ type filter hook {hook} priority -300;"
            for number, (name, link) in enumerate(scenario.links.items()):
                yield f'{side} "{self._prefix[name]}*" jump burst{number}'
                if link.loss:
                    yield f'{side} "{self._prefix[name]}*" {_losing(link.loss)}'
            yield "}"
        # Defences hook in before this, so what they drop is not counted.
        yield "chain forward { type filter hook forward priority 0;"
        yield f"ip saddr {{ {own} }} accept"
        yield f"ip daddr . tcp dport {{ {', '.join(served)} }} tcp flags syn update @open {{ ip saddr }}"
        yield f"ip daddr . tcp dport {{ {', '.join(served)} }} accept"
        yield "tcp flags syn update @closed { ip saddr }"
        yield "drop"
        yield "}\n}"

    def burst(self, name: str, on: bool) -> None:
        """Raise a link's loss to that of a burst, or let it fall back."""
        link, chain = self.scenario.links[name], f"{TABLE} burst{list(self.scenario.links).index(name)}"
        assert link.burst
        more = max(0.0, (link.burst.loss - link.loss) / (1 - link.loss))
        nft(f"flush chain {chain}\n" + f"add rule {chain} {_losing(more)}" * on)

    def counters(self) -> Iterator[tuple[str, str, int]]:
        """The signature, source and increase of each counter that has risen since the last call."""
        listing = programs.output(["nft", "-j", "list", "sets"])
        for found in (item["set"] for item in json.loads(listing)["nftables"] if "set" in item):
            for element in found.get("elem", []) if found["table"] == TABLE.split()[1] else []:
                key, packets = (found["name"], element["elem"]["val"]), element["elem"]["counter"]["packets"]
                if packets > (before := self._counted.get(key, 0)):
                    self._counted[key] = packets
                    yield _COUNTERS[key[0]], key[1], packets - before

    def socket(self, address: str, kind: int = socket.SOCK_STREAM) -> "socket.socket":
        """A socket of the host with this address."""
        with linux.within(self.hosts[address]):
            return socket.socket(socket.AF_INET, kind | socket.SOCK_NONBLOCK)


def _losing(chance: float) -> str:
    return "drop" if chance >= 1 else f"numgen random mod {_ODDS} < {round(chance * _ODDS)} drop"
