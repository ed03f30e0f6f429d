"""How often a label is right, given that people err together.

Bayes' rule takes answers as independent, so ten that agree make a label all but certain. But a hard item misleads
everyone, and on real crowds as few as 69% of such labels are right. So confidence follows Laplace's rule of
succession instead: with s votes for the label and a for its runner-up, it is (s + 1) / (s + a + 2). An answer
casts as many votes as its log-likelihood ratio is a multiple of the average answer's.

Agreement cannot show whether errors are independent, but gold can. It moves confidence towards Bayes' rule as far
as that predicts the gold items better.
"""

import numpy as np
from scipy.special import expit, logit

from tocsin.core.arrays import Floats, Ints
from tocsin.triage.consensus.answers import DECLINED, UNKNOWN, Answers

_MIXES = np.linspace(0, 1, 41)  # of the two rules' log-odds
_RELUCTANCE = 20.0  # of the prior against Bayes' rule; it takes some dozens of gold items to overcome


def _succession(answers: Answers, confusion: Floats, posterior: Floats) -> Floats:
    given, items = answers.label != DECLINED, posterior.shape[1]
    item, analyst, label = answers.item[given], answers.analyst[given], answers.label[given]
    second, best = np.argsort(posterior, axis=0)[-2:]
    ratios = np.log(confusion[analyst, best[item], label] / confusion[analyst, second[item], label])
    unit = float(np.abs(ratios).mean()) + 1e-9 if len(ratios) else 1.0
    support, against = (np.bincount(item, (side * ratios).clip(0), items) / unit for side in (1, -1))
    return np.asarray((support + 1) / (support + against + 2))


def confidence(answers: Answers, confusion: Floats, posterior: Floats, gold: Ints | None = None) -> Floats:
    """By item, the chance that its likeliest label is right. `posterior[class, item]` leaves the gold out."""
    sure = posterior.max(axis=0).clip(1e-9, 1 - 1e-9)
    cautious = np.minimum(sure, _succession(answers, confusion, posterior))
    if gold is None:
        return np.asarray(cautious)
    known = gold != UNKNOWN
    tests = known & (np.bincount(answers.item, answers.label != DECLINED, len(sure)) > 0)
    low, gap = logit(cautious), logit(sure) - logit(cautious)
    signs = np.where(posterior.argmax(axis=0) == gold, 1, -1)[tests]
    fit = -np.logaddexp(0, -signs * (low[tests] + _MIXES[:, None] * gap[tests])).sum(axis=1)
    mix = _MIXES[(fit - _RELUCTANCE * _MIXES**2).argmax()]
    return np.where(known, 1.0, expit(low + mix * gap))
