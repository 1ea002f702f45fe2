"""Training, validation and evaluation, as Vertex AI custom jobs."""

from datetime import timedelta

from google.cloud import aiplatform_v1 as api

from babyweight.platforms.gcp.clients import ONCE, REPEATABLE, Clients
from babyweight.platforms.gcp.names import CONSOLE, Names
from babyweight.platforms.interface import Job, JobState, JobStep
from babyweight.runs.home import Home
from babyweight.settings import Settings

_FINAL_STATES = {
    api.JobState.JOB_STATE_SUCCEEDED: JobState.SUCCEEDED,
    api.JobState.JOB_STATE_FAILED: JobState.FAILED,
    api.JobState.JOB_STATE_EXPIRED: JobState.FAILED,
    api.JobState.JOB_STATE_PARTIALLY_SUCCEEDED: JobState.FAILED,
    api.JobState.JOB_STATE_CANCELLED: JobState.CANCELLED,
}


class CustomJobs:
    def __init__(self, settings: Settings, clients: Clients, home: Home) -> None:
        self._settings = settings
        self._clients = clients
        self._home = home
        self._names = Names(settings)

    def launch(self, run: str, step: JobStep) -> Job:
        settings, names = self._settings, Names(self._settings, self._home.manifest(run).code)
        pool = api.WorkerPoolSpec(
            replica_count=1,
            machine_spec=api.MachineSpec(machine_type=settings.training_machine),
            container_spec=api.ContainerSpec(
                image_uri=names.ml_image,
                command=["babyweight"],  # The image's entry point is Beam's worker.
                args=["step", step, f"--run_location={self._home.run(run)}"],
            ),
        )
        job = api.CustomJob(
            display_name=f"{settings.deployment}-{run}-{step}",
            labels=names.labels(run=run, step=step),
            job_spec=api.CustomJobSpec(
                worker_pool_specs=[pool],
                service_account=names.job_account,
                scheduling=api.Scheduling(timeout=timedelta(minutes=settings.job_minutes)),
            ),
        )
        client = self._clients.custom_jobs
        return self._job(client.create_custom_job(parent=names.parent, custom_job=job, **ONCE))

    def get(self, job_id: str) -> Job:
        client = self._clients.custom_jobs
        return self._job(client.get_custom_job(name=self._path(job_id), **REPEATABLE))

    def find(self, run: str, step: JobStep) -> list[Job]:
        return self._labelled(run=run, step=step)

    def active(self, run: str | None = None) -> list[Job]:
        jobs = self._labelled(run=run) if run else self._labelled()
        return [job for job in jobs if job.state == JobState.RUNNING]

    def cancel(self, job_id: str) -> None:
        self._clients.custom_jobs.cancel_custom_job(name=self._path(job_id), **REPEATABLE)

    def _labelled(self, **labels: str) -> list[Job]:
        request = {"parent": self._names.parent, "filter": self._names.label_filter(**labels)}
        return list(
            map(self._job, self._clients.custom_jobs.list_custom_jobs(request, **REPEATABLE))
        )

    def _path(self, job_id: str) -> str:
        return f"{self._names.parent}/customJobs/{job_id}"

    def _job(self, job: api.CustomJob) -> Job:
        job_id = job.name.rpartition("/")[2]
        region, project = self._settings.region, self._settings.project
        return Job(
            state=_FINAL_STATES.get(job.state, JobState.RUNNING),
            id=job_id,
            link=f"{CONSOLE}/vertex-ai/locations/{region}/training/{job_id}/cpu?project={project}",
            detail=job.error.message or api.JobState(job.state).name,
        )
