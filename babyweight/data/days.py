"""The day of each row."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from babyweight.data.columns import as_text, distinct, flat
from babyweight.dates import AmbiguousDateError, read_date
from babyweight.errors import UserError

_ISO_DAY = r"^\d{4}-\d\d-\d\d"
_TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?"


def days_of(column: pa.ChunkedArray, name: str, date_format: str | None) -> np.ndarray:
    """As datetime64[D]; NaT where there is no date."""
    values = flat(column)
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.timestamp(values.type.unit))  # In UTC, as BigQuery compares them.
    if pa.types.is_temporal(values.type):
        return values.cast(pa.date32()).to_numpy(zero_copy_only=False)
    texts, text_of_row = distinct(values)
    # Without its time, a column has few distinct values to parse.
    texts = as_text(texts).fill_null("")
    others = texts if date_format else pc.replace_substring_regex(texts, _TIME, "00:00")
    is_iso = pc.match_substring_regex(texts, _ISO_DAY)
    dates, date_of_text = distinct(
        pc.if_else(is_iso, pc.utf8_slice_codeunits(texts, 0, 10), others)
    )
    try:
        days = np.array([read_date(text, date_format) for text in dates.to_pylist()], "M8[D]")
    except AmbiguousDateError as doubt:
        raise UserError(
            f'{name} holds {doubt}. Say which, like date_format = "%d/%m/%Y" or "%m/%d/%Y".'
        ) from None
    return days.take(date_of_text).take(text_of_row)
