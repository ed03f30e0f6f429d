"""Ask and tell: the study suggests, you run the experiment, and the study learns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from tocsin.causal.fitting import check_enough
from tocsin.causal.journal import Event, append_events, read_events
from tocsin.causal.methods.registry import make_strategy, method_space, most_trials
from tocsin.causal.models.observations import LARGEST, ObservationSource, load_observations
from tocsin.causal.problem import ProblemSource, load_problem
from tocsin.causal.records import Choice, Knowledge, Strategy, Trial
from tocsin.causal.space import Setting
from tocsin.core.errors import TocsinError
from tocsin.core.files import AnyPath
from tocsin.core.intervals import Estimate
from tocsin.core.seeds import generator


@dataclass(frozen=True)
class Suggestion:
    """A trial to run, or a request to observe `series` more. `schedule` has what to set in each slice so far."""

    kind: Literal["trial", "observe"]
    stage: int
    setting: Setting
    schedule: list[Setting]
    cost: float
    series: int = 0


class Study:
    """With a `path`, each change is on disk before its call returns, and `Study.open` carries on from there.

    >>> study = Study({"edges": ["X -> Y"], "target": "Y", "controls": {"X": [0, 1]}})
    >>> for _ in range(8):
    ...     x = study.ask().setting.get("X", 1.0)
    ...     _ = study.tell((x - 0.3) ** 2, se=0)
    >>> round(study.best().setting["X"], 1)
    0.3
    """

    def __init__(
        self,
        problem: ProblemSource,
        observations: ObservationSource | None = None,
        *,
        method: str = "dcbo",
        seed: int = 0,
        path: AnyPath | None = None,
    ) -> None:
        self.problem, self.method, self.seed = load_problem(problem), method, seed
        generator(seed)  # refuses a bad seed now, and not at the first question
        self.space = method_space(self.problem, method)
        self.known = Knowledge()
        self.choices: list[Choice] = []
        self.pending: Suggestion | None = None
        self.path: Path | None = None
        self.cost = 0.0
        self._told = self._requests = self._in_stage = 0
        self._strategy: Strategy | None = make_strategy(method, self.space, self.known, seed)
        start = {"problem": self.problem.model_dump(exclude_none=True), "method": method, "seed": seed}
        self._events: list[Event] = [("start", start)]
        if observations is not None:
            self.observe(observations)
        if path is not None:
            self.save(path)

    @classmethod
    def open(cls, path: AnyPath) -> Self:
        (_, start), *events = read_events(path)
        study = cls(start["problem"], method=start["method"], seed=start["seed"])
        for kind, body in events:
            study._record(kind, body)
        study.path = Path(path).absolute()
        return study

    def save(self, path: AnyPath) -> None:
        """Write the study to a new file, and keep that file up to date from now on."""
        append_events(path, 0, self._events)
        self.path = Path(path).absolute()

    @property
    def trials(self) -> tuple[Trial, ...]:
        return tuple(self.known.trials)

    @property
    def stage(self) -> int:
        """The slice being decided. A total has one stage."""
        return self.known.stage

    @property
    def finished(self) -> bool:
        return self.stage == self.problem.stages

    @property
    def schedule(self) -> list[Setting]:
        """What to set in each slice: the choices made, and then the best trial of the open stage, if any."""
        return self.space.schedule([*self.known.chosen, *([self.best().setting] if self._in_stage else [])])

    def ask(self, *, may_observe: bool = True) -> Suggestion:
        """What to do next. The answer stays the same until something is told."""
        if self.pending is None or (self.pending.kind == "observe" and not may_observe):
            self._check_room()
            offer = self.problem.observe
            may_observe = may_observe and offer is not None and self._requests < offer.most
            self._record("ask", {"setting": self._method().propose(may_observe)})
        assert self.pending is not None
        return self.pending

    def tell(
        self, outcome: float, *, se: float | None = None, setting: Mapping[str, Any] | None = None
    ) -> Trial:
        """Record the outcome of the suggested trial, or of a `setting` of your own.

        `se` is the outcome's standard error: 0 if it is exact. Without it, the noise is learned.
        """
        self._check_room()
        if setting is None:
            if self.pending is None or self.pending.kind != "trial":
                raise TocsinError("no trial is waiting for an outcome; ask for one, or say what you set")
            setting = self.pending.setting
        if not abs(outcome) <= LARGEST:
            raise TocsinError(f"found the outcome {outcome}; expected a finite number, up to {LARGEST:g}")
        if se is not None and not 0 <= se <= LARGEST:
            raise TocsinError(f"found the standard error {se}; expected a finite number from 0 up")
        values = self.space.typed(setting)
        cost = float(self.space.cost(self.space.locate(values)[0]))
        error = None if se is None else float(se)
        self._record("trial", {"setting": values, "outcome": float(outcome), "se": error, "cost": cost})
        return self.known.trials[-1]

    def observe(self, observations: ObservationSource) -> None:
        """Add series in which nothing was set: a table, or an array for each variable."""
        graph, old = self.problem.graph, self.known.observations
        new = load_observations(observations, graph.variables, self.problem.slices, self.problem.levels)
        for kind, body in self._events:
            if kind == "observe" and _same(body["data"], new) and np.nanstd(new[self.problem.target]) > 0:
                file = None if isinstance(observations, Mapping) else observations
                raise TocsinError("the study already has these observations; give only new ones", file)
        joined = load_observations(_join(old, new), graph.variables, self.problem.slices)
        check_enough(graph.leading_to(self.problem.target), joined)
        self._record("observe", {"data": new})

    def forget(self, number: int) -> None:
        """Strike out a trial of the open stage, such as one that was mistyped. The file keeps a record of it."""
        if number not in (numbers := [trial.number for trial in self.known.current()]):
            held = ", ".join(map(str, numbers[-20:])) or "none"
            raise TocsinError(f"the open slice has no trial {number}; it has {held}")
        self._record("forget", {"number": number})

    def best(self) -> Choice:
        """The best setting tried in the open stage, or once the study is finished, the last choice."""
        if self.finished:
            return self.choices[-1]
        if not self._in_stage:
            raise TocsinError(f"slice {self.stage} has no trial yet")
        return self._method().best()

    def advance(self) -> Choice:
        """Settle on the best setting of this stage, and move on to the next."""
        self._check_open()
        best = self.best()
        se = None if math.isnan(best.outcome.se) else best.outcome.se
        self._record("advance", {"setting": best.setting, "mean": best.outcome.mean, "se": se})
        return best

    def _method(self) -> Strategy:
        if self._strategy is None:
            self._strategy = make_strategy(self.method, self.space, self.known, self.seed)
        return self._strategy

    def _check_open(self) -> None:
        if self.finished:
            raise TocsinError("the study is finished: every slice has its choice", self.path)

    def _check_room(self) -> None:
        self._check_open()
        if self._in_stage >= most_trials(self.method):
            raise TocsinError(
                f"this slice has {self._in_stage:,} trials, the limit for {self.method}; move on"
            )

    def _record(self, kind: str, body: dict[str, Any]) -> None:
        """The only way that a study changes, whether live or on being opened."""
        if self.path is not None:
            append_events(self.path, len(self._events), [(kind, body)])
        self._events.append((kind, body))
        known, pending, self.pending = self.known, self.pending, None
        if kind == "ask":
            self.pending = self._suggestion(body["setting"])
        elif kind == "trial":
            self._told, self._in_stage = self._told + 1, self._in_stage + 1
            known.trials.append(Trial(self._told, self.stage, **body))
            self.cost += body["cost"]
        elif kind == "advance":
            se = math.nan if body["se"] is None else body["se"]
            self.choices.append(Choice(body["setting"], Estimate(body["mean"], se)))
            known.chosen.append(body["setting"])
            self._in_stage = 0
        elif kind == "observe":
            known.observations, self._strategy = _join(known.observations, body["data"]), None
            if pending and pending.kind == "observe":
                self.cost, self._requests = self.cost + pending.cost, self._requests + 1
            else:
                self.pending = pending  # its experiment may be under way
        else:
            struck = next(trial for trial in known.trials if trial.number == body["number"])
            known.trials.remove(struck)
            self.cost, self._in_stage = self.cost - struck.cost, self._in_stage - 1
            self.pending, self._strategy = pending, None

    def _suggestion(self, setting: Setting | None) -> Suggestion:
        if setting is None:
            assert self.problem.observe is not None
            return Suggestion(
                "observe", self.stage, {}, [], self.problem.observe.cost, self.problem.observe.series
            )
        cost = float(self.space.cost(self.space.group(self.space.knobs[knob][0] for knob in setting)))
        return Suggestion(
            "trial", self.stage, setting, self.space.schedule([*self.known.chosen, setting]), cost
        )


def _join(old: Mapping[str, Any] | None, new: Mapping[str, Any]) -> dict[str, Any]:
    arrays = {name: np.array(values, np.float64) for name, values in new.items()}
    return arrays if old is None else {name: np.concatenate([old[name], arrays[name]]) for name in arrays}


def _same(stored: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    return all(np.array_equal(np.array(stored[name], np.float64), new[name], equal_nan=True) for name in new)
