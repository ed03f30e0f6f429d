"""What a study of a stopping model comes to, for the terminal, the JSON and the report."""

import math

from tocsin.core.intervals import Estimate
from tocsin.stopping.policy import BeliefPolicy
from tocsin.stopping.study import Run, SolverStudy

Rows = tuple[list[str], list[list[object]]]
NAMES = {
    "exact": "Exact",
    "t-spsa": "T-SPSA",
    "ppo": "PPO",
    "rollout": "Rollout",
    "base": "Rollout's base policy",
    "first-alert": "First alert",
    "fixed-time": "Best fixed time",
    "shiryaev": "Shiryaev at 0.75",
    "clairvoyant": "Clairvoyant bound",
}


def seconds_text(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:,.0f} s"


def value_text(run: Run) -> str:
    return str(Estimate(run.value, run.se))


def gap_text(study: SolverStudy, value: float) -> str:
    share = study.share(value)
    return f"{share:.2%}" if math.isfinite(share) else f"{study.gap(value):.3g}"


def verdict(study: SolverStudy) -> str:
    exact, run = study.exact, study.runs[0]
    bounds = f"between {exact.lower_bound:.6g} and {exact.upper_bound:.6g}"
    if study.method == "exact":
        return f"The best policy is worth {bounds}. Solved in {seconds_text(exact.seconds)}."
    reached = f"{NAMES[study.method]} reached {value_text(run)} in {seconds_text(run.seconds)}"
    text = f"{reached}, within {gap_text(study, run.value)} of the optimum, which lies {bounds}."
    if len(study.runs) > 1:
        worst = gap_text(study, min(each.value for each in study.runs))
        text += f" Over {len(study.runs)} seeds the mean is {study.mean}, and the widest gap {worst}."
    return text


def value_rows(study: SolverStudy) -> Rows:
    """Every policy with its value and its gap, the method's own first."""
    named = [(NAMES["exact"], study.exact.value, 0.0)]
    if study.method != "exact":
        named[:0] = [(f"{NAMES[study.method]}, seed {run.seed}", run.value, run.se) for run in study.runs]
    named += [(NAMES[name], value, 0.0) for name, value in study.baselines.items()]
    return ["policy", "value", "gap to the optimum"], [
        [name, str(Estimate(value, se)), None if name == NAMES["clairvoyant"] else gap_text(study, value)]
        for name, value, se in named
    ]


def _sets_text(policy: BeliefPolicy, level: int) -> str:
    parts = [
        f"{low:.4g} or more" if high == 1 else f"{low:.4g} to {high:.4g}"
        for low, high in policy.stopping_sets[level]
    ]
    return ", ".join(parts) or "never"


def stopping_rows(study: SolverStudy) -> Rows:
    """The beliefs at which the exact policy stops, and the first seed's where it acts on beliefs."""
    policies, learned = {"stop at a belief of": study.exact.policy}, study.runs[0].policy
    if study.method != "exact" and isinstance(learned, BeliefPolicy):
        policies = {
            "the best policy stops at": study.exact.policy,
            f"{NAMES[study.method]} stops at": learned,
        }
    return ["stops left", *policies], [
        [level + 1, *(_sets_text(policy, level) for policy in policies.values())]
        for level in range(study.model.stops)
    ]


def facts(study: SolverStudy) -> dict[str, object]:
    """The keys of `solve --json`. Those at the top are the first seed's."""

    def of(run: Run) -> dict[str, object]:
        sets = run.policy.stopping_sets if isinstance(run.policy, BeliefPolicy) else None
        return {
            **{key: getattr(run, key) for key in ("value", "se", "thresholds", "seconds", "seed")},
            "stopping_sets": sets,
            "gap": study.gap(run.value),
            "relative_gap": study.share(run.value),
        }

    return {
        "method": study.method,
        **of(study.runs[0]),
        "lower_bound": study.exact.lower_bound,
        "upper_bound": study.exact.upper_bound,
        "optimal_thresholds": study.exact.thresholds,
        "baselines": study.baselines,
        "runs": [of(run) for run in study.runs],
    }
