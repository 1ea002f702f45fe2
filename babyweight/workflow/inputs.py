"""What goes into a run: the source as it is now, the settings and the code."""

from datetime import UTC, datetime
from itertools import islice
from typing import Any

from upath import UPath

from babyweight.code_version import code_version, git_commit
from babyweight.data.rows import RowReader
from babyweight.platforms.interface import Platform
from babyweight.problem import Problem
from babyweight.problem_files import ProblemFiles
from babyweight.release.decisions import reference_for
from babyweight.release.rollout import live_run
from babyweight.runs.home import DECLARATIONS, MODULE, Home
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.run import Manifest
from babyweight.settings import Settings
from babyweight.settings.checks import CheckSettings
from babyweight.settings.data import DataSettings, read_alike
from babyweight.settings.training import TrainingSettings
from babyweight.sources.catalog import Source, is_synthetic, open_source
from babyweight.storage import write_atomically
from babyweight.workflow.naming import digest

_DECIDING = (DataSettings, TrainingSettings, CheckSettings)
_RUNS_SEARCHED = 400


def describe_run(platform: Platform, settings: Settings, run: str, date: datetime) -> Manifest:
    """Raises if the source or the declarations cannot be used."""
    source = reachable_source(platform, settings)
    settings = settings.model_copy(update={"source": source.name})
    problem_files = ProblemFiles.of(settings)
    problem = problem_files.problem()
    reader = RowReader.of(problem, settings, source, date.date())
    reader.check(source)
    conditions = [condition.sql for condition in reader.conditions]
    images = settings.ml_image, settings.serving_image
    deciding = settings.of(*_DECIDING)
    # The two files count by what they say, wherever they are kept.
    texts = {key: path.read_text() for key, path in vars(problem_files).items()}
    recipe = digest(deciding | texts, code_version(), images)
    started, files = datetime.now(UTC), source.files()
    version = "" if files else source.version()
    synthetic = is_synthetic(source.name)
    return Manifest(
        run=run,
        as_of=date,
        started=started,
        source=source.name,
        synthetic=synthetic,
        fingerprint=digest(files, version, conditions, recipe),
        recipe=recipe,
        code=code_version(),
        commit=git_commit(problem_files.declarations.parent),
        source_version=version,
        files=files,
        problem=problem,
        previous=_previous(platform.home, problem, deciding, date),
        reference=reference_for(platform.home, synthetic, live_run(platform)),
        # Not the notifier's arguments, for one: they may hold a secret.
        settings=deciding | {"deploy": settings.deploy, "project": settings.project},
    )


def _previous(home: Home, problem: Problem, settings: dict[str, Any], date: datetime) -> str | None:
    """The latest run that read the source as this one will, whatever became of it."""
    for run in islice(home.runs(), _RUNS_SEARCHED):
        earlier = Manifest.find_intact(home.run(run))
        if (
            earlier
            and earlier.as_of <= date
            and earlier.problem.columns == problem.columns
            and read_alike(earlier.settings, settings)
            and (home.run(run) / Preprocessed.filename).exists()
        ):
            return run
    return None


def copy_problem_files(settings: Settings, folder: UPath) -> None:
    """Jobs run these copies, so a change to either file needs no new image."""
    files = ProblemFiles.of(settings)
    write_atomically(folder / DECLARATIONS, files.declarations.read_bytes())
    write_atomically(folder / MODULE, files.module.read_bytes())


def reachable_source(platform: Platform, settings: Settings) -> Source:
    name = settings.source_or_default
    if not is_synthetic(name):
        platform.check_source(name)
    return open_source(name, settings.project, platform.credentials)
