"""`tocsin solve`: the best policy for a stopping model, or for any small POMDP."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import Json, Ray, Report, Seed
from tocsin.core.errors import TocsinError


def command(
    model: Annotated[
        str,
        typer.Argument(
            help="A model file, a .pomdp file, a saved policy, or an example's name: three-stops, host."
        ),
    ],
    method: Annotated[str, typer.Option(help="exact, t-spsa, ppo or rollout.")] = "exact",
    seed: Seed = 0,
    seeds: Annotated[int, typer.Option(help="Run a learner on this many seeds, from --seed on.")] = 1,
    steps: Annotated[int | None, typer.Option(help="The simulated steps that t-spsa or ppo may use.")] = None,
    base: Annotated[
        list[float] | None,
        typer.Option(help="The threshold that rollout improves; 0.999 by default. Give one, or one a stop."),
    ] = None,
    rounds: Annotated[int | None, typer.Option(help="Apply rollout this many times over.")] = None,
    episodes: Annotated[
        int | None,
        typer.Option(
            help="The futures that rollout tries for a decision, or the episodes to simulate a POMDP's policy for."
        ),
    ] = None,
    tolerance: Annotated[
        float | None,
        typer.Option(
            help="The width of the bounds, as a share of the value. [default: 1e-4; 1e-3 for a POMDP]"
        ),
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(help="The time that a POMDP may take. [default: 10]")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--out", metavar="JSON", help="Save a POMDP's policy.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="POMDP", help="Write the model as a .pomdp file.")
    ] = None,
    report: Report = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Solve a stopping model or a POMDP, with bounds, or measure a learner against the exact solution.

    Example: tocsin solve three-stops --method t-spsa --seeds 5 --report solve.html
    """
    from tocsin.cli.destinations import destinations
    from tocsin.cli.output import emit, table
    from tocsin.planning.files import pomdp_file_kind

    destinations([report, export, output], [model])
    kind = pomdp_file_kind(model)
    learning = {
        "method": method != "exact",
        "seeds": seeds != 1,
        "steps": steps,
        "base": base,
        "rounds": rounds,
    }
    if kind == "policy":
        _refuse(
            "a saved policy",
            **learning,
            tolerance=tolerance,
            seconds=seconds,
            out=output,
            export=export,
            report=report,
        )
        return _simulate_policy(model, 10_000 if episodes is None else episodes, seed, as_json)
    if kind == "model":
        _refuse("a POMDP", **learning)
        return _solve_pomdp(model, tolerance, seconds, episodes, seed, output, export, report, as_json)
    _refuse("a stopping model", seconds=seconds, out=output)

    from tocsin.report.stopping import summary
    from tocsin.stopping import export_pomdp, load_model, solve

    loaded, notes = load_model(model), []
    if export:
        export_pomdp(loaded, export)
        notes.append(f"Model: {export}")
    study = solve(
        loaded,
        method,
        seed=seed,
        seeds=seeds,
        steps=steps,
        base=base,
        rounds=rounds,
        episodes=episodes,
        tolerance=1e-4 if tolerance is None else tolerance,
        curves=bool(report),
    )
    if report:
        from tocsin.report.stopping.page import study_page

        notes.append(f"Report: {study_page(study, Path(model).name).write(report)}")
    tables = [table(*summary.value_rows(study)), table(*summary.stopping_rows(study))]
    return emit(summary.facts(study), as_json, "\n\n".join([summary.verdict(study), *tables, *notes]))


def _refuse(subject: str, **flags: object) -> None:
    for name, value in flags.items():
        if value is not None and value is not False:
            raise TocsinError(f"--{name} does not apply to {subject}")


def _solve_pomdp(
    source: str,
    tolerance: float | None,
    seconds: float | None,
    episodes: int | None,
    seed: int,
    output: Path | None,
    export: Path | None,
    report: Path | None,
    as_json: bool,
) -> None:
    from tocsin import planning
    from tocsin.cli.output import emit, table
    from tocsin.report import planning as summary
    from tocsin.stopping.files.models import blaming

    model, limits = planning.load_pomdp(source), {"tolerance": tolerance, "seconds": seconds}
    if export:
        planning.save_pomdp(model, export)
    with blaming(source):
        solution = planning.solve(
            model, **{name: value for name, value in limits.items() if value is not None}
        )
    if output:
        planning.save_policy(solution.policy, output)
    simulated = None if episodes is None else planning.simulate(solution.policy, episodes, seed)
    if report:
        summary.solution_page(solution, Path(source).name, simulated).write(report)
    lines = [summary.verdict(solution), summary.earnings(solution.policy, simulated), ""]
    lines += [
        table(*summary.opening_rows(solution.policy)),
        *(f"Wrote {path}" for path in (export, output, report) if path),
    ]
    emit(summary.facts(solution) | {"simulated": simulated}, as_json, "\n".join(lines))


def _simulate_policy(source: str, episodes: int, seed: int, as_json: bool) -> None:
    from tocsin import planning
    from tocsin.cli.output import emit, table
    from tocsin.report.planning import earnings, opening_rows

    policy = planning.load_policy(source)
    simulated = planning.simulate(policy, episodes, seed)
    found = {
        "value": float(policy.value(policy.model.start)),
        "simulated": simulated,
        "plans": len(policy.vectors),
    }
    emit(found, as_json, f"{earnings(policy, simulated)}\n\n{table(*opening_rows(policy))}")
