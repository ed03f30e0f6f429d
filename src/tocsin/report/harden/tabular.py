"""Audits, retraining and poisoning of tabular and text models: the summaries and the pages."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import stdtrit

from tocsin.harden.audit import Audit
from tocsin.harden.poison import Poisoning, Sanitised
from tocsin.harden.retrain import Retrained
from tocsin.harden.share import Share
from tocsin.report.charts import GREEN, VERMILION, Spec, axis, band, bar_chart, chart, line, series_colour
from tocsin.report.page import Figure, Page, Tone
from tocsin.report.respond.summary import counted

Table = tuple[list[str], list[list[object]]]
_COST = "By default, a cost of 1 moves one feature across its whole range."


def percent_axis(title: str) -> Spec:
    return axis(title, tickformat=".0%", range=[-0.02, 1.02])


def share_band(
    x: Sequence[float], shares: Sequence[Share], name: str, colour: str, steps: bool = False
) -> list[Spec]:
    middle, low, high = (
        [getattr(s, key) if s.total else None for s in shares] for key in ("rate", "low", "high")
    )
    return band(x, middle, low, high, name, colour, steps=steps)


def _is_text(result: Audit) -> bool:
    return result.method == "added words"


def cost_text(cost: float) -> str:
    return "-" if math.isnan(cost) else "out of reach" if math.isinf(cost) else f"{cost:.3g}"


def verdict(result: Audit) -> tuple[str, Tone]:
    attacked, found = len(result.costs), len(result.evasions)
    if not attacked:
        return "The model catches none of the malicious rows, so there is nothing to evade.", "bad"
    proofs = sum(held.proved for held in result.held)
    if not found:
        text = f"No evasion was found for any of {counted(attacked, 'row')}"
        text += f"; for {proofs:,}, none exists." if proofs else "."
        return text, "good" if proofs == attacked else "warning"
    cost = np.median([each.cost for each in result.evasions])
    size = np.median([len(each.changes) for each in result.evasions])
    price = f"adds {cost:g} word{'s' * bool(cost != 1)}"
    if not _is_text(result):
        price = f"costs {cost:.3g} and changes {size:g} feature{'s' * bool(size != 1)}"
    text = f"Evaded {found:,} of {counted(attacked, 'caught row')}. The median of those evasions {price}. "
    if result.held:
        text += f"Over all the rows, the median cost is {cost_text(result.median_cost)}. "
    text += f"{sum(each.optimal for each in result.evasions):,} are proved the cheapest possible."
    return text + f" For {counted(proofs, 'row')}, no evasion exists." * bool(
        proofs
    ), "bad" if 2 * found > attacked else "warning"


def cautions(result: Audit) -> list[str]:
    if result.method == "queries":
        return [f"Searched by queries alone ({result.note}). Cheaper evasions may exist."]
    ratios = [each.lower_bound / each.cost for each in result.evasions if not each.optimal]
    advice = "" if _is_text(result) else " A higher --effort proves more."
    lines = (
        [
            f"{counted(len(ratios), 'evasion')} not proved cheapest; "
            f"the median lower bound is {np.median(ratios):.0%} of the cost.{advice}"
        ]
        if ratios
        else []
    )
    if free := sum(each.cost < 1e-12 for each in result.evasions):
        lines.append(
            f"{counted(free, 'evasion')} cost next to nothing: the model cuts a feature exactly at the row's value, "
            "as LightGBM does at 0, and the feature is not a whole number."
        )
    unsettled = sum(not held.proved for held in result.held)
    return lines + [f"{counted(unsettled, 'row')} held with no proof that no evasion exists."] * bool(
        unsettled
    )


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:4]) + f" and {len(names) - 4:,} more" * (len(names) > 4)


def assumptions(result: Audit) -> list[str]:
    """What was taken from the table, for the user to check."""
    kept, lines = result.kept, list(result.assumptions)
    groups = [f"{group[0]} to {group[-1]}" for group in kept.one_hot]
    kinds = (("whole-number column", kept.whole), ("binary column", kept.binary), ("one-hot group", groups))
    if stated := [f"{counted(len(names), kind)} ({_some(names)})" for kind, names in kinds if names]:
        lines.append(
            f"Evasions keep {'; '.join(stated)}. To free a column, give it `integer: false` in --constraints."
        )
    if result.malicious != ["1"] or result.benign != ["0"]:
        lines.append(
            f"A row of {_some(result.malicious)} evades if the model calls it {' or '.join(result.benign[:9])}."
        )
    return lines


def subject(result: Audit) -> str:
    return (
        f"{result.model}: {result.accuracy.rate:.1%} accurate on {counted(result.accuracy.total, 'row')}, and catches "
        f"{result.caught.count:,} of {result.caught.total:,} malicious ones. Attack: {result.method}."
    )


def lever_rows(result: Audit, most: int = 8) -> Table:
    levers, total = result.levers[:most], len(result.evasions)
    if _is_text(result):
        return ["word", "in evasions"], [[each.name, f"{each.evasions / total:.0%}"] for each in levers]
    return ["feature", "in evasions", "raised", "lowered", "median change"], [
        [
            each.name,
            f"{each.evasions / total:.0%}",
            each.raised,
            each.evasions - each.raised,
            each.median_change,
        ]
        for each in levers
    ]


def budget_chart(audits: Mapping[str, Audit]) -> Spec:
    """The share evaded at each budget. Where proofs are lacking, a dotted line shows how high it could be."""
    text = _is_text(next(iter(audits.values())))
    costs = np.array([each.cost for result in audits.values() for each in result.evasions])
    least = max(float(np.quantile(costs, 0.02)), costs.max() * 1e-6) / 1.5
    grid = (np.arange(costs.max() + 2) if text else np.geomspace(least, costs.max() * 1.2, 160)).tolist()
    traces: list[Spec | list[Spec]] = []
    for index, (name, result) in enumerate(audits.items()):
        found, bounds, colour = result.costs, result.bounds, series_colour(index)
        traces.append(share_band(grid, [Share.of(found <= budget) for budget in grid], name, colour, text))
        if result.method != "queries" and (bounds < 0.999 * found).any():
            ceiling = [(bounds <= budget).mean() for budget in grid]
            traces.append(line(grid, ceiling, f"{name}, at most", colour, dash="dot", steps=text))
    x = axis("words added") if text else axis("attacker's budget", log=True, dtick=1, exponentformat="none")
    return chart(traces, x=x, y=percent_axis("caught rows evaded"))


def _add_levers(page: Page, result: Audit, title: str) -> None:
    if levers := result.levers[:12]:
        shares = [100 * each.evasions / len(result.evasions) for each in levers]
        page.chart(bar_chart([each.name for each in levers], shares, "% of evasions"), title=title)


def audit_page(result: Audit) -> Page:
    page = Page("Evasion audit", subject(result), kind="harden").verdict(*verdict(result))
    for caution in cautions(result):
        page.warning(caution)
    for assumption in assumptions(result):
        page.note(assumption)
    page.figures(
        [
            Figure(
                "Median cost",
                cost_text(result.median_cost),
                "words"
                if _is_text(result)
                else f"over all {len(result.costs):,} rows attacked, of which {len(result.held):,} held",
            ),
            *(
                Figure(label, f"{share.rate:.1%}", f"95% interval {share.low:.1%} to {share.high:.1%}")
                for label, share in (
                    ("Clean accuracy", result.accuracy),
                    ("Malicious rows caught", result.caught),
                    ("False positives", result.false_positives),
                )
                if share.total
            ),
        ]
    )
    if not result.evasions:
        return page
    page.section("Evasion against the attacker's budget", "" if _is_text(result) else _COST)
    page.chart(
        budget_chart({"evaded": result}),
        caption="Every evasion was replayed on the model. The band is a 95% interval.",
    )
    page.section("What the attacker uses most")
    _add_levers(page, result, "")
    if not _is_text(result):
        page.table(*lever_rows(result, 12))
    rows = [
        [
            e.row,
            e.cost,
            "proved" if e.optimal else f"at least {e.lower_bound:.3g}",
            ", ".join(f"{k} {v:+.4g}" for k, v in e.changes.items()),
        ]
        for e in sorted(result.evasions, key=lambda each: each.cost)
    ]
    return page.section("The evasions").table(["row, from 0", "cost", "cheapest?", "changes"], rows)


def retrain_verdict(result: Retrained) -> tuple[str, Tone]:
    if not result.rounds:
        why = (
            "The first round lost more accuracy than --max-loss allows"
            if result.before.evasions
            else "No evasion was found"
        )
        return f"{why}, so the model was not hardened.", "warning"
    change, (before, after) = (
        result.accuracy_change,
        (cost_text(a.median_cost) for a in (result.before, result.after)),
    )
    ratio = f", {result.gain:.1f} times as much" if math.isfinite(result.gain) and result.gain < 1000 else ""
    return (
        f"Attacked afresh, the median evasion costs {after} against {before} before{ratio}. Clean accuracy changed by "
        f"{100 * change.mean:+.1f} ± {196 * change.se:.1f} points, after {counted(result.rounds, 'round')} "
        f"and {counted(result.evasions_added, 'evasion')}.{' This did not help.' * (result.gain <= 1)}"
    ), "good" if result.gain >= 2 and change.mean >= -0.02 else "warning"


def retrain_rows(result: Retrained) -> Table:
    return ["model", "median cost", "proved cheapest", "clean accuracy", "caught", "false positives"], [
        [
            *(name, cost_text(a.median_cost), f"{sum(e.optimal for e in a.evasions)} of {len(a.evasions)}"),
            *(str(a.accuracy), f"{a.caught.rate:.1%}", f"{a.false_positives.rate:.1%}"),
        ]
        for name, a in (("before", result.before), ("after", result.after))
    ]


def retrain_page(result: Retrained) -> Page:
    about = f"{result.before.model}: {result.training_rows:,} training rows, {result.before.accuracy.total:,} test rows"
    page = Page("Retraining on evasions", about, kind="harden").verdict(*retrain_verdict(result))
    for caution in cautions(result.after):
        page.warning(f"After: {caution}")
    page.table(*retrain_rows(result))
    if result.before.evasions:
        page.section("Evasion against the attacker's budget", "" if _is_text(result.before) else _COST)
        page.chart(
            budget_chart({"before": result.before, "after": result.after}), caption="Bands are 95% intervals."
        )
        page.section("What the attacker uses most")
        _add_levers(page, result.before, "Before")
        _add_levers(page, result.after, "After")
    return page


def poison_rows(result: Poisoning) -> Table:
    headers = [
        "labels flipped",
        "share",
        "accuracy",
        "accuracy, sanitised",
        "caught",
        "caught, sanitised",
        "flips dropped",
        "clean dropped",
    ]
    return headers, [
        [
            *(dose.strategy if dose.rate else "none", f"{dose.flipped:.1%}"),
            *(
                f"{getattr(o, key).mean:.1%}"
                for key in ("accuracy", "caught")
                for o in (dose.poisoned, dose.sanitised)
            ),
            *(f"{dose.flips_dropped:.0%}" if dose.flipped else "-", f"{dose.clean_dropped:.1%}"),
        ]
        for dose in (result.clean, *result.doses)
    ]


def poison_verdict(result: Poisoning) -> str:
    clean, worst = result.clean, min(result.doses, key=lambda dose: dose.poisoned.caught.mean)
    cost = 100 * (clean.sanitised.accuracy.mean - clean.poisoned.accuracy.mean)
    return (
        f"The worst poisoning ({worst.strategy}, {worst.flipped:.0%} of labels) takes the share of "
        f"malicious rows caught from {clean.poisoned.caught.mean:.1%} to {worst.poisoned.caught.mean:.1%}; "
        f"sanitised, it is {worst.sanitised.caught.mean:.1%}. "
        f"On clean labels, sanitising changes accuracy by {cost:+.1f} points."
    )


def poison_page(result: Poisoning) -> Page:
    page = Page(
        "Poisoned labels", f"{result.model}, {counted(result.replicates, 'replicate')}", kind="harden"
    )
    lost = result.clean.poisoned.caught.mean - min(dose.poisoned.caught.mean for dose in result.doses)
    page.verdict(poison_verdict(result), "bad" if lost > 0.2 else "warning" if lost > 0.05 else "good").table(
        *poison_rows(result)
    )
    titles = {
        "random": "Random labels flipped",
        "malicious": "Malicious rows called benign",
        "confident": "The plainest malicious rows called benign",
    }
    reach = stdtrit(result.replicates - 1, 0.975)
    caption = "Bands are 95% intervals, by Student's t over the replicates." * (result.replicates > 1)
    for strategy in dict.fromkeys(dose.strategy for dose in result.doses):
        doses, traces = [result.clean, *(d for d in result.doses if d.strategy == strategy)], []
        for key, colour in (("poisoned", VERMILION), ("sanitised", GREEN)):
            caught = [getattr(dose, key).caught for dose in doses]
            mean, half = np.transpose([(each.mean, reach * each.se) for each in caught])
            traces.append(band([d.flipped for d in doses], mean, mean - half, mean + half, key, colour))
        x, y = (
            axis("share of training labels flipped", tickformat=".0%"),
            percent_axis("malicious rows caught"),
        )
        page.chart(chart(traces, x=x, y=y, height=280), title=titles[strategy], caption=caption)
    return page


def suspects_text(result: Sanitised) -> str:
    found = result.suspects
    listing = f" Counted from 0: {', '.join(map(str, found[:20]))}{', ...' * (len(found) > 20)}"
    return f"{len(found):,} of {result.rows:,} labels are suspect.{listing * bool(found)}"
