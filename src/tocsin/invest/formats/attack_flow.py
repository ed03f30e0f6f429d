"""Attack Flow: the STIX bundle that its builder publishes, and the builder's own `.afb` file.

Both come down to objects and arrows. An action is one control, on all the ways into it. Conditions and operators
only pass the attack on. Any other object, such as an asset or a tool, is context.
"""
# ruff: noqa: RUF012 (pydantic copies its defaults)

from typing import Any

import networkx as nx

from tocsin.core.config import validate
from tocsin.core.errors import TocsinError
from tocsin.invest.formats.foreign import Foreign
from tocsin.invest.graph import START, Draft, Edge, Names

Arrows = list[tuple[str, str]]
_STEPS = ("attack-action", "attack-condition", "attack-operator")
_TEMPLATES = {"action": _STEPS[0], "condition": _STEPS[1]} | dict.fromkeys(
    ("and", "or", "and_operator", "or_operator"), _STEPS[2]
)


class _Stix(Foreign):
    type: str
    id: str
    name: str | None = None
    description: str | None = None
    operator: str | None = None
    technique_id: str | None = None
    start_refs: list[str] = []
    effect_refs: list[str] = []
    on_true_refs: list[str] = []
    on_false_refs: list[str] = []
    asset_refs: list[str] = []
    source_ref: str = ""
    target_ref: str = ""


class _Bundle(Foreign):
    objects: list[_Stix]


class _Shape(Foreign):
    """Version 3 of the builder writes `id` for the template. Version 2 writes `template`, and only `children`."""

    id: str
    instance: str = ""
    template: str = ""
    properties: list[tuple[str, Any]] | dict[str, Any] | None = None
    anchors: dict[str, str] = {}
    latches: list[str] = []
    children: list[str] = []
    source: str | None = None
    target: str | None = None


class _Drawing(Foreign):
    objects: list[_Shape]


def from_bundle(data: object) -> Draft:
    objects = validate(data, _Bundle).objects
    known = {each.id for each in objects}
    arrows = [(START, ref) for each in objects if each.type == "attack-flow" for ref in each.start_refs]
    arrows += [
        (each.id, ref)
        for each in objects
        for ref in each.effect_refs + each.on_true_refs + each.on_false_refs
    ]
    for source, target in arrows:
        if target not in known:
            raise TocsinError(f"it leads to {target!r}, which is no step of the bundle", place=source)
    arrows += [(each.source_ref, each.target_ref) for each in objects if each.type == "relationship"]
    return _draft(objects, arrows + [(each.id, ref) for each in objects for ref in each.asset_refs])


def from_builder(data: object) -> Draft:
    """A line ends in two latches. A latch hangs on an anchor, and an anchor belongs to a block."""
    shapes = {each.instance or each.id: each for each in validate(data, _Drawing).objects}
    kinds = {key: (each.template or each.id).casefold() for key, each in shapes.items()}
    lines = [shapes[key] for key, kind in kinds.items() if kind.endswith(("_line", "_elbow"))]
    holders = {
        latch: key
        for key, block in shapes.items()
        for anchor in [*block.anchors.values(), *block.children]
        if kinds.get(anchor, "").endswith("anchor")
        for latch in shapes[anchor].latches + shapes[anchor].children
    }
    ends = [
        (line.children[0], line.children[-1]) if line.children else (line.source, line.target)
        for line in lines
    ]
    arrows = [
        (holders[source], holders[target])
        for source, target in ends
        if source in holders and target in holders
    ]
    objects = []
    for key, kind in kinds.items():
        own = {
            name: value
            for name, value in dict(shapes[key].properties or {}).items()
            if isinstance(value, str)
        }
        fields = {name: own.get(name) for name in ("name", "description", "technique_id")}
        operator = kind.removesuffix("_operator").upper() if _TEMPLATES.get(kind) == _STEPS[2] else None
        objects.append(
            validate({"type": _TEMPLATES.get(kind, kind), "id": key, "operator": operator, **fields}, _Stix)
        )
    draft = _draft(objects, arrows)
    if loose := len(lines) - len(arrows):
        draft.notes.append(f"Arrows with a loose end, {loose:,} in all, link nothing.")
    return draft


def _draft(objects: list[_Stix], arrows: Arrows) -> Draft:
    steps = {each.id: each for each in objects if each.type in _STEPS}
    if not steps:
        raise TocsinError("found no action; expected an attack flow, whose objects include actions")
    draft = Draft(labels={START: START}, given=[START])
    draft.labels |= {
        node: (s.name or s.operator or s.description or node).strip() for node, s in steps.items()
    }
    draft.joins = {node for node, each in steps.items() if (each.operator or "").upper() == "AND"}
    links = [(a, b) for a, b in dict.fromkeys(arrows) if a in draft.labels and b in steps]
    context = [(a, b) for a, b in arrows if a not in draft.labels or b not in steps]
    links += _through_context(context, list(steps), {target for _, target in links})
    if not any(source == START for source, _ in links):
        firsts = _firsts(list(steps), links)
        links = [(START, node) for node in firsts] + links
        draft.notes.append(
            f"The flow names no start, so it starts at: {'; '.join(draft.labels[n] for n in firsts)}."
        )
    if context:
        names = {each.id: each.name or each.type for each in objects}
        others = dict.fromkeys(
            names.get(end, end) for ends in context for end in ends if end not in draft.labels
        )
        draft.notes.append(
            f"Context, and so no steps, with {len(context):,} arrows in all: {'; '.join(others)}."
        )
    shown = Names(draft.labels).distinct
    for source, target in links:
        if steps[target].type == "attack-action":
            draft.edges.append(
                Edge(source, target, None, None, steps[target].technique_id or "", (shown[target],))
            )
        else:
            draft.edges.append(Edge(source, target, 1.0, 0.0, "link"))
    return draft


def _through_context(context: Arrows, steps: list[str], entered: set[str]) -> Arrows:
    """A step that no step leads to may follow one by way of context, as in: action, asset, action."""
    backwards = nx.DiGraph((target, source) for source, target in context)
    among = backwards.subgraph(backwards.nodes - steps)
    links = []
    for step in (each for each in steps if each not in entered and each in backwards):
        between = {node for near in backwards[step] for node in (near, *nx.descendants(among, near))}
        before = {node for each in between for node in backwards[each]} - {step}
        links += [(source, step) for source in steps if source in before]
    return links


def _firsts(steps: list[str], links: Arrows) -> list[str]:
    """The steps that nothing leads to. Of a loop that nothing leads to, the first in the file."""
    graph = nx.DiGraph(links)
    graph.add_nodes_from(steps)
    parts = nx.condensation(graph)
    first = {parts.graph["mapping"][node]: node for node in reversed(steps)}
    starts = {node for part, node in first.items() if not parts.in_degree(part)}
    return [node for node in steps if node in starts]
