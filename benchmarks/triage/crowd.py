"""Labels from crowd answers, beside crowd-kit's Dawid-Skene: accuracy on three real sets, and time on a large one.

POLARS_MAX_THREADS=1 python benchmarks/triage/crowd.py ../shared/data    (needs: pip install crowd-kit)
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from crowdkit.aggregation.classification.dawid_skene import DawidSkene

from tocsin.cli.output import table
from tocsin.core.tables import read_table
from tocsin.triage import aggregate


def real(folder):
    for name, truth_file in (("dog", "truth"), ("duck", "truth"), ("music", "gold")):
        answers = read_table(folder / name / "answer.csv.gz", text=True)
        truth = read_table(folder / name / f"{truth_file}.csv.gz", text=True)
        yield name, answers, dict(zip(truth[:, 0], truth[:, -1], strict=True))


def synthetic(items, each, analysts, classes):
    rng = np.random.default_rng(0)
    truth, skill = rng.integers(classes, size=items), rng.uniform(0.5, 0.95, (analysts, classes))
    item = np.repeat(np.arange(items), each)
    analyst = rng.random((items, analysts)).argsort(axis=1)[:, :each].ravel()
    wrong = (truth[item] + rng.integers(1, classes, len(item))) % classes
    label = np.where(rng.random(len(item)) < skill[analyst, truth[item]], truth[item], wrong)
    answers = pl.DataFrame({"item": item, "analyst": analyst, "label": label})
    return f"simulated, {classes} classes", answers, {str(i): str(c) for i, c in enumerate(truth)}


def timed(work):
    best = float("inf")
    for _ in range(5):
        start = time.process_time()
        result = work()
        best = min(best, time.process_time() - start)
    return result, best


def compare(name, answers, truth):
    theirs_in = pd.DataFrame(
        {key: answers[:, n].to_numpy() for n, key in enumerate(("task", "worker", "label"))}
    )
    ours, our_time = timed(lambda: aggregate(answers).labels())
    theirs, their_time = timed(lambda: DawidSkene(n_iter=100).fit_predict(theirs_in))
    right = [
        sum(truth[str(item)] == str(label) for item, label in pairs) / len(truth)
        for pairs in (ours.select("item", "label").iter_rows(), theirs.items())
    ]
    return [name, answers.height, *right, our_time * 1000, their_time * 1000, their_time / our_time]


if __name__ == "__main__":
    cases = [*real(Path(sys.argv[1]) / "crowd"), synthetic(20_000, 5, 100, 5), synthetic(33_334, 3, 200, 2)]
    headers = ["set", "answers", "accuracy", "crowd-kit", "CPU ms", "crowd-kit", "times faster"]
    print(table(headers, [compare(*case) for case in cases]))
