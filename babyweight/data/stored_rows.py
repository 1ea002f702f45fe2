"""Clean rows in a run's folder, as Parquet."""

import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from babyweight.storage import writing_atomically


def write_rows(rows: pa.Table, path: UPath) -> None:
    with writing_atomically(path) as file:
        pq.write_table(rows, file, write_statistics=False)


def read_rows(path: UPath) -> pa.Table:
    with path.open("rb") as file:
        return pq.read_table(file)
