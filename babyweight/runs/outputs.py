"""Put a job's output in place, whole, and over nothing but what an earlier job wrote there.

A job writes into a draft. Publishing moves the draft's files, and puts them on record. A file is
ours to replace or delete only if that record lists it.
"""

import json
import re
import uuid
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import compress
from pathlib import PurePosixPath

from pydantic import Field
from upath import UPath

from babyweight.errors import UserError
from babyweight.runs.home import SCRATCH
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.model import Trained
from babyweight.runs.records.stored import Record
from babyweight.storage import (
    file_sizes,
    generation_of,
    make_folder,
    move,
    real_location,
    remove_files,
    remove_generation,
)

# Format 1 also listed whatever else it found in its folders.
_WRITTEN_IN_FORMAT_1 = re.compile(
    r"(transformed/(train|eval)|raw/probe)-\d{5}-of-\d{5}\.tfrecords"
    r"|raw/(eval-\d{5}-\d{5}|probe)\.parquet"
    r"|transform/(transform_fn|transformed_metadata|metadata)/.*|model/1/.*"
)
_REQUESTS_AT_ONCE = 16  # A large job has hundreds of files, and each takes a few requests to GCS.


class Outputs(Record):
    filename = "outputs.json"
    files: list[str] = Field(default_factory=list)
    job: str = ""
    """The scratch folder of the last job that began to publish here."""
    stale: list[str] = Field(default_factory=list)
    """The earlier files which that job has yet to remove."""


def owned_files(folder: UPath) -> set[str]:
    """What jobs have written in a folder, by its path within it."""
    if outputs := Outputs.find(folder):
        return set(outputs.files)
    return listed_by_steps(folder)


def listed_by_steps(folder: UPath) -> set[str]:
    """The files that the steps' records list: for format 1, or if outputs.json is lost."""
    listed = set()
    for step in (Preprocessed, Trained):
        if record := step.find_intact(folder):
            exact = json.loads((folder / step.filename).read_bytes())["format"] > 1
            ours = (n for n in record.files if exact or _WRITTEN_IN_FORMAT_1.fullmatch(n))
            listed |= {step.filename, *ours}
    return listed


def refuse_replacing_inputs(output: UPath, replaces: Sequence[str], inputs: Iterable[str]) -> None:
    earlier = {real_location(str(output / name)) for name in _within(owned_files(output), replaces)}
    if earlier and (both := earlier.intersection(map(real_location, inputs))):
        raise UserError(f"The output would replace the input {min(both)}.")


def publish(draft: UPath, output: UPath, replaces: Sequence[str]) -> None:
    """Move the draft into `output`, and remove our earlier files of the names in `replaces`.

    Those are top-level files and folders. `draft` is in a scratch folder of the job's own. A runner
    may call this again for the same job: after a kill, after the end, or at the same time.
    """
    waiting = set(file_sizes(draft))
    if not (record := _begin(draft.parent.name, waiting, output, replaces)):
        return
    waiting.intersection_update(record.files)
    # A step's record says that its files are whole, so it is the first to go and the last to come.
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        for names in (waiting - _step_records(waiting), _step_records(waiting)):
            list(threads.map(lambda name: move(draft / name, output / name), names))
    remove_files(output, record.stale)
    Outputs(files=sorted(set(record.files) - set(record.stale)), job=record.job).save(output)


def new_scratch(output: UPath) -> UPath:
    """A folder of one job's own. Its output waits there, in `DRAFT`."""
    scratch = output / f"{SCRATCH}{uuid.uuid4().hex[:8]}"
    make_folder(scratch)
    return scratch


def _begin(job: str, new: set[str], output: UPath, replaces: Sequence[str]) -> Outputs | None:
    """Remove the earlier job's step record and put the new files on ours, unless that is done."""
    needed = sorted(new | _folders_of(new))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        found = set(compress(needed, threads.map(partial(_is_in_the_way, output, new), needed)))
    generations = {name: generation_of(output / name) for name in _step_records(found & new)}
    # Read last: unless it names this job, no other call had moved a file while we looked.
    record = Outputs.find(output)
    if record and record.job == job:
        return record
    if not new:
        return None
    owned = set(record.files) if record else listed_by_steps(output)
    if foreign := found - owned:
        raise UserError(
            f"{output / min(foreign)} is not on record as written by babyweight, so it is not "
            "replaced. Move it away, or choose another output."
        )
    if owned and not record:  # Only the step records list them, and one is about to go.
        Outputs(files=sorted(owned)).save(output)
    stale = _within(owned, replaces) - new
    remove_files(output, _step_records(stale))
    for name, generation in generations.items():
        remove_generation(output / name, generation)
    return Outputs(files=sorted(owned | new), job=job, stale=sorted(stale)).save(output)


def _step_records(names: set[str]) -> set[str]:
    return {name for name in names if "/" not in name}


def _folders_of(files: set[str]) -> set[str]:
    return {str(parent) for name in files for parent in PurePosixPath(name).parents[:-1]}


def _is_in_the_way(output: UPath, files: set[str], name: str) -> bool:
    return (output / name).exists() if name in files else (output / name).is_file()


def _within(files: set[str], tops: Sequence[str]) -> set[str]:
    return {name for name in files if name.partition("/")[0] in tops}
