"""What a scoring's job reads, computes and writes. Planning checks it before the job starts."""

from dataclasses import dataclass
from typing import Any, Self

from upath import UPath

from babyweight.errors import UserError
from babyweight.export.declarations import read_declarations
from babyweight.export.parameters import Parameters
from babyweight.runs.home import MODEL
from babyweight.scoring.outputs import Output, open_output
from babyweight.scoring.spec import ScoringSpec
from babyweight.settings import Settings
from babyweight.sources.catalog import Source, open_source


@dataclass(frozen=True)
class ScoringJob:
    source: Source
    output: Output
    spec: ScoringSpec

    @classmethod
    def of(cls, folder: UPath, model_run: str, settings: Settings, credentials: Any = None) -> Self:
        """`folder` holds the scoring's own copy of the model."""
        if not (settings.score_source and settings.score_output):
            raise UserError("Give a source and an output, or set score_source and score_output.")
        source = open_source(settings.score_source, settings.project, credentials)
        output = open_output(settings.score_output, settings.project, credentials)
        output.check(source)
        parameters = Parameters(settings.score_interval, settings.score_below)
        declarations, keep = read_declarations(folder / MODEL), settings.score_keep
        spec = ScoringSpec(
            declarations, model_run, output.format, parameters, keep, run_column=True
        )
        return cls(source, output, spec)
