"""Attacks, defences and detectors for PyTorch models. This needs the `torch` extra."""

# ruff: noqa: E402
from tocsin.core.errors import require

require("torch", "torch")
require("safetensors", "torch")

from tocsin.harden.neural.adaptive import adaptive
from tocsin.harden.neural.attacks import carlini_wagner, fgsm, pgd
from tocsin.harden.neural.defences import Recipe, defend, save_defences
from tocsin.harden.neural.detectors import Detector, FeatureSqueezing, Guarded, Hawkeye, load_detector
from tocsin.harden.neural.evaluation import NetworkAudit, Sweep, attack, evaluate
from tocsin.harden.neural.faults import Fault, natural_faults
from tocsin.harden.neural.network import Network, Samples, load_module, read_samples, save_weights
from tocsin.harden.neural.training import adversarial_training, distil, fit, substitute

__all__ = [
    "Detector", "Fault", "FeatureSqueezing", "Guarded", "Hawkeye", "Network", "NetworkAudit", "Recipe", "Samples",
    "Sweep", "adaptive", "adversarial_training", "attack", "carlini_wagner", "defend", "distil", "evaluate", "fgsm",
    "fit", "load_detector", "load_module", "natural_faults", "pgd", "read_samples", "save_defences",
    "save_weights", "substitute",
]  # fmt: skip
