"""The reports of the twin."""

from collections import defaultdict

import numpy as np

from tocsin.core.units import DAY, MINUTE, format_duration
from tocsin.report import charts
from tocsin.report.page import Figure, Page, Tone
from tocsin.respond.windows import stamp
from tocsin.twin.adapt import Adaptation
from tocsin.twin.evaluate import OURS, TUNED, Evaluation, MeasuredScore
from tocsin.twin.jobs import Fail2ban

_TICKS = [step * 10**power for power in range(7) for step in (1, 3)]
Table = tuple[list[str], list[list[object]]]


def _setting(jail: Fail2ban) -> str:
    return f"{jail.maxretry} in {format_duration(jail.findtime)}, ban {format_duration(jail.bantime)}"


def _name(name: str, rule: MeasuredScore) -> str:
    return f"{name} ({_setting(rule.setting)})" if rule.setting else name


def rules_table(result: Evaluation) -> Table:
    headers = [
        "rule",
        "stopped",
        "guesses allowed",
        "clients blocked",
        "reaction",
        "guesses without reaction",
    ]
    return headers, [
        [
            _name(name, rule),
            f"{rule.stopped} of {rule.intrusions}",
            rule.guesses_allowed,
            rule.clients_blocked,
            rule.reaction and format_duration(rule.reaction),
            rule.without_reaction.guesses_allowed,
        ]
        for name, rule in result.rules.items()
    ]


def levels_table(result: Evaluation) -> Table:
    levels = list(result.rules[OURS].levels)
    headers = ["rule", *(f"{level}: {what}" for level in levels for what in ("stopped", "guesses"))]
    return headers, [
        [
            name,
            *(x for t in rule.levels.values() for x in (f"{t.stopped} of {t.intrusions}", t.guesses_allowed)),
        ]
        for name, rule in result.rules.items()
    ]


def _better(result: Evaluation) -> list[str]:
    ours = result.rules[OURS]
    return [
        name
        for name, rule in result.rules.items()
        if name != OURS
        and rule.clients_blocked <= ours.clients_blocked
        and rule.guesses_allowed <= ours.guesses_allowed
    ]


def verdict(result: Evaluation) -> str:
    ours, theirs, better = result.rules[OURS], result.rules["fail2ban"], _better(result)
    return (
        f"Tocsin allowed {ours.guesses_allowed:,} guesses to default fail2ban's {theirs.guesses_allowed:,}, stopped "
        f"{ours.stopped} of {ours.intrusions} intrusions to its {theirs.stopped}, and blocked "
        f"{ours.clients_blocked} clients to its {theirs.clients_blocked}. "
        + (
            f"At least as good on guesses and clients: {', '.join(better)}."
            if better
            else "No rule here did as well on both guesses and clients."
        )
    )


def tone(result: Evaluation) -> Tone:
    """Good only if no rule is as good, and default fail2ban is better on none of the verdict's three counts."""
    ours, theirs = result.rules[OURS], result.rules["fail2ban"]
    if ours.intrusions and not ours.stopped:
        return "bad"
    behind = (
        ours.stopped < theirs.stopped
        or ours.clients_blocked > theirs.clients_blocked
        or ours.guesses_allowed > theirs.guesses_allowed
    )
    return "warning" if behind or _better(result) else "good"


def _frontier(result: Evaluation) -> charts.Spec:
    alike = defaultdict(list)
    for jail, score in result.settings:
        alike[score.clients_blocked, score.guesses_allowed].append(_setting(jail))
    hover = ["\n".join(settings[:6]) for settings in alike.values()]
    clients, guesses = zip(*alike, strict=True)
    traces = [
        charts.points(clients, guesses, "fail2ban's settings, simulated", "#b9c0ca", size=7, hover=hover)
    ]
    for k, (name, rule) in enumerate(result.rules.items()):
        place = [rule.clients_blocked], [max(1, rule.guesses_allowed)]
        traces.append(charts.points(*place, name, charts.series_colour(k), symbol="diamond", size=13))
    return charts.chart(
        traces, x="clients blocked", y=charts.axis("guesses allowed", log=True, tickvals=_TICKS), height=420
    )


