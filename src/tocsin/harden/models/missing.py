"""Numbers that stand for no value, such as -999. XGBoost's own files do not record theirs."""

import math
from dataclasses import replace

import numpy as np

from tocsin.harden.data import Dataset
from tocsin.harden.models.boosters import Booster
from tocsin.harden.models.model import Model
from tocsin.harden.models.pipeline import steps_within

_USUAL = (-999.0, -9999.0, -99999.0, -999999.0, -99.0, -1.0)


def settle_missing(model: Model, data: Dataset, given: float | None) -> tuple[Model, float, list[str]]:
    """The model as it reads missing values, the number that stands for one (or NaN), and notes on that."""
    forgetful = isinstance(model.estimator, Booster) and model.estimator.is_xgboost

    def reading(value: float) -> Model:
        return replace(model, estimator=Booster(model.estimator.booster, value)) if forgetful else model

    def settled(value: float, why: str) -> tuple[Model, float, list[str]]:
        if value == 0 or math.isnan(value):  # a zero can be raised, however the model reads it
            return reading(value), math.nan, []
        return reading(value), value, [f"{value:g} stands for a missing value{why}, and so is never changed."]

    if given is not None:
        return settled(given, "")
    for step in steps_within(model.estimator):
        own = getattr(step, "missing", getattr(step, "missing_values", None))
        if isinstance(own, (int, float)) and not math.isnan(own):
            return settled(own, " in this model")
    suspects = [] if data.is_text else [value for value in _USUAL if _stands_apart(data, value)]
    for value in [*suspects, 0.0] if forgetful else ():  # it reads a sparse matrix's zeros as missing
        truth = model.truth(data)
        gained = (reading(value).predict(data.x) == truth).astype(int) - (model.predict(data.x) == truth)
        if gained.sum() > 2 * math.sqrt(np.abs(gained).sum()):  # McNemar's test
            better, number, _ = settled(value, "")
            why = f"The model is right on {gained.sum():,} more rows with {value:g} as its missing value"
            return (
                better,
                number,
                [f"{why}, so it is read that way. To read it otherwise, give --missing nan."],
            )
    notes = [
        f"{value:g} looks like a code for a missing value. If it is, give --missing {value:g}."
        for value in suspects
    ]
    return model, math.nan, notes


def _stands_apart(data: Dataset, value: float) -> bool:
    """Whether some column holds the value, and all its other values lie well above it."""
    columns = data.x[:, (data.x == value).any(axis=0)]
    floor = 0 if value == -1 else value / 2
    return any(len(rest := np.unique(c[(c != value) & (c == c)])) > 2 and rest[0] >= floor for c in columns.T)
