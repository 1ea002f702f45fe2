"""Whole-column operations that give the same result whatever format a column came from."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from babyweight.errors import UserError
from babyweight.feature_types import MISSING_SPELLINGS

_FIRST_VALUES = 4000
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$"


def flat(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def single_values(table: pa.Table, name: str) -> pa.Array:
    """A column of plain values, which are all null if the table does not have it."""
    if name not in table.column_names:
        return pa.nulls(table.num_rows)
    if pa.types.is_nested(table[name].type):
        raise UserError(f"Column {name} holds lists or records instead of single values.")
    return flat(table[name])


def distinct(column: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The distinct values, null included, and each row's index among them."""
    column = flat(column)
    if pa.types.is_null(column.type):
        return pa.nulls(1, pa.string()), np.zeros(len(column), np.int32)
    if pa.types.is_dictionary(column.type) and column.null_count:
        column = column.dictionary_decode()
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy()


def seldom_repeats(column: pa.Array) -> bool:
    """Whether the first values are nearly all different, so that deduplicating would not pay."""
    first = column[:_FIRST_VALUES]
    return len(first) == _FIRST_VALUES and len(first.unique()) > 0.8 * _FIRST_VALUES


def distinct_rows(columns: Sequence[pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    """One row's position for each distinct combination, and each row's index among those."""
    keys, combinations = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        values, codes = distinct(column)
        if combinations * len(values) >= 2**63:
            seen, compact = distinct(pa.array(keys))
            keys, combinations = compact.astype(np.int64), len(seen)
        keys *= len(values)
        keys += codes
        combinations *= len(values)
    seen, groups = distinct(pa.array(keys))
    positions = np.empty(len(seen), np.int64)
    positions[groups] = np.arange(len(groups))
    return positions, groups


def deduplicated(columns: Sequence[pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    """Like `distinct_rows`, but if the first rows hardly repeat, all count as distinct."""
    rows = np.arange(len(columns[0]))
    if len(rows) > 4 * _FIRST_VALUES:
        first = distinct_rows([column[:_FIRST_VALUES] for column in columns])[0]
        if len(first) > 0.998 * _FIRST_VALUES:
            return rows, rows
    return distinct_rows(columns)


def joined(pieces: pa.Array) -> pa.Buffer:
    """The bytes of freshly computed strings, end to end, without a copy."""
    return pieces.buffers()[2][: pc.sum(pc.binary_length(pieces)).as_py()]


def is_numeric(column: pa.Array) -> bool:
    return pa.types.is_integer(column.type) or pa.types.is_floating(column.type)


def is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def as_text(column: pa.Array) -> pa.Array:
    """Trimmed and in lower case; null where the value is missing."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(column.cast(pa.string())))
    return pc.if_else(pc.is_in(text, pa.array(MISSING_SPELLINGS)), None, text)


def as_numbers(column: pa.Array) -> np.ndarray:
    """As float64; NaN where the value is not a plainly written number."""
    if not is_numeric(column):
        column = column.cast(pa.string())
        try:
            pc.cast(column[:64], pa.float64())  # A failing cast is slow, so fail on a few.
            column = column.cast(pa.float64())
        except pa.ArrowInvalid:
            text = as_text(column)
            column = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None)
    numbers = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(numbers), numbers, np.nan)
