"""Web requests: probes for what the site does not serve, exploits, and guesses at login pages.

`requests.WORTH` says what each request is worth. Three things take from that:

- The site. A path that it serves is no probe. One that several visitors have just been refused counts for little.
  While most new visitors are refused, only known probes count.
- Ordinary use. Each served page takes back some of the source's weaker evidence, or is kept for later, up to a cap.
- Time, but slowly: a probe brings back what the belief's drift has taken from the probes of the last weeks.
"""

from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field

from tocsin.core.arrays import Bools, Floats
from tocsin.core.compiled import kernel, rule
from tocsin.core.config import Config
from tocsin.core.units import HOUR, MINUTE, WEEK
from tocsin.identify.evidence.base import Entities, Evidence, Reasons
from tocsin.identify.evidence.logins import BUILT_IN_LEVEL, MAX_SOURCES
from tocsin.identify.records import FAILURE, NO_KEY, Keys, Records, reason, select
from tocsin.identify.requests import WORTH, Answer, Asked
from tocsin.identify.table import claim
from tocsin.identify.visits import ordinary

DRIFT = 0.25  # the evidence that an hour takes from a source's belief
MAX_PATHS, MAX_USUAL = 200_000, 20_000
CREDIT, MOST_CREDIT = 1.05, 2.1  # a served page makes up for one post to a login page
TELLING = 1.0  # weaker evidence counts only in a burst, and is not remembered
BURST = 10 * MINUTE
# A guesser can put a served page, or a made-up login, between its guesses. So guesses in haste leave a little.
HASTE, FORM_HASTE = 0.25, 20.0
CROWD = 3  # sources that are refused one path within an hour of each other
OUTAGE, OUTAGE_VISITORS = 0.7, 6  # the share of the last few visitors whose first request was refused
CATCH_ALL = 4  # a site that serves this many exploits, and most that are asked for, answers anything

_WHY = {
    Asked.EXPLOIT: "exploit path",
    Asked.PAYLOAD: "exploit in a query",
    Asked.PROXY: "open-proxy probe",
    Asked.NOT_HTTP: "not HTTP",
    Asked.FORM_POST: "post to a login page",
    Asked.API_LOGIN: "post to a login page",
}
REASONS = np.array([reason(_WHY.get(kind, "probe")) for kind in range(len(WORTH))], np.int16)  # type: ignore[call-overload]
ORDINARY_USE, HASTY = reason("ordinary use"), reason("guesses in haste")
_EXPLOIT, _PANEL, _FORM_POST, _API_LOGIN, _PAYLOAD, _PROXY = (
    int(Asked[name]) for name in ("EXPLOIT", "PANEL", "FORM_POST", "API_LOGIN", "PAYLOAD", "PROXY")
)
_CRAWLED, _EXCUSED = int(Asked.CRAWLED), 0
_SERVED, _MALFORMED, _FORBIDDEN = int(Answer.SERVED), int(Answer.MALFORMED), int(Answer.FORBIDDEN)

VISITOR = np.dtype(
    [
        ("seen_at", "f8"),
        ("counted_at", "f8"),  # the last evidence
        ("guessed_at", "f8"),
        ("paths", "u8"),  # a bit for each that has counted
        ("level", "f4"),  # this evidence's part in the belief
        ("memory", "f4"),  # the same without the drift
        ("refundable", "f4"),  # below 0, it is credit
    ],
    align=True,
)
PATH = np.dtype([("refused_at", "f8"), ("refused", "u4", CROWD), ("served", "?")], align=True)


class ProbeModel(Config):
    """`usual` has the CRC-32 of each path that the site serves, or that its ordinary visitors miss."""

    usual: list[Annotated[int, Field(ge=0, lt=2**32)]] = Field(default_factory=list, max_length=MAX_USUAL)


@rule
def _counts_as(event: Any, paths: Any, usual: bool, outage: bool) -> int:
    """Note the request's path, and give the kind of request that it counts as, allowing for the site's own faults."""
    kind, now = int(event["request"]), event["time"]
    if kind == _PAYLOAD or kind == _PROXY:
        return kind
    if kind == _EXPLOIT:
        return _EXCUSED if usual or (event["outcome"] and event["answer"] == _SERVED) else kind
    row = paths[1][claim(paths[0], paths[1], event["path"], now)]
    row["served"] |= event["answer"] == _SERVED
    if (kind == _FORM_POST or kind == _API_LOGIN) and event["answer"] <= _FORBIDDEN:
        return kind
    if event["answer"] < _MALFORMED:
        return kind
    refused, source = (
        row["refused"],
        np.uint32((event["source"] ^ (event["source"] >> np.uint64(32))) & np.uint64(0xFFFFFFFF)),
    )
    recent, known = now - row["refused_at"] < HOUR, False
    for k in range(CROWD):
        refused[k] *= recent
        known |= refused[k] == source
    if not known:
        refused[0], refused[1], refused[2] = source, refused[0], refused[1]
    row["refused_at"] = now
    if usual or row["served"]:
        return _EXCUSED
    # Scanners share their lists. So a crowd does not excuse a known probe, nor more pages than a crawler may miss.
    if kind == _PANEL or kind == _FORM_POST:
        return kind
    if outage:
        return _EXCUSED
    return _CRAWLED if refused[CROWD - 1] else kind


