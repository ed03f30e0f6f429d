"""What a backtest finds."""

import math
from dataclasses import dataclass, field

import polars as pl

from tocsin.core.arrays import Floats
from tocsin.respond.decider import Decision
from tocsin.respond.evaluation.scoring import Guessing
from tocsin.respond.incidents.incident import Incident
from tocsin.respond.policy.model import Noisy, Policy
from tocsin.respond.windows import Window


@dataclass(frozen=True)
class Alarm(Decision):
    """A decision in a backtest. `verdict` is true, false, unreviewed, unconfirmed or ignored."""

    site: str = ""
    verdict: str = ""


@dataclass(frozen=True)
class Point:
    """One threshold of a rule: its false or unreviewed incidents, and how it does on the intrusions."""

    threshold: float
    false_alarms: int
    caught: int
    median_delay: float | None
    mean_delay: float
    """A miss counts as the whole length of its intrusion."""


@dataclass(frozen=True)
class RuleResult:
    """`delays` has an entry for each of the backtest's intrusions, None for a miss."""

    description: str
    alarms: list[Alarm]
    delays: list[float | None]
    score: Point
    curve: list[Point]
    guessing: Guessing | None


@dataclass(frozen=True)
class Timeline:
    """A site's alerts and the highest log-odds of any entity, less its scope's shift, in bins of equal length."""

    site: str
    times: Floats
    counts: Floats
    log_odds: Floats
    windows: list[Window]
    late: int


@dataclass(frozen=True)
class Busy:
    """An entity with many alerts and no incident. `kind` is its scope."""

    kind: str
    name: str
    site: str
    alerts: int
    signature: str


@dataclass(frozen=True)
class Backtest:
    """With no labelled intrusion, `injected` is set, and the intrusions and delays are of made-up ones."""

    policy: Policy
    ours: RuleResult
    baselines: dict[str, RuleResult]
    intrusions: list[Window]
    injected: bool
    quiet_weeks: float
    overlaps: list[str]
    timelines: list[Timeline] = field(repr=False)
    incidents: list[Incident] = field(repr=False)
    alerts: int
    passed_over: list[Busy]
    noisiest: list[Noisy]
    missed_windows: int
    """Rows of the incidents file, if none of them falls within the logs."""

    @property
    def alarms(self) -> list[Alarm]:
        return self.ours.alarms

    def alarm_table(self) -> pl.DataFrame:
        """The policy's alarms, each with its weightiest signature."""
        columns = ("time", "site", "incident", "host", "user", "source", "action", "verdict", "note")
        rows = [
            [
                *(getattr(alarm, name) for name in columns),
                alarm.evidence[0].signature if alarm.evidence else None,
            ]
            for alarm in self.alarms
        ]
        schema = dict.fromkeys((*columns, "signature"), pl.String) | {"incident": pl.Int64}
        return pl.DataFrame(rows, schema, orient="row")

    @property
    def winners(self) -> list[str]:
        """The baselines that did better: with no more false alarms, they caught more, or as many sooner.

        Injected intrusions make no winner.
        """

        def rank(point: Point) -> tuple[float, float, int]:
            return -point.caught, math.ceil(point.mean_delay), point.false_alarms

        ours = self.ours.score
        return [
            name
            for name, result in self.baselines.items()
            if not self.injected
            and result.score.false_alarms <= ours.false_alarms
            and rank(result.score) < rank(ours)
        ]
