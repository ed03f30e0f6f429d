"""A watcher's actual rate of false incidents, beside the rate that its policy promised."""

from dataclasses import dataclass

from tocsin.core.intervals import poisson_interval
from tocsin.core.units import HOUR, WEEK, format_duration
from tocsin.respond.live.state.store import INCIDENT_OF, Store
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
    marked_only: bool
    """Where logs are always full of attacks, as per source, an incident counts once it is marked false.

    Elsewhere it counts until it is marked true.
    """

    @property
    def counted(self) -> str:
        return "marked false" if self.marked_only else "false or unreviewed"

    def __str__(self) -> str:
        return (
            f"{self.incidents:,} {self.counted} in {format_duration(self.weeks * WEEK)}, which is "
            f"{self.per_week:.3g} a week; the policy promised {self.promised:.3g}"
            + ". They have parted: mark the true ones, mute the noisy rules, or learn again"
            * self.parted
        )


def _counted(store: Store, now: float, marked_only: bool) -> tuple[float, str]:
    """When the count starts, and the SQL for what it counts."""
    marked = (
        f"SELECT coalesce({INCIDENT_OF}, 0) FROM decision INDEXED BY marked WHERE mark IS NOT NULL AND mark ="
    )
    test = f"id IN ({marked} 'false')" if marked_only else f"id NOT IN ({marked} 'true')"
    since = max(store.get("watching since", now), now - LOOKS_BACK)
    return since, f"FROM incident WHERE on_ladder AND opened >= ? AND {test}"


def false_alarms(store: Store, policy: Policy, now: float) -> FalseAlarms:
    """Up to this time on the engine's clock."""
    marked_only = any(SCOPES[name].ordinary for name in policy.scopes)
    since, counted = _counted(store, now, marked_only)
    (count,) = store.db.execute(f"SELECT count(*) {counted}", (since,)).fetchone()
    weeks, rate = max(now - since, HOUR) / WEEK, policy.ladder[0].false_alarms
    budget = policy.calibration.budget_per_week or 0.0
    parted = count > 2 and poisson_interval(count, weeks)[0] > max(budget, rate.per_week)
    return FalseAlarms(
        count, round(weeks, 4), round(count / weeks, 3), rate.per_week, rate.high, budget, parted, marked_only
    )


def by_hour(store: Store, marked_only: bool) -> list[tuple[float, int]]:
    """For each hour that had any: the seconds from its last false incident until now, and how many it had."""
    since, counted = _counted(store, now := store.clock(), marked_only)
    query = f"SELECT max(opened), count(*) {counted} GROUP BY cast(opened / {HOUR} AS INTEGER) ORDER BY 1"
    return [(now - opened, count) for opened, count in store.db.execute(query, (since,))]