@rule
def _count(own: Any, event: Any, worth: Any) -> float:
    """The evidence of a request that the site does not explain."""
    now, bit = event["time"], np.uint64(1) << np.uint64(event["path"] % 64)
    gap = now - own["counted_at"]
    # Once most bits are set, a new path could not be told from an old one.
    turned = (own["paths"] << np.uint64(1)) | (own["paths"] << np.uint64(2))
    if gap > WEEK or ~(own["paths"] | turned) == 0:
        own["paths"] = 0
    value = worth["again"] if own["paths"] & bit else worth["first"]
    own["paths"] |= bit
    if not value:
        return 0.0
    own["counted_at"], own["level"] = now, max(0.0, own["level"] - DRIFT * gap / HOUR)
    own["memory"] *= 0.5 ** (gap / WEEK)
    telling = value >= TELLING
    if not telling and gap > BURST:
        return 0.0
    if not worth["firm"]:
        credit = max(0.0, -own["refundable"])
        own["refundable"] = min(own["refundable"], max(own["level"], own["memory"])) + value
        value = max(0.0, value - credit)
    if telling and value:
        restored = max(0.0, own["memory"] - own["level"])
        own["memory"] = min(own["memory"] + value, BUILT_IN_LEVEL)
        value += restored
    own["level"] = min(own["level"] + value, BUILT_IN_LEVEL)
    return float(value)


@rule
def _earn(own: Any, now: float) -> float:
    """The evidence that a served page takes back."""
    refund = min(CREDIT, max(0.0, own["refundable"]))
    own["refundable"] = max(own["refundable"] - CREDIT, -MOST_CREDIT)
    own["memory"] = max(0.0, own["memory"] - refund)
    refund = min(refund, max(0.0, own["level"] - DRIFT * (now - own["counted_at"]) / HOUR))
    own["level"] -= refund
    return float(refund)


@kernel
def _score(
    events: Records,
    keys: Keys,
    visitors: Any,
    paths: Any,
    refusals: Floats,
    usual: Bools,
    values: Floats,
    reasons: Any,
) -> None:
    for i in range(len(events)):
        event = events[i]
        kind, now = event["request"], event["time"]
        if keys[i] == NO_KEY or not kind or not event["answer"] or event["spoofable"]:
            continue
        slot = claim(visitors[0], visitors[1], keys[i], now)
        own, worth = visitors[1][slot], WORTH[kind, event["answer"]]
        if now - own["seen_at"] > BURST and not worth["firm"]:
            refused = event["answer"] >= _MALFORMED and worth["first"] > 0
            refusals[0] += (refused - refusals[0]) / OUTAGE_VISITORS
        own["seen_at"] = now
        counted = WORTH[_counts_as(event, paths, usual[i], refusals[0] > OUTAGE), event["answer"]]
        if worth["earns"]:
            values[i] = -_earn(own, now)
            reasons[i] = ORDINARY_USE if values[i] else 0
        elif worth["first"] and counted["first"]:
            values[i] = _count(own, event, counted)
            reasons[i] = REASONS[kind] if values[i] else 0
        posted = (kind == _FORM_POST or kind == _API_LOGIN) and counted["first"] >= TELLING
        if posted or event["outcome"] == FAILURE:
            if (
                now - own["guessed_at"] < (FORM_HASTE if posted else BURST)
                and own["refundable"] <= CREDIT * 1.01
            ):
                values[i] += HASTE
                reasons[i] = reasons[i] or HASTY
            own["guessed_at"] = now
        visitors[0][slot]["worth"] += HOUR * own["memory"]


class Probes(Evidence[ProbeModel]):
    Model = ProbeModel

    def __init__(self, model: ProbeModel, entities: Entities):
        super().__init__(model, entities)
        self._usual = np.sort(np.array([*model.usual, 2**32 - 1], np.uint32))
        self.state["refusals"] = np.zeros(1)
        self.table("visitors", VISITOR, MAX_SOURCES)
        self.table("paths", PATH, MAX_PATHS)

    def score(self, events: Records, keys: Keys, values: Floats, reasons: Reasons) -> None:
        if count := int(np.count_nonzero(events["request"])):
            usual = self._usual[self._usual.searchsorted(events["path"])] == events["path"]
            refusals: Any = self.state["refusals"]
            _score(
                events,
                keys,
                self.open("visitors", count),
                self.open("paths", count),
                refusals,
                usual,
                values,
                reasons,
            )

    @classmethod
    def fit(cls, quiet: Iterable[Records], entities: Entities) -> ProbeModel:
        parts = []
        for events in quiet:
            if (asked := (events["request"] > 0) & (events["request"] < _PAYLOAD)).any():
                some = select(events, asked)
                frame = pl.DataFrame({name: some[name] for name in ("path", "source", "request", "answer")})
                parts.append(frame.with_columns(ordinary=ordinary(events)[asked]).unique())
        if not parts:
            return ProbeModel()
        paths = (
            pl.concat(parts)
            .group_by("path")
            .agg(
                exploit=(pl.col("request") == _EXPLOIT).any(),
                served=(pl.col("answer") == _SERVED).any(),
                missed=pl.col("source").filter("ordinary", pl.col("answer") >= _FORBIDDEN).n_unique()
                >= CROWD,
                sources=pl.col("source").n_unique(),
            )
        )
        exploits = paths.filter("exploit")["served"]
        if exploits.sum() >= max(CATCH_ALL, len(exploits) / 2):
            paths = paths.filter(~pl.col("exploit"))
        paths = paths.filter(pl.col("served") | pl.col("missed")).sort(
            "exploit", "sources", "path", descending=True
        )
        return ProbeModel(usual=paths["path"].head(MAX_USUAL).sort().to_list())
