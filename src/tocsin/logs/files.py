"""Read log files to their end, as one stream of events in bounded memory."""

import itertools
import logging
import sys
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from os import PathLike, fspath
from os.path import abspath
from pathlib import Path
from typing import BinaryIO

import polars as pl

from tocsin.core import tables
from tocsin.core.errors import TocsinError
from tocsin.core.parallel import parallel_map, thread_pool
from tocsin.logs.merge import merge_by_time
from tocsin.logs.options import ReadOptions
from tocsin.logs.parquet import read_parquet
from tocsin.logs.reader import LogReader
from tocsin.logs.schema import no_events
from tocsin.logs.search import is_search, read_documents
from tocsin.logs.sorting import sort_by_time
from tocsin.logs.stats import ReadStats, check_stats

log = logging.getLogger("tocsin")

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]

FIRST_BYTES = 2**16
BLOCK_BYTES = 2**22
BATCH_BYTES = 8 * 2**20
RUN_BYTES = 48 * 2**20


class EventStream(Iterator[pl.DataFrame]):
    """Batches of events from several logs, merged by time. `stats` is whole once they have all been read."""

    def __init__(self, paths: Paths, options: ReadOptions | None = None, ahead: bool = False):
        names = [fspath(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]
        if not names:
            raise TocsinError("no log was given")
        self._readers = [LogReader(name, options) for name in names]
        # Each file holds a block, a batch and perhaps a sorted run during the merge, so they share the room.
        share = min(len(names), 32)
        self._ahead: dict[LogReader, ReadStats] = {}
        if ahead and len(names) > 1 and all(Path(name).is_file() for name in names):
            read = parallel_map(
                partial(_read_packed, options), map(abspath, names), threads=True, label="Reading"
            )
            self._ahead = {r: replace(s, name=r.name) for r, (s, _) in zip(self._readers, read, strict=True)}
            streams = [(pl.read_ipc(batch) for batch in packed) for _, packed in read]
        else:
            streams = [_read(reader, share) for reader in self._readers]
        self._unfinished = len(streams)
        self._streams = [self._judged(number, stream) for number, stream in enumerate(streams)]
        self._batches = merge_by_time(self._streams)

    def __next__(self) -> pl.DataFrame:
        return next(self._batches)

    def each(self) -> list[Iterator[pl.DataFrame]]:
        """Each log's batches apart, in place of the merge."""
        return self._streams

    @property
    def stats(self) -> list[ReadStats]:
        """The counts for each log, in the order given."""
        return [self._ahead.get(reader) or reader.stats for reader in self._readers]

    def _judged(self, number: int, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        yield from batches
        # A log that was just rotated is empty. That is a fault only if there is no other.
        alone = number == len(self._readers) - 1 and not any(stats.format for stats in self.stats)
        check_stats(self.stats[number], may_be_empty=not alone)
        self._unfinished -= 1
        if not self._unfinished:
            self._judge_formats()

    def _judge_formats(self) -> None:
        """Refuse a named format that fits nothing, and point out the user's own rules that match nothing."""
        options, first = self._readers[0].options, self.stats[0]
        registry, used = options.registry(), {rule for stats in self.stats for rule in stats.matched}
        # A daemon may have had nothing to say in a log that it shares.
        if first.unmatched and not used and not any(each.program for each in registry.lines):
            raise TocsinError(f"it is not the format {options.format!r}: {first.summary()}", first.name)
        for own in registry.own.definitions:
            for number, rule in enumerate(own.rules):
                if f"{own.name}/{number}" not in used and not rule.ignore:
                    log.warning(
                        "%s: rule %d of %r matched no line: %s. A pattern is matched from the start of the "
                        "message; `tocsin events --unmatched` prints the messages that were left",
                        *(options.format, number + 1, own.name, rule.pattern or rule.where),
                    )


def _read(reader: LogReader, share: int) -> Generator[pl.DataFrame, None, None]:
    if is_search(reader.name):
        yield from sort_by_time(
            _batches(read_documents(reader.name), reader, BATCH_BYTES // share), RUN_BYTES // share
        )
        return
    with nullcontext(sys.stdin.buffer) if reader.name == "-" else tables.open_bytes(reader.name) as file:
        start = file.read(FIRST_BYTES)
        tables.refuse_foreign(start, reader.name)
        reader.clock.reads_a_file = True
        if parquet := start.startswith(tables.PARQUET):
            batches = read_parquet(start, file, reader)
        else:
            blocks = _blocks(start, file, BLOCK_BYTES // share)
            found = (b for b in _batches(blocks, reader, BATCH_BYTES // share) if b.height)
            batches = itertools.chain([next(found, no_events())], found)  # now the format is known
        unsorted = parquet or reader.is_export
        yield from sort_by_time(batches, RUN_BYTES // share) if unsorted else batches


def read_log(path: Path, options: ReadOptions) -> Iterator[pl.DataFrame]:
    """One log's batches, with no verdict on the formats that it did not need."""
    reader = LogReader(str(path), options)
    yield from _read(reader, 1)
    check_stats(reader.stats, may_be_empty=True)


def _read_packed(options: ReadOptions | None, name: str) -> tuple[ReadStats, list[bytes]]:
    """A whole log's events, compressed to a few bytes each."""
    reader = LogReader(name, options)
    packed = [batch.write_ipc(None, compression="lz4").getvalue() for batch in _read(reader, 1)]
    return reader.stats, packed


def _blocks(start: bytes, file: BinaryIO, size: int) -> Iterator[bytes]:
    blocks = itertools.chain([start], iter(lambda: file.read(size), b""))
    old_mac = b"\r" in start and b"\n" not in start
    return (block.replace(b"\r", b"\n") for block in blocks) if old_mac else blocks


def _batches(blocks: Iterable[bytes], reader: LogReader, batch_bytes: int) -> Iterator[pl.DataFrame]:
    # One batch is parsed while the next is cut into lines, and the caller works on the last.
    parsing: list[Future[pl.DataFrame]] = []
    for number, block in enumerate(blocks):
        reader.push(block)
        # The first block shows the format, which lets `push` pass over lines from then on.
        # A short file stays one batch, so that its last line has a say in the year.
        if number == 0 and len(block) == FIRST_BYTES:
            yield reader.drain()
        elif reader.waiting >= batch_bytes:
            done = [batch.result() for batch in parsing]
            parsing = [thread_pool().submit(reader.detach())]
            yield from done
    yield from (batch.result() for batch in parsing)
    yield reader.finish()


def stream_events(paths: Paths, options: ReadOptions | None = None, *, ahead: bool = False) -> EventStream:
    """Iterate over the events of logs, in batches. "-" is standard input.

    Each log keeps its own order, except that an exported table is sorted. Several logs are merged by time.
    With `ahead`, several files are first read side by side, through `parallel_map`, and held compressed.
    """
    return EventStream(paths, options, ahead)


def read_events(paths: Paths, options: ReadOptions | None = None) -> pl.DataFrame:
    """Read all the events of logs into one table, in the order of `stream_events`."""
    return pl.concat([no_events(), *stream_events(paths, options, ahead=True)], rechunk=True)
