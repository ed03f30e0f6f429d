"""Causal graphs as other tools write them: DAGitty's text, and Graphviz's DOT."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path
from typing import Any

from tocsin.causal.models.graph import reach
from tocsin.core.errors import TocsinError

Link = tuple[str, str, str]  # cause, -> or <->, effect

MAX_BYTES = 2**20
_START = re.compile(
    r"(?:\s|//.*|#.*|/\*[\s\S]*?\*/)*(?:strict\s+)?(dag|pdag|mag|pag|digraph|graph)\b[^{:]*\{", re.I
)
_TOKEN = re.compile(
    r"""\s*(?:(\[(?:"[^"]*"|[^]"])*\])|(<->|->|<-|--|[@<]?-[@>]?|[{};,])|\w+\s*=\s*(?:"[^"]*"|\S+)|("[^"]*"|[\w.']+))"""
)
_HIDDEN = {"latent", "unobserved", "u"}


@dataclass(frozen=True)
class Drawing:
    """A graph with its latent variables projected out, and the variables that it marks."""

    edges: tuple[str, ...]
    variables: tuple[str, ...]
    exposures: tuple[str, ...]
    outcomes: tuple[str, ...]


def is_drawing(text: str) -> bool:
    return bool(_START.match(text))


def drawing_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(MAX_BYTES)
    except OSError as error:
        raise TocsinError(f"cannot be read: {error.strerror}", path) from None


def parse_drawing(text: str) -> Drawing:
    """
    >>> parse_drawing("dag { u [latent] x <- u -> y; x -> {m y} }").edges
    ('x -> y', 'x -> m', 'x <-> y')
    """
    if not (start := _START.match(text)):
        raise TocsinError("found no graph; expected DAGitty's `dag { ... }` or DOT's `digraph { ... }`")
    if start[1].lower() not in ("dag", "digraph"):
        raise TocsinError(
            f"found a {start[1]}, whose edges may lack a direction; expected a dag or a digraph"
        )
    links, marks = _dagitty(text[start.end() :]) if start[1].lower() == "dag" else _dot(text)
    hidden = {name for name, own in marks.items() if own & _HIDDEN}
    named = dict.fromkeys(name.removesuffix("'") for name in marks if name not in hidden)
    exposures, outcomes = (
        tuple(name for name in named if marks.get(name, set()) & {role, role[0]})
        for role in ("exposure", "outcome")
    )
    return Drawing(_projected(links, hidden, list(marks)), tuple(named), exposures, outcomes)


def _dagitty(body: str) -> tuple[list[Link], dict[str, set[str]]]:
    links: list[Link] = []
    marks: dict[str, set[str]] = {}
    groups: list[list[str]] = [[]]  # the names within each open brace
    before: list[str] = []
    waiting: list[tuple[list[str], str] | None] = [None]  # in each brace, an arrow's start and the arrow
    place, is_edge = 0, False
    while groups:
        if not (token := _TOKEN.match(body, place)):
            found = repr(body[place:].strip()[:20]) if body[place:].strip() else "the end"
            raise TocsinError(f"found {found}; expected a name, an arrow or a closing brace")
        (attributes, sign, name), place = token.groups(), token.end()
        if attributes and not is_edge:
            for each in before:
                marks[each] |= set(re.findall(r"\w+", re.sub(r'\w+\s*=\s*("[^"]*"|[^,\]]*)', "", attributes)))
        elif sign == "{":
            groups.append([])
            waiting.append(None)
        elif sign in ("->", "<-", "<->"):
            waiting[-1] = before, sign
        elif sign and sign not in "};,":
            raise TocsinError(f"found the edge {sign!r}, which has no direction; expected ->, <- or <->")
        elif name or sign == "}":
            before = [name.strip('"')] if name else groups.pop()
            if not name and waiting.pop():
                raise TocsinError("found an arrow that leads nowhere")
            if not groups:
                break
            marks |= {each: marks.get(each, set()) for each in before}
            groups[-1] += before
            if is_edge := waiting[-1] is not None:
                (starts, arrow), waiting[-1] = waiting[-1] or ([], ""), None
                links += [
                    (b, "->", a) if arrow == "<-" else (a, arrow, b) for a, b in product(starts, before)
                ]
    return links, marks


def _dot(text: str) -> tuple[list[Link], dict[str, set[str]]]:
    from pydot import dot_parser
    from pyparsing import ParseBaseException

    try:
        graphs = list(dot_parser.GraphParser.parser.parse_string(text, parse_all=True))
    except ParseBaseException as error:
        raise TocsinError(f"not valid DOT ({error.msg})", place=f"line {error.lineno}") from None
    links: list[Link] = []
    marks: dict[str, set[str]] = {}

    def names(end: Any) -> list[str]:
        found = [name.strip('"') for name in ([end] if isinstance(end, str) else end["nodes"])]
        marks.update({name: marks.get(name, set()) for name in found})
        return found

    for graph in graphs:  # it grows
        graphs += graph.get_subgraphs()
        for node in graph.get_nodes():
            if node.get_name() not in ("node", "edge", "graph"):
                own = {
                    key
                    for key, value in node.get_attributes().items()
                    if str(value).strip('"') not in ("false", "no")
                }
                marks[names(node.get_name())[0]] |= own
        for edge in graph.get_edges():
            way = str(edge.get("dir")).strip('"')
            for a, b in product(names(edge.get_source()), names(edge.get_destination())):
                if way == "none":
                    raise TocsinError(f"the edge between {a} and {b} has no direction")
                links.append((b, "->", a) if way == "back" else (a, "<->" if way == "both" else "->", b))
    return links, marks


def _projected(links: list[Link], hidden: set[str], order: list[str]) -> tuple[str, ...]:
    """A path through latent variables becomes an edge, and a latent common cause a confounder."""
    children: dict[str, list[str]] = defaultdict(list)
    for cause, arrow, effect in links:
        children[cause] += [effect] * (arrow == "->")

    def seen(names: Iterable[str]) -> list[str]:
        return sorted(
            reach(names, lambda name: children[name] if name in hidden else ()) - hidden, key=order.index
        )

    edges = [f"{name} -> {effect}" for name in order if name not in hidden for effect in seen(children[name])]
    pairs = [pair for name in order if name in hidden for pair in combinations(seen([name]), 2)]
    pairs += [pair for a, arrow, b in links if arrow == "<->" for pair in product(seen([a]), seen([b]))]
    return tuple(dict.fromkeys(edges + [f"{a} <-> {b}" for a, b in pairs if a != b]))
