"""The fewest words to add to a message so that a bag-of-words filter lets it through.

Words are added greedily, each chosen by trying a shortlist on the real model. For a linear model of single
words, the weights give a lower bound. On plain counts greed meets that bound, and so is optimal.
"""

import math
from collections import Counter
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.naive_bayes import BernoulliNB

from tocsin.core.arrays import Floats
from tocsin.core.errors import TocsinError
from tocsin.harden.attacks.found import Found
from tocsin.harden.attacks.linear import is_linear
from tocsin.harden.constraints import Words
from tocsin.harden.data import Dataset, Rows
from tocsin.harden.models.model import Model
from tocsin.harden.models.pipeline import parts

MOST_WORDS = 200  # added to one message, at an effort of 1
_SHORTLIST = 24


def _column(texts: list[str]) -> Rows:
    return np.array(texts, dtype=object)[:, None]


class WordAttack:
    method, threads = "added words", False

    def __init__(self, model: Model, rules: Words, data: Dataset, effort: float) -> None:
        self.model, self.most = model, max(1, int(MOST_WORDS * effort))
        self.reader, *between, last = parts(model.estimator)
        self.distinct = not rules.repeat or self.reader.binary or isinstance(last, BernoulliNB)
        self.split = self.reader.build_analyzer() if self.reader.analyzer == "word" else str.split
        weights = self._weights(between, last)
        self.bounded = weights is not None
        self.exact = self.bounded and not between and not isinstance(self.reader, TfidfVectorizer)
        words, gains = weights or self._probe(data)
        banned = {word.casefold() for word in rules.forbidden}
        order = [i for i in np.argsort(-gains, kind="stable") if words[i].casefold() not in banned]
        if not order:
            raise TocsinError("the constraints cannot be met: there is no word that may be added")
        self.words, self.gains = [words[i] for i in order], gains[order]

    def _weights(self, between: list[Any], last: Any) -> tuple[list[str], Floats] | None:
        """Each word, and the most that adding it can lower the score before any normalisation."""
        reader = self.reader
        weighting = [
            step for step in (reader, *between) if isinstance(step, (TfidfVectorizer, TfidfTransformer))
        ]
        plain = (
            isinstance(reader, CountVectorizer) and reader.analyzer == "word" and reader.ngram_range[1] == 1
        )
        linear = is_linear(last) or (isinstance(last, BernoulliNB) and last.binarize == 0 and not weighting)
        if not (plain and linear and len(self.model.classes) == 2 and len(weighting) <= 1):
            return None
        if any(step not in weighting for step in between):
            return None
        words = reader.get_feature_names_out().tolist()
        margins = self.model.margin(_column(["", *words]))
        gains, self.weighting = margins[0] - margins[1:], weighting[0] if weighting else None
        if self.weighting is not None and self.weighting.norm:
            # The sign of w.v/|v| + b is that of w.v + b|v|, and a word raises |v| by at most its idf.
            gains = (gains + max(-margins[0], 0)) * (self.weighting.idf_ if self.weighting.use_idf else 1)
        return words, gains

    def _probe(self, data: Dataset) -> tuple[list[str], Floats]:
        """The commonest words of the messages that pass, by their effect on a few that do not."""
        flagged = self.model.flags(data.x)
        counts = Counter(word for text in data.x[~flagged, 0] for word in self.split(text) if " " not in word)
        words = [word for word, _ in counts.most_common(1000)] or ["the"]
        texts = data.x[flagged, 0][:6]
        margins = [self.model.margin(_column([text, *(f"{text} {w}" for w in words)])) for text in texts]
        return words, sum((each[0] - each[1:] for each in margins), np.zeros(len(words)))

    def _length(self, text: str) -> float:
        """The norm that TF-IDF divides this message by."""
        if self.weighting is None or not self.weighting.norm:
            return 1.0
        counts = CountVectorizer.transform(self.reader, [text])
        values = 1 + np.log(counts.data) if self.weighting.sublinear_tf else counts.data
        values = values * (self.weighting.idf_[counts.indices] if self.weighting.use_idf else 1)
        return float(np.linalg.norm(values, 1 if self.weighting.norm == "l1" else 2))

    def _bound(self, text: str, gains: Floats, lead: float) -> float:
        if not self.bounded:
            return 1
        need, gains = lead * self._length(text) - 1e-9, gains[gains > 0]
        if not self.distinct:
            return max(1, math.ceil(need / gains[0])) if len(gains) else math.inf
        enough = np.cumsum(gains) >= need
        return int(enough.argmax()) + 1 if enough.any() else math.inf

    def __call__(self, row: Rows, seed: int, slack: float) -> Found:
        text = str(row[0])
        # Where only presence counts, a word that is already there adds nothing.
        spent = (
            set(self.split(text))
            if self.reader.binary or isinstance(parts(self.model.estimator)[-1], BernoulliNB)
            else set()
        )
        usable = [i for i, word in enumerate(self.words) if word not in spent] if spent else slice(None)
        words = [word for word in self.words if word not in spent] if spent else list(self.words)
        bound = self._bound(text, self.gains[usable], float(self.model.margin(row[None])[0]))
        for count in range(1, self.most + 1 if bound <= self.most else 0):
            if not (shortlist := words[: 1 if self.exact else _SHORTLIST]):
                break
            trials = _column([f"{text} {word}" for word in shortlist])
            margins = np.zeros(1) if self.exact else self.model.margin(trials)
            best = int(margins.argmin())
            text = trials[best, 0]
            if count >= bound and margins[best] <= 1e-9 and not self.model.flags(trials[best : best + 1])[0]:
                return Found(trials[best], count, bound)
            if self.distinct:
                del words[best]
        return Found(bound=bound)
