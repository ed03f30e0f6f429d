"""Running a network policy on logs, with the user's own commands as its actions."""

import heapq
import ipaddress
import logging
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, IPvAnyAddress, IPvAnyNetwork

from tocsin.core.config import Config
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.system import programs
from tocsin.respond.live.inputs.files import FileFollower
from tocsin.twin.loop import site as s
from tocsin.twin.loop.games import Games, carry_out
from tocsin.twin.loop.hosts import STATES
from tocsin.twin.loop.policy import NetworkPolicy
from tocsin.twin.loop.sensors import Sensors

log = logging.getLogger(__name__)
_LONGEST_GAP = 1000  # silent steps, after which nothing more changes
_Command = Annotated[list[str], Field(min_length=1)]


class NetworkWatch(Config):
    """A command's arguments may hold {host}, {address}, {source} and {seconds}. `protect` is never cut off."""

    addresses: dict[str, IPvAnyAddress] = Field(default_factory=dict)
    commands: dict[Literal["block", "decoy", "isolate", "rotate", "restore"], _Command] = Field(
        default_factory=dict
    )
    protect: list[IPvAnyNetwork] = Field(default_factory=list)


@dataclass(frozen=True)
class Decision:
    """`source` is the address that a block or a decoy is for, and `evidence` the belief about the host."""

    time: str
    host: str
    source: str | None
    action: str
    enforced: bool
    evidence: dict[str, float]


def _stamped(path: Path) -> Iterator[tuple[float, str]]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield datetime.fromisoformat(line.split()[0]).timestamp(), line.rstrip()
            except ValueError:
                raise TocsinError(
                    f"found {line[:30]!r}; expected an ISO 8601 time", path, f"line {number}"
                ) from None


def _replayed(logs: Sequence[Path], step: float) -> Iterator[tuple[float, str]]:
    """The end of each step, and its lines."""
    last = None
    for number, lines in groupby(
        heapq.merge(*map(_stamped, logs), key=lambda each: each[0]), lambda each: each[0] // step
    ):
        for silent in range(int(number if last is None else last + 1), int(number))[:_LONGEST_GAP]:
            yield (silent + 1) * step, ""
        yield (number + 1) * step, "\n".join(line for _, line in lines)
        last = number


def _followed(logs: Sequence[Path], step: float, stop: threading.Event) -> Iterator[tuple[float, str]]:
    followers = [FileFollower(str(path)) for path in logs]
    try:
        for follower in followers:
            follower.skip_to_end()
        while not stop.wait(step):
            lines = b"".join(part for follower in followers for part in iter(follower.read, b""))
            yield datetime.now(UTC).timestamp(), lines.decode(errors="replace")
    finally:
        for follower in followers:
            follower.close()


def watch(
    policy: NetworkPolicy,
    logs: Sequence[Path],
    config: NetworkWatch | None = None,
    *,
    enforce: bool = False,
    replay: bool = False,
    stop: threading.Event | None = None,
) -> Iterator[Decision]:
    """Decide at the end of each step. The belief takes every action to have been carried out, even in a dry run."""
    site, config, step = policy.site, config or NetworkWatch(), policy.site.scenario.step
    addresses = {name: str(address) for name, address in config.addresses.items()}
    for name in addresses.keys() - site.names:
        raise TocsinError(unknown("host", name, site.names), place="addresses")
    if missing := [name for name in site.names if name not in addresses] if addresses or enforce else []:
        raise TocsinError(f"found none for {missing[0]!r}; expected one for each host", place="addresses")
    if missing := [name for name in s.ACTIONS[1:] if name not in config.commands] if enforce else []:
        raise TocsinError(
            f"found none for {missing[0]!r}; enforcing takes one for each action", place="commands"
        )
    sensors, games = Sensors(site, addresses), Games.of(site, np.zeros(1, np.int64))
    own = [addresses.get(name, address) for name, address in zip(site.names, site.addresses, strict=False)]
    carry_out(site.flows, games.hosts, games.flows, policy(games))
    for end, lines in _replayed(logs, step) if replay else _followed(logs, step, stop or threading.Event()):
        games.flows["symbol"] = sensors.read(lines)
        actions = policy.decide(belief := policy.follow(games))
        carry_out(site.flows, games.hosts, games.flows, actions)
        for host in np.flatnonzero(actions[0]).tolist():
            action, on_flow = s.ACTIONS[actions[0, host]], actions[0, host] in (s.BLOCK, s.DECOY)
            cut = np.flatnonzero((site.flows.target == host) & (games.flows["timer"][0] == s.BLOCK_STEPS))
            sources = [
                own[k] if (k := site.flows.source[f]) < len(own) else sensors.sources.get(int(f)) for f in cut
            ]
            source, lasts = next(iter(sources), None), s.BLOCK_STEPS if on_flow else 1
            values = {
                "host": site.names[host],
                "address": own[host],
                "source": source or "",
                "seconds": f"{lasts * step:.0f}",
            }
            allowed = enforce and _may_cut(source if on_flow else own[host], config)
            enforced = allowed and _run(config.commands[action], values)  # type: ignore[index]
            evidence = dict(zip(STATES[:-1], belief[0, host].round(4).tolist(), strict=False))
            yield Decision(
                f"{datetime.fromtimestamp(end, UTC):%FT%TZ}",
                site.names[host],
                source,
                action,
                enforced,
                evidence,
            )


def _may_cut(address: str | None, config: NetworkWatch) -> bool:
    """Only an address may pass from a log to a command."""
    try:
        found = ipaddress.ip_address(address or "")
    except ValueError:
        return False
    return (
        "%" not in str(found) and not found.is_loopback and not any(found in each for each in config.protect)
    )


def _run(command: list[str], values: dict[str, str]) -> bool:
    try:
        programs.output(
            [re.sub(r"\{(\w+)\}", lambda name: values.get(name[1], name[0]), part) for part in command]
        )
    except TocsinError as error:
        log.warning("%s", error)
        return False
    return True
