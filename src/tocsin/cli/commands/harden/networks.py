"""The `harden` commands for PyTorch models."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli.commands.harden import options as flags
from tocsin.cli.options import Json, Report, Seed, listed
from tocsin.core.errors import TocsinError

if TYPE_CHECKING:
    from tocsin.harden.neural import NetworkAudit, Samples

_SIZES, _ATTACKS = "0.02,0.05,0.1,0.2,0.3", "fgsm,pgd,cw,transfer,logits,adaptive"


def _tables(
    paths: Sequence[Path | None], label: str, ignore: list[str] | None, shape: str | None, scale: float
) -> list["Samples"]:
    from tocsin.harden.neural import read_samples

    sides = flags.reals(shape and shape.replace("x", ","), "--shape")
    if not all(side >= 1 and side.is_integer() for side in sides):
        raise TocsinError(f"found {shape!r}; expected whole numbers, such as 1,28,28", place="--shape")
    given = [path for path in paths if path]
    return read_samples(given, label, ignore=ignore or (), shape=[int(side) for side in sides], scale=scale)


def _bounds(text: str | None) -> tuple[float, float] | None:
    values = flags.reals(text, "--range", 2)
    return (values[0], values[1]) if values else None


def _show(study: "NetworkAudit", report: Path | None, as_json: bool, written: Sequence[Path] = ()) -> None:
    from tocsin.cli.output import emit, table
    from tocsin.report.harden import neural as summary

    lines = [
        "Attacks that succeed unflagged:",
        table(*summary.headline_rows(study)),
        summary.verdict(study)[0],
    ]
    lines += [f"Wrote {', '.join(map(str, written))}"] * bool(written)
    if report:
        lines.append(f"Report: {summary.study_page(study).write(report)}")
    result = {"results": study.results, "bounds": study.bounds, "seconds": study.seconds, "written": written}
    emit(result, as_json, "\n\n".join(lines))


def attack(
    model: flags.ModelFile,
    data: flags.Data,
    label: flags.Label,
    module: flags.Module = None,
    shape: flags.Shape = None,
    scale: flags.Scale = 1.0,
    within: flags.Range = None,
    eps: flags.Sizes = _SIZES,
    attacks: flags.Attacks = _ATTACKS,
    steps: flags.Steps = 40,
    limit: flags.Limit = 200,
    detectors: flags.Detectors = None,
    train: Annotated[
        Path | None, typer.Option(metavar="DATA", show_default="a third of DATA", help="For the substitute.")
    ] = None,
    ignore: flags.Ignore = None,
    allow_code: flags.AllowCode = False,
    report: Report = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Attack a network with FGSM, PGD, Carlini-Wagner, transfer and adaptive attacks.

    Example: tocsin harden attack digits.safetensors digits-test.csv --label digit --module net.py:Net --scale 16
    """
    from tocsin.core.files import refuse_overwrite
    from tocsin.harden import neural

    refuse_overwrite(report, [model, data, train, *(detectors or ())])
    sweep = neural.Sweep(flags.reals(eps, "--eps"), listed([attacks]), steps, limit, _bounds(within), seed)
    network = neural.load_module(model, module=module, allow_code=allow_code)
    *known, test = _tables([train, data], label, ignore, shape, scale)
    guards = [neural.load_detector(path) for path in detectors or ()]
    study = neural.attack(network, test, train=known[0] if known else None, detectors=guards, sweep=sweep)
    _show(study, report, as_json)


