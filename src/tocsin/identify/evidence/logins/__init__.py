"""Logins: how unlike an ordinary user each address behaves.

A guesser fails almost every time, so the k-th failure in a row brings the evidence -ln c_k, where c_k is the
chance that an ordinary user who has failed k - 1 times fails again. The c_k come from sessions that ended in
a login, and from a stated prior. Four traits each add ln(1/2 / share), with the trait's share among ordinary
failures: an account that this source has not logged in to, a name that does not exist, a change of account,
and a pause of over a minute. A login takes back the evidence on its own account, and earns trust for that
source and account together. Trust is capped, and halves in a fortnight. Each service has its own c_k.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field, NonNegativeFloat, field_validator

from tocsin.core.arrays import Floats
from tocsin.core.config import Config
from tocsin.core.units import HOUR
from tocsin.identify.encode import ANY_SERVICE, WEB_LOGINS, source_key
from tocsin.identify.evidence.base import Entities, Evidence, Reasons
from tocsin.identify.evidence.logins import kernel as kernels
from tocsin.identify.records import FAILURE, SUCCESS, Keys, Records, select
from tocsin.identify.visits import ordinary

MAX_SOURCES = 1_100_000
MAX_TRUSTED = 20_000
# The prior for mistyping, worth this many sessions at each length of run.
PRIOR_AGAIN = (0.1, 0.3, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5)
PRIOR_SESSIONS = 10
PRIOR_TRAIT, PRIOR_STRANGER = 0.05, 0.3
FORGIVING = kernels.FORGIVEN * kernels.FORGIVEN_EVIDENCE + 1.5  # a few mistyped passwords never reach this
BUILT_IN_LEVEL = 5.0  # under the prior, a stranger's third failure reaches this
# These tell of failures that the service itself, or another of their own rules, tells of too.
SECOND_HAND = ("pam", "auditd", "wazuh", "zeek", "windows")
_TABLES = {"sources": False, "web": True}
_TRAITS = ("invalid", "switch", "pause")

Earned = dict[tuple[int, int, bool], tuple[int, float]]  # by source, account and table: when, and what trust
Chance = Annotated[float, Field(gt=0, le=1)]


class Trusted(Config):
    """An address and an account, by its CRC-32, that logged in while the policy was learning."""

    source: str
    user: int = Field(ge=0, lt=2**32)
    trust: NonNegativeFloat
    time: float
    web: bool = False

    @field_validator("source")
    @classmethod
    def _is_address(cls, source: str) -> str:
        source_key(source)
        return source


class Habits(Config):
    """How the ordinary users of one service fail."""

    logins: int = 0
    again: list[Chance] = Field(list(PRIOR_AGAIN), min_length=kernels.RUNS, max_length=kernels.RUNS)
    stranger: Chance = PRIOR_STRANGER
    invalid: Chance = PRIOR_TRAIT
    switch: Chance = PRIOR_TRAIT
    pause: Chance = PRIOR_TRAIT


class LoginModel(Config):
    failures: int = 0
    services: dict[str, Habits] = Field(default_factory=dict)
    trusted: list[Trusted] = Field(default_factory=list, max_length=MAX_TRUSTED)


def _invalid_user(signature: str) -> bool:
    return any(words in signature.lower() for words in ("invalid user", "non-existent user"))


def floor_of(habits: Habits | None, budget: float, seconds: float) -> float:
    """Under quiet, each login's likelihood ratio reaches e^h with chance e^-h at most."""
    logins = max(habits.logins if habits else 0, 1)
    return max(math.log(logins / max(seconds, HOUR) / budget), FORGIVING)


