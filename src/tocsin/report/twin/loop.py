"""The report of `tocsin twin loop`."""

import numpy as np

from tocsin.core.arrays import Bools, Ints
from tocsin.report import charts, graphs
from tocsin.report.charts import Spec
from tocsin.report.page import Figure, Page, Tone
from tocsin.twin.loop import site as s
from tocsin.twin.loop.learning import LoopResult, Score
from tocsin.twin.loop.rules import Adapting, Threshold

Table = tuple[list[str], list[list[object]]]
_LOOKS = {"clean": charts.SKY, "probed": charts.ORANGE, "compromised": charts.VERMILION}


def _setting(rule: object) -> str:
    if isinstance(rule, Adapting):
        return f"{s.LEVELS[rule.level]}, " + (
            f"rests above {rule.threshold:g}" if rule.threshold < 1 else "never rests"
        )
    return s.ACTIONS[rule.action] if isinstance(rule, Threshold) else ""


def rules_table(result: LoopResult) -> Table:
    scores = result.rules | {f"{name}, adaptive": score for name, score in result.adaptive.items()}
    return ["rule", "setting", "episodes", "cost in the twin", "predicted", "error"], [
        [
            name,
            _setting(result.tuned[name]),
            each.episodes,
            str(each.cost),
            f"{each.predicted:,.1f}",
            f"{each.error:+.0%}",
        ]
        for name, each in scores.items()
    ]


def verdict(result: LoopResult) -> tuple[str, Tone]:
    own, rival, oracle = (result.rules[name] for name in ("tocsin", result.rival, "oracle"))
    lead, noise = rival.cost.mean - own.cost.mean, 2 * np.hypot(own.cost.se, rival.cost.se)
    text = (
        f"In the twin the learned policy cost {own.cost} an episode, the best baseline ({result.rival}) "
        f"{rival.cost}, and the oracle {oracle.cost}. ± is one standard error."
    )
    if min(own.episodes, rival.episodes) < 10 or abs(lead) < noise:
        return f"{text} These episodes cannot tell the first two apart.", "warning"
    return text, "good" if lead > 0 else "bad"


def _measured(x: list[float], scores: list[Score], name: str, colour: str) -> Spec:
    errors = {"array": [2 * each.cost.se for each in scores], "thickness": 1.2}
    return charts.points(x, [each.cost.mean for each in scores], name, colour, error_y=errors)


def _learning_chart(result: LoopResult) -> Spec:
    rounds = list(map(float, range(1, len(result.rounds) + 1)))
    traces = [
        charts.line(rounds, [each.predicted for each in result.rounds], "in simulation")
        | {"mode": "lines+markers"},
        _measured(rounds, result.rounds, "in the twin", charts.VERMILION),
    ]
    for name, colour in ((result.rival, charts.GREY), ("oracle", charts.GREEN)):
        traces.append(
            charts.line([1, len(rounds)], [result.rules[name].cost.mean] * 2, name, colour, dash="dash")
        )
    return charts.chart(
        traces, x=charts.axis("round", dtick=1), y=charts.axis("cost an episode", rangemode="tozero")
    )


def _prediction_chart(result: LoopResult) -> Spec:
    costs = [max(each.predicted, 1) for each in result.rules.values()]
    ticks = [step * 10**power for power in range(9) for step in (1, 3)]
    ends = np.array([min(costs) / 1.5, max(costs) * 1.5])
    traces = charts.band(ends, ends, ends / 1.15, ends / 0.85, "", charts.GREY, width=1)
    for place, (name, score) in enumerate(result.rules.items()):
        traces.append(_measured([score.predicted], [score], name, charts.series_colour(place)))
    return charts.chart(
        traces,
        x=charts.axis("predicted", log=True, tickvals=ticks),
        y=charts.axis("measured", log=True, tickvals=ticks),
        height=420,
    )


def _states(result: LoopResult) -> Ints:
    """By step and host, a place in _LOOKS."""
    hosts, targets = (
        np.concatenate([games.hosts for games in result.episode]),
        result.policy.site.flows.target,
    )
    states, (rows, scripts) = np.zeros(hosts.shape, np.int64), (hosts["aim"] >= 0).nonzero()
    states[rows, targets[hosts["aim"][rows, scripts]]] = 1
    return np.where(hosts["held"], 2, states)[:, :-1]


