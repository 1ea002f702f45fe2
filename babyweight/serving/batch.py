"""Score a source into CSV: one output row for each input row, in order."""

import logging
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from babyweight.data import mapping
from babyweight.data.cleaning import Cleaned, clean
from babyweight.data.columns import distinct, distinct_rows, joined, single_values
from babyweight.errors import UserError
from babyweight.export.instances import unlisted_warning
from babyweight.export.scorer import Scorer
from babyweight.problem import ERROR, UID, WARNING
from babyweight.runs.records.data import RowCounts
from babyweight.settings.data import DataSettings
from babyweight.sources.catalog import Source
from babyweight.sources.part import MALFORMED, Part

_PROGRESS_ROWS = 5_000_000
_NEEDS_QUOTES = r'[",;\t\r\n]'
_FORMULA = r"^[=+\-@\t\r]"
_SIGNED_NUMBER = r"^[-+]\d+(\.\d+)?$"

log = logging.getLogger(__name__)


def predict_to_csv(
    model: Scorer, source: Source, settings: DataSettings, out: BinaryIO
) -> RowCounts:
    """Gives how many rows were read, how many got no prediction, and how many a warning."""
    counts = RowCounts()
    batches = _read(model, source, settings)
    names = _spreadsheet_safe(pa.array([UID, model.problem.target.prediction, ERROR]))
    out.write(f"{','.join(names.to_pylist())}\n".encode())
    for table in batches:
        for feature in () if counts.read else model.features:
            if feature.name not in table.column_names:  # Perhaps it is there under another name.
                meaning = "missing" if feature.default is None else feature.default
                log.warning("There is no column %s, so it is %s.", feature.name, meaning)
        endings, found = _endings(model, table)
        out.write(joined(pc.binary_join_element_wise(_uids(table, counts.read + 1), endings, "")))
        if (counts.read + len(table)) // _PROGRESS_ROWS > counts.read // _PROGRESS_ROWS:
            log.info("Scored %s rows", f"{counts.read + len(table):,}")
        counts += found
    return counts


def _read(model: Scorer, source: Source, settings: DataSettings) -> Iterator[pa.Table]:
    def parts_by(names: DataSettings) -> list[Part]:
        request = mapping.request_for(names, model.features, optional=[UID], keep_malformed=True)
        with mapping.suggesting_settings(model.features):
            return source.parts(request)

    try:
        parts = parts_by(settings)
    except UserError as error:
        # The mapping may be meant for the training source, and this file use our own names.
        try:
            parts = parts_by(settings := DataSettings())
        except UserError:
            raise error from None
    tables = (table for part in parts for table in part() if len(table))
    return (mapping.as_declared(table, settings, model.features) for table in tables)


def _endings(model: Scorer, table: pa.Table) -> tuple[pa.Array, RowCounts]:
    """What follows the uid on each line. Each distinct ending is formatted once."""
    cleaned = clean(table, model.features)
    reasons, choice = cleaned.reasons, cleaned.problems.astype(np.int32)
    if MALFORMED in table.column_names:
        why, codes = distinct(table[MALFORMED])
        choice = np.where(why.is_valid().take(codes), len(reasons) + codes, choice)
        reasons = reasons + why.fill_null("").to_pylist()
    usable = choice < 0
    refused = zip(reasons, np.bincount(choice[~usable]).tolist(), strict=False)
    counts = RowCounts(
        read=len(table),
        dropped={reason: rows for reason, rows in refused if rows},
        examples=cleaned.examples,
        unlisted=cleaned.unlisted,
    )
    errors = _spreadsheet_safe(pa.array(reasons, pa.string()))
    endings = pc.binary_join_element_wise(",,", errors, "\n", "")
    if usable.any():
        rows = cleaned.rows if usable.all() else cleaned.rows.filter(usable)
        predictions, groups = model.score_distinct(rows)
        numbers, warnings = pa.array(predictions).cast(pa.string()), ""
        if cleaned.is_unlisted:  # Equal clean rows may then have unequal endings.
            numbers, groups = numbers.take(groups), np.arange(len(rows))
            warnings = _warnings(model, cleaned).filter(usable)
        choice[usable] = len(endings) + groups
        scored = pc.binary_join_element_wise(",", numbers, ",", warnings, "\n", "")
        endings = pa.concat_arrays([endings, scored])
    return endings.take(choice), counts


def _warnings(model: Scorer, cleaned: Cleaned) -> pa.Array:
    features = [feature for feature in model.features if feature.name in cleaned.is_unlisted]
    positions, groups = distinct_rows([pa.array(rows) for rows in cleaned.is_unlisted.values()])
    cases = ([f for f in features if cleaned.is_unlisted[f.name][row]] for row in positions)
    texts = [f"{WARNING}: {unlisted_warning(case)}" if case else "" for case in cases]
    return _quoted(pa.array(texts)).take(groups)


def _uids(table: pa.Table, first_row: int) -> pa.Array:
    if UID not in table.column_names:
        return pa.array(np.arange(first_row, first_row + len(table))).cast(pa.string())
    try:
        return _spreadsheet_safe(single_values(table, UID).cast(pa.string()).fill_null(""))
    except pa.ArrowInvalid:
        raise UserError(f"Column {UID} holds bytes that are not text.") from None


def _spreadsheet_safe(cells: pa.Array) -> pa.Array:
    if not pc.any(pc.match_substring_regex(cells, f"{_FORMULA}|{_NEEDS_QUOTES}")).as_py():
        return cells
    # A leading apostrophe keeps a spreadsheet from running a cell.
    formula = pc.and_not(*(pc.match_substring_regex(cells, p) for p in (_FORMULA, _SIGNED_NUMBER)))
    return _quoted(pc.if_else(formula, pc.binary_join_element_wise("'", cells, ""), cells))


def _quoted(cells: pa.Array) -> pa.Array:
    # Arrow's CSV writer quotes every string or none.
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, _NEEDS_QUOTES), quoted, cells)
