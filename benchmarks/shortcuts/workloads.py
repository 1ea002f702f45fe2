"""The steps that shortcuts serve. As a program, it prints the least time that one of them takes.

python -m benchmarks.shortcuts.workloads NAME
"""

import io
import sys
import timeit
from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from babyweight.data.cleaning import clean
from babyweight.data.rows import RowReader
from babyweight.data.transformed_rows import ARRAYS, TransformedRows
from babyweight.evaluation.moments import SlicedMoments
from babyweight.export.examples import example_instances
from babyweight.export.instances import InstanceReader, clean_columns
from babyweight.feature_types import Date, Feature, Number
from babyweight.feed.span_totals import SpanTotals
from babyweight.problem import Problem
from babyweight.runs.records.data import Preprocessed, RowCounts
from babyweight.runs.records.model import Declarations
from babyweight.scoring import text_formats
from babyweight.scoring.batches import ScoredBatch
from babyweight.scoring.spec import ScoringSpec
from babyweight.settings.data import DataSettings
from babyweight.settings.training import TrainingSettings
from babyweight.sources.catalog import open_source
from babyweight.sources.part import Request
from babyweight.storage import locate
from babyweight.training.aggregation import AggregatedRows
from benchmarks import inputs
from benchmarks.inputs import trained

Work = Callable[[], object]
_ROWS = 125_000
_RANDOM = np.random.default_rng(0)


def _problem(table: str) -> Problem:
    return Preprocessed.load(locate(trained(table))).problem


def _scratch() -> Path:
    (folder := inputs.fresh_folder("scratch")).mkdir()
    return folder


def read(extension: str) -> Work:
    source = open_source(str(inputs.births(1, extension)))
    return lambda: [len(table) for part in source.parts(Request()) for table in part()]


def _reader_and_batch(table: str) -> tuple[RowReader, pa.Table]:
    source = open_source(str(getattr(inputs, table)(1)))
    problem = _problem(table)
    reader = RowReader.of(problem, DataSettings(), source, date.max)
    return reader, next(reader.parts(source)[0]())[:_ROWS]


def _clean_rows(table: str) -> pa.Table:
    reader, batch = _reader_and_batch(table)
    return reader.prepare(batch).rows.combine_chunks()


def prepare(table: str) -> Work:
    reader, batch = _reader_and_batch(table)
    return lambda: reader.prepare(batch)


def clean_column(kind: str) -> Work:
    numbers = _RANDOM.uniform(0, 9999, _ROWS)
    moments = (numbers * 1e5).astype("M8[s]").astype(str)
    number = Number(name="x", minimum=0, maximum=1e4, nullable=True)
    kinds: dict[str, tuple[Feature, np.ndarray]] = {
        "moments": (Date(name="x", with_time=True), moments),
        "gaps": (number, np.where(numbers < 500, "", numbers.astype(str))),
        "ages": (number, np.where(numbers < 500, "", (numbers // 200).astype(str))),
        "commas": (
            number.model_copy(update={"comma": "decimal"}),
            np.char.replace(numbers.astype(str), ".", ","),
        ),
    }
    feature, texts = kinds[kind]
    table = pa.table({"x": texts})
    return lambda: clean(table, [feature])


def span_totals() -> Work:
    contents = _RANDOM.integers(0, 2**63, _ROWS, np.uint64)
    return lambda: SpanTotals.of(contents, np.zeros(_ROWS, np.int32), 1)


def transform(table: str) -> Callable[[], TransformedRows]:
    from apache_beam.utils.shared import Shared

    from babyweight.preprocessing.transforming import transform_rows

    problem, saved = _problem(table), str(trained(table) / "transform")
    return partial(transform_rows, _clean_rows(table), problem, saved, Shared())


def encode_transformed() -> Work:
    from babyweight.preprocessing.transforming import as_tfrecords

    batch, target = transform("births")(), _problem("births").target.name
    return lambda: list(as_tfrecords(batch, target))


def aggregate() -> Work:
    batches = list(map(TransformedRows.load, (locate(trained("flights")) / ARRAYS).iterdir())) * 4
    types = {name: column.dtype for name, column in batches[0].features.items()}
    records = sum(len(batch.targets) for batch in batches)
    return lambda: AggregatedRows(batches, records, types, 0, _scratch())


def encode() -> Work:
    from babyweight.preprocessing.tfrecords import encode_scalars

    columns = {f"x{n}": pa.array(_RANDOM.random(_ROWS, np.float32)) for n in range(4)}
    columns |= {f"label{n}": pa.array(_RANDOM.integers(0, 10**n, _ROWS)) for n in range(1, 5)}
    return lambda: list(encode_scalars(columns))


def stage() -> Work:
    from babyweight.preprocessing import staging

    reader = _reader_and_batch("births")[0]
    [part] = reader.parts(open_source(str(inputs.births(1))))
    return lambda: list(staging.stage((0, "", part), 1, reader, locate(_scratch())))


def moments() -> Work:
    sizes = [1, 2, 3, 14, 4, 4, 5]
    slices = [_RANDOM.integers(0, size, _ROWS) for size in sizes]
    measures = {str(number): _RANDOM.normal(size=_ROWS) for number in range(13)}
    estimated = list(measures)[:5]
    return lambda: SlicedMoments(sizes, estimated).add(slices, np.arange(_ROWS), measures)


def score() -> Work:
    from babyweight.serving.model import Model

    return partial(Model(trained("births")).score, _clean_rows("births"))


def call(rows: int = 1, folder: Path | None = None) -> Work:
    from babyweight.serving.model import Model

    model = Model(folder or trained("births"))
    columns = clean_columns(example_instances(model.features, rows), model.features)
    return partial(model.call, {f.name: np.array(columns[f.name], object) for f in model.features})


def signature() -> Work:
    return call(10_000, export()())


def export() -> Callable[[], Path]:
    from babyweight.training import train

    with patch.object(train, "export", wraps=train.export) as spy:
        train.train(TrainingSettings(epochs=1), locate(trained("births")), locate(_scratch()))
    network, quantiles, saved, problem, _ = spy.call_args.args

    def again() -> Path:
        train.export(network, quantiles, saved, problem, folder := _scratch())
        return folder

    return again


def check_instances() -> Work:
    features = _problem("births").features
    reader, instances = InstanceReader(features), example_instances(features, 1000)
    return lambda: reader.rows(instances)


def write(writer: str, uid: str = "number") -> Work:
    problem = _problem("births")
    weights, numbers = _RANDOM.normal(7, 1, 5000).astype(np.float32), np.arange(_ROWS)
    batch = ScoredBatch(
        given=pa.table(
            {"uid": np.char.add("row-", numbers.astype(str)) if uid == "text" else numbers}
        ),
        groups=_RANDOM.integers(0, len(weights), _ROWS),
        answers=pa.table({"weight": weights, "error": pa.nulls(len(weights), pa.string())}),
        counts=RowCounts(),
    )
    spec = ScoringSpec(Declarations(problem=problem), "run")
    return lambda: getattr(text_formats, writer)([batch], spec, io.BytesIO())


if __name__ == "__main__":
    timer = timeit.Timer(globals()[sys.argv[1]](*sys.argv[2:]))
    timer.timeit(1)
    number = timer.autorange()[0]
    print(min(timer.repeat(5, number)) / number)
