"""The policy file: what was learned, when to act, and how well that held up."""

from collections.abc import Mapping
from functools import partial
from os import PathLike
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, SerializeAsAny, field_validator, model_validator

from tocsin.core.config import Config, validate
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.files import load_versioned, save_versioned
from tocsin.identify.counts import CountModel
from tocsin.identify.evidence import KINDS
from tocsin.respond.draws import RandomThreshold
from tocsin.respond.policy.migration import policy_from_1
from tocsin.respond.policy.tuning import Mute, Tuning
from tocsin.respond.scope import SCOPES

KIND, VERSION = "policy", 2
MAX_RUNGS = 8

ActionName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,31}$")]


class Rate(Config):
    """False incidents a week, the 95% interval of that rate on later logs, and the incidents in the replay."""

    per_week: NonNegativeFloat
    low: NonNegativeFloat
    high: NonNegativeFloat
    replayed: int
    extrapolated: bool


class Rung(Config):
    """An action, taken when the log-odds of an intrusion reach the threshold."""

    action: ActionName
    log_odds: float
    false_alarms: Rate


class Span(Config):
    """A stretch of a site's logs."""

    site: str
    start: str
    end: str


class Learned(Span):
    events: int


class Suspected(Span):
    """An episode that stood far out from the rest, and was not taken for quiet time."""

    source: str | None = None
    signatures: list[str] = Field(default_factory=list)


class Noisy(Config):
    """A rule's alerts in quiet time, and the host that had most of them, with its share."""

    signature: str
    alerts: int
    hosts: int
    top_host: str | None
    top_share: NonNegativeFloat


class Calibration(Config):
    """What the thresholds rest on."""

    budget_per_week: PositiveFloat | None
    quiet_weeks: NonNegativeFloat
    learned_from: list[Learned]
    intrusions: int
    labels_used: str
    count_method: str
    suspected: list[Suspected]
    noisiest: list[Noisy] = Field(default_factory=list)
    migrated: bool = False
    """The thresholds were calibrated under the evidence of an earlier format."""


class Stopping(Config):
    """The stopping model that gave the thresholds, and bounds on its value. They hold under that model only."""

    false_stop_cost: PositiveFloat
    lower_bound: float
    upper_bound: float
    levels: list[float]
    model: dict[str, Any]


class Watched(Config):
    """A scope's model of each kind of evidence."""

    shift: float = 0
    """Added to the log-odds of every threshold."""
    extra_drift: NonNegativeFloat = 0
    """Evidence that a step takes away, beyond the usual, because quiet time brings this scope so much."""
    gains: dict[str, PositiveFloat] = Field(default_factory=dict)
    """Per source: the factor on the evidence of each service that was learned, and under `*`, of any other."""
    evidence: dict[str, SerializeAsAny[Config]]

    @field_validator("evidence", mode="before")
    @classmethod
    def _of_their_kinds(cls, evidence: Any) -> Any:
        if not isinstance(evidence, Mapping):
            return evidence
        for kind in set(evidence) - set(KINDS):
            raise ValueError(unknown("kind of evidence", kind, KINDS))
        return {kind: validate(model, KINDS[kind].Model) for kind, model in evidence.items()}


class Models(Config):
    """The models of the baselines, and an equilibrium policy's draws."""

    counts: dict[str, Any] | None = None
    cusum_allowance: PositiveFloat | None = None
    lottery: RandomThreshold | None = None


class Policy(Config):
    """Everything that `backtest` and `watch` need. See docs/reference/respond.md for each key."""

    per: str
    model: Literal["signatures", "count-model", "sources"]
    ladder: list[Rung] = Field(min_length=1, max_length=MAX_RUNGS)
    block_seconds: PositiveFloat
    onset: float = Field(gt=0, lt=1)
    muted: list[str | Mute] = Field(default_factory=list)
    always: list[str] = Field(default_factory=list)
    calibration: Calibration
    baselines: dict[str, float]
    stopping: Stopping | None
    models: Models
    scopes: dict[str, Watched] = Field(min_length=1)

    @property
    def tuning(self) -> Tuning:
        return Tuning(muted=self.muted, always=self.always)

    @model_validator(mode="after")
    def _has_its_models(self) -> Self:
        allowed = [name for name, scope in SCOPES.items() if scope.per == self.per]
        for name in set(self.scopes) - set(allowed):
            raise ValueError(unknown(f"scope of a policy per {self.per}", name, allowed))
        if (self.per == "source") != (self.model == "sources"):
            raise ValueError(f"the model {self.model!r} does not decide per {self.per}")
        if self.model == "count-model" and self.models.counts is None:
            raise ValueError("models.counts is missing")
        if self.models.lottery and self.models.lottery.rule != self.model:
            raise ValueError(
                f"models.lottery is for the model {self.models.lottery.rule!r}, not {self.model!r}"
            )
        if self.models.counts is not None:
            try:
                CountModel.from_dict(self.models.counts)
            except (KeyError, TypeError, TocsinError) as error:
                raise ValueError(f"models.counts is damaged ({error})") from error
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write the policy as readable JSON, atomically. One that holds a secret key is for its owner alone."""
        save_versioned(path, KIND, VERSION, self.to_dict(), private=self.models.lottery is not None)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=False)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], file: str | PathLike[str] | None = None) -> "Policy":
        """A policy as a watcher's state holds it, which has no version: format 1 had no `scopes`."""
        return validate(stored if "scopes" in stored else policy_from_1(dict(stored), file), Policy, file)


def load_policy(path: str | PathLike[str]) -> Policy:
    """Read and check a policy file."""
    return validate(load_versioned(path, KIND, VERSION, {1: partial(policy_from_1, file=path)}), Policy, path)
