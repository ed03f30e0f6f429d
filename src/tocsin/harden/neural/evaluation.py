"""Attack a network and its defences over a sweep of sizes. The headline is each sample's worst case."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import torch
from torch import Tensor, nn

from tocsin.core.errors import TocsinError, unknown
from tocsin.core.progress import track
from tocsin.core.seeds import small_seed
from tocsin.harden.neural.adaptive import adaptive
from tocsin.harden.neural.attacks import carlini_wagner, fgsm, pgd
from tocsin.harden.neural.detectors import Detector, Guarded
from tocsin.harden.neural.network import Bounds, Samples, as_network, predict
from tocsin.harden.neural.training import substitute
from tocsin.harden.share import Share

PLAIN = ("fgsm", "pgd")  # the attacker who knows the weights, and nothing of the defences
ATTACKS = (*PLAIN, "cw", "transfer", "logits", "adaptive")
SIZES = (0.02, 0.05, 0.1, 0.2, 0.3)


@dataclass(frozen=True)
class Sweep:
    """`sizes` are shares of the range between `bounds`, which are by default the data's least and most."""

    sizes: Sequence[float] = SIZES
    attacks: Sequence[str] = ATTACKS
    steps: int = 40
    limit: int | None = 200
    bounds: Bounds | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name in set(self.attacks) - set(ATTACKS):
            raise TocsinError(unknown("attack", name, ATTACKS))
        if not self.sizes or not all(0 < size <= 1 for size in self.sizes):
            raise TocsinError(
                f"found {list(self.sizes)}; expected shares of the range, up to 1", place="--eps"
            )
        if not self.attacks:
            raise TocsinError(f"expected one or more of {', '.join(ATTACKS)}", place="--attacks")

    def within(self, *samples: Samples) -> Bounds:
        low, high = min(float(s.x.min()) for s in samples), max(float(s.x.max()) for s in samples)
        given = self.bounds or (low, high)
        if not given[0] < given[1] or low < given[0] - 1e-6 or high > given[1] + 1e-6:
            message = (
                f"the inputs run from {low:g} to {high:g}; expected a range that holds them, and is not empty"
            )
            raise TocsinError(message, place="--range")
        return given


@dataclass(frozen=True)
class Tally:
    """One attack at one size. `detected` is out of those that fooled the model, and `l2` is their median."""

    fooled: Share
    detected: Share
    unflagged: Share
    l2: float


@dataclass(frozen=True)
class Level:
    """Successes unflagged, by any plain attack and by any attack at all, at this size or a smaller one."""

    size: float
    plain: Share
    worst: Share
    attacks: dict[str, Tally]


@dataclass(frozen=True)
class Robustness:
    """`accuracy` counts a flagged clean input as a mistake. Only inputs that the model gets right are attacked."""

    accuracy: Share
    false_positives: Share
    levels: list[Level]


@dataclass(frozen=True)
class NetworkAudit:
    results: dict[str, Robustness]
    bounds: Bounds
    seconds: float
    systems: dict[str, Guarded] = field(repr=False)


def evaluate(systems: Mapping[str, Guarded], test: Samples, known: Tensor, sweep: Sweep) -> NetworkAudit:
    """Attack each system on `test`. `known` are other inputs, on which the attacker trains a substitute."""
    started, bounds = time.perf_counter(), sweep.within(test)
    # Shuffled, because files are often sorted by class.
    test = test[torch.randperm(len(test), generator=torch.Generator().manual_seed(small_seed(sweep.seed)))]

    @cache  # systems that differ only in their detectors face the same inputs
    def examples(model: nn.Module) -> tuple[Samples, list[dict[str, Tensor]]]:
        right = test[predict(model, test.x) == test.y][: sweep.limit]
        if not len(right):
            raise TocsinError("the model gets no row right, so there is nothing to attack; check --scale")
        imitation = (
            substitute(model, known, bounds=bounds, seed=sweep.seed) if "transfer" in sweep.attacks else model
        )
        watched = any(system.detectors for system in systems.values() if system.model is model)
        sizes = track(sorted(sweep.sizes), "Attacking")
        return right, [dict(_blind(model, imitation, right, size, bounds, sweep, watched)) for size in sizes]

    results = {}
    for name, system in systems.items():
        wrong, flagged = system.judge(test)
        levels = list(_levels(system, *examples(system.model), bounds, sweep))
        results[name] = Robustness(_share(~wrong & ~flagged), _share(flagged), levels)
    return NetworkAudit(results, bounds, time.perf_counter() - started, dict(systems))


