"""The scoring DAG's job: score the source's parts in parallel, then join them into one output.

A runner may do a step twice, even twice at once, and keeps what one attempt returned. So each
attempt writes files of its own, and only those that are returned are joined. Joining them again
gives the same output.
"""

import io
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import apache_beam as beam
from apache_beam.pvalue import AsList
from apache_beam.utils.shared import Shared
from upath import UPath

from babyweight.errors import BabyweightError
from babyweight.export.saved_model import SavedModel
from babyweight.feed.file_changes import changed_files
from babyweight.preprocessing.runner import pipeline_options, run_pipeline
from babyweight.runs.home import MODEL
from babyweight.runs.records.batch_scoring import Scored, ScoringManifest
from babyweight.scoring.batches import ScoredBatch
from babyweight.scoring.job import ScoringJob
from babyweight.scoring.outputs import open_output
from babyweight.scoring.reading import InputReader
from babyweight.scoring.spec import ScoringSpec
from babyweight.scoring.writing import write_predictions
from babyweight.settings import Settings
from babyweight.sources.part import Part
from babyweight.storage import write_atomically

ScoredPart = tuple[int, list[str]]
"""A part's number, and the names of its batches in the scratch folder."""


def score(folder: UPath, beam_arguments: Sequence[str] = ()) -> None:
    manifest = ScoringManifest.load(folder)
    settings = Settings.model_validate(manifest.settings)
    job = ScoringJob.of(folder, manifest.model_run, settings)
    checksums = job.source.files()
    reader, parts = InputReader.accepted_by(job.source.parts, job.spec, settings)
    joiner = _Joiner(job.spec, checksums, job.output.name, settings.project, folder)

    def build(pipeline: beam.Pipeline, scratch: UPath) -> None:
        scored = (
            pipeline
            | "List parts" >> beam.Create(list(enumerate(parts)))
            | "Score" >> beam.Map(_score_part, reader, folder / MODEL, Shared(), scratch)
        )
        (
            pipeline
            | "Start" >> beam.Create([joiner], reshuffle=False)
            | "Join and publish" >> beam.Map(_Joiner.publish, AsList(scored), scratch)
        )

    run_pipeline(build, folder, pipeline_options(beam_arguments, folder))


def _score_part(
    numbered: tuple[int, Part], reader: InputReader, model: UPath, shared: Shared, scratch: UPath
) -> ScoredPart:
    number, part = numbered
    loaded = shared.acquire(partial(SavedModel, model))
    names = []
    for table in reader.tables([part], warn=not number):
        stored = io.BytesIO()
        reader.clean(table).scored(loaded, reader.spec).dump(stored)
        names.append(f"{number:05}-{uuid.uuid4().hex}.arrows")
        write_atomically(scratch / names[-1], stored.getvalue())
    return number, names


@dataclass(frozen=True)
class _Joiner:
    spec: ScoringSpec
    checksums: dict[str, str]
    output: str
    project: str | None
    folder: UPath

    def publish(self, parts: list[ScoredPart], scratch: UPath) -> None:
        # A file's parts may then be of two versions of it. A table is read as of one moment.
        if changed := changed_files(self.checksums):
            raise BabyweightError(f"{changed[0]} changed while it was being scored.")
        paths = (scratch / name for _, names in sorted(parts) for name in names)
        batches = (ScoredBatch.load(io.BytesIO(path.read_bytes())) for path in paths)
        with open_output(self.output, self.project).writing() as out:
            rows = write_predictions(batches, self.spec, out)
        Scored(model_run=self.spec.model_run, output=self.output, rows=rows).save(self.folder)
