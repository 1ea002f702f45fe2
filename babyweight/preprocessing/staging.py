"""Read the source once, and keep its clean rows in scratch files for the later passes.

Passing file names between stages, instead of rows, keeps memory flat on the local runner, and
gives every pass the same rows of a table that changes.
"""

import logging
import os
import uuid
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
from upath import UPath

from babyweight.data.rows import DAY, HASH, RowReader
from babyweight.runs.records.data import RowCounts
from babyweight.sources.part import Part

_BUCKET_ROWS = 4000
_MAX_BUCKET_BITS = 6
_MAX_THREADS = 4

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class HashRange:
    """The hashes that begin with the `bits` bits of `number`."""

    number: int
    bits: int

    def overlapping(self, bits: int) -> range:
        """The ranges of so many bits that share hashes with this one."""
        first = (self.number << bits) >> self.bits
        return range(first, first + (1 << max(bits - self.bits, 0)))

    def holds(self, hashes: np.ndarray) -> np.ndarray:
        return leading_bits(hashes, self.bits) == self.number


def leading_bits(hashes: np.ndarray, bits: int) -> np.ndarray:
    return (hashes >> 48).astype(np.uint16) >> (16 - bits)


@dataclass(frozen=True)
class Shard:
    """A batch of the source, in buckets by hash, so that a range can be read alone."""

    path: UPath
    offsets: list[int]
    file: str
    """The span that its rows are in, if they go by file."""
    counts: RowCounts
    days: frozenset[date]
    dropped_by_day: Counter[tuple[date, str]]
    newest_day: date | None
    columns: frozenset[str]

    def read(self, wanted: HashRange) -> pa.Table:
        bits = (len(self.offsets) - 1).bit_length() - 1
        buckets = wanted.overlapping(bits)
        start, *ends = self.offsets[buckets.start : buckets.stop + 1]
        stored = pa.py_buffer(self.path.fs.cat_file(self.path.path, start, ends[-1]))
        rows = pa.concat_tables(
            pa.ipc.open_stream(stored[first - start : end - start]).read_all()
            for first, end in pairwise([start, *ends])
        )
        return rows.filter(wanted.holds(rows[HASH].to_numpy())) if wanted.bits > bits else rows


def stage(
    task: tuple[int, str, Part], parts: int, reader: RowReader, scratch: UPath
) -> Iterator[Shard]:
    number, file, part = task
    attempt = uuid.uuid4().hex[:8]  # A runner may do a part twice at once, in other batches.

    def keep(batch: int, table: pa.Table) -> Shard:
        rows, counts, dropped_by_day, newest_day, columns = reader.prepare(table)
        path = scratch / f"{number:05}-{batch:05}-{attempt}.arrows"
        buckets = list(map(_serialized, _buckets(rows)))
        with path.open("wb") as out:
            for bucket in buckets:
                out.write(memoryview(bucket))
        log.info("Read %s rows of part %d of %d", f"{counts.read:,}", number + 1, parts)
        days = frozenset(rows[DAY].unique().to_pylist() if reader.window else ())
        offsets = [0, *accumulate(map(len, buckets))]
        return Shard(path, offsets, file, counts, days, dropped_by_day, newest_day, columns)

    # A text file can only be parsed in order, so spare cores clean its batches meanwhile.
    threads = max(1, min(os.cpu_count() or 1, _MAX_THREADS) // parts)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Shard]] = deque()
        for batch, table in enumerate(part()):
            pending.append(pool.submit(keep, batch, table))
            if len(pending) > threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _buckets(rows: pa.Table) -> Iterator[pa.Table]:
    bits = min((len(rows) // _BUCKET_ROWS).bit_length(), _MAX_BUCKET_BITS)
    buckets = leading_bits(rows[HASH].to_numpy(), bits)
    rows = rows.take(np.argsort(buckets, kind="stable"))
    ends = np.cumsum(np.bincount(buckets, minlength=1 << bits)).tolist()
    return (rows[first:end] for first, end in pairwise([0, *ends]))


def _serialized(rows: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    return sink.getvalue()
