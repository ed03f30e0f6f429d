"""`tocsin intervene`: causal optimisation in a simulated world, scored against the truth."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import Json, Ray, Report, Seed, listed


def command(
    problem: Annotated[
        str,
        typer.Argument(help="A problem file, or a built-in problem: stationary, cyber, cyber-greedy, ..."),
    ],
    method: Annotated[str, typer.Option(help="dcbo, cbo, bandit, bo, bo-sets, bo-carry or random.")] = "dcbo",
    trials: Annotated[
        int | None,
        typer.Option(help="Trials a slice, or for a total in all.", show_default="10; 30 for a total"),
    ] = None,
    replicates: Annotated[int, typer.Option(help="Independent runs.")] = 20,
    against: Annotated[
        list[str] | None, typer.Option(metavar="METHOD", help="Run these too: repeat, or use commas.")
    ] = None,
    sets: Annotated[str | None, typer.Option(help="Which sets to search: auto, mis, pomis or all.")] = None,
    objective: Annotated[str | None, typer.Option(help="greedy (slice by slice) or total.")] = None,
    blocks: Annotated[int | None, typer.Option(help="For a total, the blocks of the schedule.")] = None,
    report: Report = None,
    ray: Ray = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the intervention that works in a simulated problem, and measure the regret.

    For an experiment of your own, see `tocsin study`.

    Example: tocsin intervene independent --method dcbo --against bo,random --report intervene.html
    """
    from tocsin import causal
    from tocsin.cli.output import emit, table
    from tocsin.core.files import refuse_overwrite
    from tocsin.netsim.problems import load_world
    from tocsin.report.causal import summary

    refuse_overwrite(report, [problem])
    world = load_world(problem, sets=sets, objective=objective, blocks=blocks)
    found = causal.intervene(
        world, method, trials=trials, replicates=replicates, against=listed(against), seed=seed
    )
    parts = [summary.verdict(found), table(*summary.method_rows(found))]
    parts += [
        "A typical schedule:\n" + table(*summary.schedule_rows(found.problem, found.result.typical.schedule))
    ]
    if report:
        from tocsin.report.causal.pages import comparison_page

        parts.append(f"Report: {comparison_page(found, Path(problem).name).write(report)}")
    emit(summary.facts(found), as_json, "\n\n".join(parts))
