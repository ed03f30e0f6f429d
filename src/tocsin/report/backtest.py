"""The backtest report."""

import math
from collections.abc import Sequence

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.intervals import poisson_interval
from tocsin.core.units import WEEK, format_duration
from tocsin.report import charts
from tocsin.report.page import Figure, Page, Tone
from tocsin.report.respond import summary
from tocsin.report.respond.adversary import adversary_section
from tocsin.report.respond.incidents import incidents_section, passed_over_section
from tocsin.respond.adversary import best_attacker
from tocsin.respond.evaluation.results import Alarm, Backtest, Point, Timeline
from tocsin.respond.policy.model import Policy
from tocsin.respond.windows import INTRUSION, stamp

OPEN_TIMELINES = 6  # those of further sites are folded
_MARKS = {
    "true": ("alarm in an intrusion", charts.GREEN, "triangle-down"),
    "false": ("false alarm", charts.VERMILION, "x"),
    "unreviewed": ("alarm, not reviewed", charts.INK, "triangle-down"),
    "ignored": ("alarm in ignored time", charts.GREY, "circle-open"),
    "unconfirmed": ("alarm on a source that never logged in", charts.PURPLE, "triangle-down"),
}
_BELIEFS = {1e-4: "0.0001", 0.01: "0.01", 0.5: "0.5", 0.99: "0.99", 0.9999: "0.9999", 0.999999: "0.999999"}


def backtest_page(result: Backtest, title: str = "Backtest", notice: str = "") -> Page:
    """The whole report. `notice` stands above everything, as for synthetic data."""
    sites = ", ".join(timeline.site for timeline in result.timelines)
    if len(result.timelines) > OPEN_TIMELINES:
        sites = f"{len(result.timelines):,} sites, each named under Timeline"
    bands = "Orange bands are labelled intrusions, and grey ones other labelled time. "
    page = Page(title, f"How the policy would have done on {sites}", kind="backtest")
    if notice:
        page.note(notice)
    page.verdict(*summary.verdict(result))
    for caution in summary.cautions(result):
        page.warning(caution)
    page.figures(_headline(result))
    page.section(
        "Timeline",
        "Alerts, and the highest belief that an intrusion is under way. "
        + bands * any(timeline.windows for timeline in result.timelines)
        + "The policy acts where the belief crosses a dashed line. Drag to zoom.",
    )
    for timeline in result.timelines[:OPEN_TIMELINES]:
        page.chart(_timeline(result, timeline), title=timeline.site if len(result.timelines) > 1 else "")
    for timeline in result.timelines[OPEN_TIMELINES:]:
        with page.fold(timeline.site):
            page.chart(_timeline(result, timeline))
    incidents_section(page, result)
    passed_over_section(page, result)
    _rules(page, result)
    _intrusions(page, result)
    if result.policy.stopping:
        adversary_section(page, result.policy, best_attacker(result.policy))
    policy_section(page, result.policy)
    return page


def _headline(result: Backtest) -> list[Figure]:
    score, total, guessing = result.ours.score, len(result.intrusions), result.ours.guessing
    budget, weeks = result.policy.calibration.budget_per_week, result.quiet_weeks
    figures = [Figure("Alerts in, incidents out", f"{result.alerts:,} → {len(result.incidents):,}")]
    if not result.injected:
        rivals = (rule.score for rule in result.baselines.values())
        best = min(rivals, key=lambda point: (-point.caught, point.mean_delay), default=score)
        tone: Tone = "good" if score.caught == total else "warning"
        figures.append(
            Figure(
                "Intrusions caught",
                f"{score.caught} of {total}",
                f"best simple rule: {best.caught} of {total}",
                tone,
            )
        )
        if score.median_delay is not None:
            rival = "missed half or more" if best.median_delay is None else format_duration(best.median_delay)
            figures.append(
                Figure("Median delay", format_duration(score.median_delay), f"best simple rule: {rival}")
            )
    if guessing and guessing.guesses:
        figures.append(Figure("Guessers blocked", f"{guessing.stopped:,} of {guessing.guessers:,}"))
    if guessing and guessing.sessions:
        blocked = guessing.sessions_blocked
        figures.append(
            Figure(
                "Logins blocked", f"{blocked:,} of {guessing.sessions:,}", "", "bad" if blocked else "neutral"
            )
        )
    detail = f"in {format_duration(weeks * WEEK)} of quiet time"
    if not summary.too_little(result):
        low, high = poisson_interval(score.false_alarms, weeks)
        detail += f": {low:,.1f} to {high:,.1f} a week, at 95%" + (f"; budget {budget:.3g}" if budget else "")
    label = "Unreviewed incidents" if result.injected and not guessing else "False incidents"
    return [
        *figures,
        Figure(label, score.false_alarms, detail, "bad" if summary.over_budget(result) else "neutral"),
    ]


