"""The proactive learner: it reads the answers so far, and plans who should label what next.

For DPAL the utility of giving item x to analyst k is

    U = (V(x) I(x, k) + A(x, k) + teach L(x, k)) P(k answers) / cost_k

where V is the weighted geometric mean of the criteria, I the information in the answer about the item's label,
A what it reveals of the analysts' skills, and L what the analyst will learn. A and L pay off on later items, so
they fade as the budget runs out.
"""

from collections.abc import Sequence

import numpy as np

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.errors import TocsinError
from tocsin.core.seeds import generator, small_seed
from tocsin.triage import criteria
from tocsin.triage.classifier import Classifier, make_model
from tocsin.triage.consensus.answers import DECLINED, UNKNOWN, Answers
from tocsin.triage.consensus.beliefs import Beliefs, LabelModel
from tocsin.triage.consensus.skills import information, sureness
from tocsin.triage.criteria import View
from tocsin.triage.plan import Plan
from tocsin.triage.pool import Pool
from tocsin.triage.strategies import DPAL, Strategy

CANDIDATES = 2000
_POWER = 2.0  # how sharply V favours the best items
_CAUTION = 1.5
_TEST, _AUDIT, _TEACH = 0.1, 2.5, 2.0
_WIDE = 0.2  # the deviation of an accuracy about which nothing is known
_RELY = 0.6
_PACE = 0.3  # of the criteria's weights


