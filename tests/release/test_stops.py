"""A stop really stops, and every attempt is on record."""

import contextlib
import os
import signal
import subprocess
import threading
from datetime import timedelta

import pytest

from babyweight.errors import UserError
from babyweight.platforms.interface import JobStep
from babyweight.release.cleanup import prune
from babyweight.release.decisions import roll_back
from babyweight.runs.records.run import Manifest, Verdict
from babyweight.workflow.plan import plan_run
from babyweight.workflow.teardown import tear_down
from tests.commands import COMMAND, eventually, in_process, processes_about, refusal


@contextlib.contextmanager
def running(site, temporary):
    """`babyweight run`, once its first job has started."""
    temporary.mkdir()
    env = os.environ | site.env | {"BABYWEIGHT_SOURCE": site.source, "TMPDIR": str(temporary)}
    options = {"env": env, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([*COMMAND, "run"], **options) as process:
        try:
            if site.cloud:
                eventually(lambda: site.cloud.active_jobs())
            else:
                eventually(
                    lambda: list(site.platform.home.folder.glob("runs/*/.scratch-*/job.lock"))
                )
            [run] = site.platform.home.runs()
            yield process
        finally:
            process.kill()
    eventually(lambda: not processes_about(run), 60)
    assert not site.cloud or not site.cloud.active_jobs()
    assert list(site.on_disk(site.platform.home.folder).rglob(".*")) == []
    assert list(temporary.iterdir()) == []


def test_after_a_kill_nothing_is_left(site, tmp_path):
    if site.cloud:
        site.cloud.dataflow.script("hang")
    with running(site, tmp_path / "tmp") as process:
        os.killpg(process.pid, signal.SIGKILL)
    last = site.status.last_run
    assert (last.outcome, "stopped" in last.reason) == ("failed", True)


def test_a_later_run_clears_up_after_a_power_cut(local_site):
    cut_off, running_still = local_site.plan(), local_site.plan()
    manifest = Manifest.load(cut_off.folder)
    manifest.started -= timedelta(days=3)
    manifest.save(cut_off.folder)
    for run in (cut_off, running_still):
        (run.folder / ".scratch-1").mkdir()
        (run.folder / f".verdict.json.{'0' * 32}").touch()

    local_site.plan()

    assert "stopped" in Verdict.load(cut_off.folder).reason
    assert [len(list(run.folder.glob(".*"))) for run in (cut_off, running_still)] == [0, 2]


def test_sigterm_is_one_line(local_site, tmp_path):
    with running(local_site, tmp_path / "tmp") as process:
        process.terminate()
        assert process.communicate()[1].splitlines()[1:] == ["Error: Stopped by SIGTERM."]
    assert "stopped" in local_site.status.last_run.reason


@pytest.mark.parametrize("with_runs", [False, True])
def test_a_teardown_stops_a_run(site, tmp_path, with_runs):
    if site.cloud:
        site.cloud.dataflow.script("hang")
    with running(site, tmp_path / "tmp") as process:
        tear_down(site.platform, with_runs, "a test")
        assert process.communicate()[1].endswith("Error: The run was stopped by a teardown.\n")
        assert process.returncode == 1
    if with_runs:
        assert not list(site.on_disk(site.platform.home.folder / "runs").rglob("*.*"))
    else:
        assert "teardown" in site.status.last_run.reason


def test_a_release_yields_to_a_run_that_is_stopped_meanwhile(local_site, monkeypatch):
    site = local_site
    rough, good = site.finished("rough"), site.evaluated("good")
    connect, finishing = site.platform.endpoint.connect, threading.Thread(target=good.finish)

    def connect_after_a_stop(retrying):
        finishing.start()  # As the `report` task does. It then waits for the lock.
        eventually(lambda: Verdict.is_in(good.folder))
        return connect(retrying)

    monkeypatch.setattr(site.platform.endpoint, "connect", connect_after_a_stop)
    with pytest.raises(UserError, match="stopped"):
        good.deploy()
    finishing.join()
    site.assert_only_live(rough)


def test_a_run_in_progress_keeps_its_reference(local_site):
    site = local_site
    site.finished("rough", seed=1)
    good = site.finished("good", seed=2)
    run = site.trained("good", site.plan())
    with pytest.raises(OSError, match="between two tries"), run.recording_failure():
        raise OSError("between two tries")
    roll_back(site.platform, None, "", "a test")

    assert prune(site.platform, keep=0) == []

    run.finish()
    assert [good.id in pruned.description for pruned in prune(site.platform, keep=0)] == [True]


def test_a_full_disk_is_one_line(shelf, tmp_path):
    """The home is a small file system that only this run can see."""
    home, out = tmp_path / "home", tmp_path / "after"
    home.mkdir()
    private = ["unshare", "--map-root-user", "--mount"]
    mount = f"mount -t tmpfs -o size=1m none {home}"
    if subprocess.run(f"{' '.join(private)} {mount}", shell=True).returncode:
        pytest.skip("This system gives no private mounts")
    run = f"{' '.join(COMMAND)} run --home {home} --source {shelf.source}"
    script = f"{mount}; {run}; status=$?; cp -r {home} {out}; exit $status"

    result = subprocess.run([*private, "sh", "-c", script], capture_output=True, text=True)

    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert result.stderr.count("No space left") == 1
    assert result.stderr.splitlines()[-1].startswith("Error: No space left on device.")
    assert list(out.rglob(".*")) == []
    assert "failed. No space left" in in_process("status", "--home", out)


def test_a_failure_in_plan_is_a_run(local_site, tmp_path):
    assert "absent.csv" in refusal("run", "--source", tmp_path / "absent.csv", env=local_site.env)
    assert "epochs" in refusal("run", env=local_site.env | {"BABYWEIGHT_EPOCHS": "many"})

    runs = local_site.json("history")["runs"]
    assert [run["outcome"] for run in runs] == ["failed", "failed"]
    assert {"epochs" in run["reason"] for run in runs} == {True, False}
    for run in runs:
        assert "Failed" in local_site.on_disk(run["report"]).read_text()


def test_a_cleared_run_takes_up_changes_only_from_its_start(local_site):
    site = local_site
    run = site.trained("good", site.plan(day=1))
    run.finish()
    changed = site.settings.model_copy(update={"seed": 5})

    plan_run(run, lambda: changed, from_start=False)
    assert site.platform.home.manifest(run.id).settings["seed"] == 0
    assert run.advance_job(JobStep.TRAIN, attempt=2)

    assert site.plan(day=1, seed=5).id == run.id
    assert site.platform.home.manifest(run.id).settings["seed"] == 5
    assert {path.name for path in run.folder.iterdir()} == {"manifest.json", "code"}


def test_a_damaged_record_with_no_spare_blocks_only_what_needs_it(local_site):
    site = local_site
    rejected, live = site.finished("useless"), site.finished("good")
    home = site.platform.home.folder
    for name in ("verdict.json", "manifest.json", "outputs.json"):
        (rejected.folder / name).write_text("{")

    assert "damaged" in in_process("history", "--home", home)
    assert site.plan().decision.same_as == live.id
    in_process("prune", "--keep=0", "--yes", "--home", home)
    assert not rejected.folder.exists()

    for path in (home / "releases.json", home / "spares/releases.json"):
        path.write_text("{")
    assert live.id in in_process("status", "--home", home)
    in_process("teardown", "--runs", "--yes", "--home", home)
    assert [path.name for path in home.rglob("*")] in ([], ["release.lock"])
