"""Dataflow: a Flex Template's file writes a graph and exits, and workers then run that graph."""

import threading
import traceback

from google.api_core.exceptions import AlreadyExists, FailedPrecondition, NotFound
from google.cloud import dataflow_v1beta3 as types

from . import flex_template
from .containers import Ending
from .rules import check_project, now, page, require
from .servers import clone, rpc

JOBS = "google.dataflow.v1beta3.JobsV1Beta3"
State = types.JobState
Importance = types.JobMessageImportance
# For each ending, the state that the job passes through and the one it stays in.
ENDINGS = {
    "succeed": (None, State.JOB_STATE_DONE),
    "fail": (None, State.JOB_STATE_FAILED),
    "cancel": (State.JOB_STATE_CANCELLING, State.JOB_STATE_CANCELLED),
    "timeout": (State.JOB_STATE_CANCELLING, State.JOB_STATE_CANCELLED),
    "drain": (State.JOB_STATE_DRAINING, State.JOB_STATE_DRAINED),
}
TERMINAL = {last for _, last in ENDINGS.values()}
LAUNCH_FAILED = (
    "Error occurred in the launcher container: Template launch failed. See console logs."
)
# The enum's numbers are not in order of importance.
LEVELS = ["IMPORTANCE_UNKNOWN", "DEBUG", "DETAILED", "BASIC", "WARNING", "ERROR"]


