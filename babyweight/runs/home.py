"""The layout of a home and of a run's folder."""

import re
from dataclasses import dataclass
from typing import TypeVar

from upath import UPath

from babyweight.errors import UserError
from babyweight.runs.records.batch_scoring import ScoringManifest
from babyweight.runs.records.run import Manifest
from babyweight.runs.records.stored import StepRecord
from babyweight.storage import file_sizes

RUNS = "runs"
SCORINGS = "scorings"
"""A folder for each run of the scoring DAG."""
REGISTRY = "registry"
SPARES = "spares"
"""Second copies of the records that a rollback needs."""

TRANSFORMED = "transformed"
TRANSFORM = "transform"
RAW = "raw"
"""Clean rows as callers would send them: the evaluation split, and the probe."""
PROBE = f"{RAW}/probe"
"""A few training rows, kept both raw and transformed, that validation compares."""
DEBUG = "debug"
SCRATCH = ".scratch-"
"""How a job's scratch folder begins."""
DRAFT = "draft"
"""Within a scratch folder: the output, until it is whole."""
MODEL = "model/1"
DECLARATIONS = "code/features.py"
MODULE = "code/module.py"
REPORT = "report.html"
TEMPLATE = "template.json"
DATAFLOW = "dataflow"
"""Where Dataflow stages a job."""
LAUNCHER_LOG = "console_logs.txt"
"""What Dataflow's launcher printed, if it failed."""

RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")
SCORING_ID = re.compile(rf"{RUN_ID.pattern}-score")

R = TypeVar("R", bound=StepRecord)


@dataclass(frozen=True)
class Home:
    folder: UPath

    @classmethod
    def around(cls, run_folder: UPath) -> "Home":
        return cls(run_folder.parent.parent)

    @property
    def lock(self) -> UPath:
        return self.folder / "release.lock"

    def run(self, run: str) -> UPath:
        if not RUN_ID.fullmatch(run):
            raise UserError(f"{run!r} is not a run. `babyweight history` lists them.")
        return self.folder / RUNS / run

    def manifest(self, run: str) -> Manifest:
        manifest = Manifest.find(self.run(run))
        if manifest is None:
            raise UserError(f"{self.folder} has no run {run}. `babyweight history` lists them.")
        return manifest

    def describe(self, run: str) -> Manifest:
        """The manifest, or its spare, or else as much as the run's name says."""
        found = Manifest.find_intact(self.run(run)) or Manifest.find_intact(self.spare(run))
        return found or Manifest.unplanned(run)

    def runs(self, prefix: str = "") -> list[str]:
        """Every run, latest date first."""
        manifests = (self.folder / RUNS).glob(f"{prefix}*/{Manifest.filename}")
        names = (manifest.parent.name for manifest in manifests)
        return sorted(filter(RUN_ID.fullmatch, names), reverse=True)

    def recent_runs(self) -> list[str]:
        """Like `runs`, but the latest day's by their start: a scheduled run is dated midnight."""
        runs = self.runs()
        last_day = [run for run in runs if run[:8] == runs[0][:8]]
        last_day.sort(key=lambda run: self.describe(run).started, reverse=True)
        return last_day + runs[len(last_day) :]

    def scorings(self) -> list[str]:
        folders = (self.folder / SCORINGS).glob("*")
        return sorted(filter(SCORING_ID.fullmatch, (folder.name for folder in folders)))

    def job_folder(self, owner: str) -> UPath:
        """The folder of what owns a job: a run, or a scoring."""
        return self.folder / SCORINGS / owner if SCORING_ID.fullmatch(owner) else self.run(owner)

    def job_manifest(self, owner: str) -> Manifest | ScoringManifest:
        if SCORING_ID.fullmatch(owner):
            return ScoringManifest.load(self.job_folder(owner))
        return self.manifest(owner)

    def registered(self, run: str) -> UPath:
        """The registry's copy of a run's SavedModel, in a numbered folder as TF Serving likes."""
        return self.folder / REGISTRY / self.run(run).name / "1"

    def spare(self, run: str) -> UPath:
        return self.folder / SPARES / self.run(run).name

    def relative(self, path: UPath) -> str:
        return path.path.removeprefix(f"{self.folder.path}/")


def files_under(folder: UPath, *subfolders: str) -> dict[str, int]:
    return {
        f"{subfolder}/{name}": size
        for subfolder in subfolders
        for name, size in file_sizes(folder / subfolder).items()
    }


def damaged_files(folder: UPath, record: StepRecord) -> list[str]:
    """The files of a step that are missing, or are not the size that they were written at."""
    present = files_under(folder, *{name.partition("/")[0] for name in record.files})
    return [name for name, size in record.files.items() if present.get(name) != size]


def is_complete(folder: UPath, step: type[StepRecord]) -> bool:
    record = step.find_intact(folder)
    return record is not None and not damaged_files(folder, record)


def load_complete(folder: UPath, step: type[R]) -> R:
    record = step.load(folder)
    if damaged := damaged_files(folder, record):
        raise UserError(f"{folder} is incomplete: {damaged[0]} is missing or cut short.")
    return record
