"""The Google Cloud platform's parts, through the real clients."""

import json
import threading

import pyarrow as pa
import pyarrow.csv
import pytest

from babyweight.errors import BabyweightError, UserError
from babyweight.platforms.interface import JobStep
from babyweight.sources.sample import synthetic_births
from babyweight.workflow.whole_run import run_all
from tests.cloud.project import NAMES
from tests.commands import babyweight, eventually

TABLE = "demo-project.births.recent"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("bq://demo-project.births.absent", "Cannot read"),
        ("bq://demo-project.births.view", "not a stored table"),
        ("bq://demo-project.births.recent` WHERE 1", "is not a table"),
        ("/data/births.csv", "Dataflow cannot read"),
        ("gs://demo-bucket/absent/*.csv", "no data file"),
    ],
)
def test_a_bad_source_is_refused_before_any_job(cloud_site, cloud, source, message):
    cloud.bigquery.add_table("demo-project.births.view", pa.table({"x": [1]}), kind="VIEW")
    with pytest.raises(UserError, match=message):
        cloud_site.plan(source=source)
    assert cloud.dataflow.launches == []


def test_dataflow_reads_files_in_gcs_and_explains_a_bad_one(cloud_site, cloud):
    cloud_site.on_disk(cloud_site.source).write_bytes(
        cloud_site.shelf.source.read_bytes()[:1_500_000] + b"\n7.5,tr"
    )
    with pytest.raises(UserError, match=r"gs://demo-bucket/births\.csv is cut short"):
        run_all(cloud_site.platform)
    assert cloud_site.status.last_run.outcome == "failed"


@pytest.mark.parametrize(
    ("step", "ending", "error"),
    [
        (JobStep.PREPROCESS, "drain", UserError),
        (JobStep.TRAIN, "cancel", UserError),
        (JobStep.TRAIN, "fail", BabyweightError),
    ],
)
def test_every_final_state_ends_the_wait_with_a_link(cloud_site, cloud, step, ending, error):
    (cloud.dataflow.script if step == JobStep.PREPROCESS else cloud.vertex.script_job)(ending)
    run = cloud_site.plan()
    with pytest.raises(error, match=r"https://console\.cloud\.google\.com/"):
        eventually(lambda: run.advance_job(step, attempt=1), 20)


def test_bad_data_found_by_a_worker_is_not_worth_another_job(cloud_site, cloud):
    """On Dataflow the launcher has exited by then, so only the job's messages tell."""
    cloud.dataflow.script("fail")
    cloud.dataflow.scripted_output = (
        "Traceback (most recent call last):\n  ...\n"
        "babyweight.errors.UserError: No usable rows. [while running 'Begin output-ptransform-9']\n"
    )
    run = cloud_site.plan()
    (run.folder / ".scratch-1" / "rows").write_bytes(b"left by the workers")
    with pytest.raises(UserError, match=r"^No usable rows\.$"):
        eventually(lambda: run.advance_job(JobStep.PREPROCESS, attempt=1), 20)
    run.finish()
    assert not (run.folder / ".scratch-1" / "rows").exists()


def test_a_stopped_run_cancels_its_own_jobs_and_no_others(cloud_site, cloud):
    cloud.vertex.script_job("hang", "hang")
    cloud.dataflow.script("hang")
    cloud.dataflow.start_seconds = 3  # Until it runs, it cannot be cancelled.
    stopped, other = cloud_site.plan(), cloud_site.plan()
    for run, step in ((stopped, "preprocess"), (stopped, "train"), (other, "train")):
        assert not run.advance_job(JobStep(step), attempt=1)

    assert "stopped" in stopped.finish().reason

    eventually(lambda: len(cloud.active_jobs()) == 1, 20)
    assert cloud.active_jobs()[0].labels["run"] == other.id


def test_a_deployment_whose_reply_was_lost_is_not_left_behind(cloud_site, cloud):
    rough = cloud_site.finished("rough")
    good = cloud_site.evaluated("good")
    cloud.faults.lose_reply("DeployModel")
    with pytest.raises(Exception, match="503"):
        good.deploy()
    cloud_site.assert_only_live(rough)


def test_a_holder_that_lost_the_lock_stops(cloud_site, cloud):
    with cloud_site.platform.lock() as confirm:
        confirm()
        with cloud.lock:
            cloud_site.on_disk(cloud_site.platform.home.lock).write_text("taken over")
        with pytest.raises(BabyweightError, match="lock was lost"):
            confirm()
    assert cloud_site.platform.home.lock.exists(), "it is now another's lock"


def test_a_living_holder_keeps_the_lock_past_its_lease(cloud_site):
    order = []

    def second():
        with cloud_site.platform.lock():
            order.append("second")

    with cloud_site.platform.lock():
        waiting = threading.Thread(target=second)
        waiting.start()
        waiting.join(cloud_site.settings.lease_seconds * 2)
        order.append("first")
    waiting.join()
    assert order == ["first", "second"]


def test_doctor_lists_every_mistake_and_starts_nothing(cloud):
    cloud.bigquery.add_table(TABLE, synthetic_births(10))
    assert "FAIL" not in babyweight("doctor", env={"BABYWEIGHT_SOURCE": f"bq://{TABLE}"}).stdout

    cloud.gcs.location = "US"
    cloud.gcs.denied_permissions = {"storage.objects.delete"}
    cloud.iam.accounts.remove(NAMES.job_account)
    del cloud.images[NAMES.ml_image]
    far_away = {"BABYWEIGHT_SERVING_IMAGE": "europe-west1-docker.pkg.dev/demo-project/r/serving:1"}
    findings = json.loads(babyweight("doctor", "--json", env=far_away, status=1).stdout)

    assert {finding["name"] for finding in findings if finding["problem"]} == {
        *("Bucket location", "Bucket permissions", "ML image", "Serving image"),
        *("Job account", "Source"),
    }
    assert cloud.dataflow.launches == cloud.vertex.jobs == cloud.vertex.endpoints == []
