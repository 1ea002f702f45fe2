"""A repeatable sample of exactly `size` rows: those with the smallest hashes.

A histogram of the hashes finds the bin where the sample ends. Only that bin's hashes, about one
in 65,536, are gathered to settle the rest.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import apache_beam as beam
import numpy as np
import pyarrow as pa

from babyweight.data.rows import HASH
from babyweight.preprocessing.staging import Shard

_BIN_BITS = 16


@dataclass(frozen=True)
class Cut:
    """The sample is every bin before `last_bin`, and each shard's quota of that bin."""

    last_bin: int
    quotas: dict[str, int]

    def read(self, shard: Shard) -> pa.Table:
        rows = shard.read()
        if self.last_bin == EVERYTHING.last_bin:
            return rows
        hashes = rows[HASH].to_numpy()
        chosen = _bins(hashes) < self.last_bin
        edge = np.flatnonzero(_bins(hashes) == self.last_bin)
        chosen[edge[np.argsort(hashes[edge])][: self.quotas.get(shard.path.name, 0)]] = True
        return rows.filter(chosen)


EVERYTHING = Cut(1 << _BIN_BITS, {})


def find_cut(shards: beam.PCollection, size: int) -> beam.PCollection:
    end = beam.pvalue.AsSingleton(
        shards
        | "Count hashes" >> beam.Map(_histogram)
        | "Add counts" >> beam.CombineGlobally(sum)
        | "Find last bin" >> beam.Map(_sample_end, size)
    )
    edges = shards | "List last bin" >> beam.Map(_last_bin_hashes, end)
    return edges | "Gather last bin" >> beam.combiners.ToList() | "Cut" >> beam.Map(_cut, end)


def _bins(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> (64 - _BIN_BITS)).astype(np.intp)


def _histogram(shard: Shard) -> np.ndarray:
    return np.bincount(_bins(shard.read()[HASH].to_numpy()), minlength=1 << _BIN_BITS)


def _sample_end(histogram: np.ndarray, size: int) -> tuple[int, int]:
    """The last bin, and how many of its rows are still needed."""
    totals = np.cumsum(histogram)
    last_bin = int(np.searchsorted(totals, size))
    return last_bin, size - (int(totals[last_bin - 1]) if last_bin else 0)


def _last_bin_hashes(shard: Shard, end: tuple[int, int]) -> tuple[str, np.ndarray]:
    hashes = shard.read()[HASH].to_numpy()
    return shard.path.name, hashes[_bins(hashes) == end[0]]


def _cut(edges: Iterable[tuple[str, np.ndarray]], end: tuple[int, int]) -> Cut:
    last_bin, needed = end
    smallest = sorted((value, name) for name, hashes in edges for value in hashes.tolist())[:needed]
    return Cut(last_bin, Counter(name for _, name in smallest))
