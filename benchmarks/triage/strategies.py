"""DPAL against the baselines and the best fixed choice of analyst, with simulated teams and a replayed crowd.

python benchmarks/triage/strategies.py ../shared/data [REPLICATES] [PART...]
The parts are digits, malware, clamp, regularised, music and teach.
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from tocsin.cli.output import table
from tocsin.core.tables import read_table
from tocsin.triage import DPAL, STRATEGIES, Team, simulate
from tocsin.triage.simulation import half_width

BUDGET, POINTS = 500, 20
UNCERTAINTY = STRATEGIES["uncertainty"]
JUNIORS = tuple(f"junior-{n}" for n in range(5))


def teams(classes):
    """Five juniors at cost 1 and a senior at cost 5, and the fixed choices that could be best on each."""
    chance = 1 / len(classes)
    poor = 0.35 + chance / 2

    def specialist(n, rest):
        own = [classes[n % 2]] if len(classes) == 2 else [classes[(2 * n + d) % len(classes)] for d in (0, 1)]
        return {"default": rest, **dict.fromkeys(own, 0.95)}

    for name, juniors, senior, choices in (
        ("specialists, 80%", [specialist(n, 0.8) for n in range(5)], 0.98, [JUNIORS, ("senior",)]),
        ("specialists, 50%", [specialist(n, 0.5) for n in range(5)], 0.98, [JUNIORS, ("senior",)]),
        ("juniors guess", [1.15 * chance] * 5, 0.98, [("senior",)]),
        ("all good", [0.95] * 5, 0.98, [JUNIORS]),
        ("one good junior", [poor, poor, poor, 0.95, poor], poor, [("junior-3",)]),
    ):
        analysts = [{"name": who, "cost": 1, "accuracy": a} for who, a in zip(JUNIORS, juniors, strict=True)]
        yield name, Team(analysts=[*analysts, {"name": "senior", "cost": 5, "accuracy": senior}]), choices


def classes_of(data):
    return sorted(data[:, -1].cast(pl.String).unique())


def lead(ours, theirs, costs=slice(1, None)):
    """The paired difference in points of accuracy, averaged over those costs, with its 95% interval."""
    gap = 100 * (ours.runs - theirs.runs)[:, costs].mean(axis=1)
    return f"{gap.mean():+.1f} ± {half_width(gap):.1f}"


def saving(ours, base, share):
    """How many times less it costs to reach the best that the baseline does with this share of the budget."""
    target = base.accuracy[: round(share * POINTS) + 1].max()
    cost = ours.cost_to_reach(target)
    return f"{base.cost_to_reach(target) / cost:.1f} ({target:.1%})" if cost else "never"


def compare(name, data, replicates):
    for team_name, team, choices in teams(classes_of(data)):
        strategies = {"dpal": DPAL, "uncertainty": UNCERTAINTY, "blend": STRATEGIES["blend"]}
        strategies |= {choice[0]: replace(UNCERTAINTY, only=choice) for choice in choices}
        if team_name == "specialists, 80%":
            strategies["moon"] = STRATEGIES["moon"]
            strategies["DPAL with the blend's criteria"] = replace(
                DPAL, criteria=STRATEGIES["blend"].criteria, dynamic=False
            )
            strategies["DPAL with fixed weights"] = replace(DPAL, dynamic=False)
            strategies["DPAL without guesses"] = replace(DPAL, labels="agreement")
        found = simulate(
            data, -1, team, BUDGET, replicates=replicates, strategies=strategies, points=POINTS
        ).strategies
        ours, base = found["dpal"], found["uncertainty"]
        fixed = max((found[choice[0]] for choice in choices), key=lambda curve: curve.accuracy.mean())
        row = [name, team_name, f"{ours.accuracy[-1]:.1%}", saving(ours, base, 0.5), saving(ours, base, 1)]
        row += [lead(ours, fixed), lead(ours, fixed, slice(-1, None)), lead(ours, found["blend"])]
        print("|", " | ".join(row), "|", flush=True)
        for other in [key for key in found if key == "moon" or key.startswith("DPAL")]:
            print(
                f"    lead over {other}: {lead(ours, found[other])}; it saves {saving(found[other], base, 1)}"
            )


def regularised(name, data, replicates):
    """The baseline again, with a classifier that noisy labels hurt less. DPAL keeps its default."""
    for team_name, team, _ in list(teams(classes_of(data)))[:2]:
        run = partial(simulate, data, -1, team, BUDGET, replicates=replicates, points=POINTS)
        ours = run(strategies=["dpal"]).strategies["dpal"]
        base = run(strategies=["uncertainty"], classifier=LogisticRegression(C=0.1)).strategies["uncertainty"]
        print(
            f"{name}, {team_name}, against C = 0.1: {saving(ours, base, 0.5)}, {saving(ours, base, 1)}",
            flush=True,
        )


def music(folder, replicates):
    answers = read_table(folder / "crowd/music/answer.csv.gz")
    data = read_table(folder / "crowd/music/gold.csv.gz")
    found = simulate(
        data, "class", None, BUDGET, answers=answers, id_column="id", replicates=replicates
    ).strategies
    base = found["uncertainty"]
    rows = [[name, f"{c.accuracy[-1]:.1%}", lead(c, base), saving(c, base, 1)] for name, c in found.items()]
    print(table(["music, replayed", "accuracy", "lead", "saving"], rows))


def teach(data, replicates):
    trainee = {"accuracy": 0.4, "learning": 0.005, "from_feedback": 0.15}
    analysts = [
        *({"name": who, **trainee} for who in JUNIORS[:2]),
        {"name": "senior", "cost": 5, "accuracy": 0.98},
    ]
    names = ["dpal", "dpal-teach"]
    found = simulate(
        data, -1, Team(analysts=analysts), BUDGET, replicates=replicates, strategies=names
    ).strategies
    rows = [
        [name, f"{c.accuracy[-1]:.1%}", lead(c, found["dpal"]), f"{c.team_accuracy:.1%}"]
        for name, c in found.items()
    ]
    print(table(["trainees", "accuracy", "lead", "the team's own accuracy"], rows))


def main(folder, replicates=20, *parts):
    folder, replicates = Path(folder), int(replicates)
    pixels, digit = load_digits(return_X_y=True)
    sets = {
        "digits": pl.DataFrame(np.column_stack([pixels, digit]).astype(int)),
        "malware": read_table(folder / "classifiers/malware_api_counts.csv.gz"),
        "clamp": read_table(folder / "classifiers/clamp.csv.gz"),
    }
    print(
        "| data | team | DPAL at the end | saving, half | saving, whole | over best fixed | at the end | over blend |"
    )
    for part in parts or [*sets, "regularised", "music", "teach"]:
        if part == "music":
            music(folder, replicates)
        elif part == "regularised":
            for name, data in sets.items():
                regularised(name, data, replicates)
        elif part == "teach":
            teach(sets["digits"], replicates)
        else:
            compare(part, sets[part], replicates)


if __name__ == "__main__":
    main(*sys.argv[1:])
