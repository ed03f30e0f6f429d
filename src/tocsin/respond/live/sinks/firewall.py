"""Blocks and rate limits as elements of nftables sets, which the kernel lets expire.

A range is kept as its masked address, in a hash set for its prefix length. So ranges may overlap each other and
single addresses, and each has its own time-out.
"""

import json
import math
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from ipaddress import ip_network
from itertools import islice
from typing import Any

from tocsin.core.errors import TocsinError
from tocsin.core.system import programs
from tocsin.respond.live.config import Nftables
from tocsin.respond.live.record import BLOCK, RATE_LIMIT, InForce, Record, target_of
from tocsin.respond.live.sinks.base import Sink

Element = tuple[str, str]  # a set, and an address in it

NAME = "nftables"
MOST_ELEMENTS = 500  # in a transaction: within a user namespace, netlink takes no long message
SLACK = 5.0  # seconds by which the kernel's time-out may differ
_SET = re.compile(r"(block|limit)([46])(?:_(\d+))?")
_PLAIN = {"4": "32", "6": "64"}
_HOOKS = ("input", "forward")


def element(source: str, action: str) -> Element:
    """
    >>> element("192.0.2.7", "block"), element("2001:db8::/48", "rate-limit")
    (('block4', '192.0.2.7'), ('limit6_48', '2001:db8::'))
    """
    if not re.fullmatch(r"[0-9a-f:.]+(/\d+)?", source):  # nothing else may reach a script
        raise TocsinError(f"found {source!r}; expected an address or a range")
    address, _, length = source.partition("/")
    version = "6" if ":" in address else "4"
    suffix = f"_{length}" if length not in ("", _PLAIN[version]) else ""
    return f"{'block' if action == BLOCK else 'limit'}{version}{suffix}", address


def _parts(name: str) -> tuple[str, str, str]:
    kind, version, length = _SET.findall(name)[0]
    return kind, version, length or _PLAIN[version]


