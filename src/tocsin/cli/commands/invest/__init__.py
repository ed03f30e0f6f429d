"""`tocsin invest`: where the budget goes, on an attack graph."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import Json, Ray, Report


def command(
    graph: Annotated[str, typer.Argument(help="An attack graph or a scenario, or the example scada or der.")],
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="NODE=L")] = None,
    source: Annotated[
        list[str] | None, typer.Option(metavar="NODE", help="Where attacks start. Repeat for several.")
    ] = None,
    loss: Annotated[
        list[str] | None,
        typer.Option(metavar="NODE=L", help="An asset, and the loss if it falls. Give one or more."),
    ] = None,
    budget: Annotated[float | None, typer.Option(help="What there is to spend, in all.")] = None,
    alpha: Annotated[
        float | None,
        typer.Option(help="Below 1, defenders overrate small chances.", show_default="1, rational"),
    ] = None,
    spread: Annotated[float | None, typer.Option(help="Put at least this on every control.")] = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND=P[,S]", help="The chance and sensitivity of a kind of edge; * is any."),
    ] = None,
    per_node: Annotated[
        bool, typer.Option("--per-node", help="One control covers all ways into a node.")
    ] = False,
    form: Annotated[str | None, typer.Option("--format", help="The format, if it is not recognised.")] = None,
    score: Annotated[Path | None, typer.Option(metavar="CSV", help="Score this allocation.")] = None,
    fit: Annotated[bool, typer.Option("--fit", help="With --score, estimate its alpha and floor.")] = False,
    joint: Annotated[bool, typer.Option("--joint", help="Defenders may fund each other's edges.")] = False,
    rounds: Annotated[int, typer.Option(min=1, help="The most rounds of best responses.")] = 200,
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FACTOR",
            help="Vary budget, alpha, spread, interdependency, size, split, mechanism, planning, sensitivity or all.",
        ),
    ] = None,
    values: Annotated[
        str | None, typer.Option(help="The values to sweep over: 1,2,5 or FIRST:LAST:COUNT.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--out", metavar="CSV", help="Write the allocation.")
    ] = None,
    hardened: Annotated[
        Path | None, typer.Option(metavar="YAML", help="For a simulator's network, write it as hardened.")
    ] = None,
    decoys: Annotated[int, typer.Option(min=0, help="With --hardened, also place this many decoys.")] = 0,
    report: Report = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Turn an attack graph into a budget allocation, and show what bias and split ownership cost.

    Example: tocsin invest graph.csv --source internet --loss database=1000 --budget 10
    """
    from tocsin import invest
    from tocsin.cli.commands.invest import options as flags
    from tocsin.cli.destinations import destinations
    from tocsin.cli.output import emit, table
    from tocsin.core.errors import TocsinError
    from tocsin.report.invest import summary

    flags.check(bool(score), fit, sweep or [], values)
    scenario = invest.load_scenario(
        graph,
        sources=source or (),
        losses=flags.losses([*(loss or ()), *(more or ())]),
        budget=budget,
        alpha=alpha,
        spread=spread,
        kinds=flags.kinds(kind or ()),
        per_node=per_node,
        form=form,
        needs_budget=not score,
    )
    if decoys and not hardened:
        raise TocsinError("--decoys needs --hardened, the file that they go in")
    destinations([output, report, hardened], [*scenario.files, score])
    if score:
        scenario = scenario.joint() if joint else scenario
        study = invest.score(
            scenario, invest.read_allocation(score, scenario), fit=fit, budget_curve=bool(report)
        )
    else:
        swept = flags.values(values)
        study = invest.study(
            scenario, joint=joint, rounds=rounds, sweeps=sweep or (), values=swept, budget_curve=bool(report)
        )
    written, placed = [], list[str]()
    if hardened:
        placed = invest.write_hardened(graph, study, decoys, hardened)
        written.append("\n".join([f"Hardened network: {hardened}", *placed]))
    if output:
        invest.write_allocation(study.investments(), output)
        written.append(f"Allocation: {output}")
    if report:
        from tocsin.report.invest.page import study_page

        written.append(f"Report: {study_page(study).write(report)}")
    if as_json:
        emit(summary.facts(study) | ({"decoys": placed} if hardened else {}), True, "")
    else:
        emit({}, False, "\n\n".join([*summary.blocks(study, table, sweeps=bool(sweep)), *written]))
