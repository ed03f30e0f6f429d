"""The report of a triage simulation, and the sentences and tables that the terminal shows of triage."""

import math
from typing import TYPE_CHECKING

import polars as pl

from tocsin.report import charts
from tocsin.report.page import Figure, Page
from tocsin.triage.simulation import Curve, Simulation, half_width

if TYPE_CHECKING:
    from tocsin.triage.desk import Overview

_BASELINE = "uncertainty"


def subject(result: Simulation) -> str:
    who = "replayed answers of" if result.replayed else "simulated"
    count = len(result.team.analysts)
    who = f"{who} {count} analysts" if result.replayed else f"{count} {who} analyst{'s' * (count != 1)}"
    return f"{who.capitalize()}; {len(result.classes)} classes; means of {result.replicates} replicates."


def measure(result: Simulation) -> str:
    return "test accuracy" if result.measure == "test" else "accuracy of the labels"


def _baseline(result: Simulation) -> tuple[str, Curve]:
    name = _BASELINE if _BASELINE in result.strategies else next(iter(result.strategies))
    return name, result.strategies[name]


def strategy_rows(result: Simulation) -> tuple[list[str], list[list[object]]]:
    target = float(_baseline(result)[1].accuracy[-1])
    rows: list[list[object]] = []
    for name, curve in result.strategies.items():
        cost = curve.cost_to_reach(target)
        interval = "-" if math.isnan(curve.low[-1]) else f"{curve.low[-1]:.1%} to {curve.high[-1]:.1%}"
        spending = [round(sum(curve.spent.values()), 1), round(curve.second_opinions), round(curve.declined)]
        rows.append(
            [
                name,
                f"{curve.accuracy[-1]:.1%}",
                interval,
                "never" if cost is None else round(cost, 1),
                *spending,
            ]
        )
    headers = [
        "strategy",
        measure(result),
        "95% interval",
        f"cost to {target:.1%}",
        "spent",
        "repeats",
        "declined",
    ]
    return headers, rows


def verdict(result: Simulation) -> tuple[str, bool]:
    """How the best strategy compares with the baseline, and whether the difference is clear."""
    base_name, base = _baseline(result)
    name = max(result.strategies, key=lambda each: result.strategies[each].accuracy.mean())
    if name == base_name:
        return f"No strategy did better than {base_name}, which reached {base.accuracy[-1]:.1%}.", False
    best, target = result.strategies[name], float(base.accuracy[-1])
    lead = (best.runs - base.runs).mean(axis=1)
    clear = bool(lead.mean() > half_width(lead))
    ours, theirs = best.cost_to_reach(target), base.cost_to_reach(target)
    text = f"{name} led {base_name} by {100 * lead.mean():.1f} points of accuracy, averaged over the budget"
    text += "." if clear else ", which these replicates cannot tell from chance."
    if ours and theirs:
        text += (
            f" It reached {target:.1%} at a cost of {round(ours, 1):,.12g}, against {round(theirs, 1):,.12g}."
        )
    return text, clear


def simulation_page(result: Simulation) -> Page:
    page = Page("Who looks at what", subject(result), kind="triage")
    text, clear = verdict(result)
    page.verdict(text, "good" if clear else "neutral")
    curves = result.strategies
    page.figures(
        Figure(
            name,
            f"{curve.accuracy[-1]:.1%}",
            f"{measure(result)}, for a cost of {sum(curve.spent.values()):,.0f}",
        )
        for name, curve in sorted(curves.items(), key=lambda each: -each[1].accuracy[-1])
    )
    page.section(
        "Accuracy against cost", "Every question is paid for: audits, second opinions and refusals too."
    )
    bands = [
        charts.band(curve.cost, curve.accuracy, curve.low, curve.high, name, charts.series_colour(number))
        for number, (name, curve) in enumerate(curves.items())
    ]
    y = charts.axis(measure(result), tickformat=".0%")
    page.chart(charts.chart(bands, x="cost", y=y, height=440), caption="Shaded: 95% intervals of the means.")
    page.table(
        *strategy_rows(result), caption="Repeats are questions about an item that someone was asked before."
    )
    page.section("Where the budget went")
    paid = [
        [a.name, a.cost, *(round(c.spent[a.name], 1) for c in curves.values())] for a in result.team.analysts
    ]
    page.table(["analyst", "cost", *curves], paid, caption="Mean spending on each analyst.")
    if any(analyst.learning or analyst.from_feedback for analyst in result.team.analysts):
        page.section("What the analysts learned")
        learned = [[name, f"{curve.team_accuracy:.1%}"] for name, curve in curves.items()]
        page.table(["strategy", "true accuracy at the end, over analysts and classes"], learned)
    moving = {n: c for n, c in curves.items() if any(w.max() - w.min() > 1e-9 for w in c.weights.values())}
    if moving:
        page.section(
            "How the criteria were weighed", "A criterion gains when the items that it prefers teach most."
        )
    for name, curve in moving.items():
        lines = [
            charts.line(curve.cost, shares, criterion, charts.series_colour(number))
            for number, (criterion, shares) in enumerate(curve.weights.items())
        ]
        y = charts.axis("weight", tickformat=".0%", rangemode="tozero")
        page.chart(charts.chart(lines, x="cost", y=y, height=280), title=name)
    return page


def confidence_line(labels: pl.DataFrame) -> str:
    """How far to trust the table that `Aggregate.labels` gives."""
    expected, at_best = (labels[name].to_numpy().mean() for name in ("confidence", "if_independent"))
    return (
        f"Labelled {labels.height:,} items, with a mean confidence of {expected:.0%}, or {at_best:.0%} if errors are "
        "independent. A bias that all the analysts share shows only against known labels (--gold)."
    )


def status_line(view: "Overview") -> str:
    """A desk's progress and spending."""
    limit = f" of {view.budget:g}" if view.budget else ""
    labelled = f"Labelled {view.labelled:,} of {view.items:,} items; {view.disputed:,} disputed."
    return f"{labelled} Spent {view.spent:g}{limit}."


def status_tables(view: "Overview") -> list[tuple[list[str], list[list[object]]]]:
    """The headers and rows for a desk's analysts, and for an experiment's teams, where there are any."""
    tables = []
    if view.analysts:
        rows: list[list[object]] = []
        for a in view.analysts:
            skills = (f"{s.accuracy:.0%} ({s.low:.0%} to {s.high:.0%})" for s in a.skills)
            rows.append([a.name, a.cost, a.answered, a.spent, *skills])
        classes = (skill.label for skill in view.analysts[0].skills)
        tables.append((["analyst", "cost", "answered", "spent", *classes], rows))
    if view.teams:
        tables.append((list(vars(view.teams[0])), [list(vars(team).values()) for team in view.teams]))
    return tables
