"""The report of an investment study."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from tocsin.core.text import cell_text as text
from tocsin.invest.graph import FACTS
from tocsin.invest.studies import BEST, InvestmentStudy
from tocsin.invest.sweeps import FACTORS, Sweep, behaviour
from tocsin.report.charts import BLUE, GREY, INK, VERMILION, Spec, axis, chart, line, points, series_colour
from tocsin.report.graphs import Edge, Node, Positions, graph_chart, layers
from tocsin.report.invest import summary
from tocsin.report.page import MAX_TABLE_ROWS, Figure, Page

_MOST_EDGES = 90  # a drawing with more cannot be read
_ATTACKS_DRAWN = 3
_LINE, _ROOMY = 90, 4  # the characters across a drawing, and the most names that share a line
_WORD = re.compile(r"[^\W_]+")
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
    _add_graph(page, study)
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


def _add_graph(page: Page, study: InvestmentStudy) -> None:
    graph = study.scenario.graph
    spent = graph.cover @ study.outcome.spending
    attacked = dict.fromkeys(edge for attack in study.attacks[:_ATTACKS_DRAWN] for edge in attack.edges[::-1])
    funded = np.argsort(-spent, kind="stable")[: np.count_nonzero(spent)].tolist()
    # A fact is drawn beside the step that needs it, with its spending on the edge between them.
    held = graph.tails == (graph.nodes.index(FACTS) if FACTS in graph.nodes else -1)
    spent = spent + np.bincount(graph.heads[held], spent[held], len(graph.nodes))[graph.tails]
    shown = list(range(len(spent)))
    caption = "Thick edges are funded, with the amount. Red edges are the likeliest attacks on the assets most at risk."
    if len(shown) > _MOST_EDGES:
        shown = _beside(study, list(attacked)[:_MOST_EDGES], funded)
        caption += f" Of {len(spent):,} edges, only those attacks and the best-funded edges that touch them are drawn."
    shown = [edge for edge in shown if not held[edge]]
    nodes = _nodes(study, sorted({*graph.tails[shown].tolist(), *graph.heads[shown].tolist()}))
    chances, most = graph.chances(study.outcome.spending), spent.max() or 1
    edges = [
        Edge(
            int(graph.tails[edge]),
            int(graph.heads[edge]),
            label=_amount(spent[edge]) if spent[edge] > most / 200 else "",
            colour=VERMILION if edge in attacked else BLUE if spent[edge] else "#b4bcc7",
            width=1.2 + 4 * spent[edge] / most,
            dash="solid" if graph.probability[edge] else "dot",
            hover=f"{graph.labels[graph.tails[edge]]} -> {graph.labels[graph.heads[edge]]}\n"
            f"spending {text(spent[edge])}; chance {graph.probability[edge]:.3g}, then {chances[edge]:.3g}",
        )
        for edge in shown
    ]
    page.section("Spending and the likeliest attacks")
    if edges:
        at = _positions(nodes, edges, set(graph.sources))
        nodes = _fitted(nodes, at)
        depth = max(y for _, y in at.values()) - min(y for _, y in at.values())
        height = int(np.clip(75 * depth + 140, 300, 2400))
        page.chart(graph_chart(nodes, edges, positions=at, height=height), caption=caption)


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _positions(nodes: list[Node], edges: list[Edge], sources: set[int]) -> Positions:
    """Layers, with only sources on top. Any other node with no parent drawn stands just above its first child."""
    loose = {edge.source for edge in edges} - {edge.target for edge in edges} - sources
    at = dict(
        layers([node for node in nodes if node.id not in loose], [e for e in edges if e.source not in loose])
    )
    for edge in sorted(edges, key=lambda edge: -at[edge.target][1]):
        at.setdefault(edge.source, (at[edge.target][0] + 1e-6, min(at[edge.target][1] + 1, -1)))
    rows: dict[float, list[Hashable]] = defaultdict(list)
    for node, (_, y) in sorted(at.items(), key=lambda each: each[1]):
        rows[y].append(node)
    if len(rows) > 1:  # room between a source's name and the amounts on its many edges
        rows[0.6] = rows.pop(0, [])
    # A crowded layer zigzags, so that neighbours' names lie on different lines.
    return {
        node: ((place + 0.5) / len(row) + 0.03 * (-1) ** int(y), y - 0.4 * (place % 2) * (len(row) > _ROOMY))
        for y, row in rows.items()
        for place, node in enumerate(row)
    }


def _fitted(nodes: list[Node], at: Positions) -> list[Node]:
    """Shorten each name to its share of the line: its middle goes, unless that is what tells it from others."""
    crowd = Counter(y for _, y in at.values())
    names, fitted = [node.label or "" for node in nodes], []
    for node, name in zip(nodes, names, strict=True):
        room = int(np.clip(_LINE // crowd[at[node.id][1]], 7, 24))
        alike = [other for other in names if _cut(other, room) == _cut(name, room)]
        fitted.append(replace(node, label=_cut(_own_words(name, alike), room), hover=name))
    return fitted


def _cut(name: str, room: int) -> str:
    return name if len(name) <= room else f"{name[: room // 2]}…{name[room // 2 + 1 - room :]}"


def _own_words(name: str, alike: list[str]) -> str:
    """The stretch of the name that holds the words which some of `alike` lack."""
    shared = set.intersection(*(set(_WORD.findall(other)) for other in alike))
    own = [word for word in _WORD.finditer(name) if word[0] not in shared]
    if not own:
        return name
    start, end = own[0].start(), own[-1].end()
    return "…" * (start > 0) + name[start:end] + "…" * (end < len(name))


def _beside(study: InvestmentStudy, attacked: list[int], funded: list[int]) -> list[int]:
    graph = study.scenario.graph
    on_attack = {*graph.tails[attacked].tolist(), *graph.heads[attacked].tolist()}
    touching = [edge for edge in funded if graph.tails[edge] in on_attack or graph.heads[edge] in on_attack]
    return list(dict.fromkeys(attacked + touching[:10]))


def _nodes(study: InvestmentStudy, places: list[int]) -> list[Node]:
    graph = study.scenario.graph
    assets = {int(node) for each in study.scenario.defenders for node in each.assets(graph)[0]}
    nodes = []
    for place in places:
        if place in assets:
            style = (VERMILION, 20, "diamond", "asset")
        elif place in graph.sources:
            style = (INK, 18, "triangle-down", "source")
        else:
            style = (GREY, 13, "square", "AND step") if graph.joins[place] else (GREY, 13, "circle", "step")
        nodes.append(Node(place, graph.labels[place], *style))
    return nodes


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
