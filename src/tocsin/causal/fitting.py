"""Fit a structural model to observations, with a Gaussian process for each mechanism."""

from collections.abc import Mapping, Sequence

import numpy as np

from tocsin.causal.models.graph import CausalGraph, is_lagged, unprimed
from tocsin.causal.models.model import Mechanism, Observations, StructuralModel
from tocsin.causal.models.observations import ObservationSource, load_observations
from tocsin.causal.models.regression import Basis, Regression, Scale, regress
from tocsin.causal.problem import Problem
from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError

FEWEST_ROWS = 3
MAX_INPUTS = 20
_SLICES_APART = 6  # up to this many slices, each may have a mechanism of its own
_CLEARLY_BETTER = 3.0  # in log evidence


def fit_model(
    graph: CausalGraph,
    observations: ObservationSource,
    slices: int = 1,
    ranges: Mapping[str, tuple[float, float]] | None = None,
) -> StructuralModel:
    """Regress each variable on its predictors. `ranges` says where controls may be set, beyond the data.

    One mechanism serves all slices, unless the evidence clearly favours one for the first, or one for each.
    """
    data = load_observations(observations, graph.variables, slices)
    check_enough(graph, data)
    scales = {name: _scale(data[name], (ranges or {}).get(name, ())) for name in graph.variables}
    mechanisms = {name: _fit_variable(graph, data, name, scales) for name in graph.variables}
    return StructuralModel(graph, mechanisms, slices, fitted=True)


def fit_problem(problem: Problem, observations: Observations) -> StructuralModel:
    """The model of all that can affect a problem's target."""
    ranges = {name: control.bounds for name, control in problem.controls.items()}
    return fit_model(problem.graph.leading_to(problem.target), observations, problem.slices, ranges)


def check_enough(graph: CausalGraph, data: Observations) -> None:
    for name in graph.variables:
        inputs = graph.predictors(name)
        if len(inputs) > MAX_INPUTS:
            raise TocsinError(f"{name} depends on {len(inputs)} variables; the limit is {MAX_INPUTS}")
        found = len(complete_rows(data, name, inputs, range(data[name].shape[1]))[0])
        if found < FEWEST_ROWS:
            raise TocsinError(
                f"found {found} rows with all of {', '.join((name, *inputs))}; "
                f"the mechanism of {name} needs at least {FEWEST_ROWS}"
            )


def complete_rows(data: Observations, name: str, inputs: Sequence[str], slices: range) -> list[Floats]:
    """A variable and then its inputs, wherever these slices have them all."""
    columns = []
    for each in (name, *inputs):
        values = data[unprimed(each)]
        if is_lagged(each):
            values = np.column_stack([np.zeros(len(values)), values[:, :-1]])
        columns.append(values[:, slices.start : slices.stop].ravel())
    whole = np.isfinite(columns).all(axis=0)
    return [column[whole] for column in columns]


def _scale(values: Floats, bounds: Sequence[float]) -> Scale:
    """Put the middle nine tenths of the values, and the bounds, where a standard normal has its own."""
    ends = [*np.nanquantile(values, [0.05, 0.95]), *bounds]
    low, high = min(ends), max(ends)
    return Scale((low + high) / 2, (high - low) / 3.3 or float(np.nanstd(values)) or 1.0)


def _fit_variable(
    graph: CausalGraph, data: Observations, name: str, scales: Mapping[str, Scale]
) -> list[Mechanism]:
    slices = data[name].shape[1]
    output = Scale(float(np.nanmean(data[name])), float(np.nanstd(data[name])) or scales[name].unit)
    fits: dict[range, tuple[tuple[str, ...], Regression]] = {}
    splits = [[range(slices)], [range(1), range(1, slices)], [range(t, t + 1) for t in range(slices)]]
    splits = splits[: min(slices, 3 if slices <= _SLICES_APART else 2)]
    for span in {span for split in splits for span in split}:
        inputs = tuple(each for each in graph.predictors(name) if span.stop > 1 or not is_lagged(each))
        values, *columns = complete_rows(data, name, inputs, span)
        basis = Basis([scales[unprimed(each)] for each in inputs])
        fits[span] = inputs, regress(basis, columns, values, output)
    best = max(splits, key=lambda split: sum(fits[s][1].evidence - _CLEARLY_BETTER for s in split))
    district = graph.district(name)
    return [
        Mechanism(inputs, fit, fit.noise, district & set(inputs))
        for inputs, fit in map(fits.__getitem__, best)
    ]
