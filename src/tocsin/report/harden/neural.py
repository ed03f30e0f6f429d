"""Networks under attack, and under natural faults: the summaries and the pages."""

from collections.abc import Sequence

from tocsin.harden.neural.evaluation import ATTACKS, PLAIN, NetworkAudit, Robustness
from tocsin.harden.neural.faults import FAULTS, Fault
from tocsin.report.charts import Spec, chart, line, series_colour
from tocsin.report.harden.tabular import Table, percent_axis, share_band
from tocsin.report.page import Figure, Page, Tone

_SIZE = "greatest change of an input, as a share of its range"


def _has_plain(result: Robustness) -> bool:
    return bool(set(PLAIN) & set(result.levels[0].attacks))


def headline_rows(study: NetworkAudit) -> Table:
    sizes = [level.size for level in next(iter(study.results.values())).levels]
    rows: list[list[object]] = []
    for name, result in study.results.items():
        clean = [f"{result.accuracy.rate:.1%}", f"{result.false_positives.rate:.1%}"]
        rows.append([name, *clean, "worst case", *(f"{level.worst.rate:.1%}" for level in result.levels)])
        if _has_plain(result):
            rows.append(["", "", "", "plain only", *(f"{level.plain.rate:.1%}" for level in result.levels)])
    return ["defence", "clean accuracy", "false positives", "attacker", *(f"eps {s:g}" for s in sizes)], rows


def attack_rows(study: NetworkAudit) -> Table:
    return ["defence", "eps", "attack", "fooled", "of those, detected", "succeeded unflagged", "median L2"], [
        [name, level.size, attack, f"{t.fooled.rate:.1%}", str(t.detected), str(t.unflagged), t.l2]
        for name, result in study.results.items()
        for level in result.levels
        for attack, t in level.attacks.items()
    ]


def _tone(lost: float) -> Tone:
    return "good" if lost < 0.1 else "warning" if lost < 0.5 else "bad"


def verdict(study: NetworkAudit) -> tuple[str, Tone]:
    """Judged at the smallest size that beats the first system half of the time, and coloured by the worst size."""
    (_, first), *others = study.results.items()
    at = next((i for i, level in enumerate(first.levels) if level.worst.rate >= 0.5), len(first.levels) - 1)
    before = first.levels[at]
    text = f"At eps {before.size:g}, {before.worst} of attacks succeed unflagged"
    if not others:
        return f"{text}.", _tone(before.worst.rate)
    name, best = min(others, key=lambda item: item[1].levels[at].worst.rate)
    if best.levels[at].worst.high >= before.worst.low:
        return (
            f"{text} with no defence. No defence clearly lowers that against an attacker who knows it.",
            "bad",
        )
    change = 100 * (best.accuracy.rate - first.accuracy.rate)
    worst = max(best.levels, key=lambda level: level.worst.rate)
    beyond = f" At eps {worst.size:g} it lets {worst.worst.rate:.0%} through." * (worst.size > before.size)
    return (
        f"{text} with no defence. The best defence there, {name}, leaves {best.levels[at].worst}, "
        f"and changes clean accuracy by {change:+.1f} points.{beyond}"
    ), _tone(worst.worst.rate)


def _sweep(traces: Sequence[Spec | list[Spec]], title: str) -> Spec:
    return chart(traces, x=_SIZE, y=percent_axis(title), showlegend=True)


def study_page(study: NetworkAudit) -> Page:
    results = list(enumerate(study.results.items()))
    first = results[0][1][1]
    sizes, attacked = [level.size for level in first.levels], first.levels[0].worst.total
    page = Page("Network audit", f"{attacked:,} inputs attacked at {len(sizes)} sizes", kind="harden")
    page.verdict(*verdict(study))
    page.figures(
        Figure(f"Clean accuracy: {n}", f"{r.accuracy.rate:.1%}", f"{r.false_positives.rate:.1%} flagged")
        for _, (n, r) in results
    )
    page.section(
        "Evasion against the attacker's budget",
        "An attack succeeds if the model is wrong and no detector flags it.",
    )
    worst = [share_band(sizes, [v.worst for v in r.levels], n, series_colour(i)) for i, (n, r) in results]
    caption = "Each input's worst case, with 95% intervals. A stronger attack could only raise these."
    page.chart(
        _sweep(worst, "succeeded unflagged"), title="An attacker who knows the defence", caption=caption
    )
    if len(results) > 1 and _has_plain(first):
        plain = [share_band(sizes, [v.plain for v in r.levels], n, series_colour(i)) for i, (n, r) in results]
        page.chart(
            _sweep(plain, "succeeded unflagged"),
            title="An attacker who does not",
            caption="FGSM and PGD only.",
        )
    page.table(
        *headline_rows(study),
        caption="Attacks that succeed unflagged. A flagged clean input counts as a mistake.",
    )
    watched = [
        (i, n, r) for i, (n, r) in results if study.systems[n].detectors and "pgd" in r.levels[0].attacks
    ]
    if watched:
        rates = [
            share_band(sizes, [v.attacks["pgd"].detected for v in r.levels], n, series_colour(i))
            for i, n, r in watched
        ]
        page.section("Detection").chart(
            _sweep(rates, "detected"), caption="Of the plain PGD attacks that fool the model."
        )
    page.section("Attack by attack")
    for _, (name, result) in results:
        traces = [
            line(sizes, [v.attacks[attack].unflagged.rate for v in result.levels], attack, series_colour(i))
            for i, attack in enumerate(ATTACKS)
            if attack in result.levels[0].attacks
        ]
        page.chart(
            chart(traces, x=_SIZE, y=percent_axis("succeeded unflagged"), height=280),
            title=f"Defence: {name}",
        )
    with page.fold("Every figure, with its interval"):
        page.table(*attack_rows(study))
    return page


def fault_rows(faults: Sequence[Fault]) -> Table:
    rows: list[list[object]] = [
        [f.fault, f.severity, str(f.accuracy), f"{f.flagged.rate:.1%}", f"{f.silent_errors.rate:.1%}"]
        for f in faults
    ]
    return ["fault", "severity", "accuracy", "flagged", "wrong and unflagged"], rows


def faults_page(faults: Sequence[Fault]) -> Page:
    clean, worst = faults[0], min(faults[1:], key=lambda fault: fault.accuracy.rate)
    page = Page("Natural faults", f"{clean.accuracy.total:,} images", kind="harden")
    text = f"Accuracy goes from {clean.accuracy.rate:.1%} to {worst.accuracy.rate:.1%} under the worst fault"
    page.verdict(
        f"{text}: {worst.fault} at severity {worst.severity:g}.",
        _tone(clean.accuracy.rate - worst.accuracy.rate),
    )
    for key in ("accuracy", "flagged")[: 1 + any(fault.flagged.count for fault in faults)]:
        traces = []
        for index, name in enumerate(FAULTS):
            own = [fault for fault in faults if fault.fault in ("none", name)]
            traces.append(
                share_band(
                    [f.severity for f in own], [getattr(f, key) for f in own], name, series_colour(index)
                )
            )
        page.chart(chart(traces, x="severity", y=percent_axis(key)), title=key.capitalize())
    caption = "Severity is the share of light lost, of the image's side that the box covers, or of pixels blackened."
    return page.table(*fault_rows(faults), caption=caption)
