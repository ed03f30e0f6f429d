"""Build a network's defences, alone or combined, and judge them beside the undefended model."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from torch import nn

from tocsin.core.errors import TocsinError, unknown
from tocsin.core.files import AnyPath
from tocsin.harden.neural.detectors import Detector, FeatureSqueezing, Guarded, Hawkeye, fewest_bits
from tocsin.harden.neural.evaluation import NetworkAudit, Sweep, evaluate, split_samples
from tocsin.harden.neural.network import Network, Samples, as_network, save_weights
from tocsin.harden.neural.training import adversarial_training, distil

TRAININGS, DETECTORS = ("adversarial", "distillation"), ("squeezing", "hawkeye")


@dataclass(frozen=True)
class Recipe:
    """How defences are built. `bits` and `quantiser_steps` are by default the coarsest that the model bears."""

    train_size: float = 0.1
    epochs: int = 10
    temperature: float = 20.0
    false_positives: float = 0.05
    bits: int | None = None
    quantiser_steps: Sequence[float] | None = None
    median: bool = True

    def __post_init__(self) -> None:
        for flag, values in (
            ("--train-eps", [self.train_size]),
            ("--quantiser-steps", self.quantiser_steps or []),
        ):
            if not all(0 < value <= 1 for value in values):
                raise TocsinError(f"found {list(values)}; expected shares of the range, up to 1", place=flag)


def defend(
    model: nn.Module,
    train: Samples,
    held_out: Samples,
    defences: Sequence[str] = (*TRAININGS, *DETECTORS),
    *,
    recipe: Recipe | None = None,
    sweep: Sweep | None = None,
) -> NetworkAudit:
    """Build each defence, such as "adversarial+hawkeye", and attack it beside the undefended model.

    Half of `held_out`, which `model` must not have trained on, sets the thresholds. The other half is attacked.
    """
    recipe, sweep = recipe or Recipe(), sweep or Sweep()
    plans = {name: name.split("+") for name in defences}
    for part in {part for plan in plans.values() for part in plan} - {*TRAININGS, *DETECTORS}:
        raise TocsinError(unknown("defence", part, (*TRAININGS, *DETECTORS)))
    clean, test = split_samples(held_out, 0.5, sweep.seed)
    started, bounds, seed = time.perf_counter(), sweep.within(train, held_out), sweep.seed
    span, original = bounds[1] - bounds[0], as_network(model, held_out)
    original.check(train)

    @cache
    def trained(*steps: str) -> Network:
        if not steps:
            return original
        if steps[-1] == "distillation":
            return distil(
                trained(*steps[:-1]), train, temperature=recipe.temperature, epochs=recipe.epochs, seed=seed
            )
        eps = recipe.train_size * span
        return adversarial_training(
            trained(*steps[:-1]), train, eps, bounds=bounds, epochs=recipe.epochs, seed=seed
        )

    @cache
    def detector(kind: str, network: Network) -> Detector:
        bits = recipe.bits or fewest_bits(network, train.x[:2000], bounds)
        built: Detector = FeatureSqueezing(
            bits, train.x.shape[-2:] if recipe.median and train.x.dim() > 2 else None, bounds
        )
        if kind == "hawkeye":
            steps = recipe.quantiser_steps or (1 / (2**bits - 1), 0.5 / (2**bits - 1))
            sizes = [size * span for size in sweep.sizes]
            built = Hawkeye(network.classes, steps, bounds).learn(network, train, sizes, seed=seed)
        return built.calibrate(network, clean.x, recipe.false_positives)

    systems = {"none": Guarded(original)}
    for name, plan in plans.items():
        network = trained(*(part for part in plan if part in TRAININGS))
        systems[name] = Guarded(network, *(detector(part, network) for part in plan if part in DETECTORS))
    study = evaluate(systems, test, train.x, replace(sweep, bounds=bounds))
    return replace(study, seconds=time.perf_counter() - started)


def files_for(defence: str, folder: AnyPath) -> list[Path]:
    """Where a defence is saved: its weights if it changes them, then each of its detectors."""
    plan = defence.split("+")
    pieces = ["weights"] * any(part in TRAININGS for part in plan) + [
        part for part in plan if part in DETECTORS
    ]
    return [Path(folder) / f"{defence}{f'.{piece}' * (len(pieces) > 1)}.safetensors" for piece in pieces]


def save_defences(study: NetworkAudit, folder: AnyPath) -> list[Path]:
    written = []
    for name, system in study.systems.items():
        paths = files_for(name, folder)
        if len(paths) > len(system.detectors):
            save_weights(system.model, paths[0])
        for detector, path in zip(system.detectors[::-1], paths[::-1], strict=False):
            detector.save(path)
        written += paths
    return written
