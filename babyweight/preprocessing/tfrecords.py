"""Encode a batch as the bytes of a TFRecord file, one tf.train.Example a row.

Beam's TFRecord sink costs several Python calls a record, which is most of a job's time.
"""

from collections.abc import Iterator

import google_crc32c
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tfx_bsl.coders.example_coder import RecordBatchToExamplesEncoder

from babyweight.data.columns import distinct, joined
from babyweight.preprocessing.tensors import one_value_each

_PIECE_ROWS = 4096  # About a megabyte, which stays in the processor's cache.


def encode(batch: pa.RecordBatch, encoder: RecordBatchToExamplesEncoder) -> Iterator[bytes]:
    for rows in _pieces(batch.num_rows):
        examples = encoder.encode(batch[rows])
        yield _join(_headed(examples), _masked(_checksums(examples)))


def encode_repeating(
    distinct_rows: pa.RecordBatch, head_of_row: np.ndarray, target: str, targets: np.ndarray
) -> Iterator[bytes]:
    """Encode rows that are each one of `distinct_rows`, plus a float named `target`.

    Protocol buffers merge when concatenated, so a record is an Example of the distinct row
    followed by an Example of the target. Each distinct half is encoded and checksummed once.
    Training reads records faster when they end with the target, as these do.
    """
    encoder = RecordBatchToExamplesEncoder()
    heads = encoder.encode(distinct_rows)
    values, tail_of_row = distinct(pa.array(targets))
    tails = encoder.encode(pa.record_batch({target: one_value_each(values)}))

    # CRCs are linear: crc(head + tail) = crc(head + zeros) ^ crc(tail) ^ crc(zeros).
    zeros = bytes(len(tails[0]))
    head_checksums = _checksums([head + zeros for head in heads]) ^ google_crc32c.value(zeros)
    checksums = head_checksums.take(head_of_row) ^ _checksums(tails).take(tail_of_row)
    fronts, backs = _headed(heads, extra_length=len(zeros)), pa.array(tails, pa.large_binary())
    endings = _masked(checksums)
    for rows in _pieces(len(targets)):
        yield _join(fronts.take(head_of_row[rows]), backs.take(tail_of_row[rows]), endings[rows])


def _pieces(rows: int) -> Iterator[slice]:
    return (slice(first, first + _PIECE_ROWS) for first in range(0, rows, _PIECE_ROWS))


def _checksums(contents: list[bytes]) -> np.ndarray:
    return np.fromiter(map(google_crc32c.value, contents), np.uint32, len(contents))


def _headed(contents: list[bytes], extra_length: int = 0) -> pa.Array:
    """Each content behind its record's length, and the checksum of that length."""
    array = pa.array(contents, pa.large_binary())
    lengths, length_of_row = distinct(pc.binary_length(array))
    packed = _little_endian(lengths.to_numpy().astype("<u8") + extra_length)
    headers = _concatenate(packed, _masked(_checksums(packed.to_pylist())))
    return _concatenate(headers.take(length_of_row), array)


def _masked(checksums: np.ndarray) -> pa.Array:
    """The format stores each checksum rotated and offset."""
    return _little_endian((((checksums >> 15) | (checksums << 17)) + 0xA282EAD8).astype("<u4"))


def _little_endian(numbers: np.ndarray) -> pa.Array:
    return pa.array(numbers).view(pa.binary(numbers.itemsize)).cast(pa.large_binary())


def _concatenate(*pieces: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, pa.scalar(b"", pa.large_binary()))


def _join(*pieces: pa.Array) -> bytes:
    return joined(_concatenate(*pieces)).to_pybytes()
