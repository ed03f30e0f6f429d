"""What causal optimisation found, in the sentences and tables that the terminal and the report share."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby

from scipy.special import stdtrit

from tocsin.causal import METHODS, Comparison, Problem, Result, Study, Suggestion, pomis
from tocsin.causal.methods.registry import CAUSAL, method_space
from tocsin.core.intervals import Estimate

Rows = tuple[list[str], list[list[object]]]


def _value_text(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.12g}"


def setting_text(setting: Mapping[str, float | str]) -> str:
    return ", ".join(f"{name} = {_value_text(value)}" for name, value in setting.items()) or "setting nothing"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def interval_text(found: Estimate, replicates: int | None = None) -> str:
    """Student's interval for a mean over `replicates`, and otherwise the normal one."""
    if not found.se > 0:
        return f"{found.mean:.6g}"
    half = found.se * float(stdtrit(replicates - 1 if replicates else math.inf, 0.975))
    low, high = found.mean - half, found.mean + half
    places = max(0, 1 - math.floor(math.log10(found.se)))
    return f"{found.mean:,.{places}f} (95% interval {low:,.{places}f} to {high:,.{places}f})"


def verdict(found: Comparison) -> str:
    result, problem = found.result, found.problem
    trials = _count(found.trials, "trial") + " a slice" * (problem.stages > 1)
    summed = f", summed over {problem.slices} slices," * (problem.slices > 1)
    text = (
        f"After {trials}, the regret of {result.method}{summed} is {result.total_regret}, "
        f"over {_count(len(result.replicates), 'replicate')}."
    )
    if found.gain is None:
        return text
    gain = interval_text(found.gain, len(result.replicates))
    return (
        f"{text} The total of {problem.target} is {result.total}, and the best that a search found is "
        f"{found.optimum:,.5g}. The gain over perfect greedy play is {gain}."
    )


def method_rows(found: Comparison) -> Rows:
    headers = ["method", "regret", f"total {found.problem.target}", "cost", "seconds"]
    return headers, [
        [f"{name}: {METHODS[name]}", str(result.total_regret), str(result.total), result.cost, result.seconds]
        for name, result in found.results.items()
    ]


def schedule_rows(problem: Problem, schedule: Sequence[Mapping[str, float]]) -> Rows:
    """Slices with the same setting share a row."""
    rows: list[list[object]] = []
    for setting, group in groupby(range(len(schedule)), schedule.__getitem__):
        first, *rest = group
        values = [_value_text(setting[name]) if name in setting else None for name in problem.controls]
        rows.append([f"{first} to {rest[-1]}" if rest else str(first), *values])
    return ["slice", *problem.controls], rows


def set_rows(problem: Problem, method: str, observed: bool) -> Rows:
    space, rows = method_space(problem, method), list[list[object]]()
    graph = problem.graph.leading_to(problem.target)
    possible = pomis(problem.graph, problem.target, [*problem.controls])
    for names, group in zip(space.sets, space.groups, strict=True):
        core = space.members(space.core(group))
        kind = (
            "POMIS"
            if names in possible and not problem.is_total
            else "MIS"
            if core == names
            else "not minimal"
        )
        if method not in CAUSAL:
            prior = f"none: {method} uses none"
        elif not graph.obstacle(
            [problem.target], [core] * (problem.slices // problem.stages), throughout=True
        ):
            prior = "from the observations" if observed else "none: no observations"
        elif graph.identifiable(problem.target, core) and not problem.is_total:
            prior = "none: identifiable, but not by regression"
        else:
            prior = "none: confounded"
        rows.append([", ".join(names) or "nothing", kind, float(space.cost(group)), prior])
    return ["set", "kind", "cost", "causal prior"], rows


def _result_facts(result: Result) -> dict[str, object]:
    return {
        "regret": result.regret,
        "seconds": result.seconds,
        "total_regret": result.total_regret,
        "total": result.total,
        "cost": result.cost,
        "schedule": result.typical.schedule,
    }


def facts(found: Comparison) -> dict[str, object]:
    return {
        "method": found.result.method,
        "objective": found.problem.objective,
        "trials": found.trials,
        "replicates": len(found.result.replicates),
        **_result_facts(found.result),
        "optimum": found.optimum,
        "gain_over_greedy": found.gain,
        "methods": {name: _result_facts(result) for name, result in found.results.items()},
    }


def suggestion_facts(asked: Suggestion) -> dict[str, object]:
    return {"slice" if name == "stage" else name: value for name, value in vars(asked).items()}


def suggestion_text(study: Study, asked: Suggestion) -> str:
    if asked.kind == "observe":
        return (
            f"Observe {asked.series} more series with nothing set, and add them with `tocsin study observe`. "
            "If you cannot, ask with --trial."
        )
    text = f"Try {setting_text(asked.setting)}"
    if study.problem.is_total:
        return f"{text}, and tell the sum of {study.problem.target} over the slices."
    where = f" in slice {asked.stage}" * (study.problem.slices > 1) + ", after the earlier choices" * (
        asked.stage > 0
    )
    return f"{text}{where}, and tell {study.problem.target}."


def _series(study: Study) -> int:
    return len(study.known.observations[study.problem.target]) if study.known.observations else 0


def study_verdict(study: Study) -> str:
    problem = study.problem
    text = f"{_count(len(study.trials), 'trial')} at a cost of {study.cost:g}, and {_series(study):,} observed series."
    if not study.finished and not study.known.current():
        return f"{text} Next: tocsin study ask"
    best = study.best()
    where = f" in slice {min(study.stage, problem.stages - 1)}" * (problem.stages > 1)
    lead = f"Finished. The choice{where} is" if study.finished else f"The best so far{where} is"
    target = "total " * problem.is_total + problem.target
    return f"{text} {lead} {setting_text(best.setting)}, for {target} = {interval_text(best.outcome)}."


def study_facts(study: Study) -> dict[str, object]:
    return {
        "method": study.method,
        "slice": study.stage,
        "finished": study.finished,
        "series": _series(study),
        "cost": study.cost,
        "best": study.best() if study.finished or study.known.current() else None,
        "schedule": study.schedule,
        "trials": [
            {"slice" if k == "stage" else k: v for k, v in vars(trial).items()} for trial in study.trials
        ],
    }


def trial_rows(study: Study) -> Rows:
    rows: list[list[object]] = [
        [trial.number, trial.stage, setting_text(trial.setting), trial.outcome, trial.se, trial.cost]
        for trial in study.trials
    ]
    return ["trial", "slice", "setting", study.problem.target, "standard error", "cost"], rows
