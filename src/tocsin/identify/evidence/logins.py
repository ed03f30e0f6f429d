"""Logins: how unlike an ordinary user each address behaves.

A guesser fails almost every time, so the k-th failure in a row brings the evidence -ln c_k, where c_k is the
chance that an ordinary user who has failed k - 1 times fails again. The c_k come from sessions that ended in
a login, and from a stated prior. Four traits each add ln(1/2 / share), with the trait's share among ordinary
failures: an account that this source has not logged in to, a name that does not exist, a change of account,
and a pause of over a minute. A login takes back the evidence on its own account, and earns trust for that
source and account together. Trust is capped, and halves in a fortnight.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field, NonNegativeFloat, field_validator

from tocsin.core.arrays import Floats
from tocsin.core.config import Config
from tocsin.core.units import HOUR
from tocsin.identify.encode import source_key
from tocsin.identify.evidence import logins_kernel as kernels
from tocsin.identify.evidence.base import Entities, Evidence, Reasons
from tocsin.identify.records import FAILURE, SUCCESS, Keys, Records, select
from tocsin.identify.visits import ordinary

MAX_SOURCES = 1_100_000
MAX_TRUSTED = 20_000
# The prior for mistyping, worth this many sessions at each length of run.
PRIOR_AGAIN = (0.1, 0.3, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5)
PRIOR_SESSIONS = 10
PRIOR_TRAIT, PRIOR_STRANGER = 0.05, 0.3
FORGIVING = kernels.FORGIVEN * kernels.FORGIVEN_EVIDENCE + 1.5  # a few mistyped passwords never reach this

Chance = Annotated[float, Field(gt=0, le=1)]


class Trusted(Config):
    """An address and an account, by its CRC-32, that logged in while the policy was learning."""

    source: str
    user: int = Field(ge=0, lt=2**32)
    trust: NonNegativeFloat
    time: float

    @field_validator("source")
    @classmethod
    def _is_address(cls, source: str) -> str:
        source_key(source)
        return source


class LoginModel(Config):
    """How ordinary users fail."""

    logins: int = 0
    failures: int = 0
    again: list[Chance] = Field(list(PRIOR_AGAIN), min_length=kernels.RUNS, max_length=kernels.RUNS)
    stranger: Chance = PRIOR_STRANGER
    invalid: Chance = PRIOR_TRAIT
    switch: Chance = PRIOR_TRAIT
    pause: Chance = PRIOR_TRAIT
    trusted: list[Trusted] = Field(default_factory=list, max_length=MAX_TRUSTED)


def _invalid_user(signature: str) -> bool:
    return any(words in signature.lower() for words in ("invalid user", "non-existent user"))


class Logins(Evidence[LoginModel]):
    Model = LoginModel

    def __init__(self, model: LoginModel, entities: Entities):
        super().__init__(model, entities)
        self._weights = np.zeros(1, kernels.WEIGHTS)
        self._weights["run"] = np.maximum(0.4, -np.log(model.again))
        self._weights["stranger"] = -math.log(model.stranger)
        for trait in ("invalid", "switch", "pause"):
            self._weights[trait] = max(0.0, math.log(0.5 / getattr(model, trait)))
        accounts: dict[int, list[tuple[int, float, float]]] = {}
        for pair in model.trusted:
            accounts.setdefault(source_key(pair.source), []).append((pair.user, pair.trust, pair.time))
        blank = [(0, 0.0, 0.0)] * kernels.ACCOUNTS
        rows = np.reshape([(own + blank)[: len(blank)] for own in accounts.values()], (-1, len(blank), 3))
        user, trust, time = rows.transpose(2, 0, 1)
        worth = time.max(axis=1) + kernels.TRUST_HALF_LIFE * trust.sum(axis=1)
        sources = self.table("sources", kernels.SOURCE, MAX_SOURCES)
        sources.put(list(accounts), worth, user=user, trust=trust, trusted_at=time)

    def score(self, events: Records, keys: Keys, values: Floats, reasons: Reasons) -> None:
        invalid = self.entities.by_signature(events, _invalid_user)
        kernels.score(
            events, keys, self.open("sources", len(events)), self._weights, invalid, values, reasons
        )

    @classmethod
    def floor(cls, model: LoginModel, budget: float, seconds: float) -> float:
        """Under quiet, each login's likelihood ratio reaches e^h with chance e^-h at most."""
        return max(math.log(max(model.logins, 1) / max(seconds, HOUR) / budget), FORGIVING)

    @classmethod
    def fit(cls, quiet: Iterable[Records], entities: Entities) -> LoginModel:
        """Learn from logs that may be full of guessers: only ordinary visits teach what users do."""
        usual = [select(events, ordinary(events) & (events["outcome"] != 0)) for events in quiet]
        if not usual:
            return LoginModel()
        attempts = pl.concat(
            _attempts(events, entities).with_columns(site=k) for k, events in enumerate(usual)
        )
        failures = sum(int(events["count"][events["outcome"] == FAILURE].sum()) for events in quiet)
        return LoginModel(**_habits(attempts), failures=failures, trusted=_trusted(usual, entities))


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


def _habits(attempts: pl.DataFrame) -> dict[str, Any]:
    failed = ~pl.col("login")
    runs = attempts.group_by("site", "attempt").agg(pl.col("count").filter(failed).sum())["count"].to_numpy()
    failures = attempts.filter(failed).select(
        "invalid",
        switch=(pl.col("user") != pl.col("user").shift()).over("site", "attempt"),
        pause=(pl.col("time").diff() > kernels.PAUSE).over("site", "attempt"),
    )
    strangers = len(attempts.filter("login").unique(["site", "source", "user"]))
    return {
        "logins": len(runs),
        "again": [_share((runs > k).sum(), (runs >= k).sum(), prior) for k, prior in enumerate(PRIOR_AGAIN)],
        "stranger": _share(strangers, len(runs), PRIOR_STRANGER),
        **{trait.name: _share(float(trait.sum()), trait.count(), PRIOR_TRAIT) for trait in failures},
    }


def _trusted(stretches: Sequence[Records], entities: Entities) -> list[Trusted]:
    """The trust that these events earn, the latest first."""
    latest: dict[tuple[int, int], tuple[int, float]] = {}
    for events in stretches:
        logins = Logins(LoginModel(), entities)
        logins.watch(events)
        table: Any = logins.state["sources"]
        slots, places = np.nonzero(table.values["trust"])
        columns = (table.values[name][slots, places].tolist() for name in ("user", "trusted_at", "trust"))
        for source, user, time, trust in zip(table.keys[slots].tolist(), *columns, strict=True):
            latest[source, user] = max(latest.get((source, user), (0, 0.0)), (time, trust))
    return [
        Trusted(source=entities.name(source), user=user, trust=round(trust, 2), time=time)
        for (source, user), (time, trust) in sorted(latest.items(), key=lambda pair: -pair[1][0])[
            :MAX_TRUSTED
        ]
    ]
