"""Write a job's output: the stages that the job of a run and standalone transforms share."""

from collections.abc import Sequence
from typing import Any

import apache_beam as beam
import tensorflow_transform.beam as tft_beam
from apache_beam.pvalue import AsList, AsSingleton
from tensorflow_transform import TFTransformOutput
from upath import UPath

from babyweight.preprocessing.analyzers import with_adjusted_analyzers
from babyweight.preprocessing.schema import schema_text
from babyweight.preprocessing.tensors import TensorLayout
from babyweight.runs.home import DRAFT
from babyweight.runs.outputs import publish
from babyweight.storage import file_sizes, locate, move, remove, writing_atomically

RAW_SCHEMA = "metadata/schema.pbtxt"  # Where TFTransformOutput.raw_feature_spec() looks.


def analyze_and_save(
    batches: beam.PCollection, layout: TensorLayout, preprocessing_fn: Any, folder: UPath
) -> tuple[Any, beam.PCollection]:
    """Gives the transform, and its location once it is saved there with its input's schema."""
    analyze = tft_beam.AnalyzeDataset(with_adjusted_analyzers(preprocessing_fn))
    transform_fn = (batches, layout.config) | "Analyze" >> analyze
    # Not WriteTransformFn: a second attempt of its last step deletes what the first one wrote.
    model, metadata = transform_fn
    described = metadata | "Write metadata" >> tft_beam.WriteMetadata(
        tft_beam.Context.create_base_temp_dir(), batches.pipeline, write_to_unique_subdirectory=True
    )
    start = batches.pipeline | "Start saving" >> beam.Create([None], reshuffle=False)
    return transform_fn, start | "Save transform" >> beam.Map(
        _save, AsSingleton(model), AsSingleton(described), schema_text(layout.spec), folder
    )


def write_bytes(pieces: beam.PCollection, prefix: UPath, suffix: str) -> beam.PCollection:
    """Shards named `prefix`-00000-of-0000N`suffix`, and nothing beside them."""
    # On GCS, Beam leaves the files of repeated bundles in the folder that it writes to.
    elsewhere = locate(tft_beam.Context.create_base_temp_dir()) / prefix.name
    written = pieces | "Write" >> beam.io.WriteToText(
        str(elsewhere), suffix, append_trailing_newlines=False, coder=beam.coders.BytesCoder()
    )
    return (
        pieces.pipeline
        | "Start moving" >> beam.Create([elsewhere], reshuffle=False)
        | "List shards" >> beam.FlatMap(_shards, AsList(written))
        | "Keep the list" >> beam.Reshuffle()  # A retry of the move must not list what is left.
        | "Move shards" >> beam.Map(_move_into, prefix.parent)
    )


def publish_draft(
    scratch: UPath, output: UPath, replaces: Sequence[str], *waits_for: beam.PCollection
) -> beam.PTransform:
    """It is part of the graph, because a Flex Template's launcher exits before the job starts."""
    return "Publish" >> beam.Map(_publish, scratch, output, replaces, *map(AsList, waits_for))


def _publish(
    _: object, scratch: UPath, output: UPath, replaces: Sequence[str], *written: Any
) -> None:
    publish(scratch / DRAFT, output, replaces)
    remove(scratch)


def _shards(prefix: UPath, _written: list[str]) -> list[UPath]:
    """Beam's own list will not do: after a retry, it lacks what the earlier attempt had renamed."""
    names = file_sizes(prefix.parent)
    return [prefix.parent / name for name in names if name.startswith(f"{prefix.name}-")]


def _move_into(shard: UPath, folder: UPath) -> None:
    move(shard, folder / shard.name)


def _save(_: None, model: str, metadata: str, raw_schema: bytes, folder: UPath) -> str:
    contents = {RAW_SCHEMA: raw_schema}
    for subfolder, source in (
        (TFTransformOutput.TRANSFORM_FN_DIR, locate(model)),
        (TFTransformOutput.TRANSFORMED_METADATA_DIR, locate(metadata)),
    ):
        for name in file_sizes(source):
            if not name.startswith("."):  # tf.Transform's own draft of the metadata.
                contents[f"{subfolder}/{name}"] = (source / name).read_bytes()
    for name, content in contents.items():
        with writing_atomically(folder / name) as file:
            file.write(content)
    return str(folder)
