"""From a source to clean, hashed training rows, with every row that is left out counted."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from babyweight.conditions import Condition
from babyweight.data import filters, mapping
from babyweight.data.split import row_hashes
from babyweight.errors import UserError
from babyweight.problem import Problem
from babyweight.runs.records.data import RowCounts
from babyweight.settings.data import DataSettings
from babyweight.sources.catalog import Source
from babyweight.sources.part import Part, Request, plain_name

HASH = "<hash>"


@dataclass(frozen=True)
class RowReader:
    problem: Problem
    settings: DataSettings
    conditions: tuple[Condition, ...] = ()

    @classmethod
    def of(
        cls, problem: Problem, settings: DataSettings, source: Source, today: date
    ) -> "RowReader":
        mapping.check_mapping(settings, problem)
        return cls(problem, settings, filters.conditions_for(settings, source.name, today))

    def check(self, source: Source) -> None:
        with mapping.suggesting_settings(self.problem.columns):
            source.check(self._request)

    def parts(self, source: Source) -> list[Part]:
        with mapping.suggesting_settings(self.problem.columns):
            return source.parts(self._request)

    def prepare(self, table: pa.Table) -> tuple[pa.Table, RowCounts]:
        """The usable rows of a batch, with their hashes in the column `HASH`."""
        wanted = filters.matching(table, self.conditions)
        cleaned = mapping.clean_source(wanted, self.settings, self.problem.columns)
        rows = cleaned.rows.append_column(HASH, pa.array(self._hashes(wanted, cleaned.rows)))
        dropped = np.bincount(cleaned.problems + 1, minlength=len(cleaned.reasons) + 1)[1:]
        counts = RowCounts(
            read=table.num_rows,
            filtered_out=table.num_rows - wanted.num_rows,
            dropped={r: n for r, n in zip(cleaned.reasons, dropped.tolist(), strict=True) if n},
            examples=cleaned.examples,
            unlisted=cleaned.unlisted,
        )
        return rows.filter(cleaned.problems < 0) if counts.dropped else rows, counts

    @property
    def _request(self) -> Request:
        ids = self.settings.id_columns
        return mapping.request_for(
            self.settings,
            self.problem.columns,
            required=ids,
            optional=() if ids else self.problem.identified_by,
            conditions=self.conditions,
        )

    def _hashes(self, raw: pa.Table, cleaned: pa.Table) -> np.ndarray:
        if ids := list(map(plain_name, self.settings.id_columns)):
            if absent := set(ids) - set(raw.column_names):
                raise UserError(f"The id column {absent.pop()} is empty in part of the source.")
            return row_hashes({name: raw[name] for name in ids})
        return row_hashes(
            {name: cleaned[name] for name in self.problem.split_by if name in cleaned.column_names}
            | {name: raw[name] for name in self.problem.identified_by if name in raw.column_names}
        )
