"""The part of a report that shows a causal graph and its fitted mechanisms."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tocsin.causal import Problem, StructuralModel
from tocsin.causal.fitting import complete_rows, fit_problem
from tocsin.causal.models.graph import is_lagged, unprimed
from tocsin.causal.models.model import Observations
from tocsin.causal.models.regression import Regression
from tocsin.core.arrays import Floats
from tocsin.core.seeds import generator
from tocsin.report import charts
from tocsin.report.causal.summary import set_rows
from tocsin.report.charts import BLUE, GREEN, GREY, PURPLE, VERMILION, Spec
from tocsin.report.graphs import Edge, Node, graph_chart
from tocsin.report.page import Page

_PANELS, _MOST_POINTS, _MOST_VARIABLES = 3, 250, 20
_EARLIER = "#b9c1cc"


@dataclass(frozen=True)
class _Curve:
    """A mechanism along one input, averaged over the others, and the data less their effect."""

    label: str
    grid: Floats
    mean: Floats
    sd: Floats
    x: Floats
    y: Floats


def add_model(
    page: Page, problem: Problem, method: str, observations: Observations | None, source: str
) -> None:
    page.section("The graph")
    page.chart(_graph(problem))
    page.table(
        *set_rows(problem, method, observations is not None),
        caption="The intervention sets that were searched.",
    )
    if observations is None:
        return
    page.section(
        "The fitted mechanisms",
        f"Fitted to {source}. Each panel varies one input and averages over the others; the points are the "
        "data, less the fitted effect of the others. Bands hold 95%, and a control's axis spans its whole range.",
    )
    model = fit_problem(problem, observations)
    for name in model.graph.variables[::-1][:_MOST_VARIABLES]:
        inputs = model.mechanisms[name][-1].inputs
        for start in range(0, len(inputs), _PANELS):
            panels = {
                x: list(_curves(problem, model, observations, name, x))
                for x in inputs[start : start + _PANELS]
            }
            proxies = [x for x in panels if x not in model.graph.parents[name]]
            note = f"Not causes, but evidence of a confounder: {', '.join(proxies)}." if proxies else ""
            named = [(x, names) for x in panels if (names := problem.levels.get(unprimed(x)))]
            note += "".join(f" From 0, {x} is {', '.join(names)}." for x, names in named)
            page.chart(_panels(name, panels), caption=note)
    if len(model.graph.variables) > _MOST_VARIABLES:
        page.note(f"Only the {_MOST_VARIABLES} variables nearest the target are shown.")


def _graph(problem: Problem) -> Spec:
    graph = problem.graph
    roles = dict.fromkeys(problem.controls, (GREEN, "square", "control"))
    roles[problem.target] = (VERMILION, "diamond", "target")
    nodes = []
    for name in graph.variables:
        colour, symbol, role = roles.get(name, (BLUE, "circle", "observed"))
        nodes.append(Node(name, colour=colour, symbol=symbol, group=role))
    edges = [
        Edge(cause, name, colour=_EARLIER if is_lagged(cause) else GREY, width=1.2 if is_lagged(cause) else 2)
        for name in graph.variables
        for cause in graph.parents[name]
    ]
    earlier = sorted({cause for causes in graph.parents.values() for cause in causes if is_lagged(cause)})
    nodes += [Node(name, colour=_EARLIER, size=14, group="previous slice") for name in earlier]
    for pair in graph.confounded:
        nodes.append(
            Node(pair, "?", PURPLE, 14, group="unobserved", hover="a cause of " + " and ".join(pair))
        )
        edges += [Edge(pair, end, colour=PURPLE, dash="dash") for end in pair]
    return graph_chart(nodes, edges)


def _curves(
    problem: Problem, model: StructuralModel, data: Observations, name: str, cause: str
) -> Iterator[_Curve]:
    mechanisms = model.mechanisms[name]
    for k, mechanism in enumerate(mechanisms):
        span = range(k, problem.slices if k == len(mechanisms) - 1 else k + 1)
        values, *columns = complete_rows(data, name, mechanism.inputs, span)
        fit = mechanism.function
        if cause not in mechanism.inputs or not len(values):
            continue
        assert isinstance(fit, Regression)
        x = columns[mechanism.inputs.index(cause)]
        control = problem.controls.get(unprimed(cause))
        ends = [x.min(), x.max(), *(control.bounds if control else ())]
        grid, shown = np.linspace(min(ends), max(ends), 120), generator(0).permutation(len(x))[:_MOST_POINTS]
        rows = [column[shown] for column in columns]
        mean, sd = fit.profile(rows, mechanism.inputs.index(cause), grid)
        moved = values[shown] - fit(*rows) + np.interp(x[shown], grid, mean)
        label = (
            "" if len(mechanisms) == 1 else f"slice {k}" if len(span) == 1 else f"slices {k} to {span[-1]}"
        )
        yield _Curve(label, grid, mean, sd, x[shown], moved)


def _panels(name: str, panels: dict[str, list[_Curve]]) -> Spec:
    traces: list[Spec | list[Spec]] = []
    axes, colours = {}, dict[str, str]()
    for k, (cause, curves) in enumerate(panels.items()):
        suffix = str(k + 1) * (k > 0)
        axes[f"xaxis{suffix}"] = charts.axis(
            cause, domain=[k / _PANELS + 0.02, (k + 1) / _PANELS - 0.02], anchor="y"
        )
        for curve in curves:
            label = "" if curve.label in colours else curve.label
            colour = colours.setdefault(curve.label, charts.series_colour(len(colours)))
            low, high = curve.mean - 1.96 * curve.sd, curve.mean + 1.96 * curve.sd
            traces.append(charts.band(curve.grid, curve.mean, low, high, label, colour, xaxis=f"x{suffix}"))
            traces.append(
                charts.points(curve.x, curve.y, "", colour, size=4, opacity=0.5, xaxis=f"x{suffix}")
            )
    spec = charts.chart(traces, y=name, height=250)
    spec["layout"] |= axes
    return spec
