"""Read the training split of a preprocessed folder."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from upath import UPath

from babyweight.data.transformed_rows import ARRAYS, TransformedRows
from babyweight.errors import UserError
from babyweight.runs.home import TRANSFORMED
from babyweight.runs.records.data import Preprocessed

_PARSED_VALUES = 1_000_000
_PROGRESS_ROWS = 5_000_000

log = logging.getLogger(__name__)


def training_batches(
    folder: UPath, record: Preprocessed, spec: dict[str, Any]
) -> Iterator[TransformedRows]:
    batches: Iterator[TransformedRows]
    if arrays := sorted(record.named(f"{ARRAYS}/train-")):
        batches = (TransformedRows.load(folder / name) for name in arrays)
    else:  # An earlier version preprocessed it.
        files = [str(folder / name) for name in record.named(f"{TRANSFORMED}/train-")]
        batches = _parsed(files, spec, record.problem.target.name)
    read = 0
    for batch in batches:
        yield batch
        read += len(batch.targets)
        if read % _PROGRESS_ROWS < len(batch.targets):
            log.info("Read %s training rows", f"{read:,}")
    if read != record.train_rows:
        raise UserError(f"{folder} has {read:,} of its {record.train_rows:,} training rows.")


def _parsed(files: list[str], spec: dict[str, Any], target: str) -> Iterator[TransformedRows]:
    try:
        for records in tf.data.TFRecordDataset(files).batch(_PARSED_VALUES // len(spec)):
            columns = {
                n: values.numpy() for n, values in tf.io.parse_example(records, spec).items()
            }
            targets = columns.pop(target)
            rows = np.arange(len(targets))
            yield TransformedRows(columns, rows, targets, np.ones_like(rows, bool))
    except tf.errors.DataLossError as error:
        raise UserError(f"A training file is damaged: {error.message.splitlines()[0]}") from None
