"""The report of an investment study."""

import numpy as np

from tocsin.core.text import cell_text as text
from tocsin.invest.studies import BEST, InvestmentStudy
from tocsin.invest.sweeps import FACTORS, Sweep, behaviour
from tocsin.report.charts import INK, Spec, axis, chart, line, points, series_colour
from tocsin.report.invest import summary
from tocsin.report.invest.drawing import add_graph
from tocsin.report.page import MAX_TABLE_ROWS, Figure, Page

_TITLES = {
    "budget": "Loss against budget",
    "alpha": "Bias",
    "spread": "Spreading",
    "interdependency": "Interdependency",
    "size": "Size",
    "split": "Budget split",
    "mechanism": "Selfish and joint defence",
    "planning": "Central planning",
    "sensitivity": "Sensitivity",
}


def study_page(study: InvestmentStudy) -> Page:
    scenario, graph = study.scenario, study.scenario.graph
    size = f"{len(graph.nodes):,} nodes, {len(graph.tails):,} edges; {behaviour(scenario)}"
    page = Page("Where the budget goes", f"{scenario.name}: {size}", kind="invest")
    page.verdict(*summary.verdict(study)).figures(_figures(study))
    if findings := summary.findings(study):
        page.bullets(findings)
    for note in scenario.notes:
        page.note(note)
    page.section("What is funded" if study.scored else "What to fund")
    investments = study.investments()
    caption = f"The largest {MAX_TABLE_ROWS:,} of {len(investments):,}." * (len(investments) > MAX_TABLE_ROWS)
    page.table(*summary.funding_rows(study, investments[:MAX_TABLE_ROWS]), caption=caption, empty="Nothing.")
    add_graph(page, study)
    page.table(
        *summary.attack_rows(study, len(study.attacks)),
        caption="Good spending makes many attacks equally likely. Each row shows one of them.",
    )
    if lost := scenario.unreachable():
        with page.fold(f"The {len(lost):,} nodes that no attack reaches"):
            page.table(["node"], [[label] for label in lost])
    if summary.several(study):
        page.section("The defenders").table(
            *summary.defender_rows(study),
            caption="The gain left is the most of its perceived loss that a defender could save by moving alone.",
        )
        page.table(*summary.comparison_rows(study), highlight=[0])
    for sweep in study.sweeps:
        page.section(_TITLES[sweep.factor]).chart(_sweep_chart(study, sweep))
        with page.fold("The figures"):
            page.table(*summary.sweep_rows(sweep))
    return page


def _figures(study: InvestmentStudy) -> list[Figure]:
    outcome = study.outcome
    figures = [
        Figure(
            "Expected loss", summary.loss_text(outcome), f"{text(study.undefended_loss)} with no spending"
        ),
        Figure(
            "Spent", float(outcome.spending.sum()), f"controls funded: {np.count_nonzero(outcome.spending):,}"
        ),
    ]
    if study.scored:
        figures.append(Figure("Rational plan", summary.loss_text(study.others[BEST]), "for the same budget"))
    if study.scenario.graph.joins.any():
        figures.append(Figure("Guarantee", study.guarantee, "if every AND is an OR"))
    if study.price_of_bias is not None and behaviour(study.scenario) != "rational":
        figures.append(Figure("Price of bias", study.price_of_bias, "times the rational loss"))
    if study.price_of_anarchy is not None:
        figures.append(Figure("Price of anarchy", study.price_of_anarchy, "times a planner's loss"))
    if study.deception:
        figures.append(Figure("Deception", study.deception.value, "in loss saved"))
    return figures


def _loss_axis(sweep: Sweep) -> Spec:
    losses = [loss for curve in sweep.curves.values() for loss in curve.true_loss if loss > 0] or [1.0]
    decades = np.log10(max(losses)) - np.log10(min(losses))
    if decades < 2:
        return axis("true expected loss", rangemode="tozero")
    return axis("true expected loss", log=True, exponentformat="power", dtick=int(1 + decades // 8))


def _sweep_chart(study: InvestmentStudy, sweep: Sweep) -> Spec:
    order = np.argsort(sweep.values)
    values, traces, unsettled = np.array(sweep.values)[order], [], []
    for place, (name, curve) in enumerate(sweep.curves.items()):
        losses, stuck = np.array(curve.true_loss)[order], ~np.array(curve.converged)[order]
        dash = "dash" if name == "planner" or name.endswith("joint") else "solid"
        traces.append(line(values, losses, name, series_colour(place), dash=dash))
        unsettled += list(zip(values[stuck], losses[stuck], strict=True))
    if unsettled:
        x, y = zip(*unsettled, strict=True)
        traces.append(points(x, y, "not converged", INK, symbol="x"))
    if sweep.factor == "budget":
        traces.append(points([study.scenario.budget], [study.outcome.true_loss], "this spending", INK))
    return chart(traces, x=FACTORS[sweep.factor], y=_loss_axis(sweep))
