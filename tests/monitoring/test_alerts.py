"""Real servers and real traffic, on both platforms."""

import contextlib
import json
from datetime import UTC, datetime, timedelta

import pytest

from babyweight.errors import BabyweightError
from babyweight.monitoring.monitor import monitor_requests
from babyweight.runs.ledger import Ledger
from babyweight.runs.records.model import Validated
from babyweight.runs.records.monitoring import LOG_PREFIX, Monitored, Servers, monitoring_files
from babyweight.runs.records.run import Outcome, Verdict
from babyweight.workflow.teardown import tear_down
from tests.commands import eventually, in_process, refusal, server
from tests.dags.real_airflow import Airflow
from tests.fakes.monitoring import route_logs
from tests.monitoring.traffic import ordinary


def failures(site):
    return {check.name: check.value for check in monitor_requests(site.platform).failures}


def reported_rows(site):
    if site.cloud:
        route_logs(site.cloud, LOG_PREFIX)
    reports = site.platform.telemetry().counts(datetime.now(UTC) - timedelta(hours=1))
    return sum(report.counts.rows for report in reports)


def age(site, run, hours):
    manifest = site.platform.home.manifest(run.id)
    manifest.started -= timedelta(hours=hours)
    manifest.save(run.folder)


def test_ordinary_traffic_raises_no_alert_and_each_fault_does(site, tmp_path):
    run = site.finished("good")
    with contextlib.ExitStack() as serving:
        if not site.cloud:
            serving.enter_context(server("--home", site.platform.home.folder))
            eventually(lambda: Servers.is_in(site.platform.home.folder))
        ask = serving.enter_context(site.platform.telemetry().connect_as_caller())

        def send(instances):
            expected = reported_rows(site) + len(instances)
            ask(instances)
            assert eventually(lambda: (n := reported_rows(site)) >= expected and n) == expected

        assert failures(site) == {}
        send(ordinary(60))  # And neither the canary nor the monitor has added to the count.
        assert failures(site) == {}
        send(ordinary(4000, seed=2))
        result = monitor_requests(site.platform)
        assert (result.failures, result.notes) == ([], [])
        assert "Shift in gestation_weeks" in [check.name for check in result.checks]

        send([row | {"gestation_weeks": 30} for row in ordinary(4000, seed=3)])
        assert list(failures(site)) == ["Shift in gestation_weeks"]
        age(site, run, hours=40)
        assert list(failures(site)) == ["The last successful run", "Shift in gestation_weeks"]
    for container in site.cloud.vertex.running_containers() if site.cloud else ():
        container.stop()

    airflow = Airflow(tmp_path / "airflow", **site.env)
    ending = airflow.run("babyweight_monitor")

    assert (ending.tasks["monitor"], ending.tries["monitor"]) == ("failed", 1)
    assert ending.tasks["end_standby"] == "success"
    [alert] = ending.alerts.splitlines()
    assert alert.startswith("babyweight_monitor.monitor failed: The endpoint: ")
    assert f"{run.id} began 40 hours ago" in alert
    assert "Shift in gestation_weeks" in alert
    assert "Shift in gestation_weeks" in (site.platform.home.folder / "index.html").read_text()
    if not site.cloud:
        assert "The endpoint: Nothing listens at http://127.0.0.1:" in refusal(
            "monitor", env=site.env
        )
        again = airflow.run("babyweight_monitor")
        assert (again.state, again.alerts) == ("failed", ""), "one alert a day is enough"
        tear_down(site.platform, with_runs=True, by="test")
        assert monitoring_files(site.platform.home.folder) == []


def test_the_endpoint_in_a_rollback_and_when_it_is_wrong(local_site):
    site, earlier, run = local_site, local_site.finished("rough"), local_site.finished("good")
    home, endpoint = site.platform.home, site.platform.endpoint
    endpoint.propagation_seconds = 30
    with server("--home", home.folder, "--workers=1") as client:
        site.platform.settings = site.settings.model_copy(
            update={"endpoint_url": str(client.base_url)}
        )
        assert failures(site) == {}

        settled = Ledger.of(home)
        settled.model_copy(update={"restore": {run.id: 100}}).store(home)
        endpoint.route({earlier.id: 100})
        assert failures(site) == {}
        settled.store(home)
        assert f"but {earlier.id} has the traffic" in failures(site)["The endpoint"]

        endpoint.route({run.id: 100})
        expected = Validated.load(run.folder)
        expected.predictions[0] += 0.1
        expected.save(run.folder)
        assert "off its offline answers" in failures(site)["The endpoint"]
        endpoint.route({})
        assert failures(site) == {
            "The endpoint": f"{run.id} was released, but no model has the traffic"
        }


def test_what_counts_as_a_recent_success(local_site):
    site = local_site
    with pytest.raises(BabyweightError, match="has no runs"):
        monitor_requests(site.platform)
    assert not site.platform.home.folder.exists()
    first = site.plan()
    assert failures(site) == {}
    age(site, first, hours=40)
    assert "there is none" in failures(site)["The last successful run"]
    later = site.plan(force=True)
    for verdict, counts in (
        (Verdict(outcome=Outcome.FAILED, reason=""), False),
        (Verdict(outcome=Outcome.SKIPPED, reason="No source is set."), False),
        (Verdict(outcome=Outcome.SKIPPED, reason="", same_as=first.id), True),
        (Verdict(outcome=Outcome.REJECTED, reason=""), True),
    ):
        verdict.save(later.folder)
        assert (failures(site) == {}) == counts


def test_no_alert_without_a_server_or_after_a_teardown(local_site):
    site, run = local_site, local_site.finished("good")
    home = site.platform.home
    printed = json.loads(in_process("monitor", "--json", "--home", home.folder))
    assert Monitored.model_validate(printed) == Monitored.load(home.folder)
    assert "No `babyweight serve` has served this home" in printed["notes"][0]

    age(site, run, hours=100)
    tear_down(site.platform, with_runs=False, by="test")
    assert failures(site) == {}
