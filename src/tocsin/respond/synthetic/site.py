"""A synthetic fortnight of Suricata EVE logs, for `tocsin demo`.

Quiet traffic has the traits of real alerts: a few noisy rules that fire in heavy-tailed bursts and follow
office hours, a long tail of rare benign rules, a nightly job, and an administrator's login that fires several
rules at once. The first eight days are quiet. The last six hold five intrusions, of which one moves from a desk to
the servers. The site's 66 hosts are in 10.0.2.0/24, and the internet is two ranges set aside for documentation.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from tocsin.core.arrays import Floats
from tocsin.core.files import AnyPath, atomic_write, write_text
from tocsin.core.seeds import generator
from tocsin.core.units import DAY, HOUR, MINUTE
from tocsin.respond.synthetic import rules

START = datetime(2026, 3, 2, tzinfo=UTC)  # a Monday
TRAIN_DAYS, DAYS = 8, 14
SENSOR = "synthetic-sensor"

_ADDRESSES = pl.Series([f"{net}.{n}" for net in ("10.0.2", "198.51.100", "203.0.113") for n in range(256)])
# Positions in _ADDRESSES.
_SERVERS, _DESKS, _INTERNET = (10, 16), (50, 110), (257, 767)
_WEB_SERVER, _RESOLVER, _ADMINISTRATOR = 10, 13, 50


@dataclass(frozen=True)
class Fortnight:
    """The files written: logs to learn from, logs to backtest on, and the intrusions in the latter."""

    train: Path
    test: Path
    incidents: Path


def write_fortnight(folder: AnyPath, seed: int = 0) -> Fortnight:
    """Write about 100,000 lines of EVE and an incidents file. The same seed gives the same bytes."""
    rng = generator(seed, "fortnight")
    intrusions = _intrusions(rng)
    alerts = pl.concat([*_noise(rng), *_rare(rng), *_routines(rng), *intrusions.values()])
    lines = pl.concat([_alert_lines(rng, alerts), _flow_lines(rng), _dns_lines(rng)]).sort(
        "t", maintain_order=True
    )
    names = ("synthetic-train.eve.json", "synthetic-test.eve.json", "synthetic-incidents.csv")
    fortnight = Fortnight(*(Path(folder) / name for name in names))
    for path, first, last in ((fortnight.train, 0, TRAIN_DAYS), (fortnight.test, TRAIN_DAYS, DAYS)):
        part = lines.filter(pl.col("t").is_between(first * DAY, last * DAY, closed="left")).select("line")
        with atomic_write(path) as file:
            part.write_csv(file, include_header=False, quote_style="never")
    rows = ["start,end,kind,description"]
    for name, frame in intrusions.items():
        t = frame["t"].to_numpy()
        start, end = (START + timedelta(seconds=int(edge)) for edge in (t.min(), t.max() + MINUTE))
        rows.append(f"{start:%Y-%m-%dT%H:%M:%SZ},{end:%Y-%m-%dT%H:%M:%SZ},intrusion,synthetic {name}")
    write_text(fortnight.incidents, "\n".join(rows) + "\n")
    return fortnight


def _arrivals(rng: np.random.Generator, per_day: float, office: float) -> Floats:
    """Poisson times, in seconds from START. The share `office` of them follows the working day."""
    hours = np.arange(DAYS * 24)
    working = np.exp(-(((hours % 24 - 12.5) / 4.5) ** 4)) * np.where(hours // 24 % 7 < 5, 1, 0.2)
    working *= np.repeat(rng.lognormal(0, 0.2, DAYS), 24)
    counts = rng.poisson(per_day / 24 * (1 - office + office * working / working.mean()))
    return np.asarray((np.repeat(hours, counts) + rng.random(counts.sum())) * HOUR)


def _alerts(t: Floats, rule: object, source: object, destination: object) -> pl.DataFrame:
    """A row an alert. Rules and addresses are positions in their tables, one for all rows or one each."""
    columns = {"rule": rule, "source": source, "destination": destination}
    filled = {name: np.full(len(t), value, dtype=np.int64) for name, value in columns.items()}
    return pl.DataFrame({"t": t, **filled})


def _bursts(
    rng: np.random.Generator, rule: int, per_day: float, office: float, spread: float
) -> pl.DataFrame:
    """Bursts of one rule, each between one pair of hosts, with log-normal sizes."""
    starts = _arrivals(rng, per_day, office)
    sizes = np.ceil(rng.lognormal(spread / 2, spread, len(starts))).clip(1, 600).astype(np.int64)
    t = np.repeat(starts, sizes) + rng.random(sizes.sum()) * np.repeat(1.5 * np.sqrt(sizes), sizes)
    ends = (_INTERNET, _SERVERS) if rules.ALL[rule].inbound else (_DESKS, _INTERNET)
    source, destination = (np.repeat(rng.integers(*pool, size=len(starts)), sizes) for pool in ends)
    return _alerts(t, rule, source, destination)


def _noise(rng: np.random.Generator) -> Iterator[pl.DataFrame]:
    for rank, rule in enumerate(rules.NOISY, 1):
        yield _bursts(rng, rule, 140 / rank, 0.3 if rules.ALL[rule].inbound else 0.9, spread=1.5)


def _rare(rng: np.random.Generator) -> Iterator[pl.DataFrame]:
    """From several times a day to once a month, so that some rules are first seen in the second part."""
    for rule, per_day in zip(rules.RARE, np.geomspace(5, 1 / 30, len(rules.RARE)), strict=True):
        yield _bursts(rng, rule, per_day, 0.2 if rules.ALL[rule].inbound else 0.8, spread=0.6)


def _routines(rng: np.random.Generator) -> Iterator[pl.DataFrame]:
    for start in _arrivals(rng, 1.2, 0.95):
        fired = rng.choice(rules.LOGIN, rng.integers(5, 9), replace=False)
        yield _alerts(start + rng.uniform(0, 4, len(fired)), fired, _ADMINISTRATOR, rng.integers(*_SERVERS))
    for day in range(DAYS):
        t = day * DAY + 2 * HOUR + rng.uniform(0, 4 * MINUTE, rng.integers(80, 160))
        yield _alerts(t, rng.choice(rules.BACKUP, len(t)), _SERVERS[1] - 1, _WEB_SERVER)


def _intrusions(rng: np.random.Generator) -> dict[str, pl.DataFrame]:
    """Five intrusions on different days. An intruder also trips rules that benign traffic does."""
    inbound_rare = [rule for rule in rules.RARE[len(rules.RARE) // 3 :] if rules.ALL[rule].inbound]
    unusual = rng.permutation([*rules.HOSTILE, *inbound_rare])
    stealthy, slow, loud = unusual[:5], unusual[5:14], unusual[14:]
    inbound_noisy = [rule for rule in rules.NOISY if rules.ALL[rule].inbound]
    # The loud one starts with a scan, and reaches new rules as it goes on.
    steps = np.repeat(np.arange(len(loud)), rng.geometric(1 / 40, len(loud)))
    shapes = {
        "loud intrusion": (
            np.r_[rng.uniform(0, 5 * MINUTE, 2000), 30 * steps + rng.exponential(40, len(steps))],
            np.r_[rng.choice(inbound_noisy, 2000), loud[steps]],
        ),
        "stealthy intrusion": (rng.uniform(0, 100, len(stealthy)), stealthy),
        "slow intrusion": (np.cumsum(rng.uniform(2, 6, len(slow))) * MINUTE, slow),
        "flood of one common signature": (rng.uniform(0, 8 * MINUTE, 7000), inbound_noisy[0]),
    }
    days = np.sort(rng.choice(np.arange(TRAIN_DAYS, DAYS), len(shapes) + 1, replace=False))
    *starts, last = days * DAY + rng.uniform(5, 19, len(days)) * HOUR
    return {
        name: _alerts(start + offsets, fired, rng.integers(*_INTERNET), _WEB_SERVER)
        for start, (name, (offsets, fired)) in zip(starts, shapes.items(), strict=True)
    } | {"intrusion that moves between hosts": _moving(rng, last)}


def _moving(rng: np.random.Generator, start: float) -> pl.DataFrame:
    """A desk is taken. From there the intruder enters three servers, half an hour apart."""
    desk, parts = rng.integers(*_DESKS), []
    for hop, host in enumerate([desk, *rng.choice(np.arange(*_SERVERS), 3, replace=False)]):
        fired = np.array(rules.MOVEMENT if hop else rules.FOOTHOLD)
        t = start + hop * 30 * MINUTE + np.cumsum(rng.uniform(10, 90, len(fired)))
        parts.append(_alerts(t, fired, desk if hop else rng.integers(*_INTERNET), host))
    return pl.concat(parts)


def _alert_lines(rng: np.random.Generator, alerts: pl.DataFrame) -> pl.DataFrame:
    known = pl.DataFrame(rules.ALL)[alerts["rule"]]
    alert = pl.struct(
        action=pl.lit("allowed"),
        gid=1,
        signature_id=pl.col("rule") + 1_000_001,  # the range kept for local rules
        rev=1,
        signature="SYNTHETIC " + pl.col("text"),
        category="category",
        severity="severity",
        metadata=pl.when(pl.col("tactic") != "").then(pl.struct(mitre_tactic_name=pl.concat_list("tactic"))),
    )
    return _lines(rng, alerts.hstack(known), "alert", "TCP", alert=alert, flow=_flow(rng, len(alerts)))


def _flow_lines(rng: np.random.Generator) -> pl.DataFrame:
    t = _arrivals(rng, 2300, 0.7)
    frame = _alerts(t, 0, rng.integers(*_DESKS, size=len(t)), rng.integers(*_INTERNET, size=len(t)))
    flow = _flow(rng, len(t)).struct.with_fields(state=pl.lit("closed"), alerted=False)
    return _lines(rng, frame.with_columns(port=443), "flow", "TCP", app_proto=pl.lit("tls"), flow=flow)


def _dns_lines(rng: np.random.Generator) -> pl.DataFrame:
    t = _arrivals(rng, 1200, 0.7)
    frame = _alerts(t, 0, rng.integers(*_DESKS, size=len(t)), _RESOLVER)
    hosts = pl.Series([f"{name}.example.com" for name in ("www", "mail", "cdn", "alerts", "updates")])
    dns = pl.struct(
        type=pl.lit("query"), rrname=hosts[rng.integers(len(hosts), size=len(t))], rrtype=pl.lit("A")
    )
    return _lines(rng, frame.with_columns(port=53), "dns", "UDP", dns=dns)


def _flow(rng: np.random.Generator, count: int) -> pl.Expr:
    sent, received = (pl.Series(rng.integers(4, 40, count)) for _ in range(2))
    return pl.struct(
        pkts_toserver=sent, pkts_toclient=received, bytes_toserver=sent * 173, bytes_toclient=received * 911
    )


def _lines(
    rng: np.random.Generator, frame: pl.DataFrame, kind: str, proto: str, **rest: pl.Expr
) -> pl.DataFrame:
    """Each row's time `t`, and its `line` of EVE."""
    microseconds = (pl.col("t") * 1e6).cast(pl.Int64) + int(START.timestamp()) * 10**6
    record = pl.struct(
        timestamp=microseconds.cast(pl.Datetime("us")).dt.to_string("iso:strict") + "+0000",
        flow_id=pl.Series(rng.integers(10**14, 2 * 10**15, len(frame))),
        event_type=pl.lit(kind),
        src_ip=_ADDRESSES[frame["source"]],
        src_port=pl.Series(rng.integers(32768, 61000, len(frame))),
        dest_ip=_ADDRESSES[frame["destination"]],
        dest_port="port",
        proto=pl.lit(proto),
        host=pl.lit(SENSOR),
    )
    return frame.select("t", line=record.struct.with_fields(**rest).struct.json_encode())
