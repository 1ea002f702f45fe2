"""The job of a run: read, clean, split, analyze the training split, and transform both splits."""

import tempfile
from collections.abc import Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsList, AsSingleton
from apache_beam.utils.shared import Shared
from upath import UPath

from babyweight.preprocessing.dataset import describe_dataset
from babyweight.preprocessing.job import PreprocessingJob
from babyweight.preprocessing.outputs import analyze_and_save, publish_draft
from babyweight.preprocessing.partitions import (
    PartitionPlan,
    count_remaining,
    inherited_spans,
    plan_partitions,
    sort_partition,
)
from babyweight.preprocessing.runner import pipeline_options, run_pipeline
from babyweight.preprocessing.splits import training_rows, write_splits
from babyweight.preprocessing.staging import stage
from babyweight.preprocessing.summary import REPLACES, summarize
from babyweight.preprocessing.tensors import TensorLayout, raw_feature_spec
from babyweight.preprocessing.user_module import file_of, load_module, pointing_at_line
from babyweight.problem_files import ProblemFiles
from babyweight.runs.home import DRAFT, MODULE, TRANSFORM
from babyweight.runs.outputs import refuse_replacing_inputs
from babyweight.settings import Settings
from babyweight.sources.part import Part


def preprocess_run(folder: UPath, beam_arguments: Sequence[str] = ()) -> None:
    """Preprocess a planned run, with its own copy of the module."""
    with tempfile.TemporaryDirectory() as here:
        module = Path(here, Path(MODULE).name)
        module.write_bytes((folder / MODULE).read_bytes())
        _run(PreprocessingJob.of_run(folder), module, beam_arguments)


def preprocess(
    settings: Settings, output: UPath, today: date, beam_arguments: Sequence[str] = ()
) -> None:
    """Fill `output`. Its `Preprocessed` record appears when all else is there."""
    files = ProblemFiles.of(settings)
    job = PreprocessingJob.without_run(files.problem(), settings, output, today)
    refuse_replacing_inputs(output, REPLACES, job.source().locations())
    _run(job, files.module, beam_arguments)


def _run(job: PreprocessingJob, module: Path, beam_arguments: Sequence[str]) -> None:
    options = pipeline_options(beam_arguments, job.output)
    parts = [(number, file, part) for number, (file, part) in enumerate(job.parts())]
    function = load_module(module)["preprocessing_fn"]
    with pointing_at_line(file_of(function)):
        run_pipeline(partial(_build, job, function, parts), job.output, options)


def _build(
    job: PreprocessingJob,
    preprocessing_fn: Any,
    parts: list[tuple[int, str, Part]],
    pipeline: beam.Pipeline,
    scratch: UPath,
) -> None:
    draft, tensors = scratch / DRAFT, TensorLayout.of(raw_feature_spec(job.problem.columns))
    shards = (
        pipeline
        | "List parts" >> beam.Create(parts)
        | "Read and clean" >> beam.FlatMap(stage, len(parts), job.reader, scratch)
    )
    start = pipeline | "Start" >> beam.Create([None], reshuffle=False)
    plan = start | "Plan partitions" >> beam.Map(plan_partitions, AsList(shards), job)
    ranges = plan | "List ranges" >> beam.FlatMap(PartitionPlan.ranges)
    inherited: Any = AsSingleton(_match_earlier_rows(ranges, plan, job)) if job.previous else {}
    partitions = (
        ranges
        | "Reshuffle to sort" >> beam.Reshuffle()
        | "Sort partition"
        >> beam.Map(sort_partition, AsSingleton(plan), inherited, job, scratch, draft)
    )
    dataset = plan | "Describe dataset" >> beam.Map(
        describe_dataset, AsList(partitions), inherited, job
    )

    to_analyze = (
        dataset
        | "Read training split" >> beam.FlatMap(training_rows, job)
        | "As tensors" >> beam.Map(tensors.record_batch)
    )
    _, saved = analyze_and_save(to_analyze, tensors, preprocessing_fn, draft / TRANSFORM)
    written = (
        dataset
        | "List partitions" >> beam.FlatMap(lambda whole: range(len(whole.partitions)))
        | "Reshuffle to transform" >> beam.Reshuffle()
        | "Transform"
        >> beam.Map(write_splits, AsSingleton(dataset), job, AsSingleton(saved), Shared(), draft)
    )
    (
        dataset
        | "Summarize" >> beam.Map(summarize, AsSingleton(plan), AsList(written), job, draft)
        | "Keep the summary" >> beam.Reshuffle()  # A retry of the last step must not redo it.
        | publish_draft(scratch, job.output, REPLACES)
    )


def _match_earlier_rows(
    ranges: beam.PCollection, plan: beam.PCollection, job: PreprocessingJob
) -> beam.PCollection:
    return (
        ranges
        | "Reshuffle to match" >> beam.Reshuffle()
        | "Match earlier rows" >> beam.Map(count_remaining, AsSingleton(plan), job)
        | "Add matches" >> beam.CombineGlobally(sum)
        | "Find inherited spans" >> beam.Map(inherited_spans, AsSingleton(plan), job)
    )
