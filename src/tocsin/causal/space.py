"""The interventions of a problem, as points that a GP can work on.

A knob is a control, or for a total a control in one block of slices. A point is a `group`, whose bits say which
controls it sets, and a place `u` in the unit cube of knobs, which is 0 for the knobs that it leaves alone.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tocsin.causal.models.observations import level_of
from tocsin.causal.models.sets import Sets, effective, mis, pomis, subsets
from tocsin.causal.problem import Problem
from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.errors import TocsinError, unknown

MAX_SETS = 128
Setting = dict[str, Any]  # for each knob that is set, a number or the name of a level


def intervention_sets(problem: Problem, rule: str | None = None) -> Sets:
    """The sets to search.

    "auto" is every MIS, as a limit on a control's range can make any of them the best, and the set of all
    controls, in case the graph lacks an edge. If the MIS are too many, it takes only the POMIS.
    """
    names, chosen = tuple(problem.controls), rule or problem.sets
    if not isinstance(chosen, str):
        found = [tuple(name for name in names if name in each) for each in chosen]
    elif chosen == "all":
        found = subsets(names)
    elif chosen == "pomis":
        found = pomis(problem.graph, problem.target, names)
    else:
        found = mis(problem.graph, problem.target, names, lagged=problem.is_total)
        if chosen == "auto":
            crowded = len(found) >= MAX_SETS and not problem.is_total
            found = [*(pomis(problem.graph, problem.target, names) if crowded else found), names]
    return list(dict.fromkeys(found))


def parse_setting(pairs: Iterable[str]) -> Setting:
    """Read NAME=VALUE pairs. The word "none" sets nothing.

    >>> parse_setting(["X=1.5", "Z = -2"])
    {'X': '1.5', 'Z': '-2'}
    """
    setting: Setting = {}
    for pair in (pair for pair in pairs if pair != "none"):
        name, _, value = (part.strip() for part in pair.partition("="))
        if name in setting:
            raise TocsinError(f"found {name} twice; expected one value")
        if not name or not value or "=" in value:
            raise TocsinError(f"found {pair!r}; expected one NAME=VALUE, such as X=1.5, or none")
        setting[name] = value
    return setting


class Space:
    def __init__(self, problem: Problem, sets: Sets | None = None) -> None:
        self.problem = problem
        self.sets = intervention_sets(problem) if sets is None else sets
        self.names = list(problem.controls)
        self.groups = [self.group(each) for each in self.sets]
        spans = problem.spans
        self.knobs = {
            f"{name}@{span[0]}-{span[-1]}" if problem.is_total else name: (name, span)
            for name in self.names
            for span in spans
        }
        self.controls = [problem.controls[name] for name, _ in self.knobs.values()]
        self._bits = np.repeat(np.arange(len(self.names)), len(spans))
        self._steps = np.array([len(control.levels or [0]) - 1 for control in self.controls])
        self._cores: dict[int, int] = {}

    def group(self, names: Iterable[str]) -> int:
        return sum(1 << self.names.index(name) for name in set(names))

    def members(self, group: int) -> tuple[str, ...]:
        return tuple(name for bit, name in enumerate(self.names) if group >> bit & 1)

    def core(self, group: int) -> int:
        """The group less the controls that, by the graph, cannot reach the target."""
        if group not in self._cores:
            p = self.problem
            self._cores[group] = self.group(
                effective(p.graph, p.target, self.members(group), lagged=p.is_total)
            )
        return self._cores[group]

    def mask(self, groups: Ints | int) -> Bools:
        return np.asarray(np.asarray(groups)[..., None] >> self._bits & 1, bool)

    def cost(self, groups: Ints | int) -> Floats:
        """The sum over the controls that are set. A trial that sets none costs as much as the cheapest."""
        costs = np.array([control.cost for control in self.controls])
        return np.asarray(np.maximum(self.mask(groups) @ costs / len(self.problem.spans), costs.min()))

    def snap(self, groups: Ints | int, u: Floats) -> Floats:
        """The nearest places that are allowed."""
        u = np.clip(u, 0, 1)
        if self._steps.any():
            u = np.where(self._steps, np.round(u * self._steps) / np.maximum(self._steps, 1), u)
        return np.asarray(u * self.mask(groups))

    def uniform(self, group: int, unit: Floats) -> Floats:
        """Turn uniform numbers into places, with each level as likely as the next."""
        levels = np.floor(unit * (self._steps + 1)) / np.maximum(self._steps, 1)
        return self.snap(group, np.where(self._steps, levels, unit))

    def design(self, group: int, count: int, rng: np.random.Generator) -> Floats:
        """Up to `count` distinct places: a Latin hypercube, and corners, where optima often lie."""
        size, corners = len(self.knobs), count // 4
        cube = (rng.random((count - corners, size)).argsort(axis=0) + rng.random(size)) / (count - corners)
        places = [self.uniform(group, cube), self.snap(group, rng.random((corners, size)).round())]
        return np.unique(np.concatenate(places), axis=0)

    def values(self, group: int, u: Floats) -> dict[str, Any]:
        """The value of each knob that is set. `u` may hold many places, with the knobs along its last axis."""
        found = {}
        for j in np.flatnonzero(self.mask(group)):
            control, knob = self.controls[j], list(self.knobs)[j]
            if control.levels:
                found[knob] = np.array(control.numbers)[np.round(u[..., j] * self._steps[j]).astype(int)]
            else:
                found[knob] = np.interp(u[..., j], (0, 1), control.bounds)
        return found

    def setting(self, group: int, u: Floats) -> Setting:
        """As `values`, but to about a hundred-thousandth of each range, so that people can type it."""
        setting: Setting = {}
        for knob, value in self.values(group, u).items():
            control = self.problem.controls[self.knobs[knob][0]]
            low, high = control.bounds
            short = round(float(value), 5 - int(np.floor(np.log10(high - low))))
            setting[knob] = float(value) if control.levels else min(max(short, low), high) + 0.0
            if control.names:
                setting[knob] = control.names[int(value)]
        return setting

    def typed(self, setting: Mapping[str, Any]) -> Setting:
        """A user's setting, with each value as a float, or as the problem spells its level."""
        found: Setting = {}
        for knob, value in setting.items():
            if knob not in self.knobs:
                raise TocsinError(unknown("control", knob, self.knobs))
            names = self.problem.controls[self.knobs[knob][0]].names
            try:
                found[knob] = names[level_of(value, names)] if names else float(value)
            except ValueError:
                raise TocsinError(
                    f"found {knob}={value}; expected one NAME=VALUE, such as X=1.5, or none"
                ) from None
        return found

    def locate(self, setting: Mapping[str, Any]) -> tuple[int, Floats]:
        """The point of a typed setting, which is refused if the problem does not allow it."""
        group, u = self.group(self.knobs[knob][0] for knob in setting), np.zeros(len(self.knobs))
        for j in np.flatnonzero(self.mask(group)):
            control, knob = self.controls[j], list(self.knobs)[j]
            if knob not in setting:
                raise TocsinError(f"{knob} has no value; a control is set in every block, or in none")
            value, (low, high) = setting[knob], control.bounds
            if not (value in control.levels if control.levels else low <= value <= high):
                allowed = f"one of {list(control.levels)}" if control.levels else f"{low:g} to {high:g}"
                raise TocsinError(f"found {knob} = {value:g}; expected {allowed}")
            levels: Sequence[Any] = control.names or control.numbers
            u[j] = levels.index(value) / self._steps[j] if levels else (value - low) / (high - low)
        return group, u

    def schedule(self, settings: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """What is set in each slice, given a setting for each stage so far."""
        if not self.problem.is_total or not settings:
            return [dict(each) for each in settings]
        spans = [(*self.knobs[knob], value) for knob, value in settings[0].items()]
        return [{name: v for name, span, v in spans if t in span} for t in range(self.problem.slices)]
