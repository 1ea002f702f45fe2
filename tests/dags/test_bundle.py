"""What Composer gets, parsed in Airflow's environment."""

import json
import os
import subprocess

import pytest

from tests.cloud.project import SETTINGS
from tests.commands import ROOT
from tests.dags.real_airflow import HERE, PYTHON, Airflow


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    subprocess.run(["make", "-C", ROOT, "bundle", f"BUNDLE={folder}"], check=True)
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
        **{f"BABYWEIGHT_{name.upper()}": str(value) for name, value in SETTINGS.items()},
    )
    command = [PYTHON, HERE / "describe.py"]
    output = subprocess.check_output(command, env=os.environ | airflow.env, cwd=bundle)
    return json.loads(output.splitlines()[-1])


def test_it_parses_without_the_checkout(parsed, bundle):
    assert parsed["errors"] == {}
    assert set(parsed["dags"]) == {
        *("babyweight_retrain", "babyweight_rollback"),
        *("babyweight_broken_retrain", "babyweight_broken_rollback"),
    }
    assert "babyweight" in parsed["plugins"]
    assert parsed["package"].startswith(str(bundle))


def test_parsing_imports_nothing_heavy(parsed):
    assert not {"tensorflow", "apache_beam", "google.cloud.aiplatform_v1"} & set(parsed["modules"])


def test_the_retraining_dag_is_the_diagram(parsed):
    dag = parsed["dags"]["babyweight_retrain"]
    assert (dag["schedule"], dag["catchup"], dag["max_active_runs"]) == ("@daily", False, 1)
    assert " ".join(task["id"] for task in dag["tasks"]) == (
        "plan preprocess wait_for_artifacts check_data train validate_signature evaluate "
        "deploy report"
    )


def test_house_rules(parsed):
    for dag in parsed["dags"].values():
        assert "fails" in dag["doc"]
        for task in dag["tasks"]:
            assert task["retries"], task
            assert task["has_timeout"], task
            assert task["alerts"], task
            assert task["mode"] in (None, "reschedule"), task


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
        "gs://c/plugins/babyweight",
        "gs://c/plugins/babyweight_airflow",
        "gs://c/dags",
    ]
    assert "--delete" not in calls[-1], "the folder holds other people's DAGs"
