"""Team files, and the analysts that a simulation asks: simulated ones, or a replay of recorded answers."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Protocol, Self

import numpy as np
from pydantic import ConfigDict, Field, field_validator, model_validator

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.config import Config, load_config
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.files import AnyPath
from tocsin.core.seeds import generator
from tocsin.triage.consensus.answers import DECLINED

MAX_ANALYSTS = 1000
Share = Annotated[float, Field(ge=0, le=1)]


class Analyst(Config):
    """`accuracy` and `declines` are a number, or a map from class to number in which `default` stands for the rest.

    Each item of a class closes the share `learning` of the gap between the accuracy on it and `ceiling`. An
    item whose label is shown afterwards closes the share `from_feedback` as well.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str = Field(min_length=1, max_length=100)
    cost: float = Field(default=1.0, gt=0)
    accuracy: Share | dict[str, Share] | None = None
    declines: Share | dict[str, Share] = 0.0
    learning: Share = 0.0
    from_feedback: Share = 0.0
    ceiling: Share = 0.98

    @field_validator("accuracy", "declines", mode="before")
    @classmethod
    def _classes_are_text(cls, value: object) -> object:
        return {str(key): each for key, each in value.items()} if isinstance(value, Mapping) else value


class Team(Config):
    analysts: list[Analyst] = Field(min_length=1, max_length=MAX_ANALYSTS)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if twice := [name for name in self.names if self.names.count(name) > 1]:
            raise ValueError(f"two analysts are called {twice[0]!r}")
        return self

    @property
    def names(self) -> list[str]:
        return [analyst.name for analyst in self.analysts]

    @property
    def costs(self) -> Floats:
        return np.array([analyst.cost for analyst in self.analysts])

    def by_class(self, key: str, classes: Sequence[str]) -> Floats:
        """`accuracy` or `declines`, by analyst and class."""
        rows = []
        for number, analyst in enumerate(self.analysts):
            given, place = getattr(analyst, key), f"analysts[{number}].{key}"
            if given is None:
                raise TocsinError("a simulated analyst needs an accuracy", place=place)
            values = given if isinstance(given, dict) else {"default": given}
            if strange := [
                name for name in values if name.lower() not in {"default", *map(str.lower, classes)}
            ]:
                raise TocsinError(unknown("class", strange[0], [*classes, "default"]), place=place)
            values = {name.lower(): value for name, value in values.items()}
            rest = values.get("default", 0.0 if key == "declines" else None)
            rows.append([values.get(name.lower(), rest) for name in classes])
            if None in rows[-1]:
                missing = classes[rows[-1].index(None)]
                raise TocsinError(f"no value for the class {missing!r}; add it, or a `default`", place=place)
        return np.array(rows, dtype=np.float64)


def load_team(path: AnyPath) -> Team:
    return load_config(path, Team)


class Crowd(Protocol):
    """Whoever answers in a simulation. `allowed[item, analyst]` says who can be asked what."""

    allowed: Bools

    def ask(self, item: int, analyst: int, feedback: bool) -> int:
        """A class, or -1 for a refusal. With `feedback`, the analyst is shown the label afterwards."""


class SimulatedCrowd:
    """Errors are uniform. The luck of each pair is fixed by the seed, so strategies meet the same team."""

    def __init__(self, team: Team, classes: Sequence[str], truth: Ints, seed: int) -> None:
        self.team, self.truth, self.classes, self._seed = team, truth, len(classes), seed
        self.accuracy = team.by_class("accuracy", classes)
        self.declines = team.by_class("declines", classes)
        self.allowed = np.ones((len(truth), len(team.analysts)), bool)
        self._luck: dict[int, Floats] = {}

    def ask(self, item: int, analyst: int, feedback: bool = False) -> int:
        if analyst not in self._luck:
            self._luck[analyst] = generator(self._seed, "analyst", analyst).random((len(self.truth), 3))
        mood, skill, slip = self._luck[analyst][item]
        truth, person = int(self.truth[item]), self.team.analysts[analyst]
        if mood < self.declines[analyst, truth]:
            return DECLINED
        accuracy = self.accuracy[analyst, truth]
        kept = (1 - person.learning) * (1 - person.from_feedback * feedback)
        self.accuracy[analyst, truth] += max(0, person.ceiling - accuracy) * (1 - kept)
        return truth if skill < accuracy else (truth + 1 + int(slip * (self.classes - 1))) % self.classes


class ReplayedCrowd:
    """`recorded[item, analyst]` is the answer that was given, -1 for a refusal, or -2 if there is none."""

    def __init__(self, recorded: Ints) -> None:
        self.recorded = recorded
        self.allowed = recorded >= DECLINED

    def ask(self, item: int, analyst: int, feedback: bool = False) -> int:
        return int(self.recorded[item, analyst])
