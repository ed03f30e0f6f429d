"""Sharing blocks through a Redis stream. Each watcher adds its own, and reads everyone's from its own place.

An entry holds the seconds that were left when it was added, and Redis stamps it. So no two clocks are compared.
"""

import json
import logging
import queue
import socket
import threading
from collections.abc import Callable, Sequence
from typing import Any

from tocsin.core.errors import TocsinError, Unavailable, require
from tocsin.respond.live.config import Fleet
from tocsin.respond.live.record import ALARM, BLOCK, MANUAL, RATE_LIMIT, UNBLOCK, Order, Record, target_of
from tocsin.respond.live.sinks.base import Sink

log = logging.getLogger("tocsin")

KEPT = 1_000_000  # entries in the stream
PAGE, RETRY = 1000, 1.0
# A batch is sent again if the answer was lost. Adding it twice could undo a later unblock, so each watcher's last
# entry is noted, and a batch that holds it is added only from there on.
_ADD = f"""
local first, last = 2, redis.call('HGET', KEYS[2], ARGV[1])
for i = 2, #ARGV, 2 do if ARGV[i] == last then first = i + 2 end end
for i = first, #ARGV, 2 do redis.call('XADD', KEYS[1], 'MAXLEN', '~', {KEPT}, '*', 'entry', ARGV[i + 1]) end
redis.call('HSET', KEYS[2], ARGV[1], ARGV[#ARGV - 1])
"""


def connect(settings: Fleet) -> Any:
    redis = require("redis", "fleet")
    try:
        no_retry = redis.retry.Retry(redis.backoff.NoBackoff(), 0)
        return redis.Redis.from_url(settings.url, socket_timeout=10, socket_connect_timeout=5, retry=no_retry)
    except ValueError:
        raise TocsinError(
            "expected redis://HOST:PORT, rediss://HOST:PORT or unix://PATH", place="fleet.url"
        ) from None


class Publisher(Sink):
    name, batch = "fleet", 500

    def __init__(self, settings: Fleet, now: Callable[[], float]):
        self.client, self._stream, self._now = connect(settings), settings.stream, now

    def wants(self, record: Record) -> bool:
        shared = record.action in (BLOCK, RATE_LIMIT, UNBLOCK) and record.kind in (ALARM, MANUAL)
        return shared and record.enforced and record.source is not None

    def send(self, records: Sequence[Record]) -> None:
        now, host, arguments = self._now(), socket.gethostname(), [records[0].watcher]
        for r in records:
            entry = {"watcher": r.watcher, "host": host, "action": r.action, "source": r.source}
            entry_why = {
                "seconds": (r.until or now) - now,
                "why": (r.evidence[0].signature if r.evidence else r.note),
            }
            arguments += [f"{r.id} {r.made}", json.dumps(entry | entry_why)]
        try:
            self.client.eval(_ADD, 2, self._stream, f"{self._stream}:last", *arguments)
        except require("redis", "fleet").RedisError as error:
            raise Unavailable(str(error)) from None

    def check(self) -> str:
        try:
            return f"{self.client.xlen(self._stream):,} entries"
        except require("redis", "fleet").RedisError as error:
            raise Unavailable(str(error)) from None

    def close(self) -> None:
        self.client.close()


class Listener:
    """Reads the stream in a thread. `cursor` is the last entry that `take` has handed on."""

    def __init__(self, settings: Fleet, watcher: str, cursor: str, wake: Callable[[], None]):
        self.settings, self.cursor, self._watcher, self._wake = settings, cursor, watcher, wake
        self.problem: str | None = None
        self._client, self._closing = connect(settings), threading.Event()
        self._pages: queue.Queue[tuple[str, list[Order]]] = queue.Queue(5)
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        place, stream, checked = self.cursor, self.settings.stream, False
        while not self._closing.is_set():
            try:
                if not checked and _milliseconds(place) > self._clock():
                    place = "0"  # another server, or one whose clock went back
                checked, answer = True, self._client.xread({stream: place}, PAGE, block=2000)
                if answer:
                    entries, now = answer[0][1], self._clock()
                    orders = [self._order(key.decode(), fields, now) for key, fields in entries]
                    place = entries[-1][0].decode()
                    self._pages.put((place, [order for order in orders if order]))
                    self._wake()
                self.problem = None
            except Exception as error:  # the thread must live to say so
                self.problem, checked = f"cannot be heard, so this watcher goes on alone: {error}", False
                self._closing.wait(RETRY)
        self._client.close()

    def _clock(self) -> float:
        seconds, microseconds = self._client.time()
        return float(1000 * seconds + microseconds / 1000)

    def _order(self, key: str, fields: dict[bytes, bytes], now: float) -> Order | None:
        try:
            entry = json.loads(fields[b"entry"])
            action, left = entry["action"], float(entry["seconds"]) - max(0, now - _milliseconds(key)) / 1000
            if entry["watcher"] == self._watcher or (action != UNBLOCK and not left > 0):
                return None
            if action not in (BLOCK, RATE_LIMIT, UNBLOCK):
                raise ValueError(action)
            why = " ".join(f"from {entry['host']}: {entry['why']}".split())[:300]
            return Order(action, target_of(entry["source"]), min(left, self.settings.longest), why)
        except (ValueError, KeyError, TypeError, AttributeError, TocsinError):
            log.warning("the fleet's entry %s is not a block, and is passed over", key)
            return None

    def take(self) -> list[Order]:
        orders = []
        for _ in range(self._pages.qsize()):
            self.cursor, page = self._pages.get()
            orders += page
        return orders

    def close(self) -> None:
        self._closing.set()
        while self._pages.qsize():
            self._pages.get()


def _milliseconds(key: str) -> int:
    return int(key.partition("-")[0])
