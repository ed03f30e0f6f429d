"""`tocsin game`: when to stop, against an attacker who adapts."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import Json, Report, Seed


def command(
    model: Annotated[str, typer.Argument(help="A game file, or an example's name, such as seven-stop-game.")],
    method: Annotated[str, typer.Option(help="exact or t-fp.")] = "exact",
    tolerance: Annotated[
        float | None,
        typer.Option(help="The exploitability to reach; by default 0.005, for rewards near 1."),
    ] = None,
    iterations: Annotated[int | None, typer.Option(help="Rounds of t-fp.")] = None,
    clip: Annotated[
        float | None, typer.Option(help="How near to 0 or 1 a threshold of t-fp sees; 0 is the paper's form.")
    ] = None,
    episodes: Annotated[int, typer.Option(min=0, help="Games to simulate as a check; 0 for none.")] = 20_000,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--out", metavar="JSON", help="Write both strategies to this file."),
    ] = None,
    seed: Seed = 0,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Solve the stopping game, with a bound on what either player could gain by deviating.

    Example: tocsin game seven-stop-game --report game.html
    """
    from tocsin.cli.destinations import destinations
    from tocsin.cli.output import emit, table
    from tocsin.report.game import summary
    from tocsin.stopping import load_game, save_strategies, study_game

    destinations([report, output], [model])
    study = study_game(
        load_game(model),
        method,
        tolerance=tolerance,
        iterations=iterations,
        clip=clip,
        episodes=episodes,
        seed=seed,
    )
    lines = [summary.verdict(study), table(*summary.value_rows(study)), table(*summary.strategy_rows(study))]
    if output:
        save_strategies(output, study.found.defender, study.found.attacker)
        lines.append(f"Strategies: {output}")
    if report:
        from tocsin.report.game.page import game_page

        lines.append(f"Report: {game_page(study, Path(model).name).write(report)}")
    emit(summary.facts(study), as_json, "\n\n".join(lines))
