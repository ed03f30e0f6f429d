"""What a study knows, and what a method must do with it."""

from dataclasses import dataclass, field
from typing import Protocol

from tocsin.causal.models.model import Observations
from tocsin.causal.space import Setting
from tocsin.core.intervals import Estimate


@dataclass(frozen=True)
class Trial:
    """An experiment that was run. `stage` is its slice, or 0 for a total. An `se` of None is unknown."""

    number: int
    stage: int
    setting: Setting
    outcome: float
    se: float | None
    cost: float


@dataclass(frozen=True)
class Choice:
    """The best setting that has been tried in a stage, and the estimate of its outcome."""

    setting: Setting
    outcome: Estimate


@dataclass
class Knowledge:
    """`trials` is in order of time. `chosen` has a setting for each stage that is closed."""

    observations: Observations | None = None
    trials: list[Trial] = field(default_factory=list)
    chosen: list[Setting] = field(default_factory=list)

    @property
    def stage(self) -> int:
        return len(self.chosen)

    def current(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.stage == self.stage]


class Strategy(Protocol):
    """A method. It may cache, as long as its answers depend on the knowledge and its seed alone.

    A study makes a new one whenever the knowledge changes other than by a further trial or choice.
    """

    def propose(self, may_observe: bool) -> Setting | None:
        """The next trial, or None to observe."""

    def best(self) -> Choice:
        """Called only once the stage has a trial."""
