"""Merge logs by time, keeping each log's own order, in bounded memory.

A row's place is set by a key that never falls: the latest time seen so far in its log. A time that most of
the next few rows contradict is left out of that, so one wild timestamp holds nothing back.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from tocsin.core.arrays import Ints

LOOKAHEAD = 8
DISORDER_US = 120_000_000  # microseconds by which rows may be out of order in the ordinary way
_NEVER = np.iinfo(np.int64).min


def _keyed(batches: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, Ints]]:
    """Pair rows with their keys, once the rows that follow them have been seen."""
    held, latest = None, _NEVER
    for batch in batches:
        held = batch if held is None else pl.concat([held, batch])
        if (ready := held.height - LOOKAHEAD) > 0:
            keys = _keys(held, latest)[:ready]
            yield held[:ready], keys
            held, latest = held[ready:], keys[-1]
    if held is not None and held.height:
        yield held, _keys(held, latest)


def _keys(rows: pl.DataFrame, latest: int) -> Ints:
    times = rows["time"].to_physical().to_numpy()
    votes = np.zeros(len(times), np.int8)
    for step in range(1, LOOKAHEAD + 1):
        votes[:-step] += np.where(times[step:] < times[:-step] - DISORDER_US, np.int8(1), np.int8(-1))
    return np.maximum.accumulate(np.where(votes > 0, latest, np.maximum(times, latest)))


def merge_by_time(streams: Sequence[Iterable[pl.DataFrame]]) -> Iterator[pl.DataFrame]:
    """Merge streams of batches that share a schema with a `time` column. On a tie the earlier stream leads.

    The order of rows does not depend on how the streams are cut into batches.
    """
    if len(streams) == 1:
        yield from (batch for batch in streams[0] if batch.height)
        return
    sources = [_keyed(stream) for stream in streams]
    heads = {n: head for n, source in enumerate(sources) if (head := next(source, None))}
    while heads:
        # Nothing still unread can come before the end of the batch that ends first.
        bound, first = min((keys[-1], n) for n, (_, keys) in heads.items())
        parts = []
        for n, (rows, keys) in heads.items():
            cut = int(np.searchsorted(keys, bound, "right" if n <= first else "left"))
            if cut:
                parts.append((rows[:cut], keys[:cut]))
                heads[n] = rows[cut:], keys[cut:]
        order = np.argsort(np.concatenate([keys for _, keys in parts]), kind="stable")
        yield pl.concat([rows for rows, _ in parts])[order]
        if head := next(sources[first], None):
            heads[first] = head
        else:
            del heads[first]
