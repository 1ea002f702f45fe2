"""Which of a source's rows count."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from babyweight.conditions import Condition, parse_filter
from babyweight.data.columns import as_numbers, as_text, distinct
from babyweight.features import PUBLIC_TABLE, PUBLIC_TABLE_FILTER
from babyweight.settings.data import DataSettings
from babyweight.sources.part import plain_name

_COMPARISONS = {
    "=": "equal", "!=": "not_equal", "<": "less", "<=": "less_equal",
    ">": "greater", ">=": "greater_equal",
}  # fmt: skip


def filter_for(settings: DataSettings, source: str) -> tuple[Condition, ...]:
    default = PUBLIC_TABLE_FILTER if source == PUBLIC_TABLE else ""
    return parse_filter(default if settings.filter is None else settings.filter)


@dataclass(frozen=True)
class Window:
    """The whole days before `end`, from `start` if there is one."""

    column: str
    start: date | None
    end: date

    @classmethod
    def of(cls, settings: DataSettings, today: date) -> "Window | None":
        if not settings.date_column:
            return None
        start = today - timedelta(days=settings.window_days) if settings.window_days else None
        return cls(settings.date_column, start, today)

    @property
    def conditions(self) -> tuple[Condition, ...]:
        since = [Condition(self.column, ">=", self.start)] if self.start else []
        return (Condition(self.column, "<", self.end), *since)

    def excludes(self, days: np.ndarray) -> np.ndarray:
        """A row with no date is not outside the window: it is unusable, and must be counted."""
        return (days >= np.datetime64(self.end)) | (days < np.datetime64(self.start or date.min))


def matching(table: pa.Table, conditions: Sequence[Condition]) -> pa.Table:
    """The rows that meet every condition. As in SQL, a missing value meets none."""
    for condition in conditions:
        values, codes = distinct(table[plain_name(condition.column)])
        met = pc.call_function(_COMPARISONS[condition.operator], _operands(values, condition))
        table = table.filter(met.fill_null(False).take(codes))
    return table


def _operands(values: pa.Array, condition: Condition) -> list[pa.Array | str | float]:
    if isinstance(condition.value, bool):
        return [as_text(values), str(condition.value).lower()]
    if isinstance(condition.value, str):
        return [pc.utf8_trim_whitespace(values.cast(pa.string())), condition.value]
    assert not isinstance(condition.value, date), "only a window has dates"
    numbers = as_numbers(values)
    return [pa.array(numbers, mask=np.isnan(numbers)), float(condition.value)]
