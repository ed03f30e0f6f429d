"""`tocsin study`: causal optimisation by ask and tell, for an experiment of your own."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli.options import Json, Report, Seed

if TYPE_CHECKING:
    from tocsin.causal import Study

app = typer.Typer(help="Choose what to try next in a slow experiment of your own.", no_args_is_help=True)
File = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's file.")]


def _open(path: Path) -> "Study":
    from tocsin.causal import Study

    return Study.open(path)


def _show(study: "Study", as_json: bool, *lines: str) -> None:
    from tocsin.cli.output import emit
    from tocsin.report.causal import summary

    emit(summary.study_facts(study), as_json, "\n\n".join([*lines, summary.study_verdict(study)]))


@app.command()
def new(
    study: File,
    problem: Annotated[str, typer.Argument(help="A problem file, or a graph in DAGitty's form or DOT.")],
    data: Annotated[Path | None, typer.Option(metavar="CSV", help="Observations, with nothing set.")] = None,
    target: Annotated[str | None, typer.Option(metavar="NAME", help="The variable to minimise.")] = None,
    control: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=0:1", help="A range, or levels between commas. Repeatable."),
    ] = None,
    method: Annotated[str, typer.Option(help="dcbo, cbo, bandit, bo, bo-sets or random.")] = "dcbo",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Start a study.

    Example: tocsin study new lockout.study problem.yaml --data observations.csv
    """
    from tocsin.causal import Study
    from tocsin.causal.outline import outline_problem
    from tocsin.cli.output import table
    from tocsin.report.causal import summary

    made = Study(
        outline_problem(problem, target, control or (), data), data, method=method, seed=seed, path=study
    )
    _show(made, as_json, table(*summary.set_rows(made.problem, method, data is not None)))


@app.command()
def ask(
    study: File,
    trial: Annotated[
        bool, typer.Option("--trial", help="Suggest a trial, and never more observations.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Say what to try next. The answer stays the same until you tell the outcome.

    Example: tocsin study ask lockout.study
    """
    from tocsin.cli.output import emit
    from tocsin.report.causal import summary

    opened = _open(study)
    asked = opened.ask(may_observe=not trial)
    emit(summary.suggestion_facts(asked), as_json, summary.suggestion_text(opened, asked))


@app.command(context_settings={"ignore_unknown_options": True})  # so that -2.5 is an outcome
def tell(
    study: File,
    outcome: Annotated[
        float, typer.Argument(help="The target's value, or for a total its sum over the slices.")
    ],
    se: Annotated[float | None, typer.Option(help="Its standard error, if known; 0 if it is exact.")] = None,
    setting: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="All that you set, if not as asked; or none."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Record the outcome of a trial.

    Example: tocsin study tell lockout.study 49.2
    """
    from tocsin.causal.space import parse_setting
    from tocsin.report.causal.summary import setting_text

    opened = _open(study)
    told = opened.tell(outcome, se=se, setting=parse_setting(setting) if setting else None)
    _show(opened, as_json, f"Trial {told.number}: {setting_text(told.setting)} gave {outcome:g}.")


@app.command()
def observe(
    study: File,
    data: Annotated[Path, typer.Argument(metavar="CSV", help="Further series, with nothing set.")],
    as_json: Json = False,
) -> None:
    """Add observations.

    Example: tocsin study observe lockout.study more-observations.csv
    """
    opened = _open(study)
    opened.observe(data)
    _show(opened, as_json)


@app.command("next")
def advance(study: File, as_json: Json = False) -> None:
    """Settle on the best trial of this slice, and move on to the next. This cannot be undone.

    Example: tocsin study next lockout.study
    """
    from tocsin.report.causal.summary import setting_text

    opened = _open(study)
    _show(opened, as_json, f"Chosen: {setting_text(opened.advance().setting)}.")


@app.command()
def forget(
    study: File, trial: Annotated[int, typer.Argument(help="Its number.")], as_json: Json = False
) -> None:
    """Strike out a trial of this slice, such as a mistyped one.

    Example: tocsin study forget lockout.study 2
    """
    opened = _open(study)
    opened.forget(trial)
    _show(opened, as_json, f"Trial {trial} no longer counts.")


@app.command()
def show(study: File, report: Report = None, as_json: Json = False) -> None:
    """List the trials, and the best schedule so far.

    Example: tocsin study show lockout.study --report lockout.html
    """
    from tocsin.cli.output import table
    from tocsin.core.files import refuse_overwrite
    from tocsin.report.causal import summary

    refuse_overwrite(report, [study])
    opened = _open(study)
    parts = [table(*summary.trial_rows(opened))] if opened.trials else []
    if opened.problem.slices > 1 and (schedule := opened.schedule):
        parts.append(table(*summary.schedule_rows(opened.problem, schedule)))
    if report:
        from tocsin.report.causal.pages import study_page

        parts.append(f"Report: {study_page(opened, study.name).write(report)}")
    _show(opened, as_json, *parts)
