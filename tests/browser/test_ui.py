"""A day with `make ui`, in a real browser."""

import json
import os
import re
import signal
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from tests.commands import ROOT, babyweight, eventually, free_port

pytestmark = pytest.mark.browser


@pytest.fixture
def airflow(tmp_path, monkeypatch):
    port = free_port()
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    monkeypatch.setenv("BABYWEIGHT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("BABYWEIGHT_DATA_SIZE", "1500")  # So that a later run is clearly better.

    def healthy():
        try:
            health = httpx.get(f"http://127.0.0.1:{port}/api/v2/monitor/health").json()
        except httpx.TransportError:
            return False
        return all(part["status"] == "healthy" for part in health.values())

    with subprocess.Popen(["make", "ui", f"PORT={port}"], cwd=ROOT, start_new_session=True) as make:
        try:
            eventually(healthy)
            yield f"http://localhost:{port}"  # Not the name that Airflow was given.
        finally:
            os.killpg(make.pid, signal.SIGTERM)


@pytest.fixture
def page(airflow, browser, tmp_path):
    page = browser.new_page(base_url=airflow, viewport={"width": 1500, "height": 900})
    yield page
    page.screenshot(path=tmp_path / "last.png")


def status():
    return json.loads(babyweight("status", "--json").stdout)


def runs(page, dag):
    return page.request.get(f"/api/v2/dags/{dag}/dagRuns?order_by=id").json()["dag_runs"]


def await_success(page, dag, count):
    def ended():
        found = runs(page, dag)
        return len(found) == count and found[-1]["state"] in ("success", "failed") and found[-1]

    run = eventually(ended)
    assert run["state"] == "success"
    return run


def trigger(page, dag, **fields):
    page.goto(f"/dags/{dag}")
    page.get_by_role("button", name="Trigger").first.click()
    form = page.get_by_role("dialog")
    for name, value in fields.items():
        form.locator(f"[name='element_{name}']").fill(value)
        page.keyboard.press("Tab")
    form.get_by_role("button", name="Trigger").click()


def sign_in(page, folder):
    passwords = folder / "airflow/simple_auth_manager_passwords.json.generated"
    page.locator("[name=username]").fill("admin")
    page.locator("[name=password]").fill(json.loads(passwords.read_text())["admin"])
    page.get_by_role("button", name="Sign in").click()


def announced(page):
    events = page.request.get("/api/v2/assets/events?order_by=timestamp").json()["asset_events"]
    return [event["extra"]["run"] for event in events]


def test_schedule_trigger_report_rollback_and_promote(airflow, page, pictures, tmp_path):
    page.goto("/")
    sign_in(page, tmp_path)
    expect(page.get_by_text("Welcome")).to_be_visible()
    eventually(lambda: page.request.get("/api/v2/dags/babyweight_retrain").ok)

    page.goto("/dags/babyweight_retrain")
    page.get_by_test_id("toggle-pause").click()
    scheduled = await_success(page, "babyweight_retrain", 1)
    assert scheduled["run_type"] == "scheduled"
    first = status()["live"]

    trigger(page, "babyweight_retrain", source="sample:80000", data_size="70000", epochs="40")
    manual = await_success(page, "babyweight_retrain", 2)
    facts = json.loads(babyweight("explain", "--json").stdout)
    assert (facts["outcome"], len(facts["training"]["history"])) == ("released", 40)
    assert facts["data"]["train_rows"] + facts["data"]["eval_rows"] == 70_000

    page.goto(f"/dags/babyweight_retrain/runs/{manual['dag_run_id']}/tasks/report")
    page.get_by_role("link", name="Details").click()
    page.get_by_role("link", name="Report", exact=True).click()
    expect(page.get_by_role("heading", name="Released")).to_be_visible()
    expect(page.get_by_text(re.compile("not for clinical use"))).to_be_visible()
    report = page.url
    assert report.startswith(airflow)

    page.context.clear_cookies()
    page.goto(report)
    sign_in(page, tmp_path)
    expect(page.get_by_role("heading", name="Released")).to_be_visible()

    page.goto(f"/dags/babyweight_retrain/runs/{manual['dag_run_id']}")
    page.get_by_role("link", name="Model report").click()
    framed = page.frame_locator("iframe")
    expect(framed.get_by_role("heading", name="Released and serving")).to_be_visible()
    expect(page.get_by_text("superseded", exact=True)).to_be_visible()
    page.screenshot(path=pictures / "grid.png")

    page.set_viewport_size({"width": 4200, "height": 760})
    page.get_by_role("button", name=re.compile("Graph")).click()
    expect(page.locator(".react-flow__node")).to_have_count(16)
    page.locator(".react-flow").screenshot(
        path=pictures / "graph.png", style=".react-flow__panel { display: none }"
    )

    page.set_viewport_size({"width": 1500, "height": 900})
    trigger(page, "babyweight_rollback", reason="Trying it out", to=f"{scheduled['dag_run_id']} ")
    await_success(page, "babyweight_rollback", 1)
    after = status()
    assert (after["live"], after["hold"]["reason"], after["hold"]["by"]) == (
        *(first, "Trying it out", "admin"),
    )

    page.get_by_role("link", name="Model", exact=True).click()
    expect(framed.get_by_role("heading", name=f"Run {first} serves")).to_be_visible()
    expect(framed.get_by_role("heading", name="On hold")).to_be_visible()
    page.screenshot(path=tmp_path / "navigation.png")
    framed.get_by_role("link", name=facts["run"], exact=True).last.click()
    expect(framed.get_by_role("heading", name="Rolled back")).to_be_visible()

    trigger(page, "babyweight_promote", reason="It was fine", run=manual["dag_run_id"])
    await_success(page, "babyweight_promote", 1)
    assert announced(page) == [first, facts["run"], first, facts["run"]]
