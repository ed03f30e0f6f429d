"""A risk for each alert, with no labels. Unlike the engine, it looks both ways in time.

The risk is a sum of five terms, each the logarithm of a ratio, and with a policy a sixth:

    severity   the rule's level
    variety    distinct rules on the host within the hour, each counting less the more hosts and hours have it
    rarity     how few of the hosts' active hours hold this rule
    burst      this rule's alerts on the host, or all from the address, within the minute
    stranger   how little of the time the address is there
    belief     the highest level that the policy's belief in the host, user or address reached nearby
"""

from dataclasses import dataclass
from os import PathLike

import numpy as np
import polars as pl

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.core.units import HOUR, MINUTE
from tocsin.identify.encode import Encoder, caseless, complete, local_hosts
from tocsin.identify.evidence.rarity.kernel import SEVERITY_WEIGHT
from tocsin.identify.records import Records
from tocsin.logs import ReadOptions, read_events
from tocsin.respond.engine import Engine
from tocsin.respond.history import Logs
from tocsin.respond.policy.builtin import policy_named
from tocsin.respond.policy.model import Policy

WEIGHTS = {"severity": 1.0, "variety": 2.0, "rarity": 0.5, "burst": 0.5, "stranger": 1.0, "belief": 1.0}
PERIODS = 100  # into which the logs' span is cut, to see how much of it an address is there
COLUMNS = ("time", "signature", "severity", "host", "user", "source", "destination", "tactics", "count")


@dataclass(frozen=True)
class Ranking:
    """`alerts` has a row for each event, in their order. `entities` has the hosts and users, the riskiest first."""

    alerts: pl.DataFrame
    entities: pl.DataFrame


def _near(value: pl.Expr, span: float, *groups: str) -> pl.Expr:
    """An aggregate over about `span` seconds around each row: the greater on two grids, half a span apart."""
    grids = ((pl.col("time") / span + offset).floor() for offset in (0.0, 0.5))
    return pl.max_horizontal(value.over(*groups, grid) for grid in grids)


def _terms(events: Records) -> pl.DataFrame:
    frame = pl.DataFrame({name: events[name] for name in ("time", "signature", "host", "source", "count")})
    span = float(np.ptp(events["time"]))
    frame = frame.with_columns(
        pl.col("count").cast(pl.Float64),
        place=pl.struct("host", pl.col("time") // HOUR).hash(),
        period=pl.col("time") // max(span / PERIODS, MINUTE / 6),
    ).with_columns(places=pl.col("place").n_unique().over("signature"))
    addressed, alerts = pl.col("source") != 0, pl.col("count").sum()
    rules = (pl.col("signature").is_first_distinct() / pl.col("places")).sum()
    by_address = pl.when(addressed).then(_near(alerts, MINUTE, "source"))
    absent = (pl.col("period").n_unique() / pl.col("period").n_unique().over("source")).log()
    return frame.select(
        severity=pl.Series(np.log(SEVERITY_WEIGHT)[events["severity"]]),
        variety=_near(rules, HOUR, "host").log1p(),
        rarity=(pl.col("place").n_unique() / pl.col("places")).log(),
        burst=pl.max_horizontal(_near(alerts, MINUTE, "host", "signature"), by_address, 1).log(),
        stranger=pl.when(addressed).then(absent - absent.filter(addressed).median()).otherwise(0.0),
    )


def _beliefs(engine: Engine, events: Records, keep: np.ndarray) -> Floats:
    order = np.argsort(events["time"], kind="stable")
    ordered, levels = events.take(order), np.zeros(len(events))
    for rows, _, reached, _ in engine.decider.climb(ordered, engine.detector.score(ordered, keep[order])):
        own = np.array([scope.field is not None for scope in engine.rule.scopes])[rows["scope"]]
        np.maximum.at(levels, order[rows["event"]], reached * (own | (len(engine.rule.scopes) == 1)))
    field = engine.rule.scopes[0].field or "host"
    frame = pl.DataFrame({"time": events["time"], "entity": events[field], "level": levels})
    return frame.select(_near(pl.col("level").max(), 10 * MINUTE, "entity").log1p()).to_series().to_numpy()


def _entities(alerts: pl.DataFrame) -> pl.DataFrame:
    worst = pl.col("risk").arg_max()
    parts = [
        alerts.drop_nulls(kind)
        .group_by(same=caseless(alerts[kind].drop_nulls()) if kind == "host" else kind)
        .agg(
            pl.first(kind).alias("name"),
            pl.max("risk"),
            alerts=pl.col("count").fill_null(1).sum(),
            rules=pl.n_unique("signature"),
            time=pl.col("time").get(worst),
            riskiest=pl.col("signature").get(worst),
        )
        .select(pl.lit(kind).alias("kind"), pl.exclude("same"))
        for kind in ("host", "user")
    ]
    return pl.concat(parts).sort("risk", "kind", "name", descending=[True, False, False])


def rank(
    logs: Logs, policy: Policy | str | PathLike[str] | None = None, *, options: ReadOptions | None = None
) -> Ranking:
    """Give each alert a `risk`, where higher is likelier an attack, and say `why`: its greatest term."""
    if not isinstance(logs, pl.DataFrame):
        logs = read_events([logs] if isinstance(logs, str | PathLike) else logs, options or ReadOptions())
    if not len(table := complete(logs)):
        raise TocsinError("there are no alerts to rank")
    engine = policy and Engine(policy_named(policy))
    events = (engine.encoder if engine else Encoder()).encode(table)
    terms, keep = _terms(events), np.ones(len(events), np.bool_)
    if engine:
        keep = engine.policy.tuning.apply(table, events, engine.encoder)
        terms = terms.with_columns(belief=_beliefs(engine, events, keep))
    weighted = terms.select(pl.col(name) * WEIGHTS[name] for name in terms.columns).to_numpy()
    risk = weighted.sum(axis=1)
    why = pl.Series(terms.columns).gather((weighted - np.median(weighted, axis=0)).argmax(axis=1))
    alerts = table.with_columns(local_hosts(table), pl.col("tactics").list.join(" ")).select(
        *COLUMNS,
        risk=pl.Series(np.where(keep, risk, risk.min() - 1).round(3)),
        why=pl.when(pl.Series(keep)).then(why).otherwise(pl.lit("muted")),
    )
    return Ranking(alerts, _entities(alerts))
