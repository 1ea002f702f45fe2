"""What Composer gets, parsed in Airflow's environment."""

import json
import os
import subprocess

import pytest

from tests.cloud.project import SETTINGS
from tests.commands import ROOT, as_variables, make_bundle
from tests.dags.real_airflow import HERE, OTHER_OUTCOMES, PYTHON, Airflow


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = make_bundle(tmp_path_factory.mktemp("bundle"))
    broken = folder / "dags/problems/broken"
    broken.mkdir()
    (broken / "babyweight.toml").write_text("home = /nowhere")
    (broken / "module.py").write_text("raise SystemExit('Airflow took this for a DAG.')")
    return folder


@pytest.fixture(scope="module")
def parsed(bundle):
    airflow = Airflow(
        bundle / "airflow",
        AIRFLOW__CORE__DAGS_FOLDER=str(bundle / "dags"),
        AIRFLOW__CORE__PLUGINS_FOLDER=str(bundle / "plugins"),
        BABYWEIGHT_JOB_MINUTES="5",
        BABYWEIGHT_RELEASE_MINUTES="200",
        **as_variables(SETTINGS),
    )
    command = [PYTHON, HERE / "describe.py"]
    output = subprocess.check_output(command, env=os.environ | airflow.env, cwd=bundle)
    return json.loads(output.splitlines()[-1])


def test_it_parses_without_the_checkout(parsed, bundle):
    assert parsed["errors"] == {}
    assert set(parsed["dags"]) >= {
        f"babyweight{problem}_{role}"
        for problem in ("", "_broken")
        for role in ("retrain", "rollback", "promote")
    }
    assert "babyweight" in parsed["plugins"]
    assert parsed["package"].startswith(str(bundle))


def test_parsing_imports_nothing_heavy(parsed):
    assert not {"tensorflow", "apache_beam", "google.cloud.aiplatform_v1"} & set(parsed["modules"])


def test_the_retraining_dag_is_the_diagram(parsed):
    dag = parsed["dags"]["babyweight_retrain"]
    assert (dag["schedule"], dag["catchup"], dag["max_active_runs"]) == ("@daily", False, 1)
    tasks = [task["id"] for task in dag["tasks"]]
    assert " ".join(tasks[:8]) == (
        "plan preprocess wait_for_artifacts check_data train validate_signature evaluate deploy"
    )
    assert (set(tasks[8:-1]), tasks[-1]) == ({"released", *OTHER_OUTCOMES, "announce"}, "report")


def test_an_upload_starts_no_paid_run_and_leaves_rollback_ready(parsed):
    assert parsed["dags"]["babyweight_retrain"]["starts_paused"] is True
    assert parsed["dags"]["babyweight_rollback"]["starts_paused"] is False


def test_job_minutes_limits_jobs_and_not_deployments(parsed):
    dags = (parsed["dags"][f"babyweight_{role}"] for role in ("retrain", "rollback", "promote"))
    minutes = {task["id"]: task["minutes"] for dag in dags for task in dag["tasks"]}
    assert minutes["train"] == 5
    for switching in ("plan", "deploy", "report", "roll_back", "promote"):
        assert minutes[switching] == 200


def test_each_problem_has_an_asset_that_only_announce_emits(parsed):
    for dag_id, dag in parsed["dags"].items():
        asset = f"{dag_id.rpartition('_')[0]}_live_model"
        for task in dag["tasks"]:
            assert (asset in task["outlets"]) == (task["id"] == "announce")


def test_house_rules(parsed):
    for dag in parsed["dags"].values():
        assert "fails" in dag["doc"]
        for task in dag["tasks"]:
            assert task["retries"], task
            assert task["retry_policy"], task
            assert task["mode"] in (None, "reschedule"), task


def test_a_failure_is_told_by_the_steps_or_by_their_teardown_and_never_by_both(parsed):
    for dag in parsed["dags"].values():
        teardown_alerts = any(task["alerts"] for task in dag["tasks"] if task["teardown"])
        for task in (task for task in dag["tasks"] if not task["teardown"]):
            # A run whose `announce` fails has not failed, so its teardown says nothing.
            assert task["alerts"] == (task["id"] == "announce" or not teardown_alerts), task


def test_upload_sends_the_packages_before_the_dags(tmp_path):
    gcloud = tmp_path / "gcloud"
    gcloud.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n')
    gcloud.chmod(0o755)
    command = ["make", "-C", ROOT, "upload", f"BUNDLE={tmp_path}/b", "COMPOSER_BUCKET=gs://c"]
    subprocess.run(
        command, check=True, env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    )
    calls = (tmp_path / "calls").read_text().splitlines()
    assert [call.split()[-1] for call in calls] == [
        "gs://c/dags/babyweight",
        "gs://c/dags/babyweight_airflow",
        "gs://c/plugins/babyweight",
        "gs://c/plugins/babyweight_airflow",
        "gs://c/dags",
    ]
    assert "--delete" not in calls[-1], "the folder holds other people's DAGs"
