"""A deployed model and its records are kept twice, and each copy repairs the other.

The model is in its run's folder and in the registry. The records are in the run's folder and
among the home's spares.
"""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass

from upath import UPath

from babyweight.errors import DamageError
from babyweight.runs.home import MODEL, Home
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.model import Trained, Validated
from babyweight.runs.records.run import Manifest
from babyweight.runs.records.scores import Evaluated
from babyweight.runs.records.stored import Record
from babyweight.storage import read_if_there, remove_drafts, write_atomically

_NEEDED_TO_DEPLOY = (Manifest, Trained, Validated)
SPARED: tuple[type[Record], ...] = (*_NEEDED_TO_DEPLOY, Preprocessed, Evaluated)

log = logging.getLogger(__name__)


class Checksums(Record):
    """For a model of format 1, which has none of its own. Taken while its copies agree."""

    filename = "checksums.json"
    files: dict[str, str]


@dataclass(frozen=True)
class DamagedCopy:
    """A file that is missing or damaged."""

    path: UPath
    good_content: bytes | None
    fatal: bool = False
    """Whether the model cannot be deployed without it."""


def damaged_copies(home: Home, run: str) -> Iterator[DamagedCopy]:
    folder, spare = home.run(run), home.spare(run)
    for record in SPARED:
        whole = next((place for place in (folder, spare) if record.find_intact(place)), None)
        if whole is None:
            yield DamagedCopy(folder / record.filename, None, fatal=record in _NEEDED_TO_DEPLOY)
            continue
        content = (whole / record.filename).read_bytes()
        other = (spare if whole == folder else folder) / record.filename
        if read_if_there(other) != content:
            yield DamagedCopy(other, content)
    if trained := training_record(home, run):
        yield from _damaged_model_files(home, run, trained)


def repair(home: Home, run: str) -> None:
    """Repair and register a run's model, as far as possible. Hold the release lock."""
    for damaged in list(damaged_copies(home, run)):
        if damaged.good_content is not None:
            if damaged.path.exists():
                log.warning("Repairing %s from its other copy", damaged.path)
            remove_drafts(damaged.path.parent, [damaged.path.name])
            write_atomically(damaged.path, damaged.good_content)


def make_deployable(home: Home, run: str) -> None:
    repair(home, run)
    for damaged in damaged_copies(home, run):
        if damaged.fatal:
            raise DamageError(
                f"The model of run {run} is incomplete: {damaged.path} is damaged, or was pruned, "
                "and it has no good copy."
            )


def training_record(home: Home, run: str) -> Trained | None:
    return Trained.find_intact(home.run(run)) or Trained.find_intact(home.spare(run))


def model_files(trained: Trained) -> list[str]:
    """A model's files, by their paths within the SavedModel."""
    return [name.removeprefix(f"{MODEL}/") for name in trained.named(f"{MODEL}/")]


def _damaged_model_files(home: Home, run: str, trained: Trained) -> Iterator[DamagedCopy]:
    taken = Checksums.find_intact(home.spare(run))
    known = trained.checksums or (taken.files if taken else {})
    agreed = {}
    for name in model_files(trained):
        key = f"{MODEL}/{name}"
        copies = {p: read_if_there(p) for p in (home.registered(run) / name, home.run(run) / key)}
        good = {
            content
            for content in copies.values()
            if content is not None
            and len(content) == trained.files[key]
            and known.get(key) in (None, _checksum(content))
        }
        if len(good) != 1:  # Two that differ, with no checksum: only a deployment can tell.
            yield DamagedCopy(home.registered(run) / name, None, fatal=not good)
            continue
        [content] = good
        agreed[key] = _checksum(content)
        yield from (DamagedCopy(path, content) for path in copies if copies[path] != content)
    if not known and len(agreed) == len(model_files(trained)):
        yield DamagedCopy(home.spare(run) / Checksums.filename, Checksums(files=agreed).encoded())


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
