"""The attack graphs of mal-toolbox.

A step is one control. A defence that is off is a fact, and spending on it makes it likelier to hold. A fact never
lets the attacker in. It can only spare them a step that an AND step would otherwise need, such as a bypass.
"""
# ruff: noqa: RUF012 (pydantic copies its defaults)

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from tocsin.core.config import validate
from tocsin.core.errors import TocsinError, unknown
from tocsin.invest.formats.fields import flag, number
from tocsin.invest.formats.foreign import Foreign
from tocsin.invest.graph import FACTS, Draft, Edge

_LINK = (1.0, 0.0, "link")


class _MalStep(Foreign):
    id: str
    type: str
    name: str
    asset: str = ""
    ttc: dict[str, Any] | None = None
    children: dict[str, Any] = {}
    tags: list[str] | str = []
    defense_status: float | None = None
    existence_status: str | bool | None = None


class _MalAttacker(Foreign):
    entry_points: dict[str, Any] = {}


class _Mal(Foreign):
    attack_steps: dict[str, _MalStep] | list[_MalStep]
    attackers: dict[str, _MalAttacker] | list[_MalAttacker] = {}


def from_mal(data: object) -> Draft:
    model = validate(data, _Mal)
    listed = list(model.attack_steps.values()) if isinstance(model.attack_steps, dict) else model.attack_steps
    attackers = model.attackers.values() if isinstance(model.attackers, dict) else model.attackers
    names = {step.id: f"{step.asset}:{step.name}" if step.asset else step.name for step in listed}
    parents: dict[str, list[str]] = defaultdict(list)
    for step in listed:
        for child in step.children:
            if child not in names:
                raise TocsinError(f"it leads to step {child}, which the file lacks", place=names[step.id])
            parents[names[child]].append(names[step.id])
    draft = _Builder({names[step.id]: step for step in listed}, parents).draft
    draft.sources = [names.get(key, key) for each in attackers for key in each.entry_points]
    return draft


class _Builder:
    def __init__(self, steps: dict[str, _MalStep], parents: dict[str, list[str]]) -> None:
        self.steps, self.parents = steps, parents
        self.facts = {name: _condition(s, name) for name, s in steps.items() if s.type not in ("and", "or")}
        taken = [name for name in steps if name not in self.facts]
        self.draft = Draft(labels={name: name for name in (FACTS, *taken)}, given=[FACTS])
        self.spared = {name for name, edge in self.facts.items() if edge.probability}
        while more := {name for name in taken if name not in self.spared and self._follows_from_facts(name)}:
            self.spared |= more
        self.waiting: list[str] = []
        for name in taken:
            self._add_step(name)
        for name in self.waiting:  # it grows
            self._add_needless(name)
        if idle := len(self.facts.keys() - self.draft.labels.keys()):
            self.draft.notes.append(
                f"Defences and existence checks that no AND step rests on, {idle:,} in all, block nothing."
            )

    def _follows_from_facts(self, name: str) -> bool:
        met = [parent in self.spared for parent in self.parents[name]]
        return any(met) and (self.steps[name].type == "or" or all(met))

    def _needless(self, name: str) -> str:
        """The node that holds when facts alone spare the attacker this step, or this is a fact."""
        node = name if name in self.facts else f"{name} (needless)"
        if node not in self.draft.labels:
            self.draft.labels[node] = f"{name} is off" if self.steps[name].type == "defense" else node
            self.waiting.append(name)
        return node

    def _needed(self, name: str) -> str:
        """The node that holds once an AND step need not wait for this parent."""
        if name in self.facts:
            return self._needless(name)
        node = f"{name} (done or needless)" if name in self.spared else name
        if node not in self.draft.labels:
            self.draft.labels[node] = node
            self.draft.edges += [Edge(way, node, *_LINK) for way in (name, self._needless(name))]
        return node

    def _add_step(self, name: str) -> None:
        step, parents, edges = self.steps[name], self.parents[name], self.draft.edges
        own = (
            _LINK
            if "hidden" in step.tags and not step.ttc
            else (_success(step.ttc), None, step.name, (name,))
        )
        ways = [parent for parent in parents if parent not in self.facts]
        if step.type == "or":
            edges += [Edge(way, name, *own) for way in ways]
        elif ways:
            needs = [self._needed(parent) for parent in parents]
            if name in self.spared:  # the attacker still has to come from somewhere
                needs.append(f"{name} (approached)")
                edges += [Edge(way, needs[-1], *_LINK) for way in ways]
            # An AND step is taken once, so one of its edges bears its chance and its control.
            edges += [Edge(need, name, *(_LINK if place else own)) for place, need in enumerate(needs)]
            self.draft.joins.add(name)

    def _add_needless(self, name: str) -> None:
        if name in self.facts:
            self.draft.edges.append(self.facts[name])
            return
        node, reasons = self._needless(name), [each for each in self.parents[name] if each in self.spared]
        self.draft.edges += [Edge(self._needless(reason), node, *_LINK) for reason in reasons]
        if self.steps[name].type == "and":
            self.draft.joins.add(node)


def _condition(step: _MalStep, name: str) -> Edge:
    if step.type == "defense":
        holds = (_success(step.ttc) or 0.0) if step.defense_status is None else step.defense_status
        return Edge(FACTS, name, 1 - holds, None, step.name, (name,))
    if step.type not in ("exist", "notExist"):
        raise TocsinError(
            unknown("type", step.type, ["or", "and", "defense", "exist", "notExist"]), place=name
        )
    met = flag(step.existence_status, place=f"{name}, existence_status") == (step.type == "exist")
    return Edge(FACTS, name, float(met), 0.0, "link")


def _success(ttc: Mapping[str, Any] | None) -> float | None:
    """The chance in a time to compromise, if it states one. Time itself is no part of the model."""
    if not isinstance(ttc, Mapping):
        return None
    if ttc.get("type") == "multiplication":
        left, right = _success(ttc.get("lhs")), _success(ttc.get("rhs"))
        return right if left is None else left if right is None else left * right
    name = str(ttc.get("name"))
    if name == "Bernoulli" and isinstance(ttc.get("arguments"), list) and ttc["arguments"]:
        return number(ttc["arguments"][0], "chance", "ttc")
    return (
        0.5 if name.endswith("AndUncertain") else {"Enabled": 1.0, "Disabled": 0.0, "Infinity": 0.0}.get(name)
    )
