"""Aggregate training rows with equal features into one weighted row.

The squared error over a group of rows is their count times the squared error of their mean target,
plus a constant. So training on aggregates fits the same objective as training on every row, at a
cost that stops growing with the data.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from babyweight.data.columns import distinct_rows
from babyweight.errors import UserError

HOLDOUT_EVERY = 10
"""One training record in this many is held out to decide when to stop."""
MAX_CHUNK_ROWS = 200_000
_MAX_CHUNK_BYTES = 50_000_000
_BATCHES_PER_CHUNK = 3
_SUMS = np.dtype([("count", np.float64), ("total", np.float64), ("squares", np.float64)])
FIT, HOLDOUT = "<fit>", "<holdout>"

log = logging.getLogger(__name__)


class AggregatedRows:
    """The training side as structured arrays: the features, and sums of the target for each use.

    With a continuous feature, hardly any rows are equal. They then spill to `scratch` in shuffled
    chunks, and an epoch takes a slice of each, so memory stays bounded.
    """

    def __init__(
        self, files: Sequence[str], spec: dict[str, Any], target: str, seed: int, scratch: Path
    ) -> None:
        self.feature_names = sorted(set(spec) - {target})
        layout = [(name, spec[name].dtype.as_numpy_dtype) for name in self.feature_names]
        dtype = np.dtype([*layout, (FIT, _SUMS), (HOLDOUT, _SUMS)])
        limit = min(MAX_CHUNK_ROWS, _MAX_CHUNK_BYTES // dtype.itemsize)
        parsed = _parsed(files, spec, target, limit // _BATCHES_PER_CHUNK)
        self._chunks: list[Path] = []
        self.records = 0
        random = np.random.default_rng(seed)
        for chunk in _chunks(_summed(parsed, dtype, seed), self.feature_names, limit):
            self.records += int(sums_of(chunk, "count").sum())
            self._chunks.append(scratch / f"{len(self._chunks)}.npy")
            np.save(self._chunks[-1], _without_names(chunk[random.permutation(len(chunk))]))
        self._dtype = dtype

    @property
    def spilled(self) -> bool:
        return len(self._chunks) > 1

    def chunks(self) -> Iterator[np.ndarray]:
        return (np.load(path).view(self._dtype) for path in self._chunks)

    def epoch(self, number: int) -> np.ndarray:
        """All the rows, unless they spilled: then a share of them, and the next one next time."""
        shares = len(self._chunks)
        chunks = (np.load(path, mmap_mode="r") for path in self._chunks)
        slices = [np.array_split(chunk, shares)[number % shares].copy() for chunk in chunks]
        return np.concatenate(slices).view(self._dtype)


def sums_of(rows: np.ndarray, name: str) -> np.ndarray:
    """The count, total or squares of each row's targets, held out or not."""
    return rows[FIT][name] + rows[HOLDOUT][name]


def _without_names(rows: np.ndarray) -> np.ndarray:
    # NumPy refuses to load a file whose header names several hundred columns.
    return rows.view(f"V{rows.itemsize}")


def _chunks(batches: Iterable[np.ndarray], names: list[str], limit: int) -> Iterator[np.ndarray]:
    held: list[np.ndarray] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) > 2 * limit:
            held = [_aggregate(held, names)]
            if len(held[0]) > limit:
                yield held.pop()
    if held:
        yield _aggregate(held, names)


def _aggregate(batches: list[np.ndarray], names: list[str]) -> np.ndarray:
    rows = np.concatenate(batches)
    positions, groups = distinct_rows([pa.array(np.ascontiguousarray(rows[n])) for n in names])
    aggregates = rows[positions]
    for use in (FIT, HOLDOUT):
        for total in _SUMS.names or ():
            aggregates[use][total] = np.bincount(groups, rows[use][total])
    return aggregates


def _summed(parsed: Iterable[tuple], dtype: np.dtype, seed: int) -> Iterator[np.ndarray]:
    records = 0
    for number, (columns, groups, targets) in enumerate(parsed, 1):
        rows = np.empty(groups.max() + 1, dtype)
        for name, column in columns.items():
            rows[name] = column
        held_out = (np.arange(len(groups)) + records + seed) % HOLDOUT_EVERY == 0
        for use, chosen in ((FIT, ~held_out), (HOLDOUT, held_out)):
            for power, total in enumerate(_SUMS.names or ()):
                values = targets[chosen].astype(np.float64) ** power
                rows[use][total] = np.bincount(groups[chosen], values, len(rows))
        records += len(groups)
        if number % 32 == 0:
            log.info("Read %s training records", f"{records:,}")
        yield rows


def _parsed(files: Sequence[str], spec: dict[str, Any], target: str, size: int) -> Iterator[tuple]:
    """For each batch: some rows of features, each record's index among them, and its target."""
    features = {name: kind for name, kind in spec.items() if name != target}
    only_target = tf.train.Example()
    only_target.features.feature[target].float_list.value.append(0)
    before_value = only_target.SerializeToString()[:-4]

    def parse_whole(records: tf.Tensor) -> tuple:
        columns = tf.io.parse_example(records, spec)
        targets = columns.pop(target)
        return columns, tf.range(tf.size(records)), targets

    def parse(records: tf.Tensor) -> tuple:
        # Where every record ends with its target, as preprocessing writes them, the rest is parsed
        # only once for each distinct value.
        length = tf.maximum(tf.strings.length(records) - 4, 0)
        heads, groups = tf.unique(tf.strings.substr(records, tf.zeros_like(length), length))

        def parse_heads() -> tuple:
            targets = tf.io.decode_raw(tf.strings.substr(records, -4, 4), tf.float32)[:, 0]
            return tf.io.parse_example(heads + bytes(4), features), groups, targets

        return tf.cond(
            _all_end_with(heads, before_value), parse_heads, lambda: parse_whole(records)
        )

    def read(file: tf.Tensor) -> tf.data.Dataset:
        return tf.data.TFRecordDataset(file, buffer_size=1 << 20).batch(size).map(parse)

    dataset = tf.data.Dataset.from_tensor_slices(files).interleave(
        read, cycle_length=2, num_parallel_calls=2, deterministic=True
    )
    try:
        yield from dataset.as_numpy_iterator()
    except tf.errors.DataLossError as error:
        raise UserError(f"A training file is damaged: {error.message.splitlines()[0]}") from None


def _all_end_with(texts: tf.Tensor, ending: bytes) -> tf.Tensor:
    starts = tf.maximum(tf.strings.length(texts) - len(ending), 0)
    endings = tf.strings.substr(texts, starts, tf.fill(tf.shape(starts), len(ending)))
    return tf.reduce_all(endings == ending)
