"""Vertex AI custom jobs: the container's command really runs."""

import threading

from google.api_core.exceptions import FailedPrecondition
from google.cloud.aiplatform_v1 import types
from google.protobuf.empty_pb2 import Empty
from google.rpc import code_pb2

from . import rules
from .containers import Ending
from .rules import now, require
from .servers import rpc
from .vertex_base import VertexService, new_id

SERVICE = "google.cloud.aiplatform.v1.JobService"
State = types.JobState
TERMINAL = {State.JOB_STATE_SUCCEEDED, State.JOB_STATE_FAILED, State.JOB_STATE_CANCELLED}
OUTPUTS = {
    "AIP_MODEL_DIR": "model",
    "AIP_CHECKPOINT_DIR": "checkpoints",
    "AIP_TENSORBOARD_LOG_DIR": "logs",
}


class Jobs(VertexService):
    def __init__(self, cloud):
        super().__init__(cloud)
        self.jobs = []
        self.scripts = []
        self._cancelled = {}

    def active(self):
        return [job for job in self.jobs if job.state not in TERMINAL]

    @rpc(SERVICE, types.CreateCustomJobRequest)
    def create_custom_job(self, request):
        job = request.custom_job
        job.name = f"{self.canonical(request.parent)}/customJobs/{new_id()}"
        _validate(job)
        job.state, job.create_time, job.update_time = State.JOB_STATE_PENDING, now(), now()
        self._cancelled[job.name] = threading.Event()
        self.jobs.append(job)
        script = self.scripts.pop(0) if self.scripts else None
        self.cloud.containers.background(self._lifecycle, job, script)
        return job

    @rpc(SERVICE, types.GetCustomJobRequest)
    def get_custom_job(self, request):
        return self.find(self.jobs, request.name, "customJobs")

    @rpc(SERVICE, types.ListCustomJobsRequest)
    def list_custom_jobs(self, request):
        self.canonical(request.parent)
        jobs = rules.filtered(self.jobs[::-1], request.filter, ("display_name", "state"))
        jobs, token = rules.page(jobs, request)
        return types.ListCustomJobsResponse(custom_jobs=jobs, next_page_token=token)

    @rpc(SERVICE, types.CancelCustomJobRequest)
    def cancel_custom_job(self, request):
        job = self.get_custom_job(request)
        require(job.state not in TERMINAL, f"The job is in {job.state.name}.", FailedPrecondition)
        job.state = State.JOB_STATE_CANCELLING
        self._cancelled[job.name].set()
        return Empty()

    @rpc(SERVICE, types.DeleteCustomJobRequest)
    def delete_custom_job(self, request):
        job = self.get_custom_job(request)
        require(job.state in TERMINAL, f"The job is in {job.state.name}.", FailedPrecondition)
        self.jobs.remove(job)
        return self.cloud.vertex.operations.brief(self.parent, types.DeleteOperationMetadata())

    def _lifecycle(self, job, script):
        self.cloud.containers.pause(0.05)
        with self.cloud.lock:
            if job.state == State.JOB_STATE_PENDING:
                job.state, job.start_time = State.JOB_STATE_RUNNING, now()
        ending = self._run(job, script)
        if ending.how in ("cancel", "timeout"):
            with self.cloud.lock:
                job.state = State.JOB_STATE_CANCELLING
            self.cloud.containers.pause()
        with self.cloud.lock:
            job.end_time = job.update_time = now()
            if ending.how == "succeed":
                job.state = State.JOB_STATE_SUCCEEDED
            elif ending.how in ("cancel", "timeout"):
                job.error = {"code": code_pb2.CANCELLED, "message": "CANCELED"}
                job.state = State.JOB_STATE_CANCELLED
            else:
                # The container's output goes to Cloud Logging, not into the error.
                exited = (
                    f"The replica workerpool0-0 exited with a non-zero status of {ending.status}."
                )
                message = ending.output if ending.status is None else exited
                job.error = {"code": code_pb2.INVALID_ARGUMENT, "message": message}
                job.state = State.JOB_STATE_FAILED

    def _run(self, job, script):
        spec = job.job_spec.worker_pool_specs[0].container_spec
        image = self.cloud.images.get(spec.image_uri)
        if not image and not script:
            return Ending("fail", None, f"The image {spec.image_uri} is not found.")
        variables = {
            "CLOUD_ML_JOB_ID": job.name.rpartition("/")[2],
            "CLOUD_ML_PROJECT_ID": rules.PROJECT_NUMBER,
            "CLOUD_ML_REGION": self.cloud.region,
        }
        if base := job.job_spec.base_output_directory.output_uri_prefix.rstrip("/"):
            variables |= {name: f"{base}/{folder}/" for name, folder in OUTPUTS.items()}
        variables |= {variable.name: variable.value for variable in spec.env}
        command = image.command(spec, variables) if image else []
        if not command and not script:
            return Ending("fail", None, "Neither the job nor the image has a command.")
        timeout = job.job_spec.scheduling.timeout
        seconds = timeout.total_seconds() if timeout else None
        cancelled = self._cancelled[job.name]
        return self.cloud.containers.run_job(image, command, variables, script, cancelled, seconds)


def _validate(job):
    rules.check_display_name(job.display_name)
    rules.check_labels(job.labels)
    spec = job.job_spec
    require(len(spec.worker_pool_specs) == 1, "The fake runs exactly one worker pool.")
    pool = spec.worker_pool_specs[0]
    require(pool.replica_count == 1, "The first worker pool must have exactly one replica.")
    require(pool.machine_spec.machine_type, "machine_spec.machine_type is required.")
    require(pool.container_spec.image_uri, "container_spec.image_uri is required.")
    require(len(pool.container_spec.env) <= 100, "There can be at most 100 variables.")
    for variable in pool.container_spec.env:
        rules.check_format("Variable", variable.name, r"[A-Za-z_]\w*")
        require(variable.value, f"The variable {variable.name} needs a value.")
    rules.check_format("service_account", spec.service_account, r"(.+@.+)?")
    rules.check_format("network", spec.network, r"(projects/\d+/global/networks/[^/]+)?")
    output = spec.base_output_directory.output_uri_prefix
    rules.check_format("output_uri_prefix", output, r"(gs://.+)?")
