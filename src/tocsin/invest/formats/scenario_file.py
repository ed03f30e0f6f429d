"""Apply a scenario file to the graph that it holds or names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tocsin.core.config import validate
from tocsin.core.errors import TocsinError, unknown
from tocsin.invest.formats.detect import identify, naming, read_draft
from tocsin.invest.formats.schema import Link, ScenarioFile, Selection
from tocsin.invest.graph import AttackGraph, Draft, Edge, Kind
from tocsin.invest.scenario import Defender


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except TocsinError as error:
        raise TocsinError(error.message, error.file, error.place or place) from None


class Written:
    """A scenario file. Its `draft` holds the edges that only some player believes in too, with no chance."""

    def __init__(self, data: object, path: Path) -> None:
        self.file = file = validate(data, ScenarioFile, path)
        self.inputs = [path.parent / file.graph] if file.graph else []
        self.draft = draft = self._named_graph(self.inputs[0]) if self.inputs else Draft()
        known = {label: node for node, label in draft.labels.items()} | {node: node for node in draft.labels}
        for each in file.edges:
            ends = (known.get(each.source, each.source), known.get(each.target, each.target))
            sensitivity = each.sensitivity if each.defendable else 0.0
            draft.edges.append(
                Edge(*ends, each.probability, sensitivity, each.kind, tuple(each.controls), each.owner)
            )
        self._add_beliefs(known)
        self.names = draft.names()
        self._between: dict[tuple[str, str], list[int]] = {}
        for place, edge in enumerate(draft.edges):
            self._between.setdefault(edge[:2], []).append(place)
        with _at("and"):
            draft.joins |= {self.names.find(node) for node in file.joins}
        with _at("sources"):
            draft.sources = [self.names.find(node) for node in file.sources] or draft.sources
        draft.start = "" if file.sources else draft.start
        self._apply_controls()
        self._apply_dependence()
        self.kinds = {name: Kind(own.probability, own.sensitivity) for name, own in file.kinds.items()}

    def defenders(self, graph: AttackGraph) -> tuple[Defender, ...]:
        """A defender funds what it lists, else the edges that it owns, else, if nobody owns any, everything."""
        owners = dict.fromkeys(filter(None, graph.owners))
        for owner in owners if self.file.defenders else ():
            if owner not in self.file.defenders:
                raise TocsinError(unknown("owner", owner, self.file.defenders))
        found = []
        for name, own in self.file.defenders.items():
            with _at(f"defenders.{name}"):
                funds = None
                if isinstance(own.funds, Selection):
                    funds = graph.covering(self._select(own.funds))
                elif own.funds is None and owners:
                    funds = graph.covering([edge for edge, owner in enumerate(graph.owners) if owner == name])
                view = self._view(graph, own.sees)
                found.append(Defender(own.losses, own.budget, own.alpha, own.spread, name, funds, view))
                found[-1].assets(graph)
        return tuple(found)

    def attacker(self, graph: AttackGraph) -> AttackGraph | None:
        return self._view(graph, self.file.attacker.sees if self.file.attacker else [])

    def _named_graph(self, path: Path) -> Draft:
        with naming(path):
            form, data = identify(path, self.file.format)
            if form == "scenario":
                raise TocsinError("found a scenario; `graph` takes a graph in any other format")
            return read_draft(path, form, data)

    def _add_beliefs(self, known: dict[str, str]) -> None:
        draft, file = self.draft, self.file
        links = [
            link for player in (file.attacker, *file.defenders.values()) if player for link in player.sees
        ]
        present = {edge[:2] for edge in draft.edges}
        for link in links:
            ends = (known.get(link.source, link.source), known.get(link.target, link.target))
            if ends not in present:
                if not link.probability:
                    raise TocsinError(
                        f"the graph has no edge from {link.source!r} to {link.target!r}; "
                        "to add a false one, give it a probability above 0",
                        place="sees",
                    )
                present.add(ends)
                draft.edges.append(Edge(*ends, 0.0, kind="decoy"))
                draft.notes.append(
                    f"The edge from {link.source!r} to {link.target!r} exists only in a player's view."
                )

    def _view(self, graph: AttackGraph, links: list[Link]) -> AttackGraph | None:
        probability, sensitivity, after = (
            graph.probability.copy(),
            graph.sensitivity.copy(),
            dict(graph.after),
        )
        for link in links:
            edges = graph.edges(link.source, link.target)
            if link.probability is not None:
                probability[edges] = link.probability
                after |= {pair: link.probability for pair in after if pair[1] in edges}
            if link.sensitivity is not None:
                sensitivity[edges] = link.sensitivity
        return (
            replace(graph, probability=probability, sensitivity=sensitivity, after=after) if links else None
        )

    def _edges(self, source: str, target: str) -> list[int]:
        if found := self._between.get((self.names.find(source), self.names.find(target))):
            return found
        raise TocsinError(f"the graph has no edge from {source!r} to {target!r}")

    def _select(self, selection: Selection) -> list[int]:
        edges = self.draft.edges
        found = [edge for ends in selection.edges for edge in self._edges(*ends)]
        if selection.nodes or selection.kinds:
            kinds = dict.fromkeys(edge.kind for edge in edges if edge.kind)
            for kind in selection.kinds:
                if kind not in kinds:
                    raise TocsinError(unknown("edge kind", kind, kinds))
            nodes = {self.names.find(node) for node in selection.nodes}
            found += [
                place for place, e in enumerate(edges) if e.target in nodes or e.kind in selection.kinds
            ]
        return found

    def _apply_controls(self) -> None:
        edges = self.draft.edges
        for name, selection in self.file.controls.items():
            with _at(f"controls.{name}"):
                for place in self._select(selection):
                    edges[place] = edges[place]._replace(controls=(*edges[place].controls, name))
        with _at("undefendable"):
            for place in self._select(self.file.undefendable or Selection()):
                edges[place] = edges[place]._replace(sensitivity=0.0)

    def _apply_dependence(self) -> None:
        for place, each in enumerate(self.file.after):
            with _at(f"after[{place}]"):
                before, middle, end = each.path
                if self.names.find(middle) in self.draft.joins:
                    raise TocsinError(f"{middle!r} is an AND node, so no single edge comes before it")
                for first in self._edges(before, middle):
                    self.draft.after |= {
                        (first, second): each.probability for second in self._edges(middle, end)
                    }