def defend(
    model: flags.ModelFile,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Rows that the model was not trained on.")],
    label: flags.Label,
    train: Annotated[Path, typer.Option(metavar="DATA", help="The model's training rows.")],
    defences: Annotated[
        str, typer.Option(metavar="A,B+C", help="Each is judged apart; + combines.")
    ] = "adversarial,distillation,squeezing,hawkeye",
    output: Annotated[Path | None, typer.Option("-o", "--out", metavar="DIR", help="Save them here.")] = None,
    module: flags.Module = None,
    shape: flags.Shape = None,
    scale: flags.Scale = 1.0,
    within: flags.Range = None,
    eps: flags.Sizes = _SIZES,
    attacks: flags.Attacks = _ATTACKS,
    steps: flags.Steps = 40,
    limit: flags.Limit = 200,
    train_eps: Annotated[float, typer.Option(help="The size that adversarial training meets.")] = 0.1,
    epochs: Annotated[int, typer.Option(min=1)] = 10,
    temperature: Annotated[float, typer.Option(min=1, help="Of distillation.")] = 20.0,
    false_positives: Annotated[
        float, typer.Option(help="The share of clean inputs a detector flags.")
    ] = 0.05,
    bits: Annotated[int | None, typer.Option(min=1, max=16, help="The depth that squeezing keeps.")] = None,
    median: Annotated[bool, typer.Option(help="Also squeeze images with a 2x2 median.")] = True,
    quantiser_steps: Annotated[
        str | None, typer.Option(metavar="A,B", help="HAWKEYE's cascade, as shares of the range.")
    ] = None,
    ignore: flags.Ignore = None,
    allow_code: flags.AllowCode = False,
    report: Report = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Build defences and detectors for a network, and attack each as one who knows it would.

    Example: tocsin harden defend digits.safetensors digits-test.csv --train digits-train.csv --label digit
    --module net.py:Net --scale 16 --shape 8,8
    """
    from tocsin.cli.destinations import destinations
    from tocsin.core.files import filling
    from tocsin.harden import neural
    from tocsin.harden.neural.defences import files_for

    names = listed([defences])
    files = [file for name in names if output for file in files_for(name, output)]
    destinations([report, *dict.fromkeys(files)], [model, data, train])
    sweep = neural.Sweep(flags.reals(eps, "--eps"), listed([attacks]), steps, limit, _bounds(within), seed)
    cascade = flags.reals(quantiser_steps, "--quantiser-steps")
    recipe = neural.Recipe(train_eps, epochs, temperature, false_positives, bits, cascade, median)
    network = neural.load_module(model, module=module, allow_code=allow_code)
    known, held_out = _tables([train, data], label, ignore, shape, scale)
    with filling(output or Path(), [file.name for file in files]):
        study = neural.defend(network, known, held_out, names, recipe=recipe, sweep=sweep)
        _show(study, report, as_json, neural.save_defences(study, output) if output else ())


def faults(
    model: flags.ModelFile,
    data: flags.Data,
    label: flags.Label,
    shape: flags.Shape = None,
    module: flags.Module = None,
    scale: flags.Scale = 1.0,
    within: flags.Range = None,
    severities: Annotated[str, typer.Option(metavar="A,B", help="From 0 to 1.")] = "0.1,0.25,0.5,0.75",
    detectors: flags.Detectors = None,
    ignore: flags.Ignore = None,
    allow_code: flags.AllowCode = False,
    report: Report = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Measure a network under dim light, an occluding box and specks of dirt.

    Example: tocsin harden faults digits.safetensors digits-test.csv --label digit --module net.py:Net
    --scale 16 --shape 8,8
    """
    from tocsin.cli.output import emit, table
    from tocsin.core.files import refuse_overwrite
    from tocsin.harden import neural
    from tocsin.report.harden import neural as summary

    refuse_overwrite(report, [model, data, *(detectors or ())])
    result = neural.natural_faults(
        neural.load_module(model, module=module, allow_code=allow_code),
        _tables([data], label, ignore, shape, scale)[0],
        detectors=[neural.load_detector(path) for path in detectors or ()],
        severities=flags.reals(severities, "--severities"),
        bounds=_bounds(within),
        seed=seed,
    )
    lines = [table(*summary.fault_rows(result))]
    if report:
        lines.append(f"Report: {summary.faults_page(result).write(report)}")
    emit({"faults": result}, as_json, "\n\n".join(lines))
