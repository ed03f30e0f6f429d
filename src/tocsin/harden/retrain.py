"""The defence for tabular models: train again with their own evasions, labelled malicious."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tocsin.core.arrays import Ints
from tocsin.core.errors import TocsinError
from tocsin.core.files import AnyPath
from tocsin.core.intervals import Estimate, estimate
from tocsin.core.progress import track
from tocsin.core.seeds import generator
from tocsin.harden.audit import Audit, Threat, audit_under, bind
from tocsin.harden.constraints import Constraints
from tocsin.harden.data import Dataset, Rows
from tocsin.harden.models.classes import Named
from tocsin.harden.models.model import Model

_SHARE, _MOST = 0.25, 1000  # of the caught rows that a round attacks
_STRETCH = (
    2.0  # an evasion on the very boundary would move it by a hair, so each goes up to this much further
)
_EFFORT = 0.05  # training needs cheap evasions, not proofs


@dataclass(frozen=True)
class Retrained:
    """Fresh audits of the test rows. `gain` is the ratio of median costs; `accuracy_change` is paired."""

    model: Any
    before: Audit
    after: Audit
    gain: float
    accuracy_change: Estimate
    rounds: int
    evasions_added: int
    training_rows: int
    stopped_early: bool


def retrain(
    model: Any,
    data: Dataset,
    constraints: Constraints | AnyPath | None = None,
    *,
    test: Dataset | None = None,
    rounds: int = 4,
    max_loss: float = 0.02,
    settings: Mapping[str, Any] | None = None,
    malicious: Named = None,
    benign: Named = None,
    missing: float | None = None,
    limit: int | None = 300,
    effort: float = 1.0,
    seed: int = 0,
) -> Retrained:
    """Harden a copy of `model` on `data`, and attack it afresh on `test`, which `model` must not have seen.

    Without `test`, 30% of `data` is set aside, and "before" is a copy trained on the rest. The rounds stop
    before the first that loses more than `max_loss` of accuracy on a validation share of the training rows.
    """
    if test is not None and data.columns != test.columns:
        raise TocsinError("the columns, or their order, differ from the training table's", test.file)
    before, (data, *rest) = bind(model, [data] if test is None else [data, test], malicious, benign)
    test = rest[0] if rest else None
    threat, before = Threat.of(before, data if test is None else _joined(data, test), constraints, missing)
    if test is None:
        data, test = data.split(0.3, seed)
        before = before.refit(data.x, before.truth(data), seed, settings)
    elif not len(test := test.distinct(data)):
        raise TocsinError("every test row is also a training row; expected held-out rows", test.file)
    added = _collect(threat, before, data, rounds, max_loss, seed, settings)
    after = _fit(before, data, added, seed, settings) if added else before
    first, second = (audit_under(threat, each, test, limit, effort, seed) for each in (before, after))
    right = [(each.predict(test.x) == each.truth(test)).astype(float) for each in (before, after)]
    return Retrained(
        *(
            after.estimator,
            first,
            second,
            second.median_cost / first.median_cost,
            estimate(right[1] - right[0]),
        ),
        *(len(added), sum(len(labels) for _, labels in added), len(data), len(added) < rounds),
    )


def _joined(data: Dataset, test: Dataset) -> Dataset:
    x, labels, rows = (np.concatenate([vars(data)[key], vars(test)[key]]) for key in ("x", "labels", "rows"))
    return replace(data, x=x, labels=labels, rows=rows)


def _fit(
    model: Model, data: Dataset, added: list[tuple[Rows, Ints]], seed: int, settings: Mapping[str, Any] | None
) -> Model:
    x, labels = map(np.concatenate, zip((data.x, model.truth(data)), *added, strict=True))
    return model.refit(x, labels, seed, settings)


def _collect(
    threat: Threat,
    model: Model,
    data: Dataset,
    rounds: int,
    max_loss: float,
    seed: int,
    settings: Mapping[str, Any] | None,
) -> list[tuple[Rows, Ints]]:
    """The evasions of each round that is worth keeping, with their true classes."""
    fitting, checking = data.split(0.25, seed + 1)
    rng, truth = generator(seed, "retrain"), model.truth(checking)
    added: list[tuple[Rows, Ints]] = []
    model = _fit(model, fitting, added, seed, settings)
    right = (model.predict(checking.x) == truth).astype(float)
    for _ in track(range(rounds), "Retraining"):
        caught = np.flatnonzero(model.is_malicious(fitting) & model.flags(fitting.x))
        rows = fitting.take(rng.permutation(caught)[: min(_MOST, int(np.ceil(_SHARE * len(caught))))])
        evasions = {}
        attack, _note = threat.attack(model, _EFFORT if threat.space else 1)
        for place, found in enumerate(threat.evade(model, attack, rows.x, seed)):
            if found.features is not None and threat.space is not None:
                row = rows.x[place]
                further = row + (found.features - row) * rng.uniform(1, _STRETCH)
                evasions[place] = threat.space.repair(row, further[None])[0]
            elif found.features is not None:
                evasions[place] = found.features
        if not evasions:
            break
        new = np.array(list(evasions.values())), model.truth(rows)[list(evasions)]
        model = _fit(model, fitting, [*added, new], seed, settings)
        loss = estimate(right - (model.predict(checking.x) == truth))
        if loss.mean + loss.se * bool(added) > max_loss:  # a further round must be safe by a standard error
            break
        added.append(new)
    return added
