"""From a source to clean batches: one row for each input row, whether or not it can be scored."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from babyweight.data import mapping
from babyweight.data.cleaning import Cleaned, clean
from babyweight.data.columns import deduplicated, distinct, distinct_rows, flat, single_values
from babyweight.errors import UserError
from babyweight.export.instances import unlisted_warning
from babyweight.feature_types import Feature
from babyweight.problem import UID, WARNING
from babyweight.runs.records.data import RowCounts
from babyweight.scoring.batches import CleanBatch
from babyweight.scoring.spec import Format, ScoringSpec
from babyweight.settings.data import DataSettings
from babyweight.sources.part import COPY, MALFORMED, Part, Request

T = TypeVar("T")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InputReader:
    spec: ScoringSpec
    settings: DataSettings

    @classmethod
    def accepted_by(
        cls, ask: Callable[[Request], T], spec: ScoringSpec, settings: DataSettings
    ) -> tuple[Self, T]:
        """A reader whose request a source's `parts` or `check` accepts, and what that gave."""
        mapped, plain = cls(spec, settings), cls(spec, DataSettings())
        with mapping.suggesting_settings(spec.problem.features):
            try:
                return mapped, ask(mapped.request)
            except UserError:
                # The mapping may be meant for the training source, and this one use our own names.
                with suppress(UserError):
                    return plain, ask(plain.request)
                raise

    @property
    def request(self) -> Request:
        kept = list(self.spec.kept_columns.values())
        request = mapping.request_for(
            self.settings, self._features, required=kept, optional=[UID], keep_malformed=True
        )
        is_typed = self.spec.format != Format.CSV
        return replace(request, copied=(self._uid, *kept) if is_typed else ())

    def tables(self, parts: Sequence[Part], warn: bool = True) -> Iterator[pa.Table]:
        for number, table in enumerate(table for part in parts for table in part() if len(table)):
            if warn and not number:
                self._warn_of_absent_columns(table)
            yield table

    def clean(self, table: pa.Table) -> CleanBatch:
        declared = mapping.as_declared(table, self.settings, self._features)
        names = [feature.name for feature in self._features]
        raw = {name: single_values(declared, name) for name in (*names, MALFORMED)}
        positions, groups = deduplicated(list(raw.values()))
        rows, repeats = pa.table(raw).take(positions), np.bincount(groups)
        cleaned = clean(rows, self._features)
        problems = pa.array(cleaned.problems, mask=cleaned.problems < 0)
        reasons = pa.array(cleaned.reasons, pa.string()).take(problems)
        errors = pc.coalesce(flat(rows[MALFORMED]).cast(pa.string()), reasons)
        usable = errors.is_null().to_numpy(zero_copy_only=False)
        return CleanBatch(
            given=self._given(table),
            groups=groups,
            messages=pc.coalesce(errors, _warnings(cleaned, self._features)),
            is_usable=usable,
            usable_rows=cleaned.rows if usable.all() else cleaned.rows.filter(usable),
            counts=_count(cleaned, errors, repeats),
        )

    @property
    def _features(self) -> Sequence[Feature]:
        return self.spec.problem.features

    @property
    def _uid(self) -> str:
        return mapping.source_name(self.settings, UID)

    def _warn_of_absent_columns(self, table: pa.Table) -> None:
        present = mapping.as_declared(table[:1], self.settings, self._features).column_names
        for feature in self._features:
            if feature.name not in present:  # Perhaps it is there under another name.
                meaning = "missing" if feature.default is None else feature.default
                log.warning("There is no column %s, so it is %s.", feature.name, meaning)

    def _given(self, table: pa.Table) -> pa.Table:
        names = self.spec.kept_columns
        if self._uid in table.column_names:
            single_values(table, self._uid)  # Refuses lists and records.
            names = {UID: self._uid} | names
        return pa.table({ours: self._as_given(table, theirs) for ours, theirs in names.items()})

    def _as_given(self, table: pa.Table, name: str) -> pa.Array:
        """An input column, as exactly as the output can hold it. Only Parquet has bytes."""
        if COPY + name in table.column_names:
            is_json = table[COPY + name].type == pa.json_()
            name = COPY + name if is_json or self.spec.format == Format.PARQUET else name
        column = flat(table[name])
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _warnings(cleaned: Cleaned, features: Sequence[Feature]) -> pa.Array:
    if not cleaned.is_unlisted:
        return pa.nulls(len(cleaned.rows), pa.string())
    lenient = [feature for feature in features if feature.name in cleaned.is_unlisted]
    positions, groups = distinct_rows([pa.array(rows) for rows in cleaned.is_unlisted.values()])
    cases = ([f for f in lenient if cleaned.is_unlisted[f.name][row]] for row in positions)
    texts = [f"{WARNING}: {unlisted_warning(case)}" if case else None for case in cases]
    return pa.array(texts, pa.string()).take(groups)


def _count(cleaned: Cleaned, errors: pa.Array, repeats: np.ndarray) -> RowCounts:
    reasons, codes = distinct(errors)
    rows_by_reason = zip(reasons.to_pylist(), np.bincount(codes, repeats), strict=True)
    return RowCounts(
        read=int(repeats.sum()),
        dropped={reason: int(rows) for reason, rows in rows_by_reason if reason},
        examples=cleaned.examples,
        unlisted={name: int(repeats[rows].sum()) for name, rows in cleaned.is_unlisted.items()},
    )
