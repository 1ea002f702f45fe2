"""The real DAG, hooks and clients against the fakes, which really run the jobs and the server."""

import csv
import io
import json

import grpc
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pytest
from google.cloud import aiplatform

from babyweight.serving.model import Model
from babyweight.sources.sample import synthetic_births
from tests.cloud.project import NAMES, PLACE, demo_project
from tests.commands import ROOT, babyweight
from tests.dags.real_airflow import OTHER_OUTCOMES, Airflow
from tests.rows import INSTANCE

NATALITY = "bigquery-public-data.samples.natality"
OLD_ROWS = 500


def natality(real_data):
    """Rows typed as in the public table, a few of them from before the default filter."""
    births = synthetic_births(60_000)
    if real_data:
        real = pyarrow.csv.read_csv(real_data / "natality_65k.csv")
        plurality = pc.replace_substring_regex(real["plurality"], r"\D", "")
        births = real.set_column(3, "plurality", plurality).cast(births.schema)
    years = [1990] * OLD_ROWS + [2005] * (len(births) - OLD_ROWS)
    return births.append_column("year", pa.array(years)).append_column(
        "state", [["CA"] * len(births)]
    )


@pytest.fixture(scope="module")
def project(tmp_path_factory, real_data_if_any):
    """A project after its first run, which trained only briefly."""
    folder = tmp_path_factory.mktemp("project")
    with demo_project(folder / "cloud") as cloud:
        cloud.table = natality(real_data_if_any)
        cloud.bigquery.add_table(NATALITY, cloud.table)
        cloud.airflow = Airflow(folder / "airflow")
        cloud.first = cloud.airflow.run(epochs=2, env={"BABYWEIGHT_LEARNING_RATE": "0.003"})
        cloud.dataflow.workers = 1  # Each takes seconds to start.
        yield cloud


@pytest.fixture
def new_jobs(project):
    """Counts the test's Dataflow jobs.

    Afterwards, it checks that the same model serves and that nothing else is running.
    """
    before, jobs = serving(), len(project.dataflow.jobs)
    yield lambda: len(project.dataflow.jobs) - jobs
    project.faults.clear()
    assert serving() == before
    assert_nothing_left_over(project)


def serving():
    endpoint = aiplatform.Endpoint(NAMES.endpoint, PLACE["project"], PLACE["region"])
    reply = endpoint.predict([INSTANCE])
    return reply.model_version_id, reply.predictions


def assert_nothing_left_over(cloud, standby=0):
    assert cloud.active_jobs() == []
    [endpoint] = cloud.vertex.endpoints
    assert [share for share in endpoint.traffic_split.values() if share] == [100]
    assert len(endpoint.deployed_models) == len(cloud.vertex.running_containers()) <= 1 + standby


def assert_serves(cloud, run, standby=0):
    folder = cloud.local_path(f"gs://{cloud.bucket}/babyweight/runs/{run}")
    [offline] = Model(folder).call({name: [value] for name, value in INSTANCE.items()})
    version, predictions = serving()
    assert predictions == [{"uid": "a", "weight": pytest.approx(offline, abs=1e-5)}]
    [model] = [model for model in cloud.vertex.models if model.version_id == version]
    assert model.labels["run"] == run
    assert "default" in model.version_aliases
    assert_nothing_left_over(cloud, standby)


def test_the_first_run_goes_from_bigquery_to_the_endpoint(project):
    first = project.first
    assert first.not_green == OTHER_OUTCOMES
    assert_serves(project, first.xcom["plan.run"])

    [session] = project.bigquery.sessions
    assert session.read_session.read_options.row_restriction == "`year` > 2000"
    assert "state" not in session.read_session.read_options.selected_fields
    facts = json.loads(babyweight("explain", "--json").stdout)
    assert facts["data"]["rows"]["read"] == len(project.table) - OLD_ROWS
    assert [job["step"] for job in facts["manifest"]["jobs"]] == ["preprocess", "train", "validate"]
    assert len(project.vertex.jobs) == 2
    assert project.dataflow.jobs[0].id in first.xcom["preprocess._link_JobLink"]
    assert first.xcom["report._link_ReportLink"].startswith(
        "https://storage.cloud.google.com/demo-"
    )


