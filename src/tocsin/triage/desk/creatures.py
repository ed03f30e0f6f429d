"""Real samples as stick creatures: three principal components, and class names that mean nothing."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.errors import TocsinError
from tocsin.core.seeds import generator
from tocsin.core.tables import File
from tocsin.triage.classifier import Model
from tocsin.triage.consensus.answers import UNKNOWN
from tocsin.triage.desk.settings import Design
from tocsin.triage.features import fit_encoder
from tocsin.triage.pool import Pool

TRAITS = ("neck", "legs", "tail")
_STARTS = ("bl", "dr", "fl", "gr", "kl", "mr", "pl", "sn", "tr", "vr", "zw")
_MIDDLES = ("ab", "em", "ib", "od", "ul", "or", "ez", "av", "um", "in")
_ENDS = ("ok", "et", "ix", "ush", "ane", "orp", "il", "unt")


def nonsense_names(count: int, seed: int) -> list[str]:
    """Names that differ in their first letter, as far as there are letters."""
    rng = generator(seed, "names")
    starts, middles = rng.permutation(_STARTS), rng.permutation(_MIDDLES)
    return [f"{starts[n % len(starts)]}{middles[n % len(middles)]}{rng.choice(_ENDS)}" for n in range(count)]


def project(
    features: pl.DataFrame, truth: Ints, design: Design, seed: int, file: File | None
) -> pl.DataFrame:
    """An experiment's items: the source `row`, the traits from 0 to 1, the `truth`, and the item's `use`.

    A third of the rows are held out to test the classifiers. Practice comes from those, first in the table:
    the most typical of each class, in turn. The rest are shuffled, so an item's number gives nothing away.
    """
    rows = generator(seed, "creatures").permutation(np.flatnonzero(truth != UNKNOWN))
    truth, held = truth[rows], len(rows) // 3
    needed = max(3 * design.practice + 3, design.rounds * design.sittings * design.team_size * 3 // 2 + 1)
    if len(rows) < needed:
        raise TocsinError(f"found {len(rows):,} rows; this design needs {needed:,}", file)
    pool = Pool(fit_encoder(features[rows])[1] if features.width else np.zeros((len(rows), 1)), seed)
    if pool.blank:
        raise TocsinError("no column tells the rows apart, so the creatures would all look the same", file)
    points = np.pad(pool.embedding, ((0, 0), (0, 2)))[:, :3]
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    traits = np.clip(0.5 + (points - (low + high) / 2) / np.maximum(high - low, 1e-9), 0, 1).round(4)
    turn = np.zeros(held)
    for label in np.unique(truth[:held]):
        members = np.flatnonzero(truth[:held] == label)
        distances = np.linalg.norm(traits[members] - np.median(traits[members], axis=0), axis=1)
        turn[members] = distances.argsort().argsort()
    order = np.concatenate([turn.argsort(kind="stable"), np.arange(held, len(rows))])
    use = np.repeat(["practice", "test", "pool"], [design.practice, held - design.practice, len(rows) - held])
    columns = dict(zip(TRAITS, traits[order].T, strict=True))
    return pl.DataFrame({"row": rows[order], **columns, "truth": truth[order], "use": use})


@dataclass(frozen=True)
class Creatures:
    """An experiment's items as arrays."""

    traits: Floats
    truth: Ints
    askable: Bools
    test: Ints

    @classmethod
    def of(cls, items: pl.DataFrame) -> "Creatures":
        traits = items.select(TRAITS).cast(pl.Float64).to_numpy()
        use = items["use"].to_numpy()
        return cls(
            traits, items["truth"].cast(pl.Int64).to_numpy(), use == "pool", np.flatnonzero(use == "test")
        )

    @property
    def features(self) -> Floats:
        """What the machine learns from: the same three traits that people see."""
        return np.asarray((self.traits - self.traits.mean(axis=0)) / (self.traits.std(axis=0) + 1e-9))

    def test_accuracy(self, model: Model) -> float:
        return float((model.chances(self.features[self.test]).argmax(axis=0) == self.truth[self.test]).mean())
