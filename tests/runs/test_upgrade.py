"""The released code writes a real home, and today's code carries on in it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from babyweight.errors import UserError
from babyweight.platforms.interface import JobStep
from babyweight.release.decisions import resume, roll_back
from babyweight.serving.model import Model
from babyweight.workflow.jobs import do_job
from babyweight.workflow.plan import begin, plan_run
from tests.commands import ROOT, in_process
from tests.rows import INSTANCE
from tests.site import FIRST_DAY

RELEASED = "4225a42"
COLUMNS = {name: [value, value] for name, value in INSTANCE.items()} | {"gestation_weeks": [40, 31]}


@pytest.fixture
def predictions(local_site, tmp_path):
    """What the released code's models answered, by run."""
    # Real births with few columns often equal each other.
    lines = Path(local_site.source).read_text().splitlines(keepends=True)
    Path(local_site.source).write_text("".join(lines + lines[1::3]))
    archive = subprocess.run(
        ["git", "archive", RELEASED, "babyweight"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"This checkout's history lacks {RELEASED}")
    code, result = tmp_path / "released", tmp_path / "predictions.json"
    code.mkdir()
    subprocess.run(["tar", "-x", "-C", code], input=archive.stdout, check=True)
    script = Path(__file__).with_name("write_as_released.py")
    arguments = [
        code,
        local_site.platform.home.folder,
        local_site.source,
        json.dumps(COLUMNS),
        result,
    ]
    command = [sys.executable, "-P", script, *map(str, arguments)]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(code)}, check=True)
    return json.loads(result.read_text())


def test_a_released_home_opens_predicts_rolls_back_and_is_released_over(local_site, predictions):
    site, home = local_site, local_site.platform.home
    first, second = predictions
    runs = json.loads(in_process("history", "--json", "--home", home.folder))["runs"]
    assert [run["outcome"] for run in runs] == ["failed", "released", "released"]
    assert site.status.live == second
    for run in home.runs():
        assert run in in_process("explain", run, "--home", home.folder)
    for run, expected in predictions.items():
        assert Model(home.registered(run)).call(COLUMNS).tolist() == expected

    cleared = begin(site.platform, "day 2", FIRST_DAY.replace(day=2), "a test")
    plan_run(cleared, lambda: site.settings, from_start=False)
    assert (cleared.id, cleared.deploy().outcome) == (second, "released")
    assert cleared.finish().outcome == "released"
    failed = begin(site.platform, "day 3", FIRST_DAY.replace(day=3), "a test")
    with pytest.raises(UserError, match="Clear all of its tasks"):
        plan_run(failed, lambda: site.settings, from_start=False)
    plan_run(failed, lambda: site.settings)
    assert (failed.id, failed.has_artifacts()) == (runs[0]["run"], False)
    do_job(JobStep.PREPROCESS, failed.folder)
    failed.check_data()  # It raises if the rows that the live model learned from now seem odd.
    failed.finish()

    # That planning took checksums, which these models never had.
    graph = home.registered(first) / "saved_model.pb"
    graph.write_bytes(bytes(graph.stat().st_size))
    roll_back(site.platform, None, "", "a test")
    assert Model(home.registered(site.status.live)).call(COLUMNS).tolist() == predictions[first]

    resume(site.platform, "", "a test")
    good = site.finished("good")
    assert "clearly better" in good.decision.reason
    site.assert_only_live(good)
    assert site.status.rollback_target == first

    in_process("teardown", "--runs", "--yes", "--home", home.folder)
    assert [path.name for path in home.folder.rglob("*")] in ([], ["release.lock"])
