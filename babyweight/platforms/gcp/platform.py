"""The Google Cloud platform."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from google.api_core import exceptions

from babyweight.errors import BabyweightError, UserError
from babyweight.platforms.gcp.clients import TRANSIENT_ERRORS, Clients
from babyweight.platforms.gcp.custom_jobs import CustomJobs
from babyweight.platforms.gcp.dataflow import DataflowJobs
from babyweight.platforms.gcp.endpoint import VertexEndpoint
from babyweight.platforms.gcp.inspections import inspections
from babyweight.platforms.gcp.lease import lease
from babyweight.platforms.gcp.names import Names
from babyweight.platforms.gcp.registry import ModelRegistry
from babyweight.platforms.interface import Inspection, Job, JobState, JobStep, Resource, Telemetry
from babyweight.runs.home import Home
from babyweight.runs.records.run import JobError, JobRecord
from babyweight.settings import Settings
from babyweight.storage import locate
from babyweight.worker_errors import user_error_in

Service = DataflowJobs | CustomJobs

_CANCEL_SECONDS = 15 * 60  # A Flex Template's launcher may take 12 minutes.
_LAUNCH_TRIES = 5

log = logging.getLogger(__name__)


class GoogleCloudPlatform:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        self.settings = settings
        self._clients = clients
        self.credentials: Any = clients.credentials
        self.home = Home(locate(settings.home_or_default, self.credentials))
        self._registry = ModelRegistry(settings, clients, self.home)
        self.endpoint = VertexEndpoint(settings, clients, self._registry)
        self._dataflow = DataflowJobs(settings, clients, self.home)
        self._custom_jobs = CustomJobs(settings, clients, self.home)

    def telemetry(self) -> Telemetry:
        from babyweight.platforms.gcp.telemetry import VertexTelemetry  # Slow to import.

        return VertexTelemetry(self.settings, self.credentials, self.endpoint)

    def advance(self, run: str, step: JobStep, attempt: int) -> Job:
        on_dataflow = step in (JobStep.PREPROCESS, JobStep.SCORE)
        service = self._dataflow if on_dataflow else self._custom_jobs
        try:
            job = service.get(self._job_of_attempt(service, run, step, attempt))
        except TRANSIENT_ERRORS as error:
            log.warning("No clear answer about the %s job, so it is asked again: %s", step, error)
            return Job(JobState.RUNNING)
        except (exceptions.InvalidArgument, exceptions.Forbidden) as error:
            raise UserError(f"Google Cloud refused the {step} job: {error.message}") from None
        if not on_dataflow or job.state != JobState.FAILED:
            return job
        # Dataflow's workers run after the launcher has exited, and cannot leave the record.
        if refusal := user_error_in(job.detail):
            JobError(reason=str(refusal)).save(self.home.job_folder(run))
            return job
        if kept := self._dataflow.keep_launcher_log(run, job):
            return replace(job, detail=f"{job.detail} The launcher's log is {kept}")
        return job

    def check_source(self, name: str) -> None:
        if "://" not in name:
            raise UserError(f"Dataflow cannot read or write {name}. Use gs:// or bq://.")

    def cancel_jobs(self, run: str) -> None:
        for job in list(self._active_jobs(run)):
            log.info("Cancelling %s", job.description)
            job.delete()

    def lock(self) -> AbstractContextManager[Callable[[], None]]:
        bucket, _, name = self.home.lock.path.partition("/")
        return lease(self._clients.storage.bucket(bucket), name, self.settings.lease_seconds)

    def inspections(self) -> Iterator[Inspection]:
        yield from inspections(Names(self.settings), self._clients)
        yield Inspection("Dataflow", self._dataflow.active)
        yield Inspection("Vertex AI", self._custom_jobs.active)

    def resources(self) -> Iterator[Resource]:
        names = Names(self.settings)
        yield from self._active_jobs()
        if self.endpoint.exists():
            deployed = len(self.endpoint.traffic())
            yield Resource(f"{names.endpoint} and its {deployed} deployments", self.endpoint.delete)
        if versions := self._registry.versions():
            yield Resource(f"{names.model} and its {len(versions)} versions", self._registry.delete)

    def _job_of_attempt(self, service: Service, run: str, step: JobStep, attempt: int) -> str:
        manifest = self.home.job_manifest(run)
        watched = {job.attempt: job.id for job in manifest.jobs if job.step == step}
        if attempt in watched:
            return watched[attempt]
        job = self._attach_or_launch(service, run, step, known=set(watched.values()))
        log.info("Watching %s", job.link)
        manifest.jobs.append(JobRecord(step=step, attempt=attempt, id=job.id, link=job.link))
        manifest.save(self.home.job_folder(run))
        return job.id

    def _attach_or_launch(self, service: Service, run: str, step: JobStep, known: set[str]) -> Job:
        """Attach to a job that is still running, or that no attempt knows of."""
        tries = 0
        while True:
            try:
                found = service.find(run, step)
                open_jobs = (j for j in found if j.state == JobState.RUNNING or j.id not in known)
                return next(open_jobs, None) or service.launch(run, step)
            except (*TRANSIENT_ERRORS, exceptions.AlreadyExists) as error:
                # A launch may have gone through although its reply did not. The next try finds it.
                if (tries := tries + 1) == _LAUNCH_TRIES:
                    refusal = f"Google Cloud did not start the {step} job: {error}"
                    raise BabyweightError(refusal) from None
                log.warning("The %s job has not started, so it is tried again: %s", step, error)
                time.sleep(self.settings.poll_seconds)

    def _active_jobs(self, run: str | None = None) -> Iterator[Resource]:
        for service in (self._dataflow, self._custom_jobs):
            for job in service.active(run):
                yield Resource(
                    f"the running job {job.link}", partial(self._cancel, service, job.id)
                )

    def _cancel(self, service: Service, job_id: str) -> None:
        deadline, accepted = time.monotonic() + _CANCEL_SECONDS, False
        while (job := service.get(job_id)).state == JobState.RUNNING:
            if time.monotonic() > deadline:
                raise BabyweightError(f"The job {job.link} does not stop.")
            # Dataflow refuses while a job is starting, and both services do once it has ended.
            with suppress(exceptions.FailedPrecondition):
                if not accepted:
                    service.cancel(job_id)
                    accepted = True
            time.sleep(self.settings.poll_seconds)
