"""Detectors of adversarial inputs, as modules to put in front of a model that gives logits.

Both compare the model's view of an input with its view of coarser copies. Quantisers pass gradients straight
through, so that an audit can attack a detector as one who knows it would.
"""

import json
import math
from collections.abc import Sequence
from typing import Any, Self

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from tocsin.core.errors import TocsinError
from tocsin.core.files import AnyPath, newer_format
from tocsin.core.seeds import small_seed
from tocsin.harden.formats import reading
from tocsin.harden.neural.attacks import fgsm, pgd
from tocsin.harden.neural.network import BATCH, Bounds, Samples, logits, predict, save_weights
from tocsin.harden.neural.training import fit, seeded

FORMAT_VERSION = 1


def quantise(x: Tensor, step: float, bounds: Bounds) -> Tensor:
    """Round to multiples of `step`, a share of the range. Backwards, it is the identity."""
    low, size = bounds[0], step * (bounds[1] - bounds[0])
    rounded = (((x.detach() - low) / size).round() * size + low).clamp(*bounds)
    return rounded + (x - x.detach()) if x.requires_grad else rounded


def median_filter(x: Tensor, image: Sequence[int]) -> Tensor:
    """The 2x2 median, as SciPy takes it: the upper of the two middle values, with edges reflected."""
    padded = functional.pad(x.reshape(len(x), -1, *image[-2:]), (1, 0, 1, 0), mode="replicate")
    left, right = padded[..., :-1], padded[..., 1:]
    low, high = torch.minimum(left, right), torch.maximum(left, right)
    middle = torch.minimum(high[:, :, :-1], high[:, :, 1:]), torch.maximum(low[:, :, :-1], low[:, :, 1:])
    return torch.maximum(*middle).reshape(x.shape)


def fewest_bits(model: nn.Module, x: Tensor, bounds: Bounds) -> int:
    """The coarsest depth that leaves 97% of the model's verdicts on clean inputs unchanged."""
    before = predict(model, x)
    kept = (
        (predict(model, quantise(x, 1 / (2**bits - 1), bounds)) == before).float().mean()
        for bits in range(1, 8)
    )
    return next((bits for bits, share in enumerate(kept, 1) if share >= 0.97), 8)


