"""What a preprocessing job is asked to do, and which parts of the source it reads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

from upath import UPath

from babyweight.data.live_inputs import LiveInputs
from babyweight.data.rows import RowReader
from babyweight.errors import UserError
from babyweight.feed.arrivals import MAX_SPANS
from babyweight.feed.earlier import EarlierRun
from babyweight.feed.file_changes import changed_files
from babyweight.feed.naming import file_span, is_left_out
from babyweight.problem import Problem
from babyweight.runs.home import Home
from babyweight.runs.records.run import Manifest
from babyweight.settings import Settings
from babyweight.settings.data import DataSettings
from babyweight.sources.catalog import Source, open_source
from babyweight.sources.part import Part, plain_name


@dataclass(frozen=True)
class PreprocessingJob:
    reader: RowReader
    settings: Settings
    output: UPath
    manifest: Manifest | None = None
    """The `preprocess` command has no run, and so no earlier runs either."""
    reference: EarlierRun | None = None
    previous: EarlierRun | None = None

    @classmethod
    def without_run(
        cls, problem: Problem, settings: Settings, output: UPath, today: date
    ) -> "PreprocessingJob":
        source = open_source(settings.source_or_default, settings.project)
        return cls(RowReader.of(problem, settings, source, today), settings, output)

    @classmethod
    def of_run(cls, folder: UPath) -> "PreprocessingJob":
        manifest, home = Manifest.load(folder), Home.around(folder)
        settings = Settings.model_validate(manifest.settings)
        reader = cls.without_run(manifest.problem, settings, folder, manifest.as_of.date()).reader
        reference = EarlierRun.find(home, manifest.reference)
        reader = _matching_live_model(reference, reader) if reference else reader
        previous = EarlierRun.find(home, manifest.previous)
        return cls(reader, settings, folder, manifest, reference, previous)

    @property
    def problem(self) -> Problem:
        return self.reader.problem

    @property
    def run(self) -> str:
        return self.manifest.run if self.manifest else ""

    def source(self) -> Source:
        return open_source(self.settings.source_or_default, self.settings.project)

    def parts(self) -> Iterator[tuple[str, Part]]:
        """Each part, with its file's span. Files that came after the plan wait for the next run."""
        self.require_planned_files()
        source = self.source()
        locations = list(self.manifest.files) if self.manifest else source.locations()
        if not locations:
            plan = self.manifest
            changed = plan and plan.source_version not in ("", source.version())
            as_of = plan.started if plan and changed else None
            yield from ((source.name, part) for part in self.reader.parts(source, as_of))
        for location in locations:
            span = file_span(source.name, location) if len(locations) < MAX_SPANS else source.name
            if not is_left_out(span, self.settings.leave_out):
                yield from ((span, part) for part in self.reader.parts(open_source(location)))

    def require_planned_files(self) -> None:
        if self.manifest and (changed := changed_files(self.manifest.files)):
            raise UserError(
                f"{changed[0]} has changed since this run was planned. "
                "Start a new run once the file is whole."
            )


def _matching_live_model(live: EarlierRun, reader: RowReader) -> RowReader:
    """Keep the live model's split, and read the columns that it needs too."""
    ignored: set[str] = set()
    if live.data.hashed_columns is not None and not live.manifest.settings.get("id_columns"):
        ignored = {*map(plain_name, live.data.problem.identified_by)} - {*live.data.hashed_columns}
    differing = tuple(f for f in live.data.problem.features if f not in reader.problem.features)
    mappings = {
        key: {**live.manifest.settings.get(key, {}), **getattr(reader.settings, key)}
        for key in ("columns", "values", "constants")
    }
    inputs = LiveInputs(differing, DataSettings.model_validate(mappings)) if differing else None
    return replace(reader, ignored=frozenset(ignored), live=inputs)
