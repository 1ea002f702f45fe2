"""Aggregate training rows with equal features into one weighted row.

The squared error over a group of rows is their count times the squared error of their mean target,
plus a constant. So training on aggregates fits the same objective as training on every row, at a
cost that stops growing with the data. Sums cannot give a quantile, so a sample of the rows is also
kept as it is.
"""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from babyweight.data.columns import distinct_rows
from babyweight.data.transformed_rows import TransformedRows

HOLDOUT_EVERY = 10
"""One training row in this many is held out, to decide when to stop and to calibrate intervals."""
_MAX_RUN_OF_COPIES = 16
_MAX_GROUP_SHARE = 0.1
"""A larger group is held out in parts, or a table of a few groups would have no holdout."""
MAX_CHUNK_ROWS = 200_000
_MAX_CHUNK_BYTES = 50_000_000
_WORTH_AGGREGATING = 0.9
"""The share of distinct rows above which looking for more equal ones gains too little."""
_SUMS = np.dtype([("count", np.float64), ("total", np.float64), ("squares", np.float64)])
FIT, HOLDOUT = "<fit>", "<holdout>"
TARGET, HELD_OUT = "<target>", "<held out>"


class AggregatedRows:
    """The training split as structured arrays: the features, and sums of the target for each use.

    With a continuous feature, hardly any rows are equal. They then spill to `scratch` in shuffled
    chunks, and an epoch takes a slice of each, so memory stays bounded.
    """

    def __init__(
        self,
        batches: Iterable[TransformedRows],
        records: int,
        features: dict[str, Any],
        seed: int,
        scratch: Path,
    ) -> None:
        """`batches` hold `records` rows in all. `features` has the NumPy type of each."""
        self.records, self.feature_names = records, sorted(features)
        layout = sorted(features.items())
        self._dtype = np.dtype([*layout, (FIT, _SUMS), (HOLDOUT, _SUMS)])
        self._limit = min(MAX_CHUNK_ROWS, _MAX_CHUNK_BYTES // self._dtype.itemsize)
        random = np.random.default_rng(seed)
        sample_type = np.dtype([*layout, (TARGET, np.float32), (HELD_OUT, bool)])
        samples = []

        def summed() -> Iterator[np.ndarray]:
            for batch, held_out in with_holdout(batches, seed):
                samples.append(_sample(batch, held_out, self._limit / records, sample_type, random))
                yield from self._summed(batch, held_out)

        self._chunks: list[Path] = []
        self.size = 0
        """How many rows are left after aggregation."""
        for chunk in self._chunked(summed()):
            self.size += len(chunk)
            self._chunks.append(scratch / f"{len(self._chunks)}.npy")
            np.save(self._chunks[-1], _without_names(chunk).take(random.permutation(len(chunk))))
        self.sample = np.concatenate(samples)
        """Rows that are not aggregated: their features, TARGET and HELD_OUT."""

    @property
    def chunk_count(self) -> int:
        return len(self._chunks)

    def chunks(self) -> Iterator[np.ndarray]:
        return (np.load(path, mmap_mode="r").view(self._dtype) for path in self._chunks)

    def shard(self, number: int, shards: int) -> np.ndarray:
        """One of so many random shards of the rows. One of `chunk_count` fits in memory."""
        chunks = (np.load(path, mmap_mode="r") for path in self._chunks)
        slices = [np.array_split(chunk, shards)[number % shards].copy() for chunk in chunks]
        return np.concatenate(slices).view(self._dtype)

    def _summed(self, batch: TransformedRows, held_out: np.ndarray) -> Iterator[np.ndarray]:
        """The batch's distinct rows with their sums, in pieces well under a chunk."""
        count, targets = batch.distinct_of_row.max() + 1, batch.targets.astype(np.float64)
        cells = 2 * batch.distinct_of_row + held_out
        terms = (None, targets, targets**2)
        sums = np.stack([np.bincount(cells, term, 2 * count) for term in terms], 1, dtype=float)
        sums = sums.view(_SUMS).reshape(count, 2)
        for piece in np.array_split(np.arange(count), 4 * count // self._limit + 1):
            chosen, rows = slice(piece[0], piece[-1] + 1), np.empty(len(piece), self._dtype)
            for name in self.feature_names:
                rows[name] = batch.features[name][chosen]
            rows[FIT], rows[HOLDOUT] = sums[chosen].T
            yield rows

    def _chunked(self, pieces: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        held: list[np.ndarray] = []
        aggregating = True
        for piece in pieces:
            held.append(piece)
            if (before := sum(map(len, held))) > 2 * self._limit:
                held = [self._joined(held, aggregating)]
                aggregating = len(held[0]) < _WORTH_AGGREGATING * before
                if len(held[0]) > self._limit:
                    yield held.pop()
        if held:
            yield self._joined(held, aggregating)

    def _joined(self, pieces: list[np.ndarray], aggregating: bool) -> np.ndarray:
        rows = np.concatenate([_without_names(piece) for piece in pieces]).view(self._dtype)
        if not aggregating:
            return rows
        columns = [pa.array(np.ascontiguousarray(rows[name])) for name in self.feature_names]
        positions, groups = distinct_rows(columns)
        aggregates = _without_names(rows).take(positions).view(self._dtype)
        for use in (FIT, HOLDOUT):
            for total in _SUMS.names or ():
                aggregates[use][total] = np.bincount(groups, rows[use][total])
        return aggregates


def sums_of(rows: np.ndarray, name: str) -> np.ndarray:
    """The count, total or squares of each row's targets, held out or not."""
    return rows[FIT][name] + rows[HOLDOUT][name]


def _without_names(rows: np.ndarray) -> np.ndarray:
    """As plain bytes, which NumPy copies faster, and saves even with several hundred columns."""
    return rows.view(f"V{rows.itemsize}")


def with_holdout(
    batches: Iterable[TransformedRows], seed: int
) -> Iterator[tuple[TransformedRows, np.ndarray]]:
    """Each batch, and which of its rows are held out.

    Copies of a row stand together, and are held out together. So are other rows with one hash, such
    as a patient's. Otherwise what the network had memorized would pass for unseen.
    """
    runs = seed
    for batch in batches:
        run_of_row = runs + np.cumsum(_begins_run(batch)) - 1
        yield batch, run_of_row % HOLDOUT_EVERY == 0
        runs = run_of_row[-1] + 1


def _begins_run(batch: TransformedRows) -> np.ndarray:
    differs = np.r_[True, (np.diff(batch.distinct_of_row) != 0) | (np.diff(batch.targets) != 0)]
    if (differs & ~batch.begins_group).any():
        positions = np.arange(len(differs))
        within_group = positions - np.maximum.accumulate(positions * batch.begins_group)
        return within_group % math.ceil(_MAX_GROUP_SHARE * len(positions)) == 0
    differs[::_MAX_RUN_OF_COPIES] = True
    return differs


def _sample(
    batch: TransformedRows,
    held_out: np.ndarray,
    share: float,
    dtype: np.dtype,
    random: np.random.Generator,
) -> np.ndarray:
    """About `share` of the rows. Rare features are favored, which leaves the targets unbiased."""
    chosen = np.arange(len(held_out))
    if share < 1:
        rarity = (np.bincount(batch.distinct_of_row).clip(1) ** -0.5).take(batch.distinct_of_row)
        chosen = np.flatnonzero(random.random(len(rarity)) < rarity * (share / rarity.mean()))
    rows, distinct = np.empty(len(chosen), dtype), batch.distinct_of_row.take(chosen)
    for name, column in batch.features.items():
        rows[name] = column.take(distinct)
    rows[TARGET], rows[HELD_OUT] = batch.targets.take(chosen), held_out.take(chosen)
    return rows
