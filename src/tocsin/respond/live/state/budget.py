"""A watcher's actual rate of false incidents, beside the rate that its policy promised."""

from dataclasses import dataclass

from tocsin.core.intervals import poisson_interval
from tocsin.core.units import HOUR, WEEK, format_duration
from tocsin.respond.live.state.store import Store
from tocsin.respond.policy.model import Policy
from tocsin.respond.scope import SCOPES

LOOKS_BACK = 4 * WEEK


@dataclass(frozen=True)
class FalseAlarms:
    """`incidents` in the last `weeks`, and rates a week. They have `parted` if chance cannot explain the excess."""

    incidents: int
    weeks: float
    per_week: float
    promised: float
    promised_high: float
    budget: float
    """0 for a policy that was learned from costs."""
    parted: bool

    def __str__(self) -> str:
        return (
            f"{self.incidents:,} false or unreviewed in {format_duration(self.weeks * WEEK)}, which is "
            f"{self.per_week:.3g} a week; the policy promised {self.promised:.3g}"
            + ". They have parted: mark the true ones, mute the noisy rules, or learn again"
            * self.parted
        )


def false_alarms(store: Store, policy: Policy, now: float) -> FalseAlarms:
    """Up to this time on the engine's clock. An incident counts until it is marked true.

    Where logs are always full of attacks, as per source, it counts once it is marked false.
    """
    since = max(store.get("watching since", now), now - LOOKS_BACK)
    attacked = any(SCOPES[name].ordinary for name in policy.scopes)
    (count,) = store.db.execute(
        "SELECT count(*) FROM incident WHERE on_ladder AND opened >= ? AND (id IN (SELECT coalesce("
        "json_extract(body, '$.incident'), 0) FROM decision WHERE mark IS NOT NULL AND mark = ?)) = ?",
        (since, "false" if attacked else "true", attacked),
    ).fetchone()
    weeks, rate = max(now - since, HOUR) / WEEK, policy.ladder[0].false_alarms
    budget = policy.calibration.budget_per_week or 0.0
    parted = count > 2 and poisson_interval(count, weeks)[0] > max(budget, rate.per_week)
    return FalseAlarms(
        count, round(weeks, 4), round(count / weeks, 3), rate.per_week, rate.high, budget, parted
    )
