"""What a standalone transform wrote, read back as Python values."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import tensorflow as tf
import tensorflow_transform as tft
from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder
from upath import UPath

from babyweight.runs.home import TRANSFORMED
from babyweight.runs.outputs import owned_files

_BATCH_RECORDS = 10_000


@dataclass(frozen=True)
class Transformed:
    folder: UPath
    transform: UPath

    def rows(self) -> Iterator[dict[str, Any]]:
        """The transformed rows. Those of an input in one part come in its order."""
        output = tft.TFTransformOutput(str(self.transform))
        scalars = {
            name
            for name, feature in output.transformed_feature_spec().items()
            if isinstance(feature, tf.io.FixedLenFeature) and not feature.shape
        }
        decoder = ExamplesToRecordBatchDecoder(
            output.transformed_metadata.schema.SerializeToString()
        )
        files = [
            str(self.folder / name)
            for name in sorted(owned_files(self.folder))
            if name.startswith(f"{TRANSFORMED}/")
        ]
        for records in tf.data.TFRecordDataset(files).batch(_BATCH_RECORDS):
            batch = decoder.DecodeBatch(records.numpy().tolist())
            columns = {name: _plain_values(batch[name]) for name in sorted(batch.schema.names)}
            for row in zip(*columns.values(), strict=True):
                yield {n: v[0] if n in scalars else v for n, v in zip(columns, row, strict=True)}


def _plain_values(column: pa.Array) -> list[list[Any]]:
    if column.type == pa.large_list(pa.float32()):
        # Through text, so that a float32 0.1 shows as 0.1 and not as 0.10000000149.
        column = column.cast(pa.large_list(pa.string())).cast(pa.large_list(pa.float64()))
    return [
        [value.decode(errors="replace") if isinstance(value, bytes) else value for value in values]
        for values in (row or [] for row in column.to_pylist())
    ]
