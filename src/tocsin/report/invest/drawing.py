"""The drawing of an attack graph, with its spending and its likeliest attacks."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from tocsin.core.text import cell_text as text
from tocsin.invest.graph import FACTS
from tocsin.invest.studies import InvestmentStudy
from tocsin.report.charts import BLUE, GREY, INK, VERMILION
from tocsin.report.graphs import Edge, Node, Positions, graph_chart, layers
from tocsin.report.page import Page

_MOST_EDGES = 90  # a drawing with more cannot be read
_ATTACKS_DRAWN, _FUNDED_DRAWN = 3, 3
_LINE, _ROOMY = 90, 4  # the characters across a drawing, and the most names that share a line
_WORD = re.compile(r"[^\W_]+")


def add_graph(page: Page, study: InvestmentStudy) -> None:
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
        caption += (
            f" Of {len(spent):,} edges, only those attacks and ways through the best-funded edges are drawn."
        )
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
    apart = [edge for edge in funded[:_FUNDED_DRAWN] if edge not in touching]
    return list(dict.fromkeys(attacked + touching[:10] + _ways_through(study, apart)))


def _ways_through(study: InvestmentStudy, edges: list[int]) -> list[int]:
    """These edges, and the fewest steps that join each to a source and to an asset."""
    graph, found = study.scenario.graph, list(edges)
    usable = np.flatnonzero(graph.probability)
    for near, far, ends in (
        (graph.heads, graph.tails, graph.sources),
        (graph.tails, graph.heads, _assets(study)),
    ):
        pairs = np.array([far[usable], near[usable]], np.int32)  # older SciPy takes no wider index
        steps = csr_array((np.ones(len(usable)), tuple(pairs)), shape=(len(graph.nodes),) * 2)
        onward = dijkstra(
            steps, indices=list(ends), unweighted=True, min_only=True, return_predecessors=True
        )[1]
        for node in far[edges]:
            while onward[node] >= 0 and len(found) < _MOST_EDGES:
                found.append(int(usable[(near[usable] == node) & (far[usable] == onward[node])][0]))
                node = onward[node]
    return found


def _assets(study: InvestmentStudy) -> set[int]:
    return {int(node) for each in study.scenario.defenders for node in each.assets(study.scenario.graph)[0]}


def _nodes(study: InvestmentStudy, places: list[int]) -> list[Node]:
    graph, assets = study.scenario.graph, _assets(study)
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
