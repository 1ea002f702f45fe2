"""The Beam job: read the rows once into scratch files, which the workers share for each pass."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import apache_beam as beam
import pyarrow as pa
import tensorflow_transform.beam as tft_beam
from tensorflow_metadata.proto.v0.schema_pb2 import Schema
from tfx_bsl.public.tfxio import RecordBatchToExamplesEncoder
from upath import UPath

from babyweight.errors import UserError
from babyweight.preprocessing.outputs import analyze_and_save, publish_draft, write_bytes
from babyweight.preprocessing.runner import pipeline_options, run_pipeline
from babyweight.preprocessing.standalone.batches import record_batch
from babyweight.preprocessing.standalone.inputs import Inputs
from babyweight.preprocessing.standalone.memory import InMemory
from babyweight.preprocessing.standalone.tracing import PreprocessingFn
from babyweight.preprocessing.tfrecords import encode_examples, encode_scalars
from babyweight.preprocessing.user_module import first_line
from babyweight.runs.home import DRAFT, TRANSFORM, TRANSFORMED
from babyweight.runs.outputs import refuse_replacing_inputs
from babyweight.runs.records.data import Preprocessed
from babyweight.sources.catalog import Source
from babyweight.sources.part import Part

_BATCH_ROWS = 50_000


@dataclass(frozen=True)
class Analysis:
    function: PreprocessingFn
    replaces = (Preprocessed.filename, TRANSFORMED, TRANSFORM)


@dataclass(frozen=True)
class Application:
    transform: UPath
    left_out: list[str]
    replaces = (Preprocessed.filename, TRANSFORMED)


def run(
    how: Analysis | Application,
    source: Source | InMemory,
    parts: list[Part],
    inputs: Inputs,
    output: UPath,
    beam_arguments: Sequence[str],
) -> None:
    refuse_replacing_inputs(output, how.replaces, source.locations())
    options = pipeline_options(beam_arguments, output)
    run_pipeline(partial(_build, how, parts, inputs, output), output, options)


def _build(
    how: Analysis | Application,
    parts: list[Part],
    inputs: Inputs,
    output: UPath,
    pipeline: beam.Pipeline,
    scratch: UPath,
) -> None:
    draft, layout = scratch / DRAFT, inputs.layout
    staged = (
        pipeline
        | "List parts" >> beam.Create(enumerate(parts))
        | "Read" >> beam.FlatMap(_stage, inputs, scratch)
    )

    def read(purpose: str) -> beam.PCollection:
        shuffled = staged | f"Reshuffle to {purpose}" >> beam.Reshuffle()
        return shuffled | f"Read to {purpose}" >> beam.FlatMap(_batches)

    if isinstance(how, Application):
        transform_fn = pipeline | tft_beam.ReadTransformFn(str(how.transform))
        written, left_out = [], how.left_out
    else:
        rows = read("analyze")
        try:
            transform_fn, saved = analyze_and_save(rows, layout, how.function, draft / TRANSFORM)
        except (TypeError, ValueError) as error:  # tf.Transform's own objections to the function.
            raise UserError(f"preprocessing_fn cannot be used: {first_line(error)}") from error
        written, left_out = [saved], []
    transformed, metadata = ((read("transform"), layout.config), transform_fn) | "Transform" >> (
        tft_beam.TransformDataset(left_out or None, output_record_batches=True)
    )
    records = transformed | beam.Keys() | "Encode" >> beam.FlatMap(_encode, metadata.schema)
    written.append(write_bytes(records, draft / TRANSFORMED / "part", ".tfrecords"))
    start = pipeline | "Start publishing" >> beam.Create([None], reshuffle=False)
    start | publish_draft(scratch, output, how.replaces, *written)


def _stage(numbered: tuple[int, Part], inputs: Inputs, scratch: UPath) -> Iterator[UPath]:
    number, part = numbered
    attempt = uuid.uuid4().hex[:8]  # A runner may do a part twice at once, in other batches.
    for index, table in enumerate(filter(len, part())):
        path = scratch / f"{number:05}-{index:05}-{attempt}.arrow"
        schema = inputs.layout.config.arrow_schema
        with path.open("wb") as file, pa.ipc.new_stream(file, schema) as writer:
            for first in range(0, len(table), _BATCH_ROWS):
                writer.write_batch(record_batch(table.slice(first, _BATCH_ROWS), inputs))
        yield path


def _batches(path: UPath) -> Iterator[pa.RecordBatch]:
    with path.open("rb") as file:
        yield from pa.ipc.open_stream(file)


def _encode(rows: pa.RecordBatch, schema: Schema) -> Iterator[bytes]:
    if all(feature.HasField("shape") and not feature.shape.dim for feature in schema.feature):
        return encode_scalars({name: rows[name].flatten() for name in rows.schema.names})
    return encode_examples(RecordBatchToExamplesEncoder(schema).encode(rows))
