"""Labels and skills from agreement: Dawid and Skene's EM, with priors that make a few answers go far.

Analyst k gives answer a to an item of class c with probability M[k, c, a]. Each row has a Dirichlet prior
around the analyst's accuracy on all classes. Arrays over items have the class first, as NumPy sums those fastest.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import betaincinv

from tocsin.core.arrays import Floats, Ints
from tocsin.triage.consensus.answers import DECLINED, UNKNOWN, Answers
from tocsin.triage.consensus.confidence import confidence

_PRIOR = 2.0  # what the prior weighs, in answers


@dataclass(frozen=True)
class Skills:
    """`confusion[k, c, a]`, and by analyst and class: the answers' worth of `evidence`, and the chance of an answer.

    `doubt` is the share of that evidence which rests on a wrong label, as far as confidence can tell.
    """

    confusion: Floats
    evidence: Floats
    willing: Floats
    doubt: Floats | float = 0.0

    @property
    def accuracy(self) -> Floats:
        return np.diagonal(self.confusion, axis1=1, axis2=2)

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """A credible interval for each accuracy. Only answers that something else can check narrow it."""
        weight = self.evidence + 2
        right, wrong = self.accuracy * weight + 0.5, (1 - self.accuracy) * weight + 0.5
        low, high = (betaincinv(right, wrong, 0.5 + side * level / 2) for side in (-1, 1))
        low, high = np.minimum(low, self.accuracy), np.maximum(high, self.accuracy)
        return (low - self.doubt).clip(0), high + self.doubt * (1 - high)


def normalise(log_weights: Floats) -> Floats:
    """The softmax of each column."""
    weights: Floats = log_weights - log_weights.max(axis=0)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=0)
    return weights


def one_coin(accuracy: Floats, classes: int) -> Floats:
    """M for analysts who have one accuracy for all classes, and whose errors are uniform."""
    right = accuracy[:, None, None]
    return np.asarray(np.where(np.eye(classes, dtype=bool), right, (1 - right) / (classes - 1)))


def sureness(belief: Floats) -> Floats:
    """For each row of class probabilities: 0 if they are even, and 1 if the class is certain."""
    classes = belief.shape[1]
    return np.asarray(np.maximum(0, (belief**2).sum(axis=1) * classes - 1) / (classes - 1))


def information(belief: Floats, confusion: Floats) -> Floats:
    """By candidate and analyst, the expected squared change that an answer makes to the item's label.

    It is the fall in the Brier score, and what a classifier's gradient gains. Unlike the chance of a right
    answer, it is 0 for an analyst who guesses.
    """
    analysts, classes, _ = confusion.shape
    by_class = confusion.transpose(1, 2, 0).reshape(classes, -1)
    after = (belief**2 @ by_class**2 / (belief @ by_class)).reshape(-1, classes, analysts)
    return np.asarray(np.maximum(0, np.einsum("iak->ik", after) - (belief**2).sum(axis=1, keepdims=True)))


class Agreement:
    """The two steps of EM, for one set of answers. `gold` holds each item's known class, or -1.

    `recency` is how much each answer still says about its author's skill.
    """

    def __init__(
        self,
        answers: Answers,
        shape: tuple[int, int, int],
        gold: Ints | None = None,
        recency: Floats | None = None,
    ) -> None:
        items, self.analysts, self.classes = shape
        self.answers = answers
        self._given = given = answers.label != DECLINED
        cells = answers.analyst[given] * self.classes + answers.label[given]
        self._said = sparse.csr_array(
            (np.ones(len(cells)), (answers.item[given], cells)), shape=(items, self.analysts * self.classes)
        )
        self.recency = given * (1.0 if recency is None else recency)
        self._heard = self._said.T
        if recency is not None:
            self._heard = sparse.csr_array((recency[given], (cells, answers.item[given])), self._heard.shape)
        self._right = np.eye(self.classes)
        self._gold = None
        if gold is not None and (gold != UNKNOWN).any():
            self._gold = np.where((gold == UNKNOWN) | (gold == np.arange(self.classes)[:, None]), 0.0, -1e4)

    def votes(self) -> Floats:
        """How many answers name each class, by item. Gold overrules them."""
        counts = np.ascontiguousarray((self._said @ np.tile(self._right, (self.analysts, 1))).T)
        if self._gold is None:
            return counts
        return np.where(self._gold.any(axis=0), self._gold == 0, counts)

    def likelihood(self, confusion: Floats, *, gold: bool = True) -> Floats:
        """The log-probability of each item's answers, and of its `gold`, under each class."""
        logs = np.log(confusion).transpose(0, 2, 1).reshape(-1, self.classes)
        total = np.ascontiguousarray((self._said @ logs).T)
        return total if self._gold is None or not gold else total + self._gold

    def counts(self, posterior: Floats) -> Floats:
        """How often each analyst gave each answer to each class, given the chance of each class for each item."""
        return np.asarray(
            (self._heard @ posterior.T).reshape(self.analysts, self.classes, -1).transpose(0, 2, 1)
        )

    def confusion(self, posterior: Floats) -> Floats:
        """The posterior mean of M."""
        counts = self.counts(posterior)
        overall = (np.einsum("kcc->k", counts) + 0.7 * _PRIOR) / (counts.sum(axis=(1, 2)) + _PRIOR)
        counts = counts + _PRIOR * one_coin(overall, self.classes)
        return np.asarray(counts / counts.sum(axis=2, keepdims=True))

    def without_each(self, confusion: Floats, posterior: Floats) -> Floats:
        """By class and answer, the item's posterior with that answer left out."""
        answers = self.answers
        others = posterior[:, answers.item] / confusion[answers.analyst, :, answers.label].T
        return np.asarray(others / others.sum(axis=0))

    def evidence(self, posterior: Floats, others: Floats) -> Floats:
        """An answer tests its author only so far as the class is known without it, as `others` has it."""
        return self._by_analyst(posterior[:, self.answers.item] * (sureness(others.T) * self.recency))

    def willingness(self, posterior: Floats) -> Floats:
        """By analyst and class, the chance of an answer and not a refusal."""
        if self._given.all():
            return np.ones((self.analysts, self.classes))
        chances = posterior[:, self.answers.item]
        asked, answered = self._by_analyst(chances), self._by_analyst(chances * self._given)
        overall = (answered.sum(axis=1) + _PRIOR) / (asked.sum(axis=1) + _PRIOR)
        return np.asarray((answered + _PRIOR * overall[:, None]) / (asked + _PRIOR))

    def skills(self, confusion: Floats, posterior: Floats) -> Skills:
        evidence = self.evidence(posterior, self.without_each(confusion, posterior))
        return Skills(confusion, evidence, self.willingness(posterior))

    def unaided(self, posterior: Floats, prior: Floats) -> Floats:
        """The posterior, with each gold item as it would look were there no gold. `prior` is a logarithm."""
        if self._gold is None:
            return posterior
        known = self._gold.any(axis=0)
        blind = self.likelihood(self.confusion(posterior * ~known), gold=False)
        return np.where(known, normalise(blind + prior), posterior)

    def doubted(self, skills: Skills, posterior: Floats, sure: Floats) -> Skills:
        """The skills, with intervals that allow for labels which the analysts got wrong together."""
        item = self.answers.item
        wrong = posterior.max(axis=0) - sure
        answered = np.bincount(self.answers.analyst, self._given, self.analysts)
        share = np.bincount(self.answers.analyst, wrong[item] * self._given, self.analysts) / np.maximum(
            answered, 1
        )
        return replace(skills, doubt=share.clip(0)[:, None])

    def _by_analyst(self, weights: Floats) -> Floats:
        return np.stack([np.bincount(self.answers.analyst, row, self.analysts) for row in weights], axis=1)


