"""Marking failed and clearing, through the API of an Airflow with its real scheduler."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack
from datetime import timedelta

import httpx
import pyarrow.csv
import pytest
import tensorflow as tf

from tests.commands import ROOT, eventually, free_port, processes_about
from tests.dags.real_airflow import PYTHON, Airflow
from tests.rows import INSTANCE
from tests.site import FIRST_DAY

DAG = "/api/v2/dags/babyweight_retrain"


class Scheduled:
    def __init__(self, client, settings_file, alerts):
        self.client, self.settings_file, self.alerts = client, settings_file, alerts

    def configure(self, **settings):
        self.settings_file.write_text(
            "".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items())
        )

    def trigger(self, key, day, **form):
        date = (FIRST_DAY + timedelta(days=day)).isoformat()
        body = {"dag_run_id": key, "logical_date": date, "conf": form}
        self.client.post(f"{DAG}/dagRuns", json=body).raise_for_status()

    def clear(self, key, *tasks):
        body = {"dag_run_id": key, "dry_run": False, "only_failed": False}
        body |= {"task_ids": tasks, "include_downstream": True} if tasks else {}
        self.client.post(f"{DAG}/clearTaskInstances", json=body).raise_for_status()

    def mark_failed(self, key):
        reply = self.client.patch(f"{DAG}/dagRuns/{key}", json={"state": "failed"})
        assert reply.status_code in (200, 409), reply.text
        if reply.status_code == 409:  # As the runbook says, Airflow may need telling twice.
            self.client.patch(f"{DAG}/dagRuns/{key}", json={"state": "failed"}).raise_for_status()

    def tasks(self, key):
        found = self.client.get(f"{DAG}/dagRuns/{key}/taskInstances").json()["task_instances"]
        return {task["task_id"]: task["state"] for task in found}

    def final_state(self, key):
        def ended():
            state = self.client.get(f"{DAG}/dagRuns/{key}").json()["state"]
            return state in ("success", "failed") and state

        return eventually(ended, 400, every=1)


@pytest.fixture
def airflow(local_site, tmp_path):
    port = free_port()
    url, settings_file = f"http://127.0.0.1:{port}", tmp_path / "babyweight.toml"
    settings_file.touch()
    other_problem = shutil.copytree(ROOT / "dags", tmp_path / "dags") / "problems/rents"
    other_problem.mkdir()
    (other_problem / "babyweight.toml").touch()
    installed = Airflow(
        tmp_path / "airflow",
        AIRFLOW__CORE__DAGS_FOLDER=str(tmp_path / "dags"),
        AIRFLOW__API__HOST="127.0.0.1",
        AIRFLOW__API__PORT=str(port),
        AIRFLOW__API__BASE_URL=url,
        AIRFLOW__CORE__EXECUTION_API_SERVER_URL=f"{url}/execution/",
        AIRFLOW__CORE__PARALLELISM="2",
        AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS="true",
        AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE="false",
        BABYWEIGHT_CONFIG=str(settings_file),
        **local_site.env,
    )
    command = PYTHON.with_name("airflow")
    with ExitStack() as stack:
        log = stack.enter_context((tmp_path / "airflow.log").open("w"))
        options = {"env": os.environ | installed.env, "stdout": log, "stderr": log}
        for setup in (["db", "migrate"], ["dags", "reserialize"]):
            subprocess.run([command, *setup], check=True, **options)
        for component in (["api-server"], ["scheduler", "--skip-serve-logs"]):
            process = subprocess.Popen([command, *component], start_new_session=True, **options)
            stack.enter_context(process)
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
        client = stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=60))

        def token():
            try:
                return client.get("/auth/token").json()["access_token"]
            except httpx.TransportError:
                return None

        client.headers["Authorization"] = f"Bearer {eventually(token, every=1)}"
        client.patch(DAG, json={"is_paused": False}).raise_for_status()
        yield Scheduled(client, settings_file, installed.folder / "alerts")


def write_tfrecords(path, rows):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for row in rows:
            example = tf.train.Example()
            for name, value in row.items():
                feature = example.features.feature[name]
                if isinstance(value, str):
                    feature.bytes_list.value.append(value.encode())
                else:
                    feature.float_list.value.append(value)
            writer.write(example.SerializeToString())


def test_the_dag_runs_state_the_record_and_what_serves_agree(local_site, airflow, tmp_path):
    site, home = local_site, local_site.platform.home

    # The form wins over the settings. This run's jobs are done already.
    airflow.configure(source=site.source, deploy=False)
    released = site.evaluated("good", day=1, key="monday")
    airflow.trigger("monday", 1, deploy=True)
    assert airflow.final_state("monday") == "success"
    site.assert_only_live(released)

    # With another source and a mistake in the settings, a cleared run stays as it was.
    airflow.configure(source="sample", epohcs=3)
    airflow.clear("monday", "deploy")
    assert airflow.final_state("monday") == "success"
    assert home.runs() == [released.id]
    assert airflow.tasks("monday")["released"] == "success"
    events = airflow.client.get("/api/v2/assets/events").json()["asset_events"]
    assert [event["extra"]["run"] for event in events] == [released.id], "announced once"
    assert "Released" in airflow.client.get(f"/babyweight/reports/{released.id}").text
    for path, status, words in (
        ("overview", 200, released.id),
        ("babyweight_retrain/monday", 200, "Released and serving"),
        ("babyweight_rollback/monday", 200, "Across runs"),
        ("babyweight_retrain/sunday", 404, "There is no such run"),
        ("someone_elses/monday", 404, "someone_elses is not one of"),
    ):
        page = airflow.client.get(f"/babyweight/reports/{path}")
        assert (page.status_code, words in page.text) == (status, True), path

    # Marked failed while a job runs.
    airflow.configure(source="sample:5000000")
    airflow.trigger("tuesday", 2)
    eventually(lambda: list(home.folder.glob("runs/*/.scratch-*/job.lock")))
    airflow.mark_failed("tuesday")
    assert airflow.final_state("tuesday") == "failed"
    stopped = site.status.last_run
    assert (stopped.outcome, "stopped" in stopped.reason) == ("failed", True)
    assert not processes_about(stopped.run)
    assert not list(home.folder.rglob(".*"))
    (alert,) = airflow.alerts.read_text().splitlines()
    assert "stopped" in alert

    # Cleared whole, it starts again in the same folder, and a failure in plan is on record.
    airflow.configure(source=str(tmp_path / "few.tfrecords"))
    airflow.clear("tuesday")
    assert airflow.final_state("tuesday") == "failed"
    assert (site.status.last_run.run, airflow.tasks("tuesday")["plan"]) == (stopped.run, "failed")
    assert "few.tfrecords" in site.status.last_run.reason

    # Airflow plans a run on TFRecords without TensorFlow.
    few = [INSTANCE | {"weight_pounds": 6 + number / 100} for number in range(100)]
    write_tfrecords(tmp_path / "few.tfrecords", few)
    airflow.clear("tuesday")
    assert airflow.final_state("tuesday") == "failed"
    assert "Usable rows: 100" in site.status.last_run.reason

    # The same rows in another order end the run as skipped, and quietly.
    airflow.alerts.write_text("")
    rows = pyarrow.csv.read_csv(site.source)
    pyarrow.csv.write_csv(rows[::-1], site.source)
    airflow.configure(source=site.source)
    airflow.clear("tuesday")
    assert airflow.final_state("tuesday") == "success"
    assert site.status.last_run.reason.startswith(f"There are no new rows since run {released.id}")
    assert airflow.tasks("tuesday")["train"] == "skipped"
    assert airflow.alerts.read_text() == ""
    assert home.runs() == [stopped.run, released.id]

    # Another problem's run fails in a home of its own, and its link leads there.
    rents = "/api/v2/dags/babyweight_rents_retrain/dagRuns"
    airflow.client.patch(rents.removesuffix("/dagRuns"), json={"is_paused": False})
    form = {"dag_run_id": "rents", "logical_date": None, "conf": {"source": "absent.csv"}}
    airflow.client.post(rents, json=form).raise_for_status()
    eventually(lambda: airflow.client.get(f"{rents}/rents").json()["state"] == "failed", every=1)
    links = airflow.client.get(f"{rents}/rents/taskInstances/report/links").json()
    assert "absent.csv" in airflow.client.get(links["extra_links"]["Report"]).text
    assert home.runs() == [stopped.run, released.id]
