"""What makes an item worth a label. A criterion maps a `View` to a score, 0 or more, for each candidate.

Scores are compared within a criterion only, so their scale is free. For a score that depends on the analyst,
return an array of (candidates, analysts).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from tocsin.core.arrays import Floats, Ints
from tocsin.triage.consensus.answers import UNKNOWN
from tocsin.triage.consensus.beliefs import SETTLED
from tocsin.triage.consensus.skills import Skills
from tocsin.triage.pool import Pool


@dataclass(frozen=True)
class View:
    """The candidates for the next labels, and what is known of them. `items` are their rows in the pool.

    `predicted` is the classifier's (candidates, classes); `belief` adds the answers. `labels` holds the current
    label of every item in the pool, or -1. `doubt` is the feature prior's, for strategies that have one.
    """

    pool: Pool
    items: Ints
    predicted: Floats
    belief: Floats
    labels: Ints
    skills: Skills
    doubt: Floats | None


Criterion = Callable[[View], Floats]


def uncertainty(view: View) -> Floats:
    """One minus the probability of the likeliest class."""
    return np.asarray(1 - view.predicted.max(axis=1))


def margin(view: View) -> Floats:
    """How close the second class is to the first."""
    ranked = np.sort(view.predicted, axis=1)
    return np.asarray(1 - ranked[:, -1] + ranked[:, -2])


def density(view: View) -> Floats:
    """How typical the item is."""
    return view.pool.density[view.items]


def coverage(view: View) -> Floats:
    """How much of the doubt about all the candidates a sure label on this one would remove."""
    doubt = view.pool.embedding[view.items] if view.doubt is None else view.doubt
    weighted = doubt.T * (1 - (view.belief**2).sum(axis=1)).astype(doubt.dtype)
    shared = np.einsum("ij,ij->i", doubt @ (weighted @ doubt), doubt)
    return np.asarray(shared / (1 + np.einsum("ij,ij->i", doubt, doubt)))


def moon_value(view: View) -> Floats:
    """Moon and Carbonell's V: entropy, density, the cluster's unlabelled share, and its labels' entropy."""
    clusters, classes = view.pool.clusters, view.predicted.shape[1]
    counts = np.bincount(
        clusters * (classes + 1) + view.labels + 1, minlength=(clusters.max() + 1) * (classes + 1)
    )
    table = counts.reshape(-1, classes + 1)
    unlabelled = table[:, 0] / np.maximum(1, table.sum(axis=1))
    seen = table[:, 1:] + 1 / classes  # or a cluster with one label would never get another
    mixed = entr(seen / seen.sum(axis=1, keepdims=True)).sum(axis=1)
    return np.asarray(
        entr(view.predicted).sum(axis=1) * density(view) * (unlabelled * mixed)[clusters[view.items]]
    )


def lesson(view: View) -> Floats:
    """What each analyst stands to learn: the item's class is settled, so it can be shown, and they are weak on it."""
    settled = (view.labels[view.items] != UNKNOWN) & (view.belief.max(axis=1) >= SETTLED)
    return np.asarray((view.belief * settled[:, None]) @ (1 - view.skills.accuracy.T) ** 2)
