"""Transform each distinct combination of features once, however many rows share it."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import tensorflow as tf
import tensorflow_transform as tft
from apache_beam.utils.shared import Shared

from babyweight.data.columns import deduplicated, flat
from babyweight.data.rows import HASH
from babyweight.data.transformed_rows import TransformedRows
from babyweight.errors import UserError
from babyweight.export.signature import tensor_type
from babyweight.preprocessing import tfrecords
from babyweight.problem import Problem


def as_tfrecords(rows: TransformedRows, target: str) -> Iterator[bytes]:
    features = {name: pa.array(values) for name, values in rows.features.items()}
    return tfrecords.encode_repeating(features, rows.distinct_of_row, target, rows.targets)


def as_json_lines(rows: TransformedRows, target: str) -> bytes:
    columns = {name: values[rows.distinct_of_row] for name, values in rows.features.items()}
    table = pa.table({target: rows.targets} | columns)
    return table.to_pandas().to_json(orient="records", lines=True).encode()


def transform_rows(rows: pa.Table, problem: Problem, saved: str, cache: Shared) -> TransformedRows:
    """`cache` holds the transform that is saved at `saved`, for every thread of a worker."""
    columns = [flat(rows[feature.name]) for feature in problem.features]
    positions, distinct_of_row = deduplicated(columns)
    distinct = rows.select([column.name for column in problem.columns]).take(positions)
    raw = {
        c.name: tf.constant(distinct[c.name].to_numpy(), tensor_type(c)) for c in problem.columns
    }
    layer = cache.acquire(lambda: _loaded(saved, raw))
    outputs = layer(raw)
    for name, values in outputs.items():
        if not isinstance(values, tf.Tensor) or values.shape != (len(distinct),):
            raise UserError(f"preprocessing_fn must give one value a row, and {name} does not.")
    features = {name: _as_stored(values) for name, values in sorted(outputs.items())}
    if not np.array_equal(features.pop(problem.target.name, ()), raw[problem.target.name]):
        raise UserError(f"preprocessing_fn must return {problem.target.name} unchanged.")
    targets, hashes = rows[problem.target.name].to_numpy(), rows[HASH].to_numpy()
    return TransformedRows(features, distinct_of_row, targets, np.r_[True, np.diff(hashes) != 0])


def _loaded(saved: str, example: dict[str, tf.Tensor]) -> tft.TransformFeaturesLayer:
    layer = tft.TFTransformOutput(saved).transform_features_layer()
    layer(example)  # The first call builds the layer, which threads must not do at once.
    return layer


def _as_stored(values: tf.Tensor) -> np.ndarray:
    """An Example's numbers are float32 or int64."""
    if values.dtype == tf.string:
        return values.numpy()
    return values.numpy().astype(np.float32 if values.dtype.is_floating else np.int64)
