"""Score a source into CSV: one output row for each input row, in order."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from babyweight.data import mapping
from babyweight.data.cleaning import clean
from babyweight.data.columns import distinct, joined, single_values
from babyweight.errors import UserError
from babyweight.export.scorer import Scorer
from babyweight.problem import UID
from babyweight.settings.data import DataSettings
from babyweight.sources.catalog import Source
from babyweight.sources.part import MALFORMED, Part

_PROGRESS_ROWS = 5_000_000
_NEEDS_QUOTES = r'[",;\t\r\n]'
_FORMULA = r"^[=+\-@\t\r]"
_SIGNED_NUMBER = r"^[-+]\d+(\.\d+)?$"

log = logging.getLogger(__name__)


@dataclass
class Tally:
    rows: int = 0
    unscored: int = 0


def predict_to_csv(model: Scorer, source: Source, settings: DataSettings, out: BinaryIO) -> Tally:
    tally = Tally()
    batches = _read(model, source, settings)
    out.write(f"{UID},{model.problem.target.prediction},error\n".encode())
    for table in batches:
        for feature in () if tally.rows else model.features:
            if feature.name not in table.column_names:  # Perhaps it is there under another name.
                log.warning("There is no column %s, so it is %s.", feature.name, feature.default)
        endings, unscored = _endings(model, table)
        lines = pc.binary_join_element_wise(_uids(table, tally.rows + 1), endings, "")
        out.write(joined(lines))
        if (tally.rows + len(table)) // _PROGRESS_ROWS > tally.rows // _PROGRESS_ROWS:
            log.info("Scored %s rows", f"{tally.rows + len(table):,}")
        tally.rows += len(table)
        tally.unscored += unscored
    return tally


def _read(model: Scorer, source: Source, settings: DataSettings) -> Iterator[pa.Table]:
    def parts_by(names: DataSettings) -> list[Part]:
        request = mapping.request_for(names, model.features, optional=[UID], keep_malformed=True)
        with mapping.suggesting_settings(model.features):
            return source.parts(request)

    try:
        parts = parts_by(settings)
    except UserError as error:
        # The column map may be meant for the training source, and this file use our own names.
        try:
            parts = parts_by(settings := DataSettings())
        except UserError:
            raise error from None
    return (mapping.under_our_names(t, settings) for part in parts for t in part() if len(t))


def _endings(model: Scorer, table: pa.Table) -> tuple[pa.Array, int]:
    """What follows the uid on each line. Each distinct ending is formatted once."""
    cleaned = clean(table, model.features)
    reasons, choice = cleaned.reasons, cleaned.problems.astype(np.int32)
    if MALFORMED in table.column_names:
        why, codes = distinct(table[MALFORMED])
        choice = np.where(why.is_valid().take(codes), len(reasons) + codes, choice)
        reasons = reasons + why.fill_null("").to_pylist()
    endings = pc.binary_join_element_wise(",,", _quoted(pa.array(reasons, pa.string())), "\n", "")
    usable = choice < 0
    if usable.any():
        rows = cleaned.rows if usable.all() else cleaned.rows.filter(usable)
        weights, groups = model.score_distinct(rows)
        scored = pc.binary_join_element_wise(",", pa.array(weights).cast(pa.string()), ",\n", "")
        choice[usable] = len(endings) + groups
        endings = pa.concat_arrays([endings, scored])
    return endings.take(choice), int((~usable).sum())


def _uids(table: pa.Table, first_row: int) -> pa.Array:
    if UID not in table.column_names:
        return pa.array(np.arange(first_row, first_row + len(table))).cast(pa.string())
    uids = single_values(table, UID).cast(pa.string()).fill_null("")
    if not pc.any(pc.match_substring_regex(uids, f"{_FORMULA}|{_NEEDS_QUOTES}")).as_py():
        return uids
    # A leading apostrophe keeps a spreadsheet from running a cell.
    formula = pc.and_not(*(pc.match_substring_regex(uids, p) for p in (_FORMULA, _SIGNED_NUMBER)))
    return _quoted(pc.if_else(formula, pc.binary_join_element_wise("'", uids, ""), uids))


def _quoted(cells: pa.Array) -> pa.Array:
    # Arrow's CSV writer quotes every string or none.
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, _NEEDS_QUOTES), quoted, cells)
