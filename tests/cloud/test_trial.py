"""What `make trial-cloud` runs, here against the fakes."""

import os
import re
import subprocess
import sys
from datetime import timedelta

import grpc

from babyweight.sources.sample import synthetic_births
from tests.commands import ROOT, as_variables

TABLE = "demo-project.births.recent"


def trial(cloud):
    """Its exit status, and its lines by their first word."""
    cloud.bigquery.add_table(TABLE, synthetic_births(3000))
    daily = cloud.local_path(f"gs://{cloud.bucket}/daily/releases.json")
    daily.parent.mkdir()
    daily.write_text("Not the trial's.")
    settings = {"source": f"bq://{TABLE}", "epochs": "1", "home": f"gs://{cloud.bucket}/daily"}
    env = os.environ | as_variables(settings)
    command = [sys.executable, ROOT / "scripts/trial_cloud.py"]
    result = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True)
    print(result.stdout)

    assert cloud.vertex.endpoints == cloud.vertex.models == cloud.active_jobs() == []
    assert [path for path in daily.parents[1].rglob("*.*") if path.is_file()] == [daily]
    lines = {word: [] for word in ("ok", "FAIL", "held", "WRONG", "not tried")}
    for word, rest in re.findall(rf"^({'|'.join(lines)}) +(.*)", result.stdout, re.M):
        lines[word].append(re.split(r": |, in ", rest)[0])
    return result.returncode, lines


def test_the_trial_goes_all_the_way_and_names_the_assumption_that_is_wrong(cloud):
    cloud.dataflow.workers = 1
    cloud.vertex.monitoring.delay = timedelta()
    cloud.faults.fail("ListOperations", grpc.StatusCode.UNIMPLEMENTED, times=100)

    status, lines = trial(cloud)

    assert lines["ok"] == [
        *("doctor", "first run and release", "second run and release"),
        *("prediction", "rollback", "teardown"),
    ]
    assert (status, lines["WRONG"]) == (1, ["an endpoint's operations can be listed"])
    assert len(lines["not tried"]) == 2
    assert len(cloud.vertex.jobs) == 4, "two for each run"
    assert cloud.calls.count("DeployModel") == 2, "none for the rollback"
    unproven = (ROOT / "docs/google-cloud.md").read_text().partition("## What is unproven")[2]
    listed = re.findall(r"^\| (?!Assumption)(.*?) \|", unproven, re.M)
    assert sorted(listed) == sorted(lines["held"] + lines["WRONG"] + lines["not tried"])


def test_after_a_failure_it_claims_nothing_and_still_clears_up(cloud):
    cloud.dataflow.script("fail")
    cloud.dataflow.scripted_output = "Timeout in polling result file: gs://demo-bucket/result"

    status, lines = trial(cloud)

    assert (status, lines["FAIL"], lines["held"]) == (1, ["first run and release"], [])
    assert lines["WRONG"] == ["the launcher pulls the image within its 12 minutes"]
