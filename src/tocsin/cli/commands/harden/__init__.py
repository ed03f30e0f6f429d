"""`tocsin harden`: can my detector be evaded?"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.commands.harden import networks as harden_networks
from tocsin.cli.commands.harden import options as flags
from tocsin.cli.options import Json, Ray, Report, Seed, listed

app = typer.Typer(help="Find how cheaply your classifier is fooled, and what helps.", no_args_is_help=True)


@app.command()
def example(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to put them.")] = Path(
        "examples/harden"
    ),
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Make small tables and models to try the other commands on.

    Example: tocsin harden example .
    """
    from tocsin.cli.output import emit
    from tocsin.harden.example import make_example

    made = make_example(folder, seed)
    there = len(made.kept) + len(made.unchanged)
    emit(
        vars(made),
        as_json,
        f"Examples in {folder}: {len(made.written)} written, {there} already there and kept.",
    )


@app.command()
def audit(
    model: flags.ModelFile,
    data: flags.Data,
    label: flags.Label,
    constraints: flags.ConstraintsFile = None,
    limit: flags.Limit = None,
    malicious: flags.Malicious = None,
    benign: flags.Benign = None,
    ignore: flags.Ignore = None,
    missing: flags.Missing = None,
    effort: flags.Effort = 1.0,
    queries: Annotated[bool, typer.Option("--queries", help="Treat the model as a black box.")] = False,
    module: flags.Module = None,
    allow_code: flags.AllowCode = False,
    report: Report = None,
    seed: Seed = 0,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Find the cheapest change that gets each malicious row past the model.

    Example: tocsin harden audit boosted.skops synthetic-files.csv --label malicious
    """
    from tocsin import harden
    from tocsin.cli.output import emit, table
    from tocsin.core.files import refuse_overwrite
    from tocsin.report.harden import tabular as summary

    refuse_overwrite(report, [model, data, constraints])
    loaded = harden.load(model, data, label, ignore=ignore or (), module=module, allow_code=allow_code)
    result = harden.audit(
        *loaded,
        constraints,
        malicious=malicious,
        benign=benign,
        missing=missing,
        limit=limit,
        effort=effort,
        queries=queries,
        seed=seed,
    )
    lines = [
        summary.subject(result),
        summary.verdict(result)[0],
        *summary.cautions(result),
        *summary.assumptions(result),
    ]
    lines += [table(*summary.lever_rows(result))] * bool(result.levers)
    if report:
        lines.append(f"Report: {summary.audit_page(result).write(report)}")
    emit(vars(result), as_json, "\n\n".join(lines))


@app.command()
def retrain(
    model: flags.ModelFile,
    data: flags.Data,
    label: flags.Label,
    output: Annotated[Path | None, typer.Option("-o", "--out", metavar="MODEL", help="Save it here.")] = None,
    constraints: flags.ConstraintsFile = None,
    test: Annotated[
        Path | None,
        typer.Option(metavar="DATA", show_default="30% of DATA", help="Rows the model never saw."),
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, help="Of attacking and training again.")] = 4,
    max_loss: Annotated[float, typer.Option(min=0, max=1, help="The accuracy that may be given up.")] = 0.02,
    settings: flags.Settings = None,
    limit: flags.Limit = 300,
    malicious: flags.Malicious = None,
    benign: flags.Benign = None,
    ignore: flags.Ignore = None,
    missing: flags.Missing = None,
    effort: flags.Effort = 1.0,
    allow_code: flags.AllowCode = False,
    report: Report = None,
    seed: Seed = 0,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Train a tabular or text model again with its own evasions, then attack it afresh.

    Example: tocsin harden retrain boosted.skops synthetic-files.csv --label malicious -o hardened.skops
    """
    from tocsin import harden
    from tocsin.cli.destinations import destinations
    from tocsin.cli.output import emit, table
    from tocsin.harden.files import read_for
    from tocsin.report.harden import tabular as summary

    destinations([output, report], [model, data, constraints, test])
    loaded, rows = harden.load(model, data, label, ignore=ignore or (), allow_code=allow_code, networks=False)
    result = harden.retrain(
        *(loaded, rows, constraints),
        test=read_for(loaded, test, label, ignore or ()) if test else None,
        rounds=rounds,
        max_loss=max_loss,
        settings=flags.settings(settings),
        malicious=malicious,
        benign=benign,
        missing=missing,
        limit=limit,
        effort=effort,
        seed=seed,
    )
    lines = [
        table(*summary.retrain_rows(result)),
        summary.retrain_verdict(result)[0],
        *summary.cautions(result.after),
        *summary.assumptions(result.after),
    ]
    if output:
        harden.save_model(result.model, output)
        lines.append(f"Model, trained on {result.training_rows:,} of your rows: {output}")
    if report:
        lines.append(f"Report: {summary.retrain_page(result).write(report)}")
    emit(vars(replace(result, model=output)), as_json, "\n\n".join(lines))


@app.command()
def poison(
    model: flags.ModelFile,
    data: flags.Data,
    label: flags.Label,
    rates: Annotated[str, typer.Option(metavar="A,B", help="Shares of the labels to flip.")] = "0.05,0.1,0.2",
    strategies: Annotated[
        str, typer.Option(metavar="A,B", help="Which labels.")
    ] = "random,malicious,confident",
    replicates: Annotated[int, typer.Option(min=1)] = 3,
    settings: flags.Settings = None,
    malicious: flags.Malicious = None,
    benign: flags.Benign = None,
    ignore: flags.Ignore = None,
    allow_code: flags.AllowCode = False,
    report: Report = None,
    seed: Seed = 0,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Train copies of the model on flipped labels, with and without sanitising.

    Example: tocsin harden poison linear.skops synthetic-files.csv --label malicious
    """
    from tocsin import harden
    from tocsin.cli.output import emit, table
    from tocsin.core.files import refuse_overwrite
    from tocsin.report.harden import tabular as summary

    refuse_overwrite(report, [model, data])
    result = harden.poison(
        *harden.load(model, data, label, ignore=ignore or (), allow_code=allow_code, networks=False),
        rates=flags.reals(rates, "--rates"),
        strategies=listed([strategies]),
        replicates=replicates,
        settings=flags.settings(settings),
        malicious=malicious,
        benign=benign,
        seed=seed,
    )
    lines = [table(*summary.poison_rows(result)), summary.poison_verdict(result)]
    if report:
        lines.append(f"Report: {summary.poison_page(result).write(report)}")
    emit(vars(result), as_json, "\n\n".join(lines))


@app.command()
def sanitise(
    data: flags.Data,
    label: flags.Label,
    output: Annotated[Path | None, typer.Option("-o", "--out", metavar="CSV", help="Write the rest.")] = None,
    ignore: flags.Ignore = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the training rows whose labels the other rows contradict.

    Example: tocsin harden sanitise synthetic-files.csv --label malicious -o kept.csv
    """
    from tocsin import harden
    from tocsin.cli.output import emit
    from tocsin.report.harden.tabular import suspects_text

    found = harden.sanitise(data, label, output, ignore=ignore or (), seed=seed)
    emit(vars(found), as_json, suspects_text(found) + f"\nThe other rows: {output}" * bool(output))


for _command in (harden_networks.attack, harden_networks.defend, harden_networks.faults):
    app.command()(_command)
