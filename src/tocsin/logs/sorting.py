"""Sort a table of any size by time, through temporary files when it does not fit in memory."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from tocsin.logs.merge import merge_by_time

PIECES = 32  # a run is read back a piece at a time
CELL_BYTES = 8  # about what Polars' estimate leaves out: even a null text has a view


def sort_by_time(batches: Iterable[pl.DataFrame], run_bytes: int) -> Iterator[pl.DataFrame]:
    """Sort by `time`, keeping the order of ties."""
    runs = _runs(batches, run_bytes)
    run, last = next(runs)
    if last:
        yield from [] if run is None else [run]
        return
    with tempfile.TemporaryDirectory(prefix="tocsin-") as folder:
        stored: list[list[Path]] = []
        while run is not None:
            stored.append(_store(run, Path(folder, str(len(stored)))))
            run, _ = next(runs, (None, True))
        yield from merge_by_time([map(pl.read_parquet, paths) for paths in stored])


def _runs(batches: Iterable[pl.DataFrame], run_bytes: int) -> Iterator[tuple[pl.DataFrame | None, bool]]:
    """Yield sorted runs, and whether each is the last."""
    held: list[pl.DataFrame] = []
    size = 0.0
    for batch in batches:
        if size >= run_bytes:
            run, held, size = pl.concat(held).sort("time", maintain_order=True), [], 0
            yield run, False
        held.append(batch)
        size += batch.estimated_size() + CELL_BYTES * batch.width * batch.height
    yield pl.concat(held).sort("time", maintain_order=True) if held else None, True


def _store(run: pl.DataFrame, stem: Path) -> list[Path]:
    paths = []
    for number, piece in enumerate(run.iter_slices(run.height // PIECES + 1)):
        paths.append(stem.with_suffix(f".{number}"))
        piece.write_parquet(paths[-1], compression="lz4", statistics=False)
    return paths
