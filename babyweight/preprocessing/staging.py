"""Read the source once, and keep its clean rows in scratch files for the later passes.

tf.Transform needs the rows twice. Passing file names between stages, instead of rows, keeps
memory flat on the local runner, and gives both passes the same rows of a table that changes.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.feather
from upath import UPath

from babyweight.data.rows import RowReader
from babyweight.runs.records.data import RowCounts
from babyweight.sources.part import Part

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shard:
    path: UPath
    counts: RowCounts

    def read(self) -> pa.Table:
        with self.path.open("rb") as file:
            return pyarrow.feather.read_table(file, use_threads=False)


def stage(
    numbered_part: tuple[int, Part], parts: int, reader: RowReader, scratch: UPath
) -> Iterator[Shard]:
    number, part = numbered_part
    for batch, table in enumerate(part()):
        rows, counts = reader.prepare(table)
        path = scratch / f"{number:05}-{batch:05}.arrow"
        with path.open("wb") as file:
            pyarrow.feather.write_feather(rows, file, "uncompressed", chunksize=len(rows) or None)
        log.info("Read %s rows of part %d of %d", f"{counts.read:,}", number + 1, parts)
        yield Shard(path, counts)
