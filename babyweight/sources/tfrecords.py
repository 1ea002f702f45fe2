"""TFRecords of Examples or SequenceExamples. A feature of one value a row is a plain column.

The decoder is not in `tfx_bsl.public`, but no other tells an empty list from an absent one.
"""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from babyweight.errors import UserError
from babyweight.sources.data_file import DataFile
from babyweight.sources.part import Part, Request

_BATCH_RECORDS = 50_000


def parts(file: DataFile, request: Request) -> list[Part]:
    if (first := next(_tables(file), None)) is not None:
        request.check(file.location, first.column_names, records=True)
    return [partial(_read, file, request)]


def _read(file: DataFile, request: Request) -> Iterator[pa.Table]:
    return map(request.select, _tables(file))


def _tables(file: DataFile) -> Iterator[pa.Table]:
    import tensorflow as tf
    from tfx_bsl.coders.sequence_example_coder import SequenceExamplesToRecordBatchDecoder

    records = tf.data.TFRecordDataset(file.location, "GZIP" if file.compression else "")
    try:
        for serialized in records.batch(_BATCH_RECORDS):
            decoder = SequenceExamplesToRecordBatchDecoder("##SEQUENCE##")  # As in a schema.
            batch = decoder.DecodeBatch(serialized.numpy().tolist())
            yield pa.table(list(map(_unwrap, batch.columns)), batch.schema.names)
    except (tf.errors.DataLossError, RuntimeError):
        raise UserError(f"{file.location} is cut short, or not TFRecords of Examples.") from None


def _unwrap(column: pa.Array) -> pa.Array:
    if not pa.types.is_large_list(column.type):
        return column
    lengths = pc.min_max(pc.list_value_length(column)).as_py()
    return pc.list_element(column, 0) if lengths["min"] == lengths["max"] == 1 else column
