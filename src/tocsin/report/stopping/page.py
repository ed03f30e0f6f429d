"""The report of `tocsin solve`."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.report import charts
from tocsin.report.charts import Spec
from tocsin.report.page import Figure, Page
from tocsin.report.stopping import summary
from tocsin.stopping.model import Counter, StoppingModel
from tocsin.stopping.policy import BeliefPolicy
from tocsin.stopping.study import SolverStudy

if TYPE_CHECKING:
    from tocsin.stopping.solvers.neural import CountPolicy

MOST_LEVELS = 8  # on one chart


def shown_levels(stops: int) -> list[int]:
    """Every level, or as many as there are colours, evenly spread."""
    return sorted({round(level) for level in np.linspace(0, stops - 1, MOST_LEVELS)})


def level_name(level: int) -> str:
    return f"{level + 1} stop{'s' * (level > 0)} left"


def value_chart(study: SolverStudy) -> Spec:
    """The value function, thick where the best policy stops."""
    exact, traces = study.exact, []
    for index, level in enumerate(shown_levels(study.model.stops)):
        colour, name, values = charts.series_colour(index), level_name(level), exact.values[level]
        traces.append(charts.line(exact.beliefs, values, name, colour, width=1.5, legendgroup=name))
        for low, high in exact.policy.stopping_sets[level]:
            inside = np.r_[low, exact.beliefs[(exact.beliefs > low) & (exact.beliefs < high)], high]
            heights = np.interp(inside, exact.beliefs, values)
            traces.append(charts.line(inside, heights, "", colour, width=5, legendgroup=name))
            traces.append(charts.points([low], heights[:1], "", colour, legendgroup=name))
    return charts.chart(traces, x="belief in an intrusion", y="value")


def learning_chart(study: SolverStudy) -> Spec:
    """The mean over seeds, in the band between the worst and the best.

    T-SPSA comes so near the optimum that its chart shows the gap, in the table's percent, on a logarithmic scale.
    """
    effort, as_gap = study.runs[0].effort, study.method == "t-spsa"

    optimum = study.exact.upper_bound

    def shown(values: Floats) -> Floats:
        return np.maximum((optimum - values) / (abs(optimum) / 100 or 1), 1e-4) if as_gap else values

    curves = shown(np.array([np.interp(effort, run.effort, run.curve) for run in study.runs]))
    name = summary.NAMES[study.method] + (f", mean of {len(curves)} seeds" if len(curves) > 1 else "")
    traces = charts.band(effort, curves.mean(axis=0), curves.min(axis=0), curves.max(axis=0), name)
    references = {"exact": study.exact.value, **study.baselines}
    for index, key in enumerate(("exact", "shiryaev", "fixed-time", "first-alert")):
        colour, ends = charts.series_colour(index) if index else charts.INK, np.full(2, references[key])
        traces.append(
            charts.line(effort[[0, -1]], shown(ends), summary.NAMES[key], colour, dash="dash", width=1.2)
        )
    x = charts.axis("rounds of rollout", dtick=1) if study.method == "rollout" else "simulated steps"
    gap = charts.axis(
        "gap to the optimum", log=True, dtick=1, ticksuffix="%" if optimum else "", tickformat="~g"
    )
    return charts.chart(traces, x=x, y=gap if as_gap else "value")


def _likely_counts(counter: Counter) -> Floats:
    top = max(int(np.searchsorted(row.cumsum(), 0.98)) for row in (counter.quiet, counter.intrusion))
    return np.unique(np.linspace(0, max(top, 1), 60).round())


def counter_charts(model: StoppingModel, policy: "CountPolicy") -> list[tuple[str, Spec]]:
    """PPO's chance of stopping over each pair of the first three counters, or over the only one."""
    counters = model.counters or (Counter("count", model.quiet, model.intrusion),)
    chance = charts.axis("chance of stopping", range=[-0.02, 1.02])
    if len(counters) == 1:
        counts = _likely_counts(counters[0])
        curve = charts.line(counts, policy.stop_chances(model, counts[:, None]))
        return [
            ("Chance of stopping, by the latest count", charts.chart([curve], x=counters[0].name, y=chance))
        ]
    found = []
    for first, second in itertools.combinations(range(min(3, len(counters))), 2):
        x, y = _likely_counts(counters[first]), _likely_counts(counters[second])
        counts = np.tile(policy.usual_counts(model), (x.size * y.size, 1))
        counts[:, first], counts[:, second] = np.tile(x, y.size), np.repeat(y, x.size)
        z = policy.stop_chances(model, counts).reshape(y.size, x.size).round(3)
        heat = {"type": "heatmap", "x": x, "y": y, "z": z, "zmin": 0, "zmax": 1, "autocolorscale": True}
        names = counters[first].name, counters[second].name
        title = f"Chance of stopping, by {names[0]} and {names[1]}"
        found.append((title, charts.chart([heat], x=names[0], y=names[1], height=320)))
    return found


