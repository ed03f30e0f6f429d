"""How a rule's alarms compare with what really happened."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tocsin.core.arrays import Floats
from tocsin.identify.encode import Encoder, source_key
from tocsin.identify.records import EVENT, FAILURE, NO_KEY, SUCCESS, Records, chunks
from tocsin.respond.decider import Decision
from tocsin.respond.history import Site, observed
from tocsin.respond.scope import Scope
from tocsin.respond.windows import IGNORE, INTRUSION, QUIET, covered, of_kind

# An incident takes the first of these that any of its alarms has.
TRUE, FALSE, UNREVIEWED, UNCONFIRMED, IGNORED = VERDICTS = (
    "true",
    "false",
    "unreviewed",
    "unconfirmed",
    "ignored",
)


@dataclass(frozen=True)
class Guessing:
    """Per source: the guessers, how many were stopped, and the guesses they made while not blocked."""

    guessers: int = 0
    stopped: int = 0
    guesses: int = 0
    guesses_allowed: int = 0
    guesses_before_block: int = 0
    sessions: int = 0
    sessions_blocked: int = 0

    def __add__(self, other: "Guessing") -> "Guessing":
        return Guessing(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))


def median_delay(delays: Sequence[float | None]) -> float | None:
    """The median, a miss counting as endless; None if that is endless."""
    median = float(np.median([math.inf if delay is None else delay for delay in delays] or math.inf))
    return median if math.isfinite(median) else None


class Truth:
    """What is known of one site: its labels and, where a scope can tell, which events are ordinary.

    Where no intrusion is `labelled` on any site, an alarm that nothing else speaks for is unreviewed, not false.
    """

    def __init__(self, site: Site, scope: Scope, encoder: Encoder, labelled: bool):
        self.site, self.encoder, self.labelled = site, encoder, labelled
        self.intrusions = of_kind(site.windows, (INTRUSION,))
        self.quiet_seconds = observed(site.events, of_kind(site.windows, (INTRUSION, IGNORE)))
        self.ordinary = scope.ordinary(site.events) if scope.ordinary else None

    def _moments(self, decisions: Sequence[Decision]) -> Records:
        moments = np.zeros(len(decisions), EVENT)
        moments["log_time"] = [decision.seconds for decision in decisions]
        moments["source"] = [source_key(d.source) if d.source else NO_KEY for d in decisions]
        moments["host"] = [self.encoder.key("host", d.host) if d.host else NO_KEY for d in decisions]
        return moments

    def verdicts(self, decisions: Sequence[Decision]) -> list[str]:
        """Per source, only an alarm on an ordinary visit is known to be false."""
        moments, events = self._moments(decisions), self.site.events
        verdicts = np.full(len(moments), FALSE if self.labelled else UNREVIEWED, object)
        if self.ordinary is not None and len(moments):
            times = np.maximum.accumulate(events["log_time"])
            starts, ends = (times.searchsorted(moments["log_time"] + d) for d in (-1e-3, 1e-3))
            for k, (start, end, source) in enumerate(zip(starts, ends, moments["source"], strict=True)):
                own = self.ordinary[start:end][events["source"][start:end] == source]
                verdicts[k] = FALSE if own.any() else UNCONFIRMED
        for kind, verdict in ((QUIET, FALSE), (IGNORE, IGNORED), (INTRUSION, TRUE)):
            verdicts[covered(of_kind(self.site.windows, (kind,)), moments, self.encoder)] = verdict
        return list(verdicts)

    def false_incidents(self, decisions: Sequence[Decision], verdicts: Sequence[str]) -> int:
        """The incidents that were opened by a false alarm, or by one that nobody has reviewed."""
        opening = dict(zip([decision.incident for decision in decisions][::-1], verdicts[::-1], strict=True))
        return sum(verdict in (FALSE, UNREVIEWED) for verdict in opening.values())

    def delays(self, decisions: Sequence[Decision]) -> list[float | None]:
        """From each intrusion's start to its first alarm, or None."""
        moments = self._moments(decisions)
        hits = (moments["log_time"][covered([window], moments, self.encoder)] for window in self.intrusions)
        return [float(t[0] - w.start) if len(t) else None for t, w in zip(hits, self.intrusions, strict=True)]

    def guessing(self, blocked: Sequence[tuple[str, float]], seconds: float) -> Guessing:
        """What blocks of this length, on these sources at these times, would have prevented and disturbed."""
        assert self.ordinary is not None
        keys = np.array([source_key(source) for source, _ in blocked], np.uint64)
        times: Floats = np.array([time for _, time in blocked], np.float64)
        blocks = pl.DataFrame({"source": keys, "blocked": times}).sort("blocked")
        total, guessers = Guessing(), [np.zeros(0, np.uint64)]
        for start, some in chunks(self.site.events):
            events = pl.DataFrame({name: some[name] for name in ("source", "log_time", "count", "outcome")})
            events = events.with_columns(
                pl.col("count").cast(pl.Int64), ordinary=self.ordinary[start:][: len(some)]
            )
            events = events.filter(pl.col("source") != NO_KEY, pl.col("outcome") != 0).sort("log_time")
            events = events.join_asof(
                blocks,
                left_on="log_time",
                right_on="blocked",
                by="source",
                allow_exact_matches=False,
                check_sortedness=False,
            )
            events = events.with_columns(
                shut=(pl.col("log_time") - pl.col("blocked") < seconds).fill_null(False)
            )
            guesses = events.filter(pl.col("outcome") == FAILURE, ~pl.col("ordinary"))
            logins = events.filter(pl.col("outcome") == SUCCESS, "ordinary")
            guessers.append(guesses["source"].unique().to_numpy())
            total += Guessing(
                guesses=int(guesses["count"].sum()),
                guesses_allowed=int(guesses.filter(~pl.col("shut"))["count"].sum()),
                guesses_before_block=int(guesses.filter(pl.col("blocked").is_null())["count"].sum()),
                sessions=len(logins),
                sessions_blocked=int(logins["shut"].sum()),
            )
        distinct = np.unique(np.concatenate(guessers))
        return total + Guessing(guessers=len(distinct), stopped=int(np.isin(distinct, keys).sum()))
