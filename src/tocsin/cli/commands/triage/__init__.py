"""`tocsin triage`: who looks at what."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.commands.triage import desk as triage_desk
from tocsin.cli.commands.triage import options as flags
from tocsin.cli.options import Json, Ray, Report, Seed, listed

app = typer.Typer(help="Decide which analyst labels which item, under a budget.", no_args_is_help=True)


@app.command()
def simulate(
    data: flags.Data,
    label: flags.Label,
    budget: Annotated[float, typer.Option(help="What each strategy may spend.")],
    team: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The analysts' costs and accuracies.")
    ] = None,
    replicates: Annotated[int, typer.Option(min=1)] = 10,
    strategies: flags.Strategies = None,
    classifier: flags.Classifier = "logistic",
    answers: Annotated[Path | None, typer.Option(metavar="CSV", help="Replay these real answers.")] = None,
    id_column: Annotated[str | None, typer.Option("--id", metavar="COLUMN", help="Names the items.")] = None,
    ignore: flags.Ignore = None,
    test_share: Annotated[float, typer.Option(min=0, max=1, show_default="a third")] = 1 / 3,
    gold: Annotated[int, typer.Option(min=0, help="How many items start with a known label.")] = 0,
    batch: Annotated[int | None, typer.Option(min=1, help="Answers between retrainings.")] = None,
    points: Annotated[int, typer.Option(min=1, help="How many costs to measure at.")] = 20,
    report: Report = None,
    seed: Seed = 0,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Chart accuracy against cost for each strategy, with a simulated team or recorded answers.

    Example: tocsin triage simulate samples.csv --label family --team team.yaml --budget 300
    """
    from tocsin import triage
    from tocsin.cli.output import emit, table
    from tocsin.core.files import refuse_overwrite
    from tocsin.report import triage as summary
    from tocsin.triage.strategies import DEFAULTS

    refuse_overwrite(report, [data, team, answers])
    result = triage.simulate(
        *(data, label, team, budget),
        replicates=replicates,
        strategies=listed(strategies) or DEFAULTS,
        classifier=classifier,
        answers=answers,
        id_column=id_column,
        ignore=ignore or (),
        test_share=test_share,
        gold=gold,
        batch=batch,
        points=points,
        seed=seed,
    )
    lines = [summary.subject(result), table(*summary.strategy_rows(result)), summary.verdict(result)[0]]
    if report:
        lines.append(f"Report: {summary.simulation_page(result).write(report)}")
    emit(vars(result), as_json, "\n\n".join(lines))


@app.command()
def aggregate(
    answers: Annotated[Path, typer.Argument(metavar="ANSWERS", help="A table of item, analyst and label.")],
    gold: Annotated[Path | None, typer.Option(metavar="CSV", help="Known labels: item and label.")] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--out", metavar="CSV", help="Write the labels.")
    ] = None,
    skills: Annotated[Path | None, typer.Option(metavar="CSV", help="Write the skills.")] = None,
    as_json: Json = False,
) -> None:
    """Estimate labels and skills from answers that you already have (Dawid-Skene).

    Example: tocsin triage aggregate answers.csv -o labels.csv
    """
    from tocsin import triage
    from tocsin.cli.destinations import destinations
    from tocsin.cli.output import emit, table
    from tocsin.core.tables import write_csv
    from tocsin.report.triage import confidence_line

    destinations([output, skills], [answers, gold])
    result = triage.aggregate(answers, gold)
    labels, by_class = result.labels(), result.skills()
    for frame, path in ((labels, output), (by_class, skills)):
        if path:
            write_csv(frame, path)
    more = f"\nand {by_class.height - 30:,} more rows; write them with --skills" * (by_class.height > 30)
    text = f"{table(by_class.columns, by_class.head(30).rows())}{more}\n\n"
    text += confidence_line(labels)
    emit({"labels": labels.to_dicts(), "skills": by_class.to_dicts()} if as_json else {}, as_json, text)


for _command in triage_desk.COMMANDS:
    app.command()(_command)
