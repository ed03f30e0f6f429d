"""A problem from a file that may hold only a graph, and from what the user adds to it."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from tocsin.causal.models.drawings import drawing_text, is_drawing
from tocsin.causal.models.graph import CausalGraph
from tocsin.causal.models.observations import load_observations
from tocsin.causal.problem import Problem, load_problem, read_drawing
from tocsin.core.errors import TocsinError


def outline_problem(
    source: str, target: str | None = None, controls: Iterable[str] = (), data: Path | None = None
) -> Problem:
    """`controls` are written `X=0:1` or `X=off,on`. One that is only named takes the range that `data` shows.

    A drawing's target is its outcome, or else its only last effect, and its controls are its exposures.
    """
    given = dict(map(_control, controls))
    if not (Path(source).is_file() and is_drawing(drawing_text(Path(source)))):
        problem = load_problem(source)
        added = {name: own or _observed_range(name, data, source) for name, own in given.items()}
        return problem.changed(target=target, controls=problem.model_dump()["controls"] | added)
    drawing = read_drawing(source)
    graph = CausalGraph(drawing.edges, drawing.variables)
    causes = {cause for name in graph.variables for cause in graph.causes(name)}
    targets = [target] if target else drawing.outcomes or [v for v in graph.variables if v not in causes]
    if len(targets) != 1:
        raise TocsinError(f"the target could be {' or '.join(targets[:9])}; name one with --target", source)
    if not (given := given or dict.fromkeys(drawing.exposures)):
        raise TocsinError(
            "this graph marks no exposure; say what you can set, as in --control X=0:1 or --control X=off,on",
            source,
        )
    graph.check(given, "--control")
    ranges = {name: own or _observed_range(name, data, source) for name, own in given.items()}
    return load_problem({"graph": source, "target": targets[0], "controls": ranges})


def _control(text: str) -> tuple[str, Any]:
    name, _, rest = (part.strip() for part in text.partition("="))
    parts = [part.strip() for part in re.split("[:,]", rest)] if rest else []
    try:
        values: list[Any] = [float(part) for part in parts]
    except ValueError:
        values = parts
    if rest and (len(values) < 2 or (":" in rest and (len(values) > 2 or values is parts))):
        raise TocsinError(f"found {text!r}; expected NAME=LOW:HIGH, or NAME=A,B,C", place="--control")
    return name, values if ":" in rest else {"levels": values} if rest else None


def _observed_range(name: str, data: Path | None, source: str) -> Any:
    if data is None:
        raise TocsinError(
            f"{name} has no range; give one, as in --control {name}=0:1, or give --data", source
        )
    values = load_observations(data, [name])[name]
    seen = np.unique(values[np.isfinite(values)]).tolist()
    return {"levels": seen} if len(seen) <= 10 and all(v % 1 == 0 for v in seen) else [seen[0], seen[-1]]
