"""The steps after planning, as the orchestrator sees them. Each is safe to run again."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from upath import UPath

from babyweight.errors import BabyweightError, UserError, user_error_in
from babyweight.platforms.interface import JobState, JobStep, Platform
from babyweight.release.data_checks import check_run_data
from babyweight.release.decisions import release
from babyweight.release.rollout import recover_if_needed
from babyweight.report.page import write_report
from babyweight.runs.home import SCRATCH, is_complete, load_complete
from babyweight.runs.ledger import Ledger
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.model import Trained, Validated
from babyweight.runs.records.run import Outcome, Refusal, Verdict
from babyweight.runs.records.scores import Evaluated
from babyweight.runs.records.stored import StepRecord
from babyweight.storage import remove
from babyweight.workflow.skipping import reason_to_skip

_RECORDS: dict[JobStep, type[StepRecord]] = {
    JobStep.PREPROCESS: Preprocessed,
    JobStep.TRAIN: Trained,
    JobStep.VALIDATE: Validated,
    JobStep.EVALUATE: Evaluated,
}


@dataclass(frozen=True)
class Run:
    platform: Platform
    id: str

    @property
    def folder(self) -> UPath:
        return self.platform.home.run(self.id)

    @property
    def decision(self) -> Verdict | None:
        """The verdict, unless there is none or it is a failure that another attempt may undo."""
        verdict = Verdict.find(self.folder)
        return verdict if verdict and verdict.outcome != Outcome.FAILED else None

    def advance_job(self, step: JobStep, attempt: int) -> bool:
        """Start the step's job, or look in on it. True once it has succeeded."""
        with self._recording_failure():
            jobs = self.platform.home.manifest(self.id).jobs
            if not any(job.step == step and job.attempt == attempt for job in jobs):
                if self.decision or is_complete(self.folder, _RECORDS[step]):
                    return True
                self._forget_after(step)
            job = self.platform.advance(self.id, step, attempt)
            if job.state in (JobState.RUNNING, JobState.SUCCEEDED):
                return job.state == JobState.SUCCEEDED
            if refusal := Refusal.find(self.folder):
                remove(self.folder / Refusal.filename)
                raise UserError(refusal.reason)
            if from_worker := user_error_in(job.detail):
                raise from_worker
            if job.state == JobState.CANCELLED:
                # By a person or by its time limit. Either way, starting it again would be wrong.
                raise UserError(f"The {step} job was cancelled ({job.detail}): {job.link}")
            raise BabyweightError(f"The {step} job failed: {job.detail} {job.link}".strip())

    def has_artifacts(self) -> bool:
        return self.decision is not None or is_complete(self.folder, Preprocessed)

    def require_artifacts(self) -> Preprocessed:
        with self._recording_failure():
            return load_complete(self.folder, Preprocessed)

    def check_data(self) -> None:
        if self.decision:
            return
        self.require_artifacts()
        with self._recording_failure():
            check_run_data(self.platform.home, self.id)
            if skipped := reason_to_skip(self.platform, self.platform.home.manifest(self.id)):
                skipped.save(self.folder)

    def deploy(self) -> Verdict:
        with self._recording_failure():
            return self.decision or release(self.platform, self.id).save(self.folder)

    def finish(self) -> Verdict:
        """However the run ended: leave nothing running or half released, and write the report."""
        if Ledger.of(self.platform.home).has_released(self.id):
            self.deploy()  # It only writes the verdict, in case a kill came just before that.
        reason = "The run was stopped, or timed out, before it finished."
        verdict = Verdict.find(self.folder) or self._fail(reason)
        try:
            if verdict.outcome == Outcome.FAILED:
                self.platform.cancel_jobs(self.id)
            recover_if_needed(self.platform)
            for left_by_a_failed_job in self.folder.glob(f"{SCRATCH}*"):
                remove(left_by_a_failed_job)
        finally:
            write_report(self.platform.home, self.id)
        return verdict

    def _forget_after(self, step: JobStep) -> None:
        """What later steps found no longer holds once this one is redone. Nor does a failure."""
        steps = list(_RECORDS)
        for later in steps[steps.index(step) + 1 :]:
            remove(self.folder / _RECORDS[later].filename)
        remove(self.folder / Verdict.filename)

    def _fail(self, reason: str) -> Verdict:
        return Verdict(outcome=Outcome.FAILED, reason=reason).save(self.folder)

    @contextmanager
    def _recording_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self.decision:
                self._fail(str(error) or repr(error))
            raise
