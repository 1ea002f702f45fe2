"""Encode a batch as the bytes of a TFRecord file, one tf.train.Example a row.

Beam's TFRecord sink costs several Python calls a record, and tfx_bsl's encoder a protocol buffer,
which together are most of a job's time. Here Arrow puts records together, a column at a time.
"""

from collections.abc import Iterator, Mapping

import google_crc32c
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.wrappers_pb2 import BytesValue
from tfx_bsl.public.tfxio import RecordBatchToExamplesEncoder

from babyweight.data.columns import distinct, joined
from babyweight.preprocessing.tensors import one_value_each

_PIECE_ROWS = 4096  # About a megabyte, which stays in the processor's cache.
_FLOAT_BYTES = 4


def encode_examples(examples: pa.Array | list[bytes]) -> Iterator[bytes]:
    """Frame Examples that are already serialized."""
    examples = pa.array(examples, pa.large_binary())
    headers, checksums = _record_headers(examples), _masked(_checksums(examples))
    for rows in _pieces(len(examples)):
        yield _join(headers[rows], examples[rows], checksums[rows])


def encode_scalars(columns: Mapping[str, pa.Array]) -> Iterator[bytes]:
    """Encode columns that have one value a row."""
    return encode_examples(_examples(columns))


def encode_repeating(
    distinct_rows: Mapping[str, pa.Array],
    distinct_of_row: np.ndarray,
    target: str,
    targets: np.ndarray,
) -> Iterator[bytes]:
    """Rows that are each one of `distinct_rows`, and a float named `target`.

    Each distinct row is encoded and checksummed once, with a target of 0 as its last four bytes.
    """
    zeros = pa.array(np.zeros(distinct_of_row.max() + 1, np.float32))
    examples = _examples({**distinct_rows, target: zeros})
    heads = _concatenate(_record_headers(examples), pc.binary_slice(examples, 0, -_FLOAT_BYTES))
    tails = _little_endian(targets.astype("<f4"))
    checksums = _masked(_checksums(examples).take(distinct_of_row) ^ _checksum_changes(targets))
    for rows in _pieces(len(targets)):
        yield _join(heads.take(distinct_of_row[rows]), tails[rows], checksums[rows])


def _examples(columns: Mapping[str, pa.Array]) -> pa.Array:
    """An Example is its features end to end, behind their length."""
    features = _concatenate(*(piece for item in columns.items() for piece in _feature(*item)))
    lengths, length_of_row = distinct(pc.binary_length(features))
    framed = (BytesValue(value=bytes(n)).SerializeToString()[:-n] for n in lengths.to_pylist())
    return _concatenate(pa.array(framed, pa.large_binary()).take(length_of_row), features)


def _feature(name: str, column: pa.Array) -> tuple[pa.Array | pa.Scalar, ...]:
    """Each row's entry in its Example. tfx_bsl encodes one float, or else each distinct value."""
    if column.type == pa.float32():
        prefix = _entries(name, column[:1])[0].as_py()[:-_FLOAT_BYTES]
        return pa.scalar(prefix, pa.large_binary()), _little_endian(column.to_numpy().astype("<f4"))
    values, value_of_row = distinct(column)
    return (_entries(name, values).take(value_of_row),)


def _entries(name: str, values: pa.Array) -> pa.Array:
    # On the wire, an Example is a BytesValue that holds its features.
    batch = pa.record_batch({name: one_value_each(values)})
    examples = RecordBatchToExamplesEncoder().encode(batch)
    return pa.array((BytesValue.FromString(e).value for e in examples), pa.large_binary())


def _pieces(rows: int) -> Iterator[slice]:
    return (slice(first, first + _PIECE_ROWS) for first in range(0, rows, _PIECE_ROWS))


def _checksums(contents: pa.Array) -> np.ndarray:
    each = map(google_crc32c.value, contents.to_numpy(zero_copy_only=False))
    return np.fromiter(each, np.uint32, len(contents))


def _checksum_changes(floats: np.ndarray) -> np.ndarray:
    """What each float does to a CRC, at the end in place of zeros. CRCs are linear in each byte."""
    changes = np.zeros(len(floats), np.uint32)
    for place, column in enumerate(floats.astype("<f4").view(np.uint8).reshape(-1, 4).T):
        table = _checksums(_little_endian(np.arange(256, dtype="<u4") << 8 * place))
        changes ^= (table ^ table[0]).take(column)
    return changes


def _record_headers(contents: pa.Array) -> pa.Array:
    """Each record's length, and the checksum of that length."""
    lengths, length_of_row = distinct(pc.binary_length(contents))
    packed = _little_endian(lengths.to_numpy().astype("<u8"))
    return _concatenate(packed, _masked(_checksums(packed))).take(length_of_row)


def _masked(checksums: np.ndarray) -> pa.Array:
    """The format stores each checksum rotated and offset."""
    return _little_endian((((checksums >> 15) | (checksums << 17)) + 0xA282EAD8).astype("<u4"))


def _little_endian(numbers: np.ndarray) -> pa.Array:
    return pa.array(numbers).view(pa.binary(numbers.itemsize)).cast(pa.large_binary())


def _concatenate(*pieces: pa.Array | pa.Scalar) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, pa.scalar(b"", pa.large_binary()))


def _join(*pieces: pa.Array) -> bytes:
    return joined(_concatenate(*pieces)).to_pybytes()
