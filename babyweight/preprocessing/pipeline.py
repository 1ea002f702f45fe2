"""The birth-weight job: read, clean, split, analyze the training side, transform both sides."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsList, AsSingleton
from apache_beam.utils.shared import Shared
from upath import UPath

from babyweight.data.rows import RowReader
from babyweight.preprocessing.folded import FoldedBatch, transform_folded
from babyweight.preprocessing.outputs import (
    analyze_and_save,
    write_bytes,
)
from babyweight.preprocessing.runner import pipeline_options, run_pipeline
from babyweight.preprocessing.sampling import EVERYTHING, find_cut
from babyweight.preprocessing.sides import keep_evaluation_rows, read_side, write_probe
from babyweight.preprocessing.staging import stage
from babyweight.preprocessing.summary import REPLACES, Summary, begin, finish
from babyweight.preprocessing.tensors import TensorLayout, raw_feature_spec
from babyweight.preprocessing.user_module import load_module
from babyweight.problem_files import ProblemFiles
from babyweight.runs.home import DEBUG, DRAFT, PROBE, TRANSFORM, TRANSFORMED
from babyweight.runs.outputs import refuse_replacing_inputs
from babyweight.runs.records.run import Manifest
from babyweight.settings import Settings
from babyweight.sources.catalog import open_source
from babyweight.sources.part import Part


def preprocess_run(folder: UPath, beam_arguments: Sequence[str] = ()) -> None:
    manifest = Manifest.load(folder)
    settings = Settings.model_validate(manifest.settings)
    preprocess(settings, folder, manifest.as_of.date(), beam_arguments)


def preprocess(
    settings: Settings, output: UPath, today: date, beam_arguments: Sequence[str] = ()
) -> None:
    """Fill `output`. Its `Preprocessed` record appears when all else is there."""
    options = pipeline_options(beam_arguments, output)
    source = open_source(settings.source_or_default, settings.project)
    files = ProblemFiles.of(settings)
    reader = RowReader.of(files.problem(), settings, source, today)
    refuse_replacing_inputs(output, REPLACES, source.locations())
    function = load_module(files.module)["preprocessing_fn"]
    run_pipeline(partial(_build, reader, function, reader.parts(source), output), output, options)


def _build(
    reader: RowReader,
    preprocessing_fn: Any,
    parts: list[Part],
    final: UPath,
    pipeline: beam.Pipeline,
    scratch: UPath,
) -> None:
    settings, problem, output = reader.settings, reader.problem, scratch / DRAFT
    layout = TensorLayout.of(raw_feature_spec(problem.columns))
    shards = (
        pipeline
        | "List parts" >> beam.Create(enumerate(parts))
        | "Read and clean" >> beam.FlatMap(stage, len(parts), reader, scratch)
    )
    every_shard = AsList(shards)
    cut = AsSingleton(
        (
            find_cut(shards, settings.data_size)
            if settings.data_size
            else pipeline | "No sample" >> beam.Create([EVERYTHING], reshuffle=False)
        )
        | "Begin output" >> beam.Map(begin, every_shard, problem, output)
    )

    def read(side: str, purpose: str) -> beam.PCollection:
        spread = shards | f"Spread {side} to {purpose}" >> beam.Reshuffle()
        return spread | f"Read {side} to {purpose}" >> beam.FlatMap(read_side, side, cut)

    to_analyze = read("train", "analyze") | "Arrange" >> beam.Map(layout.arrange)
    _, saved = analyze_and_save(to_analyze, layout, preprocessing_fn, output / TRANSFORM)

    start = pipeline | "Start probe" >> beam.Create([None], reshuffle=False)
    to_transform = {
        output / TRANSFORMED / "train": read("train", "transform"),
        output / TRANSFORMED / "eval": read("eval", "transform"),
        output / PROBE: start | "Choose probe" >> beam.Map(write_probe, every_shard, cut, output),
    }
    cache = Shared()
    written = []  # Not flattened: the local runner reads such a side input before it is whole.
    for prefix, rows in to_transform.items():
        name = prefix.name
        batches = rows | f"Transform {name}" >> beam.Map(
            transform_folded, problem, AsSingleton(saved), cache
        )
        records = batches | f"Encode {name}" >> beam.FlatMap(FoldedBatch.records)
        written.append(records | write_bytes(prefix, ".tfrecords"))
        if settings.debug:
            lines = batches | f"Format {name}" >> beam.Map(FoldedBatch.text)
            written.append(lines | write_bytes(output / DEBUG / name, ".jsonl"))

    (
        shards
        | "Spread to keep" >> beam.Reshuffle()
        | "Keep evaluation rows" >> beam.Map(keep_evaluation_rows, cut, problem, output)
        | "Add summaries" >> beam.CombineGlobally(lambda summaries: sum(summaries, Summary()))
        | "Finish" >> beam.Map(finish, problem, final, scratch, *map(AsList, written))
    )
