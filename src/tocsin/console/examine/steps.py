"""Moving through a table of steps: the cursor, breakpoints, and what a moved threshold changes."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import polars as pl
from pydantic import Field

from tocsin.console.examine.subjects import Subject
from tocsin.core.config import Config
from tocsin.core.errors import TocsinError
from tocsin.stopping.policy import to_log_odds

AROUND, BINS, MOST_CHANGES = 5, 450, 200
SURE = 40.0  # JSON has no infinity


class Breakpoints(Config):
    """A run halts at the next step that meets any of these."""

    action: bool = False
    change: bool = False
    belief: float | None = Field(None, gt=0, lt=1)
    text: str = Field("", max_length=500)
    steps: list[int] = Field(default_factory=list, max_length=1000)


class Move(Config):
    """Go to the step `at`, and from there `run` forwards or back. With `source`, only its steps are shown."""

    at: int = Field(0, ge=0, le=2**31)
    run: Literal[-1, 0, 1] = 0
    shift: float = Field(0, ge=-SURE, le=SURE)
    source: str | None = None
    breakpoints: Breakpoints = Breakpoints()


@dataclass(frozen=True)
class View:
    """`rows` lie around the step `at`. Each row's `was` is its action under the policy's own thresholds.

    `incidents` is the file that gives the truth. It is `outdated` if a file has changed since this `version` was read.
    """

    total: int
    at: int
    halted: bool
    rows: list[dict[str, Any]]
    chart: list[dict[str, Any]]
    actions: int
    actions_before: int
    changes: list[dict[str, Any]]
    incidents: str = ""
    version: str = ""
    outdated: bool = False


def _halts(points: Breakpoints) -> pl.Expr:
    text = pl.concat_str("when", "source", "observation", separator=" ", ignore_nulls=True).str.to_lowercase()
    tests = [pl.col("step").is_in([step for step in points.steps if 0 <= step < 2**31])]
    tests += [pl.col("action").is_not_null()] * points.action + [pl.col("changed")] * points.change
    tests += [text.str.contains(points.text.lower(), literal=True)] * bool(points.text)
    if points.belief:
        above = pl.col("belief") >= float(to_log_odds(points.belief))
        tests.append(above & ~above.shift(fill_value=False).over("source"))
    return pl.any_horizontal(tests)


class Examination:
    def __init__(self, subject: Subject):
        self._steps = lru_cache(2)(lambda shift: subject(shift).with_row_index("step"))
        self._own = self._steps(0.0).select("step", "when", "source", was="action")

    def view(self, move: Move) -> View:
        changed = pl.col("action").ne_missing(pl.col("was"))
        moved = self._steps(move.shift).with_columns(
            pl.col("evidence", "belief", "threshold").clip(-SURE, SURE)
        )
        # An episode may now end sooner, and the actions that it no longer reaches are changes too.
        both = moved.join(self._own, "step", "full", coalesce=True, maintain_order="left_right")
        both = both.with_columns(changed=changed, when=pl.coalesce("when", "when_right"))
        both = both.drop("when_right", "source_right")
        if move.source:
            both = both.filter(source=move.source)
        steps = both.filter(pl.col("observation").is_not_null())
        if steps.is_empty():
            raise TocsinError("nothing here is evidence to this policy, so there are no steps")
        at, halted = min(move.at, steps.height - 1), False
        if move.run:
            hits = steps.select(_halts(move.breakpoints)).to_series().arg_true()
            hits = hits.filter(hits > at) if move.run > 0 else hits.filter(hits < at).reverse()
            halted = len(hits) > 0
            at = hits[0] if halted else (steps.height - 1) * (move.run > 0)
        steps = steps.with_row_index("place")
        changes = (
            both.with_row_index("place").filter("changed").select("place", "when", "source", "was", "action")
        )
        return View(
            total=steps.height,
            at=at,
            halted=halted,
            rows=steps.slice(
                max(0, min(at - AROUND, steps.height - 2 * AROUND - 1)), 2 * AROUND + 1
            ).to_dicts(),
            chart=_chart(steps),
            actions=both["action"].count(),
            actions_before=both["was"].count(),
            changes=changes.head(MOST_CHANGES).to_dicts(),
        )


def _chart(steps: pl.DataFrame) -> list[dict[str, Any]]:
    """Runs of steps, few enough to draw, each with its highest belief."""
    runs = steps.group_by(
        run=pl.col("place").cast(pl.Int64) * BINS // max(BINS, steps.height), maintain_order=True
    )
    peak = pl.col("place", "threshold").get(pl.col("belief").arg_max())
    acted = pl.col("action", "was").is_not_null().any()
    return runs.agg(peak, acted, pl.col("belief").max(), pl.col("intrusion").any()).drop("run").to_dicts()
