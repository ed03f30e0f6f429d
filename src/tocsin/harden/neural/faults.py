"""Natural faults of a camera: dim light, something in the way, and dirt on the lens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tocsin.core.errors import TocsinError
from tocsin.core.seeds import small_seed
from tocsin.harden.neural.detectors import Detector, Guarded
from tocsin.harden.neural.evaluation import Sweep
from tocsin.harden.neural.network import Bounds, Samples, as_network
from tocsin.harden.share import Share

SEVERITIES = (0.1, 0.25, 0.5, 0.75)


def dim(x: Tensor, severity: float, bounds: Bounds, generator: torch.Generator) -> Tensor:
    """Take away this share of the light."""
    return bounds[0] + (x - bounds[0]) * (1 - severity)


def occlude(x: Tensor, severity: float, bounds: Bounds, generator: torch.Generator) -> Tensor:
    """Put a box of noise somewhere on each image. Its sides are this share of the image's."""
    inside = []
    for length in x.shape[-2:]:
        side = max(1, round(severity * length))
        offset = torch.arange(length) - torch.randint(length - side + 1, (len(x), 1), generator=generator)
        inside.append((offset >= 0) & (offset < side))
    covered = (inside[0][:, :, None] & inside[1][:, None, :]).reshape(_one_channel(x))
    return torch.where(covered, torch.empty_like(x).uniform_(*bounds, generator=generator), x)


def soil(x: Tensor, severity: float, bounds: Bounds, generator: torch.Generator) -> Tensor:
    """Blacken this share of the pixels."""
    return x.masked_fill(torch.rand(_one_channel(x), generator=generator) < severity, bounds[0])


def _one_channel(x: Tensor) -> tuple[int, ...]:
    return (len(x), *[1] * (x.dim() - 3), *x.shape[-2:])


FAULTS: dict[str, Callable[[Tensor, float, Bounds, torch.Generator], Tensor]] = {
    "dimming": dim,
    "occlusion": occlude,
    "dirt": soil,
}


@dataclass(frozen=True)
class Fault:
    """`accuracy` ignores the detectors. `silent_errors` are the mistakes that no detector flags."""

    fault: str
    severity: float
    accuracy: Share
    flagged: Share
    silent_errors: Share


def natural_faults(
    model: nn.Module,
    test: Samples,
    *,
    detectors: Sequence[Detector] = (),
    severities: Sequence[float] = SEVERITIES,
    bounds: Bounds | None = None,
    seed: int = 0,
) -> list[Fault]:
    """Measure each fault at each severity, after the clean inputs. The last two axes are height and width."""
    if test.x.dim() < 3:
        raise TocsinError("natural faults are for images; give their shape, as in --shape 1,28,28")
    if not severities or not all(0 < severity <= 1 for severity in severities):
        raise TocsinError(f"found {list(severities)}; expected shares above 0, up to 1", place="--severities")
    system, within = Guarded(as_network(model, test), *detectors), Sweep(bounds=bounds).within(test)
    for detector in detectors:
        detector.check(system.model, test.x)
    generator, results = torch.Generator().manual_seed(small_seed(seed, "faults")), []
    for name, severity in [("none", 0.0), *((name, s) for name in FAULTS for s in sorted(severities))]:
        x = FAULTS[name](test.x, severity, within, generator) if severity else test.x
        wrong, flagged = (each.numpy() for each in system.judge(Samples(x, test.y)))
        results.append(Fault(name, severity, Share.of(~wrong), Share.of(flagged), Share.of(wrong & ~flagged)))
    return results
