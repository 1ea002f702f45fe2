"""A day with `make ui`, in a real browser. SCREENSHOTS=docs renews the pictures in the docs."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.commands import ROOT, babyweight, eventually

pytestmark = pytest.mark.browser
QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-sync")
expect.set_options(timeout=60_000)


@pytest.fixture
def airflow(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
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
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(make.pid, signal.SIGTERM)


@pytest.fixture
def page(airflow, tmp_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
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


def test_schedule_trigger_report_and_rollback(airflow, page, tmp_path):
    pictures = ROOT / os.environ.get("SCREENSHOTS", tmp_path)
    passwords = tmp_path / "airflow/simple_auth_manager_passwords.json.generated"
    page.goto("/")
    page.locator("[name=username]").fill("admin")
    page.locator("[name=password]").fill(json.loads(passwords.read_text())["admin"])
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_text("Welcome")).to_be_visible()
    eventually(lambda: page.request.get("/api/v2/dags/babyweight_retrain").ok)

    page.goto("/dags/babyweight_retrain")
    page.get_by_test_id("toggle-pause").click()
    assert await_success(page, "babyweight_retrain", 1)["run_type"] == "scheduled"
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
    assert httpx.get(page.url).status_code == 401, "a report needs a login"
    page.set_viewport_size({"width": 1150, "height": 2100})
    page.screenshot(path=pictures / "report.png")

    page.set_viewport_size({"width": 4200, "height": 400})
    page.goto(f"/dags/babyweight_retrain/runs/{manual['dag_run_id']}")
    page.get_by_role("button", name=re.compile("Graph")).click()
    expect(page.locator(".react-flow__node")).to_have_count(9)
    page.locator(".react-flow").screenshot(
        path=pictures / "graph.png", style=".react-flow__panel { display: none }"
    )

    page.set_viewport_size({"width": 1500, "height": 900})
    trigger(page, "babyweight_rollback", reason="Trying it out")
    await_success(page, "babyweight_rollback", 1)
    after = status()
    assert (after["live"], after["hold"]["reason"], after["hold"]["by"]) == (
        *(first, "Trying it out", "admin"),
    )
