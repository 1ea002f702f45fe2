"""Run any `preprocessing_fn` on any source, with no Airflow."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import pyarrow as pa
from tensorflow_metadata.proto.v0.schema_pb2 import Schema

from babyweight.errors import UserError
from babyweight.preprocessing.outputs import RAW_SCHEMA
from babyweight.preprocessing.schema import FeatureSpec
from babyweight.preprocessing.standalone.inference import infer_feature_spec
from babyweight.preprocessing.standalone.inputs import Inputs, read_schema
from babyweight.preprocessing.standalone.memory import InMemory, Rows
from babyweight.preprocessing.standalone.pipeline import Analysis, Application, run
from babyweight.preprocessing.standalone.tracing import (
    PreprocessingFn,
    first_input,
    outputs_lacking_inputs,
    trace,
)
from babyweight.preprocessing.standalone.transformed import Transformed
from babyweight.preprocessing.user_module import with_custom_config
from babyweight.runs.home import TRANSFORM
from babyweight.sources.catalog import Source, open_source
from babyweight.sources.part import MissingColumnsError, Request
from babyweight.storage import locate

Location = str | PathLike[str]

log = logging.getLogger(__name__)


def analyze_and_transform(
    preprocessing_fn: PreprocessingFn,
    source: Location | Rows,
    output: Location,
    *,
    feature_spec: FeatureSpec | Schema | None = None,
    custom_config: Any = None,
    beam_arguments: Sequence[str] = (),
    project: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Transformed:
    """Write `output`/transformed/*.tfrecords and `output`/transform."""
    folder, rows = locate(output), _open(source, project)
    function = with_custom_config(preprocessing_fn, custom_config)
    request = Request(separator=separator, encoding=encoding, verbatim=True)
    if feature_spec:
        inputs = Inputs.of(feature_spec, rows.is_text)
    else:
        # One known name is enough to tell the header from a title.
        first = _first_rows(rows, replace(request, optional=first_input(function), others=True))
        inputs = Inputs.of(infer_feature_spec(first, rows.is_text), rows.is_text, inferred=True)
    traced = trace(function, inputs)
    inputs = inputs.only(traced.used)
    request = inputs.request(request)
    if feature_spec:  # Analyzing no rows gives nonsense, not an error.
        present = _first_rows(rows, request).column_names
        for name in sorted(set(request.expected) - set(present)):
            log.warning("The first rows of %s have no %s, so it is empty there.", rows.name, name)
    else:
        log.info("Inferred %s.", inputs)
    run(Analysis(traced.function), rows, rows.parts(request), inputs, folder, beam_arguments)
    return Transformed(folder, folder / TRANSFORM)


def apply_transform(
    saved: Location,
    source: Location | Rows,
    output: Location,
    *,
    feature_spec: FeatureSpec | Schema | None = None,
    beam_arguments: Sequence[str] = (),
    project: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Transformed:
    """Write `output`/transformed/*.tfrecords with a saved transform, analyzing nothing."""
    folder, rows = locate(output), _open(source, project)
    candidates = (locate(saved), locate(saved) / TRANSFORM)
    transform = next((path for path in candidates if (path / "transform_fn").exists()), None)
    if transform is None:
        raise UserError(f"There is no saved transform at {saved}.")
    inputs = Inputs.of(feature_spec or read_schema(transform / RAW_SCHEMA), rows.is_text)
    request = Request(separator=separator, encoding=encoding, verbatim=True)
    left_out: list[str] = []
    try:
        parts = rows.parts(inputs.request(request))
    except MissingColumnsError as error:
        # Such as the label. As in tft.TransformFeaturesLayer, what needs it is left out.
        if set(error.missing) >= set(inputs.request(request).expected):
            raise
        kept = inputs.without(set(error.missing) & set(inputs.required))
        left_out, remaining = outputs_lacking_inputs(transform, kept)
        if not remaining:
            raise
        inputs, parts = kept, rows.parts(replace(kept.request(request), expected=()))
        log.warning("%s Outputs left out: %s.", error, ", ".join(left_out) or "none")
    run(Application(transform, left_out), rows, parts, inputs, folder, beam_arguments)
    return Transformed(folder, transform, tuple(left_out))


def _open(source: Location | Rows, project: str | None) -> Source | InMemory:
    if isinstance(source, str | PathLike):
        return open_source(str(source), project)
    return InMemory(source)


def _first_rows(source: Source | InMemory, request: Request) -> pa.Table:
    for part in source.parts(request):
        for table in part():
            if len(table):
                return table
    raise UserError(f"{source.name} has no rows.")
