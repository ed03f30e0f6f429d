"""From the answers so far to labels, skills and a trained classifier."""

from dataclasses import dataclass

import numpy as np

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.triage.classifier import Model
from tocsin.triage.consensus.accuracy import AccuracyModel, by_class
from tocsin.triage.consensus.answers import DECLINED, UNKNOWN, Answers
from tocsin.triage.consensus.confidence import confidence
from tocsin.triage.consensus.feature_prior import FeaturePrior
from tocsin.triage.consensus.skills import Agreement, Skills, information, normalise, one_coin
from tocsin.triage.pool import Pool

SETTLED = 0.95
_ROUNDS = 6
_LEVEL = 0.6
_GUESSES, _GUESS_WEIGHT = 600, 0.1  # how many unanswered items train the classifier, and what each weighs


@dataclass(frozen=True)
class Beliefs:
    """`posterior[class, n]` is about `items[n]`: the items, in order, that are gold or were put to someone."""

    items: Ints
    posterior: Floats
    labelled: Ints  # positions in `items` of those with gold or an answer, not only a refusal
    skills: Skills
    spread: Floats  # the standard deviation of each analyst's accuracy over all classes
    confidence: Floats  # that each item's likeliest label is right, if errors may go together

    def decided(self, remaining: Ints) -> Bools:
        """Whether each label would stand, though so many more answers from the best analyst went against it."""
        second, best = np.sort(self.posterior, axis=0)[-2:]
        confusion = self.skills.confusion
        strongest = np.log(
            self.skills.accuracy / confusion.mean(axis=1, where=~np.eye(confusion.shape[1], dtype=bool))
        ).max()
        return np.asarray(np.log(best) - np.log(second + 1e-300) > remaining * strongest)

    def settled(self) -> dict[int, int]:
        """The items whose label is sure enough to show to an analyst, with that label."""
        sure = self.posterior.max(axis=0) >= SETTLED
        return dict(zip(self.items[sure].tolist(), self.posterior.argmax(axis=0)[sure].tolist(), strict=True))


class LabelModel:
    """`labels` is a strategy's: vote, agreement or guesses. `update` trains `model` in place."""

    def __init__(
        self, pool: Pool, classes: int, costs: Floats, gold: Ints, labels: str, model: Model, memory: float
    ) -> None:
        self.pool, self.classes, self.gold, self.labels, self.model = pool, classes, gold, labels, model
        self.feature_prior = None if labels == "vote" else FeaturePrior(pool, classes)
        self.memory = memory
        self.set_costs(costs)

    def set_costs(self, costs: Floats) -> None:
        self._analysts, self._accuracy = len(costs), AccuracyModel(costs, self.classes)

    def update(self, answers: Answers) -> Beliefs:
        items = np.union1d(answers.item, np.flatnonzero(self.gold != UNKNOWN))
        local = Answers(np.searchsorted(items, answers.item), answers.analyst, answers.label)
        recency = 0.5 ** (answers.ages() / self.memory) if self.memory < np.inf else None
        agreement = Agreement(local, (len(items), self._analysts, self.classes), self.gold[items], recency)
        votes = agreement.votes()
        # Everyone starts level, every time. From the last estimate, EM would defend whoever it trusted first.
        level = one_coin(np.full(self._analysts, _LEVEL + (1 - _LEVEL) / self.classes), self.classes)
        if self.feature_prior is None:
            # These strategies go by the vote. For skills, the last classifier is the check on each answer.
            prior = np.log(self.model.chances(self.pool.features[items]) + 1e-3)
            checked = normalise(agreement.likelihood(level) + prior)
            posterior, spread = (votes + 1e-9) / (votes + 1e-9).sum(axis=0), np.zeros(self._analysts)
            skills = agreement.skills(agreement.confusion(checked), checked)
            unaided = agreement.unaided(posterior, prior)
        else:
            posterior, unaided, skills, spread = self._with_feature_prior(
                agreement, items, level, self.feature_prior
            )
        sure = confidence(local, skills.confusion, unaided, self.gold[items])
        skills = agreement.doubted(skills, posterior, sure)
        beliefs = Beliefs(items, posterior, np.flatnonzero(votes.any(axis=0)), skills, spread, sure)
        if len(beliefs.labelled):
            self._train(beliefs)
        return beliefs

    def _with_feature_prior(
        self, agreement: Agreement, items: Ints, confusion: Floats, feature_prior: FeaturePrior
    ) -> tuple[Floats, Floats, Skills, Floats]:
        """The posterior, the same without the gold, the skills, and their spread."""
        answers = agreement.answers
        given = np.flatnonzero(answers.label != DECLINED)
        for step in range(_ROUNDS + 1):
            if step in (0, _ROUNDS - 2):
                feature_prior.set_items(items, self._worth(answers, confusion, items))
            likelihood = agreement.likelihood(confusion)
            # The prior is fitted to the answers alone. If to its own output, a mistake would confirm itself.
            scores = feature_prior.fit(normalise(likelihood))
            posterior = normalise(likelihood + feature_prior.log_prior(scores))
            others = agreement.without_each(confusion, posterior)
            evidence = agreement.evidence(posterior, others)
            if step < _ROUNDS:
                feature_prior.calibrate(scores, posterior)
                overall, spread = self._accuracy.estimate(
                    answers.analyst[given], answers.label[given], others[:, given], agreement.recency[given]
                )
                confusion = by_class(agreement.counts(posterior), overall, confusion, evidence)
        unaided = agreement.unaided(posterior, feature_prior.log_prior(scores))
        return posterior, unaided, Skills(confusion, evidence, agreement.willingness(posterior)), spread

    def _worth(self, answers: Answers, confusion: Floats, items: Ints) -> Floats:
        """Each item's answers as a share of a sure label. It goes by who answered, as what they said would bias it."""
        each = information(np.full((1, self.classes), 1 / self.classes), confusion)[0] / (
            1 - 1 / self.classes
        )
        missed = np.log1p(-each)[answers.analyst] * (answers.label != DECLINED)
        return np.where(
            self.gold[items] != UNKNOWN, 1, 1 + 1e-6 - np.exp(np.bincount(answers.item, missed, len(items)))
        )

    def _train(self, beliefs: Beliefs) -> None:
        rows, targets = beliefs.items[beliefs.labelled], beliefs.posterior[:, beliefs.labelled]
        if self.labels == "guesses" and self.feature_prior is not None and not self.pool.blank:
            rest = np.setdiff1d(self.pool.anchors[:: -(-len(self.pool.anchors) // _GUESSES)], beliefs.items)
            guesses = self.feature_prior.chances(rest) ** 2  # sharpened, or they would only smooth
            rows = np.concatenate([rows, rest])
            targets = np.hstack([targets, _GUESS_WEIGHT * guesses / guesses.sum(axis=0)])
        self.model.fit(self.pool.features[rows], np.ascontiguousarray(targets))
