"""BloodHound's OpenGraph."""
# ruff: noqa: RUF012 (pydantic copies its defaults)

from collections import defaultdict
from typing import Any

from tocsin.core.config import validate
from tocsin.core.errors import TocsinError, unknown
from tocsin.invest.formats.active_directory import apply_defaults
from tocsin.invest.formats.fields import edge_from
from tocsin.invest.formats.foreign import Foreign
from tocsin.invest.graph import Draft


class _Node(Foreign):
    id: str
    kinds: list[str] = []
    properties: dict[str, Any] | None = None


class _Matcher(Foreign):
    key: str
    operator: str = "equals"
    value: Any


class _End(Foreign):
    value: str = ""
    match_by: str = "id"
    kind: str | None = None
    property_matchers: list[_Matcher] = []


class _Edge(Foreign):
    kind: str
    start: _End
    end: _End
    properties: dict[str, Any] | None = None


class _Body(Foreign):
    nodes: list[_Node] = []
    edges: list[_Edge]


class _OpenGraph(Foreign):
    graph: _Body


class _Index:
    """Finds the node that an end of an edge means. It may be absent, since BloodHound may hold it already."""

    def __init__(self, nodes: list[_Node]) -> None:
        self.nodes, self._by_key = nodes, dict[str, dict[str, set[int]]]()

    def _having(self, key: str, value: object) -> set[int]:
        if key not in self._by_key:
            self._by_key[key] = defaultdict(set)
            for place, node in enumerate(self.nodes):
                own = {"objectid": node.id, "name": (node.properties or {}).get("displayname")} | (
                    node.properties or {}
                )
                self._by_key[key][str(own.get(key)).casefold()].add(place)
        return self._by_key[key][str(value).casefold()]

    def find(self, end: _End, place: str) -> str:
        wanted = {"id": [("objectid", end.value)], "name": [("name", end.value)]}
        wanted["property"] = [(each.key, each.value) for each in end.property_matchers]
        if end.match_by not in wanted:
            raise TocsinError(unknown("match_by", end.match_by, wanted), place=place)
        for each in end.property_matchers:
            if each.operator != "equals":
                raise TocsinError(unknown("operator", each.operator, ["equals"]), place=place)
        if not (text := ", ".join(str(value) for _, value in wanted[end.match_by])):
            raise TocsinError("found no node; expected a `value`, or `property_matchers`", place=place)
        matches = [
            self.nodes[n]
            for n in sorted(set.intersection(*(self._having(*pair) for pair in wanted[end.match_by])))
        ]
        found = list(dict.fromkeys(node.id for node in matches if not end.kind or end.kind in node.kinds))
        if end.match_by == "id" and (len(found) != 1 or text in found):
            return text
        if len(found) > 1:
            raise TocsinError(
                f"{text!r} fits the nodes {', '.join(found[:5])}; add a `kind`, or use an id", place=place
            )
        return found[0] if found else f"{text} ({end.kind})" if end.kind else text


def from_opengraph(data: object) -> Draft:
    body = validate(data, _OpenGraph).graph
    draft, index = Draft(), _Index(body.nodes)
    for node in body.nodes:
        own = node.properties or {}
        draft.labels[node.id] = str(own.get("name") or own.get("displayname") or node.id)
    for number, edge in enumerate(body.edges):
        source, target = (
            index.find(getattr(edge, end), f"graph.edges[{number}].{end}") for end in ("start", "end")
        )
        own = edge.properties or {}
        closed = {"probability": 0} if own.get("traversable") is False else {}
        draft.edges.append(edge_from(source, target, closed | own | {"kind": edge.kind}))
    draft.edges = list(dict.fromkeys(draft.edges))
    if body.nodes and (absent := [node for node in draft.names().labels if node not in draft.labels]):
        draft.notes.append(
            f"{len(absent):,} ends of edges match no node, so they are nodes of their own: {'; '.join(absent[:5])}."
        )
    return apply_defaults(draft)
