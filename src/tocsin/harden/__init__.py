"""Can a classifier be evaded, and what helps? Networks are in `tocsin.harden.neural`."""

from tocsin.harden.audit import Audit, Evasion, audit
from tocsin.harden.constraints import Constraints
from tocsin.harden.data import Dataset, read_dataset
from tocsin.harden.files import load, load_model, save_model
from tocsin.harden.poison import Poisoning, Sanitised, poison, sanitise, suspects
from tocsin.harden.retrain import Retrained, retrain

__all__ = [
    "Audit", "Constraints", "Dataset", "Evasion", "Poisoning", "Retrained", "Sanitised", "audit", "load",
    "load_model", "poison", "read_dataset", "retrain", "sanitise", "save_model", "suspects",
]  # fmt: skip
