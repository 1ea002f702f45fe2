"""Give the same Arrow column for the same values, whichever container they came in."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from babyweight.data.columns import flat

CODE = r"^\s*(\+\d+\s*$|[-+]?0[\dxX])"
"""Text such as 007, 0x1F or +4712345678, which would not survive as a number."""


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """With JSON parsed, and without dictionaries or extension types."""
    column = flat(column)
    if isinstance(column.type, pa.JsonType):
        try:
            cells = column.storage.fill_null("null").to_pylist()
            return column_of(json.loads(f"[{','.join(cells)}]"))
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
    if isinstance(column, pa.ExtensionArray):
        return column.storage
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def column_of(values: list[Any]) -> pa.Array:
    """Values that no one Arrow type holds, such as 7 and "007" or 20 digits, become text."""
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        values = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    if any(isinstance(value, list | tuple) for value in values):
        values = [v if v is None or isinstance(v, list | tuple) else [v] for v in values]
        offsets = _offsets(np.array([len(value or ()) for value in values]))
        inner = column_of([item for value in values for item in value or ()])
        return pa.LargeListArray.from_arrays(
            offsets, inner, mask=pa.array([v is None for v in values])
        )
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        if any(isinstance(value, dict) for value in values):
            raise ValueError("it holds records of several kinds") from None
    return pa.array([v if v is None or isinstance(v, str | bytes) else str(v) for v in values])


def is_list(column: pa.Array) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def unnest(column: pa.Array) -> tuple[list[np.ndarray], pa.Array]:
    """The lengths of the lists at each depth, and the values inside them."""
    lengths = []
    while is_list(column):
        lengths.append(pc.list_value_length(column).fill_null(0).to_numpy())
        column = plain(column.flatten())
    return lengths, column


def lists_by_row(column: pa.Array, lengths: list[np.ndarray], values: pa.Array) -> pa.Array:
    """One list of `values` for each row, however many levels `lengths` has."""
    offsets = _offsets(lengths[0])
    for level in lengths[1:]:
        offsets = _offsets(level)[offsets]
    return pa.LargeListArray.from_arrays(offsets, values, mask=column.is_null())


def _offsets(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
