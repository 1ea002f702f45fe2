"""Peak memory at 1M and 10M rows that never repeat: five continuous numbers and 100,000 labels."""

import tempfile
from collections.abc import Iterator
from contextlib import chdir

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from babyweight.runs.records.model import Trained
from babyweight.storage import locate
from benchmarks.inputs import MILLION, WORK
from benchmarks.measure import BABYWEIGHT, Cost, cost_of

_LABELS = 100_000
_NOISE = 0.3
_STEPS = {
    "init": ("table.parquet", "--target=y"),
    "preprocess": ("--output=run",),
    "train": ("--input=run", "--output=run"),
    "predict": ("table.parquet", "--model=run"),
}


def table_memory() -> Iterator[str]:
    (small, _), (large, rmse) = _costs(1), _costs(10)
    for step in _STEPS:
        ratio = large[step].memory / small[step].memory
        yield f"{step}, own table: {ratio:.2f}x the memory. 1M {small[step]}; 10M {large[step]}."
    yield f"Holdout RMSE at 10M rows: {rmse:.3f}, with noise of {_NOISE}."


def _costs(millions: int) -> tuple[dict[str, Cost], float]:
    """Of each step, and the model's holdout RMSE."""
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as folder, chdir(folder):
        with pq.ParquetWriter("table.parquet", _rows(0).schema) as writer:
            for seed in range(millions):
                writer.write_table(_rows(seed), row_group_size=MILLION // 4)
        costs = {step: cost_of(*BABYWEIGHT, step, *flags) for step, flags in _STEPS.items()}
        trained = Trained.load(locate("run"))
    return costs, trained.history[trained.best_epoch - 1].holdout_rmse


def _rows(seed: int) -> pa.Table:
    effects = np.random.default_rng(_LABELS).normal(size=_LABELS)
    random = np.random.default_rng(seed)
    x, label = random.normal(size=(5, MILLION)), random.integers(0, _LABELS, MILLION)
    y = np.sin(2 * x[0]) + x[1] * x[2] + effects[label] + random.normal(0, _NOISE, MILLION)
    columns = {f"x{number}": values for number, values in enumerate(x)}
    return pa.table(columns | {"shop": np.char.add("shop ", label.astype(str)), "y": y})
