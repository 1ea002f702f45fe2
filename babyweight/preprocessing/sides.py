"""A staged shard's training and evaluation sides, and the raw rows that are kept of each."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from babyweight.data.profile import profile
from babyweight.data.rows import HASH
from babyweight.data.split import is_evaluation
from babyweight.errors import UserError
from babyweight.preprocessing.sampling import Cut
from babyweight.preprocessing.staging import Shard
from babyweight.preprocessing.summary import Summary
from babyweight.problem import Problem
from babyweight.runs.home import PROBE, RAW

PROBE_ROWS = 512


def _side(rows: pa.Table, side: str) -> pa.Table:
    chosen = is_evaluation(rows[HASH].to_numpy()) == (side == "eval")
    return rows.drop_columns(HASH).take(np.flatnonzero(chosen))


def read_side(shard: Shard, side: str, cut: Cut) -> Iterator[pa.Table]:
    if rows := _side(cut.read(shard), side):
        yield rows


def write_probe(_: None, shards: list[Shard], cut: Cut, output: UPath) -> pa.Table:
    for shard in sorted(shards, key=lambda shard: shard.path.name):
        if rows := _side(cut.read(shard), "train"):
            # Spread over the shard, in case the source is sorted.
            probe = rows.take(list(range(0, len(rows), -(-len(rows) // PROBE_ROWS))))
            _write_parquet(probe, output / f"{PROBE}.parquet")
            return probe
    raise UserError("Too few rows: none of them falls on the training side.")


def keep_evaluation_rows(shard: Shard, cut: Cut, problem: Problem, output: UPath) -> Summary:
    rows = cut.read(shard)
    training, evaluation = _side(rows, "train"), _side(rows, "eval")
    path = output / RAW / f"eval-{shard.path.stem}.parquet"
    _write_parquet(evaluation, path)
    return Summary(shard.counts, len(training), len(evaluation), profile(training, problem.columns))


def _write_parquet(rows: pa.Table, path: UPath) -> None:
    with path.open("wb") as file:
        pq.write_table(rows, file, write_statistics=False)
