"""Rows that a program already holds."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from math import nan
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from babyweight.errors import UserError
from babyweight.preprocessing.standalone.values import column_of
from babyweight.sources.part import Part, Request

Rows: TypeAlias = Iterable[Mapping[str, Any]] | pa.Table


class InMemory:
    """Dictionaries, an Arrow table or a data frame."""

    name = "The input"
    is_text = False

    def __init__(self, rows: Rows) -> None:
        self._is_frame = isinstance(rows, pd.DataFrame)
        self._is_records = not hasattr(rows, "__arrow_c_stream__")
        try:
            self._table = _from_records(list(rows)) if self._is_records else _from_table(rows)
        except (pa.ArrowException, TypeError, ValueError, AttributeError) as error:
            raise UserError(f"The rows do not form a table: {error}") from None

    def locations(self) -> list[str]:
        return []

    def parts(self, request: Request) -> list[Part]:
        if not self._table.num_columns:
            raise UserError(f"{self.name} has no rows.")
        request.check(self.name, self._table.column_names, self._is_records)
        table = request.select(self._table)
        # pandas has NaN for a missing value. It stays NaN in a column that cannot have gaps.
        for index, field in enumerate(table.schema if self._is_frame else ()):
            if field.name in request.required and pa.types.is_floating(field.type):
                table = table.set_column(index, field, table[index].fill_null(nan))
        return [partial(_read, table)]


def _from_records(records: list[Mapping[str, Any]]) -> pa.Table:
    names = {name: None for record in records for name in record}
    return pa.table({name: column_of([record.get(name) for record in records]) for name in names})


def _from_table(rows: Any) -> pa.Table:
    try:
        return pa.table(rows)
    except (pa.ArrowException, OverflowError):  # A frame's cells may hold any Python value.
        return _from_records(rows.astype(object).where(rows.notna(), None).to_dict("records"))


def _read(table: pa.Table) -> Iterator[pa.Table]:
    yield table
