"""What a POMDP's solution comes to, for the terminal, the JSON and the report."""

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.core.intervals import Estimate
from tocsin.planning.policy import Policy
from tocsin.planning.solver import Solution
from tocsin.report import charts
from tocsin.report.page import Figure, Page
from tocsin.report.stopping.summary import seconds_text

_STEPS_SHOWN, _OBSERVATIONS_SHOWN = 12, 4


def verdict(solution: Solution) -> str:
    text = f"The best policy is worth between {solution.lower_bound:.6g} and {solution.upper_bound:.6g}."
    if solution.converged:
        return f"{text} Solved in {seconds_text(solution.seconds)}."
    return f"{text} The bounds had not closed after {seconds_text(solution.seconds)}; --seconds allows more."


def earnings(policy: Policy, simulated: Estimate | None) -> str:
    text = f"This policy has {len(policy.vectors):,} plans, and earns at least {policy.value(policy.model.start):.6g}."
    return text if simulated is None else f"{text} In simulation it earned {simulated} (one standard error)."


def belief_text(states: tuple[str, ...], belief: Floats) -> str:
    """The three likeliest states."""
    return ", ".join(
        f"{states[s]} {belief[s]:.3g}" for s in np.argsort(-belief, kind="stable")[:3] if belief[s]
    )


def opening_rows(policy: Policy) -> tuple[list[str], list[list[object]]]:
    """The policy's first decisions, breadth first, after the likeliest observations. Each belief is listed once."""
    model = policy.model
    rows: list[list[object]] = []
    reached = [("(the start)", model.start)]
    for history, belief in reached:
        action = int(policy.action(belief))
        rows.append([history, belief_text(model.states, belief), model.actions[action]])
        chances = belief @ model.transitions[action] @ model.emissions[action]
        for seen in np.argsort(-chances, kind="stable")[
            : min(_OBSERVATIONS_SHOWN, np.count_nonzero(chances))
        ]:
            after, name = model.update(belief, action, seen), model.observations[seen]
            if len(reached) < _STEPS_SHOWN and not any(np.allclose(after, other) for _, other in reached):
                reached.append((f"{history}, {name}" if len(rows) > 1 else name, after))
    return ["after observing", "belief", "action"], rows


def facts(solution: Solution) -> dict[str, object]:
    """The keys of `solve --json`."""
    own = {
        key: getattr(solution, key)
        for key in ("lower_bound", "upper_bound", "seconds", "converged", "beliefs")
    }
    return {"method": "exact", "value": solution.lower_bound, **own, "plans": len(solution.policy.vectors)}


def solution_page(solution: Solution, name: str, simulated: Estimate | None) -> Page:
    model, (seconds, lower, upper) = solution.policy.model, solution.progress.T
    size = f"{len(model.states):,} states, {len(model.actions):,} actions, {len(model.observations):,} observations"
    page = Page(f"Solving {name}", f"{size}, discount {model.discount:g}", kind="solve")
    page.verdict(verdict(solution), "good" if solution.converged else "warning")
    page.figures(
        [
            Figure("Lower bound", f"{solution.lower_bound:.6g}", "the policy earns at least this"),
            Figure("Upper bound", f"{solution.upper_bound:.6g}", "no policy earns more"),
            *[Figure("Simulated", str(simulated), "± one standard error")] * (simulated is not None),
        ]
    )
    bounds = [
        charts.line(seconds, upper, "upper bound", charts.ORANGE),
        charts.line(seconds, lower, "lower bound"),
    ]
    page.chart(charts.chart(bounds, x="seconds", y="value at the start"), title="The bounds, round by round")
    return page.section("The first decisions").table(*opening_rows(solution.policy))
