"""Measure the insights of Abdallah and others on our SCADA-like and DER-like examples.

python benchmarks/invest/insights.py
"""

import numpy as np

from tocsin.invest import der, scada, sweep


def show(name, numbers):
    print(f"  {name:44}", *(f"{number:8.3g}" for number in numbers))


def measure(scenario, factor):
    found = sweep(
        scenario, factor, [1, 2, 5, 10, 20, 40] if factor in ("budget", "mechanism", "planning") else None
    )
    loss = {name: np.array(curve.true_loss) for name, curve in found.curves.items()}
    rational, biased = loss["rational"], loss["alpha 0.6"]
    show(factor.upper(), found.values)
    if factor == "mechanism":
        show("biased and joint over biased and selfish", loss["alpha 0.6, joint"] / biased)
        show("biased and joint over rational and selfish", loss["alpha 0.6, joint"] / rational)
    elif factor == "planning":
        show("rational over the planner", rational / loss["planner"])
        show("biased over the planner", biased / loss["planner"])
    elif factor == "sensitivity":
        for name, curve in found.curves.items():
            show(f"share on the changed edges, {name}", curve.favoured)
    else:
        show("loss that bias adds", biased - rational)
        show("biased over rational", biased / rational)
    if unsettled := sum(curve.converged.count(False) for curve in found.curves.values()):
        print(f"  {unsettled} games did not converge")


if __name__ == "__main__":
    for plant in (scada, der):
        print(plant.__name__)
        for factor in ("budget", "interdependency", "size", "split", "mechanism", "planning", "sensitivity"):
            measure(plant(), factor)
