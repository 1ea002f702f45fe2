"""A whole run without Airflow, in the DAG's order."""

import getpass
import logging
import time
import uuid
from datetime import UTC, datetime

from babyweight.errors import BabyweightError
from babyweight.platforms.interface import JobStep, Platform
from babyweight.workflow.plan import plan
from babyweight.workflow.steps import Run

log = logging.getLogger(__name__)


def run_all(platform: Platform, date: datetime | None = None) -> Run:
    key, date = uuid.uuid4().hex, date or datetime.now(UTC)
    run = Run(platform, plan(platform, platform.settings, key, date, getpass.getuser()))
    if run.decision:
        return run
    try:
        _await_job(run, JobStep.PREPROCESS)
        run.check_data()
        _await_job(run, JobStep.TRAIN)
        _await_job(run, JobStep.VALIDATE)
        _await_job(run, JobStep.EVALUATE)
        run.deploy()
    finally:
        run.finish()
    return run


def _await_job(run: Run, step: JobStep) -> None:
    if run.decision:
        return
    log.info("Run %s: %s", run.id, step)
    settings = run.platform.settings
    deadline = time.monotonic() + settings.wait_seconds
    while not run.advance_job(step, attempt=1):
        if time.monotonic() > deadline:
            raise BabyweightError(f"The {step} job did not end in time.")
        time.sleep(settings.poll_seconds)
