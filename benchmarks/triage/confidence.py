"""Confidence and skill intervals against the true labels of four real crowds.

python benchmarks/triage/confidence.py ../shared/data
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from tocsin.cli.output import table
from tocsin.core.tables import read_table
from tocsin.triage import aggregate


def coverage(skills, answers, truth):
    """How often the interval holds an analyst's accuracy on a class, where they have 10 answers on it."""
    (low, high), cells = skills.interval(), (answers.analyst, truth[answers.item])
    asked, right = np.zeros((2, *low.shape))
    np.add.at(asked, cells, 1)
    np.add.at(right, cells, answers.label == cells[1])
    share = right / np.maximum(asked, 1)
    return f"{((low <= share) & (share <= high))[asked >= 10].mean():.0%}"


def rows(folder):
    for name, file in (("dog", "truth"), ("duck", "truth"), ("face", "truth"), ("music", "gold")):
        known = read_table(folder / name / f"{file}.csv.gz", text=True)
        result, known = (
            aggregate(folder / name / "answer.csv.gz"),
            dict(zip(known[:, 0], known[:, -1], strict=True)),
        )
        recorded, found = result.recorded, result.consensus
        truth = np.array([recorded.classes.index(known[item]) for item in recorded.items])
        right = found.labels == truth
        for rule, sure, skills in (
            ("confidence", found.confidence, found.skills),
            ("if_independent", found.posterior.max(axis=1), replace(found.skills, doubt=0.0)),
        ):
            shares = [
                f"{right[sure >= p].mean():.1%} of {(sure >= p).sum()}" if sure.max() >= p else "none"
                for p in (0.8, 0.9, 0.99)
            ]
            yield [
                name,
                rule,
                right.mean(),
                sure.mean(),
                *shares,
                roc_auc_score(right, sure),
                coverage(skills, recorded.answers, truth),
            ]


if __name__ == "__main__":
    headers = [
        "crowd",
        "rule",
        "accuracy",
        "mean",
        "right at 0.8",
        "at 0.9",
        "at 0.99",
        "AUC",
        "skills covered",
    ]
    print(table(headers, list(rows(Path(sys.argv[1]) / "crowd"))))
