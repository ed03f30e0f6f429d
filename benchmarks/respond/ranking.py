"""The AUROC of `rank` on the six labelled alert sets of CATS, beside the severity alone.

python benchmarks/respond/ranking.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from tocsin.cli.output import table
from tocsin.respond import rank

SETS = ("ait_aminer", "ait_suricata", "ait_wazuh", "apt29_suricata", "socbed_sigma", "socbed_suricata")


def main(folder):
    scores = {"rank": [], "severity": []}
    for name in SETS:
        path = folder / f"{name}.csv.gz"
        truth = pl.read_csv(path, try_parse_dates=True).sort("time", maintain_order=True)["attack"]
        alerts = rank(path).alerts
        scores["rank"].append(roc_auc_score(truth, alerts["risk"]))
        scores["severity"].append(roc_auc_score(truth, alerts["severity"].to_physical().fill_null(0)))
    rows = [[name, *(f"{score:.3f}" for score in (*own, np.mean(own)))] for name, own in scores.items()]
    print(table(["", *SETS, "mean"], rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