def _graph_chart(result: LoopResult) -> Spec:
    site, worst = result.policy.site, _states(result).max(axis=0)
    tried = {flow for games in result.episode for flow in games.hosts["aim"][0].tolist() if flow >= 0}
    ways = {frozenset((site.flows.source[flow], site.flows.target[flow])) for flow in tried}
    nodes = []
    for place, host in enumerate(site.network.hosts):
        state, shape = (
            list(_LOOKS)[worst[place]],
            "diamond" if host.high_value else "square" if host.entry else "circle",
        )
        hover = f"{host.name}: value {host.value}, weakness {host.weakness}"
        nodes.append(graphs.Node(place, host.name, _LOOKS[state], symbol=shape, group=state, hover=hover))
    edges = [
        graphs.Edge(*ends, colour=charts.VERMILION, width=3)
        if frozenset(ends) in ways
        else graphs.Edge(*ends)
        for ends in site.network.edges
    ]
    return graphs.graph_chart(nodes, edges, directed=False, height=460)


def _timeline_chart(result: LoopResult) -> Spec:
    def marks(where: Bools, name: str, colour: str, symbol: str, size: int) -> Spec:
        steps, hosts = where.nonzero()
        return charts.points(steps, hosts, name, colour, symbol=symbol, size=size)

    states, names = _states(result), result.policy.site.names
    actions = np.concatenate([games.hosts["action"] for games in result.episode])
    traces = [
        marks(states == place, state, colour, "square", 13)
        for place, (state, colour) in list(enumerate(_LOOKS.items()))[1:]
    ]
    for place, symbol in enumerate(
        ("x-thin-open", "triangle-up-open", "square-open", "diamond-open", "circle"), 1
    ):
        traces.append(marks(actions == place, s.ACTIONS[place], charts.INK, symbol, 7))
    labels, reach = [charts.plain(name, 20) for name in names], [len(names) - 0.5, -0.5]
    y = charts.axis(tickvals=list(range(len(names))), ticktext=labels, range=reach)
    return charts.chart(
        traces, x=charts.axis("step", range=[-1, len(states)]), y=y, height=120 + 22 * len(names)
    )


def _hosts_table(result: LoopResult) -> Table:
    policy = result.policy
    return [
        "host",
        "services",
        "weakness",
        "value",
        "cost of a restore",
        "bounds on its own problem's cost",
    ], [
        [
            host.name,
            " ".join(host.services or ()),
            host.weakness,
            host.value,
            unit,
            " to ".join(f"{-unit * end:.3g}" for end in plan.bounds[::-1]),
        ]
        for host, plan, unit in zip(policy.site.network.hosts, policy.plans, policy.units, strict=True)
    ]


def loop_page(result: LoopResult) -> Page:
    network, rules = result.policy.site.network, result.rules
    page = Page("The loop", f"{network.name or 'A network'}: {len(network.hosts)} hosts", kind="twin")
    page.verdict(*verdict(result))
    names = {"Learned policy": "tocsin", "Best baseline": result.rival, "Oracle": "oracle"}
    figures = [Figure(label, str(rules[name].cost), name) for label, name in names.items()]
    page.figures(
        [*figures, Figure("Against the adaptive intruder", str(result.adaptive["tocsin"].cost), "tocsin")]
    )
    page.section(
        "Predicted and measured",
        "Cost is compromised time by value, data taken, and clients' failed requests.",
    )
    page.table(*rules_table(result), highlight=[0])
    page.chart(
        _prediction_chart(result),
        caption="Bars are two standard errors. In the band, a prediction is within 15%.",
    )
    page.section(
        "Learning", "Each round identifies the model anew, with the traces that earlier policies made."
    )
    page.chart(_learning_chart(result))
    page.section("An episode", "The costliest of a few more that the learned policy played in the twin.")
    caption = "Each host at its worst. Squares are entries, and diamonds of high value. The intruder tried thick edges."
    page.chart(_graph_chart(result), caption=caption)
    page.chart(
        _timeline_chart(result), caption="Each host's state after a step, and the action at its start."
    )
    return page.section("Hosts").table(*_hosts_table(result))
