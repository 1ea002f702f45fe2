"""What a standalone transform wrote, read back as Python values."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
import tensorflow_transform as tft
from upath import UPath

from babyweight.runs.home import TRANSFORMED
from babyweight.runs.outputs import owned_files

_BATCH_RECORDS = 10_000


@dataclass(frozen=True)
class Transformed:
    folder: UPath
    transform: UPath
    left_out: tuple[str, ...] = ()
    """The outputs for which the rows lacked an input."""

    def rows(self) -> Iterator[dict[str, Any]]:
        """The transformed rows. Those of one small file, or from memory, come in their order."""
        spec = self._feature_spec()
        names = sorted(n for n in owned_files(self.folder) if n.startswith(f"{TRANSFORMED}/"))
        files = [str(self.folder / name) for name in names]
        for records in tf.data.TFRecordDataset(files).batch(_BATCH_RECORDS):
            tensors = tf.io.parse_example(records, spec)
            columns = {name: _plain_rows(tensors[name]) for name in sorted(spec)}
            for row in zip(*columns.values(), strict=True):
                yield dict(zip(columns, row, strict=True))

    def _feature_spec(self) -> dict[str, Any]:
        spec: dict[str, Any] = {}
        saved = tft.TFTransformOutput(str(self.transform)).transformed_feature_spec()
        for name in saved.keys() - self.left_out:
            feature = saved[name]
            if isinstance(feature, tf.io.SparseFeature):  # As stored: its indices and its values.
                spec |= dict.fromkeys(
                    tf.nest.flatten(feature.index_key), tf.io.RaggedFeature(tf.int64)
                )
                spec[feature.value_key] = tf.io.RaggedFeature(feature.dtype)
            elif isinstance(feature, tf.io.VarLenFeature):
                spec[name] = tf.io.RaggedFeature(feature.dtype)
            else:
                spec[name] = feature
        return spec


def _plain_rows(tensor: tf.Tensor | tf.RaggedTensor) -> list[Any]:
    if isinstance(tensor, tf.RaggedTensor):
        values, splits = _plain_rows(tensor.values), tensor.row_splits.numpy().tolist()
        return [values[start:end] for start, end in pairwise(splits)]
    array = tensor.numpy()
    if tensor.dtype == tf.float32:
        # Through text, so that a float32 0.1 shows as 0.1 and not as 0.10000000149.
        text = pa.array(array.ravel()).cast(pa.string())
        array = text.cast(pa.float64()).to_numpy().reshape(array.shape)
    elif tensor.dtype == tf.string:
        array = np.frompyfunc(lambda value: value.decode(errors="replace"), 1, 1)(array)
    return array.tolist()
