"""Write scored batches in order, as one output."""

import logging
from collections.abc import Iterable, Iterator
from typing import IO

from babyweight.data.mapping import suggest_values
from babyweight.errors import UserError
from babyweight.runs.records.data import RowCounts
from babyweight.scoring.batches import ScoredBatch
from babyweight.scoring.parquet_format import write_parquet
from babyweight.scoring.spec import Format, ScoringSpec
from babyweight.scoring.text_formats import write_csv, write_json_lines

_WRITERS = {
    Format.CSV: write_csv,
    Format.JSON_LINES: write_json_lines,
    Format.PARQUET: write_parquet,
}
_PROGRESS_ROWS = 5_000_000

log = logging.getLogger(__name__)


def write_predictions(
    batches: Iterable[ScoredBatch], spec: ScoringSpec, out: IO[bytes]
) -> RowCounts:
    """Raises at the end if no row has a prediction, so that such an output replaces nothing."""
    counts = RowCounts()

    def numbered() -> Iterator[ScoredBatch]:
        nonlocal counts
        for batch in batches:
            yield batch.numbered(counts.read + 1)
            before, counts = counts.read, counts + batch.counts
            if counts.read // _PROGRESS_ROWS > before // _PROGRESS_ROWS:
                log.info("Scored %s rows", f"{counts.read:,}")

    _WRITERS[spec.format](numbered(), spec, out)
    if not counts.usable:
        why = counts.explain_drops() or "the input has none"
        advice = suggest_values(counts, spec.problem.features)
        raise UserError(f"No row could be scored: {why}.\n{advice}".strip())
    return counts


def warn_of_odd_rows(counts: RowCounts, spec: ScoringSpec) -> None:
    if unscored := counts.read - counts.usable:
        log.warning("%s of %s rows could not be scored.", f"{unscored:,}", f"{counts.read:,}")
    for name, rows in counts.unlisted.items():
        log.warning("%s is not a listed value in %s rows.", name, f"{rows:,}")
    if advice := suggest_values(counts, spec.problem.features):
        log.warning("%s", advice)
