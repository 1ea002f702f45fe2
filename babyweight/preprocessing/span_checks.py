"""Judge the new spans. It is done here because this job can ask the live model."""

import logging
from contextlib import suppress

import numpy as np
import pyarrow as pa

from babyweight.data.live_inputs import absent_from, live_predictions
from babyweight.data.stored_rows import read_rows
from babyweight.errors import UserError
from babyweight.export.saved_model import SavedModel
from babyweight.feed.anomalies import PREDICTED, SPAN, UNSEEN, AnomalyDetector, Spans
from babyweight.feed.earlier import EarlierRun, spans_of
from babyweight.preprocessing.job import PreprocessingJob
from babyweight.runs.home import RAW
from babyweight.runs.records.data import Feed, Span

SAMPLE = f"{RAW}/sample.parquet"
_HISTORY_ROWS = 50_000

log = logging.getLogger(__name__)


def check_new_spans(
    feed: Feed, sample: pa.Table, lacking: list[str], job: PreprocessingJob
) -> Feed:
    live = job.reference
    history = _history(live) if live else None
    if live and history and not lacking and feed.new:
        # If it does not load, a simple model stands in, and the gate reports the damage.
        with suppress(UserError):
            model = SavedModel(live.model)
            if not absent_from(sample.column_names, model.features):
                sample = _scored(sample, model)
                history = Spans(history.counts, _scored(history.sample, model))
    dated = bool(live and live.data.feed and live.data.feed.kind == "day")
    return AnomalyDetector(job.problem, job.settings.max_dropped_share).detect(
        feed, sample, history, dated
    )


def _scored(sample: pa.Table, model: SavedModel) -> pa.Table:
    return sample.append_column(PREDICTED, pa.array(live_predictions(sample, model)))


def _history(live: EarlierRun) -> Spans | None:
    try:
        if live.data.feed:
            sample = read_rows(live.folder / SAMPLE)
            own = [feature.name for feature in live.data.problem.columns]
            return Spans(spans_of(live), sample.select([*own, SPAN, UNSEEN]))
        return _evaluation_rows(live)
    except (OSError, pa.ArrowException) as error:
        log.warning("The live model's rows cannot be read, so there is no history: %s", error)
        return None


def _evaluation_rows(live: EarlierRun) -> Spans:
    """Format 1 kept no sample, so its evaluation rows serve as one span."""
    step = live.data.eval_rows // _HISTORY_ROWS + 1
    files = (read_rows(live.folder / name) for name in live.data.named(f"{RAW}/eval-"))
    rows = pa.concat_tables(file.take(np.arange(0, len(file), step)) for file in files)
    counts, name = live.data.rows, live.manifest.run
    for column, value in ((SPAN, name), (UNSEEN, True)):
        rows = rows.append_column(column, pa.repeat(value, len(rows)))
    span = Span(rows=counts.usable, digest="", first_read_by=name, dropped=counts.dropped)
    return Spans({name: span}, rows)
