"""Preprocessing, as a Dataflow Flex Template job."""

import json
import re

from google.cloud import dataflow_v1beta3 as api

from babyweight.platforms.gcp.clients import ONCE, REPEATABLE, Clients
from babyweight.platforms.gcp.names import CONSOLE, Names
from babyweight.platforms.interface import Job, JobState, JobStep
from babyweight.runs.home import DATAFLOW, RUN_ID, TEMPLATE, Home
from babyweight.settings import Settings
from babyweight.storage import write_atomically

# Any other state is not final. That includes STOPPED, which means "not yet started".
_FINAL_STATES = {
    api.JobState.JOB_STATE_DONE: JobState.SUCCEEDED,
    api.JobState.JOB_STATE_FAILED: JobState.FAILED,
    api.JobState.JOB_STATE_CANCELLED: JobState.CANCELLED,
    api.JobState.JOB_STATE_DRAINED: JobState.CANCELLED,
    api.JobState.JOB_STATE_UPDATED: JobState.CANCELLED,
}
_DISK_GB = 50  # Room for the image, which holds TensorFlow.


class DataflowJobs:
    def __init__(self, settings: Settings, clients: Clients, home: Home) -> None:
        self._settings = settings
        self._clients = clients
        self._home = home
        self._where = {"project_id": settings.project, "location": settings.region}

    def launch(self, run: str, step: JobStep) -> Job:
        settings, folder = self._settings, self._home.run(run)
        names = Names(settings, self._home.manifest(run).code)
        parameters = {"run_location": str(folder), "sdk_location": "container"}
        described = [{"name": name, "label": name, "helpText": name} for name in parameters]
        template = {
            "image": names.ml_image,
            "sdkInfo": {"language": "PYTHON"},
            "metadata": {"name": settings.deployment, "parameters": described},
        }
        write_atomically(folder / TEMPLATE, json.dumps(template).encode())
        environment = api.FlexTemplateRuntimeEnvironment(
            sdk_container_image=names.ml_image,
            service_account_email=names.job_account,
            machine_type=settings.worker_machine,
            # The launcher has 12 minutes, and pulling the image counts.
            launcher_machine_type=settings.worker_machine,
            max_workers=settings.max_workers,
            subnetwork=settings.subnetwork,
            ip_configuration="WORKER_IP_PRIVATE" if settings.subnetwork else None,
            disk_size_gb=_DISK_GB,
            temp_location=str(folder / DATAFLOW / "temp"),
            staging_location=str(folder / DATAFLOW / "staging"),
            additional_user_labels=names.labels(run=run, step=step),
            additional_experiments=[
                f"max_workflow_runtime_walltime_seconds={round(settings.job_minutes * 60)}"
            ],
        )
        # The name is the same on every attempt: Dataflow allows one active job of a name.
        launch = api.LaunchFlexTemplateParameter(
            job_name=self._job_name(run),
            container_spec_gcs_path=str(folder / TEMPLATE),
            parameters=parameters,
            environment=environment,
        )
        request = {**self._where, "launch_parameter": launch}
        return self._job(self._clients.flex_templates.launch_flex_template(request, **ONCE).job)

    def get(self, job_id: str) -> Job:
        request = {**self._where, "job_id": job_id}
        found = self._clients.dataflow_jobs.get_job(request, **REPEATABLE)
        failed = found.current_state == api.JobState.JOB_STATE_FAILED
        return self._job(found, self._errors(job_id) if failed else "")

    def find(self, run: str, step: JobStep) -> list[Job]:
        name = self._job_name(run)
        request = {**self._where, "name": name, "filter": api.ListJobsRequest.Filter.ALL}
        listed = self._clients.dataflow_jobs.list_jobs(request, **REPEATABLE)
        return [self._job(job) for job in listed if job.name == name]

    def active(self, run: str | None = None) -> list[Job]:
        ours = re.compile(self._job_name(run or RUN_ID.pattern))
        request = {**self._where, "filter": api.ListJobsRequest.Filter.ACTIVE}
        listed = self._clients.dataflow_jobs.list_jobs(request, **REPEATABLE)
        return [self._job(job) for job in listed if ours.fullmatch(job.name)]

    def cancel(self, job_id: str) -> None:
        change = api.Job(requested_state=api.JobState.JOB_STATE_CANCELLED)
        request = {**self._where, "job_id": job_id, "job": change}
        self._clients.dataflow_jobs.update_job(request, **REPEATABLE)

    def _job_name(self, run: str) -> str:
        return f"{self._settings.deployment}-{run}"

    def _errors(self, job_id: str) -> str:
        importance = api.JobMessageImportance.JOB_MESSAGE_ERROR
        request = {**self._where, "job_id": job_id, "minimum_importance": importance}
        messages = self._clients.dataflow_messages.list_job_messages(request, **REPEATABLE)
        # A worker's message is a traceback, whose last line is the cause.
        causes = (message.message_text.strip().rpartition("\n")[2] for message in messages)
        return " ".join(dict.fromkeys(causes))[:2000]

    def _job(self, job: api.Job, errors: str = "") -> Job:
        region, project = self._settings.region, self._settings.project
        return Job(
            state=_FINAL_STATES.get(job.current_state, JobState.RUNNING),
            id=job.id,
            link=f"{CONSOLE}/dataflow/jobs/{region}/{job.id}?project={project}",
            detail=errors or api.JobState(job.current_state).name,
        )