@dataclass(frozen=True)
class Consensus:
    """`posterior[item, class]`, which holds if errors are independent, and the skills that go with it.

    `confidence` is the chance that each label is right, without that assumption.
    """

    posterior: Floats
    skills: Skills
    confidence: Floats

    @property
    def labels(self) -> Ints:
        return np.asarray(self.posterior.argmax(axis=1))


def dawid_skene(
    answers: Answers, shape: tuple[int, int, int], gold: Ints | None = None, *, tolerance: float = 1e-4
) -> Consensus:
    """Estimate labels and skills together. `shape` counts the items, analysts and classes.

    EM starts from the vote, and stops when the items' posteriors move by less than `tolerance` on average.
    """
    agreement = Agreement(answers, shape, gold)
    posterior = agreement.votes() + 1e-9
    posterior /= posterior.sum(axis=0)
    for _ in range(100):
        confusion = agreement.confusion(posterior)
        scores = agreement.likelihood(confusion)
        shares = np.log(posterior.sum(axis=1, keepdims=True) + 1)
        before, posterior = posterior, normalise(scores + shares)
        if np.abs(posterior - before).sum() < tolerance * shape[0]:
            break
    sure = confidence(answers, confusion, agreement.unaided(posterior, shares), gold)
    return Consensus(
        posterior.T, agreement.doubted(agreement.skills(confusion, posterior), posterior, sure), sure
    )
