"""What learning found in the logs, for the engineer to read."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from tocsin.core.units import WEEK
from tocsin.identify.encode import Encoder
from tocsin.identify.records import Records, chunks
from tocsin.respond.learning.crossfit import CrossFit
from tocsin.respond.learning.goal import Goal
from tocsin.respond.policy.model import Calibration, Learned, Noisy, Suspected
from tocsin.respond.windows import covered, stamp

NOISIEST, TELLING = 10, 5


def tally(stretches: Iterable[Records], *fields: str) -> pl.DataFrame:
    """The `alerts` that each combination of these fields has, the most first."""
    parts = [
        pl.DataFrame({name: some[name] for name in (*fields, "count")})
        .group_by(fields)
        .agg(alerts=pl.col("count").cast(pl.Int64).sum())
        for events in stretches
        for _, some in chunks(events)
    ]
    summed = pl.concat(parts).group_by(fields).sum()
    return summed.sort("alerts", *fields, descending=True)


def noisiest(stretches: Iterable[Records], encoder: Encoder) -> list[Noisy]:
    """The rules with the most alerts."""
    rules = tally(stretches, "signature", "host").group_by("signature", maintain_order=True)
    summed = rules.agg(
        pl.col("alerts").sum(),
        hosts=(pl.col("host") != 0).sum(),
        top=pl.first("host"),
        most=pl.first("alerts"),
    )
    return [
        Noisy(
            signature=str(encoder.signatures[signature]),
            alerts=alerts,
            hosts=hosts,
            top_host=encoder.name("host", top),
            top_share=round(most / max(alerts, 1), 3),
        )
        for signature, alerts, hosts, top, most in summed.sort("alerts", "signature", descending=True).rows()[
            :NOISIEST
        ]
    ]


def findings(fit: CrossFit, goal: Goal, labels_used: str) -> Calibration:
    suspected = []
    for site in fit.sites:
        totals = dict(tally([site.events], "signature").rows())
        for window in (window for window in fit.suspected if window.site == site.name):
            inside = site.events["signature"][covered([window], site.events, fit.encoder)]
            counts = dict(
                zip(*(part.tolist() for part in np.unique(inside, return_counts=True)), strict=True)
            )
            telling = sorted(counts, key=lambda key: -counts[key] / (totals[key] + 1))[:TELLING]
            span = {"site": site.name, "start": stamp(window.start), "end": stamp(window.end)}
            names = [str(fit.encoder.signatures[key]) for key in telling]
            suspected.append(Suspected(**span, source=window.source, signatures=names))
    return Calibration(
        budget_per_week=goal.budget and round(goal.budget * WEEK, 9),
        quiet_weeks=round(fit.seconds / WEEK, 4),
        learned_from=[
            Learned(site=site.name, start=stamp(site.start), end=stamp(site.end), events=len(site.events))
            for site in fit.sites
        ],
        intrusions=len(fit.intrusions()),
        labels_used=labels_used,
        count_method=goal.count_method,
        suspected=suspected,
        noisiest=noisiest(fit.quiet(), fit.encoder),
    )
