"""How long `read_table` takes, in CPU seconds, beside a bare `polars.read_csv` of the same file.

python benchmarks/speed/tables.py [CSV...]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from tocsin.core.tables import read_table


def synthetic(folder: Path) -> list[Path]:
    """Features, as a detector's training data has, and alerts, whose text needs quoting."""
    rng = np.random.default_rng(0)
    features = pl.DataFrame(rng.normal(size=(200_000, 30)).round(4)).with_columns(label=pl.lit("benign"))
    number = pl.Series(rng.integers(10**6, size=500_000))
    alerts = number.to_frame("id").with_columns(
        time=pl.from_epoch(pl.col("id") + 1_772_409_600),
        signature=pl.format('Rule {} matched "GET /", twice', pl.col("id") % 300),
        source=pl.format("198.51.100.{}", pl.col("id") % 250),
    )
    tables = {"few-alerts": alerts[:100], "alerts": alerts, "features": features}
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
    return [folder / f"{name}.csv" for name in tables]


def seconds(work: Callable[[], object]) -> float:
    """The least of three runs."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="clean CSV files, in place of the synthetic ones")
    print("| table | rows | columns | `read_table` | `polars.read_csv` | ratio |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for path in parser.parse_args().files or synthetic(Path(folder)):
            rows, columns = read_table(path).shape
            ours, bare = seconds(partial(read_table, path)), seconds(partial(pl.read_csv, path))
            print(f"| {path.name} | {rows:,} | {columns} | {ours:.3g} | {bare:.3g} | {ours / bare:.1f} |")


if __name__ == "__main__":
    main()
