"""Delete what a run stored: the files on record, and nothing that someone has put beside them."""

from upath import UPath

from babyweight.runs.copies import SPARED, Checksums, model_files, training_record
from babyweight.runs.home import (
    DATAFLOW,
    DECLARATIONS,
    LAUNCHER_LOG,
    MODULE,
    REPORT,
    SCRATCH,
    TEMPLATE,
    Home,
)
from babyweight.runs.outputs import Outputs, listed_by_steps
from babyweight.runs.records.data import DataChecked, Preprocessed
from babyweight.runs.records.model import Trained, Validated
from babyweight.runs.records.run import JobError, Manifest, Verdict
from babyweight.runs.records.scores import Evaluated
from babyweight.storage import file_sizes, remove, remove_drafts, remove_files

_STEP_RECORDS = [r.filename for r in (Preprocessed, DataChecked, Trained, Validated, Evaluated)]
_RECORDS = [
    *(*_STEP_RECORDS, Outputs.filename, JobError.filename, TEMPLATE, DECLARATIONS, MODULE),
    *(LAUNCHER_LOG, REPORT, Verdict.filename),
    Manifest.filename,  # Last, so that a deletion that is interrupted still lists the run.
]


def artifacts(home: Home, run: str) -> set[str]:
    """The data and the model that a run still has."""
    folder = home.run(run)
    listed = listed_by_steps(folder) | listed_by_steps(home.spare(run))
    listed.update((Outputs.find_intact(folder) or Outputs()).files)
    return {name for name in listed & file_sizes(folder).keys() if "/" in name}


def registered_files(home: Home, run: str) -> list[str]:
    """The registry's copy of a model, by paths within the home."""
    trained = training_record(home, run)
    names = model_files(trained) if trained else ()
    return [home.relative(home.registered(run) / name) for name in names]


def delete_scratch(folder: UPath) -> None:
    """Delete what a stopped job may have left in a run's folder."""
    for scratch in list(folder.glob(f"{SCRATCH}*")):
        remove(scratch)
    if (folder / TEMPLATE).exists():  # Only then has Dataflow been told to write here.
        remove(folder / DATAFLOW)
    remove_drafts(folder, _RECORDS)


def delete_deployment_drafts(home: Home, run: str) -> None:
    """What a kill left while the run was being copied for a deployment. Hold the release lock."""
    remove_drafts(home.folder, [*registered_files(home, run), *_spare_files(home, run)])


def delete_registered(home: Home, run: str) -> None:
    remove_files(home.folder, registered_files(home, run))


def delete_artifacts(home: Home, run: str) -> None:
    delete_registered(home, run)
    delete_scratch(home.run(run))
    remove_files(home.run(run), artifacts(home, run))


def delete_deployable(home: Home, run: str) -> None:
    """Delete all that was copied for a deployment."""
    delete_registered(home, run)
    remove_files(home.folder, _spare_files(home, run))


def delete_results(home: Home, run: str) -> None:
    """Delete all that the run has made since it was planned."""
    delete_artifacts(home, run)
    delete_deployable(home, run)
    remove_files(home.run(run), [*_STEP_RECORDS, Outputs.filename])


def delete_run(home: Home, run: str) -> None:
    delete_results(home, run)
    remove_files(home.folder, [home.relative(home.run(run) / name) for name in _RECORDS])


def _spare_files(home: Home, run: str) -> list[str]:
    names = [Checksums.filename, *(record.filename for record in SPARED)]
    return [home.relative(home.spare(run) / name) for name in names]
