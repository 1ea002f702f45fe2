"""The tasks that wait."""

from typing import Any

from airflow.sdk import BaseSensorOperator
from airflow.sdk.exceptions import AirflowSensorTimeout

from babyweight.platforms.interface import JobStep
from babyweight.runs.records.run import Manifest
from babyweight_airflow.context import Stoppable, current_run, run_to_work_on
from babyweight_airflow.links import JobLink

_ARTIFACT_LOOKS = 10


class RunJob(Stoppable, BaseSensorOperator):
    """Start a step's job, or attach to the one that is running, and wait for its end.

    The provider's own operators start a second job on a retry, and wait for ever on a cancelled
    one. Its triggers fail at the first polling error, and Composer's triggerer cannot load ours.
    A cloud job outlives a worker that is shut down, and the retry attaches to it.
    """

    operator_extra_links = (JobLink(),)

    def __init__(self, *, step: JobStep, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.step = step

    def poke(self, context: Any) -> bool:
        run = run_to_work_on(context)
        try:
            return run.advance_job(self.step, context["ti"].try_number)
        finally:
            manifest = Manifest.find_intact(run.folder)
            jobs = manifest.jobs if manifest else []
            if links := [job.link for job in jobs if job.step == self.step]:
                JobLink().push(context, links[-1])


class WaitForArtifacts(Stoppable, BaseSensorOperator):
    """Wait until every file that the job listed is there, at its full size."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # The job has ended by now, so its files are either about to appear or lost.
        self.timeout = _ARTIFACT_LOOKS * self.poke_interval

    def execute(self, context: Any) -> None:
        try:
            super().execute(context)
        except AirflowSensorTimeout:
            current_run(context).require_artifacts()  # Names the file that is missing.

    def poke(self, context: Any) -> bool:
        return current_run(context).has_artifacts()
