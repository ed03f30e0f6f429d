"""The report of `tocsin game`."""

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.report import charts
from tocsin.report.charts import Spec
from tocsin.report.game import summary
from tocsin.report.page import Figure, Page
from tocsin.report.stopping.page import level_name, shown_levels
from tocsin.report.stopping.summary import seconds_text
from tocsin.stopping.game.equilibrium import FictitiousPlay
from tocsin.stopping.game.study import GameStudy
from tocsin.stopping.solvers.grid import Grid


def strategy_chart(grid: Grid, chances: Floats, title: str) -> Spec:
    """A chance by belief, a line a level, up to the belief past which nothing changes."""
    beliefs = grid.weights[1]
    changing = np.flatnonzero(np.abs(chances - chances[:, -1:]).max(axis=0) > 0.01 * chances.max())
    reach = min(1.0, 1.3 * beliefs[changing[-1] + 1]) if changing.size else 1.0
    traces = [
        charts.line(beliefs, chances[level], level_name(level), charts.series_colour(index))
        for index, level in enumerate(shown_levels(len(chances)))
    ]
    x = charts.axis("belief in an intrusion", range=[0, reach])
    return charts.chart(traces, x=x, y=charts.axis(title, tickformat="~%", rangemode="tozero"), height=320)


def _add_iterations(page: Page, study: GameStudy, played: FictitiousPlay) -> None:
    rounds, ends = np.arange(1, len(played.lower_bounds) + 1), [1, len(played.lower_bounds)]
    gaps = [charts.line(rounds, played.upper_bounds - played.lower_bounds, "T-FP")]
    if study.floor:
        gaps.append(
            charts.line(ends, [study.floor] * 2, "floor of the paper's form", charts.VERMILION, dash="dash")
        )
    gaps.append(charts.line(ends, [study.exact.exploitability] * 2, "exact method", charts.INK, dash="dash"))
    page.section(
        "Fictitious play", "Both best responses are computed by dynamic programming at every iteration."
    )
    page.chart(charts.chart(gaps, x="iteration", y="exploitability"))
    bounds = [
        charts.line(rounds, played.upper_bounds, "best defender against the average attacker", charts.GREEN),
        charts.line(rounds, played.lower_bounds, "average defender against the best attacker", charts.PURPLE),
        charts.line(ends, [study.exact.value] * 2, "value of the game", charts.INK, dash="dash"),
    ]
    page.chart(charts.chart(bounds, x="iteration", y="defender's return"))


def game_page(study: GameStudy, name: str = "") -> Page:
    """The whole report."""
    found, exact = study.found, study.exact
    method = "T-FP" if study.method == "t-fp" else "Exact"
    page = Page("The stopping game", f"{name}: {method}" if name else method, kind="game")
    page.verdict(summary.verdict(study), "good" if study.converged else "warning")
    page.figures(
        [
            Figure(
                "Value", f"{exact.value:.4g}", f"between {exact.lower_bound:.4g} and {exact.upper_bound:.4g}"
            ),
            Figure("Exploitability", f"{found.exploitability:.2g}", "the most that deviating can gain"),
            Figure("Time", seconds_text(found.seconds), "without start-up"),
        ]
    )
    page.table(*summary.value_rows(study))
    if isinstance(found, FictitiousPlay):
        _add_iterations(page, study, found)
    page.section(
        "The defender",
        "It stops at random, so that the attacker cannot time its exit. Its state is a node, drawn here at the "
        "belief that the node serves best.",
    )
    page.chart(strategy_chart(found.defender.grid, found.defender.stop, "chance of stopping"))
    page.section(
        "The attacker", "It starts while the defender suspects little, and leaves as suspicion grows."
    )
    page.chart(strategy_chart(found.attacker.grid, found.attacker.start, "chance of starting"))
    page.chart(strategy_chart(found.attacker.grid, found.attacker.leave, "chance of leaving"))
    return page.table(
        *summary.strategy_rows(study), caption='"From" is the lowest belief with a chance above 1%.'
    )
