"""TFRecords of Examples or SequenceExamples. A feature of one value a row is a plain column."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from babyweight.errors import UserError
from babyweight.sources.data_file import DataFile
from babyweight.sources.part import Part, Request

_BATCH_RECORDS = 50_000
_MAX_RECORD_BYTES = 1 << 30
_SEQUENCES = "##SEQUENCE##"  # The column of feature lists, as a schema names it.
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
    with file.open() as stream:
        while frame := stream.read(12):
            length = int.from_bytes(frame[:8], "little")
            if length > _MAX_RECORD_BYTES or len(record := stream.read(length + 4)[:-4]) < length:
                raise UserError(_UNREADABLE.format(file.location))
            try:
                names = [_field(f, 1)[0].decode() for c in _field(record, 1) for f in _field(c, 1)]
            except (DecodeError, TypeError, AttributeError, IndexError):
                raise UserError(_UNREADABLE.format(file.location)) from None
            yield names + [_SEQUENCES] * len(_field(record, 2))


def _field(serialized: bytes, number: int) -> list[bytes]:
    fields: Any = UnknownFieldSet(Empty.FromString(serialized))
    return [field.data for field in fields if field.field_number == number]


def _read(file: DataFile, request: Request) -> Iterator[pa.Table]:
    import tensorflow as tf
    from tfx_bsl.coders.sequence_example_coder import SequenceExamplesToRecordBatchDecoder

    records = tf.data.TFRecordDataset(file.location, "GZIP" if file.compression else "")
    try:
        for serialized in records.batch(_BATCH_RECORDS):
            decoder = SequenceExamplesToRecordBatchDecoder(_SEQUENCES)
            batch = decoder.DecodeBatch(serialized.numpy().tolist())
            yield request.select(pa.table(list(map(_unwrap, batch.columns)), batch.schema.names))
    except (tf.errors.DataLossError, RuntimeError):
        raise UserError(_UNREADABLE.format(file.location)) from None


def _unwrap(column: pa.Array) -> pa.Array:
    if not pa.types.is_large_list(column.type):
        return column
    lengths = pc.min_max(pc.list_value_length(column)).as_py()
    return pc.list_element(column, 0) if lengths["min"] == lengths["max"] == 1 else column
