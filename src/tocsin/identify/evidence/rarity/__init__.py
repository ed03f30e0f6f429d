"""Rarity: the evidence is in which signatures fire on an entity, not in how many alerts there are.

A signature that fires after an hour of silence brings ln(1 + a/r). An intrusion adds the rate a to every
signature, weighted by severity. The quiet rate r is Gamma-Poisson: (n + D/E) / T, for n active hours here in T,
where D of the scope's E entities have had the signature. An entity with little history has the others' mean
rate. All of these go on updating on the stream. Five things make that robust:

- There are two time scales. Within a burst an intrusion fires faster, and quiet time as fast as it was seen to.
- Signatures that fire together are one piece of evidence: just after a learned partner, r is the chance that the
  partner brings the signature along.
- While a signature is reaching many entities, that is its rate on the next. A critical one gets no such excuse.
- While many signatures are new at once, as after a ruleset update, one more says little.
- What fires while an entity looks suspect teaches a fifth as much, and no partners.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from tocsin.core.arrays import Floats
from tocsin.core.config import Config
from tocsin.core.units import DAY, HOUR
from tocsin.identify.evidence.base import Entities, Evidence, Reasons
from tocsin.identify.evidence.rarity import kernel as kernels
from tocsin.identify.records import Keys, Records

MAX_SIGNATURES, MAX_ENTITIES, MAX_PAIRS, MAX_PARTNERS = 20_000, 200_000, 2_000_000, 100_000
MOST_NOVEL = 20  # a scan that makes up signatures must not teach that new ones are common
MIN_PARTNER_CHANCE = 0.02


class Signature(Config):
    """What quiet time showed of one signature: its active `hours` on each of `on`, numbered as in `entities`."""

    on: list[int] = Field(default_factory=list)
    hours: list[NonNegativeFloat] = Field(default_factory=list)
    after: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """How often it came along with each partner."""
    boost: NonNegativeFloat = 0


class RarityModel(Config):
    """`hours` of quiet time, for how many of which each entity was known, and how often a burst went on."""

    hours: NonNegativeFloat = 0
    entities: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    signatures: dict[str, Signature] = Field(default_factory=dict)
    bursts: NonNegativeFloat = 0
    followed: NonNegativeFloat = 0
    burst_gain: float = Field(kernels.BURST_GAIN, ge=1)

    @property
    def novel(self) -> int:
        """Good and Turing: signatures seen once tell how often one comes that was never seen."""
        return 1 + min(MOST_NOVEL, sum(0 < sum(known.hours) < 1.5 for known in self.signatures.values()))

    @model_validator(mode="after")
    def _numbers_its_entities(self) -> Self:
        for name, known in self.signatures.items():
            if len(known.on) != len(known.hours) or not all(0 <= k < len(self.entities) for k in known.on):
                raise ValueError(f"{name!r} needs `hours` for each of `on`, which are places in `entities`")
        return self


class Rarity(Evidence[RarityModel]):
    """Scores a stream under a model, and goes on learning from it."""

    Model = RarityModel

    def __init__(self, model: RarityModel, entities: Entities, robust: bool = True):
        super().__init__(model, entities)
        names, known, hours = entities.encoder.signatures, list(model.signatures.values()), model.hours
        owners = np.array([entities.key(name) for name in model.entities], np.uint64)
        keys = np.array([names.key(name) for name in model.signatures], np.uint64)
        totals = np.array([sum(signature.hours) for signature in known])
        reach = np.array([len(signature.on) for signature in known], np.int64)
        born = hours - np.array(list(model.entities.values()))
        self.table("entities", kernels.ENTITY, MAX_ENTITIES).put(owners, known=True, born=born)
        boost = [signature.boost for signature in known]
        self.table("signatures", kernels.SIGNATURE, MAX_SIGNATURES).put(
            keys, np.inf, hours=totals, at=hours, entities=reach, boost=boost, learned=totals > 0
        )
        on = owners[[k for signature in known for k in signature.on]]
        active = [count for signature in known for count in signature.hours]
        self.table("pairs", kernels.PAIR, MAX_PAIRS).put(
            kernels.pair_key(on, keys.repeat(reach)), hours=active, at=hours
        )
        partners = {
            names.key(partner) << 32 | key: together
            for key, signature in zip(keys.tolist(), known, strict=True)
            for partner, together in signature.after.items()
        }
        self.table("partners", kernels.PARTNER, MAX_PARTNERS).put(
            list(partners), np.inf, together=list(partners.values())
        )
        counts = len(owners), len(on), np.count_nonzero(totals >= 1.5), model.novel, totals.sum()
        scope = hours, 0, *counts, model.bursts, model.followed, model.burst_gain, 0, 0, 0, robust
        self.state["scope"] = np.array([scope], kernels.SCOPE)

    def score(self, events: Records, keys: Keys, values: Floats, reasons: Reasons) -> None:
        tables = [self.open(name, len(events)) for name in ("entities", "pairs", "signatures")]
        partners = self.open("partners", 2 * kernels.RECENT * len(events))
        scope: Any = self.state["scope"]
        kernels.score(events, keys, scope, tables[0], tables[1], tables[2], partners, values, reasons)

    def inherit(self, old: Self) -> None:
        """Keep the new model's rates, and the old one's memory of the last hours."""
        state: dict[str, Any] = self.state
        before: dict[str, Any] = old.state
        for name, fields in (
            ("pairs", ("last", "credited")),
            ("signatures", ("arrived", "arrivals")),
            ("entities", ("last", "burst_last", "recent_at", "recent", "cusum", "burst", "cursor")),
        ):
            rows = before[name].values
            recent = rows[fields[0]] > before["scope"]["last"] - 6 * HOUR
            rows = rows[recent]
            state[name].put(before[name].keys[recent], rows[fields[0]], **{f: rows[f] for f in fields})
        for field in ("last", "young", "faded"):
            state["scope"][field] = before["scope"][field]

    @classmethod
    def fit(cls, quiet: Iterable[Records], entities: Entities) -> RarityModel:
        """Learn by watching, as on the stream."""
        self = cls(RarityModel(), entities, robust=False)
        state: dict[str, Any] = self.state
        for events in quiet:
            self.watch(events)
            # The next stretch has nothing to do with this one.
            state["scope"][["last", "faded"]] = state["signatures"].values["arrivals"] = 0
            state["pairs"].values[["last", "credited"]] = 0
            state["entities"].values[["last", "burst_last", "cusum"]] = 0
            state["entities"].values["recent_at"] = 0
        return self._model(state)

    def _model(self, state: dict[str, Any]) -> RarityModel:
        scope, owners, names = state["scope"][0], state["entities"], self.entities.encoder.signatures.texts
        hours, pairs = float(scope["hours"]), state["pairs"]
        watched = hours - owners.values["born"].astype(float)
        known = dict(
            zip(map(self.entities.name, owners.keys.tolist()), watched.round(1).clip(0), strict=True)
        )
        place = {self.entities.key(name): number for number, name in enumerate(known)}
        active = pairs.values["hours"] * np.exp((pairs.values["at"].astype(float) - hours) / kernels.MEMORY)
        found: dict[int, dict[int, float]] = defaultdict(dict)
        for key, count in zip(pairs.keys.tolist(), active.round(2).tolist(), strict=True):
            if count and key >> 32 in place and key & 0xFFFFFFFF in names:
                found[key & 0xFFFFFFFF][place[key >> 32]] = count
        totals = {key: sum(counts.values()) for key, counts in found.items()}
        kept = sorted(totals, key=lambda key: (-totals[key], names[key]))[: MAX_SIGNATURES // 2]
        after: dict[int, dict[str, float]] = {key: {} for key in kept}
        partners = state["partners"]
        for both, together in zip(partners.keys.tolist(), partners.values["together"].tolist(), strict=True):
            first, second = both >> 32, both & 0xFFFFFFFF
            if first in after and second in after and together >= MIN_PARTNER_CHANCE * (totals[first] + 1):
                after[second][names[first]] = together
        signatures = {
            names[key]: Signature(on=list(found[key]), hours=list(found[key].values()), after=after[key])
            for key in kept
        }
        bursts, followed = (round(float(scope[name]), 2) for name in ("bursts", "followed"))
        return RarityModel(
            hours=round(hours, 2), entities=known, signatures=signatures, bursts=bursts, followed=followed
        )

    @classmethod
    def with_intrusions(
        cls, model: RarityModel, intrusions: Sequence[Records], entities: Entities
    ) -> RarityModel:
        """Raise `a` for the signatures that the intrusions fired, and that quiet time would not have."""
        shares: dict[str, float] = defaultdict(float)
        for events in intrusions:
            span = 1 + (events["time"][-1] - events["time"][0]) / HOUR
            for key in np.unique(events["signature"]).tolist():
                name = str(entities.encoder.signatures[key])
                quiet = sum(model.signatures[name].hours) if name in model.signatures else 0.0
                # Less the chance, ten times over, that quiet time would have fired it in a window this long.
                shares[name] += max(0.0, 1 - 10 * span * quiet / (model.hours + 1))
        total = sum(shares.values()) + 1
        return _boosted(
            model, {name: round(kernels.RATE * share / total, 4) for name, share in shares.items()}
        )

    @classmethod
    def floor(cls, model: RarityModel, budget: float, seconds: float) -> float:
        """Rules get added, so one new signature is not enough, unless the budget allows one each day."""
        rate = model.novel / (model.hours + 1)
        alone = math.log1p(kernels.NOVEL_RATE * max(1, len(model.entities)) / rate)
        return alone + 1.0 if budget < 1 / DAY else 0.0

    @classmethod
    def within(cls, model: RarityModel, base: RarityModel) -> RarityModel:
        return _boosted(model, {name: known.boost for name, known in base.signatures.items()})


def _boosted(model: RarityModel, boosts: dict[str, float]) -> RarityModel:
    signatures = dict(model.signatures)
    for name, boost in boosts.items():
        if boost > (known := signatures.get(name, Signature())).boost:
            signatures[name] = known.model_copy(update={"boost": boost})
    return model.model_copy(update={"signatures": signatures})