def _share(outcomes: Tensor) -> Share:
    return Share.of(outcomes.numpy())


def _blind(
    model: nn.Module,
    imitation: nn.Module,
    right: Samples,
    size: float,
    bounds: Bounds,
    sweep: Sweep,
    watched: bool,
) -> Iterator[tuple[str, Tensor]]:
    """The attacks that ignore detectors. Where one watches, PGD runs to the end, as detectors' authors run it."""
    given, steps = (right.x, right.y, size * (bounds[1] - bounds[0])), sweep.steps
    starts = torch.Generator().manual_seed(small_seed(sweep.seed, "starts"))
    attacks: dict[str, Callable[[], Tensor]] = {
        "fgsm": lambda: fgsm(model, *given, bounds=bounds),
        "pgd": lambda: pgd(model, *given, bounds=bounds, steps=steps, stop_early=not watched),
        "cw": lambda: carlini_wagner(model, *given, bounds=bounds, steps=max(1, steps // 2), searches=3),
        "transfer": lambda: pgd(
            imitation, *given, bounds=bounds, steps=steps, on_logits=True, stop_early=False
        ),
        "logits": lambda: pgd(model, *given, bounds=bounds, steps=steps, on_logits=True, generator=starts),
    }
    return ((name, attack()) for name, attack in attacks.items() if name in sweep.attacks)


def _levels(
    system: Guarded, right: Samples, blind: list[dict[str, Tensor]], bounds: Bounds, sweep: Sweep
) -> Iterator[Level]:
    plain, worst = torch.zeros((2, len(right)), dtype=torch.bool)
    informed = right.x.clone()
    for size, inputs in zip(track(sorted(sweep.sizes), "Adapting"), blind, strict=True):
        if system.detectors and "adaptive" in sweep.attacks:
            wrong, flagged = system.judge(Samples(informed, right.y))
            todo, eps = ~wrong | flagged, size * (bounds[1] - bounds[0])  # a smaller success still stands
            informed[todo] = adaptive(
                system, right.x[todo], right.y[todo], eps, bounds=bounds, steps=sweep.steps
            )
            inputs = inputs | {"adaptive": informed}
        tallies = {}
        for name, x in inputs.items():
            wrong, flagged = system.judge(Samples(x, right.y))
            won, l2 = wrong & ~flagged, float((x - right.x)[wrong].flatten(1).norm(dim=1).median())
            worst, plain = worst | won, plain | (won & (name in PLAIN))
            tallies[name] = Tally(_share(wrong), _share(flagged[wrong]), _share(won), l2)
        yield Level(size, _share(plain), _share(worst), tallies)


def attack(
    model: nn.Module,
    test: Samples,
    *,
    train: Samples | None = None,
    detectors: Sequence[Detector] = (),
    sweep: Sweep | None = None,
) -> NetworkAudit:
    """Audit one network, behind any detectors. Without `train`, a third of `test` goes to the substitute."""
    sweep, network = sweep or Sweep(), as_network(model, test)
    sweep = replace(sweep, bounds=sweep.within(test, train or test))
    for detector in detectors:
        detector.check(network, test.x)
    if train is None and "transfer" in sweep.attacks:
        train, test = split_samples(test, 1 / 3, sweep.seed)
    return evaluate({"model": Guarded(network, *detectors)}, test, (train or test).x, sweep)


def split_samples(samples: Samples, share: float, seed: int) -> tuple[Samples, Samples]:
    if len(samples) < 10:
        raise TocsinError(
            f"found {len(samples)} held-out rows that are not training rows; expected at least 10"
        )
    order = torch.randperm(len(samples), generator=torch.Generator().manual_seed(small_seed(seed, "halves")))
    return samples[order[: int(share * len(order))]], samples[order[int(share * len(order)) :]]
