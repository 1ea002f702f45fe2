"""The first step: name the run, fix its settings, and see whether it is needed at all."""

from datetime import UTC, datetime, timedelta

from babyweight.errors import UserError
from babyweight.platforms.interface import Platform
from babyweight.release.rollout import live_run, recover_if_needed
from babyweight.report.page import write_report
from babyweight.runs.ledger import Ledger
from babyweight.runs.records.run import Manifest, Outcome, Verdict
from babyweight.runs.records.scores import Evaluated
from babyweight.settings import Settings
from babyweight.workflow.inputs import copy_problem_files, describe_run, digest

_CLOCK_SLACK = timedelta(hours=1)


def plan(platform: Platform, settings: Settings, key: str, date: datetime) -> str:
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
    same_as = (
        None if settings.force else _equivalent_run(platform, manifest.fingerprint, settings.deploy)
    )
    if same_as:
        reason = f"The source, the settings and the code are the same as in run {same_as}."
        Verdict(outcome=Outcome.SKIPPED, reason=reason, same_as=same_as).save(folder)
    else:
        copy_problem_files(settings, folder)
    manifest.save(folder)
    if same_as:
        write_report(platform.home, run)
    return run


def _equivalent_run(platform: Platform, fingerprint: str, deploy: bool) -> str | None:
    """The last run that reached a decision, if doing it again would reach the same one."""
    home = platform.home
    for latest in home.runs():
        verdict = Verdict.find(home.run(latest))
        if verdict and verdict.outcome != Outcome.FAILED:
            break
    else:
        return None
    run = verdict.same_as or latest
    manifest, verdict = Manifest.find(home.run(run)), Verdict.find(home.run(run))
    if not manifest or not verdict or manifest.fingerprint != fingerprint:
        return None
    live = live_run(platform)
    match verdict.outcome:
        case _ if not deploy or live == run:
            settled = True
        case Outcome.RELEASED:
            settled = live is not None  # Even after a rollback: it must not simply come back.
        case Outcome.REJECTED | Outcome.TIED:
            settled = Evaluated.load(home.run(run)).compared_with in (live, None)
        case Outcome.HELD:
            settled = Ledger.of(home).hold is not None
        case _:
            settled = False
    return run if settled else None