def test_everything_is_labelled_and_capped(project):
    vertex = project.vertex
    for resource in (*project.dataflow.jobs, *vertex.jobs, *vertex.models, *vertex.endpoints):
        assert resource.labels["app"] == "babyweight"
    environment = project.dataflow.launches[0].launch_parameter.environment
    assert environment.max_workers == 4
    assert environment.additional_experiments == ["max_workflow_runtime_walltime_seconds=7200"]
    assert {job.job_spec.scheduling.timeout.total_seconds() for job in vertex.jobs} == {7200}
    assert vertex.endpoints[0].deployed_models[0].dedicated_resources.max_replica_count == 2


def test_predict_asks_the_endpoint(project):
    calls = project.calls.count("Predict")
    output = babyweight("predict", ROOT / "docs" / "example.csv").stdout
    weight = float(next(csv.DictReader(io.StringIO(output)))["weight"])
    assert project.calls.count("Predict") == calls + 1
    assert weight == pytest.approx(serving()[1][0]["weight"], abs=1e-5)


def test_a_failed_job_is_tried_again_and_then_explained(project, new_jobs):
    project.dataflow.script("fail", "fail", "fail")
    ending = project.airflow.run(force=True)
    assert (ending.state, ending.tasks["preprocess"], new_jobs()) == ("failed", "failed", 3)
    assert "The preprocess job failed" in ending.alerts
    assert project.dataflow.jobs[-1].id in ending.alerts


def test_a_cancelled_job_ends_the_wait_and_stays_cancelled(project, new_jobs):
    project.dataflow.script("cancel")
    ending = project.airflow.run(force=True)
    assert (ending.state, ending.tries["preprocess"], new_jobs()) == ("failed", 1, 1)
    assert "was cancelled" in ending.alerts


def test_retries_attach_to_the_job_and_a_failed_run_cancels_it(project, new_jobs):
    project.dataflow.script("hang")
    project.faults.fail("GetJob", grpc.StatusCode.UNAUTHENTICATED, times=3)
    ending = project.airflow.run(force=True)
    assert (ending.state, ending.tries["preprocess"], new_jobs()) == ("failed", 3, 1)
    assert "UpdateJob" in project.calls


def test_partial_artifacts_do_not_count(project, new_jobs):
    def lose_a_vocabulary():
        launched = project.dataflow.launches[-1].launch_parameter.parameters["run_location"]
        project.local_path(f"{launched}/transform/transform_fn/assets/is_male").unlink()

    project.dataflow.after_job = lose_a_vocabulary
    trainings = len(project.vertex.jobs)
    try:
        ending = project.airflow.run(force=True)
    finally:
        project.dataflow.after_job = None
    assert (ending.state, ending.tasks["wait_for_artifacts"]) == ("failed", "failed")
    assert "assets/is_male is missing" in ending.alerts
    assert (new_jobs(), len(project.vertex.jobs)) == (1, trainings)


def test_a_failed_deployment_leaves_the_old_model_serving(project, new_jobs):
    versions = len(project.vertex.models)
    for _ in range(3):
        project.vertex.fail_next_deployment()
    ending = project.airflow.run(force=True)
    assert (ending.state, ending.tasks["deploy"], new_jobs()) == ("failed", "failed", 1)
    assert len(project.vertex.models) == versions + 1, "one version, however many tries"


def test_a_second_run_survives_lost_replies_and_replaces_the_deployment(project):
    jobs = len(project.dataflow.jobs), len(project.vertex.jobs)
    project.faults.lose_reply("LaunchFlexTemplate")
    project.faults.lose_reply("CreateCustomJob")
    project.faults.fail("GetJob", grpc.StatusCode.UNAVAILABLE, times=2)
    project.faults.fail("GetCustomJob", grpc.StatusCode.UNAVAILABLE, times=2)

    ending = project.airflow.run()

    assert ending.not_green == OTHER_OUTCOMES
    assert max(ending.tries.values()) == 1
    assert (len(project.dataflow.jobs), len(project.vertex.jobs)) == (jobs[0] + 1, jobs[1] + 2)
    assert_serves(project, ending.xcom["plan.run"], standby=1)
    assert len({model.name for model in project.vertex.models}) == 1
    assert json.loads(babyweight("status", "--json").stdout)["live_run"]["rmse"] < 1.04
    assert "Skipped" in babyweight("run").stdout
