"""What `teardown` stops and deletes. It needs no record to be readable."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from upath import UPath

from babyweight.errors import DamageError
from babyweight.platforms.interface import Platform, Resource
from babyweight.release.cleanup import unfinished
from babyweight.report.page import update_reports, write_report
from babyweight.runs.deletion import delete_registered, delete_run, delete_scratch, registered_files
from babyweight.runs.home import REGISTRY, RUN_ID, RUNS, SPARES, Home
from babyweight.runs.ledger import TORN_DOWN, Action, Event, Ledger
from babyweight.runs.records.data import Acceptances
from babyweight.runs.records.monitoring import monitoring_files
from babyweight.runs.records.run import Outcome, Verdict
from babyweight.storage import file_sizes, remove_files
from babyweight.workflow.scoring import scorings_to_tear_down

_HOME_RECORDS = (Acceptances.filename, f"{SPARES}/{Ledger.filename}", Ledger.filename)

log = logging.getLogger(__name__)


def resources_to_delete(platform: Platform, with_runs: bool) -> Iterator[Resource]:
    home = platform.home
    for manifest in unfinished(home):
        description = f"what run {manifest.run} has in progress"
        yield Resource(description, partial(_stop, platform, manifest.run))
    yield from scorings_to_tear_down(platform, with_runs)
    yield from platform.resources()
    if registered := list(_registered(home)):
        description = f"the models in {home.folder / REGISTRY}"
        yield Resource(description, partial(_for_each, delete_registered, home, registered))
    if with_runs and (runs := sorted({*home.runs(), *_runs_in(home.folder / SPARES)})):
        description = f"the runs in {home.folder / RUNS}"
        yield Resource(description, partial(_for_each, delete_run, home, runs))
    if with_runs and (monitored := monitoring_files(home.folder)):
        description = f"the records of monitoring in {home.folder}"
        yield Resource(description, partial(remove_files, home.folder, monitored))
    if with_runs and any((home.folder / name).exists() for name in _HOME_RECORDS):
        description = f"the record of releases in {home.folder}"
        yield Resource(description, partial(remove_files, home.folder, _HOME_RECORDS))


def tear_down(platform: Platform, with_runs: bool, by: str) -> list[Resource]:
    home = platform.home
    if not any(resources_to_delete(platform, with_runs)):
        return []
    with platform.lock():
        platform.endpoint.settle()
        with suppress(OSError):  # A full disk must not keep anyone from emptying it.
            _put_on_record(platform, by)
        resources = list(resources_to_delete(platform, with_runs))
        for resource in resources:
            resource.delete()
    update_reports(home)
    for folder in (REGISTRY, RUNS) if with_runs else (REGISTRY,):
        if left := list(file_sizes(home.folder / folder)):
            where = home.folder / folder
            log.warning("Kept %d files in %s that are not on record: %s", len(left), where, left[0])
    return resources


def _put_on_record(platform: Platform, by: str) -> None:
    """Record the teardown first, so that a run in progress takes no further step."""
    home = platform.home
    try:
        ledger = Ledger.of(home)
    except DamageError:
        return  # No run gets anywhere until it has been restored.
    event = Event(action=Action.TORN_DOWN, reason="", by=by, at=datetime.now(UTC))
    changes = {"events": [*ledger.events, event], "restore": None, "standby": None}
    ledger.model_copy(update=changes).store(home)


def _stop(platform: Platform, run: str) -> None:
    folder = platform.home.run(run)
    if Ledger.or_empty(platform.home).has_released(run):
        verdict = Verdict(outcome=Outcome.RELEASED, reason="It served until a teardown.")
    else:
        verdict = Verdict(outcome=Outcome.FAILED, reason=TORN_DOWN)
    with suppress(OSError):
        verdict.save(folder)
        write_report(platform.home, run)
    platform.cancel_jobs(run)
    delete_scratch(folder)


def _runs_in(folder: UPath) -> list[str]:
    return sorted(filter(RUN_ID.fullmatch, {name.split("/")[0] for name in file_sizes(folder)}))


def _registered(home: Home) -> Iterator[str]:
    for run in _runs_in(home.folder / REGISTRY):
        if any((home.folder / name).exists() for name in registered_files(home, run)):
            yield run


def _for_each(delete: Callable[[Home, str], None], home: Home, runs: list[str]) -> None:
    for run in runs:
        delete(home, run)
