"""The first step: name the run, fix its settings, and see whether it is needed at all."""

from datetime import UTC, datetime, timedelta

from babyweight.errors import UserError
from babyweight.platforms.interface import Platform
from babyweight.release.rollout import recover_if_needed
from babyweight.report.page import write_report
from babyweight.runs.records.run import Manifest
from babyweight.settings import Settings
from babyweight.workflow.inputs import copy_problem_files, describe_run, digest
from babyweight.workflow.skipping import reason_to_skip

_CLOCK_SLACK = timedelta(hours=1)


def plan(platform: Platform, settings: Settings, key: str, date: datetime, by: str = "") -> str:
    """Make the run's folder. The same key and inputs give the same run again."""
    now = datetime.now(UTC)
    date = date.astimezone(UTC)
    if date > now + _CLOCK_SLACK:
        raise UserError(f"{date:%Y-%m-%d %H:%M} is in the future: it would block later releases.")
    recover_if_needed(platform)  # Also on a day when the run goes on to be skipped.
    manifest = describe_run(platform, settings, "", date)
    # A run is never redone in place: with other inputs, a cleared run gets a new folder.
    run = manifest.run = f"{date:%Y%m%d-%H%M%S}-{digest(key, manifest.fingerprint)[:6]}"
    folder = platform.home.run(run)
    if Manifest.find(folder):
        return run
    manifest.force, manifest.by = settings.force, by
    if skipped := reason_to_skip(platform, manifest):
        skipped.save(folder)
    else:
        copy_problem_files(settings, folder)
    manifest.save(folder)
    if skipped:
        write_report(platform.home, run)
    return run