def evaluation_page(result: Evaluation) -> Page:
    scenario, ours = result.scenario, result.rules[OURS]
    length = format_duration(scenario.episode.duration)
    page = Page(
        "Twin",
        f"{ours.intrusions} scripted intrusions among {scenario.clients.count} clients, over {length}",
        kind="twin",
    )
    page.verdict(verdict(result), tone(result))
    if (lag := max(rule.lag for rule in result.rules.values())) > MINUTE:
        page.warning(
            f"This machine fell {format_duration(lag)} behind the scenario at times. Lower its speed."
        )
    theirs, tuned = result.rules["fail2ban"], result.rules[TUNED]
    page.figures(
        Figure(
            label, getattr(ours, key), f"fail2ban: {getattr(theirs, key):,}; tuned: {getattr(tuned, key):,}"
        )
        for label, key in (
            ("Guesses allowed", "guesses_allowed"),
            ("Intrusions stopped", "stopped"),
            ("Clients blocked", "clients_blocked"),
        )
    )
    page.section("Each rule", "Each defended a twin of its own, with the same clients, intruders and clock.")
    page.table(
        *rules_table(result),
        highlight=[0],
        caption=f"The twin ran {scenario.speed:g} times as fast as the wall clock, which magnifies every "
        "reaction time as "
        "much. The last column leaves out the guesses made between a block falling due and taking effect. An "
        "intrusion counts as stopped if it had not logged in by the end, even if it was still guessing.",
    )
    page.heading("By level of intruder").table(*levels_table(result), highlight=[0])
    page.chart(
        _frontier(result),
        title="Guesses allowed against clients blocked",
        caption="Lower left is better. Diamonds are the twin's outcomes. The tuned setting is the best of the dots "
        "that block no more clients than the policy does in the simulator, chosen on this very episode.",
    )
    page.section(
        "Simulator and twin", "The simulator acts out the same scripts, with no network and no reaction time."
    )
    keys = ("stopped", "guesses_allowed", "clients_blocked")
    page.table(
        ["rule", *(f"{key.replace('_', ' ')}: {where}" for key in keys for where in ("predicted", "twin"))],
        [
            [name, *(getattr(s, key) for key in keys for s in (rule.predicted, rule))]
            for name, rule in result.rules.items()
        ],
        highlight=[0],
    )
    alone = result.sshd_only
    return page.paragraph(
        "Tocsin also reads the web log and the gateway's counters, where fail2ban's jail reads only sshd's "
        "log. On that "
        f"log alone, the simulator has it allow {alone.guesses_allowed:,} guesses and block "
        f"{alone.clients_blocked} clients."
    )


def policies_table(result: Adaptation) -> Table:
    return ["policy", "intrusions caught", "false alarms", "a day", "budget a day"], [
        [
            name,
            f"{own.caught} of {len(own.delays)}",
            len(own.false_alarms),
            own.false_alarms_a_day,
            result.scenario.adapt.false_alarms * DAY,
        ]
        for name, own in result.policies.items()
    ]


def adaptation_page(result: Adaptation) -> Page:
    plan, settings = result.episode.plan, result.scenario.adapt
    page = Page(
        "Adaptation in the twin", f"{format_duration(settings.duration)} of changing load", kind="twin"
    )
    static, adaptive = (result.policies[name] for name in ("static", "adaptive"))
    page.verdict(
        f"False alarms: {len(adaptive.false_alarms)} for the adaptive policy, and {len(static.false_alarms)} for "
        f"the static one. Of {len(adaptive.delays)} intrusions, they caught {adaptive.caught} and {static.caught}.",
        "good"
        if len(adaptive.false_alarms) <= len(static.false_alarms)
        and adaptive.caught >= max(static.caught, len(adaptive.delays) / 2)
        else "warning",
    )
    page.table(*policies_table(result))
    page.table(
        ["intrusion at hour", "level", "static", "adaptive"],
        [
            [
                round((each.start - plan.start) / 3600, 1),
                each.name,
                *("missed" if d is None else format_duration(d) for d in delays),
            ]
            for each, *delays in zip(plan.intruders, static.delays, adaptive.delays, strict=True)
        ],
        caption="The delay to the first alarm. These policies watch the site as a whole, where a patient guesser hides "
        "among the clients' slips; that takes a policy per source.",
    )

    def hours(times: charts.Values) -> charts.Values:
        return (np.asarray(times, float) - plan.start) / 3600

    edges = np.linspace(plan.start, plan.end, 97)
    counts = np.histogram(result.episode.events["time"].dt.epoch("s").to_numpy(), edges)[0]
    shaded = [charts.span(*hours([window.start, window.until])) for window in result.episode.incidents]
    x = charts.axis("hours", range=list(hours([plan.start, plan.end])))
    load = charts.line(hours(edges), [*counts, counts[-1]], colour=charts.GREY, steps=True)
    y = charts.axis(f"events in {format_duration(edges[1] - edges[0])}", rangemode="tozero")
    page.chart(
        charts.chart([load], x=x, y=y, height=240, shapes=shaded),
        title="Load",
        caption="Intrusions are shaded.",
    )
    traces = []
    for colour, (name, own) in zip((charts.VERMILION, charts.BLUE), result.policies.items(), strict=True):
        times, total = [plan.start, *own.false_alarms, plan.end], len(own.false_alarms)
        traces.append(charts.line(hours(times), [*range(total + 1), total], name, colour, steps=True))
        heights = np.searchsorted(own.false_alarms, own.true_alarms)
        traces.append(
            charts.points(
                hours(own.true_alarms), heights, f"{name}: true alarm", colour, symbol="triangle-up"
            )
        )
    swaps = charts.points(hours(result.swaps), [-0.5] * len(result.swaps), "new policy", charts.GREEN, size=5)
    return page.chart(
        charts.chart([*traces, swaps], x=x, y="false alarms so far", shapes=shaded),
        title="Alarms",
        caption=f"While the twin ran, the adaptive watcher learned again every {format_duration(settings.every)} from "
        f"the last {format_duration(settings.window)}, in the background.",
    )


def adaptation_facts(result: Adaptation) -> dict[str, object]:
    policies = {
        name: {"caught": own.caught, "delays": own.delays, "false_alarms": list(map(stamp, own.false_alarms))}
        for name, own in result.policies.items()
    }
    return {"policies": policies, "swaps": list(map(stamp, result.swaps))}
