"""The steps after planning, as the orchestrator sees them. Each is safe to run again."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from upath import UPath

from babyweight.errors import STOPPED, UserError, explained
from babyweight.platforms.interface import JobState, JobStep, Platform
from babyweight.release.cleanup import prune_after
from babyweight.release.data_checks import check_run_data
from babyweight.release.decisions import release
from babyweight.release.gate import judge_run
from babyweight.release.rollout import recover_if_needed
from babyweight.report.page import write_report
from babyweight.runs.deletion import delete_deployable, delete_deployment_drafts, delete_scratch
from babyweight.runs.home import is_complete, load_complete
from babyweight.runs.ledger import TORN_DOWN, Ledger
from babyweight.runs.records.data import Preprocessed
from babyweight.runs.records.run import JobError, Manifest, Outcome, Verdict
from babyweight.storage import remove
from babyweight.workflow.jobs import JOBS
from babyweight.workflow.skipping import reason_to_skip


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
        verdict = Verdict.find_intact(self.folder)
        return verdict if verdict and verdict.outcome != Outcome.FAILED else None

    @property
    def is_settled(self) -> bool:
        """Whether its data and model must stay as they are."""
        return bool(self.decision) or self.id in Ledger.or_empty(self.platform.home).runs_ever_live

    @property
    def is_torn_down(self) -> bool:
        # The ledger first: a teardown deletes it after the run.
        ledger, manifest = Ledger.or_empty(self.platform.home), Manifest.find_intact(self.folder)
        return ledger.torn_down_since(manifest.started) if manifest else not self._exists

    def advance_job(self, step: JobStep, attempt: int) -> bool:
        """Start the step's job, or look in on it. True once it has succeeded."""
        if self.is_settled:
            return True
        with self.recording_failure():
            self._refuse_after_teardown()
            jobs = self.platform.home.manifest(self.id).jobs
            if not any(job.step == step and job.attempt == attempt for job in jobs):
                self._forget_failure()
                if is_complete(self.folder, JOBS[step].record):
                    return True
                self._forget_after(step)
            job = self.platform.advance(self.id, step, attempt)
            if job.state in (JobState.RUNNING, JobState.SUCCEEDED):
                return job.state == JobState.SUCCEEDED
            self._refuse_after_teardown()
            raise job.error(step, self.folder)

    def has_artifacts(self) -> bool:
        return self.is_settled or is_complete(self.folder, Preprocessed)

    def require_artifacts(self) -> Preprocessed:
        with self._step():
            return load_complete(self.folder, Preprocessed)

    def check_data(self) -> None:
        """Also ends the run as skipped, if its rows turn out to hold nothing new."""
        if self.is_settled:
            return
        self.require_artifacts()
        with self._step():
            check_run_data(self.platform.home, self.id)
            if skipped := reason_to_skip(self.platform, self.platform.home.manifest(self.id)):
                skipped.save(self.folder)

    def deploy(self) -> Verdict:
        if decided := self.decision:
            return decided
        if released := self._record_release():
            recover_if_needed(self.platform)
            return released
        with self._step():
            return release(self.platform, self.id, self._refuse_after_stop).save(self.folder)

    def finish(self) -> Verdict:
        """However the run ended: leave nothing running or half released, and write the report."""
        try:
            if not (self.decision or self._record_release()):
                self._stop()
            delete_scratch(self.folder)
            recover_if_needed(self.platform)
            prune_after(self.platform, self.id)
        finally:
            write_report(self.platform.home, self.id)
        return Verdict.find_intact(self.folder) or Verdict(outcome=Outcome.FAILED, reason=TORN_DOWN)

    @contextmanager
    def recording_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._fail(str(explained(error) or error) or repr(error), provisional=True)
            raise

    @property
    def _exists(self) -> bool:
        return Manifest.is_in(self.folder)

    @contextmanager
    def _step(self) -> Iterator[None]:
        with self.recording_failure():
            self._refuse_after_teardown()
            self._forget_failure()
            yield

    def _stop(self) -> None:
        earlier = Verdict.find_intact(self.folder)
        reason = earlier.reason if earlier else STOPPED
        self._fail(reason, provisional=False)  # A release that is under way sees this, and yields.
        self.platform.cancel_jobs(self.id)
        if not self._exists:
            return
        with self.platform.lock():  # Also waits for any teardown, which may delete the folder.
            delete_scratch(self.folder)
            delete_deployment_drafts(self.platform.home, self.id)
            if self._exists and not self._record_release():
                self._fail(reason, provisional=False)  # A full disk may have room by now.

    def _record_release(self) -> Verdict | None:
        """The verdict of a run that was killed between its release and writing that down."""
        if not Ledger.or_empty(self.platform.home).has_released(self.id):
            return None
        judged = judge_run(self.platform.home, self.id)
        return judged.model_copy(update={"outcome": Outcome.RELEASED}).save(self.folder)

    def _refuse_after_teardown(self) -> None:
        if self.is_torn_down:
            raise UserError(TORN_DOWN)

    def _refuse_after_stop(self) -> None:
        """A step begins by forgetting any failure, so a verdict now is someone else's."""
        self._refuse_after_teardown()
        if (verdict := Verdict.find_intact(self.folder)) and verdict.outcome == Outcome.FAILED:
            raise UserError(verdict.reason)

    def _forget_failure(self) -> None:
        if not self.decision:
            remove(self.folder / Verdict.filename)

    def _forget_after(self, step: JobStep) -> None:
        """Remove the later steps' records, which no longer hold once this step is redone."""
        steps = list(JOBS)
        if self.platform.home.spare(self.id).exists():  # Its deployment failed.
            self.platform.endpoint.unregister(self.id)
            delete_deployable(self.platform.home, self.id)
        for later in steps[steps.index(step) + 1 :]:
            remove(self.folder / JOBS[later].record.filename)
        remove(self.folder / JobError.filename)

    def _fail(self, reason: str, provisional: bool) -> None:
        """Record a failure, unless there is a final verdict or a teardown deleted the folder."""
        earlier = Verdict.find_intact(self.folder)
        if (earlier and not earlier.provisional) or self.is_torn_down:
            return
        failure = Verdict(outcome=Outcome.FAILED, reason=reason, provisional=provisional)
        with suppress(OSError):  # On a full disk, the first error is the one to tell.
            failure.save(self.folder)
