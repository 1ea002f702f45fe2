"""Run any `preprocessing_fn` on any source, with no Airflow."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from os import PathLike
from typing import Any

import apache_beam as beam
import pyarrow as pa
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam
from apache_beam.pvalue import AsList
from tfx_bsl.coders.example_coder import RecordBatchToExamplesEncoder
from tfx_bsl.public.tfxio import TensorAdapter
from upath import UPath

from babyweight.errors import UserError
from babyweight.preprocessing.outputs import (
    RAW_SCHEMA,
    analyze_and_save,
    write_bytes,
)
from babyweight.preprocessing.runner import pipeline_options, run_pipeline
from babyweight.preprocessing.schema import infer_feature_spec, read_schema
from babyweight.preprocessing.tensors import FeatureSpec, TensorLayout
from babyweight.preprocessing.tfrecords import encode
from babyweight.preprocessing.transformed import Transformed
from babyweight.preprocessing.user_module import blaming, blaming_the_rows, file_of
from babyweight.runs.home import DRAFT, TRANSFORM, TRANSFORMED
from babyweight.runs.outputs import publish, refuse_replacing_inputs
from babyweight.runs.records.data import Preprocessed
from babyweight.sources.catalog import Source, open_source
from babyweight.sources.memory import InMemory, Rows
from babyweight.sources.part import Part, Request
from babyweight.storage import locate, remove

Location = str | PathLike[str]
PreprocessingFn = Callable[[dict[str, Any]], dict[str, Any]]

_BATCH_ROWS = 50_000


def analyze_and_transform(
    preprocessing_fn: PreprocessingFn,
    source: Location | Rows,
    output: Location,
    *,
    feature_spec: FeatureSpec | None = None,
    beam_arguments: Sequence[str] = (),
    project: str | None = None,
) -> Transformed:
    """Write `output`/transformed/*.tfrecords and `output`/transform."""
    folder, rows = locate(output), _open(source, project)
    first = _first_rows(rows)  # Also with a schema: analyzing no rows gives nonsense, not an error.
    spec = _used(preprocessing_fn, feature_spec or infer_feature_spec(first, rows.is_text))
    _run(preprocessing_fn, rows, spec, folder, beam_arguments)
    return Transformed(folder, folder / TRANSFORM)


def apply_transform(
    saved: Location,
    source: Location | Rows,
    output: Location,
    *,
    feature_spec: FeatureSpec | None = None,
    beam_arguments: Sequence[str] = (),
    project: str | None = None,
) -> Transformed:
    """Write `output`/transformed/*.tfrecords with a saved transform, analyzing nothing."""
    folder, rows = locate(output), _open(source, project)
    candidates = (locate(saved), locate(saved) / TRANSFORM)
    transform = next((path for path in candidates if (path / "transform_fn").exists()), None)
    if transform is None:
        raise UserError(f"There is no saved transform at {saved}.")
    _run(
        transform, rows, feature_spec or read_schema(transform / RAW_SCHEMA), folder, beam_arguments
    )
    return Transformed(folder, transform)


def _open(source: Location | Rows, project: str | None) -> Source | InMemory:
    if isinstance(source, str | PathLike):
        return open_source(str(source), project)
    return InMemory(source)


def _first_rows(source: Source | InMemory) -> pa.Table:
    for part in source.parts(Request()):
        for table in part():
            if len(table):
                return table
    raise UserError(f"{source.name} has no rows.")


def _used(preprocessing_fn: PreprocessingFn, spec: FeatureSpec) -> FeatureSpec:
    """Try the function before any data is read. Columns that it ignores are then not read."""
    inputs = ", ".join(f"{name} ({feature.dtype.name})" for name, feature in spec.items())

    def checked(tensors: Any) -> dict[str, Any]:
        outputs = preprocessing_fn(tensors)
        if not isinstance(outputs, dict) or not outputs:
            raise UserError("preprocessing_fn must return a dictionary of tensors.")
        return outputs

    types = TensorAdapter(TensorLayout.of(spec).config).TypeSpecs()
    with blaming(file_of(preprocessing_fn), f"Its inputs are {inputs}."):
        used = {
            *tft.get_analyze_input_columns(checked, types),
            *tft.get_transform_input_columns(checked, types),
        }
    return {name: feature for name, feature in spec.items() if name in used} or spec


def _run(
    how: PreprocessingFn | UPath,
    source: Source | InMemory,
    spec: FeatureSpec,
    output: UPath,
    beam_arguments: Sequence[str],
) -> None:
    inputs = [] if isinstance(source, InMemory) else source.locations()
    refuse_replacing_inputs(output, _replaced(how), inputs)
    layout = TensorLayout.of(spec)
    needed = [n for n, f in spec.items() if getattr(f, "default_value", True) is None]
    parts = source.parts(
        Request(required=tuple(needed), optional=tuple(layout.config.arrow_schema.names))
    )
    options = pipeline_options(beam_arguments, output)
    with blaming_the_rows():
        run_pipeline(partial(_build, how, parts, layout, output), output, options)


def _replaced(how: PreprocessingFn | UPath) -> tuple[str, ...]:
    return (Preprocessed.filename, TRANSFORMED, *(() if isinstance(how, UPath) else [TRANSFORM]))


def _build(
    how: PreprocessingFn | UPath,
    parts: list[Part],
    layout: TensorLayout,
    output: UPath,
    pipeline: beam.Pipeline,
    scratch: UPath,
) -> None:
    def read(purpose: str) -> beam.PCollection:
        # Read again for each pass, or the local runner would hold every row between them.
        listed = pipeline | f"List parts to {purpose}" >> beam.Create(parts)
        return listed | f"Read to {purpose}" >> beam.FlatMap(_batches, layout)

    draft = scratch / DRAFT
    if isinstance(how, UPath):
        transform_fn, written = pipeline | tft_beam.ReadTransformFn(str(how)), []
    else:
        transform_fn, saved = analyze_and_save(read("analyze"), layout, how, draft / TRANSFORM)
        written = [saved]
    transformed, metadata = ((read("transform"), layout.config), transform_fn) | "Transform" >> (
        tft_beam.TransformDataset(output_record_batches=True)
    )
    encoder = RecordBatchToExamplesEncoder(metadata.schema)
    records = transformed | "Encode" >> beam.FlatMapTuple(lambda rows, _: encode(rows, encoder))
    written.append(records | write_bytes(draft / TRANSFORMED / "part", ".tfrecords"))
    start = pipeline | "Start finish" >> beam.Create([None], reshuffle=False)
    start | "Finish" >> beam.Map(_finish, scratch, output, _replaced(how), *map(AsList, written))


def _batches(part: Part, layout: TensorLayout) -> Iterator[pa.RecordBatch]:
    for table in part():
        for first in range(0, len(table), _BATCH_ROWS):
            yield layout.arrange(table.slice(first, _BATCH_ROWS))


def _finish(
    _: None, scratch: UPath, output: UPath, replaces: Sequence[str], *written: object
) -> None:
    publish(scratch / DRAFT, output, replaces)
    remove(scratch)
