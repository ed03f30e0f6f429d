"""Reports of causal optimisation: of methods in a simulated world, and of a study."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import stdtrit

from tocsin.causal import METHODS, Comparison, Problem, Result, Study
from tocsin.core.arrays import Floats
from tocsin.report import charts
from tocsin.report.causal import summary
from tocsin.report.causal.model import add_model
from tocsin.report.charts import Spec
from tocsin.report.page import Figure, Page


def comparison_page(found: Comparison, name: str) -> Page:
    problem, result = found.problem, found.result
    page = Page("Causal optimisation", f"{name}, by {METHODS[result.method]}", kind="intervene")
    page.verdict(summary.verdict(found), "neutral")
    page.figures(
        [
            Figure("regret", str(result.total_regret), "mean and standard error"),
            Figure("cost", result.cost, "of a replicate's trials and observations"),
            Figure("seconds", result.seconds, "a replicate"),
        ]
    )
    page.table(*summary.method_rows(found), highlight=[0])
    _add_convergence(page, found)
    page.section(
        "The chosen schedule", "That of the replicate with the median regret. A dash leaves a control alone."
    )
    _add_schedule(page, problem, result.typical.schedule)
    if problem.slices > 1:
        rows = [[t, *(str(r.regret[t]) for r in found.results.values())] for t in range(problem.slices)]
        with page.fold("Regret in each slice"):
            page.table(["slice", *found.results], rows)
    add_model(page, problem, result.method, found.observations, "the first replicate's observations")
    return page


def study_page(study: Study, name: str) -> Page:
    page = Page("Causal study", f"{name}, by {METHODS[study.method]}", kind="study")
    page.verdict(summary.study_verdict(study), "neutral")
    if study.trials:
        page.section("Convergence")
        page.chart(
            _progress(study), caption="Bars hold 95%, for the trials that were told with a standard error."
        )
        with page.fold("Every trial"):
            page.table(*summary.trial_rows(study))
        page.section("The schedule so far", "A dash leaves a control alone.")
        _add_schedule(page, study.problem, study.schedule)
    add_model(page, study.problem, study.method, study.known.observations, "the study's observations")
    return page


def _add_convergence(page: Page, found: Comparison) -> None:
    several = found.problem.stages > 1
    page.section(
        "Convergence",
        "The regret of the best trial so far"
        + ", given the run's own earlier choices, summed over the slices" * several
        + ". Bands are Student's 95% intervals for the mean over replicates.",
    )
    each, trials = " a slice" * several, np.arange(1, found.trials + 1, dtype=np.float64)
    by_cost = {name: _against_cost(result) for name, result in found.results.items()}
    page.chart(_bands(by_cost, f"cost{each}", "regret"), title="Against cost")
    curves = {name: [run.curve.sum(axis=0) for run in r.replicates] for name, r in found.results.items()}
    by_trial = {name: (trials, np.array(own)) for name, own in curves.items()}
    page.chart(_bands(by_trial, f"trials{each}", "regret"), title="Against trials")
    pulls = {
        name: (trials, np.array(own))
        for name, result in found.results.items()
        if (own := [run.played.sum(axis=0).cumsum() for run in result.replicates if run.played is not None])
    }
    if pulls:
        page.chart(
            _bands(pulls, f"trials{each}", "cumulative regret"), title="What the bandit lost while it learned"
        )


def _against_cost(result: Result) -> tuple[Floats, Floats]:
    """Each replicate's regret on one grid of costs, from where all of them have had a trial."""
    costs = np.concatenate([run.costs for run in result.replicates])
    grid = np.unique(costs[costs >= costs[:, 0].max()])
    grid = grid if len(grid) <= 200 else np.linspace(grid[0], grid[-1], 200)
    rows = [
        sum(
            curve[np.searchsorted(spent, grid, "right") - 1]
            for curve, spent in zip(run.curve, run.costs, strict=True)
        )
        for run in result.replicates
    ]
    return grid, np.array(rows)


def _bands(samples: Mapping[str, tuple[Floats, Floats]], x: str, y: str) -> Spec:
    traces = []
    for k, (name, (grid, rows)) in enumerate(samples.items()):
        mean = rows.mean(axis=0)
        half = (
            stdtrit(len(rows) - 1, 0.975) * rows.std(axis=0, ddof=1) / len(rows) ** 0.5
            if len(rows) > 1
            else 0 * mean
        )
        low, colour = np.maximum(mean - half, 0), charts.series_colour(k)
        traces.append(charts.band(grid, mean, low, mean + half, name, colour, steps=True))
    return charts.chart(traces, x=x, y=charts.axis(y, rangemode="tozero"), showlegend=True)


def _add_schedule(page: Page, problem: Problem, schedule: Sequence[Mapping[str, float]]) -> None:
    if len(schedule) > 3 and not problem.levels:
        slices = range(len(schedule))
        lines = [
            charts.points(
                slices, [each.get(name) for each in schedule], name, charts.series_colour(k), symbol=symbol
            )
            for k, name in enumerate(problem.controls)
            for symbol in [("circle", "square-open", "diamond-open", "x")[k % 4]]
        ]
        page.chart(charts.chart(lines, x="slice", y="value set", height=260, showlegend=True))
    page.table(*summary.schedule_rows(problem, schedule))


def _progress(study: Study) -> Spec:
    sign, trials = study.problem.sign, study.trials
    spent = np.cumsum([trial.cost for trial in trials])
    traces = []
    for stage in sorted({trial.stage for trial in trials}):
        rows = [k for k, trial in enumerate(trials) if trial.stage == stage]
        outcomes, colour = np.array([trials[k].outcome for k in rows]), charts.series_colour(stage)
        bars = {"array": [1.96 * (trials[k].se or 0) for k in rows], "thickness": 1, "width": 0}
        hover = [f"trial {trials[k].number}: {summary.setting_text(trials[k].setting)}" for k in rows]
        name = f"slice {stage}" if study.problem.stages > 1 else "trials"
        traces.append(charts.points(spent[rows], outcomes, name, colour, size=7, hover=hover, error_y=bars))
        lowest = sign * np.minimum.accumulate(sign * outcomes)
        traces.append(
            charts.line(spent[rows], lowest, "" if stage else "best outcome so far", colour, steps=True)
        )
    return charts.chart(traces, x="cost of the trials", y=study.problem.target)