class Learner:
    """Call `update` with all the answers so far, then `plan`. It sees costs, and never true accuracies.

    `gold` holds each item's known class, or -1. Gold items train the classifier, and test the analysts.
    """

    def __init__(
        self,
        pool: Pool,
        classes: int,
        costs: Sequence[float] | Floats,
        strategy: Strategy = DPAL,
        *,
        classifier: Classifier = "logistic",
        gold: Ints | None = None,
        seed: int = 0,
    ) -> None:
        self.pool, self.classes, self.strategy = pool, classes, strategy
        self.costs = np.asarray(costs, dtype=np.float64)
        self.gold = np.full(pool.size, UNKNOWN) if gold is None else gold
        self.model = make_model(classifier, classes, small_seed(seed, "classifier"))
        self._label_model = LabelModel(
            pool, classes, self.costs, self.gold, strategy.labels, self.model, strategy.memory
        )
        self._rng = generator(seed, "learner")
        self._merit = np.zeros(len(strategy.criteria))
        self._last: tuple[View, Floats, int] | None = None
        self.update(Answers.of([]))

    @property
    def weights(self) -> dict[str, float]:
        """The share of each criterion. None falls below a fifth of an equal share, so each can come back."""
        odds = np.exp(self._merit - self._merit.max(initial=0))
        shares = 0.8 * odds / odds.sum() + 0.2 / max(1, len(odds))
        return dict(zip(self.strategy.criteria, shares.tolist(), strict=True))

    def set_costs(self, costs: Sequence[float] | Floats) -> None:
        """Change the costs, or add analysts at the end. Call `update` next."""
        self.costs = np.asarray(costs, dtype=np.float64)
        self._label_model.set_costs(self.costs)

    def update(self, answers: Answers) -> Beliefs:
        """Estimate labels and skills, and train the classifier."""
        self.answers, self.beliefs = answers, self._label_model.update(answers)
        if self.strategy.dynamic and self._last is not None:
            self._reward(*self._last)
        self._last = None
        return self.beliefs

    def chances(self, items: Ints | None = None) -> Floats:
        """By item and class: the posterior where there is an answer, and the classifier's opinion elsewhere."""
        items = np.arange(self.pool.size) if items is None else items
        return self._with_answers(items, self.model.chances(self.pool.features[items])).T

    def confidence(self) -> Floats:
        """By item, the chance that its likeliest label is right. The classifier is no surer than its teachers."""
        known, sure = self.beliefs.labelled, self.chances().max(axis=1)
        if len(known):
            sure = np.minimum(sure, self.beliefs.confidence[known].max())
            sure[self.beliefs.items[known]] = self.beliefs.confidence[known]
        return np.asarray(sure)

    def upheld(self) -> Bools:
        """For each answer, whether it is its item's likeliest label."""
        labels = self.beliefs.posterior.argmax(axis=0)
        return np.asarray(
            labels[np.searchsorted(self.beliefs.items, self.answers.item)] == self.answers.label
        )

    def plan(self, allowed: Bools | None = None, left: float = 1.0) -> Plan:
        """Rank the pairs. `allowed[item, analyst]` limits them; `left` is the share of the budget unspent."""
        view, open_pairs, asked = self._candidates(allowed)
        if not len(view.items):
            return Plan(view.items, np.zeros((0, len(self.costs))))
        value = self._value(view)
        if self.strategy.routing == "information":
            utility = self._informed(view, value, left) + 1e-12 * self._rng.uniform(1, 2, open_pairs.shape)
            return Plan(view.items, utility * open_pairs, None if self.pool.blank else view.doubt)
        utility = value * self._rng.uniform(1, 1 + 1e-6, (len(value), 1))  # ties go by lot
        if self.strategy.routing == "correct":
            utility = utility * (view.predicted @ view.skills.accuracy.T) / self.costs
            utility *= self._rng.uniform(1, 1 + 1e-6, utility.shape)
        # These strategies ask about an item again only when they have been through all the rest.
        utility = utility * 1e-9 ** np.minimum(asked - asked.min(), 10)[:, None]
        return Plan(
            view.items, utility * open_pairs, rng=self._rng if self.strategy.routing == "random" else None
        )

    def _with_answers(self, items: Ints, chances: Floats) -> Floats:
        known = self.beliefs.items[self.beliefs.labelled]
        found = np.isin(items, known, kind="table")
        chances = chances.copy()
        chances[:, found] = self.beliefs.posterior[:, np.searchsorted(self.beliefs.items, items[found])]
        return chances

    def _candidates(self, allowed: Bools | None) -> tuple[View, Bools, Ints]:
        """Every item that someone may still be asked, or in a large pool a fresh sample of them."""
        answers, beliefs, feature_prior = self.answers, self.beliefs, self._label_model.feature_prior
        open_pairs = np.ones((self.pool.size, len(self.costs)), bool) if allowed is None else allowed.copy()
        open_pairs[answers.item, answers.analyst] = False
        usable = np.asarray(open_pairs.any(axis=1))
        if self.strategy.routing != "information":
            usable &= self.gold == UNKNOWN
        items = np.flatnonzero(usable)
        if len(items) > CANDIDATES:
            # Items that have been asked about are rare in a sample, and the only ones that can be audited.
            again = self._rng.permutation(beliefs.items[usable[beliefs.items]])[: CANDIDATES // 4]
            items = np.union1d(self._rng.choice(items, CANDIDATES - len(again), replace=False), again)
        labels = np.full(self.pool.size, UNKNOWN)
        labels[beliefs.items[beliefs.labelled]] = beliefs.posterior[:, beliefs.labelled].argmax(axis=0)
        predicted = (
            self.model.chances(self.pool.features[items]) if len(items) else np.zeros((self.classes, 0))
        )
        belief = self._with_answers(
            items, predicted if feature_prior is None else feature_prior.chances(items)
        )
        doubt = None if feature_prior is None else feature_prior.doubt(items)
        shown = belief if self.pool.blank else predicted
        view = View(self.pool, items, shown.T, belief.T, labels, beliefs.skills, doubt)
        given = answers.item[answers.label != DECLINED]
        return view, open_pairs[items], np.bincount(given, minlength=self.pool.size)[items]

    def _value(self, view: View) -> Floats:
        """V, by candidate and analyst (or with one column for all), at most 1."""
        logs = []
        for name, criterion in self.strategy.criteria.items():
            scores = np.asarray(criterion(view), dtype=np.float64)
            shapes = (len(view.items),), (len(view.items), len(self.costs))
            if scores.shape not in shapes or not np.isfinite(scores).all() or scores.min() < -1e-9:
                raise TocsinError(
                    f"the criterion {name!r} must give finite scores, 0 or more, of shape {shapes[0]} or {shapes[1]}"
                )
            logs.append(np.log(scores.clip(0) / (scores.max() or 1) + 1e-6).reshape(len(scores), -1))
        if not logs:
            return np.ones((len(view.items), 1))
        self._last = view, np.stack([log.mean(axis=1) for log in logs]), len(self.answers.item)
        total = sum(weight * log for weight, log in zip(self.weights.values(), logs, strict=True))
        return np.asarray(np.exp(_POWER * (total - np.max(total))))

    def _informed(self, view: View, value: Floats, left: float) -> Floats:
        belief, skills = view.belief, view.skills
        impurity = 1 - (belief**2).sum(axis=1, keepdims=True) + 1e-12
        share = np.minimum(1, information(belief, skills.confusion) / impurity)  # of a sure label's worth
        # A noisy answer is worth less than its information, since the skills that weigh it are estimates too.
        worth = value * impurity * share**_CAUTION
        later = self._checks(view, share)
        if self.strategy.teach:
            later += _TEACH * self.strategy.teach * criteria.lesson(view)
        worth += left * (value * impurity).max() * later
        return np.asarray(worth * (belief @ skills.willing.T) / self.costs)

    def _checks(self, view: View, share: Floats) -> Floats:
        """A, in sure labels. An answer on a known item tests its author, and any answer audits the earlier ones."""
        given = self.answers.label != DECLINED
        item, analyst, analysts = self.answers.item[given], self.answers.analyst[given], len(self.costs)
        # An observation lowers a variance by its square, and regret goes with the deviation: hence the cube.
        doubt = (self.beliefs.spread / _WIDE) ** 3 * self.costs.min() / self.costs
        # However sure the estimate, checks keep up with the root of the answers that rest on it.
        unchecked = np.bincount(analyst, minlength=analysts) / (1 + view.skills.evidence.sum(axis=1)) ** 2
        audited = np.bincount(item, (doubt + _RELY * unchecked)[analyst], self.pool.size)[view.items, None]
        return np.asarray(_TEST * sureness(view.belief)[:, None] * doubt + _AUDIT * audited * share)

    def _reward(self, view: View, logs: Floats, seen: int) -> None:
        """Exponential weights: a criterion gains if, of the items just bought, it preferred those that taught most."""
        bought = np.intersect1d(self.answers.item[seen:], view.items)
        if len(bought) < 2:
            return
        places = np.searchsorted(view.items, bought)
        after = self.beliefs.posterior[:, np.searchsorted(self.beliefs.items, bought)].T
        taught = ((after - view.belief[places]) ** 2).sum(axis=1) * criteria.coverage(view)[places]
        scores = logs[:, places] - logs[:, places].mean(axis=1, keepdims=True)
        taught -= taught.mean()
        correlation = scores @ taught / (np.linalg.norm(scores, axis=1) * np.linalg.norm(taught) + 1e-12)
        self._merit = 0.95 * self._merit + _PACE * correlation
        self._merit -= self._merit.mean()