def soft_threshold_chart(study: SolverStudy, policy: "CountPolicy") -> Spec:
    """PPO's mean chance of stopping against the belief that it never saw."""
    seen, traces = policy.by_belief(study.model), []
    for index, level in enumerate(shown_levels(study.model.stops)):
        _, beliefs, chances = seen[seen[:, 0] == level + 1].T
        bins, colour = (beliefs * 20).astype(int), charts.series_colour(index)
        sizes = np.bincount(bins)
        x, y = (np.bincount(bins, column)[sizes >= 5] / sizes[sizes >= 5] for column in (beliefs, chances))
        traces.append({**charts.line(x, y, f"PPO, {level_name(level)}", colour), "mode": "lines+markers"})
        if (threshold := study.exact.thresholds[level]) is not None:
            traces.append(charts.line([threshold] * 2, [0, 1], "", colour, dash="dash", width=1.2))
    return charts.chart(traces, x="belief in an intrusion", y="chance of stopping")


def study_page(study: SolverStudy, name: str = "") -> Page:
    """The whole report."""
    run, exact, method = study.runs[0], study.exact, summary.NAMES[study.method]
    page = Page("Optimal stopping", f"{name}: {method}" if name else method, kind="solve")
    widest = max(study.share(each.value) for each in study.runs)
    page.verdict(summary.verdict(study), "warning" if widest > 0.05 else "good")
    page.figures(
        [
            Figure("Value", summary.value_text(run), "by simulation" if run.se else "computed exactly"),
            Figure("Optimum", f"{exact.upper_bound:.6g}", f"at most; at least {exact.lower_bound:.6g}"),
            Figure("Gap", summary.gap_text(study, run.value), "to the upper bound"),
            Figure("Time", summary.seconds_text(run.seconds), "without start-up"),
        ]
    )
    page.section("Beside the baselines", "A value is the expected return of an episode that starts quiet.")
    page.table(*summary.value_rows(study), highlight=range(len(study.runs)))
    if run.curve.size:
        how = "on a small set of test episodes" if run.se else "exactly"
        caption = f"The policy at each point is valued {how}. A band spans the worst and the best seed."
        page.section("Learning").chart(learning_chart(study), caption=caption)
    page.section("The value function and its stopping sets")
    page.chart(value_chart(study), caption="The best policy stops where a line is thick.")
    page.table(*summary.stopping_rows(study))
    if not isinstance(run.policy, BeliefPolicy):
        page.section(
            "When PPO stops",
            "The network sees counts alone. Here a step with these counts follows three of typical quiet ones, "
            "and any other counter is at its quiet median.",
        )
        for title, spec in counter_charts(study.model, run.policy):
            page.chart(spec, title=title)
        caption = "Averaged over PPO's own episodes. Dashed lines are the best thresholds."
        page.chart(soft_threshold_chart(study, run.policy), title="Its soft threshold", caption=caption)
    return page
