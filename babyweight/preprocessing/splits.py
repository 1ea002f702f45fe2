"""A partition's training and evaluation splits: transformed, and raw for the later steps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from apache_beam.utils.shared import Shared
from upath import UPath

from babyweight.data.profile import profile
from babyweight.data.rows import HASH
from babyweight.data.split import is_evaluation
from babyweight.data.stored_rows import write_rows
from babyweight.data.transformed_rows import ARRAYS
from babyweight.errors import UserError
from babyweight.feed.anomalies import SPAN, UNSEEN
from babyweight.preprocessing.dataset import Dataset
from babyweight.preprocessing.job import PreprocessingJob
from babyweight.preprocessing.page_cache import evict_in_background
from babyweight.preprocessing.transforming import as_json_lines, as_tfrecords, transform_rows
from babyweight.runs.home import DEBUG, PROBE, RAW, TRANSFORMED
from babyweight.runs.records.data import Histogram
from babyweight.runs.records.scores import RECENT
from babyweight.storage import is_remote, writing_atomically

PROBE_ROWS = 512
_BATCH_ROWS = 125_000  # Where no two rows are equal, larger batches pass 1.5 GB.
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class WrittenSplits:
    train_rows: int
    eval_rows: int
    profile: dict[str, Histogram]
    """Only of the first partition, which is a random share of the rows."""
    sample: pa.Table


def training_rows(dataset: Dataset, job: PreprocessingJob) -> Iterator[pa.Table]:
    """The training rows in one fixed order, on which an analyzer's sums and sketches depend."""
    found = False
    for partition, row_limit in zip(dataset.partitions, dataset.row_limits, strict=True):
        if not row_limit:
            continue
        rows = partition.read()[:row_limit]
        if len(chosen := np.flatnonzero(~is_evaluation(rows[HASH].to_numpy()))):
            found = True
            yield _declared(rows, job).take(chosen)
    if not found:
        raise UserError("Too few rows: none of them is in the training split.")


def write_splits(
    number: int, dataset: Dataset, job: PreprocessingJob, saved: str, cache: Shared, draft: UPath
) -> WrittenSplits:
    """File names follow from the partition, so a second attempt writes the same files."""
    rows, row_limit = dataset.partitions[number].read(), dataset.row_limits[number]
    training, evaluation = _split(rows[:row_limit])
    shard = f"{number:05}-of-{np.count_nonzero(dataset.row_limits):05}"

    target = job.problem.target.name

    def write_transformed(split: pa.Table, name: str, arrays: bool = False) -> None:
        batches = [
            transform_rows(split[first : first + _BATCH_ROWS], job.problem, saved, cache)
            for first in range(0, len(split), _BATCH_ROWS)
        ]
        records = (piece for batch in batches for piece in as_tfrecords(batch, target))
        _write(records, draft / f"{name}.tfrecords")
        if arrays:
            for index, batch in enumerate(batches):
                batch.save(draft / ARRAYS / f"train-{shard}-{index:03}.npz")
        if job.settings.debug:
            lines = (as_json_lines(batch, target) for batch in batches)
            _write(lines, draft / DEBUG / f"{name.partition('/')[2]}.jsonl")

    if row_limit:
        write_transformed(training, f"{TRANSFORMED}/train-{shard}", arrays=True)
        write_transformed(evaluation, f"{TRANSFORMED}/eval-{shard}")
        recent = pa.array(dataset.is_recent.take(evaluation[SPAN].to_numpy()))
        kept = evaluation.drop_columns(SPAN).append_column(RECENT, recent)
        write_rows(kept, draft / RAW / f"eval-{shard}.parquet")
    if number == 0:
        probe = training.take(np.arange(0, len(training), len(training) // PROBE_ROWS + 1))
        write_rows(_declared(probe, job), draft / f"{PROBE}.parquet")
        write_transformed(probe, f"{PROBE}-00000-of-00001")
    histograms = {} if number else profile(training, job.problem.columns)
    return WrittenSplits(len(training), len(evaluation), histograms, _sample(rows, dataset))


def _split(rows: pa.Table) -> tuple[pa.Table, pa.Table]:
    unseen = is_evaluation(rows[HASH].to_numpy())
    return rows.take(np.flatnonzero(~unseen)), rows.take(np.flatnonzero(unseen))


def _declared(rows: pa.Table, job: PreprocessingJob) -> pa.Table:
    return rows.select([feature.name for feature in job.problem.columns])


def _sample(rows: pa.Table, dataset: Dataset) -> pa.Table:
    """Sample each span by position. By hash, equal rows would all be in it or all out."""
    spans = rows[SPAN].to_numpy()
    chosen = np.arange(len(rows)) * _GOLDEN_RATIO % 1 < dataset.sample_rates.take(spans)
    sample = rows.take(np.flatnonzero(chosen))
    unseen = pa.array(is_evaluation(sample[HASH].to_numpy()))
    return sample.drop_columns(HASH).append_column(UNSEEN, unseen)


def _write(pieces: Iterable[bytes], path: UPath) -> None:
    with writing_atomically(path) as file:
        file.writelines(pieces)
        if not is_remote(path):
            evict_in_background(file)
