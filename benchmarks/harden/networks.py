"""Attacks on networks beside ART's, and the comparison of HAWKEYE with feature squeezing, on 5,000 MNIST digits.

    python benchmarks/harden/networks.py ../shared/data [art|detectors|defences] [--report HTML]

`art` needs adversarial-robustness-toolbox on the path.
"""

import argparse
import time
from pathlib import Path

import torch
from torch import nn

from tocsin.cli.output import table
from tocsin.harden import neural, read_dataset
from tocsin.harden.neural.network import predict
from tocsin.harden.neural.training import seeded
from tocsin.report.harden import neural as summary

SIZES = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3)


def trained(kind, train):
    with seeded(0, kind):
        layers = [nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10)]
        if kind == "CNN":
            layers = [nn.Conv2d(1, 8, 5, 2), nn.ReLU(), nn.Conv2d(8, 16, 3, 2), nn.ReLU(), nn.Flatten()]
            layers += [nn.Linear(400, 64), nn.ReLU(), nn.Linear(64, 10)]
    return neural.fit(nn.Sequential(*layers), train.x, train.y)


def timed(work, repeats=3):
    """The result, and the least CPU time of a few runs."""
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        result = work()
        seconds.append(time.process_time() - started)
    return torch.as_tensor(result), min(seconds)


def against_art(model, kind, test):
    from art.attacks import evasion
    from art.estimators.classification import PyTorchClassifier

    peer = PyTorchClassifier(model, nn.CrossEntropyLoss(), (1, 28, 28), 10, clip_values=(0, 1))
    x, y = test.x[:500], test.y[:500]
    for eps in (0.02, 0.05, 0.1, 0.3):
        ours, seconds = timed(lambda eps=eps: neural.pgd(model, x, y, eps))
        row = [kind, f"PGD {eps}", f"{(predict(model, ours) != y).float().mean():.1%}", seconds]
        runs = []
        for batch in (32, 128, 500):  # its default, and whichever suits it best
            theirs = evasion.ProjectedGradientDescent(
                peer, eps=eps, eps_step=eps / 10, max_iter=40, batch_size=batch, verbose=False
            )
            runs.append(timed(lambda theirs=theirs: theirs.generate(x.numpy(), y.numpy()), 2))
        best = min(spent for _, spent in runs)
        yield [
            *row,
            f"{(predict(model, runs[0][0]) != y).float().mean():.1%}",
            runs[0][1],
            best,
            best / seconds,
        ]
    right = test[predict(model, test.x) == test.y][:100]
    theirs = evasion.CarliniL2Method(peer, batch_size=100, verbose=False)
    row = [kind, "CW, median L2"]
    for work in (
        lambda: neural.carlini_wagner(model, right.x, right.y),
        lambda: theirs.generate(right.x.numpy(), right.y.numpy()),
    ):
        found, seconds = timed(work, 1)
        wrong = predict(model, found) != right.y
        row += [
            f"{wrong.float().mean():.0%} at {(found - right.x)[wrong].flatten(1).norm(dim=1).median():.2f}",
            seconds,
        ]
    yield [*row, seconds, seconds / row[3]]


def detectors(model, train, held_out):
    """Each detector alone, all calibrated to the talk's false-positive rate."""
    clean, test = held_out[:1000], held_out[1000:]
    built = {
        "squeezing, 1 bit": neural.FeatureSqueezing(1),
        "squeezing, 1 bit and median": neural.FeatureSqueezing(1, (28, 28)),
        "HAWKEYE, step 1/2": neural.Hawkeye(10, [0.5]).learn(model, train, SIZES),
        "HAWKEYE, cascade of 1 and 1/2": neural.Hawkeye(10, [1, 0.5]).learn(model, train, SIZES),
    }
    systems = {name: neural.Guarded(model, d.calibrate(model, clean.x, 0.038)) for name, d in built.items()}
    return neural.evaluate(
        {"none": neural.Guarded(model), **systems}, test, train.x, neural.Sweep(SIZES, limit=300)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["art", "detectors", "defences"])
    parser.add_argument("--report")
    options = parser.parse_args()
    torch.set_num_threads(1)
    halves = read_dataset(options.data / "classifiers" / "mnist_5k.csv.gz", -1).split(0.4, 0)
    train, test = (neural.Samples.of(half, (1, 28, 28), 255) for half in halves)
    test = test[torch.randperm(len(test), generator=torch.Generator().manual_seed(0))]
    if options.part == "art":
        rows = [row for kind in ("MLP", "CNN") for row in against_art(trained(kind, train), kind, test)]
        print(table(["model", "attack", "ours", "s", "ART", "s, default", "s, best batch", "ratio"], rows))
        return
    model = trained("CNN", train)
    if options.part == "detectors":
        study = detectors(model, train, test)
    else:
        defences = [
            "adversarial",
            "distillation",
            "adversarial+squeezing",
            "adversarial+hawkeye",
            "distillation+hawkeye",
        ]
        recipe, sweep = neural.Recipe(train_size=0.2), neural.Sweep((0.1, 0.2, 0.3), limit=300)
        study = neural.defend(model, train, test, defences, recipe=recipe, sweep=sweep)
    print(
        table(*summary.headline_rows(study)),
        table(*summary.attack_rows(study)),
        f"{study.seconds:.0f} s",
        sep="\n\n",
    )
    if options.report:
        summary.study_page(study).write(options.report)


if __name__ == "__main__":
    main()
