"""Write a job's output: the stages that the job of a run and standalone transforms share."""

from typing import Any

import apache_beam as beam
import tensorflow_transform.beam as tft_beam
from upath import UPath

from babyweight.preprocessing.schema import schema_text
from babyweight.preprocessing.tensors import TensorLayout
from babyweight.storage import write_atomically

RAW_SCHEMA = "metadata/schema.pbtxt"  # Where TFTransformOutput.raw_feature_spec() looks.


def analyze_and_save(
    batches: beam.PCollection, layout: TensorLayout, preprocessing_fn: Any, folder: UPath
) -> tuple[Any, beam.PCollection]:
    """Gives the transform, and its location once it is saved there with its input's schema."""
    transform_fn = (batches, layout.config) | "Analyze" >> tft_beam.AnalyzeDataset(preprocessing_fn)
    written = transform_fn | "Write transform" >> tft_beam.WriteTransformFn(str(folder))
    schema = schema_text(layout.spec)
    return transform_fn, written | "Write raw schema" >> beam.Map(_write_schema, schema, folder)


def write_bytes(prefix: UPath, suffix: str) -> beam.PTransform:
    """Shards named `prefix`-00000-of-0000N`suffix`."""
    return f"Write {prefix.name}{suffix}" >> beam.io.WriteToText(
        str(prefix), suffix, append_trailing_newlines=False, coder=beam.coders.BytesCoder()
    )


def _write_schema(_: None, schema: bytes, folder: UPath) -> str:
    write_atomically(folder / RAW_SCHEMA, schema)
    return str(folder)
