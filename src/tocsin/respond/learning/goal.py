"""What a policy is learned for."""

from dataclasses import dataclass, field

from pydantic import PositiveFloat

from tocsin.core.config import Config, Rate
from tocsin.core.errors import TocsinError
from tocsin.core.units import DAY, HOUR, WEEK, parse_rate
from tocsin.identify.records import STEP
from tocsin.respond.ladder import HOLD
from tocsin.respond.policy.model import Policy
from tocsin.respond.policy.tuning import Tuning

MODELS = ("signatures", "mixture", "empirical")
DEFAULT_BUDGET = "1/week"
DEFAULT_ONSET = STEP / (30 * DAY)


class Costs(Config):
    """What a false alarm and an hour of unanswered intrusion cost, in one unit, and how often intrusions come."""

    false_alarm: PositiveFloat
    intrusion_per_hour: PositiveFloat
    intrusions: Rate = 1 / (30 * DAY)


@dataclass(frozen=True)
class Goal:
    """What to learn for: a `budget` in false alarms a second, or `costs`; and how to respond."""

    budget: float | None
    costs: Costs | None = None
    per: str = "site"
    model: str = "signatures"
    ladder: tuple[str, ...] = ("notify",)
    block_seconds: float = 4 * HOUR
    tuning: Tuning = field(default_factory=Tuning)
    seed: int = 0
    caught: float | None = None
    """For the equilibrium policy: what being caught costs an attacker, in seconds of intrusion."""

    @classmethod
    def of(cls, policy: Policy) -> "Goal":
        """The goal that a policy was learned for. For one from costs, that is the false-alarm rate they led to."""
        per_week = policy.calibration.budget_per_week or max(policy.ladder[0].false_alarms.per_week, 1e-3)
        model = MODELS[0] if policy.model != "count-model" else policy.calibration.count_method
        actions = tuple(rung.action for rung in policy.ladder)
        caught = policy.models.lottery.caught_seconds if policy.models.lottery else None
        return cls(
            per_week / WEEK, None, policy.per, model, actions, policy.block_seconds, policy.tuning, 0, caught
        )

    @property
    def count_method(self) -> str:
        return "empirical" if self.model == "empirical" else "mixture"

    @property
    def onset(self) -> float:
        return min(self.costs.intrusions * STEP, 0.5) if self.costs else DEFAULT_ONSET


def parse_budget(text: str) -> float:
    budget = parse_rate(text)
    if not 1 / (36_500 * DAY) <= budget <= 1 / HOLD:
        raise TocsinError(
            f"a budget of {text} false alarms is out of reach; allowed: from 1 in 100 years, since no log can "
            "show fewer, to 48/day, since an alarm is followed by 30 quiet minutes"
        )
    return budget