def _ms(seconds: Sequence[float] | Floats) -> Floats:
    return np.round(np.asarray(seconds, np.float64) * 1000)


def _timeline(result: Backtest, timeline: Timeline) -> charts.Spec:
    ladder, times = result.policy.ladder, _ms(timeline.times)
    top = max(rung.log_odds for rung in ladder) + 3
    traces = [
        charts.line(times, timeline.counts, "alerts", charts.GREY, width=1, yaxis="y2", steps=True),
        charts.line(
            times, timeline.log_odds.clip(max=top - 1).round(2), "highest belief", width=1.3, hoverinfo="x"
        ),
    ]
    for verdict, (label, colour, symbol) in _MARKS.items():
        alarms = [a for a in result.alarms if a.site == timeline.site and a.verdict == verdict][:2000]
        if alarms:
            hover = [
                f"{a.time}\nincident {a.incident}: {a.action} {a.source or a.host or ''}\n{_lead(a)[:70]}"
                for a in alarms
            ]
            when, height = _ms([alarm.seconds for alarm in alarms]), [top - 0.4] * len(alarms)
            traces.append(charts.points(when, height, label, colour, symbol=symbol, size=10, hover=hover))
    shapes = [charts.level(rung.log_odds, rung.action, charts.INK) for rung in ladder]
    shapes += [
        charts.span(w.start * 1000, w.end * 1000, charts.ORANGE if w.kind == INTRUSION else charts.GREY)
        for w in timeline.windows[:300]
    ]
    ticks: charts.Spec = {
        "tickvals": [math.log(b / (1 - b)) for b in _BELIEFS],
        "ticktext": list(_BELIEFS.values()),
    }
    return charts.chart(
        traces,
        x=charts.axis("time (UTC)", type="date", range=[times[0], times[-1]]),
        y=charts.axis("belief", domain=[0, 0.68], range=[timeline.log_odds.min() - 0.5, top + 0.5], **ticks),
        yaxis2=charts.axis(
            f"alerts in {format_duration(timeline.times[1] - timeline.times[0])}", domain=[0.74, 1], nticks=3
        ),
        height=460,
        shapes=shapes,
    )


