"""What goes into a run: the source as it is now, the settings and the code."""

import hashlib
import json
from datetime import UTC, datetime

from upath import UPath

from babyweight.code_version import code_version
from babyweight.data.rows import RowReader
from babyweight.errors import UserError
from babyweight.platforms.interface import Platform
from babyweight.problem_files import ProblemFiles
from babyweight.release.decisions import reference_for
from babyweight.release.rollout import live_run
from babyweight.runs.home import DECLARATIONS, MODULE
from babyweight.runs.records.run import Manifest
from babyweight.settings import Settings
from babyweight.settings.checks import CheckSettings
from babyweight.settings.data import DataSettings
from babyweight.settings.training import TrainingSettings
from babyweight.sources.catalog import Source, is_synthetic, open_source
from babyweight.storage import write_atomically

_DECIDING = (DataSettings, TrainingSettings, CheckSettings)


def describe_run(platform: Platform, settings: Settings, run: str, date: datetime) -> Manifest:
    """Raises if the source or the declarations cannot be used."""
    source = reachable_source(platform, settings)
    settings = settings.model_copy(update={"source": source.name})
    problem = ProblemFiles.of(settings).problem()
    reader = RowReader.of(problem, settings, source, date.date())
    reader.check(source)
    conditions = [condition.sql for condition in reader.conditions]
    images = settings.ml_image, settings.serving_image
    recipe = digest(settings.of(*_DECIDING), code_version(), images)
    synthetic = is_synthetic(source.name)
    return Manifest(
        run=run,
        as_of=date,
        started=datetime.now(UTC),
        source=source.name,
        synthetic=synthetic,
        fingerprint=digest(source.version(), conditions, recipe),
        recipe=recipe,
        code=code_version(),
        problem=problem,
        reference=reference_for(platform.home, synthetic, live_run(platform)),
        # Not the notifier's arguments, for one: they may hold a secret.
        settings=settings.of(*_DECIDING) | {"deploy": settings.deploy, "project": settings.project},
    )


def copy_problem_files(settings: Settings, folder: UPath) -> None:
    """Jobs run these copies, so a change to either file needs no new image."""
    files = ProblemFiles.of(settings)
    write_atomically(folder / DECLARATIONS, files.declarations.read_bytes())
    write_atomically(folder / MODULE, files.module.read_bytes())


def reachable_source(platform: Platform, settings: Settings) -> Source:
    name = settings.source_or_default
    if settings.platform == "gcp" and "://" not in name and not is_synthetic(name):
        raise UserError(f"Dataflow cannot read {name}. Use a gs:// path or a bq:// table.")
    return open_source(name, settings.project, platform.credentials)


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
