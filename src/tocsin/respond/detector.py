"""From events to evidence: each scope's kinds of evidence, run side by side."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tocsin.core.arrays import Bools, Floats
from tocsin.core.compiled import kernel
from tocsin.identify.encode import ANY_SERVICE, Encoder
from tocsin.identify.evidence import Entities, Evidence
from tocsin.identify.records import EVIDENCE, Records, append, chunks, reason, select
from tocsin.respond.draws import RandomThreshold
from tocsin.respond.ladder import HOLD, Filter, Mode
from tocsin.respond.scope import SCOPES, Scope

Maker = Callable[[Entities], Evidence[Any]]
ALWAYS = reason("always alarms", notice=True)


@dataclass(frozen=True)
class DetectionRule:
    """The kinds of evidence of each scope, and how they add up. `drift` is what a step takes away.

    `shifts` are added to a scope's thresholds, and `extra_drifts` to its drift. A `heavy` statistic has a tail like
    a power law, and one with a `fixed` threshold is not tuned. Only a rule that `explains` keeps the evidence
    behind its alarms, and only one that is `fitted` has a model that a replay must be held out from.
    """

    text: str
    terms: Mapping[str, Mapping[str, Maker]]
    mode: Mode = Mode.STATISTIC
    drift: float = 0.0
    shifts: Mapping[str, float] = field(default_factory=dict)
    extra_drifts: Mapping[str, float] = field(default_factory=dict)
    heavy: bool = False
    hold: float = HOLD
    fixed: float | None = None
    draws: RandomThreshold | None = None
    explains: bool = False
    gains: Mapping[str, float] = field(default_factory=dict)  # on the first scope's evidence, by service
    fitted: bool = False

    @property
    def scopes(self) -> list[Scope]:
        return [SCOPES[name] for name in self.terms]

    @property
    def scope_shifts(self) -> Floats:
        return np.array([self.shifts.get(name, 0.0) for name in self.terms], np.float64)

    def filter(self, onset: float) -> Filter:
        # The prior exists only while the drift outweighs the onset.
        onset = min(onset, self.drift / 2) * (self.mode == Mode.BELIEF)
        return Filter(
            self.mode, self.drift, onset, tuple(self.extra_drifts.get(name, 0.0) for name in self.terms)
        )


@kernel
def _gather(
    events: Records, keys: Any, scopes: Any, values: Any, reasons: Any, least: float, out: Records
) -> int:
    """Write a row for each term that has a reason, event by event. `keys` is by scope, the rest by term."""
    count = 0
    for i in range(len(events)):
        for term in range(len(scopes)):
            if reasons[term, i] and values[term, i] >= least:
                row, scope = out[count], scopes[term]
                row["time"], row["event"], row["spoofable"] = events[i]["time"], i, events[i]["spoofable"]
                row["key"], row["scope"] = keys[scope, i], scope
                row["value"], row["reason"] = values[term, i], reasons[term, i]
                count += 1
    return count


class Detector:
    """Runs a rule's kinds of evidence over one stream. `terms` is by "scope.kind"."""

    def __init__(self, rule: DetectionRule, encoder: Encoder):
        self.rule = rule
        self._entities = [Entities(scope.field, encoder) for scope in rule.scopes]
        self.terms: dict[str, Evidence[Any]] = {}
        self._scopes: list[int] = []
        for number, (scope, makers) in enumerate(rule.terms.items()):
            self.terms |= {f"{scope}.{kind}": make(self._entities[number]) for kind, make in makers.items()}
            self._scopes += [number] * len(makers)

    def inherit(self, old: "Detector") -> None:
        """Take over the stream from a detector with other models."""
        for name, term in self.terms.items():
            if type(old.terms.get(name)) is type(term):
                term.inherit(old.terms[name])

    def score(
        self, events: Records, keep: Bools | None = None, least: float = -math.inf, top: float = 1.0
    ) -> Records:
        """The evidence in those events that `keep` marks.

        A statistic has no memory of its earlier rows, so a caller can save room: by leaving out values below
        `least`, or all but the `top` share of each chunk's.
        """
        evidence = np.zeros(0, EVIDENCE)
        for start, some in chunks(events):
            kept = np.ones(len(some), np.bool_) if keep is None else keep[start : start + len(some)]
            if kept.any():
                rows = self._score(select(some, kept), least)
                if top < 1 and len(rows):
                    rows = select(rows, rows["value"] >= np.quantile(rows["value"], 1 - top))
                rows["event"] = start + np.flatnonzero(kept)[rows["event"]]
                append(evidence, rows)
        return evidence

    def _score(self, events: Records, least: float) -> Records:
        keys = np.array([entities.keys(events) for entities in self._entities])
        shape = len(self.terms) + 1, len(events)
        values, reasons = np.zeros(shape), np.zeros(shape, np.int16)
        for row, (term, scope) in enumerate(zip(self.terms.values(), self._scopes, strict=True)):
            term.score(events, keys[scope], values[row], reasons[row])
        if gains := self.rule.gains:
            by_service = self._entities[0].by_service(
                events, lambda name: gains.get(name, gains.get(ANY_SERVICE, 1))
            )
            values[: self._scopes.count(0)] *= by_service
        reasons[-1] = ALWAYS * events["always"] * self.rule.explains
        out = np.zeros(np.count_nonzero(reasons), EVIDENCE)
        scopes = np.array([*self._scopes, len(keys) - 1])
        return out[: _gather(events, keys, scopes, values, reasons, least, out)]
