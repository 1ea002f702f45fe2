"""Which of a source's rows count."""

from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from babyweight.conditions import Condition, parse_filter
from babyweight.data.columns import as_numbers, as_text, distinct
from babyweight.errors import UserError
from babyweight.features import PUBLIC_TABLE, PUBLIC_TABLE_FILTER
from babyweight.settings.data import DataSettings
from babyweight.sources.part import plain_name

_COMPARISONS = {
    "=": "equal", "!=": "not_equal", "<": "less", "<=": "less_equal",
    ">": "greater", ">=": "greater_equal",
}  # fmt: skip


def conditions_for(settings: DataSettings, source: str, today: date) -> tuple[Condition, ...]:
    """The filter, and the window of whole days that ends before `today`."""
    default = PUBLIC_TABLE_FILTER if source == PUBLIC_TABLE else ""
    conditions = parse_filter(default if settings.filter is None else settings.filter)
    if settings.date_column:
        conditions += (Condition(settings.date_column, "<", today),)
        if settings.window_days:
            first_day = today - timedelta(days=settings.window_days)
            conditions += (Condition(settings.date_column, ">=", first_day),)
    return conditions


def matching(table: pa.Table, conditions: Sequence[Condition]) -> pa.Table:
    """The rows that meet every condition. As in SQL, a missing value meets none."""
    for condition in conditions:
        values, codes = distinct(table[plain_name(condition.column)])
        met = pc.call_function(_COMPARISONS[condition.operator], _operands(values, condition))
        table = table.filter(met.fill_null(False).take(codes))
    return table


def _operands(values: pa.Array, condition: Condition) -> list[pa.Array | str | float]:
    if isinstance(condition.value, date):
        days = pc.utf8_slice_codeunits(as_text(values), 0, 10)
        unclear = days.filter(pc.invert(pc.match_substring_regex(days, r"^\d{4}-\d\d-\d\d$")))
        if len(unclear):
            raise UserError(
                f"{condition.column} holds {unclear[0]}, which is not a YYYY-MM-DD date."
            )
        return [days, condition.value.isoformat()]
    if isinstance(condition.value, bool):
        return [as_text(values), str(condition.value).lower()]
    if isinstance(condition.value, str):
        return [pc.utf8_trim_whitespace(values.cast(pa.string())), condition.value]
    numbers = as_numbers(values)
    return [pa.array(numbers, mask=np.isnan(numbers)), float(condition.value)]
