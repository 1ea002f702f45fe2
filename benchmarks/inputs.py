"""The inputs, written once into build/bench."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from babyweight.sources.sample import synthetic_births

WORK = Path("build/bench").absolute()
MILLION = 1_000_000


def births(millions: int, extension: str = "csv") -> Path:
    if extension == "jsonl" and not (path := WORK / f"{millions}m.jsonl").exists():
        pyarrow.csv.read_csv(births(millions)).to_pandas().to_json(
            path, orient="records", lines=True
        )
    return _written(f"{millions}m.{extension}", lambda: _tables(millions))


def split_births(millions: int, extension: str = "csv") -> tuple[Path, Path]:
    """The same rows, 70/30."""
    cut = MILLION * 7 // 10
    return (
        _written(f"{millions}m-train.{extension}", lambda: (t[:cut] for t in _tables(millions))),
        _written(f"{millions}m-eval.{extension}", lambda: (t[cut:] for t in _tables(millions))),
    )


def births_with_bmi(millions: int) -> Path:
    return _written(f"{millions}m-bmi.csv", lambda: map(with_bmi, _tables(millions)))


def flights(millions: int) -> Path:
    """The complete flights of 2013, drawn again and again, with noise on every number."""

    def tables() -> Iterator[pa.Table]:
        path = Path(os.environ["BABYWEIGHT_TEST_DATA"], "flights_2013.parquet")
        real = pyarrow.parquet.read_table(path).drop_columns(["date", "flight"]).drop_null()
        for seed in range(millions):
            random = np.random.default_rng(seed)
            drawn = real.take(random.integers(len(real), size=MILLION))
            yield pa.table(
                {
                    name: (column.to_numpy() + random.normal(size=MILLION)).round(3)
                    if pa.types.is_integer(column.type)
                    else column
                    for name, column in zip(drawn.column_names, drawn.columns, strict=True)
                }
            )

    return _written(f"{millions}m-flights.csv", tables)


def trained(table: str, millions: int = 1) -> Path:
    """Where the benchmark of the shortcuts keeps a model of births or of flights, with its rows."""
    return WORK / f"trained-{table}-{millions}"


def fresh_folder(name: str) -> Path:
    shutil.rmtree(WORK / name, ignore_errors=True)
    return WORK / name


def with_bmi(table: pa.Table) -> pa.Table:
    """Add a continuous column that really matters: 2% of the weight for each unit."""
    weights = table["weight_pounds"].to_numpy()
    bmi = np.random.default_rng(int(weights.sum())).uniform(18, 36, len(table))
    weights = (weights * (1 + 0.02 * (bmi - 27))).clip(0.5)
    return table.set_column(0, "weight_pounds", [weights]).append_column("bmi", [bmi])


def _tables(millions: int) -> Iterator[pa.Table]:
    return (synthetic_births(MILLION, seed=1 + number) for number in range(millions))


def _written(name: str, tables: Callable[[], Iterator[pa.Table]]) -> Path:
    path, draft = WORK / name, WORK / "draft"
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        kind = pyarrow.csv.CSVWriter if name.endswith("csv") else pyarrow.parquet.ParquetWriter
        with kind(draft, next(tables()).schema) as writer:
            for table in tables():
                writer.write_table(table)
        draft.rename(path)
    return path
