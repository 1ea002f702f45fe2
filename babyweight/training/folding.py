"""Fold births with equal features into one weighted row.

The squared error over a group of births is their count times the squared error of their mean
weight, plus a constant. So training on folded rows fits the same objective as training on every
birth, at a cost that stops growing with the data.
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
MAX_FOLDED_ROWS = 200_000
_BATCH_RECORDS = 65_536
_SUMS = np.dtype([("count", np.float64), ("total", np.float64), ("squares", np.float64)])
FIT, HOLDOUT = "<fit>", "<holdout>"

log = logging.getLogger(__name__)


class FoldedRows:
    """The training side as structured arrays: the features, and sums of the target for each use.

    With a continuous feature, hardly any births are equal. The rows then spill to `scratch` in
    shuffled chunks, and an epoch takes a slice of each, so memory stays bounded.
    """

    def __init__(
        self, files: Sequence[str], spec: dict[str, Any], target: str, seed: int, scratch: Path
    ) -> None:
        self.feature_names = sorted(set(spec) - {target})
        features = {name: kind for name, kind in spec.items() if name != target}
        self._chunks: list[Path] = []
        self.births = 0
        random = np.random.default_rng(seed)
        for chunk in _chunks(_batches(files, features, seed), self.feature_names):
            self.births += int(chunk[FIT]["count"].sum() + chunk[HOLDOUT]["count"].sum())
            self._chunks.append(scratch / f"{len(self._chunks)}.npy")
            np.save(self._chunks[-1], chunk[random.permutation(len(chunk))])

    @property
    def spilled(self) -> bool:
        return len(self._chunks) > 1

    def chunks(self) -> Iterator[np.ndarray]:
        return map(np.load, self._chunks)

    def epoch(self, number: int) -> np.ndarray:
        """All the rows, unless they spilled: then a share of them, and the next one next time."""
        shares = len(self._chunks)
        chunks = (np.load(path, mmap_mode="r") for path in self._chunks)
        return np.concatenate([np.array_split(c, shares)[number % shares].copy() for c in chunks])


def _chunks(batches: Iterable[np.ndarray], names: list[str]) -> Iterator[np.ndarray]:
    held: list[np.ndarray] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) > 2 * MAX_FOLDED_ROWS:
            held = [_fold(held, names)]
            if len(held[0]) > MAX_FOLDED_ROWS:
                yield held.pop()
    if held:
        yield _fold(held, names)


def _fold(batches: list[np.ndarray], names: list[str]) -> np.ndarray:
    rows = np.concatenate(batches)
    positions, groups = distinct_rows([pa.array(np.ascontiguousarray(rows[n])) for n in names])
    folded = rows[positions]
    for use in (FIT, HOLDOUT):
        for total in _SUMS.names or ():
            folded[use][total] = np.bincount(groups, rows[use][total])
    return folded


def _batches(files: Sequence[str], features: dict[str, Any], seed: int) -> Iterator[np.ndarray]:
    layout = [(name, kind.dtype.as_numpy_dtype) for name, kind in features.items()]
    dtype = np.dtype([*layout, (FIT, _SUMS), (HOLDOUT, _SUMS)])

    def parse(records: tf.Tensor) -> tuple[dict[str, tf.Tensor], tf.Tensor, tf.Tensor]:
        # A record ends with its target, so the rest is parsed only once for each distinct value.
        length = tf.strings.length(records)
        heads, groups = tf.unique(tf.strings.substr(records, tf.zeros_like(length), length - 4))
        targets = tf.io.decode_raw(tf.strings.substr(records, -4, 4), tf.float32)[:, 0]
        return tf.io.parse_example(heads + bytes(4), features), groups, targets

    def read(file: tf.Tensor) -> tf.data.Dataset:
        return tf.data.TFRecordDataset(file, buffer_size=1 << 20).batch(_BATCH_RECORDS).map(parse)

    dataset = tf.data.Dataset.from_tensor_slices(files).interleave(
        read, cycle_length=2, num_parallel_calls=2
    )
    records = 0
    try:
        for number, (columns, groups, targets) in enumerate(dataset.as_numpy_iterator(), 1):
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
    except tf.errors.DataLossError as error:
        raise UserError(f"A training file is damaged: {error.message.splitlines()[0]}") from None
