"""The first step: put the run on record, fix its settings, and see whether it is needed at all."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from babyweight.errors import DamageError, UserError
from babyweight.platforms.interface import Platform
from babyweight.release.cleanup import is_abandoned, unfinished
from babyweight.release.maintenance import recover_and_repair
from babyweight.release.rollout import live_run
from babyweight.report.page import update_overview, write_report
from babyweight.runs.deletion import delete_results
from babyweight.runs.home import REPORT
from babyweight.runs.ledger import TORN_DOWN
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.run import Manifest, Outcome, Verdict
from babyweight.runs.records.scores import Evaluated
from babyweight.settings import Settings
from babyweight.storage import remove
from babyweight.workflow.inputs import copy_problem_files, describe_run
from babyweight.workflow.naming import name_run
from babyweight.workflow.skipping import lacking_a_source, reason_to_skip
from babyweight.workflow.steps import Run

_CLOCK_SLACK = timedelta(hours=1)
_RUNS_SEARCHED = 30
_START_AGAIN = "Clear all of its tasks, or start a new run."

log = logging.getLogger(__name__)


def begin(platform: Platform, key: str, date: datetime, by: str) -> Run:
    """Put a run on record before anything can fail."""
    date = date.astimezone(UTC)
    if date > datetime.now(UTC) + _CLOCK_SLACK:
        raise UserError(f"{date:%Y-%m-%d %H:%M} is in the future: it would block later releases.")
    run = Run(platform, name_run(platform.home, key, date))
    if not Manifest.is_in(run.folder):
        Manifest.unplanned(run.id, date, by).save(run.folder)
    return run


def plan(platform: Platform, settings: Settings, key: str, date: datetime, by: str = "") -> str:
    run = begin(platform, key, date, by)
    plan_run(run, lambda: settings)
    return run.id


def plan_run(run: Run, read_settings: Callable[[], Settings], from_start: bool = True) -> None:
    """A run that was planned before takes up changed inputs only if it is redone `from_start`."""
    home, decision = run.platform.home, run.decision
    if run.is_settled and not (from_start and decision and decision.outcome == Outcome.SKIPPED):
        log.info("Run %s has been decided. To train again, start a new run.", run.id)
        return
    earlier = home.describe(run.id)
    going_on = earlier.planned and not from_start
    if going_on and run.is_torn_down:
        raise UserError(f"{TORN_DOWN} {_START_AGAIN}")
    if going_on and not earlier.recipe and not Evaluated.is_in(run.folder):
        raise UserError(f"The run was planned by an earlier version. {_START_AGAIN}")
    _reopen(run, earlier, going_on)
    try:
        with run.recording_failure():
            recover_and_repair(run.platform)  # Also on a day when the run goes on to be skipped.
            _finish_abandoned_runs(run.platform)
            if going_on:
                log.info("Run %s keeps its inputs. To take up changes, clear all tasks.", run.id)
            else:
                _take_inputs(run, read_settings(), earlier)
    finally:
        if Verdict.is_in(run.folder):
            write_report(home, run.id)
        else:
            update_overview(home, [run.id])


def _reopen(run: Run, manifest: Manifest, going_on: bool) -> None:
    """Mark the run as in progress again, which `prune` and `teardown` go by."""
    manifest.started = datetime.now(UTC)
    manifest.save(run.folder)
    remove(run.folder / REPORT)
    if going_on and (failure := Verdict.find_intact(run.folder)):
        failure.model_copy(update={"provisional": True}).save(run.folder)
    else:
        remove(run.folder / Verdict.filename)


def _finish_abandoned_runs(platform: Platform) -> None:
    """Finish those that a power cut left open, with no process alive to finish them."""
    for manifest in filter(is_abandoned, unfinished(platform.home, _RUNS_SEARCHED)):
        try:
            Run(platform, manifest.run).finish()
        except DamageError as error:
            log.warning("Run %s is left unfinished: %s", manifest.run, error)


def _take_inputs(run: Run, settings: Settings, earlier: Manifest) -> None:
    platform, home = run.platform, run.platform.home
    if not earlier.planned:
        earlier.source = settings.source or ""
        earlier.save(run.folder)
    manifest = describe_run(platform, settings, run.id, earlier.as_of)
    _refuse_another_problem(platform, manifest)
    if (earlier.fingerprint, earlier.reference) == (manifest.fingerprint, manifest.reference):
        manifest.previous = earlier.previous
    elif Preprocessed.is_in(run.folder) or earlier.planned:
        platform.cancel_jobs(run.id)
        platform.endpoint.unregister(run.id)
        delete_results(home, run.id)
        manifest = describe_run(platform, settings, run.id, earlier.as_of)
    kept = {"started": earlier.started, "by": earlier.by, "jobs": earlier.jobs}
    manifest = manifest.model_copy(update=kept | {"force": settings.force})
    skipped = lacking_a_source(platform, settings, manifest) or reason_to_skip(platform, manifest)
    if run.is_torn_down:
        raise UserError(TORN_DOWN)
    if not skipped:
        copy_problem_files(settings, run.folder)
    manifest.save(run.folder)
    if skipped:
        skipped.save(run.folder)


def _refuse_another_problem(platform: Platform, manifest: Manifest) -> None:
    home, ours = platform.home, manifest.problem.target.name
    for run in filter(None, (live_run(platform), *home.runs())):
        if run != manifest.run and (data := Preprocessed.find_intact(home.run(run))):
            if data.problem.target.name != ours:
                raise UserError(
                    f"The runs in {home.folder} predict {data.problem.target.name}, not {ours}. "
                    "Give this problem a home of its own, with --home or the setting `home`."
                )
            return
