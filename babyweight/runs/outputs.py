"""Put a job's output in place, whole, and over nothing but what an earlier job wrote there.

A job writes into a draft. Publishing moves the draft's files, and puts them on record. A file is
ours to replace or delete only if that record lists it.
"""

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from pydantic import Field
from upath import UPath

from babyweight.errors import UserError
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.model import Trained
from babyweight.runs.records.stored import Record
from babyweight.storage import file_sizes, move, remove_files

# Format 1 also listed whatever else it found in its folders.
_WRITTEN_IN_FORMAT_1 = re.compile(
    r"(transformed/(train|eval)|raw/probe)-\d{5}-of-\d{5}\.tfrecords"
    r"|raw/(eval-\d{5}-\d{5}|probe)\.parquet"
    r"|transform/(transform_fn|transformed_metadata|metadata)/.*|model/1/.*"
)


class Outputs(Record):
    filename = "outputs.json"
    files: list[str] = Field(default_factory=list)


def owned_files(folder: UPath) -> set[str]:
    """What jobs have written in a folder, by its path within it."""
    if outputs := Outputs.find(folder):
        return set(outputs.files)
    return listed_by_steps(folder)


def listed_by_steps(folder: UPath) -> set[str]:
    """For a folder of format 1, or one whose own list is lost."""
    listed = set()
    for step in (Preprocessed, Trained):
        if record := step.salvage(folder):
            exact = json.loads((folder / step.filename).read_bytes())["format"] > 1
            ours = (n for n in record.files if exact or _WRITTEN_IN_FORMAT_1.fullmatch(n))
            listed |= {step.filename, *ours}
    return listed


def refuse_replacing_inputs(output: UPath, replaces: Sequence[str], inputs: Iterable[str]) -> None:
    doomed = {_real(str(output / name)) for name in _within(owned_files(output), replaces)}
    for location in doomed.intersection(map(_real, inputs)) if doomed else ():
        raise UserError(f"The output would replace the input {location}.")


def publish(draft: UPath, output: UPath, replaces: Sequence[str]) -> None:
    """Move the draft into `output`, and remove our earlier files of the names in `replaces`.

    Those are top-level files and folders. A second call finishes what a stopped one began.
    """
    begun = Outputs.find(draft)
    new = set(begun.files if begun else file_sizes(draft))
    if not new:
        return
    owned = owned_files(output)
    folders = {str(parent) for name in new for parent in PurePosixPath(name).parents[:-1]}
    for name in sorted((new | folders) - owned):
        if (output / name).is_file() if name in folders else (output / name).exists():
            raise UserError(
                f"{output / name} is not on record as written by babyweight, so it is not "
                "replaced. Move it away, or choose another output."
            )
    Outputs(files=sorted(new)).save(draft)
    Outputs(files=sorted(owned | new)).save(output)
    waiting = new & file_sizes(draft).keys()
    stale = _within(owned, replaces) - new
    # A step's record says that its files are whole, so it is the first to go and the last to come.
    remove_files(output, [name for name in (stale | waiting) & owned if "/" not in name])
    for name in sorted(waiting, key=lambda name: "/" not in name):
        move(draft / name, output / name)
    remove_files(output, stale)
    Outputs(files=sorted((owned - stale) | new)).save(output)


def _within(files: set[str], tops: Sequence[str]) -> set[str]:
    return {name for name in files if name.partition("/")[0] in tops}


def _real(location: str) -> str:
    return location if "://" in location else os.path.realpath(location)
