"""The report on a comparison of defenders."""

import numpy as np

from tocsin.netsim.evaluation import Comparison
from tocsin.netsim.learned import PpoDefender
from tocsin.report.charts import Spec, axis, band, bar_chart, chart, line, series_colour
from tocsin.report.netsim.summary import FEWEST_EPISODES, ranked, result_rows, setting, verdict
from tocsin.report.page import Page


def comparison_page(found: Comparison) -> Page:
    page = Page("Defenders compared", setting(found), kind="simulation")
    page.verdict(verdict(found), "warning" if found.episodes < FEWEST_EPISODES else "neutral")
    page.table(
        *result_rows(found),
        highlight=[list(found.results).index(ranked(found)[0].name)],
        caption="Every defender plays the same episodes, so a gain is measured episode by episode.",
    )
    page.chart(_rewards(found), title="Reward", caption="The mean over an episode, with its 95% interval.")
    page.chart(_survival(found), title="How long blue holds out")
    page.chart(
        _compromises(found),
        title="How far red gets",
        caption="Means, with two standard errors either side. A game that has ended keeps its last count.",
    )
    for name, result in found.results.items():
        if isinstance(result.defender, PpoDefender) and (run := result.defender.training):
            page.chart(
                chart(
                    [line(run.steps, run.returns)], x="steps of training", y="reward an episode", height=300
                ),
                title=f"How {name} learned",
                caption=f"Episodes that ended in training, while it still explored. "
                f"It took {run.seconds:.0f} s, with a discount of {result.discount:g}.",
            )
    return page


def _rewards(found: Comparison) -> Spec:
    means = np.array([result.reward.mean for result in found.results.values()])
    low, high = np.transpose([result.reward_interval for result in found.results.values()])
    colours = [series_colour(place) for place in range(len(means))]
    bars = bar_chart(list(found.results), means, "reward an episode", errors=high - means, colours=colours)
    bars["data"][0]["error_x"]["arrayminus"] = means - low
    return bars


def _survival(found: Comparison) -> Spec:
    end = found.mode.max_steps
    steps = np.unique(np.linspace(0, end - 1, 1000).round())
    lines = []
    for place, (name, result) in enumerate(found.results.items()):
        alive = 1 - np.searchsorted(np.sort(result.lengths), steps, side="right") / found.episodes
        lines.append(
            line([*steps, end], [*alive, result.win_rate.mean], name, series_colour(place), steps=True)
        )
    return chart(lines, x="step", y=axis("games not yet lost", tickformat=".0%", range=[-0.02, 1.02]))


def _compromises(found: Comparison) -> Spec:
    bands = []
    steps = [step for step in found.baseline.compromised_at if step <= found.mode.max_steps]
    for place, (name, result) in enumerate(found.results.items()):
        counts = [result.compromised_at[step] for step in steps]
        low, high = zip(*(count.interval() for count in counts), strict=True)
        bands.append(band(steps, [count.mean for count in counts], low, high, name, series_colour(place)))
    return chart(
        bands, x=axis("step", log=True, tickvals=steps), y=axis("compromised nodes", rangemode="tozero")
    )