class Firewall(Sink):
    """One table of our own, on the input and forward hooks. Nothing else in the ruleset is touched.

    Elements carry their watcher's id, so that watchers who share the table leave each other's alone.
    """

    name, acts, batch = NAME, True, 10 * MOST_ELEMENTS

    def __init__(
        self, settings: Nftables, watcher: str = "", now: Callable[[], float] = time.time, speed: float = 1.0
    ):
        self.settings, self._nft = settings, programs.find("nft", "nftables")
        self._table, self._watcher, self._now, self._speed = f"inet {settings.table}", watcher, now, speed
        self._sets = {"block4", "block6", "limit4", "limit6"}
        self._laid_out = False

    def wants(self, record: Record) -> bool:
        return record.action in (BLOCK, RATE_LIMIT) and record.source is not None and not record.forwarded

    def _seconds(self, until: float) -> float:
        return (until - self._now()) / self._speed

    def send(self, records: Sequence[Record]) -> None:
        self._add(
            {element(r.source, r.action): self._seconds(r.until) for r in records if r.source and r.until}
        )

    def _layout(self) -> list[str]:
        """Commands that make the table, and leave its elements alone if it is there."""
        table, rate = self._table, max(1, round(self.settings.rate_limit * 3600))
        lines, rules = [f"add table {table}"], ["iif lo accept"]
        for name in sorted(self._sets):
            kind, version, length = _parts(name)
            mask = ip_network(f"{'0.0.0.0' if version == '4' else '::'}/{length}").netmask
            source = f"{'ip' if version == '4' else 'ip6'} saddr" + f" & {mask}" * (
                length != "32" or version == "6"
            )
            lines.append(f"add set {table} {name} {{ type ipv{version}_addr; flags timeout; }}")
            if kind == "block":
                rules.append(f"{source} @{name} counter drop")
                continue
            pace = name.replace("limit", "pace")
            lines.append(
                f"add set {table} {pace} {{ type ipv{version}_addr; flags dynamic, timeout; timeout 1h; }}"
            )
            over = f"update @{pace} {{ {source} limit rate over {rate}/hour burst 2 packets }}"
            rules.append(f"{source} @{name} tcp flags & (syn | ack) == syn {over} counter drop")
        for hook in _HOOKS:
            lines.append(
                f"add chain {table} {hook} {{ type filter hook {hook} priority -10; policy accept; }}"
            )
            lines.append(f"flush chain {table} {hook}")
            lines += [f"add rule {table} {hook} {rule}" for rule in rules]
        return lines

    def _run(self, lines: Iterable[str]) -> None:
        programs.output([self._nft, "-f", "-"], "\n".join([*lines, ""]))

    def _add(self, seconds: Mapping[Element, float]) -> None:
        self._change({key: left for key, left in seconds.items() if left > 0})

    def _change(self, changes: Mapping[Element, float | None]) -> None:
        """Set each element to last this many seconds, or remove it for None."""
        items = iter(changes.items())
        while chunk := list(islice(items, MOST_ELEMENTS)):
            by_set, lines = defaultdict(list), []
            for (name, address), left in chunk:
                by_set[name].append((address, left))
            for name, own in by_set.items():
                # Adding first makes the deletion safe; adding afresh restarts the time-out.
                where, bare = f"element {self._table} {name}", ", ".join(address for address, _ in own)
                lines += [f"add {where} {{ {bare} }}", f"delete {where} {{ {bare} }}"]
                timed = [f'{a} timeout {_span(left)} comment "{self._watcher}"' for a, left in own if left]
                lines += [f"add {where} {{ {', '.join(timed)} }}"] * bool(timed)
            # With the layout, a block takes effect even if the rules were flushed a moment ago.
            self._sets |= by_set.keys()
            self._run([*self._layout() * bool(self._watcher), *lines])

    def _listing(self) -> list[dict[str, Any]]:
        try:
            return list(
                json.loads(programs.output([self._nft, "-j", "list", "table", *self._table.split()]))[
                    "nftables"
                ]
            )
        except TocsinError as error:
            if "No such file" not in error.message:
                raise
        return []

    @staticmethod
    def _elements(listing: list[dict[str, Any]]) -> dict[Element, dict[str, Any]]:
        sets = (each["set"] for each in listing if "set" in each and _SET.fullmatch(each["set"]["name"]))
        found = (
            (own["name"], item["elem"] if isinstance(item, dict) else {"val": item})
            for own in sets
            for item in own.get("elem", ())
        )
        return {(name, item["val"]): item for name, item in found}

    def reconcile(self, blocks: Sequence[InForce]) -> str | None:
        wanted = {element(each.source, each.action): self._seconds(each.until) for each in blocks}
        started, listing = time.monotonic(), self._listing()
        held, slack = self._elements(listing), SLACK + time.monotonic() - started
        self._sets |= {
            each["set"]["name"] for each in listing if _SET.fullmatch(each.get("set", {}).get("name", ""))
        }
        whole = sum("rule" in each for each in listing) == len(_HOOKS) * (1 + len(self._sets))
        if any("flags" in each.get("table", ()) for each in listing):  # dormant, which some releases misspell
            self._run([f"add table {self._table}"])
            whole = False
        if not whole or not self._laid_out:
            self._run(self._layout())
        self._laid_out = True
        changes: dict[Element, float | None] = {}
        for key, left in wanted.items():
            own = held.get(key, {"expires": 0})
            excess = own.get("expires", math.inf) - left
            if left > 0 and (excess < -slack or (excess > slack and self._is_own(own))):
                changes[key] = left
        missing = sum(key not in held for key in changes)
        # What has just run out in the state may linger for a moment in the kernel.
        strays = [key for key, own in held.items() if key not in wanted and self._is_own(own)]
        self._change(changes | dict.fromkeys(strays))
        extra = sum(held[key].get("expires", math.inf) > slack for key in strays)
        found = ["had lost its rules"] * (not whole) + [f"had lost {missing:,} blocks"] * bool(missing)
        found += [f"held {extra:,} blocks that the state does not"] * bool(extra)
        return f"{' and '.join(found)}; that is put right" if found else None

    def check(self) -> None:
        try:
            programs.output([self._nft, "--check", "-f", "-"], "\n".join([*self._layout(), ""]))
        except TocsinError as error:
            raise TocsinError(f"changing the firewall takes root or CAP_NET_ADMIN: {error}") from error

    def _is_own(self, item: Mapping[str, Any]) -> bool:
        return (
            not re.fullmatch("[0-9a-f]{16}", comment := item.get("comment", "")) or comment == self._watcher
        )

    def held(self, watcher: str) -> list[tuple[str, str]]:
        """The (source, action) pairs that a watcher has put in the kernel."""
        found = self._elements(self._listing()).items()
        return [
            (target_of(f"{address}/{length}"), BLOCK if kind == "block" else RATE_LIMIT)
            for (name, address), own in found
            for kind, _, length in [_parts(name)]
            if own.get("comment", watcher) == watcher
        ]

    def lift(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Remove some of those, without the watcher's help."""
        self._change({element(*pair): None for pair in pairs})


def _span(seconds: float) -> str:
    """nft takes no number of more than eight digits."""
    whole, milliseconds = divmod(math.ceil(seconds * 1000), 1000)
    return f"{whole // 86400}d{whole % 86400}s{milliseconds}ms"
