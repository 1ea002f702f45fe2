"""Run a tf.Transform pipeline on this machine, or wherever Beam's options say."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise

import apache_beam as beam
import tensorflow_transform.beam as tft_beam
from apache_beam.options.pipeline_options import (
    GoogleCloudOptions,
    PipelineOptions,
    SetupOptions,
    StandardOptions,
    WorkerOptions,
)
from apache_beam.runners.runner import PipelineResult
from upath import UPath

from babyweight.errors import UserError
from babyweight.runs.outputs import new_scratch
from babyweight.storage import is_remote, remove
from babyweight.worker_errors import user_error_in

_MAX_LOCAL_WORKERS = 8  # They are threads, so more would only queue for the interpreter lock.

# Beam warns that in-memory workers do not run in parallel. Ours do, in Arrow and TensorFlow.
logging.getLogger("apache_beam.runners.portability.fn_api_runner.fn_runner").addFilter(
    lambda record: "direct_num_workers" not in str(record.msg)
)


def pipeline_options(arguments: Sequence[str], output: UPath) -> PipelineOptions:
    # Named, because Beam's default runner may download Prism.
    workers = min(os.cpu_count() or 1, _MAX_LOCAL_WORKERS)
    defaults = ["--runner=FnApiRunner", f"--direct_num_workers={workers}"]
    # Functions travel by value. Beam would also send each global of the caller's script.
    options = PipelineOptions([*defaults, "--no_save_main_session", *arguments])
    if not options.view_as(GoogleCloudOptions).template_location:  # Its launcher adds its own.
        _refuse_unknown(arguments, options)
    if "dataflow" in options.view_as(StandardOptions).runner.lower():
        if not is_remote(output):
            raise UserError("On Dataflow, the output must be a gs:// location.")
        image = options.view_as(WorkerOptions).sdk_container_image
        if not image and not options.view_as(SetupOptions).setup_file:
            raise UserError(
                "Dataflow needs babyweight: pass --sdk_container_image or --setup_file."
            )
    return options


def _refuse_unknown(arguments: Sequence[str], options: PipelineOptions) -> None:
    """Beam ignores what it does not know, and so would hide a mistyped option of ours."""
    known = options.get_all_options()
    if unknown := options.get_all_options(retain_unknown_options=True).keys() - known.keys():
        raise UserError(f"There is no option --{min(unknown)}, here or in Beam.")
    for before, argument in pairwise(["", *arguments]):
        if not argument.startswith("-") and (not before.startswith("-") or "=" in before):
            raise UserError(f"{argument!r} belongs to no option. See --help.")


def run_pipeline(
    build: Callable[[beam.Pipeline, UPath], None], output: UPath, options: PipelineOptions
) -> None:
    """Run what `build` adds to a pipeline. It is given a scratch folder, which it removes last."""
    if re.search(r"[*?\[\\]", str(output)):
        raise UserError(f"TensorFlow takes * ? [ and \\ for patterns, so it cannot use {output}.")
    scratch = new_scratch(output)
    try:
        pipeline = beam.Pipeline(options=options)
    except ValueError as error:
        raise UserError(" ".join(str(error).split())) from None
    try:
        with tft_beam.Context(temp_dir=str(scratch)):
            build(pipeline, scratch)
        result = pipeline.run()
        # A Flex Template's launcher only writes the graph. The job starts after it has exited.
        if not options.view_as(GoogleCloudOptions).template_location:
            _await(result)
    except BaseException as error:
        with suppress(OSError):  # After an interrupt, workers may still be writing there.
            remove(scratch)
        if ours := user_error_in(f"{type(error).__name__}: {error}"):
            raise ours from None
        raise


def _await(result: PipelineResult) -> None:
    try:
        result.wait_until_finish()
    except (KeyboardInterrupt, SystemExit):
        result.cancel()
        raise