class Detector(nn.Module):
    """Flags an input if every one of its stages scores it above that stage's threshold."""

    thresholds: Tensor

    def __init__(self, stages: int, steps: Sequence[float], bounds: Bounds, settings: dict[str, Any]) -> None:
        super().__init__()
        self.steps, self.bounds, self.settings = steps, bounds, settings | {"bounds": list(bounds)}
        self.register_buffer("thresholds", torch.full((stages,), torch.nan))

    def train(self, mode: bool = True) -> Self:
        """A detector stays in evaluation mode: its thresholds would not survive a change of statistics."""
        return super().train(False)

    def views(self, x: Tensor) -> list[Tensor]:
        """The coarser copies of `x`, the quantised ones first."""
        return [quantise(x, step, self.bounds) for step in self.steps]

    def narrow(self, x: Tensor, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
        """The part of a box around `x` in which the quantised copies do not change."""
        for step in self.steps:
            middle, half = quantise(x, step, self.bounds), 0.499 * step * (self.bounds[1] - self.bounds[0])
            low, high = low.maximum(x.minimum(middle - half)), high.minimum(x.maximum(middle + half))
        return low, high

    def scores(self, plain: Tensor, coarse: list[Tensor]) -> Tensor:
        """A column a stage, from the logits of inputs and of their views."""
        raise NotImplementedError

    def excess(self, plain: Tensor, coarse: list[Tensor]) -> Tensor:
        """Above 0 where an input is flagged."""
        if self.thresholds.isnan().any():
            raise TocsinError("this detector has no threshold yet; call calibrate with held-out clean inputs")
        return (self.scores(plain, coarse) - self.thresholds).amin(dim=1)

    def forward(self, model: nn.Module, x: Tensor, plain: Tensor | None = None) -> Tensor:
        """Which inputs are flagged. `plain` saves a pass, if the caller has the logits."""
        with torch.no_grad():
            plain = logits(model, x) if plain is None else plain
            return ~(
                self.excess(plain, [logits(model, view) for view in self.views(x)]) <= 0
            )  # NaN is flagged

    @torch.no_grad()
    def calibrate(self, model: nn.Module, clean: Tensor, false_positives: float = 0.05) -> Self:
        """Set thresholds so that about this share of clean inputs is flagged. Nothing may have trained on them."""
        if not 0 < false_positives < 1:
            raise TocsinError(
                f"found {false_positives}; expected a share between 0 and 1", place="--false-positives"
            )
        if (rank := math.ceil((len(clean) + 1) * (1 - false_positives))) > len(clean):
            needed = math.ceil(1 / false_positives)
            raise TocsinError(
                f"found {len(clean)} clean rows to set a threshold on; this rate needs {needed}"
            )
        scores = self.scores(logits(model, clean), [logits(model, view) for view in self.views(clean)])
        ordered = scores.sort(dim=0).values
        # All stages cut at the same quantile: the one at which their joint verdict has the wanted rate.
        places = torch.searchsorted(ordered.T.contiguous(), scores.T.contiguous()).amin(dim=0)
        self.thresholds = ordered[places.kthvalue(rank).values].clone()
        return self

    def check(self, model: nn.Module, x: Tensor) -> None:
        """Refuse a detector that was made for another model, or another scale of input."""
        low, high = self.bounds
        try:
            self(model, x[:2])
        except RuntimeError as error:
            raise TocsinError(f"the detector was made for another model or shape ({error})") from error
        if x.min() < low - 0.5 * (high - low) or x.max() > high + 0.5 * (high - low):
            raise TocsinError(f"the detector was made for inputs from {low:g} to {high:g}; check --scale")

    def save(self, path: AnyPath) -> None:
        header = {"kind": type(self).__name__, "format_version": FORMAT_VERSION, "settings": self.settings}
        save_weights(self, path, header)


class FeatureSqueezing(Detector):
    """Xu, Evans and Qi: the greatest L1 change of the prediction under fewer bits or, for images, a 2x2 median.

    The score is that change's log-odds against its maximum of 2, which keeps the order and has a gradient.
    """

    def __init__(self, bits: int = 1, image: Sequence[int] | None = None, bounds: Bounds = (0, 1)) -> None:
        super().__init__(1, [1 / (2**bits - 1)], bounds, {"bits": bits, "image": image and list(image)})
        self.image = image

    def views(self, x: Tensor) -> list[Tensor]:
        return super().views(x) + ([median_filter(x, self.image)] if self.image else [])

    def scores(self, plain: Tensor, coarse: list[Tensor]) -> Tensor:
        changes = [(plain.double().softmax(1) - view.double().softmax(1)).abs().sum(1) for view in coarse]
        greatest = torch.stack(changes).amax(dim=0)
        return ((greatest + 1e-12).log() - (2 + 1e-12 - greatest).log()).float()[:, None]


class Hawkeye(Detector):
    """Koo, Roth and Bagchi: for each step, a small network reads how the logits change under quantisation.

    Several steps make a cascade, in which an input is flagged only if every stage flags it.
    """

    def __init__(self, classes: int, steps: Sequence[float] = (1.0, 0.5), bounds: Bounds = (0, 1)) -> None:
        super().__init__(len(steps), steps, bounds, {"classes": classes, "steps": list(steps)})
        self.stages = nn.ModuleList(
            nn.Sequential(
                *(nn.BatchNorm1d(classes), nn.Linear(classes, 64), nn.ReLU()),
                *(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2)),
            )
            for _ in steps
        )
        self.eval()

    def scores(self, plain: Tensor, coarse: list[Tensor]) -> Tensor:
        return torch.cat(
            [stage(plain - view).diff(dim=1) for stage, view in zip(self.stages, coarse, strict=True)], 1
        )

    def learn(self, model: nn.Module, train: Samples, sizes: Sequence[float], *, seed: int = 0) -> Self:
        """Train each stage on clean inputs, and on FGSM and PGD attacks of all these sizes."""
        generator = torch.Generator().manual_seed(small_seed(seed, "hawkeye"))
        train = train[torch.randperm(len(train), generator=generator)[: 8 * BATCH]]
        attacked = []
        for index, size in enumerate(sizes):
            one, many = train[2 * index :: 2 * len(sizes)], train[2 * index + 1 :: 2 * len(sizes)]
            attacked.append(fgsm(model, one.x, one.y, size, bounds=self.bounds))
            attacked.append(pgd(model, many.x, many.y, size, bounds=self.bounds, steps=10, stop_early=False))
        x = torch.cat([train.x, *attacked])
        plain, is_attack = logits(model, x), (torch.arange(len(x)) >= len(train)).long()
        for stage, view in zip(self.stages, self.views(x), strict=True):
            with seeded(seed, "hawkeye"):
                for layer in stage.modules():
                    getattr(layer, "reset_parameters", lambda: None)()
            fit(stage, plain - logits(model, view), is_attack, epochs=8, seed=seed)
        return self


class Guarded(nn.Module):
    """A model behind detectors. Calling it gives the logits, and which inputs any detector flags."""

    def __init__(self, model: nn.Module, *detectors: Detector) -> None:
        super().__init__()
        self.model, self.detectors = model, detectors
        self.guards = nn.ModuleList(detectors)  # so that `to` reaches them

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        scores, flagged = self.model(x), torch.zeros(len(x), dtype=torch.bool, device=x.device)
        for detector in self.detectors:
            flagged |= detector(self.model, x, scores.detach())
        return scores, flagged

    @torch.no_grad()
    def judge(self, samples: Samples) -> tuple[Tensor, Tensor]:
        """Which samples the model gets wrong, and which are flagged."""
        scores, flagged = (
            torch.cat(each) for each in zip(*map(self, torch.split(samples.x, BATCH)), strict=True)
        )
        return scores.argmax(dim=1) != samples.y, flagged


def load_detector(path: AnyPath) -> Detector:
    """Read what `Detector.save` wrote."""
    kinds: dict[str, Any] = {"FeatureSqueezing": FeatureSqueezing, "Hawkeye": Hawkeye}
    with reading(path, "detector"):
        opened: Any = safetensors.safe_open(path, "pt")
        header = json.loads((opened.metadata() or {}).get("tocsin", "{}"))
        if header.get("format_version", 0) > FORMAT_VERSION:
            raise newer_format(path, "detector", header["format_version"], FORMAT_VERSION)
        if (kind := kinds.get(header.get("kind", ""))) is None:
            raise TocsinError("found no detector here; expected a file that `harden defend` wrote", path)
        detector: Detector = kind(**header["settings"])
        detector.load_state_dict(safetensors.torch.load_file(path))
    return detector