class Logins(Evidence[LoginModel]):
    """The web has a table of its own: nginx logs any name as sent, and such a login must not excuse other failures."""

    Model = LoginModel

    def __init__(self, model: LoginModel, entities: Entities):
        super().__init__(model, entities)
        services = {ANY_SERVICE: Habits()} | model.services
        self._places = {name: place for place, name in enumerate(services)}
        self._weights = np.zeros(len(services), kernels.WEIGHTS)
        for weights, habits in zip(self._weights, services.values(), strict=True):
            weights["run"] = np.maximum(0.4, -np.log(habits.again))
            weights["stranger"] = -math.log(habits.stranger)
            for trait in _TRAITS:
                weights[trait] = max(0.0, math.log(0.5 / getattr(habits, trait)))
        for name, web in _TABLES.items():
            self._trust(name, [pair for pair in model.trusted if pair.web == web])

    def _trust(self, table: str, pairs: list[Trusted]) -> None:
        accounts: dict[int, list[tuple[int, float, float]]] = {}
        for pair in pairs:
            accounts.setdefault(source_key(pair.source), []).append((pair.user, pair.trust, pair.time))
        blank = [(0, 0.0, 0.0)] * kernels.ACCOUNTS
        rows = np.reshape([(own + blank)[: len(blank)] for own in accounts.values()], (-1, len(blank), 3))
        user, trust, time = rows.transpose(2, 0, 1)
        worth = time.max(axis=1) + kernels.TRUST_HALF_LIFE * trust.sum(axis=1)
        sources = self.table(table, kernels.SOURCE, MAX_SOURCES)
        sources.put(list(accounts), worth, user=user, trust=trust, trusted_at=time)

    def score(self, events: Records, keys: Keys, values: Floats, reasons: Reasons) -> None:
        if not events["outcome"].any():
            return
        by_service, traits = self.entities.by_service, np.zeros(len(events), kernels.TRAITS)
        on_web = by_service(events, WEB_LOGINS.__eq__) > 0
        second_hand = (by_service(events, SECOND_HAND.__contains__) > 0) | (on_web & (events["request"] == 0))
        traits["habits"] = by_service(events, lambda name: self._places.get(name, 0))
        traits["witness"] = second_hand * (1 + events["signature"] % 65_535)
        traits["invalid"] = self.entities.by_signature(events, _invalid_user)
        for name, web in _TABLES.items():
            if (own := (on_web == web) & (events["outcome"] != 0)).any():
                table = self.open(name, int(own.sum()))
                kernels.score(events, keys * own, table, self._weights, traits, values, reasons)

    @classmethod
    def fit(cls, quiet: Iterable[Records], entities: Entities) -> LoginModel:
        """Learn from logs that may be full of guessers: only ordinary visits teach what users do."""
        failures, counts = 0, defaultdict[int, Counter[str]](Counter)
        pairs: defaultdict[int, set[tuple[int, int]]] = defaultdict(set)
        trust: Earned = {}
        for events in quiet:
            usual = select(events, ordinary(events) & (events["outcome"] != 0))
            failures += int(events["count"][events["outcome"] == FAILURE].sum())
            _earn_trust(usual, entities, trust)
            for key in np.unique(events["service"][events["outcome"] != 0]).tolist():
                attempts = _attempts(select(usual, usual["service"] == key), entities)
                counts[key].update(_tally(attempts))
                pairs[key].update(attempts.filter("login").select("source", "user").unique().iter_rows())
        services = {
            entities.encoder.name("service", k) or "": _habits(counts[k], len(pairs[k])) for k in counts
        }
        ranked = sorted(trust.items(), key=lambda pair: -pair[1][0])[:MAX_TRUSTED]
        trusted = [
            Trusted(source=entities.name(source), user=user, trust=round(earned, 2), time=time, web=web)
            for (source, user, web), (time, earned) in ranked
        ]
        return LoginModel(failures=failures, services=dict(sorted(services.items())), trusted=trusted)


def _attempts(events: Records, entities: Entities) -> pl.DataFrame:
    """The failures and logins, numbered by attempt: a login, and the failures that led up to it."""
    frame = pl.DataFrame({name: events[name] for name in ("time", "source", "user", "count")})
    frame = frame.with_columns(
        login=events["outcome"] == SUCCESS, invalid=entities.by_signature(events, _invalid_user) > 0
    ).sort("source", maintain_order=True)
    visit = ((pl.col("time").diff() > HOUR) | (pl.col("source").diff() != 0)).fill_null(True)
    frame = frame.with_columns(attempt=(visit | pl.col("login").shift(fill_value=False)).cum_sum())
    return frame.filter(pl.col("login").any().over("attempt"))


def _share(hits: float, trials: float, prior: float) -> float:
    return round((hits + prior * PRIOR_SESSIONS) / (trials + PRIOR_SESSIONS), 5) or 1e-5


def _tally(attempts: pl.DataFrame) -> dict[str, int]:
    """How many attempts had each number of failures or more; and how many failures had each trait, of how many."""
    failed = ~pl.col("login")
    runs = attempts.group_by("attempt").agg((pl.col("count") * failed).sum())["count"].to_numpy()
    failures = attempts.filter(failed).select(
        "invalid",
        switch=(pl.col("user") != pl.col("user").shift()).over("attempt"),
        pause=(pl.col("time").diff() > kernels.PAUSE).over("attempt"),
    )
    counts = {f"run {k}": int((runs >= k).sum()) for k in range(kernels.RUNS + 1)}
    for trait in failures:
        counts |= {trait.name: int(trait.sum()), f"of {trait.name}": trait.count()}
    return counts


def _habits(counts: Counter[str], strangers: int) -> Habits:
    return Habits(
        logins=counts["run 0"],
        again=[_share(counts[f"run {k + 1}"], counts[f"run {k}"], p) for k, p in enumerate(PRIOR_AGAIN)],
        stranger=_share(strangers, counts["run 0"], PRIOR_STRANGER),
        **{trait: _share(counts[trait], counts[f"of {trait}"], PRIOR_TRAIT) for trait in _TRAITS},
    )


def _earn_trust(events: Records, entities: Entities, latest: Earned) -> None:
    logins = Logins(LoginModel(), entities)
    logins.watch(events)
    for name, web in _TABLES.items():
        table: Any = logins.state[name]
        slots, places = np.nonzero(table.values["trust"])
        columns = (table.values[own][slots, places].tolist() for own in ("user", "trusted_at", "trust"))
        for source, user, time, trust in zip(table.keys[slots].tolist(), *columns, strict=True):
            latest[source, user, web] = max(latest.get((source, user, web), (0, 0.0)), (time, trust))
