"""From a source to clean, hashed training rows, with every row that is left out counted."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from babyweight.conditions import Condition
from babyweight.data import filters, mapping
from babyweight.data.days import days_of
from babyweight.data.live_inputs import LiveInputs
from babyweight.data.split import combined, row_hashes
from babyweight.errors import UserError
from babyweight.problem import Problem
from babyweight.runs.records.data import NO_DATE, RowCounts
from babyweight.settings.data import DataSettings
from babyweight.sources.catalog import Source
from babyweight.sources.part import Part, Request, plain_name

HASH = "<hash>"
"""Decides a row's split."""
CONTENT = "<content>"
"""A hash that changes with any of the row's values, but not with its date."""
DAY = "<day>"


class Prepared(NamedTuple):
    rows: pa.Table
    counts: RowCounts
    dropped_by_day: Counter[tuple[date, str]]
    newest_day: date | None
    """The latest day before the run's, even if the window leaves it out."""
    columns: frozenset[str]
    """Those that the source has."""


@dataclass(frozen=True)
class RowReader:
    problem: Problem
    settings: DataSettings
    filter: tuple[Condition, ...] = ()
    window: filters.Window | None = None
    ignored: frozenset[str] = frozenset()
    """Identifying columns that are not hashed, because the live model's source lacked them."""
    live: LiveInputs | None = None

    @classmethod
    def of(
        cls, problem: Problem, settings: DataSettings, source: Source, today: date
    ) -> "RowReader":
        mapping.check_mapping(settings, problem)
        window = filters.Window.of(settings, today)
        return cls(problem, settings, filters.filter_for(settings, source.name), window)

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return (*self.filter, *(self.window.conditions if self.window else ()))

    def check(self, source: Source) -> None:
        with mapping.suggesting_settings(self.problem.columns):
            source.check(self._request)

    def parts(self, source: Source, as_of: datetime | None = None) -> list[Part]:
        with mapping.suggesting_settings(self.problem.columns):
            return source.parts(replace(self._request, as_of=as_of))

    def hashed_columns(self, present: frozenset[str]) -> list[str]:
        if self.settings.id_columns:
            return list(map(plain_name, self.settings.id_columns))
        return [*self._split_by, *(name for name in self._identifying if name in present)]

    def prepare(self, table: pa.Table) -> Prepared:
        """The usable rows of a batch, with the columns `HASH`, `CONTENT` and, if dated, `DAY`."""
        wanted = filters.matching(table, self.filter)
        days, newest, undated = None, None, Counter[str]()
        if self.window:
            wanted, days, newest, undated[NO_DATE] = self._in_window(wanted, self.window)
        cleaned = mapping.clean_source(wanted, self.settings, self.problem.columns)
        rows, added = cleaned.rows, self._hashes(wanted, cleaned.rows)
        if self.live:
            added |= self.live.columns(wanted)
        if days is not None:
            added[DAY] = days
        for name, values in added.items():
            rows = rows.append_column(name, pa.array(values))

        unusable = cleaned.problems >= 0
        reasons = np.array(cleaned.reasons, object).take(cleaned.problems[unusable]).tolist()
        counts = RowCounts(
            read=len(table),
            filtered_out=len(table) - len(wanted) - undated.total(),
            dropped=Counter(reasons) + undated,
            examples=cleaned.examples,
            unlisted=cleaned.unlisted,
        )
        by_day = zip(days[unusable].tolist(), reasons, strict=True) if days is not None else ()
        usable = rows.filter(~unusable) if reasons else rows
        return Prepared(usable, counts, Counter(by_day), newest, frozenset(table.column_names))

    def _in_window(
        self, table: pa.Table, window: filters.Window
    ) -> tuple[pa.Table, np.ndarray, date | None, int]:
        """The dated rows within it, their days, the newest past day, and how many have no date."""
        days = days_of(table[plain_name(window.column)], window.column, self.settings.date_format)
        past, undated = days[days < np.datetime64(window.end)], np.isnat(days)
        left_out = np.isin(days, np.array(self.settings.days_left_out, "M8[D]"))
        kept = ~(window.excludes(days) | undated | left_out)
        newest = past.max().item() if len(past) else None
        return table.filter(kept), days[kept], newest, int(undated.sum())

    @property
    def _split_by(self) -> list[str]:
        declared = {feature.name for feature in self.problem.columns}
        return [name for name in self.problem.split_by if name in declared]

    @property
    def _identifying(self) -> list[str]:
        names = () if self.settings.id_columns else self.problem.identified_by
        return [plain_name(name) for name in names if plain_name(name) not in self.ignored]

    @property
    def _request(self) -> Request:
        return mapping.request_for(
            self.settings,
            self.problem.columns,
            required=self.settings.id_columns,
            optional=[*self._identifying, *(self.live.source_names if self.live else ())],
            conditions=self.conditions,
        )

    def _hashes(self, raw: pa.Table, cleaned: pa.Table) -> dict[str, np.ndarray]:
        ids = list(map(plain_name, self.settings.id_columns))
        if absent := set(ids) - set(raw.column_names):
            raise UserError(f"The id column {absent.pop()} is empty in part of the source.")
        values = {} if ids else {name: cleaned[name] for name in self._split_by}
        keys = {name: raw[name] for name in ids or self._identifying if name in raw.column_names}
        hashes = row_hashes(values | keys)
        rest = {name: cleaned[name] for name in cleaned.column_names if name not in values}
        return {HASH: hashes, CONTENT: combined(hashes, row_hashes(rest)) if rest else hashes}
