"""The documents of an OpenSearch or Elasticsearch index, each once, as JSON Lines.

A cursor on time would lose what is indexed late, and a scroll dies with its server. So each shard is read in the
order of its own sequence numbers, and a place is one number a shard. A number can become visible after a higher
one, so the gaps that were passed over are asked for again, for some minutes.
"""

import base64
import ipaddress
import json
import logging
import math
import os
import re
import ssl
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from tocsin.core.errors import TocsinError, Unavailable, unknown
from tocsin.core.system.http import Unreachable, request
from tocsin.core.units import MINUTE, WEEK, parse_duration

log = logging.getLogger("tocsin")

# One slash will do, since that is what a Path leaves of two.
_ADDRESS = re.compile(r"(https?|opensearch|elasticsearch):/+(.*)", re.DOTALL)
PAGE, MOST_GAPS, REMEMBERED = 2000, 500, 50_000
GAP_SECONDS, LISTING_SECONDS, RETRY_SECONDS = 10 * MINUTE, 5.0, 5 * MINUTE
ACTIVE_SHARDS = 12  # the shards with the latest documents, which are asked every second
Hit = dict[str, Any]


def is_search(name: str) -> bool:
    return bool(_ADDRESS.fullmatch(name))


class Server:
    """`https://HOST:PORT/INDEX?q=QUERY&since=7d&ca=FILE`, with the credentials of the environment."""

    def __init__(self, name: str):
        scheme, rest = _ADDRESS.findall(name)[0]
        parts = urlsplit(f"{'http' if scheme == 'http' else 'https'}://{rest}")
        if parts.password is not None:
            raise TocsinError(
                "a password in the address would be stored and shown; set TOCSIN_SEARCH_PASSWORD"
            )
        self.base, self.index = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", parts.path.strip("/")
        if not self.index or "/" in self.index:
            raise TocsinError("expected an index or a pattern, as in https://HOST:9200/wazuh-alerts-*", name)
        self.options = dict(parse_qsl(parts.query))
        for key in self.options.keys() - (allowed := ("q", "since", "ca")):
            raise TocsinError(unknown("option", key, allowed), name)
        self.headers = _credentials(unquote(parts.username or ""))
        if self.headers and scheme == "http" and not _is_loopback(parts.hostname or ""):
            raise TocsinError("credentials are not sent over plain HTTP; use https://", name)
        try:
            self._tls = ssl.create_default_context(cafile=self.options.get("ca"))
        except OSError as error:
            raise TocsinError(
                f"cannot be read as certificates: {error.strerror}", self.options["ca"]
            ) from None

    def ask(self, index: str, path: str, body: object = None) -> Any:
        url = f"{self.base}/{quote(unquote(index), safe='*,')}/{path}"
        try:
            return json.loads(
                request(url, json.dumps(body).encode() if body else None, self.headers, 30, self._tls)
            )
        except ValueError:
            raise TocsinError(f"{self.base} did not answer as OpenSearch or Elasticsearch does") from None
        except Unreachable as error:
            if "CERTIFICATE_VERIFY_FAILED" in error.message:
                raise TocsinError(f"{error.message}. Name its authority: ?ca=FILE") from None
            raise


