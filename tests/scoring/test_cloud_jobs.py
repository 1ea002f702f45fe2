"""Launching a job, and reading its errors, as scorings and runs both do."""

import grpc
import pytest

from babyweight.errors import BabyweightError, UserError
from babyweight.platforms.interface import JobStep
from tests.cloud.project import NAMES
from tests.commands import eventually

RUNNER_V2_ERROR = """\
Error message from worker: generic::unknown: Traceback (most recent call last):
  File "apache_beam/runners/common.py", line 1501, in apache_beam.runners.common.DoFnRunner.process
{0}

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "apache_beam/runners/worker/sdk_worker.py", line 311, in _execute
    response = task()
{0} [while running 'Read and clean-ptransform-9']

passed through:
==>
    dist_proc/dax/workflow/worker/fnapi_service.cc:1331
"""


@pytest.fixture
def run(cloud_site):
    return cloud_site.plan()


def wait_for_preprocessing(run):
    eventually(lambda: run.advance_job(JobStep.PREPROCESS, attempt=1))


@pytest.mark.parametrize(
    ("step", "method"),
    [(JobStep.PREPROCESS, "LaunchFlexTemplate"), (JobStep.TRAIN, "CreateCustomJob")],
)
def test_a_quota_that_stays_exhausted_ends_the_attempt(run, cloud, step, method):
    cloud.faults.fail(method, grpc.StatusCode.RESOURCE_EXHAUSTED, times=7)
    with pytest.raises(BabyweightError, match=f"429 Injected into {method}") as refusal:
        run.advance_job(step, attempt=1)
    assert not isinstance(refusal.value, UserError), "a later attempt may get past it"

    cloud.dataflow.script("hang")
    cloud.vertex.script_job("hang")
    assert not run.advance_job(step, attempt=2)
    assert len(cloud.active_jobs()) == 1


@pytest.mark.parametrize(
    ("line", "kind", "message"),
    [
        ("babyweight.errors.UserError: No rows.\nTry this.", UserError, r"^No rows\.\nTry this\.$"),
        ("MemoryError: no room", BabyweightError, r"failed: MemoryError: no room \[.*\] https:"),
    ],
)
def test_the_cause_is_found_within_a_workers_error(run, cloud, line, kind, message):
    cloud.dataflow.script("fail")
    cloud.dataflow.scripted_output = RUNNER_V2_ERROR.format(line)
    with pytest.raises(kind, match=message):
        wait_for_preprocessing(run)


def test_a_failed_launchers_log_is_named_and_outlasts_the_run(run, cloud, tmp_path):
    (broken := tmp_path / "launch.py").write_text("raise SystemExit('No module named tensorflow')")
    cloud.images[NAMES.ml_image].flex_template_file = broken
    with pytest.raises(BabyweightError, match=f"log is {run.folder}/console_logs.txt"):
        wait_for_preprocessing(run)
    run.finish()
    assert "No module named tensorflow" in (run.folder / "console_logs.txt").read_text()


def test_the_workers_image_is_a_parameter_of_the_launch(run, cloud):
    cloud.dataflow.script("hang")
    run.advance_job(JobStep.PREPROCESS, attempt=1)
    [launch] = cloud.dataflow.launches
    assert launch.launch_parameter.parameters["sdk_container_image"] == NAMES.ml_image
