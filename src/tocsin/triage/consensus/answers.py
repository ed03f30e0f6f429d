"""Answers as arrays of numbers."""

from dataclasses import dataclass

import numpy as np

from tocsin.core.arrays import Ints

DECLINED = UNKNOWN = -1


@dataclass(frozen=True)
class Answers:
    """Answers in the order given, as numbers from 0. A label of -1 means that the analyst declined."""

    item: Ints
    analyst: Ints
    label: Ints

    @classmethod
    def of(cls, rows: object) -> "Answers":
        """From a sequence of (item, analyst, label)."""
        return cls(*np.array(rows, dtype=np.int64).reshape(-1, 3).T)

    def ages(self) -> Ints:
        """For each answer, how many more its author has given since."""
        order = self.analyst.argsort(kind="stable")
        ages = np.empty_like(order)
        ages[order] = np.bincount(self.analyst).cumsum()[self.analyst[order]] - 1 - np.arange(len(order))
        return ages