def _credentials(user: str) -> dict[str, str]:
    if key := os.environ.get("TOCSIN_SEARCH_API_KEY"):
        return {"Authorization": f"ApiKey {key.strip()}"}
    user, password = (
        user or os.environ.get("TOCSIN_SEARCH_USER", ""),
        os.environ.get("TOCSIN_SEARCH_PASSWORD", ""),
    )
    return (
        {"Authorization": f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"} if user else {}
    )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _time(hit: Hit) -> str:
    """A document's time as text, which is enough to interleave shards."""
    source = hit.get("_source", {})
    return str(source.get("@timestamp") or source.get("timestamp") or source.get("time") or "")


@dataclass
class _Shard:
    index: str
    number: int
    top: int = -1  # the highest sequence number that was handed on
    gaps: list[tuple[int, int, float]] = field(default_factory=list)  # first, last, when it was passed
    latest: str = ""  # of the documents' times
    listed: float = 0.0

    def __post_init__(self) -> None:
        self.hits, self.size, self.due = deque[Hit](), 16, 0.0
        self.problem: TocsinError | None = None
        self.forgotten = self.latest  # up to this time, the ids that were handed on are not remembered

    def pass_over(self, number: int, now: float) -> None:
        if number > self.top + 1:
            self.gaps.append((self.top + 1, number - 1, now))
        elif number <= self.top:
            parts = (
                part
                for low, high, at in self.gaps
                for part in ((low, min(high, number - 1), at), (max(low, number + 1), high, at))
            )
            self.gaps = [part for part in parts if part[0] <= part[1]]
        self.top = max(self.top, number)


class Search:
    """Reads from a place that `save` gave. `once` reads each shard to its present end, and no further."""

    def __init__(self, name: str, saved: dict[str, Any] | None = None, *, once: bool = False):
        self.server, self.once, saved = Server(name), once, saved or {}
        self.from_end: bool = saved.get("from_end", False)
        self._shards = {key: _Shard(*own) for key, own in saved.get("shards", {}).items()}
        self._open: list[_Shard] = []
        self._listed = -math.inf
        self._ids: tuple[set[int], set[int]] = set(), set()
        options, self._filters = self.server.options, list[Any]()
        if "q" in options:
            self._filters.append({"query_string": {"query": options["q"]}})
        if "since" in options:
            since = {
                "gte": int(1000 * (time.time() - parse_duration(options["since"]))),
                "format": "epoch_millis",
            }
            either = [{"range": {key: since}} for key in ("@timestamp", "timestamp")]
            self._filters.append({"bool": {"should": either}})

    @property
    def problem(self) -> TocsinError | None:
        """Why some shard cannot be read, while the others go on."""
        if not self._open:
            return TocsinError(f"no index matches {self.server.index}")
        return next((shard.problem for shard in self._open if shard.problem), None)

    def _list(self) -> None:
        found = self.server.ask(self.server.index, "_settings/index.uuid,index.number_of_shards")
        now, shards = time.time(), []
        for index, own in found.items():
            settings = own["settings"]["index"]
            for number in range(int(settings["number_of_shards"])):
                shard = self._shards.setdefault(f"{settings['uuid']} {number}", _Shard(index, number))
                if self.from_end and (last := self._search(shard, [], 1, "desc")):
                    shard.top = last[0]["sort"][0]
                shard.listed = now
                shards.append(shard)
        self._shards = {key: own for key, own in self._shards.items() if now - own.listed < WEEK}
        self._open, self._listed, self.from_end = shards, time.monotonic(), False

    def _search(self, shard: _Shard, filters: list[Any], size: int, order: str = "asc") -> list[Hit]:
        # An alias may filter, and may be all that the account can read, so it is asked by its own name.
        index = shard.index if "*" in self.server.index else self.server.index
        answer = self.server.ask(
            index,
            f"_search?preference=_shards:{shard.number}&allow_partial_search_results=false"
            "&filter_path=hits.hits._id,hits.hits._version,hits.hits._source,hits.hits.sort",
            {
                "query": {"bool": {"filter": [{"term": {"_index": shard.index}}, *filters]}},
                "sort": [{"_seq_no": order}],
                "size": size,
                "version": True,
                "track_total_hits": False,
            },
        )
        return list(answer.get("hits", {}).get("hits", []))

    def _fetch(self, shard: _Shard) -> None:
        spans = [{"gt": shard.top}, *({"gte": low, "lte": high} for low, high, _ in shard.gaps[-MOST_GAPS:])]
        unread = {"bool": {"should": [{"range": {"_seq_no": span}} for span in spans]}}
        try:
            shard.hits += self._search(shard, [unread, *self._filters], shard.size)
        except TocsinError as error:
            if self.once or isinstance(error, Unreachable):
                raise
            shard.problem, shard.due = error, time.monotonic() + LISTING_SECONDS
            return
        shard.problem = None
        if len(shard.hits) == shard.size:
            shard.size = min(4 * shard.size, PAGE)
            return
        shard.gaps = [gap for gap in shard.gaps if time.time() - gap[2] < GAP_SECONDS]
        later = sum(other.latest > shard.latest for other in self._open) if shard.latest else 0
        pause = 1.0 if later < ACTIVE_SHARDS else max(1.0, len(self._open) / ACTIVE_SHARDS)
        shard.due = math.inf if self.once else time.monotonic() + pause

    def read(self) -> bytes | None:
        """The next documents, with the shards interleaved by time. None if there are no more for now."""
        if time.monotonic() - self._listed > LISTING_SECONDS and not (self.once and self._open):
            self._list()
        for shard in self._open:
            if not shard.hits and shard.due <= time.monotonic():
                self._fetch(shard)
        if not (ready := [shard for shard in self._open if shard.hits]):
            return None
        # What a shard has yet to send may come right after its page, so the page that ends first is the limit.
        now, limit = time.time(), min(max(map(_time, shard.hits)) for shard in ready)
        taken = [pair for shard in ready for pair in self._take(shard, limit, now)]
        taken.sort(key=lambda pair: pair[0])
        return "".join(json.dumps(source) + "\n" for _, source in taken).encode()

    def _take(self, shard: _Shard, limit: str, now: float) -> Iterator[tuple[str, Any]]:
        while shard.hits and (at := _time(shard.hits[0])) <= limit:
            hit = shard.hits.popleft()
            shard.pass_over(hit["sort"][0], now)
            shard.latest, key = max(shard.latest, at), hash((shard.index, hit["_id"]))
            # A document that is written again gets a new number.
            if hit["_version"] == 1 or not (
                any(key in ids for ids in self._ids) or "" < at <= shard.forgotten
            ):
                yield at, hit.get("_source", {})
            self._ids[0].add(key)
        del shard.gaps[:-MOST_GAPS]
        if len(self._ids[0]) > REMEMBERED:
            self._ids = set(), self._ids[0]
            for each in self._open:
                each.forgotten = each.latest if each.due and not self.once else each.forgotten

    def save(self) -> dict[str, Any]:
        shards = {
            k: [s.index, s.number, s.top, list(s.gaps), s.latest, s.listed] for k, s in self._shards.items()
        }
        return {"shards": shards, "from_end": self.from_end}


def read_documents(name: str) -> Iterator[bytes]:
    """All that the index holds now. A server that goes away in the middle is waited for."""
    search, deadline, waiting = Search(name, once=True), 0.0, False
    while True:
        try:
            if (lines := search.read()) is None:
                break
        except TocsinError as error:
            if not isinstance(error, Unavailable) or time.monotonic() > deadline:
                raise TocsinError(error.message, name) from None
            if not waiting:
                log.warning("%s: %s; trying again", name, error)
            waiting = True
            time.sleep(min(max(1.0, error.wait), RETRY_SECONDS))
            continue
        yield lines
        deadline, waiting = time.monotonic() + RETRY_SECONDS, False
    if search.problem:
        raise TocsinError(search.problem.message, name)
