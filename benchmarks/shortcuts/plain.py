"""Plain ways that are too long for the table. Each stands in for its namesake in the package."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv


def encode_scalars(columns: Mapping[str, pa.Array]) -> Iterator[bytes]:
    import tensorflow as tf
    from tfx_bsl.public.tfxio import RecordBatchToExamplesEncoder

    from babyweight.preprocessing.tensors import one_value_each

    batch = pa.record_batch({name: one_value_each(column) for name, column in columns.items()})
    with tempfile.NamedTemporaryFile() as file:
        with tf.io.TFRecordWriter(file.name) as writer:
            for example in RecordBatchToExamplesEncoder().encode(batch):
                writer.write(example)
        yield Path(file.name).read_bytes()


def _whole_rows(batch: Any) -> pa.Table:
    columns = batch.given.columns + batch.answers.take(batch.groups).columns
    return pa.table(columns, batch.given.column_names + batch.answers.column_names)


def write_csv(batches: Iterable[Any], _: object, out: IO[bytes]) -> None:
    for batch in batches:
        pyarrow.csv.write_csv(_whole_rows(batch), out)


def write_json_lines(batches: Iterable[Any], _: object, out: IO[bytes]) -> None:
    for batch in batches:
        out.write(_whole_rows(batch).to_pandas().to_json(orient="records", lines=True).encode())


def distinct_rows(columns: list[pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    frame = pa.table(columns, list(map(str, range(len(columns))))).to_pandas()
    grouped = frame.groupby(list(frame), sort=False, observed=True, dropna=False)
    groups = grouped.ngroup().to_numpy()
    positions = np.empty(grouped.ngroups, np.int64)
    positions[groups] = np.arange(len(groups))
    return positions, groups
