"""The problem file: a graph, a target and controls, and for a simulated problem its equations."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from tocsin.causal.models.drawings import Drawing, drawing_text, is_drawing, parse_drawing
from tocsin.causal.models.equations import structural_model
from tocsin.causal.models.graph import CausalGraph
from tocsin.causal.models.model import Normal, StructuralModel
from tocsin.causal.models.sets import MAX_CONTROLS
from tocsin.core.config import Config, validate
from tocsin.core.config.documents import read_config
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.examples import EXAMPLES

MAX_SLICES = 200
MAX_KNOBS = 24  # controls times blocks
SET_RULES = ("auto", "mis", "pomis", "all")


class Control(Config):
    """A range, which may be written [low, high], or a list of levels: numbers, or names.

    Models and equations see a name as its place in the list, from 0.
    """

    low: float | None = None
    high: float | None = None
    levels: Annotated[tuple[Any, ...], Field(min_length=2, max_length=1000)] | None = None
    cost: float = Field(1.0, gt=0)

    @field_validator("levels")
    @classmethod
    def _numbers_or_names(cls, given: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        for level in given or ():
            if (
                not isinstance(level, str | int | float)
                or level in ("", math.inf, -math.inf)
                or level != level
            ):
                raise ValueError(f"found the level {level!r}; expected a number or a name")
        if given and any(isinstance(level, str | bool) for level in given):
            return tuple(str(level).lower() if isinstance(level, bool) else str(level) for level in given)
        return given and tuple(map(float, given))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.levels is None:
            if self.low is None or self.high is None or self.low >= self.high:
                raise ValueError("expected `low` below `high`, or else `levels`")
        elif self.low is not None or self.high is not None or len(set(self.levels)) < len(self.levels):
            raise ValueError("expected levels that all differ, and no `low` or `high` beside them")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return self.levels if self.levels and isinstance(self.levels[0], str) else ()

    @property
    def numbers(self) -> list[float]:
        """The levels as a model sees them, in rising order."""
        return sorted(map(float, range(len(self.names)) or self.levels or ()))

    @property
    def bounds(self) -> tuple[float, float]:
        ends = self.numbers or (self.low or 0.0, self.high or 0.0)
        return min(ends), max(ends)


class Observing(Config):
    """The offer to observe `series` more at this cost, up to `most` times."""

    cost: float = Field(gt=0)
    series: int = Field(10, ge=3, le=10_000)
    most: int = Field(5, ge=1, le=100)


class Noise(Config):
    sd: float = Field(1.0, ge=0)
    mean: float = 0.0


class Simulation(Config):
    """A world to try methods in. A trial is the mean of `runs` noisy runs, or with 0 is run without noise."""

    equations: dict[str, str | float | list[str | float]]
    noise: Annotated[float, Field(ge=0)] | dict[str, Annotated[float, Field(ge=0)] | Noise] = 1.0
    hidden: tuple[str, ...] = ()
    series: int = Field(10, ge=0, le=100_000)
    missing: tuple[int, ...] = ()
    runs: int = Field(0, ge=0, le=100_000)

    def model(self, slices: int) -> StructuralModel:
        noise: Any = self.noise
        if isinstance(noise, dict):
            noise = {name: Normal(n.sd, n.mean) if isinstance(n, Noise) else n for name, n in noise.items()}
        return structural_model(self.equations, slices=slices, noise=noise, hidden=self.hidden)


class Problem(Config):
    """What to optimise. Without `edges`, the graph is that of the simulation's equations."""

    target: str
    controls: dict[str, Control] = Field(min_length=1, max_length=MAX_CONTROLS)
    edges: tuple[str, ...] | None = Field(None, max_length=2000)
    variables: tuple[str, ...] | None = None
    goal: Literal["minimise", "maximise"] = "minimise"
    slices: int = Field(1, ge=1, le=MAX_SLICES)
    objective: Literal["greedy", "total"] = "greedy"
    blocks: int = Field(3, ge=1)
    sets: str | tuple[tuple[str, ...], ...] = "auto"
    observe: Observing | None = None
    simulation: Simulation | None = None

    @field_validator("controls", mode="before")
    @classmethod
    def _ranges(cls, given: object) -> object:
        if not isinstance(given, Mapping):
            return given
        full = dict(given)
        for name, own in given.items():
            if isinstance(own, list | tuple):
                ends = len(own) == 2 and not any(isinstance(end, str | bool) for end in own)
                full[name] = {"low": own[0], "high": own[1]} if ends else {"levels": own}
        return full

    @field_validator("goal", mode="before")
    @classmethod
    def _either_spelling(cls, given: object) -> object:
        return given.replace("mize", "mise") if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        for graph in [self.graph, *([self.simulation.model(self.slices).graph] if self.simulation else [])]:
            graph.check([self.target], "target")
            graph.check(self.controls, "controls")
            graph.check(self.graph.variables, "edges")
        if self.target in self.controls:
            raise TocsinError(f"the target {self.target} cannot also be a control", place="controls")
        if (knobs := len(self.controls) * len(self.spans)) > MAX_KNOBS:
            raise TocsinError(
                f"found {knobs} controls times blocks; the limit is {MAX_KNOBS}", place="blocks"
            )
        if self.simulation and (bad := [t for t in self.simulation.missing if not 0 <= t < self.slices]):
            raise TocsinError(
                f"found slice {bad[0]}; expected 0 to {self.slices - 1}", place="simulation.missing"
            )
        self._check_sets()
        return self

    def _check_sets(self) -> None:
        if not isinstance(self.sets, str):
            if not self.sets:
                raise TocsinError("found no sets; expected some, such as [[X], [X, Z]]", place="sets")
            for name in (name for each in self.sets for name in each if name not in self.controls):
                raise TocsinError(unknown("control", name, self.controls), place="sets")
        elif self.sets not in SET_RULES:
            raise TocsinError(unknown("rule", self.sets, SET_RULES), place="sets")
        elif self.sets == "pomis" and self.is_total:
            raise TocsinError("pomis holds for one slice at a time; for a total, use mis", place="sets")

    @cached_property
    def graph(self) -> CausalGraph:
        if self.edges is None:
            if self.simulation is None:
                raise TocsinError("the key 'edges' is missing; list them, as in [X -> Z, Z -> Y]")
            return self.simulation.model(self.slices).graph
        try:
            return CausalGraph(self.edges, self.variables)
        except TocsinError as error:
            raise TocsinError(error.message, place="edges") from None

    @property
    def is_total(self) -> bool:
        return self.objective == "total" and self.slices > 1

    @property
    def stages(self) -> int:
        """How many choices are made in turn: one a slice, or one for the whole horizon."""
        return 1 if self.is_total else self.slices

    @property
    def spans(self) -> list[range]:
        """The blocks of slices in which a schedule for the total is constant."""
        slices, count = (self.slices, min(self.blocks, self.slices)) if self.is_total else (1, 1)
        return [range(slices * block // count, slices * (block + 1) // count) for block in range(count)]

    @property
    def sign(self) -> float:
        """What turns an outcome into a loss."""
        return 1.0 if self.goal == "minimise" else -1.0

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """The names of the levels, for the controls that have any."""
        return {name: control.names for name, control in self.controls.items() if control.names}

    def coded(self, setting: Mapping[str, Any]) -> dict[str, Any]:
        """One slice's setting, with each name of a level as its number."""
        return {k: float(self.levels[k].index(v)) if isinstance(v, str) else v for k, v in setting.items()}

    def changed(self, **changes: object) -> "Problem":
        """A checked copy. A change of None is no change."""
        return validate(self.model_dump() | {k: v for k, v in changes.items() if v is not None}, Problem)


ProblemSource = Problem | Mapping[str, Any] | str | PathLike[str]


def example_names() -> list[str]:
    return sorted(path.stem for path in (EXAMPLES / "causal").glob("*.yaml"))


def load_problem(source: ProblemSource, *, others: Iterable[str] = ()) -> Problem:
    """Read a file, a built-in problem's name or a dict. `others` are further names for an error to offer."""
    if isinstance(source, Problem):
        return source
    if isinstance(source, Mapping):
        return validate(_with_drawing(source, Path()), Problem)
    path = Path(source)
    if not path.is_file() and str(source) in example_names():
        path = EXAMPLES / "causal" / f"{source}.yaml"
    if not path.exists() and not path.suffix:
        raise TocsinError(unknown("problem", str(source), [*example_names(), *others]) + ", or a file")
    if is_drawing(drawing_text(path)):
        raise TocsinError(
            "found a graph alone. Name it under `graph` in a problem file, beside the target and the controls; "
            "or give it to: tocsin study new",
            path,
        )
    return validate(_with_drawing(read_config(path), path.parent), Problem, path)


def read_drawing(source: str | PathLike[str], folder: Path = Path()) -> Drawing:
    """From DAGitty's text or DOT, or from a file that holds one."""
    file = None if is_drawing(str(source)) else folder / source
    try:
        return parse_drawing(drawing_text(file) if file else str(source))
    except TocsinError as error:
        raise TocsinError(error.message, file, error.place) from None


def _with_drawing(data: object, folder: Path) -> object:
    """`graph`, or `edges` given as one text, stands for the edges and variables of a drawing."""
    keys = [
        key
        for key in ("graph", "edges")
        if isinstance(data, Mapping) and isinstance(data.get(key), str | PathLike)
    ]
    if not keys or not isinstance(data, Mapping):
        return data
    drawing, rest = read_drawing(data[keys[0]], folder), {k: v for k, v in data.items() if k != keys[0]}
    marked = {"target": drawing.outcomes[0]} if len(drawing.outcomes) == 1 else {}
    return {
        **marked,
        "variables": drawing.variables,
        **rest,
        "edges": [*drawing.edges, *rest.get("edges", ())],
    }