class Dataflow:
    host = "dataflow.googleapis.com"

    def __init__(self, cloud):
        self.jobs = []
        self.launches = []  # the requests that made a job, in the same order
        self.after_job = None  # called with no arguments, between a success and DONE
        self.start_seconds = 0.1  # queued, then pending
        self.scripted_output = None  # what a failing job says, in place of its real output
        self.workers = 2
        self.repeat_bundles = False  # run each on every worker at once, and then again
        self.kept_attempt = 0  # of those; -1 is as if the earlier workers were lost
        self._runners = []
        self._cloud = cloud
        self._scripts = []
        self._cancelled = {}
        self._messages = {}

    def script(self, *endings):
        """Say how the next jobs end, in place of running them. None lets one run."""
        if unknown := set(endings) - {"succeed", "fail", "cancel", "drain", "hang", None}:
            raise ValueError(f"A Dataflow job cannot end with {unknown}")
        self._scripts += endings

    def active_jobs(self):
        return [job for job in self.jobs if job.current_state not in TERMINAL]

    def run_template(self, location, interruption=None):
        """Run the graph that DataflowRunner wrote for `--template_location`. Gives its Ending."""
        from .beam_runner import Runner  # Beam is slow to import, and most tests run no graph.

        if not self._cloud.local_path(location).is_file():
            return Ending("fail", output=f"Unable to open template file: {location}.")
        interruption = interruption or self._cloud.containers.interruption(threading.Event())
        self._runners.append(runner := Runner(self._cloud, location, interruption))
        return runner.run_to_end()

    def kill_workers(self):
        """Those of the latest job. Others take their place."""
        for worker in self._runners[-1].workers:
            worker.container.stop()

    @rpc("google.dataflow.v1beta3.FlexTemplatesService", types.LaunchFlexTemplateRequest)
    def launch_flex_template(self, request):
        require(request.location, "location is required.")
        launch = request.launch_parameter
        spec = flex_template.read_spec(launch, self._cloud.gcs)
        environment = flex_template.merged_environment(launch, spec)
        flex_template.validate(launch, spec, environment)
        for job in self._visible(request):
            if job.name == launch.job_name and job.current_state not in TERMINAL:
                raise AlreadyExists(f"There is already an active job named {job.name}.")
        if request.validate_only:
            return types.LaunchFlexTemplateResponse()

        job = types.Job(
            id=f"{now():%Y-%m-%d_%H_%M_%S}-{10**18 + len(self.jobs)}",
            project_id=self._cloud.project,
            location=request.location,
            name=launch.job_name,
            create_time=now(),
            start_time=now(),
        )
        reply = types.LaunchFlexTemplateResponse(job=clone(job))  # it has no state yet
        job.labels = dict(environment.additional_user_labels)
        job.current_state = State.JOB_STATE_QUEUED
        self._cancelled[job.id], self._messages[job.id] = threading.Event(), []
        self.jobs.append(job)
        self.launches.append(request)
        arguments = flex_template.launcher_arguments(job, launch, environment)
        script = self._scripts.pop(0) if self._scripts else None
        self._cloud.containers.background(self._lifecycle, job, spec.image, arguments, script)
        return reply

    @rpc(JOBS, types.GetJobRequest)
    def get_job(self, request):
        job = self._find(request)
        full = request.view in (types.JobView.JOB_VIEW_ALL, types.JobView.JOB_VIEW_DESCRIPTION)
        return job if full else _summary(job)

    @rpc(JOBS, types.ListJobsRequest)
    def list_jobs(self, request):
        ended = {"ACTIVE": [False], "TERMINATED": [True]}.get(request.filter.name, [False, True])
        jobs = [
            _summary(job)
            for job in reversed(self._visible(request))
            if (job.current_state in TERMINAL) in ended and request.name in ("", job.name)
        ]
        jobs, token = page(jobs, request)
        return types.ListJobsResponse(jobs=jobs, next_page_token=token)

    @rpc(JOBS, types.UpdateJobRequest)
    def update_job(self, request):
        job = self._find(request)
        require(not request.update_mask.paths, "The state and a mask cannot be updated together.")
        cancel = request.job.requested_state == State.JOB_STATE_CANCELLED
        require(cancel, "A batch job can only be asked for JOB_STATE_CANCELLED.")
        if job.current_state in TERMINAL:
            raise FailedPrecondition(f"Cannot cancel a job in {job.current_state.name}.")
        if job.current_state in (State.JOB_STATE_QUEUED, State.JOB_STATE_PENDING):
            raise FailedPrecondition("Job is not yet ready for canceling.")
        job.requested_state = State.JOB_STATE_CANCELLED
        self._move(job, State.JOB_STATE_CANCELLING)
        self._cancelled[job.id].set()
        return _summary(job)

    @rpc("google.dataflow.v1beta3.MessagesV1Beta3", types.ListJobMessagesRequest)
    def list_job_messages(self, request):
        messages = [
            message
            for message in self._messages[self._find(request).id]
            if _level(message.message_importance) >= _level(request.minimum_importance)
        ]
        messages, token = page(messages, request)
        return types.ListJobMessagesResponse(job_messages=messages, next_page_token=token)

    def _visible(self, request):
        check_project(self._cloud, request.project_id)
        return [job for job in self.jobs if job.location == (request.location or "us-central1")]

    def _find(self, request):
        for job in self._visible(request):
            if job.id == request.job_id:
                return job
        raise NotFound(f"Information about job {request.job_id} could not be found.")

    def _lifecycle(self, job, image, arguments, script):
        containers = self._cloud.containers
        try:
            for state in (State.JOB_STATE_PENDING, State.JOB_STATE_RUNNING):
                containers.pause(self.start_seconds / 2)
                self._move(job, state)
            ending = self._run(job, image, arguments, script)
            if ending.how == "succeed" and self.after_job:
                self.after_job()
        except Exception:  # or the job would run for ever
            ending = Ending("fail", output=f"The fake broke: {traceback.format_exc()}")
        if ending.how == "fail":
            self._say(job, Importance.JOB_MESSAGE_ERROR, self.scripted_output or ending.output)
        passing, last = ENDINGS[ending.how]
        if passing:
            self._move(job, passing)
            containers.pause()
        self._move(job, last)

    def _run(self, job, uri, arguments, script):
        if uri not in self._cloud.images and not script:
            return Ending("fail", output=f"Failed to pull the image {uri}: not found.")
        image = self._cloud.images.get(uri)
        file = image and image.flex_template_file
        if not file and not script:
            return Ending("fail", output="FLEX_TEMPLATE_PYTHON_PY_FILE is not set in the image.")
        command, limit = ["python", str(file), *arguments], flex_template.time_limit(arguments)
        containers, cancelled = self._cloud.containers, self._cancelled[job.id]
        interruption = containers.interruption(cancelled, limit)
        launched = containers.run_job(image, command, {}, script, cancelled, limit)
        if script or launched.how in ("cancel", "timeout"):
            return launched
        template = flex_template.template_location(arguments)
        if launched.how == "succeed":
            return self.run_template(template, interruption)
        logs = self._cloud.local_path(template).with_name("console_logs")
        logs.parent.mkdir(parents=True, exist_ok=True)
        logs.write_text(launched.output)
        return Ending("fail", output=LAUNCH_FAILED)

    def _move(self, job, state):
        with self._cloud.lock:
            if state in TERMINAL or not self._cancelled[job.id].is_set():
                job.current_state, job.current_state_time = state, now()
                job.type_ = types.JobType.JOB_TYPE_BATCH
                self._say(job, Importance.JOB_MESSAGE_BASIC, f"The job is in {state.name}.")

    def _say(self, job, importance, text):
        message = types.JobMessage(time=now(), message_text=text, message_importance=importance)
        self._messages[job.id].append(message)


def _summary(job):
    summary = clone(job)
    del summary.labels
    return summary


def _level(importance):
    return LEVELS.index(importance.name.removeprefix("JOB_MESSAGE_"))
