"""From a file, and what the user adds to it, to a checked scenario."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tocsin.core.arrays import Bools
from tocsin.core.errors import TocsinError
from tocsin.core.files import AnyPath
from tocsin.invest.formats.detect import identify, naming, read_draft
from tocsin.invest.graph import START, AttackGraph, Draft, Kind, check_amount
from tocsin.invest.plants import PLANTS
from tocsin.invest.scenario import Defender, Scenario, reachable


def load_scenario(
    graph: AnyPath | Draft,
    *,
    sources: Sequence[str] = (),
    losses: Mapping[str, float] | None = None,
    budget: float | None = None,
    alpha: float | None = None,
    spread: float | None = None,
    kinds: Mapping[str, Kind] | None = None,
    per_node: bool = False,
    form: str | None = None,
    needs_budget: bool = True,
) -> Scenario:
    """Read a graph or a scenario in any format, or take a draft, or the example `scada` or `der`.

    The arguments outrank the file. With several defenders, `budget` is their total. Without
    `needs_budget` it may be missing, and is then 0, which `score` takes as whatever is spent.

    >>> load_scenario("scada", budget=20).defenders[0].budget
    10.0
    """
    if isinstance(graph, str) and graph in PLANTS and not Path(graph).is_file():
        if sources or losses or kinds or per_node:
            raise TocsinError(f"the example {graph} has its own sources, losses, chances and controls")
        return _adjusted(PLANTS[graph](), budget, alpha, spread)
    with naming("" if isinstance(graph, Draft) else graph):
        written, name, files = None, "graph", []
        if isinstance(graph, Draft):
            draft = replace(graph, notes=list(graph.notes))
        else:
            path = Path(graph)
            name, files = path.resolve().name, [path]
            form, data = identify(path, form)
            if form == "scenario":
                from tocsin.invest.formats.scenario_file import Written

                written = Written(data, path)
                kinds, per_node = written.kinds | dict(kinds or {}), per_node or written.file.per_node
                files += written.inputs
            draft = written.draft if written else read_draft(path, form, data)
        built = _with_sources(draft, sources).build(kinds, per_node=per_node)
        if np.isin(built.probability, (0, 1)).all():
            draft.notes.append("No edge has a chance below 1, so every attack succeeds until it is defended.")
        draft.notes += _kind_notes(draft, built)
        if written and written.file.defenders:
            if losses:
                raise TocsinError("the file gives each defender its losses, so leave out --loss")
            defenders = written.defenders(built)
        else:
            own = written.file if written else None
            if (amount := own.budget if own and budget is None else budget) is None and needs_budget:
                raise TocsinError("found no budget; give one with --budget")
            assets = losses or (own and own.losses) or _default_losses(draft, built)
            defenders = (Defender(assets, amount or 0.0, *((own.alpha, own.spread) if own else ())),)
        attacker = written.attacker(built) if written else None
        scenario = Scenario(built, defenders, attacker, name, tuple(draft.notes), _inputs(files))
        return _adjusted(scenario, budget, alpha, spread)


def _inputs(paths: list[Path]) -> tuple[Path, ...]:
    """MulVAL's two files are read whichever of them, or their folder, is named, and so is a folder's JSON."""
    beside = [
        file
        for path in paths
        for file in (path if path.is_dir() else path.parent).glob("[AaVv]*.[Cc][Ss][Vv]")
    ]
    collected = [file for path in paths if path.is_dir() for file in path.glob("*.json")]
    return (*paths, *collected, *(file for file in beside if file.stem.lower() in ("arcs", "vertices")))


def _adjusted(
    scenario: Scenario, budget: float | None, alpha: float | None, spread: float | None
) -> Scenario:
    if budget is not None and budget != scenario.budget:
        check_amount("budget", budget)
        floors = [each.spread for each in scenario.defenders]
        resized = zip(scenario.budgeted(budget).defenders, floors, strict=True)
        scenario = replace(scenario, defenders=tuple(replace(each, spread=floor) for each, floor in resized))
    changes = {key: value for key, value in (("alpha", alpha), ("spread", spread)) if value is not None}
    return scenario.having(**changes).check()


def _with_sources(draft: Draft, sources: Sequence[str]) -> Draft:
    if draft.start and not sources:
        labels = [draft.labels.get(node, node) for node in draft.sources]
        draft.notes.append(f"No source was named, so attacks start {draft.start}: {_some(labels)}.")
    draft.sources = list(sources) or draft.sources
    if not draft.sources and START not in draft.given:
        entered = {edge.target for edge in draft.edges} | set(draft.given)
        draft.sources = list(dict.fromkeys(edge.source for edge in draft.edges if edge.source not in entered))
        if not draft.sources:
            raise TocsinError("found no source; name where attacks start with --source")
        labels = [draft.labels.get(node, node) for node in draft.sources]
        draft.notes.append(f"No source was named, so attacks start where no edge leads: {_some(labels)}.")
    return draft


def _default_losses(draft: Draft, graph: AttackGraph) -> dict[str, float]:
    if draft.losses and set(draft.losses.values()) != {1.0}:
        return draft.losses
    reached = reachable(graph)
    goals = [node for node in draft.losses if reached[graph.node(node)]]
    if draft.losses and not goals:
        return draft.losses  # which the scenario's check refuses, with the reason
    assets = goals or _dead_ends(graph, reached)
    if not assets:
        raise TocsinError("found no asset; name one with --loss NODE=AMOUNT")
    labels = [graph.labels[graph.node(node)] for node in assets]
    draft.notes.append(f"No loss was given, so each goal counts 1: {_some(labels)}.")
    return dict.fromkeys(assets, 1.0)


def _dead_ends(graph: AttackGraph, reached: Bools) -> list[str]:
    """Where attacks end. Failing that, where they get stuck; and failing that, the loops that they end in."""
    live = reached[graph.tails] & reached[graph.heads] & (graph.probability > 0)
    links = coo_array(
        (np.ones(live.sum()), (graph.tails[live], graph.heads[live])), (len(reached), len(reached))
    )
    part = connected_components(links, connection="strong")[1]
    final = reached & ~np.isin(part, part[graph.tails[live & (part[graph.tails] != part[graph.heads])]])
    final[list(graph.sources)] = False
    plain = final & ~np.isin(np.arange(len(final)), graph.tails)
    return [graph.nodes[node] for node in np.flatnonzero(plain if plain.any() else final)]


def _kind_notes(draft: Draft, graph: AttackGraph) -> list[str]:
    """State the chances that the format's kinds of edge ended up with."""
    by_chance: dict[float, list[str]] = {}
    for (chance, kind), count in Counter(zip(graph.probability.tolist(), graph.kinds, strict=True)).items():
        if kind in draft.kinds:
            by_chance.setdefault(chance, []).append(f"{kind} ({count:,})")
    stated = "; ".join(
        f"{chance:g} for {', '.join(by_chance[chance])}" for chance in sorted(by_chance, reverse=True)
    )
    return [f"Chances by kind of edge, which --kind changes: {stated}."] * bool(stated)


def _some(names: list[str]) -> str:
    return ", ".join(names[:4]) + f" and {len(names) - 4:,} more" * (len(names) > 4)
