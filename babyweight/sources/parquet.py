"""Parquet, divided by row group."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from babyweight.sources.data_file import DataFile
from babyweight.sources.part import BATCH_ROWS, Part, Request


def parts(file: DataFile, request: Request) -> list[Part]:
    with file.open() as stream:
        reader = pq.ParquetFile(stream)
        request.check(file.location, reader.schema_arrow.names)
        groups, rows = reader.num_row_groups, reader.metadata.num_rows
    step = max(1, groups * 2 * BATCH_ROWS // max(rows, 1))
    return [
        partial(_read, file, request, range(first, min(first + step, groups)))
        for first in range(0, groups, step)
    ]


def _read(file: DataFile, request: Request, row_groups: range) -> Iterator[pa.Table]:
    with file.open() as stream:
        reader = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
        columns = [theirs for theirs, _ in request.match(reader.schema_arrow.names)]
        for batch in reader.iter_batches(BATCH_ROWS, row_groups, columns, use_threads=False):
            yield request.select(pa.Table.from_batches([batch]))
