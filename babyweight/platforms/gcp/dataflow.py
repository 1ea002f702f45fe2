"""Preprocessing and scoring, as Dataflow Flex Template jobs."""

import json
import re

from google.cloud import dataflow_v1beta3 as api
from upath import UPath

from babyweight.platforms.gcp.clients import ONCE, REPEATABLE, Clients
from babyweight.platforms.gcp.names import CONSOLE, Names
from babyweight.platforms.interface import Job, JobState, JobStep
from babyweight.runs.home import DATAFLOW, LAUNCHER_LOG, RUN_ID, SCORING_ID, TEMPLATE, Home
from babyweight.settings import Settings
from babyweight.storage import read_if_there, write_atomically
from babyweight.worker_errors import user_error_in

# Any other state is not final. That includes STOPPED, which means "not yet started".
_FINAL_STATES = {
    api.JobState.JOB_STATE_DONE: JobState.SUCCEEDED,
    api.JobState.JOB_STATE_FAILED: JobState.FAILED,
    api.JobState.JOB_STATE_CANCELLED: JobState.CANCELLED,
    api.JobState.JOB_STATE_DRAINED: JobState.CANCELLED,
    api.JobState.JOB_STATE_UPDATED: JobState.CANCELLED,
}
_DISK_GB = 50  # Room for the image, which holds TensorFlow.
_STAGING = f"{DATAFLOW}/staging"
_FRAMES = re.compile(r"Traceback \(most recent call last\):\n(?:[ \t].*\n)*")


class DataflowJobs:
    def __init__(self, settings: Settings, clients: Clients, home: Home) -> None:
        self._settings = settings
        self._clients = clients
        self._home = home
        self._where = {"project_id": settings.project, "location": settings.region}

    def launch(self, run: str, step: JobStep) -> Job:
        settings, folder = self._settings, self._home.job_folder(run)
        names = Names(settings, self._home.job_manifest(run).code)
        parameters = {"step": step.value, "run_location": str(folder), "sdk_location": "container"}
        described = [{"name": name, "label": name, "helpText": name} for name in parameters]
        template = {
            "image": names.ml_image,
            "sdkInfo": {"language": "PYTHON"},
            "metadata": {"name": settings.deployment, "parameters": described},
        }
        write_atomically(folder / TEMPLATE, json.dumps(template).encode())
        environment = api.FlexTemplateRuntimeEnvironment(
            service_account_email=names.job_account,
            machine_type=settings.worker_machine,
            # The launcher has 12 minutes, and pulling the image counts.
            launcher_machine_type=settings.worker_machine,
            max_workers=settings.max_workers,
            subnetwork=settings.subnetwork,
            ip_configuration="WORKER_IP_PRIVATE" if settings.subnetwork else None,
            disk_size_gb=_DISK_GB,
            temp_location=str(folder / DATAFLOW / "temp"),
            staging_location=str(folder / _STAGING),
            additional_user_labels=names.labels(run=run, step=step),
            additional_experiments=[
                f"max_workflow_runtime_walltime_seconds={round(settings.job_minutes * 60)}"
            ],
        )
        # The name is the same on every attempt: Dataflow allows one active job of a name.
        launch = api.LaunchFlexTemplateParameter(
            job_name=self._job_name(run),
            container_spec_gcs_path=str(folder / TEMPLATE),
            # As in Google's sample of one image for the launcher and the workers.
            parameters=parameters | {"sdk_container_image": names.ml_image},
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
        ours = re.compile(self._job_name(run or f"({RUN_ID.pattern}|{SCORING_ID.pattern})"))
        request = {**self._where, "filter": api.ListJobsRequest.Filter.ACTIVE}
        listed = self._clients.dataflow_jobs.list_jobs(request, **REPEATABLE)
        return [self._job(job) for job in listed if ours.fullmatch(job.name)]

    def cancel(self, job_id: str) -> None:
        change = api.Job(requested_state=api.JobState.JOB_STATE_CANCELLED)
        request = {**self._where, "job_id": job_id, "job": change}
        self._clients.dataflow_jobs.update_job(request, **REPEATABLE)

    def keep_launcher_log(self, run: str, job: Job) -> UPath | None:
        """Copy it out of the staging folder, which is deleted."""
        folder = self._home.job_folder(run)
        printed = read_if_there(folder / _STAGING / "template_launches" / job.id / "console_logs")
        if printed is None:
            return None
        write_atomically(folder / LAUNCHER_LOG, printed)
        return folder / LAUNCHER_LOG

    def _job_name(self, run: str) -> str:
        return f"{self._settings.deployment}-{run}"

    def _errors(self, job_id: str) -> str:
        importance = api.JobMessageImportance.JOB_MESSAGE_ERROR
        request = {**self._where, "job_id": job_id, "minimum_importance": importance}
        messages = self._clients.dataflow_messages.list_job_messages(request, **REPEATABLE)
        causes = dict.fromkeys(_cause(message.message_text) for message in messages)
        return next(filter(user_error_in, causes), " ".join(causes)[:2000])

    def _job(self, job: api.Job, errors: str = "") -> Job:
        region, project = self._settings.region, self._settings.project
        return Job(
            state=_FINAL_STATES.get(job.current_state, JobState.RUNNING),
            id=job.id,
            link=f"{CONSOLE}/dataflow/jobs/{region}/{job.id}?project={project}",
            detail=errors or api.JobState(job.current_state).name,
        )


def _cause(message: str) -> str:
    """What follows the last traceback's frames. Runner v2 adds its own frames after that."""
    return _FRAMES.split(message)[-1].partition("\npassed through:")[0].strip()
