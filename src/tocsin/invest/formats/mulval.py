"""MulVAL's AttackGraph.xml, or its VERTICES.CSV and ARCS.CSV, which have no headers.

Each fact (a LEAF) is an edge from one node that the attacker always holds, so that mending a fact hinders
every rule that needs it. A rule (AND) leads to its conclusion (OR) by an edge that can be defended too.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from tocsin.core.errors import TocsinError, unknown
from tocsin.core.tables import numbers, read_table
from tocsin.invest.formats.fields import number
from tocsin.invest.graph import FACTS, Draft, Edge

FILES = ("vertices.csv", "arcs.csv")


def read_mulval(path: Path) -> Draft:
    """`path` is the folder, or either file."""
    folder = path if path.is_dir() else path.parent
    found = {file.name.lower(): file for file in folder.iterdir()}
    for name in FILES:
        if name not in found:
            raise TocsinError(f"found no {name.upper()}; expected MulVAL's VERTICES.CSV and ARCS.CSV", folder)
    vertices, arcs = (read_table(found[name], header=False, text=True) for name in FILES)
    if vertices.width < 3:
        raise TocsinError(
            f"found {vertices.width} columns; expected an id, a label, and AND, OR or LEAF", found[FILES[0]]
        )
    if arcs.width < 2:
        raise TocsinError("found one column; expected a conclusion, then its prerequisite", found[FILES[1]])
    metrics = (
        numbers(vertices, 3, found[FILES[0]], missing=True).tolist()
        if vertices.width > 3
        else [1.0] * vertices.height
    )
    rows = [(*row[:3], metric) for row, metric in zip(vertices.iter_rows(), metrics, strict=True)]
    return _link(*_vertices(rows, found[FILES[0]], "row"), arcs.iter_rows(), found[FILES[1]], "row")


def from_mulval_xml(root: Element, path: Path) -> Draft:
    def fields(tag: str, *names: str) -> list[list[str | None]]:
        return [[(each.findtext(name) or "").strip() or None for name in names] for each in root.iter(tag)]

    vertices = fields("vertex", "id", "fact", "type", "metric")
    rows = [(*row[:3], number(row[3], "metric", f"vertex {row[0]}") or 0.0) for row in vertices]
    return _link(*_vertices(rows, path, "vertex"), fields("arc", "src", "dst"), path, "arc")


def _link(draft: Draft, gates: dict[str, str], arcs: Iterable[Sequence[Any]], file: Path, unit: str) -> Draft:
    """An arc lists the conclusion first."""
    needed = set()
    for row, (target, source, *_) in enumerate(arcs, 1):
        for end in (source, target):
            if end not in gates:
                raise TocsinError(unknown("vertex", end, gates), file, f"{unit} {row}")
        needed.add(source)
        if gates[target] == "AND":
            draft.edges.append(Edge(source, target, 1.0, 0.0, "prerequisite"))
        else:
            rule = re.sub(r"^RULE \d+ \((.*)\)$", r"\1", draft.labels[source])
            draft.edges.append(Edge(source, target, kind=rule))
    draft.losses = {node: 1.0 for node, gate in gates.items() if gate == "OR" and node not in needed}
    return draft


def _vertices(rows: Iterable[Sequence[Any]], file: Path, unit: str) -> tuple[Draft, dict[str, str]]:
    draft, gates = Draft(labels={FACTS: FACTS}, given=[FACTS]), {}
    for row, (node, label, gate, metric) in enumerate(rows, 1):
        if gate not in ("AND", "OR", "LEAF"):
            raise TocsinError(unknown("type of vertex", gate, ["AND", "OR", "LEAF"]), file, f"{unit} {row}")
        if node is None or label is None or node in gates:
            raise TocsinError(
                f"found the vertex {node!r}; expected a new id, and a label", file, f"{unit} {row}"
            )
        gates[node], draft.labels[node] = gate, label
        predicate = label.partition("(")[0]
        if gate == "AND":
            draft.joins.add(node)
        elif gate == "LEAF" and predicate == "attackerLocated":
            draft.sources.append(node)
        elif gate == "LEAF":  # a metric of 1 or 0 only means that MulVAL was asked for none
            chance = metric if metric > 0 and metric != 1 else None
            draft.edges.append(Edge(FACTS, node, chance, None, predicate, (label,)))
    return draft, gates