def _rules(page: Page, result: Backtest) -> None:
    page.section(
        "Against simple rules",
        "Each rule was tuned when the policy was learned, on the same logs and to the same budget"
        + (", except fail2ban's, which is as it ships." if "fail2ban" in result.baselines else ".")
        if result.policy.calibration.learned_from
        else "The policy and the rules are as they ship. None was tuned to these logs.",
    )
    page.table(*summary.rule_rows(result), highlight=[0])
    headers, rows = summary.guessing_rows(result)
    if rows:
        blocks = f"Blocks last {format_duration(result.policy.block_seconds)}, and fail2ban's 10 minutes."
        page.table(
            headers, rows, highlight=[0], caption=f"The real guessers and users in these logs. {blocks}"
        )
    traces, weeks = [], max(result.quiet_weeks, 1e-9)
    for index, rule in enumerate((result.ours, *result.baselines.values())):
        # The first colour is the policy's alone. Where the others come round again, the line is dashed.
        lap, place = divmod(index - 1, len(charts.COLOURS) - 1)
        colour, name = charts.COLOURS[place + 1 if index else 0], summary.rule_name(result, rule)
        curve = [
            point for point in _frontier(rule.curve) if point.false_alarms / weeks <= 60 * _budget(result)
        ]
        hover = [
            f"{name}, threshold {p.threshold:.3g}\n{p.caught} caught, {p.false_alarms} false incidents"
            for p in (*curve, rule.score)
        ]
        x = np.log1p([point.false_alarms / weeks for point in (*curve, rule.score)])
        y = [max(1.0, point.mean_delay) for point in (*curve, rule.score)]
        dash, width = "dash" if lap > 0 else "solid", 1.5 if index else 6
        line = charts.line(x[:-1], y[:-1], name, colour, dash=dash, width=width, hover=hover[:-1])
        traces.append({**line, "mode": "lines+markers", "marker": {"size": 4}})
        # Rules often tie. A wide line under thin ones, and rings of different sizes, leave each in view.
        symbol, size = "circle-open" if index else "circle", 12 + 3 * index
        traces.append(charts.points(x[-1:], y[-1:], "", colour, symbol=symbol, size=size, hover=hover[-1:]))
    rates = [0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000]
    delays = {1: "1 s", 3: "3 s", 10: "10 s", 30: "30 s", 60: "1 min", 180: "3 min", 600: "10 min"}
    delays |= {1800: "30 min", 3600: "1 h", 10800: "3 h", 36000: "10 h"}
    page.chart(
        charts.chart(
            traces,
            x=charts.axis("false incidents a week", tickvals=np.log1p(rates), ticktext=list(map(str, rates))),
            y=charts.axis("mean delay", log=True, tickvals=list(delays), ticktext=list(delays.values())),
            height=420,
        ),
        title="Delay against false incidents" + (", on injected intrusions" if result.injected else ""),
        caption="Lower left is better. Each line joins a rule's best thresholds, and the circle is the tuned one. "
        "A miss counts as the whole length of its intrusion.",
    )


def _frontier(curve: Sequence[Point]) -> list[Point]:
    """The thresholds that no other beats on both counts."""
    best: list[Point] = []
    for point in sorted(curve, key=lambda point: (point.false_alarms, point.mean_delay)):
        if not best or point.mean_delay < best[-1].mean_delay:
            best.append(point)
    return best


def _budget(result: Backtest) -> float:
    return max(1.0, result.policy.calibration.budget_per_week or 1.0)


def _intrusions(page: Page, result: Backtest) -> None:
    page.section(
        "Each injected intrusion" if result.injected else "Each intrusion",
        "The delay runs from the start of the intrusion to the first alarm in it.",
    )
    rules = (result.ours, *result.baselines.values())
    page.table(
        ["site", "start", "length", *(summary.rule_name(result, rule) for rule in rules)],
        (
            [
                " ".join(filter(None, (window.site, window.source))),
                stamp(round(window.start)),
                format_duration(window.end - window.start),
                *(summary.delay_text(rule.delays[k]) for rule in rules),
            ]
            for k, window in enumerate(result.intrusions)
        ),
    )


def _lead(alarm: Alarm) -> str:
    return alarm.note or (alarm.evidence[0].signature if alarm.evidence else "")


def policy_section(page: Page, policy: Policy) -> None:
    page.section("The policy").bullets(summary.policy_lines(policy))
    if not (stopping := policy.stopping):
        return
    page.paragraph(
        f"The thresholds solve a stopping model in which a false stop costs as much as "
        f"{summary.rounded(stopping.false_stop_cost, 3)} steps of intrusion. Its best value lies between "
        f"{summary.rounded(stopping.lower_bound, 4)} and {summary.rounded(stopping.upper_bound, 4)}. "
        "Those bounds hold under the model, and say nothing of how well the model fits."
    )
    if policy.calibration.suspected:
        page.heading("Episodes set aside as suspected").table(
            ["site", "start", "end", "signatures"],
            (
                [" ".join(filter(None, (e.site, e.source))), e.start, e.end, "; ".join(e.signatures)]
                for e in policy.calibration.suspected
            ),
            caption="They stood far out from the logs learned from. Only the interval's upper end counts them.",
        )
