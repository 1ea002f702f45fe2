"""Which split a row is in. It depends on the row alone, so it never changes.

Changing anything here moves rows that the live model was trained on into the evaluation split.
"""

import zlib
from collections.abc import Mapping
from functools import reduce

import numpy as np
import pyarrow as pa
from pandas.util import hash_array

from babyweight.data.columns import as_numbers, as_text, distinct, flat, is_numeric

EVALUATION_PERCENT = 30


def row_hashes(columns: Mapping[str, pa.Array | pa.ChunkedArray]) -> np.ndarray:
    """A uint64 for each row. Column order does not matter, and a missing value adds nothing."""
    return hash_array(reduce(np.add, (_hashes(name, flat(c)) for name, c in columns.items())))


def combined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return hash_array(first + second)


def is_evaluation(hashes: np.ndarray) -> np.ndarray:
    # The low bits, because sampling uses the high ones.
    return hashes.astype(np.uint32) < 2**32 * EVALUATION_PERCENT // 100


def _hashes(name: str, column: pa.Array) -> np.ndarray:
    if is_numeric(column):
        numbers = as_numbers(column)
        return _salted(name, numbers.view(np.uint64)) * ~np.isnan(numbers)
    values, codes = distinct(column)
    # "7" in a CSV file must hash as 7 does in BigQuery.
    numbers = as_numbers(values)
    hashes = _hashes(name, pa.array(numbers))
    others = np.flatnonzero(np.isnan(numbers))
    text = as_text(values.take(others))
    words = text.drop_null().to_numpy(zero_copy_only=False)
    present = others[text.is_valid().to_numpy(zero_copy_only=False)]
    hashes[present] = _salted(name, hash_array(words, categorize=False))
    return hashes.take(codes)


def _salted(name: str, bits: np.ndarray) -> np.ndarray:
    return hash_array(bits + np.uint64(zlib.crc32(name.encode())))
