"""TFRecords of Examples or SequenceExamples. A feature of one value a row is a plain column."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf import empty_pb2, message, unknown_fields

from babyweight.errors import UserError
from babyweight.sources.data_file import DataFile
from babyweight.sources.part import Part, Request

_BATCH_RECORDS = 50_000
_MAX_RECORD_BYTES = 1 << 30
_UNREADABLE = "{} is cut short, or not TFRecords of Examples."


def parts(file: DataFile, request: Request) -> list[Part]:
    names: dict[str, None] = {}
    for features in islice(_feature_names(file), _BATCH_RECORDS):
        names |= dict.fromkeys(features)
        if request.match(list(names)) and not request.missing(list(names)):
            break
    if names:
        request.check(file.location, list(names), records=True)
    return [partial(_read, file, request)]


def _feature_names(file: DataFile) -> Iterator[list[str]]:
    """Each record's, without TensorFlow, which Airflow's environment does not have."""

    def fields(serialized: bytes) -> list[bytes]:
        return [
            f.data for f in unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(serialized))
        ]

    with file.open() as stream:
        while frame := stream.read(12):
            length = int.from_bytes(frame[:8], "little")
            if length > _MAX_RECORD_BYTES or len(record := stream.read(length + 4)) < length + 4:
                raise UserError(_UNREADABLE.format(file.location))
            try:
                yield [
                    fields(f)[0].decode() for group in fields(record[:-4]) for f in fields(group)
                ]
            except (message.DecodeError, TypeError, AttributeError, IndexError):
                raise UserError(_UNREADABLE.format(file.location)) from None


def _read(file: DataFile, request: Request) -> Iterator[pa.Table]:
    import tensorflow as tf
    from tfx_bsl.coders.sequence_example_coder import SequenceExamplesToRecordBatchDecoder

    records = tf.data.TFRecordDataset(file.location, "GZIP" if file.compression else "")
    try:
        for serialized in records.batch(_BATCH_RECORDS):
            decoder = SequenceExamplesToRecordBatchDecoder("<sequence>")
            table = pa.table(decoder.DecodeBatch(serialized.numpy().tolist())).flatten()
            names = [name.removeprefix("<sequence>.") for name in table.column_names]
            yield request.select(pa.table(list(map(_unwrap, table.columns)), names))
    except (tf.errors.DataLossError, RuntimeError):
        raise UserError(_UNREADABLE.format(file.location)) from None


def _unwrap(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_null(column.type) or pa.types.is_nested(column.type.value_type):
        return column
    lengths = pc.min_max(pc.list_value_length(column)).as_py()
    return pc.list_element(column, 0) if lengths["min"] == lengths["max"] == 1 else column
